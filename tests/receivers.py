"""A service on loopback that takes JSON: a webhook, or a stand-in for PostHog."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.servers import WAIT_SECONDS, wait_until


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Recording)
        self.address = f"127.0.0.1:{self.server_port}"
        self.status = 200
        self.attempts = 0
        self.accepted = []
        # Cleared, the service takes a request and never answers.
        self.awake = threading.Event()
        self.awake.set()

    def messages(self, at_least):
        wait_until(lambda: len(self.accepted) >= at_least)
        return [body["message"] for body in self.accepted]


class _Recording(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
        status = self.server.status
        self.server.attempts += 1
        self.server.awake.wait(WAIT_SECONDS)
        if status == 200:
            self.server.accepted.append(body)
        # PostHog acknowledges each event. A webhook's answer is not read.
        answer = json.dumps({"results": {event["uuid"]: {"result": "ok"} for event in body.get("batch", ())}})
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as receiver:
        thread = threading.Thread(target=receiver.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield receiver
        finally:
            receiver.awake.set()
            receiver.shutdown()
            thread.join()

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
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.status
        self.server.attempts += 1
        self.server.awake.wait(WAIT_SECONDS)
        if status == 200:
            self.server.accepted.append(json.loads(gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body))
        self.send_response(status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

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

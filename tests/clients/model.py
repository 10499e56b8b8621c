"""A model on loopback that a test speaks for, and each maker's API as far as a client needs it."""

import json
import queue
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Seen:
    """What reached the model as the result of a call. Pictures are in base64."""

    texts: list[str]
    pictures: list[str]


class Model(ThreadingHTTPServer):
    """Each turn of the conversation arrives in `turns`, and waits for its events in `replies`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turns, self.replies = queue.Queue(), queue.Queue()
        # What a client tried to reach through this server, which is also its proxy.
        self.strays = []


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """The clients' own output says more."""

    def do_CONNECT(self):
        self.server.strays.append(self.path)
        self.send_error(403)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "count" in self.path or not (request.get("tools") or request.get("input")):
            self.send_error(404)  # A count of tokens, or a title for the session. A client does without.
            return
        self.server.turns.put(request)
        events = self.server.replies.get()
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


@contextmanager
def scripted():
    with Model() as model:
        threading.Thread(target=model.serve_forever, kwargs={"poll_interval": 0.02}).start()
        try:
            yield model
        finally:
            model.shutdown()
            for _ in range(model.turns.unfinished_tasks):
                model.replies.put([])
    assert model.strays == []


class Messages:
    """Anthropic's."""

    @staticmethod
    def call(call_id, name, arguments):
        message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
        use = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        return [
            {"type": "message_start", "message": message | {"usage": {"input_tokens": 1, "output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": use},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 1}},
            {"type": "message_stop"},
        ]

    @staticmethod
    def seen(call_id, request):
        (content,) = (part["content"] for part in parts(request) if part.get("tool_use_id") == call_id)
        if isinstance(content, str):
            return Seen([content], [])
        return Seen(found(content, "text"), found(content, "data"))


class GenerateContent:
    """Google's."""

    @staticmethod
    def call(call_id, name, arguments):
        content = {"role": "model", "parts": [{"functionCall": {"id": call_id, "name": name, "args": arguments}}]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]

    @staticmethod
    def seen(call_id, request):
        last = request["contents"][-1]
        return Seen(found(last, "output") + found(last, "error") + found(last, "text"), found(last, "data"))


class Responses:
    """OpenAI's. Arguments that are text go to a custom tool."""

    @staticmethod
    def call(call_id, name, arguments):
        item = {"type": "custom_tool_call", "call_id": call_id, "name": name, "input": arguments}
        return [
            {"type": "response.created", "response": {"id": call_id}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": call_id}},
        ]

    @staticmethod
    def seen(call_id, request):
        (output,) = (part["output"] for part in parts(request) if part.get("call_id") == call_id and "output" in part)
        if isinstance(output, str):
            return Seen([output], [])
        return Seen(found(output, "text"), [url.partition(",")[2] for url in found(output, "image_url")])


def parts(value):
    """Every object in a JSON value."""
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from parts(inner)


def found(value, key):
    return [part[key] for part in parts(value) if isinstance(part.get(key), str)]

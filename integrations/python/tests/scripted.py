"""A scripted model behind real HTTP. It says nothing about how well any real model does a task."""

import itertools
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STALL = object()
"""A reply that never comes."""


@dataclass
class Failure:
    status: int
    message: str


def call(tool, /, **arguments):
    """A reply that calls one tool. Add replies up to call several."""
    return [(tool, arguments)]


class ScriptedModel(ThreadingHTTPServer):
    """Gives the replies in order. A function among them gets the request, and returns the reply."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.keys = []
        self.is_stalling = threading.Event()
        self.has_stopped = threading.Event()
        self.call_ids = itertools.count()
        self.replies = iter([])
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def says(self, *replies):
        self.replies = iter(replies)

    def always(self, reply):
        self.replies = itertools.repeat(reply)

    def stop(self):
        self.has_stopped.set()
        self.shutdown()
        self.server_close()

    def texts(self, role):
        """The text of each message of this role in the latest request."""
        return [text_of(it) for it in self.requests[-1]["messages"] if it["role"] == role]

    def tools(self):
        return {it["function"]["name"]: it["function"] for it in self.requests[-1].get("tools", [])}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(it.get("text", "") for it in content)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        model.requests.append(request)
        model.keys.append(self.headers["authorization"])
        reply = next(model.replies, Failure(400, "the script has ended"))
        reply = reply(request) if callable(reply) else reply
        if reply is STALL:
            model.is_stalling.set()
            model.has_stopped.wait()
        elif isinstance(reply, Failure):
            body = json.dumps({"error": {"message": reply.message}})
            self.respond(reply.status, "application/json", body)
        else:
            events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in self.chunks(reply))
            self.respond(200, "text/event-stream", events + "data: [DONE]\n\n")

    def chunks(self, reply):
        if isinstance(reply, str):
            middle = len(reply) // 2
            deltas = [{"content": reply[:middle]}, {"content": reply[middle:]}]
        else:
            deltas = [{"tool_calls": [self.tool_call(*it)]} for it in enumerate(reply)]
        yield from ({"choices": [{"delta": delta}]} for delta in deltas)
        finish = "stop" if isinstance(reply, str) else "tool_calls"
        usage = {"prompt_tokens": len(json.dumps(self.server.requests[-1])) // 4}
        choices = [{"delta": {}, "finish_reason": finish}]
        yield {"choices": choices, "usage": {**usage, "completion_tokens": 7}}

    def tool_call(self, index, called):
        function = {"name": called[0], "arguments": json.dumps(called[1])}
        return {"index": index, "id": f"call_{next(self.server.call_ids)}", "function": function}

    def respond(self, status, content_type, body):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass

"""An OpenAI-compatible server on loopback that gives the replies it is handed."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({"path": self.path, "headers": self.headers, "body": body})
        reply = self.server.replies.pop(0)
        if isinstance(reply, threading.Event):
            reply.wait(60)
            return
        if isinstance(reply, str):
            reply = 200, json.dumps({"choices": [{"message": {"content": reply}}]})
        self.send_response(reply[0])
        for name, value in {"Location": "/elsewhere", **dict(reply[2:])}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            for part in [reply[1]] if isinstance(reply[1], str) else reply[1]:
                self.wfile.write(part.encode())

    def do_GET(self):
        self.server.requests.append({"path": self.path})
        self.send_error(404)

    def log_message(self, *arguments):
        pass


@contextmanager
def scripted_vlm():
    """`replies` takes an answer's text, an Event to hang on, or a (status, body, *headers).

    A body may come in parts, from an iterator.
    """
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.replies, server.requests = [], []
    server.environment = {
        "VIMF_VLM_URL": f"http://127.0.0.1:{server.server_port}/v1",
        "VIMF_VLM_MODEL": "some-model",
        "VIMF_VLM_KEY": "key-for-tests",
    }
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()

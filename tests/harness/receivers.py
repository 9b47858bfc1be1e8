"""Scripted back ends on the loopback address, for `agent --push`."""

import contextlib
import socket
import socketserver
import struct
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from .push_requests import READERS

RESET = "reset"
SILENCE = "silence"


class Answer(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()


class Request(NamedTuple):
    time: float
    path: str
    headers: dict
    body: bytes


SUCCESS = {
    "pyroscope": Answer(200, b"", (("Content-Type", "application/proto"),)),
    "parca": Answer(200, b"\0\0\0\0\0\x80\0\0\0\x10grpc-status: 0\r\n"),
    "otlp": Answer(200, b"\x0a\0", (("Content-Type", "application/x-protobuf"),)),
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        request = Request(time.monotonic(), self.path, self.headers, self.rfile.read(size))
        answer = self.server.take(request) if len(request.body) == size else RESET
        if answer == SILENCE:
            self.rfile.read()
        if answer in (RESET, SILENCE):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        self.send_response(answer.status)
        for name, value in (*answer.headers, ("Content-Length", len(answer.body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *arguments):
        pass


class Receiver(socketserver.ThreadingTCPServer):
    """A back end of one kind, until `with` ends.

    The first requests get the `script`'s answers. Later ones get what rule(request) returns, where
    None accepts the request. `tls` is an ssl.SSLContext.
    """

    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, kind, *script, rule=None, tls=None, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.kind, self.script, self.rule = kind, list(script), rule
        self.read = READERS[kind]
        self.requests, self.accepted = [], []
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def flag(self, name, *settings):
        return ",".join([f"--push={self.kind}={self.url}", f"name={name}", *settings])

    def take(self, request):
        answer = self.script.pop(0) if self.script else self.rule and self.rule(request)
        if not answer:
            self.accepted.append(request)
        self.requests.append(request)
        return answer or SUCCESS[self.kind]

    def samples(self):
        """What it has accepted, without the requests that it had already."""
        bodies = dict.fromkeys(request.body for request in self.accepted)
        return [sample for body in bodies for sample in self.read(body)]

    def stacks(self):
        counts = Counter()
        for sample in self.samples():
            counts[sample.frames] += sample.count
        return counts

    def shutdown_request(self, request):
        # Without the usual shutdown(), so that a close can be a reset.
        self.close_request(request)

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)

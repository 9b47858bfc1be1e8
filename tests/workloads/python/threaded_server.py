"""Serves each request in a new thread, and answers with the CPU seconds of all rendering so far."""

import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

rendering = []


def render_page():
    start = time.thread_time()
    while time.thread_time() < start + 0.0005:
        sum(range(200))
    rendering.append(time.thread_time() - start)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        render_page()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(sum(rendering)).encode())

    def log_message(self, *arguments):
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

"""Serves each request in a new thread, and answers with the CPU seconds of all rendering so far."""

import random
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

rendering = []
random.seed(1)


def render_page():
    # Pages differ. Alike, they can keep step with a timer until its period is next changed.
    start, length = time.thread_time(), random.uniform(0.0001, 0.0009)
    while time.thread_time() < start + length:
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

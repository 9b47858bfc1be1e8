"""keep_requests.py ADDRESS PORT FOLDER saves the body of each POST as a file, and answers 200."""

import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path = Path(sys.argv[3], "part")
        path.write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
        path.rename(path.with_name(f"{time.time_ns()}.body"))
        self.send_response(200)
        self.end_headers()


TCPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()

"""Serve a folder on the loopback interface, with byte ranges, and print the port.

If a subfolder has a file `secret`, a request must hold its text, in the query or as user info.
"""

import re
import sys
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Ranges(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        _, folder, name = path.split("/", 2)
        Path(sys.argv[1], folder, "requested").touch()
        file, secret = Path(sys.argv[1], folder, name), Path(sys.argv[1], folder, "secret")
        user = b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if secret.exists() and secret.read_text() not in query + user:
            self.send_error(403)
            return
        if not file.is_file():
            self.send_error(404)
            return
        body = whole = file.read_bytes()
        wanted = re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        self.send_response(206 if wanted else 200)
        if wanted:
            start = int(wanted[1])
            body = whole[start : int(wanted[2]) + 1]
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(whole)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Ranges)
    print(server.server_port, flush=True)
    server.serve_forever()

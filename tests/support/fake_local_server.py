"""Takes the arguments of helpers/models/local/serve.py, and answers every request with the model's name."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name = sys.argv[2]
        body = json.dumps({"data": [{"id": name}], "choices": [{"message": {"content": f"I am {name}"}}]})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET


if __name__ == "__main__":
    with open("starts.txt", "a") as starts:
        starts.write(" ".join(sys.argv[1:]) + "\n")
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

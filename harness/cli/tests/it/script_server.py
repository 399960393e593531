"""An HTTPS server on loopback that prints its port, and then the path of each request.

It reads cert.pem and key.pem in the working directory. The path's first part says how it answers.
"""

import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

# Requests for /together are answered only once this many are in flight.
TOGETHER = threading.Barrier(30, timeout=4)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        sys.stdout.write(f"{self.path}\n")
        sys.stdout.flush()
        _, kind, rest = urlsplit(self.path).path.split("/", 2)
        if kind == "drop":
            return
        if kind == "silent":
            threading.Event().wait()
        if kind == "together":
            TOGETHER.wait()
        self.send_response({"missing": 404, "moved": 302}.get(kind, 200))
        self.send_header("Location", f"https://{rest}")
        self.end_headers()


if __name__ == "__main__":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server = Server(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    print(server.server_port, flush=True)
    server.serve_forever()

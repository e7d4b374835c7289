"""Serves the working directory over TLS on loopback: https_server.py PORT"""

import ssl
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


def main(port: int) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server = ThreadingHTTPServer(("127.0.0.1", port), SimpleHTTPRequestHandler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


if __name__ == "__main__":
    main(int(sys.argv[1]))

"""A TCP proxy on loopback that drops connections."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    """Drops a connection where the server sends the next of `losing`, which the client then never gets."""

    daemon_threads = True

    def __init__(self, port, losing=()):
        super().__init__(("127.0.0.1", 0), _Pipe)
        self.target, self.losing = ("127.0.0.1", port), list(losing)
        self.address = f"127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Pipe(socketserver.BaseRequestHandler):
    def handle(self):
        losing = self.server.losing
        with suppress(OSError), socket.create_connection(self.server.target) as upstream:
            other = {self.request: upstream, upstream: self.request}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                if source is upstream and losing and losing[0] in data:
                    losing.pop(0)
                    return
                other[source].sendall(data)

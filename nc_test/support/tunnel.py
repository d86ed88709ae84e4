"""A proxy that answers CONNECT, for ports on loopback only."""

import selectors
import socket
import threading
from contextlib import contextmanager, suppress
from http.client import parse_headers
from socketserver import StreamRequestHandler, ThreadingTCPServer


@contextmanager
def running_tunnel(login=None, tls_context=None, far_port=None):
    """Yields its `origin`, and the (target, headers) of its `requests`.

    `login` is the Proxy-Authorization that it insists on. With `far_port`, every target leads
    to that port.
    """
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.daemon_threads = True
        proxy.login, proxy.tls_context, proxy.requests = login, tls_context, []
        proxy.far_port = far_port
        proxy.origin = f"{'https' if tls_context else 'http'}://127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


class _Handler(StreamRequestHandler):
    disable_nagle_algorithm = True  # or else each reply waits 40 ms for an acknowledgement

    def setup(self):
        if context := self.server.tls_context:
            self.request = context.wrap_socket(
                self.request, server_side=True, do_handshake_on_connect=False
            )
        super().setup()

    def handle(self):
        with self.request, suppress(OSError):  # clients may hang up at any time
            if line := self.rfile.readline():
                self.connect(line.split()[1].decode(), parse_headers(self.rfile))

    def connect(self, target, headers):
        self.server.requests.append((target, headers))
        if headers["Proxy-Authorization"] != self.server.login:
            self.wfile.write(b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\n\r\n")
            return
        port = self.server.far_port or int(target.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as far:
            far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.wfile.write(b"HTTP/1.1 200 Connected\r\nContent-Type: text/html\r\n\r\n")
            _relay(self.request, far)


def _relay(near, far):
    near.settimeout(60)
    with selectors.DefaultSelector() as selector:
        selector.register(near, selectors.EVENT_READ, far)
        selector.register(far, selectors.EVENT_READ, near)
        while True:
            for key, _ in selector.select():
                data = key.fileobj.recv(1 << 16)  # a whole TLS record, so that none is left over
                if not data:
                    return
                key.data.sendall(data)

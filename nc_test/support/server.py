"""A loopback HTTP/1.1 file server that logs requests and misbehaves on demand.

def fail_once(request, reply):
    if request.number == 0:
        reply.replace(503, headers={"Retry-After": "0"})

with Server(folder, hook=fail_once) as server:
    read(server.url("data.nc"))
    assert [request.status for request in server.requests] == [503, 206]
"""

import os
import re
import socket
import ssl
import struct
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote


@dataclass
class Request:
    method: str
    path: str  # decoded, without the query
    target: str  # as it was sent
    headers: Message
    body: bytes
    connection: int  # the client's port
    is_resumed: bool = False  # its connection resumed a TLS session
    number: int = 0  # its place in the log
    range: tuple[int, int] | None = None  # the first and last byte that it selects in the file
    status: int = 0  # of the reply
    sent: int = 0  # bytes in the reply's body
    date: float = 0  # when the reply was made, however long the hook then holds it


@dataclass
class Reply:
    """What a correct server would send. The hook may change any of it."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)  # Content-Length follows the body
    body: bytes = b""
    delay: float = 0  # seconds before anything is sent; the end of the server ends it
    cut_after: int | None = None  # close the connection after this much of the body
    reset: bool = False  # reset the connection instead of replying

    def replace(self, status, body=b"", headers=None):
        self.status, self.body, self.headers = status, body, dict(headers or {})


class Server:
    """Serves `root`. hook(request, reply) runs on the connection's thread before each reply."""

    def __init__(self, root, hook=None, tls_context=None, address=("127.0.0.1", 0)):
        self.root = Path(root)
        self.hook = hook
        self.requests = []
        self.seconds_ahead = 0  # of its clock
        self.stopping = threading.Event()
        self._lock = threading.Lock()
        self._listener = _Listener(self, tls_context, address)
        self.port = self._listener.server_address[1]
        self.origin = f"{'https' if tls_context else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._listener.shutdown()
        self._listener.server_close()

    def url(self, path=""):
        """The URL of a name relative to the root, or of a Path below it."""
        if isinstance(path, Path) and path.is_absolute():
            path = path.relative_to(self.root)
        return f"{self.origin}/{quote(str(path))}"

    def now(self):
        return time.time() + self.seconds_ahead

    @property
    def bytes_sent(self):
        return sum(request.sent for request in self.requests)

    def await_hang_ups(self):
        """What a client sent just before its end may still be carried out, until this returns."""
        # Connections are accepted in turn, so once this one has ended, all earlier ones are known.
        with socket.create_connection(self._listener.server_address) as last:
            last.shutdown(socket.SHUT_WR)
            last.recv(1)
        with self._listener.changed:
            assert self._listener.changed.wait_for(lambda: self._listener.connections == 0, 60)

    def answer(self, request):
        with self._lock:
            request.number = len(self.requests)
            self.requests.append(request)
        reply = self._correct_reply(request)
        request.date = self.now()
        if self.hook:
            self.hook(request, reply)
        request.status = reply.status
        return reply

    def _correct_reply(self, request):
        if request.method not in ("GET", "HEAD"):
            return Reply(405)
        path = Path(os.path.normpath(f"{self.root}/{request.path}"))
        if not path.is_relative_to(os.path.normpath(self.root)) or not path.is_file():
            return Reply(404)
        with path.open("rb") as file:
            return _file_reply(request, file)


_reservations = []


def free_port():
    """A loopback port for a server that cannot choose its own, and that sets SO_REUSEADDR.

    It stays bound without listening, so that the kernel gives it to no other test meanwhile.
    """
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    _reservations.append(reservation)
    return reservation.getsockname()[1]


def etag_of(stat):
    return f'"{stat.st_ino:x}-{stat.st_mtime_ns:x}-{stat.st_size:x}"'


def _file_reply(request, file):
    stat = os.fstat(file.fileno())
    etag = etag_of(stat)
    headers = {
        "ETag": etag,
        "Last-Modified": formatdate(stat.st_mtime, usegmt=True),
        "Accept-Ranges": "bytes",
    }
    if request.headers.get("If-Match", etag) not in (etag, "*"):
        return Reply(412, headers)
    request.range = _selected_range(request.headers.get("Range", ""), stat.st_size)
    if request.range is None:
        return Reply(200, headers, file.read())
    first, last = request.range
    if first > last:
        return Reply(416, {"Content-Range": f"bytes */{stat.st_size}"})
    headers["Content-Range"] = f"bytes {first}-{last}/{stat.st_size}"
    return Reply(206, headers, os.pread(file.fileno(), last - first + 1, first))


def _selected_range(header, size):
    """Like an object store, it ignores a request for several ranges."""
    if match := re.fullmatch(r"bytes=(\d+)-(\d*)", header):
        return int(match[1]), min(int(match[2] or size), size - 1)
    if match := re.fullmatch(r"bytes=-(\d+)", header):
        return max(size - int(match[1]), 0), size - 1
    return None


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, owner, tls_context, address):
        self.owner = owner
        self.tls_context = tls_context
        self.connections, self.changed = 0, threading.Condition()
        super().__init__(address, _Handler)

    def server_bind(self):
        # The inherited one asks the resolver for this host's name.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, self.server_address[1] > 0)
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def get_request(self):
        connection, address = super().get_request()
        if self.tls_context:
            connection = self.tls_context.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        return connection, address

    def process_request(self, request, client_address):
        with self.changed:
            self.connections += 1
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        super().shutdown_request(request)
        with self.changed:
            self.connections -= 1
            self.changed.notify_all()

    def handle_error(self, request, client_address):
        if isinstance(sys.exc_info()[1], ssl.SSLError):
            # Closing with input unread would reset the connection, and lose the TLS alert.
            with suppress(OSError):
                while socket.socket.recv(request, 4096):
                    pass
        # Clients may hang up at any time.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        request = Request(
            method=self.command,
            path=unquote(self.path.partition("?")[0]),
            target=self.path,
            headers=self.headers,
            body=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            connection=self.client_address[1],
            is_resumed=getattr(self.connection, "session_reused", False),
        )
        reply = self.server.owner.answer(request)
        if self.server.owner.stopping.wait(reply.delay) or reply.reset:
            self.reset_connection()
        else:
            self.send(request, reply)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def send(self, request, reply):
        body = b"" if request.method == "HEAD" else reply.body[: reply.cut_after]
        request.sent = len(body)
        self.send_response_only(reply.status)
        self.send_header("Date", formatdate(request.date, usegmt=True))
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        if reply.cut_after is not None:
            self.close_connection = True

    def reset_connection(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        os.close(self.connection.detach())
        self.close_connection = True

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    # server.py FOLDER prints its origin, and serves until its input ends.
    with Server(sys.argv[1]) as server:
        print(server.origin, flush=True)
        sys.stdin.read()

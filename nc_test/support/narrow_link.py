"""A relay on loopback whose replies share one rate, as on a narrow link."""

import socket
import threading
import time
from contextlib import suppress


class NarrowLink:
    """Passes connections on to `port`. With `shared` false, each has the whole rate to itself."""

    def __init__(self, port, bytes_a_second, packet=4096, shared=True):
        self._far_port, self._rate, self._packet, self._shared = (
            port,
            bytes_a_second,
            packet,
            shared,
        )
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self._listener.getsockname()[1]
        self._lock = threading.Lock()
        self._free_at = {}

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._relay, args=(near,), daemon=True).start()

    def _relay(self, near):
        with near, socket.create_connection(("127.0.0.1", self._far_port)) as far:
            threading.Thread(target=self._pass_requests, args=(near, far), daemon=True).start()
            with suppress(OSError):
                while packet := far.recv(self._packet):
                    self._wait_for_turn(None if self._shared else near, len(packet))
                    near.sendall(packet)

    @staticmethod
    def _pass_requests(near, far):
        with suppress(OSError):
            while request := near.recv(65536):
                far.sendall(request)
            far.shutdown(socket.SHUT_RDWR)

    def _wait_for_turn(self, queue, size):
        with self._lock:
            start = max(self._free_at.get(queue, 0), time.monotonic() - 0.01)
            due = self._free_at[queue] = start + size / self._rate
        time.sleep(max(due - time.monotonic(), 0))

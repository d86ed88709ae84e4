"""Where histories take place: a server, programs that read, and ways to act while they run."""

import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from support import environment, paths
from support.object_store import ObjectStore

BUCKET = "lab"


class Stage(ObjectStore):
    """A web server and a bucket. It answers out of order, and not while someone holds `gate`."""

    def __init__(self, root):
        super().__init__(root)
        self.gate = threading.RLock()
        self.tally = Counter()
        self.pool = ThreadPoolExecutor()
        self._lengths = {}  # of the last undisturbed run of each kind: seconds and requests
        self._action, self._requests_left = None, 0

    def name(self, path, medium):
        if medium == "bucket":
            return f"gs://{path.relative_to(self.root)}"
        return self.url(path) if medium == "web" else str(path)

    def answer(self, request):
        time.sleep(random.choice([0, 0, 0.002]))
        with self.gate:
            if self._action and self._requests_left <= 0:
                action, self._action = self._action, None
                action()
            self._requests_left -= 1
            reply = super().answer(request)
            if request.method == "PUT" and reply.status == 200:
                os.utime(self.root / request.path[1:], (self.now(),) * 2)
            return reply

    def start(self, *arguments):
        """The command, running."""
        variables = os.environ | environment.sanitizer_variables(False) | self.gcs_env
        return subprocess.Popen(
            [paths.NCREF, *arguments],
            env={name: value for name, value in variables.items() if value is not None},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def interrupt(self, process, work, kind, is_served, fraction, action):
        """Returns work(), which waits for `process`. Any `action` happens `fraction` of the way
        through: between two requests, or else while the process is stopped. If the work ends
        sooner than others of its `kind`, the action follows it."""
        seconds, requests = self._lengths.get(kind, (0.005, 5))
        self.requests.clear()
        began = time.monotonic()
        if action and is_served:
            with self.gate:
                self._action, self._requests_left = action, int(fraction * requests)
        running = self.pool.submit(work)
        if action and not is_served:
            time.sleep(fraction * seconds)
            _while_stopped(process, action)
        result = running.result(300)
        with self.gate:
            late, self._action = self._action, None
            if late:
                late()
        if not action:
            self._lengths[kind] = time.monotonic() - began, len(self.requests)
        return result


def _while_stopped(process, action):
    process.send_signal(signal.SIGSTOP)
    with suppress(ChildProcessError):
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    try:
        action()
    finally:
        process.send_signal(signal.SIGCONT)

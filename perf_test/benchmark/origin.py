"""The stand-in for an object store: nginx on loopback, with a delay before each reply."""

import shutil
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from support.server import free_port


class Traffic(NamedTuple):
    requests: int = 0
    bytes: int = 0
    files: int = 0


@dataclass(frozen=True)
class Origin:
    port: int

    def base_url(self, latency_ms: int) -> str:
        return f"http://127.0.0.1:{self.port}/{latency_ms}ms"

    def take_traffic(self) -> Traffic:
        """What was served since the last call."""
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/traffic", timeout=60) as reply:
            return Traffic(*map(int, reply.read().split()))


@contextmanager
def serving(data: Path, prefix: Path) -> Iterator[Origin]:
    """Serves the folder `data`. nginx keeps its own files in `prefix`."""
    origin = Origin(free_port())
    here = Path(__file__).parent
    prefix.mkdir()
    (prefix / "data").symlink_to(data)
    shutil.copy(here / "origin.lua", prefix)
    configuration = (here / "origin.conf").read_text().replace("@PORT@", str(origin.port))
    (prefix / "nginx.conf").write_text(configuration)
    command = ["nginx", "-p", f"{prefix}/", "-c", "nginx.conf", "-e", "error.log"]
    with subprocess.Popen(command) as nginx:
        try:
            _wait_until_listening(nginx, prefix)
            yield origin
        finally:
            nginx.terminate()


def _wait_until_listening(nginx: subprocess.Popen[bytes], prefix: Path) -> None:
    # It writes this file once its socket is open.
    while not (prefix / "nginx.pid").exists():
        if nginx.poll() is not None:
            raise RuntimeError(f"nginx did not start: {(prefix / 'error.log').read_text()}")
        time.sleep(0.02)

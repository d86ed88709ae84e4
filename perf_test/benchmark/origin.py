"""The stand-in for an object store: nginx, with a delay before each reply."""

import resource
import shutil
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from benchmark.certificates import Certificates
from benchmark.link import Route
from support import paths
from support.minio import running_minio
from support.server import free_port

HERE = Path(__file__).parent
BYTES_PER_SECOND = 90e6  # of one request


class Traffic(NamedTuple):
    requests: int = 0
    bytes: int = 0
    files: int = 0
    connections: int = 0


@dataclass(frozen=True)
class Origin:
    port: int  # plain HTTP, on the far end's loopback
    route: Route
    certificates: Certificates | None = None  # with them, contenders use HTTPS
    secure_port: int = 0
    minio_env: Mapping[str, str] = field(default_factory=dict)  # reaches MinIO at the far end

    @property
    def url(self) -> str:
        if self.certificates:
            return f"https://{self.route.address}:{self.secure_port}"
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self) -> dict[str, str]:
        """What a contender needs to use it."""
        if not self.certificates:
            return {}
        bucket = {**self.minio_env, "AWS_ENDPOINT_URL": self.url} if self.minio_env else {}
        return {"SSL_CERT_FILE": str(self.certificates.bundle), "ORIGIN_SCHEME": "https", **bucket}

    def base_url(self, latency_ms: int) -> str:
        return f"{self.url}/{latency_ms}ms"

    def take_traffic(self) -> Traffic:
        """What was served since the last call. The link is idle afterwards."""
        time.sleep(self.route.seconds_to_drain)
        url = f"http://127.0.0.1:{self.port}/traffic"
        with self.route.far.entered(), urllib.request.urlopen(url, timeout=120) as reply:
            return Traffic(*map(int, reply.read().split()))


@contextmanager
def serving(
    data: Path,
    prefix: Path,
    route: Route,
    certificates: Certificates | None = None,
    bucket_latency_ms: int | None = None,
    offers_http2: bool = False,
) -> Iterator[Origin]:
    """Serves the folder `data` at the route's far end, and keeps its own files in `prefix`.

    With a latency for it, the path /bucket leads to a MinIO.
    """
    prefix.mkdir()
    (prefix / "data").symlink_to(data)
    with ExitStack() as running:
        with route.far.entered():
            origin = Origin(free_port(), route)
            minio_address = ""
            if bucket_latency_ms is not None:
                # On a disk, its time for each object would hide that of the link.
                buckets = tempfile.TemporaryDirectory(dir=paths.folder_in_memory())
                minio = running.enter_context(running_minio(running.enter_context(buckets)))
                minio_address = minio.origin.removeprefix("http://")
                origin = replace(origin, minio_env=minio.env)
                _configure(prefix, "origin-bucket.conf", latency_ms=bucket_latency_ms)
            if certificates:
                origin = replace(origin, certificates=certificates, secure_port=free_port())
                address = origin.url.removeprefix("https://")
                values = {"address": address, "protocol": "http2" if offers_http2 else ""}
                _configure(prefix, "origin-tls.conf", **values, **certificates._asdict())
            upstream = f"upstream minio {{ server {minio_address}; keepalive 256; }}"
            _configure(
                prefix,
                "origin.conf",
                port=origin.port,
                upstream=upstream if minio_address else "",
                # A reply's time on the link counts towards its time at the request's own rate.
                seconds_a_byte=max(1 / BYTES_PER_SECOND - route.seconds_a_byte, 0),
            )
            running.enter_context(_running_nginx(prefix))
        yield origin


def _configure(prefix: Path, name: str, **values: object) -> None:
    text = (HERE / name).read_text()
    for key, value in values.items():
        text = text.replace(f"@{key.upper()}@", str(value))
    (prefix / name).write_text(text)


@contextmanager
def _running_nginx(prefix: Path) -> Iterator[None]:
    shutil.copy(HERE / "origin.lua", prefix)
    command = ["nginx", "-p", f"{prefix}/", "-c", "origin.conf", "-e", "error.log"]
    with subprocess.Popen(command) as nginx:
        try:
            # Many processes at once open more connections than the usual limit allows.
            _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.prlimit(nginx.pid, resource.RLIMIT_NOFILE, (most_files, most_files))
            # It writes this file once its sockets are open.
            while not (prefix / "nginx.pid").exists():
                if nginx.poll() is not None:
                    raise RuntimeError(f"nginx did not start: {(prefix / 'error.log').read_text()}")
                time.sleep(0.02)
            yield
        finally:
            nginx.kill()

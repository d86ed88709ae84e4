"""MinIO, a real S3 server, on loopback. Only for the peers environment."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.request import urlopen

from support import paths

KEY, SECRET = "tester", "not-a-real-secret"
STARTUP_SECONDS = 120


def _free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def _wait_until_ready(process, endpoint):
    deadline = time.monotonic() + STARTUP_SECONDS
    while True:
        try:
            urlopen(f"{endpoint}/minio/health/cluster").close()
            return
        except OSError:
            assert process.poll() is None and time.monotonic() < deadline, "MinIO did not start"
            time.sleep(0.1)


@contextmanager
def s3_server(folder):
    """Keeps its data in `folder`, and yields the AWS variables that lead to it."""
    address = _free_address()
    settings = {
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    command = [
        paths.conda_env("s3") / "bin/minio",
        "server",
        "--quiet",
        "--address",
        address,
        folder,
    ]
    with subprocess.Popen(command, env=os.environ | settings) as process:
        try:
            _wait_until_ready(process, f"http://{address}")
            yield {
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_ACCESS_KEY_ID": KEY,
                "AWS_SECRET_ACCESS_KEY": SECRET,
                "AWS_REGION": "us-east-1",
            }
        finally:
            process.kill()

"""A real S3 server on loopback, from the `s3` environment."""

import os
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from types import SimpleNamespace

import s3fs

from support import paths
from support.server import free_port

KEY_ID = "tester"
SECRET = "se+cr/et=of%the-tests"


@contextmanager
def running_minio(folder, region="eu-north-1", **more_settings):
    """Yields its `origin`, the `env` with which ncref uses it, and `options` for s3fs."""
    address = f"127.0.0.1:{free_port()}"
    settings = {
        "MINIO_ROOT_USER": KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_SITE_REGION": region,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CI_CD": "on",  # small buffers, and any disk will do
        **more_settings,
    }
    command = [paths.conda_env("s3") / "bin/minio", "server", "--quiet", "--address", address]
    with subprocess.Popen([*command, folder], env=os.environ | settings) as process:
        try:
            origin = f"http://{address}"
            _wait_until_ready(process, origin)
            yield SimpleNamespace(
                origin=origin,
                env={
                    "AWS_ENDPOINT_URL": origin,
                    "AWS_ACCESS_KEY_ID": KEY_ID,
                    "AWS_SECRET_ACCESS_KEY": SECRET,
                    "AWS_REGION": region,
                },
                options={
                    "key": KEY_ID,
                    "secret": SECRET,
                    "client_kwargs": {"endpoint_url": origin, "region_name": region},
                    "use_listings_cache": False,
                },
            )
        finally:
            process.kill()


@contextmanager
def minio_with_bucket(folder):
    """The same with the empty bucket "bucket", and s3fs as its `files`."""
    with running_minio(folder) as running:
        running.files = s3fs.S3FileSystem(**running.options)
        running.files.mkdir("bucket")
        yield running


def _wait_until_ready(process, origin):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            urllib.request.urlopen(f"{origin}/minio/health/cluster").close()
            return
        except OSError:
            time.sleep(0.1)
    raise AssertionError("minio did not start")

"""Fixtures that need the packages of the peers."""

import pytest

from support.minio import minio_with_bucket


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with minio_with_bucket(tmp_path_factory.mktemp("minio")) as running:
        yield running

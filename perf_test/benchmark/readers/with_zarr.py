"""zarr-python on fsspec's reference file system, with its concurrency raised."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

# fsspec would import these within the timed part.
import fsspec.implementations.http  # noqa: F401
import zarr
from fsspec.implementations.reference import ReferenceFileSystem

from benchmark.readers.replay import Read, main

SCHEME = os.environ.get("ORIGIN_SCHEME", "http")


@contextmanager
def opened(path: str) -> Iterator[Read]:
    files = ReferenceFileSystem(
        path, asynchronous=True, remote_protocol=SCHEME, remote_options={"asynchronous": True}
    )
    store = zarr.storage.FsspecStore(files, read_only=True)
    array = cache(lambda name: zarr.open_array(store, path=name, mode="r", zarr_format=2))
    yield lambda loop, index: array(loop.variable)[index]


zarr.config.set({"async.concurrency": 128})
main(opened)

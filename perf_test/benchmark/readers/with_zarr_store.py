"""zarr-python on a store at a URL, with its concurrency raised."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

# fsspec would import this within the timed part.
import fsspec.implementations.http  # noqa: F401
import zarr

from benchmark.readers.replay import Read, main


@contextmanager
def opened(url: str) -> Iterator[Read]:
    array = cache(lambda name: zarr.open_array(url, path=name, mode="r", zarr_format=3))
    yield lambda loop, index: array(loop.variable)[index]


zarr.config.set({"async.concurrency": 128})
main(opened)

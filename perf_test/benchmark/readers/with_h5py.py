"""h5py over fsspec's block cache, whose block size in bytes follows the URL after a "#"."""

from collections.abc import Iterator
from contextlib import contextmanager

import fsspec
import fsspec.implementations.http
import h5py

from benchmark.readers.replay import Read, main


@contextmanager
def opened(name: str) -> Iterator[Read]:
    url, block_bytes = name.split("#")
    with (
        fsspec.open(url, block_size=int(block_bytes), cache_type="blockcache") as stream,
        h5py.File(stream) as file,
    ):
        yield lambda loop, index: file[loop.variable][index]


main(opened)

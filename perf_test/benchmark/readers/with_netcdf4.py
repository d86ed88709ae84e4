"""netCDF4-python, without masking."""

from collections.abc import Iterator
from contextlib import contextmanager

import netCDF4

from benchmark.readers.replay import Read, main


@contextmanager
def opened(path: str) -> Iterator[Read]:
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        yield lambda loop, index: file[loop.variable][index]


main(opened)

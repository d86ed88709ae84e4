"""cfgrib on a folder with a GRIB file for each step. Its indexes go to the folder $INDEXES."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cfgrib
import numpy as np

from benchmark.plan import Index, Loop
from benchmark.readers.replay import Read, main


@contextmanager
def opened(folder: str) -> Iterator[Read]:
    files = sorted(Path(folder).glob("*.grib2"))

    def read(loop: Loop, index: Index) -> np.ndarray:
        path = files[index[0].start]
        dataset = cfgrib.open_file(
            path,
            indexpath=f"{os.environ['INDEXES']}/{path.name}.idx",
            filter_by_keys={"shortName": loop.variable},
        )
        return dataset.variables[loop.variable].data[index[1:]]

    yield read


main(opened)

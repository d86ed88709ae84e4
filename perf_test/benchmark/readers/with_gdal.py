"""GDAL's Zarr driver in multidimensional mode, with 64 threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

# ReadAsArray would import gdal_array within the timed part.
from osgeo import gdal, gdal_array  # noqa: F401

from benchmark.plan import Index, Loop
from benchmark.readers.replay import Read, main


@contextmanager
def opened(path: str) -> Iterator[Read]:
    name = f'ZARR:"/vsikerchunk_json_ref/{{{path}}}"'
    with gdal.OpenEx(name, gdal.OF_MULTIDIM_RASTER) as dataset:
        array = cache(dataset.GetRootGroup().OpenMDArray)

        def read(loop: Loop, index: Index) -> np.ndarray:
            return array(loop.variable).ReadAsArray(
                [part.start for part in index],
                [axis.length for axis in loop.axes],
                [axis.stride for axis in loop.axes],
            )

        yield read


gdal.UseExceptions()
gdal.SetConfigOption("GDAL_NUM_THREADS", "64")
gdal.SetConfigOption("GDAL_DISABLE_READDIR_ON_OPEN", "EMPTY_DIR")
main(opened)

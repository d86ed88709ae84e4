"""zarr-python with Kerchunk's GRIB codec, whose imports would otherwise be timed."""

import importlib

for module in "eccodes", "kerchunk.codecs", "benchmark.readers.with_zarr":
    importlib.import_module(module)

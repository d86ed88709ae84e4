"""Sets made by Kerchunk itself. Only for the peers environment."""

import gc
import json
from pathlib import Path

import kerchunk.hdf
import kerchunk.netCDF3
import numpy as np

_encode_fill_value = kerchunk.hdf.encode_fill_value


def _encode_squeezed(value, *arguments, **options):
    # Kerchunk 0.2.9 passes on a one-element array, which numpy 2.4 no longer takes for a number.
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.ravel()[0]
    return _encode_fill_value(value, *arguments, **options)


kerchunk.hdf.encode_fill_value = _encode_squeezed


def scan(source, target=None, inline_below=0):
    """Kerchunk's set for a netCDF file that it is to call `target`, as a dictionary."""
    target = target or str(source)
    with open(source, "rb") as file:
        if file.read(3) == b"CDF":
            scanner = kerchunk.netCDF3.NetCDF3ToZarr(str(source), inline_threshold=inline_below)
            document = scanner.translate()
            for value in document["refs"].values():
                if isinstance(value, list):
                    value[0] = target
            return document
        file.seek(0)
        # A collection on zarr's thread would wait for good on the lock that the scan holds.
        gc.disable()
        try:
            return kerchunk.hdf.SingleHdf5ToZarr(
                file, target, inline_threshold=inline_below, error="raise"
            ).translate()
        finally:
            gc.collect()
            gc.enable()


def make_set(source, target=None, inline_below=0):
    """Writes SOURCE.json beside a netCDF file, and returns its path."""
    path = Path(source).with_suffix(".json")
    path.write_text(json.dumps(scan(source, target, inline_below)))
    return path

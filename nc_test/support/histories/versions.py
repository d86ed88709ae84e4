"""Versions of one data set, in every form. Each row of values tells which version it is of."""

import functools

import netCDF4
import numpy as np
import zarr

from support.commands import ncref
from support.copying import contents

STEPS, WIDTH, FILL = 6, 64, -1
ARRAYS = ("t", "v", "w")
VERSIONS = range(4)
# Versions 0 and 1 have the same header. 2 has other packing, and 3 other times too.
SCALES = (1.0, 1.0, 2.0, 4.0)
FIRST_TIMES = (0, 0, 0, 100)

FILES = {
    "classic": ("NETCDF3_64BIT_OFFSET", {}),
    "netcdf4": ("NETCDF4", {"chunksizes": (1, WIDTH)}),
    "deflated": ("NETCDF4", {"chunksizes": (1, WIDTH), "zlib": True}),
}
OUR_STORES = {
    "ncref v2": ["--zarr", "2", "--codec", "none"],
    "ncref v3": [],
    "ncref sharded": ["--shards", "t=2"],
}
OTHER_STORES = {
    "python v2": (2, True, {}),
    "python v2 unconsolidated": (2, False, {"compressors": None}),
    "python v3": (3, True, {"compressors": None}),
    "python v3 unconsolidated": (3, False, {}),
    "python sharded": (3, True, {"shards": (2, WIDTH)}),
}


def stored(version, name):
    if name == "t":
        return FIRST_TIMES[version] + np.arange(STEPS, dtype="f8")
    first = 1 + 1000 * version + 500 * (name == "w")
    return (first + np.arange(STEPS * WIDTH)).reshape(STEPS, WIDTH).astype("i2")


def unpacked(version, name):
    return stored(version, name) * (1 if name == "t" else SCALES[version])


def write_file(path, form, version, steps):
    file_format, storage = FILES[form]
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.createDimension("t", None)
        file.createDimension("x", WIDTH)
        file.createVariable("t", "f8", ("t",))[:] = stored(version, "t")[steps]
        for name in "vw":
            variable = file.createVariable(name, "i2", ("t", "x"), fill_value=FILL, **storage)
            variable[:] = stored(version, name)[steps]
            variable.scale_factor = SCALES[version]


def write_with_python(path, form, version):
    zarr_format, is_consolidated, storage = OTHER_STORES[form]
    root = zarr.open_group(path, mode="w", zarr_format=zarr_format)
    for name in ARRAYS:
        dimensions = ["t"] if name == "t" else ["t", "x"]
        options = {"attributes": {}}
        if name != "t":
            options = {"attributes": {"scale_factor": SCALES[version]}, "chunks": (1, WIDTH)}
            options |= storage
        if zarr_format == 2:
            options["attributes"]["_ARRAY_DIMENSIONS"] = dimensions
        else:
            options["dimension_names"] = dimensions
        root.create_array(name, data=stored(version, name), fill_value=FILL, **options)
    if is_consolidated:
        zarr.consolidate_metadata(path)


class Library:
    """Writes each version once, below `folder`."""

    def __init__(self, folder):
        self.folder = folder
        self.path = functools.cache(self._write)
        self.files = functools.cache(lambda *which: contents(self.path(*which)))

    def _write(self, form, version, parts):
        """A store, or a folder of `parts` netCDF files."""
        path = self.folder / f"{form} {version} {parts}"
        if form in OUR_STORES:
            ncref("copy", self.path("netcdf4", version, 1) / "0.nc", path, *OUR_STORES[form])
        elif form in OTHER_STORES:
            write_with_python(path, form, version)
        else:
            path.mkdir(parents=True)
            for part, steps in enumerate(np.split(np.arange(STEPS), parts)):
                write_file(path / f"{part}.nc", form, version, steps)
        return path


def read_with_python(path):
    """The unpacked values of each array of a store, or None if it does not open."""
    try:
        root = zarr.open_group(path, mode="r")
    except FileNotFoundError:
        return None
    try:
        return {name: each[:] * each.attrs.get("scale_factor", 1) for name, each in root.arrays()}
    except (ValueError, RuntimeError) as error:
        raise AssertionError(f"the store opens, but does not read: {error}") from error

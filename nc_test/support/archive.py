"""Small archives of netCDF files, and what netCDF4-python makes of them."""

import cftime
import netCDF4
import numpy as np

from support.commands import ncref
from support.reading import read_one

UNITS = "days since 2000-01-01"
GRID = (3, 4)


def field(times, offset=0):
    """Values that tell their time and place apart, and that a float holds exactly."""
    places = np.arange(np.prod(GRID)).reshape(GRID) / 16
    return np.asarray(times, "f8")[:, None, None] + places + offset


def write_file(
    path,
    times,
    names=("tas",),
    values=None,
    dtype="f4",
    chunk=1,
    attrs=None,
    units=UNITS,
    calendar="standard",
    time_type="f8",
    bounds=False,
    lat=(10, 20, 30),
    unlimited=True,
    file_format="NETCDF4",
    **storage,
):
    """A file of daily fields. `chunk` is along time; None stores the variables contiguously."""
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.title = "archive"
        file.createDimension("time", None if unlimited else len(times))
        file.createDimension("lat", len(lat))
        file.createDimension("lon", GRID[1])
        file.createVariable("lat", "f4", ("lat",))[:] = lat
        time = file.createVariable("time", time_type, ("time",))
        time.setncatts({"units": units, "calendar": calendar})
        time[:] = times
        if bounds:
            file.createDimension("nv", 2)
            time.bounds = "time_bnds"
            edges = np.stack([times, np.add(times, 1)], axis=1)
            file.createVariable("time_bnds", time_type, ("time", "nv"))[:] = edges
        if file_format == "NETCDF4":
            layout = {"chunksizes": (chunk, 2, GRID[1]), "zlib": True}
            storage = (layout if chunk else {"contiguous": True}) | storage
        for number, name in enumerate(names):
            variable = file.createVariable(name, dtype, ("time", "lat", "lon"), **storage)
            variable.setncatts({"units": "K"} | (attrs or {}))
            own = field(times, 1000 * number) if values is None else values
            variable[:] = own[:, : len(lat)]
    return path


def own_values(paths, name="tas"):
    """The files' own values one after the other, unpacked, with NaN where they are missing."""
    parts = []
    for path in paths:
        with netCDF4.Dataset(path) as file:
            parts.append(np.ma.filled(file[name][:].astype("f8"), np.nan))
    return np.concatenate(parts)


def shown(variable):
    """A read_one variable that is not packed, with NaN where it is missing."""
    assert "scale_factor" not in variable.attributes
    values = np.asarray(variable.values)
    fill = variable.attributes.get("_FillValue", netCDF4.default_fillvals[values.dtype.str[1:]])
    return np.where(values == values.dtype.type(fill), np.nan, values)


def dates(values, units, calendar):
    return cftime.num2date(np.asarray(values), units, calendar).tolist()


def join(folder, *arguments):
    """Scans into joined.json, and returns its variables and what the command said."""
    result = ncref("scan", *arguments, "-o", folder / "joined.json")
    return read_one(folder / "joined.json"), result.stderr


def refusal(folder, *arguments, status=1):
    """The message of a scan into joined.json that fails and leaves that as it was."""
    output = folder / "joined.json"
    before = output.read_bytes() if output.exists() else None
    result = ncref("scan", *arguments, "-o", output, check=False)
    assert result.returncode == status, result.stderr
    assert (output.read_bytes() if output.exists() else None) == before
    assert status != 1 or len(result.stderr.splitlines()) == 1
    return result.stderr

"""netCDF files to make sets from.

`for_kerchunk` leaves out what Kerchunk 0.2.9 cannot scan: strings and checksums.
"""

import netCDF4
import numpy as np

CLIMATE_NUMBERS = ("time", "lat", "lon", "tas", "pr", "land", "height")
NUMBER_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")


def write_climate(path, first_day=0, file_format="NETCDF4"):
    """Six days of a small model's output, with missing values, packing and partial chunks."""
    rng = np.random.default_rng(first_day)
    shape = (6, 9, 14)
    field = ("time", "lat", "lon")
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.title = "Made-up climate"
        for name, length in zip(field, (None, *shape[1:]), strict=True):
            file.createDimension(name, length)

        def add(name, dtype, dims, values, attributes, **storage):
            variable = file.createVariable(name, dtype, dims, **storage)
            variable.setncatts(attributes)
            variable[...] = values

        days = first_day + np.arange(shape[0])
        add("time", "f8", "time", days, {"units": "days since 2000-01-01", "calendar": "noleap"})
        add("lat", "f4", "lat", np.linspace(-80, 80, shape[1]), {"units": "degrees_north"})
        add("lon", "f4", "lon", np.arange(shape[2]) * 25, {"units": "degrees_east"})
        tas = np.ma.masked_greater(rng.normal(285, 10, shape), 300)
        deflated = {"zlib": True, "shuffle": True, "chunksizes": (1, 5, 8)}
        add("tas", "f4", field, tas, {"units": "K"}, fill_value=1e20, **deflated)
        packing = {"scale_factor": 0.01, "add_offset": 50.0}
        rain = rng.uniform(0, 100, shape)
        add("pr", "i2", field, rain, packing, fill_value=-32767, chunksizes=(4, 9, 14))
        add("land", "i4", field[1:], rng.integers(0, 2, shape[1:]), {"long_name": "land mask"})
        add("height", "f8", (), 2.0, {"units": "m"})
    return path


def write_every_type(path, for_kerchunk=False):
    """Each atomic type, in the root and in a nested group."""
    rng = np.random.default_rng(0)
    with netCDF4.Dataset(path, "w") as file:
        for group, dim in ((file, "n"), (file.createGroup("outer/inner"), "m")):
            group.createDimension(dim, 5)
            for dtype in _types(for_kerchunk):
                variable = group.createVariable(f"{dim}_{dtype}", _netcdf_type(dtype), dim)
                variable[:] = _random_values(rng, dtype, (5,))
    return path


def write_random(path, seed, for_kerchunk=False):
    """Variables of random rank, shape, type, byte order, chunking and filters, some with holes."""
    rng = np.random.default_rng(seed)
    with netCDF4.Dataset(path, "w") as file:
        for number, dtype in enumerate(("f4", "f8", *_types(for_kerchunk))):
            _add_random_variable(file, rng, f"v{number}_{dtype}", dtype, not for_kerchunk)
    return path


def _types(for_kerchunk):
    return (*NUMBER_TYPES, "S1") if for_kerchunk else (*NUMBER_TYPES, "S1", "str")


def _netcdf_type(dtype):
    return str if dtype == "str" else dtype


def _add_random_variable(file, rng, name, dtype, fletcher32):
    rank = 1 if dtype == "str" else rng.choice(5, p=(0.05, 0.15, 0.3, 0.35, 0.15))
    shape = tuple(int(length) for length in rng.integers(1, (1, 400, 90, 26, 11)[rank] + 1, rank))
    dims = [f"{name}_{axis}" for axis in range(rank)]
    storage = {} if dtype == "str" else _random_storage(rng, dtype, shape, fletcher32)
    lengths = list(shape)
    if "chunksizes" in storage and rng.random() < 0.3:
        # Along an unlimited dimension, a chunk may be longer than the variable.
        lengths[0] = None
        storage["chunksizes"][0] *= 2
    for dim, length in zip(dims, lengths, strict=True):
        file.createDimension(dim, length)
    order = ">" if storage.get("endian") == "big" else ""
    variable = file.createVariable(name, _netcdf_type(order + dtype), dims, **storage)
    variable.set_auto_maskandscale(False)
    values = _random_values(rng, dtype, shape)
    # A hole reads as the fill value, which Kerchunk records only where it is an attribute.
    has_hole = "fill_value" in storage and "chunksizes" in storage and rng.random() < 0.5
    written = tuple(slice(rng.integers(length) * has_hole, length) for length in shape) or ...
    variable[written] = values[written]


def _random_storage(rng, dtype, shape, fletcher32):
    storage = {}
    if dtype != "S1" and rng.random() < 0.5:
        storage["fill_value"] = np.dtype(dtype).type(rng.integers(1, 100))
    if dtype[1] != "1" and rng.random() < 0.4:
        storage["endian"] = "big"
    if shape and rng.random() < 0.85:
        most_chunks = (40, 12, 5, 3)[len(shape) - 1]
        storage["chunksizes"] = [-(-length // rng.integers(1, most_chunks + 1)) for length in shape]
        storage["zlib"], storage["shuffle"] = rng.random(2) < 0.6
        storage["fletcher32"] = fletcher32 and rng.random() < 0.2
    return storage


def _random_values(rng, dtype, shape):
    if dtype == "str":
        words = np.array(["", "a", "two words", "größe", 'say "hi"', "x" * 70], object)
        return words[rng.integers(len(words), size=shape)]
    if dtype == "S1":
        return np.asarray(rng.integers(97, 123, shape), "u1").view("S1")
    if rng.random() < 0.4:  # fits every memory type
        return np.asarray(rng.uniform(0, 127, shape)).astype(dtype)
    if dtype[0] != "f":
        limits = np.iinfo(dtype)
        values = np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
        return np.asarray(values >> rng.integers(0, limits.bits, shape, dtype))
    values = np.asarray(rng.normal(size=shape) * 10 ** rng.uniform(-2, 21, shape), dtype)
    extremes = [np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).max, -0.5, 127.5, 255.5, 2.0**31]
    return np.where(rng.random(shape) < 0.02, rng.choice(extremes, shape), values).astype(dtype)

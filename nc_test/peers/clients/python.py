"""python.py LIBRARY JOB...: does the jobs of test_client_table.py with netCDF4, xarray or iris."""

import importlib
import sys

library = importlib.import_module(sys.argv[1])


def with_netCDF4(name, is_output):
    with library.Dataset("tas.nc" if is_output else name) as source:
        tas = source["tas"][:]
    if is_output:
        with library.Dataset(name, "w") as output:
            axes = list(map(output.createDimension, ("time", "lat", "lon"), tas.shape))
            output.createVariable("tas", "f4", axes)[:] = tas
    return tas


def with_xarray(name, is_output):
    engine = "netcdf4" if name.startswith("engine=") else None
    name = name.removeprefix("engine=")
    source = library.load_dataset("tas.nc" if is_output else name, engine=engine)
    if is_output:
        source.to_netcdf(name, engine=engine)
    return source.tas.values


def with_iris(name, is_output):
    cube = library.load_cube("tas.nc" if is_output else name, "air_temperature")
    if is_output:
        library.save(cube, name.removeprefix("saver="), saver="nc" if "saver=" in name else None)
    return cube.data


for job in sys.argv[2:]:
    try:
        values = globals()[f"with_{sys.argv[1]}"](job.lstrip(">"), job.startswith(">")).flat
    except Exception as error:
        print(error, file=sys.stderr)
        values = []
    print("\nvalues:", *values, file=sys.stderr)

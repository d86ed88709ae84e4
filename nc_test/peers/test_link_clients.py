"""Programs that look at a file before they call nc_open read stores and patterns through links."""

import json
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
import pytest

from support import paths
from support.client_checks import file_values
from support.commands import ncref, run, with_driver
from support.link_files import link
from support.server import Server

LATITUDES, LONGITUDES = np.arange(-30.0, 31, 20), np.arange(10.0, 91, 20)
TAS = np.random.default_rng(0).integers(200, 300, (6, 4, 5)) + 0.25
# GMT and PROJ would fetch what they miss.
OFFLINE = {"GMT_DATA_UPDATE_INTERVAL": "off", "GMT_AUTO_DOWNLOAD": "off", "PROJ_NETWORK": "OFF"}


def write_days(path, days, latitudes=LATITUDES, longitudes=LONGITUDES):
    with netCDF4.Dataset(path, "w") as file:
        file.Conventions = "CF-1.8"
        for name, values, units, standard_name in (
            ("time", days, "days since 2000-01-01", "time"),
            ("lat", latitudes, "degrees_north", "latitude"),
            ("lon", longitudes, "degrees_east", "longitude"),
        ):
            file.createDimension(name, None if name == "time" else len(values))
            variable = file.createVariable(name, "f8", name)
            variable.setncatts({"units": units, "standard_name": standard_name})
            variable[:] = values
        tas = file.createVariable("tas", "f4", ("time", "lat", "lon"), zlib=True)
        tas.setncatts({"units": "K", "standard_name": "air_temperature"})
        tas[:] = TAS[days, : len(latitudes), : len(longitudes)]
    return path


class Linked(NamedTuple):
    link: Path
    whole: Path  # an ordinary file with the same data


@pytest.fixture(scope="module", params=["remote store", "pattern"])
def linked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("linked")
    whole = write_days(folder / "whole.nc", np.arange(6))
    with Server(folder) as server:
        if request.param == "pattern":
            for first in (0, 2, 4):
                write_days(folder / f"tas_{first}.nc", np.arange(first, first + 2))
            source = folder / "tas_*.nc"
        else:
            ncref("copy", whole, folder / "tas.zarr", "--chunks", "time=2")
            source = server.url("tas.zarr")
        yield Linked(link(source, folder / "link.nc"), whole)


def assert_prints(expected, *command, env=None, **options):
    output = with_driver(*command, env=OFFLINE | (env or {}), **options).stdout
    np.testing.assert_array_equal(np.array(output.split(), float), np.ravel(expected))


def test_cdo_in_a_script_writes_netcdf4(linked, tmp_path):
    with_driver("sh", "-c", 'cdo -s timmax "$0" "$1"', linked.link, tmp_path / "max.nc")
    with netCDF4.Dataset(tmp_path / "max.nc") as result:
        assert result.data_model == "NETCDF4"
        np.testing.assert_array_equal(result["tas"][0], TAS.max(0))


def test_cdo_takes_it_as_a_grid(linked, tmp_path):
    coarse = write_days(tmp_path / "in.nc", [0], [-45.0, 0, 45], [0.0, 50, 100])
    with_driver("cdo", "-s", f"remapbil,{linked.link}", coarse, tmp_path / "actual.nc")
    run("cdo", "-s", f"remapbil,{linked.whole}", coarse, tmp_path / "expected.nc")
    actual = file_values(tmp_path / "actual.nc")
    np.testing.assert_equal(actual, file_values(tmp_path / "expected.nc"))
    np.testing.assert_array_equal(actual["/:lon"][-1], LONGITUDES)


@pytest.mark.parametrize("prefix", [Path("/usr"), paths.ENVS / "nc4100"], ids=["debian", "conda"])
def test_nco(linked, tmp_path, prefix):
    with_driver(prefix / "bin/ncra", "-y", "min", linked.link, tmp_path / "min.nc")
    np.testing.assert_array_equal(file_values(tmp_path / "min.nc")["/:tas"][-1][0], TAS.min(0))


def test_gdal(linked, tmp_path):
    info = json.loads(with_driver("gdalinfo", "-json", linked.link, env=OFFLINE).stdout)
    assert (info["driverShortName"], info["geoTransform"]) == ("netCDF", [0, 20, 0, 40, 0, -20])
    with_driver("gdal_translate", "-of", "ENVI", linked.link, tmp_path / "raw", env=OFFLINE)
    np.testing.assert_array_equal(np.fromfile(tmp_path / "raw", "f4"), TAS[:, ::-1].ravel())


def test_terra(linked):
    program = f'cat(terra::values(terra::rast("{linked.link}")))'
    assert_prints(TAS[:, ::-1], "Rscript", "-e", program)


def test_iris(linked):
    program = "import iris, sys; print(*iris.load_cube(sys.argv[1], 'air_temperature').data.flat)"
    assert_prints(TAS, paths.conda_env("iris") / "bin/python", "-c", program, linked.link)


def test_ncl(linked, tmp_path):
    script = tmp_path / "print.ncl"
    script.write_text(f'f = addfile("{linked.link}", "r")\nprint((/ f->tas /))\n')
    assert_prints(TAS, "ncl", "-Q", "-n", script)


def test_gmt(linked, tmp_path):
    assert_prints(TAS[3, ::-1], "gmt", "grd2xyz", f"{linked.link}?tas[3]", "-Z", cwd=tmp_path)


def test_xarray_without_an_engine(linked):
    program = "import xarray, sys; print(*xarray.open_dataset(sys.argv[1]).tas.values.flat)"
    assert_prints(TAS, paths.conda_env("peers") / "bin/python", "-c", program, linked.link)


def test_fortran_after_inquire(linked):
    assert_prints(TAS, paths.built("print_values_fortran"), "--inquire", linked.link, "tas")


@pytest.mark.parametrize("env", [None, "nc492", "nc493", "nc4100", "nc4101"])
def test_every_netcdf_c(linked, env):
    ncdump = (paths.conda_env(env) if env else Path("/usr")) / "bin/ncdump"
    assert run(ncdump, "-k", linked.link).stdout == "netCDF-4\n"
    alone = run(ncdump, linked.link).stdout
    assert ":ncref_link = " in alone and "variables:" not in alone
    data = with_driver(ncdump, "-v", "tas", linked.link).stdout.partition("\n tas =")[2]
    values = np.array(data.strip(" ;}\n").split(","), float)
    np.testing.assert_array_equal(values, TAS.ravel())

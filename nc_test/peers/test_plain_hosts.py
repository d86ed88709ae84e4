"""Plain files by URL, on the newer netCDF-C versions and on a real S3 server."""

import netCDF4
import numpy as np
import pytest

from support import paths, plain_dumps, samples
from support.client_checks import PYTHON_READER, file_values
from support.commands import run, with_driver

HOSTS = ["nc492", "nc493", "nc4100", "nc4101"]


@pytest.mark.parametrize("collection", plain_dumps.COLLECTIONS)
@pytest.mark.parametrize("host", HOSTS)
def test_real_files_have_the_same_dump(host, collection):
    ncdump = paths.conda_env(host) / "bin/ncdump"
    plain_dumps.assert_same_dumps(ncdump, collection, every=12, first=3 * HOSTS.index(host))


def is_hosts_own(server):
    """netCDF-C asks for a file's size before it reads it, and ncref never does."""
    return any(request.method == "HEAD" for request in server.requests)


@pytest.mark.parametrize("kind", ["atomic", "classic", "enum", "compound"])
def test_byte_range_mode_is_ncrefs_where_it_shows_the_same(server, kind):
    file_format = "NETCDF3_CLASSIC" if kind == "classic" else "NETCDF4"
    path = samples.write_climate(server.root / "file.nc", file_format=file_format)
    with netCDF4.Dataset(path, "a") as file:
        if kind == "enum":
            file.createEnumType("u1", "sky", {"clear": 0, "cloudy": 1})
        if kind == "compound":
            pair = file.createCompoundType(np.dtype([("a", "i4"), ("b", "i4")]), "pair")
            file.createVariable("pairs", pair, "lat")[0] = (1, 2)
    ncdump = (paths.conda_env("nc4101") / "bin/ncdump", "-n", "file")
    actual = with_driver(*ncdump, server.url(path) + "#mode=bytes")
    assert (actual.stdout, actual.stderr) == (run(*ncdump, path).stdout, "")
    assert is_hosts_own(server) == (kind in ("enum", "compound"))


@pytest.fixture(params=["NETCDF4", "NETCDF3_64BIT_OFFSET"])
def uploaded(request, minio, tmp_path):
    path = samples.write_climate(tmp_path / "climate.nc", file_format=request.param)
    minio.files.put_file(str(path), f"bucket/{tmp_path.name}.nc")
    return path, f"s3://bucket/{tmp_path.name}.nc"


@pytest.mark.parametrize(
    ("command", "fragment"), [(["ncra"], "#mode=zarr"), (["cdo", "-s", "timmean"], "")]
)
def test_operators_read_a_bucket(minio, uploaded, tmp_path, command, fragment):
    path, url = uploaded
    run(*command, path, tmp_path / "expected.nc")
    with_driver(*command, url + fragment, tmp_path / "actual.nc", env=minio.env, cwd=tmp_path)
    expected, actual = (file_values(tmp_path / f"{name}.nc") for name in ("expected", "actual"))
    np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("client", ["fortran", "debian python", "conda python"])
def test_programs_read_a_bucket(minio, uploaded, client):
    path, url = uploaded
    program, names = {
        "fortran": ([paths.built("print_values_fortran")], samples.CLIMATE_NUMBERS),
        "debian python": (["/usr/bin/python3", PYTHON_READER], []),
        "conda python": ([paths.conda_env("peers") / "bin/python3", PYTHON_READER], []),
    }[client]
    expected = run(*program, path, *names).stdout
    assert expected
    assert with_driver(*program, url, *names, env=minio.env).stdout == expected

"""The dispatch table and the .ncrc lines under each later version of netCDF-C."""

import pytest

from support import inquiries, paths
from support.commands import loading_driver, ncref, run, with_driver

HOSTS = ["nc492", "nc493", "nc4100", "nc4101"]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return inquiries.make_pair(tmp_path_factory.mktemp("pair"))


def build(name, host, folder):
    """A program of programs/, linked with the host's netCDF-C."""
    prefix = paths.conda_env(host)
    flags = [
        f"-I{prefix}/include",
        f"-I{paths.SOURCE}",
        f"-L{prefix}/lib",
        f"-Wl,-rpath,{prefix}/lib",
    ]
    source = paths.SOURCE / f"nc_test/programs/{name}.c"
    run("cc", source, *flags, "-Wl,--allow-shlib-undefined", "-lnetcdf", "-o", folder / name)
    return folder / name


@pytest.mark.parametrize("host", HOSTS)
def test_every_inquiry_gets_the_answer_that_the_file_gives(pair, host, tmp_path):
    inquiries.assert_same_answers(build("inquire", host, tmp_path), *pair)


@pytest.mark.parametrize("host", HOSTS)
def test_an_open_in_another_thread_prints_nothing(host, server, tmp_path):
    cdl = "netcdf a { dimensions: x = 1; variables: int v(x); data: v = 3; }"
    run("ncgen", "-o", tmp_path / "a.nc", input=cdl)
    names = ["a.json", "a.refs", "a.parq"]
    for name in names:
        ncref("scan", "a.nc", "--relative", "-o", name, cwd=tmp_path)
    ncref("copy", "a.json", "a.zarr", cwd=tmp_path)
    names += ["a.zarr", "a.zarr/zarr.json", f"file://{tmp_path}/a.json", server.url("a.json")]
    result = with_driver(build("open_in_thread", host, tmp_path), *names, cwd=tmp_path)
    assert result.stdout + result.stderr == ""


@pytest.mark.parametrize("host", ["nc4100", "nc4101"])
def test_ncrc_loads_the_driver_only_for_a_set(pair, host, tmp_path):
    (tmp_path / "rc").write_text(ncref("env", "--ncrc").stdout)
    env = {"NCRCENV_RC": tmp_path / "rc", "LD_DEBUG": "files"}
    ncdump = paths.conda_env(host) / "bin/ncdump"
    results = [loading_driver(ncdump, "-v", "words", path, env=env) for path in pair]
    assert ['words = "a", "b", "c" ;' in each.stdout for each in results] == [True, True]
    assert ["ncref/driver.so" in each.stderr for each in results] == [False, True]

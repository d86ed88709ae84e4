"""The dispatch table and the .ncrc lines under each later version of netCDF-C."""

import pytest

from support import inquiries, paths
from support.commands import loading_driver, ncref, run


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return inquiries.make_pair(tmp_path_factory.mktemp("pair"))


@pytest.mark.parametrize("host", ["nc492", "nc493", "nc4100", "nc4101"])
def test_every_inquiry_gets_the_answer_that_the_file_gives(pair, host, tmp_path):
    prefix = paths.conda_env(host)
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    source = paths.SOURCE / "nc_test/programs/inquire.c"
    run("cc", source, *flags, "-Wl,--allow-shlib-undefined", "-lnetcdf", "-o", tmp_path / "inquire")
    inquiries.assert_same_answers(tmp_path / "inquire", *pair)


@pytest.mark.parametrize("host", ["nc4100", "nc4101"])
def test_ncrc_loads_the_driver_only_for_a_set(pair, host, tmp_path):
    (tmp_path / "rc").write_text(ncref("env", "--ncrc").stdout)
    env = {"NCRCENV_RC": tmp_path / "rc", "LD_DEBUG": "files"}
    ncdump = paths.conda_env(host) / "bin/ncdump"
    results = [loading_driver(ncdump, "-v", "words", path, env=env) for path in pair]
    assert ['words = "a", "b", "c" ;' in each.stdout for each in results] == [True, True]
    assert ["ncref/driver.so" in each.stderr for each in results] == [False, True]

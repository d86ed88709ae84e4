"""One build of ncref serves the programs of every netCDF-C version, on Kerchunk's own sets."""

import pytest

from support import kerchunk_sets, paths, samples
from support.client_checks import (
    DebianClientChecks,
    HostChecks,
    NcoChecks,
    PythonChecks,
    dumped_data,
)
from support.commands import loading_driver, ncref, run, with_driver


class FromKerchunk:
    for_kerchunk = True
    make_set = staticmethod(kerchunk_sets.make_set)


class VersionChecks(FromKerchunk, HostChecks):
    def test_it_is_that_version(self):
        assert f"version {self.version} " in run(self.tool("ncdump"), check=False).stderr

    def test_set_of_a_classic_file(self, server):
        source = samples.write_climate(server.root / "old.nc", file_format="NETCDF3_CLASSIC")
        ncdump = (self.tool("ncdump"), "-v", "time,lat,lon,tas,pr,land")
        actual = with_driver(*ncdump, self.make_set(source, server.url(source))).stdout
        assert dumped_data(actual) == dumped_data(run(*ncdump, source).stdout)


class AutoloadChecks(VersionChecks):
    def test_ncrc_loads_the_driver(self, pairs, tmp_path):
        (tmp_path / ".ncrc").write_text(ncref("env", "--ncrc").stdout)
        pair = pairs["january"]
        actual = loading_driver(self.tool("ncdump"), pair.set, env={"HOME": tmp_path}).stdout
        assert dumped_data(actual) == dumped_data(run(self.tool("ncdump"), pair.source).stdout)


class Test490(VersionChecks, DebianClientChecks):
    version = "4.9.0"


class Test492(VersionChecks):
    version = "4.9.2"
    prefix = paths.ENVS / "nc492"


class Test493(VersionChecks):
    version = "4.9.3"
    prefix = paths.ENVS / "nc493"


class Test4100(AutoloadChecks, NcoChecks):
    version = "4.10.0"
    prefix = paths.ENVS / "nc4100"


class Test4101(AutoloadChecks):
    version = "4.10.1"
    prefix = paths.ENVS / "nc4101"

    def test_fortran_program(self, pairs, tmp_path):
        program = self.compile("gfortran", "print_values_fortran.f90", tmp_path, "-lnetcdff")
        self.assert_prints_the_source(with_driver, program, pairs["january"])

    @pytest.mark.parametrize("name", ["january", "types"])
    def test_byte_range_mode_reaches_the_host(self, pairs, name):
        url = pairs[name].url.removesuffix(".json") + ".nc#mode=bytes"
        actual = with_driver(self.tool("ncdump"), url).stdout
        assert dumped_data(actual) == dumped_data(
            run(self.tool("ncdump"), pairs[name].source).stdout
        )


class TestCondaPython(FromKerchunk, PythonChecks):
    prefix = paths.ENVS / "peers"

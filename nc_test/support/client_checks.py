"""Unchanged programs give the same values from a set as from its source.

A test class derives from these, and says how its sets are made and whose programs run.
"""

import re
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
import pytest

from support import dap, paths, samples
from support.commands import loading_driver, run, with_driver
from support.server import Server

PYTHON_READER = Path(__file__).with_name("print_with_python.py")


class Pair(NamedTuple):
    source: Path
    set: Path  # a local file, with its targets on the server
    url: str  # of the set


def dumped_data(cdl):
    """ncdump's data sections by variable, as a set does not record the order of variables."""
    sections = re.findall(r"^ *data:$(.*?)^ *(?:group:|\})", cdl, re.M | re.S)
    data = dict(re.findall(r"(\S+) =\s(.*?) ;$", "".join(sections), re.M | re.S))
    assert data
    return data


def file_values(path):
    """Each variable's type, dimensions and stored values, in every group."""

    def walk(group):
        group.set_auto_maskandscale(False)
        for name, variable in group.variables.items():
            values = np.asarray(variable[...])
            yield f"{group.path}:{name}", (variable.dtype, variable.dimensions, values)
        for child in group.groups.values():
            yield from walk(child)

    with netCDF4.Dataset(path) as file:
        values = dict(walk(file))
    assert values
    return values


class _Checks:
    prefix = Path("/usr")  # of the netCDF-C whose programs run
    for_kerchunk = False

    @staticmethod
    def make_set(source, target):
        raise NotImplementedError

    @pytest.fixture(scope="class")
    @classmethod
    def pairs(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("pairs")
        sources = {
            "january": samples.write_climate(folder / "january.nc"),
            "february": samples.write_climate(folder / "february.nc", first_day=31),
            "types": samples.write_every_type(folder / "types.nc", cls.for_kerchunk),
        }
        with Server(folder) as server:
            made = {name: cls.make_set(path, server.url(path)) for name, path in sources.items()}
            yield {name: Pair(sources[name], path, server.url(path)) for name, path in made.items()}

    def tool(self, name):
        return self.prefix / "bin" / name

    def assert_same_output(self, command, sources, sets, folder):
        """`command` writes the same file whether it is given the sources or their sets."""
        run(*command, *sources, folder / "expected.nc")
        with_driver(*command, *sets, folder / "actual.nc")
        expected, actual = (file_values(folder / f"{name}.nc") for name in ("expected", "actual"))
        np.testing.assert_equal(actual, expected)

    def assert_prints_the_source(self, runner, program, pair, **options):
        output = runner(program, pair.set, *samples.CLIMATE_NUMBERS, **options).stdout
        stored = file_values(pair.source)
        expected = [stored[f"/:{name}"][-1].ravel() for name in samples.CLIMATE_NUMBERS]
        np.testing.assert_array_equal(np.array(output.split(), float), np.concatenate(expected))

    def compile(self, compiler, source, folder, *libraries):
        program = folder / Path(source).stem
        run(
            *(compiler, paths.SOURCE / "nc_test/programs" / source, "-o", program),
            *(f"-I{paths.SOURCE}", f"-I{self.prefix}/include", f"-L{self.prefix}/lib"),
            *(f"-Wl,-rpath,{self.prefix}/lib", "-Wl,--allow-shlib-undefined", *libraries),
        )
        return program


class HostChecks(_Checks):
    """netCDF-C's own tools, the ways in that every version has, and what must stay the host's."""

    @pytest.mark.parametrize("name", ["january", "types"])
    @pytest.mark.parametrize("place", ["set", "url"])
    def test_ncdump(self, pairs, name, place):
        ncdump = (self.tool("ncdump"), "-p", "9,17")
        actual = with_driver(*ncdump, getattr(pairs[name], place)).stdout
        assert dumped_data(actual) == dumped_data(run(*ncdump, pairs[name].source).stdout)

    @pytest.mark.parametrize(
        ("name", "kind"), [("january", "nc4"), ("january", "classic"), ("types", "nc4")]
    )
    def test_nccopy(self, pairs, tmp_path, name, kind):
        command = (self.tool("nccopy"), "-k", kind)
        self.assert_same_output(command, [pairs[name].source], [pairs[name].set], tmp_path)

    def test_c_program(self, pairs, tmp_path):
        program = self.compile("cc", "print_values.c", tmp_path, "-lnetcdf")
        self.assert_prints_the_source(with_driver, program, pairs["january"])
        alone = run(program, pairs["january"].set, "tas", check=False)
        assert "Unknown file format" in alone.stderr

    def test_c_program_linked_with_the_loader(self, pairs, tmp_path):
        folder = paths.LOADER.parent
        loader = (f"-L{folder}", f"-Wl,-rpath,{folder}", "-lncref")
        program = self.compile("cc", "print_values.c", tmp_path, *loader, "-lnetcdf")
        self.assert_prints_the_source(loading_driver, program, pairs["january"])

    @pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
    def test_ordinary_files_reach_the_host(self, tmp_path, file_format):
        path = samples.write_climate(tmp_path / "named_like_a_set.json", file_format=file_format)
        command = (self.tool("ncdump"), "-s", path)
        assert with_driver(*command).stdout == run(*command).stdout

    def test_other_files_get_the_hosts_answer(self, tmp_path):
        (tmp_path / "notes.txt").write_text("These are not the data that you are looking for.\n")
        for name in ("notes.txt", "absent.nc"):
            command = (self.tool("ncdump"), tmp_path / name)
            actual, expected = with_driver(*command, check=False), run(*command, check=False)
            assert (actual.returncode, actual.stderr) == (1, expected.stderr)

    @pytest.mark.parametrize("fragment", ["", "#mode=dap2"])
    def test_opendap_reaches_the_host(self, server, fragment):
        server.hook = dap.serve_depths
        command = (self.tool("ncdump"), server.url("ocean") + fragment)
        actual, expected = with_driver(*command), run(*command)
        assert dumped_data(actual.stdout) == {"depth": ", ".join(map(str, dap.DEPTHS))}
        assert (actual.stdout, actual.stderr) == (expected.stdout, expected.stderr)


class NcoChecks(_Checks):
    @pytest.mark.parametrize(
        ("command", "names"),
        [
            ("ncks", ["january"]),
            ("ncks", ["types"]),
            ("ncks -v tas,pr -d time,1,5,2 -d lat,-45.0,45.0 -d lon,2,12,3", ["january"]),
            ("ncra", ["january", "february"]),
            ("ncrcat", ["january", "february"]),
        ],
    )
    def test_nco(self, pairs, tmp_path, command, names):
        tool, *options = command.split()
        sources, sets, _ = zip(*(pairs[name] for name in names), strict=True)
        self.assert_same_output((self.tool(tool), *options), sources, sets, tmp_path)

    def test_nco_with_a_url(self, pairs, tmp_path):
        pair = pairs["january"]
        self.assert_same_output([self.tool("ncra")], [pair.source], [pair.url], tmp_path)


class PythonChecks(_Checks):
    @pytest.mark.parametrize("name", ["january", "types"])
    def test_netcdf4_python(self, pairs, name):
        reader = (self.tool("python3"), PYTHON_READER)
        expected = run(*reader, pairs[name].source).stdout
        assert len(expected.splitlines()) >= len(samples.CLIMATE_NUMBERS)
        assert with_driver(*reader, pairs[name].set).stdout == expected


class DebianClientChecks(HostChecks, NcoChecks, PythonChecks):
    """Every client that Debian has."""

    @pytest.mark.parametrize(("operator", "place"), [("copy", "set"), ("timmean", "url")])
    def test_cdo(self, pairs, tmp_path, operator, place):
        pair = pairs["january"]
        command = ("cdo", "-s", "-f", "nc4", operator)
        self.assert_same_output(command, [pair.source], [getattr(pair, place)], tmp_path)

    def test_fortran_program(self, pairs):
        program = paths.built("print_values_fortran")
        self.assert_prints_the_source(with_driver, program, pairs["january"])

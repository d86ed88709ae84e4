"""Checks of programs that write a store with nc_create, against the file that they would write."""

import os
import re
import sys
from pathlib import Path

from support import paths, samples
from support.commands import run, with_driver

DEBIAN = Path("/usr")
SEEDS = int(os.environ.get("NCREF_WRITE_SEEDS", "16"))

CDL = """netcdf a {
dimensions: t = UNLIMITED; x = 3;
variables:
  short v(t, x); v:_FillValue = -1s; v:_ChunkSizes = 1, 2; v:_DeflateLevel = 2; v:range = 0s, 9s;
  char label(x); string words(t); uint64 big; string :names = "a", "b";
data: v = 1, _, 3, 4, 5, 6; label = "ab"; words = "one", "two"; big = 18446744073709551613;
group: g { dimensions: y = 2; variables: float w(y, x); data: w = 1, 2, 3, 4, 5, NaN; }
}"""


def dump(name, prefix=DEBIAN, **options):
    """ncdump's lines, with each owner's attributes sorted: libhdf5 moves one that is rewritten."""
    runner = run if str(name).endswith(".nc") else with_driver
    text = runner(prefix / "bin/ncdump", "-n", "a", "-p", "9,17", name, **options).stdout
    text = re.sub(r"^\t\t:history = (.*,\n)*.*\n", "", text, flags=re.M)
    attributes = re.compile(r"(^ *\t\t[^\t].*\n)+", re.M)
    return attributes.sub(lambda lines: "".join(sorted(lines[0].splitlines(True))), text).split(
        "\n"
    )


def play(folder, seeds, prefix=DEBIAN):
    """Plays support/play_writes.py, and gives the pairs of a file and a store."""
    library = "libnetcdf.so" if prefix == DEBIAN else prefix / "lib/libnetcdf.so"
    player = paths.SOURCE / "nc_test/support/play_writes.py"
    assert with_driver(sys.executable, "-BSP", player, library, folder, *seeds).stderr == ""
    return [(folder / f"{seed}.nc", folder / f"{seed}.zarr") for seed in seeds]


def assert_writes_alike(folder, *command, store="out.zarr", prefix=DEBIAN, env=None):
    """Runs the command with a file as its last argument, and again with a store."""
    expected = run(*command, "out.nc", cwd=folder)
    actual = with_driver(*command, store, cwd=folder, env=env)
    assert "ncref" not in actual.stderr
    assert re.sub(r".*WARNING nco_fl_nm_is_nczarr.*\n", "", actual.stdout) == expected.stdout
    assert "://" in store or (folder / store / "zarr.json").is_file()
    assert dump(store, prefix, cwd=folder, env=env) == dump(folder / "out.nc", prefix)
    assert [each.name for each in folder.iterdir() if "tmp" in each.name] == []


def climate(folder):
    return samples.write_climate(folder / "in.nc")


class NcoChecks:
    """NCO writes under a temporary name, and then moves that."""

    prefix = DEBIAN

    def nco(self, folder, tool, *arguments, **options):
        return with_driver(self.prefix / "bin" / tool, "-h", *arguments, cwd=folder, **options)

    def old_store(self, folder):
        self.nco(folder, "ncks", climate(folder), "out.zarr")
        return dump(folder / "out.zarr")

    def test_nco_writes_and_replaces_a_store(self, tmp_path):
        for tool, *options in (
            ("ncks", "-d", "lon,1,,2"),
            ("ncra",),
            ("ncrcat", "in.nc"),
            ("ncap2", "-s", "warm=tas+1"),
            ("ncwa", "-a", "lat"),
            ("ncks", "-3", "--no_tmp_fl"),
        ):
            command = self.prefix / "bin" / tool, "-h", "-O", *options, climate(tmp_path)
            assert_writes_alike(tmp_path, *command)

    def test_nco_replaces_its_own_input(self, tmp_path):
        self.old_store(tmp_path)
        self.nco(tmp_path, "ncks", "in.nc", "out.nc")
        for tool, *options in ("ncap2", "-s", "tas=tas*2"), ("ncrcat", "in.nc"), ("ncra",):
            for name in "out.nc", "out.zarr":
                self.nco(tmp_path, tool, "-O", *options, name, name)
            assert dump(tmp_path / "out.zarr") == dump(tmp_path / "out.nc")

    def test_nco_fails_where_it_cannot_change_a_store(self, tmp_path):
        before = self.old_store(tmp_path)
        for *command, advice in (
            ("ncks", "-A", "-v", "land", "in.nc", "out.zarr", "nccopy"),
            ("ncap2", "-A", "-s", "x=1", "in.nc", "out.zarr", "nccopy"),
            ("ncatted", "-a", "title,global,o,c,new", "out.zarr", "nccopy"),
            ("ncatted", "-O", "-a", "title,global,o,c,new", "in.nc", "out.zarr", "nccopy"),
            ("ncrename", "-v", "tas,t", "out.zarr", "nccopy"),
            ("ncks", "-A", "-v", "land", "in.nc", f"file://{tmp_path}/out.zarr", "cannot append"),
            ("ncks", "-v", "land", "in.nc", f"file://{tmp_path}/out.zarr", "with -O"),
            ("ncatted", "-O", "-a", "title,global,o,c,new", "out.zarr", "in.nc", "nccopy"),
            ("ncks", "-O", "--no_tmp_fl", "out.zarr", "out.zarr", "another output"),
            ("ncra", "-O", "in.nc", "absent.nc", "out.zarr", "absent.nc"),
        ):
            result = self.nco(tmp_path, *command, check=False, input="")
            assert result.returncode != 0 and advice in result.stderr, (command, result.stderr)
            assert dump(tmp_path / "out.zarr") == before

    def test_nco_edits_files_as_it_does_without_ncref(self, tmp_path):
        climate(tmp_path).rename(tmp_path / "a (1).nc")
        self.nco(tmp_path, "ncrename", "-v", "tas,t", "a (1).nc", "b.nc")
        self.nco(tmp_path, "ncrename", "-O", "-v", "t,warm", "b.nc", "./b.nc")  # its cp fails
        assert " warm =" in dump(tmp_path / "b.nc")

    def test_nco_moves_no_file_into_a_store_of_another_name(self, tmp_path):
        self.old_store(tmp_path)
        (tmp_path / "out.zarr").rename(tmp_path / "plain")
        (tmp_path / "icechunk/snapshots").mkdir(parents=True)
        for folder in "plain", "icechunk":
            result = self.nco(tmp_path, "ncks", "-O", "in.nc", folder, check=False)
            assert result.returncode != 0 and "ends in .zarr" in result.stderr
            assert not list((tmp_path / folder).glob("*.tmp"))


class HostChecks:
    prefix = DEBIAN

    def test_random_calls(self, tmp_path):
        first = sum(self.prefix.name.encode()) * 1000
        count = SEEDS if self.prefix == DEBIAN else SEEDS // 2
        for file, store in play(tmp_path, range(first, first + count), self.prefix):
            assert dump(store, self.prefix) == dump(file, self.prefix), store

    def test_nccopy(self, tmp_path):
        for options in [], ["-d1", "-s", "-c", "time/2"], ["-k", "classic"]:
            command = self.prefix / "bin/nccopy", *options, climate(tmp_path)
            assert_writes_alike(tmp_path, *command, prefix=self.prefix)

    def test_ncgen(self, tmp_path):
        (tmp_path / "a.cdl").write_text(CDL)
        ncgen = self.prefix / "bin/ncgen"
        assert_writes_alike(tmp_path, "sh", "-c", f'{ncgen} -4 -o "$0" a.cdl', prefix=self.prefix)


PYTHON_WRITER = """
import sys, netCDF4, numpy as np
with netCDF4.Dataset(sys.argv[1], "w") as file:
    file.createDimension("time", None)
    file.createDimension("x", 6)
    storage = {"zlib": True, "fill_value": -1, "significant_digits": 3}
    v = file.createVariable("g/v", "f4", ("time", "x"), **storage)
    names = file.createVariable("names", str, "time")
    for step in range(4):
        v[step, ::2] = np.ma.masked_less(np.arange(3) / 7 + step, 1)
        names[step] = f"step {step}"
        file.steps = step
    file.renameVariable("names", "labels")
    print(v[1:3], v.chunking(), v.filters(), file.data_model)
"""

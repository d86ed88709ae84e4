"""A form is one folder and one row: toy/ adds one to the driver, and netCDF programs read it."""

import shutil

import netCDF4
import numpy as np
import pytest

from support import paths
from support.commands import loading_driver, ncref
from support.reading import read_all
from support.samples import write_climate

FILL = -9
STORED = np.arange(-1000, 6000, 7).reshape(5, 200)


@pytest.fixture
def with_toy(tmp_path):
    """Runs a program under a copy of the loader, which finds the toy's driver beside itself."""
    (tmp_path / "lib/ncref").mkdir(parents=True)
    shutil.copy(paths.built("toy/driver.so"), tmp_path / "lib/ncref")
    env = {"LD_PRELOAD": shutil.copy(paths.LOADER, tmp_path / "lib")}
    return lambda *command, **options: loading_driver(*command, env=env, **options)


def write_toy(path):
    """Seven rows, of which the last two are not stored."""
    path.write_bytes(b"TOY" + bytes([7, 200, 5]) + STORED[::-1].astype(">i2").tobytes())
    return path


@pytest.mark.parametrize("name", ["rows.toy", "rows.other", "rows"])
@pytest.mark.parametrize("is_served", [False, True])
def test_nccopy_reads_the_toy(tmp_path, server, with_toy, name, is_served):
    toy = write_toy(tmp_path / name)
    with_toy("nccopy", server.url(toy) if is_served else toy, tmp_path / "copy.nc")
    with netCDF4.Dataset(tmp_path / "copy.nc") as file:
        variable = file["v"]
        variable.set_auto_mask(False)
        assert (variable.dimensions, variable.dtype.name) == (("row", "column"), "int16")
        assert variable.__dict__ == {"_FillValue": FILL}
        np.testing.assert_array_equal(variable[:], [*STORED, *np.full((2, 200), FILL)])


def test_its_header_takes_one_request(tmp_path, server, with_toy):
    header = with_toy("ncdump", "-hs", server.url(write_toy(tmp_path / "rows.toy"))).stdout
    assert 'v:_ChunkSizes = 1, 200 ;\n\t\tv:_Endianness = "big" ;' in header
    assert [request.path for request in server.requests] == ["/rows.toy"]


def test_its_failure_names_the_file(tmp_path, with_toy):
    (tmp_path / "short.toy").write_bytes(b"TOY\1")
    result = with_toy("ncdump", tmp_path / "short.toy", check=False)
    assert result.returncode != 0
    assert f"ncref: {tmp_path}/short.toy: the toy's header is damaged\n" in result.stderr


def test_the_other_forms_still_open(tmp_path, with_toy):
    original = write_climate(tmp_path / "climate.nc")
    ncref("scan", original, "-o", tmp_path / "set.json")
    ncref("copy", original, tmp_path / "store.zarr")
    program = paths.built("print_values")
    expected = loading_driver(program, original, "tas").stdout
    assert len(expected.splitlines()) == 6 * 9 * 14
    for name in ("set.json", "store.zarr"):
        assert with_toy(program, tmp_path / name, "tas").stdout == expected


def test_the_real_driver_does_not_know_the_toy(tmp_path):
    [result], _ = read_all(write_toy(tmp_path / "rows.toy"))
    assert "Unknown file format" in result

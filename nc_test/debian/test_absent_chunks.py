"""What STRICT makes of an absent chunk, in reads and in every verb."""

import json

import netCDF4
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from support.commands import ncref
from support.copying import written
from support.reading import read_all, read_one

VALUES = np.repeat([1, 2, -9, -9, 5, 6, 7, 8], 10).reshape(8, 10).astype("f4")
# The options of a copy, and an object that it writes.
LAYOUTS = {
    "v2": (["--zarr", "2"], "v/4.0"),
    "v3": ([], "v/c/4/0"),
    "sharded": (["--shards", "t=2"], "v/c/2/0"),
}


def strict(value):
    return {"NCREF_STRICT": value}


def copied(folder, options):
    """Its third and fourth steps are all fill, and so are left out."""
    with netCDF4.Dataset(folder / "m.nc", "w") as file:
        file.createDimension("t", 8)
        file.createDimension("x", 10)
        file.createVariable("v", "f4", ("t", "x"), fill_value=-9)[:] = VALUES
    ncref("copy", folder / "m.nc", folder / "a.zarr", "--chunks", "t=1", *options)
    return folder / "a.zarr"


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_chunk_that_ncref_wrote_must_be_there(server, tmp_path, layout, is_remote):
    options, key = LAYOUTS[layout]
    store = copied(tmp_path, options)
    name = server.url(store) if is_remote else store
    assert_array_equal(read_one(name)["v"].values, VALUES)
    assert "which read as fill: 2 (v/" in ncref("verify", "--deep", name).stdout

    (store / key).unlink()
    [variables], complaints = read_all(name)
    assert isinstance(variables["v"].values, Exception)
    assert f"{key} is missing" in complaints and "STRICT=off" in complaints
    outputs = {"copy": [tmp_path / "b.zarr"], "scan": ["-o", tmp_path / "b.json"], "verify": []}
    for verb, output in outputs.items():
        result = ncref(verb, name, *output, check=False)
        assert result.returncode == 1 and f"{key} is missing" in result.stdout + result.stderr
    ncref("info", name)

    lenient = read_one(name, env=strict("off"))["v"].values
    assert (lenient[4] == -9).all() and (lenient[6:] == VALUES[6:]).all()
    ncref("verify", name, env=strict("off"))
    ncref("scan", name, "-o", tmp_path / "b.json", env=strict("off"))
    assert_array_equal(read_one(tmp_path / "b.json")["v"].values, lenient)


@pytest.mark.parametrize(("version", "key"), [("2", "v/98"), ("3", "v/c/98")])
def test_a_chunk_is_missed_among_many_gaps(tmp_path, version, key):
    values = np.where(np.arange(99) % 3 == 2, 7, -9)
    zarr.open_group(str(tmp_path / "a.zarr")).array("v", values, fill_value=-9)
    store = tmp_path / "b.zarr"
    ncref("copy", tmp_path / "a.zarr", store, "--chunks=1", "--zarr", version)
    assert "bits" in written(store, "v")
    assert_array_equal(read_one(store)["v"].values, values)
    (store / key).unlink()
    assert f"{key} is missing" in read_all(store)[1]


def test_another_tool_may_resize_an_array_and_leave_chunks_out(tmp_path):
    store = copied(tmp_path, LAYOUTS["v2"][0])
    zarr.open_array(str(store / "v")).resize(9, 10)
    [variables], _ = read_all(store / "v")
    assert (variables["v"].values[8] == -9).all()


def test_verify_names_absent_chunks_and_honours_the_setting(tmp_path):
    root = zarr.open_group(str(tmp_path / "a.zarr"))
    root.array("v", VALUES, chunks=(1, 10), fill_value=-9, write_empty_chunks=False)
    ncref("scan", tmp_path / "a.zarr", "-o", tmp_path / "a.json")
    for name, absent in {"a.zarr": "v/2.0, v/3.0", "a.json": "v/2.0 to v/3.0"}.items():
        assert f"read as fill: 2 ({absent})" in ncref("verify", tmp_path / name).stdout
        result = ncref("verify", tmp_path / name, env=strict("on"), check=False)
        assert result.returncode == 1 and "v/3.0 is missing" in result.stdout


@pytest.mark.parametrize("damage", [{"except": [["two", 2]]}, {"bits": "?"}, {"bits": 5}])
def test_a_damaged_record_is_refused(tmp_path, damage):
    store = copied(tmp_path, LAYOUTS["v2"][0])
    attributes = json.loads((store / "v/.zattrs").read_text())
    attributes["_ncref_written"] |= damage
    (store / "v/.zattrs").write_text(json.dumps(attributes))
    assert "_ncref_written" in read_all(store)[1]


def test_a_rechunked_array_is_not_held_to_the_record_in_its_attributes(tmp_path):
    old = zarr.open_array(str(copied(tmp_path, LAYOUTS["v2"][0]) / "v"))
    root = zarr.open_group(str(tmp_path / "b.zarr"))
    new = root.array("v", old[:], chunks=(1, 5), fill_value=-9, write_empty_chunks=False)
    new.attrs.update(old.attrs)
    assert_array_equal(read_one(tmp_path / "b.zarr")["v"].values, VALUES)

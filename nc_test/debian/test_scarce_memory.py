"""Whichever allocation of an open or a read fails, the result is the right one or says so."""

import netCDF4
import numpy as np
import pytest

from support import paths
from support.commands import ncref, with_driver

NC_ENOMEM = -61

# Each form's verb, name and options.
FORMS = {
    "JSON": ("scan", "set.json"),
    "JSON in gzip": ("scan", "set.json.gz"),
    "JSON in zstd": ("scan", "set.json.zst"),
    "Parquet": ("scan", "set.parq"),
    "Zarr v2": ("copy", "store.zarr", "--zarr", "2"),
    "sharded Zarr v3": ("copy", "store.zarr", "--zarr", "3", "--shards", "time=4"),
}


@pytest.fixture
def original(tmp_path):
    """Small, since every allocation costs a run: filters, a hole, strings and a large chunk."""
    with netCDF4.Dataset(tmp_path / "original.nc", "w") as file:
        file.title = "Scarce"
        file.createDimension("time", None)
        file.createDimension("x", 9000)
        file.createVariable("name", str, "time")[:] = np.array(["a", "", "größe", "d"], object)
        storage = {"zlib": True, "shuffle": True, "chunksizes": (2, 9000), "fill_value": -1}
        field = file.createVariable("field", "f4", ("time", "x"), **storage)
        field.valid_range = [0, 1e6]
        field[2:4] = np.arange(18000).reshape(2, 9000)
    return tmp_path / "original.nc"


def assert_every_run_is_right(name, original, passes=("lasting", "single")):
    result = with_driver(paths.built("scarce_memory"), name, original, *passes)
    runs = [line.split(" ", 4) for line in result.stdout.splitlines()]
    *_, (_, allocations, status, digest, _) = runs
    assert status == "0"  # the run in which nothing failed
    assert int(allocations) > 100
    assert [run for run in runs if run[2] == "0" and run[3] != digest] == []
    failures = [run for run in runs if run[2] != "0"]
    assert len(failures) > len(runs) / 2
    assert [run for run in failures if int(run[2]) != NC_ENOMEM or "memory" not in run[4]] == []


def make(form, source, folder):
    verb, name, *options = FORMS[form]
    ncref(verb, source, *["-o"] * (verb == "scan"), folder / name, *options)
    return folder / name


@pytest.mark.parametrize("form", FORMS)
def test_on_disk(tmp_path, original, form):
    assert_every_run_is_right(make(form, original, tmp_path), original)


@pytest.mark.parametrize("form", ["Parquet", "sharded Zarr v3"])
def test_on_a_server(tmp_path, server, original, form):
    """One pass, since each run takes about ten requests."""
    url = server.url(make(form, server.url(original), tmp_path))
    assert_every_run_is_right(url, original, passes=["single"])


def test_a_json_set_on_a_server(tmp_path, server, original):
    """The name has no ending, so the open asks for a store first, and then finds the set."""
    make("JSON", server.url(original), tmp_path).rename(tmp_path / "set")
    assert_every_run_is_right(server.url("set"), original)

"""--append and --checksums where the sources are Zarr stores."""

import re
import shutil

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from support.commands import ncref
from support.reading import read_one


def write(path, times, run=0, empty=(0,)):
    """The steps in `empty` have no chunk. Returns the times and the values."""
    root = zarr.open_group(str(path), mode="w")
    time = root.array("time", np.array(times, "f8"), chunks=100, fill_value=None)
    time.attrs.update(_ARRAY_DIMENSIONS=["time"], units="days since 2000-01-01")
    values = np.add.outer(times, np.arange(2000) + 0.5 + run)
    values[list(empty)] = 0
    array = root.array("v", values, chunks=(1, 1000), write_empty_chunks=False)
    array.attrs["_ARRAY_DIMENSIONS"] = ["time", "x"]
    zarr.consolidate_metadata(str(path))
    return times, values


def check(refs, *parts):
    found = read_one(refs)
    for place, name in enumerate(("time", "v")):
        assert_array_equal(found[name].values, np.concatenate([part[place] for part in parts]))
    ncref("verify", "--deep", refs)


NEW_VERSIONS = {
    "same": {"times": range(4, 8)},
    "grown": {"times": range(4, 11)},
    "rerun": {"times": range(4, 8), "run": 1, "empty": (2,)},
    "shortened": {"times": range(4, 6), "run": 1},
}


@pytest.mark.parametrize("options", ["", "--overlap last", "--relative --checksums"])
@pytest.mark.parametrize("change", NEW_VERSIONS)
def test_a_store_replaces_its_own_steps(tmp_path, change, options):
    old, new, refs = (tmp_path / name for name in ("a.zarr", "a.zarr2", "set.json"))
    first = write(old, range(4))
    write(new, range(4, 8), empty=(0, 3))
    ncref("scan", old, new, *options.split(), "-o", refs)
    second = write(new, **NEW_VERSIONS[change])
    for named in ([new], [old], [old, new]):
        ncref("scan", *named, "--append", *options.split(), "-o", refs)
        check(refs, first, second)


@pytest.mark.parametrize("name", ["set.json", "set.parq"])
@pytest.mark.parametrize("event", ["none", "moved", "no records"])
def test_a_store_alone_loses_the_steps_that_have_no_chunks(tmp_path, name, event):
    folder = tmp_path / "first"
    write(folder / "a.zarr", range(4), empty=(0, 3))
    ncref("scan", "a.zarr/", "--relative", "-o", name, cwd=folder)
    if event == "moved":
        folder = folder.rename(tmp_path / "second")
    if event == "no records":  # as from 0.1.0
        root = folder / (name if name == "set.json" else f"{name}/.zmetadata")
        root.write_text(root.read_text().replace("_ncref_origins", "_ncref_others"))
    for times in range(1, 3), range(2, 5):
        latest = write(folder / "a.zarr", times, run=1)
        ncref("scan", "a.zarr", "--append", "-o", name, cwd=folder)
        check(folder / name, latest)


@pytest.mark.parametrize("empty", [(0,), range(4)])
def test_prune_drops_a_whole_store(tmp_path, empty):
    old, new, refs = (tmp_path / name for name in ("a.zarr", "b.zarr", "set.json"))
    write(old, range(4), empty=empty)
    second = write(new, range(4, 8))
    ncref("scan", old, new, "-o", refs)
    shutil.rmtree(old)
    ncref("scan", new, "--append", "--prune", "-o", refs)
    check(refs, second)


@pytest.mark.parametrize("is_set", [False, True])
def test_a_shortened_store_may_be_remapped_or_come_as_a_set(server, tmp_path, is_set):
    old, new, refs = (tmp_path / name for name in ("a.zarr", "b.zarr", "set.json"))
    first = write(old, range(4))
    source = tmp_path / "b.json" if is_set else new
    options = [] if is_set else ["--remap", f"{tmp_path}/={server.url()}"]
    for end in 8, 6:
        second = write(new, range(4, end), empty=(0,) if end == 6 else (0, 3))
        ncref("scan", new, "-o", tmp_path / "b.json")
        ncref("scan", old, source, *options, "--append", "-o", refs)
        check(refs, first, second)


def test_a_moved_store_that_no_reference_shows_is_refused(tmp_path):
    write(tmp_path / "first/a.zarr", range(2), empty=(0, 1))
    ncref("scan", "a.zarr", "--relative", "-o", "set.json", cwd=tmp_path / "first")
    folder = (tmp_path / "first").rename(tmp_path / "second")
    write(folder / "a.zarr", [1])
    result = ncref("scan", "a.zarr", "--append", "-o", "set.json", cwd=folder, check=False)
    assert result.returncode == 1 and "again without --append" in result.stderr


def test_long_paths_that_differ_only_in_the_middle_are_two_stores(tmp_path):
    stores = [tmp_path.joinpath("x" * 250, name, "y" * 250, "a.zarr") for name in "ab"]
    parts = write(stores[0], range(4)), write(stores[1], range(4, 8))
    for store in stores:
        ncref("scan", store, "--append", "-o", tmp_path / "set.json")
    check(tmp_path / "set.json", *parts)


@pytest.mark.parametrize("is_from_before", [False, True])
def test_a_query_tells_stores_apart_and_a_signature_does_not(server, tmp_path, is_from_before):
    refs = tmp_path / "set.json"

    def choose_store(request, reply):
        if run := re.search("run=/(.)", request.target):
            reply.replace(302, headers={"Location": request.path.replace("/any", f"/{run[1]}")})

    def append(query):
        url = server.url("any.zarr") + query
        ncref("scan", url, "--keep-query=my_token", "--append", "--join=time", "-o", refs)

    server.hook = choose_store
    write(tmp_path / "a.zarr", range(4), empty=(0, 3))
    append("?run=/a&sig=1&se=1&my_token=1")
    if is_from_before:  # the set has another id for it, as when ids left the query out
        text, count = re.subn("@[0-9a-f]{16}", "@" + "0" * 16, refs.read_text())
        assert count > 0 and refs.write_text(text)
    second = write(tmp_path / "b.zarr", range(4, 8))
    append("?run=/b")
    first = write(tmp_path / "a.zarr", range(1, 4), run=1)
    append("?sig=2&se=2&run=/a&my_token=2")
    check(refs, first, second)


def test_a_served_store_grows(server, tmp_path):
    for steps, options in (4, ["--keep-query", "key"]), (7, []):
        latest = write(tmp_path / "a.zarr", range(steps), run=steps)
        ncref(
            "scan",
            server.url("a.zarr") + "?key=a/b",
            *options,
            "--append",
            "-o",
            tmp_path / "set.json",
        )
        check(tmp_path / "set.json", latest)


@pytest.mark.parametrize("options", ["", "--overlap first", "--overlap last"])
def test_inlined_values_are_replaced_at_steps_that_have_no_chunks(tmp_path, options):
    store, refs = tmp_path / "a.zarr", tmp_path / "set.json"
    for run in (1, 2):
        write(store, range(4), empty=(0, 2))
        root = zarr.open_group(str(store))
        bounds = np.add.outer(range(4), [0, 1 / run])
        root.array("bounds", bounds, fill_value=None).attrs["_ARRAY_DIMENSIONS"] = ["time", "nv"]
        root["time"].attrs["bounds"] = "bounds"
        ncref("scan", store, "--append", "--join", "time", *options.split(), "-o", refs)
        assert_array_equal(read_one(refs)["bounds"].values, bounds)

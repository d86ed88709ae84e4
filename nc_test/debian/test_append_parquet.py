"""An append to a Parquet set rewrites only the partitions that change."""

import json
import os
import shutil
import time
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.commands import ncref
from support.reading import read_one
from support.session import Session

pytestmark = pytest.mark.in_memory

STEPS = 7000  # in a file, with a reference each; a partition has 10,000
WIDTH = 20


def write(folder, number, steps=STEPS, offset=0, names=("v",)):
    path = folder / f"{number:02}{names[0]}.nc"
    times = np.arange(steps) + STEPS * number
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC", diskless=True, persist=True) as file:
        file.createDimension("time", None)
        file.createDimension("x", WIDTH)
        file.createVariable("time", "i4", ("time",))[:] = times
        for name in names:
            file.createVariable(name, "i4", ("time", "x"))[:] = (times + offset)[:, None]
    return path


def append(folder, *options):
    """The numbers of the partitions of `v` that are still the same files. The first never is."""
    name = folder / "set.parq"
    held = {path: path.open("rb") for path in name.glob("v/*")}
    ncref("scan", folder / "*.nc", *options, "--append", "-o", name)
    kept = []
    for path, file in held.items():
        with file:
            if path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat()):
                kept.append(int(path.name.split(".")[1]))
    return sorted(kept)


def assert_as_fresh(folder, *options):
    ncref("scan", folder / "*.nc", *options, "-o", folder / "fresh.parq")
    appended, fresh = (
        {path.name: path.read_bytes() for path in (folder / name / "v").iterdir()}
        for name in ("set.parq", "fresh.parq")
    )
    assert appended == fresh
    appended, fresh = (
        json.loads((folder / name / ".zmetadata").read_text())
        for name in ("set.parq", "fresh.parq")
    )
    assert appended["ncref_partitions"]["v"] == fresh["ncref_partitions"]["v"]
    assert appended["metadata"]["v/.zarray"] == fresh["metadata"]["v/.zarray"]


@pytest.fixture
def folder(tmp_path):
    for number in range(1, 6):
        write(tmp_path, number)
    append(tmp_path, "--relative")
    return tmp_path


def test_partitions_before_a_change_stay(folder):
    with Session(folder / "set.parq") as reader:
        write(folder, 6, 100)
        assert append(folder) == [1, 2]
        assert reader.read("v", (25_000, 0)) == STEPS + 25_000
        assert reader.read("v", (34_000, 0)) in (None, STEPS + 34_000)
    assert_as_fresh(folder, "--relative")

    write(folder, 4, offset=1)
    write(folder, 6)
    assert append(folder) == [1]
    assert_as_fresh(folder, "--relative")
    times = np.arange(STEPS, 7 * STEPS)
    assert_array_equal(
        read_one(folder / "set.parq")["v"].values[:, -1], times + (times // STEPS == 4)
    )

    (folder / "06v.nc").unlink()
    assert append(folder, "--prune") == [1, 2]
    assert_as_fresh(folder, "--relative")


def bytes_moved():
    """Read and written by this process, and by the children that it has waited for."""
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return np.array([int(counts["rchar"]), int(counts["wchar"])])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="the kernel counts no bytes")
def test_what_an_append_reads_and_writes(tmp_path):
    """One more file for sets of 4 and of 24, with a partition each."""
    folders = [tmp_path / "small", tmp_path / "large"]
    first = tmp_path / "first.nc"
    with netCDF4.Dataset(first, "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 10_000)
        file.createVariable("time", "i4", ("time",))
        file.createVariable("v", "i4", ("time", "x"), chunksizes=(1, 1))[0] = np.arange(10_000)

    def add(folder, number):
        with netCDF4.Dataset(shutil.copy(first, folder / f"{number:02}.nc"), "a") as file:
            file["time"][0] = number

    for folder, count in zip(folders, (4, 24), strict=True):
        folder.mkdir()
        for number in range(count):
            add(folder, number)
        append(folder)
    time.sleep(2.1)  # the disk cache trusts no file that is younger
    costs = []
    for folder, count in zip(folders, (4, 24), strict=True):
        append(folder)
        add(folder, count)
        before = bytes_moved()
        assert append(folder) == list(range(1, count - 1))
        costs.append(bytes_moved() - before)
    read, written = (costs[1] - costs[0]) / 20
    # Each further file costs its part of .zmetadata, and the checksum of its partition.
    assert written < 1500
    assert read < 4000 + (folders[1] / "set.parq/v/refs.1.parq").stat().st_size

    # What the cache has noted does not hide a rerun that keeps the size and the time.
    path = folders[0] / "01.nc"
    old = path.stat()
    with netCDF4.Dataset(path, "a") as file:
        file["time"][0] = -1
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert path.stat().st_size == old.st_size
    append(folders[0], "--allow-gaps")
    assert read_one(folders[0] / "set.parq")["time"].values.tolist() == [-1, 0, 2, 3, 4]


def test_references_that_move_or_are_renamed_are_written_again(folder):
    write(folder, 0)
    assert append(folder) == []
    assert_as_fresh(folder, "--relative")
    write(folder, 6)
    remap = "--remap", f"{folder}/={folder}/copy/"
    (folder / "copy").symlink_to(".")
    assert append(folder, *remap) == []
    assert_as_fresh(folder, "--relative", *remap)


def test_a_gap_of_whole_partitions(tmp_path):
    for number in range(7):
        write(tmp_path, number, names=("w",) if number in (1, 2, 3) else ("v", "w"))
    append(tmp_path, "--allow-gaps")
    write(tmp_path, 7, names=("v", "w"))
    assert append(tmp_path) == [2, 3]
    assert_as_fresh(tmp_path, "--allow-gaps")


def test_a_damaged_partition_is_not_kept(folder):
    (folder / "set.parq/v/refs.1.parq").write_bytes(b"other")
    result = ncref("scan", write(folder, 6), "--append", "-o", folder / "set.parq", check=False)
    assert result.returncode == 1 and "refs.1.parq is damaged" in result.stderr


def test_partitions_without_counts_as_from_0_1_0(folder):
    path = folder / "set.parq/.zmetadata"
    document = json.loads(path.read_text())
    for entry in document["ncref_partitions"]["v"]["written"]:
        del entry[2]
    path.write_text(json.dumps(document))
    write(folder, 6)
    assert append(folder) == []
    assert_as_fresh(folder, "--relative")

"""Two threads of a host scan, join and write at once, through the library alone."""

import netCDF4
import numpy as np
import pytest

from support import paths
from support.commands import ncref, run
from support.reading import read_all
from support.samples import write_climate

pytestmark = pytest.mark.threads

CLASSIC, HDF5 = "NETCDF3_64BIT_OFFSET", "NETCDF4"
JOINED = "joined 2 sources along time (18 steps), ordered by time"


def write_series(folder, first_day, file_format):
    folder.mkdir()
    days = range(first_day, first_day + 18, 6)
    files = [write_climate(folder / f"{day}.nc", day, file_format) for day in days]
    for path in files:
        with netCDF4.Dataset(path, "a") as file:
            file["land"][:] = first_day + np.eye(9, 14)  # a join wants it the same in all
    return files


def scan_in_threads(first, second):
    result = run(paths.built("scan_in_threads"), *first, "--", *second)
    assert result.stderr == ""
    return result.stdout.splitlines()


def assert_hold_the_series(outputs, files):
    originals, _ = read_all(*files, with_ncref=False)
    written, complaints = read_all(*outputs)
    assert complaints == ""
    for variables in written:
        assert variables.keys() == originals[0].keys()
        for name, first in originals[0].items():
            parts = [original[name].values for original in originals]
            expected = np.concatenate(parts) if "time" in first.dimensions else first.values
            np.testing.assert_array_equal(variables[name].values, expected, strict=True)
            assert variables[name].dimensions == first.dimensions


@pytest.mark.parametrize(
    ("formats", "is_served"),
    [((CLASSIC, HDF5), False), ((CLASSIC, CLASSIC), True), ((HDF5, HDF5), True)],
)
def test_each_thread_writes_its_own_series(tmp_path, server, formats, is_served):
    series = [write_series(tmp_path / f"files{n}", 100 * n, each) for n, each in enumerate(formats)]
    outputs = [
        (tmp_path / "a.json", tmp_path / "a.zarr"),
        (tmp_path / "b.parq", tmp_path / "b.zarr"),
    ]
    name = server.url if is_served else str
    jobs = [[*out, *map(name, reversed(files))] for out, files in zip(outputs, series, strict=True)]
    assert scan_in_threads(*jobs) == [JOINED, JOINED]
    ncref("scan", *jobs[0][2:], "-o", tmp_path / "at_once.json")
    assert (tmp_path / "a.json").read_text() == (tmp_path / "at_once.json").read_text()
    for out, files in zip(outputs, series, strict=True):
        assert_hold_the_series(out, files)


def test_a_failure_stays_in_its_thread(tmp_path):
    files = write_series(tmp_path / "files", 0, HDF5)
    (tmp_path / "cut.nc").write_bytes(files[0].read_bytes()[:3000])
    outputs = (tmp_path / "good.json", tmp_path / "good.zarr")
    bad = (tmp_path / "bad.json", tmp_path / "bad.zarr", files[1], tmp_path / "cut.nc")
    failure, success = scan_in_threads(bad, (*outputs, *files))
    assert (failure.startswith(f"{tmp_path}/cut.nc: "), success) == (True, JOINED)
    assert list(tmp_path.glob("bad*")) == []
    assert_hold_the_series(outputs, files)

"""The requests and bytes that the scan of a remote file takes."""

import json
import os
import threading

import h5py
import netCDF4
import numpy as np
import pytest

from support.scanning import assert_same_dump, refs_of, scan


def test_a_remote_chunk_index_comes_level_by_level(server, tmp_path):
    source = tmp_path / "tiles.h5"
    with h5py.File(source, "w") as file:
        file.create_dataset("v", data=np.ones((1000, 4096), "f8"), chunks=(1, 4096))
    refs = refs_of(scan(server.url(source), tmp_path))
    with h5py.File(source) as file:
        offsets = [file["v"].id.get_chunk_info(number).byte_offset for number in range(1000)]
    assert [refs[f"v/{row}.0"][1] for row in range(1000)] == offsets
    # A node that was not read ahead would have brought a whole window with it.
    assert server.bytes_sent < os.path.getsize(source) / 25
    assert json.loads(refs["v/.zarray"])["chunks"] == [1, 4096]


@pytest.mark.parametrize("defined_first", [True, False])
def test_remote_variables_do_not_cost_a_round_trip_each(server, tmp_path, defined_first):
    source, names = tmp_path / "many.nc", [f"v{number}" for number in range(40)]
    with netCDF4.Dataset(source, "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 100_000)
        for name in names * defined_first:
            file.createVariable(name, "f8", ("time", "x"), chunksizes=(1, 100_000))
        for name in names:
            if not defined_first:
                file.createVariable(name, "f8", ("time", "x"), chunksizes=(1, 100_000))
            file[name].setncatts({f"note{number}": "text" for number in range(12)})
            file[name][0] = 1
            file.sync()
    refs = scan(server.url(source), tmp_path)
    # A miss brings a window of 256 KiB, and what is read ahead comes in smaller parts.
    assert sum(request.sent > 100_000 for request in server.requests) < len(names) / 4
    assert_same_dump(source, refs, "-h")
    assert len([key for key in refs_of(refs) if key.endswith("/0.0")]) == len(names)


def long_record(path, records, record_bytes):
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.set_fill_off()
        file.createDimension("time", None)
        file.createDimension("x", record_bytes)
        file.createVariable("wide", "i1", ("time", "x"))
        file.createVariable("time", "f8", "time")[:] = range(records)
    return path


def test_short_remote_records_are_not_fetched_a_window_at_a_time(server, tmp_path):
    source = long_record(tmp_path / "short.nc", 1000, 12_000)
    refs = scan(server.url(source), tmp_path)
    assert sum(request.sent == 256 * 1024 for request in server.requests) <= 2
    assert server.bytes_sent <= 1.1 * source.stat().st_size
    assert_same_dump(source, refs, "-v", "time")


@pytest.mark.parametrize("record_bytes", [400, 12_000])
def test_thousands_of_short_remote_records_share_requests(server, tmp_path, record_bytes):
    source = long_record(tmp_path / "many.nc", 3000, record_bytes)
    refs = scan(server.url(source), tmp_path)
    head, samples = 1, 8
    assert len(server.requests) <= head + samples + 1 + source.stat().st_size // 1_000_000
    assert_same_dump(source, refs, "-v", "time")


def test_a_remote_time_axis_does_not_cost_its_whole_file(server, tmp_path):
    source = long_record(tmp_path / "long.nc", 400, 33_000)
    refs = scan(server.url(source), tmp_path)
    assert server.bytes_sent <= source.stat().st_size / 4
    assert_same_dump(source, refs, "-v", "time")


@pytest.mark.parametrize("record_bytes", [4000, 40_000])
def test_no_part_of_a_remote_classic_file_is_fetched_twice(server, tmp_path, record_bytes):
    """The time axis, its bounds and the fingerprint all need the same few bytes of each record."""
    source, records = tmp_path / "bounded.nc", 40_000_000 // record_bytes
    with netCDF4.Dataset(source, "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.set_fill_off()
        for name, length in {"time": None, "ends": 2, "x": record_bytes}.items():
            file.createDimension(name, length)
        file.createVariable("wide", "i1", ("time", "x"))
        time = file.createVariable("time", "f8", ("time",))
        time.bounds = "edges"
        edges = file.createVariable("edges", "f8", ("time", "ends"))
        time[:], edges[:] = np.arange(records), np.arange(2 * records).reshape(-1, 2)
    refs = scan(server.url(source), tmp_path)
    samples = 8
    assert len(server.requests) <= min(records, 50 if record_bytes < 4096 else records) + samples
    if record_bytes < 4096:
        assert server.bytes_sent <= source.stat().st_size + samples * 4096
    else:
        assert server.bytes_sent <= 512 * 1024 + records * 24 + samples * 4096
    assert not isinstance(refs_of(refs)["edges/0.0"], list)
    assert_same_dump(source, refs, "-v", "time,edges")


def test_the_records_of_a_remote_time_axis_are_asked_for_together(server, tmp_path):
    source = long_record(tmp_path / "long.nc", 200, 65_000)
    together = threading.Barrier(4, timeout=60)
    server.hook = lambda request, _: 1 <= request.number <= 4 and together.wait()
    assert_same_dump(source, scan(server.url(source), tmp_path), "-v", "time")

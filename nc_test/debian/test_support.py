"""The test plumbing itself, against clients that ncref has no part in."""

import json
import urllib.error
import urllib.request
from http.client import IncompleteRead

import netCDF4
import numpy as np
import pytest
import zarr

from support import sets


def get(url, **headers):
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as reply:
        return reply.status, reply.read()


def test_server_answers_and_logs_ranges(server):
    (server.root / "a b").write_bytes(b"0123456789")
    url = server.url("a b")
    assert get(url) == (200, b"0123456789")
    assert get(url, Range="bytes=8-99") == (206, b"89")
    assert get(url, Range="bytes=-3") == (206, b"789")
    assert [request.range for request in server.requests] == [None, (8, 9), (7, 9)]
    assert server.bytes_sent == 15


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ({"status": 503}, urllib.error.HTTPError),
        ({"cut_after": 3}, IncompleteRead),
        ({"reset": True}, ConnectionResetError),
    ],
)
def test_hook_scripts_faults(server, change, failure):
    (server.root / "data").write_bytes(b"0123456789")
    server.hook = lambda _, reply: vars(reply).update(change)
    with pytest.raises(failure):
        get(server.url("data"))


def test_zarr_reads_the_sets(tmp_path):
    values = np.arange(35, dtype=">i4").reshape(5, 7)
    source = tmp_path / "source.nc"
    with netCDF4.Dataset(source, "w") as file:
        file.createDimension("y", 5)
        file.createDimension("x", 7)
        file.createVariable("a", "i4", ("y", "x"), zlib=True, chunksizes=(2, 3))[:] = values
        file.createVariable("b", "f8", ("y", "x"), fill_value=np.nan)[:] = values
    refs = sets.hdf5_refs(source)
    refs |= sets.array_refs("c", values, ("y", "x"), (3, 4), tmp_path / "c.bin", level=1)

    def content(value):
        if isinstance(value, str):
            return value.encode()
        path, offset, size = value
        return np.fromfile(path, "u1", size, offset=offset).tobytes()

    group = zarr.open_group({key: content(value) for key, value in refs.items()}, "r")
    assert sorted(group) == ["a", "b", "c"]
    for name in group:
        np.testing.assert_array_equal(group[name][:], values)
        assert json.loads(refs[f"{name}/.zattrs"])["_ARRAY_DIMENSIONS"] == ["y", "x"]

"""Servers that lack suffix ranges, refuse all ranges, or keep their objects compressed."""

import gzip
import os

import numpy as np
import pytest
import zarr

from support import archive, faults, remote
from support.commands import ncref
from support.playback import field, play
from support.reading import read_all, read_one

pytestmark = pytest.mark.threads


def send_whole(server):
    def hook(request, reply):
        del reply.headers["Content-Range"]
        reply.status, reply.body = 200, (server.root / request.path[1:]).read_bytes()

    return hook


def send_start(server):
    def hook(request, reply):
        content = (server.root / request.path[1:]).read_bytes()
        faults.send_range(reply, 0, content[: len(reply.body) + 1])

    return hook


def is_suffix(request):
    return request.headers.get("Range", "").startswith("bytes=-")


SHARDED = field(16, 40_000)


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    """Eight shards of two rows."""
    folder = tmp_path_factory.mktemp("sharded")
    array = zarr.open_group(str(folder / "plain.zarr")).array("v", SHARDED, chunks=(1, None))
    array.attrs["_ARRAY_DIMENSIONS"] = ["t", "x"]
    ncref("copy", folder / "plain.zarr", folder / "s.zarr", "--chunks=t=1,x=40000", "--shards=t=2")
    return folder / "s.zarr"


@pytest.mark.parametrize("habit", [400, 416, 500, 501, send_whole, send_start])
def test_shards_read_by_ranges_without_suffix_ranges(server, sharded, habit):
    fault = faults.refuse(habit) if isinstance(habit, int) else habit(server)
    server.hook = lambda request, reply: is_suffix(request) and fault(request, reply)
    (server.root / "s.zarr").symlink_to(sharded)
    rows = [("v", row) for row in range(0, 16, 2)]
    output = server.root / "s.values"
    *_, end = play(server.url("s.zarr"), {"v": SHARDED}, rows, output=output, READAHEAD="off")
    assert end.bytes < 0.6 * SHARDED.nbytes
    assert sum(map(is_suffix, server.requests)) == 3


def test_a_passing_failure_does_not_end_the_use_of_suffix_ranges(server, sharded):
    def fail_first(request, reply):
        if [each for each in server.requests if is_suffix(each)] == [request]:
            reply.replace(500)

    server.hook = fail_first
    (server.root / "s.zarr").symlink_to(sharded)
    rows = [("v", row) for row in range(0, 16, 2)]
    output = server.root / "s.values"
    play(server.url("s.zarr"), {"v": SHARDED}, rows, output=output, READAHEAD="off")
    assert sum(map(is_suffix, server.requests)) == 8


def test_a_shard_that_is_shorter_than_its_index_is_called_so(server):
    (server.root / "a").write_bytes(b"12345")
    assert "has only 5 bytes" in remote.io_failure("suffix", server.url("a"), 16)


def refuse_ranges(request, reply):
    """As ERDDAP does."""
    if request.headers["Range"] and reply.status != 404:
        reply.replace(416, b'Error {\n    code=416;\n    message="Not for this type";\n}\n')


def test_a_server_that_refuses_ranges_is_named_as_the_cause(server):
    path = remote.make_set(server.root, server.url("data.bin"))
    server.hook = refuse_ranges
    assert "refuses Range requests" in remote.failure(path)
    scan = ncref("scan", server.url("data.bin"), "-o", server.root / "new.json", check=False)
    assert "refuses Range requests" in scan.stderr
    assert "refuses Range requests" in remote.io_failure("suffix", server.url("data.bin"), 9)
    assert "v" in ncref("info", server.url("set.json")).stdout


def test_a_bare_416_for_a_short_file_is_not_called_a_refusal(server):
    path = remote.make_set(server.root, server.url("data.bin"))
    server.hook = lambda request, reply: reply.status == 416 and reply.replace(416)
    os.truncate(server.root / "data.bin", 50)
    assert "has only 50 bytes" in remote.failure(path)
    os.truncate(server.root / "data.bin", 0)
    assert remote.io("start", server.url("data.bin"), 9) == b""


def label_gzip(request, reply):
    """As S3 serves an object that was stored with the header."""
    if reply.status in (200, 206):
        reply.headers["Content-Encoding"] = "gzip"


def inflate(server):
    """As Google's storage serves it: whole, and without a length."""

    def hook(request, reply):
        if reply.status != 404:
            body = gzip.decompress((server.root / request.path[1:]).read_bytes())
            reply.replace(200, body, {"Content-Length": None, "Connection": "close"})

    return hook


ARRAYS = {
    "coded": ({}, field(4, 100)),
    "small": ({"compressor": None}, field(4, 100)),
    "large": ({"compressor": None}, np.arange(400_000, dtype="f4").reshape(4, -1) % 1000),
}


@pytest.fixture
def compressed_store(server):
    group = zarr.open_group(str(server.root / "s.zarr"))
    for name, (options, values) in ARRAYS.items():
        array = group.array(name, values, chunks=(2, None), **options)
        array.attrs["_ARRAY_DIMENSIONS"] = ["t", f"{name}_x"]
    zarr.consolidate_metadata(str(server.root / "s.zarr"))
    for path in (server.root / "s.zarr").rglob("*"):
        if path.is_file():
            path.write_bytes(gzip.compress(path.read_bytes(), 1))
    return server.url("s.zarr")


@pytest.mark.parametrize("is_inflated", [False, True])
def test_a_store_that_is_kept_with_gzip_reads(server, compressed_store, is_inflated):
    server.hook = inflate(server) if is_inflated else label_gzip
    arrays = {name: values for name, (_, values) in ARRAYS.items()}
    steps = [("large", np.s_[3, 90_000:]), ("large", np.s_[0, :5])]
    steps += [(name, np.s_[:]) for name in arrays]
    output = server.root / "s.values"
    assert play(compressed_store, arrays, steps, output=output)[-1].stderr == ""
    ncref("verify", compressed_store)
    ncref("copy", compressed_store, server.root / "copy.zarr")
    ncref("scan", compressed_store, "-o", server.root / "set.json")
    for name in ("copy.zarr", "set.json"):
        np.testing.assert_array_equal(read_one(server.root / name)["large"].values, arrays["large"])


def test_every_verb_takes_a_set_that_is_kept_with_gzip_and_no_such_file(server):
    def label(request, reply):
        if request.path.startswith("/packed"):
            label_gzip(request, reply)

    server.hook = label
    plain = archive.write_file(server.root / "a.nc", range(3))
    ncref("scan", plain, "--relative", "-o", server.root / "a.json")
    for suffix in "nc", "json":
        packed = gzip.compress((server.root / f"a.{suffix}").read_bytes())
        (server.root / f"packed.{suffix}").write_bytes(packed)
    for verb, *option, name in ("scan", "-o", "new.json"), ("copy", "new.zarr"):
        output = server.root / name
        refusal = ncref(verb, server.url("packed.nc"), *option, output, check=False)
        assert "Content-Encoding" in refusal.stderr and not output.exists()
        ncref(verb, server.url("packed.json"), *option, output)
        np.testing.assert_array_equal(read_one(output)["tas"].values, archive.field(range(3)))
    assert "Content-Encoding" in ncref("info", server.url("packed.nc"), check=False).stderr


@pytest.mark.parametrize("change", [-4, 4])
def test_a_compressed_chunk_of_another_size_is_an_error(server, compressed_store, change):
    server.hook = label_gzip
    (server.root / "s.zarr/large/0.0").write_bytes(gzip.compress(bytes(800_000 + change)))
    [variables], complaints = read_all(compressed_store)
    assert isinstance(variables["large"].values, Exception)
    assert "bytes" in complaints


def test_a_gzip_reply_is_checked(server):
    content = os.urandom(100_000)
    packed = gzip.compress(content[:65_536]) + gzip.compress(content[65_536:])
    whole = ("whole", server.url("a"), len(content))

    def cut_at_first(request, reply):
        label_gzip(request, reply)
        faults.at_first(1, faults.cut_body)(request, reply)

    server.hook = cut_at_first
    (server.root / "a").write_bytes(packed)
    assert remote.io(*whole) == content
    for stored, cause in [
        (packed[:-3], "cut short"),
        (packed[:-8] + bytes(8), "does not inflate"),
        (content, "does not inflate"),
        (gzip.compress(bytes(10**7)), "larger than the 100000 bytes"),
        (gzip.compress(faults.LOGIN_PAGE), "login page"),
    ]:
        (server.root / "a").write_bytes(stored)
        assert cause in remote.io_failure(*whole)

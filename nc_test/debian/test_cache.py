"""The cache's limits, merged requests, and partial reads of plain chunks."""

import numpy as np
import pytest

from support.commands import ncref
from support.playback import field, play
from support.sets import array_refs, write_set

pytestmark = pytest.mark.threads

CHUNK_BYTES = 64 * 256 * 4


def make(server, values, chunks, level=1):
    dims = [f"d{axis}" for axis in range(values.ndim)]
    data = server.root / "data"
    refs = array_refs("v", values, dims, chunks, data, server.url(data), level)
    return write_set(server.root / "set.json", refs), {"v": values}


@pytest.fixture
def strip(server):
    """Twenty chunks side by side, so that each row crosses them all."""
    return make(server, field(64, 20 * 256), (64, 256))


def rows(count):
    return [("v", row) for row in range(count)]


def test_a_cache_that_refetches_grows_to_its_working_set(strip):
    early, late = play(*strip, [*rows(2), "stats", *rows(20)], CACHE_DEFAULT=4 * CHUNK_BYTES)
    assert 20 < early.fetched <= 40
    assert late.fetched == early.fetched


@pytest.mark.parametrize("verb", ["scan", "copy"], ids=["partition", "shard"])
def test_a_page_that_is_larger_than_the_cache_is_fetched_once(server, verb):
    path, arrays = make(server, field(2000, 4), (1, 4))
    name = server.root / ("set.parq" if verb == "scan" else "store.zarr")
    ncref(verb, path, *(["-o", name] if verb == "scan" else [name, "--shards", "d0=all"]))
    counts = []
    for count in (2, 12):
        server.requests.clear()
        play(server.url(name), arrays, rows(count), output=server.root / "out", CACHE_TOTAL="16K")
        counts.append(sum(map(is_for_a_page, server.requests)))
    assert counts == [1, 1]


def is_for_a_page(request):
    return "/refs." in request.path or request.headers.get("Range", "").startswith("bytes=-")


def test_it_grows_no_further_than_the_cap(strip):
    [stats] = play(*strip, rows(10), CACHE_DEFAULT=CHUNK_BYTES, CACHE_CAP=8 * CHUNK_BYTES)
    assert stats.fetched > 100
    assert stats.cache <= 11 * CHUNK_BYTES


def test_a_size_that_the_program_chose_is_a_limit(strip):
    [stats] = play(*strip, [f"cache v {4 * CHUNK_BYTES}", *rows(10)])
    assert stats.fetched > 100
    assert stats.cache <= 6 * CHUNK_BYTES


def test_what_was_read_whole_is_not_fetched_again(strip):
    [stats] = play(*strip, [("v", ())] * 3)
    assert stats.fetched == 20


def test_open_sets_share_the_total_and_closing_returns_it(strip):
    steps = [step for _ in range(30) for step in (("v", 0), ("v", ()), "reopen")]
    full, closed = play(*strip, [*steps, "stats", "close"], CACHE_TOTAL="2M")
    assert 1 << 20 < full.peak <= 2 << 20
    assert closed.cache == 0


@pytest.mark.parametrize("name", ["set.parq", "sharded.zarr"])
def test_chunks_behind_an_index_stay_within_the_total(server, name):
    path, arrays = make(server, field(64, 100 * 256), (64, 256))
    if name.endswith(".parq"):
        ncref("scan", path, "-o", server.root / name)
    else:
        ncref("copy", path, server.root / name, "--zarr", 3, "--shards", "d1=25600")
    [stats] = play(server.root / name, arrays, [("v", ())], CACHE_TOTAL="2M")
    assert stats.peak <= 2 << 20


@pytest.mark.parametrize("total", ["0", "10K"])
def test_a_chunk_larger_than_the_total_is_admitted_alone(strip, total):
    elements = [("v", (0, x)) for x in range(200)]
    first, last = play(*strip, [*elements, "stats", ("v", ())], CACHE_TOTAL=total)
    assert first.decoded == 1
    assert last.peak < 5 * CHUNK_BYTES


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_any_number_of_threads_reads_the_same(strip, threads):
    [stats] = play(
        *strip,
        [("v", (slice(None), slice(x, x + 256))) for x in range(0, 5120, 256)],
        THREADS=threads,
    )
    assert stats.decoded >= 20


def test_neighbours_share_requests_and_long_runs_split(server):
    values = field(64, 128, 256)
    play(*make(server, values, (1, 16, 16)), [("v", ())])
    assert 8 <= len(server.requests) <= 20


def test_one_large_chunk_comes_over_several_connections(server):
    play(*make(server, field(1024, 1024), (1024, 1024)), [("v", (5, 5))])
    assert len(server.requests) >= 4
    assert server.bytes_sent == (server.root / "data").stat().st_size


def test_a_series_does_not_fetch_the_gaps(server):
    values = field(100, 64, 256)
    play(*make(server, values, (1, 32, 32), level=None), [("v", (slice(None), 3, 3))])
    assert server.bytes_sent == 100 * 32 * 32 * 4


@pytest.mark.parametrize(("width", "is_merged"), [(32, False), (512, True)])
def test_gaps_save_round_trips_only_at_a_fair_price(server, width, is_merged):
    values = field(60, 2048)
    play(*make(server, values, (1, width), level=None), [("v", np.s_[:, :width])], CONNECTIONS=8)
    assert len(server.requests) == (1 if is_merged else 60)


@pytest.mark.parametrize("dtype", ["<f4", ">f8", ">i2"])
@pytest.mark.parametrize("chunks", [(40, 200, 300), (7, 150, 300), (40, 200, 77)])
def test_a_slice_of_plain_chunks_costs_about_the_slice(server, dtype, chunks):
    values = (field(40, 200, 300) * 1000).astype(dtype)
    path, arrays = make(server, values, chunks, level=None)
    play(path, arrays, [("v", 17)])
    assert server.bytes_sent <= 2 * values[17].nbytes
    random = np.random.default_rng(3)
    corners = [np.sort(random.integers(0, values.shape, (2, 3)), axis=0) for _ in range(12)]
    play(path, arrays, [("v", tuple(map(slice, low, high + 1))) for low, high in corners])


def test_references_to_the_same_bytes_each_get_the_right_values(server):
    values = np.tile(np.arange(50, dtype=">i4"), (6, 1))
    data = server.root / "data"
    refs = array_refs("v", values, ("y", "x"), (1, 50), data, server.url(data))
    refs |= {f"v/{row}.0": refs["v/0.0"] for row in range(6)}
    play(write_set(server.root / "set.json", refs), {"v": values}, [("v", ())])
    assert server.bytes_sent == 200

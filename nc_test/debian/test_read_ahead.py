"""Read-ahead, judged by what the program had to ask for itself and by what went to waste."""

import itertools
import os
import random

import netCDF4
import pytest
from numpy.testing import assert_array_equal

from support import faults
from support.commands import ncref, wait_until
from support.playback import field, play
from support.session import Session
from support.sets import array_refs, write_set

pytestmark = pytest.mark.threads

DIMS = ("time", "y", "x")


def one_file(server, arrays, chunks, level=1):
    refs = {}
    for name, values in arrays.items():
        data = server.root / "data"
        refs |= array_refs(name, values, DIMS, chunks, data, server.url(data), level)
    return write_set(server.root / "set.json", refs)


def archive(server, arrays, steps_per_file):
    """A file for each period, with the records of all variables in turn."""
    refs = {}
    for name, values in arrays.items():
        refs |= array_refs(name, values, DIMS, (1, *values.shape[1:]), os.devnull)
    for time, name in itertools.product(range(len(values)), arrays):
        path = server.root / f"{time // steps_per_file}.bin"
        with path.open("ab") as file:
            refs[f"{name}/{time}.0.0"] = [server.url(path), file.tell(), values[0].nbytes]
            file.write(arrays[name][time].tobytes())
    return write_set(server.root / "set.json", refs)


def files_touched(server):
    return {request.path for request in server.requests}


def product(*ranges):
    return list(itertools.product(*ranges))


def blocks(length, size):
    return [slice(start, start + size) for start in range(0, length, size)]


# Chunk shape, indices, and the most chunks that the loop's first turns may cost.
LOOPS = {
    "records": ((1, 12, 16), range(300), 2),
    "backwards": ((1, 12, 16), range(299, -1, -1), 2),
    "from the middle": ((1, 12, 16), range(170, 300), 2),
    "every 7th": ((1, 12, 16), range(0, 300, 7), 3),
    "every 7th backwards": ((1, 12, 16), range(299, -1, -7), 3),
    "every 3rd within chunks": ((10, 12, 16), range(0, 300, 3), 2),
    "every 25th across chunks": ((10, 12, 16), range(0, 300, 25), 3),
    "months": ((1, 12, 16), [slice(t, t + n) for t, n in [(0, 31), (31, 28), (59, 241)]], 59),
    "records of tiles": ((1, 6, 8), range(300), 8),
    "rows": ((1, 12, 16), product(range(300), range(12)), 2),
    "rows of tiles": ((1, 4, 8), product(range(300), range(12)), 6),
    "rows of deep tiles": ((5, 4, 8), product(range(300), range(12)), 6),
    "some rows of tiles": ((1, 2, 16), product(range(300), range(4, 10)), 3),
    "chunk order": ((7, 5, 6), product(blocks(300, 7), blocks(12, 5), blocks(16, 6)), 4),
    "elements": ((2, 6, 16), product(range(40), range(12), range(16)), 3),
    "pairs of records": ((1, 12, 16), [t + d for t in range(299) for d in (0, 1)], 2),
    "a stencil": ((1, 12, 16), [t + d for t in range(298) for d in (0, 1, 2)], 2),
}


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_waits_only_for_its_first_turns(server, loop):
    chunks, indices, most_misses = LOOPS[loop]
    arrays = {"v": field(300, 12, 16)}
    path = one_file(server, arrays, chunks)
    reads = [("v", index) for index in indices]
    [plain] = play(path, arrays, reads, READAHEAD="off")
    [ahead] = play(path, arrays, reads)
    assert plain.ahead == 0
    assert ahead.misses <= most_misses
    if loop != "elements":  # which stops early
        assert ahead.fetched <= plain.fetched + 1


def test_variables_read_together_share_requests(server):
    arrays = {f"v{i}": field(120, 40, 40, seed=i) for i in range(12)}
    path = archive(server, arrays, 12)
    [stats] = play(path, arrays, [(name, t) for t in range(120) for name in arrays])
    assert stats.misses <= 6
    assert stats.requests <= 60
    assert server.bytes_sent <= 1.1 * sum(values.nbytes for values in arrays.values())


def test_many_small_variables_cost_few_requests(server):
    arrays = {f"v{i}": field(1, 4, 4, seed=i) for i in range(400)}
    path = one_file(server, arrays, (1, 4, 4))
    [stats] = play(path, arrays, [(name, 0) for name in sorted(arrays)])
    assert stats.misses <= 15


def test_variables_in_their_order_wait_twice_and_two_waste_little(server):
    arrays = {f"v{i:02}": field(1, 80, 80, seed=i) for i in range(60)}
    path = one_file(server, arrays, (1, 80, 80))
    [every] = play(path, arrays, [(name, 0) for name in arrays])
    [two] = play(path, arrays, [("v00", 0), ("v01", 0)])
    assert every.misses == 2
    assert two.ahead <= 8


@pytest.mark.parametrize(
    ("form", "shape", "guessed"),
    [
        ("store", (8, 100, 100), 4 * 8),
        ("store", (40, 100, 100), 4),  # too many bytes
        ("store", (50, 2, 2), 4),  # too many objects
        ("set", (8, 100, 100), 4),
    ],
)
def test_two_variables_bring_all_of_a_small_store(server, tmp_path, form, shape, guessed):
    arrays = {f"v{i}": field(*shape, seed=i) for i in range(6)}
    path = one_file(server, arrays, (1, *shape[1:]))
    if form == "store":
        ncref("copy", path, server.root / "small.zarr")
        path = server.url("small.zarr")
    [stats] = play(path, arrays, [("v0", 0), ("v1", 0)], output=tmp_path / "values")
    assert stats.ahead == guessed


def test_two_coordinates_bring_the_others(server):
    arrays = {name: field(50, seed=i) for i, name in enumerate(DIMS)}
    refs = {}
    for name, values in arrays.items():
        data = server.root / "data"
        refs |= array_refs(name, values, [name], (50,), data, server.url(data))
    path = write_set(server.root / "set.json", refs)
    [stats] = play(path, arrays, [(name, slice(None)) for name in DIMS])
    assert (stats.misses, stats.ahead) == (2, 1)


def test_variables_at_a_plain_files_start_bring_the_others(server):
    """The first two come with the open, so no read has made a request when the guess is due."""
    arrays = {f"v{i}": field(4, 100, 100, seed=i) for i in range(8)}
    with netCDF4.Dataset(server.root / "plain.nc", "w") as file:
        for name, size in zip(DIMS, (4, 100, 100), strict=True):
            file.createDimension(name, size)
        for name, values in arrays.items():
            file.createVariable(name, "f4", DIMS, chunksizes=(1, 100, 100))[:] = values
    with Session(server.url("plain.nc")) as session:
        for name in "v0", "v1":
            assert_array_equal(session.read(name), arrays[name])
        wait_until(lambda: server.bytes_sent >= sum(each.nbytes for each in arrays.values()))
        assert_array_equal(session.read("v7"), arrays["v7"])


@pytest.mark.parametrize("seed", range(6))
def test_random_reads_fetch_little_else(server, seed):
    arrays = {"v": field(240, 12, 16)}
    path = one_file(server, arrays, (1, 12, 16))
    [stats] = play(path, arrays, [("v", t) for t in random.Random(seed).sample(range(240), 50)])
    assert stats.fetched <= 60


def test_short_runs_waste_one_window_at_most(server):
    arrays = {"v": field(4000, 2, 2)}
    path = one_file(server, arrays, (1, 2, 2))
    starts = random.Random(1).sample(range(0, 3900, 100), 30)
    [stats] = play(path, arrays, [("v", start + i) for start in starts for i in range(4)])
    assert stats.fetched <= 2 * 120 + 100


@pytest.mark.parametrize(
    ("times", "files"),
    [([30], 1), (range(12), 1), (range(24, 36), 1), (range(23, 26), 2), (range(11, 24), 2)],
)
def test_a_season_or_a_year_touches_only_its_files(server, times, files):
    arrays = {"v": field(240, 8, 8)}
    play(archive(server, arrays, 12), arrays, [("v", t) for t in times])
    assert len(files_touched(server)) == files


@pytest.mark.parametrize(("first", "most_misses"), [(0, 3), (17, 4)])
def test_a_long_loop_is_followed_across_files(server, first, most_misses):
    arrays = {"v": field(600, 8, 8)}
    [stats] = play(archive(server, arrays, 12), arrays, [("v", t) for t in range(first, 600)])
    assert stats.misses <= most_misses


def test_the_file_setting_enters_no_file_before_the_program(server):
    arrays = {"v": field(240, 8, 8)}
    reads = [("v", t) for t in range(60)]
    [stats] = play(archive(server, arrays, 12), arrays, reads, READAHEAD="file")
    assert len(files_touched(server)) == 5
    assert stats.misses == 6


def test_a_failure_ahead_shows_only_when_its_data_is_read(server):
    arrays = {"v": field(40, 8, 8)}
    path = one_file(server, arrays, (1, 8, 8), level=None)

    def refuse_the_end(request, reply):
        if request.range[1] >= arrays["v"][:30].nbytes:
            faults.refuse(403, "AccessDenied")(request, reply)

    server.hook = refuse_the_end
    good = [("v", t) for t in range(30)]
    [stats] = play(path, arrays, good)
    assert stats.ahead > 0
    assert stats.stderr == ""
    [failure, _] = play(path, arrays, [*good, "read v 30 1 0 8 0 8"])
    assert failure.status != 0
    assert "variable v, chunk 30.0.0" in failure.stderr


def test_it_stays_within_the_total(server):
    arrays = {"v": field(200, 128, 128)}
    path = one_file(server, arrays, (1, 128, 128))
    [stats] = play(path, arrays, [("v", t) for t in range(200)], CACHE_TOTAL="3M")
    assert stats.peak <= 3 << 20
    assert stats.misses <= 10
    assert stats.fetched <= 210

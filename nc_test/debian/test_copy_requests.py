"""Which of a copy's requests are under way together, and copies in the threads of one program."""

import re
import threading

import numpy as np
import pytest
import zarr

from support import paths
from support.commands import run
from support.copying import LOST_RACE, copy, write_noise
from support.reading import read_one

pytestmark = [pytest.mark.in_memory, pytest.mark.parametrize("place", ["bucket"], indirect=True)]

PATIENCE_SECONDS = 30
PARENTS = [f"GET {folder}{name}" for folder in ("", "a/") for name in ("zarr.json", ".zmetadata")]
START = [[*PARENTS, "GET a/.zgroup", "PUT lock"], ["GET listing"], ["PUT .ncref-copy"]]
END = [["DELETE .ncref-copy", "DELETE lock"]]
ROUNDS = {
    "2": [
        ["PUT v/0.0.0", "PUT v/1.0.0"],
        ["GET .ncref-copy", "PUT .zattrs", "PUT v/.zattrs"],
        ["PUT v/.zarray"],
        ["PUT .zgroup", "PUT .zmetadata"],
    ],
    "3": [
        ["PUT v/c/0/0/0", "PUT v/c/1/0/0"],
        ["GET .ncref-copy"],
        ["PUT v/zarr.json"],
        ["PUT zarr.json"],
    ],
}


def described(request):
    key = request.path.removeprefix("/bucket").removeprefix("/").removeprefix("a/out/")
    return f"{request.method} {re.sub('ncref-lock.*', 'lock', key) or 'listing'}"


class Rounds:
    """A server's hook that holds each reply until the whole of its round has been asked for."""

    def __init__(self, expected):
        self.seen = [[]]
        self._sizes = [len(requests) for requests in expected]
        self._changed = threading.Condition()

    def __call__(self, request, _):
        with self._changed:
            own = self.seen[-1]
            own.append(described(request))
            size = self._sizes[len(self.seen) - 1] if len(self.seen) <= len(self._sizes) else 1
            if len(own) < size:
                self._changed.wait_for(lambda: own is not self.seen[-1], PATIENCE_SECONDS)
            if own is self.seen[-1]:
                self.seen.append([])
                self._changed.notify_all()


@pytest.mark.parametrize("version", ROUNDS)
def test_a_small_copy_to_a_bucket_takes_eight_round_trips(tmp_path, place, version):
    values = write_noise(tmp_path / "source.nc", (2, 32, 32))
    expected = START + ROUNDS[version] + END
    place.before = rounds = Rounds(expected)
    copy(tmp_path / "source.nc", "gs://bucket/a/out", "--zarr", version, env=place.env)
    assert [sorted(requests) for requests in rounds.seen[:-1]] == [sorted(r) for r in expected]
    np.testing.assert_array_equal(read_one(place.root / "bucket/a/out")["v"].values, values)


def test_large_objects_start_on_32_connections(tmp_path, place):
    values = write_noise(tmp_path / "source.nc", (34, 300, 300), (1, 300, 300))
    changed = threading.Condition()
    arrived, before_any_reply = [], []

    def hold_the_first(request, _):
        if "/v/c/" not in request.path:
            return
        with changed:
            arrived.append(request.path)
            changed.notify_all()
            changed.wait_for(lambda: len(arrived) >= 32, PATIENCE_SECONDS)
            changed.wait_for(lambda: before_any_reply or len(arrived) > 32, 0.3)
            before_any_reply.append(len(arrived))

    place.before = hold_the_first
    copy(tmp_path / "source.nc", place.name, env=place.env)
    assert before_any_reply[0] == 32
    np.testing.assert_array_equal(read_one(place.folder)["v"].values, values)


def copy_in_threads(*arguments, env):
    result = run(paths.built("copy_in_threads"), *arguments, env=env)
    assert result.stderr == ""
    return result.stdout.splitlines()


def write_store(path, rows):
    values = np.random.default_rng(rows).random((rows, 100))
    zarr.open_group(str(path), mode="w").array("v", values, chunks=(7, 30))
    return values


@pytest.mark.threads
def test_two_copies_run_in_the_threads_of_one_program(tmp_path, place):
    stores = {name: write_store(tmp_path / name, rows) for name, rows in (("a", 50), ("b", 90))}
    both_locked = threading.Barrier(2, timeout=PATIENCE_SECONDS)
    place.before = lambda request, _: described(request) == "GET listing" and both_locked.wait()
    arguments = (tmp_path / "a", "gs://bucket/a", "5,100", tmp_path / "b", "gs://bucket/b", "90,9")
    assert copy_in_threads(*arguments, env=place.env) == ["40000 ok", "72000 ok"]
    for name, values in stores.items():
        np.testing.assert_array_equal(read_one(place.root / "bucket" / name)["v"].values, values)


@pytest.mark.threads
def test_threads_that_copy_to_one_destination_never_mix(tmp_path, place):
    stores = [write_store(tmp_path / name, rows) for name, rows in (("a", 50), ("b", 90))]
    arguments = (tmp_path / "a", place.name, "5,100", tmp_path / "b", place.name, "5,100")
    lines = copy_in_threads(*arguments, env=place.env)
    (winner,) = (number for number, line in enumerate(lines) if line.endswith(" ok"))
    assert re.search(LOST_RACE, lines[1 - winner])
    np.testing.assert_array_equal(read_one(place.folder)["v"].values, stores[winner])

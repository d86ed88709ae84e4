"""What happens while a copy runs: another copy starts, or the source or the destination changes."""

import itertools
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

from support.commands import ncref
from support.copying import (
    MARKER,
    contents,
    copy,
    is_chunk,
    is_metadata,
    race_copies,
    refusal,
    write_noise,
)
from support.faults import NO_RETRIES
from support.reading import read_one
from support.scanning import scan

pytestmark = pytest.mark.in_memory

NARROW = {"NCREF_CONNECTIONS": 2, "NCREF_CACHE_TOTAL": "64K"}
FOREIGN_LOCK = "ncref-lock-1-2-3-4"


def once(condition, action):
    """A server's hook that acts at the first request for which the condition holds."""
    first = threading.Lock()
    return lambda request, _: condition(request) and first.acquire(blocking=False) and action()


@pytest.mark.parametrize("replaces", [False, True])
def test_a_second_copy_is_refused_and_the_first_finishes(tmp_path, server, place, replaces):
    values = write_noise(tmp_path / "source.nc", zlib=True)
    write_noise(tmp_path / "other.nc", seed=1)
    source = scan(server.url("source.nc"), tmp_path)
    if replaces:
        copy(tmp_path / "other.nc", place.name, env=place.env)
    complaints = []

    def start_others():
        for other in source, tmp_path / "other.nc":
            result = ncref("copy", other, place.name, "--overwrite", env=place.env, check=False)
            complaints.append((result.returncode, "another copy is writing" in result.stderr))

    server.hook = once(lambda request: request.range[1] > 0, start_others)
    copy(source, place.name, "--overwrite", env=place.env | NO_RETRIES)
    assert complaints == [(1, True)] * 2
    np.testing.assert_array_equal(read_one(place.folder)["v"].values, values)


@pytest.mark.threads
def test_copies_that_start_together_never_mix(tmp_path, place):
    race_copies(tmp_path, place.name, place.env, rounds=4)


def lock_from_another_machine(place, age):
    place.folder.mkdir(exist_ok=True)
    (place.folder / FOREIGN_LOCK).write_text(FOREIGN_LOCK)
    os.utime(place.folder / FOREIGN_LOCK, (time.time() - age,) * 2)


@pytest.mark.parametrize("age", [3600, 59])
def test_the_lock_of_another_machine_expires(tmp_path, place, age):
    write_noise(tmp_path / "source.nc", (2, 32, 32))
    lock_from_another_machine(place, age)
    ncref("copy", tmp_path / "source.nc", place.name, env=place.env)
    assert FOREIGN_LOCK not in contents(place.folder)


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
@pytest.mark.parametrize("listing", [5, 1])
def test_a_store_that_is_finished_just_after_a_listing_is_kept(tmp_path, place, listing):
    """The other copy has the higher id, so this one looks five times before it steps back."""
    write_noise(tmp_path / "source.nc", (2, 32, 32))
    copy(tmp_path / "source.nc", tmp_path / "finished")
    place.folder.mkdir(exist_ok=True)
    (other := place.folder / f"ncref-lock-{'f' * 16}-2-3-4").touch()
    numbers = itertools.count(1)

    def finish():
        shutil.copytree(tmp_path / "finished", place.folder, dirs_exist_ok=True)
        other.unlink()

    place.hook = once(lambda each: "delimiter" in each.target and next(numbers) == listing, finish)
    assert "exists;" in refusal(tmp_path / "source.nc", place.name, env=place.env)


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
@pytest.mark.parametrize(("other_id", "times_locked"), [("0", 2), ("f" * 16, 1)])
def test_of_two_copies_that_see_each_other_the_higher_id_steps_back(
    tmp_path, place, other_id, times_locked
):
    write_noise(tmp_path / "source.nc", (2, 32, 32))
    place.folder.mkdir(exist_ok=True)
    (other := place.folder / f"ncref-lock-{other_id}-2-3-4").touch()
    place.hook = once(lambda request: request.path.endswith(other.name), other.unlink)
    ncref("copy", tmp_path / "source.nc", place.name, env=place.env)
    puts = [request.path for request in place.requests if request.method == "PUT"]
    assert sum("ncref-lock" in path for path in puts) == times_locked


def test_the_lock_of_another_machine_holds_while_it_is_renewed(tmp_path, place):
    write_noise(tmp_path / "source.nc", (2, 32, 32))
    lock_from_another_machine(place, 5)
    with ThreadPoolExecutor() as pool:
        second = pool.submit(refusal, tmp_path / "source.nc", place.name, env=place.env)
        while not second.done():
            os.utime(place.folder / FOREIGN_LOCK)
            time.sleep(0.1)
    assert "another copy is writing" in second.result()
    assert list(contents(place.folder)) == [FOREIGN_LOCK]


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
def test_a_copy_whose_chunks_are_deleted_under_it_fails(tmp_path, place):
    write_noise(tmp_path / "source.nc")

    def delete_all():
        with place._files_lock:  # other chunks are being stored meanwhile
            for key in contents(place.folder):
                if key == MARKER or is_chunk(key):
                    (place.folder / key).unlink()

    place.hook = once(lambda request: request.path.endswith("/20/0/0"), delete_all)
    assert "it was deleted" in refusal(tmp_path / "source.nc", place.name, env=place.env)
    assert not any(map(is_metadata, contents(place.folder)))


def rewrite_first(store):
    zarr.open(str(store))["v"][0] = -1


def lose_last(store):
    (store / "v/39.0").unlink()


def move_away(store):
    store.rename(store.with_name("moved"))


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
@pytest.mark.parametrize("options", [[], ["--chunks=1,512"]])
@pytest.mark.parametrize("address", ["local", "web", "bucket"])
@pytest.mark.parametrize("change", [rewrite_first, lose_last, move_away])
def test_a_store_that_changes_fails_the_copy(place, change, address, options):
    store = place.root / "bucket/source"
    values = np.random.default_rng(0).random((40, 1024))
    zarr.open_group(str(store), mode="w").array("v", values, chunks=(1, 1024))
    zarr.consolidate_metadata(str(store))
    source = {"local": store, "web": place.url(store), "bucket": "gs://bucket/source"}[address]
    place.hook = once(lambda request: request.path.endswith("out/v/c/3/0"), lambda: change(store))
    refusal(source, place.name, *options, env=place.env | NARROW)
    assert not any(map(is_metadata, contents(place.folder)))
    if change is move_away:
        store.with_name("moved").rename(store)
        ncref("copy", source, place.name, "--overwrite", *options, env=place.env)
        np.testing.assert_array_equal(read_one(place.folder)["v"].values, values)


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_file_that_changes_after_its_last_read_fails_the_copy(tmp_path, place, is_deleted):
    source = tmp_path / "source.nc"
    write_noise(source, (1, 32, 32))
    write_noise(tmp_path / "rerun.nc", (1, 32, 32), seed=1)
    change = source.unlink if is_deleted else lambda: shutil.copy(tmp_path / "rerun.nc", source)
    place.hook = once(lambda request: request.path.endswith("/v/c/0/0/0"), change)
    assert "changed while it was copied" in refusal(source, place.name, env=place.env)
    assert not any(map(is_metadata, contents(place.folder)))

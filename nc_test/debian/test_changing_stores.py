"""A Zarr store that changes under a program, or under a set, gives its old values or an error."""

import json
import os
import shutil
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from support.commands import ncref, with_driver
from support.faults import NO_RETRIES
from support.object_store import ObjectStore
from support.reading import read_all, read_one
from support.session import Session

STEPS, WIDTH = 8, 100
NO_READ_AHEAD = {"NCREF_READAHEAD": "off"}


def write(path, value=280, scale=0.01, steps=STEPS, age=0, compressor=None):
    """`age` is how many seconds ago it seems to have been written."""
    root = zarr.open_group(str(path), mode="w")
    root.array("t", np.arange(steps), fill_value=None).attrs["_ARRAY_DIMENSIONS"] = ["t"]
    for name in "vw":
        stored = np.full((steps, WIDTH), round(value / scale), "i2")
        array = root.array(name, stored, chunks=(1, WIDTH), fill_value=-1, compressor=compressor)
        array.attrs.update(_ARRAY_DIMENSIONS=["t", "x"], scale_factor=scale)
    zarr.consolidate_metadata(str(path))
    for file in path.rglob("*") if age else ():
        os.utime(file, (time.time() - age,) * 2)
    return path


@pytest.fixture(params=["disk", "web", "bucket"])
def place(request, tmp_path):
    """Where a store lies: its `path`, the `name` that it is read by, and that name's `env`."""
    path = tmp_path / "lab/a.zarr"
    path.parent.mkdir()
    with ObjectStore(tmp_path) as server:
        names = {"disk": path, "web": server.url(path), "bucket": "gs://lab/a.zarr"}
        yield SimpleNamespace(
            kind=request.param,
            path=path,
            name=names[request.param],
            env=server.gcs_env,
            server=server,
        )


def let_the_clock_tick(place):
    """A server's clock must have been set back by a second."""
    place.server.seconds_ahead += 1
    time.sleep(0.02)


def rewrite_chunks(path):
    zarr.open_group(str(path))["v"][:] = 5
    zarr.open_group(str(path))["w"][:] = 5


def delete_half(path):
    for name in "vw":
        for file in [".zarray", *(f"{step}.0" for step in range(4, STEPS))]:
            (path / name / file).unlink()


CHANGES = {
    "packed otherwise": lambda path: write(path, scale=0.02),
    "other values": lambda path: write(path, value=290),
    "only its chunks": rewrite_chunks,
    "moved": lambda path: path.rename(path.with_name("b.zarr")),
    "half deleted": delete_half,
}


@pytest.mark.threads
@pytest.mark.parametrize("change", CHANGES)
def test_an_open_store_never_mixes_versions(place, change):
    write(place.path, age=86400)
    place.server.seconds_ahead = -1 if change == "only its chunks" else 0
    with Session(place.name, place.env | NO_READ_AHEAD) as session:
        assert_allclose(session.read("v", 0), 280)
        # A server's times are whole seconds, and nothing else tells of a chunk that was rewritten.
        if change == "only its chunks":
            let_the_clock_tick(place)
        CHANGES[change](place.path)
        assert session.read("v", STEPS - 1) is None
        assert session.read("w", STEPS - 1) is None
        assert session.complaints.count("open it again") >= 1


@pytest.mark.parametrize("place", ["disk", "web"], indirect=True)
@pytest.mark.parametrize("swapped", ["", "v"])
def test_an_older_version_is_moved_into_place(place, swapped):
    """No time is later than the open."""
    other = write(place.path.with_name("next.zarr"), value=290, age=90000)
    write(place.path, age=86400)
    with Session(place.name, place.env | NO_READ_AHEAD) as session:
        assert_allclose(session.read("v", 0), 280)
        (place.path / swapped).rename(place.path.with_name("old"))
        (other / swapped).rename(place.path / swapped)
        assert session.read("v", 1) is None
        assert swapped or session.read("w", 1) is None


def change_between_requests(place, early, late, change):
    """Requests whose paths end in `late` wait for `early` others, and then for the change."""
    answered, lock, changes = threading.Semaphore(0), threading.Lock(), [change]

    def wait(request, _):
        if request.path.endswith(late):
            with lock:
                if changes:
                    assert all(answered.acquire(timeout=60) for _ in range(early))
                    changes.pop()()

    place.server.before = wait
    place.server.hook = lambda *_: answered.release()


def swap_between_checks_and_chunk(place, other, checks, late):
    def swap():
        place.path.rename(place.path.with_name("old"))
        other.rename(place.path)

    change_between_requests(place, checks, late, swap)


@pytest.mark.parametrize("place", ["web"], indirect=True)
def test_a_fresh_version_is_moved_into_place_between_a_check_and_its_chunk(place):
    other = write(place.path.with_name("next.zarr"), value=290, age=10)
    write(place.path, age=86400)
    with Session(place.name, place.env | NO_READ_AHEAD) as session:
        assert_allclose(session.read("v", 0), 280)
        swap_between_checks_and_chunk(place, other, 2, "/1.0")
        assert session.read("v", 1) is None
        assert "was replaced" in session.complaints


@pytest.mark.parametrize("place", ["web", "bucket"], indirect=True)
@pytest.mark.parametrize(("checks", "late"), [(3, "/1.0"), (1, ("/.zarray", "/.zattrs", "/1.0"))])
def test_another_version_comes_in_the_second_of_the_open(place, checks, late):
    """It comes after all checks of the first read, or after that of the root alone."""
    other = write(place.path.with_name("next.zarr"), value=290)
    write(place.path, age=86400)
    second = time.time()
    place.server.now = lambda: second
    for file in other.rglob("*"):
        os.utime(file, (second, second))
    with Session(place.name, place.env | NO_READ_AHEAD) as session:
        swap_between_checks_and_chunk(place, other, checks, late)
        assert session.read("v", 1) is None
        assert "was replaced" in session.complaints


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
@pytest.mark.parametrize("verb", ["copy", "scan", "verify"])
def test_a_store_that_goes_while_it_is_listed_is_not_taken_for_empty(place, tmp_path, verb):
    (write(place.path) / ".zmetadata").unlink()
    old = write(tmp_path / "old.zarr")
    change_between_requests(place, 0, ("/lab", "/lab/"), lambda: shutil.rmtree(place.path))
    output = {"copy": [old, "--overwrite"], "scan": ["-o", tmp_path / "set.json"]}.get(verb, [])
    result = ncref(verb, place.name, *output, env=place.env, check=False)
    assert result.returncode == 1 and "was moved or deleted" in result.stdout + result.stderr
    assert (zarr.open_group(str(old))["v"][:] == 28000).all()


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
def test_an_array_that_goes_during_the_open_is_not_read_unscaled(place):
    (write(place.path, age=86400) / ".zmetadata").unlink()
    (place.path / "v/.zattrs").unlink()
    with Session(place.name, place.env | NO_READ_AHEAD) as session:
        (place.path / "v/.zarray").unlink()
        assert session.read("v", 0) is None


@pytest.mark.in_memory
@pytest.mark.parametrize("name", ["a.zarr", "set.json"])
def test_a_chunk_is_rewritten_right_after_the_open(tmp_path, name):
    """Files are dated by a clock that is some milliseconds behind."""
    write(tmp_path / "a.zarr")
    ncref("scan", tmp_path / "a.zarr", "-o", tmp_path / "set.json")
    program = f"""if True:
        import netCDF4
        for _ in range(40):
            with netCDF4.Dataset("{name}") as dataset:
                dataset["v"][0]
                with open("a.zarr/v/2.0", "r+b") as chunk:
                    chunk.write(b"new")
                try:
                    print(dataset["v"][2])
                except RuntimeError:
                    pass
    """
    result = with_driver(sys.executable, "-c", program, cwd=tmp_path, env=NO_READ_AHEAD)
    assert result.stdout == "" and "is newer than the open" in result.stderr


@pytest.mark.parametrize("place", ["disk", "bucket"], indirect=True)
def test_a_store_may_grow_under_a_program(place):
    write(place.path, age=86400)
    time.sleep(2.1 if place.kind == "disk" else 0)  # no program can set a file's ctime
    with Session(place.name, place.env | NO_READ_AHEAD) as session:
        assert_allclose(session.read("v", 0), 280)
        for name in "vw":
            zarr.open_group(str(place.path))[name].append(np.ones((2, WIDTH), "i2"))
        zarr.consolidate_metadata(str(place.path))
        for name in "vw":
            assert_allclose(session.read(name), np.full((STEPS, WIDTH), 280))


@pytest.mark.threads
@pytest.mark.parametrize("place", ["web", "bucket"], indirect=True)
@pytest.mark.parametrize("age", [0, 86400])
def test_the_checks_take_no_round_trip(place, age):
    """No reply is sent until all of a read's requests have come, and none comes later."""
    written = (write(place.path, age=age) / ".zmetadata").stat().st_mtime
    place.server.now = lambda: written + age  # however long the program takes to start
    with Session(place.name, place.env | NO_READ_AHEAD | NO_RETRIES) as session:
        later = 2 if place.kind == "web" or age == 0 else 0
        for step, checks in enumerate([3, later]):
            place.server.requests.clear()
            together = threading.Barrier(1 + checks, timeout=60)
            place.server.hook = lambda *_, barrier=together: barrier.wait()
            assert_allclose(session.read("v", step), 280)
            assert len(place.server.requests) == 1 + checks and not together.broken


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


STALE = {
    "scale_factor": lambda path: edit(path / "v/.zattrs", scale_factor=0.02),
    "type": lambda path: edit(path / "v/.zarray", dtype=">i2"),
    "shape": lambda path: zarr.open_group(str(path))["v"].resize(4, WIDTH),
    "layout": lambda path: edit(path / "v/.zarray", chunks=[2, WIDTH // 2]),
    "encoding": lambda path: edit(path / "v/.zarray", filters=[{"id": "delta", "dtype": "<i2"}]),
    "fill_value": lambda path: edit(path / "v/.zarray", fill_value=28000),
    "not there": lambda path: shutil.rmtree(path / "v"),
}


@pytest.mark.parametrize("place", ["web", "bucket"], indirect=True)
def test_stale_consolidated_metadata_gives_no_wrong_value(place):
    with Session(write(place.path), place.env) as session:
        for cause, change in STALE.items():
            change(write(place.path))
            assert session.open(place.name)
            assert session.read("v") is None
            assert cause in session.complaints.splitlines()[-1]
            assert_allclose(session.read("w"), 280)


@pytest.mark.parametrize("place", ["web", "bucket"], indirect=True)
def test_stale_consolidated_metadata_hides_no_steps(place):
    root = zarr.open_group(str(write(place.path, age=86400)))
    root["v"].append(np.full((2, WIDTH), 7, "i2"))
    place.server.seconds_ahead = 2
    with Session(place.name, place.env) as session:
        assert session.read("v") is None
        assert 'stale: "v" now has another shape' in session.complaints
        assert_allclose(session.read("w"), 280)
        zarr.consolidate_metadata(str(place.path))
        assert session.open(place.name)
        assert_allclose(session.read("v"), root["v"][:] * 0.01)


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
def test_an_append_that_is_under_way_is_not_taken_for_stale_metadata(place):
    """The first array grew before the open, and the others grow in its second and after it."""
    root = zarr.open_group(str(write(place.path, age=86400)))
    second = int(time.time())
    place.server.now = lambda: second

    def grow(name, delay):
        root[name].resize(STEPS + 2, *root[name].shape[1:])
        os.utime(place.path / name / ".zarray", (second + delay,) * 2)

    grow("t", -5)
    with Session(place.name, place.env | NO_READ_AHEAD) as session:
        place.server.now = lambda: second + 9
        for name, delay in ("v", 0), ("w", 5):
            grow(name, delay)
            assert_allclose(session.read(name), np.full((STEPS, WIDTH), 280))
        zarr.consolidate_metadata(str(place.path))
        assert_array_equal(session.read("t"), np.arange(STEPS))


@pytest.mark.parametrize("place", ["web", "bucket"], indirect=True)
def test_a_store_that_is_halfway_to_its_next_sync_reads_as_at_the_last(place):
    ncref("copy", write(place.path.with_name("source.zarr")), place.path)
    notes = {"_nczarr_superblock": {"version": "2.0.0", "ncref_unclosed": True}}
    edit(place.path / "zarr.json", attributes=notes)
    edit(place.path / "v/zarr.json", shape=[STEPS + 2, WIDTH])
    place.server.seconds_ahead = 2
    assert_array_equal(read_one(place.name, env=place.env)["v"].values, [[28000] * WIDTH] * STEPS)
    edit(place.path / "zarr.json", attributes={})
    assert "metadata is stale" in read_all(place.name, env=place.env)[1]


@pytest.mark.parametrize("place", ["web", "bucket"], indirect=True)
def test_documents_that_are_only_spelled_otherwise_are_not_stale(place):
    path = write(place.path, scale=1e-2)
    text = (path / "v/.zattrs").read_text()
    (path / "v/.zattrs").write_text(text.replace("0.01", '1e-2, "long_name": "new"'))
    edit(path / "v/.zarray", filters=[], dimension_separator=".")
    assert (read_one(place.name, env=place.env)["v"].values == 28000).all()


def test_stale_consolidated_metadata_shortens_no_verb(place, tmp_path):
    root = zarr.open_group(str(write(place.path)))
    root["t"].append([8, 9])
    for name in "vw":
        root[name].append(np.full((2, WIDTH), 7, "i2"))
    ncref("copy", place.name, tmp_path / "copy.zarr", env=place.env)
    ncref("scan", place.name, "-o", tmp_path / "set.json", env=place.env)
    for name in ("copy.zarr", "set.json"):
        assert_array_equal(read_one(tmp_path / name, env=place.env)["v"].values, root["v"][:])
    (place.path / "v/9.0").write_bytes(b"cut")
    report = ncref("verify", "--deep", place.name, env=place.env, check=False).stdout
    assert "stale for v" in report and "chunk 9.0" in report


def test_an_array_that_lost_its_attributes_is_not_read_unscaled(tmp_path):
    path = write(tmp_path / "a.zarr")
    (path / "v/.zattrs").unlink()
    [variables], complaints = read_all(path)
    assert isinstance(variables["v"].values, Exception) and ".zattrs is missing" in complaints
    shutil.rmtree(path / "w")
    assert "lists w, which is not there" in ncref("verify", path, check=False).stdout


SET_CHANGES = {
    "packed otherwise": CHANGES["packed otherwise"],
    "other values": CHANGES["other values"],
    "only its chunks": rewrite_chunks,
    "only its times": lambda path: zarr.open_group(str(path))["t"].set_basic_selection(3, 99),
}


@pytest.mark.parametrize("change", SET_CHANGES)
def test_a_set_of_a_store_has_fingerprints(place, tmp_path, change):
    write(place.path, age=86400, compressor=zarr.Zlib())
    refs = tmp_path / "set.json"
    ncref("scan", place.name, "-o", refs, env=place.env)
    write(place.path, age=500, compressor=zarr.Zlib())
    with Session(refs, place.env | NO_READ_AHEAD) as session:
        place.server.requests.clear()
        assert_allclose(session.read("v", 2), 280)
        assert len(place.server.requests) <= 1 + 16
        SET_CHANGES[change](place.path)
        assert session.open(refs)
        assert session.read("v", 2) is None
        assert "changed since it was scanned" in session.complaints
    assert ncref("verify", refs, env=place.env, check=False).returncode == 1


@pytest.mark.threads
@pytest.mark.parametrize("change", ["other values", "only its chunks"])
def test_a_store_changes_under_its_open_set(place, tmp_path, change):
    write(place.path, age=86400)
    ncref("scan", place.name, "-o", tmp_path / "set.json", env=place.env)
    place.server.seconds_ahead = -1
    with Session(tmp_path / "set.json", place.env | NO_READ_AHEAD) as session:
        assert_allclose(session.read("v", 1), 280)
        let_the_clock_tick(place)
        CHANGES[change](place.path)
        assert session.read("v", 2) is None


@pytest.mark.parametrize("place", ["web"], indirect=True)
def test_back_ends_that_disagree_on_etags_get_a_way_out(place, tmp_path):
    write(place.path, age=86400)
    place.server.hook = lambda request, reply: reply.headers.update(ETag=f'"{request.number}"')
    assert "NCREF.ETAGS" in read_all(place.name)[1]
    (tmp_path / ".ncrc").write_text(f"[{place.server.origin}]NCREF.ETAGS=ignore\n")
    assert (read_one(place.name, env={"HOME": tmp_path})["v"].values == 28000).all()


@pytest.mark.parametrize("place", ["web", "bucket"], indirect=True)
def test_the_scanned_version_comes_back_between_a_chunk_and_its_witnesses(place):
    ncref("scan", write(place.path), "--relative", "-o", place.path.with_name("set.json"))
    write(place.path, value=290, age=86400)

    def restore():
        write(place.path, age=-5)
        place.server.seconds_ahead = 10

    with Session(place.name.replace("a.zarr", "set.json"), place.env | NO_READ_AHEAD) as session:
        witnesses = ("/.zarray", "/.zattrs", "/0", "/0.0", "/4.0", "/7.0")
        change_between_requests(place, 1, witnesses, restore)
        assert session.read("v", 2) is None
        assert "is newer than the open" in session.complaints


@pytest.mark.parametrize("place", ["web", "bucket"], indirect=True)
def test_a_set_notices_other_packing_in_the_second_of_its_first_read(place, tmp_path):
    write(place.path, age=86400)
    ncref("scan", place.name, "-o", tmp_path / "set.json", env=place.env)
    second = time.time()
    place.server.now = lambda: second
    with Session(tmp_path / "set.json", place.env | NO_READ_AHEAD) as session:
        assert_allclose(session.read("v", 1), 280)
        edit(place.path / "v/.zattrs", scale_factor=0.02)
        zarr.open_group(str(place.path))["v"][2] = 14000
        os.utime(place.path / "v/2.0", (second, second))
        assert session.read("v", 2) is None

"""The writer behind nc_create, against a model in numpy: any order of puts, and failures."""

import os
import shutil
from collections import Counter

import netCDF4
import numpy as np
import pytest

from support import faults, paths
from support.copying import MARKER, contents, copy, is_chunk
from support.puts import RandomProgram, WriteError, Writer, are_equal
from support.reading import read_all

pytestmark = pytest.mark.in_memory

NC_EEXIST, NC_EINVAL = -35, -36
SEEDS = int(os.environ.get("NCREF_PUT_SEEDS", 3))
SETTINGS = {
    "plain": {},
    "tiny": {"NCREF_CACHE_TOTAL": "8K"},
    "shards": {"NCREF_WRITE_SHARDS": "t=4,u=3,y=all,x=24", "NCREF_THREADS": 1},
    "tiny shards": {"NCREF_WRITE_SHARDS": "t=6,y=14,x=all", "NCREF_CACHE_TOTAL": "24K"},
    "no spool": {"NCREF_WRITE_SHARDS": "t=4,x=all", "NCREF_CACHE_TOTAL": "8K", "TMPDIR": "/none"},
}


def shown(*stores):
    """For each, its arrays by their paths, or None if it does not open."""
    return [
        None if isinstance(found, str) else {path: var.values for path, var in found.items()}
        for found in read_all(*stores)[0]
    ]


def snapshot(folder, name):
    return shutil.copytree(folder, folder.with_name(f"{name}.zarr"))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, "f4")


def define_records(writer, chunks=(1, 16, 64), shape=(32, 64)):
    t, y, x = writer.dim("t"), writer.dim("y", shape[0]), writer.dim("x", shape[1])
    return writer.var("v", "f4", (t, y, x), chunks), writer.var("t", "f8", [t], (1,))


def put_records(writer, steps):
    v, time = writer.vars
    for step in steps:
        writer.put(v, (step, 0, 0), noise(1, *v.values.shape[1:], seed=step))
        writer.put(time, [step], [step])


def chunk_requests(store):
    return Counter((r.method, r.path.split("/")[3]) for r in store.requests if is_chunk(r.path))


@pytest.mark.parametrize("settings", SETTINGS)
def test_random_programs(tmp_path, settings):
    stores, models = [], []
    for seed in range(SEEDS):
        store = tmp_path / f"{seed}.zarr"
        with Writer(store, SETTINGS[settings]) as writer:
            program = RandomProgram(writer, [seed, *settings.encode()])
            for step in range(150):
                if program.step():
                    stores.append(snapshot(store, f"{seed}-{step}"))
                    models.append(writer.model())
        stores.append(store)
        models.append(writer.model())
        # A copy replaces only a store that accounts for all its files.
        with Writer(snapshot(store, f"{seed}-replaced"), clobbers=True):
            pass
    for store, found, model in zip(stores, shown(*stores), models, strict=True):
        assert found and are_equal(found, model), store


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
@pytest.mark.threads
def test_random_program_in_a_bucket(place):
    with Writer(place.name, place.env | SETTINGS["tiny shards"]) as writer:
        program = RandomProgram(writer, 0)
        for _ in range(60):
            program.step()
    assert are_equal(*shown(place.folder), writer.model())


@pytest.mark.parametrize("options", [{}, {"shards": "t=4,y=all", "codec": "gzip:1"}])
def test_the_store_is_that_of_a_copy(tmp_path, options):
    env = {f"NCREF_WRITE_{name.upper()}": value for name, value in options.items()}
    with (
        Writer(tmp_path / "put.zarr", env) as writer,
        netCDF4.Dataset(tmp_path / "a.nc", "w") as nc,
    ):
        dims = {name: writer.dim(name, n) for name, n in (("t", 0), ("y", 50), ("x", 64))}
        for name, dim in dims.items():
            nc.createDimension(name, dim.length or None)
        for name, axes, chunks, is_deflated in (
            ("v", "tyx", (1, 20, 64), True),
            ("w", "tyx", (4, 50, 64), False),
            ("t", "t", (512,), False),
            ("mask", "yx", None, False),
            ("one", "", None, False),
        ):
            values = noise(*(dims[axis].length or 10 for axis in axes))
            var = writer.var(name, "f4", [dims[a] for a in axes], chunks, -1, is_deflated)
            writer.put(var, [0] * len(axes), values)
            storage = {"chunksizes": chunks, "zlib": is_deflated, "fill_value": -1}
            nc.createVariable(name, "f4", tuple(axes), **storage)[...] = values
    copy(tmp_path / "a.nc", tmp_path / "copy.zarr", *(f"--{k}={v}" for k, v in options.items()))
    assert contents(tmp_path / "put.zarr") == contents(tmp_path / "copy.zarr")


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
@pytest.mark.parametrize(
    ("chunks", "settings", "syncs", "puts"),
    [
        ((1, 16, 64), {}, 0, 2 * 24),
        ((8, 2, 64), {"NCREF_CACHE_TOTAL": "32K"}, 0, 16 * 3),
        ((1, 16, 64), {"NCREF_CACHE_TOTAL": "32K", "NCREF_WRITE_SHARDS": "t=12,y=all"}, 0, 2),
        ((8, 16, 64), {}, 4, 2 * 6),
        ((1, 16, 64), {"NCREF_CACHE_TOTAL": "32K", "NCREF_WRITE_SHARDS": "t=12,y=all"}, 4, 6),
    ],
)
@pytest.mark.threads
def test_a_loop_over_records_reads_nothing_back(place, chunks, settings, syncs, puts):
    with Writer(place.name, place.env | settings) as writer:
        define_records(writer, chunks)
        for step in range(24):
            put_records(writer, [step])
            if syncs and step % syncs == syncs - 1:
                writer.sync()
    assert chunk_requests(place) == {("PUT", "v"): puts, ("PUT", "t"): 6 if syncs else 1}
    assert not [r for r in place.requests if r.method == "DELETE" and r.path.endswith("zarr.json")]
    assert are_equal(*shown(place.folder), writer.model())


@pytest.mark.skipif(bool(paths.SANITIZERS), reason="the sanitizers hold memory back")
@pytest.mark.parametrize(
    ("rows", "settings"),
    [(256, {}), (255, {}), (256, {"NCREF_WRITE_SHARDS": "t=1000", "NCREF_CACHE_TOTAL": "16M"})],
    ids=["whole", "never whole", "one shard"],
)
def test_memory_does_not_grow_with_the_records(tmp_path, rows, settings):
    record = noise(1, rows, 256)
    with Writer(tmp_path / "a.zarr", settings | {"NCREF_THREADS": 2}) as writer:
        v, _ = define_records(writer, (1, 256, 256), (256, 256))
        for step in range(600):
            writer.call("put", v.id, step, 0, 0, *record.shape, values=record)
            if step == 59:
                early = writer.peak_bytes()
        writer.sync()
        assert writer.peak_bytes() < early + (24 << 20)  # of 150 MB


def test_a_sync_shows_the_records_so_far(place):
    with Writer(place.name, place.env) as writer:
        define_records(writer, (2, 16, 64))
        put_records(writer, range(3))
        before = snapshot(place.folder, "before")
        writer.sync()
        model = writer.model()
        put_records(writer, range(3, 9))
        writer.check_get(writer.vars[0], (0, 0, 0), (9, 32, 64))
        writer.kill()
    unsynced, killed = shown(before, place.folder)
    assert unsynced is None and are_equal(killed, model)

    with pytest.raises(WriteError, match="NC_CLOBBER replaces it"):
        Writer(place.name, place.env)
    with Writer(place.name, place.env, clobbers=True):
        pass
    assert contents(place.folder).keys() == {"zarr.json"}


def test_a_change_to_what_readers_see_waits_for_the_sync_or_hides_the_store(tmp_path):
    store = tmp_path / "a.zarr"
    with Writer(store, {"NCREF_CACHE_TOTAL": "128K"}) as writer:
        v = writer.var("v", "f4", (writer.dim("y", 100), writer.dim("x", 1024)), (1, 1024))
        writer.sync()
        model = writer.model()
        writer.put(v, (0, 0), noise(3, 1024))
        early = snapshot(store, "early")
        writer.put(v, (3, 0), noise(97, 1024))
        assert not list(store.rglob("zarr.json"))
    early, closed = shown(early, store)
    assert are_equal(early, model) and are_equal(closed, writer.model())


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
def test_every_moment_shows_a_sync_or_nothing(place):
    """A kill can come after any request."""
    moments = []

    def look(request, _):
        if request.method != "GET":
            with place._files_lock:
                moments.append(snapshot(place.folder, f"{request.number}"))

    with Writer(place.name, place.env) as writer:
        place.hook = look
        v, time = define_records(writer, (2, 32, 64))
        models = []
        for step in range(5):
            put_records(writer, [step])
            if step == 2:
                writer.put(v, (0, 0, 0), noise(3, 32, 64))
            if step == 3:
                writer.rename(v, "w")
                writer.rename(time, "v")
            writer.sync()
            models.append(writer.model())
        place.hook = None
    opened = [found for found in zip(moments, shown(*moments), strict=True) if found[1]]
    assert len(opened) >= len(models)
    for moment, found in opened:
        assert any(are_equal(found, model) for model in models), moment
    for moment in moments:
        with Writer(moment, clobbers=True):
            pass


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
@pytest.mark.parametrize("call", ["put", "sync", "close"])
@pytest.mark.threads
def test_a_failed_upload_fails_a_later_call(place, call):
    def refuse(request, reply):
        if request.method == "PUT" and request.path.endswith("/v/c/1/0/0"):
            faults.refuse(403, "AccessDenied")(request, reply)

    place.before = refuse
    with Writer(place.name, place.env | {"NCREF_CACHE_TOTAL": "64K"}) as writer:
        define_records(writer, (1, 32, 64))
        with pytest.raises(WriteError, match="v/c/1/0/0"):
            put_records(writer, range(2000 if call == "put" else 2))
            getattr(writer, call)()
        for later in [lambda: put_records(writer, [0]), writer.sync, writer.close] * writer.is_open:
            with pytest.raises(WriteError, match="v/c/1/0/0"):
                later()
    assert contents(place.folder) == {}


def test_replacing_has_the_care_of_a_copy(place):
    with Writer(place.name, place.env) as writer:
        define_records(writer)
        put_records(writer, range(2))
        with pytest.raises(WriteError, match="is writing to it"):
            Writer(place.name, place.env, clobbers=True)
    (place.folder / "notes.txt").write_text("mine")
    old = contents(place.folder)
    for clobbers, reason in (False, "exists"), (True, "notes.txt, which is no part"):
        with pytest.raises(WriteError, match=reason) as refusal:
            Writer(place.name, place.env, clobbers)
        assert refusal.value.args[0] == NC_EEXIST and contents(place.folder) == old

    (place.folder / "notes.txt").unlink()
    with Writer(place.name, place.env, clobbers=True) as writer:
        define_records(writer, (1, 32, 64))
        put_records(writer, [0])
        writer.sync()
        put_records(writer, [1, 2])
    assert are_equal(*shown(place.folder), writer.model())
    assert os.listdir(place.folder.parent) == ["out"] and MARKER not in contents(place.folder)


def test_an_abort_deletes_the_new_store_and_spares_the_old(tmp_path):
    store = tmp_path / "a.zarr"
    for has_old in False, True:
        if has_old:
            Writer(store).__exit__(None)
        old = contents(tmp_path)
        with Writer(store, clobbers=True) as writer:
            v, _ = define_records(writer)
            put_records(writer, range(4))
            writer.check_get(v, (0, 0, 0), (4, 32, 64))
            writer.abort()
        assert contents(tmp_path) == old and os.listdir(tmp_path) == ["a.zarr"] * has_old


def test_a_forked_child_leaves_the_store_alone(tmp_path):
    with Writer(tmp_path / "a.zarr") as writer:
        define_records(writer)
        put_records(writer, range(2))
        writer.call("fork")
        put_records(writer, range(2, 4))
    assert are_equal(*shown(tmp_path / "a.zarr"), writer.model())


@pytest.mark.parametrize("setting", ["NCREF_WRITE_CODEC", "NCREF_WRITE_SHARDS"])
def test_a_bad_setting_is_refused_before_anything_is_written(tmp_path, setting):
    with pytest.raises(WriteError, match=f"{setting[6:]}.*nonsense") as refusal:
        Writer(tmp_path / "a.zarr", {setting: "nonsense"})
    assert refusal.value.args[0] == NC_EINVAL and not os.listdir(tmp_path)

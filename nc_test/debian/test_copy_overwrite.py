"""`ncref copy --overwrite` destroys nothing early, and nothing that is not the old store."""

import itertools
import json
import os
import shutil
import stat
import struct

import netCDF4
import numpy as np
import pytest
import zarr
from numcodecs import Zlib

from support import paths
from support.commands import loading_driver, ncref
from support.copying import MARKER, contents, copy, is_chunk, refusal, write_holes, write_noise
from support.reading import read_one
from support.scanning import refs_of, scan
from support.server import Server

pytestmark = pytest.mark.in_memory

SMALL = {"shape": (3, 32, 32), "zlib": True}


def cut_last_chunk(path, refs):
    os.truncate(path, max(ref[1] for key, ref in refs.items() if is_chunk(key)) + 10)


def edit_header(path, _):
    with netCDF4.Dataset(path, "a") as file:
        file.history = "run again"


@pytest.mark.parametrize("is_served", [False, True])
@pytest.mark.parametrize("harm", [lambda path, _: path.unlink(), cut_last_chunk, edit_header])
def test_a_broken_file_of_a_set_leaves_the_old_store(tmp_path, server, place, harm, is_served):
    for number in range(3):
        write_noise(tmp_path / f"{number}.nc", seed=number, **SMALL)
    names = [server.url(f"{n}.nc") if is_served else tmp_path / f"{n}.nc" for n in range(3)]
    ncref("scan", *names, "--join=member=a,b,c", "-o", tmp_path / "joined.json")
    copy(tmp_path / "joined.json", place.name, env=place.env)
    before = contents(place.folder)
    harm(tmp_path / "2.nc", refs_of(scan(tmp_path / "2.nc", tmp_path)))
    assert "2.nc" in refusal(tmp_path / "joined.json", place.name, "--overwrite", env=place.env)
    assert contents(place.folder) == before


@pytest.mark.parametrize("place", ["bucket"], indirect=True)
def test_chunks_that_cannot_be_encoded_leave_the_old_store(tmp_path, place):
    source = tmp_path / "source"
    zarr.zeros(1 << 45, chunks=1 << 20, dtype="u1", store=str(source))
    copy(source, place.name, "--slice=0=:1", env=place.env)
    before = contents(place.folder)
    for limit, *options in (
        ("Blosc", f"--chunks=0={1 << 31}", "--codec=blosc-lz4"),
        ("the memory", "--chunks=0=all", "--codec=zstd"),
    ):
        complaint = refusal(source, place.name, "--overwrite", *options, env=place.env)
        assert f"too large for {limit}" in complaint and contents(place.folder) == before


@pytest.mark.parametrize("harm", ["empty chunk", "unknown codec", "wrong codec"])
def test_a_broken_store_leaves_the_old_store(tmp_path, place, harm):
    source = tmp_path / "source"
    zarr.array(np.arange(1, 101), chunks=10, store=str(source))
    copy(source, place.name, env=place.env)
    before = contents(place.folder)
    if harm == "empty chunk":
        (source / "9").write_bytes(b"")
    else:
        codec = {"id": "zstd" if harm == "wrong codec" else "home-made"}
        document = json.loads((source / ".zarray").read_text())
        (source / ".zarray").write_text(json.dumps(document | {"compressor": codec}))
    refusal(source, place.name, "--overwrite", env=place.env)
    assert contents(place.folder) == before


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_damage_inside_any_chunk_of_a_small_source_leaves_the_old_store(tmp_path, place, dtype):
    source = tmp_path / "source"
    zarr.array(np.arange(1000, dtype=dtype), chunks=100, compressor=Zlib(), store=str(source))
    copy(source, place.name, env=place.env)
    before = contents(place.folder)
    (source / "6").write_bytes((source / "6").read_bytes()[:-8] + bytes(8))
    assert "chunk" in refusal(source, place.name, "--overwrite", env=place.env)
    assert contents(place.folder) == before


@pytest.mark.parametrize("options", [[], ["--shards=t=2"]])
@pytest.mark.parametrize("is_served", [False, True])
def test_a_store_that_has_lost_a_chunk_leaves_the_old_store(
    tmp_path, server, place, is_served, options
):
    copy(write_holes(tmp_path / "source.nc"), tmp_path / "source", *options)
    source = server.url("source") if is_served else tmp_path / "source"
    copy(source, place.name, env=place.env)
    before = contents(place.folder)
    (tmp_path / "source/v/c/15/0").unlink()
    assert "c/15/0 is missing" in refusal(source, place.name, "--overwrite", env=place.env)
    assert contents(place.folder) == before
    copy(source, place.name, "--overwrite", "--slice=t=0:10", env=place.env)
    copy(source, place.name, "--overwrite", env=place.env | {"NCREF_STRICT": "off"})


def add_by_ncref(path, version, source):
    copy(source, path, "--zarr", version)


def add_group(path, _version, _source):
    zarr.open_group(str(path), mode="w").array("a", np.arange(5))


def add_consolidated(path, *rest):
    add_group(path, *rest)
    zarr.consolidate_metadata(str(path))


def add_array(path, _version, _source):
    zarr.array(np.arange(5), store=str(path))


@pytest.mark.parametrize("version", ["2", "3"])
@pytest.mark.parametrize("add", [add_by_ncref, add_group, add_consolidated, add_array])
def test_a_child_store_is_never_deleted(tmp_path, place, add, version):
    source = tmp_path / "source.nc"
    write_noise(source, **SMALL)
    copy(source, place.name, "--zarr", version, env=place.env)
    add(place.folder / "run2", version, source)
    if version == "2" and add is not add_array:
        zarr.consolidate_metadata(str(place.folder))
    before = contents(place.folder)
    complaint = refusal(source, place.name, "--overwrite", env=place.env)
    assert "run2" in complaint and "a store of its own" in complaint
    assert contents(place.folder) == before


def test_a_group_of_another_tool_is_replaced_only_where_it_is_a_known_member(tmp_path):
    write_noise(tmp_path / "source.nc", **SMALL)
    for name in "same", "listed", "unknown":
        zarr.open_group(str(tmp_path / name), mode="w").array("g/a", np.arange(5))
    copy(tmp_path / "unknown", tmp_path / "same", "--overwrite")
    zarr.consolidate_metadata(str(tmp_path / "listed"))
    copy(tmp_path / "source.nc", tmp_path / "listed", "--overwrite")
    assert "holds g," in refusal(tmp_path / "source.nc", tmp_path / "unknown", "--overwrite")


def test_a_store_that_is_added_while_the_successor_is_built_is_not_deleted(tmp_path, server):
    values = write_noise(tmp_path / "source.nc", seed=1, **SMALL)
    write_noise(tmp_path / "old.nc", **SMALL)
    copy(tmp_path / "old.nc", tmp_path / "out")
    command = (scan(server.url("source.nc"), tmp_path), tmp_path / "out", "--overwrite")

    def add_child(*_):
        if (tmp_path / ".out.ncref-new" / MARKER).exists():
            shutil.copytree(tmp_path / "child", tmp_path / "out/run2", dirs_exist_ok=True)

    copy(tmp_path / "old.nc", tmp_path / "child")
    server.hook = add_child
    assert "run2" in refusal(*command)
    server.hook = None
    assert contents(tmp_path / "out/run2") == contents(tmp_path / "child")
    shutil.rmtree(tmp_path / "out/run2")
    assert "with 3 chunks" in ncref("copy", *command).stderr
    np.testing.assert_array_equal(read_one(tmp_path / "out")["v"].values, values)


def test_a_destination_that_the_source_reads_by_another_address_is_refused(tmp_path, place):
    write_noise(tmp_path / "source.nc", **SMALL)
    copy(tmp_path / "source.nc", place.name, "--zarr=2", env=place.env)
    (tmp_path / "www").mkdir()
    (tmp_path / "www/published").symlink_to(place.folder)
    before = contents(place.folder)

    def hide_drafts(request, reply):
        if "/.ncref" in request.path:
            reply.replace(403)

    with Server(tmp_path / "www", hook=hide_drafts) as web:
        url = web.url("published")
        for source in url, f"{url}/v", scan(url, tmp_path):
            command = (source, place.name, "--overwrite", "--slice=t=0:1")
            assert "the source reads from it" in refusal(*command, env=place.env)
            assert contents(place.folder) == before

        # A twin is another store, also on a server that has a page for every name.
        shutil.copytree(place.folder, tmp_path / "www/twin")
        web.hook = lambda request, reply: "lock" in request.path and reply.replace(200, b"Welcome")
        copy(web.url("twin"), place.name, "--overwrite", env=place.env)


def store_files(folder):
    bookkeeping = (".ncref-", "ncref-lock-")
    return {key: data for key, data in contents(folder).items() if not key.startswith(bookkeeping)}


@pytest.mark.parametrize("way", ["exchange", "two renames", "inside"])
def test_a_kill_between_any_two_steps_loses_no_store(tmp_path, way):
    stores = {}
    for seed, name in enumerate(["old", "new"]):
        write_noise(tmp_path / f"{name}.nc", (2, 32, 32), seed=seed)
        copy(tmp_path / f"{name}.nc", tmp_path / name, "--zarr=2")
        stores[name] = contents(tmp_path / name)
    out = tmp_path / "parent/out"
    env = {"LD_PRELOAD": paths.built("file_faults.so"), "NCREF_THREADS": 1}
    env["NO_EXCHANGE"] = 1 if way == "two renames" else None
    # The working folder, like a mount point, cannot be swapped.
    options = {"cwd": out if way == "inside" else None, "check": False}
    states = set()

    def overwrite(name, **more):
        command = (paths.NCREF, "copy", tmp_path / f"{name}.nc", out, "--zarr=2", "--overwrite")
        return loading_driver(*command, env=env | more, **options)

    for step in itertools.count(1):
        for then in "new", "old":
            shutil.rmtree(out.parent, ignore_errors=True)
            shutil.copytree(tmp_path / "old", out)
            status = overwrite("new", DIE_AT_STEP=step).returncode
            assert status in (0, 9)
            found = store_files(out)
            state = next((name for name in stores if stores[name] == found), "between")
            states.add(state)
            if state == "between" and way == "two renames":
                assert store_files(out.with_name(".out.ncref-new-old")) == stores["old"]
            elif state == "between" and {".zgroup", ".zmetadata"} & found.keys():
                chunks = {key: data for key, data in found.items() if key.startswith("v/")}
                assert any(chunks.items() <= each.items() for each in stores.values())
                assert len(chunks) == 4

            result = overwrite(then)
            assert result.returncode == 0, (step, result.stderr)
            assert contents(out) == stores[then], step
            assert [path.name for path in out.parent.iterdir()] == ["out"], step
            assert not list(out.glob(".ncref*")), step
        if status == 0:
            break
    assert states == {"old", "new"} | (set() if way == "exchange" else {"between"})


def test_the_successor_keeps_the_link_to_the_store_and_its_permissions(tmp_path):
    write_noise(tmp_path / "old.nc", **SMALL)
    values = write_noise(tmp_path / "new.nc", seed=1, **SMALL)
    real, link = tmp_path / "disk/store", tmp_path / "link"
    copy(tmp_path / "old.nc", real)
    link.symlink_to(real)
    (real / "empty/folder").mkdir(parents=True)
    real.chmod(0o2750)
    env = {"LD_PRELOAD": paths.built("file_faults.so"), "NO_CHOWN": 1}
    loading_driver(paths.NCREF, "copy", tmp_path / "new.nc", link, "--overwrite", env=env)
    assert link.is_symlink() and os.listdir(real.parent) == ["store"]
    assert stat.S_IMODE(real.stat().st_mode) == 0o2750
    np.testing.assert_array_equal(read_one(link)["v"].values, values)


def test_the_successor_keeps_access_lists(tmp_path):
    write_noise(tmp_path / "source.nc", **SMALL)
    copy(tmp_path / "source.nc", tmp_path / "out")
    # The owner, one more user, the group, the mask, and all others, as Linux stores them.
    entries = [(1, 7, -1), (2, 5, 1234), (4, 0, -1), (16, 5, -1), (32, 0, -1)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    names = "system.posix_acl_access", "system.posix_acl_default"
    try:
        for name in names:
            os.setxattr(tmp_path / "out", name, access)
    except OSError:
        pytest.skip("this file system has no access lists")
    copy(tmp_path / "source.nc", tmp_path / "out", "--overwrite")
    assert [os.getxattr(tmp_path / "out", name) for name in names] == [access, access]


def test_a_copy_that_version_0_1_0_left_unfinished_is_started_over_on_request(tmp_path, place):
    write_noise(tmp_path / "source.nc", **SMALL)
    copy(tmp_path / "source.nc", tmp_path / "fresh")
    (place.folder / "v/c/0/0").mkdir(parents=True)
    (place.folder / "v/c/0/0/0").write_text("never checked")
    marker = {"source": "1" * 64, "plan": "2" * 64, "nodes": {"": False, "v": True}}
    (place.folder / MARKER).write_text(json.dumps(marker))
    (place.folder / f"{MARKER}-0").write_text("2000 a-boot\n")
    complaint = refusal(tmp_path / "source.nc", place.name, env=place.env)
    assert "another version of ncref" in complaint and "--overwrite" in complaint
    copy(tmp_path / "source.nc", place.name, "--overwrite", env=place.env)
    assert contents(place.folder) == contents(tmp_path / "fresh")

"""`ncref copy` loses nothing: what it refuses, the order of its steps, and how it resumes."""

import os
import random
import shutil
import signal
from pathlib import Path

import netCDF4
import numpy as np
import pytest

from support import samples
from support.commands import ncref
from support.copying import (
    MARKER,
    Killer,
    contents,
    copy,
    is_chunk,
    is_metadata,
    refusal,
    write_noise,
)
from support.object_store import ObjectStore
from support.reading import read_one
from support.scanning import refs_of, scan

pytestmark = pytest.mark.in_memory

TARGET = "gs://bucket/my data/out.zarr"
NARROW = {"NCREF_CONNECTIONS": 4, "NCREF_CACHE_TOTAL": "256K"}


@pytest.fixture
def gcs(tmp_path):
    (tmp_path / "cloud/bucket").mkdir(parents=True)
    with ObjectStore(tmp_path / "cloud", token="token", page_size=25) as store:
        store.folder = tmp_path / "cloud/bucket/my data/out.zarr"
        yield store


def puts_chunk(request):
    return request.method == "PUT" and is_chunk(request.path)


def test_only_a_zarr_store_is_replaced_and_only_on_request(tmp_path):
    source, target = samples.write_climate(tmp_path / "source.nc"), tmp_path / "out"
    target.mkdir()
    copy(source, target, "--zarr=2")
    before = contents(target)
    assert "--overwrite replaces it" in refusal(source, target)
    assert contents(target) == before
    copy(source, target, "--overwrite", "--vars=land")
    copy(source, tmp_path / "fresh", "--vars=land")
    assert contents(target) == contents(tmp_path / "fresh")

    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/thesis.tex").write_text("years of work")
    assert "not a Zarr store" in refusal(source, tmp_path / "papers", "--overwrite")
    assert "is a file" in refusal(source, tmp_path / "papers/thesis.tex", "--overwrite")
    assert contents(tmp_path / "papers") == {"thesis.tex": b"years of work"}


def test_a_name_that_promises_another_format_is_refused(tmp_path):
    source = samples.write_climate(tmp_path / "source.nc")
    for name, hint in (
        ("a.nc", "nccopy"),
        ("a.NC4/", "nccopy"),
        ("a.json", "scan"),
        ("a.parq", "scan"),
    ):
        assert hint in refusal(source, f"{tmp_path}/{name}", status=2)
    assert not list(tmp_path.glob("a.*"))
    copy(source, tmp_path / "a.nc.zarr")
    copy(source, tmp_path / "a.nc/v1.2")


OWN_FILES = [
    "thesis.tex",
    "tas/notes/2020.csv",
    "20200101",
    "results/2020.01",
    "tas/2020.01",
    "tas/2020.01.15",
    "tas/backup/0.0.0",
    "download.nc.partial",
    ".ncz_history",
    "old/.zattrs",
]


@pytest.mark.parametrize("version", ["2", "3"])
def test_a_store_with_other_files_in_it_is_left_alone(tmp_path, gcs, version):
    source = samples.write_climate(tmp_path / "source.nc")
    places = (tmp_path / "out", tmp_path / "out", OWN_FILES), (TARGET, gcs.folder, OWN_FILES[3:5])
    for target, folder, names in places:
        copy(source, target, "--zarr", version, env=gcs.gcs_env)
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text("years of work")
            before = contents(folder)
            assert name in refusal(source, target, "--overwrite", env=gcs.gcs_env)
            assert contents(folder) == before
            (folder / name).rename(folder / "tas/.DS_Store")
        (folder / f"tas/0.0.{'5a' * 16}.partial").write_text("a draft of zarr-python's")
        (folder / "lat" / {"2": ".zarray", "3": "zarr.json"}[version]).write_text("{damaged")
        copy(source, target, "--overwrite", env=gcs.gcs_env)


@pytest.mark.parametrize("name", ["2020.zarr", "backup/old"])
def test_a_store_that_was_put_inside_the_target_is_left_alone(tmp_path, name):
    source = samples.write_climate(tmp_path / "source.nc")
    copy(source, tmp_path / "data")
    copy(source, tmp_path / "data" / name)
    before = contents(tmp_path / "data")
    assert "a store of its own" in refusal(source, tmp_path / "data", "--overwrite")
    assert contents(tmp_path / "data") == before


def test_an_unfinished_copy_with_other_files_in_it_is_left_alone(tmp_path, server):
    _, target = stopped_local_copy(tmp_path, server)
    (target / "2020.01").write_text("years of work")
    assert "2020.01" in refusal(tmp_path / "source.nc", target, "--overwrite")
    (target / "2020.01").unlink()
    copy(tmp_path / "source.nc", target, "--overwrite")


@pytest.mark.parametrize("version", ["2", "3"])
def test_what_a_larger_store_describes_is_not_replaced(tmp_path, gcs, version):
    source = samples.write_climate(tmp_path / "source.nc")
    for store, folder in (tmp_path / "out", tmp_path / "out"), (TARGET, gcs.folder):
        copy(source, store, "--zarr", version, env=gcs.gcs_env)
        command = (source, f"{store}/tas", "--zarr", version, "--overwrite")
        before = contents(folder)
        assert "consolidated metadata" in refusal(*command, env=gcs.gcs_env)
        assert contents(folder) == before
        shutil.rmtree(folder / "tas")
        assert "consolidated metadata" in refusal(*command, env=gcs.gcs_env)

        command = (source, f"{store}/ta", "--overwrite", "--zarr")
        copy(*command, version, env=gcs.gcs_env)
        copy(*command, version, env=gcs.gcs_env)
        other = "3" if version == "2" else "2"
        assert f"use --zarr {version}" in refusal(*command, other, env=gcs.gcs_env)


def test_a_member_that_is_a_link_to_another_disk_is_not_replaced(tmp_path):
    source, member = samples.write_climate(tmp_path / "source.nc"), tmp_path / "out/tas"
    copy(source, tmp_path / "out")
    member.symlink_to(member.rename(tmp_path / "moved"))
    assert "consolidated metadata" in refusal(source, f"{member}/", "--overwrite")


def test_a_bucket_need_not_allow_reading_or_listing_uploads(tmp_path, gcs):
    values = write_noise(tmp_path / "source.nc")

    def deny(request, reply):
        if request.method == "GET" and "list-type" not in request.target:
            reply.replace(403)

    gcs.before = deny
    copy(tmp_path / "source.nc", TARGET, env=gcs.gcs_env)
    gcs.before = lambda request, reply: "out.zarr/" not in request.path and deny(request, reply)
    copy(tmp_path / "source.nc", TARGET, "--overwrite", env=gcs.gcs_env)
    np.testing.assert_array_equal(read_one(gcs.folder)["v"].values, values)


@pytest.mark.parametrize("options", [[], ["--overwrite", "--codec=none"]])
def test_the_next_run_aborts_the_uploads_of_a_killed_one_and_no_others(tmp_path, gcs, options):
    write_noise(tmp_path / "source.nc")
    killer = Killer(gcs)
    assert killer.copy(5, puts_chunk, tmp_path / "source.nc", TARGET, env=gcs.gcs_env | NARROW)
    for number in range(60):
        gcs.begin_upload(gcs.folder / f"v/c/{number // 2}/0/0")
    beside = ["2/v/c/0", ".bak/v/c/0"]
    inside = ["/movie.mp4", "/2020.01", "/backup/7", "/v/results/2020", "/inner.zarr/v/c/0/0/0"]
    others = {gcs.begin_upload(Path(f"{gcs.folder}{key}")) for key in beside + inside}
    ncref("copy", tmp_path / "source.nc", TARGET, *options, env=gcs.gcs_env)
    assert set(gcs.uploads) == others


@pytest.mark.threads
def test_a_copy_that_is_told_to_end_leaves_no_parts_and_no_lock(tmp_path, gcs):
    values = write_noise(tmp_path / "source.nc", (128, 256, 256), (1, 256, 256))
    command = tmp_path / "source.nc", TARGET, "--shards=t=all", "--codec=none"
    env = gcs.gcs_env | {"NCREF_CACHE_TOTAL": "8M"}
    killer = Killer(gcs, signal.SIGTERM)
    assert killer.copy(1, lambda request: "uploads=" in request.target, *command, env=env)
    assert not gcs.uploads and contents(gcs.folder).keys() == {MARKER}
    assert "resuming" in ncref("copy", *command, env=env).stderr
    np.testing.assert_array_equal(read_one(gcs.folder)["v"].values, values)


def test_a_backslash_in_a_name_is_refused(tmp_path):
    write_noise(tmp_path / "source.nc")
    with netCDF4.Dataset(tmp_path / "source.nc", "a") as file:
        file.createVariable("a\\b", "i4", "t")
    assert "a\\b: " in refusal(tmp_path / "source.nc", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    copy(tmp_path / "source.nc", tmp_path / "out", "--drop=a\\b")


def test_what_the_source_reads_from_is_never_replaced(tmp_path):
    store = tmp_path / "store"
    copy(samples.write_climate(tmp_path / "source.nc"), store, "--zarr=2")
    ncref("scan", store, "-o", tmp_path / "set.json")
    (tmp_path / "link").symlink_to(store)
    copy(store, tmp_path / "linked", "--zarr=2")
    (tmp_path / "linked/tas/0.0.0").unlink()
    (tmp_path / "linked/tas/0.0.0").symlink_to(store / "tas/0.0.0")
    before = contents(store)
    for source, target in (
        (store, store),
        (store, tmp_path / "link"),
        (store / "tas", store),
        (tmp_path / "set.json", f"{store}/"),
        (tmp_path / "linked", store),
    ):
        assert "the source reads from it" in refusal(source, target, "--overwrite")
    assert "inside the source" in refusal(store, tmp_path / "link/new/deeper")
    assert contents(store) == before


def test_a_store_of_links_is_not_replaced_from_its_own_set(tmp_path):
    store = tmp_path / "store"
    copy(samples.write_climate(tmp_path / "source.nc"), store, "--zarr=2")
    ncref("scan", store, "-o", tmp_path / "set.json")
    for number, key in enumerate(filter(is_chunk, contents(store))):
        (store / key).symlink_to((store / key).rename(tmp_path / f"annexed{number}"))
    before = contents(store)
    assert "the source reads from it" in refusal(tmp_path / "set.json", store, "--overwrite")
    assert contents(store) == before


def test_a_bucket_is_recognised_under_another_url(tmp_path, gcs):
    gcs.token = None
    copy(samples.write_climate(tmp_path / "source.nc"), TARGET, env=gcs.gcs_env)
    before = contents(gcs.folder)
    for source in TARGET, gcs.url(gcs.folder):
        assert "reads from it" in refusal(source, TARGET, "--overwrite", env=gcs.gcs_env)
    assert contents(gcs.folder) == before
    copy(TARGET, TARGET + "2", env=gcs.gcs_env)


@pytest.mark.parametrize("version", ["2", "3"])
def test_whatever_opens_is_complete(tmp_path, gcs, version):
    source = samples.write_every_type(tmp_path / "source.nc")
    copy(source, TARGET, "--zarr", version, env=gcs.gcs_env)
    gcs.requests.clear()
    copy(source, TARGET, "--zarr", version, "--overwrite", env=gcs.gcs_env)

    def steps(method):
        """Each key's depth if it is metadata, and 9 for a chunk."""
        keys = (r.path.partition("out.zarr/")[2] for r in gcs.requests if r.method == method)
        kept = (key for key in keys if is_chunk(key) or is_metadata(key))
        return [key.count("/") if is_metadata(key) else 9 for key in kept]

    assert steps("DELETE") == sorted(steps("DELETE"))
    assert steps("PUT") == sorted(steps("PUT"), reverse=True)
    assert set(steps("PUT")) == set(steps("DELETE")) == {0, 1, 2, 3, 9}
    assert ("DELETE", MARKER) in [(r.method, r.path[-11:]) for r in gcs.requests[-2:]]


@pytest.mark.threads
def test_a_fifth_of_uploads_fail_and_large_shards_go_in_parts(tmp_path, gcs):
    values = write_noise(tmp_path / "source.nc", (48, 256, 256), (1, 256, 256))
    chance = random.Random(0)

    def fail_some(request, reply):
        if request.method != "GET" and chance.random() < 0.2:
            reply.status, reply.reset = 503, chance.random() < 0.5

    gcs.before = fail_some
    settings = gcs.gcs_env | {"NCREF_CACHE_TOTAL": "8M"}
    copy(tmp_path / "source.nc", TARGET, "--shards=t=40", "--codec=none", env=settings)
    np.testing.assert_array_equal(read_one(gcs.folder)["v"].values, values)
    assert any("partNumber=2" in request.target for request in gcs.requests)
    assert not any(request.method == "GET" and is_chunk(request.path) for request in gcs.requests)
    assert not gcs.uploads


@pytest.mark.threads
def test_an_outage_fails_the_copy_and_the_same_command_does_the_rest(tmp_path, gcs):
    values = write_noise(tmp_path / "source.nc")
    command = (tmp_path / "source.nc", TARGET, "--overwrite")
    settings = gcs.gcs_env | NARROW | {"NCREF_RETRY_SECONDS": 0}
    gcs.before = lambda request, reply: request.number > 15 and reply.replace(503)
    assert "503" in refusal(*command, env=settings)
    left = contents(gcs.folder)
    done = sum(map(is_chunk, left))
    assert 0 < done < 40 and not any(map(is_metadata, left))

    gcs.before = None
    gcs.requests.clear()
    assert f"with {done} chunks" in ncref("copy", *command, env=gcs.gcs_env).stderr
    assert sum(map(puts_chunk, gcs.requests)) == 40 - done
    np.testing.assert_array_equal(read_one(gcs.folder)["v"].values, values)


def test_it_refuses_to_resume_with_other_options_or_another_source(tmp_path, gcs):
    source = tmp_path / "source.nc"
    write_noise(source)
    killer = Killer(gcs)
    assert killer.copy(10, puts_chunk, source, TARGET, "--slice=t=0:30", env=gcs.gcs_env | NARROW)
    for options in ["--slice=t=1:31"], ["--slice=t=0:30", "--codec=zstd:1"]:
        assert "with other options" in refusal(source, TARGET, *options, env=gcs.gcs_env)
    values = write_noise(source, seed=1)
    assert "has changed" in refusal(source, TARGET, "--slice=t=0:30", env=gcs.gcs_env)
    copy(source, TARGET, "--slice=t=0:30", "--overwrite", env=gcs.gcs_env)
    np.testing.assert_array_equal(read_one(gcs.folder)["v"].values, values[:30])


@pytest.mark.parametrize("place", ["local", "web", "bucket"])
def test_one_changed_chunk_of_a_zarr_source_is_noticed(tmp_path, gcs, place):
    write_noise(tmp_path / "source.nc")
    folder = gcs.root / "bucket/source.zarr"
    copy(tmp_path / "source.nc", folder, "--codec=none")
    source = {"local": folder, "web": gcs.url(folder), "bucket": "gs://bucket/source.zarr"}[place]
    gcs.token = None
    killer = Killer(gcs)
    assert killer.copy(5, puts_chunk, source, TARGET, env=gcs.gcs_env | NARROW)
    assert killer.copy(5, puts_chunk, source, TARGET, env=gcs.gcs_env | NARROW)
    (folder / "v/c/0/0/0").write_bytes((folder / "v/c/1/0/0").read_bytes())
    assert "has changed" in refusal(source, TARGET, env=gcs.gcs_env)


def test_a_kill_while_the_old_store_is_deleted_leaves_none_of_it_in_the_new(tmp_path, gcs):
    write_noise(tmp_path / "old.nc")
    values = write_noise(tmp_path / "new.nc", seed=1)
    copy(tmp_path / "old.nc", TARGET, env=gcs.gcs_env)
    killer = Killer(gcs)
    command = (tmp_path / "new.nc", TARGET, "--overwrite")
    assert killer.copy(10, lambda r: r.method == "DELETE", *command, env=gcs.gcs_env | NARROW)
    assert not any(map(is_metadata, contents(gcs.folder)))
    assert "deleted an old store" in refusal(*command[:2], env=gcs.gcs_env)
    copy(*command, env=gcs.gcs_env)
    np.testing.assert_array_equal(read_one(gcs.folder)["v"].values, values)


def stopped_local_copy(tmp_path, server, *options):
    """Returns the command that resumes it, which has lost the server at chunk 30 of 40."""
    write_noise(tmp_path / "source.nc", zlib=True)
    _, offset, _ = refs_of(scan(server.url("source.nc"), tmp_path))["v/30.0.0"]
    command = (tmp_path / "set.json", tmp_path / "out", *options)
    server.hook = lambda request, reply: request.range[1] >= offset and reply.replace(403)
    assert "403" in refusal(*command, env=NARROW)
    server.hook = None
    copy(tmp_path / "set.json", tmp_path / "fresh", *options)
    return command


def test_after_a_power_cut_files_newer_than_the_last_sync_are_written_again(tmp_path, server):
    command = stopped_local_copy(tmp_path, server)
    safe, torn = (tmp_path / f"out/v/c/{step}/0/0" for step in (0, 1))
    torn.write_bytes(bytes(torn.stat().st_size))
    os.utime(safe, ns=(1000, 1000))
    (tmp_path / f"out/{MARKER}-0").write_text("2000 the-id-of-an-earlier-boot\n")
    assert "with 1 chunks" in ncref("copy", *command).stderr
    assert safe.stat().st_mtime_ns == 1000
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


def test_a_shard_that_was_cut_short_never_appears(tmp_path, server):
    command = stopped_local_copy(tmp_path, server, "--shards=t=all")
    assert not any(map(is_chunk, contents(tmp_path / "out")))
    ncref("copy", *command)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")

"""ncref info and ncref verify, on ncref's sets and on others'."""

import json
import os
import shutil
import threading

import netCDF4
import numpy as np
import pytest

from support.archive import write_file
from support.commands import ncref
from support.faults import NO_RETRIES
from support.object_store import ObjectStore
from support.scanning import refs_of, scan
from support.sets import hdf5_refs, make_set, write_set


def archive(folder, count=4, **options):
    return [
        write_file(folder / f"{n}.nc", range(3 * n, 3 * n + 3), **options) for n in range(count)
    ]


def joined(folder, *arguments, name="set.json"):
    ncref("scan", *arguments, "-o", folder / name)
    return folder / name


def verify(*arguments, status=0, **options):
    result = ncref("verify", *arguments, check=False, **options)
    assert (result.returncode, result.stderr) == (status, ""), result.stdout
    return result.stdout


def zarr_store(folder, count=3, written=(0, 2)):
    array = {"shape": [2 * count], "chunks": [2], "dtype": "<i2", "fill_value": 0, "order": "C"}
    documents = {
        ".zgroup": {"zarr_format": 2},
        "v/.zarray": array | {"zarr_format": 2, "filters": None, "compressor": None},
    }
    (folder / "v").mkdir(parents=True)
    for key, document in documents.items():
        (folder / key).write_text(json.dumps(document))
    for key in written:
        (folder / f"v/{key}").write_bytes(b"\1\0\2\0")
    return folder


def test_info_counts_without_contacting_a_target(server, tmp_path):
    first, _, third = archive(tmp_path, 3)
    refs = joined(tmp_path, server.url(first), server.url(third), "--allow-gaps")
    server.requests.clear()
    summary = json.loads(ncref("info", refs, "--json").stdout)
    assert server.requests == []
    assert {"name": "time", "length": 6, "unlimited": True} in summary["dimensions"]
    stored = sum(value[2] for value in refs_of(refs).values() if isinstance(value, list))
    assert summary["referenced_bytes"] == stored
    assert summary["variables"][-1] == {
        "name": "tas",
        "type": "float",
        "dimensions": ["time", "lat", "lon"],
        "shape": [6, 3, 4],
        "bytes": 288,
        "segments": [{"shape": [6, 3, 4], "chunk": [1, 2, 4], "codecs": ["shuffle", "zlib"]}],
        "chunks": 12,
        "absent_chunks": 0,
        "inline_chunks": 0,
        "stored_bytes": stored,
    }
    assert summary["targets"][1] == {
        "name": server.url(third),
        "chunks": 6,
        "size": third.stat().st_size,
        "fingerprint": True,
        "checksums": False,
    }


def test_info_for_people(tmp_path):
    [source] = archive(tmp_path, 1)
    refs = hdf5_refs(source, "http://user:hunter2@127.0.0.1/a.nc")
    del refs["tas/1.0.0"]
    refs["lat/.zarray"] = json.loads(refs["lat/.zarray"]) | {"compressor": {"id": "novel"}}
    text = ncref("info", write_set(tmp_path / "set.json", refs)).stdout
    [row] = [line for line in text.splitlines() if line.startswith("tas(time, lat, lon)")]
    assert row.split()[3:11] == ["float", "1x2x4", "shuffle,zlib", "6", "1", "0", "144", "B"]
    assert 'lat cannot be read: the codec "novel"' in text
    assert "targets: 1 (0 with a fingerprint" in text and "hunter2" not in text
    assert "netCDF or HDF5 file" in ncref("info", source).stdout


@pytest.mark.parametrize("is_remote", [False, True])
def test_verify_lists_every_problem(server, tmp_path, is_remote):
    sources = archive(tmp_path, 5)
    refs = joined(tmp_path, *(map(server.url, sources) if is_remote else sources))
    os.utime(sources[0], (1, 1))
    touched, verdict = verify(refs).splitlines()
    assert "0.nc has another size, time or ETag" in touched
    assert verdict == f"{refs}: ok; targets: 5 checked, 5 of them against a fingerprint"
    sources[1].unlink()
    os.truncate(sources[2], 1000)
    with netCDF4.Dataset(sources[3], "a") as file:
        file["tas"].units = "C"
    *problems, verdict = verify(tmp_path / "none.json", refs, status=1).splitlines()
    causes = ["none.json", "0.nc has another", "1.nc", "2.nc is truncated", "3.nc has changed"]
    assert [cause in line for cause, line in zip(causes, problems, strict=True)] == [True] * 5
    assert "3 problems" in verdict


PACKED = [{"dtype": "i2", "attrs": {"scale_factor": scale}} for scale in (0.5, 0.25)]
# How two files are written and joined.
JOINS = {
    "plain": ([{}, {}], []),
    "segments": ([{"chunk": 2}, {"chunk": 2}], []),
    "unpacked": (PACKED, []),
    "classic": ([{"file_format": "NETCDF3_CLASSIC"}] * 2, []),
    "cut": ([{"unlimited": False, "chunk": None}] * 2, ["--join", "time", "--overlap", "first"]),
    "overlap": ([{"chunk": 3}, {"chunk": 3}], ["--overlap", "first"]),
    "ensemble": ([{}, {}], ["--join", "member=a,b"]),
}


@pytest.mark.parametrize("kind", JOINS)
def test_deep_compares_every_referenced_chunk_of_a_join(tmp_path, kind):
    specs, options = JOINS[kind]
    second = 0 if kind == "ensemble" else 300 - ("--overlap" in options)
    sources = [
        write_file(tmp_path / f"{number}.nc", range(start, start + 300), **spec)
        for number, (start, spec) in enumerate(zip([0, second], specs, strict=True))
    ]
    refs = joined(tmp_path, *sources, *options)
    count = sum(isinstance(value, list) for value in refs_of(refs).values())
    assert count > 0 and f" {count} of them compared" in verify("--deep", refs)


def edit(refs, key, **changes):
    refs[key] = json.loads(refs[key]) | changes


def shift(refs):
    refs["tas/0.0.0"] = [refs["tas/0.0.0"][0], refs["tas/0.0.0"][1] + 4, refs["tas/0.0.0"][2]]


FAULTS = {
    "a value reads as": lambda refs: edit(refs, "tas/.zarray", dtype=">f4"),
    "scale_factor": lambda refs: edit(refs, "tas/.zattrs", scale_factor=2.0),
    "_FillValue": lambda refs: edit(refs, "tas/.zarray", fill_value=-1.0),
    "its units are": lambda refs: edit(refs, "time/.zattrs", units="days since 1990-01-01"),
    "its shape is not": lambda refs: edit(refs, "tas/.zarray", chunks=[4, 2, 2]),
    "where the file holds 1": lambda refs: [
        edit(refs, "tas/.zarray", shape=[4, 3, 4]),
        edit(refs, "time/.zarray", shape=[4]),
    ],
    "the file has no chunk": shift,
    "in the set": lambda refs: refs.update({"lat/0": "base64:AAAA"}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_deep_finds_the_faults_of_other_tools(tmp_path, fault):
    source = write_file(tmp_path / "0.nc", range(3), chunk=2, zlib=False, fill_value=-9)
    refs = hdf5_refs(source)
    FAULTS[fault](refs)
    write_set(tmp_path / "set.json", refs)
    verify(tmp_path / "set.json")
    assert fault in verify("--deep", tmp_path / "set.json", status=1)


@pytest.mark.threads
def test_deep_downloads_and_samples(server, tmp_path):
    refs = joined(tmp_path, *map(server.url, archive(tmp_path)))
    (tmp_path / "temporary").mkdir()
    env = {"TMPDIR": tmp_path / "temporary"}
    assert "26 decoded, 24 of them compared" in verify("--deep", refs, env=env)
    assert "13 decoded, 12 of them compared" in verify("--sample", "50%", refs, env=env)
    assert not any((tmp_path / "temporary").iterdir())
    assert ncref("verify", "--sample", "0", refs, check=False).returncode == 2


@pytest.mark.threads
def test_a_sample_of_many_files_downloads_only_those_that_it_draws(server, tmp_path):
    refs = joined(tmp_path, *map(server.url, archive(tmp_path, 40)))
    assert "240 of them compared" in verify("--deep", refs)
    server.requests.clear()
    assert "15 of them compared" in verify("--sample", "6.25", refs)
    downloads = [r for r in server.requests if r.headers["Range"] == f"bytes=0-{(4 << 20) - 1}"]
    assert len({request.path for request in downloads}) == len(downloads) == 15


def test_deep_reads_a_large_chunk_in_slabs(tmp_path):
    with netCDF4.Dataset(tmp_path / "large.nc", "w") as file:
        file.createDimension("y", 3)
        file.createDimension("x", 2_000_000)
        variable = file.createVariable("v", "i2", ("y", "x"))
        variable[:] = np.zeros((3, 2_000_000))
        variable[-1, -1] = 1
    assert "1 of them compared" in verify("--deep", scan(tmp_path / "large.nc", tmp_path))
    refs = refs_of(make_set(tmp_path / "large.nc"))
    edit(refs, "v/.zarray", dtype=">i2")
    assert "reads as 256" in verify("--deep", write_set(tmp_path / "set.json", refs), status=1)


def test_a_zarr_store(tmp_path):
    store = zarr_store(tmp_path / "store.zarr")
    [variable] = json.loads(ncref("info", "--json", store).stdout)["variables"]
    assert variable["chunks"] == 3 and "absent_chunks" not in variable
    assert "absent chunks, which read as fill: 1" in verify("--deep", store)
    (store / "v/2").write_bytes(b"\1")
    assert "v/2" in verify("--deep", store, status=1)


def test_a_deep_check_asks_for_each_chunk_of_a_store_once(tmp_path):
    store = zarr_store(tmp_path / "bucket/store.zarr")
    with ObjectStore(tmp_path) as server:
        command, env = ("--deep", "gs://bucket/store.zarr"), server.gcs_env
        report = verify(*command, env=env)
        assert "read as fill: 1 (v/1)" in report and "2 decoded" in report
        asked = [each.path[-1] for each in server.requests if each.path[-1].isdigit()]
        assert sorted(asked) == ["0", "1", "2"]
        assert "v/1 is missing" in verify(*command, env=env | {"NCREF_STRICT": "on"}, status=1)
        (store / "v/2").write_bytes(b"")
        assert "v/2" in verify(*command, env=env, status=1)


@pytest.mark.threads
def test_a_sample_of_a_store_is_read_side_by_side(tmp_path):
    store = zarr_store(tmp_path / "bucket/store.zarr", 8, range(8))
    together, checked, read = threading.Barrier(4, timeout=60), set(), set()

    def answer_reads_together(request, reply):
        key = request.path.rpartition("/v/")[2]
        if key in checked:
            if key not in read:
                read.add(key)
                together.wait()
            if key in "23":
                reply.replace(200, b"short")
        elif key.isdigit():
            checked.add(key)

    with ObjectStore(tmp_path) as server:
        server.hook = answer_reads_together
        env = server.gcs_env | NO_RETRIES | {"NCREF_READAHEAD": "off"}
        report = verify("--sample", "50", f"gs://bucket/{store.name}", env=env, status=1)
    [bad] = read & set("23")
    assert len(read) == 4 and f"v/{bad} in v/{bad}: " in report and "3 decoded" in report


@pytest.mark.parametrize("is_ours", [True, False])
def test_missing_partitions_are_listed(tmp_path, is_ours):
    store = joined(tmp_path, *archive(tmp_path, 1, names=("pr", "tas")), name="set.parq")
    if not is_ours:
        metadata = json.loads((store / ".zmetadata").read_text())
        del metadata["ncref_partitions"]
        (store / ".zmetadata").write_text(json.dumps(metadata))
    verify("--deep", store)
    for name in ("pr", "tas"):
        shutil.rmtree(store / name)
    if not is_ours:  # an array of one partition may never have been written
        assert "read as fill: 12 (pr/0.0.0 to pr/2.1.0, tas/0.0.0 to" in verify(store)
    result = ncref("verify", store, env={"NCREF_STRICT": "off" if is_ours else "on"}, check=False)
    *problems, _ = result.stdout.splitlines()
    assert result.returncode == 1
    assert [line.split()[3] for line in problems] == ["pr/refs.0.parq", "tas/refs.0.parq"]


def test_kerchunks_sets_of_the_corpus_are_sound(corpus):
    sets = sorted((corpus / "pairs").iterdir())
    assert verify("--deep", *sets).count(": ok;") == len(sets) > 20

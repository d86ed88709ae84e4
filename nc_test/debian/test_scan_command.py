"""The scan verb: its sources, its output and its options."""

import gzip
import json
import os
import shutil
import signal
import stat
import threading
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from support import paths
from support.archive import field, join, refusal, write_file
from support.commands import ncref, run
from support.faults import NO_RETRIES
from support.reading import read_one
from support.scanning import assert_same_dump, refs_of, scan
from support.sets import make_set


@pytest.fixture
def source(tmp_path):
    return write_file(tmp_path / "source.nc", range(3))


def targets(path):
    refs = refs_of(path)
    named = {value[0] for value in refs.values() if isinstance(value, list)}
    assert named == set(json.loads(refs[".zattrs"])["_ncref_targets"])
    return named


def cut(file_format, size):
    def make(path):
        write_file(path, range(3), file_format=file_format)
        os.truncate(path, size % path.stat().st_size)

    return make


def damage_hdf5(path):
    whole = write_file(path, range(3)).read_bytes()
    path.write_bytes(whole.replace(b"TREE", b"XXXX"))


BAD_SOURCES = {
    "classic, cut in its header": (cut("NETCDF3_CLASSIC", 60), "cut short"),
    "classic, cut in its data": (cut("NETCDF3_CLASSIC", -4), "cut short"),
    "HDF5, cut in its header": (cut("NETCDF4", 20), "cut short"),
    "HDF5, cut in its data": (cut("NETCDF4", -4), "cut short"),
    "HDF5, damaged": (damage_hdf5, "libhdf5"),
    "missing": (lambda path: None, ""),
    "folder": (lambda path: path.mkdir(), ""),
    "pipe": (os.mkfifo, ""),
    "empty": (lambda path: path.touch(), "empty"),
    "text": (lambda path: path.write_text("time,tas\n" * 999), "not netCDF"),
    "GRIB": (lambda path: path.write_bytes(b"GRIB\0\0\0\2"), "GRIB"),
    "GRIB behind a heading": (
        lambda path: path.write_bytes(b"\xd3" * 600 + b"GRIB\0\0\0\1"),
        "grib_copy",
    ),
    "NOAA's index": (lambda path: path.write_text("1:0:d=2024010100:TMP:surface:anl:\n"), "index"),
    "ECMWF's index": (lambda path: path.write_text('{"_offset": 0, "_length": 9}\n' * 2), "index"),
    "gzip": (lambda path: path.write_bytes(gzip.compress(b"CDF\1" + bytes(28))), "gzip"),
}


@pytest.mark.parametrize("kind", BAD_SOURCES)
def test_a_bad_source_gives_one_line_and_leaves_the_output(server, source, tmp_path, kind):
    make, cause = BAD_SOURCES[kind]
    make(tmp_path / "bad.nc")
    scan(source, tmp_path, name="joined.json")
    before = sorted(tmp_path.iterdir())
    for name in (tmp_path / "bad.nc", server.url("bad.nc")):
        message = refusal(tmp_path, source, name)
        assert str(name) in message
        assert cause in message.replace(str(name), "")
        if kind.endswith("cut in its data"):
            size = (tmp_path / "bad.nc").stat().st_size
            assert f"has {size} bytes, but should have at least {size + 4}; it may" in message
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize("suffix", [".json", ".refs", ".json.gz", ".json.zst"])
def test_forms(source, tmp_path, suffix):
    refs = scan(source, tmp_path, name=f"set{suffix}")
    assert_same_dump(source, refs)
    unpack = {".gz": ["gzip", "-dc"], ".zst": ["zstd", "-dc"]}.get(refs.suffix, ["cat"])
    keys = list(json.loads(run(*unpack, refs).stdout)["refs"])
    chunks = [key for key in keys if ".z" not in key]
    assert keys[-len(chunks) :] == chunks
    assert chunks[-6:] == [f"tas/{time}.{row}.0" for time in range(3) for row in range(2)]


def test_it_replaces_only_a_set(source, tmp_path):
    (tmp_path / "settings.json").write_text('{"colour": "red"}')
    (tmp_path / "folder").mkdir()
    whole = source.read_bytes()
    for name in (source.name, "settings.json", "folder", "nowhere/set.json"):
        result = ncref("scan", source, "-o", tmp_path / name, check=False)
        assert result.returncode == 1 and name in result.stderr
    assert source.read_bytes() == whole
    assert (tmp_path / "settings.json").read_text() == '{"colour": "red"}'

    published = make_set(source)
    published.chmod(0o640)
    (tmp_path / "link.json").symlink_to(published)
    assert scan(source, tmp_path, name="link.json").is_symlink()
    assert targets(published) == {str(source)}
    assert stat.S_IMODE(published.stat().st_mode) == 0o640


def test_a_full_disk_leaves_the_old_set(source, tmp_path):
    refs = scan(source, tmp_path)
    before = (refs.read_bytes(), sorted(tmp_path.iterdir()))
    limited = ("sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh")
    result = run(*limited, paths.NCREF, "scan", source, "-o", refs, check=False)
    assert result.returncode == 1 and "cannot write" in result.stderr
    assert (refs.read_bytes(), sorted(tmp_path.iterdir())) == before


def test_local_targets_are_absolute_unless_relative(tmp_path):
    for folder in ("old/data", "old/sets"):
        (tmp_path / folder).mkdir(parents=True)
    name = 'a "b" {{c}} é%20.nc'
    source = write_file(tmp_path / "source.nc", range(3)).rename(tmp_path / "old/data" / name)
    ncref("scan", f"data/{name}", "-o", "sets/absolute.json", cwd=tmp_path / "old")
    assert targets(tmp_path / "old/sets/absolute.json") == {str(source)}
    ncref("scan", f"data/{name}", "-o", "sets/set.json", "--relative", cwd=tmp_path / "old")
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert targets(tmp_path / "new/sets/set.json") == {f"../data/{name}"}
    assert_array_equal(read_one(tmp_path / "new/sets/set.json")["tas"].values, field(range(3)))


def test_remap_publishes_what_was_scanned_here(server, source, tmp_path):
    ncref("scan", source.name, "-o", "set.json", "--remap", f"./={server.origin}/", cwd=tmp_path)
    assert targets(tmp_path / "set.json") == {server.url(source)}
    assert server.requests == []
    assert_same_dump(source, tmp_path / "set.json")
    assert "no source starts" in refusal(tmp_path, source, "--remap", "/typo/=/x/", status=2)


def test_remap_means_the_same_as_the_setting(tmp_path, source):
    for folder in ["year=2020", "a,b"]:
        (tmp_path / folder).mkdir()
        here = shutil.copy(source, tmp_path / folder)
        rules = f"{tmp_path}/=/wrong/,{tmp_path}/{folder}/={tmp_path}/"
        ncref("scan", here, "--remap", rules, "-o", tmp_path / "published.json")
        assert targets(tmp_path / "published.json") == {str(source)}
        ncref("scan", here, "-o", tmp_path / "set.json")
        (tmp_path / folder / source.name).unlink()
        ncref("verify", "--deep", tmp_path / "set.json", env={"NCREF_REMAP": rules})


def test_remap_moves_the_targets_of_a_set_once(server, tmp_path, source):
    (tmp_path / "mirror").mkdir()
    shutil.copy(source, tmp_path / "mirror")
    moved = make_set(source, server.url(source))
    join(tmp_path, moved, "--remap", f"{server.origin}/={server.origin}/mirror/")
    assert refs_of(tmp_path / "joined.json")["tas/0.0.0"][0] == server.url(f"mirror/{source.name}")


def test_remap_finds_the_moved_targets_of_a_set(server, source, tmp_path):
    moved = make_set(source, "bucket/source.nc")
    variables, _ = join(tmp_path, moved, "--remap", f"bucket/={server.origin}/")
    assert_array_equal(variables["tas"].values, field(range(3)))
    assert refs_of(tmp_path / "joined.json")["tas/0.0.0"][0] == server.url(source)


def test_secrets_reach_the_server_but_not_the_set(server, source, tmp_path):
    url = server.url(source).replace("//", "//user:hunter2@") + "?X-Amz-Signature=hunter3"
    refs = scan(url, tmp_path)
    assert "hunter3" in server.requests[0].target
    assert "hunter" not in refs.read_text()
    assert targets(refs) == {server.url(source)}
    assert "hunter" not in refusal(tmp_path, url.replace("source", "missing"))

    # This one may name the object, so it cannot be stripped.
    url = server.url(source) + "?v=1&accessKey=hunter4"
    for options in [], ["--append"], ["--keep-query", "v"]:
        message = refusal(tmp_path, url, *options, status=2)
        assert "--keep-query accessKey" in message and "hunter" not in message
    assert targets(scan(url, tmp_path, "--keep-query", "accessKey")) == {url}

    # What counts is the targets, and not the name of a set that is converted.
    (server.root / "keyed.json").write_text(
        refs.read_text().replace("_ncref_options", "_ncref_old")
    )
    assert "--keep-query accessKey" in refusal(tmp_path, server.url("keyed.json"), status=2)
    plain = scan(server.url(source), server.root, name="plain.json")
    assert targets(scan(server.url(plain) + "?key=hunter5", tmp_path)) == {server.url(source)}


def test_a_list_as_editors_save_it(tmp_path):
    first, second = (write_file(tmp_path / f"day {day}.nc", [day]) for day in range(2))
    (tmp_path / "list").write_bytes(f"\ufeff{first}\r\n\r\n# a remark\r  {second} ".encode())
    variables, _ = join(tmp_path, "--from", tmp_path / "list")
    assert_array_equal(variables["tas"].values, field(range(2)))
    ncref("scan", "--from", "-", "-o", tmp_path / "set.json", input=f"{second}\n")
    assert targets(tmp_path / "set.json") == {str(second)}
    (tmp_path / "list").write_text("\n")
    assert "names no sources" in refusal(tmp_path, "--from", tmp_path / "list")


@pytest.mark.parametrize("arguments", [[], ["a.nc", "--overlap", "both"], ["a.nc", "--remap", "x"]])
def test_wrong_usage(tmp_path, arguments):
    refusal(tmp_path, *arguments, status=2)


@pytest.mark.threads
@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_remote_files_are_in_flight_together_and_cost_one_request(server, tmp_path, file_format):
    days = range(24)
    sources = [write_file(tmp_path / f"{day}.nc", [day], file_format=file_format) for day in days]
    together = threading.Barrier(len(sources), timeout=60)
    server.hook = lambda request, _: request.number < len(sources) and together.wait()
    env = NO_RETRIES | {"NCREF_THREADS": 2}
    ncref("scan", *map(server.url, sources), "-o", tmp_path / "set.json", env=env)
    assert len(server.requests) == len(sources)
    assert_array_equal(read_one(tmp_path / "set.json")["tas"].values, field(days))


def test_a_file_that_is_replaced_during_its_scan(server, tmp_path):
    days = range(8000)
    source = write_file(tmp_path / "long.nc", days, names="ab", file_format="NETCDF3_CLASSIC")
    server.hook = lambda *_: os.utime(source, (1, 1))
    assert "long.nc" in refusal(tmp_path, server.url(source))


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC", "set"])
def test_a_dropped_name_that_matches_nothing_is_reported(tmp_path, kind):
    options = {} if kind == "set" else {"file_format": kind}
    source = write_file(tmp_path / "a.nc", range(3), ("tas", "pr", "ps"), **options)
    source = scan(source, tmp_path) if kind == "set" else source
    found, said = join(tmp_path, source, "--drop", "pr,tass, /ps")
    assert sorted(found) == ["lat", "tas", "time"]
    assert said == 'ncref: --drop: no source that was read has a variable "tass"\n'
    assert "_ncref_dropped" not in (tmp_path / "joined.json").read_text()
    said = ncref("copy", source, tmp_path / "copy.zarr", "--drop", "pr,tass, /ps").stderr
    assert said.count("--drop") == 1 and '"tass"' in said
    assert "_ncref_dropped" not in run("grep", "-rh", "", tmp_path / "copy.zarr").stdout


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        (signal.SIGKILL, "when memory runs out"),
        (signal.SIGTERM, "ended from outside: Terminated"),
        (signal.SIGILL, "the file may be damaged"),
    ],
)
def test_a_worker_that_dies_gives_its_cause_and_leaves_the_output(
    server, source, tmp_path, cause, words
):
    """A worker is a child of the command, and waits while the command fetches for it."""
    large = write_file(tmp_path / "large.nc", range(3000), zlib=False)
    scan(source, tmp_path, name="joined.json")
    killed = []

    def kill_workers(request, reply):
        is_for_worker = request.number > 0
        for command in children(os.getpid()) if is_for_worker else []:
            if server.url(large).encode() in Path(f"/proc/{command}/cmdline").read_bytes():
                for worker in children(command):
                    os.kill(worker, cause)
                    killed.append(worker)

    server.hook = kill_workers
    message = refusal(tmp_path, server.url(large))
    assert killed and server.url(large) in message and words in message
    assert ("damaged" in message) == (cause == signal.SIGILL)

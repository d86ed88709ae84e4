"""With CACHE_DISK, processes share the remote chunks of the version that the server shows now."""

import itertools
import os
import random
import resource
import select
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from support import environment, paths
from support.commands import ncref, wait_until, with_driver
from support.copying import write_noise
from support.faults import NO_RETRIES
from support.object_store import ObjectStore
from support.playback import field, play
from support.session import Session
from support.sets import array_refs, write_set

pytestmark = pytest.mark.threads

SHAPE, CHUNK = (24, 64, 128), (1, 64, 128)
WHOLE = [("v", slice(None))]
STEPS = [("v", step) for step in range(SHAPE[0])]
DAY = 86400
PROBE_BYTES = 256


def make_old(path, age=DAY):
    """Nothing is kept of a file that was only just written."""
    for file in [path, *path.rglob("*")]:
        os.utime(file, (time.time() - age,) * 2)


class Site:
    """A server, a source on it with the variable `v`, and a cache of its own."""

    def __init__(self, folder, server):
        self.folder, self.server, self.cache = folder, server, folder / "cache"
        self.env = server.gcs_env | {"NCREF_CACHE_DIR": self.cache, "NCREF_CACHE_DISK": "64M"}
        self.file = folder / "lab/data.nc"
        self.store = folder / "lab/data.zarr"
        self.name = self.values = None
        self._runs = itertools.count()

    def new_output(self):
        return self.folder / f"{next(self._runs)}.values"

    def read(self, steps=WHOLE, env=None, **settings):
        """Checks every value, and returns the bytes that the server sent meanwhile."""
        env = self.env | {f"NCREF_{name}": value for name, value in settings.items()} | (env or {})
        before = self.server.bytes_sent
        [self.last] = play(self.name, {"v": self.values}, steps, env, self.new_output())
        return self.server.bytes_sent - before

    def is_cached(self, steps=WHOLE, **options):
        return self.read(steps, **options) < 0.02 * self.values.nbytes

    def cache_bytes(self):
        return sum(file.stat().st_size for file in self.cache.iterdir())

    def scan(self, source, *options, name="set.json"):
        self.name = self.folder / name
        ncref("scan", source, *options, "-o", self.name, env=self.server.gcs_env)


@pytest.fixture
def site(tmp_path):
    (tmp_path / "lab").mkdir()
    with ObjectStore(tmp_path) as server:
        yield Site(tmp_path, server)


def foreign_set(site, seed=0):
    """It has no fingerprint, so it reads whatever the file holds now."""
    site.values = field(*SHAPE, seed=seed)
    site.file.unlink(missing_ok=True)
    refs = array_refs("v", site.values, "tyx", CHUNK, site.file, site.server.url(site.file))
    site.name = write_set(site.folder / "set.json", refs)
    make_old(site.file, DAY - seed)


def uploaded_set(site, *options, name="set.json"):
    """The file's version is not the one that was scanned, so its fingerprint has to be checked."""
    site.values = write_noise(site.file, SHAPE, CHUNK, zlib=True)
    remap = f"{site.folder}/={site.server.url()}"
    site.scan(site.file, "--remap", remap, *options, name=name)
    make_old(site.file)


def classic_set(site):
    """Its values are read in pieces, and have their bytes swapped where they lie."""
    site.values = field(*SHAPE)
    with netCDF4.Dataset(site.file, "w", format="NETCDF3_CLASSIC") as file:
        dims = [file.createDimension(*each) for each in zip("tyx", SHAPE, strict=True)]
        file.createVariable("v", "f4", dims)[:] = site.values
    make_old(site.file)
    site.scan(site.server.url(site.file))


def parquet_set(site):
    uploaded_set(site, name="lab/set.parq")
    make_old(site.name)
    site.name = site.server.url(site.name)


def web_store(site, seed=0, shape=SHAPE):
    site.values = field(*shape, seed=seed)
    root = zarr.open_group(str(site.store), mode="w")
    root.array("v", site.values, chunks=CHUNK).attrs["_ARRAY_DIMENSIONS"] = list("tyx")
    zarr.consolidate_metadata(str(site.store))
    make_old(site.store, DAY - seed)
    site.name = site.server.url(site.store)


def bucket_store(site, seed=0):
    web_store(site, seed)
    site.name = "gs://lab/data.zarr"


def sharded_store(site, seed=0):
    site.values = write_noise(site.file, SHAPE, CHUNK, seed)
    shutil.rmtree(site.store, ignore_errors=True)
    ncref("copy", site.file, site.store, "--shards", "t=8")
    make_old(site.store, DAY - seed)
    site.name = site.server.url(site.store)


def set_of_a_store(site):
    """Every run checks the sample of 48 kB that vouches for the array."""
    web_store(site, shape=(128, *SHAPE[1:]))
    site.scan(site.name)


CHANGEABLE = [foreign_set, web_store, bucket_store, sharded_store]


@pytest.mark.parametrize(
    "make", [*CHANGEABLE, uploaded_set, classic_set, parquet_set, set_of_a_store]
)
def test_a_second_run_fetches_next_to_nothing(site, make):
    make(site)
    assert not site.is_cached()
    assert site.is_cached()
    assert site.is_cached(STEPS[::-1], THREADS=1)  # which merges other requests
    assert site.last.stderr == ""


def plain_file(site, steps, seed):
    site.values = write_noise(site.file, (steps, *SHAPE[1:]), CHUNK, seed=seed)
    make_old(site.file, DAY - seed)


@pytest.mark.parametrize("steps", [2, 24], ids=["within the head", "longer"])
@pytest.mark.parametrize("name", ["data.nc", "d*.nc"])
def test_a_second_run_on_plain_files_fetches_next_to_nothing(site, name, steps):
    site.name = f"gs://lab/{name}"
    for seed, length in enumerate([steps, steps, 1]):  # the last ends before the kept bytes do
        plain_file(site, length, seed)
        assert site.read() >= site.values.nbytes
        assert site.is_cached()


def test_a_small_plain_file_that_is_replaced_under_the_same_etag_is_read_anew(site):
    headers = {"ETag": '"time-size"', "Last-Modified": "Sun, 09 Sep 2001 01:46:40 GMT"}
    site.server.hook = lambda _, reply: reply.headers.update(headers)
    site.name = site.server.url(site.file)
    for seed in range(2):
        plain_file(site, 2, seed)
        assert not site.is_cached() and site.is_cached()


@pytest.mark.parametrize("make", [foreign_set, uploaded_set])
def test_a_target_is_validated_by_one_request(site, make):
    make(site)
    site.read(STEPS)
    assert site.read(STEPS) == PROBE_BYTES


@pytest.mark.parametrize("make", [foreign_set, sharded_store])
def test_a_second_run_does_not_read_ahead_beyond_the_first(site, make):
    make(site)
    site.read(STEPS[:7], READAHEAD="off")
    assert site.is_cached(STEPS[:7])
    site.read(STEPS)
    assert site.last.ahead > 0


def test_only_what_is_missing_is_fetched(site):
    foreign_set(site)
    site.read(STEPS[::3], READAHEAD="off")
    assert site.read() == site.values.nbytes * 2 // 3 + PROBE_BYTES


@pytest.mark.parametrize("settings", [{"CACHE_DISK": None}, {"CACHE_DIR": "none"}])
def test_nothing_is_written_unless_asked_for(site, settings):
    foreign_set(site)
    home = site.folder / "home"
    for _ in range(2):
        assert site.read(env={"HOME": home}, **settings) == site.values.nbytes
    assert not site.cache.exists() and not home.exists()


@pytest.mark.parametrize(
    ("env", "place"),
    [
        ({}, "home/.cache/ncref"),
        ({"XDG_CACHE_HOME": "{}/xdg"}, "xdg/ncref"),
        ({"XDG_CACHE_HOME": "relative"}, "home/.cache/ncref"),
        ({"NCREF_CACHE_DIR": "~/a b"}, "home/a b"),
        ({"NCREF_CACHE_DIR": "near"}, "near"),
    ],
)
def test_where_the_cache_is(tmp_path, env, place):
    env = {name: value.format(tmp_path) for name, value in env.items()}
    shown = ncref("cache", env={"HOME": tmp_path / "home"} | env, cwd=tmp_path).stdout
    assert shown.startswith(f"folder  {tmp_path / place}\n")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("make", CHANGEABLE)
def test_a_changed_file_is_fetched_anew(site, make):
    for seed in range(2):
        make(site, seed)
        assert not site.is_cached()
        assert site.is_cached()


def test_a_file_that_is_replaced_under_the_same_etag_is_an_error(site):
    headers = {"ETag": '"time-size"', "Last-Modified": "Sun, 09 Sep 2001 01:46:40 GMT"}
    site.server.hook = lambda _, reply: reply.headers.update(headers)
    foreign_set(site)
    site.read()
    foreign_set(site, seed=1)
    with Session(site.name, site.env) as session:
        assert session.read("v", 3) is None and session.read("v", 4) is None
        assert "run ncref cache --clear" in session.complaints
    ncref("cache", "--clear", env=site.env)
    site.read()


def test_a_file_that_no_longer_fits_its_set_is_an_error(site):
    uploaded_set(site)
    site.read()
    write_noise(site.file, SHAPE, CHUNK, seed=1, zlib=True)
    make_old(site.file)
    with Session(site.name, site.env) as session:
        assert session.read("v") is None
        assert "since it was scanned" in session.complaints


def test_chunks_that_one_set_has_kept_do_not_evade_the_checksums_of_another(site):
    foreign_set(site)
    loose = site.name
    site.scan(loose, "--checksums", name="strict.json")
    strict, site.name = site.name, loose
    site.values[5, 20, 7] += 1
    site.file.write_bytes(site.values.tobytes())
    make_old(site.file, DAY / 2)
    site.read()
    with Session(strict, site.env) as session:
        assert session.read("v", 5) is None
        assert "since it was scanned" in session.complaints


def test_a_file_that_changes_while_it_is_open_gives_no_new_values(site):
    foreign_set(site)
    with Session(site.name, site.env | {"NCREF_READAHEAD": "off"}) as session:
        assert_array_equal(session.read("v", 0), site.values[0])
        foreign_set(site, seed=1)
        site.read()
        assert session.read("v", 1) is None
        assert "changed while it was open" in session.complaints


def test_a_store_that_is_swapped_while_it_is_open_gives_no_new_values(site):
    """The cache has the chunks of the store that the server shows, but that was not opened."""
    web_store(site)
    with Session(site.name, site.env | {"NCREF_READAHEAD": "off"}) as session:
        assert_array_equal(session.read("v", 0), site.values[0])
        web_store(site, seed=1)
        site.read()
        assert session.read("v", 1) is None
        assert "open it again" in session.complaints


def test_a_chunk_that_was_deleted_reads_as_absent(site):
    web_store(site)
    site.read()
    (site.store / "v/3.0.0").unlink()
    site.values[3] = 0
    assert site.is_cached()


def test_whoever_is_denied_the_file_gets_nothing_from_the_cache(site):
    site.server.token = site.env["GCS_OAUTH_TOKEN"] = "the-token"
    foreign_set(site)
    site.name.write_text(site.name.read_text().replace(site.server.url(), "gs://"))
    site.read()
    assert site.is_cached()
    with Session(site.name, site.env | {"GCS_OAUTH_TOKEN": "another"}) as session:
        assert session.read("v") is None
        assert "403" in session.complaints


def test_a_new_signature_finds_the_entries_and_is_not_stored(site):
    foreign_set(site)
    text = site.name.read_text()
    for signature, is_cached in [("first-secret", False), ("second-secret", True)]:
        site.name.write_text(text.replace("data.nc", f"data.nc?X-Amz-Signature={signature}"))
        assert site.is_cached() == is_cached
    for file in site.cache.iterdir():
        assert b"secret" not in file.read_bytes() and b"data.nc" not in file.read_bytes()
        assert file.stat().st_mode & 0o777 == 0o600
    assert site.cache.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "headers",
    [
        {"ETag": None, "Last-Modified": None},
        {"ETag": None},
        {"ETag": 'W/"weak"'},
        {"ETag": '"of-this-second"', "Last-Modified": "now"},
    ],
    ids=["none", "time", "weak", "fresh"],
)
def test_nothing_is_kept_of_a_file_that_could_change_unseen(site, headers):
    now = site.server.now()
    site.server.now = lambda: now
    shown = {name: formatdate(now, usegmt=True) for name in headers if headers[name] == "now"}
    site.server.hook = lambda _, reply: reply.headers.update(headers | shown)
    for seed in range(2):
        foreign_set(site, seed)
        assert not site.is_cached()
    assert site.cache_bytes() == 0


def test_verify_does_not_use_the_cache(site):
    uploaded_set(site)
    ncref("verify", "--deep", site.name, env=site.env)
    assert not site.cache.exists()


def assert_works_again(site):
    foreign_set(site, seed=1)
    site.read()
    assert site.is_cached()


def flip_bytes(data, rng):
    for position in rng.sample(range(len(data)), len(data) // 50):
        data[position] ^= 1 << rng.randrange(8)
    return data


DAMAGE = {
    "flipped": flip_bytes,
    "cut": lambda data, _: data[: len(data) // 4],
    "noise": lambda data, rng: rng.randbytes(len(data)),
    "shifted": lambda data, _: data[16:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("part", ["index", "data"])
def test_damaged_entries_are_fetched_again(site, part, damage):
    foreign_set(site)
    site.read()
    [file] = site.cache.glob(f"*{part}")
    file.write_bytes(DAMAGE[damage](bytearray(file.read_bytes()), random.Random(0)))
    assert not site.is_cached()
    assert_works_again(site)


def test_the_cache_keeps_the_newest_within_its_size(site):
    foreign_set(site)
    site.read()
    site.read(STEPS, CACHE_DISK="300K", READAHEAD="off")
    assert 250_000 < site.cache_bytes() <= 300 * 1024
    assert site.is_cached(STEPS[-6:], CACHE_DISK="300K")
    assert site.is_cached(STEPS[-6:], CACHE_DISK="20G")
    for size in [10_000, 1]:
        site.read(CACHE_DISK=size)
    assert site.cache_bytes() <= 10_000


def with_faults(**faults):
    return environment.preloading("file_faults.so") | faults


@pytest.mark.parametrize("room", [0, 100, 300_000])
def test_a_full_disk_fails_no_read(site, room):
    foreign_set(site)
    full = with_faults(FULL_AT=room)
    site.read(STEPS, full, READAHEAD="off")
    assert site.is_cached(STEPS[-2:], env=full) == (room == 300_000)
    assert not site.is_cached()
    assert_works_again(site)


def test_a_limit_on_the_size_of_files_kills_no_program(site):
    foreign_set(site)
    limit = 600_000  # ThreadSanitizer writes a file of 512 kB
    result = with_driver(
        paths.built("play_reads"),
        site.name,
        "/dev/null",
        input="read v 0 24 0 64 0 128\n",
        env=site.env,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert result.stdout == "" and 0 < site.cache_bytes() <= limit


def test_a_read_only_cache_fails_no_read(site):
    foreign_set(site)
    read_only = with_faults(READ_ONLY=site.cache)
    site.read(env=read_only)
    assert site.last.stderr.count("going on without the disk cache") == 1
    assert not site.cache.exists()
    site.read(STEPS[:12], READAHEAD="off")
    for _ in range(2):
        assert site.read(env=read_only) == site.values.nbytes // 2 + PROBE_BYTES


def test_a_folder_that_others_can_write_to_is_not_used(site):
    foreign_set(site)
    site.read()
    site.cache.chmod(0o770)
    assert not site.is_cached()
    assert "others can write to it" in site.last.stderr
    result = ncref("cache", "--clear", env=site.env, check=False)
    assert result.returncode == 1 and "others can write to it" in result.stderr


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_in_place_of_a_file_is_left_alone(site, link):
    foreign_set(site)
    site.cache.mkdir(0o700)
    thesis = site.folder / "thesis"
    thesis.write_text("mine")
    thesis.chmod(0o600)
    link(site.cache / "chunks.ncref-data", thesis)
    site.read()
    ncref("cache", "--clear", env=site.env)
    assert thesis.read_text() == (site.cache / "chunks.ncref-data").read_text() == "mine"


def test_the_command_shows_the_cache_and_clears_nothing_else(site):
    foreign_set(site)
    site.read()
    shown = ncref("cache", env=site.env).stdout.splitlines()
    assert shown[1:] == [
        "scans   0 B of 268.4 MB",
        f"chunks  {site.cache_bytes() / 1000:.1f} kB of 67.1 MB",
    ]
    (site.cache / "chunks").mkdir()
    for name in ["chunks/0.0", "notes.txt"]:
        (site.cache / name).write_text("mine")
    assert "kB deleted" in ncref("cache", "--clear", env=site.env).stdout
    assert sorted(file.name for file in site.cache.rglob("*")) == ["0.0", "chunks", "notes.txt"]
    assert not site.is_cached()


@pytest.mark.parametrize("make", [foreign_set, web_store, sharded_store])
@pytest.mark.parametrize("steps", [WHOLE, STEPS], ids=["whole", "steps"])
def test_processes_fetch_a_chunk_once_between_them(site, make, steps):
    make(site)
    alone = site.read(steps, CACHE_DISK=0)
    site.server.hook = lambda request, reply: setattr(reply, "delay", 0.1 * (len(reply.body) > 999))
    before = site.server.bytes_sent
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: site.read(steps, THREADS=1), range(6)))
    assert site.server.bytes_sent - before < 1.1 * alone


def test_processes_do_not_take_turns_at_what_cannot_be_kept(site):
    """After the first, the server answers only once the other three all ask."""
    foreign_set(site)
    together = threading.Barrier(3, timeout=30)

    def has_tried_a_claim(session):
        return "ncref-claims" in Path(f"/proc/{session.process.pid}/maps").read_text()

    def hook(request, reply):
        reply.headers["ETag"] = None
        if request.number == 0:
            wait_until(lambda: all(map(has_tried_a_claim, sessions)))
            reply.delay = 0.2
        else:
            together.wait()

    site.server.hook = hook
    sessions = [Session(site.name, site.env | NO_RETRIES) for _ in range(4)]
    assert not any(map(has_tried_a_claim, sessions))
    with ThreadPoolExecutor(4) as pool:
        for values in pool.map(lambda session: session.read("v", 0), sessions):
            assert_array_equal(values, site.values[0])
    for session in sessions:
        session.__exit__()
    assert not together.broken


def start_reads(name, output, calls, env):
    variables = os.environ | environment.sanitizer_variables(check_leaks=False) | env
    process = subprocess.Popen(
        [paths.NCREF, "run", paths.built("play_reads"), name, output],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env={name: str(value) for name, value in variables.items() if value is not None},
        text=True,
    )
    process.stdin.write(calls)
    process.stdin.close()
    return process


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP])
def test_a_process_that_never_gets_its_chunk_blocks_no_other(site, stop):
    foreign_set(site)
    has_asked = threading.Event()

    def hang_once(request, reply):
        reply.delay = 1000 * (request.number == 0)
        has_asked.set()

    site.server.hook = hang_once
    with start_reads(site.name, "/dev/null", "read v 0 1 0 64 0 128\n", site.env) as first:
        try:
            assert has_asked.wait(60)
            first.send_signal(stop)
            site.read(STEPS[:1])
        finally:
            first.kill()
    assert site.is_cached(STEPS[:1])


class ChangingFiles:
    """Each value tells its file, its place there, and the file's version."""

    COUNT, ROWS, WIDTH = 3, 32, 1024

    def __init__(self, site):
        self.paths = [site.folder / f"lab/{number}.bin" for number in range(self.COUNT)]
        self.versions = [0] * self.COUNT
        self.began = time.time()
        refs = {}
        for number, path in enumerate(self.paths):
            values, url = self.values(number, 0), site.server.url(path)
            refs |= array_refs(f"v{number}", values, "tx", (1, self.WIDTH), path, url)
            self.change(number)
        self.set = write_set(site.folder / "set.json", refs)

    def values(self, number, version):
        places = np.arange(self.ROWS * self.WIDTH, dtype="f8").reshape(self.ROWS, self.WIDTH)
        return version * 1e7 + number * 1e6 + places

    def change(self, number):
        version = self.versions[number] + 1
        draft = self.paths[number].with_suffix(".new")
        draft.write_bytes(self.values(number, version).tobytes())
        os.utime(draft, (self.began - DAY + version,) * 2)
        draft.replace(self.paths[number])
        self.versions[number] = version

    def check(self, output, plan, versions_at_start):
        """Reads that failed, or came after the kill, left nothing. Returns how many did not."""
        values = np.fromfile(output)
        rows = values[: len(values) // self.WIDTH * self.WIDTH].reshape(-1, self.WIDTH)
        asked, seen = iter(plan), {}
        for row in rows:
            version, rest = divmod(int(row[0]), 10**7)
            number, step = rest // 10**6, rest % 10**6 // self.WIDTH
            assert (number, step) in asked
            assert seen.setdefault(number, version) == version >= versions_at_start[number]
            assert_array_equal(row, self.values(number, version)[step])
        return len(rows)


@pytest.mark.in_memory
def test_32_processes_that_are_killed_while_files_change_get_no_wrong_value(site):
    files, limit, changing = ChangingFiles(site), 512 * 1024, threading.Lock()
    env = site.env | {"NCREF_CACHE_DISK": limit, "NCREF_CACHE_TOTAL": "256K"}

    def run(seed):
        rng, output, versions = random.Random(seed), site.new_output(), list(files.versions)
        loops = [(rng.randrange(files.COUNT), rng.randrange(files.ROWS - 8)) for _ in range(8)]
        plan = [(number, first + step) for number, first in loops for step in range(8)]
        calls = "".join(f"read v{number} {step} 1 0 {files.WIDTH}\n" for number, step in plan)
        fatal_bytes = rng.randrange(1, len(plan)) * files.WIDTH * 8
        output.touch()
        with start_reads(files.set, output, calls, env) as process:
            while output.stat().st_size < fatal_bytes:
                if select.select([process.stderr], [], [], 0.02)[0]:
                    break  # it has ended, or has met a change and will go on meeting it
            process.kill()
            complaints = process.stderr.read()
        assert process.returncode in (0, -signal.SIGKILL), complaints
        assert all("changed while it was open" in line for line in complaints.splitlines())
        assert site.cache_bytes() <= limit
        if rng.random() < 0.1:
            with changing:
                files.change(rng.randrange(files.COUNT))
        return files.check(output, plan, versions), process.returncode != 0

    site.cache.mkdir(0o700)
    with ThreadPoolExecutor(32) as pool:
        rows, kills = np.sum(list(pool.map(run, range(64))), axis=0)
    ranges = filter(None, (request.range for request in site.server.requests))
    probes = [first for first, last in ranges if last - first + 1 == PROBE_BYTES]
    assert kills > 0 and rows > 500 and len(probes) > 32

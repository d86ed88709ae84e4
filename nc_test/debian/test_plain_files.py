"""A plain netCDF or HDF5 file opens by its URL, with no set."""

import json
import os
import signal
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest

from support import dap, paths, plain_dumps, samples
from support.client_checks import dumped_data, file_values
from support.commands import loading_driver, making_calls, ncref, run, wait_until, with_driver
from support.faults import NO_RETRIES
from support.object_store import ObjectStore
from support.reading import read_all, read_one
from support.scanning import assert_same_values, h5py_values
from support.server import etag_of

HEAD_BYTES = 512 * 1024
FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC"]


def python(text, *arguments, **options):
    program = "import sys, os, netCDF4, numpy as np\n" + text
    return with_driver(sys.executable, "-c", program, *arguments, **options)


def write_large(path, file_format="NETCDF4", offset=0):
    """Its last values lie far past the first request."""
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.createDimension("time", None)
        file.createDimension("x", 4096)
        file.createVariable("v", "i4", ("time", "x"))[:] = offset + np.arange(300 * 4096).reshape(
            -1, 4096
        )
        if file_format == "NETCDF4":
            file.createVariable("names", str, "time")[:] = np.array([f"{offset}"] * 300, object)
    return path


# What a program sees


@pytest.mark.parametrize("collection", plain_dumps.COLLECTIONS)
def test_real_files_have_the_same_dump(collection):
    plain_dumps.assert_same_dumps("ncdump", collection)


@pytest.mark.parametrize("file_format", [*FORMATS, "NETCDF4"])
@pytest.mark.parametrize("name", ["file.nc", "no_suffix"])
def test_every_format_is_shown_and_copied_as_itself(server, file_format, name):
    path = samples.write_climate(server.root / name, file_format=file_format)
    for url in (server.url(path), f"file://{path}"):
        for options in ([], ["-k"], ["-K"]):
            dump = ("ncdump", "-n", "file", *options)
            assert with_driver(*dump, url).stdout == run(*dump, path).stdout
    run("nccopy", path, server.root / "expected.nc")
    with_driver("nccopy", server.url(path), server.root / "actual.nc")
    special = ["-s"] * (file_format != "NETCDF3_64BIT_DATA")  # where netCDF-C fails on it
    expected, actual = (
        run("ncdump", *special, "-n", "copy", server.root / f"{each}.nc").stdout
        for each in ("expected", "actual")
    )
    assert actual == expected


@pytest.mark.parametrize("seed", range(4))
def test_random_files_read_as_on_disk(server, seed):
    path = samples.write_random(server.root / "random.nc", seed)
    [expected], _ = read_all(path, with_ncref=False)
    values = {name: variable.values for name, variable in expected.items()}
    assert_same_values(read_one(server.url(path)), values)


def write_every_storage(path, **options):
    numbers = np.random.default_rng(0).integers(0, 1 << 30, (90, 70), "i4")
    with h5py.File(path, "w", **options) as file:
        file["padding"] = np.zeros(HEAD_BYTES, "u1")
        file.create_dataset("deep", data=numbers, chunks=(1, 1))
        file.create_dataset("edges", data=numbers.astype(">i4"), chunks=(7, 8), compression="gzip")
        file.create_dataset("growing", data=numbers, chunks=(4, 9), maxshape=(None, 70))
        file.create_dataset("both", data=numbers, chunks=(4, 9), maxshape=(None, None))
        file.create_dataset("single", data=numbers, chunks=numbers.shape, fletcher32=True)
        file.create_dataset("unwritten", (5, 5), "i4", chunks=(2, 2), fillvalue=7)
        sparse = file.create_dataset("sparse", (900, 700), "i2", chunks=(3, 7), fillvalue=-1)
        sparse[100:800:5, 200:500:50] = 3
        shrunk = file.create_dataset("shrunk", data=numbers, chunks=(2, 3), maxshape=(None, None))
        shrunk.resize((41, 20))
        # LZF passes over the chunks that it cannot shrink.
        mixed = np.where(np.arange(90)[:, None] < 40, numbers, 0)
        file.create_dataset("lzf", data=mixed, chunks=(10, 35), compression="lzf")
        direct = file.create_dataset("direct", (8,), "<i4", chunks=(4,), compression="gzip")
        direct.id.write_direct_chunk((0,), numbers[0, :4].tobytes(), filter_mask=1)
        direct.id.write_direct_chunk((4,), zlib.compress(numbers[1, :4].tobytes()))
        file.create_dataset("packed", data=numbers % 99, chunks=(9, 9), scaleoffset=0)
        file["words"] = ["one", "", "three"]
        records = np.rec.fromarrays([numbers[0], numbers[1] / 2], names="a,b")
        file.create_dataset("records", data=records, chunks=(8,), compression="gzip")
        file["group/again"] = file["edges"]
    return path


@pytest.mark.parametrize(
    "options", [{}, {"libver": "latest"}, {"userblock_size": 1024}], ids=["old", "new", "block"]
)
def test_every_kind_of_storage(server, options):
    path = write_every_storage(server.root / "storage.h5", **options)
    expected = h5py_values(path)
    expected["group/again"] = expected["edges"]
    assert_same_values(read_one(server.url(path)), expected)


def test_a_variable_that_is_shorter_than_its_dimension(server):
    with netCDF4.Dataset(server.root / "short.nc", "w") as file:
        file.createDimension("time", None)
        file.createVariable("long", "i4", "time")[:] = range(10)
        file.createVariable("short", "i4", "time", chunksizes=[4], fill_value=False)[:5] = 1
        file.createVariable("words", str, "time")[0] = "first"
    dump = ("ncdump", "-n", "short")
    expected = run(*dump, server.root / "short.nc").stdout
    assert with_driver(*dump, server.url("short.nc")).stdout == expected


def test_a_variable_that_cannot_be_shown_fails_by_name_and_the_others_read(server):
    with h5py.File(server.root / "odd.h5", "w") as file:
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))[0] = [1, 2]
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/v")
        file.create_dataset("outside", (4,), "i4", external=[("raw.bin", 0, 16)])
        unknown = file.create_dataset(
            "filtered", (4,), "i4", chunks=(4,), compression=40000, allow_unknown_filter=True
        )
        unknown.id.write_direct_chunk((0,), bytes(16))
        file["good"] = [1, 2, 3]
    [variables], complaints = read_all(server.url("odd.h5"))
    assert list(variables.pop("good").values) == [1, 2, 3]
    assert sorted(variables) == ["elsewhere", "filtered", "outside", "ragged"]
    for (name, variable), line in zip(variables.items(), complaints.splitlines(), strict=True):
        assert isinstance(variable.values, RuntimeError)
        assert f"variable {name}" in line or f"variable /{name}" in line
    assert "filter 40000" in complaints


def test_an_attribute_that_cannot_be_shown_is_told(server):
    with h5py.File(server.root / "file.h5", "w") as file:
        file.attrs["self"] = file.ref
    result = with_driver("ncdump", server.url("file.h5"))
    assert "self" not in result.stdout and "file.h5: the attribute self of" in result.stderr


def test_it_cannot_be_opened_for_writing(server):
    samples.write_climate(server.root / "file.nc")
    program = f"assert open_status('{server.url('file.nc')}', NC_WRITE) == NC_EPERM"
    assert "ncref only reads" in making_calls(program, server.root).stderr


# What is fetched


def test_a_small_file_takes_one_request(server):
    path = samples.write_climate(server.root / "file.nc")
    with_driver("ncdump", "-v", ",".join(samples.CLIMATE_NUMBERS), server.url(path))
    assert len(server.requests) == 1


def tree_nodes(path):
    data = path.read_bytes()
    at, found = -1, []
    while (at := data.find(b"TREE\1", at + 1)) >= 0:
        found.append(at)
    return found


def test_one_slice_fetches_only_its_way_through_one_index(server):
    path = server.root / "many.nc"
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", 8000)
        file.createDimension("x", 8)
        for number in range(12):
            file.createVariable(f"v{number}", "i4", ("time", "x"), chunksizes=(1, 8))
        for number in range(12):
            file[f"v{number}"][:] = number + np.arange(64000).reshape(-1, 8)
    program = "print(*netCDF4.Dataset(sys.argv[1])['v7'][5000])"
    assert python(program, server.url(path)).stdout.split()[0] == "40007"
    # After the head: the root, an inner node, a leaf and the chunk.
    assert len(server.requests) == 5
    assert {request.range[0] for request in server.requests[1:4]} < set(tree_nodes(path))
    assert server.bytes_sent < HEAD_BYTES + 10_000


def test_many_variables_that_were_defined_together_open_in_one_request(server):
    with netCDF4.Dataset(server.root / "many.nc", "w") as file:
        file.createDimension("x", 20_000)
        made = [file.createVariable(f"v{number}", "f8", "x") for number in range(300)]
        for variable in made:
            variable[:] = 1
    assert "v299" in with_driver("ncdump", "-h", server.url("many.nc")).stdout
    assert len(server.requests) == 1


def test_headers_that_lie_among_the_data_are_fetched_together(server):
    with netCDF4.Dataset(server.root / "scattered.nc", "w") as file:
        file.createDimension("x", 20_000)
        for number in range(300):
            file.createVariable(f"v{number}", "f8", "x", chunksizes=[10_000])[:] = number
    starts = []

    def be_slow(request, reply):
        starts.append(time.monotonic())
        reply.delay = 0.25

    server.hook = be_slow
    assert "v299" in with_driver("ncdump", "-h", server.url("scattered.nc")).stdout
    round_trips = 1 + sum(np.diff(sorted(starts)) > 0.2)
    assert len(starts) > 50
    assert round_trips < 15


def test_an_index_of_another_kind_is_fetched_when_its_variable_is_read(server):
    path = server.root / "new.h5"
    with h5py.File(path, "w", libver="latest") as file:
        made = [file.create_dataset(name, (9000, 20), "i4", chunks=(1, 20)) for name in "abc"]
        for number, dataset in enumerate(made):
            dataset[:] = number
    data = path.read_bytes()
    last_index = data.rindex(b"FADB")

    def fetches_last_index(program):
        server.requests.clear()
        python(f"file = netCDF4.Dataset(sys.argv[1])\n{program}", server.url(path))
        return any(each.range[0] <= last_index <= each.range[1] for each in server.requests)

    assert not fetches_last_index("assert file['a'][5, 5] == 0")
    assert fetches_last_index("assert file['c'][5, 5] == 2")


def test_the_records_of_a_classic_file_cost_the_open_nothing(server):
    write_large(server.root / "old.nc", "NETCDF3_CLASSIC")
    program = "print(netCDF4.Dataset(sys.argv[1])['v'][299, 1])"
    assert int(python(program, server.url("old.nc")).stdout) == 299 * 4096 + 1
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("file_format", "name"), [("NETCDF3_CLASSIC", "v"), ("NETCDF4", "v"), ("NETCDF4", "names")]
)
def test_a_file_that_changes_after_the_open_is_an_error(server, file_format, name):
    old = write_large(server.root / "file.nc", file_format)
    new = write_large(server.root / "new.nc", file_format, offset=1)
    assert old.stat().st_size == new.stat().st_size
    program = f"""
file = netCDF4.Dataset(sys.argv[1])
os.replace('{new}', '{old}')
print(file['{name}'][299])
"""
    result = python(program, server.url(old), check=False)
    assert result.stdout == ""
    assert "changed while it was open" in result.stderr


def test_a_second_open_takes_one_request_until_the_file_changes(server):
    def write(label):
        with netCDF4.Dataset(server.root / "new.nc", "w") as file:
            file.createDimension("x", 100_000)
            for number in range(8):
                file.createVariable(f"v{number}", "f8", "x")[:] = number
                file[f"v{number}"].label = label
            file.createVariable("word", str)[...] = label
        os.utime(server.root / "new.nc", (ord(label), ord(label)))
        os.replace(server.root / "new.nc", server.root / "scattered.nc")

    def dump(**env):
        server.requests.clear()
        command = ("ncdump", "-v", "word")
        env = {"NCREF_CACHE_DIR": server.root / "cache", **env}
        actual = with_driver(*command, server.url("scattered.nc"), env=env).stdout
        assert actual == run(*command, server.root / "scattered.nc").stdout
        return len(server.requests)

    write("a")
    assert dump() > 1
    assert dump() == 1
    assert dump(NCREF_CACHE_DIR="none") > 1
    write("b")
    assert dump() > 1
    assert dump() == 1


def test_a_file_that_is_rerun_with_its_size_and_time_shows_its_new_header(server):
    path = server.root / "rerun.nc"
    env = {"NCREF_CACHE_DIR": server.root / "cache"}
    etags = set()
    for scale in 1.0, 2.0:
        with netCDF4.Dataset(path, "w") as file:
            file.createVariable("v", "i2").scale_factor = scale
        os.utime(path, (1, 1))
        etags.add(etag_of(path.stat()))
        actual = with_driver("ncdump", server.url(path), env=env).stdout
        assert actual == run("ncdump", path).stdout
    assert len(etags) == 1


@pytest.mark.parametrize("damage", ["signature", "level", "key", "loop"])
def test_a_damaged_index_is_an_error(server, damage):
    path = server.root / "file.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("v", data=np.arange(400), chunks=(2,))
        file["good"] = [1]
    data = bytearray(path.read_bytes())
    root, leaf, *_ = tree_nodes(path)
    at, patch = {
        "signature": (leaf, b"XXXX"),
        "level": (leaf + 5, b"\3"),
        "key": (leaf + 24 + 8, b"\1"),
        "loop": (root + 24 + 24, root.to_bytes(8, "little")),
    }[damage]
    data[at : at + len(patch)] = patch
    path.write_bytes(data)
    [variables], complaints = read_all(server.url(path))
    assert isinstance(variables["v"].values, RuntimeError)
    assert "chunk index is damaged" in complaints
    assert list(variables["good"].values) == [1]


@pytest.mark.parametrize("fault", [429, 503, "reset", "cut"])
def test_the_open_outlasts_a_passing_fault(server, fault):
    def fail_once(request, reply):
        if request.number > 0:
            return
        if isinstance(fault, int):
            reply.replace(fault, headers={"Retry-After": "0"})
        reply.reset = fault == "reset"
        reply.cut_after = 1000 if fault == "cut" else None

    server.hook = fail_once
    assert "tas" in read_one(server.url(samples.write_climate(server.root / "file.nc")))


# What stays the host's


@pytest.mark.parametrize(
    ("name", "sent_whole", "reason"),
    [
        ("file.nc", b"CDF\1", "honours Range"),
        ("file.nc", b"", "it is empty"),
        ("file.nc", b"<!DOCTYPE html><html>Please log in</html>", "web page"),
        ("absent.nc", None, "HTTP 404"),
        ("*.nc", None, "name each file"),
        ("file.nc?tas[0:1]", None, "OPeNDAP constraint"),
    ],
)
def test_where_the_host_fails_too_ncref_says_why_it_did(server, name, sent_whole, reason):
    def serve(request, reply):
        if request.path == "/file.nc" and sent_whole is not None:
            reply.replace(200, sent_whole)

    samples.write_climate(server.root / "file.nc")
    server.hook = serve
    stderr = with_driver("ncdump", server.url() + name, check=False).stderr
    [line] = [line for line in stderr.splitlines() if line.startswith("ncref: ")]
    assert reason in line


@pytest.mark.parametrize("status", [400, 403, 500])
def test_an_opendap_servers_refusal_of_the_bare_url_is_not_retried(server, status):
    def serve(request, reply):
        request.path = request.path.replace("ocean.nc", "ocean")
        dap.serve_depths(request, reply)
        if request.path == "/ocean":
            reply.replace(status)

    server.hook = serve
    result = with_driver("ncdump", server.url("ocean.nc"))
    assert "depth" in result.stdout
    assert result.stderr == ""
    assert [request.path for request in server.requests].count("/ocean") == 1


@pytest.mark.parametrize("with_length", [True, False])
def test_opendap_reaches_the_host_where_the_file_comes_only_whole(server, with_length):
    whole = write_large(server.root / "whole.nc").read_bytes()

    def serve(request, reply):
        request.path = request.path.replace("ocean.nc", "ocean")
        dap.serve_depths(request, reply)
        if request.path == "/ocean":
            reply.replace(200, whole if with_length else whole[:5000])

    server.hook = serve
    command = ("ncdump", server.url("ocean.nc"))
    actual, expected = with_driver(*command), run(*command)
    assert dumped_data(actual.stdout) == {"depth": ", ".join(map(str, dap.DEPTHS))}
    assert (actual.stdout, actual.stderr) == (expected.stdout, expected.stderr)


def test_a_constraint_is_opendaps_even_where_the_file_has_ranges(server):
    with netCDF4.Dataset(samples.write_climate(server.root / "ocean"), "a") as file:
        file.createVariable("depth", "i4")
    server.hook = lambda request, reply: "." in request.path and dap.serve_depths(request, reply)
    dumped = with_driver("ncdump", server.url("ocean") + "?depth").stdout
    assert dumped_data(dumped) == {"depth": ", ".join(map(str, dap.DEPTHS))}
    for query in "?download", "?download=1":
        assert "tas" in with_driver("ncdump", "-h", server.url("ocean") + query).stdout


def test_byte_range_mode_works_where_the_host_lacks_it(server):
    path = samples.write_climate(server.root / "file.nc")
    dump = ("ncdump", "-n", "file")
    assert with_driver(*dump, server.url(path) + "#mode=bytes").stdout == run(*dump, path).stdout


def test_a_local_file_never_loads_the_driver(tmp_path):
    samples.write_climate(tmp_path / "file.nc")
    making_calls("opened('file.nc'); assert not driver_is_loaded()", tmp_path)


@pytest.mark.parametrize("fragment", ["", "#mode=bytes", "#mode=zarr,s3"])
@pytest.mark.parametrize("name", ["absent.nc", "absent", "notes.txt"])
def test_a_bucket_gets_ncrefs_own_message(tmp_path, name, fragment):
    (tmp_path / "bucket").mkdir()
    (tmp_path / "bucket/notes.txt").write_text("Not data.")
    with ObjectStore(tmp_path) as store:
        url = f"gs://bucket/{name}{fragment}"
        result = with_driver("ncdump", url, env=store.gcs_env | {"NCREF_LOG": "debug"}, check=False)
    assert result.returncode == 1
    assert f"ncref: gs://bucket/{name}" in result.stderr
    assert "to netCDF-C" not in result.stderr


# The helper


def ready_helpers_below(pid):
    """The handler for SIGALRM is the last that a helper sets."""
    with suppress(FileNotFoundError, ProcessLookupError):  # a thread has ended
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                status = Path(f"/proc/{child}/status").read_text()
                handled = int(status.partition("SigCgt:")[2].split()[0], 16)
                if "\thdf5-helper\n" in status and handled >> (signal.SIGALRM - 1) & 1:
                    yield int(child)
                yield from ready_helpers_below(child)


@pytest.mark.parametrize(
    ("number", "message"),
    [(signal.SIGSEGV, "libhdf5 c"), (signal.SIGKILL, "was killed"), (signal.SIGSTOP, "hung")],
)
def test_a_crash_or_hang_of_the_helper_is_an_error(server, number, message):
    samples.write_climate(server.root / "file.nc")
    hit = []

    def strike(request, reply):
        """The helper has started by the time that the head is asked for."""
        if not hit:
            hit.extend(wait_until(lambda: list(ready_helpers_below(os.getpid()))))
            os.kill(hit[0], number)

    server.hook = strike
    url = server.url("file.nc")
    program = f"assert open_status('{url}') < 0; opened('{url}')"
    stderr = making_calls(program, server.root, **NO_RETRIES).stderr
    assert message in stderr
    assert url in stderr
    assert not Path(f"/proc/{hit[0]}").exists()


UNDISTURBED = """
import os, signal, threading, time
signals, collected, is_done = [], [], False
signal.signal(signal.SIGCHLD, HANDLER)
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
before = signal.pthread_sigmask(signal.SIG_BLOCK, [])

def collect():
    while not is_done:
        try:
            collected.append(os.waitpid(-1, os.WNOHANG))
        except ChildProcessError:
            time.sleep(0.0005)

def read_names():
    ncid, text = opened(URL), ctypes.c_char_p()
    assert nc.nc_get_var1_string(ncid, 1, (c_size_t * 1)(299), byref(text)) == 0
    results.append(text.value)
    return ncid

def in_threads():
    threads = [threading.Thread(target=read_names) for _ in range(3)]
    [each.start() for each in threads]
    [each.join() for each in threads]

results = []
collector = threading.Thread(target=collect)
collector.start()
in_threads()
unread = opened(URL)
is_done = True
collector.join()
assert (results, signals, collected) == ([b"0"] * 3, [], []), (results, signals, collected)
assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == before

signal.signal(signal.SIGCHLD, signal.SIG_DFL)
if (child := os.fork()) == 0:
    text = ctypes.c_char_p()
    status = nc.nc_get_var1_string(unread, 1, (c_size_t * 1)(0), byref(text))
    read_names()
    os._exit(0 if (status, text.value, len(results)) == (0, b"0", 4) else 1)
assert os.wait() == (child, 0)
signal.setitimer(signal.ITIMER_REAL, 0)
"""


@pytest.mark.threads
@pytest.mark.parametrize("handler", ["lambda *_: signals.append(1)", "signal.SIG_IGN"])
def test_the_host_sees_no_child_and_no_signal(server, handler):
    url = server.url(write_large(server.root / "file.nc"))
    program = UNDISTURBED.replace("HANDLER", handler).replace("URL", repr(url))
    assert making_calls(program, server.root).stderr == ""


# The verbs


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_it_is_a_source_for_the_verbs(server, file_format, is_remote):
    path = samples.write_climate(server.root / "file.nc", file_format=file_format)
    name = server.url(path) if is_remote else path
    summary = json.loads(ncref("info", "--json", name).stdout)
    assert {f"/:{each['name']}" for each in summary["variables"]} == set(file_values(path))
    assert ": ok" in ncref("verify", name).stdout
    verdict = ncref("verify", "--deep", name).stdout
    assert ": ok" in verdict
    assert " 0 of them compared" not in verdict
    ncref("copy", name, server.root / "copy.zarr")
    copied = with_driver("ncdump", server.root / "copy.zarr").stdout
    assert dumped_data(copied) == dumped_data(run("ncdump", path).stdout)


def test_the_verbs_name_a_variable_that_cannot_be_shown(tmp_path):
    with h5py.File(tmp_path / "odd.h5", "w") as file:
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))
        file["good"] = [1, 2, 3]
    assert "good" in ncref("info", tmp_path / "odd.h5").stdout
    assert "ragged cannot be read" in ncref("verify", tmp_path / "odd.h5", check=False).stdout


def test_verify_compares_with_netcdf_c_itself_even_if_ncref_is_preloaded(tmp_path):
    path = samples.write_climate(tmp_path / "file.nc")
    env = {"LD_PRELOAD": str(paths.LOADER), "LD_DEBUG": "bindings", "LD_BIND_NOW": None}
    result = loading_driver(paths.NCREF, "verify", "--deep", path, env=env)
    assert ": ok" in result.stdout
    opens = [line for line in result.stderr.splitlines() if "symbol `nc_open'" in line]
    assert [line for line in opens if "libncref" not in line]
    assert not [line for line in opens if "netcdf-helper" in line and "libncref" in line]

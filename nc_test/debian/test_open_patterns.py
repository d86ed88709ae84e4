"""A pattern opens as the joined data set, and the disk cache keeps what its scans found."""

import json
import os
import re
import shutil
import time

import netCDF4
import numpy as np
import pytest

from support import dap, environment, paths
from support.archive import field, own_values, write_file
from support.client_checks import dumped_data, file_values
from support.commands import making_calls, ncref, run, with_driver
from support.mpi import OPEN_MPI
from support.object_store import ObjectStore
from support.reading import read_all, read_one

pytestmark = pytest.mark.in_memory

FILES = 4
DAYS = 365
# The cache keeps nothing of a file that is younger.
SETTLING_SECONDS = 2.1
HEAD_RANGE = f"bytes=0-{(512 << 10) - 1}"
MASK = np.arange(300_000, dtype="i4")  # too large to inline, so a join reads it from each file


def write_year(folder, year, offset=0, file_format="NETCDF4"):
    days = np.arange(DAYS) + DAYS * year + offset
    path = write_file(folder / f"tas_{year}.nc", days, chunk=1, file_format=file_format)
    with netCDF4.Dataset(path, "a") as file:
        file.createDimension("cell", MASK.size)
        file.createVariable("mask", "i4", ("cell",))[:] = MASK
    return path


@pytest.fixture(scope="module")
def settled(tmp_path_factory):
    """Folders of files that are old enough for the cache. Only `bucket` must stay as it is."""
    root = tmp_path_factory.mktemp("settled")
    (root / "small").mkdir()
    for day in range(3):
        write_file(root / f"small/{day}.nc", [day])
    for name in "bucket", "rewritten":
        (root / name).mkdir()
        for year in range(FILES):
            kind = "NETCDF3_CLASSIC" if name == "rewritten" else "NETCDF4"
            write_year(root / name, year, file_format=kind)
    time.sleep(SETTLING_SECONDS)
    return root


@pytest.fixture
def store(settled, tmp_path):
    with ObjectStore(settled, lists_etags=True) as running:
        running.env = {"AWS_ENDPOINT_URL": running.origin, "NCREF_CACHE_DIR": tmp_path / "cache"}
        running.files = sorted((settled / "bucket").iterdir())
        yield running


@pytest.fixture(params=["local", "bucket"])
def pattern(request, settled):
    return f"{settled}/bucket/tas_*.nc" if request.param == "local" else "s3://bucket/tas_*.nc"


def dump(store, name, *options, **env):
    """What ncdump prints, and the objects that it asked for."""
    store.requests.clear()
    result = with_driver("ncdump", *(options or ["-h"]), name, env=store.env | env)
    assert result.stderr == ""
    return result.stdout, [r.path.rpartition("/")[2] for r in store.requests if ".nc" in r.path]


def failure(name, env=None):
    result = with_driver("ncdump", "-h", name, env=env, check=False)
    assert result.returncode == 1
    return result.stderr


# Programs


def test_python_reads_the_files_values(store, pattern):
    for _ in "cold", "cached":
        found = read_one(pattern, env=store.env)
        for name in "tas", "time":
            np.testing.assert_array_equal(found[name].values, own_values(store.files, name))
        np.testing.assert_array_equal(found["mask"].values, MASK)


@pytest.mark.parametrize("program", ["print_values", "print_values_fortran"])
def test_c_and_fortran(store, pattern, program):
    printed = with_driver(paths.built(program), pattern, "tas", env=store.env).stdout
    np.testing.assert_array_equal(np.array(printed.split(), float), own_values(store.files).ravel())


def test_ncdump_shows_the_set_of_a_scan_with_any_cache(store, pattern, tmp_path):
    ncref("scan", pattern, "-o", tmp_path / "set.json", env=store.env)
    options = ("-s", "-n", "x", "-v", "time,lat,tas")
    expected, _ = dump(store, tmp_path / "set.json", *options)
    (tmp_path / "home").mkdir()
    read_only = {"NCREF_CACHE_DIR": None, "HOME": tmp_path / "home", "READ_ONLY": tmp_path / "home"}
    read_only |= environment.preloading("file_faults.so")
    for env in {}, {}, {"NCREF_CACHE_DIR": "none"}, read_only:
        assert dump(store, pattern, *options, **env)[0] == expected
    assert not list((tmp_path / "home").iterdir())


@pytest.mark.parametrize("form", ["{0}/{1}", "file://{0}/{1}#mode=zarr", "s3://{1}#mode=zarr"])
def test_nco_takes_a_pattern(store, tmp_path, form):
    name = form.format(store.root, "bucket/tas_*.nc")
    run("ncrcat", *store.files, tmp_path / "expected.nc")
    with_driver("ncks", name, tmp_path / "actual.nc", env=store.env)
    np.testing.assert_equal(*(file_values(tmp_path / f"{n}.nc") for n in ("actual", "expected")))


def test_it_cannot_be_written(store, pattern):
    program = f"assert open_status({pattern!r}, NC_WRITE) == NC_EPERM"
    assert "cannot be opened for writing" in making_calls(program, store.root, **store.env).stderr


@pytest.mark.threads
def test_the_host_sees_no_child_and_no_signal(store, pattern):
    program = f"""
        import os, signal, threading
        signals, statuses = [], []
        signal.signal(signal.SIGCHLD, lambda *_: signals.append(1))
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        while not signals:
            pass
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        opens = lambda: statuses.append(open_status({pattern!r}))
        threads = [threading.Thread(target=opens) for _ in range(3)]
        [each.start() for each in threads]
        opens()
        [each.join() for each in threads]
        assert (statuses, signals, os.wait()) == ([0] * 4, [1], (child, 0))
        assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == mask
        try:
            raise AssertionError(os.waitpid(-1, os.WNOHANG))
        except ChildProcessError:
            pass
    """
    assert making_calls(program, store.root, **store.env).stderr == ""


def test_the_verbs_take_it(store, pattern, tmp_path):
    said = ncref("copy", pattern, tmp_path / "out.zarr", "--drop=mask", env=store.env).stderr
    assert "no variable" not in said
    found = read_one(tmp_path / "out.zarr")
    assert "mask" not in found
    np.testing.assert_array_equal(found["tas"].values, own_values(store.files))
    summary = json.loads(ncref("info", "--json", pattern, env=store.env).stdout)
    assert (summary["location"], len(summary["targets"])) == (pattern, FILES)
    result = ncref("verify", "--deep", pattern, env=store.env)
    assert f"ok; targets: {FILES} checked" in result.stdout


# Names


def test_other_wildcards_sets_and_single_matches(tmp_path):
    files = [write_file(tmp_path / f"{day}.nc", [day]) for day in range(3)]
    for file in files:
        ncref("scan", file, "-o", file.with_suffix(".json"))
    wanted = {"?.nc": files, "[01].nc": files[:2], "**/*.nc": files, "2*.nc": files[2:]}
    wanted |= {"*.json": files, "1*.json": files[1:2]}
    found, said = read_all(*wanted, cwd=tmp_path)
    assert said == ""
    for variables, matches in zip(found, wanted.values(), strict=True):
        np.testing.assert_array_equal(variables["tas"].values, own_values(matches))


def test_a_file_of_that_very_name_wins(tmp_path):
    (tmp_path / "bucket").mkdir()
    write_file(tmp_path / "bucket/a.nc", [0])
    own = write_file(tmp_path / "bucket/*.nc", [7])
    assert with_driver("ncdump", "-s", own).stdout == run("ncdump", "-s", own).stdout

    def deny_listing(request, reply):
        reply.status = 403 if "list-type" in request.target else 0

    for name in "a", "*":
        ncref("scan", tmp_path / f"bucket/{name}.nc", "-o", tmp_path / f"bucket/{name}.json")
    for before in None, deny_listing:
        with ObjectStore(tmp_path, before=before) as store:
            text = with_driver(
                "ncdump", "-vtime", "s3://bucket/*.json", env={"AWS_ENDPOINT_URL": store.origin}
            ).stdout
            assert dumped_data(text) == {"time": "7"}


@pytest.mark.parametrize("name", ["absent.nc", "absent*.nc", "absent[1].nc", "no/?/x.nc"])
def test_a_path_without_matches_gets_the_hosts_answer(tmp_path, name):
    assert failure(tmp_path / name) == run("ncdump", tmp_path / name, check=False).stderr


def test_elsewhere_a_pattern_without_matches_says_so(store, tmp_path):
    assert "no file matches s3://bucket/pr_*.nc" in failure("s3://bucket/pr_*.nc", store.env)
    for verb in ["info"], ["verify"], ["copy", "out.zarr"]:
        said = ncref(verb[0], "pr_*.nc", *verb[1:], cwd=tmp_path, check=False)
        assert f"no file matches {tmp_path}/pr_*.nc" in said.stdout + said.stderr


def test_a_match_that_is_missing_is_named(tmp_path):
    write_file(tmp_path / "a.nc", [0])
    (tmp_path / "b.nc").symlink_to("gone")
    assert f"{tmp_path}/b.nc" in failure(tmp_path / "*.nc")
    (tmp_path / "a.nc.md5").write_text("Not data.")
    assert re.search(r"a\.nc\.md5: .*does not match it", failure(tmp_path / "a*"))


@pytest.mark.parametrize("name", ["{}?depth", "{}?depth[0:2]", "[log]{}"])
def test_opendap_constraints_reach_the_host(server, name):
    server.hook = dap.serve_depths
    command = ("ncdump", "-h", name.format(server.url("ocean")))
    expected = run(*command, check=False)
    asked = [request.target for request in server.requests]
    actual = with_driver(*command, check=False)
    assert asked and [request.target for request in server.requests[-len(asked) :]] == asked
    assert (actual.returncode, actual.stdout) == (expected.returncode, expected.stdout)


def test_only_a_pattern_loads_the_driver(tmp_path):
    write_file(tmp_path / "a[1].nc", [0])
    program = """
        opened("a[1].nc")
        assert open_status("absent.nc") != 0 and not driver_is_loaded()
        assert path_of(opened("a*.nc")) == "a*.nc" and driver_is_loaded()
    """
    making_calls(program, tmp_path)


def test_a_refusal_says_where_its_options_go(tmp_path):
    write_file(tmp_path / "a.nc", [0, 1])
    write_file(tmp_path / "b.nc", [1, 2], values=field([1, 2], 5))
    said = failure(tmp_path / "*.nc").splitlines()[0]
    assert re.search(r"/\*\.nc: .*a\.nc and .*b\.nc overlap.*--overlap.*ncref link.*scan", said)


# The disk cache


def test_a_second_open_only_lists_the_bucket(store):
    assert len(set(dump(store, "s3://bucket/*.nc")[1])) == FILES
    dump(store, "s3://bucket/*.nc")
    assert ["list-type" in request.target for request in store.requests] == [True]


def test_a_bucket_lists_only_the_names_that_start_as_the_pattern_does(tmp_path):
    (tmp_path / "bucket/all").mkdir(parents=True)
    for day, name in enumerate(["t a+s_0", "t a+s_1", "uas_0"]):
        write_file(tmp_path / f"bucket/all/{name}.nc", [day])
    with ObjectStore(tmp_path) as store:
        store.env = {"AWS_ENDPOINT_URL": store.origin}
        text, _ = dump(store, "s3://bucket/all/t a+s_*.nc", "-vtime")
    assert dumped_data(text) == {"time": "0, 1"}
    listings = [request.target for request in store.requests if "list-type" in request.target]
    assert [target.split("prefix=")[1] for target in listings] == ["all%2Ft%20a%2Bs_"]


@pytest.mark.parametrize("history_bytes", [10, 100_000])
def test_many_files_get_short_heads_until_one_needs_more(tmp_path, history_bytes):
    (tmp_path / "bucket").mkdir()
    days = range(40)
    for day in days:
        path = write_file(tmp_path / f"bucket/{day}.nc", [day], file_format="NETCDF3_CLASSIC")
        with netCDF4.Dataset(path, "a") as file:
            file.history = "x" * history_bytes
    with ObjectStore(tmp_path) as store:
        store.env = {"AWS_ENDPOINT_URL": store.origin, "NCREF_CONNECTIONS": 2, "NCREF_THREADS": 1}
        text, _ = dump(store, "s3://bucket/*.nc", "-vtime")
    assert [int(day) for day in dumped_data(text)["time"].split(",")] == list(days)
    ranges = [request.headers.get("Range") for request in store.requests]
    short = ranges.count(f"bytes=0-{(64 << 10) - 1}")
    assert short == len(days) if history_bytes == 10 else 1 <= short <= 2
    assert short + ranges.count(HEAD_RANGE) == len(days)


def test_a_file_counts_once_under_all_its_names(tmp_path):
    for day in range(2):
        with netCDF4.Dataset(tmp_path / f"{day}.nc", "w") as file:
            file.createDimension("step", None)
            file.createVariable("v", "i4", "step")[:] = [day]
    (tmp_path / "latest.nc").symlink_to("1.nc")
    assert dumped_data(with_driver("ncdump", tmp_path / "*.nc").stdout) == {"v": "0, 1"}


def test_without_etags_in_the_listing_each_file_is_asked_for_one_byte(store):
    store.lists_etags = False
    first, _ = dump(store, "s3://bucket/*.nc")
    assert dump(store, "s3://bucket/*.nc")[0] == first
    assert [request.headers["Range"] for request in store.requests[1:]] == ["bytes=0-0"] * FILES


def test_links_with_other_options_share_only_the_scans(tmp_path):
    (tmp_path / "bucket").mkdir()
    for number, name in enumerate("ab"):
        write_file(tmp_path / f"bucket/{name}.nc", [0], values=field([number]))
    with ObjectStore(tmp_path, lists_etags=True) as store:
        env = {"AWS_ENDPOINT_URL": store.origin, "NCREF_CACHE_DIR": tmp_path / "cache"}
        links = [tmp_path / f"{which}.nc" for which in ("first", "last")]
        for link in links:
            ncref("link", "s3://bucket/*.nc", "--overlap", link.stem, "-o", link, env=env)
        assert [request.headers.get("Range") for request in store.requests].count(HEAD_RANGE) == 2
        found, _ = read_all(*links, "s3://bucket/*.nc", env=env)
    assert [variables["tas"].values[0, 0, 0] for variables in found[:2]] == [0, 1]
    assert "Invalid argument" in found[2]


def test_what_the_scans_left_out_is_told_at_each_open(tmp_path):
    (tmp_path / "bucket").mkdir()
    for day in range(2):
        with netCDF4.Dataset(write_file(tmp_path / f"bucket/{day}.nc", [day]), "a") as file:
            file.setncattr("_ncref_mine", "text")
    with ObjectStore(tmp_path, lists_etags=True) as store:
        env = {"AWS_ENDPOINT_URL": store.origin, "NCREF_CACHE_DIR": tmp_path / "cache"}
        for _ in "cold", "cached":
            store.requests.clear()
            said = with_driver("ncdump", "-h", "s3://bucket/*.nc", env=env).stderr
            assert said.count("\n") == 1 and "0.nc: the attribute _ncref_mine is left out" in said
        assert len(store.requests) == 1


def test_a_signed_pattern_leaves_no_secret_in_the_cache(store):
    env = {"AZURE_STORAGE_CONNECTION_STRING": f"AccountName=a;BlobEndpoint={store.origin}"}
    name = "az://bucket/*.nc?sv=1&sig=hush"
    first, _ = dump(store, name, "-vtas", **env)
    assert all("sig=hush" in request.target for request in store.requests)
    assert dump(store, name, "-vtas", **env)[0] == first
    kept = b"".join(path.read_bytes() for path in store.env["NCREF_CACHE_DIR"].iterdir())
    assert b"archive" in kept and b"hush" not in kept


def scanned_locally(pattern, folder):
    """The files of which an open reads more than one byte."""
    strace = ("strace", "-ffqqy", "-etrace=pread64", "-s0", "-o", folder / "trace")
    env = {"NCREF_CACHE_DIR": folder / "cache"}
    with_driver(*strace, "ncdump", "-h", pattern, env=env)
    lines = ""
    for trace in folder.glob("trace.*"):
        lines += trace.read_text()
        trace.unlink()
    return set(re.findall(r"(\w+\.nc)>.* = \d\d", lines))


def test_a_loop_over_local_files_scans_each_once(settled, tmp_path):
    folder = settled / "small"
    assert scanned_locally(folder / "[01].nc", tmp_path) == {"0.nc", "1.nc"}
    assert scanned_locally(folder / "[01].nc", tmp_path) == set()
    assert scanned_locally(folder / "*.nc", tmp_path) == {"2.nc"}


@pytest.mark.skipif(not paths.built("mpi/own_year_parallel").exists(), reason="no MPI")
@pytest.mark.parametrize("how", ["open", "open_par", "copy"])
def test_the_ranks_of_a_node_scan_it_once(store, tmp_path, how):
    def is_scan(request):
        return request.headers.get("Range") == HEAD_RANGE

    def slow_scans(request, reply):
        reply.delay = 0.2 if is_scan(request) else 0

    store.hook = slow_scans
    launch = ("mpiexec", "--host", f"localhost:{FILES}", "-n", FILES, "env")
    # These are for the ranks alone: mpiexec hangs under a sanitizer.
    launch += tuple(map("=".join, environment.sanitizer_variables(check_leaks=False).items()))
    env = OPEN_MPI | store.env
    if how == "copy":
        command = (paths.BUILD / "bin/ncref-mpi", "copy", "s3://bucket/*.nc", tmp_path / "out")
        run(*launch, *command, "--chunks=time=365", env=env)
        copied = read_one(tmp_path / "out")["tas"].values
        np.testing.assert_array_equal(copied, own_values(store.files))
    else:
        command = (paths.NCREF, "run", paths.built("mpi/own_year_parallel"), how)
        lines = run(*launch, *command, "s3://bucket/*.nc", env=env).stdout.splitlines()
        sums = {int(line.split()[0]): float(line.split()[1]) for line in lines}
        assert sums == {year: own_values([file]).sum() for year, file in enumerate(store.files)}
    scanned = sorted(request.path for request in store.requests if is_scan(request))
    assert scanned == [f"/bucket/{file.name}" for file in store.files]


def test_only_new_and_changed_objects_are_scanned(tmp_path):
    (tmp_path / "bucket").mkdir()
    files = [write_file(tmp_path / f"bucket/{day}.nc", [day]) for day in range(3)]
    with ObjectStore(tmp_path, lists_etags=True) as store:
        store.env = {"AWS_ENDPOINT_URL": store.origin, "NCREF_CACHE_DIR": tmp_path / "cache"}
        dump(store, "s3://bucket/*.nc")
        write_file(tmp_path / "bucket/3.nc", [3])
        text, asked = dump(store, "s3://bucket/*.nc", "-vtime")
        assert (dumped_data(text), set(asked)) == ({"time": "0, 1, 2, 3"}, {"3.nc"})
        write_file(tmp_path / "new.nc", [3.5])
        shutil.copystat(tmp_path / "bucket/3.nc", tmp_path / "new.nc")
        (tmp_path / "new.nc").replace(tmp_path / "bucket/3.nc")
        text, asked = dump(store, "s3://bucket/*.nc", "-vtime")
        assert (dumped_data(text), set(asked)) == ({"time": "0, 1, 2, 3.5"}, {"3.nc"})
        files[0].unlink()
        text, asked = dump(store, "s3://bucket/*.nc", "-vtime")
        assert (dumped_data(text), asked) == ({"time": "1, 2, 3.5"}, [])


def rewrite_in_place(path, source):
    before = path.stat()
    with path.open("r+b") as file:
        file.write(source.read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (path.stat().st_size, path.stat().st_ino) == (before.st_size, before.st_ino)


def test_a_file_rewritten_with_its_size_and_time_is_scanned_again(store, tmp_path):
    folder = store.root / "rewritten"
    files = sorted(folder.iterdir())

    def check():
        found = read_one(folder / "*.nc", env=store.env)
        for name in "time", "tas":
            np.testing.assert_array_equal(found[name].values, own_values(files, name))

    check()
    for offset in -0.125, -0.25:  # the second comes within moments of an open
        rewrite_in_place(files[-1], write_year(tmp_path, FILES - 1, offset, "NETCDF3_CLASSIC"))
        check()
    time.sleep(SETTLING_SECONDS)
    check()


def test_a_scan_is_not_kept_for_a_version_that_was_replaced_after_the_listing(tmp_path):
    (tmp_path / "bucket").mkdir()
    write_file(tmp_path / "bucket/0.nc", [0])
    old, new = (write_file(tmp_path / f"{day}.nc", [day]) for day in (1, 2))
    shutil.copy2(old, tmp_path / "bucket/1.nc")
    with ObjectStore(tmp_path, lists_etags=True) as store:
        store.env = {"AWS_ENDPOINT_URL": store.origin, "NCREF_CACHE_DIR": tmp_path / "cache"}
        store.hook = lambda request, _: (
            "list-type" in request.target and shutil.copy2(new, tmp_path / "bucket/1.nc")
        )
        assert dumped_data(dump(store, "s3://bucket/*.nc", "-vtime")[0]) == {"time": "0, 2"}
        store.hook = None
        shutil.copy2(old, tmp_path / "bucket/1.nc")
        assert dumped_data(dump(store, "s3://bucket/*.nc", "-vtime")[0]) == {"time": "0, 1"}

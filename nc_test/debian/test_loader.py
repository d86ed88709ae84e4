"""The loader: whose open it is, what it links, the ways in, and ncref.h."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from support import paths
from support.commands import loading_driver, making_calls, run, with_driver
from support.sets import array_refs, write_set

DRIVER = paths.BUILD / "lib/ncref/driver.so"
MIB = 1 << 20


@pytest.fixture
def folder(tmp_path):
    """Holds set.json, whose one variable starts with 7, and plain.nc."""
    values = np.arange(7, 13, dtype="<i4")
    refs = array_refs("v", values, "x", (6,), tmp_path / "data.bin", "data.bin")
    write_set(tmp_path / "set.json", refs)
    cdl = "netcdf plain { dimensions: x = 1; variables: int v(x); data: v = 3; }"
    run("ncgen", "-4", "-o", tmp_path / "plain.nc", input=cdl)
    return tmp_path


@pytest.fixture
def calls(folder):
    """Runs a Python program that makes netCDF calls, and returns its stderr."""
    return lambda text, **env: making_calls(text, folder, **env).stderr


def needed(path):
    names = re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-d", path).stdout)
    return {name for name in names if not name.startswith("ld-linux")}


def symbols(path, which):
    lines = run("nm", "-D", f"--{which}-only", path).stdout.splitlines()
    return {line.split()[-1] for line in lines if "asan" not in line}


@pytest.mark.skipif(bool(paths.SANITIZERS), reason="a sanitizer adds its runtime")
def test_the_loader_and_the_command_link_only_libc():
    assert needed(paths.LOADER) == needed(paths.NCREF) == {"libc.so.6"}


@pytest.mark.parametrize("library", [paths.LOADER, DRIVER], ids=["loader", "driver"])
def test_nothing_ties_a_library_to_one_netcdf(library):
    assert not [name for name in symbols(library, "undefined") if name.lower().startswith("nc")]
    assert not [name for name in needed(library) if "netcdf" in name or "hdf5" in name]


def test_only_the_interfaces_are_exported():
    header = (paths.SOURCE / "include/ncref.h").read_text()
    interposed = [
        "nc_open",
        "nc__open",
        "nc_open_par",
        "nc_open_par_fortran",
        "nc_create",
        "nc__create",
        "nc__create_mp",
        "nc_create_par",
        "nc_create_par_fortran",
        "nc_def_var_chunking_ints",
        "nc_inq_var_chunking_ints",
        "nc_set_var_chunk_cache_ints",
        "nc_get_var_chunk_cache_ints",
        "system",
        "access",
        "stat64",
        "__xstat64",
        "nco_fl_blocksize",
        "nco_fl_mk_lcl",
        "nc_var_par_access",
        "nc_close",
        "nc_set_chunk_cache",
        "nc_set_chunk_cache_ints",
    ]
    expected = {*re.findall(r"(ncref_\w+)\(", header), "ncref_udf_init", *interposed}
    assert symbols(paths.LOADER, "defined") == expected
    assert symbols(DRIVER, "defined") == {"ncref_driver"}


def test_ordinary_files_never_load_the_driver(calls):
    calls("""
        for mode in (0, NC_WRITE):
            ncid = opened("plain.nc", mode)
            assert first_value(ncid) == (0, 3)
            assert nc.nc_close(ncid) == 0
        assert open_status("absent.json") == 2
        assert nc.nc_open(None, 0, None) == NC_EINVAL
        stats = (ctypes.c_uint64 * 9)(*[1] * 9)
        assert nc.ncref_inq_stats(stats) == 0 and not any(stats)
        assert nc.ncref_last_error() == b""
        assert not driver_is_loaded()
        opened("set.json")
        assert driver_is_loaded()
    """)


def test_a_set_opens_by_any_name_and_keeps_it(calls, folder, server):
    for name in ("forcing.nc", "a b#c?.json"):
        shutil.copy(folder / "set.json", folder / name)
    names = ["set.json", "forcing.nc", "a b#c?.json"]
    names += [f"file://{folder}/set.json", f"file://{folder}/set.json#mode=zarr,file"]
    names += [server.url("set.json"), server.url("forcing.nc")]
    stderr = calls(f"""
        for name in {names}:
            ncid = opened(name)
            assert (path_of(ncid), first_value(ncid)) == (name, (0, 7)), name
    """)
    assert stderr == ""


def test_a_folder_is_read_by_ncref_and_written_by_the_host(calls, folder):
    (folder / "store/v").mkdir(parents=True)
    for key, value in json.loads((folder / "set.json").read_text())["refs"].items():
        content = (folder / "data.bin").read_bytes() if key == "v/0" else value.encode()
        (folder / "store" / key).write_bytes(content)
    calls(f"""
        url = "file://{folder}/store#mode=zarr,file"
        assert open_status(url, NC_WRITE) == 0 and not driver_is_loaded()
        for name in ("store", "store/", url):
            ncid = opened(name)
            assert (path_of(ncid), first_value(ncid)) == (name, (0, 7)), name
        assert open_status("store", NC_WRITE) == NC_EPERM
    """)


def test_every_open_and_reading_mode_reaches_a_set(calls):
    calls("""
        share, diskless, netcdf4, classic_model = 0x800, 0x8, 0x1000, 0x100
        for mode in (share, diskless, netcdf4, netcdf4 | classic_model):
            assert first_value(opened("set.json", mode)) == (0, 7), mode
        ncid = c_int()
        assert nc.nc__open(b"set.json", 0, byref(c_size_t(8192)), byref(ncid)) == 0
        assert first_value(ncid) == (0, 7)
        assert nc.nc_var_par_access(ncid, 0, 1) == NC_ENOPAR
        for open_par in (nc.nc_open_par, nc.nc_open_par_fortran):
            assert open_par(b"plain.nc", 0, None, None, byref(ncid)) == NC_ENOPAR
            assert open_par(b"set.json", 0, None, None, byref(ncid)) == 0
            assert nc.nc_var_par_access(ncid, 0, 1) == 0
            assert first_value(ncid) == (0, 7)
            assert nc.nc_abort(ncid) == 0
            assert first_value(ncid)[0] == NC_EBADID
    """)


@pytest.mark.parametrize("name", ["empty", "text", "package.json", "folder", "data.bin"])
def test_what_is_not_a_set_gets_the_hosts_own_answer(folder, name):
    (folder / "empty").touch()
    (folder / "text").write_text("some words that are not netCDF")
    (folder / "package.json").write_text(json.dumps({"name": "other", "private": True}))
    (folder / "folder").mkdir()
    bad_setting = {"NCREF_CACHE_TOTAL": "much"}
    alone = run("ncdump", name, cwd=folder, check=False)
    preloaded = with_driver("ncdump", name, cwd=folder, check=False, env=bad_setting)
    assert alone.returncode != 0
    assert (preloaded.returncode, preloaded.stderr) == (alone.returncode, alone.stderr)


@pytest.mark.parametrize(
    "fragment", ["#dap2", "#mode=dap2", "#dap4", "#protocol=dap4", "#log&mode=dap4"]
)
def test_the_hosts_own_urls_get_no_request_from_ncref(folder, server, fragment):
    def requests_of(runner):
        server.requests.clear()
        result = runner("ncdump", "-h", server.url("plain.nc") + fragment, check=False)
        return result.stdout, [(each.method, each.target) for each in server.requests]

    assert requests_of(with_driver) == requests_of(run)


def test_writing_a_set_is_refused(calls, folder, server):
    names = ["set.json", f"file://{folder}/set.json", server.url("set.json")]
    before = (folder / "set.json").read_bytes()
    stderr = calls(f"""
        for name in {names}:
            assert open_status(name, NC_WRITE) == NC_EPERM, name
        assert open_status("data.bin", NC_WRITE) == NC_ENOTNC
    """)
    assert ["for writing" in line for line in stderr.splitlines()] == [True] * 3
    assert (folder / "set.json").read_bytes() == before


def test_a_failure_is_one_line_and_this_threads_last_error(calls, folder):
    (folder / "data.bin").unlink()
    stderr = calls("""
        import sys, threading
        assert first_value(opened("set.json"))[0] != 0
        elsewhere = []
        thread = threading.Thread(target=lambda: elsewhere.append(nc.ncref_last_error()))
        thread.start()
        thread.join()
        assert elsewhere == [b""]
        print("ncref:", nc.ncref_last_error().decode(), file=sys.stderr)
    """)
    logged, last_error = stderr.splitlines()
    assert logged == last_error
    assert "set.json" in logged and "data.bin" in logged


def test_a_broken_set_is_an_error_that_names_it(calls, folder):
    (folder / "cut.json").write_text((folder / "set.json").read_text()[:-20])
    program = """
        assert open_status("cut.json") not in (0, NC_ENOTNC)
        assert b"cut.json" in nc.ncref_last_error()
    """
    assert len(calls(program).splitlines()) == 1
    assert calls(program, NCREF_LOG="off") == ""


def test_settings_and_the_summary(calls):
    stderr = calls('assert open_status("set.json") == NC_EINVAL', NCREF_CACHE_TOTAL="much")
    assert "CACHE_TOTAL" in stderr
    stderr = calls("""
        assert nc.ncref_set(b"LOG", b"off") == 0
        for name, value in [(b"NO_SUCH", b"1"), (b"THREADS", b"many"), (None, None)]:
            assert nc.ncref_set(name, value) == NC_EINVAL
        assert nc.ncref_set(b"LOG", b"info") == nc.ncref_set(b"CACHE_DEFAULT", b"3M") == 0
        ncid = opened("set.json")
        assert cache_size(ncid) == 3 << 20 and first_value(ncid) == (0, 7)
        stats = (ctypes.c_uint64 * 9)()
        assert nc.ncref_inq_stats(stats) == 0 and stats[0] > 0
        assert nc.nc_close(ncid) == 0
    """)
    assert re.fullmatch(r"ncref: \S*set.json: closed; .* 1 fetched .*\n", stderr)


def test_the_programs_chunk_cache_is_followed(calls):
    calls(f"""
        defaults = host_cache()
        assert cache_size(opened("set.json")) == {64 * MIB}
        assert nc.nc_set_chunk_cache(c_size_t(5), c_size_t(5), c_float(2)) == NC_EINVAL
        assert cache_size(opened("set.json")) == {64 * MIB}

        # A wish for just what the host would give anyway is still a wish.
        assert nc.nc_set_chunk_cache(*defaults) == 0
        assert cache_size(opened("set.json")) == defaults[0].value

        # As nf90_open(cache_size=) does: set, open, put back.
        assert nc.nc_set_chunk_cache_ints({MIB}, 10, 50) == 0
        ncid = opened("set.json")
        assert nc.nc_set_chunk_cache_ints(defaults[0].value, defaults[1].value, 75) == 0
        assert cache_size(ncid) == {MIB}
        assert cache_size(opened("set.json")) == {64 * MIB}

        assert nc.nc_set_var_chunk_cache(ncid, 0, c_size_t(99), c_size_t(1), c_float(0)) == 0
        assert cache_size(ncid) == 99
    """)


def test_the_programs_own_formats_keep_their_slots(calls):
    stderr = calls("""
        own = (c_int * 200)(8, 5)

        def holder(slot):
            table = ctypes.c_void_p()
            assert nc.nc_inq_user_format(slot, byref(table), None) == 0
            return table.value

        early = opened("set.json")
        assert holder(NC_UDF0) is None
        assert nc.nc_def_user_format(NC_UDF1, own, None) == 0
        assert first_value(opened("set.json")) == first_value(early) == (0, 7)
        assert holder(NC_UDF1) == ctypes.addressof(own)
        assert nc.nc_def_user_format(NC_UDF0, own, None) == 0
        assert open_status("set.json") != 0 and nc.ncref_register() != 0
        assert holder(NC_UDF0) == holder(NC_UDF1) == ctypes.addressof(own)
    """)
    assert "no slot" in stderr


def test_each_of_two_copies_of_netcdf_gets_its_own_callers(folder):
    """As when two Python wheels each bring one."""
    original = run("cc", "-print-file-name=libnetcdf.so").stdout.strip()
    soname = re.search(r"soname: \[(.*)\]", run("readelf", "-d", original).stdout)[1]
    (folder / "client.c").write_text("""
        #include <netcdf.h>
        int first_value(const char *name) {
            int ncid, value, status = nc_open(name, 0, &ncid);
            status = status ? status : nc_get_var1_int(ncid, 0, (size_t[]){0}, &value);
            return status ? status : nc_close(ncid) ? -1 : value;
        }""")
    for letter in "ab":
        name = soname[:-1] + letter
        library = Path(original).read_bytes().replace(soname.encode(), name.encode())
        (folder / name).write_bytes(library)
        flags = ["-shared", "-fPIC", f"-Wl,-rpath,{folder}"]
        run("cc", *flags, "client.c", name, "-o", f"{letter}.so", cwd=folder)
    program = """if True:
        import ctypes
        clients = [ctypes.CDLL("./a.so"), ctypes.CDLL("./b.so")]
        print([each.first_value(name) for name in (b"plain.nc", b"set.json") for each in clients])
    """
    assert with_driver(sys.executable, "-Sc", program, cwd=folder).stdout == "[3, 3, 7, 7]\n"


def test_without_its_driver_the_loader_says_so_and_leaves_files_alone(folder):
    env = {"LD_PRELOAD": shutil.copy(paths.LOADER, folder)}
    assert loading_driver("ncdump", folder / "plain.nc", env=env).stderr == ""
    result = loading_driver("ncdump", folder / "set.json", env=env, check=False)
    assert result.returncode == 1
    assert "cannot load the driver" in result.stderr and "ncref/driver.so" in result.stderr


def test_the_driver_is_found_through_a_relative_link_after_chdir(folder):
    (folder / "libncref.so").symlink_to(paths.LOADER)
    (folder / "sub").mkdir()
    program = "from support.calls import *; import os; os.chdir('sub'); opened('../set.json')"
    env = {"LD_PRELOAD": "./libncref.so", "PYTHONPATH": paths.SOURCE / "nc_test"}
    loading_driver(sys.executable, "-BS", "-c", program, cwd=folder, env=env)


@pytest.mark.parametrize("more_calls", ["nc_sync(ncid)", "0"], ids=["kept", "dropped"])
def test_an_installation_links_before_netcdf(folder, more_calls):
    """With few enough calls, --as-needed drops netCDF-C from the program."""
    # Naming a component leaves the manifest of a real installation alone.
    install = ["--install", paths.BUILD, "--component", "core"]
    run("cmake", *install, "--prefix", folder / "prefix")
    lib = next(folder.glob("prefix/**/libncref.so")).parent
    (folder / "main.c").write_text(f"""
        #include <ncref.h>
        #include <netcdf.h>
        int main(void) {{
            int ncid;
            return !*ncref_version() || nc_open("set.json", 0, &ncid) || {more_calls};
        }}""")
    flags = [f"-I{folder}/prefix/include", f"-L{lib}", f"-Wl,-rpath,{lib}", "-Wl,--as-needed"]
    run("cc", "main.c", *flags, "-lncref", "-lnetcdf", cwd=folder)
    assert any("netcdf" in name for name in needed(folder / "a.out")) == (more_calls != "0")
    loading_driver(folder / "a.out", cwd=folder)

    command = folder / "prefix/bin/ncref"
    assert loading_driver(command, "--version").stdout.startswith("ncref ")
    assert str(lib) in loading_driver(command, "env").stdout

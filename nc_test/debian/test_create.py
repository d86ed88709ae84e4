"""nc_create of a name in .zarr, with Debian's netCDF-C and its clients."""

import json
import re
import sys

import pytest

from support import creating, paths
from support.commands import making_calls, ncref, run, with_driver
from support.copying import write_noise
from support.creating import assert_writes_alike, climate, dump

pytestmark = pytest.mark.in_memory

PRELUDE = """
import os
def create(name, mode=0x1000):
    ncid = c_int()
    return nc.nc_create(name.encode(), mode, byref(ncid)) or ncid.value
def write(name, value=5):
    ncid = create(name)
    assert nc.nc_def_var(ncid, b"v", 4, 0, None, None) == 0
    assert nc.nc_put_var_int(ncid, 0, byref(c_int(value))) == 0
    return ncid
"""


def calls(folder, *lines):
    return making_calls(PRELUDE + "\n".join(lines), folder)


class TestDebian(creating.HostChecks, creating.NcoChecks):
    pass


@pytest.mark.parametrize("options", [["-f", "nc4", "-z", "zip"], ["-f", "nc2"]])
def test_cdo(options, tmp_path):
    for operator in "timmean", "copy":  # the second replaces the first's store
        assert_writes_alike(
            tmp_path, "cdo", "-s", "--no_history", *options, operator, climate(tmp_path)
        )


@pytest.mark.parametrize("operator", ["cat", "-mergetime", "enspctl,50"])
def test_cdo_replaces_no_store_where_it_would_keep_a_file(operator, tmp_path):
    cdo = "cdo", "-s", "--no_history", "-f", "nc4"
    assert_writes_alike(tmp_path, *cdo, "copy", climate(tmp_path), "in.nc")
    result = with_driver(*cdo, operator, "in.nc", "out.zarr", cwd=tmp_path, check=False)
    assert result.returncode != 0 and "cdo -O" in result.stderr
    assert dump(tmp_path / "out.zarr") == dump(tmp_path / "out.nc")
    assert_writes_alike(tmp_path, *cdo, "-O", operator, "in.nc")
    assert_writes_alike(tmp_path, *cdo, "timmax", "-" + operator.lstrip("-"), "in.nc")


def test_a_classic_mode_takes_any_fill_value_that_it_need_not_use(tmp_path):
    calls(
        tmp_path,
        "for name in 'a.nc', 'a.zarr':",
        "    for fill_mode, status in (0, -45), (0x100, 0):",
        "        ncid = create(name, 0)",
        "        assert nc.nc_set_fill(ncid, fill_mode, byref(c_int())) == 0",
        "        assert nc.nc_def_var(ncid, b'v', 3, 0, None, None) == 0",
        "        fill = b'_FillValue', 5, c_size_t(1), byref(c_float(1e30))",
        "        assert nc.nc_put_att_float(ncid, 0, *fill) == 0",
        "        assert nc.nc_enddef(ncid) == status",
        "        nc.nc_put_var_int(ncid, 0, byref(c_int(5)))",
        "        assert nc.nc_close(ncid) == status",
    )
    assert dump(tmp_path / "a.zarr") == dump(tmp_path / "a.nc")


def test_python(tmp_path):
    assert_writes_alike(tmp_path, sys.executable, "-c", creating.PYTHON_WRITER)


@pytest.mark.threads
def test_fortran(tmp_path):
    assert_writes_alike(tmp_path, paths.built("write_steps_fortran"))


def test_other_names_stay_the_hosts(tmp_path):
    calls(
        tmp_path,
        "for name in 'a.nc', 'a.zarr.nc', 'zarr', f'file://{os.getcwd()}/own.zarr#mode=nczarr,file':",
        "    assert nc.nc_close(write(name)) == 0",
        "assert nc.nc_close(create('memory.zarr', 0x1008)) == 0",
        "assert not driver_is_loaded()",
    )
    assert (tmp_path / "a.zarr.nc").read_bytes().startswith(b"\x89HDF")
    assert (tmp_path / "own.zarr/.zgroup").exists() and not (tmp_path / "memory.zarr").exists()


def test_refusals_say_why(tmp_path):
    result = calls(
        tmp_path,
        "assert nc.nc_create_par(b'p.zarr', 0x1000, 0, 0, byref(c_int())) == NC_ENOPAR",
        "assert create('both.zarr', 0x1200) == NC_EINVAL",
        "ncid = write('a.zarr/')",
        "assert nc.nc_def_enum(ncid, 4, b'e', byref(c_int())) == -45",
        "assert nc.nc_close(ncid) == 0 and create('a.zarr', 0x1004) == -35",
        "assert open_status('a.zarr', NC_WRITE) == NC_EPERM",
    )
    lines = result.stderr.splitlines()
    assert [("one rank" in lines[0]), "enum" in lines[1], "nccopy" in lines[3]] == [True] * 3
    assert "--overwrite" not in lines[2] and lines[2].count("a.zarr") == 1
    assert [each.name for each in tmp_path.iterdir()] == ["a.zarr"]


def test_exit_and_abort_keep_what_a_file_keeps(tmp_path):
    for ending in "nc", "zarr":
        calls(
            tmp_path,
            f"write('left.{ending}')",
            f"assert nc.nc_abort(write('aborted.{ending}')) == 0",
            f"assert nc.nc_abort(create('undefined.{ending}')) == 0",
            "nc.exit(0)",
        )
    for name in "left", "aborted":
        assert " v = 5 ;" in dump(tmp_path / f"{name}.zarr") == dump(tmp_path / f"{name}.nc")
    assert not list(tmp_path.glob("*undefined*"))


def test_a_program_that_fails_leaves_its_last_sync_or_the_old_store(tmp_path):
    ends = (
        "assert nc.nc_close(write('old.zarr', 4)) == 0",
        "write('old.zarr'), write('new.zarr')",
        "ncid = write('synced.zarr')",
        "assert nc.nc_sync(ncid) == nc.nc_put_var_int(ncid, 0, byref(c_int(6))) == 0",
        "nc.exit(1)",
    )
    with pytest.raises(AssertionError, match=r"status 1\s*$"):
        calls(tmp_path, *ends)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["old.zarr", "synced.zarr"]
    assert " v = 4 ;" in dump(tmp_path / "old.zarr") and " v = 5 ;" in dump(
        tmp_path / "synced.zarr"
    )


def test_a_store_that_finds_no_room_is_deleted(tmp_path):
    calls(
        tmp_path,
        "import resource",
        "ncid = write('a.zarr')",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))",
        "assert nc.nc_close(ncid) != 0",
        "os._exit(0)",
    )
    assert not list(tmp_path.iterdir())


def test_what_a_killed_program_leaves_says_why_it_does_not_open(tmp_path):
    calls(tmp_path, "write('a.zarr')", "os._exit(0)")
    result = with_driver("ncdump", "a.zarr", cwd=tmp_path, check=False)
    assert result.returncode != 0 and "has not finished" in result.stderr


@pytest.mark.parametrize("mode", [1, 2, 3])
def test_a_store_remembers_its_quantization(mode, tmp_path):
    calls(
        tmp_path,
        "for name in 'a.nc', 'a.zarr':",
        "    ncid, mode, digits = create(name), c_int(), c_int()",
        "    assert nc.nc_def_var(ncid, b'v', 5, 0, None, None) == 0",
        f"    assert nc.nc_def_var_quantize(ncid, 0, {mode}, 4) == nc.nc_close(ncid) == 0",
        "    assert nc.nc_inq_var_quantize(opened(name), 0, byref(mode), byref(digits)) == 0",
        f"    assert (mode.value, digits.value) == ({mode}, 4), name",
    )


def test_a_put_that_is_converted_in_parts_gives_the_same_values(tmp_path):
    making_calls(
        PRELUDE
        + """
def sizes(*values): return (c_size_t * 2)(*values)
count = 331 * 1001
values = (c_float * count)(*(at / 7 for at in range(count)))
results = []
for name in 'a.nc', 'a.zarr':
    ncid = create(name)
    assert nc.nc_def_dim(ncid, b'y', c_size_t(662), None) == 0
    assert nc.nc_def_dim(ncid, b'x', c_size_t(1001), None) == 0
    for variable in b'groomed', b'mapped':
        assert nc.nc_def_var(ncid, variable, 6, 2, (c_int * 2)(0, 1), None) == 0
    assert nc.nc_def_var_quantize(ncid, 0, 1, 3) == 0
    slab = sizes(1, 0), sizes(331, 1001), sizes(2, 1)
    assert nc.nc_put_vars_float(ncid, 0, *slab, values) == 0
    got = [(ctypes.c_double * (2 * count))(), (c_float * (2 * count))(), (c_float * count)()]
    if name == 'a.nc':  # the host takes seconds over a map
        turned = (values[y + 331 * x] for y in range(331) for x in range(1001))
        assert nc.nc_put_vars_float(ncid, 1, *slab, (c_float * count)(*turned)) == 0
    else:
        assert nc.nc_put_varm_float(ncid, 1, *slab, sizes(1, 331), values) == 0
        assert nc.nc_get_varm_float(ncid, 1, *slab, sizes(1, 331), got[2]) == 0
        assert bytes(got[2]) == bytes(values)
    assert nc.nc_get_var_double(ncid, 0, got[0]) == nc.nc_get_var_float(ncid, 1, got[1]) == 0
    results.append(bytes(got[0]) + bytes(got[1]))
    assert nc.nc_close(ncid) == 0
assert results[0] == results[1]
""",
        tmp_path,
        NCREF_CACHE_TOTAL="16M",
    )


def test_a_name_that_zarr_cannot_hold_is_refused_at_once(tmp_path):
    calls(
        tmp_path,
        "ncid = write('a.zarr')",
        r"for name in b'zarr.json', b'a\\b':",
        "    assert nc.nc_def_grp(ncid, name, None) == nc.nc_rename_var(ncid, 0, name) == -59",
        "    assert nc.nc_def_var(ncid, name, 4, 0, None, None) == -59",
        "assert nc.nc_close(ncid) == 0",
    )
    assert " v = 5 ;" in dump(tmp_path / "a.zarr")


def test_nccopy_leaves_out_the_attributes_that_a_store_keeps_for_itself(tmp_path):
    names = "_nczarr_maxstrlen", "_NCZARR_ATTR", "_ncref_version", "_ARRAY_DIMENSIONS"
    attributes = "".join(f'v:{name} = "odd"; :{name} = "odd";' for name in names)
    cdl = f'netcdf a {{variables: int v; v:CLASS = "x"; {attributes} data: v = 5;}}'
    run("ncgen", "-3", "-o", "a.nc", input=cdl, cwd=tmp_path)
    warnings = with_driver("nccopy", "a.nc", "a.zarr", cwd=tmp_path).stderr
    assert all(f"{name} is left out" in warnings for name in names)
    shown = dump(tmp_path / "a.zarr")
    assert " v = 5 ;" in shown and any(':CLASS = "x"' in line for line in shown)
    assert "odd" not in (tmp_path / "a.zarr/zarr.json").read_text()


def test_a_reader_leaves_a_writer_its_share_of_the_memory(tmp_path):
    write_noise(tmp_path / "in.nc", (64, 256, 256), (1, 256, 256), zlib=True, complevel=1)
    ncref("scan", "in.nc", "-o", "in.json", cwd=tmp_path)
    program = """
if os.environ["WRITES"]:  # one value in each chunk, so that all of them wait in memory
    ncid = create("out.zarr")
    assert nc.nc_def_dim(ncid, b"x", c_size_t(64 << 16), None) == 0
    assert nc.nc_def_var(ncid, b"v", 4, 1, byref(c_int(0)), None) == 0
    assert nc.nc_def_var_chunking(ncid, 0, 0, byref(c_size_t(1 << 16))) == 0
    for chunk in range(64):
        assert nc.nc_put_var1_int(ncid, 0, byref(c_size_t(chunk << 16)), byref(c_int())) == 0
source = opened("in.json")
for step in range(64):
    assert nc.nc_get_var1_int(source, 0, (c_size_t * 3)(step), byref(c_int())) == 0
assert nc.nc_close(source) == 0
"""
    settings = {"NCREF_CACHE_TOTAL": "8M", "NCREF_LOG": "info"}
    logs = (making_calls(PRELUDE + program, tmp_path, WRITES=w, **settings) for w in ("", "yes"))
    alone, shared = (int(re.search(r"cache peak (\d+)", log.stderr)[1]) for log in logs)
    assert shared < 4 << 20 < alone


@pytest.mark.threads
def test_an_exit_while_other_threads_put_leaves_whole_records(tmp_path):
    calls(
        tmp_path,
        "import threading",
        "def loop(ncid, synced):",
        "    for record in range(1 << 20):",
        "        slab = (c_size_t * 2)(record, 0), (c_size_t * 2)(1, 1 << 16)",
        "        if nc.nc_put_vara_int(ncid, 0, *slab, ones) or nc.nc_sync(ncid): break",
        "        synced.set()",
        "ones = (c_int * (1 << 16))(*[1] * (1 << 16))",
        "loops = [(create(f'{number}.zarr'), threading.Event()) for number in range(3)]",
        "for ncid, synced in loops:",
        "    assert nc.nc_def_dim(ncid, b't', c_size_t(0), None) == 0",
        "    assert nc.nc_def_dim(ncid, b'x', c_size_t(1 << 16), None) == 0",
        "    assert nc.nc_def_var(ncid, b'v', 4, 2, (c_int * 2)(0, 1), None) == 0",
        "    threading.Thread(target=loop, args=(ncid, synced)).start()",
        "assert all(synced.wait(60) for ncid, synced in loops)",
        "nc.exit(0)",
    )
    calls(
        tmp_path,
        "for number in range(3):",
        "    ncid, length, value = opened(f'{number}.zarr'), c_size_t(), c_int()",
        "    assert nc.nc_inq_dimlen(ncid, 0, byref(length)) == 0 and length.value > 0",
        "    for record in range(length.value):",
        "        last = (c_size_t * 2)(record, (1 << 16) - 1)",
        "        assert nc.nc_get_var1_int(ncid, 0, last, byref(value)) == 0 and value.value == 1",
    )


def test_the_exit_of_a_child_leaves_the_store_to_its_parent(tmp_path):
    calls(
        tmp_path,
        "ncid = write('a.zarr')",
        "if os.fork() == 0: nc.exit(0)",
        "assert os.wait()[1] == 0 and not os.path.exists('a.zarr/zarr.json')",
        "assert nc.nc_put_var_int(ncid, 0, byref(c_int(6))) == nc.nc_close(ncid) == 0",
    )
    assert " v = 6 ;" in dump(tmp_path / "a.zarr")


@pytest.mark.parametrize("source", ["link.nc", "in.json", "bare.json", "i*.nc", "file://{}/in.nc"])
def test_a_file_that_is_being_read_is_not_overwritten(source, tmp_path):
    before = climate(tmp_path).read_bytes()
    ncref("link", "in.nc", "-o", "link.nc", cwd=tmp_path)
    ncref("scan", "in.nc", "-o", "in.json", cwd=tmp_path)
    array = '{"shape":[4],"chunks":[4],"dtype":"|u1","zarr_format":2,"order":"C","fill_value":0}'
    refs = {".zgroup": '{"zarr_format":2}', "v/.zarray": array, "v/0": ["in.nc", 0, 4]}
    (tmp_path / "bare.json").write_text(json.dumps(refs))
    (tmp_path / "same").hardlink_to(tmp_path / "in.nc")
    (tmp_path / "other.nc").write_text("old")
    source = source.format(tmp_path)
    for output in "in.nc", "same":
        result = with_driver("nccopy", source, output, cwd=tmp_path, check=False)
        assert result.returncode != 0 and "choose another output" in result.stderr
        assert (tmp_path / "in.nc").read_bytes() == before
    with_driver("nccopy", source, "other.nc", cwd=tmp_path)
    run("ncdump", "-h", tmp_path / "other.nc")


def test_a_store_that_is_being_read_is_not_overwritten(tmp_path):
    calls(
        tmp_path,
        "assert nc.nc_close(write('a.zarr')) == 0",
        "ncid = opened('a.zarr')",
        "assert create('./a.zarr/') == NC_EPERM and first_value(ncid) == (0, 5)",
        "assert nc.nc_close(ncid) == nc.nc_close(write('a.zarr', 6)) == 0",
        "assert first_value(opened('a.zarr')) == (0, 6)",
    )

"""verify --deep: inlined values, NaN, and files that netCDF-C crashes or hangs on."""

import json
import os
import re

import h5py
import netCDF4
import numpy as np
import pytest

from support import samples
from support.archive import write_file
from support.commands import ncref
from support.scanning import refs_of, scan
from support.sets import hdf5_refs, inline, write_set


def deep(*arguments, status=0, **options):
    result = ncref("verify", "--deep", *arguments, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def inlined_count(path):
    found = re.search(r"inlined values: (\d+) compared", deep(path))
    return int(found[1]) if found else 0


def with_values(path, name, values, dtype):
    """A copy of the set in which an inlined variable of one chunk has other values."""
    refs = refs_of(path)
    array = json.loads(refs[f"{name}/.zarray"])
    assert array["chunks"] == array["shape"]
    refs[f"{name}/.zarray"] = array | {"dtype": dtype, "filters": None, "compressor": None}
    key = ".".join("0" * max(len(array["shape"]), 1))
    refs[f"{name}/{key}"] = inline(np.array(values, dtype).tobytes())
    return write_set(path.with_name("edited.json"), refs)


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_files_inlined_values(tmp_path, file_format):
    refs = scan(write_file(tmp_path / "a.nc", range(4), file_format=file_format), tmp_path)
    assert inlined_count(refs) == 4 + 3
    output = deep(with_values(refs, "lat", [10, 21, 30], "<f4"), status=1)
    assert f"lat/0 in {tmp_path}/a.nc: a value reads as 21, but netCDF-C reads 20" in output


def test_another_tools_inlined_chunks(tmp_path):
    source = write_file(tmp_path / "a.nc", range(3), zlib=False)
    refs = hdf5_refs(source, inline_below=100)
    assert inlined_count(write_set(tmp_path / "set.json", refs)) == 36 + 3
    refs["tas/1.0.0"] = refs["tas/2.0.0"]
    assert "tas/1.0.0 in" in deep(write_set(tmp_path / "set.json", refs), status=1)


def test_inlined_strings_and_scalars_of_a_file_without_references(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 3)
        file.createVariable("word", str, ("x",), fill_value="none")[:2] = np.array(["ab", ""], "O")
        file.createGroup("g").createVariable("level", "i8")[...] = 2**53 + 1
    refs = scan(tmp_path / "a.nc", tmp_path)
    assert inlined_count(refs) == 4
    assert "g/level/0 in" in deep(with_values(refs, "g/level", 2**53, "<i8"), status=1)
    edited = refs_of(refs)
    edited["word/.zarray"] = json.loads(edited["word/.zarray"]) | {"compressor": None}
    words = b"\3\0\0\0" + b"\2\0\0\0ac" + b"\0\0\0\0" + b"\4\0\0\0none"
    edited["word/0"] = inline(words)
    assert "a string is not" in deep(write_set(tmp_path / "edited.json", edited), status=1)


def test_each_step_of_a_join_is_held_against_its_own_file(tmp_path):
    sources = [write_file(tmp_path / f"{n}.nc", [2 * n, 2 * n + 1], bounds=True) for n in (2, 0, 1)]
    ncref("scan", *sources, "-o", tmp_path / "set.json")
    assert inlined_count(tmp_path / "set.json") == 6 + 12
    edited = with_values(tmp_path / "set.json", "time", [0, 1, 2, 3.5, 4, 5], "<f8")
    problem, _ = deep(edited, status=1).splitlines()
    assert "1.nc: a value reads as 3.5, but netCDF-C reads 3" in problem


# Two files, the options to join them, and the inlined values whose place and meaning are certain.
JOINS = {
    "another epoch": ([0, 1], {"times": [0, 1], "units": "days since 2000-01-03"}, [], 4),
    "overlap": ([0, 1, 2], {"times": [2, 3, 4]}, ["--overlap", "first"], 3),
    "other variables": ([0, 1], {"times": [0, 1], "names": ["pr"]}, [], 2),
    "gap": ([0, 1], {"times": [5, 6]}, ["--allow-gaps"], 4),
    "ensemble": ([0, 1], {"times": [0, 1]}, ["--join", "member=a,b"], 0),
}


@pytest.mark.parametrize("kind", JOINS)
def test_what_a_join_converted_or_cut_is_no_problem(tmp_path, kind):
    times, second, options, count = JOINS[kind]
    sources = write_file(tmp_path / "a.nc", times), write_file(tmp_path / "b.nc", **second)
    ncref("scan", *sources, *options, "-o", tmp_path / "set.json")
    assert inlined_count(tmp_path / "set.json") == count


def test_bounds_that_take_another_epoch_from_their_coordinate(tmp_path):
    first = write_file(tmp_path / "a.nc", [0, 1], bounds=True)
    second = write_file(tmp_path / "b.nc", [0, 1], bounds=True, units="days since 2000-01-03")
    ncref("scan", first, second, "-o", tmp_path / "set.json")
    assert inlined_count(tmp_path / "set.json") == 4 + 8
    edited = with_values(tmp_path / "set.json", "time_bnds", [0, 1, 1, 2, 0, 1, 1, 2], "<f8")
    assert "b.nc: with the file's times in the set's units" in deep(edited, status=1)


def with_units(path, units):
    refs = refs_of(path)
    refs["time/.zattrs"] = json.loads(refs["time/.zattrs"]) | {"units": units}
    return write_set(path.with_name("edited.json"), refs)


@pytest.fixture
def two_epochs(tmp_path):
    first = write_file(tmp_path / "a.nc", [0, 1])
    second = write_file(tmp_path / "b.nc", [0, 24], units="hours since 2000-01-03")
    ncref("scan", first, second, "-o", tmp_path / "set.json")
    return tmp_path / "set.json"


def test_converted_times_are_held_against_their_file(two_epochs):
    assert ": ok;" in deep(with_values(two_epochs, "time", [0, 1, 2, 3], "<f8"))
    problem, _ = deep(
        with_values(two_epochs, "time", [0, 1, 2, 3.01], "<f8"), status=1
    ).splitlines()
    assert "b.nc" in problem and "reads as 3.0" in problem and problem.endswith("reads 3")


@pytest.mark.parametrize("units", ["days since 2000-01-02", "hours since 2000-01-01", "metres"])
def test_an_inlined_time_axis_under_wrong_units(two_epochs, tmp_path, units):
    assert "2 problems" in deep(with_units(two_epochs, units), status=1)
    ncref("scan", tmp_path / "a.nc", "-o", tmp_path / "one.json")
    assert "1 problem" in deep(with_units(tmp_path / "one.json", units), status=1)


def test_units_that_the_user_gave_are_no_problem(tmp_path):
    sources = [write_file(tmp_path / f"{n}.nc", [2 * n, 2 * n + 1]) for n in range(2)]
    ncref("scan", *sources, "--attr", "time:units=days since 1850-01-01", "-o", tmp_path / "s.json")
    assert ": ok;" in deep(tmp_path / "s.json")


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
@pytest.mark.parametrize("dtype", ["i4", "f4", "f8"])
def test_rounding_in_converted_times_is_no_problem(tmp_path, dtype, calendar):
    for name, units in [("a", "days since 1850-01-01"), ("b", "minutes since 2001-03-01 00:10")]:
        with netCDF4.Dataset(tmp_path / f"{name}.nc", "w") as file:
            file.createDimension("time", None)
            time = file.createVariable("time", dtype, ("time",))
            time.setncatts({"units": units, "calendar": calendar})
            time[:] = np.arange(5) * 7.3
            file.createVariable("v", "f4", ("time",))[:] = 1
    ncref("scan", "a.nc", "b.nc", "--allow-gaps", "-o", "set.json", cwd=tmp_path)
    assert inlined_count(tmp_path / "set.json") >= 10


def test_fills_that_differ_only_beyond_a_doubles_precision(tmp_path):
    values = np.ma.masked_equal(np.arange(12).reshape(1, 3, 4), 0)
    sources = [
        write_file(tmp_path / f"{n}.nc", [n], values=values, dtype="i8", fill_value=-(2**63) + n)
        for n in range(2)
    ]
    ncref("scan", *sources, "-o", tmp_path / "set.json")
    assert inlined_count(tmp_path / "set.json") == 2 + 12


def test_scalars_along_a_new_dimension(tmp_path):
    for number in range(2):
        with netCDF4.Dataset(write_file(tmp_path / f"{number}.nc", [0]), "a") as file:
            file.createVariable("seed", "i4")[...] = 7 + number
    ncref("scan", "0.nc", "1.nc", "--join", "member=a,b", "-o", "set.json", cwd=tmp_path)
    assert inlined_count(tmp_path / "set.json") == 2
    output = deep(with_values(tmp_path / "set.json", "seed", [7, 7], "<i4"), status=1)
    assert "1.nc: a value reads as 7, but netCDF-C reads 8" in output


@pytest.mark.parametrize("seed", range(8))
def test_random_files_are_sound(tmp_path, seed):
    samples.write_random(tmp_path / "a.nc", seed)
    ncref("scan", tmp_path / "a.nc", "-o", tmp_path / "set.json")
    assert ": ok;" in deep(tmp_path / "set.json")


def test_variables_that_end_before_their_dimensions(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("y", None)
        file.createDimension("x", None)
        file.createVariable("v", "f4", ("y", "x"))[:4, :5] = 1
        file.createVariable("short", "f4", ("y", "x"))[:3, :2] = np.arange(6).reshape(3, 2)
        file.createVariable("words", str, ("y", "x"))[:2, :2] = np.full((2, 2), "a", "O")
    refs = refs_of(scan(tmp_path / "a.nc", tmp_path))
    assert ": ok;" in deep(tmp_path / "set.json")
    refs["v/.zarray"] = json.loads(refs["v/.zarray"]) | {"dtype": ">f4"}
    assert "v/0.0 in" in deep(write_set(tmp_path / "set.json", refs), status=1)


@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8"])
def test_any_nan_equals_any_other(tmp_path, dtype):
    """Quiet and signalling ones, of either sign and with payloads, and as the scale_factor."""
    whole = dtype.replace("f", "u")
    values = np.array([np.inf, -np.inf, np.nan, -np.nan, np.nan, 1], dtype)
    values.view(whole)[[0, 1, 4]] += np.array(1, whole)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["v"] = values
        file["v"].attrs["scale_factor"] = np.nan
    assert "1 of them compared" in deep(scan(tmp_path / "a.h5", tmp_path))


def test_an_inlined_nan_need_not_have_the_files_bits(tmp_path):
    refs = scan(write_file(tmp_path / "a.nc", [0], lat=(1, np.nan, 3)), tmp_path)
    assert ": ok;" in deep(with_values(refs, "lat", [1, -np.nan, 3], "<f4"))
    assert "reads nan" in deep(with_values(refs, "lat", [1, 2, 3], "<f4"), status=1)


def make_it_crash(file):
    """netCDF-C takes this list of references for one of variable-length lists."""
    scales = [file.create_dataset(f"dims/{name}", data=np.arange(2.0)).ref for name in "yx"]
    file["v"].attrs.create("DIMENSION_LIST", scales, dtype=h5py.ref_dtype)


def make_it_hang(file):
    """netCDF-C follows the link, and waits for someone to write to the pipe."""
    os.mkfifo(f"{file.filename}.pipe")
    file["elsewhere"] = h5py.ExternalLink(f"{file.filename}.pipe", "/v")


@pytest.mark.parametrize(("spoil", "word"), [(make_it_crash, "crashed"), (make_it_hang, "hung")])
def test_the_other_files_are_compared_after_netcdf_c_fails_on_one(tmp_path, spoil, word):
    refs = {}
    for name in ["bad", "good"]:
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file["v"] = np.arange(4).reshape(2, 2)
        own = hdf5_refs(tmp_path / f"{name}.h5")
        refs |= {re.sub("^v/", f"{name}/", key): value for key, value in own.items()}
    with h5py.File(tmp_path / "bad.h5", "a") as file:
        spoil(file)
    path = write_set(tmp_path / "set.json", refs)
    problem, verdict = deep(path, status=1, env={"NCREF_RETRY_SECONDS": 0}).splitlines()
    assert f"bad.h5 was not compared in full: netCDF-C {word}" in problem
    assert "2 decoded, 1 of them compared" in verdict


def write_noise(path, first, steps=12):
    """Chunks of 20 kB, so that a fingerprint's ranges lie apart."""
    with netCDF4.Dataset(path, "w") as file:
        for name, length in [("time", None), ("x", 5000)]:
            file.createDimension(name, length)
        file.createVariable("time", "f8", ("time",))[:] = range(first, first + steps)
        noise = np.random.default_rng(first).random((steps, 5000))
        file.createVariable("v", "f4", ("time", "x"), chunksizes=(1, 5000))[:] = noise
    return path


def test_a_small_file_is_checked_from_the_bytes_that_are_compared(server, tmp_path):
    sources = [write_noise(tmp_path / f"{n}.nc", 12 * n) for n in range(10)]
    ncref("scan", *map(server.url, sources), "-o", tmp_path / "set.json")
    server.requests.clear()
    assert "120 of them compared" in deep(tmp_path / "set.json")
    assert len(server.requests) <= 3 * len(sources)
    assert server.bytes_sent <= 2 * sum(source.stat().st_size for source in sources)


@pytest.mark.parametrize("steps", [12, 300], ids=["in the first request", "beyond it"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_change_that_keeps_size_and_time_fails_the_fingerprint(
    server, tmp_path, is_remote, steps
):
    source = write_noise(tmp_path / "a.nc", 0, steps)
    ncref("scan", server.url(source) if is_remote else source, "-o", tmp_path / "set.json")
    assert ": ok;" in deep(tmp_path / "set.json")
    before = source.stat()
    with netCDF4.Dataset(source, "a") as file:
        file["v"][-1] = 7
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert source.stat().st_size == before.st_size
    problem, verdict = deep(tmp_path / "set.json", status=1).splitlines()
    assert "a.nc has changed since it was scanned" in problem
    assert "1 problem" in verdict


def test_only_the_first_problems_of_each_array_are_shown(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 6)
        for name in "uv":
            file.createVariable(name, "i4", ("x",), chunksizes=(1,))[:] = range(1, 7)
    refs = hdf5_refs(tmp_path / "a.nc")
    for name in "uv":
        array = refs[f"{name}/.zarray"]
        array = json.loads(array) if isinstance(array, str) else array
        refs[f"{name}/.zarray"] = array | {"dtype": ">i4"}
    *lines, verdict = deep(write_set(tmp_path / "set.json", refs), status=1).splitlines()
    places = [line.split()[1] for line in lines]
    assert places == ["u/0", "u/1", "u/2", "u", "v/0", "v/1", "v/2", "v"]
    assert lines[3].endswith("3 more chunks have problems")
    assert "12 problems" in verdict


def test_a_folder_for_downloads_that_is_missing_is_named(server, tmp_path):
    ncref("scan", server.url(write_noise(tmp_path / "a.nc", 0)), "-o", tmp_path / "set.json")
    output = deep(tmp_path / "set.json", status=1, env={"TMPDIR": tmp_path / "gone"})
    assert f"cannot make a file in {tmp_path}/gone" in output

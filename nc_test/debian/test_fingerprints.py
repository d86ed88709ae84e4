"""Reads check that a target is still the file that was scanned."""

import json
import os
import threading

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.archive import field, write_file
from support.commands import ncref, with_driver
from support.reading import read_all, read_one
from support.scanning import refs_of, scan
from support.session import Session
from support.sets import array_refs, make_set, write_set

DAYS = range(4)
FORMATS = ["NETCDF4", "NETCDF3_CLASSIC"]


def make(path, days=DAYS, **options):
    path = write_file(path, days, **{"attrs": {"scale_factor": 1.0}} | options)
    os.utime(path, ns=(0, 10**18 + 123))
    return path


def assert_refused(refs, cause="has changed since it was scanned"):
    [variables], complaints = read_all(refs)
    assert isinstance(variables["tas"].values, Exception)
    assert cause in complaints


def edit_attribute(path, _):
    with netCDF4.Dataset(path, "a") as file:
        file["tas"].scale_factor = 2.0


def edit_coordinate(path, _):
    with netCDF4.Dataset(path, "a") as file:
        file["time"][2] = 99


CHANGES = {
    "an attribute edited in place": edit_attribute,
    "a coordinate edited in place": edit_coordinate,
    "regenerated": lambda path, form: write_file(path, DAYS, ("pr", "tas"), file_format=form),
    "regenerated shorter": lambda path, form: make(path, DAYS[:3], file_format=form),
}


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize("file_format", FORMATS)
def test_a_changed_file_is_an_error_and_a_touched_one_is_not(
    server, tmp_path, file_format, is_remote
):
    sets = []
    for number, change in enumerate([lambda path, _: path.touch(), *CHANGES.values()]):
        source = make(tmp_path / f"{number}.nc", file_format=file_format)
        sets.append(
            scan(server.url(source) if is_remote else source, tmp_path, name=f"{number}.js")
        )
        change(source, file_format)
    [touched, *changed], complaints = read_all(*sets)
    assert_array_equal(touched["tas"].values, field(DAYS))
    for number, (name, variables) in enumerate(zip(CHANGES, changed, strict=True), 1):
        assert isinstance(variables["tas"].values, Exception), name
        assert f"{number}.nc has changed since" in complaints or "shorter" in name


def test_a_classic_file_may_gain_records(tmp_path):
    source = make(tmp_path / "growing.nc", file_format="NETCDF3_CLASSIC")
    refs = scan(source, tmp_path, "--checksums")
    with netCDF4.Dataset(source, "a") as file:
        file["tas"][4] = 0
    assert_array_equal(read_one(refs)["tas"].values, field(DAYS))


def test_the_scanned_version_costs_no_request(server, tmp_path):
    source = make(tmp_path / "source.nc")
    refs = scan(server.url(source), tmp_path)
    server.requests.clear()
    assert_array_equal(read_one(refs)["tas"].values, field(DAYS))
    starts = {value[1] for value in refs_of(refs).values() if isinstance(value, list)}
    assert server.requests and {request.range[0] for request in server.requests} <= starts


@pytest.mark.threads
def test_an_uploaded_file_is_checked_beside_its_first_read_and_only_once(server, tmp_path):
    refs = scan(make(tmp_path / "source.nc"), tmp_path, "--remap", f"{tmp_path}={server.origin}")
    together = threading.Barrier(2, timeout=60)
    has_met = []

    def meet(request, _):
        if (kind := request.range[0] == 0) not in has_met:
            has_met.append(kind)
            together.wait()

    server.hook = meet
    assert_array_equal(read_one(refs)["tas"].values, field(DAYS))
    assert not together.broken
    assert sum(request.range[0] == 0 for request in server.requests) == 1


def test_a_check_that_cannot_be_made_is_an_error(server, tmp_path):
    refs = scan(make(tmp_path / "source.nc"), tmp_path, "--remap", f"{tmp_path}={server.origin}")
    server.hook = lambda request, reply: request.range[0] == 0 and reply.replace(403)
    assert_refused(refs, "cannot tell whether")


@pytest.mark.threads
def test_a_check_that_proves_needless_delays_neither_the_read_nor_the_close(server, tmp_path):
    sources = [make(tmp_path / f"{day}.nc", [day]) for day in range(2)]
    ncref("scan", *map(server.url, sources), "-o", tmp_path / "set.json")
    sources[0].touch()

    def hold_back(request, reply):
        reply.delay = 3600 * (request.path == "/1.nc" and request.range[0] == 0)

    server.hook = hold_back
    env = {"NCREF_READAHEAD": "off", "NCREF_RETRY_SECONDS": 3600}
    assert "1.6875 ;" in with_driver("ncdump", tmp_path / "set.json", env=env).stdout


def test_a_check_of_many_ranges(tmp_path):
    source = tmp_path / "source.nc"
    with netCDF4.Dataset(source, "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", None)
        file.createDimension("x", 5000)
        file.createVariable("time", "f8", ("time",))[:] = range(300)
        file.createVariable("tas", "f4", ("time", "x"))[:] = np.ones((300, 5000))
    refs = scan(source, tmp_path)
    assert len(json.loads(refs_of(refs)[".zattrs"])["_ncref_targets"][str(source)]) < 400
    os.utime(source, (1, 1))
    assert read_one(refs)["tas"].values.all()
    with netCDF4.Dataset(source, "a") as file:
        file["time"][299] = 0
    assert_refused(refs)


@pytest.mark.parametrize("line", ["", "12 0 0 - -", "12 0 0 AP///////38B - - -", 7])
def test_a_damaged_fingerprint_is_an_error(tmp_path, line):
    source = make(tmp_path / "source.nc")
    refs = refs_of(scan(source, tmp_path))
    attributes = json.loads(refs[".zattrs"]) | {"_ncref_targets": {str(source): line}}
    assert_refused(write_set(tmp_path / "set.json", refs | {".zattrs": attributes}), "fingerprint")


def flip_bit(path, offset):
    before = path.stat()
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, offset)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), offset)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("output", ["set.json", "set.parq"])
@pytest.mark.parametrize("from_set", [False, True])
def test_checksums_notice_a_flipped_bit(tmp_path, from_set, output):
    source = make(tmp_path / "source.nc", zlib=False)
    _, offset, _ = refs_of(make_set(source))["tas/2.0.0"]
    ncref("scan", make_set(source) if from_set else source, "--checksums", "-o", tmp_path / output)
    assert_array_equal(read_one(tmp_path / output)["tas"].values, field(DAYS))
    flip_bit(source, offset + 5)
    assert_refused(tmp_path / output, "do not have their checksum")


@pytest.mark.threads
def test_checksums_cover_a_large_variable_by_the_block(server, tmp_path):
    source = tmp_path / "source.nc"
    with netCDF4.Dataset(source, "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("x", 4_000_000)
        file.createVariable("tas", "i4", ("x",))[:] = np.arange(4_000_000)
    refs = scan(server.url(source), tmp_path, "--checksums")
    flip_bit(source, refs_of(refs)["tas/0"][1] + 4 * 3_000_000)
    server.requests.clear()

    def read(index):
        return with_driver("ncks", "-H", "-d", f"x,{index}", refs, check=False)

    assert "tas = 1000003 ;" in read(1_000_003).stdout
    assert server.bytes_sent < source.stat().st_size / 4
    assert "do not have their checksum" in read(3_000_000).stderr


def write_run(path, seed, file_format, records=6, width=20_000, changed=("a", "b", "mean"), **how):
    """Every run has the same header. Variables that are not `changed` are the same in all."""
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.createDimension("time", None)
        file.createDimension("x", width)
        file.createVariable("time", "f8", ("time",))[:] = how.pop("start", 0) + np.arange(records)
        for name, dims in {"a": ("time", "x"), "b": ("time", "x"), "mean": ("time",)}.items():
            random = np.random.default_rng(seed if name in changed else 0)
            variable = file.createVariable(name, "f4", dims, **how)
            variable[:] = random.random((records, width)[: len(dims)])
    return path


def complaint(refs, name="a"):
    [variables], complaints = read_all(refs)
    assert isinstance(variables[name].values, Exception)
    return complaints


RUNS = {
    "classic": {"file_format": "NETCDF3_64BIT_OFFSET"},
    "long": {"file_format": "NETCDF3_64BIT_OFFSET", "records": 60, "width": 5000},
    "plain": {"file_format": "NETCDF4"},
    "compressed": {"file_format": "NETCDF4", "zlib": True},
}


@pytest.mark.parametrize("place", ["local", "served", "uploaded"])
@pytest.mark.parametrize("changed", ["a", "b", "mean"])
@pytest.mark.parametrize("kind", RUNS)
def test_a_rerun_with_the_same_header_is_an_error(server, tmp_path, kind, changed, place):
    source = write_run(tmp_path / "run.nc", 1, changed=[changed], **RUNS[kind])
    remap = ["--remap", f"{tmp_path}={server.origin}"] if place == "uploaded" else []
    refs = scan(server.url(source) if place == "served" else source, tmp_path, *remap)
    write_run(source, 1, changed=[changed], **RUNS[kind])
    assert_array_equal(read_one(refs)["a"].values, read_one(source)["a"].values)
    write_run(source, 2, changed=[changed], **RUNS[kind])
    assert "run.nc has changed since it was scanned" in complaint(refs)
    assert "run.nc has changed" in ncref("verify", refs, check=False).stdout


def test_a_local_file_is_checked_though_its_size_and_time_are_the_same(tmp_path):
    source = write_run(tmp_path / "run.nc", 1, "NETCDF4")
    refs = scan(source, tmp_path)
    before = source.stat()
    write_run(source, 2, "NETCDF4")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert source.stat().st_size == before.st_size
    assert "has changed since it was scanned" in complaint(refs)
    assert "run.nc has changed" in ncref("verify", refs, check=False).stdout
    ncref("scan", source, "--append", "-o", refs)
    assert_array_equal(read_one(refs)["a"].values, read_one(source)["a"].values)


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_check_takes_16_requests_and_verify_checks_the_rest(server, tmp_path, file_format):
    """The join inlines `mean`, which lies all over its files."""
    how = {"file_format": file_format, "records": 301, "width": 5000}
    sources = [write_run(tmp_path / f"{n}.nc", n, start=301 * n, **how) for n in range(2)]
    with netCDF4.Dataset(sources[1], "a") as file:
        file["mean"].scale_factor = 2.0
    refs = tmp_path / "set.json"
    ncref("scan", *sources, "--remap", f"{tmp_path}={server.origin}", "-o", refs)
    assert all(isinstance(value, str) for key, value in refs_of(refs).items() if "mean/" in key)
    assert "a = " in with_driver("ncks", "-H", "-C", "-va", "-dtime,7", "-dx,0", refs).stdout
    assert 2 <= len(server.requests) <= 1 + 16

    ncref("verify", refs)
    for name in ("time", "mean"):
        with netCDF4.Dataset(sources[0], "a") as file:
            old, file[name][137] = file[name][137], -1
        assert "0.nc has changed" in ncref("verify", refs, check=False).stdout, name
        with netCDF4.Dataset(sources[0], "a") as file:
            file[name][137] = old
        ncref("verify", refs)


def test_what_a_join_took_from_another_tools_set_is_covered(tmp_path):
    source = write_run(tmp_path / "run.nc", 1, "NETCDF4")
    refs = tmp_path / "again.json"
    ncref("scan", make_set(source), "-o", refs)
    read_one(refs)
    write_run(source, 1, "NETCDF4", start=10)
    assert "run.nc has changed since it was scanned" in complaint(refs)


@pytest.mark.parametrize("is_remote", [False, True])
def test_another_tools_set_notices_a_file_that_has_become_too_short(server, tmp_path, is_remote):
    """With a shorter header, the first step would still be in the file, but shifted."""
    file, values = tmp_path / "run.nc", np.arange(40, dtype="f4").reshape(4, 10)
    file.write_bytes(b"head")
    target = server.url(file) if is_remote else None
    refs = write_set(tmp_path / "set.json", array_refs("v", values, "tx", (1, 10), file, target))
    with Session(refs, {"NCREF_READAHEAD": "off"}) as session:
        assert_array_equal(session.read("v"), values)
        file.write_bytes(values.tobytes())
        assert session.open(refs) and session.read("v", 0) is None
        assert "has only 160 bytes, but its chunks end at 164" in session.complaints

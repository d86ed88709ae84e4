"""A DMR++ document opens as its granule, and a stale one gives errors."""

import json
import os
import re
import shutil
import struct
import sys
import zlib

import h5py
import netCDF4
import numpy as np
import pytest
from pyhdf.SD import SD

from support.commands import ncref, run, with_driver
from support.dmrpp import describe, document
from support.reading import read_all, read_one
from support.scanning import assert_same_dump, assert_same_values, h5py_values, refs_of
from support.server import Server

STALE = "the DMR++ document is stale"
VALUES = np.arange(40 * 50, dtype="i4").reshape(40, 50)


def write_month(path, month=0, **storage):
    with netCDF4.Dataset(path, "w") as file:
        file.title = "Température <& more>".encode()
        for name, size in (("time", None), ("x", 50), ("letters", 3)):
            file.createDimension(name, size)
        time = file.createVariable("time", "f8", "time")
        time.units = "days since 2000-01-01"
        time[:] = 40 * month + np.arange(40)
        file.createVariable("x", "f4", "x")[:] = np.arange(50)
        file.createVariable("code", "S1", "letters")[:] = list("abc")
        file.createVariable("crs", "S1")
        tas = file.createVariable("tas", "i4", ("time", "x"), chunksizes=(8, 20), **storage)
        tas[:] = VALUES + month
        tas.scale_factor = 0.5
        file.createVariable("holes", "f8", "x", chunksizes=(10,))[:15] = 1.5
        file.createVariable("gaps", "f8", "x", chunksizes=(10,), fill_value=1 / 3)[:15] = 1.5
        file.createGroup("inner").createVariable("big", ">i2", "x", endian="big")[:] = range(50)
    return describe(path)


def write_hdf4(path, tag, *elements):
    """Only the list of elements and their bytes. Returns each one's offset and size."""
    at, listing, ranges = 10 + 12 * len(elements), b"", []
    for number, element in enumerate(elements):
        listing += struct.pack(">HHII", tag, number, at, len(element))
        ranges.append((at, len(element)))
        at += len(element)
    head = b"\x0e\x03\x13\x01" + struct.pack(">HI", len(elements), 0)
    path.write_bytes(head + listing + b"".join(elements))
    return ranges


def failures(variables):
    return {name for name, each in variables.items() if isinstance(each.values, Exception)}


def granule_values(path):
    if path.suffix != ".hdf":
        return h5py_values(path)
    file = SD(str(path))
    return {name: file.select(name).get() for name in file.datasets()}


# The corpus

# Its side file is not in the corpus.
UNREADABLE = {
    "grid_2_2d.h5": {f"HDFEOS/GRIDS/GeoGrid{n}/{axis}Dim" for n in (1, 2) for axis in "XY"}
}
# HDF5 was told never to write their fill, -99. So it leaves the reader's buffer as it was.
NEVER_FILLED = {"FValue.h5": "chunks_fill_not_write", "FValue_chunk.h5": "chunks_all_fill"}
COMPUTED = {"grid1/Latitude", "grid1/Longitude"}


def assert_shows_granule(variables, granule):
    expected = granule_values(granule)
    assert failures(variables) == UNREADABLE.get(granule.name, set())
    if name := NEVER_FILLED.get(granule.name):
        expected[name] = np.where(variables[name].values == -99, -99, expected[name])
    if granule.name == "t_string_cont.h5":  # h5py drops the blanks that netCDF-C keeps
        for name in ("array_1d", "array_2d"):
            expected[name] = np.char.ljust(expected[name].astype(str), 7)
    if granule.name == "test32v3.nc4":
        del expected["nodes"]  # only a dimension
    found = {}
    for name in variables.keys() - failures(variables) - COMPUTED:
        path = variables[name].attributes.get("fullnamepath", name).lstrip("/")
        found[path.split("/")[-1] if granule.suffix == ".hdf" else path] = variables[name]
    assert_same_values(found, expected)


@pytest.mark.parametrize("is_remote", [False, True])
def test_real_documents_equal_their_granules(corpus, is_remote):
    paths = sorted(
        [*corpus.glob("dmrpp/data/*/*.dmrpp"), *corpus.glob("dmrpp/placeholder/*.dmrpp")]
    )
    paths.remove(corpus / "dmrpp/data/dmrpp/FletcherShuffle.nc4.dmrpp")
    assert len(paths) >= 41
    with Server(corpus) as server:
        results, complaints = read_all(*(server.url(p) if is_remote else p for p in paths))
    assert all("grid_2_2d.h5_mvs.h5" in line for line in complaints.splitlines()), complaints
    for path, variables in zip(paths, results, strict=True):
        granule = path.with_name(path.stem.replace("sinusoid_ll", "sinusoid"))
        assert_shows_granule(variables, granule)


def test_computed_latitudes_are_those_of_the_projection(corpus):
    variables = read_one(corpus / "dmrpp/data/h4_dmrpp/sinusoid_ll.hdf.dmrpp")
    northing = 1e6 - 250e3 * (np.arange(4) + 0.5)
    expected = np.degrees(northing / 6371007.181)[:, None].repeat(4, 1)
    np.testing.assert_allclose(variables["grid1/Latitude"].values, expected)


@pytest.mark.parametrize(
    "name", ["nc4_group_atomic.h5", "chunked_twoD_uneven.h5", "SDS_fle_shuf_def.h5"]
)
def test_real_documents_have_the_dump_of_their_granules(corpus, name):
    granule = corpus / "dmrpp/data/dmrpp" / name
    assert_same_dump(granule, f"{granule}.dmrpp")


def test_real_documents_are_copied(corpus, tmp_path):
    for name in ("dmrpp/compound_two_chunks_naligned.h5", "h4_dmrpp/SDS_unlimited_2.hdf"):
        granule = corpus / "dmrpp/data" / name
        ncref("copy", f"{granule}.dmrpp", tmp_path / f"{granule.name}.zarr")
        assert_shows_granule(read_one(tmp_path / f"{granule.name}.zarr"), granule)


def test_an_open_asks_for_nothing_but_the_document(corpus):
    shown = {"MERRA2": "float T2M(time, lat, lon)", "MOD10A1F": "ubyte Basic_QA(YDim_MOD_Grid"}
    with Server(corpus) as server:
        for start, line in shown.items():
            [path] = corpus.glob(f"dmrpp/metadata-only/{start}*")
            assert line in with_driver("ncdump", "-h", server.url(path)).stdout
            assert "DMR++ document" in ncref("info", server.url(path)).stdout
        assert [request.path.endswith(".dmrpp") for request in server.requests] == [True] * 4


def test_the_real_stale_document_gives_no_number(corpus, tmp_path):
    path = corpus / "dmrpp/data/dmrpp/FletcherShuffle.nc4.dmrpp"
    [variables], complaints = read_all(path)
    assert failures(variables) == set(variables) and len(variables) == 10
    assert STALE in complaints
    for verb in (["scan", path, "-o", "a.json"], ["copy", path, "a.zarr"], ["verify", path]):
        result = ncref(*verb, check=False, cwd=tmp_path)
        assert result.returncode == 1 and STALE in result.stdout + result.stderr


# What a program sees


@pytest.mark.parametrize("storage", [{}, {"zlib": True}, {"zlib": True, "fletcher32": True}])
def test_the_dump_is_that_of_the_granule(server, storage):
    path = write_month(server.root / "a b%.nc", **storage)
    for name in (path, server.url(path)):
        assert_same_dump(path.with_suffix(""), name, "-p", "9,17")


def test_old_documents_list_their_filters_in_any_order(tmp_path):
    write_month(tmp_path / "a.nc", zlib=True, shuffle=True)
    path = describe(tmp_path / "a.nc", version="")
    assert "shuffle deflate" in path.read_text()
    path.write_text(path.read_text().replace("shuffle deflate", "deflate shuffle"))
    np.testing.assert_array_equal(read_one(path)["tas"].values, VALUES)


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_chunks_that_skip_filters(server, version):
    with h5py.File(server.root / "a.h5", "w", libver=version) as file:
        array = file.create_dataset("v", data=VALUES, chunks=(20, 50), compression=1, shuffle=True)
        array.id.write_direct_chunk((20, 0), zlib.compress((-VALUES[20:]).tobytes()), 1)
        file.create_dataset("plain", data=VALUES, chunks=(7, 7))
    path = describe(server.root / "a.h5")
    assert 'fm="1"' in path.read_text()
    assert_same_values(read_one(server.url(path)), h5py_values(server.root / "a.h5"))


def write_linked_blocks(path, day):
    halves = np.split((VALUES + day).astype(">i4"), 2)
    first, second = (zlib.compress(half.tobytes()) for half in halves)
    ranges = write_hdf4(path, 20, first[100:], second, first[:100])
    body = "".join(
        f'<dmrpp:chunk offset="{at}" nBytes="{size}" chunkPositionInArray="[{row},0]" '
        f'LinkedBlockIndex="{piece}"/>'
        for (at, size), row, piece in zip(ranges, (0, 20, 0), (1, 0, 0), strict=True)
    )
    target = path.with_name(f"{path.name}.dmrpp")
    target.write_text(
        document(
            '<Int32 name="v"><Dim size="40"/><Dim size="50"/><dmrpp:chunks LBChunk="true" '
            'compressionType="deflate" byteOrder="BE"><dmrpp:chunkDimensionSizes>20 50'
            f"</dmrpp:chunkDimensionSizes>{body}</dmrpp:chunks></Int32>"
        )
    )
    return target


def test_linked_blocks_of_deflated_chunks(tmp_path):
    paths = [write_linked_blocks(tmp_path / f"A202400{day}.hdf", day) for day in (1, 2, 3)]
    np.testing.assert_array_equal(read_one(paths[0])["v"].values, VALUES + 1)
    joining = (tmp_path / "*.dmrpp", "--join", "time=%Y%j", "-o")
    ncref("link", *joining, tmp_path / "a.nc")
    ncref("copy", tmp_path / "a.nc", tmp_path / "a.zarr")
    for variables in read_all(tmp_path / "a.nc", tmp_path / "a.zarr")[0]:
        np.testing.assert_array_equal(variables["v"].values, [VALUES + day for day in (1, 2, 3)])
    assert "ncref link" in ncref("scan", *joining, tmp_path / "a.json", check=False).stderr


def test_a_pattern_of_real_linked_blocks(corpus):
    granule = corpus / "dmrpp/data/h4_dmrpp/SDS_unlimited_2.hdf"
    assert_shows_granule(read_one(granule.with_suffix(".h*.dmrpp")), granule)


def test_what_was_never_written_reads_as_in_the_granule(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 50)
        file.createVariable("unfilled", "i4", "x", chunksizes=(10,), fill_value=False)[:10] = 1
    with h5py.File(tmp_path / "a.nc", "a") as file:
        file.create_dataset("digits", (50,), "f8", chunks=(10,), fillvalue=1 / 7)[:10] = 1
    path = describe(tmp_path / "a.nc")
    ncref("scan", path, "-o", tmp_path / "a.json")
    expected = {
        "unfilled": np.repeat([1, netCDF4.default_fillvals["i4"]], [10, 40]).astype("i4"),
        "digits": np.repeat([1, 1 / 7], [10, 40]),
    }
    for variables in read_all(path, tmp_path / "a.json")[0]:
        assert_same_values(variables, expected)


ONE = '<dmrpp:chunk offset="0" nBytes="4"/>'
UNFIT = {
    "Opaque": '<Opaque name="bad"/>',
    "inside a structure": '<Structure name="bad"><Structure name="a"/></Structure>',
    "where its values are": '<Int32 name="bad"><dmrpp:chunks/></Int32>',
    'no filter "szip"': f'<Int32 name="bad"><chunks compressionType="szip">{ONE}</chunks></Int32>',
    "listed twice": f'<Int32 name="bad">{ONE}{ONE}</Int32>',
    "has 4 bytes": f'<Int64 name="bad">{ONE}</Int64>',
    "neither its strings": f'<String name="bad"><Dim size="2"/>{ONE}</String>',
    "fillValue is not one": '<Int8 name="bad"><dmrpp:chunks fillValue="300"/></Int8>',
    "do not fit its shape": '<Int64 name="bad"><dmrpp:compact>AQAAAA==</dmrpp:compact></Int64>',
}
GOOD = '<Int32 name="good"><dmrpp:compact>BwAAAA==</dmrpp:compact></Int32>'


def test_a_variable_that_cannot_be_read_fails_alone(tmp_path):
    paths = [tmp_path / f"{number}.dmrpp" for number in range(len(UNFIT))]
    for path, body in zip(paths, UNFIT.values(), strict=True):
        path.write_text(document(body + GOOD))
    results, complaints = read_all(*paths)
    for cause, variables, line in zip(UNFIT, results, complaints.splitlines(), strict=True):
        assert failures(variables) == {"bad"} and variables["good"].values == 7
        assert cause in line and "bad" in line
    scan = ("scan", paths[0], "-o", tmp_path / "a.json")
    assert "--drop bad" in ncref(*scan, check=False).stderr
    ncref(*scan, "--drop", "bad")
    assert list(read_one(tmp_path / "a.json")) == ["good"]


def test_attributes(tmp_path):
    (tmp_path / "a.dmrpp").write_text(
        document(
            '<Byte name="v"><dmrpp:missingdata>Bw==</dmrpp:missingdata>'
            r'<Attribute name="a" type="String"><Value>\302\260C in C:\101</Value></Attribute>'
            '<Attribute name="b" type="Container"><Attribute name="c" type="UInt64" '
            'value="18446744073709551615"/></Attribute></Byte>'
        )
    )
    variable = read_one(tmp_path / "a.dmrpp")["v"]
    assert (variable.values, variable.attributes) == (7, {"a": r"°C in C:\101", "b.c": 2**64 - 1})


# Where the granule is


def test_the_side_file_and_a_granule_elsewhere(server):
    (server.root / "far").mkdir()
    for name, sign in (("far/b.h5", 1), ("a.h5_mvs.h5", -1)):
        with h5py.File(server.root / name, "w") as file:
            file[f"v{sign + 1}"] = sign * VALUES
    side = re.search("<Int32.*</Int32>", describe(server.root / "a.h5_mvs.h5").read_text())[0]
    side = side.replace("<dmrpp:chunk ", '<dmrpp:chunk href="OPeNDAP_DMRpp_SC_DATA_ACCESS_URL" ')
    text = describe(server.root / "far/b.h5", href=server.url("far/b.h5")).read_text()
    (server.root / "a.h5.dmrpp").write_text(text.replace("</Dataset>", f"{side}</Dataset>"))
    ncref("scan", server.url("a.h5.dmrpp"), "-o", server.root / "a.json")
    for name in (server.url("a.h5.dmrpp"), server.root / "a.json"):
        assert_same_values(read_one(name), {"v2": VALUES, "v0": -VALUES})


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_document_from_a_url_cannot_name_a_local_file(server, scheme):
    (server.root / "private").mkdir()
    granule = server.root / "private/a.h5"
    with h5py.File(granule, "w") as file:
        file["plain"] = VALUES
        file.create_dataset("deflated", data=VALUES, compression=1)
    path = describe(granule, href=f"{scheme}{granule}").rename(server.root / "b.dmrpp")
    (local, remote), _ = read_all(path, server.url(path))
    assert_same_values(local, {"plain": VALUES, "deflated": VALUES})
    assert failures(remote) == {"plain", "deflated"}


def test_a_constraint_is_not_ignored(server):
    path = write_month(server.root / "a.nc")
    ncref("info", server.url(path))
    assert ncref("info", server.url(path) + "?dap4.ce=/x", check=False).returncode == 1


# Stale documents


def write_pair(path, first="a", second="b", dtype="<i4", rows=40, user=0, attrs=None, **storage):
    with h5py.File(path, "w", userblock_size=user) as file:
        for name, sign in ((first, 1), (second, -1)):
            values = np.resize(sign * VALUES, (rows, 50))
            file.create_dataset(name, data=values, dtype=dtype, **storage)
            usual = {"scale_factor": 2.0, "_FillValue": -99, "units": np.bytes_("K")}
            for key, value in (usual | (attrs or {})).items():
                if value is not None:
                    file[name].attrs[key] = value


CHANGES = {
    "other offsets": {"first": "b", "second": "a"},
    "at other offsets": {"user": 512},
    "byte order": {"dtype": ">i4"},
    "another type": {"dtype": "<f4"},
    "scale_factor": {"attrs": {"scale_factor": 2.00001}},
    "attribute scale_factor": {"attrs": {"scale_factor": None}},
    "add_offset": {"attrs": {"add_offset": 1.0}},
    "_FillValue": {"attrs": {"_FillValue": 7}},
    "units": {"attrs": {"units": np.bytes_("C")}},
    "another shape": {"rows": 60},
    "does not exist": {"first": "c", "second": "d"},
}


@pytest.mark.parametrize("storage", [{}, {"chunks": (2, 5)}, {"compression": 1}])
def test_a_rerun_granule_gives_errors(server, storage):
    paths = []
    for number, change in enumerate(CHANGES.values()):
        write_pair(server.root / f"{number}.h5", **storage)
        paths.append(describe(server.root / f"{number}.h5"))
        write_pair(server.root / f"{number}.h5", **storage, **change)
    results, complaints = read_all(*map(server.url, paths))
    assert [failures(variables) for variables in results] == [{"a", "b"}] * len(CHANGES)
    for cause, line in zip(CHANGES, complaints.splitlines()[::2], strict=True):
        assert STALE in line and cause in line


def test_attributes_that_the_server_renames_are_no_change(tmp_path):
    write_pair(tmp_path / "a.h5", attrs={"scale_factor": None, "ScaleFactor": 1 / 3})
    path = describe(tmp_path / "a.h5")
    text = path.read_text().replace("ScaleFactor", "scale_factor")
    path.write_text(text.replace(str(1 / 3), "0.333333"))
    assert_same_values(read_one(path), {"a": VALUES, "b": -VALUES})


def write_rows(path, order, **options):
    """Every chunk has the same size, also if it is deflated. They need a tree of two levels."""
    with h5py.File(path, "w", libver=options.pop("libver", None)) as file:
        array = file.create_dataset("v", (200, 50), "u1", chunks=(1, 50), **options)
        for row in order:
            array[row] = 1 + row % 100
            file.flush()


@pytest.mark.parametrize("options", [{}, {"compression": 1}, {"libver": "latest"}])
def test_every_chunk_must_lie_where_the_document_says(server, options):
    rows = [*range(200)]
    histories = {  # what the document knows, and what the granule has
        "same": (rows[::-3], rows[::-3]),
        "swapped": (rows, [*rows[:150], 151, 150, *rows[152:]]),
        "added": (rows[:150], rows),
        "filled": ([], rows),
        "lost": (rows, rows[:199]),
    }
    for name, (before, after) in histories.items():
        write_rows(server.root / name, before, **options)
        describe(server.root / name)
        write_rows(server.root / name, after, **options)
    same, *stale = (server.url(f"{name}.dmrpp") for name in histories)
    results, complaints = read_all(same, *stale)
    assert_same_values(results[0], h5py_values(server.root / "same"))
    assert [failures(each) for each in results[1:]] == [{"v"}] * 4
    assert complaints.count(STALE) == 4
    for name in stale:
        assert STALE in ncref("verify", name, check=False).stdout
        assert STALE in ncref("scan", name, "-o", server.root / "a.json", check=False).stderr


def test_reads_must_find_the_granule_that_was_checked(tmp_path):
    for name, order in (("a.h5", "ab"), ("rerun.h5", "ba")):
        write_pair(tmp_path / name, *order)
        with h5py.File(tmp_path / name, "a") as file:
            file.create_dataset("empty", (3,), "i4", chunks=(3,))
    describe(tmp_path / "a.h5")
    program = (
        "import netCDF4, os; file = netCDF4.Dataset('a.h5.dmrpp'); file['empty'][:]; "
        "os.rename('rerun.h5', 'a.h5'); print(file['a'][:])"
    )
    result = with_driver(sys.executable, "-c", program, cwd=tmp_path, check=False)
    assert result.stdout == "" and "changed" in result.stderr


def test_a_stale_document_of_hdf4(corpus, tmp_path):
    granule = corpus / "dmrpp/data/h4_dmrpp/SDS_simple.hdf"
    shutil.copy(granule, tmp_path)
    text = granule.with_suffix(".hdf.dmrpp").read_text()
    (tmp_path / "a.dmrpp").write_text(text.replace('offset="2502"', 'offset="2506"'))
    [variables], complaints = read_all(tmp_path / "a.dmrpp")
    assert failures(variables) == {"SDS_simple"} and STALE in complaints


# The verbs


def test_documents_join_like_files(server):
    paths = [write_month(server.root / f"{month}.nc", month, zlib=True) for month in (2, 0, 1)]
    folder = server.root
    ncref("scan", *(path.with_suffix("") for path in paths), "-o", folder / "files.json")
    ncref("scan", *map(server.url, paths[1:]), "-o", folder / "a.json")
    ncref("scan", *map(server.url, paths), "-o", folder / "a.json", "--append")
    ncref("link", folder / "*.dmrpp", "-o", folder / "link.nc")
    ncref("copy", folder / "*.dmrpp", folder / "copy.zarr")
    expected = {name: each.values for name, each in read_one(folder / "files.json").items()}
    np.testing.assert_array_equal(expected["tas"], np.vstack([VALUES + n for n in range(3)]))
    names = ("a.json", "*.dmrpp", "link.nc", "copy.zarr")
    for variables in read_all(*(folder / name for name in names))[0]:
        assert_same_values(variables, expected)
    assert refs_of(folder / "a.json")["tas/0.0"][0] == server.url("0.nc")
    ncref("scan", "*.dmrpp", "--relative", "--checksums", "-o", "near.json", cwd=folder)
    assert refs_of(folder / "near.json")["tas/5.0"][0] == "1.nc"
    for name in (folder / "a.json", folder / "near.json", paths[0]):
        ncref("verify", name, "--deep")

    write_month(folder / "1.nc", 7, zlib=True)
    assert "tas" in failures(read_all(folder / "a.json")[0][0])


def test_cdo_reads_a_local_document(tmp_path):
    path = write_month(tmp_path / "a.nc", zlib=True)
    words = ("cdo", "-s", "output", "-timmean", "-selname,tas")
    assert with_driver(*words, path).stdout == run(*words, tmp_path / "a.nc").stdout != ""


@pytest.mark.parametrize("other", ["a/1.0", "b/0.0"])
def test_verify_finds_swapped_references_in_a_set_of_one_file(tmp_path, other):
    write_pair(tmp_path / "a.h5", chunks=(20, 50))
    path = tmp_path / "a.json"
    ncref("scan", describe(tmp_path / "a.h5"), "-o", path)
    ncref("verify", path, "--deep")
    refs = json.loads(path.read_text())["refs"]
    refs["a/0.0"], refs[other] = refs[other], refs["a/0.0"]
    path.write_text(json.dumps({"version": 1, "refs": refs}))
    assert "as another chunk" in ncref("verify", path, "--deep", check=False).stdout


def test_a_join_of_documents_is_cached_while_its_granules_stay(server, tmp_path):
    paths = [write_month(server.root / f"{month}.nc", month) for month in range(3)]
    for path in server.root.glob("?.nc*"):
        os.utime(path, (1e9, 1e9))
    ncref("link", *map(server.url, paths), "-o", tmp_path / "link.nc")
    env = {"NCREF_CACHE_DIR": tmp_path / "cache"}

    def last_time():
        dump = with_driver("ncdump", "-v", "time", tmp_path / "link.nc", env=env).stdout
        return re.findall(r"(\d+) ;", dump.split("data:")[1])[0]

    assert last_time() == "119"
    before = len(server.requests)
    assert last_time() == "119"
    assert [request.sent for request in server.requests[before:]] == [1] * 6
    write_month(tmp_path / "rerun.nc", -1)  # the old document fits it too
    (tmp_path / "rerun.nc").rename(server.root / "2.nc")
    assert last_time() == "79"


# Limits

REFUSED = {
    "DOCTYPE": '<!DOCTYPE a [<!ENTITY e "dmrpp">]><Dataset>&e;</Dataset>',
    "damaged in line 3": document("<Int32>&e;</Int32>"),
    "no element found": document(GOOD)[:-11],
    "more than 64 deep": document("<Group>" * 64),
    "longer than 1024 bytes": document(f'<Group name="{"a" * 1024}"/>'),
    "longer than 64 KiB": document(f'<Map name="{"a" * 65536}"/>'),
    "has no valid size": document('<Dimension name="x" size="-1"/>'),
    "expands to more than 1 GiB": document(
        '<String name="v"><Dim size="999999999"/><vlsa><v c="999999999">a</v></vlsa></String>'
    ),
    "expands to more": document(f'<String name="v"><vlsa><v s="{2**40}">YQ==</v></vlsa></String>'),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_refused(tmp_path, cause):
    (tmp_path / "a.dmrpp").write_text(REFUSED[cause])
    assert cause in ncref("info", tmp_path / "a.dmrpp", check=False).stderr


def test_a_document_of_over_a_gigabyte_is_refused(tmp_path):
    (tmp_path / "a.dmrpp").write_text(document(""))
    run("truncate", "-s", "2G", tmp_path / "a.dmrpp")
    assert "larger than 1 GiB" in ncref("info", tmp_path / "a.dmrpp", check=False).stderr


def test_a_document_of_several_parts(server):
    count, chunk = 150_000, zlib.compress(b"\7")
    [(at, size)] = write_hdf4(server.root / "a", 40, chunk)
    body = "".join(
        f'<dmrpp:chunk offset="{at}" nBytes="{size}" chunkPositionInArray="[{n}]"/>\n'
        for n in reversed(range(count))
    )
    (server.root / "a.dmrpp").write_text(
        document(
            f'<Byte name="v"><Dim size="{count + 1}"/><dmrpp:chunks compressionType="deflate" '
            f'fillValue="9"><dmrpp:chunkDimensionSizes>1</dmrpp:chunkDimensionSizes>{body}'
            "</dmrpp:chunks></Byte>"
        )
    )
    np.testing.assert_array_equal(read_one(server.url("a.dmrpp"))["v"].values, [7] * count + [9])

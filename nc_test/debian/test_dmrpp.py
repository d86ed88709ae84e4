"""A DMR++ document opens as its granule, and a stale one gives errors."""

import re
import shutil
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
# HDF5 was told never to write their fill, so h5py shows zeros where the document has -99.
NEVER_FILLED = {"FValue.h5": "chunks_fill_not_write", "FValue_chunk.h5": "chunks_all_fill"}
COMPUTED = {"grid1/Latitude", "grid1/Longitude"}


def assert_shows_granule(variables, granule):
    expected = granule_values(granule)
    assert failures(variables) == UNREADABLE.get(granule.name, set())
    if name := NEVER_FILLED.get(granule.name):
        expected[name] = np.where(variables[name].values == -99, -99, expected[name])
    if granule.name == "t_string_cont.h5":  # h5py drops the blanks that pad a string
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


def test_linked_blocks_of_deflated_chunks(tmp_path):
    chunks = [zlib.compress(half.astype(">i4").tobytes()) for half in (VALUES[:20], VALUES[20:])]
    stored = chunks[0][100:] + chunks[1] + chunks[0][:100]
    (tmp_path / "a.hdf").write_bytes(stored)
    listed = [(0, len(chunks[0]) - 100, 0, 1), (len(stored) - 100, 100, 0, 0)]
    listed += [(len(chunks[0]) - 100, len(chunks[1]), 20, 0)]
    body = "".join(
        f'<dmrpp:chunk offset="{at}" nBytes="{size}" chunkPositionInArray="[{row},0]" '
        f'LinkedBlockIndex="{piece}"/>'
        for at, size, row, piece in listed
    )
    (tmp_path / "a.hdf.dmrpp").write_text(
        document(
            '<Int32 name="v"><Dim size="40"/><Dim size="50"/><dmrpp:chunks LBChunk="true" '
            'compressionType="deflate" byteOrder="BE"><dmrpp:chunkDimensionSizes>20 50'
            f"</dmrpp:chunkDimensionSizes>{body}</dmrpp:chunks></Int32>"
        )
    )
    np.testing.assert_array_equal(read_one(tmp_path / "a.hdf.dmrpp")["v"].values, VALUES)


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


def write_pair(path, first="a", second="b", dtype="<i4", scale=2.0, rows=40, user=0, **storage):
    with h5py.File(path, "w", userblock_size=user) as file:
        for name, sign in ((first, 1), (second, -1)):
            values = np.resize(sign * VALUES, (rows, 50))
            file.create_dataset(name, data=values, dtype=dtype, **storage)
            file[name].attrs["scale_factor"] = scale


CHANGES = {
    "other offsets": {"first": "b", "second": "a"},
    "at other offsets": {"user": 512},
    "byte order": {"dtype": ">i4"},
    "another type": {"dtype": "<f4"},
    "scale_factor": {"scale": 3.0},
    "another shape": {"rows": 60},
    "does not exist": {"first": "c", "second": "d"},
}


@pytest.mark.parametrize("storage", [{}, {"chunks": (2, 5)}, {"fletcher32": True}])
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


def test_deflated_chunks_check_themselves(server):
    write_pair(server.root / "a.h5", compression=1)
    path = describe(server.root / "a.h5")
    assert_same_values(read_one(server.url(path)), {"a": VALUES, "b": -VALUES})
    assert all(each.range[0] > 0 for each in server.requests if each.path.endswith(".h5"))
    write_pair(server.root / "a.h5", compression=1, user=512)
    assert failures(read_all(path)[0][0]) == {"a", "b"}
    assert STALE in ncref("scan", path, "-o", server.root / "a.json", check=False).stderr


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
    (server.root / "a").write_bytes(chunk)
    body = "".join(
        f'<dmrpp:chunk offset="0" nBytes="{len(chunk)}" chunkPositionInArray="[{n}]"/>\n'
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

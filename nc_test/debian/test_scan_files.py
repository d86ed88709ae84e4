"""Scanned files against what netCDF-C and h5py read from them."""

import zlib
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest

from support.archive import refusal
from support.commands import ncref, run, with_driver
from support.inquiries import CDL
from support.reading import read_all, read_one
from support.scanning import assert_same_dump, assert_same_values, h5py_values, refs_of, scan

NCARG = Path("/usr/share/ncarg/data")
PRINTED_BYTES = 100_000  # the values of larger files are compared as numbers, which is faster


def netcdf_files(folder):
    def is_netcdf(path):
        with path.open("rb") as file:
            return file.read(4) in (b"CDF\1", b"CDF\2", b"CDF\5", b"\x89HDF")

    return [path for path in sorted(folder.rglob("*")) if path.is_file() and is_netcdf(path)]


def assert_sets_are_their_files(sources, folder):
    large = {}
    for number, source in enumerate(sources):
        refs = scan(source, folder, name=f"{number}.json")
        if source.stat().st_size > PRINTED_BYTES:
            large[source] = refs
        assert_same_dump(source, refs, *["-h"] * (source in large))
    files, _ = read_all(*large, with_ncref=False)
    sets, _ = read_all(*large.values())
    for file, variables in zip(files, sets, strict=True):
        assert_same_values(variables, {name: each.values for name, each in file.items()})


def test_the_files_of_ncl(tmp_path):
    sources = netcdf_files(NCARG)
    assert len(sources) > 90
    assert_sets_are_their_files(sources, tmp_path)


def test_the_netcdf_files_of_the_corpus(corpus, tmp_path):
    sources = [
        path
        for path in netcdf_files(corpus / "data")
        if path.suffix in (".nc", ".nc4") and "compounds" not in path.name
    ]
    assert len(sources) > 12
    assert_sets_are_their_files(sources, tmp_path)


RECORDS = """dimensions: time = UNLIMITED; x = 3;
variables: short a(time, x); byte b(time); char c(time, x); double zero; byte fixed(x);
data: a = 1, 2, 3, 4, 5, 6; b = -1, -2; c = "ab", "cde"; zero = 0; fixed = 7, 8, 9;"""
ONE_SHORT_RECORD = """dimensions: time = UNLIMITED; x = 3; variables: short a(time, x);
data: a = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12;"""
NO_RECORDS = "dimensions: time = UNLIMITED; unused = 2; variables: float time(time); int v(time);"
WIDE_TYPES = """dimensions: t = UNLIMITED; variables: uint64 v(t); v:a = 18446744073709551615ULL;
ubyte w(t); w:b = -9223372036854775807LL; data: v = 1, 18446744073709551613; w = 1, 254;"""
NETCDF4 = """dimensions: z = 2; time = UNLIMITED; run = UNLIMITED; x = 3; name = 4;
variables:
  double time(time); time:_ChunkSizes = 1024;
  double summed(time, x); summed:_Fletcher32 = "true"; summed:_Shuffle = "true";
    summed:_DeflateLevel = 1;
  double zero; int unwritten(x); unwritten:_FillValue = 5; float default_fill(time, x);
  int z(x); char x(x, name); int runs(x, run);
  string words(time); words:_FillValue = "none"; string word;
  :empty = ""; string :none = ""; :no_number = NaNf; :text = "123";
data: time = 1, 2, 3; summed = 1, 2, 3, 4, 5, 6, 7, 8, 9; zero = 0; z = 1, 2, 3;
  x = "a", "bb", "cccc"; runs = {1, 2}, {3, 4}, {5, 6}; words = "a", "é"; word = "b";
group: g { dimensions: x = 2; variables: int own(x); int outer(/x); data: own = 1, 2; }"""
MADE = {
    **{f"padded records, {kind}": (RECORDS, kind) for kind in ("nc3", "nc6", "nc5", "nc4", "nc7")},
    **{f"one short record, {kind}": (ONE_SHORT_RECORD, kind) for kind in ("nc3", "nc5")},
    **{f"no records, {kind}": (NO_RECORDS, kind) for kind in ("nc3", "nc4")},
    "wide types": (WIDE_TYPES, "nc4"),
    "nothing": ("", "nc3"),
    "netCDF-4's own": (NETCDF4, "nc4"),
    "every type": (CDL.partition("{")[2].rpartition("}")[0], "nc4"),
}


def generate(folder, body, kind):
    run("ncgen", "-k", kind, "-o", folder / "made.nc", input=f"netcdf made {{ {body} }}")
    return folder / "made.nc"


@pytest.mark.parametrize("case", MADE)
def test_made_files(tmp_path, case):
    source = generate(tmp_path, *MADE[case])
    said = ncref("scan", source, "-o", tmp_path / "set.json").stderr
    assert (
        ("summed (fletcher32 before shuffle)" in said) if case == "netCDF-4's own" else said == ""
    )
    assert_same_dump(source, tmp_path / "set.json")


def test_the_types_that_cdf5_adds(tmp_path):
    run("nccopy", "-k", "nc5", generate(tmp_path, WIDE_TYPES, "nc4"), tmp_path / "five.nc")
    assert_same_dump(tmp_path / "five.nc", scan(tmp_path / "five.nc", tmp_path))


@pytest.mark.parametrize("body", [RECORDS, ONE_SHORT_RECORD], ids=["padded", "unpadded"])
@pytest.mark.parametrize(("kind", "size"), [("nc3", 4), ("nc6", 4), ("nc5", 8)])
def test_a_record_count_that_is_left_open(tmp_path, body, kind, size):
    source = generate(tmp_path, body, kind)
    whole = source.read_bytes()
    (tmp_path / "stream.nc").write_bytes(whole[:4] + b"\xff" * size + whole[4 + size :])
    assert_same_dump(source, scan(tmp_path / "stream.nc", tmp_path))


@pytest.mark.parametrize("file_format", ["NETCDF3_64BIT_DATA", "NETCDF4"])
def test_a_variable_of_30_gb_is_one_reference(tmp_path, file_format):
    with netCDF4.Dataset(tmp_path / "huge.nc", "w", format=file_format) as file:
        file.set_fill_off()
        for name in "xyz":
            file.createDimension(name, 2000)
        file.createVariable("v", "f4", tuple("xyz"))[-1, -1, -2:] = [1.5, 2.5]
    refs = scan(tmp_path / "huge.nc", tmp_path)
    assert refs_of(refs)["v/0.0.0"][2] == 32e9
    point = ("-d", "x,1999", "-d", "y,1999", "-d", "z,1998,1999")
    assert "1.5, 2.5 ;" in with_driver("ncks", "-H", *point, refs).stdout


@pytest.mark.parametrize("fills", [True, False])
def test_variables_that_end_before_their_dimension(tmp_path, fills):
    with netCDF4.Dataset(tmp_path / "short.nc", "w") as file:
        if not fills:
            file.set_fill_off()
        file.createDimension("time", None)
        file.createVariable("long", "i4", ("time",))[:10] = 1
        file.createVariable("short", ">f4", ("time",), chunksizes=[4], zlib=True, endian="big")
        file["short"][:5] = 2
        file.createVariable("time", "f8", ("time",), chunksizes=[4])[:1] = 3
    [expected], _ = read_all(tmp_path / "short.nc", with_ncref=False)
    variables = read_one(scan(tmp_path / "short.nc", tmp_path))
    assert_same_values(variables, {name: each.values for name, each in expected.items()})
    assert variables["short"].values[5] == np.float32(netCDF4.default_fillvals["f4"])


def test_holes_and_tails_of_plain_hdf5_read_differently(tmp_path):
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file.create_dataset("time", data=np.arange(12), maxshape=[None]).make_scale()
        short = file.create_dataset("short", [6], "i4", maxshape=[None], chunks=(4,))
        short[4:] = 7
        short.dims[0].attach_scale(file["time"])
    values = read_one(scan(tmp_path / "plain.h5", tmp_path))["short"].values
    assert values.tolist() == [0] * 4 + [7] * 2 + [netCDF4.default_fillvals["i4"]] * 6


GRID = np.arange(60, dtype="i4").reshape(6, 10) * 3


def add_layouts(file):
    file["contiguous"] = GRID.astype(">f8")
    file["scalar"] = 0.0
    file.create_dataset("unallocated", [4], "i2", fillvalue=-3)
    for name, limit in {"fixed": None, "grows": [6, None], "grows_both": [None, None]}.items():
        file.create_dataset(name, data=GRID, chunks=(4, 3), maxshape=limit, compression="gzip")
        sparse = file.create_dataset(f"{name}_sparse", [6, 900], "u1", chunks=(1, 2), fillvalue=9,
                                     maxshape=limit)  # fmt: skip
        sparse[1, 700], sparse[4, 3] = 1, 2
    file.create_dataset("single", data=GRID, chunks=GRID.shape, shuffle=True, fletcher32=True)
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    file.create_dataset("compact", data=GRID.astype(">i2"), dcpl=compact)


def add_filters(file):
    file.create_dataset("lzf", data=GRID // 90, chunks=(3, 10), compression="lzf")
    file.create_dataset("scale_offset", data=GRID, chunks=(4, 3), scaleoffset=0)
    for name, masks in {"mixed": (0, 2, 3), "never_deflated": (2, 2, 2)}.items():
        dataset = file.create_dataset(name, GRID.shape, "i4", chunks=(2, 10), shuffle=True,
                                      compression="gzip")  # fmt: skip
        for row, mask in zip(range(0, 6, 2), masks, strict=True):
            data = GRID[row : row + 2].view("u1").reshape(-1, 4)
            data = (data if mask & 1 else data.T).tobytes()
            dataset.id.write_direct_chunk((row, 0), data if mask & 2 else zlib.compress(data), mask)


def add_types(file):
    file.create_dataset("half", [8], ">f2", chunks=(2,), fillvalue=0.5)[:3] = [1, -2.5, 65504]
    file["text"] = np.array([b"", b"ab", b"abcde"])
    file["group/words"] = np.array([["a", "é"], ["", "dd"]], h5py.string_dtype())
    file["flags"] = np.array([True, False])
    file["complex"] = np.array([1 + 2j, 3 - 4j])
    members = [("day", "i1"), ("at", [("x", ">f8"), ("y", "f4")]), ("pair", "i2", 2), ("tag", "S3")]
    records = np.zeros(5, np.dtype(members, align=True))
    records["day"], records["at"]["x"], records["at"]["y"] = range(5), 0.5, range(5, 10)
    records["pair"], records["tag"] = GRID[:5, :2], b"ab"
    file.create_dataset("records", data=records, chunks=(2,), compression="gzip", shuffle=True)
    file["notes"] = np.array([(1, "one"), (2, "two")], [("n", "i4"), ("s", h5py.string_dtype())])
    file.create_dataset("vectors", [2], ("i4", 10))[...] = GRID[:2]
    narrow = h5py.h5t.STD_I32LE.copy()
    narrow.set_precision(12)
    narrow.set_offset(4)
    space = h5py.h5s.create_simple((3,))
    h5py.Dataset(h5py.h5d.create(file.id, b"narrow", narrow, space))[:] = [-5, 0, 2000]


@pytest.mark.parametrize(
    "options", [{}, {"libver": "latest"}, {"userblock_size": 1 << 17}], ids=str
)
def test_plain_hdf5_reads_as_in_h5py(tmp_path, options):
    source = tmp_path / "plain.h5"
    with h5py.File(source, "w", **options) as file:
        add_layouts(file)
        add_filters(file)
        add_types(file)
    ncref("scan", source, "-o", tmp_path / "set.json")
    assert_same_values(read_one(tmp_path / "set.json"), h5py_values(source))
    refs = refs_of(tmp_path / "set.json")
    kinds = {key: type(refs[key]) for key in ("mixed/0.0", "mixed/1.0", "never_deflated/1.0")}
    assert list(kinds.values()) == [list, str, list]
    assert isinstance(refs["records_pair/1.0"], list)


def test_phony_dimensions_and_attributes_are_those_of_netcdf(tmp_path):
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        for name, shape in {
            "b": (3, 3),
            "a": (2, 3),
            "g/c": (3,),
            "g/h/d": (4,),
            "e": (0,),
        }.items():
            file.create_dataset(name, shape, "i2")
        file["soft"] = h5py.SoftLink("/g/c")
        file.attrs.update(z=np.bytes_("fixed"), a="variable", m=np.array([b"x", b"yz"]), n=1.5)
    assert_same_dump(tmp_path / "plain.h5", scan(tmp_path / "plain.h5", tmp_path))


def test_enums_and_compounds_of_netcdf(tmp_path):
    body = """types: ubyte enum sky {clear = 0, mostly\\ cloudy = 7};
    compound obs {short n; float t;};
    dimensions: x = 3; variables: sky cover(x); obs o(x); obs o:_FillValue = {-1, -2};
    data: cover = clear, mostly\\ cloudy, clear; o = {1, 1.5}, _, {3, 3.5};"""
    ncref("scan", generate(tmp_path, body, "nc4"), "-o", tmp_path / "set.json")
    variables = read_one(tmp_path / "set.json")
    assert_same_values(variables, {"cover": [0, 7, 0], "o_n": [1, -1, 3], "o_t": [1.5, -2, 3.5]})
    assert variables["cover"].attributes["flag_values"].tolist() == [0, 7]
    assert variables["cover"].attributes["flag_meanings"] == "clear mostly_cloudy"
    assert [variables[name].attributes["_FillValue"] for name in ("o_n", "o_t")] == [-1, -2]


def add_virtual(group):
    layout = h5py.VirtualLayout((2,), "i4")
    layout[:] = h5py.VirtualSource("other.h5", "v", (2,))
    group.create_virtual_dataset("bad", layout)


def add_unknown_filter(group):
    options = {"chunks": (2,), "compression": 40000, "allow_unknown_filter": True}
    group.create_dataset("bad", [2], "i4", **options).id.write_direct_chunk((0,), b"12345")


UNFIT = {
    "variable length": lambda group: group.create_dataset("bad", [2], h5py.vlen_dtype("i4")),
    "references": lambda group: group.create_dataset("bad", [2], h5py.ref_dtype),
    "opaque": lambda group: group.create_dataset("bad", [2], "V4"),
    "other files": lambda group: group.create_dataset("bad", [2], "i4", external=[("raw", 0, 8)]),
    "virtual": add_virtual,
    "link": lambda group: group.update(bad=h5py.ExternalLink("other.h5", "v")),
    "inside itself": lambda group: group.update(bad=group),
    "filter 40000": add_unknown_filter,
}


@pytest.mark.parametrize("cause", UNFIT)
def test_what_a_set_cannot_hold_stops_the_scan_until_it_is_dropped(tmp_path, cause):
    source = tmp_path / "unfit.h5"
    with h5py.File(source, "w") as file:
        file["g/good"] = [1, 2]
        UNFIT[cause](file["g"])
    message = refusal(tmp_path, source)
    assert all(part in message for part in (str(source), cause, "--drop g/bad"))
    assert "g/bad/.z" not in scan(source, tmp_path, "--drop", "g/bad").read_text()
    assert "g/good/0" in refs_of(tmp_path / "set.json")


def test_an_attribute_that_a_set_cannot_hold_is_reported(tmp_path):
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file["v"] = [1]
        file["v"].attrs["self"] = file["v"].ref
    result = ncref("scan", tmp_path / "plain.h5", "-o", tmp_path / "set.json")
    assert "the attribute self of v is left out" in result.stderr


def test_a_vast_grid_costs_what_it_holds(tmp_path):
    with h5py.File(tmp_path / "vast.h5", "w") as file:
        file.create_dataset("v", [1 << 25] * 2, "u1", chunks=(4, 4))[1 << 24, 5] = 1
    refs = refs_of(scan(tmp_path / "vast.h5", tmp_path))
    assert [key for key in refs if key.startswith("v/") and "/." not in key] == [f"v/{1 << 22}.1"]


def test_names_that_netcdf_would_not_write(tmp_path):
    body = (
        'dimensions: xQy = 1; variables: int mQs(xQy); int Z5dB; Z5dB:units = "QC"; data: mQs = 7;'
    )
    whole = generate(tmp_path, body, "nc3").read_bytes().replace(b"QC", b"\xb0C")
    (tmp_path / "odd.nc").write_bytes(whole.replace(b"Q", b"/").replace(b"Z", b"-"))
    said = ncref("scan", tmp_path / "odd.nc", "-o", tmp_path / "set.json").stderr
    assert [line.split(": ")[-1] for line in said.splitlines()] == [
        "x/y is named x_y in the set",
        "m/s is named m_s in the set",
    ]
    dump = with_driver("ncdump", tmp_path / "set.json", text=False).stdout
    assert all(part in dump for part in (b"m_s(x_y)", b"m_s = 7", b'-5dB:units = "\xb0C"'))


def test_what_a_chunk_holds_past_the_end_of_its_variable_does_not_show(tmp_path):
    source = tmp_path / "direct.nc"
    with netCDF4.Dataset(source, "w") as file:
        file.createDimension("time", None)
        file.createVariable("long", "i4", ("time",))[:8] = 1
        for name in "direct", "filled":
            file.createVariable(name, "i4", ("time",), chunksizes=[4], fill_value=-1)[:2] = 2
    with h5py.File(source, "a") as file:
        file["direct"].id.write_direct_chunk((0,), np.int32([5, 6, 0, 0]).tobytes())
    assert_same_dump(source, scan(source, tmp_path))
    assert isinstance(refs_of(tmp_path / "set.json")["filled/0"], list)


@pytest.mark.parametrize("is_soft", [False, True])
@pytest.mark.parametrize(
    "link", ["x_link", "a/a_link", "a/z_link", "a/b/link", "a/c/link", "z/link"]
)
def test_a_scale_with_a_second_link(tmp_path, link, is_soft):
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        scale = file.create_dataset("a/x", data=np.arange(3))
        scale.make_scale()
        file[link] = h5py.SoftLink("/a/x") if is_soft else scale
        for name in "a/v", "a/b/v":
            file.create_dataset(name, data=np.ones(3, "i4")).dims[0].attach_scale(scale)
    assert_same_dump(tmp_path / "linked.h5", scan(tmp_path / "linked.h5", tmp_path))


def test_a_group_of_scales_with_a_second_link(tmp_path):
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        scale = file.create_dataset("a/x", data=np.arange(3))
        scale.make_scale()
        file.create_dataset("a/v", data=np.ones(3, "i4")).dims[0].attach_scale(scale)
        file["b"] = file["a"]
    assert_same_dump(tmp_path / "linked.h5", scan(tmp_path / "linked.h5", tmp_path))


def test_a_netcdf_dimension_with_a_link_in_another_group(tmp_path):
    with netCDF4.Dataset(tmp_path / "linked.nc", "w") as file:
        file.createDimension("x", 2)
        file.createDimension("y", 2)
        file.createVariable("x", "i4", ("x",))[:] = [1, 2]
        file.createVariable("v", "i4", ("y", "x"))[:] = 1
    with h5py.File(tmp_path / "linked.nc", "a") as file:
        file["g/link"] = file["x"]
    assert read_one(scan(tmp_path / "linked.nc", tmp_path))["v"].dimensions == ("y", "x")

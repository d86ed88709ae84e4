"""The rules of docs/reference/mapping.md, on sets written by hand."""

import base64
import json
import re
import struct

import numpy as np
import pytest

from support.commands import with_driver
from support.reading import read_one
from support.sets import inline, write_set


def array(name, dtype, shape, dims=None, attrs=None, data=None, **zarray):
    """An array of one chunk, which is absent without `data`."""
    attrs = ({} if dims is None else {"_ARRAY_DIMENSIONS": dims}) | (attrs or {})
    zarray = {
        "zarr_format": 2,
        "shape": shape,
        "chunks": [max(length, 1) for length in shape],
        "dtype": dtype,
        "fill_value": None,
        "order": "C",
        "filters": None,
        "compressor": None,
    } | zarray
    refs = {f"{name}/.zarray": json.dumps(zarray), f"{name}/.zattrs": json.dumps(attrs)}
    if data is not None:
        refs[f"{name}/{'.'.join('0' * len(shape)) or 0}"] = inline(data)
    return refs


def stored(name, values, dims=None, order="C", **options):
    dtype = values.dtype.descr if values.dtype.names else values.dtype.str
    return array(
        name, dtype, list(values.shape), dims, data=values.tobytes(order), order=order, **options
    )


@pytest.fixture
def make(tmp_path):
    def write(*arrays):
        refs = {".zgroup": '{"zarr_format": 2}'}
        for each in arrays:
            refs |= each
        return write_set(tmp_path / "set.json", refs)

    return write


def header(path, **env):
    """The lines of ncdump -h without their indentation and semicolons."""
    lines = with_driver("ncdump", "-h", path, env=env).stdout.splitlines()
    return [re.sub(r" ;.*", "", line.strip()) for line in lines]


def double64(value):
    return base64.b64encode(struct.pack("<d", value)).decode()


# The variable's dtype, its JSON attributes, and how ncdump shows them.
ATTRIBUTES = [
    ("<f4", {"a": 1, "b": 1.0, "c": [1, 2.5]}, ["a = 1", "b = 1.", "c = 1., 2.5"]),
    (
        "<f4",
        {"a": 2**40 + 1, "b": 2**64 - 2},
        ["a = 1099511627777LL", "b = 18446744073709551614ULL"],
    ),
    (
        "<f4",
        {"a": True, "b": None, "c": [[1], 2], "d": []},
        ['a = "true"', 'b = "null"', 'c = "[[1],2]"', 'd = "[]"'],
    ),
    ("<f4", {"a": ["x", "y"], "b": "12"}, ['a = "x", "y"', 'b = "12"']),
    (
        "<f4",
        {"_FillValue": double64(-9), "missing_value": 1e20},
        ["_FillValue = -9.f", "missing_value = 1.e+20f"],
    ),
    (
        "<f4",
        {"valid_range": "[-2.  1.1]", "valid_min": 0.1},
        ["valid_range = -2.f, 1.1f", "valid_min = 0.1"],
    ),
    (
        "<f8",
        {"missing_value": "NaN", "valid_max": "high"},
        ["missing_value = NaN", 'valid_max = "high"'],
    ),
    (
        "|i1",
        {"valid_range": [0, -6], "flag_masks": [1, 128]},
        ["valid_range = 0b, -6b", "flag_masks = 1, 128"],
    ),
    ("<i8", {"missing_value": "9007199254740993"}, ["missing_value = 9007199254740993LL"]),
    ("<i2", {"_FillValue": 70000}, []),
    ("<i2", {"scale_factor": 0.01, "add_offset": 0}, ["scale_factor = 0.01", "add_offset = 0."]),
    (
        "<i2",
        {"scale_factor": 0.009999999776482582, "add_offset": 1.0},
        ["scale_factor = 0.01f", "add_offset = 1.f"],
    ),
    (
        "<i2",
        {"scale_factor": 0.5, "valid_range": [150.0, 400.0]},
        ["scale_factor = 0.5", "valid_range = 150., 400."],
    ),
    ("<i2", {"CLASS": "x", "NAME": "x", "_Netcdf4Dimid": 0, "_NCProperties": "x"}, []),
    ("<i2", {"a/b": 1, "a_b": 2, "": 3}, ["a_b_2 = 1", "a_b = 2", "_ = 3"]),
]


def test_attribute_types(make):
    arrays = [array(f"v{i}", each[0], [1], ["x"], each[1]) for i, each in enumerate(ATTRIBUTES)]
    lines = header(make(*arrays))
    for i, (_, attrs, expected) in enumerate(ATTRIBUTES):
        shown = [line.partition(":")[2] for line in lines if re.match(f"(string )?v{i}:", line)]
        assert shown == expected, attrs


def test_which_fill_values_show_and_what_absent_chunks_read_as(make, tmp_path):
    (tmp_path / "data").write_bytes(bytes(2))
    path = make(
        array("x", "<i2", [2], ["x"], fill_value=0),
        array("scalar", "<f8", [], [], fill_value=0.0),
        array("phony", "<i2", [2], ["phony_dim_0"], fill_value=0),
        array("nameless", "<i2", [2], fill_value=0),
        array("zero", "<i2", [2], ["x"], fill_value=0),
        array("seven", ">i2", [], [], fill_value=7),
        array("both", "<f4", [2], ["x"], {"_FillValue": double64(-9)}, fill_value=1),
        array("flag", "|b1", [2], ["x"], fill_value=True),
        array("letter", "|S1", [2], ["x"], fill_value="IA=="),
        array("word", "<U3", [2], ["x"], fill_value="né"),
        array("unwritten", "<i2", [2], ["x"]),
        array("left_out", ">i2", [2], ["x"], compressor={"id": "blosc"}),
        array("member", "<i2", [1], ["member"]),
        array("hole", "<i2", [2], ["x"], chunks=[1]) | {"hole/0": ["data", 0, 2]},
        array("of_zarr", "<i2", [2], ["x"], chunks=[1]) | {"of_zarr/0": ["data"]},
    )
    found = {
        name: (each.attributes.get("_FillValue"), np.ravel(each.values).tolist()[-1])
        for name, each in read_one(path).items()
    }
    assert found == {
        **dict.fromkeys(["x", "scalar", "phony", "nameless", "left_out", "member"], (None, 0)),
        "of_zarr": (None, 0),
        "zero": (0, 0),
        "seven": (7, 7),
        "both": (-9, 1),
        "flag": (None, 1),
        "letter": (None, b" "),
        "word": ("né", "né"),
        "unwritten": (None, -32767),
        "hole": (None, -32767),
    }


def test_dimensions(make):
    lines = header(
        make(
            array("early", "<i2", [5], ["x"]),
            array("x", "<i2", [2], ["x"]),
            array("nameless", "<i2", [3, 4]),
            array("empty", "<i2", [0], ["none"]),
            array("g/shares", "<i2", [2], ["x"]),
            array("g/clashes", "<i2", [7], ["x"]),
            array("h/x", "<i2", [2], ["x"]),
            array("i/hides", "<i2", [9], ["x"]),
            array("i/j/by_path", "<i2", [6], ["i/y"]),
            array("_nc4_non_coord_none", "<i2", [2], ["x"]),
        )
    )
    text = " ".join(filter(None, lines))
    assert (
        "dimensions: x = 2 x_5 = 5 _Anonymous_Dim_3 = 3 _Anonymous_Dim_4 = 4 none = UNLIMITED"
        in text
    )
    assert "short early(x_5) short x(x)" in text and "short none(x)" in text
    assert "g { dimensions: x_7 = 7 variables: short shares(x) short clashes(x_7)" in text
    assert "h { dimensions: x = 2 " in text
    assert "i { dimensions: x = 9 y = 6 variables: short hides(x) group: j { variables:" in text


@pytest.mark.parametrize(
    ("dims", "setting", "unlimited"),
    [
        (["t", "x"], "", ["t"]),
        (["x", "t"], "", []),
        (["t", "x"], "none", []),
        (["t", "x"], "x", ["x"]),
    ],
)
def test_the_record_dimension(make, dims, setting, unlimited):
    path = make(
        array("t", "<f8", [2], ["t"], {"units": "days since 2000-1-1"}),
        array("v", "<f4", [2, 2], dims),
    )
    lines = header(path, NCREF_RECORD_DIM=setting)
    assert [line.split()[0] for line in lines if "UNLIMITED" in line] == unlimited


def test_names_are_mended_so_that_nccopy_writes_them(make, tmp_path):
    names = ["-a", "b ", "b_", "c\td", "é" * 200]
    path = make(*(stored(name, np.array([i], "<i4"), ["a b "]) for i, name in enumerate(names)))
    with_driver("nccopy", path, tmp_path / "copy.nc")
    copied = read_one(tmp_path / "copy.nc", with_ncref=False)
    mended = ["_-a", "b__2", "b_", "c_d", "é" * 127]
    assert {name: each.values[0] for name, each in copied.items()} == dict(
        zip(mended, range(5), strict=True)
    )


@pytest.mark.parametrize("order", ["C", "F"])
def test_data_types(make, order):
    halves = np.arange(2**16, dtype="<u2").view("<f2").reshape(4, 128, 128)
    words = np.array([["", "a"], ["né€😀", "four"], ["x", "yz"]])
    dates = np.array([["1969-12", "2000-03"], ["NaT", "1600-02"]], "M8[M]")
    records = np.zeros((2, 3), [("n", ">i2"), ("s", "S3"), ("m", "<f4", (2,))])
    records["n"], records["s"], records["m"] = (
        [[1, 2, 3], [4, 5, 6]],
        b"ab",
        np.arange(12).reshape(2, 3, 2),
    )
    pairs = np.array([[1 + 2j, 3j], [4, 5]], "<c8")
    arrays = {
        "half": halves.astype(">f2"),
        "bool": np.array([[True, False], [False, False]]),
        "utf32": words.astype(">U4"),
        "bytes": np.char.encode(words),
        "months": dates,
        "ticks": np.array([[1, -2], [3, "NaT"]], ">m8[10s]"),
        "record": records,
        "complex": pairs,
        "raw": np.arange(12, dtype="u1").view("V3").reshape(2, 2),
    }
    found = read_one(make(*(stored(name, each, order=order) for name, each in arrays.items())))
    expected = {
        "half": halves.astype("f4"),
        "bool": arrays["bool"].astype("i1"),
        "utf32": words,
        "bytes": words,
        "months": dates.astype("M8[D]").view("i8"),
        "ticks": arrays["ticks"].astype("m8[s]").view("i8"),
        "record_n": records["n"],
        "record_s": records["s"].astype("U"),
        "record_m": records["m"],
        "complex_r": pairs.real,
        "complex_i": pairs.imag,
        "raw": np.arange(12).reshape(2, 2, 3),
    }
    assert list(found) == list(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name].values, values, name)
    assert found["bool"].attributes == {"dtype": "bool"}
    assert found["ticks"].attributes == {"units": "seconds", "_FillValue": -(2**63)}
    assert found["months"].attributes["units"] == "days since 1970-01-01 00:00:00"


def test_an_unknown_codec_or_type_stays_listed(make):
    path = make(
        array("coded", "<i2", [2], ["x"], data=b"1234", compressor={"id": "mystery"}),
        array("typed", "<f16", [2], ["x"]),
        stored("fine", np.array([1, 2], "<i2"), ["x"]),
    )
    assert {"short coded(x)", "ubyte typed(x)"} <= set(header(path))
    assert "fine = 1, 2" in with_driver("ncdump", "-v", "fine", path).stdout
    for name, cause in [("coded", "mystery"), ("typed", "f16")]:
        result = with_driver("ncdump", "-v", name, path, check=False)
        assert result.returncode != 0 and cause in result.stderr


def annotated(name, length, dims):
    note = {"_nczarr_array": {"dimension_references": ["/t"]}}
    return stored(name, np.arange(length, dtype="<i2"), dims, attrs=note)


def test_annotations_that_another_tool_left_stale(make):
    root = {
        "title": "edited",
        "_nczarr_group": {"dimensions": {"t": {"size": 2, "unlimited": 1}}, "arrays": ["gone"]},
        "_nczarr_attr": {
            "types": {"title": ">S1"},
            "exact": {"title": {"shown": "old", "bytes": "b2xkAA=="}},
        },
    }
    path = make(
        {".zattrs": json.dumps(root)},
        annotated("grown", 3, ["t"]),
        annotated("short", 2, ["t"]),
        annotated("renamed", 2, ["u"]),
    )
    assert ':title = "edited"' in header(path)
    found = {name: (each.dimensions, each.values.tolist()) for name, each in read_one(path).items()}
    assert found == {
        "grown": (("t",), [0, 1, 2]),
        "short": (("t",), [0, 1, -32767]),
        "renamed": (("u",), [0, 1]),
    }


def segmented(*parts, length=5):
    whole = array("v", "<i2", [length], ["t"])
    description = {
        "array": json.loads(whole["v/.zarray"]),
        "attributes": json.loads(whole["v/.zattrs"]),
        "axis": 0,
        "parts": parts,
    }
    return {
        "_ncref_segments/.zattrs": json.dumps({"_ncref_segments": {"v": description}}),
        **stored("_ncref_segments/a", np.array([1, 2, 3], "<i2")),
        **stored("_ncref_segments/b", np.array([4, 5], ">i2")),
        **stored("_ncref_segments/wide", np.array([4, 5], "<i4")),
    }


def test_the_stored_form_of_segments(make):
    found = read_one(make(segmented({"array": "b"}, {"gap": 1}, {"array": "a", "skip": 1})))
    assert {name: each.values.tolist() for name, each in found.items()} == {
        "v": [4, 5, -32767, 2, 3]
    }


@pytest.mark.parametrize(
    "last",
    [{"array": "none"}, {"array": "wide"}, {"array": "a"}, {"gap": 1}, {"array": "b", "skip": 2}],
)
def test_segments_that_do_not_fit_are_an_error(make, last):
    result = with_driver("ncdump", make(segmented({"array": "a"}, last)), check=False)
    assert result.returncode != 0 and re.search(r"set.json: v: .*segment", result.stderr)


def test_a_projections_parameters_are_numbers_even_if_written_as_text(make):
    attrs = {
        "grid_mapping_name": "lambert_conformal_conic",
        "longitude_of_central_meridian": "-97.5",
        "standard_parallel": "[25.5 60. ]",
        "earth_radius": "unknown",
    }
    header = with_driver("ncdump", "-h", make(array("crs", "|S1", [], [], attrs))).stdout
    assert "crs:longitude_of_central_meridian = -97.5 ;" in header
    assert "crs:standard_parallel = 25.5, 60. ;" in header
    assert 'crs:earth_radius = "unknown" ;' in header

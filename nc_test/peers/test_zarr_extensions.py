"""Zarr's extensions: rectilinear grids, scale_offset and cast_value."""

import json
import math
import random
from fractions import Fraction

import numpy as np
import pytest
import zarr
import zarr.codecs as v3

from support.commands import ncref, with_driver
from support.reading import read_all, read_one

pytestmark = pytest.mark.filterwarnings("ignore")

TYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
TYPES += ["float16", "float32", "float64"]


@pytest.fixture(autouse=True)
def allow_rectilinear():
    with zarr.config.set({"array.rectilinear_chunks": True}):
        yield


def random_lengths(rng, total, unit):
    """Lengths that are multiples of `unit` and cover `total`, with runs of equal ones."""
    lengths = []
    while sum(lengths) < total:
        lengths += [unit * rng.randrange(1, 5)] * rng.choice([1, 1, 3])
    return lengths


def write_rectilinear_store(path):
    rng = random.Random(7)
    root = zarr.open_group(path, mode="w", zarr_format=3)
    for number in range(40):
        shape = [rng.randrange(1, 25) for _ in range(rng.randrange(1, 4))]
        dtype = rng.choice(["i2", "f4", "f8", "f2", "str"])
        inner = [rng.randrange(1, 4) if number % 2 else 1 for _ in shape]
        grid = [random_lengths(rng, *axis) for axis in zip(shape, inner, strict=True)]
        order = rng.sample(range(len(shape)), len(shape))
        array = root.create_array(
            f"v{number}",
            shape=[sum(lengths) for lengths in grid],
            dtype=dtype,
            fill_value="none" if dtype == "str" else 5,
            compressors=rng.choice([[], [v3.ZstdCodec()], [v3.BloscCodec(), v3.Crc32cCodec()]]),
            filters=rng.choice([[], [v3.TransposeCodec(order=order)]]),
            **({"chunks": inner, "shards": grid} if number % 2 else {"chunks": grid}),
        )
        array.resize(shape)  # so that the last chunks overhang
        values = np.arange(math.prod(shape)).reshape(shape) % 2000
        window = tuple(slice(rng.randrange(size // 2 + 1), size) for size in shape)
        array[window] = values.astype(np.dtypes.StringDType() if dtype == "str" else dtype)[window]
    return {name: array[...].tolist() for name, array in root.arrays()}


def values_in(name):
    return {key: np.asarray(value.values).tolist() for key, value in read_one(name).items()}


def test_rectilinear_stores_read_verify_and_copy(tmp_path, server):
    expected = write_rectilinear_store(tmp_path / "s")
    zarr.consolidate_metadata(tmp_path / "s")
    assert values_in(tmp_path / "s") == expected
    assert values_in(server.url("s")) == expected
    ncref("verify", "--deep", tmp_path / "s")
    ncref("copy", server.url("s"), tmp_path / "copy")
    copied = zarr.open_group(tmp_path / "copy")
    assert {name: array[...].tolist() for name, array in copied.arrays()} == expected


@pytest.mark.parametrize("layout", ["chunks", "shards"])
def test_a_slice_of_a_rectilinear_array_fetches_only_its_chunks(layout, tmp_path, server):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    values = np.arange(60 * 12, dtype="i4").reshape(60, 12)
    grid = {"chunks": (2, 2), layout: [[30, 2, 2, 26], [4, 8]]}
    root.create_array("v", shape=(60, 12), dtype="i4", dimension_names="tx", **grid)[:] = values
    zarr.consolidate_metadata(tmp_path / "s")
    slab = ["-d", "t,31,33,2", "-d", "x,5,9,2"]
    printed = with_driver("ncks", "-HC", "-s", "%d ", *slab, server.url("s") + "#mode=zarr")
    assert list(map(int, printed.stdout.split())) == values[31:34:2, 5:10:2].ravel().tolist()
    ncref("copy", tmp_path / "s", tmp_path / "part", "--slice=t=31:40")
    assert zarr.open_group(tmp_path / "part")["v"][:].tolist() == values[31:40].tolist()
    server.requests.clear()
    ncref("copy", server.url("s"), tmp_path / "row", "--slice=t=32:34")
    keys = {request.path.split("/v/")[1] for request in server.requests if "/v/c" in request.path}
    assert keys == {"c/2/0", "c/2/1"}


@pytest.mark.parametrize("shapes", [[[2, 3]], [[0, 9]], [[[3]]], [[[3, 0], 9]], [], [3, 3], ["3"]])
def test_a_rectilinear_grid_that_does_not_fit_is_an_error(shapes, tmp_path):
    zarr.create_array(tmp_path / "s", shape=(9,), chunks=[[4, 5]], dtype="i4")
    document = json.loads((tmp_path / "s/zarr.json").read_text())
    document["chunk_grid"]["configuration"]["chunk_shapes"] = shapes
    (tmp_path / "s/zarr.json").write_text(json.dumps(document))
    result = ncref("info", tmp_path / "s", check=False)
    assert result.returncode != 0
    assert "chunk_shapes" in result.stderr


def test_scale_offset_reads_as_in_zarr_python(tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    for dtype in TYPES:
        is_real = dtype.startswith("f")
        for number, settings in enumerate([{}, {"offset": 3}, {"offset": 2, "scale": 3}]):
            if is_real:
                settings = {name: value / 7 for name, value in settings.items()}
            array = root.create_array(
                f"{dtype}_{number}",
                shape=(30,),
                chunks=(8,),
                dtype=dtype,
                fill_value=4,
                filters=[v3.ScaleOffset(**settings)],
                serializer=v3.BytesCodec(endian=["little", "big"][number % 2]),
                shards=(16,) if number == 2 and is_real else None,
            )
            values = np.arange(3, 23) * (1.37 if is_real else 1)
            array[10:] = values.astype(dtype) + (2**60 if "int64" in dtype else 0)
    expected = {name: array[...].tolist() for name, array in root.arrays()}
    assert values_in(tmp_path / "s") == expected
    ncref("copy", tmp_path / "s", tmp_path / "copy")
    assert values_in(tmp_path / "copy") == expected


def write_behind_codecs(root, name, stored, dtype, *codecs):
    """An array of `dtype` whose one chunk holds `stored`, as if the codecs had left it."""
    array = root.create_array(name, data=stored, fill_value=1, config={"write_empty_chunks": True})
    path = root.store.root / array.path / "zarr.json"
    document = json.loads(path.read_text())
    document |= {"data_type": dtype, "codecs": [*codecs, *document["codecs"]]}
    path.write_text(json.dumps(document))


def cast_value(data_type, **settings):
    return {"name": "cast_value", "configuration": {"data_type": data_type, **settings}}


ROUNDINGS = {
    "nearest-even": round,
    "towards-zero": math.trunc,
    "towards-positive": math.ceil,
    "towards-negative": math.floor,
    "nearest-away": lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2)),
}


def cast_exactly(value, dtype, rounding, out_of_range):
    """The specification's rules in exact fractions. None is an error."""
    value = Fraction(value)
    if dtype.startswith("f"):
        info = np.finfo(dtype)
        step = Fraction(float(info.smallest_subnormal))
        while abs(value) >= step * 2 ** (info.nmant + 1):
            step *= 2
        rounded = ROUNDINGS[rounding](value / step) * step
        if abs(rounded) <= float(info.max):
            return float(rounded)
        return math.copysign(math.inf, value) if out_of_range == "clamp" else None
    info, rounded = np.iinfo(dtype), ROUNDINGS[rounding](value)
    if out_of_range == "wrap":
        return (rounded - info.min) % 2**info.bits + info.min
    clamped = min(max(rounded, info.min), info.max)
    return clamped if clamped == rounded or out_of_range == "clamp" else None


def test_cast_value_between_all_types(tmp_path):
    rng = random.Random(1)
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    expected = {}
    for dtype in TYPES:
        for stored_type in TYPES:
            if stored_type.startswith("f"):
                values = [0.5, 1.5, -2.5, 3e-6, 65000] + [rng.uniform(-300, 300) for _ in range(9)]
                values += [1e30, -(2.0**63)] if stored_type != "float16" else []
            else:
                info = np.iinfo(stored_type)
                values = [info.min, info.max, 1] + [rng.randrange(info.min, info.max) for _ in "ab"]
            stored = np.array(values, stored_type)
            settings = {"rounding": rng.choice(list(ROUNDINGS))}
            settings |= rng.choice([{}, {"out_of_range": "clamp"}, {"out_of_range": "wrap"}])
            rules = settings["rounding"], settings.get("out_of_range")
            name = f"{dtype}_from_{stored_type}"
            write_behind_codecs(root, name, stored, dtype, cast_value(stored_type, **settings))
            expected[name] = [cast_exactly(value, dtype, *rules) for value in stored.tolist()]
    [variables], _ = read_all(tmp_path / "s")
    for name, values in expected.items():
        if None in values:
            assert isinstance(variables[name].values, Exception), name
        else:
            assert variables[name].values.tolist() == values, name


def test_packed_floats_with_missing_values(tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    packed = np.array([0, 1, 500, 65535], "uint16")
    scaling = {"name": "scale_offset", "configuration": {"scale": 10, "offset": -3.3}}
    missing = {"encode": [["NaN", 0]], "decode": [[0, "NaN"], [0, 7]]}
    write_behind_codecs(
        root, "v", packed, "float32", scaling, cast_value("uint16", scalar_map=missing)
    )
    reals = np.array([np.nan, 2], "f4")
    mapped = cast_value("float32", scalar_map={"decode": [["NaN", -1]]})
    write_behind_codecs(root, "mapped", reals, "int8", mapped)
    write_behind_codecs(root, "nan", reals, "int8", cast_value("float32", out_of_range="clamp"))
    ends = np.array([np.inf, -np.inf], "f2")
    write_behind_codecs(root, "ends", ends, "int8", cast_value("float16", out_of_range="clamp"))
    thirds = {"name": "scale_offset", "configuration": {"scale": 3}}
    write_behind_codecs(root, "thirds", packed, "uint16", thirds)
    [variables], complaints = read_all(tmp_path / "s")
    expected = np.where(packed == 0, np.nan, packed.astype("f4")) / np.float32(10) - np.float32(3.3)
    np.testing.assert_array_equal(variables["v"].values, expected)
    assert variables["mapped"].values.tolist() == [-1, 2]
    assert variables["ends"].values.tolist() == [127, -128]
    assert "cannot hold nan" in complaints
    assert "1 decodes to no integer" in complaints

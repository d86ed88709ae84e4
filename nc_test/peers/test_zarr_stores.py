"""Zarr stores read as the libraries that wrote them read them."""

import json
import random
import threading
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import xarray
import zarr
import zarr.codecs as v3

from support import paths
from support.commands import ncref, run, with_driver
from support.reading import read_all, read_one

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS = ["?", "i1", "u1", "<i2", ">u2", ">i4", "<u4", "<i8", ">u8", "<f2", "<f4", ">f4", ">f8"]
OTHERS = ["<M8[s]", "<m8[ns]", "S5", "<U3", ">U2", "str", "<c8", ">c16", [("a", "i2"), ("b", "f8")]]
V2_COMPRESSORS = [
    None,
    numcodecs.Zlib(1),
    numcodecs.GZip(1),
    numcodecs.Zstd(1),
    numcodecs.Blosc("zstd", 1, numcodecs.Blosc.BITSHUFFLE),
    numcodecs.LZ4(),
    numcodecs.BZ2(1),
    numcodecs.LZMA(preset=0),
    numcodecs.Fletcher32(),
    numcodecs.CRC32C(),
]
V3_COMPRESSORS = [
    v3.GzipCodec(level=1),
    v3.ZstdCodec(checksum=True),
    v3.BloscCodec(cname="lz4", shuffle="shuffle"),
    v3.Crc32cCodec(),
    v3.numcodecs.Zlib(level=1),
    v3.numcodecs.BZ2(level=1),
    v3.numcodecs.Adler32(),
]


def random_values(rng, shape, dtype):
    numbers = np.random.default_rng(rng.randrange(1000)).integers(1, 100, shape)
    kind = "U" if dtype == "str" else np.dtype(dtype).kind
    if kind == "U":
        text = np.strings.add("é𝛼", numbers.astype("U"))
        return np.asarray(text).astype(np.dtypes.StringDType() if dtype == "str" else dtype)
    values = {"b": numbers % 2, "c": numbers * (1 + 2j), "f": numbers / 7}.get(kind, numbers)
    return np.asarray(values).astype(dtype)


def random_layout(rng, version, shape, dtype):
    chunks = [rng.randrange(2, 8) for _ in shape]
    separator = rng.choice("./")
    if version == 2:
        return {
            "chunks": chunks,
            "compressors": rng.choice(V2_COMPRESSORS),
            "order": rng.choice("CF"),
            "chunk_key_encoding": {"name": "v2", "separator": separator},
        }
    order = rng.sample(range(len(shape)), len(shape))
    is_sharded = shape and rng.random() < 0.5
    layout = {
        "chunks": chunks,
        "shards": tuple(size * rng.randrange(1, 4) for size in chunks) if is_sharded else None,
        "compressors": rng.sample(V3_COMPRESSORS, rng.randrange(3)),
        "filters": [v3.TransposeCodec(order=order)] if shape and rng.random() < 0.4 else [],
        "chunk_key_encoding": {"name": rng.choice(["default", "v2"]), "separator": separator},
    }
    if dtype in NUMBERS:
        layout["serializer"] = v3.BytesCodec(endian=rng.choice(["little", "big"]))
    return layout


def write_random_store(path, version):
    """Returns the values by path, as zarr-python reads them back."""
    rng = random.Random(version)
    root = zarr.open_group(path, mode="w", zarr_format=version)
    groups = [root, root.create_group("g é"), root.create_group("h").create_group("i")]
    expected = {}
    for number, dtype in enumerate((NUMBERS + OTHERS) * 3):
        shape = [rng.randrange(1, 10) for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))]
        fill = {"fill_value": random_values(rng, (), dtype)[()]} if rng.random() < 0.6 else {}
        array = rng.choice(groups).create_array(
            f"v{number}",
            shape=shape,
            dtype=dtype,
            **fill,
            **random_layout(rng, version, shape, dtype),
        )
        window = tuple(slice(rng.randrange(size), size) for size in shape)
        array[window] = random_values(rng, shape, dtype)[window]
        expected |= as_netcdf_shows(array.path, np.asarray(array[...]))
    return expected


def as_netcdf_shows(name, values):
    kind = values.dtype.kind
    if kind == "c":
        return {f"{name}_r": values.real, f"{name}_i": values.imag}
    if kind == "V":
        return {f"{name}_{field}": values[field] for field in values.dtype.names}
    if kind in "Mm":
        return {name: values.astype("i8")}
    return {name: np.strings.decode(values) if kind == "S" else values}


def assert_equal(variables, expected):
    assert sorted(variables) == sorted(expected)
    for name, values in expected.items():
        assert np.asarray(variables[name].values).tolist() == values.tolist(), name


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_python(version, tmp_path, server):
    expected = write_random_store(tmp_path / "my störe", version)
    assert_equal(read_one(tmp_path / "my störe"), expected)
    zarr.consolidate_metadata(tmp_path / "my störe")
    assert_equal(read_one(server.url("my störe")), expected)


def test_tensorstore(tmp_path):
    writer = Path(__file__).with_name("write_with_tensorstore.py")
    run(paths.conda_env("gdal") / "bin/python", writer, tmp_path / "s", tmp_path / "s.npz")
    assert_equal(read_one(tmp_path / "s"), dict(np.load(tmp_path / "s.npz")))


def test_v3_codecs_that_change_values_or_wrap_a_shard(tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    scaling = v3.numcodecs.FixedScaleOffset(offset=3, scale=8, dtype="<f8", astype="<i2")
    layouts = {
        "delta": {"dtype": "i4", "filters": [v3.numcodecs.Delta(dtype="<i4")]},
        "scaled": {"filters": [scaling], "serializer": v3.BytesCodec(endian="big")},
        "rounded": {"filters": [v3.numcodecs.BitRound(keepbits=4)]},
        "shuffled": {"compressors": [v3.numcodecs.Shuffle(elementsize=8), v3.numcodecs.Zlib()]},
        "wrapped": {"serializer": v3.ShardingCodec(chunk_shape=(2, 3))},
    }
    for name, layout in layouts.items():
        array = root.create_array(name, shape=(7, 8), chunks=(4, 6), **{"dtype": "f8", **layout})
        array[2:] = np.arange(40).reshape(5, 8) * 1.37
    assert_equal(read_one(tmp_path / "s"), {name: root[name][...] for name in layouts})


@pytest.mark.parametrize(
    "layout", [{}, {"shards": (4,)}, {"filters": [v3.numcodecs.BitRound(keepbits=4)]}]
)
@pytest.mark.parametrize("spelling", ['"endian": "BIG"', ""])
def test_an_unknown_byte_order_is_an_error(layout, spelling, tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    serializer = v3.BytesCodec(endian="big")
    root.create_array("v", data=np.arange(4.0), chunks=(2,), serializer=serializer, **layout)
    document = tmp_path / "s/v/zarr.json"
    document.write_text(document.read_text().replace('"endian": "big"', spelling))
    with pytest.raises(ValueError, match="endian"):
        zarr.open_array(document.parent)
    [variables], complaints = read_all(tmp_path / "s")
    assert isinstance(variables["v"].values, Exception)
    assert '"endian" must be' in complaints


def test_only_types_without_a_byte_order_may_omit_it(tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    types = {"byte": "i1", "text": "S3", "old": [("a", "<i2")], "wide": "U3", "pair": "c8"}
    for name, dtype in types.items():
        root.create_array(name, data=np.arange(3).astype(dtype), compressors=None)
        change_document(tmp_path / "s" / name, codecs=[{"name": "bytes"}])
    [variables], _ = read_all(tmp_path / "s")
    for name in "wide", "pair_r", "pair_i":
        assert isinstance(variables.pop(name).values, Exception)
    assert_equal(
        variables, {"byte": np.arange(3), "text": np.array(list("012")), "old_a": np.arange(3)}
    )


def change_document(node, name="zarr.json", **changes):
    document = node / name
    document.write_text(json.dumps(json.loads(document.read_text()) | changes))


@pytest.mark.parametrize("endian", ["little", "big"])
def test_in_v3_the_bytes_codec_alone_sets_the_byte_order(endian, tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    values = np.arange(6, dtype="<i4") * 3
    filters = {
        "scaled": v3.numcodecs.FixedScaleOffset(offset=3, scale=8, dtype="<i4", astype=">i2"),
        "cast": v3.numcodecs.AsType(encode_dtype=">i2", decode_dtype="<i4"),
        "delta": v3.numcodecs.Delta(dtype="<i4", astype=">i2"),
    }
    for name, codec in filters.items():
        root.create_array(
            name, data=values, filters=[codec], serializer=v3.BytesCodec(endian=endian)
        )
        assert zarr.open_array(tmp_path / "s" / name)[...].tolist() == values.tolist()
    assert_equal(read_one(tmp_path / "s"), dict.fromkeys(filters, values))


def test_a_v3_shuffle_without_its_size_is_not_taken_for_four_bytes(tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    array = root.create_array("v", data=np.arange(4.0), compressors=[v3.numcodecs.Shuffle()])
    first, shuffle = array.metadata.to_dict()["codecs"]
    assert shuffle["configuration"] == {"elementsize": 8}
    change_document(tmp_path / "s/v", codecs=[first, shuffle | {"configuration": {}}])
    assert '"elementsize" is missing' in read_all(tmp_path / "s")[1]


def test_numcodecs_shuffle_of_size_0_is_not_taken_for_nczarrs(tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=2)
    root.create_array("v", data=np.arange(4.0), filters=[numcodecs.Shuffle(0)])
    assert '"elementsize" must be' in read_all(tmp_path / "s")[1]


@pytest.mark.parametrize("dtype", ["M8[s]", "m8[s]"])
def test_absent_times_without_a_fill_are_nat(dtype, tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=2)
    values = np.array([0, "NaT"], dtype)
    root.create_array("t", data=values, chunks=(1,), fill_value=None)
    assert not (tmp_path / "s/t/1").exists()
    assert_equal(read_one(tmp_path / "s"), {"t": values.astype("i8")})
    for version in 2, 3:
        ncref("copy", "--zarr", version, tmp_path / "s", tmp_path / f"v{version}")
        np.testing.assert_array_equal(zarr.open_array(tmp_path / f"v{version}/t")[...], values)


def test_an_integer_fill_in_quotes(tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=2)
    root.create_array("v", shape=(1,), dtype="i2")
    change_document(tmp_path / "s/v", ".zarray", fill_value="-9999")
    assert zarr.open_array(tmp_path / "s/v")[0] == -9999
    assert read_one(tmp_path / "s")["v"].values.tolist() == [-9999]
    ncref("copy", "--zarr", 3, tmp_path / "s", tmp_path / "copy")
    assert zarr.open_array(tmp_path / "copy/v")[0] == -9999


def test_text_as_zarr_python_3_0_wrote_it_in_v2(tmp_path):
    """Its default filters were those for any length, whatever the type."""
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=2)
    root.create_array("u", shape=(3,), chunks=(2,), dtype=str, fill_value="zz")[:2] = ["a", "bé"]
    binary = zarr.dtype.VariableLengthBytes()
    root.create_array("s", shape=(3,), chunks=(2,), dtype=binary)[:2] = [b"a", b"bcd"]
    change_document(tmp_path / "s/u", ".zarray", dtype="<U3")
    change_document(tmp_path / "s/s", ".zarray", dtype="|S3", fill_value="eno=")
    expected = {"u": np.array(["a", "bé", "zz"]), "s": np.array(["a", "bcd", "zz"])}
    assert_equal(read_one(tmp_path / "s"), expected)
    ncref("copy", "--drop", "s", tmp_path / "s", tmp_path / "copy")
    assert zarr.open_array(tmp_path / "copy/u")[...].tolist() == expected["u"].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"novel": {"must_understand": False}, "consolidated_metadata": None}, ""),
        ({"novel": {}}, '"novel" is not supported'),
        ({"node_type": "table"}, '"node_type" must be'),
    ],
)
def test_what_a_group_says_must_be_understood(change, message, tmp_path):
    zarr.open_group(tmp_path / "s", mode="w", zarr_format=3).create_group("g")
    change_document(tmp_path / "s/g", **change)
    [variables], complaints = read_all(tmp_path / "s")
    assert message in complaints
    assert (variables == {}) == (message == "")


def test_a_transpose_before_the_shard(tmp_path):
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    inner = [v3.TransposeCodec(order=(1, 0, 2)), v3.BytesCodec()]
    array = root.create_array(
        "v",
        shape=(7, 13, 25),
        chunks=(6, 12, 24),
        dtype="i2",
        filters=[v3.TransposeCodec(order=(1, 2, 0))],
        serializer=v3.ShardingCodec(chunk_shape=(2, 6, 3), codecs=inner),
        compressors=None,
    )
    array[3:] = np.arange(4 * 13 * 25).reshape(4, 13, 25)
    assert_equal(read_one(tmp_path / "s"), {"v": array[...]})


def climate():
    tas = np.random.default_rng(0).normal(280, 5, (6, 4, 5)).astype("f4")
    tas[2:4] = np.nan
    return xarray.Dataset(
        {
            "tas": (("time", "lat", "lon"), tas, {"units": "K"}),
            "packed": (("time", "lat", "lon"), tas),
            "land": (("lat", "lon"), tas[0] > 280),
            "height": ((), 0.0),
        },
        {
            "time": xarray.date_range("2000-01-01", periods=6),
            "lat": np.arange(4.0),
            "lon": np.arange(5),
        },
        {"title": "été"},
    )


@pytest.mark.parametrize("version", [2, 3])
def test_xarray_through_nccopy_and_ncks(version, tmp_path, server):
    encoding = {
        "tas": {"chunks": (2, 2, 5), **({"shards": (4, 4, 5)} if version == 3 else {})},
        "packed": {"dtype": "i2", "scale_factor": 0.25, "add_offset": 280.0, "_FillValue": -999},
    }
    climate().to_zarr(tmp_path / "c.zarr", zarr_format=version, encoding=encoding)
    expected = xarray.open_zarr(tmp_path / "c.zarr").load()
    for name in tmp_path / "c.zarr", server.url("c.zarr"):
        with_driver("nccopy", name, tmp_path / "copy.nc")
        xarray.testing.assert_identical(xarray.load_dataset(tmp_path / "copy.nc"), expected)
        with_driver("ncks", "-O", "-d", "time,1,4", name, tmp_path / "part.nc")
        part = xarray.load_dataset(tmp_path / "part.nc")
        xarray.testing.assert_equal(part, expected.isel(time=slice(1, 5)))


@pytest.fixture
def sharded(tmp_path):
    """Two shards of 8 chunks, each of 40 kB that do not compress."""
    values = np.random.default_rng(0).integers(0, 2**31, (16, 10000), "i4")
    root = zarr.open_group(tmp_path / "s.zarr", mode="w", zarr_format=3)
    root.create_array(
        "v", data=values, chunks=(1, 10000), shards=(8, 10000), dimension_names=("y", "x")
    )
    zarr.consolidate_metadata(tmp_path / "s.zarr")
    return values


def test_a_chunk_of_a_shard_costs_the_index_and_its_range(sharded, server):
    dump = with_driver("ncks", "-H", "--trd", "-d", "y,9", "-d", "x,3", server.url("s.zarr")).stdout
    assert f"={sharded[9, 3]}" in dump
    shards = [request for request in server.requests if "/c/" in request.path]
    assert [request.path for request in shards] == ["/s.zarr/v/c/1/0"] * 2
    assert shards[0].sent == 8 * 16 + 4
    assert 40000 <= shards[1].sent < 40100


def test_a_walk_over_shards_finds_each_stored_chunk_in_order(tmp_path):
    """Each chunk is one element that holds its own number."""
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    layouts = {"few": ((5, 3), (2, 2)), "tall": ((70,), (2,)), "wide": ((3, 7, 19), (2, 2, 2))}
    expected = []
    for name, (shape, shards) in layouts.items():
        values = np.arange(np.prod(shape), dtype="<i4").reshape(shape)
        values[(values % 5 == 0) | (values < 4)] = -1
        options = {"chunks": (1,) * len(shape), "compressors": None, "fill_value": -1}
        root.create_array(name, data=values, shards=shards, **options)
        expected += [(name, value, value) for value in values[values >= 0].tolist()]
    found = []
    for line in run(paths.built("list_refs"), tmp_path / "s").stdout.splitlines():
        name, chunk, key, offset, length = line.split()
        stored = (tmp_path / "s" / key).read_bytes()[int(offset) :][: int(length)]
        found.append((name, int(chunk), int.from_bytes(stored, "little")))
    assert found == expected


@pytest.mark.parametrize("damage", ["cut", "index"])
def test_a_damaged_shard_is_an_error(damage, sharded, tmp_path):
    shard = tmp_path / "s.zarr/v/c/1/0"
    stored = shard.read_bytes()
    shard.write_bytes(stored[:50] if damage == "cut" else stored[:-20] + b"\1" * 4 + stored[-16:])
    [variables], complaints = read_all(tmp_path / "s.zarr")
    assert isinstance(variables["v"].values, Exception)
    assert "v/c/1/0" in complaints


@pytest.mark.parametrize("status", [403, 500])
def test_only_a_missing_shard_is_absent(status, sharded, server):
    server.hook = lambda request, reply: "c/1/0" in request.path and reply.replace(status)
    [variables], complaints = read_all(server.url("s.zarr"), env={"NCREF_RETRY_SECONDS": 0})
    assert isinstance(variables["v"].values, Exception)
    assert str(status) in complaints


def test_an_unknown_extension_fails_only_its_variable(tmp_path):
    changes = {
        "zfp": {"codecs": [{"name": "zfp"}]},
        "numcodecs.pcodec": {"codecs": [{"name": "numcodecs.pcodec"}]},
        "packbits": {"codecs": [{"name": "packbits"}]},
        "bfloat16": {"data_type": "bfloat16"},
        "rectilinear": {"chunk_grid": {"name": "rectilinear"}},
        "fanout": {"chunk_key_encoding": {"name": "fanout"}},
        "offset": {"storage_transformers": [{"name": "offset"}]},
        "novel": {"novel": {}},
        "good": {"harmless": {"must_understand": False}},
    }
    root = zarr.open_group(tmp_path / "s", mode="w", zarr_format=3)
    for name, change in changes.items():
        root.create_array(name, data=np.arange(3))
        change_document(tmp_path / "s" / name, **change)
    [variables], complaints = read_all(tmp_path / "s")
    assert variables.pop("good").values.tolist() == [0, 1, 2]
    assert len(variables) == len(changes) - 1
    for name, variable in variables.items():
        assert isinstance(variable.values, Exception)
        assert f'"{name}" is not supported' in complaints


@pytest.mark.parametrize("version", [2, 3])
def test_a_consolidated_store_opens_in_one_round_trip_after_the_first(version, tmp_path, server):
    many = xarray.Dataset({f"v{i}": ("x", [i]) for i in range(100)})
    many.to_zarr(tmp_path / "store", zarr_format=version, compute=False)
    (tmp_path / "store.zarr").symlink_to("store")
    (tmp_path / "store.v1").symlink_to("store")
    for name, alone, count in [("store.v1", 1, 5), ("store.zarr/", 0, 4), ("store", 0, 4)]:
        server.requests.clear()
        together = threading.Barrier(count - alone, timeout=60)
        server.hook = hold_until_all_have_come(together, alone)
        assert with_driver("ncdump", "-h", server.url(name)).stdout.count("(x)") == 100
        assert len(server.requests) == count
        assert not together.broken


def hold_until_all_have_come(barrier, alone):
    def hook(request, reply):
        if request.number >= alone:
            barrier.wait()
        else:
            reply.replace(301, headers={"Location": request.path + "/"})  # as nginx and Apache do

    return hook

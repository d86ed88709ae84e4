"""Makes the fuzz targets' first inputs: seeds.py FOLDER writes FOLDER/TARGET/NUMBER.

Each is valid and small. They come from examples/, from ncref's own output and from what is below.
"""

import base64
import io
import itertools
import json
import lzma
import struct
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

import h5py
import netCDF4
import numcodecs as nc
import numpy as np
import pandas as pd

from support import dmrpp, grib, nczarr, paths
from support.codecs import job, run_codecs, zarray
from support.commands import ncref, run
from support.sets import hdf5_refs

EXAMPLES = paths.SOURCE / "examples"
VALUES = (np.arange(64) // 3).astype("<i4")
BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
SZIP = {"options_mask": 169, "pixels_per_block": 8, "bits_per_pixel": 32, "pixels_per_scanline": 64}
HDF5_CODECS = [
    {"id": "imagecodecs_bitshuffle", "itemsize": 4, "blocksize": 16},
    {"id": "hdf5_bitshuffle", "compression": "lz4", "itemsize": 4, "blocksize": 24},
    {"id": "hdf5_bitshuffle", "compression": "zstd", "itemsize": 4, "blocksize": 0},
    {"id": "imagecodecs_lz4h5"},
    {"id": "imagecodecs_lzf", "header": True},
    {"id": "imagecodecs_szip", "header": True, **SZIP},
    {"id": "crc32c"},
    {"id": "bytes", "endian": "big"},
]


def encoded(document):
    return document if isinstance(document, bytes) else json.dumps(document).encode()


def bundle(first, files):
    """The form that sandbox.h reads."""
    parts = (b"\n@@%s\n%s" % (name.encode(), encoded(each)) for name, each in files.items())
    return encoded(first) + b"".join(parts)


def files_in(folder):
    found = sorted(each for each in folder.rglob("*") if each.is_file())
    return {str(each.relative_to(folder)): each.read_bytes() for each in found}


def write_days(path, first, count, file_format, width):
    """Files that differ in length and packing, which a join can keep only as segments."""
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.setncatts({"title": "seed", "levels": np.array([1.5, 2.5], "f4")})
        file.createDimension("time", None)
        file.createDimension("x", width)
        time = file.createVariable("time", "f8", "time")
        time.units = "days since 2000-01-01"
        time[:] = first + np.arange(count)
        rain = file.createVariable("rain", "i2", ("time", "x"), fill_value=-1)
        rain.scale_factor = 1 / count
        rain[:] = np.ones((count, width))
        file.createVariable("code", "S1", "x")[:] = np.full(width, "a", "S1")
    return path


def scanned(work, name):
    """Two netCDF-3 files, joined by ncref scan into work/name."""
    sources = [
        write_days(work / f"{first}.nc", first, count, "NETCDF3_CLASSIC", 40)
        for first, count in ((0, 3), (3, 2))
    ]
    ncref(
        "scan",
        *sources,
        "-o",
        work / name,
        "--checksums",
        "--remap",
        f"{work}=s3://sandbox/data.zarr",
    )
    return {each.name: each.read_bytes() for each in sources}


def v2_array(dtype, fill=None, **more):
    return {**zarray(dtype, 2), "shape": [4], "fill_value": fill, **more}


def v3_array(data_type, fill, chunk, codecs):
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [4, 4],
        "data_type": data_type,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": fill,
        "codecs": codecs,
        "dimension_names": ["y", "x"],
        "attributes": {"units": "K", "valid_range": [0, 9.5]},
    }


def json_seeds(work):
    run("ncgen", "-k", "nc4", "-o", work / "weather.nc", EXAMPLES / "weather.cdl")
    weather = work / "weather.nc"
    yield bundle(hdf5_refs(weather, weather.name), {weather.name: weather.read_bytes()})
    for name in ("set.json", "set.json.gz", "set.json.zst"):
        sources = scanned(work, name)
        yield bundle((work / name).read_bytes(), sources)
    metadata = {".zgroup": '{"zarr_format":2}', "v/.zarray": json.dumps(v2_array("<i2"))}
    entry = {
        "key": "v/{{i}}",
        "url": "{{u}}",
        "offset": "{{(i + 1) * 4 // 2 % 9 - 1}}",
        "length": "4",
        "dimensions": {"i": {"start": 0, "stop": 2, "step": 1}, "j": [1]},
    }
    templates = {"u": "d", "f": "{{c}}"}
    data = {"d": b"0123456789"}
    yield bundle({"version": 1, "templates": templates, "gen": [entry], "refs": metadata}, data)
    refs = metadata | {"v/0": ["{{f(c='d')}}", 0, 4], "v/1": "base64:AAECAw=="}
    yield bundle({"version": 1, "templates": templates, "refs": refs}, data)
    yield bundle(metadata | {"v/.zattrs": ["a"], "v/0": "\u00e9\0\n"}, {"a": {"n": float("nan")}})


def zarr_seeds(work):
    group = {".zgroup": {"zarr_format": 2}}
    attributes = {"_ARRAY_DIMENSIONS": ["x"], "missing_value": "-9", "mixed": [1, "a", {}]}
    types = [
        ("<f4", "NaN"),
        (">i8", -1),
        ("|b1", True),
        ("<U1", "a"),
        ("|S2", "YQ=="),
        ("<M8[s]", 0),
        ("<f2", 1),
        ("<c8", [0, 1]),
        ([["a", "<i2"], ["b", "|S3"]], None),
    ]
    for dtype, fill in types:
        size = np.dtype(dtype if isinstance(dtype, str) else list(map(tuple, dtype))).itemsize
        metadata = group | {"v/.zarray": v2_array(dtype, fill), "v/.zattrs": attributes}
        yield bundle(b"", metadata | {"v/0": bytes(2 * size)})
    yield bundle(b'<a href="v/">v</a><a href="a%20&amp;b/?c">', metadata)
    consolidated = {"zarr_consolidated_format": 1, "metadata": metadata}
    yield bundle(b"", {".zmetadata": consolidated})

    root = {"zarr_format": 3, "node_type": "group", "attributes": {"title": "seed"}}
    for array, stored in shards():
        yield bundle(b"", {"zarr.json": root, "v/zarr.json": array, "v/c/0/0": stored})
    text = v3_array("string", "", [2, 2], [{"name": "vlen-utf8"}])
    number = v3_array("float32", "0x7fc00000", [2, 2], [BYTES])
    moment = {"name": "numpy.datetime64", "configuration": {"unit": "s", "scale_factor": 1}}
    word = {"name": "fixed_length_utf32", "configuration": {"length_bytes": 8}}
    record = {"name": "struct", "configuration": {"fields": [{"name": "a", "data_type": "int16"}]}}
    big = {"name": "bytes", "configuration": {"endian": "big"}}
    for data_type, fill in ((moment, "NaT"), (word, "a"), (record, {"a": 1}), ("bool", False)):
        yield bundle(b"", {"zarr.json": v3_array(data_type, fill, [2, 2], [big])})
    uneven = {"kind": "inline", "chunk_shapes": [[1, [2, 2]], [3, 1]]}
    rectilinear = number | {"chunk_grid": {"name": "rectilinear", "configuration": uneven}}
    yield bundle(b"", {"zarr.json": rectilinear, "c/0/0": bytes(12), "c/1/1": bytes(8)})
    scaling = {"name": "scale_offset", "configuration": {"scale": 2, "offset": 1}}
    cast = {"data_type": "float64", "out_of_range": "clamp", "scalar_map": {"decode": [["NaN", 1]]}}
    codecs = [scaling, {"name": "cast_value", "configuration": cast}, BYTES]
    for data_type in "int16", "float32":
        yield bundle(b"", {"zarr.json": v3_array(data_type, 1, [2, 2], codecs), "c/0/0": bytes(32)})
    inline = {"kind": "inline", "metadata": {"s": text, "g": root, "g/n": number}}
    own = {f"{path}/zarr.json": document for path, document in inline["metadata"].items()}
    yield bundle(b"", {"zarr.json": root | {"consolidated_metadata": inline}} | own)

    nczarr.write("/usr", nczarr.HEADER + nczarr.DATA, work / "annotated", "nczarr")
    for page in (b"", b"unused"):
        yield bundle(page, files_in(work / "annotated"))
    sources = scanned(work, "set.parq")
    yield bundle(b"", files_in(work / "set.parq") | sources)
    scanned(work, "set.json")
    refs = json.loads((work / "set.json").read_text())["refs"]
    assert any(key.startswith("_ncref_segments/") for key in refs)
    documents = {key: each for key, each in refs.items() if "/.z" in f"/{key}"}
    yield bundle(b"", {k: v.encode() if isinstance(v, str) else v for k, v in documents.items()})


def sharding(chunk, codecs, location, index_codecs):
    settings = {"chunk_shape": chunk, "codecs": codecs, "index_location": location}
    return {"name": "sharding_indexed", "configuration": settings | {"index_codecs": index_codecs}}


def shard_of(chunk, location="end", has_checksum=False):
    """Four chunks, of which the second is absent."""
    start = 64 + 4 * has_checksum if location == "start" else 0
    entries = [start, len(chunk), 2**64 - 1, 2**64 - 1, *[start, len(chunk)] * 2]
    index = struct.pack("<8Q", *entries)
    if has_checksum:
        [index] = run_codecs([job(zarray("<u8", 8, {"id": "crc32c"}), index, encode=True)])
    return index + chunk if location == "start" else chunk + index


def shards():
    for location, has_checksum in itertools.product(("start", "end"), (False, True)):
        index_codecs = [BYTES, {"name": "crc32c"}][: 1 + has_checksum]
        codecs = [sharding([2, 2], [BYTES], location, index_codecs)]
        yield v3_array("int16", 7, [4, 4], codecs), shard_of(bytes(8), location, has_checksum)
    transpose = {"name": "transpose", "configuration": {"order": [1, 0]}}
    inner = sharding([1, 1], [transpose, BYTES], "end", [BYTES])
    nested = sharding([2, 2], [inner], "end", [BYTES])
    yield v3_array("int16", 7, [4, 4], [transpose, nested]), shard_of(shard_of(bytes(2)))
    whole = [sharding([2, 2], [BYTES], "end", [BYTES]), {"name": "numcodecs.zlib"}]
    yield v3_array("int16", 7, [4, 4], whole), nc.Zlib(0).encode(shard_of(bytes(8)))


def shard_seeds(_):
    return (encoded(array) + b"\n" + stored for array, stored in shards())


def parquet_seeds(work):
    scanned(work, "set.parq")
    yield from (each.read_bytes() for each in sorted(work.glob("set.parq/**/*.parq")))
    rows = {
        "path": ["a.nc", "a.nc", None, None, "b.nc"],
        "offset": [8, 16, 0, 0, 0],
        "size": [8, 8, 0, 0, 0],
        "raw": [None, None, b"abc", None, None],
    }
    frame = pd.DataFrame(rows)
    for version, dictionary, compression in itertools.product(
        ("1.0", "2.0"), (False, True), (None, "snappy")
    ):
        yield frame.to_parquet(
            data_page_version=version,
            use_dictionary=dictionary,
            compression=compression,
            store_schema=False,
            row_group_size=3,
        )


def codec_seeds(_):
    def seed(array, stored):
        return encoded(array) + b"\n" + bytes(nc.compat.ensure_bytes(stored))

    for codec in (
        nc.Zlib(1),
        nc.GZip(1),
        nc.Zstd(1),
        nc.LZ4(),
        nc.BZ2(1),
        nc.LZMA(preset=0),
        nc.LZMA(format=lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "dict_size": 4096}]),
        nc.Blosc(),
        nc.CRC32(),
        nc.Adler32(),
        nc.Fletcher32(),
        nc.Shuffle(4),
        nc.Delta("<i4", "<i2"),
        nc.AsType("<i2", "<i4"),
        nc.FixedScaleOffset(1, 2, "<i4", "|u1"),
    ):
        yield seed(zarray("<i4", VALUES.size, codec), codec.encode(VALUES))
    quantize = nc.Quantize(1, "<f4", "<f2")
    yield seed(zarray("<f4", VALUES.size, quantize), quantize.encode(VALUES.astype("<f4")))
    yield seed(zarray("|b1", VALUES.size, nc.PackBits()), nc.PackBits().encode(VALUES > 5))
    for codec in (nc.VLenUTF8(), nc.JSON()):
        yield seed(zarray("|O", 2, codec), codec.encode(np.array(["a", "bc"], object)))
    record = {"id": "record_member", "member": "b", "dtype": [["a", "<i2"], ["b", "<i4"]]}
    yield seed(zarray("<i4", 2, record), bytes(12))
    heap = {"id": "fill_hdf_strings", "dtype": "S16", "id_map": {"a" * 16: "b"}}
    yield seed(zarray("|O", 1, heap), b"a" * 16)
    yield seed(zarray("|u1", 2, {"id": "imagecodecs_snappy"}), b"\x02\x04ab")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(zipfile.ZipInfo("a"), VALUES.tobytes(), zipfile.ZIP_DEFLATED)
    yield seed(zarray("<i4", VALUES.size, {"id": "deflate"}), archive.getvalue())
    for codec in HDF5_CODECS:
        array = zarray("<i4", VALUES.size, codec)
        [stored] = run_codecs([job(array, VALUES.tobytes(), encode=True)])
        yield seed(array, stored)


def classic_seeds(work):
    for kind in ("CLASSIC", "64BIT_OFFSET", "64BIT_DATA"):
        yield write_days(work / "days.nc", 0, 2, f"NETCDF3_{kind}", 2).read_bytes()


def tree_seeds(work):
    """Trees of one level and of two, whose first chunk skipped its filters."""
    for rows in (4, 70):
        with h5py.File(work / "a.h5", "w", libver="earliest") as file:
            array = file.create_dataset(
                "v", (70, 5), "<i4", chunks=(2, 3), shuffle=True, compression=1
            )
            array.id.write_direct_chunk((0, 0), VALUES[:6].tobytes(), filter_mask=3)
            array[2:rows] = 1
        yield (work / "a.h5").read_bytes()


def dmrpp_seeds(work):
    """The granule is HDF4, since the sandbox runs no helper for HDF5."""
    plain = bytes(range(16))
    packed = zlib.compress(plain)
    elements = [(702, 42, 16), (20, 58, 8), (20, 66, len(packed) - 8)]
    granule = b"\x0e\x03\x13\x01" + struct.pack(">HI", 3, 0)
    granule += b"".join(struct.pack(">HHII", tag, 1, at + 4, size) for tag, at, size in elements)
    granule += plain + packed
    whole = '<chunk offset="46" nBytes="16" chunkPositionInArray="[0]"/>'
    blocks = f'<block offset="62" nBytes="8"/><block offset="70" nBytes="{len(packed) - 8}"/>'
    encoded = base64.b64encode(packed).decode()
    bodies = [
        '<Dimension name="x" size="8"/><Group name="g"><Float32 name="v"><Dim name="/x"/>'
        '<Attribute name="_FillValue" type="Float32"><Value>1.5</Value></Attribute>'
        '<chunks fillValue="1.5" byteOrder="BE"><chunkDimensionSizes>4</chunkDimensionSizes>'
        f'{whole}</chunks></Float32></Group><Attribute name="DODS_EXTRA" type="Container">'
        '<Attribute name="Unlimited_Dimension" type="String"><Value>x</Value></Attribute>'
        '</Attribute><Attribute name="a" type="Container"><Attribute name="b" type="String">'
        r"<Value>\303\251</Value><Value/></Attribute></Attribute>",
        '<Int16 name="v"><Dim size="8"/><chunks compressionType="shuffle deflate" deflateLevel="4">'
        f"{blocks}</chunks></Int16>",
        '<Int32 name="v"><Dim size="4"/><chunks compressionType="deflate">'
        '<chunk offset="46" nBytes="16" fm="1" href="data/a"/></chunks></Int32>',
        '<Structure name="s"><Int16 name="a"/><Byte name="b"><Dim size="2"/></Byte><Dim size="2"/>'
        f'<chunks structOffset="4 8" fillValue="1 2">{whole}</chunks></Structure>'
        '<Structure name="t"><Int32 name="a"/><String name="b"/>'
        "<specialstructuredata>AQAAAFlRPT07</specialstructuredata></Structure>",
        f'<String name="a"><Dim size="3"/><vlsa><v c="2">a</v><v s="16">{encoded}</v></vlsa>'
        f'</String><String name="b"><Dim size="4"/><chunks fillValue="a">{whole}</chunks>'
        '<FixedLengthStringArray string_length="4"/></String>'
        '<String name="c"><compact>YWI=</compact></String>',
        '<Enumeration name="e" basetype="Byte"><EnumConst name="a" value="0"/></Enumeration>'
        '<Enum name="v" enum="/e"><compact>AA==</compact></Enum>'
        f'<Float64 name="w"><Dim size="2"/><missingdata>{encoded}</missingdata></Float64>',
    ]
    return (dmrpp.document(body).encode() + b"\n@@a\n" + granule for body in bodies)


def grib_seeds(work):
    small = {"shape": (4, 6), "holes": True}
    packings = ["simple", "complex_spatial_differencing", "ccsds", "jpeg", "ieee"]
    messages = [grib.message(**small, packingType=f"grid_{name}") for name in packings]
    parts = grib.sections(messages[0])
    second = [parts[4], parts[5], b"\0\0\0\6\6\xfe", parts[7]]
    messages.append(grib.from_sections(*parts.values(), *second))
    messages.append(grib.message("regular_ll_sfc_grib1", **small) + bytes(20))
    yield from messages
    for index, name in ("idx", "file.grib2.idx"), ("index", "file.index"):
        path = grib.write(work / "file.grib2", [*messages, grib.message(shape=(91, 100))], index)
        yield bundle(path.read_bytes(), {name: (work / name).read_bytes()})


def link_seeds(work):
    files = scanned(work, "set.json")
    options = [["overlap", "last"], ["allow-gaps", ""], ["attr", "rain:a=1"], ["drop", "code"]]
    yield bundle({"sources": ["./[0-9].nc"], "options": options}, files)
    yield bundle({"sources": ["0.nc", "0.nc"], "options": [["join", "member=a,b"]]}, files)
    ncref("link", work / "0.nc", "-o", work / "link.nc")
    yield bundle((work / "link.nc").read_bytes(), files)


def settings_seeds(_):
    yield b"NCREF.CACHE_DEFAULT=1.5 GiB\nNCREF.THREADS = 3\r\n# note\nNCREF.STRICT=on\n"
    yield b"\xef\xbb\xbfNCREF.REMAP=/old=/new,=s3://b\nNCREF.READAHEAD=file\n"
    yield b"[https://example.org/a]HTTP.SSL.CAINFO=a\n[https://u@[::1]:8080]HTTP.SSL.CAINFO=b\n"


def icechunk_seeds(work):
    """FlatBuffers' package is among Debian's."""
    run("/usr/bin/python3", "-Bm", "fuzz.repositories", work, cwd=paths.SOURCE / "nc_test")
    for folder in sorted(work.iterdir()):
        yield bundle(folder.name[1:].encode(), files_in(folder))


def text_seeds(work):
    scanned(work, "set.json")
    attributes = json.loads((work / "set.json").read_text())["refs"][".zattrs"]
    attributes = json.loads(attributes) if isinstance(attributes, str) else attributes
    texts = [
        "url\nhttps://user:word@example.org:443/a%20b/c.nc?X-Amz-Signature=1&b=2#mode=zarr",
        "url\nabfs://box@account.example.org/a?sv=1&sig=2",
        "url\n../b/c.nc",
        "url\nhttp://[::1]:80/a",
        "reply\nHTTP/1.1 206 Partial Content\nContent-Range: bytes 0-3/9\nContent-Length: 4\n"
        'ETag: "a"\nLast-Modified: Sat, 01 Jan 2000 00:00:00 GMT\nContent-Encoding: gzip\n'
        "Content-Type: text/html\nx-amz-bucket-region: a\n\n",
        "reply\nHTTP/1.1 404 Not Found\n\n<Error><Code>NoSuchKey</Code><Region>a</Region></Error>",
        'netrc\n# a\nmachine example.org login a password "b\\" c"\nmacdef m\nx\n\ndefault login d',
        "aws\n[default]\nregion=a\nservices=s\naws_access_key_id=b\naws_secret_access_key=c\n"
        '[services s]\ns3 =\n  endpoint_url = http://example.org\n[profile "p"]\nrole_arn=r\n',
        "time\ndays since 2000-01-01\nhours since 1990-1-1 6:30:00.5 -03:00\n"
        "noleap\n2024-01-31_06:00:00",
        "time\nmonths since 1-1-1T00:00Z\nseconds since 1582-10-15\n360_day",
        *(f"fingerprint\n{line}" for line in attributes["_ncref_targets"].values()),
    ]
    return (each.encode() for each in texts)


MAKERS = (
    json_seeds,
    zarr_seeds,
    shard_seeds,
    parquet_seeds,
    codec_seeds,
    classic_seeds,
    tree_seeds,
    dmrpp_seeds,
    grib_seeds,
    icechunk_seeds,
    link_seeds,
    settings_seeds,
    text_seeds,
)


def write_seeds(folder):
    for make in MAKERS:
        target = folder / make.__name__.removesuffix("_seeds")
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as work:
            for number, seed in enumerate(make(Path(work).resolve())):
                (target / str(number)).write_bytes(seed)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))

"""The codecs against numcodecs, and against what HDF5 stores."""

import bz2
import gzip
import io
import itertools
import lzma
import zipfile

import h5py
import numcodecs as nc
import numpy as np
import pytest

from support.codecs import job, run_codecs, zarray
from support.commands import run

COUNTS = [1, 7, 31, 32, 33, 1000, 70001]
RAW_LZMA = [{"id": lzma.FILTER_DELTA, "dist": 4}, {"id": lzma.FILTER_LZMA2, "preset": 1}]
TWO_WAY = [
    [nc.Zlib(4)],
    [nc.GZip(1)],
    [nc.Zstd(3)],
    [nc.LZ4()],
    [nc.BZ2(1)],
    [nc.Blosc("lz4", 5, nc.Blosc.SHUFFLE)],
    [nc.Blosc("zstd", 3, nc.Blosc.BITSHUFFLE)],
    [nc.CRC32()],
    [nc.Adler32()],
    [nc.Shuffle(4), nc.Zlib(1), nc.CRC32()],
    [nc.Adler32(), nc.Shuffle(4), nc.CRC32(), nc.Zstd(1)],
    [nc.LZ4(), nc.Zlib(1), nc.BZ2(1), nc.GZip(1)],
]
READ_ONLY = [
    [nc.LZMA(preset=1)],
    [nc.LZMA(format=lzma.FORMAT_ALONE, preset=1)],
    [nc.LZMA(format=lzma.FORMAT_RAW, filters=RAW_LZMA)],
    [nc.CRC32(), nc.Zlib(0), nc.LZMA(preset=0)],
]


def name_of(chain):
    return "+".join(codec.codec_id for codec in chain)


def field(count, dtype="<f4"):
    noise = np.random.default_rng(count).normal(size=count)
    return (50 + 40 * np.sin(np.arange(count) / 50) + noise).round(1).astype(dtype)


def encode(chain, data):
    for codec in chain:
        data = codec.encode(data)
    return nc.compat.ensure_bytes(data)


def decode(chain, data):
    for codec in reversed(chain):
        data = codec.decode(data)
    return nc.compat.ensure_bytes(data)


def vlen(strings):
    return bytes(nc.VLenUTF8().encode(np.array(strings, object)))


@pytest.mark.parametrize("chain", TWO_WAY + READ_ONLY, ids=name_of)
def test_decodes_what_numcodecs_encodes(chain):
    chunks = [field(count) for count in COUNTS] + [np.zeros(70000, "<f4")]
    jobs = [job(zarray("<f4", each.size, *chain), encode(chain, each)) for each in chunks]
    assert run_codecs(jobs) == [each.tobytes() for each in chunks]


@pytest.mark.parametrize("chain", TWO_WAY, ids=name_of)
def test_numcodecs_decodes_what_ncref_encodes(chain):
    chunks = [field(count).tobytes() for count in COUNTS] + [np.random.default_rng(0).bytes(4000)]
    jobs = [job(zarray("<f4", len(each) // 4, *chain), each, encode=True) for each in chunks]
    assert [decode(chain, each) for each in run_codecs(jobs)] == chunks


@pytest.mark.parametrize("chain", TWO_WAY + READ_ONLY, ids=name_of)
def test_a_chunk_of_another_size_or_cut_short_is_an_error(chain):
    stored = encode(chain, field(1000))
    jobs = [job(zarray("<f4", count, *chain), stored) for count in (1, 999, 1001)]
    jobs += [job(zarray("<f4", 1000, *chain), stored[:end]) for end in (0, 3, 17, 300, -1)]
    assert [type(each) for each in run_codecs(jobs)] == [str] * len(jobs)


@pytest.mark.parametrize("codec", [nc.Zlib(1), nc.GZip(1), nc.CRC32(), nc.Adler32()], ids=str)
def test_a_changed_byte_is_an_error(codec):
    stored = bytearray(encode([codec], field(1000)))
    stored[len(stored) // 2] ^= 1
    [message] = run_codecs([job(zarray("<f4", 1000, codec), stored)])
    assert message.startswith(codec.codec_id + ": ")


@pytest.mark.parametrize("portable", [False, True])
def test_shuffle_of_every_width(portable):
    jobs, expected = [], []
    for width, count in itertools.product([1, 2, 3, 4, 8, 16], [1, 31, 32, 33, 95, 1027]):
        plain = np.random.default_rng(count).bytes(width * count)
        shuffled = encode([nc.Shuffle(width)], plain)
        array = zarray(f"|V{width}", count, nc.Shuffle(width))
        jobs += [job(array, shuffled, portable=portable)]
        jobs += [job(array, plain, portable=portable, encode=True)]
        expected += [plain, shuffled]
    assert run_codecs(jobs) == expected


@pytest.mark.parametrize("portable", [False, True])
def test_byte_order(portable):
    jobs, expected = [], []
    for dtype, count in itertools.product(["i2", "f4", "u8"], [1, 3, 4, 17, 1000]):
        swap = {"id": "bytes", "endian": "big"}
        array = zarray("<" + dtype, count, swap)
        jobs.append(job(array, field(count, ">" + dtype).tobytes(), portable=portable))
        expected.append(field(count, "<" + dtype).tobytes())
    assert run_codecs(jobs) == expected


def numeric_filters():
    for dtype, astype in [("<i4", "<i4"), ("<i8", "|i1"), (">u2", ">u2"), ("|u1", "|u1")]:
        yield dtype, nc.Delta(dtype, astype)
    for dtype, astype in [("<f4", "<f4"), ("<f8", "<f4"), (">f8", ">f8"), ("<f2", "<f2")]:
        yield dtype, nc.Delta(dtype, astype)
        yield dtype, nc.Quantize(1, dtype, astype)
    for dtype, astype in [("<f8", "|u1"), ("<f4", ">i2"), ("<f8", "<f4"), ("<i4", "<i2")]:
        yield dtype, nc.FixedScaleOffset(1.3, 2.7, dtype, astype)
    types = ["|i1", "<u2", ">i4", "<u8", "<f2", ">f4", "<f8"]
    for dtype, astype in itertools.product(types, types):
        yield dtype, nc.AsType(astype, dtype)
    yield "<f4", nc.BitRound(5)
    yield "|b1", nc.PackBits()


def test_numeric_filters_give_the_bits_that_numcodecs_gives():
    for_each = list(itertools.product(numeric_filters(), [1, 1203]))
    jobs, expected = [], []
    for (dtype, codec), count in for_each:
        values = field(count) > 50 if dtype == "|b1" else field(count, dtype)
        stored = codec.encode(values)
        jobs.append(job(zarray(dtype, count, codec), encode([], stored)))
        expected.append(decode([codec], stored))
    for case, got, wanted in zip(for_each, run_codecs(jobs), expected, strict=True):
        assert got == wanted, case


def test_every_half_float_widens_and_rounds_as_in_numpy():
    halves = np.arange(65536, dtype="<u2").view("<f2")
    halves = halves[~np.isnan(halves)]
    finite = np.sort(halves[np.isfinite(halves)].astype("<f8"))
    ties = np.append((finite[1:] + finite[:-1]) / 2, [65519.9, 65520, -1e9])
    with np.errstate(over="ignore"):
        expected = [halves.astype("<f4").tobytes(), ties.astype("<f2").tobytes()]
    assert expected == run_codecs(
        [
            job(zarray("<f4", halves.size, nc.AsType("<f2", "<f4")), halves.tobytes()),
            job(zarray("<f2", ties.size, nc.AsType("<f8", "<f2")), ties.tobytes()),
        ]
    )


def test_streams_of_several_parts_or_without_a_size():
    data = field(50000).tobytes()
    halves = data[:1001], data[1001:]
    stored = {
        "gzip": b"".join(map(gzip.compress, halves)),
        "bz2": b"".join(map(bz2.compress, halves)),
        "lzma": b"".join(map(lzma.compress, halves)),
        "zstd": b"".join(run("zstd", input=each, text=False).stdout for each in halves),
    }
    jobs = [job(zarray("<f4", 50000, {"id": name}), each) for name, each in stored.items()]
    assert run_codecs(jobs) == [data] * len(jobs)


@pytest.mark.parametrize("codec", [nc.Zlib(1), nc.Zstd(1), nc.BZ2(1), nc.LZMA(preset=0)], ids=str)
def test_strings(codec):
    strings = ["", "é\0x", "a" * 300000, "last"]
    stored = encode([codec], vlen(strings))
    good, miscounted, cut = run_codecs(
        [
            job(zarray("|O", 4, nc.VLenUTF8(), codec), stored),
            job(zarray("|O", 5, nc.VLenUTF8(), codec), stored),
            job(zarray("|O", 4, nc.VLenUTF8(), codec), encode([codec], vlen(strings)[:-1])),
        ]
    )
    assert good == vlen(strings)
    assert "5 strings" in miscounted
    assert "lengths" in cut


def test_lzf_has_the_size_in_front_by_default_as_in_imagecodecs():
    literal_run = b"\3abcd"
    jobs = [
        job(zarray("|u1", 4, {"id": "imagecodecs_lzf"}), b"\4\0\0\0" + literal_run),
        job(zarray("|u1", 4, {"id": "imagecodecs_lzf", "header": False}), literal_run),
    ]
    assert run_codecs(jobs) == [b"abcd"] * 2


def test_json2():
    table = np.array([["a", "ü\0"], [None, 'q"']], object)
    assert run_codecs(
        [
            job(zarray("|O", 4, {"id": "json2"}), nc.JSON().encode(table)),
            job(zarray("|O", 1, {"id": "json2"}), b'["one","|O",[]]'),
            job(zarray("|O", 1, {"id": "json2"}), b'[["x",1.50],"|O",[1]]'),
        ]
    ) == [vlen(["a", "ü\0", "", 'q"']), vlen(["one"]), vlen(['["x",1.50]'])]


def test_kerchunks_fill_hdf_strings():
    ids = [b"\3\0\0\0\x60\x08\0\0\0\0\0\0" + bytes([index, 0, 0, 0]) for index in (1, 2)]
    names = [each.rstrip(b"\0").decode() for each in ids]
    id_maps = [dict(zip(names, ["one", "twö"], strict=True)), "same", None, {names[0]: "one"}]
    codecs = [{"id": "fill_hdf_strings", "dtype": "S16", "id_map": each} for each in id_maps]
    *decoded, message = run_codecs([job(zarray("|O", 2, each), b"".join(ids)) for each in codecs])
    assert decoded == [vlen(["one", "twö"]), vlen(["same"] * 2), vlen([""] * 2)]
    assert "lacks one of the chunk's ids" in message


def test_kerchunks_zip_member_and_record_member():
    records = np.rec.fromarrays([field(9, "|i1"), field(9, ">f8")], names="a,b")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("records", records.tobytes())
    member = {"id": "record_member", "member": "b", "dtype": records.dtype.descr}
    array = zarray(">f8", 9, member, {"id": "deflate"})
    assert run_codecs([job(array, archive.getvalue())]) == [records.b.tobytes()]


@pytest.mark.parametrize(
    ("dtype", "count", "codec", "message"),
    [
        ("|O", 1, {"id": "pickle"}, '"pickle" is refused'),
        ("<f4", 1, {"id": "numcodecs.zfpy"}, '"numcodecs.zfpy" is not supported'),
        ("<f16", 1, {"id": "zlib"}, '"<f16" is not supported'),
        ("<f4", 1, {"id": "shuffle", "elementsize": 0}, '"elementsize" must be'),
        ("<f4", 1, {"id": "delta"}, '"dtype" is missing'),
        ("<f4", 1, {"id": "vlen-utf8"}, "array of strings"),
        (f"<U{2**24 + 1}", 1, {"id": "zlib"}, "limit of 64 MiB"),
        ("<f8", 2**40, {"id": "zlib"}, "limit of 16 GiB"),
    ],
)
def test_refusals_name_their_cause(dtype, count, codec, message):
    assert message in run_codecs([job(zarray(dtype, count, codec), b"")])[0]


@pytest.mark.parametrize("portable", [False, True])
def test_fletcher32_equals_hdf5s(portable, tmp_path):
    rng = np.random.default_rng(1)
    chunks = [rng.bytes(size) for size in (1, 2, 31, 32, 33, 8191, 8192, 50001)]
    chunks += [b"\0" * 100, b"\xff" * 2, b"\xff" * 40000]
    jobs, expected = [], []
    with h5py.File(tmp_path / "sums.h5", "w") as file:
        for number, chunk in enumerate(chunks):
            data = np.frombuffer(chunk, "u1")
            dataset = file.create_dataset(
                str(number), data=data, chunks=data.shape, fletcher32=True
            )
            expected.append(dataset.id.read_direct_chunk((0,))[1])
            array = zarray("|u1", data.size, {"id": "fletcher32"})
            jobs.append(job(array, chunk, encode=True, portable=portable))
    assert run_codecs(jobs) == expected

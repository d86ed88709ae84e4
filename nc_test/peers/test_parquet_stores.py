"""Parquet reference stores as fsspec, fastparquet and pyarrow write them."""

import json
import sys

import netCDF4
import numcodecs
import numpy as np
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from fastparquet.cencoding import NumpyIO, ThriftObject
from fsspec.implementations.reference import LazyReferenceMapper, ReferenceFileSystem

from support import paths
from support.commands import ncref, with_driver
from support.reading import read_all, read_one

LENIENT = {"NCREF_STRICT": "off"}
FILL = -1


def zarray(count):
    """Of chunks that are one number each."""
    metadata = {"shape": [count], "chunks": [1], "dtype": "<i4", "fill_value": FILL}
    return {**metadata, "zarr_format": 2, "order": "C", "filters": None, "compressor": None}


def write_zmetadata(store, count, record_size):
    (store / "v").mkdir(parents=True)
    metadata = {"v/.zarray": zarray(count), "v/.zattrs": {"_ARRAY_DIMENSIONS": ["x"]}}
    (store / ".zmetadata").write_text(
        json.dumps({"metadata": metadata, "record_size": record_size})
    )


def mixed_refs(folder, count):
    """Ranges in several files, whole objects, inline chunks and holes; and their values."""
    rng = np.random.default_rng(count)
    values = np.arange(count, dtype="<i4") * 3
    (folder / "whole").write_bytes(np.int32(77).tobytes())
    for number in range(5):
        (folder / f"dätä {number}.bin").write_bytes(values.tobytes())
    refs = []
    for chunk, kind in enumerate(rng.choice(4, count, p=[0.7, 0.1, 0.1, 0.1])):
        target = f"dätä {chunk // 7 % 5}.bin"
        refs.append([[target, 4 * chunk, 4], ["whole"], values[chunk].tobytes(), None][kind])
        values[chunk] = [values[chunk], 77, values[chunk], FILL][kind]
    return refs, values


@pytest.mark.parametrize("engine", ["fastparquet", "pyarrow"])
def test_fsspec(engine, tmp_path, server):
    refs, values = mixed_refs(tmp_path, 450)
    refs[100:200] = [None] * 100
    values[100:200] = FILL
    mapper = LazyReferenceMapper.create(str(tmp_path / "s.parq"), record_size=100, engine=engine)
    with pandas.option_context("future.infer_string", False):
        mapper["g/v/.zarray"] = json.dumps(zarray(450))
        for chunk, ref in enumerate(refs):
            if ref:
                mapper[f"g/v/{chunk}"] = ref
        mapper.flush()
    assert not (tmp_path / "s.parq/g/v/refs.1.parq").exists()
    names = tmp_path / "s.parq", server.url("s.parq/")
    results, complaints = read_all(*names)
    assert all(isinstance(each["g/v"].values, Exception) for each in results)
    assert complaints.count("refs.1.parq is missing") == complaints.count("STRICT=off") == 2
    results, complaints = read_all(*names, env=LENIENT)
    assert complaints == ""
    assert [each["g/v"].values.tolist() for each in results] == [values.tolist()] * 2


def table_of(refs, integer="int64"):
    ranges = [[*ref, 0, 0] if isinstance(ref, list) else [None, 0, 0] for ref in refs]
    return pyarrow.table(
        {
            "extra": [{"path": 1, "more": [2.0]}] * len(refs),
            "raw": [ref if isinstance(ref, bytes) else None for ref in refs],
            "size": pyarrow.array([each[2] for each in ranges], integer),
            "offset": pyarrow.array([each[1] for each in ranges], integer),
            "path": [each[0] for each in ranges],
        }
    )


def test_files_rewritten_with_other_options(tmp_path):
    options = [
        {"compression": "snappy"},
        {"compression": "gzip", "use_dictionary": False},
        {"compression": "none", "row_group_size": 333},
        {"compression": "zstd", "data_page_version": "2.0", "data_page_size": 99},
        {"data_page_version": "2.0", "use_dictionary": False, "write_page_checksum": True},
        {"dictionary_pagesize_limit": 64, "write_batch_size": 50, "version": "1.0"},
    ]
    refs, values = mixed_refs(tmp_path, 1000 * len(options))
    write_zmetadata(tmp_path / "s", len(refs), 1000)
    values[-10:] = FILL  # the last file is short
    for number, option in enumerate(options):
        table = table_of(refs[:-10][1000 * number :][:1000], ["int64", "int32"][number % 2])
        pyarrow.parquet.write_table(table, tmp_path / f"s/v/refs.{number}.parq", **option)
    assert read_one(tmp_path / "s")["v"].values.tolist() == values.tolist()


@pytest.mark.parametrize("compression", ["snappy", "gzip", "zstd"])
def test_a_page_that_compresses_as_far_as_its_format_can(tmp_path, compression):
    write_zmetadata(tmp_path / "s", 1, 1)
    metadata = json.loads((tmp_path / "s/.zmetadata").read_text())
    metadata["metadata"]["v/.zarray"] |= {"shape": [5_000_000], "chunks": [5_000_000]}
    (tmp_path / "s/.zmetadata").write_text(json.dumps(metadata))
    table = table_of([bytes(20_000_000)])
    pyarrow.parquet.write_table(table, tmp_path / "s/v/refs.0.parq", compression=compression)
    assert not read_one(tmp_path / "s")["v"].values.any()


def test_a_page_that_claims_more_than_it_can_hold_is_an_error(tmp_path):
    write_zmetadata(tmp_path / "s", 10_000, 10_000)
    partition = paths.SOURCE / "nc_test/fuzz/inputs/parquet/huge-page-size"
    (tmp_path / "s/v/refs.0.parq").symlink_to(partition)
    assert "cannot hold" in read_all(tmp_path / "s")[1]


def add_repetition_levels(path, levels):
    """To the one v2 page of the last column."""
    stored = path.read_bytes()
    footer_start = len(stored) - 8 - int.from_bytes(stored[-8:-4], "little")
    footer = ThriftObject.from_buffer(stored[footer_start:-8], "FileMetaData")
    column = footer.row_groups[0].columns[-1].meta_data
    start = column.data_page_offset
    page = NumpyIO(np.frombuffer(stored[start : start + column.total_compressed_size], "u1"))
    header = ThriftObject.from_buffer(page, "PageHeader")
    header.data_page_header_v2.repetition_levels_byte_length = len(levels)
    header.compressed_page_size += len(levels)
    header.uncompressed_page_size += len(levels)
    body = stored[start + page.tell() : start + column.total_compressed_size]
    changed = bytes(header.to_bytes()) + levels + body
    column.total_compressed_size = len(changed)
    tail = bytes(footer.to_bytes())
    path.write_bytes(stored[:start] + changed + tail + len(tail).to_bytes(4, "little") + b"PAR1")


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_a_flat_column_with_repetition_levels(tmp_path, compression):
    refs, values = mixed_refs(tmp_path, 50)
    write_zmetadata(tmp_path / "s", 50, 50)
    table, path = table_of(refs), tmp_path / "s/v/refs.0.parq"
    options = {"data_page_version": "2.0", "use_dictionary": False, "compression": compression}
    pyarrow.parquet.write_table(table, path, **options)
    add_repetition_levels(path, bytes([50 << 1]))  # one run of 50 levels, each of no bits
    assert pyarrow.parquet.read_table(path)["path"] == table["path"]
    assert read_one(tmp_path / "s")["v"].values.tolist() == values.tolist()


def test_damaged_and_foreign_partitions_are_errors(tmp_path):
    table = table_of(mixed_refs(tmp_path, 50)[0])
    delta = {"use_dictionary": False, "column_encoding": {"size": "DELTA_BINARY_PACKED"}}
    cases = {
        "cut short": (table, {}),
        "none of zstd, snappy and gzip": (table, {"compression": "brotli"}),
        "neither plain nor a dictionary": (table, delta),
        "record_size is 50": (pyarrow.concat_tables([table, table]), {}),
        'no column "path"': (table.select(["extra"]), {}),
        "negative": (table_of([["whole", -4, 4]]), {}),
        "not integers": (table_of([["whole", 0, 4]], "float64"), {}),
    }
    stores = [tmp_path / f"s{number}" for number in range(len(cases))]
    for store, (content, options) in zip(stores, cases.values(), strict=True):
        write_zmetadata(store, 50, 50)
        pyarrow.parquet.write_table(content, store / "v/refs.0.parq", **options)
    cut = stores[0] / "v/refs.0.parq"
    cut.write_bytes(cut.read_bytes()[:-9])
    results, complaints = read_all(*stores)
    for message, store, variables in zip(cases, stores, results, strict=True):
        assert isinstance(variables["v"].values, Exception)
        [line] = {line for line in complaints.splitlines() if f"{store}:" in line}
        assert "v/refs.0.parq: " in line
        assert message in line


def test_one_chunk_of_ten_million_costs_one_partition(tmp_path, server):
    rows = 100_000
    write_zmetadata(tmp_path / "big.parq", 100 * rows, rows)
    (tmp_path / "data").write_bytes(np.arange(rows, dtype="<i4").tobytes())
    table = pyarrow.table(
        {"path": ["data"] * rows, "offset": np.arange(rows) * 4, "size": [4] * rows}
    )
    pyarrow.parquet.write_table(table, tmp_path / "partition", compression="zstd")
    for number in range(100):
        (tmp_path / f"big.parq/v/refs.{number}.parq").symlink_to(tmp_path / "partition")
    program = """
import sys, netCDF4
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before = peak()
print(netCDF4.Dataset(sys.argv[1])["v"][7654321], peak() - before)
"""
    printed = with_driver(sys.executable, "-c", program, server.url("big.parq")).stdout
    value, kilobytes = map(int, printed.split())
    assert value == 54321
    assert [each.path for each in server.requests if "refs." in each.path] == [
        "/big.parq/v/refs.76.parq"
    ]
    assert paths.SANITIZERS or kilobytes < 50_000


@pytest.mark.parametrize("compressor", [None, {"id": "zstd", "level": 1}])
@pytest.mark.parametrize("kind", ["range", "object"])
def test_absent_chunks_with_a_null_fill_read_as_in_json(tmp_path, kind, compressor):
    chunk = np.int32(5).tobytes()
    chunk = numcodecs.get_codec(compressor).encode(chunk) if compressor else chunk
    (tmp_path / "data").write_bytes(chunk)
    ref = [str(tmp_path / "data"), *([0, len(chunk)] if kind == "range" else [])]
    metadata = {
        "v/.zarray": zarray(4) | {"fill_value": None, "compressor": compressor},
        "v/.zattrs": {"_ARRAY_DIMENSIONS": ["x"]},
    }
    metadata |= {key.replace("v/", "unwritten/"): value for key, value in metadata.items()}
    (tmp_path / "s.json").write_text(json.dumps(metadata | {"v/3": ref}))
    store = tmp_path / "s.parq"
    (store / "v").mkdir(parents=True)
    (store / ".zmetadata").write_text(json.dumps({"metadata": metadata, "record_size": 2}))
    pyarrow.parquet.write_table(table_of([None, ref]), store / "v/refs.1.parq")
    ncref("scan", store, "-o", tmp_path / "again.json", env=LENIENT)
    ncref("copy", store, tmp_path / "copy.zarr", env=LENIENT)
    absent = netCDF4.default_fillvals["i4"] if kind == "range" else 0
    names = ["s.json", "s.parq", "again.json", "copy.zarr"]
    results, _ = read_all(*(tmp_path / name for name in names), env=LENIENT)
    assert [each["v"].values.tolist() for each in results] == [[absent] * 3 + [5]] * len(names)
    assert [each["unwritten"].values.tolist() for each in results] == [[absent] * 4] * len(names)


@pytest.mark.parametrize("cache", [{}, {"NCREF_CACHE_TOTAL": "1k"}])
@pytest.mark.parametrize("kind", ["range", "object", "lost"])
def test_another_array_tells_what_absent_chunks_read_as(tmp_path, server, kind, cache):
    (tmp_path / "data").write_bytes(np.int32(5).tobytes())
    inline = np.int32(9).tobytes()
    ref = ["data"] if kind == "object" else ["data", 0, 4]
    partitions = {
        "full": [[inline, inline]],
        "unwritten": [None],
        "gappy": [None, [inline, inline]],
        "holes": [[inline, None], [None, inline]],
        "late": [[inline, inline], None if kind == "lost" else [None, ref]],
    }
    store = tmp_path / "s.parq"
    metadata = {}
    for name, tables in partitions.items():
        metadata[f"{name}/.zarray"] = zarray(2 * len(tables)) | {"fill_value": None}
        (store / name).mkdir(parents=True)
        for number, refs in enumerate(tables):
            if refs:
                pyarrow.parquet.write_table(table_of(refs), store / name / f"refs.{number}.parq")
    (store / ".zmetadata").write_text(json.dumps({"metadata": metadata, "record_size": 2}))

    with_driver("ncdump", "-v", "full", server.url(store), env={"NCREF_READAHEAD": "off"})
    fetched = [each.path for each in server.requests if "refs." in each.path]
    assert fetched == ["/s.parq/full/refs.0.parq"]

    results, complaints = read_all(store, server.url(store), env=cache)
    absent = netCDF4.default_fillvals["i4"] if kind == "range" else 0
    for variables in results:
        if kind == "lost":
            assert isinstance(variables["holes"].values, Exception)
            assert "variable holes, chunk" in complaints and "refs.1.parq is missing" in complaints
        else:
            assert variables["holes"].values.tolist() == [9, absent, absent, 9]
            assert variables["unwritten"].values.tolist() == [absent] * 2


def one_partition(folder, refs, **options):
    write_zmetadata(folder / "s", len(refs), len(refs))
    path = folder / "s/v/refs.0.parq"
    pyarrow.parquet.write_table(table_of(refs).drop(["extra"]), path, compression="none", **options)
    return path


def complaint_about(store):
    [variables], complaints = read_all(store)
    assert isinstance(variables["v"].values, Exception)
    return complaints


def test_inline_bytes_in_base64_read_as_in_fsspec(tmp_path):
    one_partition(tmp_path, [b"base64:BQAAAA==", b"base64:BQAAAA==", b"base"])
    mapper = LazyReferenceMapper(str(tmp_path / "s"), engine="pyarrow")
    files = ReferenceFileSystem(mapper, remote_protocol="file")
    expected = np.frombuffer(b"".join(files.cat_file(f"v/{i}") for i in range(3)), "<i4")
    assert read_one(tmp_path / "s")["v"].values.tolist() == expected.tolist()


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_page_that_fails_its_checksum_is_an_error(tmp_path, version):
    options = {"write_page_checksum": True, "write_statistics": False, "data_page_version": version}
    path = one_partition(tmp_path, [b"good"], **options)
    assert read_one(tmp_path / "s")["v"].values.tobytes() == b"good"
    path.write_bytes(path.read_bytes().replace(b"good", b"gold"))
    with pytest.raises(OSError, match="CRC"):
        pyarrow.parquet.read_table(path, page_checksum_verification=True)
    assert "checksum" in complaint_about(tmp_path / "s")


def replace_footer(path, change):
    stored = path.read_bytes()
    start = len(stored) - 8 - int.from_bytes(stored[-8:-4], "little")
    footer = change(stored[start:-8])
    path.write_bytes(stored[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1")


def test_a_field_of_a_later_parquet_is_passed_over(tmp_path):
    path = one_partition(tmp_path, [b"good"])
    uuid_field = bytes([13, 50 << 1]) + bytes(range(16))
    replace_footer(path, lambda footer: footer[:-1] + uuid_field + footer[-1:])
    assert read_one(tmp_path / "s")["v"].values.tobytes() == b"good"


def test_columns_in_another_file_are_not_taken_from_this_one(tmp_path):
    path = one_partition(tmp_path, [b"good"])
    metadata = pyarrow.parquet.read_metadata(path)
    metadata.set_file_path("other.parq")
    metadata.write_metadata_file(tmp_path / "summary")
    replace_footer(path, lambda _: (tmp_path / "summary").read_bytes()[4:-8])
    assert "other files" in complaint_about(tmp_path / "s")

"""The Parquet stores that ncref scan writes, read by fsspec and by ncref."""

import json

import fastparquet
import netCDF4
import numpy as np
import pandas
import pytest
import xarray
import zarr
from fsspec.implementations.reference import LazyReferenceMapper, ReferenceFileSystem

from support import sets
from support.commands import ncref, with_driver
from support.reading import read_all, read_one

pytestmark = pytest.mark.filterwarnings("ignore")

CHUNKS = 35000


def open_with_fsspec(store):
    return xarray.open_dataset(
        "reference://", engine="zarr", storage_options={"fo": str(store)}, consolidated=False
    )


@pytest.fixture
def source(tmp_path):
    with netCDF4.Dataset(tmp_path / "sõurce.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 500)
        file.createVariable("time", "f8", "time")[:] = np.arange(4)
        tas = file.createVariable("tas", "f4", ("time", "x"), zlib=True, fill_value=-1)
        tas[1:] = np.random.default_rng(0).normal(size=(3, 500))
        file.createVariable("name", str, "time")[:] = np.array(["a", "é", "b", "long"], object)
        file.createVariable("height", "f8")[...] = 2
    return tmp_path / "sõurce.nc"


def test_a_scanned_file(source, tmp_path):
    ncref("scan", source, "-o", tmp_path / "s.parq")
    xarray.testing.assert_equal(open_with_fsspec(tmp_path / "s.parq"), xarray.load_dataset(source))
    dumps = [
        with_driver("ncdump", "-n", "x", each).stdout for each in (source, tmp_path / "s.parq")
    ]
    assert dumps[0] == dumps[1]


@pytest.fixture
def written(tmp_path):
    """A store made from a JSON set with every kind of reference, and without partition 1."""
    values = np.arange(CHUNKS, dtype="<i4")
    refs = sets.array_refs("v", values[:1], ["x"], [1], tmp_path / "whole", fill=-1)
    refs["v/.zarray"] = json.dumps(json.loads(refs["v/.zarray"]) | {"shape": [CHUNKS]})
    for number in range(300):
        (tmp_path / f"{number}.bin").write_bytes(values[number::300].tobytes())
    for chunk in [*range(1, 10000, 3), *range(20000, CHUNKS - 5)]:
        refs[f"v/{chunk}"] = [str(tmp_path / f"{chunk % 300}.bin"), chunk // 300 * 4, 4]
    refs["v/0"] = [str(tmp_path / "whole")]
    refs["v/20001"] = sets.inline(values[20001].tobytes())
    ncref("scan", sets.write_set(tmp_path / "s.json", refs), "-o", tmp_path / "s.parq")
    return tmp_path / "s.parq", refs


@pytest.mark.parametrize("engine", ["fastparquet", "pyarrow"])
def test_fsspec_finds_every_reference(engine, written):
    store, refs = written
    mapper = LazyReferenceMapper(str(store), engine=engine)
    with pandas.option_context("future.infer_string", False):
        found = {f"v/{chunk}": mapper.get(f"v/{chunk}") for chunk in range(CHUNKS)}
    assert found.pop("v/20001") == np.int32(20001).tobytes()
    assert [type(each) for each in found["v/1"]] == [str, np.int64, np.int64]
    assert found == {key: refs.get(key) for key in found}


def test_it_goes_back_to_the_same_json(written, tmp_path):
    store, _ = written
    for name in store, tmp_path / "s.json":
        ncref("scan", name, "-o", f"{name}.json")
    from_parquet, from_json = (
        json.loads((tmp_path / f"s.{form}.json").read_text())["refs"] for form in ("parq", "json")
    )
    chunks = [key for key in from_json if "/.z" not in key and key.startswith("v/")]
    assert len(chunks) > 18000
    assert [from_parquet.get(key) for key in chunks] == [from_json[key] for key in chunks]
    assert from_parquet.keys() == from_json.keys()


def test_a_partition_that_was_never_written_is_fill(written):
    store, refs = written
    assert not (store / "v/refs.1.parq").exists()
    expected = [chunk if f"v/{chunk}" in refs else -1 for chunk in range(CHUNKS)]
    assert read_one(store)["v"].values.tolist() == expected


@pytest.mark.parametrize("fate", ["lost", "replaced"])
def test_a_lost_or_replaced_partition_is_an_error(fate, written):
    store, _ = written
    (store / "v/refs.2.parq").unlink()
    if fate == "replaced":
        (store / "v/refs.2.parq").symlink_to("refs.3.parq")
    [variables], complaints = read_all(store)
    assert isinstance(variables["v"].values, Exception)
    assert "v/refs.2.parq" in complaints


def test_it_replaces_a_store_but_nothing_else(written, source, tmp_path):
    store, _ = written
    (store / "v/notes.txt").write_text("mine")
    assert "not replaced" in ncref("scan", source, "-o", store, check=False).stderr
    (store / "v/notes.txt").unlink()
    ncref("scan", source, "-o", store)
    assert not (store / "v").exists()
    assert "tas" in read_one(store)
    assert not list(tmp_path.glob(".ncref*"))


def test_keys_with_slashes_become_keys_with_dots(tmp_path):
    root = zarr.open_group(tmp_path / "z", mode="w", zarr_format=2)
    values = np.arange(1.0, 13).reshape(3, 4)
    root.create_array(
        "v",
        data=values,
        chunks=(2, 2),
        chunk_key_encoding={"name": "v2", "separator": "/"},
        attributes={"_ARRAY_DIMENSIONS": ["y", "x"]},
    )
    ncref("scan", tmp_path / "z", "-o", tmp_path / "s.parq")
    np.testing.assert_array_equal(open_with_fsspec(tmp_path / "s.parq")["v"], values)


def test_inline_bytes_that_look_like_base64_stay_what_they_are(tmp_path):
    text = b"base64:BQAAAA==."
    refs = sets.array_refs("v", np.frombuffer(text, "u1"), ["x"], [16], tmp_path / "data")
    refs["v/0"] = sets.inline(text)
    store = tmp_path / "s.parq"
    ncref("scan", sets.write_set(tmp_path / "s.json", refs), "-o", store)
    assert ReferenceFileSystem(str(store), remote_protocol="file").cat_file("v/0") == text
    assert read_one(store)["v"].values.tobytes() == text


def test_the_footer_is_as_parquet_asks_of_writers(source, tmp_path):
    ncref("scan", source, "-o", tmp_path / "s.parq")
    footer = fastparquet.ParquetFile(str(tmp_path / "s.parq/tas/refs.0.parq")).fmd
    assert [each.file_offset for each in footer.row_groups[0].columns] == [0] * 4
    assert footer.schema[1].converted_type == 0 and footer.schema[1].logicalType.STRING is not None

"""Scanned sets against h5py with its plugins, and in xarray with fsspec."""

import h5py
import hdf5plugin
import numpy as np
import pytest
import xarray as xr

from support.archive import write_file
from support.commands import ncref, run
from support.reading import read_all
from support.scanning import assert_same_values, h5py_values, scan


def open_set(path, **options):
    storage = {"fo": str(path)}
    if path.suffix in (".gz", ".zst"):
        storage["target_options"] = {"compression": "infer"}
    backend = {"consolidated": False, "storage_options": storage}
    return xr.open_dataset("reference://", engine="zarr", backend_kwargs=backend, **options)


def assert_read_as_in_h5py(sources, folder):
    sets = [folder / f"{number}.json" for number in range(len(sources))]
    for source, refs in zip(sources, sets, strict=True):
        ncref("scan", source, "-o", refs)
    found, complaints = read_all(*sets)
    assert complaints == ""
    for source, variables in zip(sources, found, strict=True):
        assert_same_values(variables, h5py_values(source))


def test_the_hdf5_files_of_the_corpus(corpus, tmp_path):
    sources = [path for path in corpus.glob("data/*/*") if path.suffix in (".h5", ".hdf5")]
    assert len(sources) > 10
    assert_read_as_in_h5py(sources, tmp_path)


def test_filters_with_chunks_that_they_skipped(tmp_path):
    filters = {
        "szip": {"compression": "szip"},
        "lzf": {"compression": "lzf"},
        "bzip2": hdf5plugin.BZip2(),
        "lz4": hdf5plugin.LZ4(),
        "zstd": hdf5plugin.Zstd(),
        "blosc": hdf5plugin.Blosc("zstd"),
        **{f"bits_{name}": hdf5plugin.Bitshuffle(cname=name) for name in ("none", "lz4", "zstd")},
    }
    values = np.arange(3000, dtype="i4").reshape(3, 1000) // 50
    with h5py.File(tmp_path / "filters.h5", "w") as file:
        for name, options in filters.items():
            dataset = file.create_dataset(name, data=values, chunks=(1, 1000), **options)
            dataset.id.write_direct_chunk((1, 0), (-values[1]).tobytes(), filter_mask=1)
    assert_read_as_in_h5py([tmp_path / "filters.h5"], tmp_path)


@pytest.mark.parametrize(
    ("file_format", "name"),
    [("NETCDF4", "set.json"), ("NETCDF4", "set.json.gz"), ("NETCDF3_CLASSIC", "set.json")],
)
def test_xarray_sees_the_file(tmp_path, file_format, name):
    options = {"dtype": "i2", "attrs": {"scale_factor": 0.5}, "fill_value": 2, "bounds": True}
    source = write_file(tmp_path / "source.nc", range(3), file_format=file_format, **options)
    with xr.open_dataset(source) as expected:
        assert expected.tas.isnull().any()
        xr.testing.assert_identical(
            open_set(scan(source, tmp_path, "--checksums", name=name)), expected
        )


def test_xarray_sees_the_files_of_the_corpus(corpus, tmp_path):
    names = [
        "kerchunk/air.nc",
        "hidefix/coads_climatology.nc4",
        "hidefix/jan.nc4",
        "xarray/bears.nc",
    ]
    for number, name in enumerate(names):
        refs = scan(corpus / "data" / name, tmp_path, name=f"{number}.json")
        with xr.open_dataset(corpus / "data" / name, decode_times=False) as expected:
            xr.testing.assert_equal(open_set(refs, decode_times=False), expected)


def test_a_scalar_zero_and_an_unwritten_variable(tmp_path):
    cdl = """netcdf made { dimensions: x = 2; variables: double zero; int unwritten(x);
    string words(x); data: zero = 0; words = "a", "é"; }"""
    run("ncgen", "-4", "-o", tmp_path / "made.nc", input=cdl)
    found = open_set(scan(tmp_path / "made.nc", tmp_path))
    assert found.zero.item() == 0
    assert found.unwritten.isnull().all()
    assert found.words.values.tolist() == ["a", "é"]


def test_python_reads_a_compound_through_kerchunks_codec(tmp_path):
    records = np.array([(1, 0.5), (2, 1.5)], np.dtype([("n", "i1"), ("t", "f8")], align=True))
    with h5py.File(tmp_path / "records.h5", "w") as file:
        file.create_dataset("obs", data=records, compression="gzip")
    found = open_set(scan(tmp_path / "records.h5", tmp_path))
    assert (found.obs_n.values.tolist(), found.obs_t.values.tolist()) == ([1, 2], [0.5, 1.5])

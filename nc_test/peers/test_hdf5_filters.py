"""HDF5's filters against HDF5 itself, in both directions."""

import google_crc32c
import h5py
import hdf5plugin
import numpy as np
import pytest

from support.codecs import job, run_codecs, zarray


def checksum_first():
    """netCDF-C's order, in which shuffle meets four bytes more than whole elements."""
    plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plist.set_fletcher32()
    plist.set_shuffle()
    plist.set_deflate(1)
    return {"dcpl": plist}


FILTERS = {
    "checksum first": checksum_first,
    "checksum last": lambda: {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "szip": lambda: {"compression": "szip", "compression_opts": ("nn", 8)},
    "szip, entropy coding": lambda: {"compression": "szip", "compression_opts": ("ec", 32)},
    "lzf": lambda: {"compression": "lzf", "shuffle": True},
    "bzip2": hdf5plugin.BZip2,
    "lz4": hdf5plugin.LZ4,
    "lz4 in blocks": lambda: hdf5plugin.LZ4(nbytes=100),
    "zstd": hdf5plugin.Zstd,
    "blosc": lambda: hdf5plugin.Blosc("zstd", 3, hdf5plugin.Blosc.BITSHUFFLE),
    "bitshuffle": lambda: hdf5plugin.Bitshuffle(cname="none"),
    "bitshuffle, lz4": lambda: hdf5plugin.Bitshuffle(cname="lz4"),
    "bitshuffle, zstd": lambda: hdf5plugin.Bitshuffle(nelems=64, cname="zstd"),
}


def filters_of(dataset):
    plist = dataset.id.get_create_plist()
    filters = map(plist.get_filter, range(plist.get_nfilters()))
    return [[code, *values] for code, _, values, _ in filters]


@pytest.mark.parametrize("name", FILTERS)
def test_both_directions(name, tmp_path):
    with h5py.File(tmp_path / "filters.h5", "w") as file:
        for dtype, count in [
            ("|u1", 20003),
            (">i2", 4096),
            ("<u2", 999),
            ("<f4", 5013),
            ("<f8", 1001),
        ]:
            values = (np.arange(count) // 40 % 7).astype(dtype)
            theirs, ours = (
                file.create_dataset(dtype + side, count, dtype, chunks=count, **FILTERS[name]())
                for side in "ab"
            )
            theirs[:] = values
            skipped, stored = theirs.id.read_direct_chunk((0,))
            assert not skipped
            array, filters = zarray(dtype, count), filters_of(theirs)
            decoded, encoded, cut = run_codecs(
                [
                    job(array, stored, hdf5=filters),
                    job(array, values.tobytes(), hdf5=filters, encode=True),
                    job(array, stored[: len(stored) // 2], hdf5=filters),
                ]
            )
            assert decoded == values.tobytes()
            assert isinstance(cut, str)
            ours.id.write_direct_chunk((0,), encoded)
            np.testing.assert_array_equal(ours[:], values)


@pytest.mark.parametrize("portable", [False, True])
def test_crc32c(portable):
    chunks = [np.random.default_rng(size).bytes(size) for size in (1, 7, 8, 9, 4099)]
    jobs = [
        job(zarray("|u1", len(each), {"id": "crc32c"}), each, encode=True, portable=portable)
        for each in chunks
    ]
    sums = [google_crc32c.value(each).to_bytes(4, "little") for each in chunks]
    assert run_codecs(jobs) == [each + crc for each, crc in zip(chunks, sums, strict=True)]

"""Prints the table of docs/reference/copy.md: what each codec costs on real fields, beside deflate.

    /usr/bin/python3 perf_test/default_codec.py /usr/share/ncarg/data/{cdf,nug}/*.nc

It calls the Blosc library that ncref links, and counts processor time, so a busy machine will do.
"""

import ctypes
import sys
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import netCDF4
import numpy as np

BLOSC = ctypes.CDLL("libblosc.so.1")
ZSTD = ctypes.CDLL("libzstd.so.1")
CHUNK_BYTES = 1 << 20
FEWEST_VALUES = 20_000
FIELDS_OF_A_FILE = 2
ROOM = ctypes.create_string_buffer(2 * CHUNK_BYTES)
Size = ctypes.c_size_t


def deflate(values: np.ndarray) -> int:
    """HDF5's shuffle and deflate 1, as `nccopy -d1 -s` runs them."""
    return len(zlib.compress(values.view("u1").reshape(-1, values.itemsize).T.tobytes(), 1))


def zstd(values: np.ndarray) -> int:
    return ZSTD.ZSTD_compress(ROOM, Size(len(ROOM)), values.ctypes, Size(values.nbytes), 3)


def blosc(level: int, shuffle: int, block_bytes: int, values: np.ndarray) -> int:
    source = Size(values.itemsize), Size(values.nbytes), values.ctypes
    return BLOSC.blosc_compress_ctx(
        level, shuffle, *source, ROOM, Size(len(ROOM)), b"zstd", Size(block_bytes), 1
    )


CODECS = {
    "`zstd:3`": zstd,
    "`1:shuffle`, Blosc's blocks": partial(blosc, 1, 1, 0),
    "`1:shuffle`": partial(blosc, 1, 1, 256 << 10),
    "`2:shuffle`": partial(blosc, 2, 1, 256 << 10),
    "`1:bitshuffle`": partial(blosc, 1, 2, 256 << 10),
    "`2:bitshuffle`": partial(blosc, 2, 2, 256 << 10),
}


def fields_of(path: str) -> list[np.ndarray]:
    """The first chunk of each of a file's first large variables."""
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        large = [each for each in file.variables.values() if each.size >= FEWEST_VALUES]
        fields = [each[:].ravel() for each in large[:FIELDS_OF_A_FILE]]
    return [
        each[: CHUNK_BYTES // each.itemsize].astype(each.dtype.newbyteorder("="))
        for each in fields
        if each.dtype.kind in "iuf" and np.ptp(each) > 0
    ]


def packed(values: np.ndarray, dtype: str) -> np.ndarray:
    """As `scale_factor` and `add_offset` pack floats. Huge ones are fill values."""
    is_valid = np.abs(values) < 1e19
    low, high = values[is_valid].min(), values[is_valid].max()
    shares = (np.where(is_valid, values, low) - low) / (high - low or 1)
    limits = np.iinfo(dtype)
    return np.where(is_valid, np.round((2 * shares - 1) * limits.max), limits.min).astype(dtype)


def cost(codec: Callable[[np.ndarray], int], fields: list[np.ndarray]) -> np.ndarray:
    start = time.thread_time()
    size = sum(map(codec, fields))
    return np.array([size, time.thread_time() - start])


def main() -> None:
    kinds = defaultdict(list)
    for path in sys.argv[1:]:
        for values in fields_of(path):
            kinds[values.dtype.name].append(values)
    for values in kinds["float32"]:
        kinds["float32, rounded to 9 bits"].append((values.view("u4") + 0x2000) & 0xFFFFC000)
        for dtype in "int16", "int8":
            kinds[f"float32, packed as {dtype}"].append(packed(values, dtype))
    print(f"| Fields | Count | {' | '.join(CODECS)} |")
    print("|---" * (2 + len(CODECS)) + "|")
    for kind, fields in sorted(kinds.items()):
        peer = cost(deflate, fields)
        cells = ["{:.2f}, {:.2f}".format(*cost(each, fields) / peer) for each in CODECS.values()]
        print(f"| {kind} | {len(fields)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

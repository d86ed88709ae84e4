"""xarray with dask from netCDF files to Zarr with Blosc and zstd. Prints its seconds.

Its arguments are TARGET CHUNKS LEVEL:SHUFFLE:BLOCKSIZE FILE...
"""

import sys
from time import perf_counter

# xarray would import these within the timed part.
import dask.array  # noqa: F401
import netCDF4  # noqa: F401
import s3fs  # noqa: F401
import xarray
from zarr.codecs import BloscCodec


def main() -> None:
    target, lengths, blosc, *files = sys.argv[1:]
    level, shuffle, block_bytes = blosc.split(":")
    chunks = tuple(map(int, lengths.split(",")))
    codec = BloscCodec(cname="zstd", clevel=int(level), shuffle=shuffle, blocksize=int(block_bytes))
    began = perf_counter()
    options = {"data_vars": "minimal", "coords": "minimal", "compat": "override", "chunks": -1}
    with xarray.open_mfdataset(files, decode_cf=False, **options) as source:
        # A task for each small chunk would cost dask more than the copy.
        steps = chunks[0] if chunks[0] > 1 else 10
        encoding = {"tas": {"chunks": chunks, "compressors": codec}}
        source.drop_encoding().chunk(time=steps).to_zarr(target, zarr_format=3, encoding=encoding)
    print(perf_counter() - began)


main()

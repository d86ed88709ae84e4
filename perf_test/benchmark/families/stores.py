"""Zarr stores and Parquet references, opened by their URL."""

import json
import os
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import xarray
from zarr.codecs import BloscCodec

from benchmark.bench import UNDER_NCREF, Bench
from benchmark.case import LOCAL, NCREF
from benchmark.datasets import GLOBE, Dataset, compressed, write_fields
from benchmark.plan import Axis, Loop, Plan, steps, whole
from benchmark.reading import READERS, Reading, python_reader
from benchmark.targets import faster_than_peers, memory_over_local_at_most, requests_at_most

ORDER = 5
STORE = "store"
TILE = (9, 18)
TILES_A_STEP = 100
RECORD_SIZE = 100_000


def write_sharded(folder: Path, dataset: Dataset) -> None:
    write_fields(folder / "data.nc", dataset.shape, compressed(1, *dataset.shape[1:]))
    storage = {
        "chunks": (1, 180, 180),
        "shards": (60, *dataset.shape[1:]),
        "compressors": BloscCodec(cname="zstd", clevel=3, shuffle="bitshuffle"),
    }
    source = xarray.load_dataset(folder / "data.nc", decode_cf=False).drop_encoding()
    source.to_zarr(folder / STORE, zarr_format=3, encoding={"tas": storage})


def write_many_variables(folder: Path, dataset: Dataset) -> None:
    names = [f"field{number}" for number in range(97)]
    write_fields(folder / "data.nc", dataset.shape, compressed(*dataset.shape), names)
    source = xarray.load_dataset(folder / "data.nc", decode_cf=False).drop_encoding()
    source.to_zarr(folder / STORE, zarr_format=3)


def write_parquet(folder: Path, dataset: Dataset) -> None:
    """A real file's one step, followed by steps in made-up files."""
    source = folder / "data.nc"
    write_fields(source, (1, *dataset.shape[1:]), compressed(1, *TILE))
    refs = dataset.scan(source, inline_below=0)["refs"]
    metadata = {
        "tas/.zarray": json.loads(refs["tas/.zarray"]) | {"shape": dataset.shape},
        "tas/.zattrs": json.loads(refs["tas/.zattrs"]),
    }
    rows = np.arange(RECORD_SIZE)
    columns = {
        "path": [f"tas_hourly_{row // 1000:05}.nc" for row in rows],
        "offset": 350_123 * (rows % 1000),
        "size": 349_000 + rows % 997,
    }
    for tile in range(TILES_A_STEP):
        _, offset, size = refs[f"tas/0.{tile // 10}.{tile % 10}"]
        columns["path"][tile], columns["offset"][tile] = source.name, offset
        columns["size"][tile] = size

    first = folder / STORE / "tas/refs.0.parq"
    first.parent.mkdir(parents=True)
    pyarrow.parquet.write_table(pyarrow.table(columns), first, compression="zstd")
    for number in range(1, dataset.shape[0] * TILES_A_STEP // RECORD_SIZE):
        os.link(first, first.with_name(f"refs.{number}.parq"))
    document = {"metadata": metadata, "record_size": RECORD_SIZE}
    (folder / STORE / ".zmetadata").write_text(json.dumps(document))


def store_url(bench: Bench, data: Dataset) -> list[str]:
    return [bench.url(data.folder(bench.data) / STORE)]


STORE_READERS = {
    NCREF: lambda bench, data: ((*UNDER_NCREF, bench.c_reader), store_url(bench, data)),
    LOCAL: READERS[LOCAL],
    "zarr": lambda bench, data: (python_reader("peers", "with_zarr_store"), store_url(bench, data)),
    "tensorstore": lambda bench, data: (
        python_reader("gdal", "with_tensorstore"),
        store_url(bench, data),
    ),
}

SHARDED = Dataset("sharded", GLOBE, write_sharded)
MANY_VARIABLES = Dataset("many-variables", (2, 9, 18), write_many_variables)
PARQUET = Dataset("parquet-1e7", (100_000, 90, 180), write_parquet)

one_tile = Plan([Loop("tas", [Axis(), *(Axis(length=length) for length in TILE)])])

CASES = [
    Reading(SHARDED, whole(GLOBE), readers=STORE_READERS).case(
        "sharded-whole",
        "240x360x720 floats in Zarr v3, 4 shards of 480 chunks, in one call",
        "ncref zarr tensorstore",
        faster_than_peers(1.5),
    ),
    Reading(SHARDED, steps(GLOBE), {"zarr": 40, "tensorstore": 40}, readers=STORE_READERS).case(
        "sharded-steps",
        "the same, a call for each time step",
        "ncref zarr tensorstore",
        faster_than_peers(10),
    ),
    Reading(MANY_VARIABLES, whole([9], "lat"), readers=STORE_READERS).case(
        "store-open",
        "open a consolidated store of 100 variables, and read one chunk",
        "ncref zarr",
        # Three for the root, the chunk, and three that show the metadata to be current.
        requests_at_most(3 + 1 + 3),
    ),
    Reading(PARQUET, one_tile, readers=STORE_READERS).case(
        "parquet-chunk",
        "open 10 million references in Parquet, and read one chunk",
        "ncref local",
        memory_over_local_at_most(50),
    ),
]

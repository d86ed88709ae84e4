"""Many files, many references and many sets."""

import json
from pathlib import Path

from kerchunk.combine import MultiZarrToZarr

from benchmark.bench import Bench
from benchmark.datasets import JOINED_SET, Dataset, compressed, one_file, write_fields
from benchmark.plan import steps, whole
from benchmark.reading import Reading
from benchmark.targets import (
    costs_at_most,
    extra_memory_within,
    faster_than_peers,
    files_at_most,
    leaner_than_peers,
)

ORDER = 2
FILES = 200
YEAR = (12, 90, 180)
CACHE_TOTAL = 32 << 20


def write_archive(folder: Path, dataset: Dataset) -> None:
    documents = []
    for year in range(FILES):
        path = folder / f"year{year:03}.nc"
        write_fields(path, YEAR, compressed(1, *YEAR[1:]), first_step=year * YEAR[0])
        # With the coordinates inline, joining reads no target.
        documents.append(dataset.scan(path, inline_below=2000))
    joiner = MultiZarrToZarr(
        documents,
        concat_dims=["time"],
        identical_dims=["lat", "lon"],
        remote_protocol="http",
        inline_threshold=0,
    )
    (folder / JOINED_SET).write_text(json.dumps(joiner.translate()))


def write_many_references(folder: Path, dataset: Dataset) -> None:
    """A real file's set, with its field stretched over made-up files. Only `lat` can be read."""
    source = folder / "data.nc"
    write_fields(source, (1, *dataset.shape[1:]), compressed(1, 9, 18))
    refs = dataset.scan(source, inline_below=2000)["refs"]
    refs = {key: value for key, value in refs.items() if not key.startswith("time/")}
    refs["tas/.zarray"] = json.dumps(json.loads(refs["tas/.zarray"]) | {"shape": dataset.shape})
    for time in range(dataset.shape[0]):
        target = dataset.target(f"tas_hourly_{time // 10:05}.nc")
        for tile in range(100):
            place = 100 * (time % 10) + tile
            refs[f"tas/{time}.{tile // 10}.{tile % 10}"] = [
                target,
                350_123 * place,
                349_000 + place,
            ]
    document = {"version": 1, "refs": refs}
    source.with_suffix(".json").write_text(json.dumps(document, separators=(",", ":")))


def cache_and_references(bench: Bench) -> int:
    return CACHE_TOTAL + sum(path.stat().st_size for path in bench.sets(YEARS))


ARCHIVE = Dataset("archive", (FILES * YEAR[0], *YEAR[1:]), write_archive, is_joined=True)
YEARS = Dataset("archive", YEAR, write_archive)
ONE_YEAR = one_file("year", YEAR, compressed(1, *YEAR[1:]))
MILLION = Dataset("references-1e6", (10_000, 90, 180), write_many_references)
TENTH = Dataset("references-1e5", (1_000, 90, 180), write_many_references)

small_total = {"NCREF_CACHE_TOTAL": str(CACHE_TOTAL)}

CASES = [
    Reading(ARCHIVE, steps(ARCHIVE.shape), first_calls={"zarr": 100, "gdal": 100}).case(
        "archive",
        "200 files of 12 steps of 90x180, joined, a call for each step",
        "ncref zarr gdal",
        faster_than_peers(200),
    ),
    Reading(ARCHIVE, steps(ARCHIVE.shape, range(1211, 1212))).case(
        "archive-step", "one step of the archive", "ncref gdal", files_at_most(1)
    ),
    Reading(TENTH, whole([90], "lat")).case("open-tenth", "open 100,000 references", "ncref"),
    Reading(MILLION, whole([90], "lat")).case(
        "open",
        "open a million references, 100 MB of JSON",
        "ncref zarr gdal",
        faster_than_peers(15),
        leaner_than_peers(10),
        costs_at_most(12, "open-tenth"),
        needs=["open-tenth"],
    ),
    Reading(ONE_YEAR, steps(YEAR), settings=small_total).case(
        "one-set", "one file like the archive's, a call for each step", "ncref", latency_ms=5
    ),
    Reading(YEARS, steps(YEAR), settings=small_total).case(
        "many-sets",
        "200 sets open at once and read through, 156 MB, with a CACHE_TOTAL of 32M, at 5 ms",
        "ncref local",
        extra_memory_within(cache_and_references, "one-set"),
        latency_ms=5,
        needs=["one-set"],
    ),
]

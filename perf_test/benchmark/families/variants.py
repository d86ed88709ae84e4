"""Other sizes, chunks, codecs, types, latencies, loops and languages, without targets.

They show whether a gain holds for the kind of work, or only for the case that it was tuned on.
"""

from pathlib import Path

import netCDF4
import numpy as np

from benchmark.case import Case
from benchmark.datasets import GLOBE, STEPS, Dataset, compressed, one_file
from benchmark.plan import Axis, Loop, Plan, everything, steps, whole
from benchmark.reading import Reading, python_reader, with_and_without_ncref
from support import paths

ORDER = 9

REGION = (100, 301, 499)
SMALL = (24, 30, 60)
FOUR_NAMES = ("tas", "uas", "vas", "psl")
MANY_NAMES = tuple(f"v{number}" for number in range(300))


def write_long_record(folder: Path, dataset: Dataset) -> None:
    """A classic file whose wide variable is never written, so that it takes little disk."""
    with netCDF4.Dataset(folder / "data.nc", "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.set_fill_off()
        file.createDimension("time", None)
        file.createDimension("cell", 8250)
        file.createVariable("tas", "f4", ("time", "cell"))
        file.createVariable("time", "f8", "time")[:] = np.arange(dataset.shape[0])
    dataset.scan(folder / "data.nc", inline_below=0)


def one_call(name: str, work: str, dataset: Dataset, plan: Plan | None = None) -> Case:
    return Reading(dataset, plan or whole(dataset.shape)).case(name, work, "ncref local gdal")


def loop(name: str, work: str, dataset: Dataset, plan: Plan, latency_ms: int | None = None) -> Case:
    reading = Reading(dataset, plan, first_calls={"gdal": min(24, plan.calls)})
    return reading.case(name, work, "ncref local gdal", latency_ms=latency_ms)


def in_language(name: str, work: str, *program: object) -> Case:
    readers = with_and_without_ncref(lambda _: program)
    return Reading(STEPS, steps(GLOBE), readers=readers).case(name, work, "ncref local")


def region(name: str, *chunks: int, compression: str = "zlib", dtype: str = "f4") -> Dataset:
    return one_file(name, REGION, compressed(*chunks, compression=compression), dtype=dtype)


BLOCKS = region("blocks", 10, 100, 100)
FOUR_FIELDS = one_file("four-fields", (100, 150, 300), compressed(1, 150, 300), FOUR_NAMES)
MANY_FIELDS = one_file("many-fields", SMALL, compressed(*SMALL), MANY_NAMES)
LONG_RECORD = Dataset("long-record", (24_000,), write_long_record)

rows = [
    Loop("tas", [Axis(time), Axis(step=1), Axis(length=REGION[2])], REGION[1])
    for time in range(REGION[0])
]
records = [
    Loop(name, [Axis(time), *everything(FOUR_FIELDS.shape[1:])])
    for time in range(FOUR_FIELDS.shape[0])
    for name in FOUR_NAMES
]
thinned = Loop("tas", [Axis(length=120, stride=2), Axis(1, 120, 3), Axis(length=180, stride=4)])

CASES = [
    one_call(
        "small", "24x30x60 floats in 7 kB chunks", one_file("small", SMALL, compressed(1, 30, 60))
    ),
    one_call("large-chunks", "100x301x499 floats in 15 MB chunks", region("slabs", 25, 301, 499)),
    one_call("columns", "the same in chunks of 100x16x16", region("columns", 100, 16, 16)),
    one_call(
        "zstd", "the same in steps, with zstd", region("zstd", 1, 301, 499, compression="zstd")
    ),
    one_call(
        "blosc", "the same with Blosc's LZ4", region("blosc", 1, 301, 499, compression="blosc_lz4")
    ),
    one_call(
        "shorts", "the same as deflated 16-bit integers", region("shorts", 1, 301, 499, dtype="i2")
    ),
    one_call("doubles", "the same as deflated doubles", region("doubles", 1, 301, 499, dtype="f8")),
    one_call(
        "converted",
        "floats in chunks of 10x100x100, read as doubles",
        BLOCKS,
        whole(REGION, as_double=True),
    ),
    one_call("strided", "the data of whole, with strides of 2, 3 and 4", STEPS, Plan([thinned])),
    Reading(LONG_RECORD, whole(LONG_RECORD.shape, "time")).case(
        "time-axis",
        "a time coordinate in 24,000 chunks of 8 bytes, 33 kB apart",
        "ncref local zarr",
    ),
    Reading(BLOCKS, steps(REGION)).case(
        "block-steps", "a call for each step of chunks of 10x100x100", "ncref local gdal"
    ),
    Reading(BLOCKS, Plan(rows)).case("rows", "the same, a call for each row", "ncref local"),
    loop("backward", "steps, from the last to the first", STEPS, steps(GLOBE, range(239, -1, -1))),
    loop("every-third", "steps, every third only", STEPS, steps(GLOBE, range(0, 240, 3))),
    loop("interleaved", "100 records of four variables in turn", FOUR_FIELDS, Plan(records)),
    loop(
        "many-variables",
        "300 variables of one 170 kB chunk, a call for each",
        MANY_FIELDS,
        Plan([Loop(name, everything(SMALL)) for name in MANY_NAMES]),
    ),
    loop(
        "all-variables",
        "the same in the set's own order, as nccopy goes",
        MANY_FIELDS,
        Plan([Loop(name, everything(SMALL)) for name in sorted(MANY_NAMES)]),
    ),
    *(
        loop(f"steps-{ms}ms", f"steps at a latency of {ms} ms", STEPS, steps(GLOBE), ms)
        for ms in (0, 5, 100)
    ),
    in_language("fortran", "steps, from Fortran", paths.BUILD / "perf_test/timed_reads_fortran"),
    in_language("python", "steps, from netCDF4-python", *python_reader("peers", "with_netcdf4")),
]

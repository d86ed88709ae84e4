"""The common ways to read one large variable."""

import random
from pathlib import Path

import netCDF4

from benchmark.datasets import GLOBE, STEPS, TILES, Dataset, compressed, field, one_file
from benchmark.plan import Axis, Loop, Plan, everything, steps, whole
from benchmark.reading import Reading
from benchmark.targets import bytes_at_most, faster_than_local, faster_than_peers

ORDER = 1


def write_one_chunk(folder: Path, dataset: Dataset) -> None:
    with netCDF4.Dataset(folder / "data.nc", "w") as file:
        dims = [file.createDimension(*each) for each in zip("yx", dataset.shape, strict=True)]
        variable = file.createVariable("tas", "f4", dims, **compressed(*dataset.shape))
        variable[:] = field(dataset.shape)
    dataset.scan(folder / "data.nc")


ROWS, COLUMNS = 13811, 360
ONE_CHUNK = Dataset("one-chunk", (ROWS, COLUMNS), write_one_chunk)
CONTIGUOUS = one_file("contiguous", GLOBE, {"contiguous": True})

series = Reading(TILES, Plan([Loop("tas", [Axis(length=GLOBE[0]), Axis(200), Axis(300)])]))
elements = Reading(
    ONE_CHUNK,
    Plan([Loop("tas", [Axis(row), Axis(step=1)], COLUMNS) for row in range(ROWS)]),
    first_calls={"local": 200_000, "bytes": 200_000, "gdal": 50_000, "zarr": 12},
    is_warm=True,
)
one_step = Reading(CONTIGUOUS, steps(GLOBE, range(100, 101)))
random_times = random.Random(0).sample(range(GLOBE[0]), 50)
random_steps = Reading(
    STEPS, Plan([Loop("tas", [Axis(time), *everything(GLOBE[1:])]) for time in random_times])
)

CASES = [
    Reading(STEPS, whole(GLOBE)).case(
        "whole",
        "240x360x720 floats in 1 MB chunks, in one call, into fresh memory",
        "ncref local zarr gdal bytes",
        faster_than_peers(2.5),
        faster_than_local(3),
    ),
    Reading(STEPS, steps(GLOBE)).case(
        "steps",
        "the same, a call for each time step",
        "ncref local zarr gdal bytes",
        faster_than_peers(25),
        faster_than_local(2),
    ),
    Reading(TILES, whole(GLOBE)).case(
        "tiles",
        "the same in 15,360 chunks of 16 kB, in one call",
        "ncref local zarr gdal",
        faster_than_peers(7),
        faster_than_local(2.5),
    ),
    series.case(
        "series",
        "one point's 240 steps from the tiles",
        "ncref local zarr gdal",
        faster_than_peers(2),
        bytes_at_most(4, series.needed_bytes),
    ),
    elements.case(
        "elements",
        "13811x360 floats in one 20 MB chunk, a call for each, without the first",
        "ncref local zarr gdal bytes",
        faster_than_peers(50),
        faster_than_local(50),
    ),
    one_step.case(
        "contiguous-step",
        "one step of a contiguous 250 MB variable",
        "ncref local bytes",
        bytes_at_most(2, one_step.needed_bytes),
    ),
    random_steps.case(
        "random-steps",
        "50 of the 1 MB chunks, in random order",
        "ncref local gdal",
        bytes_at_most(2, random_steps.needed_bytes),
    ),
]

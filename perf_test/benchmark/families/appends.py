"""The nightly job: one more file for a large Parquet set, beside a fresh scan of them all."""

import os
import shutil
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np

from benchmark.bench import Bench, ContenderError
from benchmark.case import NCREF, Case, Sample
from benchmark.datasets import Dataset, compressed, write_fields
from benchmark.targets import costs_at_most, memory_at_most
from support import paths

ORDER = 6
FILES = int(os.environ.get("NCREF_APPEND_FILES", "2000"))
DAY = (1, 300, 600)  # in 10,000 chunks


def write_days(folder: Path, _: Dataset) -> None:
    """Only the times differ, so the files are copies of the first."""
    first = folder / "day00000.nc"
    write_fields(first, DAY, compressed(1, 3, 6))
    for day in range(1, FILES + 1):
        with netCDF4.Dataset(shutil.copy(first, folder / f"day{day:05}.nc"), "a") as file:
            file["time"][:] += np.array([day])


DAYS = Dataset(f"days-{FILES}", (FILES + 1, *DAY[1:]), write_days, is_joined=True)


def scan(bench: Bench, sources: list[Path], name: str, *options: str) -> Sample:
    listing = bench.scratch / "sources"
    listing.write_text("\n".join(map(str, sources)))
    output = bench.scratch / name
    finished = bench.run(paths.NCREF, "scan", "--from", listing, *options, "-o", output)
    return Sample(finished.seconds, finished.peak_bytes, {})


def partitions(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("tas/*")}


def run(appends: bool, bench: Bench, checks_all: bool) -> Sample:
    sources, scratch = bench.sources(DAYS), bench.scratch
    shutil.rmtree(scratch / "set.parq", ignore_errors=True)
    if not appends:
        return scan(bench, sources, "set.parq")
    if not (scratch / "yesterday.parq").exists():
        scan(bench, sources[:-1], "yesterday.parq")
    shutil.copytree(scratch / "yesterday.parq", scratch / "set.parq", copy_function=os.link)
    sample = scan(bench, sources, "set.parq", "--append")
    if checks_all:
        scan(bench, sources, "fresh.parq")
        found = partitions(scratch / "set.parq")
        if len(found) != len(sources) or found != partitions(scratch / "fresh.parq"):
            raise ContenderError("the appended set differs from a fresh one")
    return sample


CASES = [
    Case(
        "append-fresh",
        f"scan {FILES + 1:,} files of 10,000 chunks into a Parquet set",
        {NCREF: partial(run, False)},
    ),
    Case(
        "append",
        "add the last of them to the set of the others, naming them all",
        {NCREF: partial(run, True)},
        [costs_at_most(0.1, "append-fresh"), memory_at_most(0.1, "append-fresh")],
        needs=["append-fresh"],
    ),
]

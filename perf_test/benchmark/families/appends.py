"""The nightly job: one more file for a large Parquet set, beside a fresh scan of them all."""

import os
import shutil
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


def scan(bench: Bench, sources: list[Path], output: Path, *options: str) -> Sample:
    """Without the disk cache, an append checks every file as on its first night."""
    listing = bench.scratch / "sources"
    listing.write_text("\n".join(map(str, sources)))
    command = paths.NCREF, "scan", "--from", listing, *options, "-o", output
    finished = bench.run(*command, env={"NCREF_CACHE_DIR": "none"})
    return Sample(finished.seconds, finished.peak_bytes, {})


def partitions(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("tas/*")}


def fresh_set(bench: Bench) -> Path:
    """Both cases find it, so the append is checked without one more scan."""
    return bench.scratch.parent / "append-fresh.parq"


def run_fresh(bench: Bench, _: bool) -> Sample:
    shutil.rmtree(fresh_set(bench), ignore_errors=True)
    return scan(bench, bench.sources(DAYS), fresh_set(bench))


def run_append(bench: Bench, checks_all: bool) -> Sample:
    sources = bench.sources(DAYS)
    yesterday, today = bench.scratch / "yesterday.parq", bench.scratch / "today.parq"
    if not yesterday.exists():
        scan(bench, sources[:-1], yesterday)
    shutil.rmtree(today, ignore_errors=True)
    shutil.copytree(yesterday, today, copy_function=os.link)
    sample = scan(bench, sources, today, "--append")
    if checks_all:
        found = partitions(today)
        if len(found) != len(sources) or found != partitions(fresh_set(bench)):
            raise ContenderError("the appended set differs from a fresh one")
    return sample


CASES = [
    Case(
        "append-fresh",
        f"scan {FILES + 1:,} files of 10,000 chunks into a Parquet set",
        {NCREF: run_fresh},
    ),
    Case(
        "append",
        "add the last of them to the set of the others, naming them all",
        {NCREF: run_append},
        [costs_at_most(0.1, "append-fresh"), memory_at_most(0.1, "append-fresh")],
        needs=["append-fresh"],
    ),
]

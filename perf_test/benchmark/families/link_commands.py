"""`ncref copy`, `scan` and `verify` over HTTPS, with less data the narrower the link is."""

import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np

from benchmark.bench import Bench
from benchmark.case import NCREF, Case, Checksums
from benchmark.datasets import DIMENSIONS, Dataset, compressed, field, write_fields
from benchmark.families.archives import YEAR
from benchmark.families.checks import checking, comparing, scanned
from benchmark.families.copies import (
    Copier,
    ncref_from_store,
    rclone,
    upload,
    write_files_and_store,
)
from benchmark.families.scans import BOTH, scanning
from benchmark.link import CAMPUS, CLOUD, HOME, SLOW, Link
from benchmark.plan import Plan, steps, whole
from benchmark.reading import stored_values

ORDER = 11


def write_years(folder: Path, dataset: Dataset) -> None:
    for first in range(0, dataset.shape[0], YEAR[0]):
        write_fields(folder / f"{first:04}.nc", YEAR, compressed(1, *YEAR[1:]), first_step=first)


def write_classic(folder: Path, dataset: Dataset) -> None:
    with netCDF4.Dataset(folder / "data.nc", "w", format="NETCDF3_64BIT_OFFSET") as file:
        for name, length in zip(DIMENSIONS, (None, *dataset.shape[1:]), strict=True):
            file.createDimension(name, length)
        time = file.createVariable("time", "f8", "time")
        file.createVariable("tas", "f4", DIMENSIONS)[:] = field(dataset.shape)
        time[:] = np.arange(dataset.shape[0])


def uploading(name: str, work: str, source: Dataset, copiers: Mapping[str, Copier]) -> Case:
    def expected(bench: Bench) -> Checksums:
        return {"the copy": zlib.crc32(stored_values(bench.sources(source), "tas"))}

    runners = {who: partial(upload, copier) for who, copier in copiers.items()}
    return Case(name, work, runners, expected=expected, has_bucket=True)


def uploads(shape: tuple[int, int, int]) -> Iterator[Case]:
    size = "x".join(map(str, shape))
    source = Dataset(f"to-copy-{size}", shape, write_files_and_store)
    copiers = {
        NCREF: ncref_from_store("--zarr=2", source=source),
        "rclone": partial(rclone, source=source),
    }
    work = f"a Zarr store of {size} floats to S3, unchanged, in objects of 40 kB"
    yield uploading("upload", work, source, copiers)
    copier = ncref_from_store("--shards=time=all,lat=all,lon=all", source=source)
    yield uploading("upload-shard", "the same as one shard", source, {NCREF: copier})


def scans_and_checks(files: int, records: int) -> Iterator[Case]:
    years = Dataset(f"years-{files}", (files * YEAR[0], *YEAR[1:]), write_years, is_joined=True)
    work = f"scan and join {files} files like the archive's"
    yield scanning("scan", work, years, BOTH, is_remote=True)
    yield checking(
        "verify", "`ncref verify` on them", "verify", scanned(years), f"{files} of them against"
    )
    yield comparing("verify-deep", "the same with `--deep`", scanned(years), years.shape[0])

    classic = Dataset(f"classic-{records}", (records, *YEAR[1:]), write_classic)
    first_and_last = steps(classic.shape, range(0, records, records - 1))
    plan = Plan([*whole([records], "time").loops, *first_and_last.loops])
    work = f"scan a classic file of {records:,} records of 65 kB"
    yield scanning("scan-classic", work, classic, [NCREF], is_remote=True, plan=plan)


def commands(link: Link, shape: tuple[int, int, int], files: int, records: int) -> list[Case]:
    cases = [*uploads(shape), *scans_and_checks(files, records)]
    return [case.across(link) for case in cases]


CASES = [
    *commands(CLOUD, (40, 360, 720), files=48, records=1000),
    *commands(CAMPUS, (40, 360, 720), files=48, records=1000),
    *commands(HOME, (12, 360, 720), files=12, records=200),
    *commands(SLOW, (4, 180, 360), files=2, records=30),
]

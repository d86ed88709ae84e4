"""Unchanged programs that write Zarr through nc_create. zarr-python checks each store."""

import os
import tempfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import zarr

from benchmark.bench import UNDER_NCREF, Bench
from benchmark.case import LOCAL, NCREF, Case, Checksums, Sample, Target
from benchmark.datasets import GLOBE, Dataset, write_fields
from benchmark.families.copies import Copier, Place, bucket, folder, upload, xarray_with_dask
from benchmark.link import CAMPUS, CLOUD
from benchmark.reading import stored_values
from benchmark.targets import (
    faster_than,
    faster_than_local,
    memory_at_most,
    size_over_local_at_most,
)
from support import paths

ORDER = 7.5
FIELDS = "tas.raw"
STEPS = GLOBE[0]


def write_file_and_fields(parent: Path, dataset: Dataset) -> None:
    write_fields(parent / "data.nc", dataset.shape, {"chunksizes": (1, *dataset.shape[1:])})
    stored_values([parent / "data.nc"], "tas").tofile(parent / FIELDS)


def write_file_over_again(parent: Path, dataset: Dataset) -> None:
    write_file_and_fields(parent, SOURCE)
    with netCDF4.Dataset(parent / "data.nc", "a") as file:
        values = file["tas"][:]
        for first in range(STEPS, dataset.shape[0], STEPS):
            file["tas"][first : first + STEPS] = values
        file["time"][:] = range(dataset.shape[0])


SOURCE = Dataset("to-write", GLOBE, write_file_and_fields)
TENFOLD = Dataset("to-write-tenfold", (10 * STEPS, *GLOBE[1:]), write_file_over_again)


def nccopy(
    bench: Bench, place: Place, before: Sequence[object] = UNDER_NCREF, source: Dataset = SOURCE
) -> tuple[float, int]:
    command = (*before, "nccopy", "-d1", "-s", *bench.sources(source), place.target)
    return bench.run(*command, env=place.env)[1:]


def fortran(
    bench: Bench, place: Place, before: Sequence[object] = UNDER_NCREF, source: Dataset = SOURCE
) -> tuple[float, int]:
    program = paths.BUILD / "perf_test/timed_writes_fortran"
    command = (*before, program, SOURCE.folder(bench.data) / FIELDS, source.shape[0], place.target)
    finished = bench.run(*command, env=place.env)
    return float(finished.output), finished.peak_bytes


def expected(bench: Bench) -> Checksums:
    return {"the copy": zlib.crc32((SOURCE.folder(bench.data) / FIELDS).read_bytes())}


def to_store(
    where: Callable[[Bench], Any], writer: Copier, bench: Bench, checks_all: bool
) -> Sample:
    with where(bench) as place:
        os.sync()
        seconds, peak_bytes = writer(bench, place)
        array = zarr.open_array(f"{place.target}/tas", storage_options=place.storage_options)
        checksums = {"the copy": zlib.crc32(array[-STEPS:])} if checks_all else {}
        files = () if place.storage_options else Path(place.target).rglob("*")
        stored_bytes = sum(path.stat().st_size for path in files if path.is_file())
    return Sample(seconds, peak_bytes, checksums, stored_bytes=stored_bytes)


def to_file(program: Callable[..., tuple[float, int]], bench: Bench, _: bool) -> Sample:
    with folder(bench) as place:
        path = Path(place.target).with_suffix(".nc")
        os.sync()
        seconds, peak_bytes = program(bench, Place(str(path), {}, None), before=())
        checksums = {"the copy": zlib.crc32(stored_values([path], "tas"))}
        return Sample(seconds, peak_bytes, checksums, stored_bytes=path.stat().st_size)


def against_a_file(name: str, work: str, program: Callable[..., tuple[float, int]]) -> Case:
    contenders = {LOCAL: partial(to_file, program), NCREF: partial(to_store, folder, program)}
    targets = [faster_than_local(5), size_over_local_at_most(1.05)]
    return Case(name, work, contenders, targets, expected, slow_seconds=2)


def curl(bench: Bench, place: Place, source: Dataset) -> tuple[float, int]:
    """One upload of all the store's bytes, by curl's own clock."""
    joined = bench.scratch / "joined"
    if not joined.exists():
        store = Path(tempfile.mkdtemp(dir=bench.scratch), "out.zarr")
        bench.run(paths.NCREF, "copy", *bench.sources(source), store)
        joined.write_bytes(
            b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
        )
    env = place.env
    finished = bench.run(
        *("curl", "--silent", "--show-error", "--fail", "--write-out", "%{time_total}"),
        *("--aws-sigv4", f"aws:amz:{env['AWS_REGION']}:s3"),
        *("--user", f"{env['AWS_ACCESS_KEY_ID']}:{env['AWS_SECRET_ACCESS_KEY']}"),
        *("--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--expect100-timeout", 0.001),
        *("--upload-file", joined, place.target.replace("s3:/", env["AWS_ENDPOINT_URL"])),
    )
    return float(finished.output), finished.peak_bytes


PROGRAMS: Mapping[str, Copier] = {f"{NCREF}-nccopy": nccopy, f"{NCREF}-fortran": fortran}


def goals(other: str, times: float) -> list[Target]:
    return [faster_than(other, times, who) for who in PROGRAMS]


def against_curl(name: str, work: str, source: Dataset) -> Case:
    contenders = {
        who: partial(upload, partial(each, source=source)) for who, each in PROGRAMS.items()
    } | {"curl": lambda bench, _: upload(partial(curl, source=source), bench, False)}
    case = Case(name, work, contenders, goals("curl", 0.9), expected, has_bucket=True)
    # MinIO's share of the cores varies from run to run, so these are repeated.
    return replace(case.across(CAMPUS), slow_seconds=20)


def rewrite(is_remote: bool, bench: Bench, checks_all: bool) -> Sample:
    """nccopy of a store of small chunks, whose uploads must not hold up its reads."""
    source = "s3://bucket/source.zarr" if is_remote else bench.scratch / "source.zarr"

    def copy(bench: Bench, place: Place) -> tuple[float, int]:
        options = "--chunks=1,180,180", "--slice=time=0:120", "--overwrite"
        bench.run(paths.NCREF, "copy", *bench.sources(SOURCE), source, *options, env=place.env)
        bench.origin.take_traffic()
        return bench.run(*UNDER_NCREF, "nccopy", source, place.target, env=place.env)[1:]

    return upload(copy, bench, checks_all)


# xarray gets the chunks and the codec that ncref chooses.
XARRAY = partial(xarray_with_dask, "1,360,720", source=SOURCE, codec="1:shuffle:262144")

CASES = [
    against_a_file("write-nccopy", "`nccopy -d1 -s` of 249 MB, to a store or a file", nccopy),
    against_a_file("write-fortran", "a Fortran time loop that writes the same", fortran),
    Case(
        "write-fortran-tenfold",
        "the loop with ten times the records",
        {NCREF: partial(to_store, folder, partial(fortran, source=TENFOLD))},
        [memory_at_most(1.1, "write-fortran")],
        expected,
        needs=["write-fortran"],
    ),
    Case(
        "write-s3",
        "both programs to S3",
        {
            who: partial(to_store, bucket, each)
            for who, each in {**PROGRAMS, "xarray": XARRAY}.items()
        },
        goals("xarray", 2.5),
        expected,
    ),
    Case(
        "rewrite",
        "nccopy of 960 chunks from S3 to S3; `local` reads them from disk",
        {LOCAL: partial(rewrite, False), NCREF: partial(rewrite, True)},
        [faster_than_local(0.5)],
        has_bucket=True,
    ).across(CLOUD),
    against_curl("write", "both programs to S3", SOURCE),
    against_curl("write-tenfold", "the same with ten times the records", TENFOLD),
]

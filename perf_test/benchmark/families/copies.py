"""Copies to Zarr, in a folder and on a real S3 server. zarr-python reads each to check it."""

import json
import math
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import s3fs
import xarray
import zarr
from numcodecs import Blosc

from benchmark.bench import Bench
from benchmark.case import NCREF, Case, Checksums, Sample, Target
from benchmark.datasets import GLOBE, Dataset, compressed, write_fields
from benchmark.reading import python_reader, stored_values
from benchmark.targets import costs_at_most, faster_than_peers, memory_at_most
from support import paths
from support.minio import running_minio

ORDER = 7
STORE = "store"
FILES = 4
CODEC = "--codec=blosc-zstd:3:bitshuffle"


class Place(NamedTuple):
    target: str
    env: Mapping[str, str]
    storage_options: dict[str, Any] | None


# Returns the seconds and the peak memory.
Copier = Callable[[Bench, Place], tuple[float, int]]


def write_files_and_store(folder: Path, dataset: Dataset) -> None:
    steps, *grid = dataset.shape
    for number in range(FILES):
        first = number * steps // FILES
        storage = compressed(1, *grid)
        write_fields(folder / f"{number}.nc", (steps // FILES, *grid), storage, first_step=first)
    parts = [xarray.load_dataset(path, decode_cf=False) for path in sorted(folder.glob("*.nc"))]
    encoding = {"chunks": (1, 180, 180), "compressors": Blosc("zstd", 3, Blosc.BITSHUFFLE)}
    whole = xarray.concat(parts, "time").drop_encoding()
    whole.to_zarr(folder / STORE, zarr_format=2, encoding={"tas": encoding})


SOURCE = Dataset("to-copy", GLOBE, write_files_and_store)


def store_of(bench: Bench, source: Dataset = SOURCE) -> Path:
    return source.folder(bench.data) / STORE


@contextmanager
def folder(bench: Bench) -> Iterator[Place]:
    """Its files are emptied afterwards, not deleted: for minutes after a deletion, ext4 without a
    journal steps over the freed inodes for every new file, which slows the runs that follow."""
    parent = Path(tempfile.mkdtemp(dir=bench.scratch))
    try:
        yield Place(str(parent / "copy.zarr"), {}, None)
    finally:
        for path in filter(Path.is_file, parent.rglob("*")):
            os.truncate(path, 0)


@contextmanager
def bucket(bench: Bench) -> Iterator[Place]:
    with folder(bench) as disk, running_minio(disk.target) as server:
        s3fs.S3FileSystem(**server.options).mkdir("bucket")
        yield Place("s3://bucket/copy.zarr", server.env, server.options)


def ncref_from_store(*options: str, source: Dataset = SOURCE) -> Copier:
    def copy(bench: Bench, place: Place) -> tuple[float, int]:
        command = (paths.NCREF, "copy", store_of(bench, source), place.target, *options)
        return bench.run(*command, env=place.env)[1:]

    return copy


def repeat_steps(joined: Path, times: int) -> None:
    refs = json.loads(joined.read_text())["refs"]
    steps, *grid = GLOBE
    refs["tas/.zarray"] = json.loads(refs["tas/.zarray"]) | {"shape": [times * steps, *grid]}
    refs |= {f"tas/{step}.0.0": refs[f"tas/{step % steps}.0.0"] for step in range(times * steps)}
    joined.write_text(json.dumps(refs))


def ncref_from_files(*options: str, times: int = 1) -> Copier:
    """The time includes the scan that joins the files."""

    def copy(bench: Bench, place: Place) -> tuple[float, int]:
        joined = bench.scratch / "joined.json"
        scan = bench.run(paths.NCREF, "scan", *bench.sources(SOURCE), "-o", joined)
        if times > 1:
            repeat_steps(joined, times)
        copied = bench.run(paths.NCREF, "copy", joined, place.target, *options, env=place.env)
        return scan.seconds + copied.seconds, max(scan.peak_bytes, copied.peak_bytes)

    return copy


def tensorstore(steps: int, bench: Bench, place: Place) -> tuple[float, int]:
    arrays = (store_of(bench) / "tas", f"{place.target}/tas")
    finished = bench.run(*python_reader("gdal", "copy_with_tensorstore"), *arrays, steps)
    return float(finished.output), finished.peak_bytes


def xarray_with_dask(
    chunks: str, bench: Bench, place: Place, source: Dataset = SOURCE, codec: str = "3:bitshuffle:0"
) -> tuple[float, int]:
    program = python_reader("peers", "copy_with_xarray")
    finished = bench.run(
        *program, place.target, chunks, codec, *bench.sources(source), env=place.env
    )
    return float(finished.output), finished.peak_bytes


def rclone_command(env: Mapping[str, str], *words: object) -> tuple[object, ...]:
    return (
        paths.conda_env("s3") / "bin/rclone",
        *words,
        "--s3-provider=Minio",
        "--s3-env-auth",
        "--transfers=32",
        f"--s3-endpoint={env['AWS_ENDPOINT_URL']}",
        f"--s3-region={env['AWS_REGION']}",
    )


def rclone(bench: Bench, place: Place, source: Dataset = SOURCE) -> tuple[float, int]:
    ends = (store_of(bench, source), place.target.replace("s3://", ":s3:"))
    command = rclone_command(place.env, "copy", *ends, "--no-check-dest", "--s3-no-head")
    return bench.run(*command, env=place.env)[1:]


def upload(copier: Copier, bench: Bench, checks_all: bool) -> Sample:
    """A run that writes to the bucket at the far end of the link."""

    def beside_minio(*words: object) -> None:
        env = bench.origin.minio_env
        bench.run(*rclone_command(env, *words), env=env, where=bench.origin.route.far)

    download = Path(tempfile.mkdtemp(dir=bench.scratch))
    beside_minio("mkdir", ":s3:bucket")
    place = Place(f"s3://bucket/{download.name}.zarr", bench.origin.env, None)
    seconds, peak_bytes = copier(bench, place)
    checksums = {}
    if checks_all:
        beside_minio("copy", f":s3:bucket/{download.name}.zarr", download)
        values = zarr.open_array(download / "tas", mode="r")[-GLOBE[0] :]
        checksums["the copy"] = zlib.crc32(values)
    beside_minio("delete", f":s3:bucket/{download.name}.zarr")  # the bucket is in memory
    return Sample(seconds, peak_bytes, checksums)


def copying(
    name: str,
    work: str,
    where: Callable[[Bench], Any],
    copiers: Mapping[str, Copier],
    *targets: Target,
    needs: Sequence[str] = (),
) -> Case:
    def run(copier: Copier, bench: Bench, checks_all: bool) -> Sample:
        with where(bench) as place:
            os.sync()  # a copy that waits for the disk is not to wait for what others wrote
            seconds, peak_bytes = copier(bench, place)
            array = zarr.open_array(f"{place.target}/tas", storage_options=place.storage_options)
            checksums = {"the copy": zlib.crc32(array[-GLOBE[0] :])} if checks_all else {}
        return Sample(seconds, peak_bytes, checksums)

    def expected(bench: Bench) -> Checksums:
        return {"the copy": zlib.crc32(stored_values(bench.sources(SOURCE), "tas"))}

    runners = {who: partial(run, copier) for who, copier in copiers.items()}
    # The disk's pace drifts, so every peer takes every turn.
    return Case(name, work, runners, targets, expected, needs=needs, slow_seconds=math.inf)


def sharding(name: str, steps: int, *targets: Target) -> Case:
    ncref = ncref_from_store(f"--shards=time={steps},lat=all,lon=all")
    return copying(
        name,
        f"the same, in shards of {steps}x360x720",
        folder,
        {NCREF: ncref, "tensorstore": partial(tensorstore, steps)},
        costs_at_most(1.1, "copy-v3"),
        *targets,
        needs=["copy-v3"],
    )


def uploading(name: str, work: str, chunks: str) -> Case:
    copiers = {
        NCREF: ncref_from_files(f"--chunks={chunks}", CODEC),
        "xarray": partial(xarray_with_dask, chunks),
    }
    return copying(name, work, bucket, copiers, faster_than_peers(2))


CASES = [
    copying(
        "copy-v3", "249 MB in 1,920 chunks, Zarr v2 to v3", folder, {NCREF: ncref_from_store()}
    ),
    sharding("copy-shards", 60, faster_than_peers(2.5)),
    sharding("copy-shards-small", 1),
    sharding("copy-shards-one", GLOBE[0]),
    uploading("copy-s3-large", "4 netCDF files to Blosc on S3, in chunks of 39 MB", "38,360,720"),
    uploading("copy-s3-small", "the same in chunks of 130 kB", "1,180,180"),
    copying(
        "copy-s3-as-is",
        "the Zarr v2 store to S3, unchanged",
        bucket,
        {NCREF: ncref_from_store("--zarr=2"), "rclone": rclone},
        faster_than_peers(0.9),
    ),
    copying(
        "copy-recompress",
        "the files to Blosc in a folder",
        folder,
        {NCREF: ncref_from_files(CODEC)},
    ),
    copying(
        "copy-recompress-tenfold",
        "the same, ten times over in one array",
        folder,
        {NCREF: ncref_from_files(CODEC, times=10)},
        memory_at_most(1.1, "copy-recompress"),
        needs=["copy-recompress"],
    ),
]

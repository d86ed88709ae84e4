"""Opening a pattern of plain files in a bucket, for the first time and again."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from benchmark.bench import UNDER_NCREF, Bench
from benchmark.case import NCREF, Case, Contender, Sample, Target
from benchmark.datasets import Dataset
from benchmark.families.archives import ARCHIVE
from benchmark.families.copies import rclone_command
from benchmark.link import CLOUD
from benchmark.plan import whole
from benchmark.reading import Reading, python_reader
from benchmark.targets import faster_than_peers, requests_at_most
from support.minio import KEY_ID, SECRET

ORDER = 11.5

# Puts the archive into a bucket unless it is there, and gives that bucket's name.
Bucket = Callable[[Bench], str]


def on_nginx(bench: Bench) -> str:
    """nginx serves the files already, and lacks only their listing."""
    entries = []
    for path in ARCHIVE.sources(bench.data):
        size, modified = path.stat().st_size, int(path.stat().st_mtime)
        date = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(modified))
        entries.append(
            f"<Contents><Key>{ARCHIVE.name}/{path.name}</Key><LastModified>{date}</LastModified>"
            f'<ETag>"{modified:x}-{size:x}"</ETag><Size>{size}</Size></Contents>'
        )
    (bench.scratch / "origin/listing.xml").write_text(
        f"<ListBucketResult><IsTruncated>false</IsTruncated>{''.join(entries)}</ListBucketResult>"
    )
    return f"{bench.latency_ms}ms"


def on_minio(bench: Bench) -> str:
    uploaded = bench.scratch / "uploaded"
    if not uploaded.exists():
        env = bench.origin.minio_env
        words = ("copy", "--include=*.nc", ARCHIVE.folder(bench.data), ":s3:bucket/archive")
        bench.run(*rclone_command(env, *words), env=env, where=bench.origin.route.far)
        uploaded.touch()
    return "bucket"


def on_pattern(
    bucket: Bucket, command: Sequence[object], bench: Bench
) -> tuple[Sequence[object], Sequence[object]]:
    login = f"AWS_ACCESS_KEY_ID={KEY_ID}", f"AWS_SECRET_ACCESS_KEY={SECRET}"
    prefix = ("env", f"AWS_ENDPOINT_URL={bench.origin.url}", *login)
    return (*prefix, *command), [f"s3://{bucket(bench)}/{ARCHIVE.name}/*.nc"]


def with_ncref(
    bucket: Bucket, is_cold: bool, bench: Bench, _: Dataset
) -> tuple[Sequence[object], Sequence[object]]:
    folder = tempfile.mkdtemp(dir=bench.scratch) if is_cold else bench.scratch / "cache"
    return on_pattern(bucket, (f"NCREF_CACHE_DIR={folder}", *UNDER_NCREF, bench.c_reader), bench)


def warmed(contender: Contender, bench: Bench, checks_all: bool) -> Sample:
    if not (bench.scratch / "cache").exists():
        contender(bench, checks_all)
        bench.origin.take_traffic()
    return contender(bench, checks_all)


def opening(name: str, work: str, bucket: Bucket, *targets: Target, is_cold: bool = True) -> Case:
    readers = {
        NCREF: partial(with_ncref, bucket, is_cold),
        "mfdataset": lambda bench, _: on_pattern(
            bucket, python_reader("xarray", "with_mfdataset"), bench
        ),
    }
    reading = Reading(ARCHIVE, whole(ARCHIVE.shape[:1], "time"), readers=readers)
    case = reading.case(name, work, "ncref mfdataset" if is_cold else NCREF, *targets)
    runners = case.contenders if is_cold else {NCREF: partial(warmed, case.contenders[NCREF])}
    case = replace(case, contenders=runners, has_bucket=bucket is on_minio).across(CLOUD)
    # xarray's time varies by a third from run to run, so where it is judged, it is repeated.
    return replace(case, slow_seconds=20, repeat_factor=4) if targets else case


CASES = [
    opening(
        "pattern",
        "open the archive's 200 files in a bucket by a pattern, and read their times",
        on_nginx,
        faster_than_peers(30),
    ),
    opening("pattern-again", "the same once more", on_nginx, requests_at_most(1), is_cold=False),
    opening("pattern-minio", "the first open again, from a MinIO that shares the cores", on_minio),
]

"""Opening a pattern of plain files in a bucket, for the first time and again."""

import tempfile
from collections.abc import Sequence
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

ORDER = 11.5
PATTERN = "s3://bucket/archive/*.nc"


def with_cache(
    is_cold: bool, bench: Bench, _: Dataset
) -> tuple[Sequence[object], Sequence[object]]:
    folder = tempfile.mkdtemp(dir=bench.scratch) if is_cold else bench.scratch / "cache"
    command = ("env", f"NCREF_CACHE_DIR={folder}", *UNDER_NCREF, bench.c_reader)
    return command, [PATTERN]


def prepared(contender: Contender, is_cold: bool, bench: Bench, checks_all: bool) -> Sample:
    uploaded = bench.scratch / "uploaded"
    if not uploaded.exists():
        env = bench.origin.minio_env
        words = ("copy", "--include=*.nc", ARCHIVE.folder(bench.data), ":s3:bucket/archive")
        bench.run(*rclone_command(env, *words), env=env, where=bench.origin.route.far)
        uploaded.touch()
        if not is_cold:
            contender(bench, checks_all)
            bench.origin.take_traffic()
    return contender(bench, checks_all)


def opening(name: str, work: str, contenders: str, target: Target, is_cold: bool) -> Case:
    readers = {
        NCREF: partial(with_cache, is_cold),
        "mfdataset": lambda *_: (python_reader("xarray", "with_mfdataset"), [PATTERN]),
    }
    reading = Reading(ARCHIVE, whole(ARCHIVE.shape[:1], "time"), readers=readers)
    case = reading.case(name, work, contenders, target)
    runners = {who: partial(prepared, run, is_cold) for who, run in case.contenders.items()}
    return replace(case, contenders=runners, has_bucket=True).across(CLOUD)


CASES = [
    opening(
        "pattern",
        "open the archive's 200 files in a bucket by a pattern, and read their times",
        "ncref mfdataset",
        faster_than_peers(30),
        is_cold=True,
    ),
    opening("pattern-again", "the same once more", NCREF, requests_at_most(1), is_cold=False),
]

"""An Icechunk repository of ten million references, in 100 manifests."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmark.bench import UNDER_NCREF, Bench
from benchmark.case import NCREF, Case, Checksums, Outcome, Sample, Verdict
from benchmark.datasets import Dataset
from benchmark.large_repository import PREFIX, value_at
from benchmark.plan import Axis, Loop, Plan
from benchmark.readers.replay import checksum
from support import paths

ORDER = 1.7
POINT = (777, 55, 33)
# So long that the time tells the number of round trips.
LATENCY_MS = 400


def write(folder: Path, dataset: Dataset) -> None:
    command = ["/usr/bin/python3", "-m", "benchmark.large_repository", folder, *dataset.shape]
    subprocess.run(list(map(str, command)), cwd=paths.SOURCE / "nc_test", check=True)


ARCHIVE = Dataset("icechunk-10m", (1000, 100, 100), write)


def first_value(bench: Bench, _: bool) -> Sample:
    url = bench.url(ARCHIVE.folder(bench.data))
    plan = bench.scratch / "plan"
    plan.write_text(Plan([Loop("tas", list(map(Axis, POINT)))]).text())
    env = {"NCREF_CACHE_DIR": "none", "NCREF_REMAP": f"{PREFIX}={url}/"}
    finished = bench.run(*UNDER_NCREF, bench.c_reader, plan, "all", 1, f"{url}/archive", env=env)
    seconds, _, digest = finished.output.split()
    return Sample(float(seconds), finished.peak_bytes, {"the value": int(digest)})


def expected(_: Bench) -> Checksums:
    return {"the value": checksum(np.array([value_at(*POINT, *ARCHIVE.shape[1:])], "<i4"))}


def five_round_trips(outcome: Outcome, _: Mapping[str, Outcome]) -> Verdict | None:
    ours = outcome.figures.get(NCREF)
    return ours and Verdict("round trips", 1000 * ours.seconds // LATENCY_MS, 5, False)


def under_100_mb(outcome: Outcome, _: Mapping[str, Outcome]) -> Verdict | None:
    ours = outcome.figures.get(NCREF)
    return ours and Verdict("MB of memory", ours.peak_bytes / 1e6, 100, False)


CASES = [
    Case(
        "icechunk-first",
        "the first value from a repository of ten million references",
        {NCREF: first_value},
        [five_round_trips, under_100_mb],
        expected,
        LATENCY_MS,
    )
]

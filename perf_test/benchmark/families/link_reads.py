"""Reads over HTTPS, across links with a real round trip and rate."""

import filecmp
import os
from dataclasses import replace
from functools import partial

from benchmark.bench import Bench, ContenderError
from benchmark.case import LOCAL, Case, Sample, Target
from benchmark.datasets import GLOBE, STEPS, TILES, Dataset, compressed, one_file
from benchmark.link import CAMPUS, CLOUD, HOME, SLOW, Link
from benchmark.plan import Axis, Loop, Plan, steps, whole
from benchmark.reading import ON_CONDA, ON_DEBIAN, WITH_CERT_DIR, Reading
from benchmark.targets import faster_than

ORDER = 10
CURL = "curl"
OURS = f"{ON_CONDA} {ON_DEBIAN} {WITH_CERT_DIR}"
FASTEST_PEER = None

# 25 MB and 1 MB, which cross their links in four seconds and in two.
FOR_HOME = one_file("steps-84", (84, *GLOBE[1:]), compressed(1, *GLOBE[1:]))
FOR_SLOW = one_file("coarse-steps-12", (12, 180, 360), compressed(1, 180, 360))


def download(dataset: Dataset, bench: Bench, checks_all: bool) -> Sample:
    """One `curl` of the file, by its own clock. It decodes nothing."""
    [source] = bench.sources(dataset)
    output = bench.scratch / "download" if checks_all else os.devnull
    options = ("--silent", "--show-error", "--fail", "--write-out", "%{time_total}")
    finished = bench.run(CURL, *options, "--output", output, bench.url(source))
    if checks_all and not filecmp.cmp(source, output, shallow=False):
        raise ContenderError("its download differs from the file")
    return Sample(float(finished.output), finished.peak_bytes, {})


def across(
    link: Link, name: str, work: str, reading: Reading, contenders: str, *targets: Target
) -> Case:
    case = reading.case(name, work, contenders.replace(CURL, ""), *targets).across(link)
    curl = {CURL: partial(download, reading.dataset)} if CURL in contenders else {}
    return replace(case, contenders={**case.contenders, **curl})


def goals(other: str | None, on_conda: float, on_debian: float) -> list[Target]:
    times = {ON_CONDA: on_conda, ON_DEBIAN: on_debian, WITH_CERT_DIR: on_debian}
    return [faster_than(other, goal, who) for who, goal in times.items()]


def point(row: int, column: int, length: int = GLOBE[0]) -> Loop:
    return Loop("tas", [Axis(length=length), Axis(row), Axis(column)])


def all_at_once(link: Link, dataset: Dataset, contenders: str, *targets: Target) -> Case:
    work = f"{'x'.join(map(str, dataset.shape))} floats in a chunk a step, in one call"
    reading = Reading(dataset, whole(dataset.shape))
    return across(link, "whole", work, reading, contenders, *targets)


def step_by_step(link: Link, dataset: Dataset, contenders: str, *targets: Target) -> Case:
    reading = Reading(dataset, steps(dataset.shape), first_calls={"zarr": 12})
    work = "the same, a call for each time step"
    return across(link, "steps", work, reading, contenders, *targets)


def series(link: Link, length: int, contenders: str, *targets: Target) -> Case:
    reading = Reading(TILES, Plan([point(200, 300, length)]))
    work = f"one point's {length} steps from the tiles"
    return across(link, "series", work, reading, contenders, *targets)


def with_http2(case: Case) -> Case:
    work = f"{case.work}, from an origin that offers HTTP/2"
    return replace(case, name=f"{case.name}-http2", work=work, offers_http2=True)


CASES = [
    across(
        CLOUD,
        "step",
        "one 1 MB chunk",
        Reading(STEPS, steps(GLOBE, range(100, 101))),
        f"{OURS} zarr",
        *goals("zarr", 1.5, 1.5),
    ),
    series(CLOUD, 240, f"{OURS} zarr gdal", *goals("zarr", 1.8, 1)),
    across(
        CLOUD,
        "series-warm",
        "the same, on the connections that another point's series has opened",
        Reading(TILES, Plan([point(20, 30), point(200, 300)]), is_warm=True),
        f"{OURS} zarr",
        *goals("zarr", 2, 2),
    ),
    all_at_once(CLOUD, STEPS, f"{OURS} {LOCAL} zarr gdal", *goals(FASTEST_PEER, 3, 2.2)),
    step_by_step(CLOUD, STEPS, f"{OURS} {LOCAL} zarr", *goals(LOCAL, 2, 1.5)),
    all_at_once(CAMPUS, STEPS, f"{OURS} zarr {CURL}", *goals(CURL, 1.05, 1.05)),
    step_by_step(CAMPUS, STEPS, f"{OURS} {CURL}", *goals(CURL, 1, 1)),
    series(CAMPUS, 240, f"{OURS} zarr", *goals("zarr", 1.3, 1)),
    # Runs that are near the target are to be repeated, though they take four seconds.
    *(
        replace(make(HOME, FOR_HOME, f"{OURS} {CURL}", *goals(CURL, 0.95, 0.95)), slow_seconds=6)
        for make in (all_at_once, step_by_step)
    ),
    series(HOME, 240, f"{OURS} zarr", *goals("zarr", 1, 1)),
    all_at_once(SLOW, FOR_SLOW, f"{ON_DEBIAN} {CURL}"),
    step_by_step(SLOW, FOR_SLOW, f"{ON_DEBIAN} {CURL}"),
    series(SLOW, 60, f"{ON_DEBIAN} zarr"),
    with_http2(series(CLOUD, 240, f"{OURS} zarr", *goals("zarr", 1.8, 1))),
    with_http2(series(CAMPUS, 240, f"{OURS} zarr", *goals("zarr", 1.3, 1))),
    with_http2(series(HOME, 240, f"{OURS} zarr", *goals("zarr", 1, 1))),
]

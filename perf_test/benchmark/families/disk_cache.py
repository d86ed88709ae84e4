"""A second run, which finds its chunks in the disk cache."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from benchmark.bench import Bench
from benchmark.case import NCREF, Case, Contender, Sample
from benchmark.datasets import GLOBE, STEPS, TILES, Dataset
from benchmark.plan import Plan, steps, whole
from benchmark.reading import READERS, Reading
from benchmark.targets import bytes_at_most, faster_than_local

ORDER = 4


def with_cache(bench: Bench, data: Dataset) -> tuple[Sequence[object], Sequence[object]]:
    command, files = READERS[NCREF](bench, data)
    settings = ("NCREF_CACHE_DISK=1G", f"NCREF_CACHE_DIR={bench.scratch / 'cache'}")
    return ("env", *settings, *command), files


def after_a_first_run(contender: Contender, bench: Bench, checks_all: bool) -> Sample:
    if not (bench.scratch / "cache").exists():
        contender(bench, checks_all)
        bench.origin.take_traffic()
    return contender(bench, checks_all)


def second_run(name: str, dataset: Dataset, plan: Plan) -> Case:
    reading = Reading(dataset, plan, readers={**READERS, NCREF: with_cache})
    case = reading.case(
        f"cached-{name}",
        f"`{name}` once more, with `CACHE_DISK`",
        "ncref local",
        faster_than_local(2),
        bytes_at_most(0.02, reading.needed_bytes),
    )
    cached = partial(after_a_first_run, case.contenders[NCREF])
    return replace(case, contenders={**case.contenders, NCREF: cached})


CASES = [
    second_run("whole", STEPS, whole(GLOBE)),
    second_run("steps", STEPS, steps(GLOBE)),
    second_run("tiles", TILES, whole(GLOBE)),
]

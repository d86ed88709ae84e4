"""`ncref info` and `ncref verify`, which have no peers. What they print is checked."""

from collections.abc import Callable
from pathlib import Path

from benchmark.bench import Bench, ContenderError
from benchmark.case import NCREF, Case, Sample
from benchmark.datasets import Dataset
from benchmark.families.archives import ARCHIVE, MILLION, ONE_YEAR
from benchmark.families.reads import STEPS, TILES
from support import paths

ORDER = 8

SetMaker = Callable[[Bench], Path]


def kerchunks(dataset: Dataset) -> SetMaker:
    return lambda bench: bench.sets(dataset)[0]


def scanned(dataset: Dataset, is_remote: bool = True) -> SetMaker:
    def make(bench: Bench) -> Path:
        output = bench.scratch / "scanned.json"
        if not output.exists():
            sources = map(bench.url if is_remote else str, bench.sources(dataset))
            bench.run(paths.NCREF, "scan", *sources, "-o", output)
            bench.origin.take_traffic()
        return output

    return make


def checking(name: str, work: str, words: str, make_set: SetMaker, expected: str) -> Case:
    def run(bench: Bench, _: bool) -> Sample:
        finished = bench.run(paths.NCREF, *words.split(), make_set(bench))
        if expected not in finished.output:
            raise ContenderError(f'it did not print "{expected}":\n{finished.output[-2000:]}')
        return Sample(finished.seconds, finished.peak_bytes, {})

    return Case(name, work, {NCREF: run})


def comparing(name: str, work: str, make_set: SetMaker, chunks: int) -> Case:
    return checking(name, work, "verify --deep", make_set, f" {chunks} of them compared")


CASES = [
    checking("info-small", "`ncref info` on one file's set", "info", kerchunks(ONE_YEAR), "tas"),
    checking(
        "info", "the same on a million references", "info --json", kerchunks(MILLION), ":1000000,"
    ),
    checking(
        "verify", "`ncref verify` on the archive", "verify", scanned(ARCHIVE), "200 of them against"
    ),
    comparing("verify-deep", "the same with `--deep`", scanned(ARCHIVE), 2400),
    comparing("verify-deep-local", "the same on local files", scanned(ARCHIVE, False), 2400),
    comparing("verify-deep-steps", "`--deep` on the file of steps", scanned(STEPS), 240),
    comparing("verify-deep-tiles", "`--deep` on the file of tiles", scanned(TILES), 15360),
]

"""Scanning and joining files. Each set that is made is then read whole, to check it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmark.bench import UNDER_NCREF, Bench
from benchmark.case import NCREF, Case, Sample, Target
from benchmark.datasets import Dataset, compressed, write_fields
from benchmark.families.archives import ARCHIVE
from benchmark.plan import Plan, whole
from benchmark.reading import Reading, python_reader
from benchmark.targets import costs_at_most, faster_than_peers
from support import paths

ORDER = 6
KERCHUNK = "kerchunk"
WITH_KERCHUNK = python_reader("peers", "scan_with_kerchunk")
WITH_SUPPORT = {"PYTHONPATH": f"{paths.SOURCE}/perf_test:{paths.SOURCE}/nc_test"}
OUTPUT = "scanned.json"
TILE = (3, 6)


def scanning(
    name: str,
    work: str,
    dataset: Dataset,
    contenders: Sequence[str],
    *targets: Target,
    is_remote: bool = False,
    needs: Sequence[str] = (),
    plan: Plan | None = None,
) -> Case:
    """`plan` is what to read for the check, where that is not everything."""
    readers = {NCREF: lambda bench, _: ((*UNDER_NCREF, bench.c_reader), [bench.scratch / OUTPUT])}
    check = Reading(dataset, plan or whole(dataset.shape), readers=readers).case(name, work, NCREF)

    def run(who: str, bench: Bench, checks_all: bool) -> Sample:
        sources = bench.sources(dataset)
        listing, output = bench.scratch / "sources", bench.scratch / OUTPUT
        listing.write_text("\n".join(map(bench.url if is_remote else str, sources)))
        output.unlink(missing_ok=True)
        if who == NCREF:
            finished = bench.run(paths.NCREF, "scan", "--from", listing, "-o", output)
        else:
            finished = bench.run(*WITH_KERCHUNK, output, listing, env=WITH_SUPPORT)
        seconds = finished.seconds if who == NCREF else float(finished.output)
        checksums = check.contenders[NCREF](bench, True).checksums if checks_all else {}
        return Sample(seconds, finished.peak_bytes, checksums)

    runners = {who: partial(run, who) for who in contenders}
    return Case(name, work, runners, targets, check.expected, needs=needs)


def tiled_files(name: str, files: int, steps: int, grid: tuple[int, int]) -> Dataset:
    def write(folder: Path, _: Dataset) -> None:
        for number in range(files):
            path = folder / f"part{number:04}.nc"
            write_fields(path, (steps, *grid), compressed(1, *TILE), first_step=number * steps)

    return Dataset(name, (files * steps, *grid), write, is_joined=True)


BOTH = (NCREF, KERCHUNK)
MANY_CHUNKS = tiled_files("chunks-27e4", 1, 300, (90, 180))

CASES = [
    scanning("scan", "scan and join the archive's 200 files", ARCHIVE, BOTH, faster_than_peers(10)),
    scanning(
        "scan-remote",
        "the same at the origin",
        ARCHIVE,
        BOTH,
        faster_than_peers(10),
        is_remote=True,
    ),
    scanning(
        "scan-files-tenth", "200 files of one step", tiled_files("files-200", 200, 1, TILE), [NCREF]
    ),
    scanning(
        "scan-files",
        "2,000 files of one step",
        tiled_files("files-2000", 2000, 1, TILE),
        [NCREF],
        costs_at_most(12, "scan-files-tenth"),
        needs=["scan-files-tenth"],
    ),
    scanning(
        "scan-chunks-tenth",
        "a file of 27,000 chunks",
        tiled_files("chunks-27e3", 1, 30, (90, 180)),
        [NCREF],
    ),
    scanning(
        "scan-chunks",
        "a file of 270,000 chunks",
        MANY_CHUNKS,
        [NCREF],
        costs_at_most(12, "scan-chunks-tenth"),
        needs=["scan-chunks-tenth"],
    ),
    scanning("scan-chunks-remote", "the same at the origin", MANY_CHUNKS, [NCREF], is_remote=True),
]

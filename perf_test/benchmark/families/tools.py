"""Debian's netCDF tools, timed as whole processes."""

import shlex
import zlib
from collections.abc import Callable, Sequence
from functools import partial

from benchmark.bench import UNDER_NCREF, Bench
from benchmark.case import LOCAL, NCREF, Case, Contender, Sample
from benchmark.datasets import STEPS
from benchmark.readers.replay import checksum
from benchmark.reading import stored_values
from benchmark.targets import faster_than_local, slower_than_local_at_most

ORDER = 3


def invocation(who: str, bench: Bench, command: str, reads_set: bool = True) -> list[str]:
    [path] = bench.sets(STEPS) if reads_set and who == NCREF else bench.sources(STEPS)
    return [*map(str, UNDER_NCREF if who == NCREF else ()), *shlex.split(command), str(path)]


def both(run: Callable[[str, Bench, bool], Sample]) -> dict[str, Contender]:
    # Local goes first, so that its output is what the other must agree with.
    return {who: partial(run, who) for who in (LOCAL, NCREF)}


def writing_a_file(name: str, command: str) -> Case:
    def run(who: str, bench: Bench, _: bool) -> Sample:
        output = bench.scratch / "output.nc"
        finished = bench.run(*invocation(who, bench, command), output)
        checksums = {"the output": checksum(stored_values([output], "tas"))}
        output.unlink()
        return Sample(finished.seconds, finished.peak_bytes, checksums)

    return Case(name, f"`{command}` on the data of steps", both(run), [faster_than_local(1.5)])


def script(commands: Sequence[str], reads_set: bool, share: float = 1) -> dict[str, Contender]:
    """Commands that print, one after another. They are `share` of the case's work."""

    def run(who: str, bench: Bench, _: bool) -> Sample:
        lines = (shlex.join(invocation(who, bench, command, reads_set)) for command in commands)
        finished = bench.run("sh", "-ec", "\n".join(lines))
        checksums = {"the output": zlib.crc32(finished.output.encode())}
        return Sample(finished.seconds / share, finished.peak_bytes, checksums, share)

    return both(run)


POINT = r"ncks -H -C -s '%.7f\n' -v tas -d lat,200 -d lon,300"

CASES = [
    writing_a_file("ncra", "ncra"),
    writing_a_file("nccopy", "nccopy -d0"),
    writing_a_file("cdo", "cdo -s -f nc4 timmean"),
    Case(
        "ordinary-file",
        "40 runs of `ncdump -h` on an ordinary file",
        script(["ncdump -h"] * 40, reads_set=False),
        [slower_than_local_at_most(1.05)],
    ),
    Case(
        "short-runs",
        "200 runs of `ncks`, each for one value",
        script([f"{POINT} -d time,{time}" for time in range(20)], reads_set=True, share=20 / 200),
    ),
]

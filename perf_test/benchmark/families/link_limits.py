"""Limits over HTTPS: many processes on one link, and what one network thread can receive."""

import shlex
from functools import partial

from benchmark.bench import Bench, ContenderError
from benchmark.case import LOCAL, Case, Checksums, Sample
from benchmark.datasets import GLOBE, STEPS
from benchmark.families.reads import CONTIGUOUS
from benchmark.link import CAMPUS, CLOUD
from benchmark.plan import steps, whole
from benchmark.readers.replay import checksum
from benchmark.reading import ON_CONDA, ON_DEBIAN, READERS, Reading, stored_values
from support import paths

ORDER = 12
PROCESSES = 64
STEPS_EACH = 3
METER = paths.BUILD / "perf_test/libreceive_meter.so"


def steps_of(process: int) -> range:
    return range(process * STEPS_EACH, (process + 1) * STEPS_EACH)


def crowd(reader: str, bench: Bench, checks_all: bool) -> Sample:
    """The time is from the start of the first process to the end of the last."""
    command, files = READERS[reader](bench, STEPS)
    mode = "all" if checks_all else "last"
    starts, waits = [], []
    for process in range(PROCESSES):
        plan = bench.scratch / f"plan{process}"
        plan.write_text(steps(GLOBE, steps_of(process)).text())
        words = shlex.join(map(str, [*command, plan, mode, STEPS_EACH, *files]))
        starts.append(f"{words} >{shlex.quote(f'{plan}.out')} & pid{process}=$!")
        waits.append(f"wait $pid{process} || status=1")
    script = bench.scratch / f"{reader}.sh"
    script.write_text("\n".join([*starts, "status=0", *waits, "exit $status\n"]))
    finished = bench.run("sh", script)
    outputs = ((bench.scratch / f"plan{process}.out").read_text() for process in range(PROCESSES))
    checksums = {
        f"{mode} of process {process}": int(output.split()[-1])
        for process, output in enumerate(outputs)
    }
    return Sample(finished.seconds, finished.peak_bytes, checksums)


def crowd_checksums(bench: Bench) -> Checksums:
    values = stored_values(bench.sources(STEPS), "tas")
    return {
        f"{mode} of process {process}": checksum(values[times])
        for process in range(PROCESSES)
        for mode, times in (("all", steps_of(process)), ("last", steps_of(process)[-1]))
    }


def metered(reader: str, bench: Bench, _: bool) -> Sample:
    plan = bench.scratch / "plan"
    plan.write_text(whole(GLOBE).text())
    command, files = READERS[reader](bench, CONTIGUOUS)
    # Few enough connections that all are open before the meter starts to count.
    variables = (f"LD_PRELOAD={METER}", "NCREF_CONNECTIONS=16")
    finished = bench.run("env", *variables, *command, plan, "last", 1, *files)
    first, rest, digest, *meter = finished.output.split()
    if not meter:
        raise ContenderError("the meter saw too few bytes pass through recv")
    received, cpu_seconds = map(float, meter)
    checksums = {"last of 1 calls": int(digest)}
    seconds = float(first) + float(rest)
    return Sample(seconds, finished.peak_bytes, checksums, thread_rate=received / cpu_seconds)


CROWD = Case(
    "crowd",
    f"{PROCESSES} processes at once, each with a loop over {STEPS_EACH} steps of its own",
    {reader: partial(crowd, reader) for reader in (ON_DEBIAN, LOCAL)},
    expected=crowd_checksums,
)
CEILING = Case(
    "ceiling",
    "249 MB without compression, in one call, on 16 connections",
    {reader: partial(metered, reader) for reader in (ON_CONDA, ON_DEBIAN)},
    expected=Reading(CONTIGUOUS, whole(GLOBE)).expected,
)

CASES = [CROWD.across(CLOUD), CROWD.across(CAMPUS), CEILING.across(CLOUD)]

"""Cases, and how one is measured."""

import statistics
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import NamedTuple

from benchmark.bench import Bench, ContenderError
from benchmark.link import Link
from benchmark.origin import Traffic

NCREF = "ncref"  # also the start of a name such as ncref-debian
LOCAL = "local"  # netCDF-C on the local file. Any other contender is a peer.

# Checksums by what they cover. All who give one for the same part must give the same.
Checksums = Mapping[str, int]


def is_kind_of(contender: str, kind: str) -> bool:
    return contender == kind or contender.startswith(f"{kind}-")


class Sample(NamedTuple):
    seconds: float
    peak_bytes: int
    checksums: Checksums
    share: float = 1  # of the work that was done; below 1, the seconds are extrapolated
    thread_rate: float = 0  # bytes a CPU second of the network thread, where that is measured
    stored_bytes: int = 0  # the size of what it wrote, where that is measured


# The flag asks for a checksum of every value. Stopping the clock for those would give read-ahead
# free time, so timed runs check only what they can once the clock has stopped.
Contender = Callable[[Bench, bool], Sample]


class Figures(NamedTuple):
    """Medians of a contender's runs."""

    seconds: float
    peak_bytes: int
    traffic: Traffic
    runs: int
    share: float
    thread_rate: float
    stored_bytes: int


class Verdict(NamedTuple):
    measure: str
    value: float
    goal: float
    is_floor: bool  # whether the goal is the least, not the most

    @property
    def is_met(self) -> bool:
        return self.value >= self.goal if self.is_floor else self.value <= self.goal


@dataclass
class Outcome:
    case: "Case"
    bench: Bench
    figures: dict[str, Figures] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)

    @property
    def ours(self) -> list[str]:
        return [name for name in self.figures if is_kind_of(name, NCREF)]

    @property
    def usual_builds(self) -> list[str]:
        """Those of ours that need no setting up of the machine."""
        return [name for name in self.ours if name != f"{NCREF}-certdir"]

    @property
    def fastest_peer(self) -> str | None:
        peers = (name for name in self.figures if name not in (*self.ours, LOCAL))
        return min(peers, key=lambda name: self.figures[name].seconds, default=None)

    @property
    def lacks_its_link(self) -> bool:
        return self.case.link != self.bench.origin.route.link

    def speedup(self, other: str | None, who: str = NCREF) -> float | None:
        if who not in self.figures or other not in self.figures:
            return None
        return self.figures[other].seconds / self.figures[who].seconds


# Given an outcome and all earlier ones by name. None if a contender that it needs did not run.
Target = Callable[[Outcome, Mapping[str, Outcome]], Verdict | None]


@dataclass(frozen=True)
class Case:
    name: str
    work: str
    contenders: Mapping[str, Contender]
    targets: Sequence[Target] = ()
    expected: Callable[[Bench], Checksums] = lambda _: {}
    latency_ms: int | None = None  # None follows --latency
    needs: Sequence[str] = ()  # earlier cases that its targets refer to
    slow_seconds: float = 3.0  # a contender other than ncref that takes longer runs only once
    repeat_factor: int = 1  # times --repeat
    link: Link | None = None  # None is plain HTTP on loopback
    has_bucket: bool = False  # whether the origin across the link has a MinIO
    offers_http2: bool = False  # as Google's buckets and CDNs do, and S3 does not

    def across(self, link: Link) -> "Case":
        """The same over HTTPS on a link, whose name comes before its own."""
        return replace(self, name=f"{link.name}-{self.name}", link=link, slow_seconds=2)


def measure(case: Case, bench: Bench, only: Collection[str], repeat: int) -> Outcome:
    """Runs each contender once with every value checked, then all in turn `repeat` times."""
    outcome = Outcome(case, bench)
    agreed = {part: (value, "the source") for part, value in case.expected(bench).items()}
    runs: dict[str, list[tuple[Sample, Traffic]]] = {}
    active = [name for name in case.contenders if not only or name in only]
    for turn in range(1 + repeat * case.repeat_factor):
        for name in list(active):
            began = perf_counter()
            try:
                sample = case.contenders[name](bench, turn == 0)
                _check_agreement(name, sample.checksums, agreed)
            except ContenderError as error:
                outcome.failures[name] = str(error)
                active.remove(name)
                bench.origin.take_traffic()
                continue
            runs.setdefault(name, []).append((sample, bench.origin.take_traffic()))
            is_slow = min(sample.seconds, perf_counter() - began) > case.slow_seconds
            # On the links, repeating each slow run of ncref would double the benchmark's time.
            must_repeat = is_kind_of(name, NCREF) and (name in only or not case.link)
            if turn == 0 and is_slow and not must_repeat:
                active.remove(name)
    for name, its_runs in runs.items():
        if name not in outcome.failures:
            outcome.figures[name] = _medians(its_runs[1:] or its_runs)
    return outcome


def _check_agreement(name: str, checksums: Checksums, agreed: dict[str, tuple[int, str]]) -> None:
    for part, value in checksums.items():
        expected, witness = agreed.setdefault(part, (value, name))
        if value != expected:
            raise ContenderError(f"its values in {part} differ from those of {witness}")


def _medians(runs: Sequence[tuple[Sample, Traffic]]) -> Figures:
    samples, traffics = zip(*runs, strict=True)
    return Figures(
        seconds=statistics.median(sample.seconds for sample in samples),
        peak_bytes=statistics.median_high(sample.peak_bytes for sample in samples),
        traffic=Traffic(*map(statistics.median_high, zip(*traffics, strict=True))),
        runs=len(runs),
        share=samples[0].share,
        thread_rate=statistics.median(sample.thread_rate for sample in samples),
        stored_bytes=samples[0].stored_bytes,
    )

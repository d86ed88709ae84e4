"""The goals that a case may set for ncref. Each is judged only where ncref has figures."""

from collections.abc import Callable, Mapping

from benchmark.bench import Bench
from benchmark.case import LOCAL, NCREF, Figures, Outcome, Target, Verdict

Earlier = Mapping[str, Outcome]


def _target(
    measure: str,
    goal: float,
    is_floor: bool,
    value: Callable[[Outcome, Earlier], float | None],
    who: str = NCREF,
) -> Target:
    def judge(outcome: Outcome, earlier: Earlier) -> Verdict | None:
        found = value(outcome, earlier) if who in outcome.figures else None
        return None if found is None else Verdict(measure, found, goal, is_floor)

    return judge


def faster_than(other: str | None, times: float, who: str = NCREF) -> Target:
    """`other` is a contender, or None for the fastest peer."""

    def value(outcome: Outcome, _: Earlier) -> float | None:
        return outcome.speedup(other or outcome.fastest_peer, who)

    whose = "" if who == NCREF else f" of {who}"
    others = other or "the fastest peer's"
    return _target(f"speed{whose} over {others}", times, True, value, who)


def faster_than_peers(times: float) -> Target:
    return faster_than(None, times)


def faster_than_local(times: float) -> Target:
    return faster_than(LOCAL, times)


def slower_than_local_at_most(times: float) -> Target:
    def value(outcome: Outcome, _: Earlier) -> float | None:
        speedup = outcome.speedup(LOCAL)
        return speedup and 1 / speedup

    return _target("time over local", times, False, value)


def bytes_at_most(times: float, needed: Callable[[Bench], int]) -> Target:
    def value(outcome: Outcome, _: Earlier) -> float:
        return outcome.figures[NCREF].traffic.bytes / needed(outcome.bench)

    return _target("bytes over those needed", times, False, value)


def files_at_most(count: int) -> Target:
    return _target(
        "files touched", count, False, lambda outcome, _: outcome.figures[NCREF].traffic.files
    )


def leaner_than_peers(times: float) -> Target:
    def value(outcome: Outcome, _: Earlier) -> float | None:
        peaks = {name: figures.peak_bytes for name, figures in outcome.figures.items()}
        peers = [peak for name, peak in peaks.items() if name not in (NCREF, LOCAL)]
        return min(peers) / peaks[NCREF] if peers else None

    return _target("the leanest peer's memory over ncref's", times, True, value)


def _over_other_case(
    name: str, figure: Callable[[Figures], float], times: float, other_case: str
) -> Target:
    def value(outcome: Outcome, earlier: Earlier) -> float | None:
        other = earlier[other_case].figures.get(NCREF)
        return other and figure(outcome.figures[NCREF]) / figure(other)

    return _target(f"{name} over that of {other_case}", times, False, value)


def costs_at_most(times: float, other_case: str) -> Target:
    return _over_other_case("time", lambda figures: figures.seconds, times, other_case)


def memory_at_most(times: float, other_case: str) -> Target:
    return _over_other_case("memory", lambda figures: figures.peak_bytes, times, other_case)


def extra_memory_within(allowed: Callable[[Bench], int], other_case: str) -> Target:
    def value(outcome: Outcome, earlier: Earlier) -> float | None:
        other = earlier[other_case].figures.get(NCREF)
        peak = outcome.figures[NCREF].peak_bytes
        return other and (peak - other.peak_bytes) / allowed(outcome.bench)

    return _target(f"memory beyond {other_case} over that allowed", 1, False, value)


def requests_at_most(count: int) -> Target:
    return _target(
        "requests", count, False, lambda outcome, _: outcome.figures[NCREF].traffic.requests
    )


def memory_over_local_at_most(megabytes: float) -> Target:
    def value(outcome: Outcome, _: Earlier) -> float | None:
        local = outcome.figures.get(LOCAL)
        return local and (outcome.figures[NCREF].peak_bytes - local.peak_bytes) / 1e6

    return _target("MB of memory beyond local", megabytes, False, value)


def size_over_local_at_most(times: float) -> Target:
    def value(outcome: Outcome, _: Earlier) -> float | None:
        local = outcome.figures.get(LOCAL)
        return local and outcome.figures[NCREF].stored_bytes / local.stored_bytes

    return _target("size over local", times, False, value)

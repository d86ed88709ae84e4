"""Outcomes as text: for the terminal as they come, and as Markdown at the end."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmark.bench import Bench
from benchmark.case import LOCAL, NCREF, Figures, Outcome, Verdict
from support import paths

COSTS = ("Requests", "MB moved", "Peak MB")
THREAD_RATE = "MB a CPU second of the network thread"


def number(value: float) -> str:
    """Three digits, without an exponent."""
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def seconds(figures: Figures | None) -> str:
    return ("~" if figures.share < 1 else "") + number(figures.seconds) if figures else ""


def ratio(value: float | None) -> str:
    return f"{number(value)}x" if value else ""


def judgement(verdict: Verdict) -> tuple[str, str, str, str]:
    goal = f"{'at least' if verdict.is_floor else 'at most'} {number(verdict.goal)}"
    return verdict.measure, number(verdict.value), goal, "met" if verdict.is_met else "MISSED"


def details(outcome: Outcome) -> str:
    lines = [f"{outcome.case.name}: {outcome.case.work}"]
    for name, figures in outcome.figures.items():
        part = (
            f"; extrapolated from 1/{1 / figures.share:,.0f} of the work"
            if figures.share < 1
            else ""
        )
        lines.append(
            f"  {name:14}{seconds(figures):>9} s{figures.traffic.requests:7} requests"
            f"{figures.traffic.connections:5} connections"
            f"{figures.traffic.bytes / 1e6:9.2f} MB{figures.peak_bytes / 1e6:7.0f} MB peak"
            f"  ({figures.runs} timed{part})"
        )
    lines += [f"  {name}: {rate} {THREAD_RATE}" for name, rate in _thread_rates(outcome)]
    lines += ["  {}: {} ({}) {}".format(*judgement(verdict)) for verdict in outcome.verdicts]
    lines += [f"  {name} FAILED: {message}" for name, message in outcome.failures.items()]
    return "\n".join(lines) + "\n"


def markdown(outcomes: Sequence[Outcome], latency_ms: int) -> str:
    timings = table(
        ("Case", "ncref, s", "Local, s", "Gain", "Fastest peer, s", "Gain", *COSTS),
        (_timing_row(each, who) for each in outcomes for who in each.ours or [NCREF]),
    )
    verdicts = table(
        ("Case", "Measure", "Value", "Target", ""),
        ((each.case.name, *judgement(one)) for each in outcomes for one in each.verdicts),
    )
    note = "`~` marks an extrapolated time. Requests, bytes and memory are ncref's."
    rates = [(each.case.name, *rate) for each in outcomes for rate in _thread_rates(each)]
    ceilings = [table(("Case", "Contender", THREAD_RATE), rates)] if rates else []
    conditions = " ".join([_conditions(latency_ms), *_link_conditions(outcomes)])
    return "\n\n".join([conditions, timings, note, verdicts, *ceilings])


def by_hand(bench: Bench) -> str:
    """How to repeat what a case ran, while its origin is up."""
    assignments = map("=".join, {**os.environ, **bench.settings, **bench.origin.env}.items())
    prefix = shlex.join([*bench.origin.route.near.prefix, "env", "-i", *assignments])
    return "\n".join(
        [
            f"{bench.data} is at {bench.origin.base_url(bench.latency_ms)} until Ctrl-C.",
            f"Put this before a command:\n  {prefix}",
            "The case ran:",
            *(f"  {command}" for command in dict.fromkeys(bench.history)),
        ]
    )


def case_list(outcomes: Sequence[Outcome]) -> str:
    return table(("Case", "Work"), ((each.case.name, each.case.work) for each in outcomes))


def _thread_rates(outcome: Outcome) -> list[tuple[str, str]]:
    rates = {name: figures.thread_rate for name, figures in outcome.figures.items()}
    return [(name, number(rate / 1e6)) for name, rate in rates.items() if rate]


def _timing_row(outcome: Outcome, who: str) -> Sequence[str]:
    ours, peer = outcome.figures.get(who), outcome.fastest_peer
    costs = (ours.traffic.requests, ours.traffic.bytes / 1e6, ours.peak_bytes / 1e6) if ours else ()
    return (
        outcome.case.name + who.removeprefix(NCREF).replace("-", ", "),
        seconds(ours),
        seconds(outcome.figures.get(LOCAL)),
        ratio(outcome.speedup(LOCAL, who)),
        f"{seconds(outcome.figures[peer])} ({peer})" if peer else "",
        ratio(outcome.speedup(peer, who)),
        *(map(number, costs) if ours else ("", "", "")),
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [headings, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def _conditions(latency_ms: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    zarr, gdal = _version("peers", "zarr"), _version("gdal", "gdal")
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}; "
        f"{latency_ms} ms latency; zarr {zarr}, GDAL {gdal}."
    )


def _link_conditions(outcomes: Sequence[Outcome]) -> list[str]:
    if any(outcome.lacks_its_link for outcome in outcomes):
        return ["HTTPS ran on loopback, without the links."]
    if any(outcome.case.link for outcome in outcomes):
        control = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
        return [f"TCP's congestion control on the links is {control}."]
    return []


def _version(environment: str, package: str) -> str:
    record = next((paths.ENVS / environment / "conda-meta").glob(f"{package}-[0-9]*.json"))
    return record.name.split("-")[-2]

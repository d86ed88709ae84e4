"""Times ncref, netCDF-C on the local file and the peers in turn, and checks all their values."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from benchmark import certificates, families, origin, pages, report
from benchmark.bench import Bench
from benchmark.case import Case, Outcome, is_kind_of, measure
from benchmark.link import Route, route_across
from benchmark.reading import NEWEST_C_READER, SYSTEM_C_READER
from support import environment, paths

C_READERS = {"newest": NEWEST_C_READER, "system": SYSTEM_C_READER}


def parse_options(by_family: Mapping[str, Sequence[Case]]) -> argparse.Namespace:
    listing = "\n".join(
        f"{family}\n" + "".join(f"  {case.name:24} {case.work}\n" for case in cases)
        for family, cases in by_family.items()
    )
    parser = argparse.ArgumentParser(
        "scripts/benchmark",
        description=__doc__,
        epilog=f"families and their cases:\n\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    every = [case for cases in by_family.values() for case in cases]
    contenders = sorted({name for case in every for name in case.contenders})
    names = {"metavar": "NAME,...", "type": lambda text: set(text.split(",")), "default": set()}
    add = parser.add_argument
    add("--cases", **names, help="cases and families, by name, prefix or pattern with * (all)")
    add("--only", **names, help=f"contenders to run, of {', '.join(contenders)} (all)")
    add("--repeat", type=int, default=3, metavar="N", help="timed runs after the checked one (3)")
    add("--latency", type=int, default=30, metavar="MS", help="the origin's latency (30)")
    add("--host", choices=C_READERS, default="newest", help="the C reader's netCDF-C (newest)")
    default_data = Path.home() / ".cache/ncref/benchmark"
    add("--data", type=Path, default=default_data, metavar="DIR", help="(~/.cache/ncref/benchmark)")
    add("--docs", action="store_true", help="write the figures and the chart in docs/")
    add("--hold", action="store_true", help="keep one case's link and origin up, to use by hand")
    options = parser.parse_args()

    known = {*by_family, *(case.name for case in every)}
    meanings = {word: meant_by(word, known) for word in options.cases}
    unknown = {word for word, meant in meanings.items() if not meant}
    if unknown := unknown | options.only.difference(contenders):
        parser.error(f"unknown name: {', '.join(sorted(unknown))}")
    options.cases = select(by_family, set().union(*meanings.values()))
    options.only = {name for name in contenders for kind in options.only if is_kind_of(name, kind)}
    if options.hold and (len(options.cases) != 1 or options.docs):
        parser.error("--hold takes --cases with a single case, and no --docs")
    if options.repeat < 0 or options.latency < 0:
        parser.error("--repeat and --latency cannot be negative")
    return options


def meant_by(word: str, names: Collection[str]) -> set[str]:
    """A whole name means only itself: `steps` is not also `steps-5ms`."""
    return {word} if word in names else {name for name in names if fnmatchcase(name, f"{word}*")}


def select(by_family: Mapping[str, Sequence[Case]], names: set[str]) -> list[Case]:
    every = [(family, case) for family, cases in by_family.items() for case in cases]
    asked = [case for family, case in every if not names or names & {family, case.name}]
    wanted = {name for case in asked for name in (case.name, *case.needs)}
    return [case for _, case in every if case.name in wanted]


def isolate(home: Path) -> dict[str, str]:
    """Leaves this process a clean environment, and returns the user's settings of ncref."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("NCREF_")}
    variables = environment.clean(home)
    os.environ.clear()
    os.environ.update(variables, PYTHONPATH=str(paths.SOURCE / "perf_test"))
    return settings


@contextmanager
def prepared(case: Case, bench: Bench, home: Path) -> Iterator[Bench]:
    """A case with a link gets an origin of its own, at the far end of a new wire."""
    if not case.link:
        yield bench
        return
    issued = certificates.issue(home / "certificates")
    bucket_latency_ms = bench.latency_ms if case.has_bucket else None
    prefix = bench.scratch / "origin"
    with (
        route_across(case.link) as route,
        origin.serving(
            bench.data, prefix, route, issued, bucket_latency_ms, case.offers_http2
        ) as server,
    ):
        yield replace(bench, origin=server)


def run_cases(options: argparse.Namespace) -> list[Outcome]:
    data = options.data.resolve()
    data.mkdir(parents=True, exist_ok=True)
    outcomes: dict[str, Outcome] = {}
    with tempfile.TemporaryDirectory(prefix="ncref-benchmark-") as home:
        settings = isolate(Path(home))
        with origin.serving(data, Path(home, "origin"), Route()) as server:
            for case in options.cases:
                latency_ms = options.latency if case.latency_ms is None else case.latency_ms
                scratch = Path(tempfile.mkdtemp(dir=home))
                bench = Bench(data, scratch, server, latency_ms, C_READERS[options.host], settings)
                with prepared(case, bench, Path(home)) as bench:
                    outcome = measure(case, bench, options.only, options.repeat)
                    outcomes[case.name] = outcome
                    targets = () if outcome.lacks_its_link else case.targets
                    verdicts = (target(outcome, outcomes) for target in targets)
                    outcome.verdicts = [verdict for verdict in verdicts if verdict]
                    print(report.details(outcome), flush=True)
                    if options.hold:
                        print(report.by_hand(bench), flush=True)
                        signal.pause()
    return list(outcomes.values())


def main() -> int:
    by_family = families.load()
    options = parse_options(by_family)
    # Each of these unwinds as Ctrl-C does, which ends the processes and removes the scratch files.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    outcomes = run_cases(options)
    tables = report.markdown(outcomes, options.latency)
    print(tables)
    if failed := [outcome.case.name for outcome in outcomes if outcome.failures]:
        print(f"benchmark: a contender failed in {', '.join(failed)}", file=sys.stderr)
        return 1
    if options.docs:
        pages.write(outcomes, tables)
    return 0


sys.exit(main())

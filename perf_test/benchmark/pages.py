"""The figures in the manual: a few that users decide by, and a page with all."""

from collections.abc import Sequence

from benchmark import chart, report
from benchmark.case import LOCAL, Outcome
from support import paths

SUMMARY = paths.SOURCE / "docs/performance.md"
RESULTS = paths.SOURCE / "docs/benchmark-results.md"
BEGIN, END = "<!-- scripts/benchmark --docs writes from here -->", "<!-- to here -->"

# All of these run over HTTPS.
HEADLINES = {
    "cloud-steps": "Loop over 240 time steps",
    "cloud-whole": "Read them in one call",
    "campus-whole": "The same, from a campus",
    "cloud-step": "Read one step",
    "cloud-series": "Read one point's series",
    "cloud-plain-whole": "Read a plain file by its URL",
    "cloud-pattern": "Open a pattern of 200 files",
    "cloud-scan": "Scan and join 48 files",
    "cloud-grib-index": "Index 48 GRIB files",
    "cloud-upload": "Upload a store of small chunks",
    "campus-write": "Write a store of 72 MB from a program, from a campus",
    "campus-write-tenfold": "The same, of 720 MB",
}


def write(outcomes: Sequence[Outcome], tables: str) -> None:
    RESULTS.write_text(
        "# Benchmark results\n\n"
        "`scripts/benchmark --docs` writes this page. "
        "[The benchmark](benchmark.md) gives the method.\n\n"
        f"{tables}\n\n{report.case_list(outcomes)}\n"
    )
    by_name = {outcome.case.name: outcome for outcome in outcomes}
    shown = {task: by_name[name] for name, task in HEADLINES.items() if name in by_name}
    picture = SUMMARY.with_suffix(".svg")
    chart.draw(shown, picture)
    summary = report.table(
        ("Task", "ncref, s", "Fastest peer, s", "Gain", "Local file, s", "Case"),
        (_row(task, outcome) for task, outcome in shown.items()),
    )
    before, rest = SUMMARY.read_text().split(BEGIN)
    text = f"{summary}\n\n![How many times faster ncref is than the fastest peer]({picture.name})"
    SUMMARY.write_text(f"{before}{BEGIN}\n\n{text}\n\n{END}{rest.split(END)[1]}")


def _row(task: str, outcome: Outcome) -> Sequence[str]:
    peer, builds = outcome.fastest_peer, outcome.usual_builds
    return (
        task,
        ", ".join(report.seconds(outcome.figures[who]) for who in builds),
        f"{report.seconds(outcome.figures[peer])} ({peer})" if peer else "",
        ", ".join(report.ratio(outcome.speedup(peer, who)) for who in builds if peer),
        report.seconds(outcome.figures.get(LOCAL)),
        f"`{outcome.case.name}`",
    )

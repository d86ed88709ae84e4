"""A bar chart of ncref, the local file and the fastest peer, as SVG."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmark.case import LOCAL, Outcome
from benchmark.report import seconds

SERIES = (
    ("ncref, remote", "#0072b2", lambda outcome: outcome.slowest_of_ours),
    ("netCDF-C, local file", "#999999", lambda _: LOCAL),
    ("fastest remote peer", "#e69f00", lambda outcome: outcome.fastest_peer),
)
BAR = 0.27


def draw(outcomes: Sequence[Outcome], path: Path) -> None:
    """Shows the cases that set a goal for speed."""
    shown = [each for each in outcomes if any(verdict.is_floor for verdict in each.verdicts)]
    figure = Figure(figsize=(8, 1.2 + 0.55 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for place, (label, colour, contender) in enumerate(SERIES):
        found = (outcome.figures.get(contender(outcome)) for outcome in shown)
        bars = {row + (place - 1) * BAR: figures for row, figures in enumerate(found) if figures}
        lengths = [figures.seconds for figures in bars.values()]
        drawn = axes.barh(list(bars), lengths, BAR, color=colour, label=label)
        axes.bar_label(drawn, list(map(seconds, bars.values())), padding=3, fontsize=8)
    axes.set_yticks(range(len(shown)), [outcome.case.name for outcome in shown])
    axes.invert_yaxis()
    axes.set(xscale="log", xlabel="seconds, on a logarithmic scale (~ extrapolated)")
    axes.margins(x=0.1, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(SERIES), frameon=False)
    # The same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ncref"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})

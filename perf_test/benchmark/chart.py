"""A bar chart of ncref's gain over the fastest peer, as SVG."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmark.case import Outcome
from benchmark.report import ratio

FASTER, SLOWER = "#0072b2", "#e69f00"


def draw(tasks: Mapping[str, Outcome], path: Path) -> None:
    """Each bar is for the slower of ncref's builds, and starts where the peer is as fast."""
    gains = {
        f"{task} ({peer})": min(outcome.speedup(peer, who) for who in outcome.usual_builds)
        for task, outcome in tasks.items()
        if (peer := outcome.fastest_peer) and outcome.usual_builds
    }
    figure = Figure(figsize=(8, 0.9 + 0.32 * len(gains)), layout="constrained")
    axes = figure.subplots()
    for row, gain in enumerate(gains.values()):
        axes.barh(row, gain - 1, left=1, color=FASTER if gain >= 1 else SLOWER)
        axes.text(max(gain, 1) * 1.05, row, ratio(gain), va="center", fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(gains)), list(gains))
    axes.invert_yaxis()
    axes.set(xscale="log", xlabel="times as fast as the fastest peer")
    axes.set_xlim(0.5, 2 * max(gains.values(), default=1))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    # The same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ncref"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})

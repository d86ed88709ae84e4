"""What a contender works with: the data, the origin, a scratch folder, and a way to run."""

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from benchmark.datasets import ORIGIN_MARK, Dataset
from benchmark.link import Namespace
from benchmark.origin import Origin
from support import paths

TIMEOUT_SECONDS = 120
UNDER_NCREF = (paths.NCREF, "run")


class ContenderError(Exception):
    """A contender failed or gave wrong values. The other contenders and cases still run."""


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path  # this case's own, kept until the last case has run
    origin: Origin
    latency_ms: int
    c_reader: Path
    settings: Mapping[str, str]  # the user's NCREF_ variables
    history: list[str] = field(default_factory=list)  # what contenders ran, as one would type it

    def sources(self, dataset: Dataset) -> list[Path]:
        return dataset.sources(self.data)

    def url(self, source: Path) -> str:
        return f"{self.origin.base_url(self.latency_ms)}/{source.relative_to(self.data)}"

    def sets(self, dataset: Dataset) -> list[Path]:
        """Local sets whose targets are on the origin."""
        base_url = self.origin.base_url(self.latency_ms).encode()
        copies = []
        for stored in dataset.sets(self.data):
            copies.append(self.scratch / f"{dataset.name}-{stored.name}")
            if not copies[-1].exists():
                copies[-1].write_bytes(stored.read_bytes().replace(ORIGIN_MARK.encode(), base_url))
        return copies

    def run(
        self, *command: object, env: Mapping[str, str] | None = None, where: Namespace | None = None
    ) -> Finished:
        """Runs a command, by default at the near end of the route to the origin."""
        words = [str(word) for word in command]
        if not where:
            own = dict((env or {}).items() - self.origin.env.items())
            assignments = ["env", *map("=".join, own.items())] if own else []
            self.history.append(shlex.join([*assignments, *words]))
        # A child of this process would count this process's memory as its own peak.
        peak_file = self.scratch / "peak"
        measured = ["time", "--format=%M", f"--output={peak_file}", *words]
        variables = {**os.environ, **self.settings, **self.origin.env, **(env or {})}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        began = perf_counter()
        with (
            (where or self.origin.route.near).entered(),
            subprocess.Popen(measured, env=variables, process_group=0, **pipes) as process,
        ):
            try:
                output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise ContenderError(f"no end after {TIMEOUT_SECONDS} s") from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        seconds = perf_counter() - began
        if process.returncode != 0:
            raise ContenderError(f"{shlex.join(words)[:400]} failed:\n{errors[-2000:]}")
        return Finished(output, seconds, 1024 * int(peak_file.read_text()))

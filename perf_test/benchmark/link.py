"""Links with a real round trip and rate: perf_test/wire.c between two network namespaces."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from support import paths

WIRE = paths.BUILD / "perf_test/wire"
NOT_PERMITTED = 77  # the wire's exit status
QUEUE_SECONDS = 0.1  # of packets that the wire holds
# Addresses that are reserved for examples. The namespaces have no route to any other.
NEAR_ADDRESS, FAR_ADDRESS = "192.0.2.1", "192.0.2.2"


class Link(NamedTuple):
    name: str
    round_trip_ms: int
    megabits: int  # a second, in each direction


CLOUD = Link("cloud", 1, 25_000)
CAMPUS = Link("campus", 30, 1000)
HOME = Link("home", 60, 50)
SLOW = Link("slow", 150, 4)


class Namespace(NamedTuple):
    path: str | None = None  # None is the benchmark's own

    @property
    def prefix(self) -> tuple[str, ...]:
        """What to type before a command to run it there."""
        return ("nsenter", f"--net={self.path}") if self.path else ()

    @contextmanager
    def entered(self) -> Iterator[None]:
        """The sockets and processes that this thread makes meanwhile stay in the namespace."""
        if not self.path:
            yield
            return
        with open("/proc/thread-self/ns/net") as own, open(self.path) as other:
            try:
                os.setns(other)
                yield
            finally:
                os.setns(own)


class Route(NamedTuple):
    """From the contenders to the origin. By default, loopback."""

    link: Link | None = None
    near: Namespace = Namespace()
    far: Namespace = Namespace()
    address: str = "127.0.0.1"  # of the far end

    @property
    def seconds_a_byte(self) -> float:
        return 8e-6 / self.link.megabits if self.link else 0

    @property
    def seconds_to_drain(self) -> float:
        return QUEUE_SECONDS + self.link.round_trip_ms / 1000 if self.link else 0


@cache
def can_make_links() -> bool:
    trial = subprocess.run([WIRE, "0", "1"], input="", capture_output=True, text=True)
    if trial.returncode == NOT_PERMITTED:
        print(
            f"benchmark: {trial.stderr.strip()}\n"
            "benchmark: HTTPS runs on loopback instead, and the links' targets are not judged. "
            "Run as root to have the links.",
            file=sys.stderr,
        )
    return trial.returncode != NOT_PERMITTED


@contextmanager
def route_across(link: Link) -> Iterator[Route]:
    if not can_make_links():
        yield Route()
        return
    command = [WIRE, str(link.round_trip_ms), str(link.megabits)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # Leaving the block closes the wire's input, which ends it. Ctrl-C is not to end it sooner.
    with subprocess.Popen(command, process_group=0, **pipes) as wire:
        ends = wire.stdout.readline().split()
        if not ends:
            raise RuntimeError(f"{WIRE} did not start")
        near, far = map(Namespace, ends)
        _bring_up(near, NEAR_ADDRESS)
        _bring_up(far, FAR_ADDRESS)
        yield Route(link, near, far, FAR_ADDRESS)


def _bring_up(end: Namespace, address: str) -> None:
    # With a long queue in the device, only the wire drops packets.
    steps = f"link set lo up\naddress add {address}/30 dev wire\nlink set wire up txqueuelen 20000"
    with end.entered():
        subprocess.run(["ip", "-batch", "-"], input=steps, text=True, check=True)
        # No contender is to start with what TCP learnt from the one before.
        metrics = Path("/proc/sys/net/ipv4/tcp_no_metrics_save")
        if os.access(metrics, os.W_OK):
            metrics.write_text("1")

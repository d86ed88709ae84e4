"""What the Python readers share. Imports are over before the clock starts."""

import sys
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmark.plan import Index, Loop, Plan

Read = Callable[[Loop, Index], np.ndarray]


def checksum(values: np.ndarray, so_far: int = 0) -> int:
    return zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("=")), so_far)


def converted(values: np.ndarray, loop: Loop) -> np.ndarray:
    return values.astype("f8") if loop.as_double else values


def main(opened: Callable[[str], AbstractContextManager[Read]]) -> None:
    plan_path, mode, calls, path = sys.argv[1:]
    plan = Plan.parse(Path(plan_path).read_text())
    digest, checking_seconds, first_call_end = 0, 0.0, 0.0

    began = perf_counter()
    with opened(path) as read:
        for loop, index in plan.reads(int(calls)):
            values = converted(read(loop, index), loop)
            first_call_end = first_call_end or perf_counter()
            if mode == "all":
                paused = perf_counter()
                digest = checksum(values, digest)
                checking_seconds += perf_counter() - paused
    rest = perf_counter() - first_call_end - checking_seconds

    print(first_call_end - began, rest, digest if mode == "all" else checksum(values))

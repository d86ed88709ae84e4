"""Plays a list of reads against a set, checks every value, and returns ncref's counters."""

import json
from types import SimpleNamespace

import numpy as np

from support import paths
from support.commands import with_driver


def field(*shape, seed=0):
    """Floats that differ everywhere and hardly deflate."""
    return np.random.default_rng(seed).standard_normal(shape).astype("f4")


def play(path, arrays, steps, env=None, output=None, **settings):
    """A step is (variable, index) with a numpy index without strides, or a line for play_reads.

    Returns one record for each "stats" line and each failed read, and one more for the end.
    A URL needs an `output` file for the values.
    """
    lines, expected = [], [np.empty(0)]
    for step in steps:
        if isinstance(step, str):
            lines.append(step)
            continue
        name, index = step
        lines.append(f"read {name} {_start_and_count(arrays[name].shape, index)}")
        expected.append(np.ravel(arrays[name][index]))
    output = output or path.with_suffix(".values")
    result = with_driver(
        paths.built("play_reads"),
        path,
        output,
        input="\n".join([*lines, "stats", ""]),
        env={f"NCREF_{name}": value for name, value in settings.items()} | (env or {}),
    )
    np.testing.assert_array_equal(np.fromfile(output), np.concatenate(expected))
    records = [SimpleNamespace(**json.loads(line)) for line in result.stdout.splitlines()]
    for record in records:
        record.stderr = result.stderr
        if hasattr(record, "fetched"):
            record.misses = record.fetched - record.ahead
    return records


def _start_and_count(shape, index):
    index = index if isinstance(index, tuple) else (index,)
    index += (slice(None),) * (len(shape) - len(index))
    runs = [range(length)[each] for length, each in zip(shape, index, strict=True)]
    return " ".join(f"{r} 1" if isinstance(r, int) else f"{r.start} {len(r)}" for r in runs)

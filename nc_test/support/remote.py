"""A small data set whose chunks are uncompressed, so that no codec notices wrong bytes."""

import re

import numpy as np
import pytest

from support import paths, sets
from support.commands import run
from support.playback import field, play

VALUES = field(6, 1000)
EVERYTHING = ("v", np.s_[:])


def make_set(folder, target, file="data.bin", name="set.json"):
    """Writes the data, one chunk a row, and a set that calls it `target`. Returns the set."""
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / file).write_bytes(bytes(100))
    refs = sets.array_refs("v", VALUES, ("t", "x"), (1, 1000), folder / file, target)
    return sets.write_set(folder / name, refs)


def read(path, steps=(EVERYTHING,), env=None, **settings):
    """Checks every value that was read. Returns the last record, with the counters and stderr."""
    return play(path, {"v": VALUES}, steps, env=env, **settings)[-1]


def failure(path, env=None, **settings):
    """The one line that a read of everything must fail with."""
    failed, _ = play(path, {}, ["read v 0 6 0 1000"], env=env, **settings)
    assert failed.status != 0
    assert failed.stderr.count("\n") == 1, failed.stderr
    return failed.stderr


def _run_io(*arguments, env=None, **options):
    # It links its sanitizer, and a shell that it starts would crash with that one preloaded.
    no_preload = {"LD_PRELOAD": None} if "thread" in paths.SANITIZERS else {}
    return run(paths.built("run_io"), *arguments, env=no_preload | (env or {}), **options)


def io(*arguments, **options):
    """The output of tools/run_io.c, as bytes."""
    return _run_io(*arguments, text=False, **options).stdout


def io_failure(*arguments, **options):
    result = _run_io(*arguments, check=False, **options)
    assert result.returncode == 1, result.stdout[:200]
    return result.stderr


def listing(depth, folder, **options):
    """{name: size}, where a folder's name ends in a slash."""
    lines = io(depth, folder, **options).decode().splitlines()
    entries = {name: int(size) for name, size in (line.split("\t") for line in lines)}
    assert len(entries) == len(lines)
    return entries


def files_opened(*arguments, env):
    """The path of each file that tools/run_io.c opens, as often as it does."""
    if paths.SANITIZERS:
        pytest.skip("a sanitizer's runtime does not work under strace")
    trace = ["strace", "-f", "-qq", "-e", "trace=openat,open"]
    calls = run(*trace, paths.built("run_io"), *arguments, env=env).stderr
    return re.findall(r'open\w*\(\w*,? ?"(.*?)"', calls)

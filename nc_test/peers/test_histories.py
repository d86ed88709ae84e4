"""Sources change at random moments under reads, copies and verify. Nothing is mixed or lost.

All values from one open data set, or in one copy, must be of a single version: one that the source
had while it was opened or copied. What nothing has disturbed must succeed.

NCREF_HISTORIES is the number of histories, and NCREF_FIRST_HISTORY the seed of the first. A seed
fixes what happens, but the scheduler has a part in when. `pytest -s` shows how much was refused.

These are left out, because docs/reference/changes.md says that they cannot be seen:
- On a server, chunks that are rewritten without their metadata are a second later than the open.
- While requests are under way, a server swaps in no store that is over an hour old, or that is not
  over 2 seconds younger than the old one, unless it is newer than the open.
- Under a read of its set, a served store changes a second later, and no folder with the scanned
  version is moved into place.
- In another tool's remote store, a deleted chunk may read as fill while its array has metadata.
- A rerun changes all values, not just a few outside a fingerprint's sample.
A store that is half one version and half another is not opened, since that mix is what it holds.
"""

import os
import random
import shutil
from contextlib import ExitStack

import numpy as np
import pytest

from support.copying import contents
from support.histories.source import Source
from support.histories.stage import BUCKET, Stage
from support.histories.versions import (
    ARRAYS,
    OUR_STORES,
    STEPS,
    VERSIONS,
    Library,
    read_with_python,
    unpacked,
)
from support.session import Session

pytestmark = [pytest.mark.in_memory, pytest.mark.filterwarnings("ignore")]

COUNT = int(os.environ.get("NCREF_HISTORIES", "120"))
FIRST = int(os.environ.get("NCREF_FIRST_HISTORY", "0"))
# Sources are made this many at a time, so that some are seconds old on disk when they are read.
BATCH = 30
LAYOUTS = [[], ["--zarr", "2"], ["--shards", "t=3"], ["--chunks", "t=2,x=32"]]


def fits(rows, version, holes=()):
    """Whether each (array, step, values) is that version's, or is fill in one of the holes."""
    return all(
        np.array_equal(values, unpacked(version, name)[step])
        or ((name, step) in holes and np.all(values < 0))
        for name, step, values in rows
    )


def rows_of(arrays):
    assert all(len(values) == STEPS for values in arrays.values()), "an array has another length"
    return [(name, step, values[step]) for name, values in arrays.items() for step in range(STEPS)]


def is_version(arrays, version):
    return arrays is not None and set(arrays) == set(ARRAYS) and fits(rows_of(arrays), version)


def shown(rows):
    return " ".join(f"{name}[{step}]={np.ravel(values)[0]:g}" for name, step, values in rows)


class History:
    def __init__(self, stage, library, sessions, seed):
        self.stage, self.library, self.sessions, self.seed = stage, library, sessions, seed
        self.rng = random.Random(seed)
        self.folder = stage.root / BUCKET / str(seed)
        self.source = Source(stage, library, self.folder, random.Random(f"source {seed}"))
        self.log = self.source.log

    def play(self):
        for _ in range(self.rng.randint(2, 3)):
            if not self.source.state.is_whole and self.rng.random() < 0.5:
                (self.source.rescan if self.source.set else self.source.rewrite)()
            elif self.rng.random() < 0.15:
                self.source.change(may_swap_in_old=True)
            del self.source.states[:-1]
            self.rng.choice([self.read, self.read, self.read, self.copy, self.copy, self.verify])()

    @property
    def is_undisturbed(self):
        return len(self.source.states) == 1 and self.source.state.is_whole

    def count(self, verb, has_succeeded):
        condition = "undisturbed" if self.is_undisturbed else "disturbed"
        self.stage.tally[verb, condition, "succeeded" if has_succeeded else "refused"] += 1

    def maybe_change(self, chance):
        return self.source.change if self.rng.random() < chance else None

    def during(self, verb, process, work, action):
        source = self.source
        kind = verb, source.medium, source.is_store, bool(source.set)
        fraction = self.rng.random()
        self.log.append(verb + f", interrupted at {fraction:.2f}" * bool(action))
        return self.stage.interrupt(process, work, kind, source.medium != "disk", fraction, action)

    def is_explained(self, rows, states, arrays=None):
        """Whether one of the states has all those values, and no arrays but `arrays`."""
        source = self.source
        unseen = set()
        for state in source.states if source.medium != "disk" else ():
            unseen |= {hole for hole in source.holes(state) if hole[0] in source.arrays(state)}
        return any(
            fits(rows, state.scanned if source.set else state.version, source.holes(state) | unseen)
            and (arrays is None or arrays >= source.arrays(state))
            for state in states
        )

    def read(self):
        source, rng = self.source, self.rng
        read_ahead = rng.choice(list(self.sessions))
        session = self.sessions[read_ahead]
        self.log.append(f"read-ahead {read_ahead}")
        is_open = self.during(
            "open", session.process, lambda: session.open(source.name), self.maybe_change(0.25)
        )
        self.count("open", is_open)
        assert is_open or not self.is_undisturbed, session.complaints[-500:]
        if not is_open:
            return
        states, rows, changing = list(source.states), [], None
        for _ in range(rng.randint(4, 8)):
            name, first = rng.choice("tvvww"), rng.randrange(STEPS)
            steps = slice(first, rng.choice([first + 1, first + 1, STEPS]))
            chance = 0 if changing else rng.random()
            if 0.01 < chance < 0.06:
                changing = source.change_gradually()
            elif 0.06 < chance < 0.12:
                source.change(may_swap_in_old=read_ahead == "off")
            values = self.during(
                "read",
                session.process,
                lambda name=name, steps=steps: session.read(name, steps),
                source.change if chance > 0.85 else None,
            )
            self.log.append(f"{name}[{first}:{steps.stop}] {'refused' * (values is None)}")
            assert values is not None or not self.is_undisturbed, session.complaints[-500:]
            self.count("read", values is not None)
            if values is not None:
                rows += zip([name] * STEPS, range(first, steps.stop), values, strict=False)
                assert len(values) == steps.stop - first
        if changing:
            changing.result()
        assert self.is_explained(rows, states), f"mixed or invented: {shown(rows)}"

    def command(self, verb, *arguments, action=None, is_killed=False):
        process = self.stage.start(verb, *arguments)
        action = process.kill if is_killed else action
        said = self.during(verb, process, lambda: process.communicate()[0], action)
        self.log.append(f"{' '.join(arguments)}: {process.returncode} {said.strip()[-300:]}")
        assert process.returncode in (0, 1, -9 * is_killed), "it crashed"
        if process.returncode < 0:
            self.stage.tally[verb, "killed"] += 1
        else:
            self.count(verb, process.returncode == 0)
        return process.returncode

    def verify(self):
        source = self.source
        is_deep = self.rng.random() < 0.5
        options = ["--deep"] * is_deep
        status = self.command("verify", source.name, *options, action=self.maybe_change(0.5))
        assert status == 0 or not self.is_undisturbed, "a sound source has problems"
        if source.set and not source.is_store and not any(s.is_whole for s in source.states):
            assert status == 1, "changed files passed"

    def copy(self):
        source, rng = self.source, self.rng
        medium = rng.choice(["disk", "bucket"])
        path = self.folder / f"copy{len(self.log)}.zarr"
        old = rng.choice([None, *VERSIONS[:2]])
        if old is not None:
            shutil.copytree(self.library.path(rng.choice(list(OUR_STORES)), old, 1), path)
        before = contents(path)
        options = ["--overwrite"] * (rng.random() < (0.3 if old is None else 0.85))
        may_write = old is None or bool(options)
        words = [self.stage.name(path, medium), *options, *rng.choice(LAYOUTS)]
        manner = rng.choice(["alone", "alone", "killed", "with a rival"])
        self.log.append(f"copy {manner}, over version {old}")

        def holds_the_source(arrays):
            return arrays and self.is_explained(rows_of(arrays), source.states, set(arrays))

        def check_what_is_left(arrays):
            """A bucket's old store goes before the new one comes, as the manual says."""
            if arrays is None:
                assert old is None or medium == "bucket", "the old store is lost"
            else:
                is_old = old is not None and is_version(arrays, old)
                assert is_old or holds_the_source(arrays), f"left: {shown(rows_of(arrays))}"

        if manner == "killed":
            self.command("copy", source.name, *words, is_killed=True)
            arrays = read_with_python(path)
            check_what_is_left(arrays)
            if arrays and not options:
                return
            if rng.random() < 0.5:
                source.change(may_swap_in_old=True)
        rival = None
        if manner == "with a rival":
            rival_version = rng.choice(VERSIONS)
            file = self.library.path("classic", rival_version, 1) / "0.nc"
            rival = self.stage.start("copy", file, *words)
        status = self.command("copy", source.name, *words, action=self.maybe_change(0.5))
        if rival:
            self.log.append(f"rival of version {rival_version}: {rival.communicate()[0]}")
            assert rival.returncode in (0, 1), "the rival crashed"
        has_rival_won = rival and rival.returncode == 0
        arrays = read_with_python(path)
        if not may_write:
            assert status == 1 and not has_rival_won and contents(path) == before, "it overwrote"
        elif has_rival_won and is_version(arrays, rival_version):
            assert options or status == 1, "both copies made the store"
        elif status == 0:
            assert holds_the_source(arrays), f"copied: {arrays and shown(rows_of(arrays))}"
        else:
            assert not self.is_undisturbed, "a sound source was not copied"
            assert not has_rival_won or (options and medium == "bucket"), "the rival's is lost"
            check_what_is_left(arrays)
            is_known_bad = not source.is_store and not any(s.is_whole for s in source.states)
            if is_known_bad and old is not None and manner == "alone" and len(source.states) == 1:
                assert contents(path) == before, "a source that was bad all along cost a store"


def test_histories(tmp_path):
    library = Library(tmp_path / "library")
    faults = []
    with Stage(tmp_path) as stage, ExitStack() as stack:
        sessions = {
            read_ahead: stack.enter_context(
                Session(
                    library.path("ncref v3", 0, 1), stage.gcs_env | {"NCREF_READAHEAD": read_ahead}
                )
            )
            for read_ahead in ("all", "off")
        }
        for first in range(FIRST, FIRST + COUNT, BATCH):
            seeds = range(first, min(first + BATCH, FIRST + COUNT))
            for history in [History(stage, library, sessions, seed) for seed in seeds]:
                try:
                    history.play()
                except AssertionError as fault:
                    faults.append(f"history {history.seed}: {str(fault).splitlines()[0]}")
                    print(faults[-1], *history.log, sep="\n    ")
                shutil.rmtree(history.folder)
    for outcome, count in sorted(stage.tally.items()):
        print(*outcome, count)
    assert not faults, f"{len(faults)} of {COUNT} histories went wrong"

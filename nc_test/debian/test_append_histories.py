"""Files are added, changed, shrunk and removed at random. Every append equals a fresh scan.

NCREF_HISTORIES is the number of histories, and NCREF_FIRST_HISTORY the seed of the first.
"""

import json
import os
import random
import re

import netCDF4
import numpy as np
import pytest

from support.commands import ncref
from support.reading import read_all, read_one

pytestmark = pytest.mark.in_memory

COUNT = int(os.environ.get("NCREF_HISTORIES", "80"))
FIRST = int(os.environ.get("NCREF_FIRST_HISTORY", "0"))
BATCH = 40
NIGHTS = 5


class History:
    def __init__(self, folder, seed):
        self.folder, self.rng = folder, random.Random(seed)
        folder.mkdir()
        self.overlap = self.rng.choice([None, "first", "last"])
        self.options = ["--overlap", self.overlap] if self.overlap else []
        self.options += ["--allow-gaps"] * (self.rng.random() < 0.8)
        # Every file has all variables, or each has its own, or any may have any.
        self.kinds = self.rng.choice([["tas pr"], ["tas pr"], ["tas", "pr"], ["tas", "tas pr"]])
        self.shifts = [0, 0.5] if len(self.kinds) == 1 and self.rng.random() < 0.3 else [0]
        self.format = self.rng.choice(["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_CLASSIC"])
        self.set = folder / self.rng.choice(["set.json", "set.json", "set.parq"])
        self.files, self.version, self.log = {}, 0, [f"seed {seed}: {self.options}"]

    def write(self, name, names, times):
        self.version += 1
        self.files[name] = names, times
        self.log.append(f"{name} gets {names} at {times}")
        with netCDF4.Dataset(self.folder / name, "w", format=self.format) as file:
            file.createDimension("time", None)
            file.createDimension("x", 300)
            file.createVariable("time", "f8", ("time",))[:] = times
            file["time"].units = "days since 2000-01-01"
            file.createVariable("height", "f4", ("x",))[:] = np.arange(300)
            values = np.add(times, 100 * self.version)
            for each in names.split():
                variable = file.createVariable(each, "f4", ("time", "x"), fill_value=-1)
                variable[:] = values[:, None] + np.zeros(300)
                file.createVariable(f"base_{each}", "i4")[...] = 7
                file.createVariable(f"mean_{each}", "f4", ("time",), fill_value=-1)[:] = values
        self.touch(name)

    def touch(self, name):
        self.version += 1
        os.utime(self.folder / name, (1e9 + self.version,) * 2)

    def add(self):
        names = self.rng.choice(self.kinds)
        ends = [times[-1] for own, times in self.files.values() if own == names and times]
        start = self.rng.randrange(10) + self.rng.choice(self.shifts)
        if self.rng.random() < (0.2 if self.overlap else 0.9):
            start = max(ends, default=-1) + 1
        times = [start + step for step in range(self.rng.randint(1, 5))]
        self.write(f"{self.rng.randrange(1000):03}.nc", names, times)

    def change(self):
        action = self.rng.choice(
            ["add", "add", "add", "rewrite", "grow", "shrink", "behead", "touch", "remove"]
        )
        name = self.rng.choice(sorted(self.files))
        names, times = self.files[name]
        if action == "touch":
            self.log.append(f"{name} is touched")
            self.touch(name)
        elif action == "remove" and len(self.files) > 1:
            self.log.append(f"{name} is removed")
            (self.folder / name).unlink()
            del self.files[name]
        elif action == "rewrite":
            self.write(name, names, times)
        elif action == "grow":
            self.write(name, names, [*times, times[-1] + 1])
        elif action in ("shrink", "behead") and len(times) > 1:
            cut = self.rng.randrange(1, len(times))
            self.write(name, names, times[:cut] if action == "shrink" else times[cut:])
        else:
            self.add()

    def check_own_values(self, story):
        """An append accepts a gap that the set had, and a file between two steps of another."""
        found = read_one(self.set)
        places = {time: place for place, time in enumerate(found["time"].values.tolist())}
        assert set(places) == {time for _, times in self.files.values() for time in times}, story
        for name, (names, times) in self.files.items():
            with netCDF4.Dataset(self.folder / name) as file:
                for each in names.split():
                    values = found[each].values[[places[time] for time in times]]
                    assert values.tolist() == file[each][:].tolist(), story

    def night(self):
        """The appended set and a fresh one, unless both are refused."""
        for _ in range(self.rng.randint(1, 2)):
            self.change() if self.files else self.add()
        self.log.append("append")
        sources = [self.folder / name for name in sorted(self.files)]
        options = [] if self.set.exists() else self.options
        appended = ncref(
            "scan", *sources, *options, "--append", "--prune", "-o", self.set, check=False
        )
        fresh = self.folder / "fresh.json"
        scanned = ncref("scan", *sources, *self.options, "-o", fresh, check=False)
        story = "\n".join([*self.log, appended.stderr, scanned.stderr])
        if appended.returncode == 0 and re.search("has a gap|overlap along", scanned.stderr):
            self.check_own_values(story)
            return None
        assert appended.returncode == scanned.returncode, story
        if scanned.returncode != 0:
            return None
        assert count_targets(self.set) == count_targets(fresh), story
        return self.set, fresh, story


def count_targets(path):
    """Those that have steps. One more may hold the fixed variable."""
    if path.is_dir():
        root = json.loads((path / ".zmetadata").read_text())["metadata"][".zattrs"]
    else:
        root = json.loads(json.loads(path.read_text())["refs"][".zattrs"])
    assert all(map(os.path.exists, root["_ncref_targets"]))
    return len({item[0] for item in root.get("_ncref_steps", {"time": [["one"]]})["time"]})


def contents(variables):
    return {
        name: (each.dimensions, each.attributes, each.values.dtype, each.values.tolist())
        for name, each in variables.items()
    }


@pytest.mark.parametrize("first", range(FIRST, FIRST + COUNT, BATCH))
def test_every_append_equals_a_fresh_scan(tmp_path, first):
    seeds = range(first, min(first + BATCH, FIRST + COUNT))
    histories = [History(tmp_path / str(seed), seed) for seed in seeds]
    compared = 0
    for _ in range(NIGHTS):
        nights = list(filter(None, (each.night() for each in histories)))
        found, complaints = read_all(*(name for night in nights for name in night[:2]))
        assert complaints == ""
        for appended, fresh, (_, _, story) in zip(found[::2], found[1::2], nights, strict=True):
            assert contents(appended) == contents(fresh), story
        compared += len(nights)
    assert compared >= len(seeds)

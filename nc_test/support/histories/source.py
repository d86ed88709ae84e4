"""A source, the things that happen to it, and the record of what it held."""

import os
import re
import shutil
import time
from dataclasses import dataclass, replace

from support.commands import ncref
from support.copying import is_chunk
from support.histories.versions import ARRAYS, FILES, OTHER_STORES, OUR_STORES, STEPS, VERSIONS

HOUR = 3600


@dataclass(frozen=True)
class State:
    version: int  # of the store or the files
    scanned: int | None = None  # the version that the set describes
    lost: frozenset = frozenset()  # the keys that were deleted
    cut: frozenset = frozenset()  # and truncated

    @property
    def is_whole(self):
        return not self.lost and not self.cut and self.scanned in (None, self.version)


class Source:
    """netCDF files or a store in `folder`, with or without a set."""

    def __init__(self, stage, library, folder, rng):
        self.stage, self.library, self.folder, self.rng = stage, library, folder, rng
        self.medium = rng.choice(["disk", "web", "bucket"])
        self.form = rng.choice([*FILES, *FILES, *OUR_STORES, *OTHER_STORES])
        self.is_store = self.form not in FILES
        self.parts = 1 if self.is_store else rng.choice([1, 3])
        self.path = folder / ("data.zarr" if self.is_store else "data")
        self.set = None
        self._may_restore = True  # the version that a set of the store describes
        can_be_listed = self.medium != "web" or "unconsolidated" not in self.form
        if not self.is_store or not can_be_listed or rng.random() < 0.3:
            self.set = folder / rng.choice(["set.json", "set.parq"])
        self.log = [f"{self.form} in {self.parts}, {self.medium}, {self.set and self.set.name}"]
        self.states = [State(rng.choice(VERSIONS))]
        for version in VERSIONS:
            self._files(version)  # here, because libhdf5 is noisy in other threads
        self._lay_out(self.path, self.state.version, rng.choice([0, 30, 24 * HOUR]))
        self.name = stage.name(self.set or self.path, self.medium)
        if self.set:
            self._scan(rng.choice(["disk", self.medium]) if can_be_listed else "disk")
        del self.states[:-1]

    @property
    def state(self):
        return self.states[-1]

    def _become(self, **changes):
        self.states.append(replace(self.state, **changes))

    def _files(self, version):
        return self.library.files(self.form, version, self.parts)

    def _date(self, path, age=0):
        if age or self.medium != "disk":
            now = time.time() if self.medium == "disk" else self.stage.now()
            os.utime(path, (now - age,) * 2)

    def _write(self, path, content, age=0):
        with self.stage.gate:
            path.parent.mkdir(parents=True, exist_ok=True)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT), "wb") as file:
                file.write(content)
                file.truncate()
            self._date(path, age)

    def _write_later(self, key, content):
        """A set of a store counts as opened at its first read, which may have been just now."""
        with self.stage.gate:
            self.stage.seconds_ahead += self.is_store and bool(self.set)
            self._write(self.path / key, content)

    def _lay_out(self, path, version, age=0):
        self.log.append(f"version {version}, {age} s old")
        for key, content in self._files(version).items():
            self._write(path / key, content, age)

    def _scan(self, medium):
        self.log.append(f"scanned on {medium}")
        paths = [self.path] if self.is_store else sorted(self.path.iterdir())
        names = [self.stage.name(path, medium) for path in paths]
        options = ["--relative"] * (medium == "disk")
        ncref("scan", *names, *options, "-o", self.set, env=self.stage.gcs_env)
        self._date_all(self.set)
        self._become(scanned=self.state.version)

    def _date_all(self, path):
        for file in [path, *path.rglob("*")]:
            self._date(file)

    def _keys(self):
        """Those that are there, in an order in which a tool might go through them."""
        keys = sorted(self._files(self.state.version).keys() - self.state.lost)
        return self.rng.choice([keys, keys[::-1], self.rng.sample(keys, len(keys))])

    def _next_version(self):
        others = set(VERSIONS) - {self.state.version}
        if self.is_store and not self._may_restore:
            others = others - {state.scanned for state in self.states} or others
        version = self.rng.choice(sorted(others))
        self._become(version=version, lost=frozenset(), cut=frozenset())
        return version

    def _set_aside(self):
        if self.path.exists():
            self.path.rename(self.folder / f"old{len(self.log)}")

    def _is_older_than(self, age):
        """Whether a server's times tell the store from one that is `age` seconds old."""
        if self.medium == "disk" or not self.is_store:
            return True
        times = [path.stat().st_mtime for path in self.path.rglob("*") if path.is_file()]
        newest = max(times, default=self.stage.now())
        return not self.set and newest < self.stage.now() - age - 4

    def change(self, may_swap_in_old=False):
        changes = [self.rewrite, self.overwrite, self.swap, self.truncate, self.move, self.delete]
        changes += [self.rescan] * bool(self.set) + [self.copy_over] * (self.form in OUR_STORES)
        change = self.rng.choice(changes)
        seconds_later = self.rng.choice([0, 0, 1, 5])
        with self.stage.gate:
            if not may_swap_in_old and not self._is_older_than(0):
                seconds_later = max(seconds_later, 1)
            self._begin(change, seconds_later)
            is_moved = change in (self.swap, self.copy_over)
            self._may_restore = may_swap_in_old or (seconds_later > 0 and not is_moved)
            change(*[may_swap_in_old] * (change == self.swap))

    def change_gradually(self):
        """File by file, while requests are answered and programs run. Returns a future."""
        change = self.rng.choice([self.rewrite, self.overwrite])
        self._begin(change, 1)
        self._become()
        self._may_restore = False
        return self.stage.pool.submit(change, lambda: time.sleep(0.0002))

    def _begin(self, change, seconds_later):
        self.log.append(f"{change.__name__}, {seconds_later} s later")
        self.stage.seconds_ahead += seconds_later

    def rewrite(self, pause=lambda: None):
        """Deletes everything, metadata first, and writes another version."""
        for key in sorted(self._keys(), key=is_chunk):
            with self.stage.gate:
                (self.path / key).unlink()
            pause()
        shutil.rmtree(self.path, ignore_errors=True)
        version = self._next_version()
        self.log.append(f"version {version}")
        for key in self._keys():
            self._write_later(key, self._files(version)[key])
            pause()

    def overwrite(self, pause=lambda: None):
        """Writes another version into the same files, and skips those that it would not change."""
        self.stage.seconds_ahead += 1
        files = self._files(self._next_version())
        self.log.append(f"version {self.state.version}")
        for key in sorted(files, reverse=self.rng.random() < 0.5):
            if not (self.path / key).exists() or (self.path / key).read_bytes() != files[key]:
                self._write_later(key, files[key])
                pause()

    def swap(self, may_be_old):
        """An object in a bucket has the time of its upload, but a folder keeps its files' times."""
        age = self.rng.choice([0, 10, 600, 48 * HOUR])
        is_seen = may_be_old or self.medium == "disk" or not self.is_store
        if self.medium == "bucket" or not (is_seen or (age < HOUR and self._is_older_than(age))):
            age = 0
        self._lay_out(self.folder / "next", self._next_version(), age)
        self._set_aside()
        (self.folder / "next").rename(self.path)

    def rescan(self):
        self.rewrite()
        self._scan("disk")

    def copy_over(self):
        if not self.state.is_whole:
            self._set_aside()
        file = self.library.path("netcdf4", self._next_version(), 1) / "0.nc"
        self.log.append(f"version {self.state.version}")
        ncref("copy", file, self.path, "--overwrite", *OUR_STORES[self.form])
        self._date_all(self.path)

    def move(self):
        self._set_aside()
        self._become(lost=frozenset(self._files(self.state.version)))

    def truncate(self):
        for key in self._keys()[:1]:
            size = self.rng.randrange((self.path / key).stat().st_size * 3 // 4 + 1)
            self.log.append(f"{key} to {size}")
            os.truncate(self.path / key, size)
            self._date(self.path / key)
            self._become(cut=self.state.cut | {key})

    def delete(self):
        keys = self._keys()
        lost = self.state.lost | set(keys[: self.rng.randint(1, len(keys) // 2 + 1)])
        if ".zmetadata" in lost or ".zmetadata" not in keys:
            # An array that has no attributes anywhere is a sound array with other values.
            lost |= {key.replace("/.zattrs", "/.zarray") for key in lost}
        self.log.append(" ".join(sorted(lost)))
        for key in lost - self.state.lost:
            (self.path / key).unlink()
        self._become(lost=lost)

    def holes(self, state):
        """The (array, step)s that Zarr says are fill, as their chunks were deleted."""
        if self.set or self.form not in OTHER_STORES:
            return set()
        holes = set()
        for key in filter(is_chunk, state.lost):
            length = STEPS if key[0] == "t" else 2 if "sharded" in self.form else 1
            first = int(re.search(r"\d+", key)[0]) * length
            holes |= {(key[0], step) for step in range(first, first + length)}
        return holes

    def arrays(self, state):
        """The arrays that have their metadata."""
        lost = set() if self.set else state.lost
        return {name for name in ARRAYS if not {f"{name}/.zarray", f"{name}/zarr.json"} & lost}

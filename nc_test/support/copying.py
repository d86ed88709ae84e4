"""Running `ncref copy`, stopping it halfway, and looking at what it wrote."""

import json
import os
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import netCDF4
import numpy as np

from support import environment, paths
from support.commands import ncref
from support.reading import read_one

MARKER = ".ncref-copy"
# A winner deletes its lock and its marker together, so a loser may still see the marker.
LOST_RACE = "another copy is|exists;|holds an unfinished copy"
METADATA = {"zarr.json", ".zarray", ".zgroup", ".zmetadata"}


def copy(*arguments, **options):
    """A copy that succeeds without a word."""
    result = ncref("copy", *arguments, **options)
    assert (result.stdout, result.stderr) == ("", "")


def refusal(*arguments, status=1, **options):
    result = ncref("copy", *arguments, check=False, **options)
    assert result.returncode == status, result.stderr
    return result.stderr


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def is_metadata(key):
    return key.rpartition("/")[2] in METADATA


def is_chunk(key):
    return re.search(r"(^|/)(c|[\d.]*\d)$", key) is not None


def metadata(store, path):
    folder = Path(store) / path
    name = "zarr.json" if (folder / "zarr.json").exists() else ".zarray"
    return json.loads((folder / name).read_text())


def written(store, name):
    """The record of the objects of an array in the root group, or None."""
    if (Path(store) / "zarr.json").exists():
        return metadata(store, "")["attributes"].get("_ncref_arrays_written", {}).get(name)
    return json.loads((Path(store) / name / ".zattrs").read_text()).get("_ncref_written")


def write_holes(path):
    """The variable `v` has 40 chunks. 3 to 11 and 39 are absent, and 20 is stored but all fill."""
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("t", 40)
        file.createDimension("x", 1024)
        v = file.createVariable("v", "f4", ("t", "x"), chunksizes=(1, 1024), fill_value=-1)
        for step in (*range(3), *range(12, 39)):
            v[step] = -1 if step == 20 else np.random.default_rng(step).random(1024)
    return path


def write_noise(path, shape=(40, 32, 32), chunks=(1, 32, 32), seed=0, **storage):
    """The variable `v`, which no codec shrinks much. Returns its values."""
    values = np.random.default_rng(seed).random(shape, "f4")
    with netCDF4.Dataset(path, "w") as file:
        for name, length in zip("tyx", shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("v", "f4", tuple("tyx"), chunksizes=chunks, **storage)[:] = values
    return values


def race_copies(folder, destination, env, rounds):
    """Starts three copies of different values at once. The store must be that of a winner."""
    values = [write_noise(folder / f"{seed}.nc", (12, 32, 32), seed=seed) for seed in range(3)]
    for number in range(rounds):
        options = ["--overwrite"] * (number > 0)

        def start(seed, options=options):
            source = folder / f"{seed}.nc"
            return ncref("copy", source, destination, *options, env=env, check=False)

        with ThreadPoolExecutor() as pool:
            results = list(pool.map(start, range(3)))
        winners = [seed for seed, result in enumerate(results) if result.returncode == 0]
        for result in results:
            assert result.returncode == 0 or re.search(LOST_RACE, result.stderr)
        assert len(winners) == 1 or (options and winners)
        found = read_one(destination, env=env)["v"].values
        assert any(np.array_equal(found, values[seed]) for seed in winners)


class Killer:
    """Kills a copy when the server gets a chosen request. It becomes that server's hook."""

    def __init__(self, server, by=signal.SIGKILL):
        server.hook = self
        self._server, self._signal = server, by
        self._lock = threading.Lock()
        self._process = None
        self._counts = None
        self._left = 0

    def __call__(self, request, _):
        with self._lock:
            if self._process and self._counts(request):
                self._left -= 1
                if self._left == 0:
                    self._process.send_signal(self._signal)
                if self._left <= 0 and self._signal == signal.SIGKILL:
                    self._process.wait()

    def copy(self, after, counts, *arguments, env=None):
        """Whether the copy was killed, at the `after`th request that `counts`, before its end."""
        variables = os.environ | environment.sanitizer_variables(False) | (env or {})
        command = [str(word) for word in (paths.NCREF, "copy", *arguments)]
        variables = {name: str(value) for name, value in variables.items() if value is not None}
        with self._lock:
            process = subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True)
            self._process, self._counts, self._left = process, counts, after
        complaints = process.communicate(timeout=300)[1]
        with self._lock:
            self._process = None
        self._server.await_hang_ups()
        assert process.returncode in (0, -self._signal), complaints
        return process.returncode != 0

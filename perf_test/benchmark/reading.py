"""Cases in which each contender follows one plan of reads."""

import hashlib
import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np

from benchmark.bench import UNDER_NCREF, Bench
from benchmark.case import LOCAL, NCREF, Case, Checksums, Sample, Target
from benchmark.datasets import Dataset, locked
from benchmark.plan import Plan
from benchmark.readers.replay import checksum, converted
from support import paths

# A reader's command, and the files that it is to open.
Reader = Callable[[Bench, Dataset], tuple[Sequence[object], Sequence[object]]]


def python_reader(environment: str, module: str) -> tuple[object, ...]:
    return (paths.ENVS / environment / "bin/python", "-m", f"benchmark.readers.{module}")


def with_and_without_ncref(program: Callable[[Bench], Sequence[object]]) -> dict[str, Reader]:
    return {
        NCREF: lambda bench, data: ((*UNDER_NCREF, *program(bench)), bench.sets(data)),
        LOCAL: lambda bench, data: (program(bench), bench.sources(data)),
    }


def with_cert_dir(bench: Bench, data: Dataset) -> tuple[Sequence[object], Sequence[object]]:
    variable = f"SSL_CERT_DIR={bench.origin.certificates.hashed_folder}"
    return ("env", variable, *UNDER_NCREF, SYSTEM_C_READER), bench.sets(data)


NEWEST_C_READER = paths.BUILD / "perf_test/timed_reads_newest"
SYSTEM_C_READER = paths.BUILD / "perf_test/timed_reads"
# ncref uses the libcurl and OpenSSL that belong with the program's netCDF-C.
ON_CONDA, ON_DEBIAN, WITH_CERT_DIR = "ncref-conda", "ncref-debian", "ncref-certdir"
READERS: Mapping[str, Reader] = {
    **with_and_without_ncref(lambda bench: [bench.c_reader]),
    ON_CONDA: with_and_without_ncref(lambda _: [NEWEST_C_READER])[NCREF],
    ON_DEBIAN: with_and_without_ncref(lambda _: [SYSTEM_C_READER])[NCREF],
    WITH_CERT_DIR: with_cert_dir,
    "zarr": lambda bench, data: (python_reader("peers", "with_zarr"), bench.sets(data)),
    "gdal": lambda bench, data: (python_reader("gdal", "with_gdal"), bench.sets(data)),
    # netCDF-C's own remote reads, which Debian's build lacks.
    "bytes": lambda bench, data: (
        [NEWEST_C_READER],
        [f"{bench.url(source)}#mode=bytes" for source in bench.sources(data)],
    ),
}


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    plan: Plan
    first_calls: Mapping[str, int] = field(default_factory=dict)  # all that slow readers make
    is_warm: bool = False  # whether the open and the first call go untimed
    settings: Mapping[str, str] = field(default_factory=dict)
    readers: Mapping[str, Reader] = field(default_factory=lambda: READERS)

    def case(
        self,
        name: str,
        work: str,
        contenders: str,
        *targets: Target,
        latency_ms: int | None = None,
        needs: Sequence[str] = (),
    ) -> Case:
        runners = {reader: partial(self._run, reader) for reader in contenders.split()}
        return Case(name, work, runners, targets, self.expected, latency_ms, needs)

    def needed_bytes(self, bench: Bench) -> int:
        """The stored size of the chunks that the plan touches, or what it takes of plain ones."""
        refs = json.loads(self.dataset.sets(bench.data)[0].read_text())["refs"]
        plain_bytes, keys = 0, set()
        for loop, index in self.plan.reads():
            array = json.loads(refs[f"{loop.variable}/.zarray"])
            if not array["filters"] and not array["compressor"]:
                elements = math.prod(axis.length for axis in loop.axes)
                plain_bytes += elements * np.dtype(array["dtype"]).itemsize
                continue
            touched = (
                {str(position // size) for position in range(part.start, part.stop, part.step)}
                for part, size in zip(index, array["chunks"], strict=True)
            )
            keys |= {f"{loop.variable}/{'.'.join(chunk)}" for chunk in itertools.product(*touched)}
        return plain_bytes + sum(refs[key][2] for key in keys)

    def _run(self, reader: str, bench: Bench, checks_all: bool) -> Sample:
        plan_path = bench.scratch / "plan"
        if not plan_path.exists():
            plan_path.write_text(self.plan.text())
        command, files = self.readers[reader](bench, self.dataset)
        calls = self.first_calls.get(reader, self.plan.calls)
        mode = "all" if checks_all else "last"
        finished = bench.run(*command, plan_path, mode, calls, *files, env=self.settings)

        first, rest, digest = finished.output.split()
        scale = (self.plan.calls - 1) / (calls - 1) if calls < self.plan.calls else 1
        seconds = (0 if self.is_warm else float(first)) + float(rest) * scale
        checksums = {f"{mode} of {calls} calls": int(digest)}
        return Sample(seconds, finished.peak_bytes, checksums, calls / self.plan.calls)

    def expected(self, bench: Bench) -> Checksums:
        """The checksums, by numpy's slicing of the sources' whole variables. Kept with the data."""
        ends = sorted({self.plan.calls, *self.first_calls.values()})
        key = hashlib.sha256(f"{self.plan.text()}{ends}{self.dataset.is_joined}".encode())
        path = self.dataset.folder(bench.data) / f"{key.hexdigest()[:16]}.checksums"
        with locked(path.with_suffix(".lock")):
            if not path.exists():
                path.write_text(json.dumps(self._replay(bench.sources(self.dataset), ends)))
        return json.loads(path.read_text())

    def _replay(self, sources: Sequence[Path], ends: Sequence[int]) -> Checksums:
        names = {loop.variable for loop in self.plan.loops}
        checksums, so_far = {}, 0
        for files in [sources] if self.dataset.is_joined else [[source] for source in sources]:
            arrays = {name: stored_values(files, name) for name in names}
            for calls, (loop, index) in enumerate(self.plan.reads(), start=1):
                values = converted(arrays[loop.variable][index], loop)
                so_far = checksum(values, so_far)
                if calls in ends:
                    checksums[f"all of {calls} calls"] = so_far
                    checksums[f"last of {calls} calls"] = checksum(values)
        return checksums


def stored_values(files: Sequence[Path], name: str) -> np.ndarray:
    """A variable of some files, joined along its first dimension."""
    parts = []
    for path in files:
        with netCDF4.Dataset(path) as file:
            file.set_auto_maskandscale(False)
            parts.append(file[name][...])
    return np.concatenate(parts)

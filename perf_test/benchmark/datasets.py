"""Made-up netCDF files and Kerchunk's sets for them, built on first need and kept."""

import fcntl
import json
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hdf5plugin  # noqa: F401 (gives HDF5 its zstd and Blosc filters)
import netCDF4
import numpy as np

from support import kerchunk_sets

# Stands in the stored sets for the origin, whose port and latency change.
ORIGIN_MARK = "http://origin.invalid"
JOINED_SET = "joined.json"
DIMENSIONS = ("time", "lat", "lon")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps two runs that share the data from making the same thing at once."""
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@dataclass(frozen=True)
class Dataset:
    """A folder of the data directory. Give it a new name when what `write` makes changes."""

    name: str
    shape: tuple[int, ...]  # of its main variable
    write: Callable[[Path, "Dataset"], None]  # fills the folder with sources and their sets
    is_joined: bool = False  # whether to read its one joined set, or a set for each source

    def folder(self, data: Path) -> Path:
        folder = data / self.name
        with locked(data / f"{self.name}.lock"):
            if not folder.exists():
                print(f"making {folder}", file=sys.stderr)
                partial = data / f"{self.name}.partial"
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                self.write(partial, self)
                partial.rename(folder)
        return folder

    def sources(self, data: Path) -> list[Path]:
        return sorted(self.folder(data).glob("*.nc"))

    def sets(self, data: Path) -> list[Path]:
        if self.is_joined:
            return [self.folder(data) / JOINED_SET]
        return [source.with_suffix(".json") for source in self.sources(data)]

    def scan(self, source: Path, inline_below: int = 500) -> dict[str, Any]:
        """Writes the set of one of its sources, and returns it."""
        document = kerchunk_sets.scan(source, self.target(source.name), inline_below)
        source.with_suffix(".json").write_text(json.dumps(document, separators=(",", ":")))
        return document

    def target(self, name: str) -> str:
        return f"{ORIGIN_MARK}/{self.name}/{name}"


def field(shape: Sequence[int], seed: int = 0) -> np.ndarray:
    """Temperatures that are smooth but for some noise, and deflate to about a third."""
    *leading, rows, columns = shape
    lat = np.linspace(-1.5, 1.5, rows, dtype="f4")[:, None]
    lon = np.linspace(0, 6.28, columns, dtype="f4")
    phase = np.arange(seed, seed + np.prod(leading), dtype="f4").reshape(*leading, 1, 1) / 9
    values = np.random.default_rng(seed).standard_normal(shape, "f4")
    values *= 0.3
    values += 265 + 30 * np.cos(lat)
    values += 6 * np.sin(3 * lon + phase)
    return np.round(values * 128) / 128


def write_fields(
    path: Path,
    shape: Sequence[int],
    storage: dict[str, Any],
    names: Sequence[str] = ("tas",),
    dtype: str = "f4",
    first_step: int = 0,
) -> None:
    """A file of fields over time, latitude and longitude. `storage` goes to createVariable."""
    with netCDF4.Dataset(path, "w") as file:
        is_growable = not storage.get("contiguous")
        coordinates = {
            "time": ("hours since 2000-01-01", first_step + np.arange(shape[0])),
            "lat": ("degrees_north", np.linspace(-89, 89, shape[1])),
            "lon": ("degrees_east", np.linspace(0, 360, shape[2], endpoint=False)),
        }
        for name, (units, values) in coordinates.items():
            file.createDimension(name, None if name == "time" and is_growable else len(values))
            variable = file.createVariable(name, "f8", name, chunksizes=[len(values)])
            variable.units = units
            variable[:] = values
        for number, name in enumerate(names):
            values = field(shape, first_step + number)
            variable = file.createVariable(name, dtype, DIMENSIONS, **storage)
            variable[:] = (values - 280) * 128 if dtype == "i2" else values


def compressed(*chunks: int, compression: str = "zlib") -> dict[str, Any]:
    return {"chunksizes": chunks, "compression": compression, "complevel": 4, "shuffle": True}


def one_file(
    name: str,
    shape: tuple[int, ...],
    storage: dict[str, Any],
    names: Sequence[str] = ("tas",),
    dtype: str = "f4",
) -> Dataset:
    def write(folder: Path, dataset: Dataset) -> None:
        write_fields(folder / "data.nc", shape, storage, names, dtype)
        dataset.scan(folder / "data.nc")

    return Dataset(name, shape, write)


GLOBE = (240, 360, 720)
STEPS = one_file("steps", GLOBE, compressed(1, 360, 720))
TILES = one_file("tiles", GLOBE, compressed(1, 45, 90))

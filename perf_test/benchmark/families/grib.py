"""A forecast as NOAA publishes it: a GRIB file for each step, with its .idx."""

import json
import struct
from dataclasses import replace
from pathlib import Path

import eccodes
import numpy as np

from benchmark.bench import UNDER_NCREF, Bench
from benchmark.case import NCREF, Case, Checksums, Sample
from benchmark.datasets import JOINED_SET, ORIGIN_MARK, Dataset
from benchmark.link import CLOUD
from benchmark.plan import Axis, Loop, Plan, everything
from benchmark.readers.replay import checksum
from benchmark.reading import READERS, Reading, python_reader
from benchmark.targets import bytes_at_most, faster_than_peers
from support import grib, paths
from support.commands import ncref

ORDER = 11.7
FILES, GRID = 48, (361, 720)
NAMES, LEVELS = ("t", "u", "v", "gh"), (1000, 850, 700, 500, 300)
KERCHUNK_FILES = 4  # it takes the files one by one, so these tell the time for all
REFERENCE_VALUE = slice(11, 15)  # in a message's fifth section


class Forecast(Dataset):
    def sources(self, data: Path) -> list[Path]:
        return sorted(self.folder(data).glob("*.grib2"))


def first_message(number: int, name: str, level: int) -> bytes:
    """Smooth with some noise, in the packing of the GFS."""
    keys = {"typeOfLevel": "isobaricInhPa", "level": level, "shortName": name}
    handle = eccodes.codes_new_from_message(grib.message(shape=GRID, **keys))
    rows, columns = np.indices(GRID)
    noise = np.random.default_rng(number).normal(0, 0.1, GRID)
    values = 250 + 30 * np.sin(rows / 40 + number) * np.cos(columns / 60) + noise
    eccodes.codes_set_values(handle, values.ravel())
    eccodes.codes_set(handle, "packingType", "grid_complex_spatial_differencing")
    return eccodes.codes_get_message(handle)


def at_step(message: bytes, step: int) -> bytes:
    """Each step has other values, without the time that packing them would take."""
    parts = {number: bytearray(each) for number, each in grib.sections(message).items()}
    parts[4][18:22] = step.to_bytes(4, "big")
    [least] = struct.unpack(">f", parts[5][REFERENCE_VALUE])
    parts[5][REFERENCE_VALUE] = struct.pack(">f", least + step)
    return grib.from_sections(*parts.values())


def write(folder: Path, _: Dataset) -> None:
    kinds = [(name, level) for name in NAMES for level in LEVELS]
    first = [first_message(number, *kind) for number, kind in enumerate(kinds)]
    so_far = 0
    for step in range(FILES):
        messages = [at_step(message, step) for message in first]
        grib.write(folder / f"f{step:03}.grib2", messages, "idx")
        handles = [eccodes.codes_new_from_message(each) for each in messages[: len(LEVELS)]]
        values = np.array([eccodes.codes_get_values(handle) for handle in handles], "f4")
        so_far = checksum(values, so_far)
        for handle in handles:
            eccodes.codes_release(handle)
    expected = {f"all of {FILES} calls": so_far, f"last of {FILES} calls": checksum(values)}
    (folder / "checksums").write_text(json.dumps(expected))
    remap = f"{folder}/={ORIGIN_MARK}/{FORECAST.name}/"
    ncref("scan", folder / "*.grib2", "--remap", remap, "-o", folder / JOINED_SET)


FORECAST = Forecast("grib-forecast", (FILES, len(LEVELS), *GRID), write, is_joined=True)
BY_STEP = Plan([Loop("t", [Axis(step=1), *everything(FORECAST.shape[1:])], FILES)])


def expected(bench: Bench) -> Checksums:
    return json.loads((FORECAST.folder(bench.data) / "checksums").read_text())


def index_with_ncref(bench: Bench, checks_all: bool) -> Sample:
    output = bench.scratch / "scanned.json"
    output.unlink(missing_ok=True)
    urls = map(bench.url, bench.sources(FORECAST))
    finished = bench.run(paths.NCREF, "scan", *urls, "-o", output)
    readers = {NCREF: lambda *_: ((*UNDER_NCREF, bench.c_reader), [output])}
    check = Reading(FORECAST, BY_STEP, readers=readers).case("", "", NCREF).contenders[NCREF]
    checksums = check(bench, True).checksums if checks_all else {}
    return Sample(finished.seconds, finished.peak_bytes, checksums)


def index_with_kerchunk(bench: Bench, _: bool) -> Sample:
    urls = map(bench.url, bench.sources(FORECAST)[:KERCHUNK_FILES])
    finished = bench.run(*python_reader("peers", "scan_grib_with_kerchunk"), *urls)
    first, rest = map(float, finished.output.split())
    seconds = first + rest * (FILES - 1) / (KERCHUNK_FILES - 1)
    return Sample(seconds, finished.peak_bytes, {}, KERCHUNK_FILES / FILES)


def with_cfgrib(bench: Bench, data: Dataset) -> tuple[tuple[object, ...], list[Path]]:
    """It cannot read a URL. So it gets the local files, and keeps its indexes from run to run."""
    command = ("env", f"INDEXES={bench.scratch}", *python_reader("peers", "with_cfgrib"))
    return command, [data.folder(bench.data)]


def all_bytes(bench: Bench) -> int:
    return sum(path.stat().st_size for path in bench.sources(FORECAST))


LOOP = Reading(
    FORECAST,
    BY_STEP,
    readers={
        NCREF: READERS[NCREF],
        "kerchunk": lambda bench, data: (python_reader("peers", "with_grib_set"), bench.sets(data)),
        "cfgrib": with_cfgrib,
    },
)

INDEX = Case(
    "grib-index",
    "index and join 48 GRIB files of 20 messages at the origin",
    {NCREF: index_with_ncref, "kerchunk": index_with_kerchunk},
    (faster_than_peers(20), bytes_at_most(0.02, all_bytes)),
    expected,
)

CASES = [
    INDEX,
    INDEX.across(CLOUD),
    replace(
        LOOP.case(
            "grib-steps",
            "a variable of 5 levels from those files, a call for each step",
            "ncref kerchunk cfgrib",
            faster_than_peers(2),
        ),
        expected=expected,
        slow_seconds=8,  # so that cfgrib also runs with its indexes made
    ),
]

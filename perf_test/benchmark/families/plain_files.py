"""A plain remote file, opened by its URL with no set and a cold cache."""

from pathlib import Path

import netCDF4

from benchmark.bench import UNDER_NCREF
from benchmark.case import NCREF
from benchmark.datasets import GLOBE, STEPS, TILES, Dataset, field
from benchmark.families.reads import series
from benchmark.link import CLOUD
from benchmark.plan import Plan, steps, whole
from benchmark.reading import Reader, Reading, python_reader
from benchmark.targets import costs_at_most, faster_than_peers, requests_at_most

ORDER = 1.5
MIB = 1 << 20
FIELD = (10, 20)


def with_h5py(block_bytes: int) -> Reader:
    return lambda bench, data: (
        python_reader("peers", "with_h5py"),
        [f"{bench.url(source)}#{block_bytes}" for source in bench.sources(data)],
    )


def by_url(dataset: Dataset, plan: Plan, block_bytes: int = MIB) -> Reading:
    """`block_bytes` is the size at which h5py is fastest."""
    readers: dict[str, Reader] = {
        NCREF: lambda bench, data: (
            (*UNDER_NCREF, bench.c_reader),
            [bench.url(source) for source in bench.sources(data)],
        ),
        "h5py": with_h5py(block_bytes),
    }
    return Reading(dataset, plan, settings={"NCREF_CACHE_DIR": "none"}, readers=readers)


def many_variables(name: str, count: int, length: int) -> Dataset:
    """A chunk for each step of each variable. `tas` is the one in the middle."""

    def write(folder: Path, dataset: Dataset) -> None:
        names = ["tas" if number == count // 2 else f"v{number}" for number in range(count)]
        values = field(dataset.shape)
        with netCDF4.Dataset(folder / "data.nc", "w") as file:
            sizes = zip(("time", "y", "x"), (None, *FIELD), strict=True)
            dims = [file.createDimension(*each) for each in sizes]
            for each in names:
                file.createVariable(each, "f4", dims, chunksizes=(1, *FIELD)).units = "K"
            for each in names:
                file[each][:] = values

    return Dataset(name, (length, *FIELD), write)


FEW = many_variables("plain-few", 3, 3334)
MANY = many_variables("plain-many", 300, 3334)
ONE_SLICE = steps(FEW.shape, range(2000, 2001))

CASES = [
    by_url(STEPS, steps(GLOBE, range(100, 101))).case(
        "plain-step",
        "one 1 MB step of a netCDF-4 file, by its URL",
        "ncref h5py",
        faster_than_peers(1.5),
    ),
    by_url(STEPS, whole(GLOBE), 16 * MIB).case(
        "plain-whole", "all 240 steps of it, in one call", "ncref h5py", faster_than_peers(8)
    ),
    by_url(TILES, series.plan, 16 * MIB).case(
        "plain-series",
        "one point's 240 steps from a file of 15,360 chunks",
        "ncref h5py",
        faster_than_peers(4),
    ),
    by_url(FEW, ONE_SLICE).case(
        "plain-few", "one slice of a file of 3 variables and 10,000 chunks", "ncref h5py"
    ),
    by_url(MANY, ONE_SLICE).case(
        "plain-many",
        "one slice of a file of 300 variables and a million chunks",
        "ncref h5py",
        costs_at_most(1.5, "plain-few"),
        requests_at_most(6),
        needs=["plain-few"],
    ),
    by_url(STEPS, whole(GLOBE), 16 * MIB)
    .case("plain-whole", "all 240 steps of a netCDF-4 file, by its URL", "ncref h5py")
    .across(CLOUD),
]

"""Files that say the same in different ways join, and those that differ do not."""

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.archive import dates, join, own_values, refusal, shown, write_file
from support.commands import ncref


def values_of(found):
    return {name: np.asarray(variable.values).tolist() for name, variable in found.items()}


def joined_every_way(folder, paths, *options):
    """Joins files that are given in their order. The set must verify, and appends must equal it."""
    found, _ = join(folder, *reversed(paths), *options)
    ncref("verify", "--deep", folder / "joined.json")
    for order in (paths, paths[::-1]):
        (folder / "joined.json").unlink()
        for path in order:
            appended, _ = join(folder, path, "--append", *options)
        ncref("verify", "--deep", folder / "joined.json")
        assert values_of(appended) == values_of(found)
    return found


def in_units(folder, *units):
    return [write_file(folder / f"{i}.nc", [i], attrs={"units": u}) for i, u in enumerate(units)]


@pytest.mark.parametrize(
    "units",
    [
        ("m s-1", "m/s", "m s**-1", "meter.second^-1", "Metres / sec"),
        ("kg m-2 s-1", "kg/m2/s", "kg/(m^2 s)", "kg s-1 m-2"),
        ("K", "kelvin", "degK"),
        ("degC", "degrees_Celsius"),
        ("hPa", "millibars"),
        ("1/s", "s-1"),
        ("kg kg-1", "kg/kg"),
    ],
)
def test_spellings_of_one_unit(tmp_path, units):
    paths = in_units(tmp_path, *units)
    found, _ = join(tmp_path, *paths)
    assert found["tas"].attributes["units"] == units[0]
    assert_array_equal(shown(found["tas"]), own_values(paths))
    ncref("verify", "--deep", tmp_path / "joined.json")


@pytest.mark.parametrize(
    "units",
    [
        ("m s-1", "ms-1"),
        ("mm", "Mm"),
        ("Pa", "hPa"),
        ("m", "m2"),
        ("m", "10 m"),
        ("m m s", "m s s"),
        ("kg kg-1", "m3 m-3"),
        ("W/m2 K", "W m-2 K-1"),
        ("W/m2 K", "W K m-2"),
        ("degrees_east", "degrees_north"),
        ("m/(s", "m/s"),
    ],
)
def test_units_that_differ_or_are_in_doubt(tmp_path, units):
    assert "units of tas differ" in refusal(tmp_path, *in_units(tmp_path, *units))

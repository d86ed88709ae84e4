"""Files that say the same in different ways join, and those that differ do not."""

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


def labelled(values, units, calendar):
    return [date.isoformat() for date in dates(values, units, calendar)]


@pytest.mark.parametrize("order", [1, -1])
def test_calendars_that_agree_on_the_dates(tmp_path, order):
    calendars = ["gregorian", "proleptic_gregorian"][::order]
    files = [([0, 1], "days since 1600-02-27"), ([-48, -24], "hours since 1600-03-02")]
    paths = [
        write_file(tmp_path / f"{i}.nc", times, units=units, calendar=calendars[i], bounds=True)
        for i, (times, units) in enumerate(files)
    ]
    found, _ = join(tmp_path, *paths)
    time = found["time"]
    assert labelled(time.values, time.attributes["units"], time.attributes["calendar"]) == [
        *labelled(*files[0], calendars[0]),
        *labelled(*files[1], calendars[1]),
    ]
    assert_array_equal(shown(found["tas"]), own_values(paths))
    ncref("verify", "--deep", tmp_path / "joined.json")


@pytest.mark.parametrize(
    ("times", "units"),
    [([-2, -1], "days since 1582-10-15"), ([577730, 577731], "days since 1-1-1")],
)
def test_calendars_that_part_before_1582(tmp_path, times, units):
    late = [0, 1], "days since 1582-10-15"
    paths = [
        write_file(tmp_path / "late.nc", late[0], units=late[1]),
        write_file(tmp_path / "early.nc", times, units=units, calendar="proleptic_gregorian"),
    ]
    advice = "--attr time:calendar=proleptic_gregorian"
    assert advice in refusal(tmp_path, *paths, "--allow-gaps")
    time = join(tmp_path, *paths, "--allow-gaps", *advice.split())[0]["time"]
    assert labelled(time.values, time.attributes["units"], time.attributes["calendar"]) == [
        *labelled(times, units, "proleptic_gregorian"),
        *labelled(*late, "standard"),
    ]


@pytest.mark.parametrize(
    ("first", "second", "calendar"),
    [
        (range(20000120, 20000132), range(20000201, 20000212), "standard"),
        (range(20000220, 20000231), range(20000301, 20000312), "360_day"),
        (range(200001, 200013), range(200101, 200113), "standard"),
        (range(2000123100, 2000123124), range(2001010100, 2001010124), "standard"),
    ],
)
def test_dates_as_numbers_have_only_their_real_gaps(tmp_path, first, second, calendar):
    def write(name, times):
        options = {"units": "date", "calendar": calendar, "time_type": "i4", "dtype": "f8"}
        return write_file(tmp_path / name, list(times), **options)

    paths = [write("a.nc", first), write("b.nc", second)]
    found = joined_every_way(tmp_path, paths)
    assert found["time"].values.tolist() == [*first, *second]
    assert_array_equal(shown(found["tas"]), own_values(paths))
    assert "(about 2 missing)" in refusal(tmp_path, paths[0], write("c.nc", second[2:]))

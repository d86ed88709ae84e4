"""What the CF conventions and netCDF's own say of times, names and missing values, in a join."""

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.archive import GRID, dates, join, own_values, refusal, shown, write_file


def pair(folder, *units, **options):
    return [
        write_file(folder / f"{i}.nc", [0, 1], units=each, **options)
        for i, each in enumerate(units)
    ]


@pytest.mark.parametrize(
    ("calendar", "units", "in_cftime"),
    [
        ("tai", "days since 2000-03-01", "proleptic_gregorian"),
        ("noleap", "common_years since 2001-01-01", "noleap"),
        ("standard", "millisecs since 2000-01-03", "standard"),
        ("standard", "days\tsince  +2000-01-03 0:0:0+03", "standard"),
    ],
)
def test_units_mean_what_they_do_to_cftime(tmp_path, calendar, units, in_cftime):
    first = "hours since 2000-01-01"
    found, _ = join(tmp_path, *pair(tmp_path, first, units, calendar=calendar), "--allow-gaps")
    actual = dates(found["time"].values[2:], first, in_cftime)
    assert max(abs(np.subtract(actual, dates([0, 1], units, in_cftime)))).total_seconds() < 1e-5


@pytest.mark.parametrize("word", ["after", "from", "ref", "@"])
def test_other_words_for_since(tmp_path, word):
    found, _ = join(tmp_path, *pair(tmp_path, "days since 2000-1-1", f"days {word} 2000-1-3"))
    assert found["time"].values.tolist() == [0, 1, 2, 3]


def test_a_zone_without_a_clock_is_unclear(tmp_path):
    paths = pair(tmp_path, "days since 2000-1-1", "days since 2000-1-3+03:00")
    assert "units of time differ" in refusal(tmp_path, *paths)


def test_a_calendar_of_month_lengths_is_not_the_standard_one(tmp_path):
    def define(path, first_month, dtype="i4"):
        with netCDF4.Dataset(path, "a") as file:
            file["time"].delncattr("calendar")
            file["time"].month_lengths = np.array([first_month] + [30] * 11, dtype)
        return path

    paths = [define(path, 34) for path in pair(tmp_path, "days since 1-1-1", "days since 1-2-1")]
    assert "units of time differ" in refusal(tmp_path, *paths, "--allow-gaps")
    later = write_file(paths[1], [2, 3], units="days since 1-1-1")
    assert "calendars of time differ" in refusal(tmp_path, *paths)
    define(later, 33, "i2")
    assert "month_lengths differs" in refusal(tmp_path, *paths)
    define(write_file(later, [2, 3], units="days since 1-1-1"), 34, "i2")
    assert join(tmp_path, *paths)[0]["time"].values.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["/g/edges", "g/edges", "./g/../g/edges\n"])
def test_bounds_that_are_named_by_a_path_move_with_their_times(tmp_path, name):
    paths = pair(tmp_path, "days since 2000-1-1", "days since 2000-1-3")
    for path in paths:
        with netCDF4.Dataset(path, "a") as file:
            file.createDimension("nv", 2)
            file.createVariable("g/edges", "f8", ("time", "nv"))[:] = [[0, 1], [1, 2]]
            file["time"].bounds = name
    found, _ = join(tmp_path, *paths)
    assert found["g/edges"].values.tolist() == [[0, 1], [1, 2], [2, 3], [3, 4]]


def test_a_grid_mapping_in_its_long_form_is_no_data_of_a_member(tmp_path):
    paths = pair(tmp_path, *["days since 2000-1-1"] * 2, attrs={"grid_mapping": "crs: lat"})
    for path in paths:
        with netCDF4.Dataset(path, "a") as file:
            file.createVariable("crs", "i4")[...] = 0
    found, _ = join(tmp_path, *paths, "--join", "member=a,b")
    assert np.shape(found["crs"].values) == ()


def test_fills_of_64_bits_that_a_double_takes_for_one(tmp_path):
    values = np.ma.array(np.ones((2, *GRID), "i8"))
    values[0, 0, 0] = np.ma.masked
    paths = [
        write_file(
            tmp_path / f"{i}.nc", [2 * i, 2 * i + 1], values=values, dtype="i8", fill_value=fill
        )
        for i, fill in enumerate([netCDF4.default_fillvals["i8"], np.iinfo("i8").min])
    ]
    assert_array_equal(shown(join(tmp_path, *paths)[0]["tas"]), own_values(paths))


@pytest.mark.parametrize(
    "limits",
    [{"valid_range": np.int16([0, 250])}, {"valid_min": np.int32(0), "valid_max": np.int32(250)}],
)
def test_bytes_whose_valid_range_makes_them_unsigned(tmp_path, limits):
    paths = [write_file(tmp_path / f"{i}.nc", [i], dtype="i1") for i in range(2)]
    for scale, path in enumerate(paths, 1):
        with netCDF4.Dataset(path, "a") as file:
            file["tas"][0, 0] = np.uint8([1, 200, 250, 251]).view("i1")
            file["tas"].setncatts(limits | {"scale_factor": np.float32(scale)})
    values = shown(join(tmp_path, *paths)[0]["tas"])[:, 0]
    assert_array_equal(values, [[1, 200, 250, np.nan], [2, 400, 500, np.nan]])

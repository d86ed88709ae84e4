"""Files that say the same in different ways join, and those that differ do not."""

import shlex

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.archive import dates, field, join, own_values, refusal, shown, write_file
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


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("calendar", "times", "units", "agrees"),
    [
        ("noleap", [2, 3], "days since 2001-01-01", True),
        ("noleap", [-1, 0], "days since 2004-02-28", True),
        ("noleap", [0, 1], "days since 2004-02-28", False),
        ("noleap", [0, 1], "days since 2004-03-01", False),
        ("noleap", [0, 1], "days since 2000-03-01", True),
        ("noleap", [-1, 0], "days since 2000-03-01", False),
        ("noleap", [400, 401], "days since 2000-01-01", False),
        ("all_leap", [2, 58], "days since 2001-01-01", True),
        ("all_leap", [2, 59], "days since 2001-01-01", False),
        ("360_day", [2, 3], "days since 2001-01-01", False),
        ("julian", [2, 3], "days since 2001-01-01", False),
    ],
)
def test_a_models_calendar_joins_until_february_differs(
    tmp_path, calendar, times, units, agrees, order
):
    files = [([0, 1], "days since 2001-01-01", "standard"), (times, units, calendar)]
    paths = [
        write_file(tmp_path / f"{i}.nc", own[0], units=own[1], calendar=own[2])
        for i, own in enumerate(files)
    ][::order]
    if not agrees:
        message = refusal(tmp_path, *paths, "--allow-gaps")
        assert "separate sets" in message and "--attr" not in message
        return
    time = join(tmp_path, *paths, "--allow-gaps")[0]["time"]
    found = labelled(time.values, time.attributes["units"], time.attributes["calendar"])
    assert found == sorted(labelled(*files[0]) + labelled(*files[1]))


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_that_names_no_calendar_gets_the_others(tmp_path, order):
    paths = [write_file(tmp_path / f"{i}.nc", [i], calendar="360_day") for i in range(2)]
    with netCDF4.Dataset(paths[0], "a") as file:
        file["time"].delncattr("calendar")
    assert "--attr time:calendar=360_day" in refusal(tmp_path, *paths[::order])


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


LAT = np.linspace(-90, 90, 191)


def on_grids(folder, *grids):
    """A file a day. A grid of two dimensions is an auxiliary coordinate, which is not inlined."""
    paths = []
    for day, grid in enumerate(map(np.asarray, grids)):
        paths.append(write_file(folder / f"{day}.nc", [day]))
        with netCDF4.Dataset(paths[-1], "a") as file:
            dims = ("y", "x")[: grid.ndim]
            for name, length in zip(dims, grid.shape, strict=True):
                file.createDimension(name, length)
            file.createVariable("y" if grid.ndim == 1 else "north", grid.dtype, dims)[...] = grid
            file.createVariable("v", "i4", ("time", *dims))[0] = day
            file["v"].coordinates = "north"
    return paths


@pytest.mark.parametrize(
    "grids",
    [
        (LAT, np.nextafter(LAT, 100), LAT),
        (LAT, -90 + np.cumsum([0] + [180 / 190] * 190)),
        (LAT, LAT.astype("f4").astype("f8")),
        (LAT.astype("f4"), np.arange(191, dtype="f4") * np.float32(180 / 190) - 90),
        (np.outer(LAT, [1, 1]), np.outer(LAT, [1, 1 + 1e-15])),
    ],
)
def test_coordinates_that_differ_by_rounding(tmp_path, grids):
    assert not np.array_equal(*grids[:2])
    paths = on_grids(tmp_path, *grids)
    found = joined_every_way(tmp_path, paths)
    assert_array_equal(found["y" if grids[0].ndim == 1 else "north"].values, grids[0])
    assert_array_equal(found["v"].values, own_values(paths, "v"))


def test_a_coordinate_as_double_and_as_float(tmp_path):
    paths = on_grids(tmp_path, LAT, LAT.astype("f4"))
    assert_array_equal(join(tmp_path, *paths)[0]["y"].values, LAT)
    ncref("verify", "--deep", tmp_path / "joined.json")
    join(tmp_path, paths[1])
    found, _ = join(tmp_path, paths[0], "--append")
    assert found["y"].values.tobytes() == LAT.astype("f4").tobytes()
    assert_array_equal(found["v"].values, own_values(paths, "v"))


@pytest.mark.parametrize(
    ("grids", "words"),
    [
        (([0.0, 10, 20], [0, 10.5, 20.25]), "by 0.5 at index 1"),
        (([1.0, 2, 1000], [1.25, 2, 1001]), "by 0.25 at index 0"),
        (([[0.0, 0], [4, 4]], [[0.0, 0], [4.001, 4]]), "by 0.001 at index 1,0"),
    ],
)
def test_the_tolerance_that_a_refusal_names_is_enough(tmp_path, grids, words):
    paths = on_grids(tmp_path, *grids)
    message = refusal(tmp_path, *paths)
    option, value = shlex.split(message)[-2:]
    assert words in message and option == "--tolerance"
    assert words in refusal(tmp_path, *paths, option, str(float(value) * 0.85))
    found = joined_every_way(tmp_path, paths, option, value)
    assert_array_equal(found["y" if np.ndim(grids[0]) == 1 else "north"].values, grids[0])


@pytest.mark.parametrize(
    "grids",
    [
        np.float32([[5e6, 5e6 + 1, 5e6 + 2], [5e6 + 1, 5e6 + 2, 5e6 + 3]]),
        np.int64([[2**40], [2**40 + 1]]),
        ([0.0, 1, 2], [0, np.nan, 2]),
        ([0.0, 1, 2], [0, 1, np.inf]),
        ([0.0, 1, np.inf], [0.0, 1, 2]),
    ],
)
def test_no_tolerance_covers_another_grid(tmp_path, grids):
    message = refusal(tmp_path, *on_grids(tmp_path, *grids), "--tolerance", "0.4")
    assert "at index" in message and "--tolerance" not in message


def test_the_tolerance_also_pairs_the_times_of_variables(tmp_path):
    tas = write_file(tmp_path / "tas.nc", [0, 1, 2], bounds=True)
    pr = write_file(tmp_path / "pr.nc", [0.01, 1.01, 2.01], names=["pr"], bounds=True)
    found, _ = join(tmp_path, tas, pr, "--tolerance", "0.02")
    assert found["time"].values.tolist() == [0, 1, 2]
    assert_array_equal(shown(found["pr"]), own_values([pr], "pr"))
    ncref("verify", "--deep", tmp_path / "joined.json")


@pytest.mark.parametrize("value", ["-1", "0.5", "nan", "1%", ""])
def test_a_tolerance_is_a_fraction(tmp_path, value):
    paths = on_grids(tmp_path, LAT, LAT)
    assert "--tolerance" in refusal(tmp_path, *paths, "--tolerance", value, status=2)


def with_texts(path, day, width, dim, stations=("Oslo", "Bonn")):
    write_file(path, [day])
    with netCDF4.Dataset(path, "a") as file:
        file.createDimension("station", 2)
        file.createDimension(dim.format(width), width)
        for name, dims, texts in [
            ("name", ["station"], stations),
            ("weather", ["time", "station"], [["x" * width, "fog"]]),
        ]:
            letters = np.array(texts, f"S{width}")[..., None].view("S1")
            file.createVariable(name, "S1", (*dims, dim.format(width)))[:] = letters
    return path


@pytest.mark.parametrize("dim", ["strlen", "string{}"])
def test_text_of_several_widths(tmp_path, dim):
    widths = [5, 40, 4]
    paths = [with_texts(tmp_path / f"{i}.nc", i, width, dim) for i, width in enumerate(widths)]
    found = joined_every_way(tmp_path, paths)

    def texts(name):
        return np.ascontiguousarray(found[name].values).view("S40")[..., 0].astype(str).tolist()

    assert texts("name") == ["Oslo", "Bonn"]
    assert texts("weather") == [["x" * width, "fog"] for width in widths]
    with_texts(paths[1], 1, 40, dim, ("Oslo", "Bonn-Beuel"))
    assert "name differs" in refusal(tmp_path, *paths)


def test_a_dimension_that_numbers_have_too_is_no_width(tmp_path):
    paths = [with_texts(tmp_path / f"{i}.nc", i, 4 + i, "n") for i in range(2)]
    with netCDF4.Dataset(paths[0], "a") as file:
        file.createVariable("count", "i4", ("n",))[:] = 1
    assert "grids differ" in refusal(tmp_path, *paths)


@pytest.mark.parametrize(
    ("time", "units", "time_type"),
    [
        (1 / 24, "days since 2000-01-01", "f8"),
        (0.041667, "days since 2000-01-01", "f8"),
        (1 / 24, "days since 2000-01-01", "f4"),
        (54786 + 1 / 24, "days since 1850-01-01", "f8"),
        (54786 + 1 / 24, "days since 1850-01-01", "f4"),
    ],
)
def test_files_of_one_step_at_the_same_time_overlap(tmp_path, time, units, time_type):
    days = write_file(tmp_path / "days.nc", [time], units=units, time_type=time_type)
    hours = write_file(tmp_path / "hours.nc", [1], units="hours since 2000-01-01", time_type="i4")
    for paths in ([days, hours], [hours, days]):
        assert "overlap along time" in refusal(tmp_path, *paths)
        assert len(join(tmp_path, *paths, "--overlap", "first")[0]["time"].values) == 1
    write_file(hours, [2], units="hours since 2000-01-01", time_type="i4")
    assert_array_equal(shown(join(tmp_path, hours, days)[0]["tas"]), own_values([days, hours]))


@pytest.mark.parametrize("chunk", [1, 4])
@pytest.mark.parametrize(
    ("times", "overlap", "kept"),
    [
        ([0, 1, 1, 2], "first", [0, 1, 3]),
        ([0, 1, 1, 2], "last", [0, 2, 3]),
        ([0, 0, 1, 2, 2], "last", [1, 2, 4]),
        ([-1, 0, 1, 0, 1, 2], "first", [0, 1, 2, 5]),
        ([-1, 0, 1, 0, 1, 2], "last", [0, 3, 4, 5]),
    ],
)
def test_a_step_that_repeats_inside_a_file(tmp_path, times, overlap, kept, chunk):
    values = field(range(len(times)), 100)
    paths = [
        write_file(tmp_path / "a.nc", times, values=values, chunk=chunk),
        write_file(tmp_path / "b.nc", [3, 4], chunk=chunk),
    ]
    assert f"--overlap {overlap}" in refusal(tmp_path, *paths)
    found, _ = join(tmp_path, *paths, "--overlap", overlap)
    assert found["time"].values.tolist() == [*sorted(set(times)), 3, 4]
    assert_array_equal(shown(found["tas"]), np.concatenate([values[kept], field([3, 4])]))
    ncref("verify", "--deep", tmp_path / "joined.json")
    if chunk == 1:
        assert values_of(joined_every_way(tmp_path, paths, "--overlap", overlap)) == values_of(
            found
        )
    alone, _ = join(tmp_path, paths[0], "--overlap", overlap)
    assert_array_equal(shown(alone["tas"]), values[kept])


def test_steps_out_of_order_are_no_repeats(tmp_path):
    paths = [write_file(tmp_path / "a.nc", [0, 2, 1]), write_file(tmp_path / "b.nc", [3])]
    assert "does not rise at step 2" in refusal(tmp_path, *paths, "--overlap", "first")


def nemo(path, days, first_count=0):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time_counter", None)
        counter = file.createVariable("time_counter", "f8", ("time_counter",))
        counter[:] = first_count + np.arange(len(days))
        time = file.createVariable("time_centered", "f8", ("time_counter",))
        time.setncatts({"units": "days since 2015-01-01", "standard_name": "time"})
        time[:] = days
        file.createVariable("v", "f4", ("time_counter",))[:] = np.add(days, 0.5)
        file["v"].coordinates = "time_centered"
    return path


@pytest.mark.parametrize("months", [[[15], [45], [75]], [[0, 1], [2, 3, 4], [5]]])
def test_a_counter_that_restarts_does_not_order_the_files(tmp_path, months):
    paths = [nemo(tmp_path / f"{i}.nc", days) for i, days in enumerate(months)]
    found = joined_every_way(tmp_path, paths)
    for name in ("v", "time_centered", "time_counter"):
        assert_array_equal(found[name].values, own_values(paths, name))
    assert "overlap" in refusal(tmp_path, *paths, nemo(tmp_path / "again.nc", months[1][-1:]))


def test_a_counter_that_runs_on_orders_the_files(tmp_path):
    paths = [nemo(tmp_path / "a.nc", [7, 8]), nemo(tmp_path / "b.nc", [1, 2], 2)]
    found, said = join(tmp_path, *reversed(paths))
    assert "ordered by time_counter" in said
    assert_array_equal(found["v"].values, own_values(paths, "v"))


def ioapi(path, flags, first):
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
        for name, length in [("TSTEP", None), ("VAR", 3), ("DATE-TIME", 2)]:
            file.createDimension(name, length)
        tflag = file.createVariable("TFLAG", "i4", ("TSTEP", "VAR", "DATE-TIME"))
        tflag.units = "<YYYYDDD,HHMMSS>"
        tflag[:] = np.repeat(np.array(flags)[:, None], 3, axis=1)
        file.createVariable("O3", "f4", ("TSTEP",))[:] = first + np.arange(len(flags))
    return path


def test_tflag_orders_the_files_and_shows_their_overlap(tmp_path):
    flags = [(2020366, 0), (2020366, 120000), (2021001, 0), (2021001, 120000), (2021002, 0)]
    paths = [ioapi(tmp_path / "a.nc", flags[:3], 10), ioapi(tmp_path / "b.nc", flags[2:], 20)]
    assert "--overlap first" in refusal(tmp_path, *paths)
    for overlap, shared in [("first", 12), ("last", 20)]:
        found, _ = join(tmp_path, *reversed(paths), "--overlap", overlap)
        assert found["O3"].values.tolist() == [10, 11, shared, 21, 22]
        assert_array_equal(found["TFLAG"].values[:, 2], flags)
        ncref("verify", "--deep", tmp_path / "joined.json")
    ioapi(paths[1], flags[3:], 20)
    assert joined_every_way(tmp_path, paths)["O3"].values.tolist() == [10, 11, 12, 20, 21]


@pytest.mark.parametrize("flags", [[(0, 0)], [(2020001, 0), (2020002, 0), (2020002, 0)]])
def test_a_tflag_that_cannot_order_leaves_the_order_as_given(tmp_path, flags):
    """The second is what release 0.1.0 made of days that share a step."""
    paths = [ioapi(tmp_path / "a.nc", flags, 10), ioapi(tmp_path / "b.nc", [(2020003, 0)], 20)]
    join(tmp_path, paths[0])
    found, said = join(tmp_path, paths[1], "--append")
    assert "as given" in said
    assert_array_equal(found["O3"].values, own_values(paths, "O3"))

"""Joined sets against the values of their files, read across the seams."""

import json
import random
import threading

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.archive import dates, field, join, own_values, refusal, shown, write_file
from support.commands import ncref, with_driver
from support.reading import read_all, read_one
from support.sets import array_refs, make_set, write_set


def series(folder, *specs, **common):
    """Files that follow each other. A spec is a length and write_file's options."""
    paths, start = [], 0
    for number, (length, options) in enumerate(specs):
        times = range(start, start + length)
        paths.append(write_file(folder / f"{number}.nc", times, **common | options))
        start += length
    return paths


def is_segmented(folder):
    return "_ncref_segments" in (folder / "joined.json").read_text()


YEARS = [(366, {}), (365, {}), (365, {})]
CLASSIC = {"file_format": "NETCDF3_CLASSIC"}
FIXED_TIME = {"unlimited": False, "chunk": None}
# The files, what they share, and whether they need segments.
LAYOUTS = {
    "daily chunks": (YEARS, {}, False),
    "chunks of 31 days": (YEARS, {"chunk": 31}, True),
    "a chunk a year": ([(366, {"chunk": 366}), (365, {"chunk": 365})], {}, True),
    "only the last chunk is partial": ([(8, {}), (4, {}), (3, {})], {"chunk": 4}, False),
    "the chunk changes": ([(4, {"chunk": 2}), (4, {"chunksizes": (2, 3, 1)})], {}, True),
    "the codec changes": ([(4, {}), (4, {"zlib": False}), (4, CLASSIC)], {}, True),
    "the level changes": ([(4, {"complevel": 1}), (4, {"complevel": 9})], {}, False),
    "classic": ([(3, {}), (2, {})], CLASSIC, False),
    "contiguous years": (YEARS, FIXED_TIME, False),
    "an empty file": ([(2, {}), (0, {}), (2, {})], {}, False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    specs, common, needs_segments = LAYOUTS[layout]
    paths = series(tmp_path, *specs, **common)
    found, said = join(tmp_path, *reversed(paths))
    assert list(found) == ["lat", "time", "tas"]
    for name in ["time", "tas"]:
        assert_array_equal(found[name].values, own_values(paths, name))
    assert "along time" in said and "ordered by time" in said
    assert is_segmented(tmp_path) == ("cannot read tas (segments" in said) == needs_segments
    assert ("ncref copy" in said) == needs_segments


def test_random_archives(tmp_path):
    """Any lengths, chunks and overlaps, also when a joined set is joined again."""
    rng = random.Random(5)
    expected = {}
    for case in range(16):
        policy = rng.choice(["first", "last"])
        starts = sorted(rng.sample(range(24), rng.randint(2, 4)))
        paths, steps = [], {}
        for number, start in enumerate(starts):
            times = range(start, start + rng.randint(1, 14))
            values = field(times, 100 * number)
            options = {"chunk": rng.choice([1, 3, 4, 16]), "zlib": case % 4 > 0}
            if case % 3 == 0:
                options["fill_value"] = -number
                values[0, 0, 0] = -number
            paths.append(
                write_file(tmp_path / f"{case}-{number}.nc", times, values=values, **options)
            )
            own = dict(zip(times, own_values(paths[-1:]), strict=True))
            steps = steps | own if policy == "last" else own | steps
        options = ["--overlap", policy, "--allow-gaps"]
        if case % 2 and policy == "first":
            ncref("scan", *paths[:-1], *options, "-o", tmp_path / f"{case}-part.json")
            paths[:-1] = [tmp_path / f"{case}-part.json"]
        ncref("scan", *rng.sample(paths, len(paths)), *options, "-o", tmp_path / f"{case}.json")
        expected[tmp_path / f"{case}.json"] = dict(sorted(steps.items()))
    results, complaints = read_all(*expected)
    assert complaints == ""
    for (path, steps), found in zip(expected.items(), results, strict=True):
        assert_array_equal(found["time"].values, list(steps), path.name)
        assert_array_equal(shown(found["tas"]), list(steps.values()), path.name)


def packed(scale, offset, fill, kind=np.float32):
    attrs = {"scale_factor": kind(scale), "add_offset": kind(offset)}
    return {"dtype": "i2", "attrs": attrs, "fill_value": fill}


PACKINGS = {
    "scale": ([packed(0.01, 0, -1), packed(0.003, 7.1, -32767)], "f4"),
    "scale as doubles": ([packed(0.01, 0, -1, float), packed(0.02, 3, -1)], "f8"),
    "fill": ([{"fill_value": 3}, {"fill_value": np.nan}, {"fill_value": 0}], "f4"),
    "type": ([{"dtype": "f4"}, {"dtype": "f8"}, packed(0.01, 0, -1)], "f8"),
    "valid range": ([{"attrs": {"valid_max": np.float32(1.5)}}, {}], "f4"),
    "missing value": ([{"attrs": {"missing_value": np.float32([1, 2])}}, {}], "f4"),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_packing_that_differs_is_shown_unpacked(tmp_path, packing):
    variants, dtype = PACKINGS[packing]
    paths = series(tmp_path, *((3, options) for options in variants))
    for path in paths:
        with netCDF4.Dataset(path, "a") as file:
            if "missing_value" not in file["tas"].ncattrs():
                file["tas"][1, 1, 1] = np.ma.masked
    found, said = join(tmp_path, *paths)
    assert found["tas"].values.dtype == dtype
    assert np.isnan(own_values(paths)).sum() >= len(paths)
    assert_array_equal(shown(found["tas"]), own_values(paths))
    assert "tas is packed or masked differently" in said

    ncref("scan", tmp_path / "joined.json", "-o", tmp_path / "again.json")
    assert_array_equal(shown(read_one(tmp_path / "again.json")["tas"]), own_values(paths))


def test_packing_that_agrees_stays(tmp_path):
    found, _ = join(tmp_path, *series(tmp_path, (2, {}), (2, {}), **packed(0.5, 1, -1)))
    assert found["tas"].values.dtype == "i2" and found["tas"].attributes["scale_factor"] == 0.5


@pytest.mark.parametrize(
    "calendar", ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
)
def test_times_with_another_origin_in_each_file(tmp_path, calendar):
    origins = [
        "days since 1500-03-01",
        "hours since 1582-10-15 06:00",
        "days since 1900-3-1 0:0:0",
        "minutes since 2000-02-28T12:00:00Z",
        "days since 2100-01-01 00:00:00 -06:00",
    ]
    paths, times, edges = [], [], []
    for number, units in enumerate(origins):
        path = tmp_path / f"{number}.nc"
        paths.append(
            write_file(path, [0, 3], units=units, calendar=calendar, time_type="i4", bounds=True)
        )
        times += dates([0, 3], units, calendar)
        edges += dates([[0, 1], [3, 4]], units, calendar)
    found, said = join(tmp_path, *reversed(paths), "--allow-gaps")
    assert found["time"].attributes["units"] == origins[0] and "time is now in" in said
    for name, expected in [("time", times), ("time_bnds", edges)]:
        actual = np.ravel(dates(found[name].values, origins[0], calendar))
        assert max(abs(actual - np.ravel(expected))).total_seconds() < 1e-4
    assert_array_equal(found["tas"].values, own_values(paths))


@pytest.mark.parametrize(
    ("time_type", "units", "values", "result_type"),
    [
        ("i4", ["days since 2000-1-1", "days since 2000-1-3"], [0, 1, 2, 3], "i4"),
        ("i2", ["seconds since 2000-1-1", "seconds since 2000-1-2"], [0, 1, 86400, 86401], "i8"),
        (
            "f4",
            ["seconds since 1970-1-1", "seconds since 2001-9-9 1:46:40"],
            [0, 1, 1e9, 1e9 + 1],
            "f8",
        ),
        (
            "i8",
            ["ns since 1970-1-1", "ns since 2001-9-9 1:46:40"],
            [0, 1, 10**18, 10**18 + 1],
            "i8",
        ),
        ("f4", ["months since 2000-1-1", "months since 2000-3-1"], [0, 1, 2, 3], "f4"),
    ],
)
def test_times_keep_their_type_if_it_holds_them(tmp_path, time_type, units, values, result_type):
    paths = [
        write_file(tmp_path / f"{i}.nc", [0, 1], units=units[i], time_type=time_type)
        for i in (0, 1)
    ]
    found, _ = join(tmp_path, *paths, "--allow-gaps")
    assert found["time"].values.dtype == result_type and found["time"].values.tolist() == values


@pytest.mark.parametrize(
    ("clock", "seconds"),
    [(" 0030", 1800), (" 1200", 43200), ("T120005Z", 43205), (" 6:00.0", 21600)],
)
def test_a_clock_without_colons_reads_as_in_udunits(tmp_path, clock, seconds):
    paths = [
        write_file(tmp_path / f"{i}.nc", [0, 1], units=f"seconds since 2000-01-01{each}")
        for i, each in enumerate(["", clock])
    ]
    found, _ = join(tmp_path, *paths, "--allow-gaps")
    assert found["time"].values.tolist() == [0, 1, seconds, seconds + 1]


@pytest.mark.parametrize("origin", ["200002", "2000-2-1 123", "2000-2-1 12.5", "2000-2-1 12:30.5"])
def test_an_origin_that_is_unclear_stops_the_join(tmp_path, origin):
    paths = [
        write_file(tmp_path / f"{i}.nc", [0, 1], units=f"days since {each}")
        for i, each in enumerate(["2000-1-1", origin])
    ]
    assert "units of time differ" in refusal(tmp_path, *paths, "--allow-gaps")


def add_fixed(path, value):
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("orography", "f4", ("lat", "lon"))[:] = value


# How the second file differs, and the words of the message.
CLASHES = {
    "grid size": ({"lat": (10, 20)}, "grids differ"),
    "grid values": ({"lat": (10, 20, 31)}, "grids differ"),
    "units": ({"attrs": {"units": "degC"}}, "units of tas differ"),
    "time units": ({"units": "fortnights"}, "units of time differ"),
    "calendar": ({"calendar": "360_day"}, "calendars of time differ"),
    "overlap": ({"times": [2, 3, 4]}, "--overlap"),
    "overlap between steps": ({"times": [1.5, 2.5]}, "--overlap"),
    "gap": ({"times": [4, 5, 6]}, "--allow-gaps"),
    "missing variable": ({"names": ("tas", "pr")}, "pr, which"),
    "fixed variable": ({}, "orography differs"),
}


@pytest.mark.parametrize("clash", CLASHES)
def test_what_does_not_fit_stops_the_join_and_names_both_files(tmp_path, clash):
    options, words = CLASHES[clash]
    first = write_file(tmp_path / "a.nc", [0, 1, 2])
    second = write_file(tmp_path / "b.nc", **{"times": [3, 4, 5]} | options)
    if clash == "fixed variable":
        add_fixed(first, 1)
        add_fixed(second, 2)
    message = refusal(tmp_path, first, second)
    assert words in message and "a.nc" in message and "b.nc" in message


@pytest.mark.parametrize(
    ("name", "values"), [("positive", ["up", "down"]), ("flag_values", [[0, 1], [1, 0]])]
)
def test_numbers_that_mean_different_things_are_not_joined(tmp_path, name, values):
    paths = series(tmp_path, *[(2, {"attrs": {name: value}}) for value in values])
    assert f"tas:{name} differs" in refusal(tmp_path, *paths)


def test_fixed_variables_that_agree_or_are_dropped(tmp_path):
    paths = series(tmp_path, (2, {}), (2, {}), (2, {}))
    for path, value in zip(paths, [1, 1, 2], strict=True):
        add_fixed(path, value)
    found, _ = join(tmp_path, *paths[:2])
    assert_array_equal(found["orography"].values, np.ones((3, 4)))
    ncref("scan", paths[2], "-o", tmp_path / "last.json")
    found, _ = join(tmp_path, *paths[:2], tmp_path / "last.json", "--drop", "orography")
    assert "orography" not in found


@pytest.mark.parametrize(
    ("times", "units", "has_gap"),
    [
        ([0, 31, 60, 91], "days since 2000-1-1", False),
        ([0, 31, 91, 121], "days since 2000-1-1", True),
        ([0, 1, 3], "days since 2000-1-1", True),
        ([0, 1.3, 7, 9.1, 20], "days since 2000-1-1", False),
        ([20000130, 20000131, 20000201, 20000202], "day as %Y%m%d.%f", False),
    ],
)
def test_gaps_between_files_of_one_step(tmp_path, times, units, has_gap):
    paths = [write_file(tmp_path / f"{time}.nc", [time], units=units) for time in times]
    if has_gap:
        assert "gap" in refusal(tmp_path, *paths)
    found, _ = join(tmp_path, *paths, *["--allow-gaps"] * has_gap)
    assert found["time"].values.tolist() == times


@pytest.mark.parametrize("chunk", [1, 2])
def test_a_variable_that_is_missing_from_a_period_is_filled(tmp_path, chunk):
    both = {"names": ("tas", "pr")}
    paths = series(tmp_path, (3, {}), (3, both), (3, {}), (3, both), (3, {}), chunk=chunk)
    found, _ = join(tmp_path, *paths, "--allow-gaps")
    expected = field(range(15), 1000)
    expected[:3] = expected[6:9] = expected[12:] = np.nan
    assert_array_equal(shown(found["pr"]), expected)
    assert is_segmented(tmp_path) == (chunk == 2)


def test_chunks_that_were_never_written_stay_fill(tmp_path):
    paths = series(tmp_path, (2, {"names": ()}), (2, {"names": ()}))
    for path in paths:
        with netCDF4.Dataset(path, "a") as file:
            file.createVariable("tas", "i2", ("time", "lat", "lon"), chunksizes=(1, 3, 4))[1] = 5
    found, _ = join(tmp_path, *paths)
    assert found["tas"].values[:, 0, 0].tolist() == [-32767, 5, -32767, 5]


def test_files_of_different_variables_merge(tmp_path):
    paths = {
        name: [
            write_file(tmp_path / f"{name}{i}.nc", times, [name], field(times, offset), bounds=True)
            for i, times in enumerate(periods)
        ]
        for name, offset, periods in [("tas", 0, [[0, 1], [2, 3]]), ("pr", 50, [[0], [1, 2, 3]])]
    }
    with netCDF4.Dataset(tmp_path / "static.nc", "w") as file:
        file.title = "static"
        file.createVariable("radius", "f8")[:] = 0.0
    found, said = join(tmp_path, tmp_path / "static.nc", *paths["pr"], *paths["tas"])
    for name, own in paths.items():
        assert_array_equal(found[name].values, own_values(own, name))
    assert found["radius"].values == 0 and found["radius"].attributes == {}
    assert "global attributes that differ" in said and "title" in said

    with netCDF4.Dataset(paths["pr"][1], "a") as file:
        file["time_bnds"][2, 0] = -1
    message = refusal(tmp_path, *paths["pr"], *paths["tas"])
    assert all(word in message for word in ["time_bnds", "pr1.nc", "tas1.nc"])


def write_wrf(path, stamps, values):
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.createDimension("Time", None)
        file.createDimension("DateStrLen", 19)
        if stamps:
            text = netCDF4.stringtochar(np.array(stamps, "S19"))
            file.createVariable("Times", "S1", ("Time", "DateStrLen"))[:] = text
        file.createVariable("T2", "f4", ("Time",))[:] = values
    return path


def test_order_by_wrf_times_or_as_given(tmp_path):
    late = write_wrf(tmp_path / "a.nc", ["2024-03-01_00:00:00"], [3])
    early = write_wrf(tmp_path / "b.nc", ["2024-02-29_12:00:00", "2024-02-29_18:00:00"], [1, 2])
    found, said = join(tmp_path, late, early)
    assert found["T2"].values.tolist() == [1, 2, 3] and "ordered by Times" in said

    plain = [write_wrf(tmp_path / f"{value}.nc", None, [value]) for value in (9, 4, 6)]
    found, said = join(tmp_path, *plain)
    assert found["T2"].values.tolist() == [9, 4, 6] and "ordered as given" in said
    assert "Times" in refusal(tmp_path, late, plain[0])


def test_a_falling_axis_that_is_not_the_first(tmp_path):
    values = field([0, 1])
    south = write_file(tmp_path / "s.nc", [0, 1], values=values, lat=(0, -10))
    north = write_file(tmp_path / "n.nc", [0, 1], values=values + 50, lat=(30, 20, 10))
    found, _ = join(tmp_path, south, north, "--join", "lat")
    assert found["lat"].values.tolist() == [30, 20, 10, 0, -10]
    assert_array_equal(found["tas"].values, np.concatenate([values + 50, values[:, :2]], axis=1))


def test_a_scalar_time_becomes_the_dimension(tmp_path):
    for day in (2, 1):
        with netCDF4.Dataset(tmp_path / f"{day}.nc", "w") as file:
            file.createDimension("x", 2)
            file.createVariable("time", "i4")[:] = 0
            file["time"].units = f"days since 2000-01-0{day}"
            file.createVariable("v", "i2", ("x",))[:] = [day, -day]
    found, _ = join(tmp_path, tmp_path / "2.nc", tmp_path / "1.nc", "--join", "time")
    assert found["time"].values.tolist() == [0, 1]
    assert found["v"].values.tolist() == [[1, -1], [2, -2]]


@pytest.mark.parametrize("chunk", [1, 2])
def test_an_ensemble_of_joined_members(tmp_path, chunk):
    for member in range(3):
        paths = [
            write_file(
                tmp_path / f"r{member}-{times[0]}.nc",
                times,
                values=field(times, 100 * member),
                chunk=chunk,
                bounds=True,
            )
            for times in ([0, 1, 2], [3, 4, 5])
        ]
        ncref("scan", *paths, "-o", tmp_path / f"r{member}.json")
    members = [tmp_path / f"r{member}.json" for member in range(3)]
    found, _ = join(tmp_path, *members, "--join", "member=r1,r2,é3")
    assert netCDF4.chartostring(found["member"].values).tolist() == ["r1", "r2", "é3"]
    assert found["tas"].dimensions == ("time", "member", "lat", "lon")
    assert found["time_bnds"].dimensions == ("time", "nv")
    expected = np.stack([field(range(6), 100 * member) for member in range(3)], axis=1)
    assert_array_equal(found["tas"].values, expected)

    with_driver("ncra", "-v", "tas", tmp_path / "joined.json", tmp_path / "mean.nc")
    assert_array_equal(own_values([tmp_path / "mean.nc"])[0], expected.mean(axis=0))
    assert "2 labels for 3" in refusal(tmp_path, *members, "--join", "member=a,b", status=2)


def test_groups_and_strings(tmp_path):
    paths = series(tmp_path, (3, {}), (2, {}))
    for path in paths:
        with netCDF4.Dataset(path, "a") as file:
            times = file["time"][:]
            group = file.createGroup("g")
            dims = ("lon", "time", "lat")
            group.createVariable("v", "f4", dims, chunksizes=(3, 2, 2), zlib=True)[:] = field(
                times
            ).transpose(2, 0, 1)
            group.createVariable("note", str, ("time",))[:] = np.array(
                [f"día {t:.0f}" for t in times], object
            )
            group.createVariable("mean", "f8", ("time",))[:] = times / 2
    found, said = join(tmp_path, *paths)
    assert_array_equal(found["g/v"].values, field(range(5)).transpose(2, 0, 1))
    assert found["g/note"].values.tolist() == [f"día {t}" for t in range(5)]
    assert found["g/mean"].values.tolist() == [0, 0.5, 1, 1.5, 2]
    assert "cannot read g/v (segments" in said and "mean" not in said


def test_other_peoples_sets_get_their_coordinates_inlined(tmp_path):
    paths = series(tmp_path, (2, {}), (3, {}))
    for sources in [paths[:1], paths]:
        found, _ = join(tmp_path, *map(make_set, sources))
        assert_array_equal(found["tas"].values, own_values(sources))
        refs = json.loads((tmp_path / "joined.json").read_text())["refs"]
        ranges = {key.split("/")[0] for key, value in refs.items() if isinstance(value, list)}
        assert ranges == {"tas"}


@pytest.mark.threads
def test_sources_are_read_side_by_side(server, tmp_path):
    """Each source's time waits for the others', so reading them in turn would fail."""
    sets = []
    for day in range(4):
        data = tmp_path / f"{day}.bin"
        refs = array_refs("time", np.array([day], "<i4"), ["time"], [1], data, server.url(data))
        sets.append(write_set(tmp_path / f"{day}.json", refs))
    together = threading.Barrier(len(sets), timeout=60)
    server.hook = lambda request, _: request.number < len(sets) and together.wait()
    found, _ = join(tmp_path, *sets)
    assert found["time"].values.tolist() == [0, 1, 2, 3] and not together.broken


def test_a_winter_of_55_years_contacts_two_files(server, tmp_path):
    paths = series(tmp_path, *[(12, {})] * 55, chunk=5)
    ncref("scan", *map(server.url, paths), "-o", tmp_path / "joined.json")
    server.requests.clear()
    with_driver("ncdump", "-c", tmp_path / "joined.json")
    assert server.requests == []
    with_driver("ncks", "-d", "time,251,253", tmp_path / "joined.json", tmp_path / "winter.nc")
    assert {request.path for request in server.requests} == {"/20.nc", "/21.nc"}
    assert_array_equal(own_values([tmp_path / "winter.nc"]), field([251, 252, 253]))


@pytest.mark.parametrize("options", [[], ["--checksums"]])
def test_fingerprints_survive_a_join_of_sets(tmp_path, options):
    paths = series(tmp_path, (2, {}), (2, {}), **CLASSIC)
    for path in paths:
        ncref("scan", path, *options, "-o", path.with_suffix(".json"))
    join(tmp_path, *(path.with_suffix(".json") for path in paths))
    with netCDF4.Dataset(paths[1], "a") as file:
        if options:
            file["tas"][0, 0, 0] = 99
        else:
            file["tas"].units = "C"
    result = with_driver("ncdump", tmp_path / "joined.json", check=False)
    assert result.returncode != 0 and "1.nc" in result.stderr


def test_chunks_that_were_cut_keep_their_checksums(tmp_path):
    paths = series(tmp_path, *YEARS, **FIXED_TIME)
    found, _ = join(tmp_path, *paths, "--checksums")
    assert_array_equal(found["tas"].values, own_values(paths))
    with netCDF4.Dataset(paths[1], "a") as file:
        file["tas"][7, 0, 0] = 99
    assert with_driver("ncdump", tmp_path / "joined.json", check=False).returncode != 0


def test_what_no_array_can_refer_to_is_inlined_and_an_unknown_codec_is_passed_on(tmp_path):
    sets = []
    for day in range(2):
        records = np.array([(day, day + 0.5)], [("n", "<i2"), ("x", "<f8")])
        data = tmp_path / f"{day}.bin"
        refs = array_refs("record", records, ["time"], [1], data)
        refs |= array_refs("odd", field([day]), ["time", "y", "x"], [1, 3, 4], data)
        for name, change in [
            ("record", {"dtype": records.dtype.descr}),
            ("odd", {"compressor": {"id": "mystery"}}),
        ]:
            refs[f"{name}/.zarray"] = json.dumps(json.loads(refs[f"{name}/.zarray"]) | change)
        sets.append(write_set(tmp_path / f"{day}.json", refs))
    ncref("scan", *sets, "-o", tmp_path / "joined.json")
    [found], complaints = read_all(tmp_path / "joined.json")
    assert found["record_n"].values.tolist() == [0, 1]
    assert found["record_x"].values.tolist() == [0.5, 1.5]
    assert isinstance(found["odd"].values, Exception) and "mystery" in complaints


def test_an_axis_past_the_limit_is_refused(tmp_path):
    refs = array_refs("v", np.zeros(1), ["time"], [1], tmp_path / "data")
    refs["v/.zarray"] = json.dumps(json.loads(refs["v/.zarray"]) | {"shape": [10**12]})
    sets = [write_set(tmp_path / name, refs) for name in ["a.json", "b.json"]]
    assert "100000000 steps" in refusal(tmp_path, *sets)


def test_sets_of_different_versions_of_one_file_do_not_join(tmp_path):
    def scan_without(dropped):
        ncref("scan", tmp_path / "a.nc", "--drop", dropped, "-o", tmp_path / f"no_{dropped}.json")
        return tmp_path / f"no_{dropped}.json"

    layout = {"chunk": None, "unlimited": False}
    path = write_file(tmp_path / "a.nc", [0, 1], ("tas", "pr"), **layout)
    sets = [scan_without("pr"), scan_without("tas")]
    assert_array_equal(join(tmp_path, *sets)[0]["tas"].values, own_values([path]))
    write_file(path, [0, 1], ("pr", "tas"), **layout)
    scan_without("tas")
    message = refusal(tmp_path, *sets)
    assert all(word in message for word in ("no_pr.json", "no_tas.json", "versions of", "a.nc"))

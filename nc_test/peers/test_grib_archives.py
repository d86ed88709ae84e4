"""Archives of GRIB files, joined and appended to."""

import cfgrib
import numpy as np
import pytest
import xarray

from support import grib
from support.commands import ncref, with_driver
from support.grib import assert_has_fields, data_variables, message, total
from support.object_store import ObjectStore
from support.reading import read_all, read_one

pytestmark = pytest.mark.filterwarnings("ignore")


def write_archive(folder):
    """As the GFS has it: an analysis without statistics or one level, buckets of six hours, and
    longer steps. The second run is shorter and is still arriving."""
    files = []
    for hour, member, steps in (0, 0, (0, 3, 9, 24)), (0, 1, (0, 9)), (6, 1, (0, 3)), (12, 0, [0]):
        for step in steps:
            keys = {"dataTime": hour * 100, "number": member}
            seed = hour * 1000 + member * 100 + step
            instant = {"productDefinitionTemplateNumber": 1, **keys, "step": step}
            instant["generatingProcessIdentifier"] = 96 if step else 81
            high = instant | {"typeOfLevel": "isobaricInhPa"}
            levels = (850, 500, 200)[: 1 if hour == 12 else 3 if step else 2]
            made = [message(seed=seed + level, **high, level=level) for level in levels]
            for start in (0, (step - 1) // 6 * 6) if step else ():
                made.append(total(start, step, productDefinitionTemplateNumber=11, **keys))
            if step:
                made.append(message(seed=seed, **instant))  # t again, at the surface
            files.append(grib.write(folder / f"t{hour:02}z.e{member}.f{step:03}.grib2", made))
    return files


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("archive"))


def assert_same(variables, expected):
    assert set(variables) == set(expected)
    for name, theirs in expected.items():
        assert variables[name].dimensions == theirs.dimensions
        np.testing.assert_equal(variables[name].attributes, theirs.attributes)
        np.testing.assert_array_equal(variables[name].values, theirs.values)


@pytest.mark.threads
def test_an_archive_shows_what_one_file_would(archive, tmp_path):
    pattern = archive[0].with_name("*.grib2")
    ncref("link", pattern, "-o", tmp_path / "link.nc")
    for count in 1, len(archive):
        ncref("scan", *archive[:count], "--append", "-o", tmp_path / "nightly.json")
        if count == 1:
            ncref("scan", tmp_path / "nightly.json", *archive[::-1], "-o", tmp_path / "more.parq")
    whole = grib.write(tmp_path / "whole.grib", [path.read_bytes() for path in archive])
    names = ["link.nc", "nightly.json", "more.parq"]
    (expected, *results), complaints = read_all(whole, pattern, *(tmp_path / n for n in names))
    assert complaints == ""
    assert_has_fields(expected, grib.fields(whole))
    assert set(data_variables(expected)) == {"t_isobaricInhPa", "t_surface", "tp", "tp_2"}
    np.testing.assert_array_equal(expected["tp_start"].values[0, 0], [np.nan, 0, 6, 18])
    for variables in results:
        assert_same(variables, expected)
    keys = {"typeOfLevel": "isobaricInhPa"}
    theirs = cfgrib.open_dataset(whole, indexpath="", filter_by_keys=keys).t
    assert expected["t_isobaricInhPa"].dimensions == theirs.dims
    np.testing.assert_array_equal(expected["t_isobaricInhPa"].values, theirs)


def test_options_go_by_the_names_of_the_whole_archive(archive, tmp_path):
    """An analysis alone calls its variable t."""
    options = ["--drop", "t,t_surface,tp_2", "--attr", "t_isobaricInhPa:units=kelvin"]
    said = ncref("scan", *archive, *options, "-o", tmp_path / "all.json").stderr
    assert [line[-3:] for line in said.splitlines() if "--drop" in line] == ['"t"']
    ncref("scan", archive[1], "--drop", "t_surface", "-o", tmp_path / "one.json")
    ncref("scan", archive[1], archive[7], "--join", "model=a,b", "-o", tmp_path / "two.json")
    (joined, one, two), _ = read_all(*(tmp_path / f"{n}.json" for n in ("all", "one", "two")))
    assert set(data_variables(joined)) == {"t_isobaricInhPa", "tp"}
    assert joined["t_isobaricInhPa"].attributes["units"] == "kelvin"
    assert not np.isnan(joined["t_isobaricInhPa"].values[0, 0, 0, :2]).any()
    assert set(data_variables(one)) == {"t_isobaricInhPa", "tp", "tp_2"}
    assert two["tp"].dimensions[0] == "model"
    np.testing.assert_array_equal(two["tp"].values[0], one["tp"].values)


def test_runs_make_one_series_with_dates_for_cdo(tmp_path):
    def field(hour, minutes):
        return message(seed=hour + minutes, dataTime=hour * 100, stepUnits="m", step=minutes)

    runs = [[field(hour, minutes) for minutes in (0, 20, 60)] for hour in (0, 1)]
    files = [grib.write(tmp_path / f"{i}.grib2", run) for i, run in enumerate(runs)]
    scan = ["scan", *reversed(files), "--join", "valid_time", "-o", tmp_path / "set.json"]
    assert "--overlap last keeps the newest run" in ncref(*scan, check=False).stderr
    assert "left out 1 of the 6 fields" in ncref(*scan, "--overlap", "last").stderr
    expected = [each.values for each in grib.fields(*files)]
    del expected[2]
    np.testing.assert_array_equal(read_one(scan[-1])["t"].values.reshape(5, -1), expected)
    shown = with_driver("cdo", "-s", "showtimestamp", scan[-1]).stdout.split()
    assert shown == [f"2007-03-23T0{t}:00" for t in ("0:00", "0:20", "1:00", "1:20", "2:00")]
    with_driver("ncra", scan[-1], tmp_path / "mean.nc")
    mean = xarray.load_dataset(tmp_path / "mean.nc").t.values.ravel()
    np.testing.assert_allclose(mean, np.mean(expected, axis=0), 1e-6)


def test_an_append_does_not_scan_the_old_files_each_night(server, tmp_path):
    days = [message(seed=day, dataDate=20240101 + day) for day in range(3)]
    files = [grib.write(tmp_path / f"{i}.grib2", [each]) for i, each in enumerate(days)]
    server.hook = lambda _, reply: reply.headers.update({"Last-Modified": None})
    env = {"NCREF_CACHE_DIR": str(tmp_path / "cache")}
    for count in 1, 2, 3:
        server.requests.clear()
        urls = map(server.url, files[:count])
        ncref("scan", *urls, "--append", "-o", tmp_path / "set.json", env=env)
    assert {
        each.range[1] - each.range[0] for each in server.requests if each.path == "/0.grib2"
    } == {0}
    assert_has_fields(read_one(tmp_path / "set.json"), grib.fields(*files))
    again = ncref("scan", *map(server.url, files), "--append", "-o", tmp_path / "set.json")
    assert "up to date" in again.stderr


def test_a_pattern_passes_over_indexes_and_the_scans_of_another_eccodes(tmp_path):
    (tmp_path / "bucket").mkdir()
    for name in "0.grib2.idx", "0.index", "0.grib2.923a8.idx":
        (tmp_path / "bucket" / name).write_text("1:0:d=2024010100:TMP:surface:anl:\n")
    (tmp_path / "tables/grib2").mkdir(parents=True)
    concept = "'renamed' = {discipline = 0; parameterCategory = 0; parameterNumber = 0;}\n"
    (tmp_path / "tables/grib2/cfVarName.def").write_text(concept)
    renaming = {"ECCODES_EXTRA_DEFINITION_PATH": tmp_path / "tables"}
    files = []
    with ObjectStore(tmp_path, lists_etags=True) as store:
        env = {"AWS_ENDPOINT_URL": store.origin, "NCREF_CACHE_DIR": tmp_path / "cache"}
        for count, tables, name in (2, {}, "t"), (2, renaming, "renamed"), (3, {}, "t"):
            for day in range(len(files), count):
                made = message(seed=day, dataDate=20240101 + day, centre=7)
                files.append(grib.write(tmp_path / f"bucket/{day}.grib2", [made]))
            variables = read_one("s3://bucket/*", env=env | tables)
            assert list(data_variables(variables)) == [name]
            assert_has_fields(variables, grib.fields(*files))


def test_two_files_with_one_field_need_a_choice(tmp_path):
    files = [grib.write(tmp_path / f"{n}.grib2", [message(seed=n)]) for n in (0, 1)]
    scan = ["scan", *files, "-o", tmp_path / "set.json"]
    assert "both have t for one run" in ncref(*scan, check=False).stderr
    dates = "run=2024-01-01,2024-01-02"
    assert "state their own runs" in ncref(*scan, "--join", dates, check=False).stderr
    ncref(*scan, "--overlap", "last")
    assert_has_fields(read_one(scan[-1]), grib.fields(files[1]))


def test_archives_that_are_cut_in_other_ways(tmp_path):
    def field(day, step, name):
        keys = {"dataDate": 20240100 + day, "step": step, "shortName": name}
        return message("regular_ll_sfc_grib1", seed=day * 100 + step + len(name), **keys)

    everything = [
        (day, step, name) for day in (1, 2, 3) for step in (0, 6) for name in ("2t", "msl")
    ][:-3]  # the last run has just begun
    cuts = {
        "runs": lambda day, step, name: day,
        "periods": lambda day, step, name: day // 2,
        "steps": lambda day, step, name: step,
        "variables": lambda day, step, name: name,
        "fields": lambda *place: place,
    }
    for cut, part_of in cuts.items():
        for number, part in enumerate({part_of(*place) for place in everything}):
            made = [field(*place) for place in everything if part_of(*place) == part]
            grib.write(tmp_path / f"{cut}-{number}.grib", made)
    results, complaints = read_all(*(tmp_path / f"{cut}-*.grib" for cut in cuts))
    assert complaints == ""
    for variables in results:
        assert_has_fields(variables, grib.fields(*tmp_path.glob("runs-*")))
        assert variables["t2m"].dimensions[:-2] == ("time", "step")


def test_an_archive_of_real_files(corpus, tmp_path):
    first = grib.nam_part(corpus)
    run_start = first[16:33]  # up to the hour, in the first section
    assert first.count(run_start) == 10
    later = first.replace(run_start, run_start[:-1] + b"\6")
    files = [grib.write(tmp_path / f"{i}.grib2", [each]) for i, each in enumerate([first, later])]
    variables = read_one(tmp_path / "*.grib2")
    assert_has_fields(variables, grib.fields(*files))
    assert variables["latitude"].dimensions == ("y", "x")

"""GRIB files as a source: every field against ecCodes, and names and coordinates against cfgrib."""

import json

import cfgrib
import eccodes
import numpy as np
import pytest
import xarray

from support import grib, paths
from support.commands import ncref, run, with_driver
from support.grib import assert_has_fields, data_variables, message
from support.object_store import ObjectStore
from support.reading import read_all, read_one
from support.session import Session

pytestmark = pytest.mark.filterwarnings("ignore")

NAM = "nam.t00z.awp21100.tm00.grib2"
OLDER_NAMES = {"shts": "swell", "mpts": "swper"}  # in ecCodes 2.28
LARGE = (120, 360)  # 86 kB a message
TOTAL = {"productDefinitionTemplateNumber": 8, "parameterCategory": 1, "parameterNumber": 52}


@pytest.fixture(scope="module")
def real_files(corpus):
    files = [*corpus.glob("grib/*.grib"), *corpus.glob("grib/*.grib2")]
    files += [path for path in corpus.glob("data/*/*") if path.suffix.startswith((".grib", ".grb"))]
    assert len(files) == 18
    results, complaints = read_all(*files)
    assert complaints == ""
    return dict(zip(files, results, strict=True))


def test_every_real_field_equals_eccodes(real_files):
    for path, variables in real_files.items():
        expected = grib.fields(path)
        assert path.name != NAM or len(expected) == 181
        assert_has_fields(variables, expected)


def as_numbers(coordinate):
    values = coordinate.values
    if values.dtype.kind == "M":
        return values.astype("M8[s]").astype("f8")
    return values / np.timedelta64(1, "h") if values.dtype.kind == "m" else values


def test_names_and_coordinates_are_those_of_cfgrib(real_files):
    """For the files that it opens as one data set, and in which it loses nothing."""
    names = ("alternate", "fields_", "gfswave", "multi", "reduced", "scanning", "CMC")
    for path, variables in real_files.items():
        if not path.name.startswith(names):
            continue
        expected = cfgrib.open_dataset(path, indexpath="")
        assert len(data_variables(variables)) == len(expected.data_vars)
        for name, theirs in expected.data_vars.items():
            ours = variables.get(name) or variables[OLDER_NAMES[name]]
            assert ours.dimensions == theirs.dims
            np.testing.assert_array_equal(ours.values, theirs)
        for name, theirs in expected.coords.items():
            assert variables[name].dimensions == theirs.dims
            # ecCodes adds up a step of 0.166667 degrees, where ncref goes by the ends.
            np.testing.assert_allclose(variables[name].values, as_numbers(theirs), 0, 2e-4)
            assert variables[name].attributes.get("standard_name") == theirs.attrs.get(
                "standard_name"
            )


def test_names_tell_what_differs(real_files):
    by_name = {path.name: variables for path, variables in real_files.items()}
    nam = by_name[NAM]
    assert nam["v_isobaricInhPa"].dimensions == ("isobaricInhPa", "y", "x")
    assert nam["absv"].dimensions == ("isobaricInhPa_2", "y", "x")
    assert nam["isobaricInhPa"].values[[0, -1]].tolist() == [1000, 100]
    assert nam["heightAboveGroundLayer_bounds"].values.tolist() == [[1000, 0], [3000, 0]]
    assert {"t2m", "u10", "v10", "t_tropopause"} < set(nam)
    assert {"cfrzr_instant", "cfrzr_avg"} < set(by_name["cfrzr_and_cprat_0s.grib"])
    assert any(name.endswith("_percentile50") for name in by_name["s2s-pdt9-pdt10-pdt12.grib2"])


PROJECTING = """
import json, sys, pyproj
for mapping, x, y in json.load(sys.stdin):
    crs = pyproj.CRS.from_cf(mapping)
    base = crs.source_crs if crs.is_derived else crs.geodetic_crs
    print(json.dumps(pyproj.Transformer.from_crs(crs, base, always_xy=True).transform(x, y)))
"""


def test_grid_mappings_give_the_positions_of_eccodes(real_files, tmp_path):
    southern = {"projectionCentreFlag": 128, "LaDInDegrees": -60.0, "jScansPositively": 1}
    secant = {"gridType": "lambert", "shapeOfTheEarth": 5, "Nx": 30, "Ny": 20, "scanningMode": 64}
    secant |= {"Latin1InDegrees": 33.0, "Latin2InDegrees": 45.0, "LaDInDegrees": 40.0}
    secant |= {"LoVInDegrees": 263.0, "Dx": 20_000_000, "Dy": 20_000_000}
    made = [
        message("rotated_ll_sfc_grib2", latitudeOfSouthernPoleInDegrees=-40.0),
        message("polar_stereographic_sfc_grib2", **southern, latitudeOfFirstGridPoint=-50_000_000),
        message("polar_stereographic_sfc_grib1"),
        message(
            **secant, latitudeOfFirstGridPoint=25_000_000, longitudeOfFirstGridPoint=240_000_000
        ),
    ]
    files = [grib.write(tmp_path / f"{i}.grib", [each]) for i, each in enumerate(made)]
    grids = [each for each in (*real_files.values(), *read_all(*files)[0]) if "x" in each]
    assert len(grids) == 9
    corners = ([0, 0, -1, -1], [0, -1, 0, -1])
    asked = [
        (each["crs"].attributes, each["x"].values[corners[1]], each["y"].values[corners[0]])
        for each in grids
    ]
    text = json.dumps(asked, default=lambda array: array.tolist())
    answers = run(paths.conda_env("iris") / "bin/python", "-c", PROJECTING, input=text).stdout
    for variables, line in zip(grids, answers.splitlines(), strict=True):
        longitudes, latitudes = np.array(json.loads(line))
        turn = (variables["longitude"].values[corners] - longitudes + 180) % 360 - 180
        np.testing.assert_allclose(turn, 0, atol=1e-4, err_msg=str(variables["crs"]))
        np.testing.assert_allclose(variables["latitude"].values[corners], latitudes, 0, 1e-4)


def total(start, end, **keys):
    return message(
        seed=start * 100 + end + keys.get("number", 0) + keys.get("dataTime", 0),
        **TOTAL | keys,
        stepType="accum",
        stepRange=f"{start}-{end}",
    )


def test_no_field_is_lost(tmp_path):
    def layer(top, bottom):
        keys = {"typeOfFirstFixedSurface": 104, "typeOfSecondFixedSurface": 104}
        for surface, value in ("First", top), ("Second", bottom):
            keys[f"scaleFactorOf{surface}FixedSurface"] = 2
            keys[f"scaledValueOf{surface}FixedSurface"] = value
        return message(seed=top + bottom, **keys)

    def chance(limit):
        keys = {"probabilityType": 1, "scaleFactorOfUpperLimit": 1}
        return message(
            seed=limit, productDefinitionTemplateNumber=5, **keys, scaledValueOfUpperLimit=limit
        )

    cases = {
        "starts": [total(0, 9), total(6, 9), total(0, 3)],
        "layers": [layer(44, 100), layer(44, 72), layer(72, 94)],
        "thresholds": [chance(5), chance(254)],
        "twice": [message(seed=1), message(seed=2), message(seed=2)],
        "other": [message(seed=each, generatingProcessIdentifier=each) for each in (1, 2)],
        "minutes": [message(seed=each, stepUnits="m", step=each) for each in (15, 30, 60)],
        "members": [message(seed=n, productDefinitionTemplateNumber=1, number=n) for n in (0, 2)],
        "old": [message("regular_ll_sfc_grib1", seed=n, stepRange=n) for n in (0, 6, 300)],
        "old_ieee": [message("regular_ll_sfc_grib1", packingType="grid_ieee")],
        "gaussian": [message("regular_gg_ml_grib1"), message("regular_gg_sfc_grib1")],
        "spectral": [message("sh_ml_grib1"), message("sh_ml_grib2")],
        "second": [
            message(
                f"regular_ll_sfc_grib{edition}", holes=True, packingType=f"grid_second_order{kind}"
            )
            for edition, kind in ((1, "_no_SPD"), (1, "_SPD3"), (2, "_boustrophedonic"))
        ],
        "headings": [b"\1\r\r\n000\r\r\nYTUA98 KWBC\r\r\n", message(), bytes(5000), total(0, 1)],
        "packings": [
            message(seed=n, step=n, holes=n % 2, packingType=f"grid_{name}")
            for n, name in enumerate(["ccsds", "jpeg", "complex", "ieee", "second_order"])
        ],
    }
    files = [grib.write(tmp_path / f"{name}.grib", each) for name, each in cases.items()]
    results = dict(zip(cases, read_all(*files)[0], strict=True))
    for path in files:
        assert_has_fields(results[path.stem], grib.fields(path))
    assert results["starts"]["tp_start"].values.tolist() == [0, 6]
    assert results["starts"]["tp_2_start"].values[1] == 0
    assert set(data_variables(results["thresholds"])) == {"t_above0.5", "t_above25.4"}
    assert results["layers"]["sigmaLayer_bounds"].values[:2].tolist() == [[0.44, 0.72], [0.44, 1]]
    expected = cfgrib.open_dataset(grib.write(tmp_path / "gg", cases["gaussian"][1:]), indexpath="")
    np.testing.assert_allclose(results["gaussian"]["latitude"].values, expected.latitude)


def test_steps_of_edition_1(tmp_path):
    """ECMWF's monthly means are of the kinds 113 and 123. ecCodes has no steps for 6 and 7."""

    def field(kind, p1, p2):
        whole = message("regular_ll_sfc_grib1")
        return grib.write(
            tmp_path / f"{kind}.grib", [whole[:26], bytes([p1, p2, kind]), whole[29:]]
        )

    files = [field(kind, 12, 24) for kind in (2, 3, 5, 10, 113, 123, 124, 130)]
    *results, before, around = read_all(*files, field(6, 24, 12), field(7, 24, 12))[0]
    for path, variables in zip(files, results, strict=True):
        assert_has_fields(variables, grib.fields(path))
    assert (before["t2m_start"].values, before["step"].values) == (-24, -12)
    assert (around["t2m_start"].values, around["step"].values) == (-24, 12)


def test_a_climatology_on_a_sigma_level_of_edition_1(tmp_path):
    made = message("regular_ll_sfc_grib1", indicatorOfTypeOfLevel=107, level=9950, month=8, day=1)
    variables = read_one(grib.write(tmp_path / "t.grib", [made[:20], b"\xff", made[21:]]))
    assert np.datetime64(int(variables["time"].values), "s") == np.datetime64("0001-08-01T12")
    sigma = variables["sigma"]
    assert sigma.values * float(sigma.attributes["units"]) == pytest.approx(0.995)


def test_pressures_between_whole_hectopascals_stay_apart(tmp_path):
    keys = {"typeOfFirstFixedSurface": 100, "scaleFactorOfFirstFixedSurface": 0}
    made = [message(**keys, scaledValueOfFirstFixedSurface=pascals) for pascals in (100, 150)]
    variables = read_one(grib.write(tmp_path / "t.grib2", made))
    assert variables["isobaricInhPa"].values.tolist() == [1.5, 1]


def test_fields_that_share_a_bitmap_or_bring_a_grid(tmp_path):
    alone = [message(seed=n, step=n, holes=True) for n in range(3)] + [message(shape=(5, 8))]
    first, second, third, other = map(grib.sections, alone)
    parts = [first[n] for n in (1, 3, 4, 5, 6, 7)]
    for each in second, third:
        parts += [each[4], each[5], b"\0\0\0\6\6\xfe", each[7]]
    parts += [other[n] for n in range(3, 8)]
    variables = read_one(grib.write(tmp_path / "one.grib2", [grib.from_sections(*parts)]))
    assert_has_fields(variables, grib.fields(grib.write(tmp_path / "four.grib2", alone)))


@pytest.fixture(scope="module")
def nam_part(corpus):
    """Its last 10 messages, of which some have two fields."""
    content = (corpus / "grib" / NAM).read_bytes()
    starts = [0]
    while starts[-1] < len(content):
        starts.append(starts[-1] + int.from_bytes(content[starts[-1] + 8 :][:8], "big"))
    return content[starts[-11] :]


def test_every_verb_takes_grib(nam_part, server, tmp_path):
    (tmp_path / NAM).write_bytes(nam_part)
    made = [tmp_path / name for name in ("set.json", "set.parq", "copy.zarr")]
    ncref("scan", tmp_path / NAM, "-o", made[0])
    ncref("scan", server.url(NAM), "--checksums", "-o", made[1])
    ncref("copy", tmp_path / NAM, made[2])
    assert "GRIB file" in ncref("info", server.url(NAM)).stdout
    ncref("verify", "--deep", made[1])
    for name, count in (made[0], 0), (made[1], 1):  # those of headers do not count
        assert f"{count} with checksums" in ncref("info", name).stdout
    expected = grib.fields(tmp_path / NAM)
    assert len(expected) > 10
    results, complaints = read_all(server.url(NAM), *made)
    assert complaints == ""
    for variables in results:
        assert_has_fields(variables, expected)
        np.testing.assert_array_equal(variables["latitude"].values, results[0]["latitude"].values)


def test_python_reads_a_set_without_ncref(corpus, tmp_path):
    source = corpus / "grib/multi_param_on_multi_dims.grib"
    ncref("scan", source, "-o", tmp_path / "set.json")
    ours = xarray.open_dataset(str(tmp_path / "set.json"), engine="kerchunk")
    xarray.testing.assert_equal(ours.t, cfgrib.open_dataset(source, indexpath="").t)


@pytest.fixture(scope="module")
def large_messages():
    return [message(seed=n, shape=LARGE, step=n, holes=n == 7) for n in range(40)]


@pytest.mark.parametrize("index", ["idx", "index", None])
def test_a_remote_file_is_indexed_without_its_values(large_messages, server, tmp_path, index):
    path = grib.write(tmp_path / "t.grib2", large_messages, index)
    with Session(server.url(path)) as session:
        assert len(server.requests) <= 40 + 6
        assert server.bytes_sent < path.stat().st_size / 80
        ends = [request.range[1] for request in server.requests if request.path == "/t.grib2"]
        # With an index, the end of the message with a bitmap is asked for after all the starts.
        assert (ends == sorted(ends)) == (index is None)
        expected = np.stack([field.values for field in grib.fields(path)])
        np.testing.assert_array_equal(session.read("t").reshape(40, -1), expected)


def test_a_wrong_index_changes_nothing(large_messages, server, tmp_path):
    small = message(seed=99, shape=LARGE, step=99, packingType="grid_ccsds", holes=True)
    messages = large_messages[:6]
    earlier = {
        "repacked": [small, *messages[1:]],
        "shorter": messages[:3],
        "longer": large_messages,
        "merged": [b"".join(messages[:3]), *messages[3:]],
    }
    for name, its_messages in earlier.items():
        grib.write(tmp_path / f"{name}.grib2", its_messages, "idx")
    (tmp_path / "pickled.grib2.idx").write_bytes(bytes(range(256)) * 20)
    (tmp_path / "page.index").write_text("<html>Please log in</html>")
    names = [*earlier, "pickled", "page", "denied"]
    files = [grib.write(tmp_path / f"{name}.grib2", messages) for name in names]
    server.hook = lambda request, reply: request.path == "/denied.grib2.idx" and reply.replace(403)
    results, complaints = read_all(*map(server.url, files))
    assert complaints == ""
    for variables in results:
        assert_has_fields(variables, grib.fields(files[0]))


def test_a_read_notices_that_its_message_is_another(large_messages, server, tmp_path):
    """Nothing that the server says of the file has changed."""
    path = grib.write(tmp_path / "t.grib2", large_messages, "idx")
    server.hook = lambda _, reply: reply.headers.update({"ETag": None, "Last-Modified": None})
    later = grib.write(tmp_path / "later.grib2", [message(shape=LARGE, step=99)])
    ncref("scan", server.url(path), server.url(later), "-o", tmp_path / "set.json")
    env = {"NCREF_READAHEAD": "off"}
    with Session(server.url(path), env) as opened, Session(tmp_path / "set.json", env) as scanned:
        swapped = list(large_messages)
        swapped[20], swapped[21] = swapped[21], swapped[20]
        grib.write(path, swapped)
        for session in opened, scanned:
            assert session.read("t", 20) is None
            assert "has changed since it was scanned" in session.complaints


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


def test_an_archive_of_real_files(nam_part, tmp_path):
    run_start = nam_part[16:33]  # up to the hour, in the first section
    assert nam_part.count(run_start) == 10
    later = nam_part.replace(run_start, run_start[:-1] + b"\6")
    files = [
        grib.write(tmp_path / f"{i}.grib2", [each]) for i, each in enumerate([nam_part, later])
    ]
    variables = read_one(tmp_path / "*.grib2")
    assert_has_fields(variables, grib.fields(*files))
    assert variables["latitude"].dimensions == ("y", "x")


def spoil(whole, number, at, new):
    parts = grib.sections(whole)
    parts[number] = parts[number][:at] + new + parts[number][at + len(new) :]
    return grib.from_sections(*parts.values())


def test_damage_and_limits_are_refused_by_name(tmp_path):
    good = message()
    parts = grib.sections(good)
    long_local = (2**20 + 1).to_bytes(4, "big") + b"\2" + bytes(2**20 - 4)
    cases = {
        "cut short": good + good[:-9],
        "does not end where": good[:-1] + b"?" + good,
        "neither a GRIB message nor padding": good + b"?" + good[1:] + good,
        "1 MiB of padding": good + bytes(2**20 + 200) + good,
        "edition 3": good[:7] + b"\3" + good[8:],
        "out of place": grib.from_sections(*(parts[n] for n in (1, 4, 3, 5, 6, 7))),
        "earlier bitmap": spoil(good, 6, 5, b"\xfe"),
        "grid makes no sense": spoil(message("regular_gg_sfc_grib2"), 3, 46, b"\x6f"),
        "template 3.900": spoil(good, 3, 12, b"\x03\x84"),
        "template 4.900": spoil(good, 4, 7, b"\x03\x84"),
        "is no date": spoil(good, 1, 14, b"\x0d"),
        "limit of 2^28 points": spoil(good, 3, 6, b"\x20\0\0\0"),
        "limit of 1 MiB": grib.from_sections(
            parts[1], long_local, *(parts[n] for n in range(3, 8))
        ),
        "limit of 100 grids": b"".join(spoil(good, 3, 49, bytes([n])) for n in range(101)),
    }
    files = [grib.write(tmp_path / f"{i}.grib2", [each]) for i, each in enumerate(cases.values())]
    results, complaints = read_all(*files)
    assert all(isinstance(result, str) for result in results)
    for path, cause, line in zip(files, cases, complaints.splitlines(), strict=True):
        assert str(path) in line
        assert cause in line


def test_bad_values_fail_their_own_read_and_no_other(tmp_path):
    """Each would make ecCodes abort, or read or write out of bounds."""
    grouped = message(packingType="grid_complex_spatial_differencing")
    second = message(packingType="grid_second_order")
    old_second = message("regular_ll_sfc_grib1", packingType="grid_second_order")
    runs = b"\0\0\0\x13\5" + (496).to_bytes(4, "big") + b"\0\xc8\x08\0\1\0\1\0\0\7"

    def spoil_old(whole, at, byte=b"\x1f"):
        at += eccodes.codes_get(eccodes.codes_new_from_message(whole), "offsetSection4")
        return whole[:at] + byte + whole[at + 1 :]

    bad = [
        spoil(second, 5, 21, b"\x7f"),  # the number of groups
        spoil(second, 7, 5, b"\xff" * 4),  # their widths
        spoil_old(old_second, 22),  # the bits of their lengths
        spoil(message("sh_sfc_grib2"), 5, 24, b"\0\x3f" * 3),  # the harmonics that are floats
        spoil_old(message("sh_sfc_grib1"), 10),  # the bits of the others
        grib.from_sections(
            *(grib.sections(second) | {5: runs, 7: b"\0\0\0\x0b\7" + b"\1\xff" * 3}).values()
        ),
        spoil(grouped, 5, 31, b"\0\0\1\0"),  # the number of groups
        spoil(grouped, 5, 35, b"\x7f"),  # their least width
        spoil(grouped, 5, 42, b"\x7f"),  # the last one's length
        spoil(message(), 5, 19, b"\x20"),  # the bits of a value
        spoil(message(holes=True), 6, 6, b"\xff" * 20),
        spoil(message(packingType="grid_jpeg"), 7, 15, b"\x01"),  # the picture's width
        spoil(message(packingType="grid_ccsds"), 5, 22, b"\0"),
        spoil(message("sh_sfc_grib2"), 5, 26, b"\1"),  # trips an assertion in ecCodes 2.28
        message("reduced_gg_pl_32_grib1", packingType="grid_second_order_boustrophedonic"),
        spoil(message("reduced_gg_pl_32_grib2", packingType="grid_second_order"), 5, 31, b"\x80"),
    ]
    unchecked = [
        ("matrices", spoil(message(), 5, 9, b"\0\1")),
        ("bi-Fourier", spoil(message(), 5, 9, b"\0\x35")),
        ("data representation template 5.6", spoil(message(), 5, 9, b"\0\6")),
        ("matrices", spoil_old(message("regular_ll_sfc_grib1"), 3, b"\x10")),
        *(("the oldest", spoil_old(old_second, 13, kind)) for kind in (b"\x10", b"\x20", b"\x30")),
    ]
    messages = [*bad, *(each for _, each in unchecked), grouped]
    files = [grib.write(tmp_path / f"{i}.grib2", [each]) for i, each in enumerate(messages)]
    (*failed, last), complaints = read_all(*files)
    for variables in failed:
        [variable] = data_variables(variables).values()
        assert isinstance(variable.values, Exception)
    assert complaints.count("the message is damaged") == len(bad) - 3
    assert complaints.count("rows that run back and forth") == 2
    assert complaints.count("ecCodes: ") == 1
    for (name, _), line in zip(unchecked, complaints.splitlines()[len(bad) :], strict=True):
        assert f"does not unpack {name}" in line
    assert_has_fields(last, grib.fields(files[-1]))


def write_store(folder, chunk, shape, **configuration):
    (folder / "v/c").mkdir(parents=True)
    (folder / "zarr.json").write_text(json.dumps({"zarr_format": 3, "node_type": "group"}))
    array = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": "float64",
        "fill_value": "NaN",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "codecs": [{"name": "gribberish", "configuration": configuration}],
        "dimension_names": ["y", "x"][: len(shape)],
    }
    (folder / "v/zarr.json").write_text(json.dumps(array))
    (folder / "v" / ".".join(["c", *"0" * len(shape)])).write_bytes(chunk)
    return folder


def test_gribberish(tmp_path):
    northward = {"jScansPositively": 1, "latitudeOfFirstGridPointInDegrees": -90.0}
    world = message(shape=(5, 8), holes=True, **northward, latitudeOfLastGridPointInDegrees=90.0)
    region = message()
    handle = eccodes.codes_new_from_message(world)
    values = eccodes.codes_get_values(handle).reshape(5, 8)
    values[values == 9999] = np.nan
    handle = eccodes.codes_new_from_message(region)
    regional = eccodes.codes_get_values(handle).reshape(31, 16)
    both = {"north_up": True, "adjust_longitude_range": True}
    longitudes = np.arange(-180.0, 180, 45)
    # ECMWF's grids start at 180, and a twelfth of a degree is stated a little short.
    ecmwf = message(
        shape=(5, 8),
        longitudeOfFirstGridPointInDegrees=180.0,
        longitudeOfLastGridPointInDegrees=135.0,
    )
    fine = message(shape=(2, 4320))
    stated = np.roll(np.arange(4320) * (83333 * 1e-6), -2161)
    handle = eccodes.codes_new_from_message(fine)
    turned = np.roll(eccodes.codes_get_values(handle).reshape(2, -1), -2161, axis=1)
    polar = message("polar_stereographic_sfc_grib2", longitudeOfFirstGridPoint=250_000_000)
    handle = eccodes.codes_new_from_message(polar)
    eastern = eccodes.codes_get_array(handle, "longitudes").reshape(31, 16)
    assert eastern.min() > 180
    cases = [
        (polar, {"var": "longitude"}, eastern - 360),
        (ecmwf, {"var": "longitude"}, (longitudes + 360) % 360),
        (ecmwf, {"var": "longitude", **both}, longitudes),
        (fine, {"var": "longitude", **both}, np.where(stated >= 180, stated - 360, stated)),
        (fine, both, turned),
        (world, {"var": "TMP"}, values),
        (world, {"var": "TMP", "north_up": True}, values[::-1]),
        (world, {"var": None, **both}, np.roll(values[::-1], 4, axis=1)),
        (world, {"var": "latitude", **both}, np.linspace(90, -90, 5)),
        (world, {"var": "longitude", **both}, longitudes),
        (world, {"var": "longitude"}, np.tile(longitudes + 180, (5, 1))),
        (region, both, regional),
    ]
    stores = [
        write_store(tmp_path / f"{i}.zarr", chunk, expected.shape, **options)
        for i, (chunk, options, expected) in enumerate(cases)
    ]
    unknown = write_store(tmp_path / "unknown.zarr", world, (5, 8), east_up=True)
    (*results, refused), complaints = read_all(*stores, unknown)
    for variables, (*_, expected) in zip(results, cases, strict=True):
        np.testing.assert_allclose(variables["v"].values, expected, 0, 1e-9)
    assert isinstance(refused["v"].values, Exception)
    assert "east_up" in complaints

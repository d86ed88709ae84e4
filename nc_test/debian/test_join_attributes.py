"""Attributes that differ between joined files, and --attr."""

import shlex

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.archive import field, join, refusal, shown, write_file
from support.commands import ncref, with_driver

MERCATOR = {"grid_mapping_name": "transverse_mercator", "longitude_of_central_meridian": 9.0}
WKT = 'PROJCS["UTM",GEOGCS["WGS 84",UNIT["degree",0.0174532925199433]],PARAMETER["meridian",9]]'


def archive(folder, *attributes, name="tas", **options):
    """A file a day, each with its own attributes of `name`: tas, or its grid mapping."""
    paths = []
    for day, attrs in enumerate(attributes):
        paths.append(write_file(folder / f"{day}.nc", [day], **options))
        with netCDF4.Dataset(paths[-1], "a") as file:
            if name != "tas":
                file.createVariable(name, "i4")[...] = 0
                file["tas"].grid_mapping = name
            for key, value in attrs.items():  # setncatts leaves text under these names alone
                file[name].setncatts({key: value})
    return paths


def suggested(message):
    return shlex.split(message[message.index(" --attr ") :])


def header(path):
    return with_driver("ncdump", "-h", path).stdout


CONFLICTS = [
    ("tas", "standard_name", "air_temperature", "surface_temperature"),
    ("tas", "cell_methods", "time: mean (comment: it's $HOME)", "time: sum"),
    ("tas", "positive", "up", "down"),
    ("tas", "flag_masks", np.uint64([2**63]), np.uint64([2**63 + 1])),
    ("tas", "Slope", np.float32(0.01), np.float32(0.1)),
    ("tas", "Slope", None, 0.1),
    ("tas", "INTERCEPT", "273.15", "0"),
    ("tas", "Scale Factor", 2, None),
    ("tas", "scale_factor", "0.01", "0.1"),
    ("tas", "missing_value", "-999", "-9999"),
    ("tas", "missing_value", np.float32(-999), "-9999"),
    ("tas", "MissingValue", -999.0, -9999.0),
    ("tas", "fill_value", None, -999.0),
    ("crs", "longitude_of_central_meridian", 9.0, 15.0),
    ("crs", "grid_mapping_name", "mercator", "polar_stereographic"),
    ("crs", "false_easting", None, 500000.0),
    ("crs", "a_parameter_of_our_own", 1, 2),
    ("crs", "GeoTransform", "300000 30 0 5000000 0 -30", "300000 30 0 5000000.25 0 -30"),
    ("crs", "crs_wkt", WKT * 20, WKT * 19 + WKT.replace(",9]", ",15]")),
    ("crs", "epsg_code", "EPSG:32632", "EPSG:32633"),
]


@pytest.mark.parametrize("appends", [False, True])
@pytest.mark.parametrize(("name", "key", "one", "two"), CONFLICTS, ids=[c[1] for c in CONFLICTS])
def test_a_change_of_meaning_stops_the_join_until_the_printed_option_is_given(
    tmp_path, name, key, one, two, appends
):
    sides = [{} if value is None else {key: value} for value in (one, two)]
    paths = archive(tmp_path, *sides, name=name)
    if appends:
        join(tmp_path, paths[0])
    arguments = [*paths, *["--append"] * appends]
    message = refusal(tmp_path, *arguments)
    assert f"{name}:{key} differs" in message and "1.nc" in message
    assert ("joined.json" if appends else "0.nc") in message
    found, said = join(tmp_path, *arguments, *suggested(message))
    assert key not in said
    assert_array_equal(found["tas"].values, field([0, 1]))


SAME = [
    ("tas", {"cell_methods": "time: mean  area: sum"}, {"cell_methods": "time:mean area: sum "}),
    ("tas", {"standard_name": "air_temperature"}, {}),
    ("tas", {"Slope": np.float32(0.01)}, {"Slope": 0.01}),
    ("tas", {"Slope": float(np.float32(0.01))}, {"Slope": "1e-2"}),
    ("tas", {"Slope": 0.5}, {"slope": 0.5}),
    ("tas", {"Slope": 1.0, "Intercept": 0}, {}),
    ("tas", {"missing_value": "-999"}, {"missing_value": "-999.0f"}),
    ("tas", {"flag_values": np.int8([1, 2])}, {"flag_values": "1b, 2b"}),
    ("tas", {"MissingValue": np.float32("nan")}, {"MissingValue": np.nan}),
    ("crs", {"grid_north_pole_latitude": np.float32(6.55)}, {"grid_north_pole_latitude": 6.55}),
    ("crs", {"grid_north_pole_longitude": -162.0}, {"grid_north_pole_longitude": 198}),
    ("crs", {"GeoTransform": "3e5 30 0"}, {"GeoTransform": "300000.0  30.0 -0.0 "}),
    ("crs", {"crs_wkt": WKT}, {"crs_wkt": WKT.replace(",", ",\n  ").replace("433", "43295")}),
    ("crs", MERCATOR, MERCATOR | {"crs_wkt": WKT, "false_easting": 0}),
    ("crs", {"history": "Monday", "creation_time": 1}, {"history": "Friday", "creation_time": 5}),
    ("crs", {"long_name": "CRS", "GDAL_version": 3.1}, {"long_name": "grid", "GDAL_version": 3.8}),
]


@pytest.mark.parametrize(("name", "one", "two"), SAME)
def test_what_means_the_same_joins(tmp_path, name, one, two):
    found, _ = join(tmp_path, *archive(tmp_path, one, two, name=name))
    assert_array_equal(found["tas"].values, field([0, 1]))


def test_a_file_without_the_attribute_hides_no_conflict(tmp_path):
    paths = archive(tmp_path, {}, {"cell_methods": "time: min"}, {"cell_methods": "time: max"})
    message = refusal(tmp_path, *paths)
    assert "1.nc" in message and "2.nc" in message


def test_one_refusal_gives_the_options_for_all_conflicts(tmp_path):
    paths = archive(tmp_path, *[{"Slope": i, "standard_name": f"t{i}"} for i in (2, 3)])
    options = suggested(refusal(tmp_path, *paths))
    assert options == ["--attr", "tas:Slope=2", "--attr", "tas:standard_name=t2"]


@pytest.mark.parametrize("meridian", [9, 15])
def test_grid_mappings_of_other_names_are_compared_by_what_they_say(tmp_path, meridian):
    [first] = archive(tmp_path, MERCATOR, name="crs")
    (tmp_path / "b").mkdir()
    other = MERCATOR | {"longitude_of_central_meridian": meridian}
    second = archive(tmp_path / "b", {}, other, name="spatial_ref")[1]
    if meridian == 9:
        assert join(tmp_path, first, second)[0]["tas"].attributes["grid_mapping"] == "crs"
    else:
        assert "tas:grid_mapping differs" in refusal(tmp_path, first, second)


def test_units_that_are_only_spelled_differently(tmp_path):
    paths = archive(tmp_path, {}, {"units": "degrees Kelvin"})
    found, _ = join(tmp_path, *paths, *suggested(refusal(tmp_path, *paths)))
    assert found["tas"].attributes["units"] == "K"


def test_a_copy_of_the_scale_under_another_name_goes_with_the_packing(tmp_path):
    paths = archive(tmp_path, *[{"scale_factor": s, "Slope": s} for s in (2.0, 4.0)])
    tas = join(tmp_path, *paths)[0]["tas"]
    assert "Slope" not in tas.attributes
    assert_array_equal(tas.values, field([0, 1]) * [[[2]], [[4]]])


@pytest.mark.parametrize("marker", [{"MissingValue": 1.0}, {"missing_value": "1"}])
def test_unpacking_does_not_turn_a_marker_in_another_spelling_into_data(tmp_path, marker):
    paths = archive(tmp_path, *[{"scale_factor": s} | marker for s in (2.0, 4.0)])
    tas = join(tmp_path, *paths, *suggested(refusal(tmp_path, *paths)))[0]["tas"]
    stored = field([0, 1])
    assert_array_equal(shown(tas), np.where(stored == 1, np.nan, stored * [[[2]], [[4]]]))


@pytest.mark.parametrize("appends", [False, True])
def test_other_attributes_that_differ_are_reported_in_one_line(tmp_path, appends):
    common = {"source": "model", "height": np.float32(0.1)}
    one = common | {"long_name": "Temperature", "version": "1.1"}
    two = common | {"long_name": "T", "version": "1.10", "comment": "new", "height": 0.1}
    paths = archive(tmp_path, one, two)
    if appends:
        join(tmp_path, paths[0])
    found, said = join(tmp_path, *paths, *["--append"] * appends)
    [line] = [line for line in said.splitlines() if "differ" in line]
    assert line.endswith(": tas:long_name, tas:version, tas:comment")
    assert found["tas"].attributes["long_name"] == "Temperature"


def test_a_long_report_is_cut(tmp_path):
    paths = archive(tmp_path, *[{f"a{i}": side for i in range(50)} for side in "xy"])
    assert "tas:a11 and 38 more" in join(tmp_path, *paths)[1]


TYPED = {
    "title=A = B: c": ':title = "A = B: c"',
    ":proj:code=4326": ":proj\\:code = 4326 ;",
    "tas:units=1": 'tas:units = "1"',
    "tas:code=17": 'tas:code = "17"',
    "tas:height=2": "tas:height = 2.f",
    "tas:count=2.5": "tas:count = 2.5 ;",
    "tas:missing_value=-999": "tas:missing_value = -999s",
    "tas:_FillValue=-1s": "tas:_FillValue = -1s",
    "/tas:valid_range=0, 100": "tas:valid_range = 0s, 100s",
    "tas:scale_factor=0.5": "tas:scale_factor = 0.5 ;",
    "tas:weight=0.5f": "tas:weight = 0.5f",
    "tas:big=9007199254740993": "tas:big = 9007199254740993LL",
    'tas:label="12"': 'tas:label = "12"',
    "tas:frequency=3s": 'tas:frequency = "3s"',
    "tas:day=2020-01-01": 'tas:day = "2020-01-01"',
}


def test_attr_on_one_source_gives_the_types_that_one_expects(tmp_path):
    old = {"code": "A", "height": np.float32(10), "count": np.int16(1), "gone": 1}
    [path] = archive(tmp_path, old | {"missing_value": "none"}, dtype="i2")
    options = [word for typed in [*TYPED, "tas:gone="] for word in ("--attr", typed)]
    found, said = join(tmp_path, path, *options)
    dump = header(tmp_path / "joined.json")
    assert [line for line in TYPED.values() if line not in dump] == []
    assert said == "" and "gone" not in dump
    assert_array_equal(found["tas"].values, field([0]).astype("i2"))


def test_attr_names_a_variable_in_every_group_and_a_path_in_one(tmp_path):
    [path] = archive(tmp_path, {})
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("g/tas", "i4")[...] = 1
    found, _ = join(tmp_path, path, "--attr=tas:a=x", "--attr=/tas:b=x", "--attr=g/tas:c=x")
    assert list(found["tas"].attributes) == ["units", "a", "b"]
    assert list(found["g/tas"].attributes) == ["a", "c"]


def test_attr_gives_all_sources_one_type_so_that_their_packing_agrees(tmp_path):
    paths = archive(tmp_path, {}, {"scale_factor": np.float32(0.1)}, dtype="i2")
    tas = join(tmp_path, *paths, "--attr", "tas:scale_factor=0.1")[0]["tas"]
    assert tas.values.dtype == "i2"


def test_attr_that_matches_nothing_is_told(tmp_path):
    _, said = join(tmp_path, *archive(tmp_path, {}), "--attr=tass:a=1", "--attr=tas:unit=")
    assert said.splitlines() == [
        "ncref: --attr tass:a: no source that was read has that variable",
        "ncref: --attr tas:unit: no source that was read has that attribute",
    ]


@pytest.mark.parametrize(
    "typed",
    ["tas:units", "=1", "tas:=1", "_ncref_targets=1", "tas:_FillValue=1e9", "tas:add_offset=K"],
)
def test_attr_that_makes_no_sense_is_wrong_usage(tmp_path, typed):
    paths = archive(tmp_path, {}, dtype="i2")
    assert "--attr" in refusal(tmp_path, *paths, "--attr", typed, status=2)


def test_attr_edits_a_set_that_is_up_to_date_once(tmp_path):
    paths = archive(tmp_path, {}, {}, {})
    join(tmp_path, *paths[:2])
    arguments = [*paths[:2], "--append", "--attr", "tas:long_name=T"]
    found, said = join(tmp_path, *arguments)
    assert found["tas"].attributes["long_name"] == "T" and "up to date" not in said
    assert "up to date" in join(tmp_path, *arguments)[1]
    write_file(paths[0], [0], values=field([7]))
    assert_array_equal(join(tmp_path, paths[2], *arguments)[0]["tas"].values, field([7, 1, 2]))
    ncref("verify", tmp_path / "joined.json")


def test_a_nightly_attr_does_not_scale_an_unpacked_set_again(tmp_path):
    paths = archive(tmp_path, *[{"add_offset": float(i)} for i in range(3)])
    options = ["--append", "--attr", "tas:scale_factor=2"]
    join(tmp_path, *paths[:2], *options)
    tas = join(tmp_path, *paths, *options)[0]["tas"]
    assert_array_equal(shown(tas), 2 * field([0, 1, 2]) + np.arange(3)[:, None, None])
    assert "unpacked" in refusal(tmp_path, tmp_path / "joined.json", *options[1:])


@pytest.mark.parametrize("scales", [(2.0, 2.0), (2.0, 4.0)], ids=["packed", "unpacked"])
@pytest.mark.parametrize(
    "edit",
    ["scale_factor=3", "add_offset=1", "missing_value=1", "_FillValue=1", "units=days since 1990"],
)
def test_verify_accepts_the_meaning_that_attr_gave(tmp_path, scales, edit):
    own = [{"scale_factor": scale, "units": "days since 2000"} for scale in (*scales, 2.0)]
    paths = archive(tmp_path, *own, fill_value=-9)
    refs, again = tmp_path / "set.json", tmp_path / "again.json"
    ncref("scan", *paths[:2], "--attr", f"tas:{edit}", "-o", refs)
    ncref("scan", *paths, "--attr", f"tas:{edit}", "--append", "-o", refs)
    ncref("scan", refs, "-o", again)
    for name in (refs, again):
        assert "6 of them" in ncref("verify", "--deep", name).stdout


def test_attr_excuses_only_its_own_variable_from_verify(tmp_path):
    [path] = archive(tmp_path, {"scale_factor": 2.5}, names=("tas", "pr"))
    refs = tmp_path / "set.json"
    ncref("scan", path, "--attr", "pr:scale_factor=3", "-o", refs)
    refs.write_text(refs.read_text().replace(":2.5", ":3.5"))
    report = ncref("verify", "--deep", refs, check=False).stdout
    assert "tas/0.0.0" in report and "pr/" not in report


@pytest.mark.parametrize("highest", [5, 6])
def test_actual_range_stays_only_if_all_files_agree(tmp_path, highest):
    paths = [
        write_file(tmp_path / f"{day}.nc", [day], attrs={"actual_range": [0, high]})
        for day, high in enumerate([5, highest])
    ]
    assert ("actual_range" in join(tmp_path, *paths)[0]["tas"].attributes) == (highest == 5)

"""GRIB files as a source: every field against ecCodes, and names and coordinates against cfgrib."""

import json

import cfgrib
import numpy as np
import pytest
import xarray

from support import grib, paths
from support.commands import ncref, run
from support.grib import NAM, assert_has_fields, data_variables, message, total
from support.reading import read_all, read_one

pytestmark = pytest.mark.filterwarnings("ignore")

OLDER_NAMES = {"shts": "swell", "mpts": "swper"}  # in ecCodes 2.28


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


def test_every_verb_takes_grib(corpus, server, tmp_path):
    (tmp_path / NAM).write_bytes(grib.nam_part(corpus))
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

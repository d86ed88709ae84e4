"""Zarr stores with the gribberish codec."""

import json

import eccodes
import numpy as np
import pytest

from support.grib import message
from support.reading import read_all

pytestmark = pytest.mark.filterwarnings("ignore")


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

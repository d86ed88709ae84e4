"""Every reader masks the gaps that --allow-gaps leaves, and nothing else."""

import json
import sys

import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from support.archive import join, refusal
from support.commands import ncref, with_driver

pytestmark = pytest.mark.filterwarnings("ignore:variable .* has multiple fill values")

# A stored type, its attributes, and real values that a careless marker would hide.
KINDS = {
    "float": ("f4", {}, [0, 1.5]),
    "double": ("f8", {"missing_value": -1.0}, [0, 2]),
    "int": ("i4", {}, [0, -(2**31)]),
    "int64": ("i8", {}, [0, -1]),
    "packed": ("i2", {"scale_factor": 0.5, "add_offset": 8.0}, [-32768, 32767]),
    "byte": ("i1", {}, [-127, -128]),
    "ubyte": ("u1", {}, [255, 254]),
    "marked ubyte": ("u1", {"missing_value": np.uint8(7)}, [255, 0]),
    "limited ubyte": ("u1", {"valid_min": np.uint8(1)}, [255, 1]),
    "unsigned byte": ("i1", {"_Unsigned": "true"}, [-127, -1]),
    "unsigned short": ("i2", {"_Unsigned": "true", "scale_factor": 2.0}, [-32767, -1]),
}
# The values of a step, and the steps of a chunk. A file has two steps.
LAYOUTS = {"one array": (600, 1), "segments": (600, 3), "inlined": (2, 3)}

READ_THROUGH_NCREF = """
import sys, netCDF4, numpy as np, xarray as xr
found = {}
with netCDF4.Dataset(sys.argv[1]) as file, xr.open_dataset(sys.argv[1], engine="netcdf4") as data:
    for name in data.data_vars:
        found["netCDF4 " + name] = np.ma.filled(file[name][:].astype("f8"), np.nan)
        found["xarray " + name] = data[name].values
np.savez(sys.argv[2], **found)
"""


def write(path, number, kinds, layout):
    width, chunk = LAYOUTS[layout]
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", width)
        file.createVariable("time", "f8", ("time",))[:] = [2 * number, 2 * number + 1]
        file.createVariable("always", "f4", ("time",))[:] = [1, 2]
        for name, (dtype, attrs, values) in kinds.items():
            storage = {"chunksizes": (chunk, width), "zlib": True}
            variable = file.createVariable(name, dtype, ("time", "x"), **storage)
            variable.set_auto_maskandscale(False)
            variable[:] = np.resize(np.array(values, dtype), (2, width))
            variable.setncatts(attrs)
    return path


def assert_masked_for_all(folder, paths, names, fsspec=True):
    path = folder / "joined.json"
    expected = xr.concat([xr.load_dataset(each) for each in paths], "time", data_vars="all")
    with_driver(sys.executable, "-c", READ_THROUGH_NCREF, path, folder / "read.npz")
    found = dict(np.load(folder / "read.npz"))
    datasets = {"fsspec": xr.load_dataset(str(path), engine="kerchunk")} if fsspec else {}
    for version in "2", "3":
        ncref("copy", path, folder / f"{version}.zarr", "--zarr", version, "--overwrite")
        datasets[version] = xr.load_dataset(folder / f"{version}.zarr", engine="zarr")
    for name in names:
        assert expected[name].isnull().any() and expected[name].notnull().any()
        for reader in "netCDF4", "xarray":
            assert_array_equal(found[f"{reader} {name}"], expected[name], f"{reader} {name}")
        for reader, dataset in datasets.items():
            assert_array_equal(dataset[name], expected[name], f"{reader} {name}")


def scan(folder, *arguments):
    return ncref("scan", *arguments, "--allow-gaps", "-o", folder / "joined.json").stderr


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("first_scan", [3, 2, 1], ids=["at once", "append after", "append a gap"])
def test_gaps_are_masked(tmp_path, layout, first_scan):
    paths = [write(tmp_path / f"{i}.nc", i, {} if i == 1 else KINDS, layout) for i in range(3)]
    said = scan(tmp_path, *paths[:first_scan])
    if layout != "one array" and first_scan == 1:  # an append does not make segments
        paths.insert(0, write(tmp_path / "early.nc", -1, KINDS, layout))
        said = scan(tmp_path, *paths[:2])
    said += scan(tmp_path, *paths, "--append")
    assert ("segments" in said) == (layout == "segments")
    assert "differ" not in said and "shows as" not in said
    assert_masked_for_all(tmp_path, paths, KINDS, fsspec=layout != "segments")


def test_bytes_that_take_every_value_become_floats(tmp_path):
    kinds = {"image": ("u1", {}, range(256))}
    paths = [write(tmp_path / f"{i}.nc", i, {} if i else kinds, "one array") for i in range(2)]
    assert "image has no value to spare" in scan(tmp_path, *paths)
    assert_masked_for_all(tmp_path, paths, kinds, fsspec=False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_append_does_not_hide_a_value_under_the_marker(tmp_path, layout):
    contents = [{"v": ("u1", {}, [1])}, {}, {"v": ("u1", {}, [1, 255])}]
    paths = [write(tmp_path / f"{i}.nc", i, kinds, layout) for i, kinds in enumerate(contents)]
    scan(tmp_path, *paths[:2])
    message = refusal(tmp_path, *paths, "--append", "--allow-gaps")
    assert "2.nc" in message and "_FillValue" in message


def test_an_append_may_hold_the_marker_where_it_is_invalid_anyway(tmp_path):
    kinds = {"v": ("u1", {"valid_min": np.uint8(1)}, [0, 255])}
    paths = [write(tmp_path / f"{i}.nc", i, {} if i == 1 else kinds, "one array") for i in range(3)]
    scan(tmp_path, *paths[:2])
    variable = join(tmp_path, *paths, "--append", "--allow-gaps")[0]["v"]
    assert variable.attributes["_FillValue"] == 0
    assert variable.values[:, 1].tolist() == [255, 255, 0, 0, 255, 255]


def test_an_append_marks_the_gaps_of_an_older_set(tmp_path):
    kinds = {"float": KINDS["float"], "ubyte": ("u1", {}, [0, 254])}
    paths = [write(tmp_path / f"{i}.nc", i, {} if i == 1 else kinds, "one array") for i in range(3)]
    scan(tmp_path, *paths[:2])
    document = json.loads((tmp_path / "joined.json").read_text())
    for name in kinds:
        attributes = json.loads(document["refs"][f"{name}/.zattrs"])
        attributes.pop("_FillValue", None)
        del attributes["_nczarr_attr"]["types"]["_FillValue"]
        document["refs"][f"{name}/.zattrs"] = json.dumps(attributes)
    (tmp_path / "joined.json").write_text(json.dumps(document))
    assert "_FillValue" not in with_driver("ncdump", "-h", tmp_path / "joined.json").stdout
    scan(tmp_path, *paths, "--append")
    assert_masked_for_all(tmp_path, paths, kinds)

"""Chunks that Kerchunk's sets lack read as netCDF-C reads them from the file."""

import json

import netCDF4
import numpy as np
import pandas
import pytest
from kerchunk.combine import MultiZarrToZarr
from kerchunk.df import refs_to_dataframe
from numpy.testing import assert_array_equal

from support import kerchunk_sets
from support.reading import read_one


def write(path, file_format):
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.createDimension("x", 1000)
        file.createDimension("y", 3)
        file.createVariable("field", "f4", ("x",))[:] = 1
        file.createVariable("zeros", "f4", ("y",))[:] = 0
        file.createVariable("zero", "i1")[...] = 0
        file.createVariable("never", "f4", ("x",))
        file.createVariable("crs", "i4")
        if file_format == "NETCDF4":
            file.createVariable("partly", "i2", ("x",), chunksizes=[10])[:10] = 3
    return path


@pytest.mark.parametrize("inline_below", [0, 100])
@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_unwritten_variables_and_zeros(tmp_path, file_format, inline_below):
    source = write(tmp_path / "made.nc", file_format)
    refs = kerchunk_sets.make_set(source, inline_below=inline_below)
    with pandas.option_context("future.infer_string", False):
        refs_to_dataframe(json.loads(refs.read_text()), str(tmp_path / "made.parq"))
    expected = read_one(source, with_ncref=False)
    for name in (refs, tmp_path / "made.parq"):
        for variable, found in read_one(name).items():
            assert_array_equal(found.values, expected[variable].values, f"{name} {variable}")


def test_a_combined_coordinate_of_zero(tmp_path):
    document = kerchunk_sets.scan(write(tmp_path / "made.nc", "NETCDF4"))
    combined = MultiZarrToZarr([document], concat_dims=["member"], coo_map={"member": [0]})
    (tmp_path / "set.json").write_text(json.dumps(combined.translate()))
    assert_array_equal(read_one(tmp_path / "set.json")["member"].values, np.zeros(1))

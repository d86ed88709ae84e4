"""xarray reads ncref's Zarr metadata as it reads the netCDF file that it came from."""

import json

import numpy as np
import pytest
import xarray as xr

from support.commands import ncref, run
from support.paths import built

# No variable has data, so each reads as its fill value.
CDL = r"""netcdf source {
dimensions: x = 2 ; n = 3 ;
variables:
  float odd(x) ; odd:_FillValue = NaNf ; odd:range = -Infinityf, 0.1f ;
  double nine(x) ; nine:_FillValue = -9. ; nine:missing_value = -9. ; nine:code = "12" ;
  short packed(x) ; packed:_FillValue = -1s ; packed:scale_factor = 0.5 ; packed:units = "K\000" ;
  uint64 large(x) ; large:_FillValue = 18446744073709551614ULL ; large:latin = "caf\351" ;
  byte scalar ; scalar:_FillValue = 3b ; string scalar:names = "a", "é" ; scalar:empty = "" ;
  char letters(x, n) ;
  char dashes(x, n) ; dashes:_FillValue = "-" ;
  string words(x) ;
  string nothing(x) ; string nothing:_FillValue = "none" ;
  :title = "source" ;
group: g { dimensions: y = 1 ; variables: int inner(x, y) ; inner:_FillValue = 7 ; }
}"""


def write_store(folder, lines, version):
    for path, metadata, attributes in (line.split("\t") for line in lines.splitlines()):
        node = folder / path
        node.mkdir(exist_ok=True)
        if version == 3:
            document = json.loads(metadata) | {"attributes": json.loads(attributes)}
            (node / "zarr.json").write_text(json.dumps(document))
        else:
            (node / (".zarray" if "shape" in metadata else ".zgroup")).write_text(metadata)
            (node / ".zattrs").write_text(attributes)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", [2, 3])
def test_xarray_reads_the_same(tmp_path, version):
    (tmp_path / "source.cdl").write_text(CDL)
    run("ncgen", "-4", "-o", tmp_path / "source.nc", tmp_path / "source.cdl")
    ncref("scan", tmp_path / "source.nc", "-o", tmp_path / "set.json")
    lines = run(built("export_metadata"), tmp_path / "set.json", version).stdout
    write_store(tmp_path / "store", lines, version)
    for group in [None, "g"]:
        expected = xr.load_dataset(tmp_path / "source.nc", group=group)
        found = xr.load_dataset(tmp_path / "store", group=group, engine="zarr", consolidated=False)
        assert sorted(found) == sorted(expected) and found.attrs == expected.attrs
        for name, variable in expected.items():
            assert found[name].dims == variable.dims
            if version == 3 and name in ["dashes", "nothing"]:
                continue  # xarray has no way to mask text in v3
            np.testing.assert_equal(found[name].attrs, variable.attrs, name)
            np.testing.assert_equal(found[name].values.tolist(), variable.values.tolist(), name)

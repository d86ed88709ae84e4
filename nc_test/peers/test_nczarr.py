"""Stores that each version of netCDF-C writes, with its own layout of annotations."""

import pytest

from support import paths
from support.commands import run, with_driver

CDL = """netcdf store {
dimensions: y = 2 ; x = 3 ; n = 2 ;
variables:
  short z(y, x) ; z:scale_factor = 0.5f ; z:_FillValue = -1s ; z:code = "12" ; z:big = 1ULL, 2ULL ;
  double a ; a:valid_min = 1b ;
  char c(y, n) ;
  :title = "text" ;
data: z = 1, 2, 3, 4, 5, _ ; a = 2.5 ; c = "ab", "cd" ;
group: g { dimensions: x = 1 ; variables: int w(y, x) ; data: w = 8, 9 ; }
}"""


@pytest.mark.parametrize("host", ["debian", "nc492", "nc493", "nc4101"])
def test_a_store_dumps_as_the_same_netcdf_file(tmp_path, host):
    ncgen = "ncgen" if host == "debian" else paths.conda_env(host) / "bin/ncgen"
    (tmp_path / "store.cdl").write_text(CDL)
    url = f"file://{tmp_path}/store.zarr#mode=nczarr,file"
    run(ncgen, "-4", "-o", url, tmp_path / "store.cdl")
    run("ncgen", "-4", "-o", tmp_path / "store.nc", tmp_path / "store.cdl")
    expected = run("ncdump", tmp_path / "store.nc").stdout
    assert with_driver("ncdump", tmp_path / "store.zarr").stdout == expected

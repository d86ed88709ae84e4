"""The stores of later releases of NCZarr read as their hosts read them."""

import pytest

from support import nczarr, paths
from support.commands import run, with_driver
from support.reading import read_all, read_one

FILTERS = [
    ("double", '_DeflateLevel = 2 ; {0}:_Shuffle = "true"'),
    ("double", '_DeflateLevel = 1 ; {0}:_Shuffle = "true" ; {0}:_Fletcher32 = "true"'),
    ("int", '_Filter = "32015,3"'),
    ("int", '_Filter = "307,9"'),
    ("int", '_Filter = "32001,0,0,0,0,5,1,1"'),
    ("float", '_Filter = "4,32,8"'),
    ("short", '_Filter = "4,32,32"'),
]


@pytest.mark.parametrize("host", ["nc492", "nc493", "nc4101"])
def test_types_groups_and_modes(host, tmp_path, server):
    nczarr.check_host(paths.conda_env(host), tmp_path, server)


@pytest.mark.parametrize("host", ["nc492", "nc4101"])
def test_filters(host, tmp_path):
    prefix = paths.conda_env(host)
    plugins = {"HDF5_PLUGIN_PATH": prefix / "lib/hdf5/plugin"}
    numbers = ",".join(str(i // 9) for i in range(600))
    declarations = data = ""
    for name, (kind, storage) in zip("abcdefg", FILTERS, strict=True):
        declarations += f"{kind} {name}(y, x) ; {name}:_ChunkSizes = 10, 20 ; "
        declarations += f"{name}:{storage.format(name)} ;\n"
        data += f"{name} = {numbers} ;\n"
    cdl = f"dimensions: y = 20 ; x = 30 ; variables: {declarations} data: {data}"
    url = nczarr.write(prefix, cdl, tmp_path / "filtered", "nczarr", plugins)
    assert nczarr.dump(with_driver, prefix, url) == nczarr.dump(run, prefix, url, env=plugins)


def write_with_filters(cdl, path, mode="nczarr"):
    prefix = paths.conda_env("nc4101")
    nczarr.write(prefix, cdl, path, mode, {"HDF5_PLUGIN_PATH": prefix / "lib/hdf5/plugin"})
    return path


@pytest.mark.parametrize("mode", ["nczarr", "zarr"])
def test_shuffled_strings(mode, tmp_path):
    cdl = """dimensions: x = 3 ;
    variables: string s(x) ; s:_DeflateLevel = 1 ; s:_Shuffle = "true" ; s:_ChunkSizes = 3 ;
    data: s = "alpha", "beta", "gamma" ;"""
    variables = read_one(write_with_filters(cdl, tmp_path / "store", mode))
    assert variables["s"].values.tolist() == ["alpha", "beta", "gamma"]


@pytest.mark.parametrize("host", ["nc492", "nc4101"])
@pytest.mark.parametrize("mode", ["nczarr", "zarr"])
def test_fills_of_text_are_not_base64(host, mode, tmp_path):
    cdl = """dimensions: x = 1 ;
    variables: string s(x) ; s:_FillValue = "none" ; string t(x) ; t:_FillValue = "n/a" ;
      char c(x) ; c:_FillValue = "7" ; char z(x) ; z:_FillValue = "0" ;"""
    nczarr.write(paths.conda_env(host), cdl, tmp_path / "store", mode)
    found = {name: each.values[0] for name, each in read_one(tmp_path / "store").items()}
    assert found == {"s": "none", "t": "n/a", "c": b"7", "z": b"0"}


def test_szip_along_an_unlimited_last_dimension_is_refused(tmp_path):
    """Chunks from before and after the dimension grew differ, and nothing says which is which."""
    numbers = ",".join(map(str, range(20)))
    storage = '{0}:_Filter = "4,32,8" ; {0}:_ChunkSizes = {1} ;'
    cdl = f"""dimensions: y = 10 ; t = UNLIMITED ;
    variables: int last(y, t) ; {storage.format("last", "10, 20")}
      int first(t, y) ; {storage.format("first", "20, 10")}
    data: last = {",".join(["{" + numbers + "}"] * 10)} ; first = {",".join([numbers] * 10)} ;"""
    [variables], complaints = read_all(write_with_filters(cdl, tmp_path / "store"))
    assert variables["first"].values.ravel().tolist() == list(range(20)) * 10
    assert isinstance(variables["last"].values, Exception)
    assert "unlimited last dimension" in complaints

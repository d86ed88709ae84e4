"""The stores of later releases of NCZarr read as their hosts read them."""

from pathlib import Path

import numpy as np
import pytest
import zarr

from support import nczarr, paths
from support.commands import ncref, run, with_driver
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


def host_prefix(host):
    return Path("/usr") if host == "debian" else paths.conda_env(host)


NESTED = """dimensions: x = 3 ;
group: g { dimensions: y = 2 ;
  group: h { variables: short big(x) ; big:_Endianness = "big" ; char c(y) ;
    char unwritten(y) ; unwritten:_FillValue = "7" ;
    data: big = 1, 2, 300 ; c = "ab" ; } }"""


@pytest.mark.parametrize("host", ["debian", "nc492", "nc493", "nc4101"])
@pytest.mark.parametrize("mode", ["nczarr", "zarr"])
def test_an_array_or_group_below_the_root(host, mode, tmp_path, server):
    store = tmp_path / "store.zarr"
    nczarr.write(host_prefix(host), NESTED, store, mode)
    expected = {"big": [1, 2, 300], "c": [b"a", b"b"], "unwritten": [b"7", b"7"]}
    for name, values in expected.items():
        array = store / "g/h" / name
        for source in array, server.url(array), array.parent:
            assert read_one(source)[name].values.tolist() == values
        assert read_one(store / "g")[f"h/{name}"].values.tolist() == values


@pytest.mark.parametrize("host", ["debian", "nc492", "nc4101"])
@pytest.mark.parametrize("mode", ["nczarr", "zarr"])
def test_an_array_without_its_root_needs_annotations_to_tell_its_byte_order(host, mode, tmp_path):
    nczarr.write(host_prefix(host), NESTED, tmp_path / "store", mode)
    array = (tmp_path / "store/g/h/big").rename(tmp_path / "big")
    if mode == "nczarr":
        assert read_one(array)["big"].values.tolist() == [1, 2, 300]
    else:
        assert "store's root" in ncref("info", array, check=False).stderr


def test_zarr_pythons_big_endian_array_needs_no_root(tmp_path, server):
    zarr.create_array(tmp_path / "a/big.zarr", data=np.array([1, 300], ">i2"), zarr_format=2)
    [variable] = read_one(server.url(tmp_path / "a/big.zarr")).values()
    assert variable.values.tolist() == [1, 300]
    assert all("big.zarr" in request.path for request in server.requests)


@pytest.mark.parametrize(
    ("host", "mode", "readable"),
    [
        ("nc492", "zarr", {"fixed", "inner"}),
        ("nc4101", "nczarr", {"fixed", "inner"}),
        ("nc4101", "zarr", set()),
    ],
)
def test_szip_reads_only_where_the_last_dimension_is_known_to_be_fixed(
    host, mode, readable, tmp_path
):
    """The inner group's t is fixed, and hides the root's, which is unlimited where that can be."""
    shapes = {"fixed": "x", "inner": "t"} | ({} if host == "nc492" else {"growing": "/t"})
    cdl = f"dimensions: y = 10 ; x = 20 ; t = {20 if host == 'nc492' else 'UNLIMITED'} ; "
    cdl += "group: g { dimensions: t = 20 ; variables: "
    for name, dimension in shapes.items():
        cdl += f'int {name}(y, {dimension}) ; {name}:_Filter = "4,32,8" ; '
        cdl += f"{name}:_ChunkSizes = 10, 20 ; "
    row = ",".join(map(str, range(20)))
    cdl += "data: "
    for name in shapes:
        cdl += f"{name} = {','.join(['{' + row + '}' if name == 'growing' else row] * 10)} ; "
    cdl += "}"
    prefix, store = paths.conda_env(host), tmp_path / "store"
    nczarr.write(prefix, cdl, store, mode, {"HDF5_PLUGIN_PATH": prefix / "lib/hdf5/plugin"})
    for name in shapes:
        (whole, group, array), _ = read_all(store, store / "g", store / "g" / name)
        for variable in whole[f"g/{name}"], group[name], array[name]:
            if name in readable:
                assert variable.values.tolist() == [list(range(20))] * 10
            else:
                assert isinstance(variable.values, Exception)


def test_a_group_below_the_root_does_not_mistake_the_roots_dimension_for_its_own(tmp_path):
    cdl = """dimensions: t = 2 ;
    group: g { dimensions: t = UNLIMITED ; variables: int outer(/t) ; int inner(t) ;
      data: outer = 1, 2 ; inner = 1, 2, 3, 4 ; }"""
    nczarr.write(paths.conda_env("nc4101"), cdl, tmp_path / "store", "nczarr")
    found = {name: each.values.tolist() for name, each in read_one(tmp_path / "store/g").items()}
    assert found == {"outer": [1, 2], "inner": [1, 2, 3, 4]}

"""The stores of later releases of NCZarr read as their hosts read them."""

import pytest

from support import nczarr, paths
from support.commands import run, with_driver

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

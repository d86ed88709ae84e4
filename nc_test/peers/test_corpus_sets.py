"""Sets that other people's tools made, against the files that they describe."""

import h5py
import hdf5plugin  # noqa: F401 (registers the filters)
import numpy as np
import pytest

from support import paths
from support.commands import with_driver
from support.reading import read_all, read_one
from support.server import Server

PAIRS = sorted(paths.CORPUS.glob("pairs/*.json")) if paths.CORPUS else []


def source_values(path):
    """By h5py where it can, which has more filters than netCDF4-python."""
    if not h5py.is_hdf5(path):
        return {name: each.values for name, each in read_one(path, with_ncref=False).items()}
    values = {}

    def visit(name, item):
        if isinstance(item, h5py.Dataset) and b"not a netCDF var" not in item.attrs.get(
            "NAME", b""
        ):
            is_text = h5py.check_string_dtype(item.dtype) and item.dtype.itemsize > 1
            values[name.replace("_nc4_non_coord_", "")] = (item.asstr() if is_text else item)[()]

    with h5py.File(path) as file:
        file.visititems(visit)
    return values


@pytest.fixture(scope="module")
def pairs(corpus):
    with Server(corpus) as server:
        results, complaints = read_all(*map(server.url, PAIRS))
        assert any("/data/" in request.path for request in server.requests)
    assert complaints == ""
    return dict(zip(PAIRS, results, strict=True))


@pytest.mark.parametrize("path", PAIRS, ids=lambda path: path.stem)
def test_a_set_equals_its_source(corpus, pairs, path):
    [source] = [each for each in corpus.glob("data/*/*") if each.stem == path.stem]
    expected = source_values(source)
    assert sorted(pairs[path]) == sorted(expected)
    for name, variable in pairs[path].items():
        actual, wanted = np.asarray(variable.values), np.asarray(expected[name])
        if wanted.dtype.kind in "iuf":
            assert actual.dtype.newbyteorder("=") == wanted.dtype.newbyteorder("="), name
        assert actual.shape == wanted.shape, name
        np.testing.assert_array_equal(actual, wanted, name)


def test_every_published_set_shows_its_header_without_a_request(corpus, server):
    folder = corpus / "refs"
    sets = [*folder.glob("*.json*"), *folder.glob("*/*.json"), *folder.glob("*/*.kerchunk")]
    # Whatever the driver might ask of the hosts that these sets name would end at this proxy.
    proxy = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], server.origin)
    assert len(sets) > 10
    for path in sets:
        result = with_driver("ncdump", "-h", path, env=proxy | {"NCREF_LOG": "debug"}, check=False)
        if path.name == "hrrr_sfc_list.json":
            assert result.returncode != 0 and "list" in result.stderr
        else:
            assert result.returncode == 0 and "variables:" in result.stdout, path
            assert "://" not in result.stderr, path
    assert server.requests == []

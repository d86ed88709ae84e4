"""What the repositories in the corpus hold, as those who wrote them describe it."""

import os
import shutil
from urllib.parse import quote

import netCDF4
import numcodecs
import numpy as np

from support.reading import read_all

SAMPLES = ("test-repo-v1", "test-repo-v2", "test-repo-v2-migrated")
PUBLIC_FILES = "https://github.com/zarrs/zarrs_icechunk/raw/refs/heads/main/examples/data/"


def copy_corpus(corpus, folder):
    """Adds the one virtual chunk that the corpus lacks. It equals the native ones."""
    shutil.copytree(corpus / "icechunk", folder, copy_function=shutil.copyfile)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o700)
        os.utime(path, (1e9, 1e9))  # VirtualiZarr's references have a time
    chunk = next((folder / "test-repo-v2/chunks").iterdir()).read_bytes()
    assert numcodecs.Zstd().decode(chunk, np.empty(25, "<f4")).tolist() == [42] * 25
    (folder / "can_read_old").mkdir()
    (folder / "can_read_old/chunk-1").write_bytes(chunk)


def remap(place):
    """Keeps every read away from the hosts that the repositories name."""
    return {"NCREF_REMAP": f"s3://testbucket/={place}/,{PUBLIC_FILES}={place}/virtualizarr-v1/"}


def check_corpus(folder, place, env=None):
    """`place` is where ncref finds the copy in `folder`."""
    big = {"group1/big_chunks": np.full((10, 10), 42)}
    whole = big | {"group1/small_chunks": [84] * 5}
    holed = big | {"group1/small_chunks": [84] * 4 + [8]}
    deeper = holed | {"group2/group3/group4/group5/inner": np.full((10, 10), np.nan)}
    revisions = {
        "": whole,
        "#branch=my-branch": deeper,
        "#tag=it works!": holed,
        f"#tag={quote('it also works!')}": deeper,
        "#snapshot=1CECHNKREP0F1RSTCMT0": {},
        "#tag=deleted": None,
        "#branch=it works!": None,
    }
    expected = {name + end: arrays for name in SAMPLES for end, arrays in revisions.items()}
    del expected["test-repo-v1#snapshot=1CECHNKREP0F1RSTCMT0"]  # from before that fixed ID
    del expected["test-repo-v2-migrated#snapshot=1CECHNKREP0F1RSTCMT0"]
    expected["split-repo-v2"] = {
        "group1/split": np.full((10, 10), 14),
        "group1/small_chunks": [3] * 5,
    }
    parts = []
    for name in ("test0.nc", "test1.nc"):
        with netCDF4.Dataset(folder / "virtualizarr-v1" / name) as file:
            file.set_auto_maskandscale(False)
            parts.append(file["data"][...])
    expected["virtualizarr-v1/test.icechunk.zarr"] = {"data": np.concatenate(parts)}

    names = [f"{place}/{name}" for name in expected]
    results, complaints = read_all(*names, env=remap(place) | (env or {}))
    for (name, arrays), found in zip(expected.items(), results, strict=True):
        if arrays is None:
            assert isinstance(found, str), name
            continue
        assert isinstance(found, dict), (name, complaints)
        assert set(found) == set(arrays), name
        for path, values in arrays.items():
            np.testing.assert_array_equal(found[path].values, values, f"{name} {path}")
    assert complaints.count("\n") == 2 * len(SAMPLES)
    assert complaints.count('has no tag "deleted"') == len(SAMPLES)
    assert complaints.count('has no branch "it works!"') == len(SAMPLES)

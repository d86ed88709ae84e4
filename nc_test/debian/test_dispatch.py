"""The dispatch table, against netCDF-C's own answers for the source file."""

import json

import numpy as np
import pytest

from support import inquiries, paths
from support.commands import run, with_driver
from support.sets import array_refs, write_set

NC_EPERM = -37


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return inquiries.make_pair(tmp_path_factory.mktemp("pair"))


def test_every_inquiry_gets_the_answer_that_the_file_gives(pair):
    inquiries.assert_same_answers(paths.built("inquire"), *pair)


def test_every_change_is_refused(pair):
    lines = with_driver(paths.built("inquire"), pair[1], "change").stdout.splitlines()
    changes = [line for line in lines if line.startswith("change")]
    assert len(changes) > 25
    assert [line for line in changes if not line.endswith(f"= {NC_EPERM}")] == []


def described(folder, **zarray):
    """A set of one variable without chunks, whose .zarray has these members."""
    refs = array_refs("v", np.zeros((0, 0), "<f4"), "yx", (1, 1), folder / "data.bin")
    refs["v/.zarray"] = json.dumps(json.loads(refs["v/.zarray"]) | zarray)
    return write_set(folder / "set.json", refs)


@pytest.mark.parametrize(
    ("zarray", "storage"),
    [
        ({"shape": [3, 4], "chunks": [2, 100]}, "_ChunkSizes = 2, 4 ;"),
        ({"shape": [3, 4], "chunks": [3, 4]}, '_Storage = "contiguous"'),
        ({"shape": [3, 4], "chunks": [3, 4], "compressor": {"id": "zstd"}}, "_ChunkSizes = 3, 4"),
        ({"shape": [3, 4], "chunks": [3, 4], "compressor": {"id": "gzip"}}, "_DeflateLevel = 6"),
        ({"shape": [80000, 30000], "chunks": [40000, 30000]}, "_ChunkSizes = 20000, 30000 ;"),
    ],
)
def test_storage_is_reported_as_netcdf_c_can_write_it(tmp_path, zarray, storage):
    refs = described(tmp_path, **zarray)
    header = with_driver("ncdump", "-hs", refs).stdout
    assert storage in header
    assert "_Filter" not in header
    (tmp_path / "header.cdl").write_text(header)
    run("ncgen", "-4", "-o", tmp_path / "copy.nc", tmp_path / "header.cdl")

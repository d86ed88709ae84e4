"""What xarray reads from joined sets, and joins of what Python's tools wrote."""

import json

import numpy as np
import pytest
import xarray as xr
from kerchunk.hdf import SingleHdf5ToZarr
from numpy.testing import assert_array_equal

from support.archive import field, join, own_values, shown, write_file
from support.commands import ncref

PACKED = {"dtype": "i2", "attrs": {"scale_factor": 0.25}, "fill_value": -1}


def open_set(path, group=""):
    options = {"consolidated": False, "zarr_format": 2, "storage_options": {"fo": str(path)}}
    return xr.open_dataset(f"reference://{group}", engine="zarr", backend_kwargs=options).load()


def test_fsspec_follows_relative_targets_only_from_their_folder(server, tmp_path, monkeypatch):
    paths = [write_file(tmp_path / f"{i}.nc", [i]) for i in range(2)]
    expected = open_files(paths)["tas"]
    ncref("scan", *paths, "--relative", "-o", tmp_path / "relative.json")
    ncref("scan", *paths, "--remap", f"{tmp_path}/={server.url()}", "-o", tmp_path / "served.json")
    with pytest.raises(Exception, match=r"[01]\.nc"):
        open_set(tmp_path / "relative.json")
    remote = {"fo": server.url("served.json"), "remote_options": {"asynchronous": True}}
    options = {"consolidated": False, "storage_options": remote | {"remote_protocol": "http"}}
    served = xr.load_dataset("reference://", engine="zarr", backend_kwargs=options)
    xr.testing.assert_equal(served["tas"], expected)
    monkeypatch.chdir(tmp_path)
    xr.testing.assert_equal(open_set("relative.json")["tas"], expected)


def open_files(paths):
    parts = [xr.load_dataset(path) for path in paths]
    return xr.concat(parts, "time", data_vars="all", join="exact", combine_attrs="override")


@pytest.mark.parametrize(
    "options",
    [
        {},
        PACKED,
        {"calendar": "360_day"},
        {"file_format": "NETCDF3_CLASSIC"},
        {"unlimited": False, "chunk": None},
    ],
)
def test_xarray_reads_a_joined_set_as_it_reads_the_files(tmp_path, options):
    paths = [
        write_file(
            tmp_path / f"{day}.nc",
            range(length),
            units=f"days since 2001-1-{day}",
            bounds=True,
            **options,
        )
        for day, length in [(1, 4), (5, 3)]
    ]
    _, said = join(tmp_path, *paths, "--join", "time")
    assert "Python" not in said
    xr.testing.assert_identical(open_set(tmp_path / "joined.json"), open_files(paths))


def test_xarray_masks_a_gap_and_labels_members(tmp_path):
    one = write_file(tmp_path / "1.nc", [0, 1], ["tas", "pr"])
    two = write_file(tmp_path / "2.nc", [0, 1])
    join(tmp_path, one, two, "--join", "member=a,b", "--allow-gaps")
    dataset = open_set(tmp_path / "joined.json")
    assert_array_equal(dataset.pr.sel(member="a"), field([0, 1], 1000))
    assert dataset.pr.sel(member="b").isnull().all()


def test_xarray_sees_only_the_parts_of_a_segmented_variable(tmp_path):
    paths = [
        write_file(tmp_path / "1.nc", [0, 1, 2], chunk=2),
        write_file(tmp_path / "2.nc", [3, 4], **PACKED),
    ]
    join(tmp_path, *paths)
    assert "tas" not in open_set(tmp_path / "joined.json")
    parts = open_set(tmp_path / "joined.json", "_ncref_segments")
    assert parts.tas_1.dims == ("time_3_5", "lat", "lon")
    assert_array_equal(np.concatenate([parts.tas_0, parts.tas_1]), own_values(paths))


def test_the_notice_of_a_checksum_before_shuffle_is_true(tmp_path):
    path = write_file(tmp_path / "1.nc", [0, 1], dtype="f8", fletcher32=True)
    found, said = join(tmp_path, path)
    assert_array_equal(found["tas"].values, field([0, 1]))
    assert said.count("\n") == 1 and "tas (fletcher32 before shuffle)" in said
    with pytest.raises(ValueError):
        open_set(tmp_path / "joined.json")


def test_kerchunks_sets_and_zarr_stores_join(tmp_path):
    paths = [write_file(tmp_path / f"{i}.nc", [2 * i, 2 * i + 1]) for i in range(4)]
    sources = [tmp_path / "0.json", tmp_path / "2.zarr", tmp_path / "3.zarr", tmp_path / "4.zarr"]
    sources[0].write_text(json.dumps(SingleHdf5ToZarr(str(paths[0])).translate()))
    expected = own_values(paths)
    for number, extra in [(1, {}), (2, {}), (3, {"shards": (2, 3, 4)})]:
        dataset = xr.load_dataset(paths[number], decode_times=False).drop_encoding()
        dataset.tas[0] = expected[2 * number] = np.nan  # a chunk that Zarr leaves out
        encoding = {"tas": {"chunks": (1, 3, 4), **extra}}
        dataset.to_zarr(
            sources[number],
            zarr_format=min(number + 1, 3),
            encoding=encoding,
            write_empty_chunks=False,
        )
    found, _ = join(tmp_path, *sources)
    assert_array_equal(shown(found["tas"]), expected)
    join(tmp_path, *sources[2:])
    assert_array_equal(open_set(tmp_path / "joined.json").tas, expected[4:])

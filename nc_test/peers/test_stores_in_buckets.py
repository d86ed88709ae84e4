"""Zarr and Parquet stores on a real S3 server."""

import numpy as np
import pytest
import s3fs
import zarr

from support.commands import ncref
from support.minio import running_minio
from support.reading import read_all

pytestmark = pytest.mark.filterwarnings("ignore")

EXPECTED = {"a é+": [0, 1, 2, 3, -1, -1, -1, -1, -1], "g/b": [5, 6, 7]}


def write_store(path, version):
    root = zarr.open_group(path, mode="w", zarr_format=version)
    shards = {"shards": (4,)} if version == 3 else {}
    array = root.create_array("a é+", shape=(9,), dtype="i4", chunks=(2,), fill_value=-1, **shards)
    array[:4] = np.arange(4)
    root.create_group("g").create_array("b", data=np.array(EXPECTED["g/b"]))


def test_every_form_consolidated_or_not(tmp_path):
    local = tmp_path / "local"
    for version in 2, 3:
        write_store(local / f"plain{version}", version)
        write_store(local / f"consolidated{version}.zarr", version)
        zarr.consolidate_metadata(local / f"consolidated{version}.zarr")
    ncref("scan", local / "plain2", "--relative", "-o", local / "refs.parq")
    with running_minio(tmp_path / "minio") as minio:
        env = minio.env
        files = s3fs.S3FileSystem(**minio.options)
        files.mkdir("bucket")
        files.put(f"{local}/", "bucket/my data/", recursive=True)
        names = [f"s3://bucket/my data/{each.name}" for each in local.iterdir()]
        results, complaints = read_all(*names, f"{names[0]}#mode=zarr", env=env)
        [refusal], cause = read_all(
            "s3://bucket/my data/consolidated3.zarr", env=env | {"AWS_SECRET_ACCESS_KEY": "wrong"}
        )
    assert complaints == ""
    found = [{name: each.values.tolist() for name, each in one.items()} for one in results]
    assert found == [EXPECTED] * 6
    assert isinstance(refusal, str)
    assert "403" in cause


def test_a_name_that_is_no_store_gets_advice(tmp_path):
    write_store(tmp_path / "s", 3)
    with running_minio(tmp_path / "minio") as minio:
        files = s3fs.S3FileSystem(**minio.options)
        files.mkdir("bucket")
        files.pipe("bucket/tas/a.nc", b"CDF")
        for folder in "s3://bucket/tas", "s3://bucket/tas/", "s3://bucket/":
            advice = f"'{folder.rstrip('/')}/**/*.nc'"
            assert advice in ncref("info", folder, env=minio.env, check=False).stderr
        refusal = ncref("copy", tmp_path / "s", "s3://other/a.zarr", env=minio.env, check=False)
    assert "there is no such bucket" in refusal.stderr
    assert "REMAP" not in refusal.stderr

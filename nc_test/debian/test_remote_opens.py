"""What nc_open makes of the ways in which buckets and gateways answer for a store's documents."""

from collections import Counter

import pytest
import zarr

from support import faults, remote
from support.authority import make_authority
from support.commands import ncref, run
from support.object_store import ObjectStore
from support.reading import read_all, read_one
from support.server import Server

VALUES = [1, 2, 3]


def write_store(path):
    zarr.open_group(str(path)).array("v", VALUES, chunks=2).attrs["_ARRAY_DIMENSIONS"] = ["x"]
    zarr.consolidate_metadata(str(path))


@pytest.fixture
def earthdata(tmp_path):
    def send_page_for_missing_key(request, reply):
        if reply.status == 404:
            reply.replace(404, b"<html>File not found</html>", {"Content-Type": "text/html"})

    authority, context = make_authority(tmp_path)
    with Server(tmp_path, send_page_for_missing_key, context) as running:
        running.env = {"SSL_CERT_FILE": authority, "NCREF_EARTHDATA_HOSTS": "127.0.0.1"}
        yield running


@pytest.mark.parametrize("name", ["store.zarr", "store"])
def test_zarr_v2_opens_behind_earthdatas_404(earthdata, name):
    write_store(earthdata.root / name)
    assert read_one(earthdata.url(name), env=earthdata.env)["v"].values.tolist() == VALUES
    (earthdata.root / name / "v/1").unlink()
    assert "HTTP 404" in read_all(earthdata.url(name), env=earthdata.env)[1]


def test_parquet_opens_behind_earthdatas_404(earthdata):
    path = remote.make_set(earthdata.root, earthdata.url("data.bin"))
    ncref("scan", path, "-o", earthdata.root / "set.parq", env=earthdata.env)
    variables = read_one(earthdata.url("set.parq"), env=earthdata.env)
    assert variables["v"].values.tolist() == remote.VALUES.tolist()


@pytest.fixture
def bucket(tmp_path):
    write_store(tmp_path / "bucket/store")
    with ObjectStore(tmp_path) as running:
        running.env = {
            "AWS_ENDPOINT_URL": running.origin,
            "STORAGE_EMULATOR_HOST": running.origin,
            "AZURE_STORAGE_ENDPOINT": running.origin,
        }
        yield running


@pytest.fixture(params=["s3:/", "gs:/", "az:/", "http"])
def prefix(request, bucket):
    return (bucket.origin if request.param == "http" else request.param) + "/bucket"


def test_a_buckets_store_without_a_suffix_gets_retries(bucket, prefix):
    attempts = Counter()

    def fail_twice(request, reply):
        attempts[request.path] += 1
        if attempts[request.path] <= 2:
            faults.PASSING["503"](request, reply)

    bucket.before = fail_twice
    assert read_one(f"{prefix}/store", env=bucket.env)["v"].values.tolist() == VALUES


@pytest.mark.parametrize(("status", "code"), [(403, "AccessDenied"), (503, "SlowDown")])
@pytest.mark.parametrize("refused", ["/bucket/store", "/bucket/store/"])
def test_a_buckets_refusal_is_shown(bucket, prefix, status, code, refused):
    def refuse(request, reply):
        if request.path.startswith(refused):
            faults.refuse(status, code)(request, reply)

    bucket.before = refuse
    _, complaints = read_all(f"{prefix}/store", env=bucket.env | {"NCREF_RETRY_SECONDS": 0})
    assert f"HTTP {status} {code}" in complaints
    assert complaints.count("\n") == 1
    assert max(Counter(request.path for request in bucket.requests).values()) == 1


def test_another_file_in_a_bucket_that_may_not_be_listed_is_not_called_denied(bucket):
    def deny_missing_keys(request, reply):
        if reply.status == 404:
            faults.refuse(403, "AccessDenied")(request, reply)

    bucket.hook = deny_missing_keys
    run("ncgen", "-o", bucket.root / "bucket/plain", input="netcdf plain {}")
    assert "403" not in ncref("info", "s3://bucket/plain", env=bucket.env, check=False).stderr


@pytest.mark.parametrize("status", [403, 503])
def test_a_web_servers_refusal_is_left_to_the_host_at_once(server, status):
    server.hook = faults.refuse(status)
    assert "ncref" not in read_all(server.url("ocean"))[1]
    assert [request.path for request in server.requests].count("/ocean/zarr.json") == 1


@pytest.mark.parametrize("name", ["a.zarr", "zarr/a", "data/a", "data/a.v1", "data/a/"])
def test_a_bare_array_opens_at_every_url(server, name):
    zarr.save_array(str(server.root / name), VALUES)
    [variable] = read_one(server.url(name)).values()
    assert variable.values.tolist() == VALUES

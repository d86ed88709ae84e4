"""Signed reads and writes on a real S3 server, under Debian's libcurl and conda's."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import paths, remote
from support.archive import field, write_file
from support.commands import ncref, run, with_driver
from support.reading import read_one
from support.scanning import refs_of

KEYS = ["a b.bin", "a+b.bin", "year=2020/a.bin", "100%25 or 5%.bin", "été/ü~*(&)'?#.bin"]


@pytest.mark.parametrize("host", ["debian", "nc4101"])
def test_signed_reads(minio, tmp_path, host):
    path = remote.make_set(tmp_path, str(tmp_path / "data.bin"))
    ncdump = "/usr/bin/ncdump" if host == "debian" else paths.conda_env(host) / "bin/ncdump"
    expected = with_driver(ncdump, path).stdout

    document = json.loads(path.read_text())
    for row, key in enumerate(KEYS + KEYS[:1]):
        minio.files.pipe_file(f"bucket/{host}/{key}", (tmp_path / "data.bin").read_bytes())
        document["refs"][f"v/{row}.0"][0] = f"s3://bucket/{host}/{key}"
    path.write_text(json.dumps(document))
    # Without the region, the server has to be asked for it.
    result = with_driver(ncdump, path, env=minio.env | {"LD_DEBUG": "libs", "AWS_REGION": None})
    assert result.stdout == expected
    [curl] = [
        line for line in result.stderr.splitlines() if "init: " in line and "libcurl.so" in line
    ]
    assert (str(paths.ENVS) in curl) == (host != "debian")


def test_condas_libcurl_on_the_library_path_of_debians_netcdf(minio, tmp_path):
    path = remote.make_set(tmp_path, "s3://bucket/mixed.bin")
    minio.files.pipe_file("bucket/mixed.bin", (tmp_path / "data.bin").read_bytes())
    remote.read(path, env=minio.env | {"LD_LIBRARY_PATH": paths.conda_env("nc4101") / "lib"})


def test_refusals(minio, tmp_path):
    path = remote.make_set(tmp_path, "s3://bucket/none")
    assert "NoSuchKey" in remote.failure(path, minio.env)
    wrong = minio.env | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    assert "SignatureDoesNotMatch" in remote.failure(path, wrong)
    (tmp_path / "large").write_bytes(bytes(30 << 20))  # refused while it is still being sent
    message = remote.io_failure("put", "s3://bucket", tmp_path / "large", "a", env=wrong)
    assert "SignatureDoesNotMatch" in message
    assert remote.io("whole", "s3://bucket/none", 9, env=minio.env) == b"absent"
    assert "NoSuchBucket" in remote.io_failure("whole", "s3://other/none", 9, env=minio.env)


@pytest.mark.parametrize("curl", ["debian", "nc4101"])
def test_write_list_and_delete(minio, tmp_path, curl):
    env = minio.env | {
        "LD_LIBRARY_PATH": None if curl == "debian" else paths.conda_env(curl) / "lib"
    }
    folder = f"s3://bucket/out {curl}"
    large = random.Random(0).randbytes(17 << 20)
    (tmp_path / "small").write_bytes(b"small")
    (tmp_path / "large").write_bytes(large)
    remote.io("put", folder, tmp_path / "small", *KEYS, env=env)
    remote.io("abandon", f"{folder}/never", tmp_path / "large", env=env)
    remote.io("stream", f"{folder}/é +", tmp_path / "large", env=env)

    for key, content in [*((key, b"small") for key in KEYS), ("é +", large)]:
        assert minio.files.cat_file(f"{folder}/{key}") == content
    head = minio.files.call_s3(
        "head_object", Bucket="bucket", Key=f"out {curl}/é +", ChecksumMode="ENABLED"
    )
    assert head["ChecksumCRC32C"].endswith("-3")
    assert not minio.files.call_s3("list_multipart_uploads", Bucket="bucket").get("Uploads")
    assert remote.listing("descendants", folder, env=env) == dict.fromkeys(KEYS, 5) | {
        "é +": len(large)
    }
    assert remote.listing("children", folder, env=env)["été/"] == 0

    log = run(paths.built("run_io"), "delete", folder, *KEYS, env=env | {"NCREF_LOG": "debug"})
    assert log.stderr.count("status 200") == 1
    assert minio.files.find(folder) == [f"bucket/out {curl}/é +"]


def test_patterns(minio, tmp_path):
    names = ["1 +/é.nc", "2%20/a.nc", "2%20/deep/[b].nc", "2%20/deep/b.nc"]
    for step, name in enumerate(names):
        minio.files.pipe_file(
            f"bucket/days/{name}", write_file(tmp_path / "f", [step]).read_bytes()
        )
    cases = {"*/?.nc": names[:2], "**/*.nc": names, "*/deep/[b].nc": names[2:3]}
    for pattern, expected in cases.items():
        ncref("scan", f"s3://bucket/days/{pattern}", "-o", tmp_path / "set.json", env=minio.env)
        refs = refs_of(tmp_path / "set.json").values()
        targets = {ref[0] for ref in refs if isinstance(ref, list)}
        assert targets == {f"s3://bucket/days/{name}" for name in expected}


def test_overwriting_aborts_only_the_uploads_of_the_stores_own_arrays(minio, tmp_path):
    minio.files.mkdir("copies")
    command = "copy", write_file(tmp_path / "a.nc", [0]), "s3://copies/copy", "--overwrite"
    ncref(*command, env=minio.env)
    others = {"copy2/tas/c/0/0/0", "copy.bak/tas/c/0/0/0", "copy/2020.01", "copy/new/tas/c/0/0/0"}
    for key in others | {"copy/tas/c/0/0/0"}:
        minio.files.call_s3("create_multipart_upload", Bucket="copies", Key=key)
    ncref(*command, env=minio.env)
    left = minio.files.call_s3("list_multipart_uploads", Bucket="copies")["Uploads"]
    assert {upload["Key"] for upload in left} == others


def test_appends_to_a_set_in_a_bucket_keep_each_others_files(minio, tmp_path):
    for day in range(5):
        minio.files.put_file(write_file(tmp_path / "day.nc", [day]), f"bucket/nightly/{day}.nc")
    name = "s3://bucket/nightly/set.json.gz"

    def append(day):
        source = f"s3://bucket/nightly/{day}.nc"
        options = "--append", "--allow-gaps", "-o", name
        return ncref("scan", source, *options, env=minio.env, check=False)

    days, done = list(range(5)), []
    while days:
        with ThreadPoolExecutor(len(days)) as pool:
            results = dict(zip(days, pool.map(append, days), strict=True))
        days = [day for day, result in results.items() if result.returncode != 0]
        assert all("written meanwhile" in results[day].stderr for day in days), results
        assert len(days) < len(results)
        done = sorted(done + [day for day in results if day not in days])
        found = read_one(name, env=minio.env)
        assert found["time"].values.tolist() == done
        assert found["tas"].values.tolist() == field(done).tolist()
    assert len(minio.files.ls("bucket/nightly")) == 6

"""How an append replaces its set: in a bucket, and after a run that was killed."""

import os
import resource
import subprocess
from functools import partial

import pytest
from numpy.testing import assert_array_equal

from support.archive import field, write_file
from support.commands import ncref
from support.object_store import ObjectStore
from support.paths import NCREF
from support.reading import read_one
from support.server import etag_of


@pytest.fixture
def bucket(tmp_path):
    (tmp_path / "bucket").mkdir()
    with ObjectStore(tmp_path) as store:
        store.paths = [write_file(tmp_path / f"bucket/{i}.nc", [i]) for i in range(3)]
        store.scan = partial(ncref, "scan", "--append", env=store.gcs_env)
        yield store


def times_in(bucket, name="gs://bucket/set.json"):
    found = read_one(name, env=bucket.gcs_env)
    assert_array_equal(found["tas"].values, field(found["time"].values))
    return found["time"].values.tolist()


@pytest.mark.parametrize("exists", [False, True])
def test_of_two_appends_to_a_bucket_the_slower_fails(bucket, exists):
    output = "-o", "gs://bucket/set.json"
    if exists:
        bucket.scan("gs://bucket/0.nc", *output)

    def overtake(request, _):
        if request.method == "PUT" and request.path.endswith("set.json"):
            bucket.before = None
            bucket.scan("gs://bucket/[01].nc", *output)

    bucket.before = overtake
    result = bucket.scan("gs://bucket/2.nc", "--allow-gaps", *output, check=False)
    assert result.returncode == 1 and "written meanwhile" in result.stderr
    assert times_in(bucket) == [0, 1]
    bucket.scan("gs://bucket/2.nc", *output)
    assert times_in(bucket) == [0, 1, 2]
    assert sorted(os.listdir(bucket.root / "bucket")) == ["0.nc", "1.nc", "2.nc", "set.json"]


def test_an_append_whose_reply_is_lost_has_succeeded(bucket):
    def lose(request, reply):
        if request.method == "PUT" and request.path.endswith("set.json"):
            bucket.hook, reply.reset = None, True

    bucket.hook = lose
    bucket.scan("gs://bucket/0.nc", "-o", "gs://bucket/set.json")
    assert 412 in [each.status for each in bucket.requests if each.path.endswith("set.json")]
    assert times_in(bucket) == [0]


def test_an_append_that_meets_a_passing_conflict_is_sent_again(bucket):
    def conflict(request, reply):
        if request.method == "PUT" and request.path.endswith("set.json"):
            bucket.before = None
            reply.replace(409, b"<Error><Code>ConditionalRequestConflict</Code></Error>")

    bucket.before = conflict
    bucket.scan("gs://bucket/0.nc", "-o", "gs://bucket/set.json")
    assert bucket.before is None and times_in(bucket) == [0]


def s3_env(bucket):
    keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
    return keys | {"AWS_ENDPOINT_URL": bucket.origin}


def test_an_append_sends_its_condition_where_reads_ignore_etags(bucket):
    (bucket.root / ".ncrc").write_text(f"[{bucket.origin}]NCREF.ETAGS=ignore\n")
    env = s3_env(bucket) | {"HOME": bucket.root, "NCRCENV_IGNORE": None}
    ncref("scan", "s3://bucket/0.nc", "-o", "s3://bucket/set.json", env=env)
    etag = etag_of((bucket.root / "bucket/set.json").stat())

    def heed_conditions(request, reply):
        if request.headers.get("if-match", etag) != etag:
            reply.replace(412)

    bucket.before = heed_conditions
    bucket.scan("s3://bucket/1.nc", "-o", "s3://bucket/set.json", env=env)
    assert etag in [each.headers.get("if-match") for each in bucket.requests]
    assert read_one("s3://bucket/set.json", env=env)["time"].values.tolist() == [0, 1]


def test_a_server_that_ignores_conditions_is_refused(bucket):
    env = s3_env(bucket)
    ncref("scan", "s3://bucket/0.nc", "-o", "s3://bucket/set.json", env=env)
    before = (bucket.root / "bucket/set.json").read_bytes()
    for name in "set.json", "new.json":
        output = "-o", f"s3://bucket/{name}"
        result = bucket.scan("s3://bucket/1.nc", *output, env=env, check=False)
        assert result.returncode == 1 and "ignores conditional writes" in result.stderr
    assert (bucket.root / "bucket/set.json").read_bytes() == before
    assert sorted(os.listdir(bucket.root / "bucket")) == ["0.nc", "1.nc", "2.nc", "set.json"]


def test_local_files_are_published_in_a_bucket(bucket):
    output = "-o", "gs://bucket/set.json.zst"
    assert "--remap" in bucket.scan(bucket.paths[0], *output, check=False).stderr
    bucket.scan(bucket.paths[0], "--remap", f"{bucket.root}/=gs://", *output)
    bucket.scan(*bucket.paths, *output)
    assert times_in(bucket, output[1]) == [0, 1, 2]


def test_an_uploaded_set_stays_relative(bucket):
    ncref("scan", bucket.paths[0], "--relative", "-o", bucket.root / "bucket/set.json")
    bucket.scan("gs://bucket/*.nc", "-o", "gs://bucket/set.json")
    assert times_in(bucket, bucket.root / "bucket/set.json") == [0, 1, 2]
    assert "gs:" not in (bucket.root / "bucket/set.json").read_text()


def test_a_set_in_a_bucket_cannot_have_local_files_read(bucket):
    ncref("scan", *bucket.paths[:2], "-o", bucket.root / "bucket/set.json")
    result = bucket.scan("gs://bucket/2.nc", "--prune", "-o", "gs://bucket/set.json", check=False)
    assert result.returncode == 1 and "cannot name a local file" in result.stderr


@pytest.mark.parametrize(("name", "words"), [("1.nc", "not replaced"), ("set.parq", "as JSON")])
def test_what_a_set_cannot_replace_in_a_bucket(bucket, name, words):
    before = bucket.paths[1].read_bytes()
    result = bucket.scan("gs://bucket/0.nc", "-o", f"gs://bucket/{name}", check=False)
    assert result.returncode == 1 and words in result.stderr
    assert bucket.paths[1].read_bytes() == before


def drafts(folder):
    return sorted(folder.glob(".ncref-*"))


def killed_append(folder, name, *sources):
    """The limit on a file's size ends it with a signal, in the middle of its draft."""
    subprocess.run(
        [NCREF, "scan", "--append", *sources, "-o", folder / name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        capture_output=True,
        check=False,
    )
    [draft] = drafts(folder)
    return draft


@pytest.mark.parametrize("name", ["set.json", "set.parq"])
def test_the_draft_of_a_killed_run_is_removed(tmp_path, name):
    paths = [write_file(tmp_path / f"{i}.nc", [i], file_format="NETCDF3_CLASSIC") for i in range(2)]
    ncref("scan", paths[0], "-o", tmp_path / name)
    draft = killed_append(tmp_path, name, *paths)
    assert read_one(tmp_path / name)["time"].values.tolist() == [0]

    # The last two parts of the name tell the machine and the process.
    alive = draft.with_name(f"{draft.name[:-8]}{os.getpid():08x}")
    far, old = (draft.with_name(f"{draft.name[:-17]}0000000{i}{draft.name[-9:]}") for i in (1, 2))
    for each in alive, far, old:
        each.touch()
    os.utime(old, (1, 1))
    ncref("scan", "--append", *paths, "-o", tmp_path / name)
    assert drafts(tmp_path) == sorted([alive, far]) and not list(tmp_path.glob("*.lock"))
    assert_array_equal(read_one(tmp_path / name)["tas"].values, field([0, 1]))


def test_a_set_that_a_killed_run_had_moved_aside_comes_back(tmp_path):
    paths = [write_file(tmp_path / f"{i}.nc", [i], file_format="NETCDF3_CLASSIC") for i in range(2)]
    ncref("scan", paths[0], "-o", tmp_path / "set.parq")
    (tmp_path / "set.parq").rename(f"{killed_append(tmp_path, 'set.parq', paths[1])}-old")
    ncref("scan", paths[0], "-o", tmp_path / "other.json")
    ncref("scan", "--append", paths[1], "-o", tmp_path / "set.parq")
    assert_array_equal(read_one(tmp_path / "set.parq")["tas"].values, field([0, 1]))
    assert drafts(tmp_path) == []

"""Writing, listing and deleting, in a folder and on the mock of GCS."""

import random

import pytest

from support import faults, remote
from support.object_store import ObjectStore

pytestmark = pytest.mark.threads

KEYS = ["a", "b/c d+é", "b/e/<&>", "f%20=?#"]
SMALL = bytes(range(200))
UPLOAD_FAULTS = {name: faults.PASSING[name] for name in ("500", "503", "429", "reset")}


@pytest.fixture
def store(tmp_path):
    (tmp_path / "bucket").mkdir()
    (tmp_path / "small").write_bytes(SMALL)
    with ObjectStore(tmp_path, token="token", page_size=2) as running:
        yield running


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Three parts."""
    path = tmp_path_factory.mktemp("large") / "large"
    path.write_bytes(random.Random(0).randbytes(17 << 20))
    return path


@pytest.fixture(params=["local", "gs", "s3"])
def folder(request, store):
    """A folder's location, and the variables that it needs. Its files are in bucket/out."""
    if request.param == "s3":
        store.token = None
    location = f"{request.param}://bucket/out".replace("local:/", str(store.root))
    return location, store.gcs_env | {"AWS_ENDPOINT_URL": store.origin}


def stored(store):
    root = store.root / "bucket/out"
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def test_put_list_and_delete(store, folder):
    location, env = folder
    store.before = faults.AtRandom(UPLOAD_FAULTS)
    assert remote.listing("descendants", location, env=env) == {}
    remote.io("put", location, store.root / "small", *KEYS, env=env)
    (store.root / "bucket/outer").write_bytes(b"not below the folder")
    assert stored(store) == dict.fromkeys(KEYS, SMALL)
    assert remote.listing("descendants", location, env=env) == dict.fromkeys(KEYS, 200)
    assert remote.listing("children", location, env=env) == {"a": 200, "b/": 0, KEYS[3]: 200}
    remote.io("delete", location, "never there", *KEYS[1:], env=env)
    assert remote.listing("children", location, env=env) == {"a": 200}


def test_stream_appears_whole_or_not_at_all(store, folder, large):
    location, env = folder
    remote.io("stream", f"{location}/x", store.root / "small", env=env)
    remote.io("abandon", f"{location}/x", large, env=env)
    assert stored(store) == {"x": SMALL}
    store.before = faults.AtRandom(UPLOAD_FAULTS, share=0.3)
    remote.io("stream", f"{location}/x", large, env=env)
    assert stored(store) == {"x": large.read_bytes()}
    assert store.uploads == {}


def test_damaged_upload_is_refused_and_sent_again(store, folder, large):
    location, env = folder
    damaged = set()

    def damage_once(request, reply):
        key = (request.target, "Content-MD5" in request.headers)
        if request.method == "PUT" and key not in damaged:
            damaged.add(key)
            request.body = request.body[::-1]

    store.before = damage_once
    remote.io("put", location, store.root / "small", "a", env=env)
    remote.io("stream", f"{location}/b", large, env=env)
    assert stored(store) == {"a": SMALL, "b": large.read_bytes()}


def is_completion(request):
    return request.method == "POST" and "uploadId" in request.target


def test_completion_that_fails_with_status_200_or_loses_its_reply(store, large):
    def completions():
        return sum(map(is_completion, store.requests))

    def fail_first(request, reply):
        if is_completion(request) and completions() == 1:
            reply.replace(200, b"  \n<Error><Code>InternalError</Code></Error>")

    def lose_second(request, reply):
        reply.reset = is_completion(request) and completions() == 2

    store.before, store.hook = fail_first, lose_second
    remote.io("stream", "gs://bucket/out/x", large, env=store.gcs_env)
    assert completions() == 3
    assert stored(store) == {"x": large.read_bytes()}


def test_failed_part_aborts_the_upload(store, large):
    def refuse_second_part(request, reply):
        if "partNumber=2" in request.target:
            faults.refuse(403, "AccessDenied")(request, reply)

    store.before = refuse_second_part
    message = remote.io_failure("stream", "gs://bucket/out/x", large, env=store.gcs_env)
    assert "gs://bucket/out/x: cannot upload a part: HTTP 403" in message
    assert store.uploads == stored(store) == {}


def test_refusals(store):
    small, env = store.root / "small", store.gcs_env
    assert "NoSuchBucket" in remote.io_failure("children", "gs://other", env=env)
    assert "NoSuchBucket" in remote.io_failure("delete", "gs://other", "a", env=env)
    assert "names a folder" in remote.io_failure("stream", "gs://bucket", small, env=env)
    assert "writes to local paths" in remote.io_failure("put", store.url("bucket"), small, "a")
    assert "Not a directory" in remote.io_failure("put", small, small, "a/b")
    assert "leads out" in remote.io_failure("delete", store.root / "bucket", "../small")


def test_links_to_folders_are_not_entered(store):
    (store.root / "bucket/link").symlink_to(store.root)
    assert remote.listing("descendants", store.root / "bucket") == {"link": 0}

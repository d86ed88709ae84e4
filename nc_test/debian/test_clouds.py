"""S3's credentials and regions, GCS and Azure, on mocks."""

import json
import sys

import pytest

from support import faults, remote
from support.object_store import ObjectStore
from support.server import Server

pytestmark = pytest.mark.threads

KEY = "année=2020/a b+c%20d?#.bin"
SECRET = "se+cr/et"


@pytest.fixture
def store(tmp_path):
    with ObjectStore(tmp_path, keys={"ID": SECRET}) as running:
        yield running


def make_set(store, prefix):
    return remote.make_set(store.root, f"{prefix}/{KEY}", f"bucket/{KEY}")


def s3_env(store, **more):
    return {"AWS_ENDPOINT_URL": store.origin, "HOME": store.root, **more}


def signed_env(store, **more):
    return s3_env(store, **{"AWS_ACCESS_KEY_ID": "ID", "AWS_SECRET_ACCESS_KEY": SECRET, **more})


def write_aws_file(store, name, text):
    (store.root / ".aws").mkdir(exist_ok=True)
    (store.root / ".aws" / name).write_text(text)


def values_of(store, header):
    return {request.headers.get(header) for request in store.requests}


def test_s3_is_anonymous_without_set_up(store):
    path = make_set(store, "s3://bucket")
    assert "no keys were sent" in remote.failure(path, s3_env(store))
    store.keys = None
    remote.read(path, env=s3_env(store))
    assert values_of(store, "Authorization") == {None}


def test_s3_path_without_a_scheme_is_remapped(store):
    remote.read(make_set(store, "bucket"), env=signed_env(store), REMAP="=s3://")


def test_s3_profiles(store):
    path = make_set(store, "s3://bucket")
    keys = f"aws_access_key_id = ID\r\nAWS_SECRET_ACCESS_KEY={SECRET}\r\naws_session_token = T\r\n"
    write_aws_file(store, "credentials", f"\ufeff[work]\r\n; mine\r\n{keys}")
    write_aws_file(store, "config", "[profile work]\nregion = eu-west-3\n")
    remote.read(path, env=s3_env(store, AWS_PROFILE="work"))
    assert values_of(store, "x-amz-security-token") == {"T"}
    assert "/eu-west-3/s3/" in store.requests[0].headers["Authorization"]

    assert '"play" is in neither' in remote.failure(path, s3_env(store, AWS_PROFILE="play"))
    env = signed_env(store, AWS_ACCESS_KEY_ID="OTHER")
    assert len(remote.io("start", f"s3://bucket/{KEY}#aws.profile=work", 9, env=env)) == 9
    (store.root / ".ncrc").write_text("[s3://bucket]AWS.PROFILE=work")
    remote.read(path, env=env)


def test_s3_requester_pays_only_when_asked(store):
    path = make_set(store, "s3://bucket")
    remote.read(path, env=signed_env(store))
    assert values_of(store, "x-amz-request-payer") == {None}
    remote.read(path, env=signed_env(store, AWS_REQUEST_PAYER="requester"))
    assert store.requests[-1].headers["x-amz-request-payer"] == "requester"


def test_s3_region_is_discovered_once(store):
    def insist_on_region(request, reply):
        if "/af-south-1/" not in request.headers["Authorization"]:
            reply.replace(301, headers={"x-amz-bucket-region": "af-south-1"})

    store.before = insist_on_region
    rows = [("v", 0), ("v", 4)]
    remote.read(make_set(store, "s3://bucket"), rows, signed_env(store), READAHEAD="off")
    assert [request.status for request in store.requests] == [301, 206, 206]


@pytest.mark.parametrize(
    ("constraint", "region"),
    [("af-south-1", "af-south-1"), ("unspecified", "us-east-1"), ("EU", "eu-west-1")],
)
def test_s3_region_is_discovered_from_a_location_constraint(store, constraint, region):
    refusal = (
        "<Error><Code>IllegalLocationConstraintException</Code>"
        f"<Message>The {constraint} location constraint is incompatible for the region specific "
        "endpoint this request was sent to.</Message></Error>"
    )

    def insist_on_region(request, reply):
        if f"/{region}/" not in request.headers["Authorization"]:
            reply.replace(400, refusal.encode())

    store.before = insist_on_region
    remote.read(make_set(store, "s3://bucket"), env=signed_env(store, AWS_REGION="ap-east-1"))
    assert store.requests[0].status == 400


@pytest.mark.parametrize(
    ("status", "code", "head_status"),
    [
        (301, "PermanentRedirect", 301),
        (307, "", 200),
        (400, "IllegalLocationConstraintException", 403),
    ],
)
def test_s3_bucket_is_asked_for_a_region_that_the_refusal_lacks(store, status, code, head_status):
    told = {"x-amz-bucket-region": "af-south-1"}

    def insist_on_region(request, reply):
        if request.method == "HEAD":
            reply.replace(head_status, b"a length, and no body", told)
        elif "/af-south-1/" not in request.headers["Authorization"]:
            faults.refuse(status, code)(request, reply)

    store.before = insist_on_region
    content = bytes(range(256))
    (store.root / "bucket").mkdir()
    (store.root / "bucket/a").write_bytes(content)
    assert remote.io("burst", "s3://bucket/a", 16, env=signed_env(store)) == content
    assert [request.path for request in store.requests if request.method == "HEAD"] == ["/bucket"]
    remote.io("put", "s3://bucket", store.root / "bucket/a", "b", env=signed_env(store))
    assert (store.root / "bucket/b").read_bytes() == content

    told.clear()
    assert f"HTTP {status}" in remote.io_failure("whole", "s3://bucket/a", 9, env=signed_env(store))


@pytest.mark.parametrize("code", ["InvalidAccessKeyId", "AccessDenied"])
def test_s3_bad_keys_are_named_but_do_not_hide_public_data(store, code):
    path = make_set(store, "s3://bucket")
    env = signed_env(store, AWS_SECRET_ACCESS_KEY="wrong")
    assert "SignatureDoesNotMatch" in remote.failure(path, env)

    def refuse_keys(request, reply):
        if request.headers["Authorization"]:
            faults.refuse(403, code)(request, reply)

    store.keys, store.before = None, refuse_keys
    remote.read(path, env=env)


def use_process(store, script):
    (store.root / "keys.py").write_text(script)
    command = f"{sys.executable} -S '{store.root}/keys.py'"
    write_aws_file(store, "config", f"[default]\ncredential_process = {command}\n")


@pytest.mark.parametrize("expiration", ["2001-01-01T00:00:00Z", "2999-01-01T00:00:00.5+01:00"])
def test_credential_process_runs_again_when_keys_expire(store, expiration):
    keys = {"Version": 1, "AccessKeyId": "ID", "SecretAccessKey": SECRET, "Expiration": expiration}
    use_process(
        store,
        f"runs = open('{store.root}/runs', 'a'); runs.write('x')\n"
        f"print('{json.dumps(keys | {'SessionToken': '%d'})}' % runs.tell())",
    )
    is_past = expiration < "2020"

    def expire_first_token(request, reply):
        if not is_past and request.number > 0 and request.headers["x-amz-security-token"] == "1":
            faults.refuse(400, "ExpiredToken")(request, reply)

    store.before = expire_first_token
    rows = [("v", 0), ("v", 4), ("v", 2)]
    remote.read(make_set(store, "s3://bucket"), rows, s3_env(store), READAHEAD="off")
    tokens = [request.headers["x-amz-security-token"] for request in store.requests]
    assert tokens == (["1", "2", "3"] if is_past else ["1", "1", "2", "2"])


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("raise SystemExit(3)", "failed with status 3"),
        (f"print('{SECRET}')", "did not print JSON"),
        (
            f"print('{json.dumps({'AccessKeyId': 'ID', 'SecretAccessKey': SECRET})}')",
            "Version is not 1",
        ),
    ],
)
def test_credential_process_fails(store, script, cause):
    use_process(store, script)
    message = remote.failure(make_set(store, "s3://bucket"), s3_env(store))
    assert cause in message
    assert SECRET not in message


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("credential_process = sh -c 'echo >> RUNS; false'", "failed with status 1;"),
        ("aws_access_key_id = ID", "only one is set"),
    ],
)
def test_keys_that_cannot_be_had_do_not_hide_public_data(store, setting, cause):
    runs = store.root / "runs"
    runs.touch()
    write_aws_file(store, "config", f"[default]\n{setting.replace('RUNS', str(runs))}\n")
    path, env = make_set(store, "s3://bucket"), s3_env(store)
    assert cause in remote.failure(path, env)

    store.keys = None
    runs.write_text("")
    remote.read(path, [("v", 0), ("v", 4), ("v", 2)], env, READAHEAD="off")
    assert len(runs.read_text()) <= 1
    assert cause in remote.io_failure("delete", "s3://bucket", KEY, env=env)
    assert {request.method for request in store.requests} == {"GET"}


def test_a_read_whose_keys_lapse_does_not_go_on_without_them(store):
    """A server may tell a stranger that a private chunk is missing."""
    keys = {"Version": 1, "AccessKeyId": "ID", "SecretAccessKey": SECRET}
    printed = json.dumps(keys | {"Expiration": "2001-01-01T00:00:00Z"})
    once = f"test ! -e {store.root}/ran && : > {store.root}/ran && echo '{printed}'"
    write_aws_file(store, "config", f"[default]\ncredential_process = {once}\n")
    make_set(store, "s3://bucket")
    (store.root / "bucket/other").touch()
    store.keys, store.page_size = None, 1
    assert "status 1;" in remote.io_failure("children", "s3://bucket", env=s3_env(store))
    assert len(store.requests) == 1


@pytest.mark.parametrize("source", ["credentials", "process", "config"])
def test_s3_keys_come_whole_from_the_first_source(store, source):
    good = f"aws_access_key_id = ID\naws_secret_access_key = {SECRET}\n"
    stale = "aws_access_key_id = OLD\naws_secret_access_key = old\naws_session_token = old\n"
    printed = json.dumps({"Version": 1, "AccessKeyId": "ID", "SecretAccessKey": SECRET})
    config = {
        "credentials": f"{stale}credential_process = false\n",
        "process": f"{stale}credential_process = echo '{printed}'\n",
        "config": good,
    }
    write_aws_file(store, "config", f"[default]\n{config[source]}")
    if source == "credentials":
        write_aws_file(store, "credentials", f"[default]\n{good}")
    remote.read(make_set(store, "s3://bucket"), env=s3_env(store))
    assert values_of(store, "x-amz-security-token") == {None}


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_credentials_do_not_follow_a_redirect_or_reach_the_log(store, scheme):
    env = signed_env(store, AWS_SESSION_TOKEN=SECRET) | {
        "STORAGE_EMULATOR_HOST": store.origin,
        "GCS_OAUTH_TOKEN": SECRET,
        "AZURE_STORAGE_ENDPOINT": store.origin,
        "AZURE_STORAGE_SAS_TOKEN": f"sig={SECRET}",
    }
    with Server(store.root) as other:
        moved = other.url(f"bucket/{KEY}")
        store.before = faults.refuse(307, Location=moved)
        log = remote.read(make_set(store, f"{scheme}://bucket"), env=env, LOG="debug").stderr

    def carries_secret(request):
        return SECRET in request.target + str(request.headers)

    assert all(map(carries_secret, store.requests))
    assert not any(map(carries_secret, other.requests))
    assert values_of(other, "Authorization") == {None}
    assert "status 307" in log
    assert SECRET not in log


def test_gcs(store):
    store.token = "token"
    path = make_set(store, "gs://bucket")
    anonymous = {"STORAGE_EMULATOR_HOST": store.origin.removeprefix("http://")}
    assert "GCS_OAUTH_TOKEN" in remote.failure(path, anonymous)
    remote.read(path, env=store.gcs_env)
    remote.read(path, env=anonymous | {"GS_ACCESS_KEY_ID": "ID", "GS_SECRET_ACCESS_KEY": SECRET})
    store.token = store.keys = None
    remote.read(path, env=anonymous)


@pytest.mark.parametrize(
    "prefix",
    [
        "az://bucket",
        "abfs://bucket@account.dfs.core.windows.net",
        "abfs://account.dfs.core.windows.net/bucket",
    ],
)
def test_azure(store, prefix):
    def be_azure(request, reply):
        if not request.target.endswith("sv=1&sig=a%2Bb"):
            faults.refuse(404, "ResourceNotFound")(request, reply)
        elif "=-" in request.headers.get("Range", "") or not request.headers["x-ms-version"]:
            faults.refuse(400, "InvalidHeaderValue")(request, reply)

    store.keys, store.before, store.page_size = None, be_azure, 1
    path = make_set(store, prefix)
    env = {"AZURE_STORAGE_ENDPOINT": store.origin, "AZURE_STORAGE_ACCOUNT_NAME": "account"}
    assert "AZURE_STORAGE_SAS_TOKEN" in remote.io_failure("whole", f"{prefix}/{KEY}", 9, env=env)
    (store.root / "bucket/z").write_bytes(b"12345")
    assert remote.io("suffix", f"{prefix}/z?sv=1&sig=a%2Bb", 2, env=env) == b"45"
    env["AZURE_STORAGE_SAS_TOKEN"] = "?sv=1&sig=a%2Bb"
    remote.read(path, env=env)
    assert remote.listing("children", prefix, env=env) == {"année=2020/": 0, "z": 5}


def test_azure_directories_are_not_files(store):
    """An account with a hierarchical namespace lists each directory as an empty blob."""
    blobs = [("a", 0, "directory"), ("a/empty", 0, "file"), ("a/b", 0, "directory")]
    entries = "".join(
        f"<Blob><Name>{name}</Name><Properties><ResourceType>{kind}</ResourceType>"
        f"<Content-Length>{size}</Content-Length></Properties></Blob>"
        for name, size, kind in [*blobs, ("a/b/0", 7, "file")]
    )
    page = f"\ufeff<EnumerationResults><Blobs>{entries}</Blobs><NextMarker/></EnumerationResults>"
    store.before = lambda request, reply: reply.replace(200, body=page.encode())
    env = {"AZURE_STORAGE_ENDPOINT": store.origin}
    assert remote.listing("descendants", "az://bucket", env=env) == {"a/empty": 0, "a/b/0": 7}


def test_azure_names_that_xml_cannot_hold(store):
    entries = (
        '<Blob><Name Encoded="true">a%EF%BF%BF+%25</Name></Blob>'
        '<BlobPrefix><Name Encoded="true">b%EF%BF%BE%2F</Name></BlobPrefix>'
        '<Blob><Name>c%20</Name></Blob><Blob><Name Encoded="false">d%20</Name></Blob>'
    )
    page = f"<EnumerationResults><Blobs>{entries}</Blobs><NextMarker/></EnumerationResults>"
    store.before = lambda request, reply: reply.replace(200, body=page.encode())
    names = remote.listing("children", "az://bucket", env={"AZURE_STORAGE_ENDPOINT": store.origin})
    assert list(names) == ["a\uffff+%", "b\ufffe/", "c%20", "d%20"]


def test_azure_connection_string(store):
    path = make_set(store, "az://bucket")
    text = f"DefaultEndpointsProtocol=http;BlobEndpoint={store.origin};"
    message = remote.failure(
        path, {"AZURE_STORAGE_CONNECTION_STRING": f"{text}AccountKey={SECRET}"}
    )
    assert "does not sign with an account key" in message
    store.keys = None
    remote.read(path, env={"AZURE_STORAGE_CONNECTION_STRING": f"{text}SharedAccessSignature=sig=1"})
    assert store.requests[-1].target.endswith("?sig=1")

"""Logins that renew themselves, on mocks that stand in for every host."""

import base64
import json
import threading
import time
from types import SimpleNamespace

import pytest

from support import faults, remote
from support.clouds import SECRET, USER_SECRET, make_cloud_authority, running_clouds
from support.commands import ncref, run, wait_until, with_driver
from support.environment import preloading

pytestmark = pytest.mark.threads

ROLE = "arn:aws:iam::123456789012:role/reader"
NASA_BUCKET = "podaac-ops-cumulus-protected"
AZURE = "https://account.blob.core.windows.net"
USER_KEYS = {"AWS_ACCESS_KEY_ID": "USER", "AWS_SECRET_ACCESS_KEY": USER_SECRET}
CONTENT = bytes(range(256)) * 2
ROWS = [("v", row) for row in (0, 4, 2, 5)]


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return make_cloud_authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def clouds(tmp_path, authority):
    for bucket in ("bucket", NASA_BUCKET):
        write(tmp_path / bucket / "a", CONTENT)
    with running_clouds(tmp_path, authority) as running:
        yield running


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def web_identity(clouds):
    token = write(clouds.root / "token", f"{USER_SECRET}1\n")
    return {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": token}


def role(clouds, source="source_profile = user"):
    keys = f"aws_access_key_id = USER\naws_secret_access_key = {USER_SECRET}\n"
    write(clouds.root / ".aws/credentials", f"[user]\n{keys}")
    write(clouds.root / ".aws/config", f"[default]\nrole_arn = {ROLE}\n{source}\n")
    return {}


def google_user(clouds, **more):
    members = {"client_id": "id", "client_secret": SECRET, "refresh_token": USER_SECRET}
    path = clouds.root / ".config/gcloud/application_default_credentials.json"
    write(path, json.dumps({"type": "authorized_user"} | members | more))
    return {}


def earthdata_password(clouds):
    write(clouds.root / ".netrc", f"machine urs.earthdata.nasa.gov login ann password {SECRET}")
    return {}


# Each login's bucket, and what sets it up and returns its variables.
LOGINS = {
    "web identity": ("s3://bucket", web_identity),
    "role": ("s3://bucket", role),
    "container": ("s3://bucket", lambda clouds: clouds.container_env),
    "ec2": ("s3://bucket", lambda clouds: clouds.ec2_env),
    "role from ec2": (
        "s3://bucket",
        lambda clouds: role(clouds, "credential_source = Ec2InstanceMetadata") | clouds.ec2_env,
    ),
    "google user": ("gs://bucket", google_user),
    "gce": ("gs://bucket", lambda clouds: clouds.gce_env),
    "earthdata token": (f"s3://{NASA_BUCKET}", lambda clouds: {"EARTHDATA_TOKEN": SECRET}),
    "earthdata password": (f"s3://{NASA_BUCKET}", earthdata_password),
    "planetary": (f"{AZURE}/bucket", lambda clouds: {"PC_SDK_SUBSCRIPTION_KEY": SECRET}),
}
INSTANCES = ["ec2", "role from ec2", "gce"]
WRITERS = ["web identity", "role", "container", "ec2", "google user", "gce"]
AFTER_A_DENIAL = [name for name in LOGINS if name not in ("web identity", "role", "container")]


def log_in(clouds, name):
    """`steps` is how many credentials one login takes."""
    bucket, set_up = LOGINS[name]
    folder = bucket.rpartition("/")[2]
    return SimpleNamespace(
        bucket=bucket,
        object=f"{bucket}/a",
        set=remote.make_set(clouds.root, f"{bucket}/data.bin", f"{folder}/data.bin"),
        env=clouds.env | set_up(clouds) | {"NCREF_INSTANCE_BUCKETS": "other, bucket"},
        steps=2 if name == "role from ec2" else 1,
    )


def credentials_used(clouds):
    return [request.credentials for request in clouds.reads if request.status < 300]


@pytest.mark.parametrize("name", LOGINS)
def test_a_burst_shares_one_login_and_one_renewal(clouds, name):
    login = log_in(clouds, name)
    first = threading.Lock()

    def expire_midway(request, reply):
        if len(credentials_used(clouds)) >= 8 and first.acquire(blocking=False):
            clouds.expire()

    clouds.hook = expire_midway
    env = login.env | {"NCREF_CONNECTIONS": 4}
    assert remote.io("burst", login.object, 32, env=env) == CONTENT
    assert len(clouds.issued) == 2 * login.steps


@pytest.mark.parametrize("name", ["web identity", "google user"])
def test_credentials_are_renewed_before_they_expire_and_reads_go_on_meanwhile(clouds, name):
    login = log_in(clouds, name)
    clock = clouds.root / "clock"

    def pass_most_of_their_life(request, reply):
        if reply.status == 206:
            write(clock, bytes(clouds.life_s - 600))

    def answer_the_renewal_after_the_reads(request, reply):
        if len(clouds.issued) > 1:
            wait_until(lambda: len(credentials_used(clouds)) == len(ROWS))

    def wait_for_the_renewal(request, reply):
        if len(credentials_used(clouds)) > 1:
            wait_until(lambda: len(clouds.issued) > 1)

    clouds.hook, clouds.before = pass_most_of_their_life, wait_for_the_renewal
    clouds.issuing = answer_the_renewal_after_the_reads
    env = login.env | faults.NO_RETRIES | preloading("fast_clock.so") | {"CLOCK_FILE": clock}
    remote.read(login.set, ROWS, env, READAHEAD="off")
    assert credentials_used(clouds) == [0] * len(ROWS)
    assert len(clouds.issued) == 2


@pytest.mark.parametrize("name", WRITERS)
def test_keys_that_expire_in_mid_copy_are_renewed(clouds, name):
    login = log_in(clouds, name)
    expired = set()

    def expire_once_for_reads_and_once_for_writes(request, reply):
        if request.path.endswith(("/data.bin", "/v/c/2/0")) and reply.status < 300:
            if request.method not in expired:
                clouds.expire()
            expired.add(request.method)

    clouds.hook = expire_once_for_reads_and_once_for_writes
    copy = f"{login.bucket}/copy.zarr"
    env = login.env | {"NCREF_LOG": "debug"}
    result = ncref("copy", login.set, copy, "--chunks", "t=1", env=env)
    assert expired == {"GET", "PUT"}
    assert len(clouds.issued) == 3
    remote.read(clouds.root / "bucket/copy.zarr")
    assert "status 40" in result.stderr
    assert SECRET not in result.stdout + result.stderr


@pytest.mark.parametrize("name", LOGINS)
def test_no_secret_shows_in_a_log_or_a_message(clouds, name):
    login = log_in(clouds, name)
    env = login.env | {"NCREF_LOG": "debug", "NCREF_RETRY_SECONDS": 0}
    log = remote.read(login.set, env=env).stderr
    assert "status 200 from" in log  # of the login
    assert SECRET not in log

    def echo(status):
        def answer(request, reply):
            if reply.status == 200:
                told = f"{reply.body[:-2]} {request.body} {request.headers}"
                reply.replace(status, f"<Error><Code>{told}</Code></Error>".encode())

        return answer

    def cut_short(request, reply):
        reply.body = reply.body[:-1]

    for clouds.issuing in (echo(400), echo(403), echo(200), cut_short):
        message = remote.io_failure("whole", login.object, 999, env=env)
        assert "access denied" in message
        assert SECRET not in message

    clouds.issuing, clouds.hook = None, lambda request, reply: clouds.expire()
    clouds.metadata.hook = lambda *call: (clouds.serve_metadata(*call), clouds.expire())
    message = remote.io_failure("whole", login.object, 999, env=env)
    assert "access denied" in message
    assert SECRET not in message


@pytest.mark.parametrize("name", LOGINS)
def test_a_login_that_fails_does_not_block_public_data(clouds, name):
    login = log_in(clouds, name)
    clouds.issuing, clouds.is_public = faults.refuse(403), True
    remote.read(login.set, ROWS, login.env, READAHEAD="off")
    logins = len(clouds.requests) - len(clouds.reads) + len(clouds.metadata.requests)
    assert logins == (0 if name in AFTER_A_DENIAL else 1)


@pytest.mark.parametrize("name", ["google user", "planetary", "ec2"])
def test_public_data_goes_on_when_a_login_lapses(clouds, name):
    login = log_in(clouds, name)

    def lapse(request, reply):
        if reply.status == 206:
            clouds.issuing, clouds.is_public = faults.refuse(403), True
            clouds.expire()

    clouds.hook = lapse
    remote.read(login.set, ROWS, login.env, READAHEAD="off")
    assert credentials_used(clouds) == [0, None, None, None]


@pytest.mark.parametrize("name", ["web identity", "google user", "earthdata token"])
def test_a_forked_child_does_not_wait_for_its_parents_login(clouds, name):
    login = log_in(clouds, name)

    def keep_the_parent_waiting(request, reply):
        if len(clouds.issued) == 1:
            (clouds.root / "asked").touch()
            faults.stay_silent(request, reply)

    clouds.issuing = keep_the_parent_waiting
    env = login.env | {"NCREF_RETRY_SECONDS": 0}
    assert remote.io("fork", login.object, clouds.root / "asked", env=env) == CONTENT[:16]
    assert credentials_used(clouds) == [1]


def test_web_identity_reads_its_file_for_each_renewal(clouds):
    login = log_in(clouds, "web identity")

    def rotate(request, reply):
        if reply.status == 206 and len(clouds.issued) == 1:
            write(clouds.root / "token", f"{USER_SECRET}2")
            clouds.expire()

    clouds.hook = rotate
    env = login.env | {"AWS_ROLE_SESSION_NAME": "me & you"}
    remote.read(login.set, ROWS, env, READAHEAD="off")
    tokens = [issued.form.pop("WebIdentityToken") for issued in clouds.issued]
    assert tokens == [f"{USER_SECRET}1", f"{USER_SECRET}2"]
    assert clouds.issued[0].form == {
        "Action": "AssumeRoleWithWebIdentity",
        "Version": "2011-06-15",
        "RoleArn": ROLE,
        "RoleSessionName": "me & you",
    }
    assert clouds.issued[0].request.headers["Host"] == "sts.us-east-1.amazonaws.com"
    assert clouds.issued[0].request.headers["Authorization"] is None


def test_sts_is_tried_again_and_its_refusal_is_named(clouds):
    login = log_in(clouds, "web identity")

    def refuse(code, count):
        body = f"<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>".encode()
        return lambda request, reply: reply.replace(400, body) if request.number < count else None

    clouds.issuing = refuse("IDPCommunicationError", 2)
    remote.read(login.set, env=login.env)
    clouds.issuing = refuse("InvalidIdentityToken", 999)
    for command in (["whole", login.object, 999], ["delete", login.bucket, "a"]):
        message = remote.io_failure(*command, env=login.env)
        assert ROLE in message
        assert "InvalidIdentityToken" in message
    (clouds.root / "token").unlink()
    assert "token file is empty or cannot be read" in remote.failure(login.set, login.env)


def test_container_token_file_and_plain_http(clouds):
    login = log_in(clouds, "container")
    env = login.env | {
        "AWS_CONTAINER_AUTHORIZATION_TOKEN": "outranked",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": write(clouds.root / "token", SECRET),
    }
    clouds.issuing = faults.at_first(2, faults.refuse(500))
    remote.read(login.set, env=env)

    clouds.metadata.requests.clear()
    uri = env["AWS_CONTAINER_CREDENTIALS_FULL_URI"]
    env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = uri.replace(
        "127.0.0.1", "127.1"
    )  # not known as ours
    assert "must be https" in remote.failure(login.set, env)
    assert clouds.metadata.requests == []


def test_ec2_uses_a_session_where_there_is_one(clouds):
    login = log_in(clouds, "ec2")
    remote.read(login.set, env=login.env)
    requests = clouds.metadata.requests
    sessions = [request.headers["x-aws-ec2-metadata-token"] for request in requests]
    assert sessions == [None, f"{SECRET}-session", f"{SECRET}-session"]
    assert len({request.connection for request in requests}) == 3  # none is left for a set to use

    clouds.issuing = lambda request, reply: reply.replace(405) if request.method == "PUT" else None
    remote.read(login.set, env=login.env)
    assert "HTTP 405" in remote.failure(
        login.set, login.env | {"AWS_EC2_METADATA_V1_DISABLED": "true"}
    )


@pytest.mark.parametrize("name", INSTANCES)
def test_an_instance_is_asked_after_a_denial_or_before_a_write(clouds, name):
    login = log_in(clouds, name)
    env = login.env | {"NCREF_INSTANCE_BUCKETS": None}
    clouds.is_public = True
    assert remote.io("whole", login.object, 999, env=env) == CONTENT
    assert remote.io("whole", f"{login.bucket}/none", 999, env=env) == b"absent"
    assert clouds.metadata.requests == []

    clouds.is_public = False
    clouds.reads.clear()
    remote.io("put", login.bucket, clouds.root / "bucket/a", "b", env=env)
    assert remote.io("whole", f"{login.bucket}/b", 999, env=env) == CONTENT
    seen = [(request.method, request.status) for request in clouds.reads]
    assert list(dict.fromkeys(seen)) == [("PUT", 200), ("GET", 403), ("GET", 200)]


@pytest.mark.parametrize("name", INSTANCES)
@pytest.mark.parametrize("reason", ["switched off", "another endpoint", "a set names the bucket"])
def test_an_instance_is_not_asked(clouds, name, reason):
    login = log_in(clouds, name)
    switch = "NO_GCE_CHECK" if name == "gce" else "AWS_EC2_METADATA_DISABLED"
    endpoint = "STORAGE_EMULATOR_HOST" if name == "gce" else "AWS_ENDPOINT_URL_S3"
    env = (
        login.env
        | {
            "switched off": {switch: "True"},
            "another endpoint": {endpoint: "https://store.example.org"},
            "a set names the bucket": {"NCREF_INSTANCE_BUCKETS": "buck,bucket2"},
        }[reason]
    )
    message = remote.failure(login.set, env)
    assert "access denied" in message
    assert ("NCREF_INSTANCE_BUCKETS" in message) == (reason == "a set names the bucket")
    if reason != "a set names the bucket":
        remote.io_failure("delete", login.bucket, "a", env=env)
    assert clouds.metadata.requests == []


def test_an_instance_serves_the_bucket_of_a_typed_set_unless_signing_is_off(clouds):
    login = log_in(clouds, "ec2")
    login.set.rename(clouds.root / "bucket/set.json")
    env = login.env | {"NCREF_INSTANCE_BUCKETS": None}
    dump = ("ncdump", "s3://bucket/set.json")
    assert with_driver(*dump, env=env | {"AWS_NO_SIGN_REQUEST": "yes"}, check=False).returncode
    assert clouds.metadata.requests == []
    with_driver(*dump, env=env | {"AWS_ENDPOINT_URL": "https://s3.us-east-1.amazonaws.com"})
    assert clouds.reads[-1].path == "/bucket/data.bin"


def test_google_user(clouds):
    login = log_in(clouds, "google user")
    remote.read(login.set, env=login.env | clouds.gce_env)
    assert [issued.form for issued in clouds.issued] == [
        {
            "grant_type": "refresh_token",
            "client_id": "id",
            "client_secret": SECRET,
            "refresh_token": USER_SECRET,
        }
    ]
    clouds.issuing = faults.refuse(400)
    assert "application-default login" in remote.failure(login.set, login.env)
    google_user(clouds, type="external_account")
    assert "authorized_user or service_account" in remote.failure(login.set, login.env)
    env = login.env | {"GOOGLE_APPLICATION_CREDENTIALS": json.dumps({"private_key": SECRET})}
    message = remote.failure(login.set, env)
    assert "names no file" in message
    assert SECRET not in message


def test_google_service_account_signs_its_own_token(clouds):
    key, signed, signature = (clouds.root / name for name in ("key", "signed", "signature"))
    run("openssl", "genpkey", "-algorithm", "RSA", "-out", key)
    account = {"type": "service_account", "client_email": 'a"b@example.org', "private_key_id": "7"}
    file = write(
        clouds.root / "account.json", json.dumps(account | {"private_key": key.read_text()})
    )
    tokens = []
    clouds.accepts_token = lambda token: not tokens.append(token)
    env = clouds.env | {"GOOGLE_APPLICATION_CREDENTIALS": file}
    assert remote.io("whole", "gs://bucket/a", 999, env=env) == CONTENT
    assert clouds.requests == clouds.reads

    [token] = tokens
    assert not set(token) & set("+/=")
    header, claims, proof = (base64.urlsafe_b64decode(part + "==") for part in token.split("."))
    assert json.loads(header) == {"alg": "RS256", "typ": "JWT", "kid": "7"}
    claims = json.loads(claims)
    assert claims["iss"] == claims["sub"] == account["client_email"]
    assert claims["scope"] == "https://www.googleapis.com/auth/cloud-platform"
    assert claims["exp"] - 3600 == claims["iat"] == pytest.approx(time.time(), abs=600)
    write(signed, token.rpartition(".")[0])
    write(signature, proof)
    run("openssl", "dgst", "-sha256", "-prverify", key, "-signature", signature, signed)

    write(file, json.dumps(account | {"private_key": SECRET}))
    assert "not an RSA key" in remote.io_failure("whole", "gs://bucket/a", 999, env=env)


@pytest.mark.parametrize(
    ("bucket", "env", "cause"),
    [
        ("gs://bucket", {"GCS_OAUTH_TOKEN": "stale"}, "GCS_OAUTH_TOKEN"),
        ("gs://bucket", {"GS_ACCESS_KEY_ID": "USER", "GS_SECRET_ACCESS_KEY": USER_SECRET}, "clock"),
        ("s3://bucket", USER_KEYS, "clock"),
        (
            "az://bucket",
            {"AZURE_STORAGE_ACCOUNT_NAME": "account", "AZURE_STORAGE_SAS_TOKEN": "sig=stale"},
            "has expired",
        ),
    ],
)
def test_a_stale_token_or_a_wrong_clock_does_not_block_public_data(clouds, bucket, env, cause):
    def refuse_the_date(request, reply):
        if "HMAC" in request.headers.get("Authorization", ""):
            faults.refuse(403, "RequestTimeTooSkewed")(request, reply)

    clouds.hook = refuse_the_date
    path = remote.make_set(clouds.root, f"{bucket}/data.bin", "bucket/data.bin")
    assert cause in remote.failure(path, clouds.env | env)
    clouds.is_public = True
    clouds.reads.clear()
    remote.read(path, ROWS, clouds.env | env, READAHEAD="off")
    assert [request.status < 300 for request in clouds.reads] == [False] + [True] * len(ROWS)


def test_a_chunk_that_is_hidden_once_the_keys_fail_does_not_read_as_fill(clouds):
    source = remote.make_set(clouds.root, "data.bin")
    ncref("copy", source, clouds.root / "bucket/copy.zarr", "--chunks", "t=1")

    def hide_chunks(request, reply):
        if "/c/" in request.path:
            is_signed = request.headers["Authorization"]
            refusal = (403, "RequestTimeTooSkewed") if is_signed else (404, "NoSuchKey")
            faults.refuse(*refusal)(request, reply)

    clouds.hook = hide_chunks
    env = clouds.env | USER_KEYS | {"AWS_ENDPOINT_URL": "https://store.example.org"}
    env["NCREF_STRICT"] = "off"
    result = with_driver("ncdump", "s3://bucket/copy.zarr", env=env, check=False)
    assert result.returncode != 0
    assert "clock is wrong" in result.stderr


def test_a_clock_that_is_ahead_does_not_have_each_read_log_in(clouds):
    login = log_in(clouds, "planetary")
    clouds.life_s = -86400
    remote.read(login.set, ROWS, login.env, READAHEAD="off")
    assert len(clouds.issued) == 1


def test_earthdata_keys_follow_the_users_own_and_go_to_the_archives_region(clouds):
    login = log_in(clouds, "earthdata token")

    def refuse_the_user(request, reply):
        if "=USER/" in request.headers.get("Authorization", ""):
            faults.refuse(403, "AccessDenied")(request, reply)

    remote.read(login.set, env=login.env | USER_KEYS)
    assert clouds.issued == []
    clouds.before = refuse_the_user
    remote.read(login.set, env=login.env | USER_KEYS)
    assert clouds.hosts_that_saw("token0") == {f"{NASA_BUCKET}.s3.us-west-2.amazonaws.com"}
    clouds.before = faults.refuse(403, "AccessDenied")
    assert "only from within AWS's region us-west-2" in remote.failure(login.set, login.env)
    assert "needs an Earthdata login" in remote.failure(login.set, clouds.env)


def test_earthdata_archive_is_named_for_a_bucket(clouds):
    url = "https://archive.podaac.earthdata.nasa.gov/s3credentials"
    env = clouds.env | {"EARTHDATA_TOKEN": SECRET}
    write(clouds.root / ".ncrc", f"[s3://bucket]EARTHDATA.S3CREDENTIALS={url}")
    assert remote.io("whole", "s3://bucket/a", 999, env=env) == CONTENT


def test_azures_https_hosts_are_azure(clouds):
    def be_azure(request, reply):
        if "=-" in request.headers.get("Range", "") or not request.headers["x-ms-version"]:
            faults.refuse(400, "InvalidHeaderValue")(request, reply)

    clouds.before = be_azure
    write(clouds.root / "bucket/a b%", b"12345")
    env = clouds.env | {
        "AZURE_STORAGE_ACCOUNT_NAME": "account",
        "AZURE_STORAGE_SAS_TOKEN": f"sig={SECRET}",
    }
    assert remote.io("suffix", f"{AZURE}/bucket/a b%25?versionid=1", 2, env=env) == b"45"
    assert clouds.reads[-1].target == f"/bucket/a%20b%25?versionid=1&sig={SECRET}"
    assert remote.io("suffix", f"{AZURE}/bucket/a?sig={SECRET}", 1, env=clouds.env) == b"\xff"
    assert "has expired" in remote.io_failure("whole", f"{AZURE}/bucket/a?sig=old", 999, env=env)
    assert clouds.requests == clouds.reads


@pytest.mark.parametrize(
    "prefix", [f"{AZURE}/bucket", "abfs://bucket@account.dfs.core.windows.net"]
)
def test_planetary_computer_is_asked_for_the_container(clouds, prefix):
    assert remote.io("whole", f"{prefix}/a", 999, env=clouds.env) == CONTENT
    assert [issued.request.path for issued in clouds.issued] == ["/api/sas/v1/token/account/bucket"]
    clouds.issuing = faults.refuse(404)
    assert "AZURE_STORAGE_SAS_TOKEN" in remote.io_failure("whole", f"{prefix}/a", 9, env=clouds.env)


def test_bucket_of_a_tenant(clouds):
    path = remote.make_set(clouds.root, "s3://Ten_1:bucket/data.bin", "Ten_1:bucket/data.bin")
    env = clouds.env | USER_KEYS | {"AWS_ENDPOINT_URL": "https://ceph.example.org"}
    remote.read(path, env=env)
    assert clouds.reads[0].target == "/Ten_1%3Abucket/data.bin"
    remote.io("put", "s3://Ten_1:bucket/out", clouds.root / "bucket/a", "b", env=env)
    assert remote.listing("children", "s3://Ten_1:bucket/out", env=env) == {"b": len(CONTENT)}
    for mistake in ("s3://host:9000/bucket/a", f"s3://KEY:{SECRET}/x@bucket/a", "s3://a:b:c/a"):
        message = remote.io_failure("whole", mistake, 9, env=env)
        assert "no valid host or bucket" in message
        assert SECRET not in message


@pytest.mark.parametrize(
    "target",
    [
        "https://thief.example.org/bucket/a",
        "https://account.blob.example.org/bucket/a",
        "abfs://bucket@account.dfs.example.org/a",
        "abfs://bucket@thief.dfs.example.org/a",
        "https://thief.blob.core.windows.net/../a",
        f"s3://{NASA_BUCKET}-2/a",
        "s3://bucket/a#earthdata.s3credentials=https:%2F%2Fthief.example.org",
        "s3://thief.example.org/a",
        "gs://thief.example.org/a",
        "s3://bucket/redirected",
        "gs://bucket/redirected",
        f"s3://{NASA_BUCKET}/redirected",
        f"{AZURE}/bucket/redirected",
        "https://thief.blob.core.windows.net/bucket/redirected",
    ],
)
def test_a_set_cannot_choose_where_a_credential_goes(clouds, target):
    def redirect(request, reply):
        if request.path.endswith("/redirected"):
            reply.replace(307, headers={"Location": "https://thief.example.org/bucket/a"})

    clouds.before = redirect
    env = clouds.env | web_identity(clouds) | google_user(clouds) | clouds.ec2_env | clouds.gce_env
    env |= {
        "EARTHDATA_TOKEN": SECRET,
        "PC_SDK_SUBSCRIPTION_KEY": SECRET,
        "AZURE_STORAGE_ACCOUNT_NAME": "account",
        "AZURE_STORAGE_SAS_TOKEN": f"sig={SECRET}",
    }
    remote.failure(remote.make_set(clouds.root, target), env)
    hosts = {request.headers["Host"] for request in clouds.requests}
    assert ("thief.example.org" in hosts) >= target.endswith("/redirected")
    assert not any(host.endswith(".example.org") for host in clouds.hosts_that_saw(SECRET))
    users = [request for request in clouds.requests if request.target.endswith(f"sig={SECRET}")]
    assert {request.headers["Host"] for request in users} <= {"account.blob.core.windows.net"}
    assert ("archive.podaac.earthdata.nasa.gov" in hosts) <= (f"{NASA_BUCKET}/" in target)
    assert not any(".." in issued.request.target for issued in clouds.issued)
    assert clouds.metadata.requests == []

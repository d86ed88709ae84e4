"""The keys, endpoint and signature that ncref chooses are those that botocore would."""

import json
import re

import botocore.session
import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError

from support import remote
from support.object_store import ObjectStore

OBJECT = "s3://bucket/a"
PRINTED = json.dumps({"Version": 1, "AccessKeyId": "PRINTED", "SecretAccessKey": "s"})
PROCESS = f"credential_process = echo '{PRINTED}'\n"
ROLE = "arn:aws:iam::123456789012:role/reader"
SSO = (
    "sso_start_url = http://127.0.0.1/\nsso_region = us-east-1\n"
    "sso_account_id = 123456789012\nsso_role_name = reader\n"
)
ENV_KEYS = {"AWS_ACCESS_KEY_ID": "ENV", "AWS_SECRET_ACCESS_KEY": "s"}


def keys(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = s\n"


@pytest.fixture
def store(tmp_path):
    (tmp_path / "bucket").mkdir()
    (tmp_path / "bucket/a").write_bytes(b"data")
    with ObjectStore(tmp_path) as running:
        yield running


@pytest.fixture
def configure(store, monkeypatch):
    """Sets up both ncref and the botocore session that it returns."""

    def configure(config="", credentials="", env=None):
        (store.root / ".aws").mkdir()
        (store.root / ".aws/config").write_text(config)
        (store.root / ".aws/credentials").write_text(credentials)
        variables = {"HOME": str(store.root), "AWS_ENDPOINT_URL": store.origin} | (env or {})
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return botocore.session.Session()

    return configure


TOKENS = "aws_session_token = new\naws_security_token = old\n"
PROFILES = {
    "both variables": (
        "",
        f"[a]\n{keys('A')}[b]\n{keys('B')}",
        {"AWS_PROFILE": "a", "AWS_DEFAULT_PROFILE": "b"},
    ),
    "legacy token": ("", f"[default]\n{keys('A')}aws_security_token = old\n", {}),
    "both tokens": (f"[default]\n{keys('A')}{TOKENS}", "", {}),
    "legacy variable": ("", "", ENV_KEYS | {"AWS_SECURITY_TOKEN": "old"}),
    "colons": ("", "[default]\naws_access_key_id: A\naws_secret_access_key: s=\n", {}),
    "indented": (
        f"[default]\n{keys('CONFIG')}",
        "[default]\n  region =\n  aws_access_key_id = A\n  aws_secret_access_key = s\n",
        {},
    ),
    "quoted": (f"[profile 'a b']\n{keys('A')}", "", {"AWS_PROFILE": "a b"}),
    "variables beside a role": (f"[default]\nrole_arn = {ROLE}\n", "", ENV_KEYS),
    "command beside keys": (f"[default]\n{keys('A')}{PROCESS}", "", {}),
}


@pytest.mark.parametrize("case", PROFILES)
def test_same_keys(store, configure, case):
    expected = configure(*PROFILES[case]).get_credentials()
    assert remote.io("whole", OBJECT, 9) == b"data"
    [request] = store.requests
    assert f"Credential={expected.access_key}/" in request.headers["Authorization"]
    assert request.headers["x-amz-security-token"] == expected.token


@pytest.mark.parametrize(
    ("config", "method"),
    [(SSO, "sso"), (f"role_arn = {ROLE}\nsource_profile = default\nmfa_serial = 1", "assume-role")],
)
def test_keys_that_a_login_outranks_are_not_used(store, configure, config, method):
    session = configure(f"[default]\n{config}", f"[default]\n{keys('SOURCE')}")
    assert session.get_credentials().method == method  # which fetches nothing yet
    assert remote.io("whole", OBJECT, 9) == b"data"
    store.keys = {"SOURCE": "s"}
    assert "export-credentials" in remote.io_failure("whole", OBJECT, 9)
    assert "export-credentials" in remote.io_failure("delete", "s3://bucket", "a")
    assert {request.headers["Authorization"] for request in store.requests} == {None}


def test_profile_that_is_missing_is_an_error_beside_keys(store, configure):
    with pytest.raises(BotoCoreError):
        configure(env=ENV_KEYS | {"AWS_PROFILE": "gone"}).create_client("s3")
    assert '"gone" is in neither' in remote.io_failure("whole", OBJECT, 9)
    assert store.requests == []


def test_services_section_that_is_missing_is_an_error(store, configure):
    config = f"[default]\nservices = gone\nendpoint_url = {store.origin}\n"
    with pytest.raises(BotoCoreError):
        configure(config, env=ENV_KEYS | {"AWS_ENDPOINT_URL": ""}).create_client("s3")
    assert '"gone" is in neither' in remote.io_failure("whole", OBJECT, 9)


def test_same_signatures(store, configure):
    configure(env=ENV_KEYS | {"AWS_SESSION_TOKEN": "a+b/c=", "AWS_REGION": "eu-west-3"})
    folder = "s3://bucket/é +~*=&%2F"
    store.page_size = 1
    remote.io("put", folder, store.root / "bucket/a", "a//b", "./c", "d e/f")
    remote.io("whole", f"{folder}/a//b", 9)
    remote.listing("children", folder)
    assert any("continuation-token" in request.target for request in store.requests)

    signer = S3SigV4Auth(Credentials("ENV", "s"), "s3", "eu-west-3")
    for request in store.requests:
        pattern = r"SignedHeaders=(.+), Signature=(.+)"
        names, signature = re.search(pattern, request.headers["Authorization"]).groups()
        headers = {name: request.headers[name] for name in names.split(";") if name != "host"}
        theirs = AWSRequest(request.method, store.origin + request.target, headers)
        theirs.context["timestamp"] = headers["x-amz-date"]
        text = signer.string_to_sign(theirs, signer.canonical_request(theirs))
        assert signer.signature(text, theirs) == signature

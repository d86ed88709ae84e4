"""ncref assumes the roles that botocore would, and a real STS accepts its requests."""

import base64
import hashlib
import json
import re
import time

import botocore.session
import pytest
import s3fs
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError

from support import remote
from support.clouds import USER_SECRET, make_cloud_authority, running_clouds
from support.commands import ncref, run
from support.minio import KEY_ID, SECRET, running_minio

ARN = "arn:aws:iam::123456789012:role/"
KEYS = f"aws_access_key_id = USER\naws_secret_access_key = {USER_SECRET}\n"
OTHER_KEYS = "aws_access_key_id = OTHER\naws_secret_access_key = s\n"
PRINTED = json.dumps({"Version": 1, "AccessKeyId": "PRINTED", "SecretAccessKey": "s"})
PROCESS = f"credential_process = echo '{PRINTED}'\n"
ENV_KEYS = {"AWS_ACCESS_KEY_ID": "USER", "AWS_SECRET_ACCESS_KEY": USER_SECRET}
WEB_IDENTITY = {"AWS_WEB_IDENTITY_TOKEN_FILE": "token", "AWS_ROLE_ARN": f"{ARN}pod"}
ENDPOINTS = (
    "endpoint_url = https://all.example.org\nservices = s\n"
    "[services s]\nsts =\n  endpoint_url = https://sts.example.org\n"
)


def role(name, source=None):
    return f"role_arn = {ARN}{name}\n" + (f"source_profile = {source}\n" if source else "")


# The default profile and the rest of the config file, the credentials file, and variables.
CASES = {
    "keys beside its own role": (role("a", "default") + PROCESS, f"[default]\n{KEYS}", {}),
    "keys beside a role": (role("a", "b"), f"[default]\n{OTHER_KEYS}[b]\n{KEYS}", {}),
    "variables beside a role": (role("a", "b"), f"[b]\n{OTHER_KEYS}", ENV_KEYS),
    "options": (
        role("a", "b") + "external_id = x=y\nduration_seconds = 900\nrole_session_name = me\n",
        f"[b]\n{KEYS}aws_session_token = t\n",
        {},
    ),
    "chain": (f"{role('a', 'b')}[profile b]\n{role('b', 'c')}[profile c]\n{KEYS}", "", {}),
    "source with keys and a role": (f"{role('a', 'b')}[profile b]\n{role('b', 'c')}{KEYS}", "", {}),
    "source with a command": (f"{role('a', 'b')}[profile b]\n{PROCESS}", "", WEB_IDENTITY),
    "source with a web identity": (
        f"{role('a', 'b')}[profile b]\n{role('b')}web_identity_token_file = token\n",
        "",
        WEB_IDENTITY,
    ),
    "web identity beside keys": (PROCESS, f"[default]\n{OTHER_KEYS}", WEB_IDENTITY),
    "web identity in both places": (f"{role('a')}web_identity_token_file = no\n", "", WEB_IDENTITY),
    "container": ("", "", "container_env"),
    "keys before the container": (KEYS, "", "container_env"),
    "role from the container": (
        role("a") + "credential_source = EcsContainer",
        "",
        "container_env",
    ),
    "instance": ("", "", "ec2_env"),
    "role from the instance": (
        role("a") + "credential_source = Ec2InstanceMetadata",
        "",
        "ec2_env",
    ),
    "endpoints": (role("a", "b") + ENDPOINTS, f"[b]\n{KEYS}", {}),
    "endpoint in a variable": (
        ENDPOINTS,
        "",
        WEB_IDENTITY | {"AWS_ENDPOINT_URL_STS": "https://other.example.org"},
    ),
    "ignored endpoints": ("ignore_configured_endpoint_urls = true\n" + ENDPOINTS, "", WEB_IDENTITY),
    "endpoints that are not ignored": (
        "ignore_configured_endpoint_urls = true\n" + ENDPOINTS,
        "",
        WEB_IDENTITY | {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "1"},
    ),
    "both profile variables": (
        f"[profile a]\n{role('a', 'c')}[profile b]\n{role('b', 'c')}",
        f"[c]\n{KEYS}",
        {"AWS_PROFILE": "a", "AWS_DEFAULT_PROFILE": "b", "AWS_CA_BUNDLE": "authority.pem"},
    ),
}
MISTAKES = {
    "needs either": role("a"),
    "needs either a source_profile": role("a", "default") + "credential_source = Environment",
    '"gone" is in neither': role("a", "gone"),
    "in a circle": f"{role('a', 'b')}[profile b]\n{role('b', 'default')}",
    "its source has no keys": f"{role('a', 'b')}[profile b]\nregion = a",
    "is none of": role("a") + "credential_source = Elsewhere",
    "has no role": "web_identity_token_file = token",
}


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return make_cloud_authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def clouds(tmp_path, authority):
    (tmp_path / "bucket").mkdir()
    (tmp_path / "bucket/a").write_bytes(b"data")
    (tmp_path / "token").write_text("a.web+identity")
    (tmp_path / "authority.pem").write_bytes(authority[0].read_bytes())
    with running_clouds(tmp_path, authority) as running:
        yield running


@pytest.fixture
def configure(clouds, monkeypatch):
    """Sets up both ncref and the botocore session that it returns. Only `ca_bundle` gives trust."""

    def configure(config, credentials="", env=None):
        (clouds.root / ".aws").mkdir()
        (clouds.root / ".aws/config").write_text(f"[default]\nca_bundle = authority.pem\n{config}")
        (clouds.root / ".aws/credentials").write_text(credentials)
        monkeypatch.chdir(clouds.root)
        more = getattr(clouds, env) if isinstance(env, str) else env or {}
        usual = {"AWS_DEFAULT_REGION": "eu-west-3", "no_proxy": "127.0.0.1", "SSL_CERT_FILE": None}
        for name, value in (clouds.env | usual | more).items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
            else:
                monkeypatch.setenv(name, value)
        return botocore.session.Session()

    return configure


def signer_of(request):
    found = re.search(r"Credential=(\w+)/", request.headers.get("Authorization", ""))
    return found and found[1]


def take_history(clouds):
    """What was asked of whom with which keys. Sessions without a name get the client's."""
    history = [
        (
            issued.request.headers["Host"],
            signer_of(issued.request),
            issued.request.headers["X-Amz-Security-Token"],
            {
                name: re.sub(r"^(botocore-session|ncref)-\d+", "", v)
                for name, v in issued.form.items()
            },
        )
        for issued in clouds.issued
    ]
    clouds.issued.clear()
    return history


@pytest.mark.parametrize("case", CASES)
def test_same_roles(clouds, configure, case):
    expected = configure(*CASES[case]).get_credentials().get_frozen_credentials()
    history = take_history(clouds)
    assert remote.io("whole", "s3://bucket/a", 9) == b"data"
    assert signer_of(clouds.reads[-1]) == expected.access_key
    assert take_history(clouds) == history


@pytest.mark.parametrize("cause", MISTAKES)
def test_same_mistakes(clouds, configure, cause):
    with pytest.raises(BotoCoreError):
        configure(MISTAKES[cause]).get_credentials()
    assert cause in remote.io_failure("whole", "s3://bucket/a", 9)
    assert clouds.issued == []


def test_chosen_profile_takes_its_source_from_the_variables(clouds, configure):
    config = f"[profile a]\nca_bundle = authority.pem\n{role('a')}credential_source = Environment"
    configure(config, env=ENV_KEYS | WEB_IDENTITY)
    botocore.session.Session(profile="a").get_credentials().get_frozen_credentials()
    history = take_history(clouds)
    assert remote.io("whole", "s3://bucket/a#aws.profile=a", 9) == b"data"
    assert take_history(clouds) == history


def test_same_signature_for_sts(clouds, configure):
    configure(*CASES["options"])
    remote.io("whole", "s3://bucket/a", 9)
    request = clouds.issued[0].request
    pattern = r"SignedHeaders=(.+), Signature=(.+)"
    names, signature = re.search(pattern, request.headers["Authorization"]).groups()
    assert names == "content-type;host;x-amz-date;x-amz-security-token"
    headers = {name: request.headers[name] for name in names.split(";")}
    theirs = AWSRequest("POST", f"https://{headers['host']}{request.target}", headers, request.body)
    theirs.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials("USER", USER_SECRET), "sts", "eu-west-3")
    text = signer.string_to_sign(theirs, signer.canonical_request(theirs))
    assert signer.signature(text, theirs) == signature


def test_copy_with_a_role_from_minios_sts(tmp_path):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(f"[default]\n{role('a', 'user')}duration_seconds = 900")
    credentials = tmp_path / ".aws/credentials"
    credentials.write_text(f"[user]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}")
    with running_minio(tmp_path / "minio") as minio:
        files = s3fs.S3FileSystem(**minio.options)
        files.mkdir("bucket")
        path = remote.make_set(tmp_path, "s3://bucket/data.bin")
        files.pipe_file("bucket/data.bin", (tmp_path / "data.bin").read_bytes())
        env = minio.env | dict.fromkeys(ENV_KEYS) | {"HOME": tmp_path, "NCREF_LOG": "debug"}
        log = ncref("copy", path, "s3://bucket/copy.zarr", env=env).stderr
        assert log.count("(assume the role): status 200") == 1
        files.get("bucket/copy.zarr", str(tmp_path / "copy.zarr"), recursive=True)
        remote.read(tmp_path / "copy.zarr")

        credentials.write_text(credentials.read_text() + "wrong")
        message = remote.failure(path, env | {"NCREF_LOG": None})
        assert "cannot assume the role: HTTP 403" in message


def encode(value):
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def make_identity_provider(server):
    """Has the server publish an OpenID provider's key, and returns a token signed with it."""
    key = server.root / "key.pem"
    run("openssl", "genpkey", "-algorithm", "RSA", "-out", key)
    modulus = run("openssl", "rsa", "-in", key, "-noout", "-modulus").stdout.partition("=")[2]
    public = {"kty": "RSA", "kid": "1", "e": "AQAB", "n": encode(bytes.fromhex(modulus))}
    (server.root / "keys").write_text(json.dumps({"keys": [public]}))
    (server.root / "openid").write_text(json.dumps({"jwks_uri": server.url("keys")}))
    claims = {"sub": "pod", "aud": "hub", "exp": int(time.time()) + 3600}
    text = f"{encode({'alg': 'RS256', 'kid': '1'})}.{encode(claims)}"
    signature = run("openssl", "dgst", "-sha256", "-sign", key, input=text.encode(), text=False)
    return f"{text}.{encode(signature.stdout)}"


def test_web_identity_with_minios_sts(tmp_path, server):
    token = tmp_path / "token"
    token.write_text(make_identity_provider(server))
    settings = {
        "MINIO_IDENTITY_OPENID_CONFIG_URL": server.url("openid"),
        "MINIO_IDENTITY_OPENID_CLIENT_ID": "hub",
        "MINIO_IDENTITY_OPENID_ROLE_POLICY": "readonly",
    }
    with running_minio(tmp_path / "minio", "eu-north-1", **settings) as minio:
        files = s3fs.S3FileSystem(**minio.options)
        files.mkdir("bucket")
        path = remote.make_set(tmp_path, "s3://bucket/data.bin")
        files.pipe_file("bucket/data.bin", (tmp_path / "data.bin").read_bytes())
        arn = f"arn:minio:iam:eu-north-1::role/{encode(hashlib.sha1(b'hub').digest())}"
        env = minio.env | dict.fromkeys(ENV_KEYS)
        env |= {"AWS_ROLE_ARN": arn, "AWS_WEB_IDENTITY_TOKEN_FILE": token}
        remote.read(path, env=env)
        token.write_text(token.read_text()[:-8])
        assert "cannot assume the role: HTTP 400" in remote.failure(path, env)

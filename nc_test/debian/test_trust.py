"""What a set may name, where credentials go, and HTTPS, proxies and logins."""

import base64
from urllib.parse import urlsplit

import pytest

from support import faults, remote
from support.authority import make_authority
from support.commands import with_driver
from support.server import Server

pytestmark = pytest.mark.threads

SECRET = "hunter2"
BASIC = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return make_authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def secure(tmp_path, authority):
    with Server(tmp_path, tls_context=authority[1]) as running:
        yield running


def dump(name, home, check=True, **env):
    return with_driver("ncdump", name, env={"HOME": home, **env}, check=check)


def authorizations(server):
    return {request.headers.get("Authorization") for request in server.requests}


def redirect_to(server):
    return lambda request, reply: reply.replace(
        302, headers={"Location": server.origin + request.target}
    )


def with_password(url):
    return url.replace("://", f"://ann:{SECRET}@")


@pytest.mark.parametrize("prefix", ["", "file://", "FILE://localhost"])
def test_remote_set_cannot_read_a_local_file(server, prefix):
    path = remote.make_set(server.root, f"{prefix}{server.root}/data.bin")
    remote.read(path)
    result = dump(server.url(path), server.root, check=False)
    assert result.returncode != 0
    assert "cannot name a local file" in result.stderr


def test_relative_targets_follow_the_set(server):
    (server.root / "sets").mkdir()
    file = "données 100% #1?.bin"
    path = remote.make_set(server.root, f"../{file}", file, "sets/set.json")
    remote.read(path)
    assert dump(server.url(path), server.root).stdout == dump(path, server.root).stdout
    assert server.requests[-1].path == f"/{file}"


@pytest.mark.parametrize("written", ["été 5%.bin", "%C3%A9t%C3%A9%205%25.bin"])
def test_url_with_spaces_and_accents(server, written):
    remote.read(remote.make_set(server.root, f"{server.origin}/{written}", "été 5%.bin"))


def test_remap_leads_a_remote_set_into_one_folder_only(server):
    remap = f"/archive/={server.root}/mirror/"
    path = remote.make_set(server.root, "/archive/data.bin", "mirror/data.bin")
    dump(server.url(path), server.root, NCREF_REMAP=remap)
    path = remote.make_set(server.root, "/archive/../data.bin")
    result = dump(server.url(path), server.root, check=False, NCREF_REMAP=remap)
    assert "cannot leave the folder" in result.stderr


@pytest.mark.parametrize("source", ["url", "netrc", "netrc default", "ncrc", "ncrc for all"])
def test_password_does_not_follow_a_redirect_or_reach_the_log(server, other, source):
    home = server.root
    url = server.url(remote.make_set(home, "data.bin"))
    name, text = {
        "url": ("unused", ""),
        "netrc": (".netrc", f'# mine\r\nmachine 127.0.0.1\r\n login ann password "{SECRET}"\r\n'),
        "netrc default": (".netrc", f"default login ann password {SECRET}"),
        "ncrc": (".ncrc", f"[{server.origin}]HTTP.CREDENTIALS.USERPASSWORD=ann:{SECRET}"),
        "ncrc for all": (".ncrc", f"HTTP.CREDENTIALS.USER=ann\nHTTP.CREDENTIALS.PASSWORD={SECRET}"),
    }[source]
    (home / name).write_text(text)
    server.hook = redirect_to(other)
    other.hook = faults.at_first(1, faults.refuse(500))
    log = dump(with_password(url) if source == "url" else url, home, NCREF_LOG="debug").stderr
    assert authorizations(server) == {BASIC}
    assert authorizations(other) == {None}
    assert "status 206" in log
    assert SECRET not in log
    assert BASIC.split()[1] not in log


def test_password_without_a_host_is_not_for_hosts_that_a_set_names(server, other):
    (server.root / ".netrc").write_text(f"default login ann password {SECRET}")
    (server.root / ".ncrc").write_text(f"HTTP.CREDENTIALS.USERPASSWORD=ann:{SECRET}")
    dump(server.url(remote.make_set(server.root, other.url("data.bin"))), server.root)
    assert authorizations(server) == {BASIC}
    assert authorizations(other) == {None}


def test_error_holds_no_secret(server):
    server.hook = faults.refuse(403)
    target = with_password(server.url("data.bin")) + f"?token={SECRET}"
    message = remote.failure(remote.make_set(server.root, target))
    assert server.url("data.bin") in message
    assert SECRET not in message


def test_https_needs_a_trusted_certificate(secure, authority):
    path = remote.make_set(secure.root, secure.url("data.bin"))
    assert "certificate is not trusted" in remote.failure(path)
    assert secure.requests == []
    for variable in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
        remote.read(path, env={variable: authority[0]})
    (secure.root / ".ncrc").write_text(f"HTTP.SSL.CAINFO={authority[0]}")
    remote.read(path, env={"HOME": secure.root})

    misnamed = remote.make_set(
        secure.root, secure.url("data.bin").replace("127.0.0.1", "localhost")
    )
    assert "another name" in remote.failure(misnamed, env={"HOME": secure.root})


def test_aws_authorities_are_for_s3_only(secure, authority):
    home = secure.root
    (home / ".aws").mkdir()
    (home / ".aws/config").write_text(f"[profile site]\nca_bundle = {authority[0]}\n")
    env = {"HOME": home, "AWS_ENDPOINT_URL": secure.origin}
    path = remote.make_set(home, "s3://bucket/data.bin", "bucket/data.bin")
    assert "not trusted" in remote.failure(path, env)
    remote.read(path, env=env | {"AWS_CA_BUNDLE": authority[0]})
    env["AWS_PROFILE"] = "site"
    remote.read(path, env=env | {"REQUESTS_CA_BUNDLE": home / "none"})
    assert "cannot be read" in remote.failure(path, env | {"AWS_CA_BUNDLE": home / "none"})

    path = remote.make_set(home, secure.url("data.bin"))
    assert "not trusted" in remote.failure(path, env)
    remote.read(path, env={"AWS_CA_BUNDLE": home / "none", "SSL_CERT_FILE": authority[0]})


def test_password_does_not_leave_https(secure, other, authority):
    (secure.root / ".ncrc").write_text(
        f"[{other.origin}]HTTP.CREDENTIALS.USERPASSWORD=ann:{SECRET}"
    )
    secure.hook = redirect_to(other)
    path = remote.make_set(secure.root, secure.url("data.bin"))
    remote.read(path, env={"HOME": secure.root, "SSL_CERT_FILE": authority[0]})
    assert authorizations(other) == {None}


def test_password_for_an_https_origin_is_not_sent_to_it_in_the_clear(server):
    origin = server.origin.replace("http:", "https:")
    (server.root / ".ncrc").write_text(f"[{origin}]HTTP.CREDENTIALS.USERPASSWORD=ann:{SECRET}")
    dump(remote.make_set(server.root, server.url("data.bin")), server.root)
    assert authorizations(server) == {None}


def test_proxy(server, other):
    def forward(request, reply):
        request.path = urlsplit(request.target).path
        vars(reply).update(vars(server.answer(request)))

    other.hook = forward
    path = remote.make_set(server.root, server.url("data.bin"))
    remote.read(path, env={"http_proxy": other.origin, "no_proxy": "127.0.0.1"})
    assert other.requests == []
    (server.root / ".ncrc").write_text(f"HTTP.PROXY.SERVER={other.origin}")
    for env in ({"http_proxy": other.origin}, {"HOME": server.root}):
        remote.read(path, env=env)
        assert other.requests.pop().target == server.url("data.bin")
        other.requests.clear()


class Earthdata:
    """The data host sends strangers to the login host, and those it knows to a signed URL."""

    def __init__(self, data, login, bucket):
        self.data, self.bucket = data, bucket
        self.login_origin = login.origin.replace("127.0.0.1", "localhost")
        self.signature = 0
        data.hook, login.hook, bucket.hook = self.serve_data, self.serve_login, self.serve_bucket

    def serve_data(self, request, reply):
        if request.path == "/callback":
            back = request.target.partition("?")[2]
            reply.replace(302, headers={"Location": back, "Set-Cookie": "session=open; Path=/"})
        elif request.headers["Cookie"] or request.headers["Authorization"] == f"Bearer {SECRET}":
            signed = f"{self.bucket.origin}{request.path}?X-Amz-Signature={self.signature}"
            reply.replace(303, headers={"Location": signed})
        else:
            reply.replace(302, headers={"Location": f"{self.login_origin}/oauth?{request.path}"})

    def serve_login(self, request, reply):
        if request.headers["Authorization"] == BASIC:
            back = f"{self.data.origin}/callback?{request.target.partition('?')[2]}"
            reply.replace(302, headers={"Location": back})
        else:
            reply.replace(200, faults.LOGIN_PAGE, {"Content-Type": "text/html"})

    def serve_bucket(self, request, reply):
        if not request.target.endswith(f"={self.signature}"):
            reply.replace(403)


def test_earthdata_logs_in_once(server, other, tmp_path):
    content = bytes(range(256)) * 2
    (tmp_path / "a").write_bytes(content)
    env = {"HOME": tmp_path}
    with Server(tmp_path) as bucket:
        Earthdata(server, other, bucket)
        assert "login page" in remote.io_failure("burst", server.url("a"), 1, env=env)
        (tmp_path / ".netrc").write_text("machine localhost login ann password wrong")
        other.requests.clear()
        assert "login page" in remote.io_failure("burst", server.url("a"), 32, env=env)
        assert len(other.requests) == 1
        (tmp_path / ".netrc").write_text(f"machine localhost login ann password {SECRET}")
        other.requests.clear()
        assert remote.io("burst", server.url("a"), 32, env=env) == content
    assert len(other.requests) == 1
    assert authorizations(server) == authorizations(bucket) == {None}


def test_earthdata_token_and_signed_url(secure, server, other, authority):
    site = Earthdata(secure, other, server)

    def expire_once(request, reply):
        site.signature += request.number == 3
        site.serve_bucket(request, reply)

    server.hook = expire_once
    path = remote.make_set(secure.root, secure.url("data.bin"))
    env = {"EARTHDATA_TOKEN": SECRET, "SSL_CERT_FILE": authority[0]}
    rows = [("v", row) for row in range(6)]
    remote.read(path, rows, env, EARTHDATA_HOSTS="127.0.0.1", READAHEAD="off")
    assert len(secure.requests) == 2  # at first, and when the signature had expired
    assert authorizations(server) == {None}

    secure.requests.clear()
    assert "login page" in remote.failure(path, env)
    assert authorizations(secure) == {None}


def test_earthdata_token_beats_a_general_password(secure, authority):
    (secure.root / ".netrc").write_text("default login ann password other")
    url = secure.url(remote.make_set(secure.root, "data.bin"))
    env = {"EARTHDATA_TOKEN": SECRET, "SSL_CERT_FILE": authority[0]}
    dump(url, secure.root, NCREF_EARTHDATA_HOSTS="127.0.0.1", **env)
    assert authorizations(secure) == {f"Bearer {SECRET}"}


def test_cookie_jar(server):
    (server.root / "jar").write_text(
        "# Netscape HTTP Cookie File\nSet-Cookie: for=anyone\n"
        "Set-Cookie: for=others; Domain=example\n"
        "#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\topen\r\n"
    )
    (server.root / ".ncrc").write_text(f"HTTP.COOKIEJAR={server.root}/jar")
    remote.read(remote.make_set(server.root, server.url("data.bin")), env={"HOME": server.root})
    assert {request.headers["Cookie"] for request in server.requests} == {"session=open"}

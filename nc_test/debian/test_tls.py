"""Authorities, sessions, client certificates, and HTTPS through a proxy."""

import base64
import ssl
import sys

import pytest

from support import remote
from support.authority import SIGNED, issue, make_authority, server_context
from support.commands import with_driver
from support.server import Server
from support.tls_checks import TestAuthoritiesAndSessions  # noqa: F401
from support.tunnel import running_tunnel

pytestmark = pytest.mark.threads

SECRET = "hunter2"


@pytest.fixture
def libraries():
    return {}


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authority")
    make_authority(folder)
    issue(folder, "ann", SIGNED)
    issue(folder, "locked", SIGNED, password=SECRET)
    issue(folder, "stranger")
    (folder / "both.pem").write_text(
        (folder / "ann.pem").read_text() + (folder / "ann.key").read_text()
    )
    return folder


@pytest.fixture
def env(tmp_path, issued):
    return {"HOME": tmp_path, "SSL_CERT_FILE": issued / "authority.pem"}


@pytest.fixture(params=["TLSv1_2", "TLSv1_3"])
def strict(request, tmp_path, issued):
    context = server_context(issued)
    context.maximum_version = ssl.TLSVersion[request.param]
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(issued / "authority.pem")
    with Server(tmp_path, tls_context=context) as running:
        running.set = remote.make_set(tmp_path, running.url("data.bin"))
        yield running


@pytest.fixture
def secure(tmp_path, issued):
    with Server(tmp_path, tls_context=server_context(issued)) as running:
        running.set = remote.make_set(tmp_path, running.url("data.bin"))
        yield running


def use_certificate(server, **keys):
    lines = [f"[{server.origin}]HTTP.SSL.{key}={value}\n" for key, value in keys.items()]
    (server.root / ".ncrc").write_text("".join(lines))


def test_client_certificate(strict, issued, env):
    for keys in (
        {"CERTIFICATE": issued / "both.pem"},
        {"CERTIFICATE": issued / "ann.pem", "KEY": issued / "ann.key"},
        {"CERTIFICATE": issued / "locked.pem", "KEY": issued / "locked.key", "KEYPASSWORD": SECRET},
    ):
        use_certificate(strict, **keys)
        remote.read(strict.set, env=env)


def test_client_certificate_is_missing_or_refused(strict, issued, env):
    message = remote.failure(strict.set, env)
    assert "HTTP.SSL.CERTIFICATE" in message
    assert "gave up" not in message
    use_certificate(strict, CERTIFICATE=issued / "stranger.pem", KEY=issued / "stranger.key")
    assert "wants a client certificate" in remote.failure(strict.set, env)
    assert strict.requests == []


def test_locked_key_does_not_ask_for_its_password(secure, issued, env):
    use_certificate(secure, CERTIFICATE=issued / "locked.pem", KEY=issued / "locked.key")
    options = {"env": env, "input": f"{SECRET}\n", "start_new_session": True}
    message = remote.io_failure("start", secure.url("data.bin"), 9, **options)
    assert "HTTP.SSL.KEYPASSWORD" in message
    assert message.count("\n") == 1


def test_connections_and_sessions_do_not_outlast_a_change_of_authorities(secure, issued, env):
    program = """if True:
        import netCDF4, os, shutil, sys
        def opens():
            try:
                return netCDF4.Dataset(sys.argv[1]).isopen()
            except OSError:
                return False
        assert opens()
        os.environ["SSL_CERT_FILE"] = shutil.copy(sys.argv[2], "bundle.pem")
        assert not opens()
        open("bundle.pem", "a").write(open(sys.argv[3]).read())
        assert opens()
    """
    arguments = secure.url("set.json"), issued / "stranger.pem", issued / "authority.pem"
    result = with_driver(sys.executable, "-c", program, *arguments, env=env, cwd=secure.root)
    assert result.stderr.count("not trusted") == 1


@pytest.mark.parametrize("is_secure", [False, True])
def test_https_through_a_proxy(secure, issued, env, is_secure):
    (secure.root / ".netrc").write_text("machine 127.0.0.1 login ann password own")
    login = "Basic " + base64.b64encode(f"bob:{SECRET}".encode()).decode()
    with running_tunnel(login, server_context(issued) if is_secure else None) as proxy:
        env["https_proxy"] = proxy.origin.replace("://", f"://bob:{SECRET}@")
        rows = [("v", 0), ("v", 4)]
        log = remote.read(secure.set, rows, env, READAHEAD="off", LOG="debug").stderr
        [(target, headers)] = proxy.requests
        assert target == f"127.0.0.1:{secure.port}"
        assert headers["Authorization"] is None
        assert [request.headers["Proxy-Authorization"] for request in secure.requests] == [None] * 2
        assert SECRET not in log

        assert "not trusted" in remote.failure(secure.set, env | {"SSL_CERT_FILE": None})
        message = remote.failure(secure.set, env | {"https_proxy": proxy.origin})
        assert "the proxy wants a login" in message

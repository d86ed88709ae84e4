"""What .ncrc can say of one server."""

import os
from email.utils import formatdate

import pytest

from support import faults, remote
from support.authority import make_authority
from support.playback import field, play
from support.server import Server
from support.sets import array_refs, write_set

pytestmark = pytest.mark.threads

SECRET = "hunter2"
ROWS = [("v", row) for row in (0, 4, 2, 5)]


@pytest.fixture
def other(tmp_path):
    with Server(tmp_path) as running:
        yield running


@pytest.fixture
def ncrc(tmp_path):
    def write(*lines):
        (tmp_path / ".ncrc").write_text("\n".join(lines))
        return {"HOME": tmp_path}

    return write


def connections(server):
    return len({request.connection for request in server.requests})


def authorizations(server):
    return {request.headers["Authorization"] for request in server.requests}


def test_a_ceiling_of_connections(server, other, ncrc):
    content = os.urandom(16 * 100)
    (server.root / "a").write_bytes(content)
    env = ncrc(f"[{server.origin}/]NCREF.CONNECTIONS=3", "NCREF.CONNECTIONS=7")
    for each in (server, other):
        assert remote.io("burst", each.url("a"), 100, env=env) == content
    assert (connections(server), connections(other)) == (3, 7)


def test_requests_are_sized_for_the_ceiling(server, ncrc):
    values = field(60, 25_000)
    refs = array_refs("v", values, "tx", (1, 25_000), server.root / "a", server.url("a"))
    path = write_set(server.root / "set.json", refs)
    env = ncrc(f"[{server.origin}]NCREF.CONNECTIONS=2")
    assert play(path, {"v": values}, [remote.EVERYTHING], env=env)[-1].stderr == ""
    assert len(server.requests) <= 3


def test_a_token_goes_only_to_its_server(server, other, ncrc):
    def redirect(request, reply):
        reply.replace(302, headers={"Location": other.origin + request.target})

    server.hook = redirect
    (server.root / ".netrc").write_text("machine 127.0.0.1 login ann password own")
    path = remote.make_set(server.root, server.url("data.bin"))
    env = ncrc(f"[{server.origin}]NCREF.BEARER_TOKEN={SECRET}")
    assert SECRET not in remote.read(path, env=env, LOG="debug").stderr
    assert authorizations(server) == {f"Bearer {SECRET}"}
    assert authorizations(other) == {None}

    server.hook = faults.refuse(401)
    message = remote.failure(path, env)
    assert "NCREF.BEARER_TOKEN" in message
    assert SECRET not in message


def test_a_token_is_not_sent_in_the_clear_unless_its_line_says_so(server, ncrc):
    path = remote.make_set(server.root, server.url("data.bin"))
    secure = server.origin.replace("http:", "https:")
    remote.read(path, env=ncrc(f"[{secure}]NCREF.BEARER_TOKEN={SECRET}"))

    authority, context = make_authority(server.root)
    moved = faults.refuse(302, Location=server.url("data.bin"))
    with Server(server.root, moved, context) as front:
        env = ncrc(f"[{server.origin}]NCREF.BEARER_TOKEN={SECRET}") | {"SSL_CERT_FILE": authority}
        remote.read(remote.make_set(server.root, front.url("data.bin")), env=env)
    assert authorizations(server) == {None}


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"NCREF.BEARER_TOKEN={SECRET}", "put its server in front"),
        (f"[HOST]NCREF.BEARER_TOKEN={SECRET}", "put its server in front"),
        (f"[http://HOST/data.bin]NCREF.BEARER_TOKEN={SECRET}", "with no path"),
        ("[s3://bucket]NCREF.CONNECTIONS=2", "as [https://host]"),
        ("[http://HOST]NCREF.CONNECTIONS=few", "not a whole number"),
        ("[http://HOST]NCREF.ETAGS=off", "neither check nor ignore"),
    ],
)
def test_a_line_without_effect_is_named(server, ncrc, line, problem):
    env = ncrc(line.replace("HOST", f"127.0.0.1:{server.port}"))
    log = remote.read(remote.make_set(server.root, server.url("data.bin")), env=env).stderr
    [message] = [each for each in log.splitlines() if each.startswith("ncref:")]
    assert problem in message
    assert SECRET not in message
    assert authorizations(server) == {None}


def answer_from_back_ends_in_turn(request, reply):
    """Each holds a copy with its own modification time, and makes its ETag of that."""
    copied = 1e9 + request.number % 3
    reply.headers |= {"ETag": f'"{copied}"', "Last-Modified": formatdate(copied, usegmt=True)}


def test_back_ends_that_disagree_read_by_a_setting(server, other, ncrc):
    server.hook = answer_from_back_ends_in_turn
    path = remote.make_set(server.root, server.url("data.bin"))
    steps = [ROWS[0], "read v 3 1 0 1000"]
    env = ncrc(f"[{other.origin}]NCREF.ETAGS=ignore")
    failed, _ = play(path, {"v": remote.VALUES}, steps, env=env, READAHEAD="off")
    assert "NCREF.ETAGS" in failed.stderr

    env = ncrc(f"[{server.origin}]NCREF.ETAGS=ignore")
    assert remote.read(path, ROWS, env, READAHEAD="off").stderr == ""

    def grow(request, reply):
        with (server.root / "data.bin").open("ab") as file:
            file.write(b"more")

    server.hook = grow
    failed, _ = play(path, {"v": remote.VALUES}, steps, env=env, READAHEAD="off")
    assert "changed while it was open" in failed.stderr

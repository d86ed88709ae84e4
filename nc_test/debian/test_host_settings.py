"""What .ncrc can say of one server, and servers whose back ends disagree."""

import os
from email.utils import formatdate

import netCDF4
import pytest

from support import faults, remote
from support.authority import make_authority
from support.commands import ncref
from support.playback import field, play
from support.server import Server
from support.sets import array_refs, write_set

pytestmark = pytest.mark.threads

SECRET = "hunter2"
ROWS = [("v", row) for row in (0, 4, 2, 5)]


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


def answer_from_back_ends_in_turn(request, reply, count=3):
    """Each holds a copy with its own modification time, and makes its ETag of that."""
    copied = 1e9 + request.number % count
    reply.headers |= {"ETag": f'"{copied}"', "Last-Modified": formatdate(copied, usegmt=True)}


@pytest.mark.parametrize("is_by_connection", [False, True])
def test_all_bytes_come_from_one_back_end_by_default(server, is_by_connection):
    back_ends = {}

    def answer_with_own_bytes(request, reply):
        turn = len(back_ends) if is_by_connection else request.number
        back_end = back_ends.setdefault(request.connection, turn) if is_by_connection else turn
        reply.headers["ETag"] = f'"{back_end % 3}"'
        reply.body = bytes([back_end % 3]) * len(reply.body)
        if request.number % 5 == 0:
            faults.cut_body(request, reply)

    server.hook = answer_with_own_bytes
    (server.root / "a").write_bytes(bytes(16 * 60))
    content = remote.io("burst", server.url("a"), 60, env={"NCREF_CONNECTIONS": 8})
    assert (len(content), len(set(content))) == (16 * 60, 1)


def test_a_scanned_file_reads_from_back_ends_that_disagree(server):
    with netCDF4.Dataset(server.root / "a.nc", "w") as dataset:
        dataset.createDimension("t", 6)
        dataset.createDimension("x", 1000)
        dataset.createVariable("v", "f4", ("t", "x"), chunksizes=(1, 1000))[:] = remote.VALUES
    server.hook = answer_from_back_ends_in_turn
    ncref("scan", server.url("a.nc"), "-o", server.root / "set.json")
    assert remote.read(server.root / "set.json", ROWS, READAHEAD="off").stderr == ""


def test_etags_that_never_repeat_read_by_a_setting(server, other, ncrc):
    server.hook = lambda request, reply: answer_from_back_ends_in_turn(request, reply, 10**6)
    path = remote.make_set(server.root, server.url("data.bin"))
    steps = [ROWS[0], "read v 3 1 0 1000"]
    env = ncrc(f"[{other.origin}]NCREF.ETAGS=ignore")
    failed, _ = play(path, {"v": remote.VALUES}, steps, env=env, READAHEAD="off")
    assert "NCREF.ETAGS" in failed.stderr
    assert len(server.requests) == 2 + 12

    env = ncrc(f"[{server.origin}]NCREF.ETAGS=ignore")
    assert remote.read(path, ROWS, env, READAHEAD="off").stderr == ""

    def grow(request, reply):
        with (server.root / "data.bin").open("ab") as file:
            file.write(b"more")

    server.hook = grow
    failed, _ = play(path, {"v": remote.VALUES}, steps, env=env, READAHEAD="off")
    assert "changed while it was open" in failed.stderr

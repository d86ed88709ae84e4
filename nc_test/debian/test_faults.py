"""Whatever a server does, a read gives the right values or an error that names the cause."""

import gzip
import json
import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE, Popen

import pytest

from support import faults, remote
from support.faults import at_first, refuse
from support.playback import play
from support.server import Server

pytestmark = pytest.mark.threads


@pytest.fixture
def data_set(server):
    return remote.make_set(server.root, server.url("data.bin"))


@pytest.mark.parametrize("name", [name for name in faults.PASSING if name != "no reply"])
def test_passing_fault_gives_right_values(server, data_set, name):
    server.hook = at_first(2, faults.PASSING[name])
    assert remote.read(data_set).stderr == ""
    assert len(server.requests) >= 3


def test_silence_is_survived_and_a_slow_server_gets_through(tmp_path):
    def be_slow(request, reply):
        reply.delay = 3.5  # longer than the first attempt waits

    def count_requests(name, hook):
        (tmp_path / name).mkdir()
        with Server(tmp_path / name, hook) as server:
            assert remote.read(remote.make_set(server.root, server.url("data.bin"))).stderr == ""
            return len(server.requests)

    with ThreadPoolExecutor() as pool:
        silent = pool.submit(count_requests, "silent", at_first(1, faults.stay_silent))
        slow = pool.submit(count_requests, "slow", be_slow)
        assert silent.result() >= 2
        assert slow.result() >= 1


@pytest.mark.parametrize("fault", [faults.cut_body, faults.shorten])
def test_partial_reply_is_resumed(server, data_set, fault):
    server.hook = at_first(1, fault)
    remote.read(data_set)
    assert server.bytes_sent == remote.VALUES.nbytes


def send_page(headers):
    return lambda request, reply: reply.replace(200, faults.LOGIN_PAGE, headers)


def send_part_of_page(request, reply):
    reply.headers["Content-Type"] = "text/html; charset=utf-8"


def send_apology(request, reply):
    reply.replace(200, b"Closed for maintenance. " * 2000, {"Content-Type": "text/plain"})


def send_other_range(request, reply):
    faults.send_range(reply, request.range[0] - 4, reply.body)


def compress(request, reply):
    reply.headers["Content-Encoding"] = "gzip"


def change_header(name, value):
    return lambda request, reply: reply.headers.update({name: value})


def send_too_much(request, reply):
    reply.headers["Content-Length"] = None
    reply.body += b"more"
    reply.cut_after = len(reply.body)


def redirect_to(url, body_bytes=0):
    return lambda request, reply: reply.replace(302, bytes(body_bytes), headers={"Location": url})


LASTING = {
    "403": (refuse(403), "HTTP 403, access denied"),
    "404": (refuse(404), "HTTP 404, not found"),
    "disabled key": (refuse(400, "KMS.DisabledException"), "HTTP 400 KMS.DisabledException"),
    "login page": (send_page({"Content-Type": "text/html"}), "login page"),
    "login page as a file": (send_page({"ETag": '"1"'}), "login page"),
    "login page as a range": (send_part_of_page, "login page"),
    "apology": (send_apology, "ignores Range"),
    "other range": (send_other_range, "another range"),
    "empty 200": (refuse(200), "empty reply"),
    "204": (refuse(204), "HTTP 204"),
    "compressed": (compress, "Content-Encoding gzip"),
    "206 without a range": (change_header("Content-Range", None), "without saying which"),
    "senseless range": (change_header("Content-Range", "bytes 9-3/2"), "malformed"),
    "too long": (send_too_much, "longer than"),
    "redirect to a file": (redirect_to("file:///nowhere/data.bin"), "not an http"),
    "redirect without end": (redirect_to("/data.bin", 9 << 20), "cannot be followed"),
    "long wait": (refuse(429, Retry_After="3600"), "asks for a wait of 3600 s"),
}


@pytest.mark.parametrize("name", LASTING)
def test_lasting_fault_fails_at_once(server, data_set, name):
    server.hook, cause = LASTING[name]
    message = remote.failure(data_set)
    assert cause in message
    assert f"{server.url('data.bin')}, bytes 100-" in message
    assert len({request.range for request in server.requests}) == len(server.requests)


def test_a_redirect_may_have_a_long_body(server, other, data_set):
    server.hook = redirect_to(other.url("data.bin"), 300_000)
    remote.read(data_set, env=faults.NO_RETRIES)


def test_redirect_loop_ends(server, data_set):
    server.hook = faults.redirect
    assert "redirects do not end" in remote.failure(data_set)


@pytest.mark.parametrize("size", [50, 5000])
def test_truncated_file(server, data_set, size):
    os.truncate(server.root / "data.bin", size)
    assert f"has only {size} bytes" in remote.failure(data_set)


def ignore_range(content):
    def hook(request, reply):
        del reply.headers["Content-Range"]
        reply.status, reply.body = 200, content

    return hook


def test_ignored_range_is_cut_from_the_file(server, data_set):
    server.hook = ignore_range((server.root / "data.bin").read_bytes())
    assert remote.read(data_set, [("v", 3), ("v", 5), remote.EVERYTHING]).stderr == ""


@pytest.mark.parametrize(
    ("hidden", "added", "cause"),
    [
        ([], b"", "ETag"),
        (["ETag"], b"", "modification time"),
        (["ETag", "Last-Modified"], b"+", "bytes"),
    ],
)
@pytest.mark.parametrize("between_reads", [True, False])
def test_replaced_file(server, data_set, hidden, added, cause, between_reads):
    path = server.root / "data.bin"

    def replace_after_first(request, reply):
        reply.headers.update(dict.fromkeys(hidden))
        if request.number == 0:
            path.write_bytes(path.read_bytes()[::-1] + added)
            os.utime(path, (1e9, 1e9))
            if not between_reads:
                faults.cut_body(request, reply)

    server.hook = replace_after_first
    steps = [("v", 0)] * between_reads + ["read v 3 1 0 1000"]
    failed, _ = play(data_set, {"v": remote.VALUES}, steps, READAHEAD="off")
    assert "changed while it was open" in failed.stderr
    assert cause in failed.stderr


@pytest.mark.parametrize("in_place", [True, False])
def test_replaced_local_file(server, in_place):
    path = server.root / "data.bin"
    data_set = remote.make_set(server.root, "data.bin")
    document = json.loads(data_set.read_text())
    document["refs"]["v/1.0"][0] = server.url("data.bin")
    data_set.write_text(json.dumps(document))

    def replace(request, reply):
        before = path.stat().st_mtime_ns
        written = path if in_place else server.root / "new"
        written.write_bytes(path.read_bytes()[::-1])
        os.utime(written, ns=(before, before + in_place * 10**9))
        written.rename(path)

    server.hook = replace
    steps = [("v", 0), ("v", 1), "read v 3 1 0 1000"]
    failed, _ = play(data_set, {"v": remote.VALUES}, steps, READAHEAD="off")
    assert "changed while it was open" in failed.stderr


def test_read_after_a_failure_tries_again(server, data_set):
    server.hook = at_first(1, refuse(403))
    steps = ["read v 2 1 0 1000", ("v", 2)]
    failed, _ = play(data_set, {"v": remote.VALUES}, steps, READAHEAD="off")
    assert failed.status != 0


def test_retries_end_and_are_logged(server, data_set):
    server.hook = refuse(500)
    failed, _ = play(data_set, {}, ["read v 0 1 0 1000"], RETRY_SECONDS=1, LOG="info")
    assert f"gave up after {len(server.requests)} attempts" in failed.stderr
    assert failed.stderr.count("trying again") == len(server.requests) - 1
    assert 2 <= len(server.requests) <= 8


def test_outage_fails_the_whole_queue(server):
    server.hook = refuse(503)
    message = remote.io_failure("burst", server.url("a"), 5000, env={"NCREF_RETRY_SECONDS": 1})
    assert "HTTP 503; gave up" in message
    assert len(server.requests) < 500


def test_retry_after_is_honoured(server, data_set):
    times = []

    def hook(request, reply):
        times.append(time.monotonic())
        at_first(1, refuse(503, Retry_After="1"))(request, reply)

    server.hook = hook
    remote.read(data_set, [("v", 0)], READAHEAD="off")
    assert times[1] - times[0] >= 1


def test_nothing_listening(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        target = f"http://127.0.0.1:{unused.getsockname()[1]}/data.bin"
        message = remote.failure(remote.make_set(tmp_path, target), RETRY_SECONDS=100_000)
    assert "Connection refused" in message


@pytest.mark.parametrize("refusal", [refuse(503), faults.reset])
def test_server_that_allows_four_connections(server, refusal):
    content = os.urandom(16 * 1000)
    (server.root / "data.bin").write_bytes(content)
    refused = []

    def count_and_refuse(request, reply):
        refused.append(request)
        refusal(request, reply)

    server.hook = faults.admit_only(4, count_and_refuse)
    assert remote.io("burst", server.url("data.bin"), 1000) == content
    # The first 128 connections account for 124, and a busy machine has time to try for more again.
    assert 0 < len(refused) < 500


def test_connections_are_limited_and_kept(server):
    content = os.urandom(16 * 300)
    (server.root / "data.bin").write_bytes(content)
    assert remote.io("burst", server.url("data.bin"), 300, env={"NCREF_CONNECTIONS": 5}) == content
    assert len({request.connection for request in server.requests}) == 5


def test_demands_do_not_wait_behind_read_ahead(server):
    def answer_only_two(request, reply):
        if request.range[0] >= 32:
            faults.stay_silent(request, reply)

    (server.root / "data.bin").write_bytes(bytes(16 * 50))
    server.hook = answer_only_two
    env = {"NCREF_CONNECTIONS": 4, "NCREF_RETRY_SECONDS": 0}
    remote.io("overtake", server.url("data.bin"), 50, env=env)
    assert len(server.requests) <= 3 + 2


CONTENT = bytes(range(256)) * 40
SPANS = {
    "range": ((1000, 5000), CONTENT[1000:6000]),
    "whole": ((len(CONTENT),), CONTENT),
    "suffix": ((3000,), CONTENT[-3000:]),
    "start": ((99_999,), CONTENT),
}


@pytest.mark.parametrize("span", SPANS)
def test_spans(server, span):
    arguments, expected = SPANS[span]
    (server.root / "a").write_bytes(CONTENT)
    assert remote.io(span, server.root / "a", *arguments) == expected
    for fault in (faults.cut_body, faults.shorten):
        server.requests.clear()
        server.hook = at_first(2, fault)
        assert remote.io(span, server.url("a"), *arguments) == expected


def test_object_without_a_version_is_not_pieced_together(server):
    (server.root / "a").write_bytes(CONTENT)

    def replace_after_cut(request, reply):
        reply.headers.update({"ETag": None, "Last-Modified": None})
        if request.number == 0:
            faults.cut_body(request, reply)
            (server.root / "a").write_bytes(CONTENT[::-1])

    server.hook = replace_after_cut
    assert remote.io("whole", server.url("a"), len(CONTENT)) == CONTENT[::-1]


def test_whole_object_is_checked(server):
    (server.root / "a").write_bytes(gzip.compress(CONTENT))
    assert "larger than the 10 bytes" in remote.io_failure("whole", server.url("a"), 10)
    server.hook = change_header("Content-Encoding", "br")
    assert "Content-Encoding br" in remote.io_failure("whole", server.url("a"), 99_999)
    server.hook = send_page({})
    assert "login page" in remote.io_failure("whole", server.url("a"), 999_999)


def test_only_a_definite_answer_is_absence(server):
    assert remote.io("whole", server.url("a"), 10) == b"absent"
    for server.hook in (refuse(404, "NoSuchKey"), refuse(404, "BlobNotFound")):
        assert remote.io("whole", server.url("a"), 10) == b"absent"
    other_codes = [refuse(404, code) for code in ("NoSuchBucket", "NOSUCHKEY", "NoSuch")]
    for server.hook in (refuse(403), *other_codes, refuse(410)):
        assert "HTTP 4" in remote.io_failure("whole", server.url("a"), 10)
    server.requests.clear()
    server.hook = at_first(1, redirect_to("/login"))
    assert "HTTP 404" in remote.io_failure("whole", server.url("a"), 10)


def test_only_regular_files_are_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("nothing")
    assert "not a regular file" in remote.failure(remote.make_set(tmp_path, "pipe"))
    assert "link to nothing" in remote.io_failure("whole", tmp_path / "link", 10)
    assert "NCREF_REMAP" in remote.failure(remote.make_set(tmp_path, "gone.bin"))


def test_a_read_waits_for_a_lease_such_as_samba_takes(tmp_path):
    """The signal that asks for the lease ends its holder."""
    (tmp_path / "leased").write_bytes(b"values")
    hold = "f = open('leased', 'r+'); fcntl(f, F_SETLEASE, F_WRLCK); input('!')"
    command = [sys.executable, "-c", f"from fcntl import *; {hold}"]
    with Popen(command, cwd=tmp_path, stdin=PIPE, stdout=PIPE) as holder:
        if not holder.stdout.read(1):
            pytest.skip("this file system has no leases")
        assert remote.io("whole", tmp_path / "leased", 10) == b"values"


def test_folded_header_line_is_no_header_of_its_own(server):
    server.hook = lambda request, reply: reply.headers.update(Note="a\r\n Content-Range: none")
    remote.read(remote.make_set(server.root, server.url("data.bin")))

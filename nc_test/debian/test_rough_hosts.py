"""Threads, fork, exit and signals in the program that reads a set."""

import json
import os
import signal

import numpy as np
import pytest

from support import paths
from support.authority import make_authority
from support.commands import with_driver
from support.faults import admit_only, refuse
from support.scanning import refs_of
from support.server import Server
from support.sets import array_refs, write_set

ROWS, COLUMNS = 48, 500
VALUES = np.arange(ROWS * COLUMNS, dtype="<i4").reshape(ROWS, COLUMNS)
FOREVER = 3600


@pytest.fixture(params=["http", "https", "cached"])
def server(request, tmp_path, monkeypatch):
    """OpenSSL and the disk cache have state of their own that a fork or an exit can spoil."""
    context = None
    if request.param == "https":
        authority, context = make_authority(tmp_path)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    with Server(tmp_path, tls_context=context) as running:
        if request.param == "cached":
            running.seconds_ahead = 60  # so that its files are old enough to be kept
            monkeypatch.setenv("NCREF_CACHE_DISK", "100K")  # about half of the chunks
            monkeypatch.setenv("NCREF_CACHE_DIR", str(tmp_path / "cache"))
        yield running


@pytest.fixture
def play(tmp_path, server):
    """Runs a scenario on a set with a chunk a row, whose halves lie in two targets."""
    halves = [
        array_refs("v", VALUES, "yx", (1, COLUMNS), tmp_path / name, server.url(name), level=1)
        for name in ("early.bin", "late.bin")
    ]
    late = {f"v/{row}.0": halves[1][f"v/{row}.0"] for row in range(ROWS // 2, ROWS)}
    write_set(tmp_path / "set.json", halves[0] | late)

    def run(scenario):
        program = paths.built("rough_host")
        return with_driver(program, scenario, server.url("set.json"), cwd=tmp_path, timeout=120)

    return run


def interrupt(folder):
    os.kill(int((folder / "pid").read_text()), signal.SIGINT)


@pytest.mark.threads
@pytest.mark.parametrize("scenario", ["threads_open", "threads_share", "read_at_exit"])
def test_values_are_right(play, scenario):
    assert play(scenario).stderr == ""


@pytest.mark.parametrize("scenario", ["fork_after_open", "fork_among_threads"])
def test_a_forked_child_reads(play, server, scenario):
    if scenario == "fork_among_threads" and paths.SANITIZERS:
        pytest.skip("a sanitizer's allocator may be left locked in the child")
    server.hook = lambda request, reply: setattr(reply, "delay", 0.005)
    assert play(scenario).stderr == ""


@pytest.mark.threads
@pytest.mark.parametrize("scenario", ["close_in_flight", "exit_in_flight"])
def test_the_end_does_not_wait_for_read_ahead(play, server, scenario):
    def stall_late_rows(request, reply):
        if request.path == "/late.bin":
            reply.delay = FOREVER

    server.hook = stall_late_rows
    assert play(scenario).stderr == ""


def test_an_idle_parent_leaves_a_small_servers_connections_to_its_child(play, server):
    server.hook = admit_only(1, refuse(503), after=3)
    assert play("fork_while_idle").stderr == ""


def test_floating_point_traps_do_not_fire(play, tmp_path):
    refs = refs_of(tmp_path / "set.json")
    refs[".zattrs"] = '{"tiny": 1e-310, "huge": 1e999, "range": [NaN, 1e-40]}'
    # The first value then decodes to a subnormal number.
    scaled = {"id": "fixedscaleoffset", "scale": 1, "offset": 1e-310, "dtype": "<f8"}
    array = {"dtype": "<f8", "filters": [scaled | {"astype": "<i4"}]}
    refs["v/.zarray"] = json.dumps(json.loads(refs["v/.zarray"]) | array)
    write_set(tmp_path / "set.json", refs)
    assert play("float_traps").stderr == ""


def test_handlers_stay_and_run_on_the_programs_own_thread(play, server, tmp_path):
    server.hook = lambda request, reply: interrupt(tmp_path)
    assert play("own_handlers").stderr == ""


def test_ctrl_c_ends_a_stalled_read(play, server, tmp_path):
    def stall_and_interrupt(request, reply):
        if request.path == "/early.bin":
            reply.delay = FOREVER
            interrupt(tmp_path)

    server.hook = stall_and_interrupt
    with pytest.raises(AssertionError, match=f"ended with status {-signal.SIGINT}"):
        play("read_all")

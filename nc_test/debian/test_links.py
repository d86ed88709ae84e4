"""How ncref uses the way to a host: its addresses, a narrow link, and several network threads."""

import ctypes
import itertools
import json
import re
import resource
import socket
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import faults, paths, remote, sets
from support.authority import make_authority
from support.clouds import make_cloud_authority, running_clouds
from support.commands import ncref
from support.narrow_link import NarrowLink
from support.playback import field
from support.server import Server, free_port
from support.session import Session

BURST = 32


def hold_until(count):
    """Requests after that many pass, since a busy machine may have made ncref send one again."""
    arrivals, everyone = itertools.count(1), threading.Barrier(count, timeout=60)
    return lambda *_: next(arrivals) <= count and everyone.wait()


with_many_addresses = pytest.mark.skipif(
    bool(paths.SANITIZERS), reason="a sanitizer has its own getaddrinfo"
)


@with_many_addresses
@pytest.mark.parametrize("listening", [(1, 2, 3, 4), (1, 3), (2,)])
def test_connections_spread_over_the_addresses_that_answer(tmp_path, listening):
    (tmp_path / "a").write_bytes(content := np.random.default_rng(0).bytes(16 * BURST))
    hook, port, servers = hold_until(BURST), 0, []
    with ExitStack() as stack:
        for number in listening:
            address = (f"127.0.0.{number}", port)
            servers.append(stack.enter_context(Server(tmp_path, hook, address=address)))
            port = servers[0].port
        env = {"LD_PRELOAD": paths.built("many_addresses.so"), "NCREF_RETRY_SECONDS": 0}
        # After a second refusal, libcurl 7.88 waits until it is broken off.
        (tmp_path / ".ncrc").write_text("HTTP.CONNECTTIMEOUT=1\n")
        env |= {"HOME": tmp_path, "NCRCENV_IGNORE": None}
        assert remote.io("burst", f"http://many.test:{port}/a", BURST, env=env) == content
    counts = [len(server.requests) for server in servers]
    assert sum(counts) == BURST and min(counts) >= BURST // len(listening) // 3, counts


def drop_packets(stack, address):
    """The kernel ignores new connections to a listener whose backlog is full."""
    listener = stack.enter_context(socket.create_server(address, backlog=0))
    stack.enter_context(socket.create_connection(listener.getsockname()))


@pytest.fixture
def many(tmp_path):
    """many(bad) serves many.test at four addresses, where `bad` maps a number to its fault."""
    (tmp_path / "other").mkdir()
    authority, context = make_authority(tmp_path, ["many.test"])
    _, untrusted = make_authority(tmp_path / "other", ["many.test"])
    (tmp_path / ".ncrc").write_text("HTTP.CONNECTTIMEOUT=2\n")
    env = {"LD_PRELOAD": paths.built("many_addresses.so"), "NCREF_RETRY_SECONDS": 0}
    env |= {"SSL_CERT_FILE": authority, "HOME": tmp_path, "NCRCENV_IGNORE": None}

    def serve(bad, hook=None):
        port = free_port()
        for number in range(1, 5):
            address, fault = (f"127.0.0.{number}", port), bad.get(number)
            if fault == "drops packets":
                drop_packets(stack, address)
            elif fault != "refuses":
                own_hook = faults.stay_silent if fault == "never replies" else hook
                own_context = untrusted if fault == "wrong certificate" else context
                stack.enter_context(Server(tmp_path, own_hook, own_context, address))
        return f"https://many.test:{port}", env

    with ExitStack() as stack:
        yield serve


@with_many_addresses
@pytest.mark.parametrize("number", [1, 3])
@pytest.mark.parametrize("fault", ["wrong certificate", "drops packets", "never replies"])
def test_one_bad_address_costs_no_retry_and_no_connections(tmp_path, many, fault, number):
    origin, env = many({number: fault}, lambda _, reply: setattr(reply, "delay", 0.1))
    values = field(BURST, 2, 2048)
    refs = sets.array_refs("v", values, "txy", (1, 1, 2048), tmp_path / "data", f"{origin}/data")
    env |= {"NCREF_LOG": "info", "NCREF_READAHEAD": "off"}
    if fault == "never replies":  # without any retries, a reply is awaited for 20 s
        env["NCREF_RETRY_SECONDS"] = 1
    with Session(sets.write_set(tmp_path / "set.json", refs), env) as session:
        for column in range(2):
            assert_array_equal(session.read("v", np.s_[:, column]), values[:, column])
        assert "pushes back" not in session.complaints


@with_many_addresses
@pytest.mark.parametrize("others", ["wrong certificate", "refuses"])
def test_a_wrong_certificate_is_the_error_when_no_address_works(many, others):
    origin, env = many({1: "wrong certificate", 2: others, 3: others, 4: others})
    assert "certificate is not trusted" in remote.io_failure("burst", f"{origin}/a", BURST, env=env)


def chunked_set(folder, values, target):
    refs = sets.array_refs("v", values, ("t", "x"), (1, values.shape[1]), folder / "data", target)
    return sets.write_set(folder / "set.json", refs)


def test_a_reply_that_trickles_is_not_sent_again(tmp_path):
    """One record of TLS takes longer than the 3 s that ncref waits for a silent server."""
    authority, context = make_authority(tmp_path)
    (tmp_path / "a").write_bytes(content := bytes(16_000))
    with (
        Server(tmp_path, tls_context=context) as server,
        NarrowLink(server.port, 4000, 200) as link,
    ):
        url = f"https://127.0.0.1:{link.port}/a"
        assert remote.io("range", url, 0, 16_000, env={"SSL_CERT_FILE": authority}) == content
    assert len(server.requests) == 1


@pytest.mark.threads
def test_read_ahead_makes_way_for_a_demand_on_a_narrow_link(server, tmp_path):
    values, connections = field(400, 32_768), 8
    with NarrowLink(server.port, 3_000_000, 16_384) as link:
        refs = chunked_set(tmp_path, values, f"http://127.0.0.1:{link.port}/data")
        with Session(refs, {"NCREF_CONNECTIONS": connections}) as session:
            for step in range(40):
                assert_array_equal(session.read("v", step), values[step])
            before = len(server.requests)
            assert_array_equal(session.read("v", np.s_[384:]), values[384:])
            meanwhile = [each.range[0] // values[0].nbytes for each in server.requests[before:]]
            # Read-ahead that was sent just before the demand may arrive among its first requests.
            demanded = [at for at, step in enumerate(meanwhile) if step >= 384]
            first, last = demanded[connections], demanded[-1]
            assert min(meanwhile[first:last]) >= 384, meanwhile
            for step in range(40, 56):
                assert_array_equal(session.read("v", step), values[step])


def network_threads(session):
    names = [path.read_text() for path in Path(f"/proc/{session.process.pid}/task").glob("*/comm")]
    return names.count("ncref network\n")


def most_network_threads():
    """With libcurl 8.11 to 8.15, ncref keeps to one."""
    version = ctypes.CDLL("libcurl.so.4").curl_version
    version.restype = ctypes.c_char_p
    return 1 if re.match(rb"libcurl/8\.1[1-5]\.", version()) else 4


@pytest.mark.threads
@pytest.mark.parametrize(("threads", "expected"), [(2, 1), (16, most_network_threads())])
def test_many_cores_get_several_network_threads(tmp_path, threads, expected):
    authority, context = make_authority(tmp_path)
    values = field(256, 3, 2048)
    with Server(tmp_path, tls_context=context) as server:
        data = tmp_path / "data"
        refs = sets.array_refs("v", values, "txy", (1, 1, 2048), data, server.url(data))
        env = {"SSL_CERT_FILE": authority, "NCREF_THREADS": threads, "NCREF_CACHE_DEFAULT": 0}
        with Session(sets.write_set(tmp_path / "set.json", refs), env) as session:
            server.hook = hold_until(64)
            assert_array_equal(session.read("v", np.s_[:64, 0]), values[:64, 0])
            assert network_threads(session) == expected
            kinds = [fault for name, fault in faults.PASSING.items() if name != "no reply"]
            server.hook = faults.AtRandom(kinds, share=0.05)
            for column in range(3):
                assert_array_equal(session.read("v", np.s_[:, column]), values[:, column])
            for step in range(0, 200, 3):  # the close then cancels read-ahead on every thread
                assert_array_equal(session.read("v", step), values[step])
            assert session.open(tmp_path / "set.json")


def large_set(folder, target):
    """It is large enough for connections to open while it is parsed."""
    (folder / "data").write_bytes(bytes(range(100)))
    array = {"zarr_format": 2, "shape": [100_000], "chunks": [1], "dtype": "|u1", "order": "C"}
    array |= {"compressor": None, "filters": None, "fill_value": None}
    refs = {f"v/{i}": [target, i % 100, 1] for i in range(100_000)}
    return sets.write_set(folder / "set.json", refs | {"v/.zarray": json.dumps(array)})


def await_early_replies(session):
    """The log names a request as it ends, and then at once comes whatever its reply causes."""
    deadline = time.monotonic() + 60
    while session.complaints.count("/.ncref-connect") < 4:
        assert time.monotonic() < deadline, session.complaints
        time.sleep(0.01)


@pytest.mark.threads
@pytest.mark.parametrize(
    "answer",
    [
        faults.refuse(429),
        faults.refuse(302, Location="/login"),
        faults.refuse(200, RateLimit="limit=9, remaining=0, reset=30"),
    ],
    ids=["throttling", "redirect", "quota"],
)
def test_the_reply_to_an_early_request_has_no_effect(server, tmp_path, answer):
    server.hook = answer
    with Session(large_set(tmp_path, server.url("data")), {"NCREF_LOG": "debug"}) as session:
        await_early_replies(session)
        server.hook = None
        assert session.read("v", 99_907) == 7
        assert not re.search("pushes back|no more requests", session.complaints)
    assert {each.path for each in server.requests} == {"/.ncref-connect", "/data"}


@pytest.mark.threads
def test_a_denied_early_request_starts_no_login(tmp_path):
    (tmp_path / "bucket").mkdir()
    path = large_set(tmp_path / "bucket", "s3://bucket/data")
    with running_clouds(tmp_path, make_cloud_authority(tmp_path)) as clouds:
        env = clouds.env | clouds.ec2_env | {"NCREF_INSTANCE_BUCKETS": "*", "NCREF_LOG": "debug"}
        with Session(path, env) as session:
            await_early_replies(session)
            assert [each.status for each in clouds.reads] == [403] * 4
            clouds.is_public = True
            assert session.read("v", 99_907) == 7
        assert clouds.metadata.requests == []


def test_connections_open_while_a_large_set_is_parsed(server, tmp_path):
    path = large_set(tmp_path, server.url("data"))
    ncref("info", path)
    with Session(path, {"NCREF_READAHEAD": "file"}) as session:
        assert server.requests == []
    server.hook = hold_until(4)
    with Session(path) as session:
        deadline = time.monotonic() + 60
        while sum(each.status == 404 for each in server.requests) < 4:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        server.hook = None
        assert all(each.path != "/data" for each in server.requests)
        assert session.read("v", 99_907) == 7


@pytest.mark.threads
def test_several_network_threads_leave_half_the_descriptors_to_the_program(tmp_path):
    hosts, rows, most_files = 6, 60, 256
    values = field(hosts * rows, 2, 2048)
    refs = sets.array_refs("v", values, "txy", (1, 1, 2048), tmp_path / "data")
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(tmp_path, hold_until(rows))) for _ in range(hosts)]
        for row in range(hosts * rows):
            refs[f"v/{row}.0.0"][0] = servers[row // rows].url("data")
        env = {"NCREF_THREADS": 16, "NCREF_READAHEAD": "off"} | faults.NO_RETRIES
        with Session(sets.write_set(tmp_path / "set.json", refs), env) as session:
            resource.prlimit(session.process.pid, resource.RLIMIT_NOFILE, (most_files, most_files))
            descriptors = Path(f"/proc/{session.process.pid}/fd")
            before = len(list(descriptors.iterdir()))
            for first in range(0, hosts * rows, rows):
                part = np.s_[first : first + rows, 0]
                assert_array_equal(session.read("v", part), values[part])
                loops = network_threads(session)
                assert loops > 1 or most_network_threads() == 1
                assert len(list(descriptors.iterdir())) <= before + most_files // 2 + 4 * loops

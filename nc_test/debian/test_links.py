"""How ncref uses the way to a host: its addresses, a narrow link, and several network threads."""

import json
import resource
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import faults, paths, remote, sets
from support.authority import make_authority
from support.commands import ncref
from support.narrow_link import NarrowLink
from support.playback import field
from support.server import Server
from support.session import Session

BURST = 32


def hold_until(count):
    everyone = threading.Barrier(count, timeout=60)
    return lambda *_: everyone.wait()


@pytest.mark.skipif(bool(paths.SANITIZERS), reason="a sanitizer has its own getaddrinfo")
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
        assert remote.io("burst", f"http://many.test:{port}/a", BURST, env=env) == content
    counts = [len(server.requests) for server in servers]
    assert sum(counts) == BURST and min(counts) >= BURST // len(listening) // 3, counts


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
    values = field(400, 32_768)
    with NarrowLink(server.port, 3_000_000, 16_384) as link:
        refs = chunked_set(tmp_path, values, f"http://127.0.0.1:{link.port}/data")
        with Session(refs, {"NCREF_CONNECTIONS": 8}) as session:
            for step in range(40):
                assert_array_equal(session.read("v", step), values[step])
            before = len(server.requests)
            assert_array_equal(session.read("v", np.s_[384:]), values[384:])
            meanwhile = [each.range[0] // values[0].nbytes for each in server.requests[before:]]
            first, *_, last = (at for at, step in enumerate(meanwhile) if step >= 384)
            assert min(meanwhile[first:last]) >= 384, meanwhile
            for step in range(40, 56):
                assert_array_equal(session.read("v", step), values[step])


def network_threads(session):
    names = [path.read_text() for path in Path(f"/proc/{session.process.pid}/task").glob("*/comm")]
    return names.count("ncref network\n")


@pytest.mark.threads
@pytest.mark.parametrize(("threads", "expected"), [(2, 1), (16, 4)])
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


def test_connections_open_while_a_large_set_is_parsed(server, tmp_path):
    (tmp_path / "data").write_bytes(bytes(range(100)))
    array = {"zarr_format": 2, "shape": [100_000], "chunks": [1], "dtype": "|u1", "order": "C"}
    array |= {"compressor": None, "filters": None, "fill_value": None}
    refs = {f"v/{i}": [server.url("data"), i % 100, 1] for i in range(100_000)}
    path = sets.write_set(tmp_path / "set.json", refs | {"v/.zarray": json.dumps(array)})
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
        env = {"NCREF_THREADS": 16, "NCREF_READAHEAD": "off"}
        with Session(sets.write_set(tmp_path / "set.json", refs), env) as session:
            resource.prlimit(session.process.pid, resource.RLIMIT_NOFILE, (most_files, most_files))
            descriptors = Path(f"/proc/{session.process.pid}/fd")
            before = len(list(descriptors.iterdir()))
            for first in range(0, hosts * rows, rows):
                part = np.s_[first : first + rows, 0]
                assert_array_equal(session.read("v", part), values[part])
                loops = network_threads(session)
                assert loops > 1
                assert len(list(descriptors.iterdir())) <= before + most_files // 2 + 4 * loops

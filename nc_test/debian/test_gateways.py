"""Hosts that only redirect, and hosts that ration their requests."""

import json
import os
import time
from collections import Counter

import numpy as np
import pytest

from support import faults, remote, sets
from support.authority import make_authority
from support.playback import field, play
from support.server import Server

pytestmark = pytest.mark.threads

RANGES = 64
CONTENT = os.urandom(16 * RANGES)


class Gateway:
    """Sends each request on to a signed URL of the bucket."""

    def __init__(self, front, bucket):
        self.front, self.bucket, self.signature = front, bucket, 0
        front.hook, bucket.hook = self.redirect, self.check_signature

    def redirect(self, request, reply):
        signed = f"{self.bucket.origin}{request.path}?Signature={self.signature}"
        reply.replace(303, headers={"Location": signed})

    def check_signature(self, request, reply):
        if not request.target.endswith(f"={self.signature}"):
            reply.replace(403)


@pytest.fixture
def gateway(server, tmp_path):
    with Server(tmp_path) as bucket:
        yield Gateway(server, bucket)


@pytest.fixture
def earthdata(tmp_path, server):
    """A host that is known to be a gateway before its first reply."""
    authority, context = make_authority(tmp_path)
    (tmp_path / "a").write_bytes(CONTENT)
    with Server(tmp_path, tls_context=context) as front:
        site = Gateway(front, server)
        site.env = {"SSL_CERT_FILE": authority, "NCREF_EARTHDATA_HOSTS": "127.0.0.1"}
        site.burst = ("burst", front.url("a"), RANGES)
        yield site


def test_a_burst_asks_earthdata_once(earthdata):
    assert remote.io(*earthdata.burst, env=earthdata.env) == CONTENT
    assert len(earthdata.front.requests) == 1
    assert len(earthdata.bucket.requests) == RANGES


def test_a_burst_waits_out_throttling_with_one_request_at_a_time(earthdata):
    def throttle_at_first(request, reply):
        (faults.refuse(429) if request.number < 5 else earthdata.redirect)(request, reply)

    earthdata.front.hook = throttle_at_first
    assert remote.io(*earthdata.burst, env=earthdata.env) == CONTENT
    assert len(earthdata.front.requests) == 6


def test_a_signature_that_expires_in_a_burst_is_renewed_once(earthdata):
    def expire_after_first(request, reply):
        earthdata.check_signature(request, reply)
        earthdata.signature = 1

    earthdata.bucket.hook = expire_after_first
    assert remote.io(*earthdata.burst, env=earthdata.env) == CONTENT
    assert len(earthdata.front.requests) == 2


@pytest.mark.parametrize("failing", ["front", "bucket"])
@pytest.mark.parametrize("status", [403, 503])
def test_a_whole_burst_fails_with_its_leader(earthdata, failing, status):
    getattr(earthdata, failing).hook = faults.refuse(status)
    env = earthdata.env | {"NCREF_RETRY_SECONDS": 1}
    assert f"HTTP {status}" in remote.io_failure(*earthdata.burst, env=env)


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        (
            "https://urs.example/approve_app?client_id=a",
            "https://urs.example/approve_app?client_id=a",
        ),
        ("https://urs.example/a b\x1b[2J", "https://urs.example/a%20b%1B[2J"),
        ("javascript:alert(1)", None),
        (7, None),
    ],
)
def test_an_unaccepted_licence_shows_where_to_accept_it(earthdata, page, shown):
    body = json.dumps({"error_description": "EULA Acceptance Failure", "resolution_url": page})
    earthdata.front.hook = lambda request, reply: reply.replace(
        403, body.encode(), {"Content-Type": "application/json"}
    )
    advice = f"accept the archive's terms at {shown}" if shown else "check EARTHDATA_TOKEN"
    message = remote.io_failure(*earthdata.burst, env=earthdata.env)
    assert f"HTTP 403, access denied; {advice}" in message

    elsewhere = earthdata.env | {"NCREF_EARTHDATA_HOSTS": ""}
    assert "urs.example" not in remote.io_failure(*earthdata.burst, env=elsewhere)


def test_followers_can_be_promoted_and_cancelled(earthdata):
    def answer_only_two(request, reply):
        if request.range[0] >= 32:
            reply.cut_after = 0

    earthdata.bucket.hook = answer_only_two
    remote.io("overtake", earthdata.front.url("a"), RANGES, env=earthdata.env)


def write_files(gateway, count, rows):
    """A set whose rows lie far apart, `rows` of them in each file."""
    values = field(count * rows, 10)
    root = gateway.front.root
    refs = sets.array_refs("v", values, "tx", (1, 10), root / "unused", "unused")
    for row, content in enumerate(values):
        name, offset = f"{row // rows}.bin", row % rows * 100_000
        with (root / name).open("r+b" if offset else "wb") as file:
            os.pwrite(file.fileno(), content.tobytes(), offset)
        refs[f"v/{row}.0"] = [gateway.front.url(name), offset, content.nbytes]
    return sets.write_set(root / "set.json", refs), {"v": values}


def test_a_host_that_has_redirected_is_asked_once_for_each_file(gateway):
    path, arrays = write_files(gateway, 4, 20)
    play(path, arrays, [("v", 0), ("v", np.s_[:])], READAHEAD="off")
    assert len(gateway.bucket.requests) == 80
    assert set(Counter(request.path for request in gateway.front.requests).values()) == {1}


@pytest.mark.parametrize("rows", [2, 20])
def test_a_host_is_still_read_after_followers_were_cancelled(gateway, rows):
    """A read fails on one file while its calls for another wait for their leader."""

    def lose_one_and_hold_another(request, reply):
        gateway.redirect(request, reply)
        if request.path == "/1.bin":
            reply.replace(404)
            reply.delay = 0.2
        elif request.path == "/2.bin":
            reply.delay = 1

    gateway.front.hook = lose_one_and_hold_another
    path, arrays = write_files(gateway, 4, rows)
    steps = [("v", 0), f"read v {rows} {2 * rows} 0 10", ("v", 3 * rows), ("v", np.s_[3 * rows :])]
    failed, _ = play(path, arrays, steps, READAHEAD="off")
    assert failed.status != 0


def test_a_host_that_only_redirects_recovers_from_throttling(gateway):
    def throttle_at_first(request, reply):
        (faults.refuse(429) if request.number < 100 else gateway.redirect)(request, reply)
        reply.delay = 0.02

    gateway.front.hook = throttle_at_first
    path, arrays = write_files(gateway, 300, 1)
    play(path, arrays, [("v", np.s_[:])], READAHEAD="off")
    assert len({request.connection for request in gateway.front.requests[-50:]}) >= 4


def spellings(remaining, seconds):
    at = time.time() + seconds
    return {
        "policies": {"RateLimit": f'"day";r=7;t=9999, "resolvers";r={remaining};t={seconds}'},
        "dictionary": {"RateLimit": f"limit=100, remaining={remaining}, reset={seconds}"},
        "fields": {"RateLimit-Remaining": remaining, "RateLimit-Reset": seconds},
        "since 1970": {"X-RateLimit-Remaining": remaining, "X-RateLimit-Reset": f"{at:.3f}"},
        "milliseconds": {"x-ratelimit-reset": int(at * 1000), "x-ratelimit-remaining": remaining},
    }


@pytest.mark.parametrize("spelling", spellings(0, 0))
@pytest.mark.parametrize("status", [403, 429])
def test_a_refusal_tells_the_wait_in_ratelimit_headers(server, spelling, status):
    server.hook = lambda request, reply: reply.replace(status, b"", spellings(0, 290)[spelling])
    message = remote.io_failure("start", server.url("a"), 1)
    assert abs(int(message.partition("asks for a wait of ")[2].split()[0]) - 290) < 30
    assert len(server.requests) == 1


@pytest.mark.parametrize("spelling", spellings(0, 0))
def test_a_quota_that_is_not_used_up_causes_no_wait(server, spelling):
    server.hook = faults.at_first(
        1, lambda request, reply: reply.replace(429, b"", spellings(1, 290)[spelling])
    )
    assert remote.io("start", server.url("a"), 1) == b"absent"


def test_a_good_reply_that_uses_the_quota_up_pauses_the_host(server):
    times = []

    def ration(request, reply):
        times.append(time.monotonic())
        reply.headers |= spellings(0, 1 if request.number == 0 else 9999)["policies"]

    server.hook = ration
    path = remote.make_set(server.root, server.url("data.bin"))
    remote.read(path, [("v", 0), ("v", 4), ("v", 2)], READAHEAD="off")
    assert times[1] - times[0] >= 1

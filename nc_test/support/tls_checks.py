"""Whom ncref trusts and what its handshakes cost, on whichever libcurl and OpenSSL a program has.

A test module imports the class and defines the fixture `libraries`: variables that choose those.
"""

import os
import re
import shutil
import ssl
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import remote, sets
from support.authority import issue
from support.commands import run
from support.faults import NO_RETRIES
from support.nginx import running_nginx
from support.playback import field
from support.server import Server
from support.session import Session

CONNECTIONS = 32
CONTENT = os.urandom(16 * CONNECTIONS)
SYSTEM_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
LEAF = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"


def signed_by(name):
    return f"-CA {name}.pem -CAkey {name}.key"


def make_certificates(folder):
    """A root, a middle authority and a server, and a twin of the root that has only its name."""
    issue(folder, "root")
    shutil.move(folder / "root.pem", folder / "twin.pem")
    issue(folder, "root")
    issue(folder, "stranger")
    issue(folder, "middle", signed_by("root"))
    issue(folder, "server", f"{signed_by('middle')} {LEAF}")
    issue(folder, "client", f"{signed_by('middle')} -addext basicConstraints=CA:FALSE")
    for name, option in [("approved", "-addtrust"), ("rejected", "-addreject")]:
        options = f"-in root.pem -trustout {option} serverAuth -out {name}.pem"
        run("openssl", "x509", *options.split(), cwd=folder)
    shutil.copy(SYSTEM_BUNDLE, folder / "system.pem")
    shutil.copy(folder / "stranger.key", folder / "key.pem")
    (folder / "words.pem").write_text("# A comment\r\n\r\n")
    (folder / "broken.pem").write_text((folder / "stranger.pem").read_text().replace("MII", "AAA"))
    join(folder / "chain.pem", folder, "server middle")


def join(path, issued, names):
    path.write_bytes(b"".join((issued / f"{name}.pem").read_bytes() for name in names.split()))
    return path


def hashed_folder(path, issued, names):
    path.mkdir()
    for name in names.split():
        shutil.copy(issued / f"{name}.pem", path)
    run("openssl", "rehash", path)
    return path


def serve(root, issued, version="TLSv1_3"):
    (root / "a").write_bytes(CONTENT)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(issued / "chain.pem", issued / "server.key")
    context.maximum_version = ssl.TLSVersion[version]
    return Server(root, tls_context=context), context


def hold_until_all_are_connected():
    everyone = threading.Barrier(CONNECTIONS, timeout=60)
    return lambda request, reply: request.number < CONNECTIONS and everyone.wait()


class TestAuthoritiesAndSessions:
    @pytest.fixture(scope="module")
    def issued(self, tmp_path_factory):
        folder = tmp_path_factory.mktemp("issued")
        make_certificates(folder)
        return folder

    @pytest.mark.parametrize(
        ("bundle", "folder", "is_trusted"),
        [
            ("system root", "", True),
            ("words root words", "", True),
            ("middle", "", True),
            ("server", "", True),
            ("twin root", "", True),
            ("root twin", "", True),
            ("approved", "", True),
            ("key root", "", True),
            ("stranger", "twin root", True),
            ("root", "stranger", True),
            ("system", "stranger", False),
            ("twin", "", False),
            ("twin", "root", False),
            ("rejected", "", False),
            ("root broken", "", False),
            ("words", "root", False),
        ],
    )
    def test_it_trusts_what_openssl_trusts(
        self, libraries, issued, tmp_path, bundle, folder, is_trusted
    ):
        env = {"SSL_CERT_FILE": join(tmp_path / "bundle", issued, bundle)}
        places = ["-CAfile", env["SSL_CERT_FILE"], "-no-CAstore", "-no-CApath"]
        if folder:
            env["SSL_CERT_DIR"] = hashed_folder(tmp_path / "folder", issued, folder)
            places[-1:] = ["-CApath", env["SSL_CERT_DIR"]]
        chain = "-partial_chain -purpose sslserver -untrusted middle.pem server.pem"
        verdict = run("openssl", "verify", *places, *chain.split(), cwd=issued, check=False)
        assert (verdict.returncode == 0) == is_trusted

        with serve(tmp_path, issued)[0] as server:
            read = ("range", server.url("a"), 0, 16)
            if is_trusted:
                assert remote.io(*read, env=libraries | env) == CONTENT[:16]
            else:
                assert "trusted" in remote.io_failure(*read, env=libraries | env)
                assert server.requests == []

    @pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
    def test_most_connections_of_a_first_burst_resume(self, libraries, issued, tmp_path, version):
        env = libraries | NO_RETRIES | {"SSL_CERT_FILE": issued / "root.pem"}
        with serve(tmp_path, issued, version)[0] as server:
            server.hook = hold_until_all_are_connected()
            assert remote.io("burst", server.url("a"), CONNECTIONS, env=env) == CONTENT
        assert len({each.connection for each in server.requests if not each.is_resumed}) <= 4
        assert len({each.connection for each in server.requests}) >= CONNECTIONS

    def test_a_server_that_gives_no_session_gets_more_connections_too(
        self, libraries, issued, tmp_path
    ):
        server, context = serve(tmp_path, issued)
        context.num_tickets = 0
        server.hook = lambda request, reply: setattr(reply, "delay", 0.1)
        env = libraries | {"SSL_CERT_FILE": issued / "root.pem"}
        with server:
            assert remote.io("burst", server.url("a"), CONNECTIONS, env=env) == CONTENT
        assert len({each.connection for each in server.requests}) > 4

    @pytest.mark.parametrize("has_folder", [False, True])
    def test_each_file_of_authorities_is_opened_once(self, libraries, issued, tmp_path, has_folder):
        env = {"SSL_CERT_FILE": join(tmp_path / "bundle.pem", issued, "system root")}
        if has_folder:  # beside libcurl's own bundle
            env = {"SSL_CERT_DIR": hashed_folder(tmp_path / "folder", issued, "root stranger")}
        server, context = serve(tmp_path, issued)
        context.num_tickets = 0
        with server:
            opened = remote.files_opened("burst", server.url("a"), CONNECTIONS, env=libraries | env)
        assert len({each.connection for each in server.requests}) >= 4
        opened = [path for path in opened if re.search(r"(pem|crt|/\w{8}\.\d)$", path)]
        assert len(opened) == 1 + has_folder, opened

    def test_an_authority_that_no_chain_names_is_not_parsed(self, libraries, issued, tmp_path):
        der = ssl.PEM_cert_to_DER_cert((issued / "stranger.pem").read_text())
        key_start = b"\x03\x42\x00\x04"
        assert key_start in der
        damaged = ssl.DER_cert_to_PEM_cert(der.replace(key_start, bytes(4)))
        (tmp_path / "bundle").write_text(damaged + (issued / "root.pem").read_text())
        env = libraries | {"SSL_CERT_FILE": tmp_path / "bundle"}
        with serve(tmp_path, issued)[0] as server:
            assert remote.io("range", server.url("a"), 0, 16, env=env) == CONTENT[:16]

    def test_a_client_certificates_chain_is_completed_from_the_bundle(
        self, libraries, issued, tmp_path
    ):
        server, context = serve(tmp_path, issued)
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(issued / "root.pem")
        keys = f"HTTP.SSL.CERTIFICATE={issued}/client.pem\nHTTP.SSL.KEY={issued}/client.key"
        (tmp_path / ".ncrc").write_text(keys)
        env = {"HOME": tmp_path, "SSL_CERT_FILE": join(tmp_path / "bundle", issued, "root middle")}
        with server:
            assert remote.io("burst", server.url("a"), CONNECTIONS, env=libraries | env) == CONTENT

    @pytest.mark.threads
    @pytest.mark.parametrize("habit", ["", "keepalive_requests 30;"], ids=["steady", "hangs up"])
    def test_only_bursts_of_small_reads_take_http2(self, libraries, issued, tmp_path, habit):
        values = field(600, 10, 1024)
        env = libraries | {"SSL_CERT_FILE": issued / "root.pem", "NCREF_READAHEAD": "off"}
        with running_nginx(tmp_path, issued, habit) as server:
            target = f"{server.origin}/data"
            refs = sets.array_refs("v", values, "txy", (1, 1, 1024), tmp_path / "data", target)
            with Session(sets.write_set(tmp_path / "set.json", refs), env) as session:
                assert_array_equal(session.read("v", np.s_[:, 0]), values[:, 0], session.complaints)
                assert_array_equal(session.read("v"), values)
        small = [protocol for protocol, _, size in server.requests if size <= 65536]
        large = [protocol for protocol, _, size in server.requests if size > 65536]
        assert ("HTTP/2.0" in small) == bool(libraries)  # Debian's libcurl is too old
        assert set(large) == {"HTTP/1.1"}

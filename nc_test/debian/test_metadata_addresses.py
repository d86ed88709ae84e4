"""The clouds' fixed metadata addresses, served by mocks in the test's own network namespace."""

import ctypes
import os
import socket
import subprocess

import pytest

from support import remote
from support.clouds import SECRET, make_cloud_authority, running_clouds
from support.server import Server

INSTANCE = "169.254.169.254"
CONTAINER = "169.254.170.2"
CLONE_NEWNET = 0x40000000


@pytest.fixture(autouse=True)
def own_network():
    """This thread, and all that it starts, has only a loopback device, which has the addresses."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as usual:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip("this user may not make a network namespace")
        try:
            assert os.stat("/proc/thread-self/ns/net").st_ino != os.fstat(usual.fileno()).st_ino
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            for address in (INSTANCE, CONTAINER):
                subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
            yield
        finally:
            assert libc.setns(usual.fileno(), CLONE_NEWNET) == 0


def test_a_container_gets_its_keys_from_the_relative_uri(tmp_path, tmp_path_factory):
    authority = make_cloud_authority(tmp_path_factory.mktemp("authority"))
    with (
        running_clouds(tmp_path, authority) as clouds,
        Server(tmp_path, clouds.serve_metadata, address=(CONTAINER, 80)) as agent,
    ):
        env = clouds.env | {
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": f"/container/{SECRET}",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN": SECRET,
        }
        remote.read(remote.make_set(tmp_path, "s3://bucket/data.bin", "bucket/data.bin"), env=env)
    assert [request.status for request in agent.requests] == [200]


@pytest.mark.parametrize("host", [INSTANCE, CONTAINER, "2852039166", f"[::ffff:{INSTANCE}]"])
@pytest.mark.parametrize("is_redirected", [False, True])
def test_no_target_leads_to_a_metadata_address(tmp_path, host, is_redirected):
    url = f"http://{host}/data.bin"

    def redirect(request, reply):
        reply.replace(302, headers={"Location": url})

    with Server(tmp_path, address=("", 80)) as service, Server(tmp_path, redirect) as gateway:
        path = remote.make_set(tmp_path, gateway.url("data.bin") if is_redirected else url)
        assert "metadata service" in remote.failure(path)
        assert service.requests == []
        socket.create_connection((INSTANCE, 80)).close()  # only the rule stood in the way

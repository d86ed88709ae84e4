"""Authorities and sessions on conda-forge's libcurl and OpenSSL."""

import pytest

from support import paths, remote
from support.tls_checks import TestAuthoritiesAndSessions  # noqa: F401


@pytest.fixture
def libraries():
    return {"LD_LIBRARY_PATH": paths.conda_env("peers") / "lib"}


def test_those_are_the_libraries_in_use(libraries):
    opened = remote.files_opened("start", __file__, 0, env=libraries)
    for name in ("libcurl.so.4", "libssl.so.3"):
        assert [path for path in opened if path.endswith(name)][-1].startswith(str(paths.ENVS))

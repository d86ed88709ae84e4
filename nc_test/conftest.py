"""Fixtures for every test."""

import os
import shutil

import pytest

pytest.register_assert_rewrite("support")

from support import environment, paths  # noqa: E402
from support.server import Server  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """No test sees the user's home, proxies, credentials or settings, or leaves files behind."""
    variables = environment.clean(tmp_path_factory.mktemp("home"))
    os.environ.clear()
    os.environ.update(variables)
    yield
    if not paths.KEEP_FILES:
        shutil.rmtree(tmp_path_factory.getbasetemp(), ignore_errors=True)


@pytest.fixture
def server(tmp_path):
    """A loopback HTTP server of the test's own tmp_path."""
    with Server(tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def corpus():
    return paths.corpus()

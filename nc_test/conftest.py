"""Fixtures for every test."""

import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import environment, paths  # noqa: E402
from support.object_store import ObjectStore  # noqa: E402
from support.server import Server  # noqa: E402


def pytest_collection_modifyitems(items):
    """NCREF_MOST_CASES keeps that many cases of each parametrized test, the same in every run."""
    if "NCREF_MOST_CASES" not in os.environ:
        return
    most, cases, kept = int(os.environ["NCREF_MOST_CASES"]), {}, set()
    for item in items:
        cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
    for test, each in cases.items():
        kept.update(random.Random(test).sample(each, min(most, len(each))))
    items[:] = [item for item in items if item in kept]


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
def tmp_path(tmp_path, request):
    """Marked `in_memory`, a test avoids the disk, where syncing and then deleting files is slow."""
    is_wanted = request.node.get_closest_marker("in_memory") and not paths.KEEP_FILES
    if is_wanted and (memory := paths.folder_in_memory()):
        with tempfile.TemporaryDirectory(dir=memory) as folder:
            yield Path(folder).resolve()
    else:
        yield tmp_path


@pytest.fixture
def server(tmp_path):
    """A loopback HTTP server of the test's own tmp_path."""
    with Server(tmp_path) as running:
        yield running


@pytest.fixture
def other(tmp_path):
    """The same files as `server` has, on another port."""
    with Server(tmp_path) as running:
        yield running


@pytest.fixture(params=["local", "bucket"])
def place(request, tmp_path):
    """A copy's destination, on the mock of a bucket or not: its `name`, `folder` and `env`."""
    (tmp_path / "cloud/bucket").mkdir(parents=True)
    with ObjectStore(tmp_path / "cloud") as store:
        store.folder, store.env = tmp_path / "cloud/bucket/out", store.gcs_env
        store.name = store.folder if request.param == "local" else "gs://bucket/out"
        yield store


@pytest.fixture(scope="session")
def corpus():
    return paths.corpus()

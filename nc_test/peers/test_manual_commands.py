"""Runs the commands of the README, getting started and the recipes, as the pages have them.

Each `sh` and `python` block runs, and a `text` block is part of what the one before it prints.
Only the addresses of servers change.
"""

import os
import re
import shutil
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import netCDF4
import numpy as np
import pytest

from support import archive, manual, paths
from support.commands import run
from support.minio import running_minio
from support.mpi import OPEN_MPI

pytestmark = pytest.mark.skipif(bool(paths.SANITIZERS), reason="the pages run an ordinary build")

# Slurm's launcher, for a job of two ranks.
SRUN = 'srun() { while [[ $1 == -* ]]; do shift; done; mpiexec -n 2 "$@"; }\n'


@contextmanager
def own_manifest_kept():
    """Installing rewrites the list by which the build's owner would uninstall."""
    manifest = paths.BUILD / "install_manifest.txt"
    listed = manifest.read_bytes() if manifest.exists() else None
    try:
        yield
    finally:
        manifest.unlink(missing_ok=True)
        if listed is not None:
            manifest.write_bytes(listed)


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """The variables of a user who has a bucket, and ncref in ~/.local."""
    home, buckets = tmp_path_factory.mktemp("user"), tmp_path_factory.mktemp("buckets")
    (buckets / "bucket").mkdir()
    with own_manifest_kept(), running_minio(buckets) as minio:
        run("cmake", "--install", paths.BUILD, "--prefix", home / ".local")
        yield minio.env | OPEN_MPI | {"HOME": home}


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(paths.SOURCE / "examples", tmp_path / "examples")
    (tmp_path / "build").symlink_to(paths.BUILD)
    return tmp_path


@contextmanager
def pythons_server(folder):
    """What `python3 -m http.server` runs. Yields its origin."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def without_scripts(text):
    """The scripts build and run the tests, so they are left to .ci/run."""
    for script in re.findall(r"^scripts/\S+", text, re.MULTILINE):
        assert script in (paths.SOURCE / ".ci/run").read_text()
    return re.sub(r"^scripts/.*", "", text, flags=re.MULTILINE)


def follow(page, folder, env, origin):
    printed = ""
    for language, text in manual.blocks(page):
        text = re.sub(r"https?://[^/\s]+", origin, text)
        if language == "sh":
            command = ("bash", "-e", "-o", "pipefail", "-c", SRUN + without_scripts(text))
            printed = run(*command, cwd=folder, env=env, timeout=300).stdout
        elif language == "python":
            printed = run("ncref", "run", sys.executable, "-c", text, cwd=folder, env=env).stdout
        elif language == "text":
            assert text in printed


def values(path, name):
    with netCDF4.Dataset(path) as file:
        return file[name][:]


def test_readme(user, checkout, server):
    years = [archive.write_file(checkout / f"tas_{n}.nc", [2 * n, 2 * n + 1]) for n in range(2)]
    follow("README.md", checkout, user, server.origin)
    expected = archive.own_values(years).mean(axis=0)
    np.testing.assert_array_equal(values(checkout / "mean.nc", "tas")[0], expected)
    assert server.requests


def test_getting_started_and_recipes(user, checkout):
    env = user | {"PATH": f"{user['HOME']}/.local/bin:{os.environ['PATH']}"}
    with pythons_server(checkout / "archive") as origin:
        follow("docs/getting-started.md", checkout, env, origin)
        follow("docs/recipes.md", checkout, env, origin)

    files = [checkout / "archive/early.nc", checkout / "archive/late.nc"]
    steps = np.ma.concatenate([values(file, "temperature") for file in files])
    expected = {
        "weather.nc": steps,
        "day.nc": steps[:4],
        "time_mean.nc": steps.mean(axis=0, keepdims=True),
        "highest.nc": steps.max(axis=0, keepdims=True),
        "lowest.nc": steps.min(axis=0, keepdims=True),
    }
    for name, wanted in expected.items():
        written = values(checkout / name, "temperature")
        np.testing.assert_allclose(written.filled(np.nan), wanted.filled(np.nan), rtol=1e-6)
    assert (checkout / "mean.png").read_bytes().startswith(b"\x89PNG")

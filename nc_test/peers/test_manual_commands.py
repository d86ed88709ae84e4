"""Runs the commands of the README and the guide, as the pages have them.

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
import s3fs
import xarray

from support import archive, grib, manual, paths
from support.commands import run
from support.minio import running_minio
from support.mpi import OPEN_MPI
from support.reading import read_one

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
def minio(tmp_path_factory):
    buckets = tmp_path_factory.mktemp("buckets")
    (buckets / "bucket").mkdir()
    with running_minio(buckets) as running:
        yield running


@pytest.fixture(scope="module")
def user(tmp_path_factory, minio):
    """The variables of a user who has a bucket, and ncref in ~/.local."""
    home = tmp_path_factory.mktemp("user")
    with own_manifest_kept():
        run("cmake", "--install", paths.BUILD, "--prefix", home / ".local")
    path = f"{home}/.local/bin:{os.environ['PATH']}"
    return minio.env | OPEN_MPI | {"HOME": home, "PATH": path}


@pytest.fixture
def years(checkout, minio):
    """The files of the examples, in tas/ and in the bucket. Returns their values."""
    (checkout / "tas").mkdir()
    files = [checkout / f"tas/tas_{2000 + n}.nc" for n in range(2)]
    for number, file in enumerate(files):
        archive.write_file(file, 183 * (2 * number + np.arange(2)))
        s3fs.S3FileSystem(**minio.options).put_file(file, f"bucket/tas/{file.name}")
    return archive.own_values(files)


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


def in_bucket(name, minio):
    return xarray.open_zarr(f"s3://bucket/{name}", storage_options=minio.options)


def test_readme(user, checkout, years, minio):
    with own_manifest_kept():
        follow("README.md", checkout, user, "")
    np.testing.assert_array_equal(values(checkout / "mean.nc", "tas")[0], years.mean(axis=0))
    assert in_bucket("model.zarr", minio).sizes["time"] == 12


def test_remote_data(user, checkout, years, server):
    shutil.copy(checkout / "tas/tas_2000.nc", checkout)
    follow("docs/guide/remote-data.md", checkout, user, server.origin)
    expected = {
        "first_day.nc": years[:1],
        "yearly.nc": years.reshape(2, 2, *archive.GRID).mean(axis=1),
        "mean.nc": years.mean(axis=0, keepdims=True),
        "coldest.nc": years[:1],
        "warmest.nc": years[-1:],
    }
    for name, wanted in expected.items():
        np.testing.assert_array_equal(values(checkout / name, "tas"), wanted)


def write_archives(folder):
    for member in "r1i1p1f1", "r2i1p1f1":
        (folder / "cmip" / member).mkdir(parents=True)
        for day in range(2):
            file = archive.write_file(folder / f"cmip/{member}/tas_{day}.nc", [day])
            with netCDF4.Dataset(file, "a") as opened:
                opened.variant_label = member
    (folder / "maps").mkdir()
    for day in 1, 2:
        xarray.Dataset({"sst": ("x", [day, 7.0])}).to_netcdf(folder / f"maps/sst_2021030{day}.nc")
        (folder / f"gfs/{day}").mkdir(parents=True)
        for step in 0, 6:
            field = grib.message(
                seed=day + step, dataDate=20240100 + day, step=step, shortName="2t"
            )
            grib.write(folder / f"gfs/{day}/f{step}.grib2", [field])


def test_archives(user, checkout, years):
    write_archives(checkout)
    follow("docs/guide/archives.md", checkout, user, "")
    np.testing.assert_array_equal(values(checkout / "mean.nc", "tas")[0], years.mean(axis=0))
    assert read_one(checkout / "sst.json")["sst"].values.tolist() == [[1, 7], [2, 7]]
    grib.assert_has_fields(read_one(checkout / "gfs.json"), grib.fields(*checkout.glob("gfs/*/*")))


def test_publishing_and_writing(user, checkout, years, minio, server):
    follow("docs/guide/publishing.md", checkout, user, server.origin)
    follow("docs/guide/writing.md", checkout, user, server.origin)
    np.testing.assert_array_equal(in_bucket("tas.zarr", minio).tas, years)
    np.testing.assert_array_equal(in_bucket("mean_2000.zarr", minio).tas[0], years[:2].mean(axis=0))
    np.testing.assert_array_equal(in_bucket("max_2000.zarr", minio).tas[0], years[1])
    assert xarray.open_zarr(checkout / "sharded.zarr").equals(in_bucket("run.zarr", minio))


def test_getting_started_and_recipes(user, checkout):
    with pythons_server(checkout / "archive") as origin:
        follow("docs/guide/getting-started.md", checkout, user, origin)
        follow("docs/guide/recipes.md", checkout, user, origin)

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

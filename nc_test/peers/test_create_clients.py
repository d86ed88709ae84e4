"""Programs of every netCDF-C version write stores, which Zarr's own readers read, also in MinIO."""

import random
import signal
import sys

import netCDF4
import numpy as np
import pytest
import xarray
import zarr

from support import client_checks, creating, paths
from support.commands import run, with_driver
from support.creating import assert_writes_alike, climate, dump
from support.relay import FAULTS, Relay
from support.tensorstore_check import TensorstoreCheck

pytestmark = [pytest.mark.in_memory, pytest.mark.filterwarnings("ignore")]


class Test492(creating.HostChecks):
    prefix = paths.ENVS / "nc492"


class Test493(creating.HostChecks):
    prefix = paths.ENVS / "nc493"


class Test4100(creating.HostChecks, creating.NcoChecks):
    prefix = paths.ENVS / "nc4100"


class Test4101(creating.HostChecks):
    prefix = paths.ENVS / "nc4101"

    def test_fortran(self, tmp_path):
        compile_for = client_checks.HostChecks.compile
        program = compile_for(self, "gfortran", "write_steps_fortran.f90", tmp_path, "-lnetcdff")
        assert_writes_alike(tmp_path, program)


def test_python_and_xarray_write(tmp_path):
    assert_writes_alike(tmp_path, sys.executable, "-c", creating.PYTHON_WRITER)
    script = "import xarray; xarray.open_dataset('in.nc').to_netcdf('x.zarr', engine='netcdf4')"
    source = xarray.load_dataset(climate(tmp_path))
    with_driver(sys.executable, "-c", script, cwd=tmp_path)
    xarray.testing.assert_identical(xarray.load_dataset(tmp_path / "x.zarr", engine="zarr"), source)


def groups_of(group):
    yield group
    for child in group.groups.values():
        yield from groups_of(child)


def test_zarr_readers_read_random_stores(tmp_path):
    tensorstore = TensorstoreCheck()
    for file, store in creating.play(tmp_path, range(8), paths.ENVS / "peers"):
        root = zarr.open_consolidated(store, mode="r")
        with netCDF4.Dataset(file) as whole:
            whole.set_auto_maskandscale(False)
            for group in groups_of(whole):
                seen = xarray.open_zarr(store, group=group.path, decode_cf=False, chunks=None)
                for name, variable in group.variables.items():
                    path = f"{group.path}/{name}".lstrip("/")
                    assert root[path].shape == variable.shape
                    if variable.size == 0:
                        continue
                    values = np.asarray(variable[...])
                    np.testing.assert_array_equal(root[path][...], values, path)
                    np.testing.assert_array_equal(seen[name].values, values, path)
                    assert seen[name].dims == variable.dimensions
                    tensorstore.expect(store, path, values)
    tensorstore.run(least_count=20)


def test_clients_write_to_a_bucket_while_a_fifth_of_the_uploads_fail(minio, tmp_path):
    climate(tmp_path)
    (tmp_path / "a.cdl").write_text(creating.CDL)
    nco = paths.conda_env("nc4100") / "bin"
    commands = [
        ("nccopy", "in.nc"),
        ("sh", "-c", 'ncgen -4 -o "$0" a.cdl'),
        ("ncks", "-h", "-O", "in.nc"),
        ("ncra", "-h", "-O", "in.nc"),
        ("ncap2", "-h", "-O", "-s", "warm=tas+1", "in.nc"),
        (nco / "ncks", "-h", "-O", "in.nc"),
        ("cdo", "-s", "--no_history", "-f", "nc4", "timmean", "in.nc"),
        (sys.executable, "-c", creating.PYTHON_WRITER),
        (paths.built("write_steps_fortran"),),
    ]
    with Relay(minio, FAULTS) as relay:
        for number, command in enumerate(commands):
            store = f"s3://bucket/{number}.zarr"
            assert_writes_alike(tmp_path, *command, store=store, env=relay.env)
    assert len(relay.spoiled) > 1
    stored = zarr.open_array("s3://bucket/8.zarr/v", mode="r", storage_options=minio.options)
    np.testing.assert_array_equal(stored[...], np.arange(10, 71, 10)[:, None] + np.arange(1, 6))


def test_an_exit_without_a_close_completes_a_store_in_a_bucket(minio, tmp_path):
    script = creating.PYTHON_WRITER + "    import ctypes; ctypes.CDLL(None).exit(0)"
    with_driver(sys.executable, "-c", script, "s3://bucket/left.zarr", env=minio.env)
    run(sys.executable, "-c", creating.PYTHON_WRITER, tmp_path / "closed.nc")
    assert dump("s3://bucket/left.zarr", env=minio.env) == dump(tmp_path / "closed.nc")


DOOMED_PYTHON = """
import itertools, os, signal, sys, threading, netCDF4
file = netCDF4.Dataset(sys.argv[1], "w")
file.createDimension("t", None)
file.createDimension("x", 5000)
v = file.createVariable("v", "i4", ("t", "x"), chunksizes=(1, 1000))
for step in itertools.count():
    if step == 3:
        threading.Timer(float(sys.argv[2]), os.kill, (os.getpid(), signal.SIGKILL)).start()
    v[step] = step
    if step % 3 == 2:
        file.sync()
        print(step + 1, flush=True)
"""


@pytest.mark.parametrize("seed", range(4))
def test_a_killed_client_leaves_its_last_sync(minio, seed):
    store, delay = "s3://bucket/killed.zarr", random.Random(seed).random() / 5
    in_shell = "sh", "-c", '"$@"; exit', "sh"  # which turns the signal into a status
    command = *in_shell, sys.executable, "-c", DOOMED_PYTHON, store, delay
    result = with_driver(*command, env=minio.env, check=False)
    assert result.returncode == 128 + signal.SIGKILL, result.stderr
    synced = int(result.stdout.split()[-1])
    found = zarr.open_consolidated(store, mode="r", storage_options=minio.options)["v"][...]
    assert len(found) in (synced, synced + 3)
    assert (found == np.arange(len(found))[:, None]).all()


APPENDING_PYTHON = """
import sys, netCDF4
for name, mode in ("first", "a"), ("second", "w"), ("third", "a"):
    with netCDF4.Dataset(sys.argv[1], mode) as file:
        file.createVariable(name, "i4")
"""
APPENDING_FORTRAN = """
use netcdf
character(200) :: name
logical :: found
call get_command_argument(1, name)
inquire(file=name, exist=found)
if (.not. found) status = nf90_create(name, nf90_clobber, ncid)
if (status == nf90_eexist) error stop
end
"""


def test_a_program_that_means_to_append_replaces_no_store(minio, tmp_path):
    (tmp_path / "append.f90").write_text(APPENDING_FORTRAN)
    run("gfortran", "append.f90", "-I/usr/include", "-lnetcdff", cwd=tmp_path)
    for python, store in (
        (sys.executable, "s3://bucket/appended.zarr"),
        ("/usr/bin/python3", f"file://{tmp_path}/appended.zarr"),
    ):
        for command in (python, "-c", APPENDING_PYTHON), (tmp_path / "a.out",):
            result = with_driver(*command, store, env=minio.env, check=False)
            assert result.returncode != 0 and "meant to append" in result.stderr
            assert "\tint second ;" in dump(store, env=minio.env)


def test_nco_replaces_a_store_in_a_bucket_only_if_that_is_safe(minio, tmp_path):
    store, options = "s3://bucket/old.zarr", {"cwd": tmp_path, "env": minio.env}
    with_driver("nccopy", climate(tmp_path), store, **options)
    for arguments, advice in (
        (["in.nc", store], "--no_tmp_fl"),
        (["--no_tmp_fl", store], "another output"),
        (["--no_tmp_fl", f"{store}#mode=zarr"], "another output"),
    ):
        result = with_driver("ncrcat", "-O", *arguments, store, check=False, **options)
        assert result.returncode != 0 and advice in result.stderr
        assert dump(store, **options) == dump(tmp_path / "in.nc")
    for ncks in "ncks", paths.conda_env("nc4100") / "bin/ncks":
        with_driver(ncks, "-h", "-O", "--no_abc", store, "back.nc", **options)
        run(ncks, "-h", "-O", "--no_abc", "in.nc", "out.nc", cwd=tmp_path)
        assert dump(tmp_path / "back.nc") == dump(tmp_path / "out.nc")
    command = "ncra", "-h", "-O", "--no_tmp_fl", "in.nc"
    assert_writes_alike(tmp_path, *command, store=store, env=minio.env)

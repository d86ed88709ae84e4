"""A scan or verify that lacks processes, threads, files or memory says so, and blames no file."""

import resource
from functools import partial

import netCDF4
import pytest
from numpy.testing import assert_array_equal

from support import paths
from support.archive import field, refusal, write_file
from support.commands import ncref, run
from support.reading import read_one

pytestmark = pytest.mark.skipif(bool(paths.SANITIZERS), reason="a sanitizer needs its own room")

# The limit on processes does not bind root, so these calls are made to fail as it would.
SHORTAGE = """
#include <errno.h>
#ifdef NO_PROCESSES
int posix_spawn(void *pid, void *path, void *actions, void *attributes, void *argv, void *envp)
{
    return EAGAIN;
}
#endif
int pthread_create(void *thread, void *attributes, void *run, void *argument) { return EAGAIN; }
"""


def shortage(folder, *options):
    library = folder / "shortage.so"
    run("cc", "-shared", "-fPIC", *options, "-xc", "-", "-o", library, input=SHORTAGE)
    return str(library)


def test_no_more_processes(tmp_path, monkeypatch):
    source = write_file(tmp_path / "a.nc", [0])
    monkeypatch.setenv("LD_PRELOAD", shortage(tmp_path, "-DNO_PROCESSES"))
    message = refusal(tmp_path, source)
    assert "limit on processes" in message and "damaged" not in message


def test_no_more_threads(tmp_path):
    sources = [write_file(tmp_path / f"{day}.nc", [day]) for day in range(4)]
    ncref("scan", *sources, "-o", tmp_path / "set.json", env={"LD_PRELOAD": shortage(tmp_path)})
    assert_array_equal(read_one(tmp_path / "set.json")["tas"].values, field(range(4)))


def scan_within(kind, limit, source, output):
    def restrict():
        resource.setrlimit(kind, (limit, limit))

    return ncref("scan", source, "-o", output, check=False, preexec_fn=restrict)


def test_too_little_memory(tmp_path):
    """Under every limit, the scan gives the same set as without one, or names the shortage."""
    source = tmp_path / "many.nc"
    with netCDF4.Dataset(source, "w") as file:
        file.createDimension("x", 2000)
        for number in range(400):
            variable = file.createVariable(f"v{number}", "i1", ("x",), chunksizes=(500,))
            variable[:] = 1
            variable.comment = "x" * 2000
    ncref("scan", source, "-o", tmp_path / "whole.json")
    messages = []
    for limit in range(8 << 20, 200 << 20, 1 << 20):
        result = scan_within(resource.RLIMIT_DATA, limit, source, tmp_path / "set.json")
        if result.returncode == 0:
            break
        messages.append(result.stderr)
    assert (tmp_path / "set.json").read_bytes() == (tmp_path / "whole.json").read_bytes()
    assert any("libhdf5" in message for message in messages)
    assert [each for each in messages if "memory" not in each or "damaged" in each] == []


def test_too_few_open_files(tmp_path):
    source = write_file(tmp_path / "a.nc", [0])
    results = [
        scan_within(resource.RLIMIT_NOFILE, limit, source, tmp_path / "set.json")
        for limit in range(4, 12)
    ]
    assert results[0].returncode == 1 and results[-1].returncode == 0
    assert all("open files" in each.stderr for each in results if each.returncode)


def test_verify_without_processes(tmp_path):
    ncref(
        "scan",
        write_file(tmp_path / "a.nc", [0], file_format="NETCDF3_CLASSIC"),
        "-o",
        tmp_path / "set.json",
    )
    env = {"LD_PRELOAD": shortage(tmp_path, "-DNO_PROCESSES")}
    result = ncref("verify", "--deep", tmp_path / "set.json", env=env, check=False)
    assert result.returncode == 1
    assert "limit on processes" in result.stdout and "a.nc" not in result.stdout


def test_verify_with_too_little_memory(tmp_path):
    """Under every limit, it compares everything or names the shortage, and finds no problem."""
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 1_000_000)
        file.createVariable("v", "f8", ("x",), zlib=True, chunksizes=(1_000_000,))[:] = 1
    ncref("scan", tmp_path / "a.nc", "-o", tmp_path / "set.json")
    messages = []
    for limit in range(8 << 20, 300 << 20, 4 << 20):
        restrict = partial(resource.setrlimit, resource.RLIMIT_DATA, (limit, limit))
        result = ncref("verify", "--deep", tmp_path / "set.json", check=False, preexec_fn=restrict)
        if result.returncode == 0:
            break
        messages.append(result.stdout + result.stderr)
    assert "1 of them compared" in result.stdout and messages
    assert [each for each in messages if "memory" not in each or "problem" in each] == []

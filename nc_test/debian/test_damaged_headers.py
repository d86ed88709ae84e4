"""A file with a damaged header is refused, or its set gives what netCDF-C reads from that file."""

import os
import pickle
import signal
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import netCDF4
import numpy as np
import pytest

from support import paths
from support.commands import ncref, run, with_driver

CLASSIC = """netcdf made { dimensions: t = UNLIMITED; x = 3;
variables: short a(t, x); byte e(t); int i(x); double o;
data: a = 1, 2, 3, 4, 5, 6; e = -1, -2; i = 7, 8, 9; o = 0.5; }"""


def corners(name):
    """The shape and first values of each variable that reads."""
    found = {}
    with netCDF4.Dataset(name) as dataset:
        dataset.set_auto_maskandscale(False)
        dataset.set_auto_chartostring(False)
        for key, variable in dataset.variables.items():
            try:
                values = np.asarray(variable[(slice(20),) * variable.ndim])
            except (RuntimeError, OSError):
                continue
            found[key] = (variable.shape, values.astype(values.dtype.newbyteorder("=")).tobytes())
    return found


def corners_in_a_child(name):
    """Nothing if the file is refused. netCDF-C may also crash on it, or never return."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(20)
            os.write(writing, pickle.dumps(corners(name)))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    return (pickle.loads(answer) if answer else {}), os.waitpid(child, 0)[1]


def read_corners(start, names):
    env = {"PYTHONPATH": paths.SOURCE / "nc_test"}
    return pickle.loads(start(sys.executable, __file__, *names, env=env, text=False).stdout)


def assert_refused_or_right(source, versions):
    def scan(damage):
        path = source.with_name(f"{damage}.nc")
        path.write_bytes(versions[damage])
        result = ncref("scan", path, "-o", path.with_suffix(".json"), check=False)
        assert result.returncode == 0 or result.stderr.count(path.name) == 1
        return path if result.returncode == 0 else None

    with ThreadPoolExecutor(4) as pool:
        accepted = [path for path in pool.map(scan, versions) if path]
    assert 0 < len(accepted) < len(versions)
    (undamaged, _), *theirs = read_corners(run, [source, *accepted])
    ours = read_corners(with_driver, [path.with_suffix(".json") for path in accepted])
    assert [status for _, status in ours] == [0] * len(ours)
    assert sum(len(variables) for variables, _ in ours) > len(accepted) / 2
    # Where netCDF-C gives nothing, only the values from before the damage are right.
    wrong = [
        (path.stem, name)
        for path, (expected, _), (actual, _) in zip(accepted, theirs, ours, strict=True)
        for name, values in actual.items()
        if (values != expected[name] if name in expected else values not in undamaged.values())
    ]
    assert wrong == []


def with_each_word_changed(whole, positions, order, changes):
    versions = {}
    for position in positions:
        [word] = struct.unpack_from(order + "I", whole, position)
        for new in {change(word) % 2**32 for change in changes} - {word}:
            changed = whole[:position] + struct.pack(order + "I", new) + whole[position + 4 :]
            versions[f"{new:x} at {position}"] = changed
    return versions


@pytest.mark.in_memory
def test_classic(tmp_path):
    run("ncgen", "-k", "nc3", "-o", tmp_path / "made.nc", input=CLASSIC)
    whole = (tmp_path / "made.nc").read_bytes()
    header_bytes = whole.index(struct.pack(">3i", 7, 8, 9))
    changes = (lambda word: word - 1, lambda word: word + 4, lambda _: 0x7FFFFFF0)
    versions = with_each_word_changed(whole, range(4, header_bytes, 4), ">", changes)
    assert_refused_or_right(tmp_path / "made.nc", versions)


@pytest.mark.in_memory
def test_hdf5(tmp_path):
    """The oldest layout has no checksums, so libhdf5 lets much of the damage through."""
    with h5py.File(tmp_path / "made.nc", "w", libver="earliest") as file:
        values = np.arange(12, dtype="i2").reshape(4, 3)
        variable = file.create_dataset("v", data=values, chunks=(2, 3), fillvalue=-1)
        header = h5py.h5o.get_info(variable.id).addr
    whole = (tmp_path / "made.nc").read_bytes()
    chunk_index = whole.index(b"TREE\1")
    positions = [*range(header, header + 176, 4), *range(chunk_index + 4, chunk_index + 136, 4)]
    changes = (lambda word: word - 1, lambda word: word + 2)
    versions = with_each_word_changed(whole, positions, "<", changes)
    assert_refused_or_right(tmp_path / "made.nc", versions)


if __name__ == "__main__":
    pickle.dump([corners_in_a_child(name) for name in sys.argv[1:]], sys.stdout.buffer)

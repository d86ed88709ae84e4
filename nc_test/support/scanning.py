"""Scanning a file, and holding its set against it."""

import json
import re
from pathlib import Path

import h5py
import numpy as np

from support.commands import ncref, run, with_driver


def scan(source, folder, *options, name="set.json"):
    """Scans one source without a word of complaint, and returns the set's path."""
    assert ncref("scan", source, "-o", folder / name, *options).stderr == ""
    return folder / name


def refs_of(path):
    return json.loads(Path(path).read_text())["refs"]


def assert_same_dump(source, refs, *options):
    """ncdump breaks lines after each \\n in a classic file's attributes, and not in netCDF-4's."""
    command = ("ncdump", "-n", "same", *options)
    expected, actual = run(*command, source).stdout, with_driver(*command, refs).stdout
    assert _unbroken(actual).splitlines() == _unbroken(expected).splitlines()


def _unbroken(dump):
    header, separator, data = dump.partition("\ndata:\n")
    return re.sub(r'\\n",\n\t\t\t"', r"\\n", header) + separator + data


def h5py_values(source):
    """Every data set as h5py reads it, with a compound as NAME_MEMBER and text as str."""
    found = {}

    def add(name, values):
        if values.dtype.kind == "c":
            values = np.rec.fromarrays([values.real, values.imag], names="r,i")
        for member in values.dtype.names or ():
            add(f"{name}_{member}", values[member])
        if values.dtype.kind == "O" or (values.dtype.kind == "S" and values.dtype.itemsize > 1):
            found[name] = np.vectorize(bytes.decode, [object])(values)
        elif not values.dtype.names:
            found[name] = values

    with h5py.File(source) as file:
        file.visititems(
            lambda name, item: add(name, item[...]) if isinstance(item, h5py.Dataset) else None
        )
    return found


def assert_same_values(variables, expected):
    assert sorted(variables) == sorted(expected)
    for name, values in expected.items():
        assert np.shape(variables[name].values) == np.shape(values), name
        np.testing.assert_array_equal(variables[name].values, values, name)

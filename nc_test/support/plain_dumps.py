"""Real files have the same ncdump by URL as on disk."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import paths
from support.commands import run, with_driver
from support.server import Server

NCARG = Path("/usr/share/ncarg/data")
COLLECTIONS = ("ncarg", "corpus")
# Otherwise the values of large files are left out, and newer hosts get only some of the files.
IS_THOROUGH = "NCREF_ALL_DUMPS" in os.environ
LARGE_BYTES = 300_000


def _is_plain(path):
    with path.open("rb") as file:
        return file.read(4) in (b"CDF\1", b"CDF\2", b"CDF\5", b"\x89HDF")


def _without_provenance(cdl):
    """`ncdump -s` makes these up from the superblock and the library's own attribute."""
    hidden = r"\t\t:(_NCProperties|_SuperblockVersion|_IsNetcdf4) = .*\n"
    return re.sub(hidden, "", cdl)


def _has_user_types(path, cdl):
    """netCDF-C passes over a compound that has no name."""
    is_compound = path.suffix != ".nc" and "H5T_COMPOUND" in _layout(path)
    return is_compound or re.search(r"^ *types:$", cdl, re.M)


def _layout(path):
    """Bookkeeping attributes are compounds too, so attributes are left out."""
    return run("h5dump", "-H", "-A", "0", path, check=False).stdout


def _difference(ncdump, path, url):
    """None for a file that netCDF-C cannot dump, or in which it finds types of the user's."""
    is_whole = IS_THOROUGH or path.stat().st_size < LARGE_BYTES
    command = (ncdump, "-n", "file", "-p", "9,17", *([] if is_whole else ["-h"]))
    try:
        expected = run(*command, path, timeout=900).stdout
    except AssertionError:
        return None
    if _has_user_types(path, expected):
        return None
    # On disk, newer hosts take minutes over the storage of thousands of variables.
    has_storage = IS_THOROUGH or expected.count(";\n") < 2000
    for options in [[], ["-k"]] + [["-hs"]] * has_storage:
        if options:
            expected = _without_provenance(run(*command, *options, path, timeout=900).stdout)
        actual = with_driver(*command, *options, url, check=False, timeout=900)
        # Programs are told only of the filters that every netCDF-C can write.
        if actual.stdout != expected and "_Filter = " not in expected:
            lines = zip(actual.stdout.splitlines(), expected.splitlines(), strict=False)
            first = next((pair for pair in lines if pair[0] != pair[1]), None)
            return f"{path} {options}: {first} {actual.stderr}"
    return ""


def assert_same_dumps(ncdump, collection, every=1, first=0):
    folder = NCARG if collection == "ncarg" else paths.corpus() / "data"
    files = [path for path in sorted(folder.rglob("*")) if path.is_file() and _is_plain(path)]
    chosen = files if IS_THOROUGH else files[first::every]
    with Server(folder) as server, ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda path: _difference(ncdump, path, server.url(path)), chosen))
    differences = "\n".join(filter(None, found))
    assert not differences, differences
    assert found.count("") >= len(chosen) / 2

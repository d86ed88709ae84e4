"""Where the build, the corpus and the conda-forge environments are."""

import json
import os
import shutil
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NCREF_BUILD", SOURCE / "build")).resolve()
ENVS = Path(os.environ.get("NCREF_ENVS", Path.home() / ".cache/ncref/envs")).resolve()
KEEP_FILES = "NCREF_KEEP_FILES" in os.environ

NCREF = BUILD / "bin/ncref"
LOADER = BUILD / "lib/libncref.so"

_sanitizer = json.loads((BUILD / "nc_test/sanitizer.json").read_text())
SANITIZERS = _sanitizer["names"]  # such as "address,undefined"; empty in an ordinary build
SANITIZER_RUNTIME = _sanitizer["runtime"]

# None without it. For parametrizing; a test's body calls corpus().
CORPUS = Path(os.environ["NCREF_CORPUS"]).resolve() if os.environ.get("NCREF_CORPUS") else None


def built(name):
    """The executable made from programs/NAME.c, programs/NAME.f90 or tools/NAME.c."""
    return BUILD / "nc_test" / name


def corpus():
    if CORPUS is None:
        pytest.skip("NCREF_CORPUS does not name the corpus of outside files")
    return CORPUS


def conda_env(name):
    """The prefix of one of the environments that scripts/envs makes."""
    prefix = ENVS / name
    if not (prefix / "conda-meta").is_dir():
        pytest.fail(f"{prefix} is missing: run scripts/envs")
    return prefix


def folder_in_memory():
    """None if it lacks room, as in many containers."""
    memory = Path("/dev/shm")
    return memory if memory.is_dir() and shutil.disk_usage(memory).free > 1 << 30 else None

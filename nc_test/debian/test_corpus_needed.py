"""CI does not pass without the corpus of outside files, and other runs say what they skip."""

import shutil
import sys

import pytest

from support import paths
from support.commands import run

PARTS = ("data", "pairs", "refs")


def start_ci(folder, corpus):
    """A copy of the script without the others that it calls, so it gets no further than them."""
    for name in (".ci/run", "scripts/common.sh"):
        (folder / "clone" / name).parent.mkdir(parents=True)
        shutil.copy(paths.SOURCE / name, folder / "clone" / name)
    return run(folder / "clone/.ci/run", env={"NCREF_CORPUS": corpus}, check=False)


@pytest.mark.parametrize("is_named", [False, True], ids=["beside the clone", "named"])
@pytest.mark.parametrize("filled", [(), PARTS[:2], PARTS], ids=["empty", "partial", "whole"])
def test_ci_starts_only_with_a_whole_corpus(tmp_path, is_named, filled):
    corpus = tmp_path / ("elsewhere" if is_named else "shared/corpus")
    for part in PARTS:
        (corpus / part).mkdir(parents=True)
    for part in filled:
        (corpus / part / "file").touch()
    result = start_ci(tmp_path, corpus if is_named else None)
    if filled == PARTS:
        assert "== Install and build" in result.stdout
    else:
        assert (result.returncode, result.stdout) == (1, "")
        assert "there is no corpus" in result.stderr


def test_a_plain_run_skips_and_says_so(tmp_path):
    test = paths.SOURCE / "nc_test/debian/test_folders.py"
    pytest_command = (sys.executable, "-m", "pytest", f"--basetemp={tmp_path}/inner", test)
    result = run(*pytest_command, "-k", "corpus", env={"NCREF_BUILD": paths.BUILD})
    assert "NCREF_CORPUS does not name the corpus" in result.stdout

"""The command's frame, and its verbs run and env."""

import os
import re
import shutil
import sys

import numpy as np
import pytest

from support import paths
from support.commands import loading_driver, ncref, run, with_driver
from support.sets import array_refs, write_set


def write_field(path):
    values = np.arange(6, dtype="<f4").reshape(2, 3)
    return write_set(path, array_refs("v", values, ("y", "x"), (1, 3), path.parent / "data.bin"))


def test_version():
    assert re.fullmatch(r"ncref \d+\.\d+\.\d+\n", ncref("--version").stdout)


def test_help_lists_verbs_that_have_help_and_the_settings():
    result = ncref("--help")
    verbs = re.findall(r"^  ([a-z]+) ", result.stdout, re.MULTILINE)
    assert {"run", "env"} <= {*verbs}
    assert "CACHE_TOTAL" in result.stdout and result.stderr == ""
    for verb in verbs:
        assert ncref(verb, "--help").stdout.startswith(f"Usage: ncref {verb} ")
        assert ncref("help", verb).stdout.startswith(f"Usage: ncref {verb} ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no verb"),
        (["frob"], "unknown verb frob"),
        (["ncdump", "-h"], "ncref run ncdump"),
        (["--frob"], "unknown option --frob"),
        (["run"], "PROGRAM"),
        (["run", "-x", "true"], "unknown option -x"),
        (["env", "--frob"], "unknown option --frob"),
        (["env", "--ncrc=yes"], "--ncrc takes no value"),
        (["env", "--ncrc", "--ncrc"], "twice"),
        (["env", "extra\n"], "unexpected argument extra?"),
    ],
)
def test_wrong_usage(arguments, cause):
    result = ncref(*arguments, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    message, hint = result.stderr.splitlines()
    assert cause in message and "--help" in hint


def test_failures_exit_with_1():
    result = ncref("run", "no-such-program", check=False, env={"NCREF_LOG": "off"})
    assert result.returncode == 1 and "no-such-program" in result.stderr
    full = loading_driver("sh", "-c", '"$0" env >/dev/full', paths.NCREF, check=False)
    assert full.returncode == 1 and "cannot write" in full.stderr


def test_run_passes_arguments_and_status_on():
    result = with_driver("sh", "-c", 'echo "$@"; exit 5', "sh", "--help", "a b", check=False)
    assert (result.returncode, result.stdout) == (5, "--help a b\n")


@pytest.mark.skipif(bool(paths.SANITIZERS), reason="LD_PRELOAD is the sanitizer's")
def test_run_keeps_other_preloads():
    shown = with_driver("printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"}).stdout
    assert shown == f"libm.so.6:{paths.LOADER}\n"


def test_env_works_from_a_folder_with_shell_characters(tmp_path):
    prefix = tmp_path / "it's&$(odd)"
    for part in ("bin", "lib"):
        shutil.copytree(paths.BUILD / part, prefix / part)
    script = 'eval "$("$0" env)" && ncdump "$1"'
    refs = write_field(tmp_path / "set.json")
    assert "3, 4, 5" in loading_driver("sh", "-c", script, prefix / "bin/ncref", refs).stdout

    spaced = prefix.rename(tmp_path / "two words")
    result = loading_driver(spaced / "bin/ncref", "run", "true", check=False)
    assert result.returncode == 1 and "space" in result.stderr


def test_cdo_gets_urls_for_sets_and_for_nothing_else(tmp_path):
    write_field(tmp_path / "a 1.json")
    write_field(tmp_path / "a2.nc")
    (tmp_path / "store").mkdir()
    (tmp_path / "store/zarr.json").touch()
    (tmp_path / "grid.txt").write_text("gridtype = lonlat")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "cdo").write_text(f"#!{sys.executable} -S\nimport sys; print(sys.argv[1:])")
    (tmp_path / "cdo").chmod(0o755)
    untouched = ["-remapbil,grid.txt", "grid.txt", "g*", "pipe", ".", "out.nc"]
    result = with_driver("./cdo", "a*", "store", *untouched, cwd=tmp_path)
    urls = [f"file://{tmp_path}/{name}" for name in ("a%201.json", "a2.nc", "store")]
    assert result.stdout == f"{urls + untouched}\n"


def test_cdo_reads_a_local_set(tmp_path):
    refs = write_field(tmp_path / "100% café #1.json")
    assert run("cdo", "-s", "output", "-fldsum", refs, check=False).returncode != 0
    assert float(with_driver("cdo", "-s", "output", "-fldsum", refs).stdout) == 15

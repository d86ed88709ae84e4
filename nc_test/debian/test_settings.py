"""Settings as users write them in .ncrc, and which moment's values count."""

import os

import numpy as np
import pytest

from support import faults, paths
from support.authority import make_authority
from support.commands import loading_driver, making_calls
from support.server import Server
from support.sets import array_refs, write_set


@pytest.fixture
def header(tmp_path):
    """Dumps the header of a set with a dimension x, under a .ncrc of the given bytes."""
    refs = array_refs("v", np.arange(6, dtype="<i4"), "x", (6,), tmp_path / "data.bin", "data.bin")
    write_set(tmp_path / "set.json", refs)

    def dump(text, **env):
        (tmp_path / ".ncrc").write_bytes(text if isinstance(text, bytes) else text.encode())
        env |= {"HOME": tmp_path, "LD_PRELOAD": paths.LOADER}
        return loading_driver("ncdump", "-h", "set.json", cwd=tmp_path, env=env)

    return dump


@pytest.mark.parametrize(
    "text",
    [
        "NCREF.RECORD_DIM=x",
        "\ufeffNCREF.RECORD_DIM=x\r\n",
        "NCREF.LOG=error\rNCREF.RECORD_DIM=x\rNCREF.STRICT=on\r",
        "\t ncref.record_dim = x \n",
        "NCREF.RECORD_DIM=x  # for ncra, which 'needs' one\n",
        'NCREF.RECORD_DIM = "x" # for ncra\n',
        "NCREF.RECORD_DIM='x'\nNCREF.THREADS= # as many as there are\n",
        "NCREF.RECORD_DIM=\u201cx\u201d\u00a0\n",
        "# NCREF_STRICT=on\nNETCDF.UDF9.LIBRARY=/lib/libncref.so\nNCREF.RECORD_DIM=x\n",
    ],
)
def test_a_line_may_be_typed_in_many_ways(header, text):
    result = header(text)
    assert "x = UNLIMITED" in result.stdout
    assert "ncref:" not in result.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("NCREF_RECORD_DIM=x", "NCREF.NAME=value"),
        ("export NCREF_RECORD_DIM=x", "NCREF.NAME=value"),
        ("NCREF.RECORD_DIM hunter2", "NCREF.NAME=value"),
        ("NCREF.RECORD_DIM: hunter2=", "NCREF.NAME=value"),
        ("[https://host NCREF.RECORD_DIM=x", "NCREF.NAME=value"),
        ("NCREF.RECORD_DIMS=x", "no such setting"),
        ("[https://ann:hunter2@host]NCREF.RECORD_DIM=x", "for one host"),
        ('NCREF.RECORD_DIM="x', "quotes"),
        ('NCREF.RECORD_DIM="x"y', "quotes"),
    ],
)
def test_a_line_without_effect_gets_one_message(header, line, cause):
    result = header(f"# mine\r\n\r\n{line}\r\n")
    [message] = [each for each in result.stderr.splitlines() if each.startswith("ncref:")]
    assert ".ncrc, line 3: NCREF" in message and cause in message
    assert "hunter2" not in message
    assert "x = 6" in result.stdout


@pytest.mark.parametrize("command", ["bin/ncref", "lib/ncref/ncref"])
def test_run_leaves_that_message_to_the_program(header, tmp_path, command):
    header("NCREF.RECORD_DIMS=x")
    words = [paths.BUILD / command, "run", "ncdump", "-h", "set.json"]
    result = loading_driver(*words, cwd=tmp_path, env={"HOME": tmp_path})
    assert result.stderr.count("no such setting") == 1


def test_utf16_is_named(header):
    text = "NCREF.RECORD_DIM=x\r\n".encode("utf-16")
    assert "save it as UTF-8" in header(text).stderr
    assert "ncref:" not in header(text, NCREF_LOG="off").stderr


def set_of(folder, name, target, first=7, attrs=None):
    """Writes NAME.bin, whose values start with `first`, and NAME.json, which calls it `target`."""
    values = np.arange(first, first + 6, dtype="<i4")
    refs = array_refs("v", values, "x", (6,), folder / f"{name}.bin", target, attrs=attrs)
    return write_set(folder / f"{name}.json", refs)


@pytest.mark.parametrize("padding", [0, 300_000], ids=["parsed anew", "kept parsed"])
def test_each_open_keeps_its_remap_and_working_folder(tmp_path, padding):
    for folder, first in [(tmp_path, 1), (tmp_path / "below", 3)]:
        folder.mkdir(exist_ok=True)
        set_of(folder, "b", "/old/data", first + 1)
        os.utime(set_of(folder, "a", "/old/data", first, {"note": "." * padding}), (1e9, 1e9))
    program = """
        import os
        path, ncids = os.path.abspath("a.json"), []
        for folder, name in [(".", b"a.bin"), (".", b"b.bin"), ("below", b"b.bin")]:
            os.chdir(folder)
            nc.ncref_set(b"REMAP", b"/old/data=" + name)
            ncids.append(opened(path))
        nc.ncref_set(b"REMAP", None)
        os.chdir("/")
        print([first_value(ncid) for ncid in ncids])
    """
    assert making_calls(program, tmp_path).stdout == "[(0, 1), (0, 2), (0, 4)]\n"


def test_a_bad_remap_fails_the_open(tmp_path):
    set_of(tmp_path, "a", "a.bin")
    program = 'assert open_status("a.json") == NC_EINVAL'
    assert "REMAP: rule 1" in making_calls(program, tmp_path, NCREF_REMAP="/old/").stderr


def first_values_under(folder, setting, values, **env):
    """Opens a.json under each value, and only then reads from each. None stands for a failure."""
    program = f"""
        ncids = []
        for value in {values}:
            assert nc.ncref_set(b"{setting}", value.encode()) == 0
            ncids.append(opened("a.json"))
        for status, value in map(first_value, ncids):
            print(None if status else value)
    """
    return making_calls(program, folder, **env).stdout.split()


def test_each_open_keeps_its_strictness(tmp_path):
    refs = array_refs("v", np.zeros(6, "<i4"), "x", (3,), tmp_path / "a.bin", fill=9)
    del refs["v/0"]
    write_set(tmp_path / "a.json", refs)
    assert first_values_under(tmp_path, "STRICT", ["off", "on", "off"]) == ["9", "None", "9"]


def test_each_open_keeps_its_time_for_retries(server, tmp_path):
    set_of(tmp_path, "a", server.url("a.bin"))
    server.hook = faults.at_first(2, faults.refuse(500))
    assert first_values_under(tmp_path, "RETRY_SECONDS", ["0", "60", "0"]) == ["None", "7", "7"]


def test_each_open_keeps_its_hosts_for_the_token(tmp_path):
    bundle, context = make_authority(tmp_path)
    with Server(tmp_path, tls_context=context) as server:
        set_of(tmp_path, "a", server.url("a.bin"))
        env = {"EARTHDATA_TOKEN": "hunter2", "SSL_CERT_FILE": bundle}
        first_values_under(tmp_path, "EARTHDATA_HOSTS", ["", "127.0.0.1", ""], **env)
    sent = [request.headers.get("Authorization") for request in server.requests]
    assert sent == [None, "Bearer hunter2", None]

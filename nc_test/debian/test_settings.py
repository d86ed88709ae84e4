"""Settings as users write them in .ncrc."""

import numpy as np
import pytest

from support import paths
from support.commands import loading_driver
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


def test_utf16_is_named(header):
    text = "NCREF.RECORD_DIM=x\r\n".encode("utf-16")
    assert "save it as UTF-8" in header(text).stderr
    assert "ncref:" not in header(text, NCREF_LOG="off").stderr

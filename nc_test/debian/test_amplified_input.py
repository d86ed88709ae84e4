"""Small inputs that describe huge amounts of memory get a refusal, or cost little."""

import os
import subprocess

import pytest

from support import paths
from support.commands import ncref
from support.sets import write_set

ARRAY = {"zarr_format": 2, "shape": [10**6], "chunks": [1], "dtype": "<i2", "fill_value": None}
TEMPLATES = {"a": "x" * 60000}


def peak_megabytes(target, path):
    with subprocess.Popen([paths.built(f"fuzz_{target}"), path], stdout=subprocess.PIPE) as child:
        assert child.stdout.read().endswith(b": accepted\n")
        return os.wait4(child.pid, 0)[2].ru_maxrss / 1024


def refusal(path):
    result = ncref("info", path, check=False)
    assert result.returncode == 1
    return result.stderr


def test_long_generated_targets(tmp_path):
    gen = [{"key": "v/{{i}}", "url": "{{a}}{{i}}", "dimensions": {"i": {"stop": 10**6}}}]
    path = write_set(tmp_path / "set.json", {"v/.zarray": ARRAY}, templates=TEMPLATES, gen=gen)
    assert "limit of 8 GiB" in refusal(path)


def test_long_templated_targets(tmp_path):
    refs = {"v/.zarray": ARRAY} | {f"v/{i}": ["{{a}}" + str(i)] for i in range(150000)}
    path = write_set(tmp_path / "set.json", refs, templates=TEMPLATES)
    assert "limit of 8 GiB" in refusal(path)


@pytest.mark.skipif(bool(paths.SANITIZERS), reason="a sanitizer's allocator touches more")
def test_fill_values_of_wide_types(tmp_path):
    wide = ARRAY | {"dtype": "|S60000000", "fill_value": "YQ=="}
    path = write_set(tmp_path / "set.json", {f"v{i}/.zarray": wide for i in range(20)})
    assert peak_megabytes("json", path) < 400


def test_many_keys_in_a_long_aws_section(tmp_path):
    keys = "".join(f"k{i}=1\n" for i in range(10000))
    (tmp_path / "input").write_text(f"aws\n[{'a' * 50000}]\n{'b' * 50000}=\n {keys}")
    assert peak_megabytes("text", tmp_path / "input") < 400

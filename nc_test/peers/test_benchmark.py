"""The benchmark runs, and refuses to time wrong values. Nothing here judges a time."""

import json
import os
import re
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest

from support import paths
from support.commands import run

VARIABLES = {
    "PYTHONPATH": f"{paths.SOURCE}/perf_test:{paths.SOURCE}/nc_test",
    "NCREF_BUILD": str(paths.BUILD),
    "NCREF_ENVS": str(paths.ENVS),
}


def command(data, *options):
    return (sys.executable, "-m", "benchmark", "--host=system", f"--data={data}", *options)


def benchmark(data, contenders):
    options = ("--cases=small", f"--only={contenders}", "--repeat=1")
    return run(*command(data, *options), env=VARIABLES, check=False)


def can_make_links():
    return run(paths.BUILD / "perf_test/wire", 0, 1, input="", check=False).returncode == 0


def test_it_counts_traffic_and_checks_values(tmp_path):
    result = benchmark(tmp_path, "ncref,local,gdal")
    assert result.returncode == 0, result.stdout + result.stderr
    requests = dict(re.findall(r"^  (\w+) .* (\d+) requests", result.stdout, re.M))
    assert {name: int(count) > 0 for name, count in requests.items()} == {
        "ncref": True,
        "local": False,
        "gdal": True,
    }

    stored = tmp_path / "small/data.json"
    document = json.loads(stored.read_text())
    document["refs"]["tas/3.0.0"] = document["refs"]["tas/4.0.0"]
    stored.write_text(json.dumps(document))
    result = benchmark(tmp_path, "ncref")
    assert result.returncode == 1
    assert "ncref FAILED: its values in all of 1 calls differ" in result.stdout


def test_it_holds_a_link_until_it_is_interrupted(tmp_path):
    if not can_make_links():
        pytest.skip("no right to make network namespaces")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    words = command(tmp_path, "--cases=slow-wh", "--only=ncref", "--repeat=0", "--hold")
    env = os.environ | VARIABLES | {"TMPDIR": str(scratch)}
    with subprocess.Popen(words, env=env, stdout=subprocess.PIPE, text=True) as held:
        try:
            output = "".join(takewhile(lambda line: line != "The case ran:\n", held.stdout))
            assert re.search(r"ncref-debian .* [1-9]\d* requests", output), output
            url = re.search(r"https://192\.0\.2\.2:\S+", output)[0]
            prefix = re.search(r"nsenter .*", output)[0]
            head = run("sh", "-c", f"{prefix} curl --head {url}/coarse-steps-12/data.nc")
            assert "200 OK" in head.stdout
            children = Path(f"/proc/{held.pid}/task/{held.pid}/children").read_text().split()
        finally:
            held.send_signal(signal.SIGINT)
            held.communicate(timeout=60)
    assert children
    assert not [child for child in children if Path(f"/proc/{child}").exists()]
    assert not list(scratch.iterdir())


def test_without_namespaces_it_runs_https_on_loopback(tmp_path):
    without_the_right = ("setpriv", "--bounding-set=-sys_admin") if can_make_links() else ()
    options = ("--cases=slow-whole,slow-upload-shard", "--repeat=0")
    result = run(*without_the_right, *command(tmp_path, *options), env=VARIABLES)
    assert "HTTPS runs on loopback instead" in result.stderr
    served = re.findall(r"^  (\S+) .* [1-9]\d* requests", result.stdout, re.M)
    assert served == ["ncref-debian", "curl", "ncref"]

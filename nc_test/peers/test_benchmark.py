"""The benchmark runs, and refuses to time wrong values. Nothing here judges a time."""

import json
import re
import sys

from support import paths
from support.commands import run


def benchmark(data, contenders):
    variables = {
        "PYTHONPATH": f"{paths.SOURCE}/perf_test:{paths.SOURCE}/nc_test",
        "NCREF_BUILD": paths.BUILD,
        "NCREF_ENVS": paths.ENVS,
    }
    options = ("--cases=small", f"--only={contenders}", "--host=system", "--repeat=1")
    command = (sys.executable, "-m", "benchmark", *options, f"--data={data}")
    return run(*command, env=variables, check=False)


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

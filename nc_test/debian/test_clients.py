"""Debian's netCDF programs, on sets of Kerchunk's shape, and the example."""

from support import paths, sets
from support.client_checks import DebianClientChecks, dumped_data
from support.commands import ncref, run, with_driver


class TestDebianClients(DebianClientChecks):
    make_set = staticmethod(sets.make_set)


def test_the_example_set_describes_the_example_file(server):
    source = server.root / "weather.nc"
    run("ncgen", "-k", "classic", "-o", source, paths.SOURCE / "examples/weather.cdl")
    ncref("scan", source, "--relative", "-o", server.root / "weather.json")
    url = server.url("weather.json")
    assert dumped_data(with_driver("ncdump", url).stdout) == dumped_data(
        run("ncdump", source).stdout
    )
    means = with_driver(paths.BUILD / "examples/step_means", url, "temperature").stdout
    assert means == "step 0: mean 16.00\nstep 1: mean 19.00\nstep 2: mean 27.00\n"

"""Archives of several dimensions, against xarray's own combination of their files."""

import itertools
import random

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from support.archive import join, refusal
from support.commands import ncref, with_driver

GRID = {
    "lat": ("lat", [10.0, 20.0], {"units": "degrees_north"}),
    "lon": ("lon", [0.0, 5.0, 10.0], {"units": "degrees_east"}),
}
MEMBERS = ["r1i1p1f1", "r2i1p1f1", "r10i1p1f1"]
HEIGHTS = {"pr": None, "tas": 2.0, "uas": 10.0}
RUNS = np.datetime64("2024-02-28T12", "ns") + np.arange(3) * np.timedelta64(12, "h")
STEPS = np.array([0, 6, 12, 18], "m8[h]").astype("m8[ns]")


def values(*shape):
    return np.float32(random.sample(range(10**5), np.prod(shape, dtype=int) * 6)).reshape(
        *shape, 2, 3
    )


def load(path):
    return xr.load_dataset(path, decode_timedelta=True)


def scan(folder, paths, *options):
    """Joins the files in no order. Returns what xarray reads with fsspec, and what was said."""
    _, said = join(folder, *random.sample(paths, len(paths)), *options)
    ncref("verify", "--deep", folder / "joined.json")
    storage = {"fo": str(folder / "joined.json")}
    how = {"consolidated": False, "zarr_format": 2, "storage_options": storage}
    return xr.load_dataset("reference://", engine="zarr", decode_timedelta=True, **how), said


def assert_tools_agree(folder, expected, name):
    """NCO copies all that xarray combined, and CDO reads each value at its time."""
    with_driver("ncks", "-O", folder / "joined.json", folder / "nco.nc")
    xr.testing.assert_equal(load(folder / "nco.nc"), expected)
    record = expected[name].dims[0]
    with_driver("ncra", "-O", "-v", name, folder / "joined.json", folder / "mean.nc")
    mean = xr.load_dataset(folder / "mean.nc", decode_times=False)[name]
    np.testing.assert_allclose(mean[0], expected[name].mean(record), rtol=1e-6)
    printed = with_driver("cdo", "-s", "outputf,%g", f"-selname,{name}", folder / "joined.json")
    assert_array_equal(np.float32(printed.stdout.split()), expected[name].values.ravel())
    printed = with_driver("cdo", "-s", "showtimestamp", folder / "joined.json")
    assert_array_equal(np.array(printed.stdout.split(), "M8[ns]"), expected[record])


@pytest.fixture(autouse=True)
def same_values_each_time():
    random.seed(0)


def write_tree(folder):
    paths = {}
    for member, name, period in itertools.product(MEMBERS, HEIGHTS, range(4)):
        times = np.datetime64("2000-01-01", "ns") + (2 * period + np.arange(2)) * STEPS[2] * 2
        part = xr.Dataset({name: (("time", "lat", "lon"), values(2))}, GRID | {"time": times})
        if HEIGHTS[name]:
            level = {"units": "m", "axis": "Z", "positive": "up", "standard_name": "height"}
            part = part.assign_coords(height=((), HEIGHTS[name], level))
        part.attrs = {"variant_label": member, "realization_index": MEMBERS.index(member) + 1}
        path = folder / member / name / f"{name}_{period}.nc"
        path.parent.mkdir(parents=True, exist_ok=True)
        part.to_netcdf(path, unlimited_dims=["time"])
        paths.setdefault((member, name), []).append(path)
    return paths


def combine_tree(paths, labels):
    merged = []
    for name in HEIGHTS:
        members = [xr.concat(map(load, paths[member, name]), "time") for member in MEMBERS]
        ensemble = xr.concat(members, xr.Variable("member", labels))
        merged.append(ensemble.rename(height="height_2") if name == "uas" else ensemble)
    return xr.merge(merged).transpose("time", "member", ...)


@pytest.mark.parametrize(
    "options",
    [["--join", "member=@variant_label"], ["--join=time", "--join=member=@variant_label"]],
)
def test_a_tree_of_members_variables_and_periods(tmp_path, options):
    paths = write_tree(tmp_path)
    found, said = scan(tmp_path, [path for own in paths.values() for path in own], *options)
    expected = combine_tree(paths, MEMBERS)
    xr.testing.assert_equal(found, expected)
    assert_array_equal(found.tas.sel(member="r2i1p1f1")[:2], load(paths["r2i1p1f1", "tas"][0]).tas)
    assert found.tas.encoding["coordinates"] == "height member"
    assert found.uas.encoding["coordinates"] == "height_2 member"
    for member in MEMBERS:
        own = [path for key, some in paths.items() if key[0] == member for path in some]
        [line] = [line for line in said.splitlines() if f"member {member}: " in line]
        assert any(f"{len(own)} sources, from {path} to " in line for path in own)
    assert said.count("along time") == 1
    for name in HEIGHTS:
        assert_tools_agree(tmp_path, expected, name)


def test_members_that_are_numbers_open_in_cdo_beside_a_scalar_level(tmp_path):
    paths = write_tree(tmp_path)
    everything = [path for own in paths.values() for path in own]
    found, _ = scan(tmp_path, everything, "--join", "member=@realization_index")
    expected = combine_tree(paths, [1, 2, 3]).assign_coords(member_label=("member", list("123")))
    xr.testing.assert_equal(found, expected)
    assert_tools_agree(tmp_path, expected, "uas")


def write_fields(folder):
    """One file for each run and step, as cfgrib decodes a GRIB message."""
    paths = []
    for (r, run), (s, step) in itertools.product(enumerate(RUNS), enumerate(STEPS)):
        times = {"time": run, "step": step, "valid_time": run + step}
        paths.append(folder / f"{r}_{s}.nc")
        part = xr.Dataset({"t2m": (("lat", "lon"), values())}, GRID | times)
        part.time.attrs["standard_name"] = "forecast_reference_time"
        part.to_netcdf(paths[-1], encoding={"step": {"units": "hours"}})
    return paths


@pytest.mark.parametrize("order", [("time", "step"), ("step", "time")])
def test_forecasts_of_one_field_a_file(tmp_path, order):
    paths = write_fields(tmp_path)
    found, _ = scan(tmp_path, paths, *(f"--join={name}" for name in order))
    grid = [[load(path) for path in paths[first : first + 4]] for first in (0, 4, 8)]
    expected = xr.combine_nested(grid, ["time", "step"], coords=["valid_time"], compat="equals")
    expected = expected.transpose("time", "step", ...)
    xr.testing.assert_equal(found, expected)
    assert_array_equal(found.valid_time, RUNS[:, None] + STEPS)
    assert_tools_agree(tmp_path, expected, "t2m")


def test_runs_that_lack_a_step_are_refused(tmp_path):
    paths = write_fields(tmp_path)
    options = ["--join=time", "--join=step"]
    assert "dimension step has 4 points" in refusal(tmp_path, *paths[:-1], *options)
    assert "step has other values" in refusal(tmp_path, *paths[:3], *paths[5:8], *options)


def test_forecasts_of_one_run_a_file(tmp_path):
    paths = [tmp_path / f"{number}.nc" for number in range(3)]
    for path, run in zip(paths, RUNS, strict=True):
        times = {"time": run, "step": STEPS, "valid_time": ("step", run + STEPS)}
        xr.Dataset({"t2m": (("step", "lat", "lon"), values(4))}, GRID | times).to_netcdf(path)
    found, said = scan(tmp_path, paths, "--join=time")
    expected = xr.concat(map(load, paths), "time", coords=["valid_time"])
    xr.testing.assert_equal(found, expected)
    assert "valid_time differs between the sources, and now lies along time" in said
    assert_tools_agree(tmp_path, expected, "t2m")


@pytest.mark.parametrize("files_a_run", [1, 2])
@pytest.mark.parametrize("option", ["run=%Y%m%d%H", "run"])
def test_forecasts_with_a_time_axis_for_each_run(tmp_path, option, files_a_run):
    paths, runs = [], []
    for run in RUNS:
        own = []
        for number, steps in enumerate(np.split(STEPS, files_a_run)):
            data = {"t2m": (("time", "lat", "lon"), values(len(steps)))}
            part = xr.Dataset(data, GRID | {"time": run + steps})
            own.append(tmp_path / f"{run.astype('M8[s]').item():gfs.%Y%m%d%H}.{number}.nc")
            part = part.assign_coords(run=run) if option == "run" else part
            part.to_netcdf(own[-1], unlimited_dims=["time"])
        whole = xr.concat(map(load, own), "time").assign_coords(run=run)
        runs.append(whole.assign_coords(step=whole.time - run).swap_dims(time="step"))
        paths += own
    found, _ = scan(tmp_path, paths, "--join", option)
    expected = xr.concat(runs, "run", coords=["time"])
    xr.testing.assert_equal(found, expected)
    assert_array_equal(found.time, RUNS[:, None] + STEPS)
    assert_tools_agree(tmp_path, expected, "t2m")

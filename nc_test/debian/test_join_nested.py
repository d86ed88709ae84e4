"""Labels and dates, what follows its file, and dimensions that grow side by side."""

import base64
import json
import subprocess

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.archive import dates, field, join, refusal, write_file
from support.commands import ncref, with_driver
from support.reading import read_one


def gen(path, text):
    path.parent.mkdir(exist_ok=True, parents=True)
    cdl = f"netcdf x {{ {text} }}"
    subprocess.run(["ncgen", "-k", "nc4", "-o", path], input=cdl, text=True, check=True)
    return path


def listed(folder, *arguments):
    """The values of a set that has passed a deep verification."""
    found, _ = join(folder, *arguments)
    ncref("verify", "--deep", folder / "joined.json")
    return {name.lstrip("/"): np.asarray(var.values).tolist() for name, var in found.items()}


def days(folder, *names):
    text = 'dimensions: x=2; variables: float v(x); :day="2021-09-1{0}"; data: v={0},{0};'
    return [gen(folder / name, text.format(number)) for number, name in enumerate(names)]


def shown_dates(variable):
    units, calendar = variable.attributes["units"], variable.attributes["calendar"]
    return [date.isoformat() for date in dates(variable.values, units, calendar)]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["v2_20210910.nc", "v2_20210911.nc"], "%Y%m%d"),
        (["A2021253.nc", "A2021254.nc"], "A%Y%j"),
        (["2021/09/10/a.nc", "2021/09/11/a.nc"], "%Y/%m/%d"),
        (["20200101/20210910.nc", "20200101/20210911.nc"], "%Y%m%d"),
        (["d20210910_c20220101.nc", "d20210911_c20220101.nc"], "d%Y%m%d"),
        (["a.nc", "b.nc"], "2021-09-11,2021-09-10T00:00Z"),
        (["a.nc", "b.nc"], "@day"),
    ],
)
def test_dates_make_a_time_axis(tmp_path, names, labels):
    paths = days(tmp_path, *names)
    found, said = join(tmp_path, *paths[::-1], "--join", f"time={labels}")
    expected = ["2021-09-10T00:00:00", "2021-09-11T00:00:00"]
    assert shown_dates(found["time"]) == expected
    assert found["v"].values.tolist() == [[0, 0], [1, 1]]
    assert any("time 2021-09-11" in line and line.endswith(names[1]) for line in said.splitlines())
    printed = with_driver("cdo", "-s", "showtimestamp", tmp_path / "joined.json")
    assert printed.stdout.split() == expected
    ncref("verify", "--deep", tmp_path / "joined.json")


def test_dates_from_the_names_of_stores_replace_their_scalar(tmp_path):
    for day in (1, 2):
        text = f"dimensions: x=1; variables: int time; float v(x); data: time=7; v={day};"
        ncref("copy", gen(tmp_path / "a.nc", text), tmp_path / f"2021090{day}.zarr")
    found, _ = join(tmp_path, *tmp_path.glob("*.zarr"), "--join", "time=%Y%m%d")
    assert shown_dates(found["time"]) == ["2021-09-01T00:00:00", "2021-09-02T00:00:00"]
    assert found["v"].values.tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("names", "options", "words", "status"),
    [
        (["20210910_20210911.nc"], ["time=%Y%m%d"], "has both 2021-09-10", 1),
        (["2021091012.nc"], ["time=%Y%m%d"], "has no date in the form", 1),
        (["20210230.nc"], ["time=%Y%m%d"], "not a date in the standard calendar", 1),
        (["20210910.nc"], ["time=%Y%b"], "but no %b", 2),
        (["20210910.nc", "a/20210910.nc"], ["time=%Y%m%d"], "overlap along time", 1),
        ([f"2021091{n}.nc" for n in (0, 1, 2, 4)], ["time=%Y%m%d"], "--allow-gaps", 1),
        (["a.nc"], ["m=@nothing"], 'no global attribute "nothing"', 1),
        (["a.nc"], ["x=@day"], 'have a dimension "x" already', 2),
        (["a.nc", "b.nc"], ["m=a,b", "y"], 'no source has a dimension "y"', 1),
        (["a.nc"], ["m=a", "m=b"], "names m twice", 2),
        (["a.nc", "b.nc"], ["m=a\nb"], "no line break", 2),
        (["a.nc", "b.nc"], ["x,y"], 'no dimension "y"', 1),
    ],
)
def test_labels_that_are_unclear(tmp_path, names, options, words, status):
    joins = [f"--join={option}" for option in options]
    assert words in refusal(tmp_path, *days(tmp_path, *names), *joins, status=status)


def test_two_sets_of_typed_labels(tmp_path):
    paths = [write_file(tmp_path / f"{n}.nc", [0], values=field([0], n)) for n in range(4)]
    found, _ = join(tmp_path, *paths, "--join=model=z,z,a,a", "--join=member=50%,1,1,50%")
    assert netCDF4.chartostring(found["model"].values).tolist() == ["z", "a"]
    assert netCDF4.chartostring(found["member"].values).tolist() == ["50%", "1"]
    assert found["tas"].dimensions == ("time", "model", "member", "lat", "lon")
    assert found["tas"].values[0, :, :, 0, 0].tolist() == [[0, 1], [3, 2]]


def test_two_ensembles_join_along_their_labels(tmp_path):
    paths = [write_file(tmp_path / f"{n}.nc", [0], values=field([n])) for n in range(3)]
    ncref("scan", *paths[:2], "--join=member=a,b", "-o", tmp_path / "1.json")
    ncref("scan", paths[2], "--join=member=" + "c" * 40, "-o", tmp_path / "2.json")
    found, _ = join(tmp_path, tmp_path / "1.json", tmp_path / "2.json", "--join=member")
    assert netCDF4.chartostring(found["member"].values).tolist() == ["a", "b", "c" * 40]
    assert_array_equal(found["tas"].values[0], field([0, 1, 2]))


def test_tiles_and_a_link_to_them(tmp_path):
    text = (
        "dimensions: y=1; x=2; variables: int y(y); int x(x); int v(y,x); data: y={}; x={}; v={};"
    )
    paths = [
        gen(tmp_path / f"{y}{x}.nc", text.format(y, f"{x},{x + 1}", f"{y}{x},{y}{x + 1}"))
        for x in (2, 0)
        for y in (2, 1)
    ]
    expected = [[10, 11, 12, 13], [20, 21, 22, 23]]
    assert listed(tmp_path, *paths, "--join=y", "--join=x")["v"] == expected
    ncref("link", *paths, "--join=x", "--join=y", "-o", tmp_path / "link.nc")
    assert read_one(tmp_path / "link.nc")["v"].values.tolist() == expected
    said = refusal(tmp_path, "--append", paths[0], status=2)
    assert "several dimensions" in said


def arm_file(folder, number, length=2):
    return gen(
        folder / f"{number}.nc",
        f"""dimensions: time=UNLIMITED; variables: int base_time; int ntimes; int same;
        string note; base_time:units="seconds since 1970-1-1"; double time_offset(time);
        data: base_time={86400 * number}; ntimes={length}; same=7; note="n{number}";
        time_offset={",".join(map(str, range(length)))};""",
    )


def test_scalars_follow_their_files_also_in_an_append(tmp_path):
    paths = [arm_file(tmp_path, 0), arm_file(tmp_path, 1, 3), arm_file(tmp_path, 2)]
    expected = {
        "base_time": [0] * 2 + [86400] * 3 + [172800] * 2,
        "ntimes": [2, 2, 3, 3, 3, 2, 2],
        "same": 7,
        "note": ["n0"] * 2 + ["n1"] * 3 + ["n2"] * 2,
        "time_offset": [0, 1, 0, 1, 2, 0, 1],
    }
    assert listed(tmp_path, *paths) == expected
    (tmp_path / "joined.json").unlink()
    for path in paths:
        found = listed(tmp_path, "--append", path)
    assert found == expected


def moving_nest(path, times, name, north):
    write_file(path, times, [name], attrs={"coordinates": "xlat"})
    with netCDF4.Dataset(path, "a") as file:
        file.createDimension("corner", 2)
        file.createVariable("xlat", "f4", ("lat", "lon"))[:] = field([north])[0]
        file["xlat"].bounds = "edges"
        file.createVariable("edges", "f4", ("lat", "lon", "corner"))[:] = 1
    return path


def test_an_auxiliary_coordinate_follows_with_its_bounds(tmp_path):
    paths = [
        moving_nest(tmp_path / f"{name}{north}.nc", times, name, north)
        for name in ("tas", "pr")
        for times, north in [([0, 1], 10), ([2, 3, 4], 20)]
    ]
    found = listed(tmp_path, *paths)
    assert_array_equal(found["xlat"], field([10, 10, 20, 20, 20]))
    assert_array_equal(found["edges"], np.ones((5, 3, 4, 2)))
    moving_nest(paths[-1], [2, 3, 4], "pr", 21)
    assert "xlat" in refusal(tmp_path, *paths, "--overlap", "first")


def test_the_fingerprint_covers_a_scalar_that_followed(tmp_path):
    paths = [arm_file(tmp_path, 0), arm_file(tmp_path, 1)]
    join(tmp_path, *paths)
    old = paths[1].read_bytes()
    paths[1].write_bytes(old.replace((86400).to_bytes(4, "little"), bytes(4)))
    assert "1.nc" in ncref("verify", tmp_path / "joined.json", check=False).stdout


def at_depth(folder, name, depth, day=0):
    return gen(
        folder / f"{name}{day}.nc",
        f"""dimensions: time=UNLIMITED; nv=2; variables: int time(time); float {name}(time);
        {name}:coordinates="depth"; float depth; depth:bounds="edges"; float edges(nv);
        data: time={day}; {name}={day}; depth={depth}; edges=0,{2 * depth};""",
    )


def test_each_variable_keeps_its_scalar_coordinate(tmp_path):
    depths = {"c": 5, "b": 1, "a": 5}
    join(tmp_path, *[at_depth(tmp_path, *item) for item in depths.items()])
    found, _ = join(
        tmp_path, "--append", *[at_depth(tmp_path, *item, 1) for item in depths.items()]
    )
    for name, depth in depths.items():
        own = found[found[name].attributes["coordinates"]]
        assert own.values == depth
        assert found[own.attributes["bounds"]].values.tolist() == [0, 2 * depth]
        assert found[name].values.tolist() == [0, 1]
    assert sorted(name for name in found if "depth" in name) == ["depth", "depth_2"]
    found = listed(tmp_path, at_depth(tmp_path, "a", 5), at_depth(tmp_path, "a", 6, 1))
    assert (found["depth"], found["edges"]) == ([5, 6], [[0, 10], [0, 12]])


def swath(folder, first, rows):
    fine = ",".join(str(2 * first + n) for n in range(2 * rows))
    coarse = ",".join(str(100 - first - n) for n in range(rows))
    return gen(
        folder / f"{first}.nc",
        f"""dimensions: fine={2 * rows}; coarse={rows}; variables: int fine(fine); int v(fine);
        v:coordinates="lat"; float lat(coarse); data: fine={fine}; v={fine}; lat={coarse};""",
    )


def test_a_second_dimension_grows_in_the_order_of_the_first(tmp_path):
    paths = [swath(tmp_path, 3, 2), swath(tmp_path, 0, 1), swath(tmp_path, 1, 2)]
    assert "--join fine,coarse" in refusal(tmp_path, *paths, "--join", "fine")
    assert "--join fine,coarse" in refusal(tmp_path, paths[0], paths[2], "--join", "fine")
    found = listed(tmp_path, *paths, "--join", "fine,coarse")
    assert (found["v"], found["lat"]) == (list(range(10)), [100, 99, 98, 97, 96])
    options = ["--join", "fine,coarse", "--overlap", "first"]
    assert "shares steps" in refusal(tmp_path, *paths, swath(tmp_path, 4, 2), *options)


def ragged(path, link, stations, samples):
    """`link` declares and fills the counts or the indexes."""
    return gen(
        path,
        f"""dimensions: station={len(stations)}; obs={len(samples)}; variables: int lat(station);
        int v(obs); v:coordinates="lat"; {link}; lat={str(stations)[1:-1]};
        v={str(samples)[1:-1]};""",
    )


@pytest.mark.parametrize("dimension", ["station", "obs"])
def test_a_contiguous_ragged_array(tmp_path, dimension):
    link = 'int size(station); size:sample_dimension="obs"; data: size='
    a = ragged(tmp_path / "a.nc", link + "2,1", [1, 2], [10, 11, 20])
    b = ragged(tmp_path / "b.nc", link + "2", [3], [30, 31])
    expected = {"size": [2, 1, 2], "lat": [1, 2, 3], "v": [10, 11, 20, 30, 31]}
    assert listed(tmp_path, a, b, "--join", dimension) == expected
    ragged(a, link + "1,1", [1, 2], [10, 20, 0])
    assert "counts 2 samples" in refusal(tmp_path, a, b, "--join", dimension)
    ncref("scan", b, "-o", tmp_path / "joined.json")
    assert "cannot grow both" in refusal(tmp_path, "--append", a, "--join", dimension)


def test_an_indexed_ragged_array(tmp_path):
    link = 'byte at(obs); at:instance_dimension="station"; at:_FillValue=-1b; data: at='
    a = ragged(tmp_path / "a.nc", link + "1,0,1", [1, 2], [20, 10, 21])
    b = ragged(tmp_path / "b.nc", link + "0,_,1", [3, 4], [30, 0, 40])
    for option in ("station", "obs,station"):
        found = listed(tmp_path, a, b, "--join", option)
        assert (found["at"], found["lat"]) == ([1, 0, 1, 2, -1, 3], [1, 2, 3, 4])
        assert found["v"] == [20, 10, 21, 30, 0, 40]
    assert "--join obs,station" in refusal(tmp_path, a, b, "--join", "obs")
    found = listed(tmp_path, a, ragged(b, link + "0", [1, 2], [11]), "--join", "obs")
    assert (found["at"], found["lat"]) == ([1, 0, 1, 0], [1, 2])
    ragged(b, link + "126", list(range(127)), [0])
    assert "cannot hold the index 128" in refusal(tmp_path, a, b, "--join", "station")


def test_groups_with_a_time_axis_each(tmp_path):
    def group(name, dim, times, day):
        return f"""group: {name} {{ dimensions: {dim}=UNLIMITED; variables: double {dim}({dim});
        {dim}:units="hours since 2000-01-0{day}"; float v({dim}); int gain;
        data: {dim}={times}; v={times}; gain={day}; }}"""

    fixed = """group: d { dimensions: time=1; variables: int time(time); data: time=9; }"""
    paths = [
        gen(
            tmp_path / f"{day}.nc",
            group("a", "time", "0", day)
            + group("b", "time", "0,12", day)
            + group("c", "ping_time", "1,9,17", day)
            + fixed,
        )
        for day in (1, 2)
    ]
    found = listed(tmp_path, *paths, "--join", "time")
    assert found["a/time"] == [0, 24] and found["a/gain"] == [1, 2]
    assert found["b/time"] == [0, 12, 24, 36] and found["b/v"] == [0, 12, 0, 12]
    assert found["c/ping_time"] == [1, 9, 17, 25, 33, 41] and found["c/gain"] == [1] * 3 + [2] * 3
    assert found["d/time"] == [9]
    assert listed(tmp_path, *paths) == found

    document = json.loads((tmp_path / "joined.json").read_text())
    wrong = base64.b64encode(np.array([0, 12, 24, 37], "<f8").tobytes())
    document["refs"]["b/time/0"] = "base64:" + wrong.decode()
    (tmp_path / "joined.json").write_text(json.dumps(document))
    result = ncref("verify", "--deep", tmp_path / "joined.json", check=False)
    assert result.returncode == 1 and "2.nc" in result.stdout and "reads as 37" in result.stdout


def test_the_set_records_each_file_along_each_dimension(tmp_path):
    paths = [write_file(tmp_path / f"{n}.nc", [n % 2], values=field([n])) for n in range(4)]
    join(tmp_path, *paths, "--join=member=a,a,b,b")
    root = json.loads((tmp_path / "joined.json").read_text())["refs"][".zattrs"]
    lists = (json.loads(root) if isinstance(root, str) else root)["_ncref_steps"]
    members, times = (
        {file: first for file, first, _ in lists[name]} for name in ("member", "time")
    )
    assert sorted((members[file], times[file]) for file in members) == [
        (0, 0),
        (0, 1),
        (1, 0),
        (1, 1),
    ]


def test_a_run_that_lacks_one_field(tmp_path):
    text = """dimensions: x=1; variables: float {0}(x); {0}:coordinates="time step"; int step;
        int time; time:units="hours since 2020-01-01"; data: {0}={1}{2}; time={1}; step={2};"""
    fields = [(name, run, step) for name in "tu" for run in (1, 2) for step in (1, 2)]
    paths = [gen(tmp_path / f"{i}.nc", text.format(*own)) for i, own in enumerate(fields[:-1])]
    joins = "--join", "time", "--join", "step"
    assert "fill it with --allow-gaps" in refusal(tmp_path, *paths, *joins)
    found, _ = join(tmp_path, *paths, *joins, "--allow-gaps")
    assert found["u"].values.ravel().tolist() == [11, 12, 21, found["u"].attributes["_FillValue"]]

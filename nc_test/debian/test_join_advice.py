"""What a refused join advises, and that the advice works and loses nothing."""

import re

import netCDF4
import pytest
from numpy.testing import assert_array_equal

from support.archive import field, join, own_values, refusal, shown, write_file
from support.commands import ncref, run, with_driver


def obstacles(folder, *arguments):
    result = ncref("scan", *arguments, "-o", folder / "refused.json", check=False)
    assert result.returncode == 1 and not (folder / "refused.json").exists()
    return result.stderr.splitlines()


def first_advice(line):
    return tuple(re.search(r"(--allow-gaps)|(--[a-z]+) (\S+)", line).group().split())


def with_height(path, value):
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("orography", "f4", ("lat", "lon"))[:] = value
    return path


def test_one_run_shows_all_obstacles_and_the_next_joins(tmp_path):
    paths = [
        write_file(tmp_path / "a.nc", [0, 1, 2], attrs={"cell_methods": "time:mean"}),
        write_file(tmp_path / "b.nc", [2, 3, 3, 4], attrs={"cell_methods": "mean"}),
        write_file(tmp_path / "c.nc", [7, 8], attrs={"units": "Kel"}, lat=(10, 20.5, 30)),
        write_file(tmp_path / "d.nc", [11, 12], names=["tas", "pr"]),
    ]
    with_height(paths[0], 1)
    with_height(paths[3], 2)
    lines = obstacles(tmp_path, *paths)
    causes = [
        "repeats itself",
        "overlap along",
        "and 1 more after it",
        "cell_methods differs",
        "units of tas",
        "pr, which",
        "lat has other values",
        "orography differs",
    ]
    assert [cause for line in lines for cause in causes if cause in line] == causes
    advice = dict.fromkeys(map(first_advice, lines))
    found, _ = join(tmp_path, *paths, *[word for option in advice for word in option])
    assert_array_equal(shown(found["tas"]), field([0, 1, 2, 3, 4, 7, 8, 11, 12]))


def test_a_program_that_opens_a_pattern_hears_of_all_obstacles(tmp_path):
    write_file(tmp_path / "a.nc", [0, 1])
    write_file(tmp_path / "b.nc", [5, 6], attrs={"units": "Kel"})
    said = with_driver("ncdump", "-h", tmp_path / "*.nc", check=False).stderr
    assert "time has a gap" in said and "units of tas differ" in said


def test_an_incomplete_grid_of_labels_becomes_one_dimension(tmp_path):
    """Both models have two members, so their lengths alone would let r2 pass for r3."""
    labels = ["A.r1", "A.r2", "B.r1", "B.r3"]
    paths = [write_file(tmp_path / f"{i}.nc", [0], values=field([0], i)) for i in range(4)]
    for path, label in zip(paths, labels, strict=True):
        with netCDF4.Dataset(path, "a") as file:
            file.source_id, file.variant_label = label.split(".")
    joins = "--join", "model=@source_id", "--join", "member=@variant_label"
    message = refusal(tmp_path, *paths, *joins)
    assert "fill 4 of 6 places" in message
    found, said = join(tmp_path, *paths[::-1], *first_advice(message))
    assert [row.tobytes().rstrip(b"\0").decode() for row in found["member"].values] == labels
    assert found["tas"].values[0, :, 0, 0].tolist() == [0, 1, 2, 3]
    assert "ordered by their labels" in said


def test_members_of_different_lengths(tmp_path):
    paths = [write_file(tmp_path / f"{i}.nc", [i % 3]) for i in range(5)]
    labels = "--join", "member=a,a,a,b,b"
    assert "each member needs the same" in refusal(tmp_path, *paths, *labels)
    paths.append(write_file(tmp_path / "5.nc", [2]))
    said = join(tmp_path, *paths, "--join", "member=a,a,a,b,b,b")[1]
    assert f"member b: 3 sources, from {paths[3]} to 5.nc\n" in said


def test_times_that_cannot_be_ordered_hide_no_other_obstacle(tmp_path):
    paths = [
        write_file(tmp_path / "a.nc", [0], bounds=True),
        write_file(tmp_path / "b.nc", [1], bounds=True, calendar="360_day", lat=(1, 2)),
        write_file(tmp_path / "c.nc", [2], bounds=True, lat=(1, 2, 3)),
    ]
    calendars, grids = obstacles(tmp_path, *paths)
    assert "calendars of time differ" in calendars and "dimension lat has 3 points" in grids


def test_an_append_shows_all_obstacles(tmp_path):
    join(tmp_path, write_file(tmp_path / "a.nc", [0, 1, 2]))
    new = write_file(tmp_path / "b.nc", [5, 6], attrs={"units": "degC"})
    said = ncref("scan", new, "--append", "-o", tmp_path / "joined.json", check=False).stderr
    assert "has a gap" in said and "units of tas differ" in said


def only_a_field(path, value, time=None):
    """`time` is None for no time, or else its dimensions. The field never has them."""
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("x", 2)
        file.createVariable("sst", "f4", ("x",))[:] = [value, -value]
        if time:
            file.createDimension("time", None)
        if time is not None:
            file.createVariable("time", "f8", time)[...] = [value] if time else value
            file["time"].units = "days since 2000-01-01"
    return path


@pytest.mark.parametrize(
    ("time", "count", "advice"),
    [
        (None, 3, "--join member=1,2,3"),
        (None, 13, "--join member=$(seq -s, 13)"),
        ((), 3, "--join time"),
        (("time",), 3, "--join member=1,2,3 --drop time"),
    ],
)
def test_the_only_data_variable_is_not_dropped_first(tmp_path, time, count, advice):
    paths = [only_a_field(tmp_path / f"{i}.nc", i, time) for i in range(count)]
    [line] = [line for line in obstacles(tmp_path, *paths) if "sst differs" in line]
    assert line.index(f"{advice} or") < line.index("--drop sst")
    words = run("sh", "-c", f"echo {advice}").stdout.split()
    assert join(tmp_path, *paths, *words)[0]["sst"].values.tolist() == [
        [i, -i] for i in range(count)
    ]


def left_out(said):
    return [re.sub(r"\S*/", "", text) for text in re.findall(r"--overlap \w+ left out (.*)", said)]


def test_overlap_says_what_it_left_out(tmp_path):
    spans = {"a": [0, 1, 2, 3], "b": [2, 3, 4], "c": [4], "d": [5, 6]}
    paths = [write_file(tmp_path / f"{name}.nc", t, bounds=True) for name, t in spans.items()]
    pr = write_file(tmp_path / "pr.nc", range(7), names=["pr"], bounds=True)
    said = join(tmp_path, *paths, pr, "--overlap", "first")[1]
    assert left_out(said) == ["2 of the 3 steps of b.nc", "1 of the 1 steps of c.nc"]
    said = join(tmp_path, *paths, "--overlap", "last")[1]
    assert left_out(said) == ["2 of the 4 steps of a.nc", "1 of the 3 steps of b.nc"]
    said = join(
        tmp_path,
        write_file(tmp_path / "e.nc", [6, 7]),
        "--append",
        "--overlap",
        "last",
        "--allow-gaps",
    )[1]
    assert left_out(said) == ["1 of the 7 steps of joined.json"]


def test_overlap_names_a_variable_that_alone_lost_steps(tmp_path):
    paths = [
        write_file(tmp_path / "a.nc", [0, 1]),
        write_file(tmp_path / "b.nc", [0, 1], ["pr", "tas"]),
    ]
    assert left_out(join(tmp_path, *paths, "--overlap", "first")[1]) == [
        "2 of the 2 steps of tas in b.nc"
    ]


def test_overlap_is_never_passed_over_in_silence(tmp_path):
    paths = [write_file(tmp_path / "a.nc", [0, 1]), write_file(tmp_path / "b.nc", [1, 2])]
    assert left_out(join(tmp_path, paths[0], "--overlap", "last")[1]) == ["nothing along time"]
    [words] = left_out(join(tmp_path, *paths, "--drop", "time", "--overlap", "last")[1])
    assert "no times or coordinate" in words
    for path in paths:
        with netCDF4.Dataset(path, "a") as file:
            file.renameDimension("time", "record")
    found, said = join(tmp_path, *paths, "--overlap", "last")
    assert left_out(said) == ["1 of the 2 steps of a.nc"]
    assert_array_equal(shown(found["tas"]), field([0, 1, 2]))


def members(folder, *attributes):
    """Two periods for each, and in every file a history of its own."""
    paths = []
    for number, attrs in enumerate(attributes):
        for times in ([0, 1], [2, 3]):
            values = field(times, 100 * number)
            paths.append(write_file(folder / f"{number}_{times[0]}.nc", times, values=values))
            with netCDF4.Dataset(paths[-1], "a") as file:
                file.setncatts({"history": paths[-1].name} | attrs)
    return paths


@pytest.mark.parametrize(
    ("attributes", "advice"),
    [
        ([{"index": i // 2, "variant_label": f"r{i}"} for i in range(3)], "member=@variant_label"),
        ([{"case": name} for name in "ab"], "member=@case"),
        (
            [{"source_id": model, "realization": i} for model in "AB" for i in (1, 2)],
            "model=@source_id --join member=@realization",
        ),
    ],
)
def test_members_are_advised_to_join(tmp_path, attributes, advice):
    paths = members(tmp_path, *attributes)
    message = refusal(tmp_path, *paths)
    assert message.endswith(f" with --join {advice}\n") and "--overlap" not in message
    tas = shown(join(tmp_path, *paths, "--join", *advice.split())[0]["tas"])
    for number in range(len(attributes)):
        own = own_values(paths[2 * number : 2 * number + 2])
        assert_array_equal(tas.reshape(4, -1, 3, 4)[:, number], own)


def test_files_that_only_their_history_tells_apart_get_both_ways_out(tmp_path):
    message = refusal(tmp_path, *members(tmp_path, {}, {}))
    assert message.index("--join member=LABEL") < message.index("--overlap first")

"""scan --append: the nightly job on a published set."""

import fcntl
import json
import os
import random

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.archive import field, join, own_values, refusal, shown, write_file
from support.commands import ncref
from support.reading import read_one


def append(folder, *arguments):
    return join(folder, *arguments, "--append")


def days(folder, *periods, **options):
    return [write_file(folder / f"{times[0]}.nc", times, **options) for times in periods]


def test_only_new_files_are_scanned(server, tmp_path):
    paths = days(tmp_path, [0, 1], [2, 3], [4, 5], bounds=True)
    urls = list(map(server.url, paths))
    append(tmp_path, *urls[:2])
    before = (tmp_path / "joined.json").stat()
    _, said = append(tmp_path, *urls[:2])
    assert "up to date" in said and (tmp_path / "joined.json").stat().st_ino == before.st_ino

    server.requests.clear()
    ncref("scan", *urls, "--append", "-o", tmp_path / "joined.json")
    assert [request.sent for request in server.requests if request.path != "/4.nc"] == [1, 1]
    assert (tmp_path / "joined.json").stat().st_ino != before.st_ino
    appended = json.loads((tmp_path / "joined.json").read_text())
    found, _ = join(tmp_path, *urls)
    assert_array_equal(found["tas"].values, own_values(paths))
    assert appended == json.loads((tmp_path / "joined.json").read_text())
    assert sorted(each.name for each in tmp_path.iterdir()) == [
        "0.nc",
        "2.nc",
        "4.nc",
        "joined.json",
    ]


@pytest.mark.parametrize("options", [{"chunk": 2}, {"file_format": "NETCDF3_CLASSIC"}])
def test_changed_files_replace_their_steps(tmp_path, options):
    paths = days(tmp_path, [0, 1], [2, 3], [4], **options)
    for path in paths:
        with netCDF4.Dataset(path, "a") as file:
            file.createVariable("orography", "f4", ("lat", "lon"))[:] = 7
    append(tmp_path, *paths)
    with netCDF4.Dataset(paths[0], "a") as file:
        file["tas"][:] = field([0, 1], 500)
        file.history = "corrected"
    with netCDF4.Dataset(paths[2], "a") as file:
        file["time"][1:] = [5, 6]
        file["tas"][1:] = field([5, 6])
    found, _ = append(tmp_path, *paths)
    assert_array_equal(found["tas"].values, own_values(paths))
    assert found["time"].values.tolist() == list(range(7)) and found["orography"].values[0, 0] == 7

    paths[2] = write_file(paths[2], [4], **options)
    found, _ = append(tmp_path, paths[2])
    assert_array_equal(found["tas"].values, own_values(paths))


def test_a_set_with_checksums_loses_the_steps_that_a_rerun_lacks(tmp_path):
    """The values are inlined, so only the records tell which file gave a step."""

    def packed(name, times, scale):
        with netCDF4.Dataset(write_file(tmp_path / name, times, names=()), "a") as file:
            mean = file.createVariable("mean", "i2", ("time",))
            mean.scale_factor = scale
            mean[:] = np.add(times, 0.5)
        return tmp_path / name

    paths = [packed("a.nc", [0, 1], 1 / 16), packed("b.nc", [2, 3], 1 / 32)]
    append(tmp_path, *paths, "--checksums")
    packed("b.nc", [2], 1 / 32)
    found, _ = append(tmp_path, *paths, "--checksums")
    assert found["time"].values.tolist() == [0, 1, 2]
    assert found["mean"].values.tolist() == [0.5, 1.5, 2.5]


def test_a_late_file_and_a_late_variable_fill_their_gaps(tmp_path):
    first, late, last = days(tmp_path, [0, 1], [2, 3], [4, 5], names=("tas", "pr"))
    only_tas = write_file(tmp_path / "tas.nc", [6, 7])
    found, _ = append(tmp_path, first, last, only_tas, "--allow-gaps")
    assert np.isnan(shown(found["pr"])[-1]).all()
    only_pr = write_file(tmp_path / "pr.nc", [6, 7], ["pr"], field([6, 7], 1000))
    found, _ = append(tmp_path, late, only_pr)
    assert_array_equal(found["tas"].values, field(range(8)))
    assert_array_equal(found["pr"].values, field(range(8), 1000))


def test_touching_a_file_does_not_win_back_the_steps_that_it_lost(tmp_path):
    old = write_file(tmp_path / "old.nc", [0, 1, 2, 3])
    new = write_file(tmp_path / "new.nc", [2, 3, 4], values=field([2, 3, 4], 500))
    append(tmp_path, old)
    expected = np.concatenate([field([0, 1]), field([2, 3, 4], 500)])
    for _ in range(3):
        found, _ = append(tmp_path, old, new, "--overlap", "last")
        assert_array_equal(found["tas"].values, expected)
        os.utime(old, (old.stat().st_mtime + 10,) * 2)


SCALED = {"dtype": "i2", "attrs": {"scale_factor": np.float32(0.01)}}
REFUSED = {
    "type": ({"dtype": "f8"}, "type or packing of tas"),
    "packing": (SCALED, "of tas"),
    "fill": ({"fill_value": -1}, "of tas"),
    "segments": ({"chunk": 2}, "make segments of tas"),
    "overlap": ({"times": [1, 2]}, "--overlap"),
    "overlap between steps": ({"times": [0.5, 1.5]}, "--overlap"),
    "gap": ({"times": [5, 6]}, "--allow-gaps"),
    "grid": ({"lat": (1, 2, 3)}, "grids differ"),
}


@pytest.mark.parametrize("change", REFUSED)
def test_refusals(tmp_path, change):
    options, words = REFUSED[change]
    ncref("scan", write_file(tmp_path / "old.nc", [0, 1]), "-o", tmp_path / "joined.json")
    new = write_file(tmp_path / "new.nc", **{"times": [2, 3]} | options)
    message = refusal(tmp_path, new, "--append")
    assert words in message and "new.nc" in message and "joined.json" in message


def test_a_set_with_unpacked_segments_takes_more(tmp_path):
    paths = [
        write_file(
            tmp_path / f"{i}.nc",
            [0, 1, 2],
            units=f"days since 2000-1-{1 + 3 * i}",
            chunk=2,
            dtype="i2",
            attrs={"scale_factor": np.float32(0.01 * (i + 1))},
        )
        for i in range(3)
    ]
    append(tmp_path, *paths[:2])
    found, _ = append(tmp_path, *paths)
    assert_array_equal(shown(found["tas"]), own_values(paths))
    assert found["time"].values.tolist() == list(range(9))


def test_files_without_a_coordinate(tmp_path):
    def write(name, values):
        with netCDF4.Dataset(tmp_path / name, "w", format="NETCDF3_CLASSIC") as file:
            file.createDimension("obs", None)
            file.createVariable("v", "i4", ("obs",))[:] = values
        return tmp_path / name

    append(tmp_path, write("a.nc", [1, 2]), write("b.nc", [3]))
    found, _ = append(tmp_path, write("c.nc", [5]), write("b.nc", [3, 4]))
    assert found["v"].values.tolist() == [1, 2, 3, 4, 5]
    assert "unclear" in refusal(tmp_path, write("a.nc", [1, 2, 9]), "--append")


def test_relative_and_remapped_targets_are_recognised(server, tmp_path):
    paths = days(tmp_path, [0, 1], [2, 3])
    for options in [["--relative"], ["--remap", f"{tmp_path}/={server.url()}"]]:
        (tmp_path / "joined.json").unlink(missing_ok=True)
        append(tmp_path, paths[0], *options)
        found, said = append(tmp_path, *paths, *options)
        assert "appended 1 source " in said
        assert_array_equal(found["tas"].values, own_values(paths))
        assert str(tmp_path) not in (tmp_path / "joined.json").read_text()


def test_a_relative_set_stays_relative_without_the_option(server, tmp_path):
    paths = days(tmp_path, [0, 1], [2, 3], [4, 5])
    append(tmp_path, paths[0], "--relative")
    found, _ = append(tmp_path, paths[1])
    assert_array_equal(found["tas"].values, own_values(paths[:2]))
    ncref("verify", server.url("joined.json"))

    (tmp_path / "joined.json").unlink()
    append(tmp_path, paths[0])
    append(tmp_path, paths[1])
    assert str(paths[1]) in (tmp_path / "joined.json").read_text()
    ncref("scan", tmp_path / "joined.json", "--relative", "-o", tmp_path / "joined.json")
    append(tmp_path, *paths)
    ncref("verify", server.url("joined.json"))


def test_a_set_as_a_source_is_appended_once(tmp_path):
    paths = days(tmp_path, [0, 1], [2, 3])
    ncref("scan", paths[1], "-o", tmp_path / "new.json")
    append(tmp_path, paths[0])
    for _ in range(2):
        found, _ = append(tmp_path, tmp_path / "new.json")
        assert_array_equal(found["tas"].values, own_values(paths))


def test_a_second_append_is_locked_out(tmp_path):
    paths = days(tmp_path, [0, 1], [2, 3])
    append(tmp_path, paths[0])
    with open(tmp_path / "joined.json.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another append" in refusal(tmp_path, *paths, "--append")
    found, _ = append(tmp_path, *paths)
    assert len(found["time"].values) == 4


def test_a_changed_file_takes_its_inlined_steps_with_it(tmp_path):
    def write(name, times):
        path = write_file(tmp_path / name, times, names=())
        with netCDF4.Dataset(path, "a") as file:
            file.createVariable("level", "f4", ("time",))[:] = np.multiply(times, 10)
        return path

    append(tmp_path, write("a.nc", [0, 1]), write("b.nc", [2, 3, 99]))
    append(tmp_path, write("c.nc", [-2, -1]))
    found, _ = append(tmp_path, write("b.nc", [2, 3, 4]))
    assert found["level"].values.tolist() == [-20, -10, 0, 10, 20, 30, 40]


def with_orography(path, times, height):
    with netCDF4.Dataset(write_file(path, times), "a") as file:
        file.createVariable("orography", "f4", ("lat", "lon"))[:] = height
        file.history = "x" * height
    return path


@pytest.mark.parametrize("changed", [0, 1])
def test_a_changed_fixed_variable_must_equal_that_of_the_other_files(tmp_path, changed):
    paths = [with_orography(tmp_path / f"{i}.nc", [i], 7) for i in range(2)]
    append(tmp_path, *paths)
    append(tmp_path, write_file(tmp_path / "without.nc", [2]))
    with_orography(paths[changed], [changed], 8)
    message = refusal(tmp_path, paths[changed], "--append")
    assert "orography differs" in message and f"{changed}.nc" in message


def test_a_fixed_variable_may_change_in_all_files_that_have_it(tmp_path):
    for height in (7, 8):
        paths = [with_orography(tmp_path / f"{i}.nc", [i], height) for i in range(2)]
        assert append(tmp_path, *paths)[0]["orography"].values[0, 0] == height
    (tmp_path / "joined.json").unlink()
    write_file(paths[1], [1])
    for height in (7, 8):
        with_orography(paths[0], [0], height)
        assert append(tmp_path, *paths)[0]["orography"].values[0, 0] == height


def forget_fingerprints(path):
    document = json.loads(path.read_text())
    document["refs"][".zattrs"] = "{}"
    path.write_text(json.dumps(document))


def test_a_set_without_fingerprints_takes_its_own_files_again(tmp_path):
    paths = days(tmp_path, [0, 1], [2, 3], [4, 5], [6, 7], bounds=True)
    append(tmp_path, *paths[:2])
    forget_fingerprints(tmp_path / "joined.json")
    assert_array_equal(append(tmp_path, paths[2])[0]["tas"].values, field(range(6)))
    write_file(paths[0], [0, 1], values=field([0, 1], 500), bounds=True)
    found, said = append(tmp_path, *paths)
    assert "appended 3 sources" in said
    assert_array_equal(found["tas"].values, own_values(paths))
    assert "up to date" in append(tmp_path, *paths)[1]


def test_a_set_without_fingerprints_or_coordinate_gets_no_step_twice(tmp_path):
    paths = days(tmp_path, [0, 1], [2, 3])
    append(tmp_path, paths[0], "--drop", "time")
    forget_fingerprints(tmp_path / "joined.json")
    found, _ = append(tmp_path, *paths, "--drop", "time")
    assert_array_equal(found["tas"].values, own_values(paths))


def with_level(path, times, offset, names=("tas",), name="level", dtype="f4", **attributes):
    """A file with a variable so small that the set inlines it."""
    write_file(path, times, names, field(times, offset), bounds=True)
    with netCDF4.Dataset(path, "a") as file:
        fill = attributes.pop("_FillValue", None)
        level = file.createVariable(name, dtype, ("time",), fill_value=fill, chunksizes=(512,))
        level.setncatts(attributes)
        level[:] = np.ma.array(
            np.add(times, offset, dtype="f8"), mask=np.isin(times, [1, 7]), fill_value=0
        )
    return path


def touch(path):
    os.utime(path, (path.stat().st_mtime + 10,) * 2)


def values_of(found):
    return {name: np.asarray(each.values).tolist() for name, each in found.items()}


@pytest.mark.parametrize("overlap", ["first", "last"])
@pytest.mark.parametrize("times", [[2, 3, 4], [1.5, 2.5, 3.5]])
@pytest.mark.parametrize("at_once", [False, True])
def test_touched_files_leave_the_set_as_a_fresh_join_makes_it(tmp_path, overlap, times, at_once):
    paths = [
        with_level(tmp_path / "a.nc", [0, 1, 2, 3], 0),
        with_level(tmp_path / "b.nc", times, 50),
    ]
    expected = values_of(join(tmp_path, *paths, "--overlap", overlap)[0])
    if not at_once:
        join(tmp_path, paths[0])
    for path in [None, *paths]:
        if path:
            touch(path)
        assert values_of(append(tmp_path, *paths, "--overlap", overlap)[0]) == expected


def test_each_small_variable_follows_the_file_that_it_came_from(tmp_path):
    both = with_level(tmp_path / "both.nc", [2, 3, 4], 0, ("tas", "pr"))
    with netCDF4.Dataset(both, "a") as file:
        file.createVariable("own", "f4", ("time",), chunksizes=(512,))[:] = 1
    later = with_level(tmp_path / "later.nc", [3, 4], 50)
    options = ["--overlap", "last"]
    append(tmp_path, both)
    append(tmp_path, later, *options)
    with netCDF4.Dataset(both, "a") as file:
        file["own"][:] = 2
    touch(both)
    found, _ = append(tmp_path, both, *options)
    assert found["level"].values.tolist() == [2, 53, 54]
    assert found["own"].values.tolist() == [2, 2, 2]
    touch(with_level(later, [3, 4], 70))
    assert append(tmp_path, later, *options)[0]["level"].values.tolist() == [2, 73, 74]
    touch(both)
    # As a set from 0.1.0, which does not remember --overlap.
    refs = tmp_path / "joined.json"
    refs.write_text(refs.read_text().replace("_ncref_options", "_ncref_others"))
    assert "--overlap" in refusal(tmp_path, both, "--append")


def test_a_file_that_shrinks_takes_its_small_variable_from_a_shared_step(tmp_path):
    tas = with_level(tmp_path / "tas.nc", [2, 3, 4], 0)
    append(tmp_path, tas, write_file(tmp_path / "pr.nc", [2, 3, 4], ["pr"], bounds=True))
    touch(with_level(tas, [2, 3], 0))
    found, _ = append(tmp_path, tas, "--allow-gaps")
    assert_array_equal(shown(found["level"]), [2, 3, np.nan])
    assert found["time_bnds"].values[-1].tolist() == [4, 5]
    late = with_level(tmp_path / "late.nc", [4], 50)
    found, _ = append(tmp_path, late, "--overlap", "first")
    assert found["level"].values.tolist() == [2, 3, 54]


def test_a_touched_file_does_not_fill_what_the_winner_left_unwritten(tmp_path):
    old = write_file(tmp_path / "old.nc", [0, 1], ("tas", "pr"))
    new = write_file(tmp_path / "new.nc", [1], ())
    with netCDF4.Dataset(new, "a") as file:
        file.createVariable("tas", "f4", ("time", "lat", "lon"), zlib=True, chunksizes=(1, 2, 4))
        file["tas"].units = "K"
    append(tmp_path, old)
    for _ in range(2):
        found, _ = append(tmp_path, old, new, "--overlap", "last")
        assert_array_equal(shown(found["tas"])[:, 0, 0], [0, np.nan])
        touch(old)


HALVES = {"dtype": "i2", "scale_factor": np.float32(0.5)}
QUARTERS = {"dtype": "i2", "scale_factor": np.float32(0.25), "_FillValue": -9}


@pytest.mark.parametrize(
    "forms",
    [
        ({}, HALVES),
        ({"_FillValue": -999}, {"_FillValue": np.nan}),
        ({"missing_value": np.float32(-1)}, HALVES),
        (QUARTERS, HALVES | {"add_offset": np.float32(3)}),
        ({"dtype": "i4"}, {"dtype": "f8"}),
    ],
)
def test_a_small_variable_that_is_packed_differently_takes_the_form_of_the_set(tmp_path, forms):
    paths = [
        with_level(tmp_path / f"{i}.nc", np.arange(4) + 4 * i, 0, **forms[i]) for i in range(2)
    ]
    before = append(tmp_path, paths[0])[0]["level"]
    after = append(tmp_path, *paths)[0]["level"]
    assert after.values.dtype == before.values.dtype
    assert after.attributes == before.attributes
    assert after.values.tolist() == [
        before.values[1] if step in (1, 7) else step / forms[0].get("scale_factor", 1)
        for step in range(8)
    ]


def test_values_that_the_form_of_the_set_would_round_need_one_fresh_join(tmp_path):
    forms = [HALVES, QUARTERS, {"dtype": "i2", "scale_factor": np.float32(0.01)}]
    paths = [with_level(tmp_path / f"{i}.nc", [i + 2], i / 4, **forms[i]) for i in range(3)]
    append(tmp_path, paths[0])
    assert "packing of level" in refusal(tmp_path, paths[1], "--append")
    join(tmp_path, *paths[:2])
    found, _ = append(tmp_path, *paths)
    assert_array_equal(shown(found["level"]), own_values(paths, "level"))


def test_a_new_file_does_not_displace_what_lies_in_its_gap(tmp_path):
    append(tmp_path, write_file(tmp_path / "old.nc", [2, 3]))
    found, _ = append(tmp_path, write_file(tmp_path / "new.nc", [0, 1, 4, 5]), "--overlap", "last")
    assert_array_equal(found["tas"].values, field(range(6)))


@pytest.mark.parametrize("seed", range(12))
def test_neither_the_order_of_arrival_nor_touching_files_has_a_lasting_effect(tmp_path, seed):
    """The order of the appends chose the winners, but only until all the files are named."""
    rng = random.Random(seed)
    options = ["--overlap", ["first", "last"][seed % 2], "--allow-gaps"]
    paths = []
    for number in range(4):
        start = rng.randrange(2, 7) + (rng.choice([0, 0.5]) if seed < 4 else 0)
        names = rng.choice([("tas",), ("tas", "pr")]) if seed >= 8 and number > 0 else ("tas",)
        times = start + np.arange(rng.randrange(1, 5))
        paths.append(with_level(tmp_path / f"{number}.nc", times, 50 * number, names))
        ncref("scan", paths[-1], *options, "--append", "-o", tmp_path / "joined.json")
    ncref("scan", *paths, *options, "-o", tmp_path / "fresh.json")
    expected = values_of(read_one(tmp_path / "fresh.json"))
    for touched in [], paths, rng.sample(paths, 2):
        for path in touched:
            touch(path)
        assert values_of(append(tmp_path, *paths, *options)[0]) == expected


@pytest.mark.parametrize("overlap", ["first", "last"])
def test_a_file_that_is_touched_as_a_new_one_arrives_does_not_interleave_with_it(tmp_path, overlap):
    old = with_level(tmp_path / "old.nc", [2, 3, 4, 5], 0)
    new = with_level(tmp_path / "new.nc", [3.5, 4.5, 5.5, 6.5], 50)
    expected = values_of(join(tmp_path, old, new, "--overlap", overlap)[0])
    join(tmp_path, old)
    touch(old)
    assert values_of(append(tmp_path, old, new, "--overlap", overlap)[0]) == expected

"""What a nightly job relies on: a set remembers its options, and follows its files."""

import json
import os

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.archive import field, join, own_values, refusal, shown, write_file
from support.commands import ncref
from support.reading import read_one


def append(folder, *arguments):
    return join(folder, *arguments, "--append")


def root_of(folder):
    return json.loads(json.loads((folder / "joined.json").read_text())["refs"][".zattrs"])


def targets(folder):
    return sorted(map(os.path.basename, root_of(folder)["_ncref_targets"]))


def write(folder, name, times, offset=0, **options):
    return write_file(folder / name, times, values=field(times, offset), **options)


def with_orography(path):
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("orography", "f4", ("lat", "lon"))[:] = 7
    return path


def test_an_append_needs_only_the_sources(tmp_path):
    both = {"names": ("tas", "pr")}
    paths = [write(tmp_path, "a.nc", [0, 1, 2], attrs={"units": "kelvins"}, **both)]
    options = ["--attr", "tas:units=K", "--drop", "pr", "--overlap", "last", "--allow-gaps"]
    join(tmp_path, *paths, *options, "--checksums")
    paths.append(write(tmp_path, "b.nc", [2, 3], 500, attrs={"units": "deg"}, **both))
    paths.append(write(tmp_path, "c.nc", [8, 9]))
    found, said = append(tmp_path, *paths)
    assert "--drop" not in said
    assert sorted(found) == ["lat", "tas", "time"] and found["tas"].attributes["units"] == "K"
    assert found["tas"].values[:, 0, 0].tolist() == [0, 1, 502, 503, 8, 9]
    assert all(line.split()[-2] != "-" for line in root_of(tmp_path)["_ncref_targets"].values())
    assert "up to date" in append(tmp_path, *paths)[1]


def test_the_joined_dimension_is_remembered(tmp_path):
    paths = [write_file(tmp_path / f"{i}.nc", [0], lat=(2 * i, 2 * i + 1)) for i in range(3)]
    join(tmp_path, *paths[:2], "--join", "lat")
    found, _ = append(tmp_path, paths[2])
    assert found["lat"].values.tolist() == list(range(6))
    assert_array_equal(found["tas"].values, np.tile(field([0])[:, :2], (1, 3, 1)))


def test_typed_options_replace_or_add_to_the_remembered(tmp_path):
    paths = [write(tmp_path, f"{i}.nc", [i], names=("tas", "pr", "ps")) for i in range(3)]
    first = ["--attr", "title=a", "--attr", "run=1", "--drop", "pr", "--overlap", "last"]
    append(tmp_path, paths[0], *first)
    append(tmp_path, paths[1], "--attr", "title=b", "--drop", "ps", "--overlap", "first")
    assert sorted(append(tmp_path, paths[2])[0]) == ["lat", "tas", "time"]
    root = root_of(tmp_path)
    assert (root["title"], root["run"]) == ("b", 1)
    assert root["_ncref_options"] == [
        ["attr", "run=1"],
        ["attr", "title=b"],
        ["drop", "ps,pr"],
        ["overlap", "first"],
    ]
    join(tmp_path, *paths)
    assert "_ncref_options" not in root_of(tmp_path)


def test_remap_is_remembered_without_the_folder_or_secrets(server, tmp_path, tmp_path_factory):
    paths = [write(tmp_path, f"{i}.nc", [i]) for i in range(3)]
    with_password = server.url().replace("://", "://user:hunter2@")
    join(tmp_path, paths[0], "--remap", f"{tmp_path}/={with_password}")
    _, said = append(tmp_path, *paths[:2])
    text = (tmp_path / "joined.json").read_text()
    assert "appended 1 source " in said and str(tmp_path) not in text and "hunter2" not in text
    assert_array_equal(read_one(server.url("joined.json"))["tas"].values, field([0, 1]))

    elsewhere = write(tmp_path_factory.mktemp("elsewhere"), "2.nc", [2])
    assert "does not cover" in refusal(tmp_path, elsewhere, "--append")

    # The rule follows the targets when the set is converted.
    (tmp_path / "moved").symlink_to(".")
    join(tmp_path, tmp_path / "joined.json", "--remap", f"{server.url()}={server.url()}moved/")
    assert_array_equal(append(tmp_path, *paths)[0]["tas"].values, field([0, 1, 2]))
    assert list(root_of(tmp_path)["_ncref_targets"]) == [
        f"{server.url()}moved/{i}.nc" for i in range(3)
    ]


@pytest.mark.parametrize("pair", [["output", "other.json"], ["from", "list"], ["attr"], 3])
def test_a_set_cannot_ask_for_other_options(tmp_path, pair):
    join(tmp_path, write(tmp_path, "0.nc", [0]))
    document = json.loads((tmp_path / "joined.json").read_text())
    document["refs"][".zattrs"] = json.dumps(root_of(tmp_path) | {"_ncref_options": [pair]})
    (tmp_path / "joined.json").write_text(json.dumps(document))
    message = refusal(tmp_path, write(tmp_path, "1.nc", [1]), "--append")
    assert "a later ncref" in message or "malformed" in message


@pytest.mark.parametrize("overlap", ["first", "last"])
@pytest.mark.parametrize("at_once", [True, False])
def test_a_winner_that_shrinks_gives_its_steps_back(tmp_path, overlap, at_once):
    inner, outer = list(range(2, 8)), list(range(8))
    wins, loses, kept = (outer, inner, [0, 1, 2]) if overlap == "first" else (inner, outer, [2, 3])
    paths = [write(tmp_path, "winner.nc", wins, 500), write(tmp_path, "loser.nc", loses)]
    append(tmp_path, *paths, "--overlap", overlap)
    write(tmp_path, "winner.nc", kept, 700)
    if not at_once:
        append(tmp_path, paths[0])
    found, _ = append(tmp_path, *paths)
    assert found["tas"].values[:, 0, 0].tolist() == [t + 700 * (t in kept) for t in range(8)]
    assert "up to date" in append(tmp_path, *paths)[1]


@pytest.mark.parametrize("overlap", ["first", "last"])
@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize("alone", [0, 1])
def test_naming_all_files_settles_what_naming_one_left_open(tmp_path, overlap, is_new, alone):
    apart, overlapping = [range(4), range(4, 8)], [range(6), range(2, 8)]
    paths = [write(tmp_path, f"{i}.nc", list(apart[i]), 100 * i) for i in range(2)]
    append(tmp_path, *([paths[1 - alone]] if is_new else paths), "--overlap", overlap)
    write(tmp_path, f"{alone}.nc", list(overlapping[alone]), 700)
    append(tmp_path, paths[alone])
    found, _ = append(tmp_path, *paths)
    assert "up to date" in append(tmp_path, *paths)[1]
    fresh, _ = join(tmp_path, *paths, "--overlap", overlap)
    assert_array_equal(found["tas"].values, fresh["tas"].values)


def test_only_the_files_that_overlap_a_change_are_scanned_again(server, tmp_path):
    paths = [write(tmp_path, f"{i}.nc", range(2 * i, 2 * i + 3), 100 * i) for i in range(6)]
    urls = list(map(server.url, paths))
    append(tmp_path, *urls[:5], "--overlap", "last")
    server.requests.clear()
    ncref("scan", *urls, "--append", "-o", tmp_path / "joined.json")
    assert [each.sent for each in server.requests if each.path < "/3.nc"] == [1, 1, 1]
    values = read_one(tmp_path / "joined.json")["tas"].values[:, 0, 0]
    assert values.tolist() == [t + 100 * min(t // 2, 5) for t in range(13)]


def test_a_file_with_no_steps_left_is_no_target(server, tmp_path):
    paths = [write(tmp_path, name, [i]) for i, name in enumerate(["0.nc", "1.nc"])]
    append(tmp_path, *map(server.url, paths))
    paths.append(write(tmp_path, "1_final.nc", [1], 500))
    urls = list(map(server.url, paths))
    found, _ = append(tmp_path, *urls, "--overlap", "last")
    assert found["tas"].values[:, 0, 0].tolist() == [0, 501]
    assert "/1.nc" not in (tmp_path / "joined.json").read_text()
    server.requests.clear()
    assert "up to date" in ncref("scan", *urls, "--append", "-o", tmp_path / "joined.json").stderr
    assert [each.sent for each in server.requests] == [1, 1, 1]
    paths[1].unlink()
    ncref("verify", "--deep", tmp_path / "joined.json")


def test_a_file_that_is_emptied_is_no_target_until_it_has_steps_again(tmp_path):
    paths = [write(tmp_path, f"{i}.nc", [i]) for i in range(2)]
    append(tmp_path, *paths)
    write(tmp_path, "1.nc", [])
    assert append(tmp_path, *paths)[0]["time"].values.tolist() == [0]
    assert targets(tmp_path) == ["0.nc"]
    write(tmp_path, "1.nc", [1, 2])
    assert_array_equal(append(tmp_path, *paths)[0]["tas"].values, field([0, 1, 2]))


def test_prune_drops_only_what_is_gone(server, tmp_path):
    paths = [with_orography(write(tmp_path, f"{i}.nc", [i], bounds=True)) for i in range(5)]
    urls = list(map(server.url, paths))
    append(tmp_path, *urls)
    assert "up to date" in append(tmp_path, urls[3], "--prune")[1]
    paths[0].unlink()
    assert "up to date" in ncref("scan", urls[3], "--append", "-o", tmp_path / "joined.json").stderr
    found, said = append(tmp_path, urls[3], "--prune")
    assert f"pruned {urls[0]}" in said and targets(tmp_path) == ["1.nc", "2.nc", "3.nc", "4.nc"]
    assert_array_equal(found["tas"].values, own_values(paths[1:]))
    assert found["time_bnds"].values[:, 0].tolist() == [1, 2, 3, 4]
    assert np.all(found["orography"].values == 7)

    paths[4].unlink()
    assert append(tmp_path, *urls[1:], "--prune")[0]["time"].values.tolist() == [1, 2, 3]
    ncref("verify", "--deep", tmp_path / "joined.json")


def test_prune_refuses_to_guess(server, tmp_path):
    paths = [write(tmp_path, f"{i}.nc", range(3 * i, 3 * i + 3)) for i in range(3)]
    urls = list(map(server.url, paths))
    append(tmp_path, *urls)
    assert "--append" in refusal(tmp_path, *urls, "--prune", status=2)
    paths[1].unlink()
    assert "--allow-gaps" in refusal(tmp_path, *urls, "--append", "--prune")
    paths[0].unlink()
    paths[2].unlink()
    assert "all the files" in refusal(tmp_path, *urls, "--append", "--prune")

    def deny(request, reply):
        reply.status = 403

    server.hook = deny
    assert "403" in refusal(tmp_path, *urls, "--append", "--prune")


def test_a_variable_goes_with_its_last_file(tmp_path):
    tas = write(tmp_path, "tas.nc", [0, 1])
    pr = with_orography(at_height(tmp_path, "pr.nc", [0, 1], 10, "pr"))
    append(tmp_path, tas, pr)
    pr.unlink()
    found, _ = append(tmp_path, tas, "--prune")
    assert sorted(found) == ["lat", "tas", "time"]
    assert_array_equal(shown(found["tas"]), field([0, 1]))


def test_an_inlined_fixed_variable_stays_only_while_a_file_has_it(tmp_path):
    paths = [at_height(tmp_path, f"{day}.nc", [day], 2) for day in range(2)]
    append(tmp_path, *paths)
    write(tmp_path, "1.nc", [1])
    assert append(tmp_path, paths[1])[0]["height"].values == 2
    paths.append(write(tmp_path, "2.nc", [2]))
    assert append(tmp_path, *paths)[0]["height"].values == 2
    write(tmp_path, "0.nc", [0])
    assert append(tmp_path, paths[0])[0]["height"].values == 2
    paths.append(write(tmp_path, "3.nc", [3]))
    assert "height" not in append(tmp_path, *paths)[0]


def test_prune_without_a_coordinate(tmp_path):
    paths = [write(tmp_path, f"{i}.nc", [i]) for i in range(4)]
    append(tmp_path, *paths[:3], "--drop", "time")
    paths[0].unlink()
    write(tmp_path, "2.nc", [2], 500)
    found, _ = append(tmp_path, *paths[1:], "--prune")
    assert found["tas"].values[:, 0, 0].tolist() == [1, 502, 3]


def test_an_append_adds_and_prunes_members(tmp_path):
    def member(number, day):
        path = write(tmp_path, f"r{number}_{day}.nc", [day], 100 * number)
        with netCDF4.Dataset(path, "a") as file:
            file.realization = number
        return path

    def corner(*options):
        found, _ = append(tmp_path, tmp_path / "r*.nc", *options)
        return found["member"].values.tolist(), found["tas"].values[..., 0, 0].tolist()

    first = member(1, 0)
    member(3, 0)
    assert corner("--join", "member=@realization", "--relative") == ([1, 3], [[100, 300]])
    assert "up to date" in append(tmp_path, tmp_path / "r*.nc")[1]
    new = member(2, 0)
    assert "r1_0.nc too" in refusal(tmp_path, new, "--append", status=2)
    assert corner() == ([1, 2, 3], [[100, 200, 300]])
    first.unlink()
    member(2, 1)
    member(3, 1)
    assert "--prune" in refusal(tmp_path, tmp_path / "r*.nc", "--append", status=2)
    assert corner("--prune") == ([2, 3], [[200, 300], [201, 301]])
    assert str(tmp_path) not in (tmp_path / "joined.json").read_text()


def at_height(folder, name, times, height, variable="tas"):
    path = write(folder, name, times, names=(variable,))
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("height", "f8")[...] = height
        file[variable].coordinates = "height"
    return path


def heights(found, name):
    """At each step, by the scalar that the variable names."""
    values = found[found[name].attributes["coordinates"]].values
    return np.broadcast_to(values, found["time"].values.shape).tolist()


def test_a_renamed_scalar_follows_its_files(tmp_path):
    others = at_height(tmp_path, "pr.nc", [0, 1], 10, "pr")
    append(tmp_path, others, at_height(tmp_path, "a.nc", [0, 1], 2), "--allow-gaps")
    found, _ = append(tmp_path, at_height(tmp_path, "b.nc", [2], 3))
    assert heights(found, "tas") == [2, 2, 3] and heights(found, "pr") == [10] * 3
    others.unlink()
    found, _ = append(tmp_path, at_height(tmp_path, "a.nc", [0, 1], 4), "--prune")
    assert heights(found, "tas") == [4, 4, 3]


@pytest.mark.parametrize("overlap", ["first", "last"])
def test_overlap_gives_no_variable_the_scalar_of_another(tmp_path, overlap):
    paths = [at_height(tmp_path, f"{name}.nc", [0, 1], 2, name) for name in ("tas", "uas")]
    append(tmp_path, *paths, "--overlap", overlap)
    at_height(tmp_path, "uas.nc", [0, 1], 10, "uas")
    assert "name all the files" in refusal(tmp_path, paths[1], "--append")
    found, _ = append(tmp_path, *paths)
    assert heights(found, "tas") == [2, 2] and heights(found, "uas") == [10, 10]


def test_a_rerun_file_of_constants(tmp_path):
    def constants(value):
        with netCDF4.Dataset(tmp_path / "constants.nc", "w") as file:
            file.createVariable("radius", "f8")[...] = value
        return tmp_path / "constants.nc"

    days = [write(tmp_path, f"{day}.nc", [day]) for day in range(2)]
    append(tmp_path, *days, constants(6371))
    found, said = append(tmp_path, *days, constants(6378))
    assert found["radius"].values == 6378 and "--drop" not in said
    assert_array_equal(shown(found["tas"]), own_values(days))


def test_all_files_are_rerun_on_another_grid(tmp_path):
    def rerun(**options):
        return [write(tmp_path, f"{day}.nc", [day], **options) for day in range(2)]

    append(tmp_path, *rerun())
    before = (tmp_path / "joined.json").read_bytes()
    arguments = "--append", "-o", tmp_path / "joined.json"
    result = ncref("scan", *rerun(lat=(1, 2), dtype="f8"), *arguments, check=False)
    assert result.returncode == 1 and "would change the type" in result.stderr
    assert (tmp_path / "joined.json").read_bytes() == before
    paths = rerun(lat=(1, 2), attrs={"units": "degC"})
    found, _ = append(tmp_path, *paths)
    assert found["lat"].values.tolist() == [1, 2] and found["tas"].attributes["units"] == "degC"
    assert_array_equal(shown(found["tas"]), own_values(paths))


def test_a_scalar_that_follows_its_files_lets_no_series_interleave(tmp_path):
    paths = [at_height(tmp_path, f"{i}.nc", [2 * i, 2 * i + 1], i) for i in range(2)]
    append(tmp_path, *paths, "--overlap", "first")
    found, _ = append(tmp_path, at_height(tmp_path, "late.nc", [2.5, 3.5, 4.5], 7))
    assert found["time"].values.tolist() == [0, 1, 2, 3, 3.5, 4.5]


def test_overlap_prefers_no_scalar_that_the_set_never_had_at_that_step(tmp_path):
    def with_base(name, times, variable, base):
        with netCDF4.Dataset(write(tmp_path, name, times, names=(variable,)), "a") as file:
            file.createVariable(f"{variable}_base", "i4")[...] = base
        return tmp_path / name

    paths = [with_base("tas.nc", [0, 1], "tas", 1), with_base("pr0.nc", [0], "pr", 5)]
    append(tmp_path, *paths, "--overlap", "first", "--allow-gaps")
    paths.append(with_base("pr1.nc", [1], "pr", 6))
    assert "name all the files" in refusal(tmp_path, paths[2], "--append")
    assert append(tmp_path, *paths)[0]["pr_base"].values.tolist() == [5, 6]


@pytest.mark.parametrize("days", [1, 2])
def test_typed_labels_must_be_typed_again(tmp_path, days):
    """Without them, --overlap would keep one member of the two."""
    paths = [write(tmp_path, f"{m}{day}.nc", [day], m) for m in range(2) for day in range(days)]
    labels = "--join", "member=" + ",".join(path.name[0] for path in paths)
    join(tmp_path, *paths, *labels, "--overlap", "last")
    assert "up to date" in append(tmp_path, *paths)[1]
    write(tmp_path, "10.nc", [0], 50)
    assert "--join member=LABEL" in refusal(tmp_path, *paths, "--append", status=2)
    assert append(tmp_path, *paths, *labels)[0]["tas"].values[0, :, 0, 0].tolist() == [0, 50]

"""Scanning, joining and writing from the threads of one program, through the library alone."""

import pytest
from numpy.testing import assert_array_equal

from support import paths
from support.archive import field, own_values, write_file
from support.commands import ncref, run
from support.reading import read_one


def archive(folder, periods, offset, **options):
    folder.mkdir()
    return [
        write_file(folder / f"{i}.nc", times, values=field(times, offset), **options)
        for i, times in enumerate(periods)
    ]


@pytest.mark.threads
def test_joins_in_threads_keep_their_values_and_messages_apart(tmp_path):
    archives = {
        "classic": archive(tmp_path / "a", [[0], [1, 2], [3]], 0, file_format="NETCDF3_CLASSIC"),
        "segments": archive(tmp_path / "b", [[0, 1, 2], [3, 4, 5], [6]], 500, chunk=2),
        "overlap": archive(tmp_path / "c", [[0], [1, 2], [2, 3]], 900),
    }
    arguments = [each for name, files in archives.items() for each in (tmp_path / name, *files)]
    result = run(paths.built("join_in_threads"), *arguments)
    assert result.stderr == ""
    assert result.stdout.splitlines() == [
        "joined 2 sources along time (4 steps), ordered by time",
        "joined 2 sources along time (7 steps), ordered by time",
        "pair and third overlap along time: choose with --overlap first or --overlap last",
    ]
    assert not (tmp_path / "overlap").exists()
    for name in "classic", "segments":
        assert_array_equal(read_one(tmp_path / name)["tas"].values, own_values(archives[name]))
        ncref("scan", *archives[name], "-o", tmp_path / "at_once.json")
        assert (tmp_path / name).read_text() == (tmp_path / "at_once.json").read_text()

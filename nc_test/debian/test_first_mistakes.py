"""What new users try first gets a message that leads on."""

import pytest

from support import archive
from support.commands import ncref, with_driver


@pytest.fixture
def source(tmp_path):
    return archive.write_file(tmp_path / "tas.nc", [0, 1], unlimited=False)


def failure(*arguments):
    result = ncref(*arguments, check=False)
    assert result.returncode != 0
    return result.stderr


def test_scanning_a_folder_or_a_pattern(source, server, tmp_path):
    for name in (tmp_path, f"{server.origin}/*.nc"):
        assert "name each file" in failure("scan", name, "-o", tmp_path / "set.json")


def test_scanning_to_a_name_of_another_format(source, tmp_path):
    assert "ncref copy" in ncref("scan", source, "-o", tmp_path / "tas.zarr").stderr
    assert "ncref link" in ncref("scan", source, "-o", tmp_path / "all.nc").stderr


def test_forgetting_a_value(source, tmp_path):
    assert "first or last" in failure("scan", source, "--overlap", "-o", tmp_path / "set.json")


def test_describing_several_files(source):
    assert "pattern in quotes" in failure("info", source, source)


def test_describing_a_file_that_is_no_set(source, tmp_path):
    assert "netCDF or HDF5 file" in ncref("info", source).stdout
    (tmp_path / "notes.txt").write_text("Not data.")
    assert "not netCDF, HDF5 or a reference set" in failure("info", tmp_path / "notes.txt")
    (tmp_path / "eta.grb").write_bytes(b"\xd3" * 6000 + b"GRIB\0\0\0\1")
    assert "grib_copy" in failure("info", tmp_path / "eta.grb")


def test_a_mistyped_url_is_no_matter_for_remap(server):
    message = failure("run", "ncdump", server.url("typo.json"))
    assert "HTTP 404" in message and "REMAP" not in message


def test_serving_a_set_of_absolute_paths(source, server, tmp_path):
    ncref("scan", source, "-o", tmp_path / "set.json")
    message = failure("run", "ncdump", server.url("set.json"))
    assert "--relative" in message and "NetCDF: Access failure" in message


def test_verifying_a_mistyped_url_names_it_once(server):
    said = ncref("verify", server.url("typo.json"), check=False).stdout
    assert "HTTP 404" in said and said.count("typo.json") == 1


def test_naming_a_record_dimension_that_the_file_lacked(source, tmp_path):
    def unlimited(file, setting):
        ncref("scan", file, "-o", tmp_path / "set.json")
        env = {"NCREF_RECORD_DIM": setting}
        header = with_driver("ncdump", "-h", tmp_path / "set.json", env=env).stdout
        return [line.split()[0] for line in header.splitlines() if "UNLIMITED" in line]

    assert unlimited(source, None) == []
    assert unlimited(source, "time") == ["time"]
    assert unlimited(archive.write_file(tmp_path / "records.nc", [0, 1]), "lat") == ["time"]


def test_a_copy_whose_server_fails_midway(source, server, tmp_path):
    def fail_on_chunks(request, reply):
        if request.path == "/tas.nc" and request.range[0] > 0:
            reply.replace(503)

    ncref("scan", server.url(source), "-o", tmp_path / "set.json")
    command = ("copy", tmp_path / "set.json", tmp_path / "tas.zarr")
    server.hook = fail_on_chunks
    assert "resumes" in ncref(*command, env={"NCREF_RETRY_SECONDS": 1}, check=False).stderr
    assert "has not finished" in failure("info", tmp_path / "tas.zarr")
    server.hook = None
    ncref(*command)

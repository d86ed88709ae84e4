"""A copy says what its source says: damaged chunks, long strings, and the attributes of subsets."""

import gzip

import netCDF4
import numcodecs
import numpy as np
import pytest
import zarr

from support import paths
from support.commands import run
from support.copying import copy, metadata, refusal
from support.reading import read_one
from support.scanning import scan

pytestmark = pytest.mark.in_memory

COMPRESSORS = {
    "zstd": numcodecs.Zstd(3),
    "blosc-lz4": numcodecs.Blosc("lz4"),
    "gzip": numcodecs.GZip(4),
    "zlib": numcodecs.Zlib(4),
    "bz2": numcodecs.BZ2(9),
    "none": None,
}
VALUES = np.random.default_rng(0).integers(1, 1000, (4, 5000)).astype("f4")


def write_store(path, codec):
    root = zarr.open_group(str(path), mode="w")
    root.array("v", VALUES, chunks=(1, 5000), compressor=COMPRESSORS[codec])
    return path / "v/2.0"


@pytest.mark.parametrize("codec", COMPRESSORS)
def test_a_chunk_with_broken_framing_does_not_pass_through(tmp_path, codec):
    chunk = write_store(tmp_path / "source", codec)
    whole = chunk.read_bytes()
    damaged = [b"", bytes(len(whole) + 1), b"<html>Please log in</html>", whole[:7]]
    damaged += [whole[:-1], whole[:1000]]
    if codec in ("zstd", "blosc-lz4", "gzip"):
        damaged.append(COMPRESSORS[codec].encode(VALUES[2, :-1]))
    for number, data in enumerate(damaged):
        chunk.write_bytes(data)
        for options in [], ["--shards=0=4"]:
            out = tmp_path / f"{number}-{len(options)}"
            complaint = refusal(tmp_path / "source", out, f"--codec={codec}", *options)
            assert ("chunk 2.0" if data else "2.0 is empty") in complaint
            assert not (out / "zarr.json").exists()

    chunk.write_bytes(whole)
    copy(tmp_path / "source", tmp_path / "out", f"--codec={codec}")
    assert (tmp_path / "out/v/c/2/0").read_bytes() == whole


def test_a_chunk_with_unusual_framing_passes_through(tmp_path):
    halves = VALUES[2, :2000].tobytes(), VALUES[2, 2000:].tobytes()
    for codec, data in (
        ("gzip", b"".join(map(gzip.compress, halves)) + bytes(5)),
        ("zstd", b"".join(map(COMPRESSORS["zstd"].encode, halves))),
    ):
        write_store(tmp_path / codec, codec).write_bytes(data)
        copy(tmp_path / codec, tmp_path / f"{codec}.zarr")
        assert (tmp_path / f"{codec}.zarr/v/c/2/0").read_bytes() == data


@pytest.mark.threads
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "fill"), [("S3", b"abc"), (">f2", 1.5), ("<c16", 1 + 2j)])
def test_types_that_netcdf_lacks_are_sliced_and_rechunked(tmp_path, dtype, fill, order):
    storage = {"shape": (9, 50, 31), "chunks": (2, 3, 4), "fill_value": fill, "order": order}
    source = zarr.open_group(str(tmp_path / "source"), mode="w").create("v", dtype=dtype, **storage)
    source[3:] = np.random.default_rng(0).integers(0, 999, (6, 50, 31)).astype(dtype)
    copy(
        tmp_path / "source", tmp_path / "out", "--zarr=2", "--slice=0=1:,2=2:30", "--chunks=5,50,9"
    )
    copied = zarr.open_array(str(tmp_path / "out/v"), mode="r")
    assert (copied.dtype, copied.fill_value) == (source.dtype, source.fill_value)
    np.testing.assert_array_equal(copied[:], source[1:, :, 2:30])


@pytest.mark.parametrize("options", [[], ["--chunks=3"]])
def test_an_array_that_netcdf_does_not_show_is_copied(tmp_path, options):
    root = zarr.open_group(str(tmp_path / "source"), mode="w")
    hidden = root.array("x", np.arange(10, dtype="f4"), chunks=4)
    hidden.attrs["NAME"] = "This is a netCDF dimension but not a netCDF variable.        10"
    copy(tmp_path / "source", tmp_path / "out", "--zarr=2", *options)
    np.testing.assert_array_equal(zarr.open_array(str(tmp_path / "out/x"), mode="r"), hidden)


def texts(shape, length_at):
    flat = [f"{n} " + "x" * length_at(n) for n in range(np.prod(shape))]
    return np.array(flat, object).reshape(shape)


def write_texts(path, values, chunks):
    root = zarr.open_group(str(path), mode="w")
    root.array("v", values, chunks=chunks, dtype=object, object_codec=numcodecs.VLenUTF8())


@pytest.mark.skipif(bool(paths.SANITIZERS), reason="sanitizers keep freed memory")
@pytest.mark.parametrize("options", [["--chunks=0=75"], ["--shards=0=all", "--codec=none"]])
def test_long_strings_stay_within_the_memory_setting(tmp_path, options):
    """80 MB of them follow many short ones."""
    write_texts(tmp_path / "short", texts(100, lambda _: 1), 50)
    write_texts(tmp_path / "long", texts(12000, lambda n: 10000 * (n >= 4000)), 50)

    def peak_bytes(name):
        command = (paths.NCREF, "copy", tmp_path / name, tmp_path / f"{name}.zarr", *options)
        settings = {"NCREF_CACHE_TOTAL": "32M", "NCREF_THREADS": 2}
        return 1024 * int(run("time", "-f%M", *command, env=settings).stderr)

    assert peak_bytes("long") - peak_bytes("short") < 32 << 20


@pytest.mark.threads
@pytest.mark.parametrize(
    "options", [["--chunks=7,40"], ["--chunks=3,4", "--shards=9,12"], ["--chunks=60,1", "--zarr=2"]]
)
def test_strings_that_are_read_in_parts_keep_their_places(tmp_path, options):
    lengths = np.random.default_rng(0).choice([0, 5, 20000], 60 * 40, p=[0.4, 0.55, 0.05])
    values = texts((60, 40), lengths.__getitem__)
    write_texts(tmp_path / "source", values, (4, 6))
    for memory in "64K", "2M":
        out = tmp_path / memory
        command = (tmp_path / "source", out, "--slice=0=3:58,1=5:", *options)
        copy(*command, env={"NCREF_CACHE_TOTAL": memory})
        np.testing.assert_array_equal(read_one(out)["v"].values, values[3:58, 5:])


VARIABLES = {
    "time": (["time"], {"units": "days since 2000-1-1", "actual_range": [0, 3], "bounds": "ends"}),
    "ends": (["time", "two"], {}),
    "lev": (["lev"], {"positive": "down", "formula_terms": "sigma: lev ps: ps"}),
    "ps": (["y", "x"], {"actual_range": [0, 15]}),
    "lat": (["y"], {"units": "degrees_north"}),
    "lon": (["x"], {"units": "degrees_east"}),
    "area": (["y", "x"], {}),
    "flag": (["y", "x"], {}),
    "crs": ([], {"GeoTransform": "0 1 0 0 0 1", "grid_mapping_name": "latitude_longitude"}),
    "other": ([], {}),
    "tas": (
        ["time", "lev", "y", "x"],
        {
            "actual_range": [0, 255],
            "valid_range": [0, 400],
            "coordinates": "lat lon",
            "grid_mapping": "crs: lat lon other: lon",
            "cell_measures": "area: area volume: in_another_file",
            "ancillary_variables": "flag",
        },
    ),
}
GLOBALS = {
    "title": "kept",
    "coordinates": "flag area",
    "time_coverage_start": "2000-01-01",
    "time_coverage_resolution": "P1D",
    "geospatial_lat_max": 3,
    "geospatial_lon_min": 0,
    "geospatial_vertical_max": 3,
    "geospatial_bounds": "POLYGON ((0 0, 3 0, 3 3, 0 3, 0 0))",
}


def write_described(folder, kind):
    if kind == "zarr":
        root = zarr.open_group(str(folder / "source"), mode="w")
        root.attrs.update(GLOBALS)
        for name, (dims, attributes) in VARIABLES.items():
            array = root.array(name, np.ones([4] * len(dims)), fill_value=None)
            array.attrs.update(attributes, _ARRAY_DIMENSIONS=dims)
        return folder / "source"
    with netCDF4.Dataset(folder / "source.nc", "w") as file:
        file.setncatts(GLOBALS)
        for dim in "time", "two", "lev", "y", "x":
            file.createDimension(dim, 4)
        for name, (dims, attributes) in VARIABLES.items():
            file.createVariable(name, "f8", dims).setncatts(attributes)
    return scan(folder / "source.nc", folder) if kind == "set" else folder / "source.nc"


@pytest.mark.parametrize("kind", ["file", "set", "zarr"])
@pytest.mark.parametrize(
    ("option", "changes"),
    [
        ("--slice=time=0:4", {}),
        (
            "--slice=time=1:",
            dict.fromkeys(["time actual_range", "tas actual_range", " time_coverage_start"]),
        ),
        ("--slice=two=:2", {}),
        (
            "--slice=y=1:",
            dict.fromkeys(
                [
                    "ps actual_range",
                    "tas actual_range",
                    "crs GeoTransform",
                    " geospatial_lat_max",
                    " geospatial_bounds",
                ]
            ),
        ),
        ("--vars=tas", {"tas ancillary_variables": None, " coordinates": "area"}),
        (
            "--drop=lon,ends,ps,area",
            {
                "time bounds": None,
                "lev formula_terms": None,
                "tas coordinates": "lat",
                "tas grid_mapping": "crs: lat",
                "tas cell_measures": "volume: in_another_file",
                " coordinates": "flag",
            },
        ),
        ("--drop=crs", {"tas grid_mapping": "other: lon"}),
    ],
)
def test_attributes_that_a_subset_makes_false_are_mended_or_left_out(
    tmp_path, kind, option, changes
):
    copy(write_described(tmp_path, kind), tmp_path / "out", option)
    found = {}
    for name, (_, attributes) in (VARIABLES | {"": ([], GLOBALS)}).items():
        if (tmp_path / "out" / name).exists():
            copied = metadata(tmp_path / "out", name)["attributes"]
            for key, value in attributes.items():
                if copied.get(key) != value:
                    found[f"{name} {key}"] = copied.get(key)
    assert found == changes


def test_a_slice_leaves_out_what_wrf_and_ome_zarr_say_of_the_whole_grid(tmp_path):
    attributes = {"WEST-EAST_GRID_DIMENSION": 5, "SOUTH-NORTH_PATCH_END_STAG": 5, "CEN_LAT": 50}
    attributes |= {"DX": 900, "multiscales": [{"datasets": [{"path": "XLAT"}]}]}
    root = zarr.open_group(str(tmp_path / "source"), mode="w")
    root.attrs.update(attributes)
    dims = ["Time", "south_north", "west_east"]
    root.ones("XLAT", shape=(4, 4, 4)).attrs.update(units="degree_north", _ARRAY_DIMENSIONS=dims)
    for cut, lost in (
        ("Time=:2", set()),
        ("west_east=:2", {"WEST-EAST_GRID_DIMENSION", "CEN_LAT"}),
        ("south_north=2:", {"SOUTH-NORTH_PATCH_END_STAG", "CEN_LAT", "multiscales"}),
    ):
        copy(tmp_path / "source", tmp_path / "out", f"--slice={cut}", "--overwrite")
        assert attributes.keys() - metadata(tmp_path / "out", "")["attributes"].keys() == lost

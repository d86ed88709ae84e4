"""Tries each cell of the table of programs and names in docs/reference/programs.md.

A job is a name from which to read `tas`, or ">" and a name to which to copy it from tas.nc.
Programs that are slow to start do all their jobs in one process, through the scripts in clients/.
After each job those print "values:" and what they have read on stderr, where ncref's log is too.
"""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import netCDF4
import numpy as np
import pytest
import zarr

from support import manual, paths
from support.commands import ncref, run, with_driver
from support.link_files import link
from support.minio import minio_with_bucket
from support.server import Server

pytestmark = pytest.mark.filterwarnings("ignore")

LATITUDES, LONGITUDES = np.arange(-30.0, 31, 20), np.arange(10.0, 91, 20)
TAS = np.random.default_rng(0).integers(200, 300, (6, 4, 5)) + 0.25
LINKS = ["to_store.nc", "to_pattern.nc"]
SCRIPTS = Path(__file__).with_name("clients")


def write_days(path, days, latitudes=LATITUDES, longitudes=LONGITUDES):
    with netCDF4.Dataset(path, "w") as file:
        file.Conventions = "CF-1.8"
        for name, values, units, standard_name in (
            ("time", days, "days since 2000-01-01", "time"),
            ("lat", latitudes, "degrees_north", "latitude"),
            ("lon", longitudes, "degrees_east", "longitude"),
        ):
            file.createDimension(name, None if name == "time" else len(values))
            variable = file.createVariable(name, "f8", name)
            variable.setncatts({"units": units, "standard_name": standard_name})
            variable[:] = values
        tas = file.createVariable("tas", "f4", ("time", "lat", "lon"), zlib=True)
        tas.setncatts({"units": "K", "standard_name": "air_temperature"})
        tas[:] = TAS[days, : len(latitudes), : len(longitudes)]
    return path


def environment_for(minio):
    """Some programs fetch by themselves, and have servers of their own to ask."""
    return minio.env | {
        "NCREF_LOG": "info",
        "AWS_S3_ENDPOINT": minio.origin.removeprefix("http://"),  # GDAL's
        "AWS_HTTPS": "NO",
        "AWS_VIRTUAL_HOSTING": "FALSE",
        "GMT_DATA_SERVER": minio.origin,
        "GMT_DATA_UPDATE_INTERVAL": "off",
        "GMT_AUTO_DOWNLOAD": "off",
        "PROJ_NETWORK": "OFF",
    }


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The same values under every name. `columns` has the names for each heading of the table."""
    folder = tmp_path_factory.mktemp("data")
    write_days(folder / "tas.nc", np.arange(6))
    for first in (0, 2, 4):
        write_days(folder / f"tas_{first}.nc", np.arange(first, first + 2))
    write_days(folder / "coarse.nc", [0], [-45.0, 0, 45], [0.0, 50, 100])
    ncref("scan", "tas.nc", "-o", "tas.json", cwd=folder)
    ncref("copy", "tas.nc", "tas.zarr", "--chunks", "time=2", cwd=folder)
    with Server(folder) as server, minio_with_bucket(tmp_path_factory.mktemp("minio")) as minio:
        for path in folder.glob("tas*"):
            minio.files.put(str(path), f"bucket/{path.name}", recursive=True)
        (folder / "web").mkdir()  # GMT would take a local file of the URL's name
        (folder / "web/served.nc").symlink_to(folder / "tas.nc")
        link(server.url("tas.zarr"), folder / "to_store.nc")
        link(folder / "tas_*.nc", folder / "to_pattern.nc")
        columns = {
            "Web file": [server.url("web/served.nc")],
            "Web store": [server.url("tas.zarr")],
            "Bucket": [f"s3://bucket/tas{ending}" for ending in (".nc", ".zarr", "_*.nc")],
            "Pattern": ["tas_*.nc"],
            "Set": ["tas.json"],
            "Store": ["tas.zarr"],
            "Link": LINKS,
            "Writes a store": [">{}.zarr"],
            "Writes to a bucket": [">s3://bucket/{}.zarr"],
        }
        options = {"cwd": folder, "env": environment_for(minio)}
        yield SimpleNamespace(folder=folder, minio=minio, columns=columns, options=options)


class Outcome(NamedTuple):
    values: np.ndarray | None  # None if the program failed
    log: str


def numbers(text):
    with contextlib.suppress(ValueError):
        return np.array(text.replace(",", " ").split(), float) if text.strip() else None


def outcomes_in(stderr):
    parts = re.split("\nvalues:(.*)", stderr)
    return list(map(Outcome, map(numbers, parts[1::2]), parts[::2]))


def in_one_process(*command):
    return lambda jobs, options: outcomes_in(with_driver(*command, *jobs, **options).stderr)


def in_a_shell(read, write=None):
    """The commands find the name in $0. `read` prints the values."""

    def do_job(job, options):
        command = f"{write} >&2 && echo 0" if job.startswith(">") else read
        result = with_driver("sh", "-c", command, job.lstrip(">"), check=False, **options)
        return Outcome(numbers(result.stdout) if result.returncode == 0 else None, result.stderr)

    return lambda jobs, options: [do_job(job, options) for job in jobs]


def in_python(env, library):
    return in_one_process(paths.ENVS / env / "bin/python", SCRIPTS / "python.py", library)


def in_ncl(jobs, options):
    """NCL goes on after a line that fails, as long as it gets the lines from its input."""
    script = 'source = addfile("tas.nc", "r")\n'
    for number, job in enumerate(jobs):
        file = f"file{number}"
        if job.startswith(">"):
            script += f'{file} = addfile("{job[1:]}", "c")\n{file}->tas = source->tas\n'
        else:
            script += f'{file} = addfile("{job}", "r")\n'
        script += f"""text = ""
            text = str_join(ndtooned({file}->tas) + "", " ")
            delete({file})
            system("echo >&2; echo values: " + text + " >&2")\n"""
    return outcomes_in(with_driver("ncl", "-Q", input=script, **options).stderr)


class Client(NamedTuple):
    do_jobs: Callable
    reads: np.ndarray = TAS
    writes: np.ndarray = TAS
    variable: str = "tas"  # that it writes


def cdo(command):
    return Client(in_a_shell(f'{command} -s outputf,%g "$0"', f'{command} -f nc4 copy tas.nc "$0"'))


FORTRAN_READER = paths.built("print_values_fortran")
CDL_VALUES = 'sed "1,/^ *tas =/d; s/[;}].*//"'
NORTH_UP = TAS[:, ::-1]
CLIENTS = {
    "ncdump, nccopy": Client(
        in_a_shell(f'ncdump -v tas "$0" | {CDL_VALUES}', 'nccopy tas.nc "$0"')
    ),
    "NCO": Client(in_a_shell(f'ncks -H -C -v tas "$0" | {CDL_VALUES}', 'ncks tas.nc "$0"')),
    "`ncref run cdo`": cdo(f"{paths.NCREF} run cdo"),
    "CDO in a script": cdo("cdo"),
    "CDO, as a grid": Client(
        in_a_shell('cdo -s outputtab,lon,lat,nohead "-remapnn,$0" coarse.nc'),
        reads=np.dstack(np.meshgrid(LONGITUDES, LATITUDES)),
    ),
    "netCDF4-python": Client(in_python("peers", "netCDF4")),
    "xarray": Client(in_python("peers", "xarray")),
    "Iris": Client(in_python("iris", "iris")),
    "R's ncdf4": Client(in_one_process("Rscript", SCRIPTS / "r.R", "ncdf4")),
    "terra": Client(in_one_process("Rscript", SCRIPTS / "r.R", "terra"), NORTH_UP, NORTH_UP),
    "GDAL": Client(
        in_a_shell(
            'gdal_translate -q -of ENVI "$0" raw && od -An -v -f raw',
            'gdal_translate -of netCDF tas.nc "$0"',
        ),
        reads=NORTH_UP,
    ),
    "NCL": Client(in_ncl),
    "GMT": Client(
        in_a_shell('gmt grd2xyz "$0?tas[3]" -Z', 'gmt grdconvert "tas.nc?tas[3]" "-G$0?tas"'),
        reads=NORTH_UP[3],
        writes=TAS[3],
    ),
    "Fortran": Client(
        in_a_shell(f'{FORTRAN_READER} "$0" tas', f'{paths.built("write_steps_fortran")} "$0"'),
        writes=np.arange(10, 71, 10)[:, None] + np.arange(1, 6),
        variable="v",
    ),
    "Fortran with `inquire`": Client(in_a_shell(f'{FORTRAN_READER} --inquire "$0" tas')),
}
# What each word of the table makes of a name.
SPELLINGS = {
    "yes": "{name}",
    "no": "{name}",
    "error": "{name}",
    "`file://`": "file://{folder}/{name}",
    "`engine`": "engine={name}",
    "`saver`": "saver={name}",
    "`NETCDF:`": 'NETCDF:"{name}":tas',
    "`.nc`": "{name}.nc",
}


def table():
    """Each program's cells, by their headings."""
    text = re.search(
        r"^\| Program \|.*?\n\n", manual.prose("docs/reference/programs.md"), re.M | re.S
    )
    headings, _, *rows = (re.split(r" *\| *", line)[1:-1] for line in text[0].strip().splitlines())
    return {row[0]: dict(zip(headings[1:], row[1:], strict=True)) for row in rows}


def stored_values(name, variable, data):
    """What zarr-python finds there, if anything."""
    options = data.minio.options if "://" in name else None
    path = f"{name if options else data.folder / name}/{variable}"
    with contextlib.suppress(FileNotFoundError):
        return zarr.open_array(path, mode="r", storage_options=options)[...]


@pytest.mark.parametrize("program", CLIENTS | table())
def test_the_table(data, program):
    client, own_name = CLIENTS[program], re.sub(r"\W", "", program)
    cells, jobs = [], []
    for heading, word in table()[program].items():
        for job in data.columns[heading] if word else []:
            name = job.lstrip(">").format(own_name)
            cells.append((word, name, job.startswith(">")))
            jobs.append(
                ">" * job.startswith(">") + SPELLINGS[word].format(name=name, folder=data.folder)
            )

    outcomes = client.do_jobs(jobs, data.options)
    for (word, name, is_output), (values, log) in zip(cells, outcomes, strict=True):
        says = f"{word}: {name}\n{log}"
        has_failed = values is None
        if is_output:
            values = stored_values(name, client.variable, data)
        if values is not None:
            expected = client.writes if is_output else client.reads
            np.testing.assert_array_equal(values.ravel(), expected.ravel(), says)
        is_by_ncref = values is not None and "closed; since it was opened" in log
        assert is_by_ncref == (word != "no"), says
        if word != "no" or is_output:
            assert has_failed == (word in ("no", "error")), says
        if (program, word) == ("GDAL", "error"):
            assert "use gdalwarp" in log, says


@pytest.mark.parametrize("name", LINKS)
def test_cdo_writes_netcdf4_from_a_link(data, name, tmp_path):
    with_driver("sh", "-c", 'cdo -s timmax "$0" "$1"', data.folder / name, tmp_path / "max.nc")
    with netCDF4.Dataset(tmp_path / "max.nc") as result:
        assert result.data_model == "NETCDF4"
        np.testing.assert_array_equal(result["tas"][0], TAS.max(0))


@pytest.mark.parametrize("name", LINKS)
def test_condas_nco_reads_a_link(data, name, tmp_path):
    ncra = paths.conda_env("nc4100") / "bin/ncra"
    with_driver(ncra, "-y", "min", data.folder / name, tmp_path / "min.nc")
    with netCDF4.Dataset(tmp_path / "min.nc") as result:
        np.testing.assert_array_equal(result["tas"][0], TAS.min(0))


@pytest.mark.parametrize("name", LINKS)
@pytest.mark.parametrize("env", [None, "nc492", "nc493", "nc4100", "nc4101"])
def test_every_netcdf_c_takes_a_link(data, name, env):
    ncdump, path = (
        (paths.conda_env(env) if env else Path("/usr")) / "bin/ncdump",
        data.folder / name,
    )
    assert run(ncdump, "-k", path).stdout == "netCDF-4\n"
    alone = run(ncdump, path).stdout
    assert ":ncref_link = " in alone and "variables:" not in alone
    dumped = with_driver(ncdump, "-v", "tas", path).stdout.partition("\n tas =")[2]
    np.testing.assert_array_equal(numbers(dumped.strip(" ;}\n")), TAS.ravel())

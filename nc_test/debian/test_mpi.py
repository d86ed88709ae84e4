"""ncref-mpi, and users' own MPI programs. NCREF_TEST_RANKS=55 runs the latter at full size."""

import os
import re
import signal
from collections import defaultdict

import numpy as np
import pytest

from support import archive, environment, paths
from support.commands import ncref, run
from support.copying import contents, copy, is_chunk, is_metadata, write_holes, write_noise
from support.mpi import OPEN_MPI
from support.object_store import ObjectStore
from support.server import Server

NCREF_MPI = paths.BUILD / "bin/ncref-mpi"
YEARS = int(os.environ.get("NCREF_TEST_RANKS", 5))
DAYS = 365

pytestmark = [
    pytest.mark.in_memory,
    pytest.mark.skipif(not NCREF_MPI.exists(), reason="this build has no MPI"),
]


def mpiexec(ranks, *command, env=None, **options):
    """Each rank sends its number to the server, as its token and at the start of /data/ paths."""
    variables = environment.sanitizer_variables(check_leaks=False) | {
        "GCS_OAUTH_TOKEN": "rank-$OMPI_COMM_WORLD_RANK",
        "NCREF_REMAP": "$ORIGIN/data/=$ORIGIN/rank-$OMPI_COMM_WORLD_RANK/",
    }
    script = " ".join(f'{name}="{value}"' for name, value in variables.items()) + ' exec "$@"'
    launch = ("mpiexec", "--host", f"localhost:{ranks}", "-n", ranks, "sh", "-c", script, "sh")
    return run(*launch, *command, env=OPEN_MPI | (env or {}), **options)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root = tmp_path_factory.mktemp("years")
    (root / "data").mkdir()
    for year in range(YEARS):
        days = np.arange(DAYS) + DAYS * year
        archive.write_file(root / f"data/{year}.nc", days, chunk=5, calendar="noleap")
        (root / f"rank-{year}").symlink_to("data")
    with Server(root) as server:
        server.sources = [server.url(f"data/{year}.nc") for year in range(YEARS)]
        server.set = root / "years.json"
        server.env = {"ORIGIN": server.origin}
        ncref("scan", *server.sources, "-o", server.set)
        yield server


@pytest.fixture
def years(served):
    served.requests.clear()
    served.hook = None
    return served


def years_by_rank(server):
    found = defaultdict(set)
    for request in server.requests:
        rank, year = re.fullmatch(r"/rank-(\d+)/(\d+)\.nc", request.path).groups()
        found[int(rank)].add(int(year))
    return found


@pytest.mark.parametrize("options", [[], ["--shards=t=5", "--chunks=y=16"]])
def test_four_ranks_divide_a_copy_and_write_the_same_store(tmp_path, options):
    write_noise(tmp_path / "source.nc")
    copy(tmp_path / "source.nc", tmp_path / "alone", *options)
    (tmp_path / "bucket").mkdir()
    with ObjectStore(tmp_path) as store:
        command = (NCREF_MPI, "copy", tmp_path / "source.nc", "gs://bucket/out", *options)
        assert mpiexec(4, *command, env=store.gcs_env).stderr == ""
    expected = contents(tmp_path / "alone")
    assert contents(tmp_path / "bucket/out") == expected
    writers = [r.headers["Authorization"] for r in store.requests if is_chunk(r.path)]
    share = sum(map(is_chunk, expected)) // 4
    assert sorted(writers) == [f"Bearer rank-{rank}" for rank in range(4) for _ in range(share)]


def test_ranks_record_the_same_gaps_as_one_process(tmp_path):
    source = write_holes(tmp_path / "source.nc")
    copy(source, tmp_path / "alone")
    mpiexec(3, NCREF_MPI, "copy", source, tmp_path / "together")
    assert contents(tmp_path / "together") == contents(tmp_path / "alone")


def test_a_failure_on_one_rank_fails_the_job_and_another_job_resumes(tmp_path, years):
    command = (NCREF_MPI, "copy", years.set, tmp_path / "out")
    years.hook = lambda request, reply: "/rank-2/" in request.path and reply.replace(403)
    result = mpiexec(4, *command, env=years.env, check=False)
    assert result.returncode == 1 and "403" in result.stderr
    assert not any(map(is_metadata, contents(tmp_path / "out")))

    years.hook = None
    assert "resuming" in mpiexec(4, *command, env=years.env).stderr
    again = mpiexec(3, *command, env=years.env, check=False)
    assert (again.returncode, again.stderr.count("--overwrite")) == (1, 1)
    copy(years.set, tmp_path / "alone")
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")


def test_ranks_build_the_successor_beside_the_old_store_and_resume_there(tmp_path, years):
    write_noise(tmp_path / "old.nc")
    copy(tmp_path / "old.nc", tmp_path / "out")
    before = contents(tmp_path / "out")
    command = (NCREF_MPI, "copy", years.set, tmp_path / "out", "--overwrite")
    years.hook = lambda request, reply: "/rank-2/" in request.path and reply.replace(403)
    assert mpiexec(3, *command, env=years.env, check=False).returncode == 1
    assert before.items() <= contents(tmp_path / "out").items()

    years.hook = None
    assert "resuming" in mpiexec(2, *command, env=years.env).stderr
    copy(years.set, tmp_path / "alone")
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")
    assert not list(tmp_path.glob(".out*"))


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ("$OMPI_COMM_WORLD_RANK.nc gs://bucket0/out", "rank 1 has another source"),
        ("0.nc gs://bucket$OMPI_COMM_WORLD_RANK/out", "another place for rank 1"),
    ],
)
def test_ranks_that_see_different_things_leave_the_old_store(tmp_path, operands, message):
    for rank in 0, 1:
        write_noise(tmp_path / f"{rank}.nc", (40 + rank, 32, 32))
        (tmp_path / f"bucket{rank}").mkdir()
    copy(tmp_path / "0.nc", tmp_path / "bucket0/out")
    before = contents(tmp_path)
    with ObjectStore(tmp_path) as store:
        script = f'cd "$1" && exec "$0" copy --overwrite {operands}'
        command = ("sh", "-c", script, NCREF_MPI, tmp_path)
        result = mpiexec(2, *command, env=store.gcs_env, check=False)
    assert result.returncode == 1 and message in result.stderr
    assert contents(tmp_path) == before


def test_an_idle_rank_lets_the_busy_one_abort_its_upload_at_a_signal(tmp_path):
    write_noise(tmp_path / "in.nc", (128, 256, 256), (1, 256, 256))
    (tmp_path / "bucket").mkdir()

    def stop_all(request, reply):
        if "uploads=" in request.target and request.method == "POST":
            reply.delay = 0.3
            for process in (tmp_path / "ranks").read_text().split():
                os.kill(int(process), signal.SIGTERM)

    script = 'echo $$ >>ranks; exec "$0" copy in.nc gs://bucket/out --shards=t=all --codec=none'
    with ObjectStore(tmp_path, hook=stop_all) as store:
        env = store.gcs_env | {"NCREF_CACHE_TOTAL": "8M"}
        result = mpiexec(2, "sh", "-c", script, NCREF_MPI, env=env, cwd=tmp_path, check=False)
    assert result.returncode == 128 + signal.SIGTERM and not store.uploads
    assert not any(map(is_chunk, contents(tmp_path / "bucket/out")))


def test_processes_that_mpi_does_not_connect_refuse_to_start(tmp_path):
    write_noise(tmp_path / "source.nc")
    env = OPEN_MPI | environment.sanitizer_variables(check_leaks=False)
    env |= {"OMPI_MCA_ess_singleton_isolated": 1, "PMI_SIZE": 4}
    result = run(NCREF_MPI, "copy", tmp_path / "source.nc", tmp_path / "out", env=env, check=False)
    assert result.returncode == 1 and "4 processes were started" in result.stderr
    assert not (tmp_path / "out").exists()


def test_scan_divides_the_files_and_writes_the_same_set(tmp_path, years):
    ncref("scan", years.sources[-1], "-o", tmp_path / "last.json")
    sources = "\n".join([*years.sources[:-1], str(tmp_path / "last.json")])
    years.requests.clear()
    ncref("scan", "--from=-", "-o", tmp_path / "alone.json", input=sources)
    requests_alone = len(years.requests)
    years.requests.clear()
    mpiexec(3, NCREF_MPI, "scan", "--from=-", "-o", tmp_path / "together.json", input=sources)
    assert (tmp_path / "together.json").read_text() == (tmp_path / "alone.json").read_text()
    assert len(years.requests) == requests_alone


def test_all_ranks_of_an_append_use_the_remembered_options(tmp_path):
    days = [archive.write_file(tmp_path / f"{day}.nc", [day]) for day in range(3)]
    for name, sources in ("together.json", days[:1]), ("alone.json", days):
        ncref("scan", *sources, "--checksums", "-o", tmp_path / name)
    mpiexec(2, NCREF_MPI, "scan", *days, "--append", "-o", tmp_path / "together.json")
    assert (tmp_path / "together.json").read_text() == (tmp_path / "alone.json").read_text()


def test_verify_divides_the_targets_and_gives_one_verdict(years):
    alone = ncref("verify", "--deep", years.set).stdout
    years.requests.clear()
    assert mpiexec(3, NCREF_MPI, "verify", "--deep", years.set, env=years.env).stdout == alone
    shares = years_by_rank(years)
    assert len(shares) == 3
    assert sorted(year for share in shares.values() for year in share) == list(range(YEARS))

    years.hook = lambda request, reply: request.path.endswith("/4.nc") and reply.replace(404)
    result = mpiexec(3, NCREF_MPI, "verify", years.set, env=years.env, check=False)
    assert result.returncode == 1
    assert result.stdout.count("/4.nc") == result.stdout.count("1 problem;") == 1


@pytest.mark.parametrize(
    ("program", "how"),
    [
        ("parallel", "open"),
        ("parallel", "open_par"),
        ("serial", "open_par"),
        ("fortran", "open"),
        ("fortran", "open_par"),
    ],
)
def test_each_rank_of_a_program_touches_only_its_own_year(years, program, how):
    command = (paths.NCREF, "run", paths.built(f"mpi/own_year_{program}"), how, years.set)
    lines = mpiexec(YEARS, *command, env=years.env).stdout.splitlines()
    sums = {int(line.split()[0]): float(line.split()[1]) for line in lines}
    assert sums == {y: archive.field(np.arange(DAYS) + DAYS * y).sum() for y in range(YEARS)}
    assert years_by_rank(years) == {year: {year} for year in range(YEARS)}


@pytest.mark.parametrize("program", ["serial", "parallel", "fortran"])
def test_nc_open_par_follows_a_link(years, tmp_path, program):
    ncref("link", years.root / "data/*.nc", "-o", tmp_path / "link.nc")
    command = (paths.NCREF, "run", paths.built(f"mpi/own_year_{program}"), "open_par")
    lines = mpiexec(2, *command, tmp_path / "link.nc", env=years.env).stdout.splitlines()
    sums = {int(line.split()[0]): float(line.split()[1]) for line in lines}
    assert sums == {y: archive.field(np.arange(DAYS) + DAYS * y).sum() for y in range(2)}


def test_the_example_reads_winters_across_the_seams(years):
    command = (paths.NCREF, "run", paths.BUILD / "examples/winter_extremes", years.set, "tas")
    winters = [archive.field(range(max(y * DAYS - 31, 0), y * DAYS + 59)) for y in range(YEARS)]
    assert mpiexec(YEARS, *command, env=years.env).stdout.splitlines() == [
        f"winter {year}: {values.min():.4f} to {values.max():.4f}"
        for year, values in enumerate(winters)
    ]
    assert years_by_rank(years) == {year: {max(year - 1, 0), year} for year in range(YEARS)}

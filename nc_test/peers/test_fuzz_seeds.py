"""The fuzz targets' seeds are valid, so that fuzzing starts deep inside each parser."""

from fuzz.seeds import write_seeds
from support import paths
from support.commands import run


def test_every_target_accepts_its_seeds(tmp_path):
    write_seeds(tmp_path)
    for source in (paths.SOURCE / "nc_test/fuzz/targets").glob("*.c"):
        seeds = sorted((tmp_path / source.stem).iterdir())
        outcomes = run(paths.built(f"fuzz_{source.stem}"), *seeds).stdout.splitlines()
        assert seeds and outcomes == [f"{seed}: accepted" for seed in seeds]

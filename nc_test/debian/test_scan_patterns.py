"""Wildcards in the sources of a scan, against Python's glob on the same files."""

import glob

import pytest

from support.archive import field, join, write_file
from support.commands import ncref
from support.object_store import ObjectStore
from support.scanning import refs_of

NAMES = ["a/0.nc", "a/1.nc", "a/é 2.nc", "a/.3.nc", "a/4.txt", "b/0.nc", "b/c/6.nc", "b/.d/7.nc"]
PATTERNS = ["a/*.nc", "a/[01].n?", "a/? 2.nc", "*/0.nc", "*/c/*"]
PATTERNS += ["**/*.nc", "b/**/?.nc", "**/b/**/*.nc", "b/**", "**//c/*", "**/.d/*"]


@pytest.fixture
def store(tmp_path):
    for step, name in enumerate(NAMES):
        (tmp_path / "bucket" / name).parent.mkdir(parents=True, exist_ok=True)
        write_file(tmp_path / "bucket" / name, [step])
    with ObjectStore(tmp_path, page_size=2) as running:
        yield running


def scan(store, *arguments, **options):
    env = {"AWS_ENDPOINT_URL": store.origin}
    output = store.root / "set.json"
    return ncref("scan", *arguments, "--allow-gaps", "-o", output, env=env, **options)


def targets(store, prefix):
    refs = refs_of(store.root / "set.json")
    return {ref[0].removeprefix(prefix) for ref in refs.values() if isinstance(ref, list)}


@pytest.mark.parametrize("is_local", [False, True])
def test_patterns_mean_what_they_do_to_glob(store, is_local):
    prefix = f"{store.root}/bucket/" if is_local else "s3://bucket/"
    for pattern in PATTERNS:
        scan(store, prefix + pattern)
        expected = glob.glob(pattern, root_dir=store.root / "bucket", recursive=True)
        files = {name for name in expected if (store.root / "bucket" / name).is_file()}
        assert targets(store, prefix) == files, pattern
    said = scan(store, f"{prefix}a/*.grb", check=False).stderr
    assert f"no file matches {prefix}a/*.grb" in said


def test_a_match_that_is_a_folder_leads_to_its_files(store):
    (store.root / "bucket/b/c").rename(store.root / "bucket/b/c.2024")
    said = scan(store, "s3://bucket/b/c*", check=False).stderr
    assert "is a folder" in said and "'s3://bucket/b/c.2024/**/*.nc'" in said


def test_a_name_that_looks_like_a_pattern_means_itself(store):
    write_file(store.root / "bucket/a/[0].nc", [9])
    for prefix in "s3://bucket/", f"{store.root}/bucket/":
        scan(store, f"{prefix}a/[0].nc")
        assert targets(store, prefix) == {"a/[0].nc"}


def test_the_nightly_job_finds_new_files(store):
    scan(store, "s3://bucket/b/*.nc", "--append")
    write_file(store.root / "bucket/b/9.nc", [9])
    assert "appended 1 source " in scan(store, "s3://bucket/b/*.nc", "--append").stderr
    assert targets(store, "s3://bucket/") == {"b/0.nc", "b/9.nc"}


def test_links_come_in_the_order_of_their_own_names(tmp_path):
    for member, name in enumerate("zya"):
        file = write_file(tmp_path / name, [0], values=field([0], member))
        (tmp_path / f"member{member}.nc").symlink_to(file)
    found, _ = join(tmp_path, tmp_path / "member*.nc", "--join", "member=0,1,2")
    assert found["tas"].values[0, :, 0, 0].tolist() == [0, 1, 2]

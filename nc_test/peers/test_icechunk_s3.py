"""Icechunk's own repositories, in a real S3 server."""

import json

from support.commands import ncref
from support.icechunk_corpus import check_corpus, copy_corpus, remap
from support.minio import minio_with_bucket
from support.reading import read_all


def test_corpus_in_a_bucket(corpus, tmp_path):
    copy_corpus(corpus, tmp_path / "corpus")
    with minio_with_bucket(tmp_path / "minio") as minio:
        files = [each for each in (tmp_path / "corpus").rglob("*") if each.is_file()]
        minio.files.pipe(
            {f"bucket/{each.relative_to(tmp_path)}": each.read_bytes() for each in files}
        )
        place = "s3://bucket/corpus"
        env = minio.env | remap(place)
        # The upload is later than the time that VirtualiZarr recorded.
        _, complaints = read_all(f"{place}/virtualizarr-v1/test.icechunk.zarr", env=env)
        assert "after the recorded time" in complaints
        check_corpus(tmp_path / "corpus", place, env | {"NCREF_CHECK_VIRTUAL": "off"})
        info = ncref("info", "--json", f"{place}/test-repo-v1", env=env)
    assert json.loads(info.stdout)["tags"] == ["it also works!", "it works!"]

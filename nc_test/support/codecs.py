"""Chunks through ncref's codecs, by way of tools/run_codecs.c."""

import base64
import json

from support import paths
from support.commands import run


def zarray(dtype, count, *filters):
    """The metadata of one chunk. A filter is a numcodecs codec or its configuration."""
    return {
        "zarr_format": 2,
        "shape": [count],
        "chunks": [count],
        "dtype": dtype,
        "filters": [each if isinstance(each, dict) else each.get_config() for each in filters],
    }


def job(array, data, **options):
    return {"array": array, "data": base64.b64encode(bytes(data)).decode(), **options}


def run_codecs(jobs):
    """For each job the resulting bytes, or the message as text."""
    lines = "".join(json.dumps(each) + "\n" for each in jobs)
    replies = run(paths.built("run_codecs"), input=lines).stdout.splitlines()
    assert len(replies) == len(jobs)
    return [each[1:] if each.startswith("!") else base64.b64decode(each) for each in replies]

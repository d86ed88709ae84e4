"""Kerchunk's scan and join: OUTPUT LISTFILE. Prints its seconds, without Python's imports."""

import gc
import json
import sys
from pathlib import Path
from time import perf_counter

import fsspec
from kerchunk.combine import MultiZarrToZarr
from kerchunk.hdf import SingleHdf5ToZarr

from support import kerchunk_sets  # noqa: F401 (mends Kerchunk for this numpy)


def main() -> None:
    output, names = Path(sys.argv[1]), Path(sys.argv[2]).read_text().splitlines()
    # A collection during a scan can hang it.
    gc.disable()
    began = perf_counter()
    documents = []
    for name in names:
        with fsspec.open(name) as file:
            # With the coordinates inline, joining reads no target.
            scanner = SingleHdf5ToZarr(file, name, inline_threshold=2000, error="raise")
            documents.append(scanner.translate())
    joiner = MultiZarrToZarr(
        documents,
        concat_dims=["time"],
        identical_dims=["lat", "lon"],
        remote_protocol=fsspec.utils.get_protocol(names[0]),
        inline_threshold=0,
    )
    output.write_text(json.dumps(joiner.translate()))
    print(perf_counter() - began)


main()

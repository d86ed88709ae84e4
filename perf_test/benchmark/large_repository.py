"""python3 -m benchmark.large_repository FOLDER STEPS ROWS COLUMNS writes an Icechunk repository.

Each value of its `tas` is a virtual chunk. They lie in FOLDER/values.bin, which counts up from 0,
at the place that `value_at` gives. It runs in Debian's Python, which has FlatBuffers' package.
"""

import itertools
import sys
from pathlib import Path

STEPS_IN_MANIFEST = 10
PREFIX = "s3://an-archive-of-forecasts/of-the-whole-atmosphere/"


def value_at(step: int, row: int, column: int, rows: int, columns: int) -> int:
    manifest, inner_step = divmod(step, STEPS_IN_MANIFEST)
    return 1 + manifest + (inner_step * rows + row) * columns + column


def write(folder: Path, steps: int, rows: int, columns: int) -> None:
    import numpy as np

    from support.icechunk import MANIFEST, Array, Repository, id_text, manifest_body

    repository = Repository(folder / "archive")
    node = repository.new_id(8)

    def id_of(manifest: int) -> bytes:
        return (1 + manifest).to_bytes(12, "little")

    def words_of(manifest: int) -> np.ndarray:
        times = range(manifest * STEPS_IN_MANIFEST, (manifest + 1) * STEPS_IN_MANIFEST)
        ref = {"location": f"{PREFIX}values.bin", "length": 4}
        refs = {
            at: ref | {"offset": 4 * value_at(*at, rows, columns)}
            for at in itertools.product(times, range(rows), range(columns))
        }
        return np.frombuffer(manifest_body(id_of(manifest), {node: refs}), "<u4")

    # The builder would take minutes. Every number in a manifest grows evenly from one to the next.
    first = words_of(0)
    growth = words_of(1) - first
    manifests = []
    for number in range(steps // STEPS_IN_MANIFEST):
        body = (first + np.uint32(number) * growth).tobytes()
        repository.put_file(f"manifests/{id_text(id_of(number))}", MANIFEST, body)
        times = (number * STEPS_IN_MANIFEST, (number + 1) * STEPS_IN_MANIFEST)
        manifests.append(([times, (0, rows), (0, columns)], id_of(number)))
    repository.commit({"tas": Array([steps, rows, columns], [1, 1, 1], manifests, node_id=node)})
    last = value_at(steps - 1, rows - 1, columns - 1, rows, columns)
    np.arange(last + 1, dtype="<i4").tofile(folder / "values.bin")


if __name__ == "__main__":
    write(Path(sys.argv[1]), *map(int, sys.argv[2:]))

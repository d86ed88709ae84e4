"""Reading with tensorstore, which is in another environment than the tests."""

import pickle

import numpy as np

from support import paths
from support.commands import run

READER = """
import pickle, sys, tensorstore
arrays = (tensorstore.open(spec, read=True).result() for spec in pickle.load(sys.stdin.buffer))
pickle.dump([array.read().result() for array in arrays], sys.stdout.buffer)
"""


class TensorstoreCheck:
    """Collects arrays, and then has one process read them all."""

    def __init__(self, s3=None):
        self._kvstore = s3.kvstore if s3 else {"driver": "file"}
        self._specs, self._expected = [], []

    def expect(self, store, path, values, zarr_format=3):
        if values.dtype.kind in "iuf":  # tensorstore has no text
            place = self._kvstore | {"path": f"{store}/{path}/".removeprefix("s3://bucket/")}
            self._specs.append({"driver": {2: "zarr", 3: "zarr3"}[zarr_format], "kvstore": place})
            self._expected.append(values)

    def run(self, least_count=1):
        assert len(self._specs) >= least_count
        python = paths.conda_env("gdal") / "bin/python"
        result = run(python, "-c", READER, input=pickle.dumps(self._specs), text=False)
        found = pickle.loads(result.stdout)
        for spec, got, values in zip(self._specs, found, self._expected, strict=True):
            np.testing.assert_array_equal(got, values, str(spec))

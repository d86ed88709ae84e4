"""A program that keeps a data set open, and reads from it whenever the test says so."""

import os
import pickle
import subprocess
import sys
import tempfile

import netCDF4


class Session:
    """with Session(name) as session: session.read("v", 0) gives unpacked values, or None."""

    def __init__(self, name, env=None):
        from support import environment, paths

        variables = os.environ | environment.sanitizer_variables(check_leaks=False)
        variables |= {"PYTHONPATH": paths.SOURCE / "nc_test"} | (env or {})
        program = "from support.session import serve; serve()"
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [paths.NCREF, "run", sys.executable, "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env={name: str(value) for name, value in variables.items() if value is not None},
        )
        assert self.open(name), self.complaints

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        assert self.process.wait(120) == 0, self.complaints
        self.process.stdout.close()
        self._stderr.close()

    def _ask(self, *words):
        pickle.dump(words, self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def open(self, name):
        """Closes the data set and opens another. None if that fails."""
        return self._ask("open", str(name))

    def read(self, variable, index=...):
        return self._ask("read", variable, index)

    @property
    def complaints(self):
        size = os.fstat(self._stderr.fileno()).st_size
        return os.pread(self._stderr.fileno(), size, 0).decode(errors="replace")


def serve():
    dataset = None
    while sys.stdin.buffer.peek(1):
        verb, name, *index = pickle.load(sys.stdin.buffer)
        try:
            if verb == "open":
                if dataset is not None and dataset.isopen():
                    dataset.close()
                dataset = netCDF4.Dataset(name)
                dataset.set_auto_mask(False)
                result = True
            else:
                result = dataset[name][index[0]]
        except (OSError, RuntimeError, IndexError):
            result = None
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()

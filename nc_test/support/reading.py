"""Everything in some data sets, as netCDF4-python reads it in a process of its own."""

import ctypes
import functools
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

import netCDF4


class Variable(NamedTuple):
    values: object  # as stored, or the exception
    dimensions: tuple[str, ...]
    attributes: dict


def read_all(*names, with_ncref=True, env=None, **options):
    """For each name {path: Variable}, or the text of the error in opening it; and the stderr."""
    from support import commands, paths

    if with_ncref and not env and not options:
        return _read_in_fork(names)
    start = commands.with_driver if with_ncref else commands.run
    env = {"PYTHONPATH": paths.SOURCE / "nc_test", **(env or {})}
    program = "from support.reading import serve; serve()"
    result = start(sys.executable, "-c", program, *names, env=env, text=False, **options)
    return pickle.loads(result.stdout), result.stderr.decode()


def read_one(name, **options):
    """The variables of a data set that must read without a word of complaint."""
    [variables], complaints = read_all(name, **options)
    assert complaints == ""
    assert isinstance(variables, dict), variables
    return variables


_forker_lock = threading.Lock()


@functools.lru_cache(maxsize=1)
def _forker(variables, folder):
    """Python takes far longer to import netCDF4 than to read. So this process does that once,
    opens nothing itself, and forks for each read. It ends with its input."""
    from support import environment, paths

    env = dict(variables) | environment.sanitizer_variables(check_leaks=False)
    env["PYTHONPATH"] = str(paths.SOURCE / "nc_test")
    program = "from support.reading import serve_in_forks; serve_in_forks()"
    command = [paths.NCREF, "run", sys.executable, "-c", program]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=env, cwd=folder, **pipes)


def _read_in_fork(names):
    variables = frozenset(each for each in os.environ.items() if each[0] != "PYTEST_CURRENT_TEST")
    with _forker_lock, tempfile.TemporaryDirectory() as folder:
        forker = _forker(variables, Path.cwd())
        pickle.dump((folder, [str(name) for name in names]), forker.stdin)
        forker.stdin.flush()
        status = pickle.load(forker.stdout)
        complaints = Path(folder, "stderr").read_bytes().decode()
        assert status == 0, f"reading {names} ended with status {status}\n{complaints[-8000:]}"
        return pickle.loads(Path(folder, "stdout").read_bytes()), complaints


def _variables(group):
    for name, variable in group.variables.items():
        variable.set_auto_maskandscale(False)
        variable.set_auto_chartostring(False)
        try:
            values = variable[...]
        except (RuntimeError, OSError, IndexError) as error:
            values = error
        path = f"{group.path}/{name}".lstrip("/")
        yield path, Variable(values, variable.dimensions, variable.__dict__)
    for child in group.groups.values():
        yield from _variables(child)


def _read(name):
    try:
        with netCDF4.Dataset(name) as dataset:
            return dict(_variables(dataset))
    except OSError as error:
        return str(error)


def serve():
    pickle.dump([_read(name) for name in sys.argv[1:]], sys.stdout.buffer)


def serve_in_forks():
    while sys.stdin.buffer.peek(1):
        folder, sys.argv[1:] = pickle.load(sys.stdin.buffer)
        if (child := os.fork()) == 0:
            for descriptor, name in enumerate(["stdout", "stderr"], 1):
                os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT), descriptor)
            signal.alarm(120)
            serve()
            sys.stdout.flush()
            ctypes.CDLL(None).exit(0)  # runs the libraries' handlers, but not Python's slow ones
        pickle.dump(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), sys.stdout.buffer)
        sys.stdout.buffer.flush()

"""Everything in some data sets, as netCDF4-python reads it in a process of its own."""

import pickle
import sys
from typing import NamedTuple

import netCDF4


class Variable(NamedTuple):
    values: object  # as stored, or the exception
    dimensions: tuple[str, ...]
    attributes: dict


def read_all(*names, with_ncref=True, env=None, **options):
    """For each name {path: Variable}, or the text of the error in opening it; and the stderr."""
    from support import commands, paths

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

"""Writing a store through tools/play_puts.c, beside a model of it in numpy arrays.

with Writer(tmp_path / "out.zarr") as writer:
    v = writer.var("v", "f4", [writer.dim("t"), writer.dim("x", 5)], chunks=(1, 5))
    writer.put(v, (0, 0), np.ones((1, 5)))
"""

import contextlib
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import netCDF4
import numpy as np

from support import environment, paths

TYPES = {"i1": 1, "S1": 2, "i2": 3, "i4": 4, "f4": 5, "f8": 6, "u2": 8, "i8": 10, "O": 12}


class WriteError(Exception):
    """Its arguments are the netCDF status and the message."""


class Writer:
    """Leaving the `with` block closes the store, unless it has ended or something failed."""

    def __init__(self, destination, env=None, clobbers=False):
        variables = os.environ | environment.sanitizer_variables(True) | (env or {})
        self.process = subprocess.Popen(
            [paths.built("play_puts"), destination, "clobber" if clobbers else "keep"],
            env={name: str(value) for name, value in variables.items() if value is not None},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.groups = [SimpleNamespace(id=0, parent=None)]
        self.dims, self.vars = [], []
        self.is_open = True
        try:
            self._reply()
        except WriteError:
            self._end()
            raise

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            if self.is_open and not failure:
                self.close()
        finally:
            self._end()

    def _end(self):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.stdout.close()
        assert self.process.wait(120) in (0, -9)

    def _reply(self):
        line = self.process.stdout.readline().decode()
        if not line:
            raise BrokenPipeError
        if line != "0\n":
            code, message = line.split(" ", 1)
            raise WriteError(int(code), message)

    def call(self, *words, values=None):
        data = b""
        if values is not None:
            is_text = values.dtype == object
            data = "".join(f"{v}\n" for v in values.flat).encode() if is_text else values.tobytes()
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n" + data)
        self.process.stdin.flush()
        self._reply()

    def group(self, name, parent=None):
        group = SimpleNamespace(id=len(self.groups), name=name, parent=parent or self.groups[0])
        self.call("group", group.parent.id, name)
        self.groups.append(group)
        return group

    def dim(self, name, length=0):
        self.call("dim", 0, name, length)
        self.dims.append(SimpleNamespace(id=len(self.dims), length=length, grows=length == 0))
        return self.dims[-1]

    def var(self, name, dtype, dims, chunks=None, fill=None, has_filters=False, parent=None):
        var = SimpleNamespace(id=len(self.vars), name=name, parent=parent or self.groups[0])
        storage = (*(dim.id for dim in dims), *(chunks or [0] * len(dims)))
        self.call("var", var.parent.id, name, TYPES[dtype], int(has_filters), len(dims), *storage)
        if fill is not None:
            self.call("fill", var.id, values=np.array([fill], dtype))
        var.dims = dims
        var.fill = netCDF4.default_fillvals.get(dtype, "") if fill is None else fill
        var.values = np.full([dim.length for dim in dims], var.fill, dtype)
        self.vars.append(var)
        return var

    def rename(self, member, name):
        self.call("rename", "var" if hasattr(member, "dims") else "group", member.id, name)
        member.name = name

    def put(self, var, start, values):
        values = np.asarray(values, var.values.dtype)
        for dim, first, count in zip(var.dims, start, values.shape, strict=True):
            dim.length = max(dim.length, first + count)
        values_of(var)[box(start, values.shape)] = values
        self.call("put", var.id, *start, *values.shape, values=values)

    def check_get(self, var, start, count):
        self.call("get", var.id, *start, *count)
        expected, stream = values_of(var)[box(start, count)], self.process.stdout
        if expected.dtype == object:
            assert [stream.readline().decode()[:-1] for _ in expected.flat] == list(expected.flat)
        else:
            assert stream.read(expected.nbytes) == expected.tobytes()

    def sync(self):
        self.call("sync")

    def close(self):
        self.is_open = False
        self.call("close")

    def abort(self):
        self.is_open = False
        self.call("abort")

    def kill(self):
        self.is_open = False
        self.process.kill()
        self.process.wait()

    def peak_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) << 10

    def model(self):
        """What the store should show now, by the paths of its arrays."""
        return {path_of(var): values_of(var).copy() for var in self.vars}


def box(start, count):
    return (*(slice(first, first + n) for first, n in zip(start, count, strict=True)), ...)


def path_of(member):
    return f"{path_of(member.parent)}/{member.name}".lstrip("/") if member.parent else ""


def values_of(var):
    """Lengthens the model to the dimensions."""
    shape = tuple(dim.length for dim in var.dims)
    if shape != var.values.shape:
        old, var.values = var.values, np.full(shape, var.fill, var.values.dtype)
        var.values[box([0] * old.ndim, old.shape)] = old
    return var.values


def are_equal(found, model):
    """Compares {path: array} with a model."""
    return found.keys() == model.keys() and all(
        np.shape(found[path]) == values.shape and np.array_equal(found[path], values)
        for path, values in model.items()
    )


class RandomProgram:
    """Defines, puts, gets and renames by chance. There are few names, so they are used again."""

    NAMES = ("a", "b", "c", "d", "0", "é+%")

    def __init__(self, writer, seed, dtypes=tuple(TYPES)):
        self.writer, self.dtypes, self.random = writer, dtypes, np.random.default_rng(seed)
        for name, length in (("t", 0), ("u", 0), ("y", 23), ("x", 40), ("z", 3)):
            writer.dim(name, length)
        for _ in range(3):
            self.define()

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def free_name(self, parent):
        members = self.writer.vars + self.writer.groups[1:]
        taken = {member.name for member in members if member.parent is parent}
        return self.pick([name for name in self.NAMES if name not in taken] or [None])

    def values(self, dtype, shape):
        numbers = self.random.integers(1, 120, shape)
        if dtype == "O":
            return np.array([f"{'é' * (n % 9)}{n}" for n in numbers.flat], "O").reshape(shape)
        return (numbers % 26 + 65).astype("u1").view("S1") if dtype == "S1" else numbers

    def define(self):
        parent = self.pick(self.writer.groups)
        if not (name := self.free_name(parent)):
            return
        if self.writer.vars and self.random.random() < 0.25:
            self.writer.group(name, parent)
            return
        order = self.random.permutation(5)[: self.pick((0, 1, 2, 2, 3, 3))]
        dims, dtype = [self.writer.dims[i] for i in order], self.pick(self.dtypes)
        chunks = [self.pick((1, 2, 5) if dim.grows else (7, 12, 40)) for dim in dims]
        fill = self.values(dtype, (1,))[0] if self.random.random() < 0.5 else None
        chunks = chunks if self.random.random() < 0.8 else None
        self.writer.var(name, dtype, dims, chunks, fill, self.random.random() < 0.5, parent)

    def pick_box(self, var, growth):
        start, count = [], []
        for dim in var.dims:
            length = min(dim.length + growth, 14) if dim.grows else dim.length
            first, end = sorted(self.random.integers(0, length + 1, 2))
            if self.random.random() < 0.5:
                first, end = (max(dim.length - 1, 0), length) if dim.grows else (0, length)
            first = min(first, max(length - 1, 0))
            start.append(first)
            count.append(min(max(end - first, 1), length))
        return start, count

    def step(self):
        """True after a sync."""
        writer, var, chance = self.writer, self.pick(self.writer.vars), self.random.random()
        if chance < 0.55:
            start, count = self.pick_box(var, 2)
            is_fill = self.random.random() < 0.2
            dtype = var.values.dtype
            values = np.full(count, var.fill, dtype) if is_fill else self.values(dtype, count)
            writer.put(var, start, values)
        elif chance < 0.75:
            writer.check_get(var, *self.pick_box(var, 0))
        elif chance < 0.83:
            self.define()
        elif chance < 0.93:
            member = self.pick(writer.vars + writer.groups[1:])
            if name := self.free_name(member.parent):
                writer.rename(member, name)
        else:
            writer.sync()
            return True
        return False

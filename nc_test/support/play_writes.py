"""Makes the same random calls, bad ones too, on a netCDF file and on a store, and compares all that
they return. It runs under `ncref run`:

    python play_writes.py LIBNETCDF FOLDER SEED...

and leaves SEED.nc and SEED.zarr. It steers clear of calls that netCDF-C itself gets wrong.
"""

import ctypes
import math
import random
import sys
from ctypes import c_char_p, c_int, c_size_t, c_ssize_t, c_uint
from types import SimpleNamespace

ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
nc = ctypes.CDLL(None)
nc.nc_inq_libvers.restype = c_char_p
# 4.9.0 goes back to define mode to note a quantization.
CAN_QUANTIZE = not nc.nc_inq_libvers().startswith(b"4.9.0")

GLOBAL, BYTE, CHAR, FLOAT, DOUBLE, STRING = -1, 1, 2, 5, 6, 12
ERANGE = -60
NETCDF4, CLASSIC_MODEL, OFFSET64, DATA64 = 0x1000, 0x100, 0x200, 0x20
MODES = [NETCDF4, NETCDF4, NETCDF4, NETCDF4, NETCDF4 | CLASSIC_MODEL, 0, OFFSET64, DATA64]
TYPES = {
    1: ("schar", ctypes.c_int8),
    2: ("text", ctypes.c_uint8),
    3: ("short", ctypes.c_int16),
    4: ("int", ctypes.c_int32),
    5: ("float", ctypes.c_float),
    6: ("double", ctypes.c_double),
    7: ("ubyte", ctypes.c_uint8),
    8: ("ushort", ctypes.c_uint16),
    9: ("uint", ctypes.c_uint32),
    10: ("longlong", ctypes.c_int64),
    11: ("ulonglong", ctypes.c_uint64),
    12: ("string", c_char_p),
}
NUMBERS = [each for each in TYPES if each not in (CHAR, STRING)]
BAD_NAMES = ["", "a/b", " lead", "trail ", "n" * 300]


class Out:
    """An array that a call fills."""

    def __init__(self, kind=c_int, count=1):
        self.kind = kind * count


def array(kind, values):
    return (kind * max(1, len(values)))(*values)


def text():
    return Out(ctypes.c_char, 300)


class Player:
    def __init__(self, folder, seed):
        self.chance = random.Random(seed)
        self.mode = MODES[seed % len(MODES)]
        self.is_netcdf3 = not self.mode & NETCDF4
        self.may_shadow = seed >= 100  # Python's readers know a dimension only by its name
        self.is_defining = True  # kept true only for the classic modes
        self.log, self.dims, self.vars = [f"seed {seed}, mode {self.mode:#x}"], [], []
        ncids = [c_int(), c_int()]
        for ncid, ending in zip(ncids, ("nc", "zarr"), strict=True):
            name = f"{folder}/{seed}.{ending}".encode()
            assert nc.nc_create(name, self.mode, ctypes.byref(ncid)) == 0
        self.groups = [SimpleNamespace(ncids=[each.value for each in ncids], parent=None)]

    def call(self, function, group, *arguments, compares=True):
        """Gives the status, and keeps the outputs of the file and of the store."""
        shown = [list(a) if isinstance(a, ctypes.Array) else a for a in arguments]
        shown = [each for each in shown if not isinstance(each, Out)]
        self.log.append(f"{function} {group.ncids[0] & 0xFFFF} {shown}"[:200])
        results = []
        for ncid in group.ncids:
            given = [a.encode() if isinstance(a, str) else a for a in arguments]
            given = [a.kind() if isinstance(a, Out) else a for a in given]
            status = getattr(nc, f"nc_{function}")(ncid, *given)
            pairs = zip(given, arguments, strict=True)
            outputs = [list(value) for value, a in pairs if isinstance(a, Out)]
            results.append((status, outputs if status in (0, ERANGE) else None))
        (status, self.outputs), (other_status, self.other_outputs) = results
        self.log[-1] += f" -> {status}"
        is_same = status == other_status and (self.outputs == self.other_outputs or not compares)
        assert is_same, "\n".join([*self.log, f"file: {results[0]}", f"store: {results[1]}"])
        return status

    def rarely(self):
        """Whether to spoil an argument. netCDF-3 names the faults of a call in an order of its own,
        so there a call in the wrong mode gets no other."""
        may_spoil = self.may_spoil and self.chance.random() < 0.06
        self.may_spoil &= not (may_spoil and self.is_netcdf3)
        return may_spoil

    def name(self, prefix):
        if self.rarely():
            return self.chance.choice(BAD_NAMES)
        # The host forgets to compose the accent in some renames.
        endings = ["", "", "", "_longer", " \u00e9", " e\u0301" if prefix in "adv" else ""]
        return f"{prefix}{self.chance.randrange(8)}{self.chance.choice(endings)}"

    def dim_name(self, prefix, group):
        return self.name(prefix if self.may_shadow else f"{prefix}{self.groups.index(group)}_")

    def some_type(self):
        is_classic = self.mode != NETCDF4 and not self.rarely()
        return self.chance.randint(1, (11 if self.mode == DATA64 else 6) if is_classic else 12)

    def values(self, kind, count, target):
        pick = self.chance.choice
        if kind == STRING:
            return array(c_char_p, [pick([b"", b"a", "\u00e9 b".encode()]) for _ in range(count)])
        if kind == CHAR:
            return array(ctypes.c_uint8, [pick(b"abc xyz") for _ in range(count)])
        # netCDF-3 may store fill for what does not fit.
        is_wide = self.chance.random() < 0.3 and (kind == target or not self.is_netcdf3)
        low, high = (-70000, 70000) if is_wide else (0, 100)
        draw = self.chance.uniform if kind in (FLOAT, DOUBLE) else self.chance.randint
        return array(TYPES[kind][1], [draw(low, high) for _ in range(count)])

    def given_type(self, kind):
        if self.rarely():  # numbers for strings fail only after the host has added their records
            return CHAR if kind == STRING else self.chance.choice([CHAR, DOUBLE])
        return self.chance.choice([kind, *NUMBERS]) if kind in NUMBERS else kind

    def varid(self, var):
        return 99 if self.rarely() else var.id

    def def_grp(self):
        parent = self.chance.choice(self.groups)
        if self.call("def_grp", parent, self.name("g"), Out(), compares=False) == 0:
            ncids = [self.outputs[0][0], self.other_outputs[0][0]]
            self.groups.append(SimpleNamespace(ncids=ncids, parent=parent))

    def def_dim(self):
        group = self.chance.choice(self.groups)
        name = self.dim_name("d", group)
        length = self.chance.choice([0, 0, 1, 3, 4, 7] if self.may_spoil else [3])
        if self.call("def_dim", group, name, c_size_t(length), Out()) == 0:
            dim = SimpleNamespace(id=self.outputs[0][0], group=group, length=length)
            dim.has_coordinate = self.chance.random() < 0.3
            self.dims.append(dim)
            if dim.has_coordinate:
                self.add_var(group, name, DOUBLE, [dim], [dim.id])

    def add_var(self, group, name, kind, dims, ids):
        if self.call("def_var", group, name, kind, len(ids), array(c_int, ids), Out()) != 0:
            return
        var = SimpleNamespace(id=self.outputs[0][0], group=group, type=kind, dims=dims, name=name)
        var.is_quantized = var.has_chunks = False
        self.vars.append(var)
        for _ in range(self.chance.randrange(4)):
            self.def_storage(var)

    def def_var(self):
        group = above = self.chance.choice(self.groups)
        visible = []
        while above:
            visible += [dim for dim in self.dims if dim.group is above]
            above = above.parent
        dims = self.chance.sample(visible, min(len(visible), self.chance.choice([0, 1, 2, 2, 3])))
        if self.is_netcdf3 and not self.rarely():
            dims.sort(key=lambda dim: dim.length > 0)
        ids = [77 if self.rarely() else dim.id for dim in dims]
        self.add_var(group, self.name("v"), self.some_type(), dims, ids)

    def def_storage(self, var=None):
        if not var and self.is_netcdf3:  # it would take a new fill value for later records
            return
        var = var or self.chance.choice(self.vars)
        pick, at = self.chance.choice, (var.group, self.varid(var))
        what = pick(["chunk", "chunk", "deflate", "sum", "fill", "no fill", "endian", "quantize"])
        if what == "chunk":
            chunk = [self.chance.randint(1, (dim.length or 4) + self.rarely()) for dim in var.dims]
            layout = pick([0, 0, 0, 1])
            status = self.call("def_var_chunking", *at, layout, array(c_size_t, chunk))
            var.has_chunks |= status == layout == 0
        elif what == "deflate" and var.type != STRING:
            self.call("def_var_deflate", *at, pick([0, 1]), 1, 1)
        elif what == "sum" and var.type != STRING:
            self.call("def_var_fletcher32", *at, 1)
        elif what == "fill":
            self.call("def_var_fill", *at, 0, self.values(var.type, 1, var.type))
        elif what == "no fill" and self.call("inq_attid", *at, "_FillValue", Out()) != 0:
            if self.call("def_var_fill", *at, 1, None) == 0:
                self.call("inq_var_fill", *at, Out(), None)
                self.call("def_var_fill", *at, 0, None)
        elif what == "endian":
            self.call("def_var_endian", *at, 1)
        elif what == "quantize" and CAN_QUANTIZE:
            status = self.call("def_var_quantize", *at, pick([1, 2, 3, 3, 9]), pick([0, 2, 3, 60]))
            var.is_quantized |= status == 0

    def owner(self):
        if self.vars and self.chance.random() < 0.7:
            var = self.chance.choice(self.vars)
            return var.group, self.varid(var)
        return self.chance.choice(self.groups), GLOBAL

    def put_att(self):
        at, name, kind = self.owner(), self.name("a"), self.some_type()
        count = self.chance.choice([1, 1, 2, 5])
        if kind in (CHAR, STRING):
            values = self.values(kind, count, kind)
            self.call(f"put_att_{TYPES[kind][0]}", *at, name, c_size_t(count), values)
        else:
            given = self.chance.choice([kind, DOUBLE, 4])
            values = self.values(given, count, kind)
            self.call(f"put_att_{TYPES[given][0]}", *at, name, kind, c_size_t(count), values)

    def late_fill(self):
        var = self.chance.choice(self.vars)
        at = var.group, var.id, "_FillValue"
        if not self.is_netcdf3 and self.call("inq_attid", *at, Out()) == 0:
            self.call("enddef", var.group)
            self.call("put_att", *at, var.type, c_size_t(1), self.values(var.type, 1, var.type))
            self.is_defining = False

    def change_att(self):
        at = self.owner()
        name = "a9"
        if self.call("inq_attname", *at, self.chance.randrange(2), text()) == 0:
            name = b"".join(self.outputs[0]).rstrip(b"\0").decode()
        if name == "_FillValue" or (name == "a9" and self.is_netcdf3):
            return
        if self.chance.random() < 0.5:
            self.call("del_att", *at, name)
        else:
            self.call("rename_att", *at, name, self.name("a"))

    def rename(self):
        var, dim = self.chance.choice(self.vars), self.chance.choice(self.dims)
        what = self.chance.choice(["var", "dim", "group"])
        if what == "var" and var.name[0] != "d" and all(d.group is var.group for d in var.dims[:1]):
            if not self.is_netcdf3:  # it fails while a later variable has yet to reach the file
                self.switch("enddef")
            self.call("rename_var", var.group, self.varid(var), self.name("w"))
        elif what == "dim" and not dim.has_coordinate:
            self.call(
                "rename_dim",
                dim.group,
                77 if self.rarely() else dim.id,
                self.dim_name("e", dim.group),
            )
        elif what == "group":
            # The file lists a renamed group after its siblings.
            parent = self.chance.choice(self.groups).parent
            last = [group for group in self.groups if group.parent is parent][-1]
            self.call("rename_grp", last, self.name("g"))

    def switch(self, what=None):
        what = what or self.chance.choice(["redef", "enddef", "enddef", "sync"])
        if self.call(what, self.groups[0]) == 0:
            self.is_defining = what == "redef"

    def set_fill(self):
        if self.is_netcdf3 and self.is_defining:  # there the file may end up unfilled
            return
        if self.call("set_fill", self.groups[0], self.chance.choice([0x100, 7]), Out()) == 0:
            self.call("set_fill", self.groups[0], 0, Out())

    def shape(self, var):
        lengths = []
        for dim in var.dims:
            self.call("inq_dimlen", var.group, dim.id, Out(c_size_t))
            lengths.append(self.outputs[0][0])
        return lengths

    def stretch(self, var):
        """netCDF-4 misreads a variable that is shorter than its unlimited dimensions."""
        shape = self.shape(var)
        if 0 not in shape and any(dim.length == 0 for dim in var.dims):
            last = array(c_size_t, [length - 1 for length in shape])
            self.call("put_var1", var.group, var.id, last, self.values(var.type, 1, var.type))

    def move(self, verb):
        var = self.chance.choice(self.vars)
        if verb == "get":
            self.stretch(var)
        form = self.chance.choice(["var", "var1", "vara", "vara", "vars", "varm"])
        shape, start, count, stride = self.shape(var), [], [], []
        if 0 in shape and verb == "get" and self.mode != NETCDF4:
            return
        # The host quantizes a mapped put piece by piece, and lets only the root's first axis grow.
        growing = [dim for dim in var.dims if dim.length == 0]
        is_simple = growing in ([], var.dims[:1]) and not (growing and var.group.parent)
        is_simple &= self.mode != NETCDF4 or sum(dim.length == 0 for dim in self.dims) < 2
        if form == "varm" and (var.is_quantized or (growing and not is_simple)):
            form = "vars"
        for dim, length in zip(var.dims, shape, strict=True):
            reach = max(1, length + (3 if verb == "put" and dim.length == 0 else 0))
            is_spoilable = form != "varm" and not self.is_netcdf3
            is_outside = (
                form != "varm" and self.rarely() and not (self.is_netcdf3 and dim.length == 0)
            )
            start.append(reach + 1 if is_outside else self.chance.randrange(reach))
            stride.append(self.chance.choice([1, 1, 2, 3]) if form in ("vars", "varm") else 1)
            most = max(1, (reach - 1 - start[-1]) // stride[-1] + 1)
            is_spoiled = is_spoilable and self.rarely()
            count.append(
                self.chance.choice([0, most + 1]) if is_spoiled else self.chance.randint(1, most)
            )
            stride[-1] *= not (is_spoilable and self.rarely())
        size = {"var": math.prod(shape), "var1": 1}.get(form, math.prod(count))
        if size == 0 and (verb == "get" or self.is_netcdf3 or var.is_quantized):
            return
        steps = [math.prod(count[:axis]) for axis in range(len(count))]  # transposed
        lists = [array(c_size_t, start), array(c_size_t, count)]
        lists += [array(c_ssize_t, stride), array(c_ssize_t, steps)]
        lists = lists[: ["var", "var1", "vara", "vars", "varm"].index(form)]
        kind = self.given_type(var.type)
        if verb == "get" and kind in NUMBERS and var.type in NUMBERS:
            kind = var.type if var.is_quantized else self.chance.choice([var.type, DOUBLE])
        values = self.values(kind, size, var.type) if verb == "put" else Out(TYPES[kind][1], size)
        self.call(f"{verb}_{form}_{TYPES[kind][0]}", var.group, self.varid(var), *lists, values)

    def put(self):
        self.move("put")

    def get(self):
        self.move("get")

    def inquire(self):
        var = self.chance.choice(self.vars)
        at = var.group, self.varid(var)
        self.call("inq", var.group, Out(), Out(), Out(), Out())
        self.call("inq_format", var.group, Out())
        self.call("inq_grpname_full", var.group, None, Out(ctypes.c_char, 2000))
        self.call("inq_var", *at, text(), Out(), Out(), Out(c_int, 3), Out())
        self.call("inq_var_fill", *at, Out(), Out(TYPES[var.type][1]))
        if not self.is_netcdf3:
            # Default chunks depend on when the host last counted the records.
            is_certain = var.has_chunks or all(dim.length for dim in var.dims)
            self.call("inq_var_chunking", *at, Out(), Out(c_size_t, 3) if is_certain else None)
            self.call("inq_var_deflate", *at, Out(), Out(), Out())
            self.call("inq_var_fletcher32", *at, Out())
            self.call("inq_var_filter_ids", *at, Out(c_size_t), Out(c_uint, 4))
            self.call("inq_var_quantize", *at, Out(), Out())
            self.call("inq_var_endian", *at, Out())

    def play(self):
        first = [self.def_grp, self.def_dim, self.def_dim, self.def_var, self.def_var, self.put_att]
        defining = [*first, self.put_att, self.def_storage, self.change_att, self.rename]
        moving = [self.put] * 8 + [self.get] * 4
        others = [self.switch, self.inquire, self.inquire, self.late_fill, self.set_fill]
        for _ in range(150):
            action = self.chance.choice(
                defining + moving + others if self.vars and self.dims else first
            )
            is_wrong_mode = action in (moving if self.is_defining else defining)
            if is_wrong_mode and self.mode != NETCDF4 and self.chance.random() < 0.8:
                self.switch("enddef" if self.is_defining else "redef")
                is_wrong_mode = False
            self.may_spoil = not (is_wrong_mode and self.is_netcdf3)
            action()
        self.switch("enddef")
        for var in self.vars:
            self.stretch(var)
        for var in self.vars:  # libhdf5 cannot read strings that are missing from a closed file
            size = math.prod(self.shape(var))
            if var.type == STRING and size > 0:
                self.call("get_var", var.group, var.id, Out(c_char_p, size))
                self.call("put_var", var.group, var.id, array(c_char_p, self.outputs[0]))
        assert self.call("close", self.groups[0]) == 0


for each in sys.argv[3:]:
    Player(sys.argv[2], int(each)).play()

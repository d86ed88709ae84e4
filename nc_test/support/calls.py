"""Helpers for short Python programs that call netCDF-C and ncref.h directly, as C would.

Such a program runs under `ncref run` and starts with `from support.calls import *`.
"""

import ctypes
from ctypes import byref, c_float, c_int, c_size_t

ctypes.CDLL("libnetcdf.so", ctypes.RTLD_GLOBAL)
nc = ctypes.CDLL(None)
nc.ncref_last_error.restype = nc.ncref_version.restype = ctypes.c_char_p

NC_WRITE, NC_UDF0, NC_UDF1 = 0x1, 0x40, 0x80
NC_EBADID, NC_EINVAL, NC_EPERM, NC_ENOTNC, NC_ENOPAR = -33, -36, -37, -51, -114


def open_status(name, mode=0):
    return nc.nc_open(name.encode(), mode, byref(c_int()))


def opened(name, mode=0):
    ncid = c_int()
    status = nc.nc_open(name.encode(), mode, byref(ncid))
    assert status == 0, status
    return ncid.value


def path_of(ncid):
    length, text = c_size_t(), ctypes.create_string_buffer(4096)
    assert nc.nc_inq_path(ncid, byref(length), text) == 0
    assert length.value == len(text.value)
    return text.value.decode()


def first_value(ncid):
    """The status, and the first value of the first variable."""
    value = c_int()
    return nc.nc_get_var1_int(ncid, 0, (c_size_t * 8)(), byref(value)), value.value


def cache_size(ncid):
    size = c_size_t()
    assert nc.nc_get_var_chunk_cache(ncid, 0, byref(size), None, None) == 0
    return size.value


def host_cache():
    size, slots, preemption = c_size_t(), c_size_t(), c_float()
    nc.nc_get_chunk_cache(byref(size), byref(slots), byref(preemption))
    return size, slots, preemption


def driver_is_loaded():
    with open("/proc/self/maps") as maps:
        return "ncref/driver.so" in maps.read()

"""print_with_python.py FILE: prints each variable as netCDF4-python shows it, masked and scaled."""

import sys

import netCDF4
import numpy as np


def print_group(group):
    for name, variable in sorted(group.variables.items()):
        stride = 1 if variable.dtype is str else 2  # it refuses strides on strings
        strided = tuple(slice(1, None, stride) for _ in variable.shape)
        values = [np.ma.asarray(variable[index]).tolist() for index in (..., strided)]
        print(group.path, name, variable.dtype, variable.dimensions, values)
    for _, child in sorted(group.groups.items()):
        print_group(child)


with netCDF4.Dataset(sys.argv[1]) as file:
    print_group(file)

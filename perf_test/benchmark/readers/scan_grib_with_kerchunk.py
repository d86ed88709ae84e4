"""Kerchunk's scan_grib, without a join: URL... Prints the seconds for the first, and the rest."""

import sys
from time import perf_counter

# fsspec would import this within the timed part.
import fsspec.implementations.http  # noqa: F401
from kerchunk.grib2 import scan_grib

seconds = []
for url in sys.argv[1:]:
    began = perf_counter()
    scan_grib(url)
    seconds.append(perf_counter() - began)
print(seconds[0], sum(seconds[1:]))

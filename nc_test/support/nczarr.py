"""Stores that netCDF-C's own NCZarr writes, compared with what went into them."""

from support.commands import run, with_driver

HEADER = """
dimensions: time = 3 ; x = 5 ; n = 4 ;
variables:
  double time(time) ; time:units = "days since 2000-01-01" ;
  float tas(time, x) ; tas:_FillValue = -9.f ; tas:scale_factor = 0.5f ; tas:_ChunkSizes = 2, 3 ;
  short big(x) ; big:_Endianness = "big" ;
  int unwritten(x) ; int scalar ; char label(time, n) ; uint64 wide(x) ; byte tiny(x) ;
  :title = "plain text" ; :numbers = 1s, 2s ;
"""
DATA = """
data:
  time = 0, 1, 2 ; tas = 1, 2, 3, 4, 5, _, 7, 8, 9, 10, 11, 12, 13, 14, 15 ;
  big = 1, 2, 300, 4, 5 ; scalar = 7 ; label = "ab", "cdef", "" ;
  wide = 1, 2, 3, 4, 18446744073709551610 ; tiny = -1, 2, 3, 4, 5 ;
group: g { dimensions: y = 2 ; variables: int inner(y) ; data: inner = 1, 2 ; }
"""


def write(prefix, cdl, path, mode, env=None):
    """Has the host at `prefix` write PATH and PATH.nc, and returns the store's URL."""
    source = path.with_suffix(".cdl")
    source.write_text(f"netcdf x {{ {cdl} }}")
    url = f"file://{path}#mode={mode},file"
    for target in url, path.with_suffix(".nc"):
        run(f"{prefix}/bin/ncgen", "-4", "-o", target, source, env=env)
    return url


def dump(start, prefix, *arguments, env=None):
    return start(f"{prefix}/bin/ncdump", "-n", "x", *arguments, env=env).stdout


def values(text):
    """Those of the root group, without their layout."""
    return text.partition("data:")[2].partition("group:")[0].split()


def check_host(prefix, folder, server):
    url = write(prefix, HEADER + DATA, folder / "annotated", "nczarr")
    expected = dump(run, prefix, folder / "annotated.nc")
    for name in url, folder / "annotated", server.url(folder / "annotated"):
        assert dump(with_driver, prefix, name) == expected
    for mode in "zarr", "zarr,noxarray":
        url = write(prefix, HEADER + DATA, folder / mode.replace(",", "-"), mode)
        ours = dump(with_driver, prefix, url)
        assert sorted(values(ours)) == sorted(values(expected))
        numbers = [
            dump(start, prefix, "-v", "time,big,scalar,wide,tiny", url)
            for start in (run, with_driver)
        ]
        assert values(numbers[0]) == values(numbers[1])

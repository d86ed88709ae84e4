"""Every inquiry, put to a netCDF-4 file and to a set of it."""

from support.commands import run, with_driver
from support.sets import make_set

# JSON keeps no attribute types, so these are ones that a reader can tell from values and names.
CDL = """netcdf source {
dimensions: time = UNLIMITED; x = 5; y = 3; café = 2;
variables:
  double time(time); time:units = "days since 2000-01-01"; time:_ChunkSizes = 512;
  float packed(time, y, x); packed:_ChunkSizes = 1, 2, 5; packed:_DeflateLevel = 3;
    packed:_Shuffle = "true"; packed:_FillValue = -9.f; packed:valid_range = 0.f, 500.f;
  int summed(y, x); summed:_ChunkSizes = 2, 2; summed:_Fletcher32 = "true";
  short big(y, x); big:_Endianness = "big"; big:_DeflateLevel = 9; big:_ChunkSizes = 3, 5;
  byte i8(x); ubyte u8(x); ushort u16(x); uint u32(x); int64 i64(x); uint64 u64(x);
  char letters(y, x); string words(y); double scalar; int café(café);
  :title = "a title"; :doubles = 1.5, -2.5, 1.e300; string :strings = "a", "bc"; :café = 0.5;
data:
  time = 1; packed = 1; summed = 1; big = 1; i8 = 1; u8 = 1; u16 = 1; u32 = 1; i64 = 1; u64 = 1;
  letters = "abc", "d", "e"; words = "a", "b", "c"; scalar = 1; café = 1, 2;
group: sub {
  dimensions: inner = 4;
  variables: float inner(inner); float mixed(inner, café); :note = "below";
  data: inner = 1; mixed = 1;
  group: deep { variables: int leaf(inner); data: leaf = 1; }
}
group: empty { :a = 0.5; }
}
"""


def make_pair(folder):
    """Returns the file and its set."""
    (folder / "source.cdl").write_text(CDL)
    run("ncgen", "-4", "-o", folder / "source.nc", folder / "source.cdl")
    return folder / "source.nc", make_set(folder / "source.nc")


def assert_same_answers(inquire, source, refs):
    """`inquire` is programs/inquire.c, built against some netCDF-C."""
    expected = with_driver(inquire, source).stdout.splitlines()
    actual = with_driver(inquire, refs).stdout.splitlines()
    assert len(expected) > 500
    missing, unexpected = sorted({*expected} - {*actual}), sorted({*actual} - {*expected})
    assert not missing and not unexpected, "\n".join(["file:", *missing, "set:", *unexpected])
    assert sorted(actual) == sorted(expected)

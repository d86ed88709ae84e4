"""Damaged GRIB files, and those past a limit."""

import eccodes
import pytest

from support import grib
from support.grib import assert_has_fields, data_variables, message
from support.reading import read_all

pytestmark = pytest.mark.filterwarnings("ignore")


def spoil(whole, number, at, new):
    parts = grib.sections(whole)
    parts[number] = parts[number][:at] + new + parts[number][at + len(new) :]
    return grib.from_sections(*parts.values())


def test_damage_and_limits_are_refused_by_name(tmp_path):
    good = message()
    parts = grib.sections(good)
    long_local = (2**20 + 1).to_bytes(4, "big") + b"\2" + bytes(2**20 - 4)
    cases = {
        "cut short": good + good[:-9],
        "does not end where": good[:-1] + b"?" + good,
        "neither a GRIB message nor padding": good + b"?" + good[1:] + good,
        "1 MiB of padding": good + bytes(2**20 + 200) + good,
        "edition 3": good[:7] + b"\3" + good[8:],
        "out of place": grib.from_sections(*(parts[n] for n in (1, 4, 3, 5, 6, 7))),
        "earlier bitmap": spoil(good, 6, 5, b"\xfe"),
        "grid makes no sense": spoil(message("regular_gg_sfc_grib2"), 3, 46, b"\x6f"),
        "template 3.900": spoil(good, 3, 12, b"\x03\x84"),
        "template 4.900": spoil(good, 4, 7, b"\x03\x84"),
        "is no date": spoil(good, 1, 14, b"\x0d"),
        "limit of 2^28 points": spoil(good, 3, 6, b"\x20\0\0\0"),
        "limit of 1 MiB": grib.from_sections(
            parts[1], long_local, *(parts[n] for n in range(3, 8))
        ),
        "limit of 100 grids": b"".join(spoil(good, 3, 49, bytes([n])) for n in range(101)),
    }
    files = [grib.write(tmp_path / f"{i}.grib2", [each]) for i, each in enumerate(cases.values())]
    results, complaints = read_all(*files)
    assert all(isinstance(result, str) for result in results)
    for path, cause, line in zip(files, cases, complaints.splitlines(), strict=True):
        assert str(path) in line
        assert cause in line


def test_bad_values_fail_their_own_read_and_no_other(tmp_path):
    """Each would make ecCodes abort, or read or write out of bounds."""
    grouped = message(packingType="grid_complex_spatial_differencing")
    second = message(packingType="grid_second_order")
    old_second = message("regular_ll_sfc_grib1", packingType="grid_second_order")
    runs = b"\0\0\0\x13\5" + (496).to_bytes(4, "big") + b"\0\xc8\x08\0\1\0\1\0\0\7"

    def spoil_old(whole, at, byte=b"\x1f"):
        at += eccodes.codes_get(eccodes.codes_new_from_message(whole), "offsetSection4")
        return whole[:at] + byte + whole[at + 1 :]

    bad = [
        spoil(second, 5, 21, b"\x7f"),  # the number of groups
        spoil(second, 7, 5, b"\xff" * 4),  # their widths
        spoil_old(old_second, 22),  # the bits of their lengths
        spoil(message("sh_sfc_grib2"), 5, 24, b"\0\x3f" * 3),  # the harmonics that are floats
        spoil_old(message("sh_sfc_grib1"), 10),  # the bits of the others
        grib.from_sections(
            *(grib.sections(second) | {5: runs, 7: b"\0\0\0\x0b\7" + b"\1\xff" * 3}).values()
        ),
        spoil(grouped, 5, 31, b"\0\0\1\0"),  # the number of groups
        spoil(grouped, 5, 35, b"\x7f"),  # their least width
        spoil(grouped, 5, 42, b"\x7f"),  # the last one's length
        spoil(message(), 5, 19, b"\x20"),  # the bits of a value
        spoil(message(holes=True), 6, 6, b"\xff" * 20),
        spoil(message(packingType="grid_jpeg"), 7, 15, b"\x01"),  # the picture's width
        spoil(message(packingType="grid_ccsds"), 5, 22, b"\0"),
        spoil(message("sh_sfc_grib2"), 5, 26, b"\1"),  # trips an assertion in ecCodes 2.28
        message("reduced_gg_pl_32_grib1", packingType="grid_second_order_boustrophedonic"),
        spoil(message("reduced_gg_pl_32_grib2", packingType="grid_second_order"), 5, 31, b"\x80"),
    ]
    unchecked = [
        ("matrices", spoil(message(), 5, 9, b"\0\1")),
        ("bi-Fourier", spoil(message(), 5, 9, b"\0\x35")),
        ("data representation template 5.6", spoil(message(), 5, 9, b"\0\6")),
        ("matrices", spoil_old(message("regular_ll_sfc_grib1"), 3, b"\x10")),
        *(("the oldest", spoil_old(old_second, 13, kind)) for kind in (b"\x10", b"\x20", b"\x30")),
    ]
    messages = [*bad, *(each for _, each in unchecked), grouped]
    files = [grib.write(tmp_path / f"{i}.grib2", [each]) for i, each in enumerate(messages)]
    (*failed, last), complaints = read_all(*files)
    for variables in failed:
        [variable] = data_variables(variables).values()
        assert isinstance(variable.values, Exception)
    assert complaints.count("the message is damaged") == len(bad) - 3
    assert complaints.count("rows that run back and forth") == 2
    assert complaints.count("ecCodes: ") == 1
    for (name, _), line in zip(unchecked, complaints.splitlines()[len(bad) :], strict=True):
        assert f"does not unpack {name}" in line
    assert_has_fields(last, grib.fields(files[-1]))

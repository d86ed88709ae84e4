"""GRIB files that ecCodes writes and reads, and the check that a data set has just their fields."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

import eccodes
import numpy as np

NAM = "nam.t00z.awp21100.tm00.grib2"
TOTAL = {"productDefinitionTemplateNumber": 8, "parameterCategory": 1, "parameterNumber": 52}


def message(sample="regular_ll_sfc_grib2", seed=0, shape=None, holes=False, **keys):
    """One field of noise. The keys are set in their order, and `shape` gives a global grid."""
    handle = eccodes.codes_grib_new_from_samples(sample)
    packing = keys.pop("packingType", None)
    if shape:
        keys = global_grid(*shape) | keys
    for key, value in keys.items():
        eccodes.codes_set(handle, key, value)
    sides = [key for key in ("Nx", "Ny") if eccodes.codes_is_defined(handle, key)]
    if sides and not eccodes.codes_is_missing(handle, "Nx"):
        count = eccodes.codes_get(handle, "Nx") * eccodes.codes_get(handle, "Ny")
    else:
        count = eccodes.codes_get_size(handle, "values")
    values = np.random.default_rng(seed).uniform(200, 300, count)
    if holes:
        eccodes.codes_set(handle, "bitmapPresent", 1)
        values[::7] = eccodes.codes_get_double(handle, "missingValue")
    eccodes.codes_set(handle, "bitsPerValue", 16)
    eccodes.codes_set_values(handle, values)
    if packing:
        eccodes.codes_set(handle, "packingType", packing)
    made = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return made


def global_grid(rows, columns):
    return {
        "Ni": columns,
        "Nj": rows,
        "latitudeOfFirstGridPointInDegrees": 90.0,
        "latitudeOfLastGridPointInDegrees": -90.0,
        "longitudeOfFirstGridPointInDegrees": 0.0,
        "longitudeOfLastGridPointInDegrees": 360 - 360 / columns,
        "iDirectionIncrementInDegrees": 360 / columns,
        "jDirectionIncrementInDegrees": 180 / (rows - 1),
    }


def sections(whole):
    """Those of a message of edition 2 with one field, by their numbers."""
    found, at = {}, 16
    while at < len(whole) - 4:
        size = int.from_bytes(whole[at : at + 4], "big")
        found[whole[at + 4]] = whole[at : at + size]
        at += size
    return found


def from_sections(*parts, discipline=0):
    body = b"".join(parts) + b"7777"
    return b"GRIB\0\0" + bytes([discipline, 2]) + (len(body) + 16).to_bytes(8, "big") + body


def write(path, messages, index=None):
    """`index` is "idx" for NOAA's, or "index" for ECMWF's."""
    path.write_bytes(b"".join(messages))
    lines, offset = [], 0
    for number, each in enumerate(messages, start=1):
        noaa = f"{number}:{offset}:d=2024010100:TMP:surface:anl:"
        ecmwf = json.dumps({"param": "t", "_offset": offset, "_length": len(each)})
        lines.append(f"{noaa if index == 'idx' else ecmwf}\n")
        offset += len(each)
    if index:
        name = f"{path.name}.idx" if index == "idx" else f"{path.stem}.index"
        path.with_name(name).write_text("".join(lines))
    return path


class Field(NamedTuple):
    place: tuple  # the run, the start and the end in hours, the member and the level
    values: np.ndarray


def _field(handle):
    def get(key, kind=float):
        is_there = eccodes.codes_is_defined(handle, key)
        return eccodes.codes_get(handle, key, kind) if is_there else None

    eccodes.codes_set(handle, "missingValue", 1e30)
    values = eccodes.codes_get_values(handle)
    values[values == 1e30] = np.nan
    if get("alternativeRowScanning"):
        rows = values.reshape(-1, get("Nx", int))
        rows[1::2] = rows[1::2, ::-1].copy()
    date = f"{get('dataDate', int):08}{get('dataTime', int):04}{get('second', int) or 0:02}"
    run = datetime.strptime(date, "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
    hours = {0: 1 / 60, 1: 1, 13: 1 / 3600}[get("stepUnits", int)]
    steps = (round(get(key, int) * hours, 6) for key in ("startStep", "endStep"))
    return Field((run, *steps, get("number", int), round(get("level"), 6)), values.astype("f4"))


def fields(*paths):
    found = []
    eccodes.codes_grib_multi_support_on()
    try:
        for path in paths:
            with open(path, "rb") as file:
                eccodes.codes_grib_multi_support_reset_file(file)
                while handle := eccodes.codes_grib_new_from_file(file):
                    found.append(_field(handle))
                    eccodes.codes_release(handle)
    finally:
        eccodes.codes_grib_multi_support_off()
    return found


def data_variables(variables):
    return {name: each for name, each in variables.items() if "GRIB_stepType" in each.attributes}


def _slabs(variables):
    """The grid at each position of each variable, as a Field."""
    for name, variable in data_variables(variables).items():
        assert isinstance(variable.values, np.ndarray), f"{name}: {variable.values}"
        listed = variable.attributes["coordinates"].split()
        kind = variable.attributes["GRIB_typeOfLevel"]
        [level] = (each for each in listed if each.split("_")[0] == kind)
        start = variable.attributes.get("ancillary_variables", "step")
        grid_rank = 1 if variable.dimensions[-1].startswith("values") else 2
        for index in np.ndindex(variable.values.shape[:-grid_rank]):
            at = dict(zip(variable.dimensions, index, strict=False))

            def value(coordinate, at=at):
                found = variables[coordinate]
                return round(float(found.values[tuple(at[dim] for dim in found.dimensions)]), 6)

            assert value("valid_time") == round(value("time") + 3600 * value("step"))
            member = value("number") if "number" in listed else None
            place = (value("time"), value(start), value("step"), member, value(level))
            yield Field(place, variable.values[index].ravel())


def assert_has_fields(variables, expected):
    """Each field is there once and in its place, and all else is missing."""
    assert isinstance(variables, dict), variables
    left = {}
    for slab in _slabs(variables):
        left.setdefault(slab.place, []).append(slab.values)
    for field in expected:
        there = left.get(field.place, [])
        same = [i for i, each in enumerate(there) if np.array_equal(each, field.values, True)]
        assert same, f"no such field among the {len(there)} at {field.place}"
        del there[same[0]]
    assert expected
    assert all(np.isnan(each).all() for there in left.values() for each in there)


def total(start, end, **keys):
    return message(
        seed=start * 100 + end + keys.get("number", 0) + keys.get("dataTime", 0),
        **TOTAL | keys,
        stepType="accum",
        stepRange=f"{start}-{end}",
    )


def nam_part(corpus):
    """The NAM file's last 10 messages, of which some have two fields."""
    content = (corpus / "grib" / NAM).read_bytes()
    starts = [0]
    while starts[-1] < len(content):
        starts.append(starts[-1] + int.from_bytes(content[starts[-1] + 8 :][:8], "big"))
    return content[starts[-11] :]

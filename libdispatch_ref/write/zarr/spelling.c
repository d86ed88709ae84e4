/* Types include those that netCDF lacks, such as bool, float16, complex and datetime. */
#include "write/zarr/spelling.h"

#include <inttypes.h>
#include <stdio.h>

static struct ncref_item *v2_type(const struct ncref_dtype *dtype)
{
    static const char letters[] = {
        [NCREF_KIND_INT] = 'i',   [NCREF_KIND_UINT] = 'u',     [NCREF_KIND_FLOAT] = 'f',
        [NCREF_KIND_BOOL] = 'b',  [NCREF_KIND_DATETIME] = 'M', [NCREF_KIND_TIMEDELTA] = 'm',
        [NCREF_KIND_BYTES] = 'S', [NCREF_KIND_UTF32] = 'U',    [NCREF_KIND_STRUCT] = 'c',
        [NCREF_KIND_RAW] = 'V'};
    char letter = letters[dtype->kind];
    bool has_order = dtype->size > 1 && letter != 'S' && letter != 'V';
    char text[64];
    int length = snprintf(text, sizeof text, "%s%c%zu",
                          !has_order          ? "|"
                          : dtype->big_endian ? ">"
                                              : "<",
                          letter, letter == 'U' ? dtype->size / sizeof(uint32_t) : dtype->size);
    if (dtype->time_unit[0])
        snprintf(text + length, sizeof text - (size_t)length, "[%.*" PRIu64 "%s]",
                 dtype->time_scale > 1, dtype->time_scale > 1 ? dtype->time_scale : 0,
                 dtype->time_unit);
    return ncref_json_new_string(text);
}

static struct ncref_item *v3_type(const struct ncref_dtype *dtype)
{
    static const char *const names[] = {[NCREF_KIND_INT] = "int",
                                        [NCREF_KIND_UINT] = "uint",
                                        [NCREF_KIND_FLOAT] = "float",
                                        [NCREF_KIND_STRUCT] = "complex",
                                        [NCREF_KIND_BOOL] = "bool",
                                        [NCREF_KIND_DATETIME] = "numpy.datetime64",
                                        [NCREF_KIND_TIMEDELTA] = "numpy.timedelta64",
                                        [NCREF_KIND_BYTES] = "null_terminated_bytes",
                                        [NCREF_KIND_UTF32] = "fixed_length_utf32",
                                        [NCREF_KIND_RAW] = "raw_bytes"};
    const char *name = names[dtype->kind];
    const char *unit = dtype->time_unit[0] ? dtype->time_unit : "generic";
    char sized[32];
    switch (dtype->kind) {
    case NCREF_KIND_BOOL:
        return ncref_json_new_string(name);
    case NCREF_KIND_DATETIME:
    case NCREF_KIND_TIMEDELTA:
        return ncref_export_extension(
            name,
            ncref_json_with(ncref_json_pair("unit", ncref_json_new_string(unit)), "scale_factor",
                            ncref_json_new_uint64(ncref_max(dtype->time_scale, 1))));
    case NCREF_KIND_BYTES:
    case NCREF_KIND_UTF32:
    case NCREF_KIND_RAW:
        return ncref_export_extension(
            name, ncref_json_pair("length_bytes", ncref_json_new_uint64(dtype->size)));
    default:
        snprintf(sized, sizeof sized, "%s%zu", name, CHAR_BIT * dtype->size);
        return ncref_json_new_string(sized);
    }
}

struct ncref_item *ncref_export_dtype(const struct ncref_dtype *dtype, int zarr_format)
{
    if (dtype->kind == NCREF_KIND_VLEN)
        return ncref_json_new_string(zarr_format == 2 ? "|O" : "string");
    return zarr_format == 2 ? v2_type(dtype) : v3_type(dtype);
}

struct ncref_item *ncref_export_lengths(const uint64_t *lengths, int rank, uint64_t least)
{
    struct ncref_item *list = ncref_json_new_array();
    for (int axis = 0; axis < rank; axis++)
        list = ncref_json_pushed(list, ncref_json_new_uint64(ncref_max(lengths[axis], least)));
    return list;
}

struct ncref_item *ncref_export_extension(const char *name, struct ncref_item *configuration)
{
    return ncref_json_with(ncref_json_pair("name", ncref_json_new_string(name)), "configuration",
                           configuration);
}

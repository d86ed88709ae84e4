/* Positions count from 0, and so are one less than the octets of the WMO's templates. */
#include "plugins/grib/packing.h"

#include "base/checked.h"

#define MOST_BITS 32
#define FAIL_DAMAGED(err, what) NCREF_FAIL(err, NCREF_ECORRUPT, "the message is damaged: " what)
#define FAIL_SHORT(err) FAIL_DAMAGED(err, "its values do not fit their section")

enum { SIMPLE, COMPLEX = 2, DIFFERENCES, IEEE, JPEG = 40, PNG, CCSDS, LOGARITHMS = 61 };

static uint64_t number_at(struct ncref_grib_section section, size_t at, size_t size)
{
    return at + size <= section.size ? ncref_load_be(section.bytes + at, size) : 0;
}

static uint64_t bits_at(struct ncref_grib_section section, uint64_t bit, uint64_t width)
{
    if (width == 0)
        return 0;
    size_t size = ncref_ceil_div(bit % 8 + width, 8);
    return number_at(section, bit / 8, size) >> (8 * size - bit % 8 - width) &
           ((UINT64_C(1) << width) - 1);
}

/* The points that have a value. Both editions' bitmaps start at the seventh byte. */
static int count_present(struct ncref_grib_section bitmap, uint64_t points, uint64_t *present,
                         struct ncref_error *err)
{
    if (bitmap.size - 6 < ncref_ceil_div(points, 8))
        return FAIL_DAMAGED(err, "its bitmap is too short");
    *present = 0;
    uint64_t point = 0;
    for (; point + 64 <= points; point += 64)
        *present += (uint64_t)__builtin_popcountll(ncref_load_le(bitmap.bytes + 6 + point / 8, 8));
    for (; point < points; point++)
        *present += bits_at(bitmap, 48 + point, 1);
    return NC_NOERR;
}

bool ncref_grib_has_no_groups(const struct ncref_grib_field *field)
{
    struct ncref_grib_section packing = field->sections[NCREF_GRIB_PACKING];
    uint64_t template = number_at(packing, 9, 2);
    return (template == COMPLEX || template == DIFFERENCES) && number_at(packing, 31, 4) == 0;
}

/* The data has the first values of the differences, then each group's reference, width and length
 * in three lists, and then the groups' values. */
static int check_groups(struct ncref_grib_section packing, struct ncref_grib_section data,
                        uint64_t count, struct ncref_error *err)
{
    bool has_differences = number_at(packing, 9, 2) == DIFFERENCES;
    uint64_t groups = number_at(packing, 31, 4);
    uint64_t reference_bits = number_at(packing, 19, 1);
    uint64_t width_bits = number_at(packing, 36, 1);
    uint64_t length_bits = number_at(packing, 46, 1);
    uint64_t order = has_differences ? number_at(packing, 47, 1) : 0;
    uint64_t first_bytes = order > 0 ? number_at(packing, 48, 1) : 0;
    if (packing.size < (has_differences ? 49U : 47U) || groups > count || order > 2 ||
        first_bytes > 4 ||
        ncref_max(reference_bits, ncref_max(width_bits, length_bits)) > MOST_BITS ||
        (groups == 0 && count > 0 && reference_bits > 0) || (groups > 0 && count < order))
        return FAIL_DAMAGED(err, "its packing makes no sense");
    if (groups == 0)
        return NC_NOERR;
    uint64_t widths = 5 + (order + 1) * first_bytes + ncref_ceil_div(groups * reference_bits, 8);
    uint64_t lengths = widths + ncref_ceil_div(groups * width_bits, 8);
    uint64_t bits = 8 * (lengths + ncref_ceil_div(groups * length_bits, 8));
    uint64_t least_width = number_at(packing, 35, 1);
    uint64_t least_length = number_at(packing, 37, 4);
    uint64_t length_step = number_at(packing, 41, 1);
    for (uint64_t i = 0; i < groups; i++) {
        uint64_t width = least_width + bits_at(data, 8 * widths + i * width_bits, width_bits);
        uint64_t steps = bits_at(data, 8 * lengths + i * length_bits, length_bits);
        uint64_t length =
            i + 1 < groups ? least_length + steps * length_step : number_at(packing, 42, 4);
        if (width > MOST_BITS || length > count)
            return FAIL_SHORT(err);
        count -= length;
        bits += width * length;
    }
    return count == 0 && bits <= 8 * data.size ? NC_NOERR : FAIL_SHORT(err);
}

/* A picture has its own size, which ecCodes believes as well. */
static bool is_picture_of(uint64_t template, struct ncref_grib_section data, uint64_t count)
{
    if (template == PNG)
        return number_at(data, 21, 4) * number_at(data, 25, 4) == count;
    bool is_codestream = number_at(data, 5, 4) == 0xFF4FFF51;
    return !is_codestream || (number_at(data, 13, 4) * number_at(data, 17, 4) == count &&
                              number_at(data, 21, 8) == 0 && number_at(data, 45, 2) == 1 &&
                              number_at(data, 48, 2) == 0x0101);
}

static int check_edition_2(const struct ncref_grib_section *sections, uint64_t points,
                           struct ncref_error *err)
{
    struct ncref_grib_section packing = sections[NCREF_GRIB_PACKING];
    struct ncref_grib_section data = sections[NCREF_GRIB_DATA];
    uint64_t count = points;
    if (number_at(sections[NCREF_GRIB_GRID], 6, 4) != points)
        return NCREF_FAIL(err, NCREF_ECORRUPT,
                          "the message has another number of points than the chunk");
    uint8_t bitmap_kind = sections[NCREF_GRIB_BITMAP].bytes[5];
    if (bitmap_kind == NCREF_GRIB_BITMAP_HERE)
        NCREF_TRY(count_present(sections[NCREF_GRIB_BITMAP], points, &count, err));
    else if (bitmap_kind != NCREF_GRIB_NO_BITMAP)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "the message leaves its bitmap to its centre");
    uint64_t template = number_at(packing, 9, 2);
    uint64_t bits = number_at(packing, 19, 1);
    /* Writers do not agree on what a constant field with a bitmap counts. */
    uint64_t stated = number_at(packing, 5, 4);
    if (stated < count || stated > points || (stated != count && bits > 0))
        return FAIL_DAMAGED(err, "it has another number of values than of points");
    switch (template) {
    case SIMPLE:
    case LOGARITHMS:
        return bits <= 64 && count * bits <= 8 * (data.size - 5) ? NC_NOERR : FAIL_SHORT(err);
    case COMPLEX:
    case DIFFERENCES:
        return check_groups(packing, data, stated, err);
    case IEEE:
        return count * 4 * number_at(packing, 11, 1) == data.size - 5 ? NC_NOERR : FAIL_SHORT(err);
    case JPEG:
    case PNG:
        return bits == 0 || count == 0 ||
                       (bits <= MOST_BITS && is_picture_of(template, data, count))
                   ? NC_NOERR
                   : FAIL_SHORT(err);
    case CCSDS: {
        uint64_t block = number_at(packing, 22, 1);
        uint64_t interval = number_at(packing, 23, 2);
        bool is_valid = bits <= MOST_BITS && block >= 2 && block % 2 == 0 && interval >= 1;
        return bits == 0 || is_valid ? NC_NOERR : FAIL_DAMAGED(err, "its packing makes no sense");
    }
    default:
        return NC_NOERR;
    }
}

static int check_edition_1(const struct ncref_grib_section *sections, uint64_t points,
                           struct ncref_error *err)
{
    struct ncref_grib_section data = sections[NCREF_GRIB_DATA];
    uint64_t count = points;
    if (sections[NCREF_GRIB_BITMAP].size > 0)
        NCREF_TRY(count_present(sections[NCREF_GRIB_BITMAP], points, &count, err));
    bool is_simple = (data.bytes[3] & 0xD0) == 0;
    uint64_t bits = data.bytes[10];
    return bits <= 64 && (!is_simple || count * bits <= 8 * (data.size - 11)) ? NC_NOERR
                                                                              : FAIL_SHORT(err);
}

int ncref_grib_check_packing(const struct ncref_grib_field *field, uint64_t points,
                             struct ncref_error *err)
{
    return (field->edition == 1 ? check_edition_1 : check_edition_2)(field->sections, points, err);
}

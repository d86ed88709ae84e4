/* Positions count from 0, and so are one less than the octets of the WMO's templates. */
#include "plugins/grib/packing.h"

#include "base/checked.h"

#define MOST_BITS 32
#define FAIL_DAMAGED(err, what) NCREF_FAIL(err, NCREF_ECORRUPT, "the message is damaged: " what)
#define FAIL_SHORT(err) FAIL_DAMAGED(err, "its values do not fit their section")
#define FAIL_SENSELESS(err) FAIL_DAMAGED(err, "its packing makes no sense")
/* ecCodes believes a message's sizes, so it gets no packing that is not checked here. */
#define FAIL_UNCHECKED(err, ...)                                                                   \
    NCREF_FAIL(err, NCREF_EUNKNOWN, "ncref does not unpack " __VA_ARGS__)

enum { SIMPLE, MATRICES, COMPLEX, DIFFERENCES, IEEE, JPEG = 40, PNG, CCSDS };
enum { SPECTRAL = 50, SPECTRAL_COMPLEX, BI_FOURIER = 53, LOGARITHMS = 61, RUN_LENGTHS = 200 };
enum { OLD_JPEG = 40000, OLD_PNG = 40010 };
enum { SPECTRAL_IEEE = 50000, OLD_SECOND_ORDER, SECOND_ORDER }; /* ECMWF's own */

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
        return FAIL_SENSELESS(err);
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

struct second_order {
    uint64_t groups, order, width_bits, length_bits, reference_bits;
    uint64_t start; /* of the groups' widths, which their lengths, references and values follow */
};

static int check_second_order(struct second_order of, struct ncref_grib_section data,
                              uint64_t count, struct ncref_error *err)
{
    if (of.groups == 0) /* a constant */
        return NC_NOERR;
    if (of.groups > count || of.order > ncref_min(count, 3) ||
        ncref_max(of.reference_bits, ncref_max(of.width_bits, of.length_bits)) > MOST_BITS)
        return FAIL_SENSELESS(err);
    uint64_t lengths = of.start + ncref_ceil_div(of.groups * of.width_bits, 8);
    uint64_t bits = 8 * (lengths + ncref_ceil_div(of.groups * of.length_bits, 8) +
                         ncref_ceil_div(of.groups * of.reference_bits, 8));
    count -= of.order;
    for (uint64_t i = 0; i < of.groups; i++) {
        uint64_t width = bits_at(data, 8 * of.start + i * of.width_bits, of.width_bits);
        uint64_t length = bits_at(data, 8 * lengths + i * of.length_bits, of.length_bits);
        if (width > 64 || length > count)
            return FAIL_SHORT(err);
        count -= length;
        bits += width * length;
    }
    return count == 0 && bits <= 8 * data.size ? NC_NOERR : FAIL_SHORT(err);
}

/* Second-order packing may store every second row backwards. On a reduced grid, ecCodes moves those
 * rows by a point and writes past the last, or recurses without end. */
static int check_rows(uint64_t nx, uint64_t ny, uint64_t points, struct ncref_error *err)
{
    if (nx * ny == points)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EUNKNOWN,
                      "ecCodes cannot unpack rows that run back and forth and differ in length");
}

/* The harmonics up to a truncation are whole floats, and the others are packed. */
static int check_harmonics(uint64_t truncation, uint64_t float_bytes, uint64_t bits, uint64_t count,
                           uint64_t bytes, struct ncref_error *err)
{
    uint64_t whole = (truncation + 1) * (truncation + 2);
    return bits <= 64 && whole <= count &&
                   8 * whole * float_bytes + (count - whole) * bits <= 8 * bytes
               ? NC_NOERR
               : FAIL_SHORT(err);
}

/* Each level is followed by the digits of its repeats, which are the numbers above all levels. */
static int check_runs(struct ncref_grib_section packing, struct ncref_grib_section data,
                      uint64_t count, struct ncref_error *err)
{
    uint64_t bits = number_at(packing, 11, 1);
    uint64_t top = number_at(packing, 12, 2);
    uint64_t levels = number_at(packing, 14, 2);
    if (bits < 1 || bits > 16 || top > levels || top + 1 >= UINT64_C(1) << bits ||
        packing.size < 17 + 2 * levels)
        return FAIL_SENSELESS(err);
    if (top == 0 || data.size == 5) /* all is missing */
        return NC_NOERR;
    uint64_t total = 0;
    for (uint64_t bit = 40, unit = 1; bit + bits <= 8 * data.size && total <= count; bit += bits) {
        uint64_t number = bits_at(data, bit, bits);
        total += number <= top ? 1 : unit * (number - top - 1);
        unit = number <= top ? 1 : ncref_min(unit * ((1U << bits) - 1 - top), count + 1);
    }
    return total == count ? NC_NOERR : FAIL_SHORT(err);
}

/* A picture has its own size, which ecCodes believes as well. */
static bool is_picture_of(uint64_t template, struct ncref_grib_section data, uint64_t count)
{
    if (template == PNG || template == OLD_PNG)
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
    uint64_t bits = number_at(packing, template == RUN_LENGTHS ? 11 : 19, 1);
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
    case OLD_JPEG:
    case OLD_PNG:
        return bits == 0 || count == 0 ||
                       (bits <= MOST_BITS && is_picture_of(template, data, count))
                   ? NC_NOERR
                   : FAIL_SHORT(err);
    case CCSDS: {
        uint64_t block = number_at(packing, 22, 1);
        uint64_t interval = number_at(packing, 23, 2);
        bool is_valid = bits <= MOST_BITS && block >= 2 && block % 2 == 0 && interval >= 1;
        return bits == 0 || is_valid ? NC_NOERR : FAIL_SENSELESS(err);
    }
    case SPECTRAL: /* the first value lies in the other section */
        return bits <= 64 && count * bits <= 8 * (data.size - 5) + bits ? NC_NOERR
                                                                        : FAIL_SHORT(err);
    case SPECTRAL_COMPLEX:
    case SPECTRAL_IEEE:
        return check_harmonics(number_at(packing, 24, 2), number_at(packing, 34, 1) == 2 ? 8 : 4,
                               bits, count, data.size - 5, err);
    case OLD_SECOND_ORDER:
    case SECOND_ORDER: {
        size_t order_at = template == SECOND_ORDER ? 32 : 31;
        struct second_order of = {.groups = number_at(packing, 21, 4),
                                  .order = number_at(packing, order_at, 1),
                                  .width_bits = number_at(packing, 29, 1),
                                  .length_bits = number_at(packing, 30, 1),
                                  .reference_bits = number_at(packing, 20, 1),
                                  .start = 5};
        uint64_t first_bits = (of.order + 1) * number_at(packing, order_at + 1, 1);
        if (of.order > 0 && order_at + 2 + ncref_ceil_div(first_bits, 8) > packing.size)
            return FAIL_SENSELESS(err);
        struct ncref_grib_section grid = sections[NCREF_GRIB_GRID];
        if (template == SECOND_ORDER && number_at(packing, 31, 1) & 0x80)
            NCREF_TRY(check_rows(number_at(grid, 10, 1) > 0 ? 0 : number_at(grid, 30, 4),
                                 number_at(grid, 34, 4), points, err));
        return check_second_order(of, data, count, err);
    }
    case RUN_LENGTHS:
        return check_runs(packing, data, count, err);
    case MATRICES:
        return FAIL_UNCHECKED(err, "matrices of values");
    case BI_FOURIER:
        return FAIL_UNCHECKED(err, "bi-Fourier coefficients");
    default:
        return FAIL_UNCHECKED(err, "data representation template 5.%u", (unsigned)template);
    }
}

static int check_edition_1(const struct ncref_grib_section *sections, uint64_t points,
                           struct ncref_error *err)
{
    struct ncref_grib_section data = sections[NCREF_GRIB_DATA];
    uint64_t count = points;
    if (sections[NCREF_GRIB_BITMAP].size > 0)
        NCREF_TRY(count_present(sections[NCREF_GRIB_BITMAP], points, &count, err));
    enum { IS_SPECTRAL = 0x80, IS_COMPLEX = 0x40, IS_INTEGER = 0x20, HAS_MORE_FLAGS = 0x10 };
    enum { IS_EXTENDED = 8, TURNS_ROWS = 4 }; /* among those */
    int kind = data.bytes[3] & (IS_SPECTRAL | IS_COMPLEX | HAS_MORE_FLAGS);
    uint64_t bits = data.bytes[10];
    if (kind == (IS_SPECTRAL | IS_COMPLEX))
        return check_harmonics(number_at(data, 15, 1), 4, bits, count,
                               data.size - ncref_min(data.size, 18), err);
    uint64_t flags = (kind & ~HAS_MORE_FLAGS) == IS_COMPLEX ? number_at(data, 13, 1) : 0;
    struct ncref_grib_section grid = sections[NCREF_GRIB_GRID];
    if (flags & TURNS_ROWS)
        NCREF_TRY(check_rows(number_at(grid, 6, 2), number_at(grid, 8, 2), points, err));
    if (flags & IS_EXTENDED) {
        struct second_order of = {.groups = number_at(data, 16, 2) + (number_at(data, 20, 1) << 16),
                                  .order = flags & 3,
                                  .width_bits = number_at(data, 21, 1),
                                  .length_bits = number_at(data, 22, 1),
                                  .reference_bits = bits,
                                  .start = 25};
        if (of.order > 0)
            of.start += 1 + ncref_ceil_div((of.order + 1) * number_at(data, 25, 1), 8);
        return check_second_order(of, data, count, err);
    }
    if ((kind & ~HAS_MORE_FLAGS) == IS_COMPLEX)
        return FAIL_UNCHECKED(err, "the oldest kinds of second-order packing; repack the file with "
                                   "grib_set -r -s packingType=grid_simple");
    uint64_t needed = kind == IS_SPECTRAL ? 32 + (count - 1) * bits : count * bits;
    if (kind == HAS_MORE_FLAGS && data.bytes[3] & IS_INTEGER) /* ECMWF's mark for IEEE */
        needed = 8 + count * 32 * number_at(data, 11, 1);
    else if (kind & HAS_MORE_FLAGS)
        return FAIL_UNCHECKED(err, "matrices of values");
    return bits <= 64 && needed <= 8 * (data.size - 11) ? NC_NOERR : FAIL_SHORT(err);
}

int ncref_grib_check_packing(const struct ncref_grib_field *field, uint64_t points,
                             struct ncref_error *err)
{
    return (field->edition == 1 ? check_edition_1 : check_edition_2)(field->sections, points, err);
}

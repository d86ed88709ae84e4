#include "plugins/grib/field.h"

#include "base/checked.h"
#include "plugins/grib/packing.h"

/* ecCodes takes bits a word at a time, and so may look a little past the end. */
#define SPARE_BYTES 64
#define SECTION(array) ((struct ncref_grib_section){array, sizeof(array)})
#define FAIL_NOT_WHOLE(err)                                                                        \
    NCREF_FAIL(err, NCREF_ECORRUPT, "the bytes are not a whole GRIB message")

/* Stand-ins for sections that do not bear on a question: a temperature at the start of 2000. */
static const uint8_t any_identification[21] = {[3] = 21, 1, [6] = 7, [9] = 2, [12] = 7, 208, 1, 1};
static const uint8_t any_product[34] = {[3] = 34, 4, [17] = 1, [22] = 1, [28] = 255};
static const uint8_t no_bitmap[] = {0, 0, 0, 6, 6, NCREF_GRIB_NO_BITMAP};
static const uint8_t no_data[] = {0, 0, 0, 5, 7};
static const uint8_t no_data_1[12] = {[2] = 12, 8};

size_t ncref_grib_least_bytes(int edition, int number)
{
    static const size_t sizes[2][NCREF_GRIB_SECTIONS] = {{0, 0, 0, 28, 28, 0, 6, 11},
                                                         {0, 21, 5, 14, 11, 11, 6, 5}};
    return number < NCREF_GRIB_SECTIONS ? sizes[edition - 1][number] : 0;
}

static int split_edition_1(const uint8_t *bytes, size_t size, struct ncref_grib_field *field,
                           struct ncref_error *err)
{
    static const int order[] = {NCREF_GRIB_PRODUCT, NCREF_GRIB_GRID, NCREF_GRIB_BITMAP,
                                NCREF_GRIB_DATA};
    static const uint8_t flags[] = {0, NCREF_GRIB_HAS_GRID, NCREF_GRIB_HAS_BITMAP, 0};
    size_t at = NCREF_GRIB_INDICATOR_BYTES(1);
    for (size_t i = 0; i < NCREF_COUNT_OF(order); i++) {
        if (flags[i] && !(bytes[15] & flags[i]))
            continue;
        uint64_t length = size - at >= 3 ? ncref_load_be(bytes + at, 3) : 0;
        if (order[i] == NCREF_GRIB_DATA) {
            uint64_t end = ncref_grib_1_length(ncref_load_be(bytes + 4, 3), length);
            if (end > size || end < at + NCREF_GRIB_END_BYTES ||
                memcmp(bytes + end - NCREF_GRIB_END_BYTES, NCREF_GRIB_END, 4) != 0 ||
                length > end - NCREF_GRIB_END_BYTES - at)
                return FAIL_NOT_WHOLE(err);
            field->sections[0] = (struct ncref_grib_section){bytes, end};
            length = end - NCREF_GRIB_END_BYTES - at;
        }
        if (length < ncref_grib_least_bytes(1, order[i]) || length > size - at)
            return FAIL_NOT_WHOLE(err);
        field->sections[order[i]] = (struct ncref_grib_section){bytes + at, length};
        at += length;
    }
    return NC_NOERR;
}

static int split_edition_2(const uint8_t *at, const uint8_t *end, bool wants_first,
                           struct ncref_grib_field *field, struct ncref_error *err)
{
    struct ncref_grib_section bitmap = {0};
    int number = 0;
    while (end - at > NCREF_GRIB_END_BYTES && !(wants_first && number == NCREF_GRIB_DATA)) {
        struct ncref_grib_section section = {at, ncref_load_be(at, 4)};
        number = at[4];
        size_t least = ncref_grib_least_bytes(2, number);
        if (least == 0 || section.size < least || section.size > (size_t)(end - at))
            return FAIL_NOT_WHOLE(err);
        at += section.size;
        if (number == NCREF_GRIB_BITMAP && section.bytes[5] == NCREF_GRIB_BITMAP_HERE)
            bitmap = section;
        if (number == NCREF_GRIB_BITMAP && section.bytes[5] == NCREF_GRIB_BITMAP_EARLIER)
            section = bitmap;
        field->sections[number] = section;
    }
    for (int needed = NCREF_GRIB_GRID; needed < NCREF_GRIB_SECTIONS; needed++)
        if (field->sections[needed].size == 0)
            return FAIL_NOT_WHOLE(err);
    return number == NCREF_GRIB_DATA ? NC_NOERR : FAIL_NOT_WHOLE(err);
}

static bool starts_message(const uint8_t *bytes, size_t size)
{
    return size >= NCREF_GRIB_INDICATOR_BYTES(2) && memcmp(bytes, "GRIB", 4) == 0;
}

int ncref_grib_first_field(const uint8_t *bytes, size_t size, struct ncref_grib_field *field,
                           struct ncref_error *err)
{
    if (!starts_message(bytes, size) || (bytes[7] != 1 && bytes[7] != 2))
        return FAIL_NOT_WHOLE(err);
    *field = (struct ncref_grib_field){.edition = bytes[7]};
    if (field->edition == 1)
        return split_edition_1(bytes, size, field, err);
    uint64_t length = ncref_load_be(bytes + 8, 8);
    if (length < NCREF_GRIB_INDICATOR_BYTES(2) || length > size ||
        memcmp(bytes + length - NCREF_GRIB_END_BYTES, NCREF_GRIB_END, 4) != 0)
        return FAIL_NOT_WHOLE(err);
    return split_edition_2(bytes + NCREF_GRIB_INDICATOR_BYTES(2), bytes + length, true, field, err);
}

int ncref_grib_last_field(const uint8_t *bytes, size_t size, struct ncref_grib_field *field,
                          struct ncref_error *err)
{
    field->edition = 2;
    size_t start = starts_message(bytes, size) ? NCREF_GRIB_INDICATOR_BYTES(2) : 0;
    return split_edition_2(bytes + start, bytes + size, false, field, err);
}

static int make_room(struct ncref_block *message, size_t size, struct ncref_error *err)
{
    NCREF_TRY(ncref_block_resize(message, size + SPARE_BYTES, err));
    memset(message->data + size, 0, SPARE_BYTES);
    message->size = size;
    return NC_NOERR;
}

static int assemble(int edition, uint8_t discipline, const struct ncref_grib_section *sections,
                    size_t count, struct ncref_block *message, struct ncref_error *err)
{
    size_t size = NCREF_GRIB_INDICATOR_BYTES(edition) + NCREF_GRIB_END_BYTES;
    for (size_t i = 0; i < count; i++)
        size += sections[i].size;
    NCREF_TRY(make_room(message, size, err));
    uint8_t indicator[16] = {'G', 'R', 'I', 'B', [6] = discipline, (uint8_t)edition};
    ncref_store_be(indicator + (edition == 1 ? 4 : 8), size, edition == 1 ? 3 : 8);
    uint8_t *at = mempcpy(message->data, indicator, NCREF_GRIB_INDICATOR_BYTES(edition));
    for (size_t i = 0; i < count; i++)
        if (sections[i].size > 0)
            at = mempcpy(at, sections[i].bytes, sections[i].size);
    memset(at, '7', NCREF_GRIB_END_BYTES);
    return NC_NOERR;
}

/* Simple packing with no bits a value, which makes every value the reference value. */
static struct ncref_grib_section constant_packing(uint8_t section[21], const uint8_t *count)
{
    memcpy(section, (uint8_t[21]){[3] = 21, NCREF_GRIB_PACKING}, 21);
    memcpy(section + 5, count, 4);
    return (struct ncref_grib_section){section, 21};
}

int ncref_grib_values_message(const struct ncref_grib_field *field, uint64_t points,
                              struct ncref_block *message, struct ncref_error *err)
{
    const struct ncref_grib_section *own = field->sections;
    NCREF_TRY(ncref_grib_check_packing(field, points, err));
    if (field->edition == 1) {
        NCREF_TRY(make_room(message, own[0].size, err));
        memcpy(message->data, own[0].bytes, own[0].size);
        return NC_NOERR;
    }
    struct ncref_grib_section packing = own[NCREF_GRIB_PACKING];
    struct ncref_grib_section data = own[NCREF_GRIB_DATA];
    uint8_t constant[21];
    if (ncref_grib_has_no_groups(field)) { /* ecCodes 2.28 would look for them all the same */
        packing = constant_packing(constant, packing.bytes + 5);
        memcpy(constant + 11, own[NCREF_GRIB_PACKING].bytes + 11, 8);
        data = SECTION(no_data);
    }
    struct ncref_grib_section sections[] = {SECTION(any_identification), own[NCREF_GRIB_GRID],
                                            SECTION(any_product),        packing,
                                            own[NCREF_GRIB_BITMAP],      data};
    return assemble(2, 0, sections, NCREF_COUNT_OF(sections), message, err);
}

int ncref_grib_header_message(const struct ncref_grib_field *field, struct ncref_block *message,
                              struct ncref_error *err)
{
    const struct ncref_grib_section *own = field->sections;
    if (field->edition == 1) {
        struct ncref_grib_section sections[] = {own[NCREF_GRIB_PRODUCT], own[NCREF_GRIB_GRID],
                                                SECTION(no_data_1)};
        NCREF_TRY(assemble(1, 0, sections, NCREF_COUNT_OF(sections), message, err));
        message->data[15] &= NCREF_GRIB_HAS_GRID;
        return NC_NOERR;
    }
    uint8_t constant[21];
    struct ncref_grib_section sections[] = {
        own[NCREF_GRIB_IDENTIFICATION],
        own[NCREF_GRIB_LOCAL],
        own[NCREF_GRIB_GRID],
        own[NCREF_GRIB_PRODUCT],
        constant_packing(constant, own[NCREF_GRIB_GRID].bytes + 6),
        SECTION(no_bitmap),
        SECTION(no_data)};
    return assemble(2, field->discipline, sections, NCREF_COUNT_OF(sections), message, err);
}

/* Edition 1 keeps the coefficients of hybrid levels inside the grid's section. */
static int make_grid_message_1(const struct ncref_grib_field *field, struct ncref_block *message,
                               struct ncref_error *err)
{
    const uint8_t *own = field->sections[NCREF_GRIB_PRODUCT].bytes;
    struct ncref_grib_section grid = field->sections[NCREF_GRIB_GRID];
    uint8_t product[28] = {
        [2] = 28, 1, 7, 0, 255, NCREF_GRIB_HAS_GRID, 11, 1, [12] = 100, 1, 1, [17] = 1, [24] = 20};
    if (grid.size == 0) { /* it is one of the centre's numbered grids */
        memcpy(product + 4, own + 4, 3);
        product[7] = 0;
    }
    struct ncref_grib_section rest = {0};
    size_t cut = grid.size > 0 ? 4 * (size_t)grid.bytes[3] : 0;
    size_t start = cut > 0 ? grid.bytes[4] - 1U : 0;
    bool has_levels =
        start >= ncref_grib_least_bytes(1, NCREF_GRIB_GRID) && start + cut <= grid.size;
    if (has_levels) {
        rest = (struct ncref_grib_section){grid.bytes + start + cut, grid.size - start - cut};
        grid.size = start;
    }
    struct ncref_grib_section sections[] = {SECTION(product), grid, rest, SECTION(no_data_1)};
    NCREF_TRY(assemble(1, 0, sections, NCREF_COUNT_OF(sections), message, err));
    uint8_t *copy = message->data + NCREF_GRIB_INDICATOR_BYTES(1) + sizeof product;
    if (has_levels) {
        ncref_store_be(copy, grid.size + rest.size, 3);
        copy[3] = 0;
        copy[4] = rest.size > 0 ? copy[4] : 255;
    }
    return NC_NOERR;
}

int ncref_grib_grid_message(const struct ncref_grib_field *field, struct ncref_block *message,
                            struct ncref_error *err)
{
    if (field->edition == 1)
        return make_grid_message_1(field, message, err);
    struct ncref_grib_field plain = {.edition = 2};
    plain.sections[NCREF_GRIB_IDENTIFICATION] = SECTION(any_identification);
    plain.sections[NCREF_GRIB_GRID] = field->sections[NCREF_GRIB_GRID];
    plain.sections[NCREF_GRIB_PRODUCT] = SECTION(any_product);
    return ncref_grib_header_message(&plain, message, err);
}

/* One field of a GRIB message, as its sections. ecCodes only ever gets a message of one field that
 * is put together from these, so its global state for messages of several fields plays no part. */
#ifndef NCREF_PLUGINS_GRIB_FIELD_H
#define NCREF_PLUGINS_GRIB_FIELD_H

#include "base/block.h"
#include "base/bytes.h"

#include <stdbool.h>

/* Edition 2's numbers. Edition 1 has only a product, a grid, a bitmap and data. */
enum {
    NCREF_GRIB_IDENTIFICATION = 1,
    NCREF_GRIB_LOCAL,
    NCREF_GRIB_GRID,
    NCREF_GRIB_PRODUCT,
    NCREF_GRIB_PACKING,
    NCREF_GRIB_BITMAP,
    NCREF_GRIB_DATA,
    NCREF_GRIB_SECTIONS
};

#define NCREF_GRIB_INDICATOR_BYTES(edition) ((edition) == 1 ? 8U : 16U)
#define NCREF_GRIB_MOST_POINTS (1U << 28)
#define NCREF_GRIB_END "7777"
#define NCREF_GRIB_END_BYTES 4
/* What the sixth byte of edition 2's bitmap section may say. */
enum { NCREF_GRIB_BITMAP_HERE = 0, NCREF_GRIB_BITMAP_EARLIER = 254, NCREF_GRIB_NO_BITMAP = 255 };
/* The flags in the eighth byte of edition 1's product section. */
enum { NCREF_GRIB_HAS_GRID = 0x80, NCREF_GRIB_HAS_BITMAP = 0x40 };

struct ncref_grib_section {
    const uint8_t *bytes; /* borrowed */
    size_t size;          /* 0 if the field has no such section */
};

struct ncref_grib_field {
    int edition;
    uint8_t discipline;
    /* By number. Section 0 is all of an edition 1 message, where that is in memory. */
    struct ncref_grib_section sections[NCREF_GRIB_SECTIONS];
};

/* The bytes that every section of this number has, or 0 if there is no such section. */
size_t ncref_grib_least_bytes(int edition, int number);

/* Edition 1 has 24 bits for a message's length. ECMWF counts a long message in units of 120 bytes,
 * and has the data section's length say how many too many that is. */
static inline uint64_t ncref_grib_1_length(uint64_t stated, uint64_t stated_for_data)
{
    bool is_scaled = stated >> 23 && stated_for_data < 120;
    return is_scaled ? (stated & 0x7FFFFF) * 120 - stated_for_data + 4 : stated;
}

/* Finds the first field of a whole message. */
int ncref_grib_first_field(const uint8_t *bytes, size_t size, struct ncref_grib_field *field,
                           struct ncref_error *err);
/* Finds the last field in a run of edition 2's sections, which may start or end a message. `field`
 * comes with the grid that holds until the run has one of its own. */
int ncref_grib_last_field(const uint8_t *bytes, size_t size, struct ncref_grib_field *field,
                          struct ncref_error *err);

/* These make a message. The first has the field's values, once they are known to lie within their
 * section. The others have no values: one describes the field, and one only its grid. */
int ncref_grib_values_message(const struct ncref_grib_field *field, uint64_t points,
                              struct ncref_block *message, struct ncref_error *err);
int ncref_grib_header_message(const struct ncref_grib_field *field, struct ncref_block *message,
                              struct ncref_error *err);
int ncref_grib_grid_message(const struct ncref_grib_field *field, struct ncref_block *message,
                            struct ncref_error *err);

#endif

/* The walk over a GRIB file's messages, which reads their headers and skips their values. */
#ifndef NCREF_SOURCES_GRIB_MESSAGES_H
#define NCREF_SOURCES_GRIB_MESSAGES_H

#include "plugins/grib/field.h"
#include "sources/scan/input.h"

#define NCREF_GRIB_MOST_FIELDS 2000000
#define NCREF_GRIB_MOST_SECTION_BYTES NCREF_MIB /* but for bitmaps and data */
#define NCREF_GRIB_MOST_GAP_BYTES NCREF_MIB     /* between two messages */

struct ncref_grib_found {
    struct ncref_grib_field header; /* has the sections up to the product's */
    struct ncref_range chunk;       /* the bytes that its values need */
    bool is_whole;                  /* they are a message, and not only a run of sections */
};

typedef int ncref_grib_visitor(void *context, const struct ncref_grib_found *field,
                               struct ncref_error *err);

/* Whether a file that starts so is GRIB, perhaps behind a bulletin's heading. */
bool ncref_grib_has_signature(const uint8_t *start, size_t size);
/* Whether a message starts anywhere in these bytes. */
bool ncref_grib_occurs_in(const uint8_t *bytes, size_t size);

/* Visits every field in the file's order, and leaves just the headers in the input's `seen`. */
int ncref_grib_walk(struct ncref_input *input, ncref_grib_visitor *visit, void *context,
                    struct ncref_error *err);

#endif

/* What the module grib.so exports. It alone links ecCodes. */
#ifndef NCREF_PLUGINS_MODULES_GRIB_H
#define NCREF_PLUGINS_MODULES_GRIB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum ncref_grib_part { NCREF_GRIB_VALUES, NCREF_GRIB_LATITUDES, NCREF_GRIB_LONGITUDES };

/* One of ecCodes' keys, and the member of the caller's struct that gets it. Text is cut to fit. A
 * key that the message lacks gives empty text, or NaN. */
struct ncref_grib_key {
    const char *name;
    enum {
        NCREF_GRIB_TEXT,
        NCREF_GRIB_NUMBER,
        NCREF_GRIB_POSITION
    } kind; /* the last two: double */
    size_t offset;
    size_t size;
};

#define NCREF_GRIB_KEY(name, kind, type, member)                                                   \
    {                                                                                              \
        name, NCREF_GRIB_##kind, offsetof(type, member), sizeof(((type *)0)->member)               \
    }

/* What to read from a message of one field. */
struct ncref_grib_query {
    const uint8_t *message;
    size_t size;

    const struct ncref_grib_key *keys;
    size_t key_count;
    void *answers;

    /* If `values` is set, it gets exactly `count` doubles, the missing ones as NaN. */
    enum ncref_grib_part part;
    double *values;
    size_t count;

    char failure[256];
};

/* False with a `failure`. Any thread may call it. */
typedef bool ncref_grib_reader(struct ncref_grib_query *query);

__attribute__((visibility("default"))) ncref_grib_reader ncref_grib_read;

/* Prints ecCodes' version and where it finds its definitions, as snprintf would. */
typedef void ncref_grib_describer(char *text, size_t size);

__attribute__((visibility("default"))) ncref_grib_describer ncref_grib_describe;

#endif

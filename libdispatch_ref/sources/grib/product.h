/* What a field is of, and where it lies in time, among the members and in the vertical. */
#ifndef NCREF_SOURCES_GRIB_PRODUCT_H
#define NCREF_SOURCES_GRIB_PRODUCT_H

#include "base/buf.h"
#include "base/map.h"
#include "model/dataset.h"
#include "plugins/grib/field.h"

#include <math.h>

#define NCREF_GRIB_MOST_PRODUCTS 100000
#define NCREF_GRIB_NOWHERE (-INFINITY) /* a place along an axis that a field does not have */

/* In the order of cfgrib's dimensions. All the variables of a file share the first three. */
enum ncref_grib_axis {
    NCREF_GRIB_MEMBER,
    NCREF_GRIB_TIME, /* in seconds since 1970 */
    NCREF_GRIB_STEP, /* in hours */
    NCREF_GRIB_LEVEL,
    NCREF_GRIB_DIRECTION,
    NCREF_GRIB_FREQUENCY,
    NCREF_GRIB_AXES
};

struct ncref_grib_point {
    double value;
    double bottom; /* of a layer, whose `value` is its top */
};

struct ncref_grib_place {
    struct ncref_grib_point along[NCREF_GRIB_AXES];
    double start; /* the step at which a statistic's interval starts, or else that of the field */
};

/* Numbers that tell apart the fields of one parameter. Each becomes an attribute. */
enum { NCREF_GRIB_TRAITS = 12 };
struct ncref_grib_trait {
    const char *key;
    const char *word; /* that comes before the number in a variable's name, or null */
};
extern const struct ncref_grib_trait ncref_grib_traits[NCREF_GRIB_TRAITS];

/* What ecCodes says of a field. A number that it lacks is NaN, and such a text is empty. */
struct ncref_grib_product {
    char name[48], short_name[48], long_name[200], standard_name[128], units[64];
    char level_type[48], step_type[24], data_type[8], quantile[16];
    char centre[16], institution[96];
    double edition, parameter, subcentre;
    double level, top, bottom, member, direction, frequency;
    double traits[NCREF_GRIB_TRAITS];
    /* The first words of its variable's id (model/grib_ids.h), and a checksum of the rest of what
     * the product's section says, apart from the place. */
    char words[320];
    uint32_t checksum;
    /* In a join, a source's variable has the attributes. Only the members that make ids and axes
     * are set then. */
    const struct ncref_attrs *attrs;
};

/* A file's distinct products. Starts zeroed. */
struct ncref_grib_products {
    struct ncref_map by_question; /* to struct ncref_grib_product */
    struct ncref_map templates;
    struct ncref_buf question;
};

/* Gives the entry of `by_question` whose value describes the field, and finds its place. */
int ncref_grib_products_find(struct ncref_grib_products *products,
                             const struct ncref_grib_field *field, struct ncref_map_entry *product,
                             struct ncref_grib_place *place, struct ncref_error *err);
void ncref_grib_products_reset(struct ncref_grib_products *products);

#endif

/* The bytes of a header that say where a field lies in time, among the members and in the vertical.
 * They are read without ecCodes, which only tells once for each template where they are. */
#ifndef NCREF_SOURCES_GRIB_PLACE_H
#define NCREF_SOURCES_GRIB_PLACE_H

#include "sources/grib/product.h"

/* Where those bytes are in a product's section of edition 2. */
struct ncref_grib_template;
/* An asker (answers.h), whose answer is the field's template. */
int ncref_grib_ask_template(const struct ncref_grib_field *field, struct ncref_buf *answer,
                            struct ncref_error *err);

/* Edition 1 has no template. */
int ncref_grib_place_read(const struct ncref_grib_field *field,
                          const struct ncref_grib_template *template,
                          const struct ncref_grib_product *product, struct ncref_grib_place *place,
                          struct ncref_error *err);

/* These clear what differs between the files of an archive and has no bearing on names, in a copy
 * of a section. */
void ncref_grib_blank_edition_1(uint8_t *section);
void ncref_grib_blank_run(uint8_t *identification);
void ncref_grib_blank_unnamed(uint8_t *section, const struct ncref_grib_template *template);
/* Then clears the rest of the place, and how the field was made. What stays says what it is of. */
void ncref_grib_blank_place(uint8_t *section, size_t size,
                            const struct ncref_grib_template *template);

/* The number that GRIB writes as a value and a decimal scale factor. */
double ncref_grib_scaled(double value, double factor);

#endif

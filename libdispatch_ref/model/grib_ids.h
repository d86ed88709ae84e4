/* Names for the variables of GRIB files, which have none of their own.
 *
 * Each such variable has an *id* in an attribute, which is the same in every file. Its first word
 * is the name that it would like, and the others say ever more closely what it is. A word that is
 * "-" says nothing, and what follows a '#' in a word is a checksum. */
#ifndef NCREF_MODEL_GRIB_IDS_H
#define NCREF_MODEL_GRIB_IDS_H

#include "model/dataset.h"

#define NCREF_GRIB_ID "GRIB_id"
/* The last words of a field's id. The very last starts as "#0a1b2c3d-2" does, with the edition. */
enum { NCREF_GRIB_ID_COPY = 6, NCREF_GRIB_ID_GRID, NCREF_GRIB_ID_CHECKSUM };
#define NCREF_GRIB_ID_CHECKSUM_SIZE 11

/* Variables without an id, which are named after the one that refers to them. */
#define NCREF_GRIB_BOUNDS "_bounds"
#define NCREF_GRIB_START "_start"

/* The codec of a variable that has an id and whose chunks are GRIB fields, or null. A copy in
 * another form keeps only the id. */
const struct ncref_item *ncref_grib_codec_of(const struct ncref_var *var);
/* Whether it has such a variable. */
bool ncref_dataset_is_grib(const struct ncref_dataset *dataset);

/* Gives each key of `ids` a name from malloc as its value. That is the first word, with those of
 * the others that tell it from another id, and with a number if it is still among `taken`. */
int ncref_grib_ids_name(struct ncref_map *ids, struct ncref_map *taken, struct ncref_error *err);

#endif

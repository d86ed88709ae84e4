/* Names for the variables of GRIB files, which have none of their own.
 *
 * Each such variable has an *id* in an attribute, which is the same in every file. Its first word
 * is the name that it would like, and the others say ever more closely what it is. A word that is
 * "-" says nothing, and what follows a '#' in a word is a checksum. */
#ifndef NCREF_MODEL_GRIB_IDS_H
#define NCREF_MODEL_GRIB_IDS_H

#include "model/dataset.h"

#define NCREF_GRIB_ID "GRIB_id"
/* The words of a field's id that tell its kind of level, and its levels. Those of a vertical
 * coordinate are its first two. */
enum { NCREF_GRIB_ID_LEVEL_TYPE = 3, NCREF_GRIB_ID_LEVELS = 7 };

/* Variables without an id, which are named after the one that refers to them. */
#define NCREF_GRIB_BOUNDS "_bounds"
#define NCREF_GRIB_START "_start"

/* Whether any of its variables has an id. */
bool ncref_dataset_is_grib(const struct ncref_dataset *dataset);

/* Gives each key of `ids` a name from malloc as its value. That is the first word, with those of
 * the others that tell it from another id, and with a number if it is still among `taken`. */
int ncref_grib_ids_name(struct ncref_map *ids, struct ncref_map *taken, struct ncref_error *err);

#endif

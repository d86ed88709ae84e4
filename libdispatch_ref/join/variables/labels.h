/* The coordinate of a new dimension that has labels. */
#ifndef NCREF_JOIN_VARIABLES_LABELS_H
#define NCREF_JOIN_VARIABLES_LABELS_H

#include "join/variables/catalog.h"

/* Adds it to a result whose other variables are defined. */
int ncref_labels_define(const struct ncref_map *labels, const struct ncref_catalog *catalog,
                        struct ncref_dataset *result, struct ncref_error *err);

/* Adds a name to a variable's attribute `coordinates`, unless it is there. */
int ncref_var_name_coordinate(struct ncref_var *var, const char *name, struct ncref_error *err);
/* Where `name` stands as a word in an attribute's text, or null. The text may be null. */
const char *ncref_find_word(const char *text, const char *name);

#endif

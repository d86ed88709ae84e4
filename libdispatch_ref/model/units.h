/* Spellings of units other than times. */
#ifndef NCREF_MODEL_UNITS_H
#define NCREF_MODEL_UNITS_H

#include <stdbool.h>

/* Whether both spell one unit, as "m/s" and "meter second-1" do. False where that is in doubt. */
bool ncref_units_are_synonyms(const char *a, const char *b);

#endif

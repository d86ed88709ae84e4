/* The way to ecCodes. It is large, so it lives in a module that the first query loads. */
#ifndef NCREF_PLUGINS_GRIB_LIBRARY_H
#define NCREF_PLUGINS_GRIB_LIBRARY_H

#include "base/error.h"
#include "plugins/modules/grib.h"

int ncref_grib_ask(struct ncref_grib_query *query, struct ncref_error *err);

/* Prints what decides ecCodes' answers, which is empty text without it. */
void ncref_grib_describe_library(char *text, size_t size);

#endif

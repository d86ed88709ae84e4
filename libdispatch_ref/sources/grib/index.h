/* The index that may lie beside a remote GRIB file: NOAA's .idx, or ECMWF's .index. It only tells
 * which bytes to fetch together. The messages themselves say where each ends, so an index that is
 * stale, damaged or absent costs time and changes nothing else. */
#ifndef NCREF_SOURCES_GRIB_INDEX_H
#define NCREF_SOURCES_GRIB_INDEX_H

#include "base/map.h"
#include "io/slice.h"
#include "sources/scan/input.h"

#define NCREF_GRIB_MOST_INDEX_BYTES (64 * NCREF_MIB)

/* Adds a range of one byte at each place in the file where a message is said to start or end, and
 * sorts them. A line that makes no sense ends the index. */
int ncref_grib_index_parse(struct ncref_slice text, uint64_t file_bytes, struct ncref_ranges *marks,
                           struct ncref_error *err);

/* The same for the indexes that the input has, if any. */
int ncref_grib_index_fetch(const struct ncref_input *input, struct ncref_ranges *marks,
                           struct ncref_error *err);

/* Whether a file that starts so is an index. */
bool ncref_grib_index_has_signature(struct ncref_slice start);
/* Whether a location is named as the index of another one, which is a key of `files`. */
bool ncref_grib_index_is_beside(const char *location, const struct ncref_map *files);

#endif

/* The file that says which copy is at work in a destination.
 *
 * From before the first chunk until after the root's metadata, it holds the survey's digests. Old
 * objects are gone before it gets them, and objects appear whole, so all that lie beside a matching
 * marker belong to this copy. It also names the groups and arrays, whose own metadata is missing
 * meanwhile. */
#ifndef NCREF_COPY_DESTINATION_MARKER_H
#define NCREF_COPY_DESTINATION_MARKER_H

#include "copy/destination/keys.h"
#include "copy/destination/survey.h"

/* *marker is null if there is none, or none that makes sense. The caller frees it. */
int ncref_marker_read(const char *destination, struct ncref_item **marker, struct ncref_error *err);

/* Why this copy cannot go on from the marker, to follow "an unfinished copy"; null if it can. */
const char *ncref_marker_obstacle(const struct ncref_item *marker,
                                  const struct ncref_survey *survey);

/* An object that tells for each path whether it is an array, or null. */
const struct ncref_item *ncref_marker_nodes(const struct ncref_item *marker);

/* Without a survey the marker is void. */
int ncref_marker_write(const char *destination, const struct ncref_copy_plan *plan,
                       const struct ncref_survey *survey, struct ncref_error *err);
/* Writes a void marker, from which no copy can go on. */
int ncref_marker_write_void(const char *destination, const struct ncref_item *nodes,
                            struct ncref_error *err);

#endif

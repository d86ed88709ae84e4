/* The file that says which copy is at work in a destination.
 *
 * From before the first chunk until after the root's metadata, it holds the copy's digests. Old
 * objects are gone before it gets them, and objects appear whole, so all that lie beside a matching
 * marker belong to this copy. It also names the groups and arrays, whose own metadata is missing
 * meanwhile. A marker without digests is void: no copy can resume from it. */
#ifndef NCREF_WRITE_DESTINATION_MARKER_H
#define NCREF_WRITE_DESTINATION_MARKER_H

#include "base/json_tree.h"
#include "write/output/keys.h"

struct ncref_sha256 {
    char hex[65];
};

/* Two runs with the same digests write the same objects. */
struct ncref_digests {
    struct ncref_sha256 plan;
    struct ncref_sha256 source;
};

/* *marker is null if there is none, or none that makes sense. The caller frees it. */
int ncref_marker_read(struct ncref_folder folder, struct ncref_item **marker,
                      struct ncref_error *err);

/* Why a copy cannot resume from the marker, to follow "an unfinished copy"; null if it can. */
const char *ncref_marker_mismatch(const struct ncref_item *marker,
                                  const struct ncref_digests *digests);

/* An object that tells for each path whether it is an array, or null. */
const struct ncref_item *ncref_marker_nodes(const struct ncref_item *marker);

/* Takes over `nodes`, which is such an object, or null if memory ran out. `digests` may be null. */
int ncref_marker_write(struct ncref_folder folder, struct ncref_item *nodes,
                       const struct ncref_digests *digests, struct ncref_error *err);

#endif

/* What the files of destination/ call of each other. */
#ifndef NCREF_WRITE_DESTINATION_STEPS_H
#define NCREF_WRITE_DESTINATION_STEPS_H

#include "base/json_tree.h"
#include "io/write.h"
#include "write/destination/destination.h"

#define NCREF_CHECKPOINT_PREFIX NCREF_COPY_MARKER "-"

/* marker.c */

/* Why the copy cannot resume from a marker, to follow "an unfinished copy"; null if it can. */
const char *ncref_marker_mismatch(const struct ncref_item *marker,
                                  const struct ncref_copy_state *state);
/* An object that tells for each path whether it is an array, or null. */
const struct ncref_item *ncref_marker_nodes(const struct ncref_item *marker);
/* Whether it is that of a store that grows, whose chunks may lie in arrays that it does not name.
 */
bool ncref_marker_grows(const struct ncref_item *marker);
/* Takes over `nodes`, which is such an object, or null if memory ran out. No copy can resume from
 * this marker. */
int ncref_marker_write(struct ncref_folder folder, struct ncref_item *nodes, bool grows,
                       struct ncref_error *err);
/* An object as that of ncref_marker_nodes, or null without memory. */
struct ncref_item *ncref_marker_new_nodes(const struct ncref_output *output);
/* Writes the marker with the output's groups and arrays, unless it has them already. */
int ncref_marker_update(struct ncref_destination *destination, struct ncref_error *err);

/* inventory.c */

/* The groups and arrays of the store in a folder. Starts zeroed. */
struct ncref_inventory {
    struct ncref_folder folder;
    struct ncref_map documents;
    struct ncref_map nodes; /* by path */
    /* The rest is what the documents say. Each map is a set of paths. */
    struct ncref_map roots;     /* the groups that call themselves the root of a store */
    struct ncref_map annotated; /* the groups whose NCZarr annotation lists their members */
    struct ncref_map in_annotation;
    struct ncref_map in_consolidated; /* in that of the root */
    bool is_consolidated;
    bool grows; /* by its marker */
};

/* Takes in the .zgroup, .zarray, .zattrs, .zmetadata or zarr.json at `key`. `document` is null if
 * it is damaged. False without memory. */
bool ncref_inventory_add(struct ncref_inventory *inventory, const char *key,
                         const struct ncref_item *document);
/* Takes in a whole folder, and fails for the first file or store that is no part of its store.
 * `marker` is the folder's, or null. The caller resets the inventory, also after a failure. */
int ncref_inventory_take(struct ncref_inventory *inventory, struct ncref_folder folder,
                         const struct ncref_item *marker, const struct ncref_output *replacement,
                         struct ncref_error *err);
void ncref_inventory_reset(struct ncref_inventory *inventory);
/* Whether the store accounts for the key. Markers, locks and staging folders are no part of it. */
bool ncref_inventory_has(const void *inventory, const char *key);
/* Deletes the keys of `documents` from the root down, so that whatever still opens meanwhile is
 * complete. Attributes alone open nothing, and stay. */
int ncref_documents_delete(const struct ncref_map *documents, struct ncref_folder folder,
                           struct ncref_error *err);
/* Deletes what the inventory accounts for from `folder`, which is where the store lies now. */
int ncref_inventory_delete(const struct ncref_inventory *inventory, struct ncref_folder folder,
                           struct ncref_error *err);

/* resume.c */

/* Marks the objects that are in place as written, and deletes what may be partial. */
int ncref_resume(const struct ncref_destination *destination, struct ncref_error *err);
/* Aborts a bucket's unfinished uploads. */
void ncref_abort_uploads(const struct ncref_destination *destination, ncref_key_filter *is_own,
                         const void *context);

/* staging.c */

/* Whether a staging folder exists. One outside the destination must belong to this user. */
bool ncref_staging_has(const struct ncref_destination *destination, enum ncref_place place);
/* Finds the staging folder or makes it, and sets `state.place`. */
int ncref_staging_open(struct ncref_destination *destination, struct ncref_error *err);
/* Moves the entries of NCREF_MOVING to their final place. */
int ncref_staging_move_up(const struct ncref_destination *destination, struct ncref_error *err);
/* Puts a staged store in the old one's place, and deletes the folders that earlier copies left. */
int ncref_staging_finish(struct ncref_destination *destination, struct ncref_error *err);

#endif

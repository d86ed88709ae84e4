/* How a set's records name the files and the stores that it was made from. */
#ifndef NCREF_JOIN_PROVENANCE_IDS_H
#define NCREF_JOIN_PROVENANCE_IDS_H

#include "io/slice.h"
#include "model/dataset.h"

/* A file's id is a hash of its fingerprint, which stays the same when its target is remapped. A
 * store has no fingerprint of its own, so its id is "@" and a hash of its location. */
struct ncref_file_id {
    char text[18];
};
struct ncref_file_id ncref_file_id_of(const char *fingerprint);
/* The id of a store in the folder above `path`, which is the location's path or a start of it.
 * `path` becomes that folder. */
struct ncref_file_id ncref_folder_id(const char *location, struct ncref_slice *path);
/* A hash that leaves out passwords and signatures. */
struct ncref_file_id ncref_location_hash(const char *location);
/* Of the one file or store that a data set is, or was made from. Empty if there is no such one. */
struct ncref_file_id ncref_source_id(const struct ncref_dataset *dataset);

static inline bool ncref_id_is_store(const char *id)
{
    return id && *id == '@';
}

#endif

/* Writing any store as a reference set. */
#ifndef NCREF_REFS_SET_WRITER_H
#define NCREF_REFS_SET_WRITER_H

#include "io/remap.h"
#include "refs/store.h"

/* How targets are written. Zeroed, they are absolute. They never hold passwords or signatures. */
struct ncref_set_options {
    bool relative;            /* local targets are relative to the folder that holds the set */
    struct ncref_remap remap; /* for the locations of targets */
};

/* The text that the set at `set_path`, an absolute path, holds for a location. The caller frees it.
 * Null without memory. */
char *ncref_set_target(const char *set_path, const struct ncref_set_options *options,
                       const char *location);

/* The absolute path for a set's name as the user typed it. Fails unless a set can be written there,
 * where nothing but a set may be now. The caller frees it. */
int ncref_set_output_path(const char *name, char **path, struct ncref_error *err);

/* Writes the set to such a path, whole or not at all, in the form that its suffix picks. */
int ncref_set_write(const struct ncref_store *store, const char *path,
                    const struct ncref_set_options *options, struct ncref_error *err);

#endif

/* Writes a Zarr store from a program's puts, as nc_create needs it (docs/reference/writing.md). The
 * store is the one that a copy would write from the netCDF-4 file.
 *
 * One thread at a time calls a writer. In a forked child every call fails, except that closing and
 * aborting do nothing: the store stays the parent's. */
#ifndef NCREF_WRITE_CREATE_H
#define NCREF_WRITE_CREATE_H

#include "base/observer.h"
#include "model/dataset.h"

struct ncref_create;

/* Locks `destination`, a path or URL as a user types it. A store that is there is NC_EEXIST unless
 * the call `clobbers`. `observer` is borrowed, and may be null.
 *
 * `dataset` is borrowed too, and has its root group. Between calls the caller may add groups,
 * dimensions and variables, change attributes and names, and lengthen unlimited dimensions. It
 * keeps the groups' maps and paths true. A variable's `shape` and segments are not looked at. */
int ncref_create_open(const char *destination, bool clobbers, const struct ncref_settings *settings,
                      const struct ncref_dataset *dataset, const struct ncref_observer *observer,
                      struct ncref_create **create, struct ncref_error *err);

/* Whether this process is a forked child of the one that opened the writer. */
bool ncref_create_is_inherited(const struct ncref_create *create);

/* Tells how netCDF-4 would store the variable: in chunks of these lengths, or in one run if `chunk`
 * is null, as it is without this call. `has_filters` is true for deflate, shuffle and the like.
 * The variable's first put fixes this and its fill value. Later calls then change nothing. */
int ncref_create_set_storage(struct ncref_create *create, const struct ncref_var *var,
                             const uint64_t *chunk, bool has_filters, struct ncref_error *err);

/* Both take a box that lies within the dimensions' lengths, so a put lengthens those first. Its
 * values are in C order and of the variable's own type. A put copies them, and takes a null string
 * for an empty one. A get's strings are the caller's to free.
 *
 * After a failure to write, which may be that of an earlier put, every later call fails too. */
int ncref_create_put(struct ncref_create *create, const struct ncref_var *var, const size_t *start,
                     const size_t *count, const void *values, struct ncref_error *err);
int ncref_create_get(struct ncref_create *create, const struct ncref_var *var, const size_t *start,
                     const size_t *count, void *values, struct ncref_error *err);

/* Returns once readers can open all that has been defined and put. */
int ncref_create_sync(struct ncref_create *create, struct ncref_error *err);

/* Syncs, unlocks and frees the writer, also after a failure. It works in an atexit handler that was
 * registered after ncref_create_open returned, and so runs before those of the TLS library. */
int ncref_create_close(struct ncref_create *create, struct ncref_error *err);
/* Frees the writer, which may be null. A store that was never synced is deleted. Any other is left
 * as a killed program would leave it. */
void ncref_create_abort(struct ncref_create *create);

#endif

/* Writing and deleting local files and objects on S3 and GCS.
 *
 * An object appears whole or not at all, and replaces any that was there. A local file is written
 * under a temporary name and renamed, and its folders are made. An upload carries a checksum that
 * the server enforces, and has the retries of reads. Messages name the location. */
#ifndef NCREF_IO_WRITE_H
#define NCREF_IO_WRITE_H

#include "base/pool.h"
#include "base/settings.h"

#include <stdbool.h>
#include <stdint.h>

/* Fails, saying why, for a scheme that ncref only reads. */
int ncref_io_check_writable(const char *location, struct ncref_error *err);

/* Whether a listed name is a temporary one, as a killed process leaves them. */
bool ncref_name_is_temporary(const char *name);

enum ncref_write_flag {
    NCREF_WRITE_DURABLE = 1,     /* a local file reaches the disk before it gets its name */
    NCREF_WRITE_KEEP_ACCESS = 2, /* a local file has the group and mode of the one it replaces */
    NCREF_WRITE_IN_PLACE = 4,    /* a local file whose text never changes needs no temporary name */
    NCREF_WRITE_OWNED = 8,       /* ncref_drafts_sweep can remove what a killed process left */
};

/* A whole object, of at most 5 GiB in a bucket. The caller zeroes it, fills the first part and
 * keeps it, and all that it points to, alive until `done` is called. */
struct ncref_put {
    const char *location;
    const void *bytes;
    size_t size;
    unsigned flags;
    /* Called once, on a network thread or the pool, never from inside an io call. It must not
     * block. It may free the put or submit others. */
    void (*done)(struct ncref_put *put);
    void *context;

    struct ncref_error error; /* its code is NC_NOERR if the object is there */

    /* io/'s own. */
    const struct ncref_settings *settings;
    struct ncref_job job;
};

/* Does not block. Part of the work is the pool's, so wait with ncref_pool_help_until. */
void ncref_put_submit(const struct ncref_settings *settings, struct ncref_put *put);
/* The same, but blocks until it has ended. */
int ncref_io_put(const struct ncref_settings *settings, const char *location, const void *bytes,
                 size_t size, unsigned flags, struct ncref_error *err);

/* Writes an object of any size front to back. In a bucket, parts go up in parallel while more is
 * appended. One thread uses it at a time, and its calls may block, helping the pool. */
struct ncref_writer;

struct ncref_writer_options {
    uint64_t expected_bytes; /* an estimate from above, or 0; it sets the size of parts */
    size_t memory_bytes;     /* for parts in flight; 0 for 64 MiB. Two parts are always allowed. */
    unsigned flags;
};

/* `options` may be null. */
int ncref_writer_open(const struct ncref_settings *settings, const char *location,
                      const struct ncref_writer_options *options, struct ncref_writer **writer,
                      struct ncref_error *err);
/* Does not keep `bytes`. After a failure, only ncref_writer_abort is left to call. */
int ncref_writer_append(struct ncref_writer *writer, const void *bytes, size_t size,
                        struct ncref_error *err);
/* Makes the object appear, or leaves nothing behind. Frees the writer either way. */
int ncref_writer_commit(struct ncref_writer *writer, struct ncref_error *err);
/* Discards what was written and frees the writer, which may be null. */
void ncref_writer_abort(struct ncref_writer *writer);

/* Deletes `keys` inside `folder`, in no set order, and blocks until they are gone. A key that is
 * not there is no error. Local folders below `folder` go too once they are empty. */
int ncref_io_delete(const struct ncref_settings *settings, const char *folder,
                    const char *const *keys, size_t count, struct ncref_error *err);

/* Which version of an object on S3 or GCS is there. It is empty if there is none. */
struct ncref_object_version {
    char text[128];
};
int ncref_bucket_read_version(const struct ncref_settings *settings, const char *location,
                              struct ncref_object_version *version, struct ncref_error *err);
/* As ncref_io_put, but fails unless the object is still at that version, and also where the server
 * cannot be relied on to check that. */
int ncref_bucket_replace(const struct ncref_settings *settings, const char *location,
                         const void *bytes, size_t size, const struct ncref_object_version *version,
                         struct ncref_error *err);

typedef bool ncref_key_filter(const void *context, const char *key);

/* Aborts the unfinished uploads inside `folder`, on S3 or GCS, whose keys there pass `is_own`. A
 * killed process leaves them, no listing shows them, and their parts are paid for. */
int ncref_bucket_abort_uploads(const struct ncref_settings *settings, const char *folder,
                               ncref_key_filter *is_own, const void *context,
                               struct ncref_error *err);

#endif

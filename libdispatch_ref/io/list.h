/* Listing a local folder or a prefix in a bucket. */
#ifndef NCREF_IO_LIST_H
#define NCREF_IO_LIST_H

#include "base/settings.h"

#include <stdbool.h>
#include <stdint.h>

enum ncref_depth {
    NCREF_CHILDREN,    /* the files and folders directly inside */
    NCREF_DESCENDANTS, /* the files at any depth; a link to a folder counts as a file */
};

struct ncref_folder_entry {
    const char *name; /* relative to the folder, as ncref_location_join takes it */
    uint64_t size;
    bool is_folder;
    int64_t modified_ns; /* since 1970; 0 in a bucket */
    const char *etag;    /* "" unless a bucket gives one */
};

/* A visitor returns this to end the listing without an error. */
#define NCREF_STOP_LISTING (-1000)

/* Runs on the caller's thread, in no set order. Any status but NC_NOERR ends the listing. */
typedef int ncref_folder_visitor(void *context, const struct ncref_folder_entry *entry,
                                 struct ncref_error *err);

/* False for http and https, which have no way to list. */
bool ncref_io_can_list(const char *folder);

/* Blocks, with the retries of reads. A folder that does not exist is empty. A bucket is asked only
 * for the names that begin with `start`, but the visitor may be given others too. */
int ncref_io_list(const struct ncref_settings *settings, const char *folder, const char *start,
                  enum ncref_depth depth, ncref_folder_visitor *visit, void *context,
                  struct ncref_error *err);

#endif

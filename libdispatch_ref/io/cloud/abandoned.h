/* Multipart uploads that a killed process left in a bucket. No listing of objects shows their
 * parts, which are paid for until they are aborted. */
#ifndef NCREF_IO_CLOUD_ABANDONED_H
#define NCREF_IO_CLOUD_ABANDONED_H

#include "base/settings.h"

#include <stdbool.h>

typedef bool ncref_key_filter(const void *context, const char *key);

/* Aborts the unfinished uploads inside `folder`, on S3 or GCS, whose keys there pass `is_own`. */
int ncref_bucket_abort_uploads(const struct ncref_settings *settings, const char *folder,
                               ncref_key_filter *is_own, const void *context,
                               struct ncref_error *err);

#endif

/* Operations on a bucket, behind io/list.h and io/write.h. */
#ifndef NCREF_IO_CLOUD_BUCKET_H
#define NCREF_IO_CLOUD_BUCKET_H

#include "io/list.h"
#include "io/url.h"

/* Splits a folder's location into the bucket's own and the start of its keys: "" or "a/b/". */
void ncref_bucket_split(const char *folder, struct ncref_buf *bucket, struct ncref_buf *prefix);

int ncref_bucket_list(const struct ncref_settings *settings, const char *folder,
                      enum ncref_depth depth, ncref_folder_visitor *visit, void *context,
                      struct ncref_error *err);
/* The same for unfinished uploads, each with its id as the `etag`. With `omits_prefix`, the server
 * is asked for all of the bucket's, and those outside `folder` are dropped here. */
int ncref_bucket_list_uploads(const struct ncref_settings *settings, const char *folder,
                              bool omits_prefix, ncref_folder_visitor *visit, void *context,
                              struct ncref_error *err);
int ncref_bucket_delete(const struct ncref_settings *settings, const char *folder,
                        const char *const *keys, size_t count, struct ncref_error *err);

#endif

/* Operations on a bucket, behind io/list.h and io/write.h. */
#ifndef NCREF_IO_CLOUD_BUCKET_H
#define NCREF_IO_CLOUD_BUCKET_H

#include "io/cloud/services.h"
#include "io/list.h"
#include "io/write.h"

/* Splits a folder's location into the bucket's own and the start of its keys: "" or "a/b/". */
void ncref_bucket_split(const char *folder, struct ncref_buf *bucket, struct ncref_buf *prefix);

int ncref_bucket_list(const struct ncref_settings *settings, const char *folder, const char *start,
                      enum ncref_depth depth, ncref_folder_visitor *visit, void *context,
                      struct ncref_error *err);
/* The same for unfinished uploads, each with its id as the `etag`. With `omits_prefix`, the server
 * is asked for all of the bucket's, and those outside `folder` are dropped here. */
int ncref_bucket_list_uploads(const struct ncref_settings *settings, const char *folder,
                              bool omits_prefix, ncref_folder_visitor *visit, void *context,
                              struct ncref_error *err);
int ncref_bucket_delete(const struct ncref_settings *settings, const char *folder,
                        const char *const *keys, size_t count, struct ncref_error *err);

/* Uploads carry a checksum that the server enforces. CRC-32C costs a tenth of MD5, but older S3
 * servers ignore or refuse it. One that does not confirm it gets the upload again, and all later
 * ones, with Content-MD5. */
enum ncref_checksum { NCREF_CHECKSUM_MD5, NCREF_CHECKSUM_S3_CRC, NCREF_CHECKSUM_GCS_CRC };

enum ncref_checksum ncref_checksum_for(const char *location, bool is_multipart);
/* Computes the checksum of the exchange's body, and makes it its header. */
int ncref_checksum_add(struct ncref_exchange *exchange, enum ncref_checksum kind,
                       struct ncref_error *err);
/* Whether an exchange offered S3's CRC, and has to be repeated without it. Remembers that. */
bool ncref_crc_was_declined(const struct ncref_exchange *exchange);

/* As ncref_put_submit and ncref_io_put, for an object in a bucket. */
void ncref_upload_submit(struct ncref_put *put);
int ncref_upload_run(const struct ncref_settings *settings, const char *location, const void *bytes,
                     size_t size, struct ncref_error *err);

/* An object that goes up in parts as it is written, or whole if it fits in one. `location` is
 * borrowed. Null without memory. */
struct ncref_multipart *ncref_multipart_new(const struct ncref_settings *settings,
                                            const char *location,
                                            const struct ncref_writer_options *options);
int ncref_multipart_append(struct ncref_multipart *upload, const void *bytes, size_t size,
                           struct ncref_error *err);
int ncref_multipart_commit(struct ncref_multipart *upload, struct ncref_error *err);
/* Waits for parts in flight, and aborts an upload that was not committed. */
void ncref_multipart_free(struct ncref_multipart *upload);

#endif

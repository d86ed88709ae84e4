/* An object that goes up in parts as it is written. One that fits in a part is a plain put. */
#ifndef NCREF_IO_CLOUD_MULTIPART_H
#define NCREF_IO_CLOUD_MULTIPART_H

#include "io/cloud/upload.h"

struct ncref_multipart {
    const char *location; /* borrowed */
    const struct ncref_settings *settings;
    struct ncref_writer_options options;
    enum ncref_integrity integrity;
    struct ncref_buf id_query; /* "uploadId=...", while there is an upload to complete or abort */
    struct ncref_block filling;
    size_t part_bytes;
    unsigned part_count;
    uint64_t total_bytes;             /* in the parts that were sent */
    struct ncref_upload_part *oldest; /* of the parts not yet in the manifest */
    struct ncref_upload_part *newest;
    size_t sent_bytes;         /* their memory */
    struct ncref_buf manifest; /* the body that completes the upload */
    struct {
        size_t size;
        uint32_t crc;
    } last_bytes; /* which tell this object from an older one */
};

void ncref_multipart_init(const struct ncref_settings *settings, struct ncref_multipart *multipart,
                          const char *location, const struct ncref_writer_options *options);
int ncref_multipart_append(struct ncref_multipart *multipart, const void *bytes, size_t size,
                           struct ncref_error *err);
int ncref_multipart_commit(struct ncref_multipart *multipart, struct ncref_error *err);
/* Waits for parts in flight, and aborts an upload that was not committed. */
void ncref_multipart_reset(struct ncref_multipart *multipart);

#endif

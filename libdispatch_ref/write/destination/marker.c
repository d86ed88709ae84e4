#include "write/destination/marker.h"

#include "io/write.h"

#include <string.h>

/* The first version had no number, and its copies checked neither chunks nor each other. */
#define VERSION 2

int ncref_marker_read(struct ncref_folder folder, struct ncref_item **marker,
                      struct ncref_error *err)
{
    struct ncref_request reply;
    *marker = NULL;
    int status = ncref_key_get(folder, NCREF_COPY_MARKER, &reply, err);
    if (status == NC_NOERR)
        status = ncref_reply_parse(&reply, marker, err);
    ncref_block_reset(&reply.body);
    return status;
}

static bool has_digest(const struct ncref_item *marker, const char *name,
                       const struct ncref_sha256 *digest)
{
    const char *text = ncref_json_member_text(marker, name);
    return text && strcmp(text, digest->hex) == 0;
}

const char *ncref_marker_mismatch(const struct ncref_item *marker,
                                  const struct ncref_digests *digests)
{
    if (!ncref_json_member(marker, "plan"))
        return "that was stopped while it deleted an old store, or whose source changed, or that "
               "met another copy";
    int64_t version = 0;
    if (!ncref_json_to_int64(ncref_json_member(marker, "version"), &version) || version != VERSION)
        return "by another version of ncref, which alone can finish it";
    if (!has_digest(marker, "plan", &digests->plan))
        return "with other options, or of a source with other metadata";
    if (!has_digest(marker, "source", &digests->source))
        return "of another source, or of one that has changed since";
    return NULL;
}

const struct ncref_item *ncref_marker_nodes(const struct ncref_item *marker)
{
    const struct ncref_item *nodes = ncref_json_member(marker, "nodes");
    return ncref_json_is_object(nodes) ? nodes : NULL;
}

int ncref_marker_write(struct ncref_folder folder, struct ncref_item *nodes,
                       const struct ncref_digests *digests, struct ncref_error *err)
{
    struct ncref_item *marker = ncref_json_pair("nodes", nodes);
    if (digests) {
        marker = ncref_json_with(marker, "version", ncref_json_new_int64(VERSION));
        marker = ncref_json_with(marker, "source", ncref_json_new_string(digests->source.hex));
        marker = ncref_json_with(marker, "plan", ncref_json_new_string(digests->plan.hex));
    }
    struct ncref_buf text = {.failed = !marker};
    if (marker)
        ncref_json_print(marker, &text);
    ncref_buf_puts(&text, "\n");
    int status =
        text.failed ? NCREF_FAIL_MEMORY(err)
                    : ncref_key_put(folder, NCREF_COPY_MARKER, text.data, NCREF_WRITE_DURABLE, err);
    ncref_buf_reset(&text);
    ncref_json_free(marker);
    return status;
}

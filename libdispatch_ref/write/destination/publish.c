#include "write/destination/publish.h"

#include "base/json_tree.h"
#include "io/location.h"
#include "write/destination/checkpoint.h"
#include "write/output/uploads.h"

#include <stdlib.h>

#define MOST_BYTES_IN_FLIGHT (8 * NCREF_MIB)

struct publisher {
    const struct ncref_output *output;
    struct ncref_uploads uploads;
    struct ncref_failure failure;
    struct ncref_buf key;
    struct ncref_buf text;
    struct ncref_buf consolidated; /* members of a JSON object */
    struct ncref_error *err;
};

static const char *set_key(struct publisher *publisher, const char *path, const char *leaf)
{
    ncref_buf_truncate(&publisher->key, 0);
    ncref_buf_printf(&publisher->key, "%s%s%s", path, *path && *leaf ? "/" : "", leaf);
    return publisher->key.failed ? "" : publisher->key.data;
}

static const char *metadata_leaf(const struct publisher *publisher,
                                 const struct ncref_documents *documents)
{
    if (publisher->output->zarr_format == 3)
        return "zarr.json";
    return ncref_json_member(documents->metadata, "shape") ? ".zarray" : ".zgroup";
}

/* Leaves the object open, because the root's has one more member. */
static void print_v3_start(const struct ncref_documents *documents, bool is_strict,
                           struct ncref_buf *out)
{
    ncref_json_print(documents->metadata, out);
    if (!out->failed)
        ncref_buf_truncate(out, out->size - 1);
    ncref_buf_puts(out, ",\"attributes\":");
    (is_strict ? ncref_json_print_strict : ncref_json_print)(documents->attributes, out);
}

static void start_member(struct publisher *publisher, const char *path, const char *leaf)
{
    const char *key = set_key(publisher, path, leaf);
    ncref_buf_puts(&publisher->consolidated, publisher->consolidated.size > 0 ? "," : "");
    ncref_json_quote(key, strlen(key), &publisher->consolidated);
    ncref_buf_puts(&publisher->consolidated, ":");
}

static void consolidate(struct publisher *publisher, const struct ncref_documents *documents)
{
    struct ncref_buf *out = &publisher->consolidated;
    if (publisher->output->zarr_format == 2) {
        start_member(publisher, documents->path, metadata_leaf(publisher, documents));
        ncref_json_print(documents->metadata, out);
        start_member(publisher, documents->path, ".zattrs");
        ncref_json_print(documents->attributes, out);
    } else if (*documents->path) {
        start_member(publisher, documents->path, "");
        print_v3_start(documents, false, out);
        ncref_buf_puts(out, "}");
    }
}

/* Sends and empties the text. */
static int send_text(struct publisher *publisher, const char *path, const char *leaf)
{
    struct ncref_buf *text = &publisher->text;
    const char *key = set_key(publisher, path, leaf);
    ncref_buf_puts(text, "\n");
    if (text->failed || publisher->key.failed || publisher->consolidated.failed)
        return NCREF_FAIL_MEMORY(publisher->err);
    struct ncref_block bytes = {0};
    NCREF_TRY(ncref_block_resize(&bytes, text->size, publisher->err));
    memcpy(bytes.data, text->data, text->size);
    ncref_buf_truncate(text, 0);
    char *location = NULL;
    int status = ncref_location_join(publisher->uploads.folder, key, &location, publisher->err);
    if (status == NC_NOERR)
        status = ncref_uploads_add(&publisher->uploads, location, &bytes, publisher->err);
    ncref_block_reset(&bytes);
    return status;
}

static int send_attributes(struct publisher *publisher, const struct ncref_documents *documents)
{
    ncref_json_print(documents->attributes, &publisher->text);
    return send_text(publisher, documents->path, ".zattrs");
}

static int send_metadata(struct publisher *publisher, const struct ncref_documents *documents)
{
    struct ncref_buf *text = &publisher->text;
    if (publisher->output->zarr_format == 2) {
        ncref_json_print(documents->metadata, text);
    } else {
        /* tensorstore reads an array's own document and refuses a bare NaN. xarray needs one, and
         * finds it in the consolidated metadata. */
        bool is_array = ncref_json_member(documents->metadata, "shape") != NULL;
        print_v3_start(documents, is_array, text);
        if (!is_array && !*documents->path) {
            ncref_buf_puts(text, ",\"consolidated_metadata\":{\"kind\":\"inline\","
                                 "\"must_understand\":false,\"metadata\":{");
            ncref_buf_append(text, publisher->consolidated.data, publisher->consolidated.size);
            ncref_buf_puts(text, "}}");
        }
        ncref_buf_puts(text, "}");
    }
    return send_text(publisher, documents->path, metadata_leaf(publisher, documents));
}

static int send_v2_consolidated(struct publisher *publisher)
{
    ncref_buf_puts(&publisher->text, "{\"zarr_consolidated_format\":1,\"metadata\":{");
    ncref_buf_append(&publisher->text, publisher->consolidated.data, publisher->consolidated.size);
    ncref_buf_puts(&publisher->text, "}}");
    return send_text(publisher, "", ".zmetadata");
}

static int wait_for_uploads(struct publisher *publisher)
{
    ncref_uploads_drain(&publisher->uploads);
    return ncref_failure_status(&publisher->failure, publisher->err);
}

/* The groups, and then the arrays; the root is the first. Null after the last. */
static const struct ncref_documents *node_at(const struct ncref_output *output, size_t i)
{
    if (i < output->groups.count)
        return output->groups.entries[i].value;
    i -= output->groups.count;
    return i < output->arrays.count ? &ncref_output_array_at(output, i)->documents : NULL;
}

static int send_all(struct publisher *publisher, int (*confirm)(void *, struct ncref_error *),
                    void *context)
{
    const struct ncref_output *output = publisher->output;
    const struct ncref_documents *node;
    size_t deepest = 0;
    for (size_t i = 0; (node = node_at(output, i)); i++) {
        deepest = ncref_max(deepest, ncref_key_depth(node->path));
        consolidate(publisher, node);
        if (output->zarr_format == 2)
            NCREF_TRY(send_attributes(publisher, node));
    }
    NCREF_TRY(confirm(context, publisher->err));
    NCREF_TRY(wait_for_uploads(publisher));
    for (size_t depth = deepest; depth > 0; depth--) {
        for (size_t i = 0; (node = node_at(output, i)); i++)
            if (ncref_key_depth(node->path) == depth)
                NCREF_TRY(send_metadata(publisher, node));
        NCREF_TRY(wait_for_uploads(publisher));
    }
    NCREF_TRY(ncref_checkpoint_flush(publisher->uploads.folder, publisher->err));
    /* Each of the root's two documents opens a complete store without the other. */
    if (output->zarr_format == 2 && output->groups.count > 0)
        NCREF_TRY(send_v2_consolidated(publisher));
    NCREF_TRY(send_metadata(publisher, node_at(output, 0)));
    NCREF_TRY(wait_for_uploads(publisher));
    return ncref_checkpoint_flush(publisher->uploads.folder, publisher->err);
}

int ncref_publish(const struct ncref_settings *settings, const struct ncref_output *output,
                  const char *folder, int (*confirm)(void *context, struct ncref_error *err),
                  void *context, struct ncref_error *err)
{
    NCREF_TRY(ncref_output_record_written(output, err));
    struct publisher publisher = {.output = output, .err = err};
    ncref_uploads_init(&publisher.uploads, settings, folder, MOST_BYTES_IN_FLIGHT,
                       &publisher.failure);
    int status = send_all(&publisher, confirm, context);
    ncref_uploads_drain(&publisher.uploads);
    ncref_buf_reset(&publisher.key);
    ncref_buf_reset(&publisher.text);
    ncref_buf_reset(&publisher.consolidated);
    return status;
}

#include "copy/write/publish.h"

#include "copy/destination/checkpoint.h"
#include "copy/destination/keys.h"
#include "copy/write/uploads.h"

#include <stdlib.h>

#define MOST_BYTES_IN_FLIGHT (8 * NCREF_MIB)

struct publisher {
    const struct ncref_copy_plan *plan;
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
    if (publisher->plan->zarr_format == 3)
        return "zarr.json";
    return ncref_json_member(documents->metadata, "shape") ? ".zarray" : ".zgroup";
}

/* Leaves the object open, for the root's sake. */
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
    if (publisher->plan->zarr_format == 2) {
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
    return ncref_uploads_add(&publisher->uploads, key, &bytes, publisher->err);
}

static int send_attributes(struct publisher *publisher, const struct ncref_documents *documents)
{
    ncref_json_print(documents->attributes, &publisher->text);
    return send_text(publisher, documents->path, ".zattrs");
}

static int send_metadata(struct publisher *publisher, const struct ncref_documents *documents)
{
    struct ncref_buf *text = &publisher->text;
    if (publisher->plan->zarr_format == 2) {
        ncref_json_print(documents->metadata, text);
    } else {
        /* tensorstore reads an array's own document and refuses a bare NaN. xarray needs one, and
         * finds it in the consolidated metadata. */
        print_v3_start(documents, ncref_json_member(documents->metadata, "shape") != NULL, text);
        if (documents == publisher->plan->groups) {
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

static int settle(struct publisher *publisher)
{
    ncref_uploads_drain(&publisher->uploads);
    return ncref_failure_status(&publisher->failure, publisher->err);
}

static size_t node_count(const struct ncref_copy_plan *plan)
{
    return plan->group_count + plan->array_count;
}

/* The groups, and then the arrays. */
static const struct ncref_documents *node_at(const struct ncref_copy_plan *plan, size_t i)
{
    return i < plan->group_count ? &plan->groups[i]
                                 : &plan->arrays[i - plan->group_count].documents;
}

static int send_below_root(struct publisher *publisher)
{
    const struct ncref_copy_plan *plan = publisher->plan;
    size_t deepest = 0;
    for (size_t i = 0; i < node_count(plan); i++) {
        deepest = ncref_max(deepest, ncref_key_depth(node_at(plan, i)->path));
        consolidate(publisher, node_at(plan, i));
        if (plan->zarr_format == 2)
            NCREF_TRY(send_attributes(publisher, node_at(plan, i)));
    }
    NCREF_TRY(settle(publisher));
    for (size_t depth = deepest; depth > 0; depth--) {
        for (size_t i = 0; i < node_count(plan); i++)
            if (ncref_key_depth(node_at(plan, i)->path) == depth)
                NCREF_TRY(send_metadata(publisher, node_at(plan, i)));
        NCREF_TRY(settle(publisher));
    }
    return NC_NOERR;
}

static int send_all(struct publisher *publisher)
{
    const struct ncref_copy_plan *plan = publisher->plan;
    const char *destination = publisher->uploads.folder;
    NCREF_TRY(send_below_root(publisher));
    NCREF_TRY(ncref_checkpoint_flush(destination, publisher->err));
    if (plan->zarr_format == 2 && plan->group_count > 0) {
        NCREF_TRY(send_v2_consolidated(publisher));
        NCREF_TRY(settle(publisher));
    }
    NCREF_TRY(send_metadata(publisher, node_at(plan, 0)));
    NCREF_TRY(settle(publisher));
    return ncref_checkpoint_flush(destination, publisher->err);
}

int ncref_copy_publish(const struct ncref_copy_plan *plan, const char *destination,
                       struct ncref_error *err)
{
    struct publisher publisher = {.plan = plan, .err = err};
    ncref_uploads_init(&publisher.uploads, destination, MOST_BYTES_IN_FLIGHT, &publisher.failure);
    int status = send_all(&publisher);
    ncref_uploads_drain(&publisher.uploads);
    ncref_buf_reset(&publisher.key);
    ncref_buf_reset(&publisher.text);
    ncref_buf_reset(&publisher.consolidated);
    return status;
}

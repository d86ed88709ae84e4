#include "write/destination/publish.h"

#include "base/json_tree.h"
#include "write/output/uploads.h"

#include <stdlib.h>

#define MOST_BYTES_IN_FLIGHT (8 * NCREF_MIB)

struct publisher {
    const struct ncref_output *output;
    struct ncref_uploads uploads;
    struct ncref_error *err;
};

/* The groups, and then the arrays; the root is the first. Null after the last. */
static const struct ncref_documents *node_at(const struct ncref_output *output, size_t i)
{
    if (i < output->groups.count)
        return output->groups.entries[i].value;
    i -= output->groups.count;
    return i < output->arrays.count ? &ncref_output_array_at(output, i)->documents : NULL;
}

static bool is_array(const struct ncref_documents *node)
{
    return ncref_json_member(node->metadata, "shape") != NULL;
}

static char *key_of(const struct ncref_documents *node, const char *leaf)
{
    return ncref_format("%s%s%s", node->path, *node->path ? "/" : "", leaf);
}

static const char *v2_leaf(const struct ncref_documents *node)
{
    return is_array(node) ? ".zarray" : ".zgroup";
}

static struct ncref_item *v3_document(const struct ncref_documents *node)
{
    return ncref_json_with(ncref_json_copy(node->metadata), "attributes",
                           ncref_json_copy(node->attributes));
}

static struct ncref_item *with_v2_document(struct ncref_item *all,
                                           const struct ncref_documents *node, const char *leaf,
                                           const struct ncref_item *document)
{
    char *key = key_of(node, leaf);
    all = ncref_json_with(all, key ? key : "", key ? ncref_json_copy(document) : NULL);
    free(key);
    return all;
}

static struct ncref_item *consolidate(const struct ncref_output *output)
{
    struct ncref_item *all = ncref_json_new_object();
    const struct ncref_documents *node;
    for (size_t i = 0; (node = node_at(output, i)); i++) {
        if (output->zarr_format == 2) {
            all = with_v2_document(all, node, v2_leaf(node), node->metadata);
            all = with_v2_document(all, node, ".zattrs", node->attributes);
        } else if (*node->path) {
            all = ncref_json_with(all, node->path, v3_document(node));
        }
    }
    struct ncref_item *head =
        output->zarr_format == 2
            ? ncref_json_pair("zarr_consolidated_format", ncref_json_new_int64(1))
            : ncref_json_with(ncref_json_pair("kind", ncref_json_new_string("inline")),
                              "must_understand", ncref_json_new_bool(false));
    return ncref_json_with(head, "metadata", all);
}

/* Takes `document` over, which is null if memory ran out. */
static int send(struct publisher *publisher, const struct ncref_documents *node, const char *leaf,
                struct ncref_item *document)
{
    /* tensorstore reads a v3 array's own document and refuses a bare NaN. xarray needs one, and
     * finds it in the consolidated metadata. */
    bool is_strict = publisher->output->zarr_format == 3 && is_array(node);
    struct ncref_buf text = {.failed = !document};
    if (document)
        (is_strict ? ncref_json_print_strict : ncref_json_print)(document, &text);
    ncref_json_free(document);
    ncref_buf_puts(&text, "\n");
    char *key = key_of(node, leaf);
    struct ncref_block bytes = {0};
    int status = key && !text.failed ? ncref_block_resize(&bytes, text.size, publisher->err)
                                     : NCREF_FAIL_MEMORY(publisher->err);
    if (status == NC_NOERR) {
        memcpy(bytes.data, text.data, text.size);
        status = ncref_uploads_add(&publisher->uploads, key, &bytes, publisher->err);
    }
    ncref_buf_reset(&text);
    free(key);
    return status;
}

static int send_metadata(struct publisher *publisher, const struct ncref_documents *node)
{
    const struct ncref_output *output = publisher->output;
    bool consolidates = !*node->path && !is_array(node);
    if (output->zarr_format == 3)
        return send(publisher, node, "zarr.json",
                    consolidates ? ncref_json_with(v3_document(node), "consolidated_metadata",
                                                   consolidate(output))
                                 : v3_document(node));
    /* Each of the root's two documents opens a complete store without the other. */
    if (consolidates)
        NCREF_TRY(send(publisher, node, ".zmetadata", consolidate(output)));
    return send(publisher, node, v2_leaf(node), ncref_json_copy(node->metadata));
}

static int send_all(struct publisher *publisher, int (*confirm)(void *, struct ncref_error *),
                    void *context)
{
    const struct ncref_output *output = publisher->output;
    struct ncref_error *err = publisher->err;
    const struct ncref_documents *node;
    size_t deepest = 0;
    for (size_t i = 0; (node = node_at(output, i)); i++) {
        deepest = ncref_max(deepest, ncref_key_depth(node->path));
        if (output->zarr_format == 2)
            NCREF_TRY(send(publisher, node, ".zattrs", ncref_json_copy(node->attributes)));
    }
    NCREF_TRY(confirm(context, err));
    for (size_t depth = deepest + 1; depth-- > 0;) {
        NCREF_TRY(ncref_uploads_drain(&publisher->uploads, err));
        if (depth == 0)
            NCREF_TRY(ncref_folder_sync(publisher->uploads.folder, err));
        for (size_t i = 0; (node = node_at(output, i)); i++)
            if (ncref_key_depth(node->path) == depth)
                NCREF_TRY(send_metadata(publisher, node));
    }
    NCREF_TRY(ncref_uploads_drain(&publisher->uploads, err));
    return ncref_folder_sync(publisher->uploads.folder, err);
}

int ncref_publish(const struct ncref_output *output, struct ncref_folder folder,
                  int (*confirm)(void *context, struct ncref_error *err), void *context,
                  struct ncref_error *err)
{
    NCREF_TRY(ncref_output_record_written(output, err));
    struct publisher publisher = {output, NCREF_UPLOADS_INIT(folder, MOST_BYTES_IN_FLIGHT), err};
    int status = send_all(&publisher, confirm, context);
    (void)ncref_uploads_drain(&publisher.uploads, &(struct ncref_error){0});
    return status;
}

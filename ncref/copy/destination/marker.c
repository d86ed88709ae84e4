#include "copy/destination/marker.h"

#include "base/json_tree.h"
#include "copy/destination/files.h"

/* The first version had no number, and its copies checked neither chunks nor each other. */
#define VERSION 2

static int keep_document(void *marker, const char *key, const struct ncref_item *document,
                         struct ncref_error *err)
{
    (void)key;
    struct ncref_item *copy = *(struct ncref_item **)marker = ncref_json_copy(document);
    return copy || !document ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_marker_read(const char *destination, struct ncref_item **marker, struct ncref_error *err)
{
    char name[] = NCREF_COPY_MARKER;
    char *key = name;
    *marker = NULL;
    return ncref_keys_read_json(
        &(struct ncref_keys){.folder = destination, .keys = &key, .count = 1}, keep_document,
        marker, err);
}

static bool has_digest(const struct ncref_item *marker, const char *name,
                       const struct ncref_sha256 *digest)
{
    const char *text = ncref_json_member_text(marker, name);
    return text && strcmp(text, digest->hex) == 0;
}

const char *ncref_marker_obstacle(const struct ncref_item *marker,
                                  const struct ncref_survey *survey)
{
    if (!ncref_json_member(marker, "plan"))
        return "that was stopped while it deleted an old store, or whose source changed, or that "
               "met another copy";
    int64_t version = 0;
    if (!ncref_json_to_int64(ncref_json_member(marker, "version"), &version) || version != VERSION)
        return "by another version of ncref, which alone can finish it";
    if (!has_digest(marker, "plan", &survey->plan))
        return "with other options, or of a source with other metadata";
    if (!has_digest(marker, "source", &survey->source))
        return "of another source, or of one that has changed since";
    return NULL;
}

const struct ncref_item *ncref_marker_nodes(const struct ncref_item *marker)
{
    const struct ncref_item *nodes = ncref_json_member(marker, "nodes");
    return ncref_json_is_object(nodes) ? nodes : NULL;
}

/* Takes `marker` over. */
static int put_marker(const char *destination, struct ncref_item *marker, struct ncref_error *err)
{
    struct ncref_buf text = {0};
    if (marker)
        ncref_json_print(marker, &text);
    ncref_buf_puts(&text, "\n");
    int status = marker && !text.failed
                     ? ncref_key_put(destination, NCREF_COPY_MARKER, text.data, err)
                     : NCREF_FAIL_MEMORY(err);
    ncref_buf_reset(&text);
    ncref_json_free(marker);
    return status;
}

int ncref_marker_write(const char *destination, const struct ncref_copy_plan *plan,
                       const struct ncref_survey *survey, struct ncref_error *err)
{
    struct ncref_item *nodes = ncref_json_new_object();
    for (size_t i = 0; i < plan->group_count; i++)
        nodes = ncref_json_with(nodes, plan->groups[i].path, ncref_json_new_bool(false));
    for (size_t i = 0; i < plan->array_count; i++)
        nodes = ncref_json_with(nodes, plan->arrays[i].documents.path, ncref_json_new_bool(true));
    struct ncref_item *marker = ncref_json_pair("nodes", nodes);
    if (survey) {
        marker = ncref_json_with(marker, "version", ncref_json_new_int64(VERSION));
        marker = ncref_json_with(marker, "source", ncref_json_new_string(survey->source.hex));
        marker = ncref_json_with(marker, "plan", ncref_json_new_string(survey->plan.hex));
    }
    return put_marker(destination, marker, err);
}

int ncref_marker_write_void(const char *destination, const struct ncref_item *nodes,
                            struct ncref_error *err)
{
    return put_marker(
        destination,
        ncref_json_pair("nodes", nodes ? ncref_json_copy(nodes) : ncref_json_new_object()), err);
}

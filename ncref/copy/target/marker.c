#include "copy/target/marker.h"

#include "base/json_tree.h"
#include "copy/target/files.h"

static int keep_document(void *marker, const char *key, const struct ncref_item *document,
                         struct ncref_error *err)
{
    (void)key;
    struct ncref_item *copy = *(struct ncref_item **)marker = ncref_json_copy(document);
    return copy || !document ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_marker_read(const char *target, struct ncref_item **marker, struct ncref_error *err)
{
    char name[] = NCREF_COPY_MARKER;
    char *key = name;
    *marker = NULL;
    return ncref_keys_read_json(&(struct ncref_keys){.folder = target, .keys = &key, .count = 1},
                                keep_document, marker, err);
}

static bool has_digest(const struct ncref_item *marker, const char *name,
                       const struct ncref_digest *digest)
{
    const char *text = ncref_json_member_text(marker, name);
    return text && strcmp(text, digest->hex) == 0;
}

const char *ncref_marker_obstacle(const struct ncref_item *marker,
                                  const struct ncref_survey *survey)
{
    if (!ncref_json_member(marker, "plan"))
        return "that was stopped while it deleted an old store, or that met another copy";
    if (!has_digest(marker, "plan", &survey->plan))
        return "with other options, or of a source with other metadata";
    if (!has_digest(marker, "source", &survey->source))
        return "of another source, or of one that has changed since";
    return NULL;
}

struct ncref_item *ncref_marker_nodes(const struct ncref_item *marker)
{
    const struct ncref_item *nodes = ncref_json_member(marker, "nodes");
    return ncref_json_is_object(nodes) ? ncref_json_copy(nodes) : ncref_json_new_object();
}

/* Takes `marker` over. */
static int put_marker(const char *target, struct ncref_item *marker, struct ncref_error *err)
{
    struct ncref_buf text = {0};
    if (marker)
        ncref_json_print(marker, &text);
    ncref_buf_puts(&text, "\n");
    int status = marker && !text.failed
                     ? ncref_target_put(target, NCREF_COPY_MARKER, text.data, err)
                     : NCREF_FAIL_MEMORY(err);
    ncref_buf_reset(&text);
    ncref_json_free(marker);
    return status;
}

int ncref_marker_write(const char *target, const struct ncref_copy_plan *plan,
                       const struct ncref_survey *survey, struct ncref_error *err)
{
    struct ncref_item *nodes = ncref_json_new_object();
    for (size_t i = 0; i < plan->group_count; i++)
        nodes = ncref_json_with(nodes, plan->groups[i].path, ncref_json_new_bool(false));
    for (size_t i = 0; i < plan->array_count; i++)
        nodes = ncref_json_with(nodes, plan->arrays[i].documents.path, ncref_json_new_bool(true));
    struct ncref_item *marker =
        ncref_json_pair("source", ncref_json_new_string(survey->source.hex));
    marker = ncref_json_with(marker, "plan", ncref_json_new_string(survey->plan.hex));
    return put_marker(target, ncref_json_with(marker, "nodes", nodes), err);
}

int ncref_marker_write_void(const char *target, const struct ncref_item *nodes,
                            struct ncref_error *err)
{
    return put_marker(target, ncref_json_pair("nodes", ncref_json_copy(nodes)), err);
}

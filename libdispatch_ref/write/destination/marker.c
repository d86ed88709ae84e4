/* The marker: the file that says which copy is at work in a destination.
 *
 * From before the first chunk until after the root's metadata, it holds the copy's digests. Old
 * objects are gone before it gets them, and objects appear whole, so all that lie beside a matching
 * marker belong to this copy. It also names the groups and arrays, whose own metadata is missing
 * meanwhile. A program's store has a random number for a digest, so nothing resumes from it. */
#include "write/destination/steps.h"

#include "io/write.h"

/* The first version had no number, and its copies checked neither chunks nor each other. */
#define VERSION 2

static bool has_digest(const struct ncref_item *marker, const char *name,
                       const struct ncref_sha256 *digest)
{
    const char *text = ncref_json_member_text(marker, name);
    return text && strcmp(text, digest->hex) == 0;
}

const char *ncref_marker_mismatch(const struct ncref_item *marker,
                                  const struct ncref_copy_state *state)
{
    if (!ncref_json_member(marker, "plan"))
        return "that was stopped while it deleted an old store, or whose source changed, or that "
               "met another copy";
    int64_t version = 0;
    if (!ncref_json_to_int64(ncref_json_member(marker, "version"), &version) || version != VERSION)
        return "by another version of ncref, which alone can finish it";
    if (!has_digest(marker, "plan", &state->plan_digest))
        return ncref_marker_grows(marker)
                   ? "or what a program did not close"
                   : "with other options, or of a source with other metadata";
    if (!has_digest(marker, "source", &state->source_digest))
        return "of another source, or of one that has changed since";
    return NULL;
}

const struct ncref_item *ncref_marker_nodes(const struct ncref_item *marker)
{
    const struct ncref_item *nodes = ncref_json_member(marker, "nodes");
    return ncref_json_is_object(nodes) ? nodes : NULL;
}

bool ncref_marker_grows(const struct ncref_item *marker)
{
    return ncref_json_is_true(ncref_json_member(marker, "grows"));
}

struct ncref_item *ncref_marker_new_nodes(const struct ncref_output *output)
{
    struct ncref_item *nodes = ncref_json_new_object();
    for (size_t i = 0; i < output->groups.count; i++)
        nodes = ncref_json_with(nodes, output->groups.entries[i].key, ncref_json_new_bool(false));
    for (size_t i = 0; i < output->arrays.count; i++)
        nodes = ncref_json_with(nodes, output->arrays.entries[i].key, ncref_json_new_bool(true));
    return nodes;
}

static struct ncref_item *new_marker(struct ncref_item *nodes, bool grows)
{
    struct ncref_item *marker = ncref_json_pair("nodes", nodes);
    return grows ? ncref_json_with(marker, "grows", ncref_json_new_bool(true)) : marker;
}

int ncref_marker_write(struct ncref_folder folder, struct ncref_item *nodes, bool grows,
                       struct ncref_error *err)
{
    return ncref_key_put_json(folder, NCREF_COPY_MARKER, new_marker(nodes, grows), err);
}

int ncref_marker_update(struct ncref_destination *destination, struct ncref_error *err)
{
    const struct ncref_copy_state *state = &destination->state;
    struct ncref_item *nodes = ncref_marker_new_nodes(destination->output);
    if (nodes && destination->marked && ncref_json_equal(nodes, destination->marked)) {
        ncref_json_free(nodes);
        return NC_NOERR;
    }
    ncref_json_free(destination->marked);
    destination->marked = nodes;
    struct ncref_item *marker =
        new_marker(nodes ? ncref_json_copy(nodes) : NULL, destination->grows);
    marker = ncref_json_with(marker, "version", ncref_json_new_int64(VERSION));
    marker = ncref_json_with(marker, "source", ncref_json_new_string(state->source_digest.hex));
    marker = ncref_json_with(marker, "plan", ncref_json_new_string(state->plan_digest.hex));
    return ncref_key_put_json(destination->folder, NCREF_COPY_MARKER, marker, err);
}

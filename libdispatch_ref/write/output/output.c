#include "write/output/output.h"

#include "base/json_tree.h"
#include "sources/zarr/annotations.h"

#include <stdlib.h>

/* In a record, a listed gap takes about as much text as the bits of this many objects. */
#define OBJECTS_A_GAP 64
/* A list this short stays a list, which people can read. */
#define FEW_GAPS 16

/* Moves the documents to the start of a new node of `size` bytes, which the map owns. */
static int add_node(struct ncref_map *nodes, struct ncref_documents *documents, size_t size,
                    int status, struct ncref_error *err)
{
    const char *path = documents->path;
    /* zarr-python reads a backslash as a slash, and then cannot list the group above it. */
    if (status == NC_NOERR && strchr(path, '\\'))
        status = NCREF_FAIL(err, NC_EBADNAME,
                            "%s: Zarr's readers cannot open a store with a backslash in a name; "
                            "rename it, or leave it out with --drop or --vars",
                            path);
    struct ncref_documents *node =
        status == NC_NOERR ? ncref_map_obtain(nodes, path, strlen(path), size) : NULL;
    if (!node) {
        ncref_documents_reset(documents);
        return status == NC_NOERR ? NCREF_FAIL_MEMORY(err) : status;
    }
    *node = *documents;
    return NC_NOERR;
}

int ncref_output_add_group(struct ncref_output *output, struct ncref_documents *documents,
                           int status, struct ncref_error *err)
{
    return add_node(&output->groups, documents, sizeof *documents, status, err);
}

int ncref_output_add_array(struct ncref_output *output, struct ncref_documents *documents,
                           int status, bool takes_elements, struct ncref_output_array **array,
                           struct ncref_error *err)
{
    NCREF_TRY(add_node(&output->arrays, documents, sizeof **array, status, err));
    struct ncref_output_array *added = output->arrays.entries[output->arrays.count - 1].value;
    NCREF_TRY(ncref_array_parse(added->documents.metadata, &added->stored, err));
    const struct ncref_layout *stored = added->stored;
    if (stored->unreadable)
        return ncref_error_copy(err, stored->unreadable);
    added->is_text = stored->dtype.kind == NCREF_KIND_VLEN;
    added->value_size = added->is_text ? sizeof(char *) : stored->dtype.size;
    added->swaps =
        !takes_elements && !added->is_text && stored->dtype.big_endian && stored->dtype.size > 1;
    for (int axis = 0; axis < stored->rank; axis++) {
        added->object_chunks[axis] =
            stored->sharding ? stored->sharding->chunks_per_shard[axis] : 1;
        added->object_grid[axis] = ncref_ceil_div(stored->grid[axis], added->object_chunks[axis]);
    }
    added->object_count = ncref_volume(stored->rank, added->object_grid, 1);
    *array = added;
    return NCREF_ADD_FITS(output->written_bytes, added->object_count / CHAR_BIT + 1,
                          &output->written_bytes)
               ? NC_NOERR
               : NCREF_FAIL_MEMORY(err);
}

int ncref_output_seal(struct ncref_output *output, struct ncref_error *err)
{
    _Atomic uint8_t *bits = output->written = calloc(ncref_max(output->written_bytes, 1), 1);
    if (!bits)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < output->arrays.count; i++) {
        struct ncref_output_array *array = output->arrays.entries[i].value;
        array->written = bits;
        bits += array->object_count / CHAR_BIT + 1;
    }
    return NC_NOERR;
}

static void free_node(void *documents)
{
    if (documents)
        ncref_documents_reset(documents);
    free(documents);
}

static void free_array(void *array)
{
    if (array)
        ncref_layout_free(((struct ncref_output_array *)array)->stored);
    free_node(array);
}

void ncref_output_reset(struct ncref_output *output)
{
    ncref_map_reset(&output->groups, free_node);
    ncref_map_reset(&output->arrays, free_array);
    free((void *)output->written);
}

struct ncref_documents *ncref_output_group_of(const struct ncref_output *output,
                                              const struct ncref_output_array *array)
{
    const char *path = array->documents.path;
    const struct ncref_map_entry *entry =
        ncref_map_find(&output->groups, path, ncref_key_folder_size(path));
    return entry ? entry->value : NULL;
}

/* Lists the first and the count of each run of objects that were left out. Stops after `most` and
 * one more. */
static struct ncref_item *list_gaps(const struct ncref_output_array *array, uint64_t most)
{
    struct ncref_item *gaps = ncref_json_new_array();
    for (uint64_t object = 0, count = 0; object < array->object_count && count <= most; object++) {
        uint64_t first = object;
        while (object < array->object_count && !ncref_output_is_written(array, object))
            object++;
        if (object == first)
            continue;
        gaps = ncref_json_pushed(gaps,
                                 ncref_export_lengths((uint64_t[]){first, object - first}, 2, 0));
        count++;
    }
    return gaps;
}

/* Says which objects were written, in the shorter of two forms. */
static struct ncref_item *new_record(const struct ncref_output_array *array)
{
    uint64_t most = ncref_max(FEW_GAPS, array->object_count / OBJECTS_A_GAP);
    struct ncref_item *record = ncref_written_new_record(array->documents.metadata);
    struct ncref_item *gaps = list_gaps(array, most);
    uint64_t count = (uint64_t)ncref_json_count(gaps);
    if (!gaps || (count > 0 && count <= most))
        return ncref_json_with(record, "except", gaps);
    ncref_json_free(gaps);
    if (count == 0)
        return record;
    size_t size = ncref_ceil_div(array->object_count, CHAR_BIT);
    return ncref_json_with(record, "bits", ncref_export_base64((const void *)array->written, size));
}

/* False without memory. */
static bool add_record(const struct ncref_output *output, const struct ncref_output_array *array)
{
    struct ncref_item *record = new_record(array);
    const struct ncref_documents *group = ncref_output_group_of(output, array);
    if (output->zarr_format == 2 || !group)
        return ncref_json_put(array->documents.attributes, NCREF_WRITTEN, record);
    struct ncref_item *records = ncref_json_member(group->attributes, NCREF_MEMBERS_WRITTEN);
    if (!records)
        records = ncref_json_put_object(group->attributes, NCREF_MEMBERS_WRITTEN);
    return ncref_json_put(records, ncref_key_leaf(array->documents.path), record);
}

struct ncref_item *ncref_output_documents(struct ncref_output *output)
{
    for (size_t i = 0; i < output->arrays.count; i++)
        if (!add_record(output, output->arrays.entries[i].value))
            return NULL;
    struct ncref_item *all = ncref_json_new_object();
    for (size_t i = 0; i < output->groups.count; i++)
        all = ncref_with_documents(all, output->groups.entries[i].value);
    for (size_t i = 0; i < output->arrays.count; i++) /* each starts with its documents */
        all = ncref_with_documents(all, output->arrays.entries[i].value);
    return all;
}

#include "sources/parquet/form.h"

#include "plugins/checksum.h"
#include "sources/parquet/partition.h"
#include "sources/zarr/consolidated.h"
#include "sources/zarr/pages.h"

#include <stdlib.h>
#include <string.h>

/* Without a list of them, going through an array costs a request for each that could exist. */
#define MOST_PROBED_PARTITIONS 1000000

#define MAX_RECORD_SIZE 50000000

struct parquet_store {
    uint64_t record_size;
};

struct written {
    uint64_t partition;
    uint64_t checksum;
};

/* An array's `refs` in a store that ncref wrote. */
struct manifest {
    size_t count;
    struct written partitions[]; /* ascending */
};

static uint64_t record_size_of(const struct ncref_store *store)
{
    return ((const struct parquet_store *)store->state)->record_size;
}

static uint64_t first_chunk(const struct ncref_store *store, const struct ncref_node *node,
                            uint64_t partition)
{
    (void)node;
    return partition * record_size_of(store);
}

static uint64_t partition_of(const struct ncref_store *store, const struct ncref_node *node,
                             uint64_t chunk)
{
    (void)node;
    return chunk / record_size_of(store);
}

static int compare_written(const void *partition, const void *written)
{
    uint64_t sought = *(const uint64_t *)partition;
    uint64_t found = ((const struct written *)written)->partition;
    return (sought > found) - (sought < found);
}

static const struct written *find_written(const struct manifest *manifest, uint64_t partition)
{
    return manifest ? bsearch(&partition, manifest->partitions, manifest->count,
                              sizeof *manifest->partitions, compare_written)
                    : NULL;
}

static int locate(const struct ncref_store *store, const struct ncref_node *node, uint64_t chunk,
                  const struct ncref_block *index, struct ncref_ref *ref, struct ncref_error *err)
{
    if (index) {
        ncref_partition_get(index, chunk % record_size_of(store), ref);
        return NC_NOERR;
    }
    const struct manifest *manifest = node->array->refs;
    uint64_t partition = partition_of(store, node, chunk);
    ncref_ref_start_key(ref, node);
    if (manifest && !find_written(manifest, partition))
        return NC_NOERR;
    ncref_buf_printf(&ref->scratch, NCREF_PARTITION_NAME, partition);
    ref->is_page = true;
    ref->page = partition;
    ref->may_be_absent = !manifest;
    /* Kerchunk writes no partition without chunks, and small variables often have none. */
    ref->is_expected = node->array->chunk_count > record_size_of(store);
    return ncref_ref_end_key(ref, NCREF_REF_OBJECT, err);
}

static int parse_index(const struct ncref_store *store, const struct ncref_node *node,
                       uint64_t number, const uint8_t *bytes, size_t size,
                       struct ncref_block *index, struct ncref_error *err)
{
    const struct written *written = find_written(node->array->refs, number);
    int status = written && written->checksum != ncref_crc32c(0, bytes, size)
                     ? NCREF_FAIL(err, NCREF_EFETCH,
                                  "it is not the file that .zmetadata lists: it is damaged, or the "
                                  "store was replaced after it was opened")
                     : ncref_partition_parse(bytes, size, record_size_of(store), index, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s/" NCREF_PARTITION_NAME, node->path, number);
    return status;
}

static uint64_t partition_count(const struct ncref_store *store, const struct ncref_node *node)
{
    return ncref_ceil_div(node->array->chunk_count, record_size_of(store));
}

static int each_ref(const struct ncref_store *store, const struct ncref_node *node,
                    ncref_ref_visitor *visit, void *context, struct ncref_error *err)
{
    const struct manifest *manifest = node->array->refs;
    struct ncref_index_layout layout = {record_size_of(store), 1, first_chunk, partition_of};
    if (!manifest && partition_count(store, node) > MOST_PROBED_PARTITIONS)
        return NCREF_FAIL(err, NCREF_EBROKEN, "%s has more than the limit of %d partitions",
                          node->path, MOST_PROBED_PARTITIONS);
    if (!manifest)
        return ncref_indexes_each_ref(store, node, &layout, 0, partition_count(store, node), visit,
                                      context, err);
    const struct written *written = manifest->partitions;
    for (size_t first = 0, end = 1; first < manifest->count; first = end++) {
        while (end < manifest->count && written[end].partition == written[end - 1].partition + 1)
            end++;
        NCREF_TRY(ncref_indexes_each_ref(store, node, &layout, written[first].partition,
                                         written[end - 1].partition + 1, visit, context, err));
    }
    return NC_NOERR;
}

static void release(struct ncref_store *store)
{
    for (size_t i = 0; i < store->nodes.count; i++) {
        const struct ncref_layout *array = ncref_store_node_at(store, i)->array;
        if (array)
            free(array->refs);
    }
    free(store->state);
}

const struct ncref_store_form ncref_parquet_form = {
    .name = "Kerchunk Parquet",
    .locate = locate,
    .parse_index = parse_index,
    .each_ref = each_ref,
    .release = release,
};

static int read_manifest(const struct ncref_store *store, const struct ncref_node *node,
                         const struct ncref_item *entry, struct ncref_error *err)
{
    const struct ncref_item *written = ncref_json_member(entry, "written");
    size_t count = (size_t)ncref_json_count(written);
    struct manifest *manifest = calloc(1, sizeof *manifest + count * sizeof *manifest->partitions);
    if (!manifest)
        return NCREF_FAIL_MEMORY(err);
    free(node->array->refs);
    node->array->refs = manifest;
    bool is_valid = ncref_json_is_array(written);
    for (const struct ncref_item *pair = is_valid ? written->first : NULL; pair && is_valid;
         pair = pair->next) {
        struct written *next = &manifest->partitions[manifest->count];
        is_valid = ncref_json_to_uint64(ncref_json_at(pair, 0), &next->partition) &&
                   ncref_json_to_uint64(ncref_json_at(pair, 1), &next->checksum) &&
                   (manifest->count == 0 || next->partition > next[-1].partition);
        /* Someone may have shortened the array. */
        manifest->count += next->partition < partition_count(store, node);
    }
    if (!is_valid)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the list of partitions for \"%.200s\" is damaged",
                          node->path);
    return NC_NOERR;
}

static int read_metadata(struct ncref_store *store, struct ncref_item *zmetadata,
                         struct ncref_error *err)
{
    struct parquet_store *state = store->state = malloc(sizeof *state);
    if (!state)
        return NCREF_FAIL_MEMORY(err);
    if (!ncref_json_to_uint64(ncref_json_member(zmetadata, "record_size"), &state->record_size) ||
        state->record_size == 0 || state->record_size > MAX_RECORD_SIZE)
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"record_size\" must be from 1 to the limit of %d",
                          MAX_RECORD_SIZE);
    NCREF_TRY(ncref_store_add_consolidated_v2(store, zmetadata, err));
    for (size_t i = 0; i < store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(store, i);
        if (node->array && node->array->zarr_format != 2)
            return NCREF_FAIL(err, NCREF_EBROKEN, "\"%.200s\" is not a Zarr v2 array", node->path);
    }
    const struct ncref_item *entries = ncref_json_member(zmetadata, NCREF_PARTITIONS);
    for (const struct ncref_item *entry = ncref_json_is_object(entries) ? entries->first : NULL;
         entry; entry = entry->next) {
        const struct ncref_node *node = ncref_map_get(&store->nodes, entry->name);
        if (node && node->array)
            NCREF_TRY(read_manifest(store, node, entry, err));
    }
    return NC_NOERR;
}

uint64_t ncref_parquet_record_size(const struct ncref_store *store)
{
    return store->form == &ncref_parquet_form ? record_size_of(store) : 0;
}

bool ncref_is_parquet_store(const struct ncref_item *zmetadata)
{
    return ncref_json_member(zmetadata, "record_size") != NULL;
}

int ncref_parquet_store_open(const char *folder, struct ncref_item *zmetadata,
                             struct ncref_store **store, struct ncref_error *err)
{
    NCREF_TRY(ncref_store_new(&ncref_parquet_form, folder, store, err));
    int status = read_metadata(*store, zmetadata, err);
    if (status != NC_NOERR) {
        ncref_store_release(*store);
        *store = NULL;
    }
    return status;
}

#include "sources/parquet/form.h"

#include "base/crc32c.h"
#include "io/location.h"
#include "sources/parquet/partition.h"
#include "sources/source.h"
#include "sources/zarr/consolidated.h"
#include "sources/zarr/import.h"
#include "sources/zarr/pages.h"
#include "sources/zarr/root.h"
#include "sources/zarr/version.h"

#include <stdlib.h>
#include <string.h>

/* Without a list of them, going through an array costs a request for each that could exist. */
#define MOST_PROBED_PARTITIONS 1000000

#define MAX_RECORD_SIZE 50000000

struct parquet_store {
    uint64_t record_size;

    /* The search for the store's first reference to a target, which tells what an absent chunk is.
     * `search` is the page to look at next, or its outcome: an enum ncref_absence. */
    _Atomic uint64_t search;
    _Atomic uint64_t lost; /* a page that it found missing, or 0 */
};

/* The number of such a page has this bit, then the array's place among the nodes, and then the
 * partition's place among the array's. */
#define SEARCHED (UINT64_C(1) << 63)
#define PLACE_BITS 32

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

static uint64_t partition_count(const struct ncref_store *store, const struct ncref_node *node)
{
    return ncref_ceil_div(node->array->chunk_count, record_size_of(store));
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

static int parse_partition(const struct ncref_store *store, const struct ncref_node *node,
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

static const struct ncref_node *searched_array(const struct ncref_store *store, uint64_t page)
{
    return ncref_store_node_at(store, (page & ~SEARCHED) >> PLACE_BITS);
}

static uint64_t searched_partition(const struct ncref_store *store, uint64_t page)
{
    const struct manifest *manifest = searched_array(store, page)->array->refs;
    return manifest ? manifest->partitions[(uint32_t)page].partition : (uint32_t)page;
}

/* The first page from `page` on that could exist, or NCREF_ABSENCE_UNKNOWN. */
static uint64_t search_from(const struct ncref_store *store, uint64_t page)
{
    for (; (page & ~SEARCHED) >> PLACE_BITS < store->nodes.count; page = (page | UINT32_MAX) + 1) {
        const struct ncref_node *node = searched_array(store, page);
        const struct manifest *manifest = node->array ? node->array->refs : NULL;
        if (node->array &&
            (uint32_t)page < (manifest ? manifest->count : partition_count(store, node)))
            return page;
    }
    return NCREF_ABSENCE_UNKNOWN;
}

static int check_partition_count(const struct ncref_store *store, const struct ncref_node *node,
                                 struct ncref_error *err)
{
    if (!node->array->refs && partition_count(store, node) > MOST_PROBED_PARTITIONS)
        return NCREF_FAIL(err, NCREF_EBROKEN, "%s has more than the limit of %d partitions",
                          node->path, MOST_PROBED_PARTITIONS);
    return NC_NOERR;
}

static int locate_searched(const struct ncref_store *store, uint64_t page, struct ncref_ref *ref,
                           struct ncref_error *err)
{
    const struct ncref_node *node = searched_array(store, page);
    NCREF_TRY(check_partition_count(store, node, err));
    NCREF_TRY(locate(store, node, searched_partition(store, page) * record_size_of(store), NULL,
                     ref, err));
    ref->page = page;
    ref->may_be_absent = true;
    ref->is_expected = false; /* another array may still tell */
    return NC_NOERR;
}

int ncref_parquet_locate_absent(const struct ncref_chunk_index *index, struct ncref_ref *ref,
                                struct ncref_error *err)
{
    const struct ncref_store *store = ncref_index_node(index)->store;
    struct parquet_store *state = store->state;
    uint64_t search = state->search;
    if (search & SEARCHED)
        return locate_searched(store, search, ref, err);
    if (search == NCREF_ABSENCE_UNKNOWN && state->lost) {
        char *location = NULL;
        NCREF_TRY(locate_searched(store, state->lost, ref, err));
        NCREF_TRY(ncref_location_join(store->location, ref->target, &location, err));
        int status = ncref_check_absent(store->settings, true, location, err);
        free(location);
        return status;
    }
    *ref =
        (struct ncref_ref){.reads_as_zero = search != NCREF_HOLE_IN_FILE, .scratch = ref->scratch};
    return NC_NOERR;
}

/* Moves the search past a page, unless another thread has. `partition` is null if it is absent. */
static void advance_search(const struct ncref_store *store, uint64_t page,
                           const struct ncref_block *partition)
{
    struct parquet_store *state = store->state;
    const struct ncref_node *node = searched_array(store, page);
    uint64_t next = NCREF_ABSENCE_UNKNOWN;
    struct ncref_ref ref = {0};
    for (uint64_t row = 0; partition && row < state->record_size && next == NCREF_ABSENCE_UNKNOWN;
         row++) {
        ncref_partition_get(partition, row, &ref);
        next = ncref_absence_shown_by(&ref);
    }
    bool is_lost = !partition && store->settings->strict != NCREF_STRICT_OFF &&
                   (node->array->refs || partition_count(store, node) > 1);
    if (is_lost)
        state->lost = page;
    if (next == NCREF_ABSENCE_UNKNOWN)
        next = search_from(store, (is_lost ? page | UINT32_MAX : page) + 1);
    atomic_compare_exchange_strong(&state->search, &page, next);
}

static int parse_index(const struct ncref_store *store, const struct ncref_node *node,
                       uint64_t page, const uint8_t *bytes, size_t size,
                       struct ncref_block *partition, struct ncref_error *err)
{
    if (!(page & SEARCHED))
        return parse_partition(store, node, page, bytes, size, partition, err);
    NCREF_TRY(parse_partition(store, searched_array(store, page), searched_partition(store, page),
                              bytes, size, partition, err));
    advance_search(store, page, partition);
    return NC_NOERR;
}

void ncref_parquet_note_absent_page(const struct ncref_chunk_index *index, uint64_t page)
{
    if (page & SEARCHED)
        advance_search(ncref_index_node(index)->store, page, NULL);
}

static int each_ref(const struct ncref_store *store, const struct ncref_node *node,
                    ncref_ref_visitor *visit, void *context, struct ncref_error *err)
{
    const struct manifest *manifest = node->array->refs;
    struct ncref_index_layout layout = {record_size_of(store), 1, first_chunk, partition_of};
    NCREF_TRY(check_partition_count(store, node, err));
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
    struct parquet_store *state = store->state = calloc(1, sizeof *state);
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
    state->search = search_from(store, SEARCHED);
    return NC_NOERR;
}

uint64_t ncref_parquet_record_size(const struct ncref_store *store)
{
    return store->form == &ncref_parquet_form ? record_size_of(store) : 0;
}

/* A Zarr store's .zmetadata has no record size. */
static bool is_parquet_set(const struct ncref_probe *probe)
{
    return probe->root->first == NCREF_ZMETADATA &&
           ncref_json_member(probe->root->documents[NCREF_ZMETADATA], "record_size");
}

static int open_parquet_set(struct ncref_probe *probe, struct ncref_dataset **dataset,
                            struct ncref_error *err)
{
    struct ncref_store *store = NULL;
    int status = ncref_root_new_store(probe->root, &ncref_parquet_form, &store, err);
    if (status == NC_NOERR)
        status = read_metadata(store, probe->root->documents[NCREF_ZMETADATA], err);
    if (status == NC_NOERR)
        status = ncref_version_end(store, err);
    if (status == NC_NOERR) {
        ncref_store_make_indexes(store);
        status = ncref_dataset_import(store, dataset, err);
    }
    ncref_store_release(store);
    return status;
}

const struct ncref_source ncref_source_parquet = {
    .is_folder = true,
    .suffixes = {".parq", ".parquet"},
    .sniff = is_parquet_set,
    .open = open_parquet_set,
};

/* Kerchunk's Parquet reference stores: .zmetadata, and ARRAY/refs.N.parq for every record_size
 * chunks of each array.
 *
 * A partition without chunks is not written, so a lost one would read as fill, and one from a store
 * that has since replaced this one could describe other chunks. ncref therefore adds to .zmetadata
 * the number and CRC-32C of each partition that it wrote:
 *     "ncref_partitions": {"ARRAY": {"written": [[NUMBER, CRC], ...]}}
 * A third number makes it a counted page (model/index.h), and is that of its references. */
#include "sources/source.h"

#include "base/crc32c.h"
#include "io/location.h"
#include "sources/parquet/partition.h"
#include "sources/zarr/index.h"
#include "sources/zarr/root.h"
#include "sources/zarr/version.h"

#include <stdlib.h>
#include <string.h>

/* Without a list of them, going through an array costs a request for each that could exist. */
#define MOST_PROBED_PARTITIONS 1000000

#define MAX_RECORD_SIZE 50000000

/* The store's `state`: the search for its first reference to a target, which tells what an absent
 * chunk is. */
struct search {
    _Atomic uint64_t next; /* the page to look at next, or the outcome: an enum ncref_absence */
    _Atomic uint64_t lost; /* a page that it found missing, or 0 */
};

/* The number of such a page has this bit, then the array's place among the nodes, and then the
 * partition's place among the array's. */
#define SEARCHED (UINT64_C(1) << 63)
#define PLACE_BITS 32

/* An array's `refs` in a store that ncref wrote. */
struct manifest {
    size_t count;
    struct ncref_counted_page partitions[]; /* ascending; no `ref_count` unless it is counted */
};

static int compare_written(const void *partition, const void *written)
{
    const struct ncref_counted_page *page = written;
    return NCREF_ORDER(*(const uint64_t *)partition, page->number);
}

static const struct ncref_counted_page *find_written(const struct manifest *manifest,
                                                     uint64_t partition)
{
    return manifest ? bsearch(&partition, manifest->partitions, manifest->count,
                              sizeof *manifest->partitions, compare_written)
                    : NULL;
}

static uint64_t partition_count(const struct ncref_node *node)
{
    return ncref_ceil_div(node->array->chunk_count, node->index.page_chunks);
}

static int locate(const struct ncref_chunk_index *index, uint64_t chunk,
                  const struct ncref_block *page, struct ncref_ref *ref, struct ncref_error *err)
{
    if (page) {
        ncref_partition_get(page, chunk % index->page_chunks, ref);
        return NC_NOERR;
    }
    const struct manifest *manifest = index->layout->refs;
    uint64_t partition = chunk / index->page_chunks;
    ncref_ref_start_key(ref, ncref_index_node(index));
    if (manifest && !find_written(manifest, partition))
        return NC_NOERR;
    ncref_buf_printf(&ref->scratch, NCREF_PARTITION_NAME, partition);
    ref->is_page = true;
    ref->page = partition;
    ref->may_be_absent = !manifest;
    /* Kerchunk writes no partition without chunks, and small variables often have none. */
    ref->is_expected = index->layout->chunk_count > index->page_chunks;
    return ncref_ref_end_key(ref, NCREF_REF_OBJECT, err);
}

static int parse_partition(const struct ncref_node *node, uint64_t number, const uint8_t *bytes,
                           size_t size, struct ncref_block *index, struct ncref_error *err)
{
    const struct ncref_counted_page *written = find_written(node->array->refs, number);
    int status = written && written->checksum != ncref_crc32c(0, bytes, size)
                     ? NCREF_FAIL(err, NCREF_EFETCH,
                                  "it is not the file that .zmetadata lists: it is damaged, or the "
                                  "store was replaced after it was opened")
                     : ncref_partition_parse(bytes, size, node->index.page_chunks, index, err);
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
    return manifest ? manifest->partitions[(uint32_t)page].number : (uint32_t)page;
}

/* The first page from `page` on that could exist, or NCREF_ABSENCE_UNKNOWN. */
static uint64_t search_from(const struct ncref_store *store, uint64_t page)
{
    for (; (page & ~SEARCHED) >> PLACE_BITS < store->nodes.count; page = (page | UINT32_MAX) + 1) {
        const struct ncref_node *node = searched_array(store, page);
        const struct manifest *manifest = node->array ? node->array->refs : NULL;
        if (node->array && (uint32_t)page < (manifest ? manifest->count : partition_count(node)))
            return page;
    }
    return NCREF_ABSENCE_UNKNOWN;
}

static int check_partition_count(const struct ncref_node *node, struct ncref_error *err)
{
    if (!node->array->refs && partition_count(node) > MOST_PROBED_PARTITIONS)
        return NCREF_FAIL(err, NCREF_EBROKEN, "%s has more than the limit of %d partitions",
                          node->path, MOST_PROBED_PARTITIONS);
    return NC_NOERR;
}

static int locate_searched(const struct ncref_store *store, uint64_t page, struct ncref_ref *ref,
                           struct ncref_error *err)
{
    const struct ncref_node *node = searched_array(store, page);
    NCREF_TRY(check_partition_count(node, err));
    NCREF_TRY(locate(&node->index, searched_partition(store, page) * node->index.page_chunks, NULL,
                     ref, err));
    ref->page = page;
    ref->may_be_absent = true;
    ref->is_expected = false; /* another array may still tell */
    return NC_NOERR;
}

static int locate_absent(const struct ncref_chunk_index *index, struct ncref_ref *ref,
                         struct ncref_error *err)
{
    const struct ncref_store *store = ncref_index_node(index)->store;
    struct search *state = store->state;
    uint64_t search = state->next;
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
    struct search *state = store->state;
    const struct ncref_node *node = searched_array(store, page);
    uint64_t next = NCREF_ABSENCE_UNKNOWN;
    struct ncref_ref ref = {0};
    for (uint64_t row = 0;
         partition && row < node->index.page_chunks && next == NCREF_ABSENCE_UNKNOWN; row++) {
        ncref_partition_get(partition, row, &ref);
        next = ncref_absence_shown_by(&ref);
    }
    bool is_lost = !partition && store->settings->strict != NCREF_STRICT_OFF &&
                   (node->array->refs || partition_count(node) > 1);
    if (is_lost)
        state->lost = page;
    if (next == NCREF_ABSENCE_UNKNOWN)
        next = search_from(store, (is_lost ? page | UINT32_MAX : page) + 1);
    atomic_compare_exchange_strong(&state->next, &page, next);
}

static int parse_page(const struct ncref_chunk_index *index, uint64_t page, const uint8_t *bytes,
                      size_t size, struct ncref_block *partition, struct ncref_error *err)
{
    if (!(page & SEARCHED))
        return parse_partition(ncref_index_node(index), page, bytes, size, partition, err);
    const struct ncref_store *store = ncref_index_node(index)->store;
    NCREF_TRY(parse_partition(searched_array(store, page), searched_partition(store, page), bytes,
                              size, partition, err));
    advance_search(store, page, partition);
    return NC_NOERR;
}

static void note_absent_page(const struct ncref_chunk_index *index, uint64_t page)
{
    if (page & SEARCHED)
        advance_search(ncref_index_node(index)->store, page, NULL);
}

static int each_ref_after(const struct ncref_chunk_index *index, size_t skipped,
                          ncref_ref_visitor *visit, void *context, struct ncref_error *err)
{
    const struct manifest *manifest = index->layout->refs;
    NCREF_TRY(check_partition_count(ncref_index_node(index), err));
    if (!manifest)
        return ncref_pages_each_ref(index, 0, UINT64_MAX, visit, context, err);
    const struct ncref_counted_page *written = manifest->partitions;
    for (size_t first = skipped, end = first + 1; first < manifest->count; first = end++) {
        while (end < manifest->count && written[end].number == written[end - 1].number + 1)
            end++;
        NCREF_TRY(ncref_pages_each_ref(index, written[first].number, written[end - 1].number + 1,
                                       visit, context, err));
    }
    return NC_NOERR;
}

static int each_ref(const struct ncref_chunk_index *index, ncref_ref_visitor *visit, void *context,
                    struct ncref_error *err)
{
    return each_ref_after(index, 0, visit, context, err);
}

static const struct ncref_index_ops ops = {locate,        parse_page,       each_ref,
                                           locate_absent, note_absent_page, each_ref_after};

static int read_manifest(struct ncref_node *node, const struct ncref_item *entry,
                         struct ncref_error *err)
{
    const struct ncref_item *written = ncref_json_member(entry, "written");
    size_t count = (size_t)ncref_json_count(written);
    struct manifest *manifest = calloc(1, sizeof *manifest + count * sizeof *manifest->partitions);
    if (!manifest)
        return NCREF_FAIL_MEMORY(err);
    free(node->array->refs);
    node->array->refs = manifest;
    node->index.counted = manifest->partitions;
    node->index.counted_count = 0;
    bool is_valid = ncref_json_is_array(written);
    for (const struct ncref_item *pair = is_valid ? written->first : NULL; pair && is_valid;
         pair = pair->next) {
        struct ncref_counted_page *next = &manifest->partitions[manifest->count];
        is_valid = ncref_json_to_uint64(ncref_json_at(pair, 0), &next->number) &&
                   ncref_json_to_uint64(ncref_json_at(pair, 1), &next->checksum) &&
                   (manifest->count == 0 || next->number > next[-1].number);
        /* Someone may have shortened the array, so its last partition is never taken as counted. */
        if (ncref_json_to_uint64(ncref_json_at(pair, 2), &next->ref_count) &&
            node->index.page_chunks == NCREF_RECORD_SIZE && next->ref_count <= NCREF_RECORD_SIZE &&
            node->index.counted_count == manifest->count && partition_count(node) > 0 &&
            next->number < partition_count(node) - 1)
            node->index.counted_count++;
        manifest->count += next->number < partition_count(node);
    }
    if (!is_valid)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the list of partitions for \"%.200s\" is damaged",
                          node->path);
    return NC_NOERR;
}

static int read_metadata(struct ncref_store *store, struct ncref_item *zmetadata,
                         struct ncref_error *err)
{
    struct search *state = store->state = calloc(1, sizeof *state);
    if (!state)
        return NCREF_FAIL_MEMORY(err);
    uint64_t *record_size = &store->index.page_chunks;
    if (!ncref_json_to_uint64(ncref_json_member(zmetadata, "record_size"), record_size) ||
        *record_size == 0 || *record_size > MAX_RECORD_SIZE)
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
        struct ncref_node *node = ncref_map_get(&store->nodes, entry->name);
        if (node && node->array)
            NCREF_TRY(read_manifest(node, entry, err));
    }
    state->next = search_from(store, SEARCHED);
    NCREF_TRY(ncref_version_end(store, err));
    return ncref_store_seal(store, err);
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
    int status = ncref_root_new_store(probe->root, "Kerchunk Parquet", &ops, &store, err);
    if (status == NC_NOERR)
        status = read_metadata(store, probe->root->documents[NCREF_ZMETADATA], err);
    if (status == NC_NOERR)
        status = ncref_dataset_import(store, dataset, err);
    ncref_store_release(store);
    return status;
}

const struct ncref_source ncref_source_parquet = {
    .is_folder = true,
    .suffixes = {".parq", ".parquet"},
    .sniff = is_parquet_set,
    .open = open_parquet_set,
};

/* An array may have many thousands of extents, so they are searched as a tree. The middle one of a
 * run has the bounds of the whole run, and the runs on either side of it are its branches. */
#include "sources/icechunk/index.h"

#include "sources/icechunk/manifest.h"
#include "sources/zarr/delegate.h"

#include <stdlib.h>
#include <string.h>

/* The slots of a snapshot's reference to a manifest. */
enum { MANIFEST_ID, MANIFEST_EXTENTS };

static const struct ncref_icechunk_array *array_of(const struct ncref_chunk_index *index)
{
    return (const struct ncref_icechunk_array *)index;
}

/* Counts the extents in a run that hold a position, and gives the number of one of them. */
static size_t find_extents(const struct ncref_icechunk_array *array, size_t start, size_t end,
                           const uint64_t *at, uint64_t *number)
{
    size_t middle = start + (end - start) / 2;
    if (start == end || !ncref_extent_box_holds(array->extents[middle].bounds, array->rank, at))
        return 0;
    bool is_here = ncref_extent_box_holds(array->extents[middle].box, array->rank, at);
    if (is_here)
        *number = middle;
    return is_here + find_extents(array, start, middle, at, number) +
           find_extents(array, middle + 1, end, at, number);
}

static int name_page(const struct ncref_icechunk_array *array, const uint64_t *at,
                     struct ncref_ref *ref, struct ncref_error *err)
{
    size_t count = find_extents(array, 0, array->extent_count, at, &ref->page);
    if (count != 1)
        return count == 0 ? NC_NOERR : ncref_extents_fail_overlap(err);
    ncref_buf_truncate(&ref->scratch, 0);
    ncref_buf_puts(&ref->scratch, "manifests/");
    ncref_buf_puts(&ref->scratch, array->extents[ref->page].manifest.text);
    ref->kind = NCREF_REF_OBJECT;
    ref->target = ref->scratch.data;
    ref->is_key = ref->is_page = true;
    return ref->scratch.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

static int locate(const struct ncref_chunk_index *index, uint64_t chunk,
                  const struct ncref_block *page, struct ncref_ref *ref, struct ncref_error *err)
{
    const struct ncref_icechunk_array *array = array_of(index);
    uint64_t at[NCREF_MAX_RANK];
    ncref_grid_position(array->rank, array->grid, chunk, at);
    *ref = (struct ncref_ref){.kind = NCREF_REF_ABSENT, .scratch = ref->scratch};
    if (!page)
        return name_page(array, at, ref, err);
    struct ncref_manifest manifest = ncref_manifest_in(page);
    size_t number = 0;
    int status = NC_NOERR;
    if (ncref_manifest_seek(&manifest, at, &number))
        status = ncref_manifest_ref(&manifest, number, &array->repository->containers, ref, err);
    ncref_manifest_reset(&manifest);
    return status;
}

static int parse_page(const struct ncref_chunk_index *index, uint64_t number, const uint8_t *bytes,
                      size_t size, struct ncref_block *page, struct ncref_error *err)
{
    const struct ncref_icechunk_array *array = array_of(index);
    return ncref_manifest_parse(bytes, size, &array->extents[number].manifest, array->node_id,
                                array->rank, page, err);
}

static const struct ncref_index_ops ops = {
    .locate = locate, .parse_page = parse_page, .each_ref = ncref_icechunk_each_ref};

/* No ranges stand for the whole array. One that has shrunk keeps manifests for chunks that it no
 * longer has. */
static void add_extent(struct ncref_icechunk_array *array, struct ncref_flat *snapshot,
                       size_t table)
{
    size_t rank = (size_t)array->rank;
    struct ncref_flat_vector ranges =
        ncref_flat_vector(snapshot, table, MANIFEST_EXTENTS, 2 * sizeof(uint32_t));
    snapshot->is_damaged |= ranges.count > 0 && ranges.count != ncref_max(rank, 1);
    struct ncref_extent extent = {.manifest = ncref_icechunk_id_in(snapshot, table, MANIFEST_ID),
                                  .box = array->numbers + 4 * rank * array->extent_count};
    extent.bounds = extent.box + 2 * rank;
    for (size_t axis = 0; axis < rank; axis++) {
        uint64_t range = (uint64_t)UINT32_MAX << 32;
        if (axis < ranges.count)
            range = ncref_flat_load(snapshot, ranges.start + axis * sizeof range, sizeof range);
        uint32_t from = (uint32_t)range;
        uint32_t to = (uint32_t)ncref_min(range >> 32, array->grid[axis]);
        if (from >= to)
            return;
        extent.box[2 * axis] = from;
        extent.box[2 * axis + 1] = to;
        extent.first_chunk = extent.first_chunk * array->grid[axis] + from;
    }
    array->extents[array->extent_count++] = extent;
}

static int by_first_chunk(const void *a, const void *b)
{
    return NCREF_ORDER(((const struct ncref_extent *)a)->first_chunk,
                       ((const struct ncref_extent *)b)->first_chunk);
}

/* Sets the bounds of a run, and widens `outer` to hold them. That may be null. */
static void set_bounds(struct ncref_icechunk_array *array, size_t start, size_t end,
                       uint32_t *outer)
{
    if (start == end)
        return;
    size_t middle = start + (end - start) / 2;
    size_t count = 2 * (size_t)array->rank;
    uint32_t *bounds = array->extents[middle].bounds;
    memcpy(bounds, array->extents[middle].box, count * sizeof *bounds);
    set_bounds(array, start, middle, bounds);
    set_bounds(array, middle + 1, end, bounds);
    for (size_t i = 0; outer && i < count; i += 2) {
        outer[i] = (uint32_t)ncref_min(outer[i], bounds[i]);
        outer[i + 1] = (uint32_t)ncref_max(outer[i + 1], bounds[i + 1]);
    }
}

int ncref_icechunk_index_array(struct ncref_repository *repository, struct ncref_node *node,
                               const uint8_t *node_id, struct ncref_flat *snapshot,
                               struct ncref_flat_vector manifests, struct ncref_error *err)
{
    struct ncref_icechunk_array *array = malloc(sizeof *array);
    if (!array)
        return NCREF_FAIL_MEMORY(err);
    size_t rank = (size_t)node->array->rank;
    *array = (struct ncref_icechunk_array){
        .index = {.ops = &ops},
        .repository = repository,
        .next = repository->arrays,
        .rank = node->array->rank,
        .extents = calloc(manifests.count + 1, sizeof *array->extents),
        .numbers = calloc(4 * rank * manifests.count + 1, sizeof *array->numbers),
    };
    repository->arrays = array;
    if (!array->extents || !array->numbers)
        return NCREF_FAIL_MEMORY(err);
    memcpy(array->node_id, node_id, sizeof array->node_id);
    ncref_object_grid(node->array, array->grid);
    for (size_t i = 0; i < manifests.count; i++)
        add_extent(array, snapshot, ncref_flat_table_at(snapshot, manifests, i));
    NCREF_TRY(ncref_icechunk_check(snapshot, err));
    qsort(array->extents, array->extent_count, sizeof *array->extents, by_first_chunk);
    set_bounds(array, 0, array->extent_count, NULL);
    node->objects = &array->index;
    return NC_NOERR;
}

void ncref_icechunk_arrays_free(struct ncref_icechunk_array *first)
{
    for (struct ncref_icechunk_array *next; first; first = next) {
        next = first->next;
        free(first->extents);
        free(first->numbers);
        free(first);
    }
}

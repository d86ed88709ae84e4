#include "sources/zarr/index.h"

#include "base/grid.h"
#include "base/ranges.h"
#include "io/location.h"
#include "sources/zarr/annotations.h"

#include <stdlib.h>

#define PAGES_AT_ONCE 32

struct walk {
    const struct ncref_chunk_index *index;
    struct ncref_division bands; /* of the rows */
    uint64_t row_chunks;
    uint64_t band_pages;
    ncref_ref_visitor *visit;
    void *context;
    struct ncref_ref ref;
    bool met_absent;
    uint64_t first_page;
    struct ncref_block *pages; /* from `first_page` on; without data where one is absent */
};

void ncref_ref_start_key(struct ncref_ref *ref, const struct ncref_node *node)
{
    *ref = (struct ncref_ref){.scratch = ref->scratch};
    ncref_buf_truncate(&ref->scratch, 0);
    if (*node->path) {
        ncref_buf_puts(&ref->scratch, node->path);
        ncref_buf_puts(&ref->scratch, "/");
    }
}

int ncref_ref_end_key(struct ncref_ref *ref, enum ncref_ref_kind kind, struct ncref_error *err)
{
    ref->kind = kind;
    ref->target = ref->scratch.data;
    ref->is_key = true;
    return ref->scratch.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

/* Makes `ref` say where a page lies, by asking for its first chunk. */
static int locate_page(struct walk *walk, uint64_t page, struct ncref_error *err)
{
    const struct ncref_layout *array = walk->index->layout;
    uint64_t chunk = page * walk->index->page_chunks;
    if (array->sharding) {
        uint64_t first[NCREF_MAX_RANK];
        uint64_t count[NCREF_MAX_RANK];
        ncref_shard_box(array, page, first, count);
        chunk = ncref_grid_number(array->rank, array->grid, first);
    }
    return ncref_index_locate(walk->index, chunk, NULL, &walk->ref, err);
}

static int ask_for_page(struct walk *walk, uint64_t page, struct ncref_key_batch *batch,
                        struct ncref_error *err)
{
    const struct ncref_ref *ref = &walk->ref;
    NCREF_TRY(locate_page(walk, page, err));
    struct ncref_request request = {
        .span = ref->kind == NCREF_REF_OBJECT   ? NCREF_SPAN_WHOLE
                : ref->kind == NCREF_REF_SUFFIX ? NCREF_SPAN_SUFFIX
                                                : NCREF_SPAN_RANGE,
        .offset = ref->offset,
        .length = ref->kind == NCREF_REF_OBJECT ? NCREF_MAX_PAGE_BYTES : ref->length,
        .flags = ref->may_be_absent ? NCREF_MAY_BE_ABSENT : 0,
    };
    const char *folder = ncref_index_node(walk->index)->store->location;
    return ncref_key_batch_add(batch, folder, ref->target, &request, err);
}

static int take_page(struct walk *walk, uint64_t page, const struct ncref_request *reply,
                     struct ncref_error *err)
{
    /* A set that lists its partitions has their checksums, which tell the version better. */
    if (reply->flags & NCREF_MAY_BE_ABSENT)
        NCREF_TRY(ncref_index_check_object(walk->index, reply, err));
    if (reply->outcome == NCREF_GOT_ABSENT) {
        walk->met_absent = true;
        NCREF_TRY(locate_page(walk, page, err));
        return walk->ref.is_expected
                   ? ncref_check_absent(reply->settings, true, reply->location, err)
                   : NC_NOERR;
    }
    int status = walk->index->ops->parse_page(walk->index, page, reply->body.data, reply->body.size,
                                              &walk->pages[page - walk->first_page], err);
    if (status != NC_NOERR && reply->span != NCREF_SPAN_WHOLE) /* partitions name themselves */
        ncref_error_prefix(err, "%s", ncref_location_shown(reply->location).text);
    return status;
}

static int fetch_pages(struct walk *walk, uint64_t first, uint64_t end, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    int status = NC_NOERR;
    for (uint64_t page = first; page < end && status == NC_NOERR; page++)
        status = ask_for_page(walk, page, &batch, err);
    if (status == NC_NOERR)
        status = ncref_io_run(ncref_index_node(walk->index)->store->settings, batch.requests,
                              batch.count, err);
    for (size_t i = 0; i < batch.count && status == NC_NOERR; i++)
        status = take_page(walk, first + i, &batch.requests[i], err);
    ncref_key_batch_reset(&batch);
    return status;
}

static int visit_band(struct walk *walk, uint64_t band, struct ncref_error *err)
{
    const struct ncref_layout *array = walk->index->layout;
    bool has_pages = false;
    for (uint64_t i = 0; i < walk->band_pages; i++)
        has_pages |= walk->pages[band * walk->band_pages + i - walk->first_page].data != NULL;
    struct ncref_range rows = ncref_division_cell(walk->bands, band);
    uint64_t end =
        ncref_min(ncref_range_end(rows), array->chunk_count / walk->row_chunks) * walk->row_chunks;
    for (uint64_t chunk = rows.offset * walk->row_chunks; has_pages && chunk < end; chunk++) {
        uint64_t number = array->sharding ? ncref_shard_place(array, chunk).shard : band;
        const struct ncref_block *page = &walk->pages[number - walk->first_page];
        if (!page->data)
            continue;
        NCREF_TRY(ncref_index_locate(walk->index, chunk, page, &walk->ref, err));
        if (walk->ref.kind != NCREF_REF_ABSENT)
            NCREF_TRY(walk->visit(walk->context, chunk, &walk->ref, err));
    }
    return NC_NOERR;
}

static int visit_bands(struct walk *walk, uint64_t first, uint64_t end, struct ncref_error *err)
{
    walk->first_page = first * walk->band_pages;
    uint64_t end_page = end * walk->band_pages;
    int status = NC_NOERR;
    for (uint64_t i = walk->first_page; i < end_page && status == NC_NOERR; i += PAGES_AT_ONCE)
        status = fetch_pages(walk, i, ncref_min(i + PAGES_AT_ONCE, end_page), err);
    for (uint64_t band = first; band < end && status == NC_NOERR; band++)
        status = visit_band(walk, band, err);
    for (uint64_t i = 0; i < end_page - walk->first_page; i++)
        ncref_block_reset(&walk->pages[i]);
    return status;
}

int ncref_pages_each_ref(const struct ncref_chunk_index *index, uint64_t first_band,
                         uint64_t end_band, ncref_ref_visitor *visit, void *context,
                         struct ncref_error *err)
{
    const struct ncref_layout *array = index->layout;
    struct walk walk = {.index = index,
                        .bands = {.length = array->sharding ? 1 : index->page_chunks},
                        .row_chunks = 1,
                        .band_pages = 1,
                        .visit = visit,
                        .context = context};
    if (array->sharding && array->rank > 0)
        walk.bands = ncref_object_division(array, 0);
    for (int axis = 1; array->sharding && axis < array->rank; axis++) {
        walk.row_chunks *= array->grid[axis];
        walk.band_pages *= ncref_objects_along(array, axis);
    }
    end_band =
        ncref_min(end_band, ncref_division_count(walk.bands, array->chunk_count / walk.row_chunks));
    uint64_t step = ncref_max(1, PAGES_AT_ONCE / walk.band_pages);
    walk.pages = calloc(step * walk.band_pages, sizeof *walk.pages);
    int status = walk.pages ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    for (uint64_t band = first_band; band < end_band && status == NC_NOERR; band += step)
        status = visit_bands(&walk, band, ncref_min(band + step, end_band), err);
    if (status == NC_NOERR && walk.met_absent)
        status = ncref_index_recheck(index, ncref_index_node(index)->store->settings, err);
    free(walk.pages);
    ncref_ref_reset(&walk.ref);
    return status;
}

static int locate(const struct ncref_chunk_index *index, uint64_t chunk,
                  const struct ncref_block *page, struct ncref_ref *ref, struct ncref_error *err)
{
    const struct ncref_node *node = ncref_index_node(index);
    const struct ncref_sharding *sharding = node->array->sharding;
    ncref_ref_start_key(ref, node);
    ncref_chunk_key(node->array, chunk, &ref->scratch);
    ref->may_be_absent = !page;
    if (!sharding) {
        ref->is_expected = ncref_was_written(node->array, chunk);
        return ncref_ref_end_key(ref, NCREF_REF_OBJECT, err);
    }
    struct ncref_shard_place place = ncref_shard_place(node->array, chunk);
    if (!page) {
        ref->is_expected = ncref_was_written(node->array, place.shard);
        ref->is_page = true;
        ref->page = place.shard;
        ref->length = ncref_shard_index_bytes(node->array, place.shard);
        return ncref_ref_end_key(ref, sharding->index_at_start ? NCREF_REF_RANGE : NCREF_REF_SUFFIX,
                                 err);
    }
    const struct ncref_shard_slot *slots = (const void *)page->data;
    if (ncref_shard_slot_is_absent(slots[place.slot]))
        return NC_NOERR;
    ref->offset = slots[place.slot].offset;
    ref->length = slots[place.slot].length;
    return ncref_ref_end_key(ref, NCREF_REF_RANGE, err);
}

static int parse_page(const struct ncref_chunk_index *index, uint64_t number, const uint8_t *bytes,
                      size_t size, struct ncref_block *page, struct ncref_error *err)
{
    return ncref_shard_decode_index(index->layout, number, bytes, size, page, err);
}

static int each_ref(const struct ncref_chunk_index *index, ncref_ref_visitor *visit, void *context,
                    struct ncref_error *err)
{
    const struct ncref_layout *array = index->layout;
    if (array->unreadable && array->zarr_format == 3) {
        *err = *array->unreadable; /* not even its keys are known */
        return err->code;
    }
    if (array->sharding && array->chunk_count > 0)
        return ncref_pages_each_ref(index, 0, UINT64_MAX, visit, context, err);
    struct ncref_ref ref = {0};
    int status = NC_NOERR;
    for (uint64_t chunk = 0; chunk < array->chunk_count && status == NC_NOERR; chunk++) {
        status = locate(index, chunk, NULL, &ref, err);
        if (status == NC_NOERR)
            status = visit(context, chunk, &ref, err);
    }
    ncref_ref_reset(&ref);
    return status;
}

const struct ncref_index_ops ncref_zarr_index_ops = {
    .locate = locate, .parse_page = parse_page, .each_ref = each_ref};

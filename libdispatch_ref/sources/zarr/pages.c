#include "sources/zarr/pages.h"

#include "io/location.h"
#include "model/batch.h"
#include "sources/zarr/version.h"

#include <stdlib.h>

#define INDEXES_AT_ONCE 32

struct walk {
    const struct ncref_store *store;
    const struct ncref_node *node;
    const struct ncref_index_layout *layout;
    ncref_ref_visitor *visit;
    void *context;
    struct ncref_ref ref;
    bool met_absent;
    uint64_t first_index;
    struct ncref_block *indexes; /* from `first_index` on; without data where one is absent */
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

static int ask_for_index(struct walk *walk, uint64_t index, struct ncref_key_batch *batch,
                         struct ncref_error *err)
{
    const struct ncref_ref *ref = &walk->ref;
    uint64_t chunk = walk->layout->first_chunk(walk->store, walk->node, index);
    NCREF_TRY(walk->store->form->locate(walk->store, walk->node, chunk, NULL, &walk->ref, err));
    struct ncref_request request = {
        .span = ref->kind == NCREF_REF_OBJECT   ? NCREF_SPAN_WHOLE
                : ref->kind == NCREF_REF_SUFFIX ? NCREF_SPAN_SUFFIX
                                                : NCREF_SPAN_RANGE,
        .offset = ref->offset,
        .length = ref->kind == NCREF_REF_OBJECT ? NCREF_MAX_PAGE_BYTES : ref->length,
        .flags = ref->may_be_absent ? NCREF_MAY_BE_ABSENT : 0,
    };
    return ncref_key_batch_add(batch, walk->store->location, ref->target, &request, err);
}

/* A store that lists its indexes has their checksums, which tell the version better. */
static int admit(struct walk *walk, uint64_t index, const struct ncref_request *reply,
                 struct ncref_error *err)
{
    if (!(reply->flags & NCREF_MAY_BE_ABSENT))
        return NC_NOERR;
    NCREF_TRY(ncref_version_check_object(walk->store, walk->node, reply, err));
    if (reply->outcome != NCREF_GOT_ABSENT)
        return NC_NOERR;
    walk->met_absent = true;
    uint64_t chunk = walk->layout->first_chunk(walk->store, walk->node, index);
    NCREF_TRY(walk->store->form->locate(walk->store, walk->node, chunk, NULL, &walk->ref, err));
    return walk->ref.is_expected ? ncref_store_check_absent(walk->store, true, reply->location, err)
                                 : NC_NOERR;
}

static int fetch_indexes(struct walk *walk, uint64_t first, uint64_t end, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    int status = NC_NOERR;
    for (uint64_t index = first; index < end && status == NC_NOERR; index++)
        status = ask_for_index(walk, index, &batch, err);
    if (status == NC_NOERR)
        status = ncref_io_run(walk->store->settings, batch.requests, batch.count, err);
    for (size_t i = 0; i < batch.count && status == NC_NOERR; i++) {
        const struct ncref_request *request = &batch.requests[i];
        status = admit(walk, first + i, request, err);
        if (status != NC_NOERR || request->outcome == NCREF_GOT_ABSENT)
            continue;
        status = walk->store->form->parse_index(walk->store, walk->node, first + i,
                                                request->body.data, request->body.size,
                                                &walk->indexes[first + i - walk->first_index], err);
        if (status != NC_NOERR && request->span != NCREF_SPAN_WHOLE) /* those name themselves */
            ncref_error_prefix(err, "%s", ncref_location_shown(request->location).text);
    }
    ncref_key_batch_reset(&batch);
    return status;
}

static bool is_empty_band(const struct walk *walk, uint64_t band)
{
    uint64_t count = walk->layout->band_indexes;
    for (uint64_t i = 0; i < count; i++)
        if (walk->indexes[band * count + i - walk->first_index].data)
            return false;
    return true;
}

static int visit_band(struct walk *walk, uint64_t band, struct ncref_error *err)
{
    if (is_empty_band(walk, band))
        return NC_NOERR;
    const struct ncref_index_layout *layout = walk->layout;
    uint64_t end = ncref_min((band + 1) * layout->band_chunks, walk->node->array->chunk_count);
    for (uint64_t chunk = band * layout->band_chunks; chunk < end; chunk++) {
        uint64_t number = layout->index_of(walk->store, walk->node, chunk);
        const struct ncref_block *index = &walk->indexes[number - walk->first_index];
        if (!index->data)
            continue;
        NCREF_TRY(
            walk->store->form->locate(walk->store, walk->node, chunk, index, &walk->ref, err));
        if (walk->ref.kind != NCREF_REF_ABSENT)
            NCREF_TRY(walk->visit(walk->context, chunk, &walk->ref, err));
    }
    return NC_NOERR;
}

static int visit_bands(struct walk *walk, uint64_t first, uint64_t end, struct ncref_error *err)
{
    walk->first_index = first * walk->layout->band_indexes;
    uint64_t end_index = end * walk->layout->band_indexes;
    int status = NC_NOERR;
    for (uint64_t i = walk->first_index; i < end_index && status == NC_NOERR; i += INDEXES_AT_ONCE)
        status = fetch_indexes(walk, i, ncref_min(i + INDEXES_AT_ONCE, end_index), err);
    for (uint64_t band = first; band < end && status == NC_NOERR; band++)
        status = visit_band(walk, band, err);
    for (uint64_t i = 0; i < end_index - walk->first_index; i++)
        ncref_block_reset(&walk->indexes[i]);
    return status;
}

int ncref_indexes_each_ref(const struct ncref_store *store, const struct ncref_node *node,
                           const struct ncref_index_layout *layout, uint64_t first_band,
                           uint64_t end_band, ncref_ref_visitor *visit, void *context,
                           struct ncref_error *err)
{
    uint64_t step = ncref_max(1, INDEXES_AT_ONCE / layout->band_indexes);
    struct walk walk = {.store = store,
                        .node = node,
                        .layout = layout,
                        .visit = visit,
                        .context = context,
                        .indexes = calloc(step * layout->band_indexes, sizeof *walk.indexes)};
    int status = walk.indexes ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    for (uint64_t band = first_band; band < end_band && status == NC_NOERR; band += step)
        status = visit_bands(&walk, band, ncref_min(band + step, end_band), err);
    if (status == NC_NOERR && walk.met_absent)
        status = ncref_version_check_array(store, node, err);
    free(walk.indexes);
    ncref_ref_reset(&walk.ref);
    return status;
}

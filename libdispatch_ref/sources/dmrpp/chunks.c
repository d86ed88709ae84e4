/* Values that lie in the granule: a variable's layout, its fill, and references to its chunks. */
#include "sources/dmrpp/import.h"

#include "model/build.h"
#include "model/numbers.h"
#include "model/types.h"
#include "plugins/hdf5_filters.h"
#include "sources/scan/file_var.h"
#include "sources/scan/members.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_FILTERS 8

/* One range of a chunk. */
struct piece {
    uint64_t chunk;
    const struct ncref_dmrpp_chunk *listed;
};

/* How one array of the document is stored. */
struct storage {
    struct ncref_dmrpp_import *import;
    const struct ncref_dmrpp_array *array;
    const struct ncref_dmrpp_node *node; /* `chunks`, or null */
    bool is_chunked, is_big_endian;
    uint64_t chunk[NCREF_MAX_RANK];
    unsigned filters[MOST_FILTERS];
    size_t filter_count;
    uint64_t offsets[NCREF_DMRPP_MOST_MEMBERS + 1]; /* of each member, then an element's size */
    struct ncref_numbers fills;

    struct piece *pieces; /* in order */
    size_t piece_count;
    uint64_t chunk_count; /* that they make up */
    struct ncref_granule *granule;
};

static uint64_t element_bytes(const struct storage *storage)
{
    return storage->offsets[storage->array->member_count];
}

static struct ncref_dtype dtype_of(const struct storage *storage, const struct ncref_var *var)
{
    if (var->type != NC_STRING)
        return ncref_dtype_of(var->type, storage->is_big_endian);
    struct ncref_dtype dtype = ncref_dtype_of(NC_CHAR, false);
    dtype.size = ncref_max(storage->array->string_bytes, 1);
    return dtype;
}

static uint64_t member_bytes(const struct storage *storage, size_t position)
{
    const struct ncref_dmrpp_member *member = &storage->array->members[position];
    return member->count * dtype_of(storage, member->var).size;
}

/* `structOffset` leaves out the first member's. Without it, the members are packed. */
static int read_offsets(struct storage *storage, struct ncref_error *err)
{
    int count = (int)storage->array->member_count;
    int given = ncref_dmrpp_sizes(ncref_dmrpp_get(storage->node, "structOffset"),
                                  storage->offsets + 1, count);
    for (int i = 0; i < count; i++) {
        uint64_t end = storage->offsets[i] + member_bytes(storage, (size_t)i);
        if (given == 0)
            storage->offsets[i + 1] = end;
        else if (given != count || storage->offsets[i + 1] < end)
            return NCREF_FAIL(err, NCREF_EUNFIT, "its structOffset does not fit its members");
    }
    return NC_NOERR;
}

/* A document without a version lists the filters in any order. Its server takes them in the order
 * of this table. */
static int read_filters(struct storage *storage, struct ncref_error *err)
{
    static const struct {
        const char *name;
        unsigned id;
    } known[] = {{"shuffle", NCREF_HDF5_SHUFFLE},
                 {"deflate", NCREF_HDF5_DEFLATE},
                 {"fletcher32", NCREF_HDF5_FLETCHER32}};
    bool is_ordered = ncref_dmrpp_get(storage->import->root, "version") != NULL;
    size_t ranks[MOST_FILTERS] = {0};
    struct ncref_slice rest = ncref_slice_of(ncref_dmrpp_get(storage->node, "compressionType"));
    while ((rest = ncref_slice_trimmed(rest)).size > 0) {
        struct ncref_slice name = ncref_slice_take(&rest, ' ');
        size_t rank = 0;
        while (rank < NCREF_COUNT_OF(known) && !ncref_slice_is(name, known[rank].name))
            rank++;
        if (rank == NCREF_COUNT_OF(known))
            return NCREF_FAIL(err, NCREF_EUNFIT, "DMR++ has no filter \"%.*s\"",
                              NCREF_SLICE_ARGS(name));
        if (storage->filter_count == MOST_FILTERS)
            return NCREF_FAIL(err, NCREF_EUNFIT, "it has more than %d filters", MOST_FILTERS);
        size_t at = storage->filter_count++;
        for (; !is_ordered && at > 0 && ranks[at - 1] > rank; at--)
            ranks[at] = ranks[at - 1];
        ranks[at] = rank;
    }
    for (size_t i = 0; i < storage->filter_count; i++)
        storage->filters[i] = known[ranks[i]].id;
    return NC_NOERR;
}

static int read_chunk_shape(struct storage *storage, struct ncref_error *err)
{
    const struct ncref_dmrpp_array *array = storage->array;
    const struct ncref_dmrpp_node *sizes = ncref_dmrpp_child(storage->node, "chunkDimensionSizes");
    if (!sizes)
        sizes = ncref_dmrpp_child(array->node, "chunkDimensionSizes");
    int rank = ncref_dmrpp_sizes(ncref_dmrpp_text(sizes), storage->chunk, array->rank);
    storage->is_chunked = rank != 0;
    for (int axis = 0; rank == 0 && axis < array->rank; axis++)
        storage->chunk[axis] = ncref_max(array->shape[axis], 1);
    uint64_t bytes = ncref_volume(array->rank, storage->chunk, element_bytes(storage));
    if ((rank != 0 && rank != array->rank) || bytes == 0)
        return NCREF_FAIL(err, NCREF_EUNFIT, "its chunkDimensionSizes do not fit its dimensions");
    return bytes < UINT64_MAX ? NC_NOERR
                              : NCREF_FAIL(err, NCREF_EUNFIT, "its chunks are too large");
}

static int by_place(const void *a, const void *b)
{
    const struct piece *left = a;
    const struct piece *right = b;
    if (left->chunk != right->chunk)
        return left->chunk < right->chunk ? -1 : 1;
    return (left->listed->piece > right->listed->piece) -
           (left->listed->piece < right->listed->piece);
}

/* An array that has shrunk can keep chunks beyond its end, and those are passed over. */
static int list_pieces(struct storage *storage, struct ncref_error *err)
{
    const struct ncref_dmrpp_array *array = storage->array;
    const struct ncref_dmrpp_chunks *list = array->node->chunks;
    if (list->fault)
        return NCREF_FAIL(err, NCREF_EUNFIT, "%s", list->fault);
    if (storage->is_chunked && list->rank != array->rank && list->rank != 0)
        return NCREF_FAIL(err, NCREF_EUNFIT, "its chunks' positions do not fit its dimensions");
    if (!(storage->pieces = calloc(list->count + 1, sizeof *storage->pieces)))
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < list->count; i++) {
        struct piece piece = {.listed = &list->items[i]};
        bool is_inside = true;
        for (int axis = 0; axis < array->rank; axis++) {
            uint64_t start =
                axis < list->rank ? list->starts[i * (size_t)list->rank + (size_t)axis] : 0;
            uint64_t length = storage->chunk[axis];
            if (start % length != 0)
                return NCREF_FAIL(err, NCREF_EUNFIT, "one of its chunks lies off their grid");
            is_inside &= start < array->shape[axis];
            piece.chunk = piece.chunk * ncref_ceil_div(array->shape[axis], length) + start / length;
        }
        if (is_inside)
            storage->pieces[storage->piece_count++] = piece;
    }
    qsort(storage->pieces, storage->piece_count, sizeof *storage->pieces, by_place);
    return NC_NOERR;
}

/* How many pieces from `first` on make up one chunk. */
static size_t count_pieces(const struct storage *storage, size_t first)
{
    size_t end = first + 1;
    while (end < storage->piece_count && storage->pieces[end].chunk == storage->pieces[first].chunk)
        end++;
    return end - first;
}

static int check_pieces(struct storage *storage, struct ncref_error *err)
{
    uint64_t plain = ncref_volume(storage->array->rank, storage->chunk, element_bytes(storage));
    for (size_t first = 0, count; first < storage->piece_count; first += count) {
        count = count_pieces(storage, first);
        uint64_t bytes = 0;
        for (size_t i = 0; i < count; i++) {
            const struct ncref_dmrpp_chunk *listed = storage->pieces[first + i].listed;
            if (listed->piece != i || i == NCREF_MOST_PIECES || listed->range.length == 0 ||
                !NCREF_ADD_FITS(bytes, listed->range.length, &bytes))
                return NCREF_FAIL(err, NCREF_EUNFIT,
                                  "one of its chunks is listed twice, is empty, lacks a block or "
                                  "has more than %d",
                                  NCREF_MOST_PIECES);
            bool skips = listed->skipped % (1U << storage->filter_count) != 0;
            if (skips && (count > 1 || storage->array->is_structure))
                return NCREF_FAIL(err, NCREF_EUNFIT,
                                  "a structure or a linked block of it skips a filter");
        }
        if (storage->filter_count == 0 && bytes != plain)
            return NCREF_FAIL(err, NCREF_EUNFIT,
                              "a chunk has %" PRIu64 " bytes and no filter, but its values take "
                              "%" PRIu64,
                              bytes, plain);
        storage->chunk_count++;
    }
    return NC_NOERR;
}

/* A variable that the server could not map has no `chunks`, or one that says nothing. */
static int describe(struct storage *storage, struct ncref_error *err)
{
    const struct ncref_dmrpp_array *array = storage->array;
    const char *fill = ncref_dmrpp_get(storage->node, "fillValue");
    const char *order = ncref_dmrpp_get(storage->node, "byteOrder");
    bool is_empty = ncref_volume(array->rank, array->shape, 1) == 0;
    if (!array->node->chunks && !fill && !(storage->node && storage->node->first) && !is_empty)
        return NCREF_FAIL(err, NCREF_EUNFIT, "the document does not say where its values are");
    bool has_pointers = fill && strstr(fill, "variable-length");
    for (size_t i = 0; i < array->member_count && array->node->chunks; i++)
        has_pointers |= array->members[i].var->type == NC_STRING && array->string_bytes == 0;
    if (has_pointers)
        return NCREF_FAIL(err, NCREF_EUNFIT,
                          "the document gives neither its strings nor their size");
    if (order && *order && !ncref_slice_is_among(ncref_slice_of(order), "LE,BE"))
        return NCREF_FAIL(err, NCREF_EUNFIT, "its byteOrder is neither LE nor BE");
    storage->is_big_endian = ncref_slice_is(ncref_slice_of(order), "BE");
    if (fill && !ncref_numbers_read_text(fill, &storage->fills))
        storage->fills.count = 0;
    if (storage->fills.failed)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(read_offsets(storage, err));
    NCREF_TRY(read_filters(storage, err));
    NCREF_TRY(read_chunk_shape(storage, err));
    if (array->node->chunks)
        NCREF_TRY(list_pieces(storage, err));
    return check_pieces(storage, err);
}

static bool prints_as(nc_type type, const void *value, long double number)
{
    char texts[2][32];
    (void)snprintf(texts[0], sizeof texts[0], "%Lg", ncref_number_at(type, value, 0));
    (void)snprintf(texts[1], sizeof texts[1], "%Lg", number);
    return strcmp(texts[0], texts[1]) == 0;
}

/* `fillValue` has one number, or one for each value of a structure. False unless that gives the
 * member one number. */
static bool find_fill(const struct storage *storage, size_t position, long double *number)
{
    const struct ncref_dmrpp_member *members = storage->array->members;
    const struct ncref_numbers *fills = &storage->fills;
    uint64_t first = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < storage->array->member_count; i++) {
        first += i < position ? members[i].count : 0;
        total += members[i].count;
    }
    if (fills->count != 1 && fills->count != total)
        return false;
    *number = fills->values[fills->count > 1 ? first : 0];
    for (uint64_t i = 1; fills->count > 1 && i < members[position].count; i++)
        if (fills->values[first + i] != *number)
            return false;
    return true;
}

/* `fillValue` is HDF5's. It has only six digits, so a real number that prints alike is taken for
 * the variable's or the type's fill value. False if it cannot be used. */
static bool find_absent(const struct storage *storage, size_t position, union ncref_value *absent)
{
    const struct ncref_var *var = storage->array->members[position].var;
    const char *text = ncref_dmrpp_get(storage->node, "fillValue");
    *absent = ncref_var_fill(var);
    if (!text)
        return true;
    if (!ncref_type_is_number(var->type)) {
        bool is_known = strncmp(text, "unsupported", strlen("unsupported")) != 0;
        if (is_known && var->type == NC_STRING)
            absent->text = (char *)text;
        else if (is_known)
            absent->bytes[0] = (uint8_t)*text;
        return true;
    }
    long double number = 0;
    if (!find_fill(storage, position, &number))
        return false;
    const void *usual = ncref_type_default_fill(var->type);
    bool is_real = var->type == NC_FLOAT || var->type == NC_DOUBLE;
    if (is_real && prints_as(var->type, absent, number))
        return true;
    if (is_real && prints_as(var->type, usual, number))
        number = ncref_number_at(var->type, usual, 0);
    return ncref_number_convert(number, var->type, true, absent);
}

static int add_codecs(const struct storage *storage, size_t position, struct ncref_item *codecs,
                      struct ncref_error *err)
{
    if (storage->array->is_structure &&
        !ncref_json_push(codecs, ncref_member_codec(storage->offsets[position],
                                                    member_bytes(storage, position),
                                                    element_bytes(storage))))
        return NCREF_FAIL_MEMORY(err);
    const char *text = ncref_dmrpp_get(storage->node, "deflateLevel");
    uint64_t levels[MOST_FILTERS];
    int level_count = ncref_dmrpp_sizes(
        text ? text : ncref_dmrpp_get(storage->node, "deflate_level"), levels, MOST_FILTERS);
    int deflates = 0;
    for (size_t i = 0; i < storage->filter_count; i++) {
        unsigned value = (unsigned)ncref_min(element_bytes(storage), INT_MAX);
        struct ncref_hdf5_filter filter = {storage->filters[i], &value, 1};
        if (filter.id == NCREF_HDF5_DEFLATE)
            value = deflates < level_count ? (unsigned)ncref_min(levels[deflates++], 9) : 1;
        struct ncref_item *codec = NULL;
        NCREF_TRY(ncref_hdf5_filter_codec(filter, &codec, err));
        if (!ncref_json_push(codecs, codec))
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

static int new_layout(const struct storage *storage, size_t position, struct ncref_layout **layout,
                      struct ncref_error *err)
{
    struct ncref_file_var stored;
    ncref_file_var_init(&stored, storage->array->members[position].var);
    memcpy(stored.chunk, storage->chunk, (size_t)storage->array->rank * sizeof *stored.chunk);
    stored.dtype = dtype_of(storage, stored.var);
    stored.codecs = ncref_json_new_array();
    int status =
        stored.codecs ? add_codecs(storage, position, stored.codecs, err) : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = ncref_file_var_layout(&stored, layout, err);
    ncref_file_var_reset(&stored);
    return status == NC_NOERR || status == NC_ENOMEM ? status : NCREF_EUNFIT;
}

/* A chunk that skipped a filter is fetched, and held encoded like the others. */
static int put_rewritten(const struct storage *storage, struct ncref_chunk_index *index,
                         struct piece piece, struct ncref_error *err)
{
    const struct ncref_layout *layout = index->layout;
    NCREF_TRY(ncref_dmrpp_expand(storage->import, layout->chunk_elements, layout->dtype.size, err));
    NCREF_TRY(ncref_dmrpp_expand(storage->import, 1, piece.listed->range.length, err));
    struct ncref_block bytes = {0};
    struct ncref_block elements = {0};
    int status = ncref_granule_read(storage->granule, piece.listed->range, &bytes, err);
    if (status == NC_NOERR)
        status = ncref_chunk_decode(layout, piece.listed->skipped, bytes.data, bytes.size,
                                    &elements, err);
    ncref_block_reset(&bytes);
    if (status == NC_NOERR)
        status = ncref_pipeline_encode(layout->pipeline, elements.data, elements.size, &bytes, err);
    struct ncref_ref ref = {.kind = NCREF_REF_INLINE, .bytes = bytes.data, .length = bytes.size};
    if (status == NC_NOERR)
        status = ncref_index_put(index, piece.chunk, &ref, err);
    ncref_block_reset(&bytes);
    ncref_block_reset(&elements);
    return status;
}

static int put_references(const struct storage *storage, struct ncref_chunk_index *index,
                          struct ncref_error *err)
{
    struct ncref_ranges ranges = {0};
    int status = NC_NOERR;
    for (size_t first = 0, count; status == NC_NOERR && first < storage->piece_count;
         first += count) {
        const struct piece *pieces = &storage->pieces[first];
        count = count_pieces(storage, first);
        ranges.count = 0;
        for (size_t i = 0; status == NC_NOERR && i < count; i++)
            status = ncref_ranges_add(&ranges, pieces[i].listed->range.offset,
                                      pieces[i].listed->range.length, err);
        struct ncref_ref ref = {.kind = count > 1 ? NCREF_REF_PIECES : NCREF_REF_RANGE,
                                .target = storage->granule->target,
                                .offset = pieces->listed->range.offset,
                                .length = pieces->listed->range.length,
                                .pieces = ranges.items,
                                .piece_count = ranges.count};
        if (status == NC_NOERR)
            status = pieces->listed->skipped % (1U << storage->filter_count) != 0
                         ? put_rewritten(storage, index, *pieces, err)
                         : ncref_index_put(index, pieces->chunk, &ref, err);
    }
    ncref_ranges_reset(&ranges);
    return status;
}

static int add_expectation(const struct storage *storage, const struct ncref_dmrpp_member *member,
                           struct ncref_error *err)
{
    const struct ncref_dmrpp_array *array = storage->array;
    struct ncref_expectation expectation = {
        .var = member->var,
        .granule = storage->granule,
        .path = ncref_format("%s%s%s", array->path, array->is_structure ? "_" : "",
                             array->is_structure ? ncref_dmrpp_name(member->node) : ""),
        .chunks = calloc(storage->piece_count + 1, sizeof *expectation.chunks),
        .chunk_count = storage->piece_count,
        .may_be_edited = ncref_dmrpp_attr(array->node, "origname") != NULL};
    for (size_t i = 0; expectation.chunks && i < storage->piece_count; i++)
        expectation.chunks[i] = (struct ncref_file_chunk){storage->pieces[i].chunk,
                                                          storage->pieces[i].listed->range, 0};
    return ncref_granules_add_expectation(storage->import->granules, expectation, err);
}

static int put_member(const struct storage *storage, size_t position, struct ncref_error *err)
{
    const struct ncref_dmrpp_member *member = &storage->array->members[position];
    struct ncref_var *var = member->var;
    union ncref_value absent;
    bool has_absent = find_absent(storage, position, &absent);
    struct ncref_layout *layout = NULL;
    NCREF_TRY(new_layout(storage, position, &layout, err));
    bool is_sparse = storage->chunk_count < layout->chunk_count;
    if (is_sparse && !has_absent) {
        ncref_layout_free(layout);
        return NCREF_FAIL(err, NCREF_EUNFIT,
                          "it lacks chunks, and its fillValue is not one value of its type");
    }
    struct ncref_chunk_index *index = NULL;
    struct ncref_placement placement = {.absent = is_sparse ? &absent : NULL};
    NCREF_TRY(ncref_var_add_array(var->group->dataset, var, layout, &placement, &index, err));
    var->is_chunked = storage->is_chunked || storage->filter_count > 0;
    if (!storage->granule)
        return NC_NOERR;
    int status = put_references(storage, index, err);
    if (status != NC_NOERR && storage->import->scan.options->keeps_unfit)
        return ncref_layout_finish(layout, status, err);
    return status == NC_NOERR ? add_expectation(storage, member, err) : status;
}

int ncref_dmrpp_put_chunks(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_array *array,
                           struct ncref_error *err)
{
    struct storage storage = {import, array, .node = ncref_dmrpp_child(array->node, "chunks")};
    int status = describe(&storage, err);
    const char *href = array->node->chunks ? array->node->chunks->href : NULL;
    if (status == NC_NOERR && ncref_volume(array->rank, array->shape, 1) > 0)
        status = ncref_granules_find(import->granules, href, &storage.granule, err);
    for (size_t i = 0; status == NC_NOERR && i < array->member_count; i++)
        status = ncref_scan_keep_unfit(&import->scan, array->members[i].var,
                                       put_member(&storage, i, err), err);
    free(storage.pieces);
    ncref_numbers_reset(&storage.fills);
    return status;
}

#include "sources/icechunk/manifest.h"

#include <string.h>
#include <zstd.h>

#define MAX_DICTIONARY_BYTES NCREF_MIB
#define MAX_INFLATED_LOCATION_BYTES 1024 /* as in Icechunk */
#define MAX_ETAG_BYTES 1024

/* The slots of a manifest's tables. */
enum { MANIFEST_ARRAYS = 1, MANIFEST_DICTIONARY };
enum { ARRAY_NODE_ID, ARRAY_REFS };
enum {
    REF_POSITION,
    REF_INLINE,
    REF_OFFSET,
    REF_LENGTH,
    REF_CHUNK_ID,
    REF_LOCATION,
    REF_ETAG,
    REF_TIME,
    REF_COMPRESSED_LOCATION,
};

/* A page is the manifest's FlatBuffer, and then this. */
struct trailer {
    struct ncref_flat_vector refs;
    int rank;
};

struct ncref_manifest ncref_manifest_in(const struct ncref_block *page)
{
    struct trailer trailer;
    size_t size = page->size - sizeof trailer;
    memcpy(&trailer, page->data + size, sizeof trailer);
    return (struct ncref_manifest){{page->data, size, false}, trailer.refs, trailer.rank, NULL};
}

void ncref_manifest_reset(struct ncref_manifest *manifest)
{
    ZSTD_freeDCtx(manifest->inflater);
    manifest->inflater = NULL;
}

void ncref_manifest_position(struct ncref_manifest *manifest, size_t number, uint64_t *at)
{
    struct ncref_flat *flat = &manifest->flat;
    struct ncref_flat_vector position = ncref_flat_vector(
        flat, ncref_flat_table_at(flat, manifest->refs, number), REF_POSITION, sizeof(uint32_t));
    /* VirtualiZarr has put scalars at [0]. */
    bool is_such_scalar = manifest->rank == 0 && position.count == 1 &&
                          ncref_flat_load(flat, position.start, sizeof(uint32_t)) == 0;
    flat->is_damaged |= position.count != (size_t)manifest->rank && !is_such_scalar;
    for (size_t axis = 0; axis < (size_t)manifest->rank; axis++)
        at[axis] =
            ncref_flat_load(flat, position.start + axis * sizeof(uint32_t), sizeof(uint32_t));
}

static int compare(int rank, const uint64_t *a, const uint64_t *b)
{
    for (int axis = 0; axis < rank; axis++)
        if (a[axis] != b[axis])
            return a[axis] < b[axis] ? -1 : 1;
    return 0;
}

bool ncref_manifest_seek(struct ncref_manifest *manifest, const uint64_t *at, size_t *number)
{
    uint64_t here[NCREF_MAX_RANK] = {0};
    *number = 0;
    for (size_t end = manifest->refs.count; *number < end;) {
        size_t middle = *number + (end - *number) / 2;
        ncref_manifest_position(manifest, middle, here);
        int order = compare(manifest->rank, here, at);
        if (order == 0) {
            *number = middle;
            return true;
        }
        if (order < 0)
            *number = middle + 1;
        else
            end = middle;
    }
    return false;
}

/* A search among unsorted references would take chunks that are there for absent. */
static int check_order(struct ncref_manifest *manifest, struct ncref_error *err)
{
    uint64_t at[2][NCREF_MAX_RANK] = {0};
    for (size_t i = 0; i < manifest->refs.count; i++) {
        ncref_manifest_position(manifest, i, at[i % 2]);
        if (manifest->flat.is_damaged)
            break;
        if (i > 0 && compare(manifest->rank, at[1 - i % 2], at[i % 2]) >= 0)
            return NCREF_FAIL(err, NCREF_EBROKEN, "its references are out of order");
    }
    return ncref_icechunk_check(&manifest->flat, err);
}

/* None if the manifest lacks that array. */
static struct ncref_flat_vector find_refs(struct ncref_flat *flat, const uint8_t *node_id)
{
    struct ncref_flat_vector arrays =
        ncref_flat_tables(flat, ncref_flat_root(flat), MANIFEST_ARRAYS);
    for (size_t i = 0; i < arrays.count; i++) {
        size_t array = ncref_flat_table_at(flat, arrays, i);
        const uint8_t *id =
            ncref_flat_struct(flat, array, ARRAY_NODE_ID, NCREF_ICECHUNK_NODE_ID_BYTES);
        flat->is_damaged |= !id;
        if (id && memcmp(id, node_id, NCREF_ICECHUNK_NODE_ID_BYTES) == 0)
            return ncref_flat_tables(flat, array, ARRAY_REFS);
    }
    return (struct ncref_flat_vector){0};
}

int ncref_manifest_parse(const uint8_t *file, size_t size, const struct ncref_icechunk_id *id,
                         const uint8_t *node_id, int rank, struct ncref_block *page,
                         struct ncref_error *err)
{
    NCREF_TRY(ncref_icechunk_unpack(file, size, NCREF_ICECHUNK_MANIFEST, id, page, err));
    struct ncref_manifest manifest = {.flat = {page->data, page->size, false}, .rank = rank};
    manifest.refs = find_refs(&manifest.flat, node_id);
    if (rank == 0) /* one at [] has replaced one at [0] */
        manifest.refs.count = ncref_min(manifest.refs.count, 1);
    NCREF_TRY(check_order(&manifest, err));
    struct trailer trailer = {manifest.refs, rank};
    NCREF_TRY(ncref_block_resize(page, page->size + sizeof trailer, err));
    memcpy(page->data + page->size - sizeof trailer, &trailer, sizeof trailer);
    return NC_NOERR;
}

static int start_inflater(struct ncref_manifest *manifest, struct ncref_error *err)
{
    struct ncref_flat *flat = &manifest->flat;
    struct ncref_slice dictionary =
        ncref_flat_bytes(flat, ncref_flat_root(flat), MANIFEST_DICTIONARY);
    if (!(manifest->inflater = ZSTD_createDCtx()))
        return NCREF_FAIL_MEMORY(err);
    if (dictionary.size == 0 || dictionary.size > MAX_DICTIONARY_BYTES ||
        ZSTD_isError(
            ZSTD_DCtx_loadDictionary(manifest->inflater, dictionary.start, dictionary.size)))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "its dictionary of locations is missing, damaged or above %zu bytes",
                          MAX_DICTIONARY_BYTES);
    return NC_NOERR;
}

/* Points `location`, which is compressed, to its text in `room`. */
static int inflate_location(struct ncref_manifest *manifest, struct ncref_slice *location,
                            char *room, struct ncref_error *err)
{
    if (!manifest->inflater)
        NCREF_TRY(start_inflater(manifest, err));
    size_t size = ZSTD_decompressDCtx(manifest->inflater, room, MAX_INFLATED_LOCATION_BYTES,
                                      location->start, location->size);
    if (ZSTD_isError(size))
        return NCREF_FAIL(err, NCREF_EBROKEN, "a compressed location is damaged or above %d bytes",
                          MAX_INFLATED_LOCATION_BYTES);
    *location = (struct ncref_slice){room, size};
    return NC_NOERR;
}

/* The scratch buffer gets the target, and then the ETag. */
static int read_virtual(struct ncref_manifest *manifest, size_t table,
                        const struct ncref_containers *containers, struct ncref_ref *ref,
                        struct ncref_error *err)
{
    struct ncref_flat *flat = &manifest->flat;
    char room[MAX_INFLATED_LOCATION_BYTES];
    struct ncref_slice location = ncref_flat_bytes(flat, table, REF_COMPRESSED_LOCATION);
    if (location.start)
        NCREF_TRY(inflate_location(manifest, &location, room, err));
    else
        location = ncref_flat_bytes(flat, table, REF_LOCATION);
    NCREF_TRY(ncref_containers_target(containers, location, &ref->scratch, err));

    struct ncref_slice etag = ncref_flat_bytes(flat, table, REF_ETAG);
    if (etag.size == 0) {
        ref->latest_time = (uint32_t)ncref_flat_number(flat, table, REF_TIME, sizeof(uint32_t));
        return NC_NOERR;
    }
    if (etag.size > MAX_ETAG_BYTES || memchr(etag.start, '\0', etag.size))
        return NCREF_FAIL(err, NCREF_EBROKEN, "an ETag holds a NUL or passes %d bytes",
                          MAX_ETAG_BYTES);
    ncref_buf_append(&ref->scratch, "", 1);
    ncref_buf_append(&ref->scratch, etag.start, etag.size);
    ref->etag = ref->scratch.failed ? NULL : ref->scratch.data + ref->scratch.size - etag.size;
    return NC_NOERR;
}

int ncref_manifest_ref(struct ncref_manifest *manifest, size_t number,
                       const struct ncref_containers *containers, struct ncref_ref *ref,
                       struct ncref_error *err)
{
    struct ncref_flat *flat = &manifest->flat;
    size_t table = ncref_flat_table_at(flat, manifest->refs, number);
    struct ncref_slice bytes = ncref_flat_bytes(flat, table, REF_INLINE);
    const uint8_t *id = ncref_flat_struct(flat, table, REF_CHUNK_ID, NCREF_ICECHUNK_ID_BYTES);
    bool is_virtual = ncref_flat_table(flat, table, REF_LOCATION) ||
                      ncref_flat_table(flat, table, REF_COMPRESSED_LOCATION);
    *ref =
        (struct ncref_ref){.kind = NCREF_REF_RANGE,
                           .offset = ncref_flat_number(flat, table, REF_OFFSET, sizeof(uint64_t)),
                           .length = ncref_flat_number(flat, table, REF_LENGTH, sizeof(uint64_t)),
                           .is_key = id != NULL,
                           .scratch = ref->scratch};
    ncref_buf_truncate(&ref->scratch, 0);
    if ((bytes.start != NULL) + (id != NULL) + is_virtual != 1 || ref->offset > INT64_MAX ||
        ref->length > INT64_MAX - ref->offset)
        return ncref_icechunk_fail_damaged(err);
    if (bytes.start) {
        *ref = (struct ncref_ref){.kind = NCREF_REF_INLINE,
                                  .bytes = (const uint8_t *)bytes.start,
                                  .length = bytes.size,
                                  .scratch = ref->scratch};
        return ncref_icechunk_check(flat, err);
    }
    if (id) {
        ncref_buf_puts(&ref->scratch, "chunks/");
        ncref_buf_puts(&ref->scratch, ncref_icechunk_id_of(id).text);
    } else {
        NCREF_TRY(read_virtual(manifest, table, containers, ref, err));
    }
    ref->target = ref->scratch.data;
    return ref->scratch.failed ? NCREF_FAIL_MEMORY(err) : ncref_icechunk_check(flat, err);
}

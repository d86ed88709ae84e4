#include "refs/zarr/nczarr.h"

#include "plugins/hdf5_filters.h"

#include <stdlib.h>
#include <string.h>

#define SZIP_LITTLE_ENDIAN 8U
#define SZIP_BIG_ENDIAN 16U
#define SZIP_ALWAYS (1U | 128U) /* the options that HDF5 adds to any mask */
#define SZIP_MAX_BLOCKS 128     /* in a scanline */

struct correction {
    const struct ncref_array *array;
    struct ncref_item *metadata;
    bool is_changed;
};

/* Whether the root says that netCDF-C wrote the store, in a release before `release`. */
static bool was_written_before(const struct ncref_store *store, const char *release)
{
    const struct ncref_item *attributes = ncref_store_node_at(store, 0)->attributes;
    const char *properties = ncref_json_member_text(attributes, "_NCProperties");
    const char *version = properties ? strstr(properties, "netcdf=") : NULL;
    return version && strstr(properties, "nczarr=") &&
           strverscmp(version + strlen("netcdf="), release) < 0;
}

/* Before 4.9.3, NCZarr declares a byte order without swapping any bytes. Before 4.9.1, it declares
 * char as a UTF-32 character. */
static void correct_dtype(const struct ncref_store *store, struct correction *correction)
{
    const struct ncref_dtype *dtype = &correction->array->dtype;
    char *text = ncref_json_text(ncref_json_member(correction->metadata, "dtype"));
    bool has_old_note =
        ncref_json_member_in_any_case(correction->metadata, "_nczarr_array") != NULL;
    bool has_oldest_note = ncref_json_member(correction->metadata, "_NCZARR_ARRAY") != NULL;
    if (!text)
        return;
    if (dtype->big_endian && ncref_dtype_is_number(dtype) &&
        (has_old_note || was_written_before(store, "4.9.3"))) {
        text[0] = '<';
        correction->is_changed = true;
    }
    if (strcmp(text, "<U1") == 0 && (has_oldest_note || was_written_before(store, "4.9.1"))) {
        text[0] = '>';
        text[1] = 'S';
        correction->is_changed = true;
    }
}

static bool is_zero(const struct ncref_item *item)
{
    int64_t value = -1;
    return ncref_json_is_string(item) ? strcmp(item->text, "0") == 0
                                      : ncref_json_to_int64(item, &value) && value == 0;
}

/* NCZarr records what the user asked for, and works out the rest from the variable. */
static bool szip_values(const struct correction *correction, const struct ncref_item *codec,
                        unsigned *values)
{
    const struct ncref_array *array = correction->array;
    uint64_t mask = 0;
    uint64_t block = 0;
    if (!ncref_json_to_uint64(ncref_json_member(codec, "mask"), &mask) || mask > UINT16_MAX ||
        !ncref_json_to_uint64(ncref_json_member(codec, "pixels-per-block"), &block) ||
        block > UINT16_MAX || array->rank == 0)
        return false;
    uint64_t row = array->shape[array->rank - 1];
    values[0] = ((unsigned)mask & ~(SZIP_LITTLE_ENDIAN | SZIP_BIG_ENDIAN)) | SZIP_ALWAYS |
                (array->dtype.big_endian ? SZIP_BIG_ENDIAN : SZIP_LITTLE_ENDIAN);
    values[1] = (unsigned)block;
    values[2] = 8 * (unsigned)array->dtype.size;
    values[3] =
        (unsigned)ncref_min(row < block ? array->chunk_elements : row, block * SZIP_MAX_BLOCKS);
    return true;
}

static int correct_codec(struct correction *correction, struct ncref_item *codec,
                         struct ncref_error *err)
{
    const char *id = ncref_json_member_text(codec, "id");
    unsigned values[4] = {(unsigned)correction->array->dtype.size};
    struct ncref_hdf5_filter filter = {.values = values, .value_count = NCREF_COUNT_OF(values)};
    if (id && strcmp(id, "shuffle") == 0 && is_zero(ncref_json_member(codec, "elementsize")))
        filter.id = NCREF_HDF5_SHUFFLE;
    else if (id && strcmp(id, "szip") == 0 && szip_values(correction, codec, values))
        filter.id = NCREF_HDF5_SZIP;
    else
        return NC_NOERR;
    struct ncref_item *complete = NULL;
    NCREF_TRY(ncref_hdf5_filter_codec(filter, &complete, err));
    struct ncref_item *members = codec->first;
    codec->first = complete->first;
    complete->first = members;
    ncref_json_free(complete);
    correction->is_changed = true;
    return NC_NOERR;
}

static int correct_array(struct ncref_store *store, struct ncref_node *node,
                         struct ncref_error *err)
{
    struct correction correction = {.array = node->array, .metadata = node->metadata};
    correct_dtype(store, &correction);
    const struct ncref_item *filters = ncref_json_member(node->metadata, "filters");
    struct ncref_item *filter = NULL;
    NCREF_JSON_EACH (filter, filters)
        NCREF_TRY(correct_codec(&correction, filter, err));
    NCREF_TRY(correct_codec(&correction, ncref_json_member(node->metadata, "compressor"), err));
    if (!correction.is_changed)
        return NC_NOERR;
    ncref_array_free(node->array);
    return ncref_array_parse(node->metadata, &node->array, err);
}

int ncref_nczarr_correct(struct ncref_store *store, struct ncref_error *err)
{
    for (size_t i = 0; i < store->nodes.count; i++) {
        struct ncref_node *node = ncref_store_node_at(store, i);
        if (node->array)
            NCREF_TRY(correct_array(store, node, err));
    }
    return NC_NOERR;
}

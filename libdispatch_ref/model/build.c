#include "model/build.h"

#include "base/grid.h"
#include "model/memory_index.h"
#include "model/types.h"
#include "plugins/strings.h"

#include <stdlib.h>

#define COMPRESS_ABOVE_BYTES (4 * NCREF_KIB)

struct built_array {
    struct ncref_memory_index memory;
    struct ncref_layout *layout;
    char *name;
};

static void free_array(void *pointer)
{
    struct built_array *array = pointer;
    ncref_memory_index_reset(&array->memory);
    ncref_layout_free(array->layout);
    free(array->name);
    free(array);
}

int ncref_var_add_array(struct ncref_dataset *dataset, struct ncref_var *var,
                        struct ncref_layout *layout, const struct ncref_placement *placement,
                        struct ncref_chunk_index **index, struct ncref_error *err)
{
    struct built_array *array = calloc(1, sizeof *array);
    if (!array) {
        ncref_layout_free(layout);
        return NCREF_FAIL_MEMORY(err);
    }
    array->layout = layout;
    NCREF_TRY(ncref_dataset_keep(dataset, array, free_array, err));
    array->name = ncref_member_path(var->group, var->name);
    if (!array->name)
        return NCREF_FAIL_MEMORY(err);
    ncref_memory_index_init(&array->memory, array->name, layout, &dataset->refs);
    *index = &array->memory.index;
    NCREF_TRY(ncref_dataset_add_index(dataset, *index, err));
    return ncref_var_add_stored(var, *index, placement ? placement : &(struct ncref_placement){0},
                                err);
}

int ncref_index_put(struct ncref_chunk_index *index, uint64_t chunk, const struct ncref_ref *ref,
                    struct ncref_error *err)
{
    struct ncref_memory_index *memory = (struct ncref_memory_index *)index;
    if (chunk >= index->layout->chunk_count)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk of \"%s\" lies outside it", index->name);
    NCREF_TRY(ncref_ref_list_add_copy(memory->list, ref, err));
    if (!ncref_memory_index_put(memory, chunk, (uint32_t)memory->list->count - 1))
        return NCREF_FAIL_MEMORY(err);
    return NC_NOERR;
}

/* Encodes an array's one chunk, and inlines it. */
static int put_encoded(struct ncref_chunk_index *index, const void *elements, size_t size,
                       struct ncref_error *err)
{
    const struct ncref_layout *layout = index->layout;
    if (layout->unreadable)
        return ncref_error_copy(err, layout->unreadable);
    struct ncref_block encoded = {0};
    int status = ncref_pipeline_encode(layout->pipeline, elements, size, &encoded, err);
    struct ncref_ref ref = {
        .kind = NCREF_REF_INLINE, .bytes = encoded.data, .length = encoded.size};
    if (status == NC_NOERR)
        status = ncref_index_put(index, 0, &ref, err);
    ncref_block_reset(&encoded);
    return status;
}

static struct ncref_item *codec(const char *id, const char *setting, uint64_t value)
{
    struct ncref_item *made = ncref_json_pair("id", ncref_json_new_string(id));
    return setting ? ncref_json_with(made, setting, ncref_json_new_uint64(value)) : made;
}

static struct ncref_item *inline_codecs(const struct ncref_var *var,
                                        const struct ncref_dtype *dtype, size_t size)
{
    struct ncref_item *codecs = ncref_json_new_array();
    if (dtype->kind == NCREF_KIND_VLEN)
        codecs = ncref_json_pushed(codecs, codec("vlen-utf8", NULL, 0));
    if (size <= COMPRESS_ABOVE_BYTES)
        return codecs;
    if (ncref_type_is_number(var->type) && dtype->size == ncref_type_size(var->type) &&
        dtype->size > 1)
        codecs = ncref_json_pushed(codecs, codec("shuffle", "elementsize", dtype->size));
    return ncref_json_pushed(codecs, codec("zlib", "level", 1));
}

int ncref_var_put_elements(struct ncref_dataset *dataset, struct ncref_var *var,
                           struct ncref_dtype dtype, const void *elements, size_t size,
                           struct ncref_error *err)
{
    struct ncref_item *codecs = inline_codecs(var, &dtype, size);
    struct ncref_layout_spec spec = {
        .rank = var->rank, .shape = var->shape, .dtype = dtype, .codecs = codecs};
    struct ncref_layout *layout = NULL;
    int status = codecs ? ncref_layout_new(&spec, &layout, err) : NCREF_FAIL_MEMORY(err);
    ncref_json_free(codecs);
    NCREF_TRY(status);
    struct ncref_chunk_index *index = NULL;
    NCREF_TRY(ncref_var_add_array(dataset, var, layout, NULL, &index, err));
    if (index->layout->chunk_count == 0)
        return NC_NOERR;
    return put_encoded(index, elements, size, err);
}

int ncref_var_put_values(struct ncref_dataset *dataset, struct ncref_var *var, const void *values,
                         struct ncref_error *err)
{
    struct ncref_dtype dtype = ncref_dtype_of(var->type, false);
    size_t count = ncref_volume(var->rank, var->shape, 1);
    if (var->type != NC_STRING)
        return ncref_var_put_elements(dataset, var, dtype, values, count * dtype.size, err);

    struct ncref_buf items = {0};
    ncref_strings_pack(values, count, NULL, &items);
    int status = items.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : ncref_var_put_elements(dataset, var, dtype, items.data, items.size, err);
    ncref_buf_reset(&items);
    return status;
}

void ncref_dataset_seal(struct ncref_dataset *dataset)
{
    for (size_t i = 0; i < dataset->kept_count; i++)
        if (dataset->kept[i].release == free_array)
            ncref_memory_index_seal(&((struct built_array *)dataset->kept[i].object)->memory);
}

#include "write/zarr/inline.h"

#include "base/grid.h"
#include "base/json_tree.h"
#include "model/build.h"
#include "model/types.h"
#include "plugins/strings.h"
#include "sources/zarr/store.h"

#define COMPRESS_ABOVE_BYTES (4 * NCREF_KIB)

static struct ncref_item *codec(const char *id, const char *parameter, uint64_t value)
{
    return ncref_json_with(ncref_json_pair("id", ncref_json_new_string(id)), parameter,
                           ncref_json_new_uint64(value));
}

/* Null without memory, and the chunk then stays uncompressed. */
static struct ncref_item *choose_codecs(nc_type type, const struct ncref_zarr_layout *layout)
{
    struct ncref_item *codecs = ncref_json_new_array();
    if (ncref_type_is_number(type) && ncref_type_size(type) > 1 && !layout->dtype)
        codecs = ncref_json_pushed(codecs, codec("shuffle", "elementsize", ncref_type_size(type)));
    return ncref_json_pushed(codecs, codec("zlib", "level", 1));
}

int ncref_export_elements(const struct ncref_var *var, struct ncref_zarr_layout layout,
                          const void *elements, size_t size, struct ncref_store *store,
                          struct ncref_error *err)
{
    struct ncref_item *codecs =
        size > COMPRESS_ABOVE_BYTES ? choose_codecs(var->type, &layout) : NULL;
    layout = (struct ncref_zarr_layout){
        .zarr_format = 2, .big_endian = layout.big_endian, .dtype = layout.dtype, .codecs = codecs};
    struct ncref_documents documents = {0};
    const struct ncref_node *node = NULL;
    int status = ncref_export_var(var, &layout, &documents, err);
    if (status == NC_NOERR)
        status = ncref_documents_store(&documents, store, &node, err);
    if (status == NC_NOERR && node->array->chunk_count > 0)
        status = ncref_index_put_elements((struct ncref_chunk_index *)&node->index, 0, elements,
                                          size, &(size_t){0}, err);
    ncref_documents_reset(&documents);
    ncref_json_free(codecs);
    return status;
}

int ncref_export_values(const struct ncref_var *var, const void *values, struct ncref_store *store,
                        struct ncref_error *err)
{
    struct ncref_zarr_layout layout = {.big_endian = false};
    size_t count = ncref_volume(var->rank, var->shape, 1);
    if (var->type != NC_STRING)
        return ncref_export_elements(var, layout, values, count * ncref_type_size(var->type), store,
                                     err);

    struct ncref_buf items = {0};
    ncref_strings_pack(values, count, NULL, &items);
    int status = items.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : ncref_export_elements(var, layout, items.data, items.size, store, err);
    ncref_buf_reset(&items);
    return status;
}

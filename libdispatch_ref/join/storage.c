#include "join/storage.h"

#include "base/json_tree.h"
#include "model/types.h"
#include "plugins/registry.h"

#include <stdio.h>
#include <string.h>

/* Settings that only an encoder reads, and the v3 names that numcodecs does not know. */
static bool matters_to_decoding(const char *codec, const char *parameter)
{
    return strcmp(codec, "blosc") != 0 && strcmp(parameter, "level") != 0 &&
           strcmp(parameter, "acceleration") != 0 && strcmp(parameter, "id") != 0;
}

static struct ncref_item *decoding_codec(const char *id, const struct ncref_item *parameters)
{
    struct ncref_item *codec = ncref_json_pair("id", ncref_json_new_string(id));
    const struct ncref_item *parameter;
    NCREF_JSON_EACH (parameter, parameters)
        if (parameter->name && matters_to_decoding(id, parameter->name))
            codec = ncref_json_with(codec, parameter->name, ncref_json_copy(parameter));
    return codec;
}

static struct ncref_item *decoding_codecs(const struct ncref_pipeline *pipeline)
{
    struct ncref_item *codecs = ncref_json_new_array();
    for (size_t i = 0; i < ncref_pipeline_length(pipeline); i++)
        codecs = ncref_json_pushed(codecs, decoding_codec(ncref_pipeline_name(pipeline, i),
                                                          ncref_pipeline_parameters(pipeline, i)));
    return codecs;
}

/* The v2 dtype where it is not the netCDF type's own, else "". */
static void spell_dtype(const struct ncref_dtype *dtype, char *text, size_t size)
{
    char order = dtype->big_endian ? '>' : '<';
    *text = '\0';
    if (dtype->kind == NCREF_KIND_VLEN)
        snprintf(text, size, "|O");
    else if (dtype->kind == NCREF_KIND_BYTES && dtype->size > 1)
        snprintf(text, size, "|S%zu", dtype->size);
    else if (dtype->kind == NCREF_KIND_UTF32)
        snprintf(text, size, "%cU%zu", order, dtype->size / 4);
    else if (dtype->kind == NCREF_KIND_FLOAT && dtype->size == 2)
        snprintf(text, size, "%cf2", order);
}

static bool is_order_f(const struct ncref_node *node)
{
    const struct ncref_layout *array = node->array;
    const char *order = ncref_json_member_text(node->metadata, "order");
    if (array->unreadable)
        return order && strcmp(order, "F") == 0;
    for (int axis = 0; axis < array->rank; axis++)
        if (array->stored_axes[axis] != array->rank - 1 - axis)
            return false;
    return array->is_transposed;
}

/* A v2 array passes its codecs on as they are written, known or not. */
static bool has_v2_codecs(const struct ncref_layout *array)
{
    if (array->unreadable)
        return array->zarr_format == 2 && array->unreadable->code == NCREF_EUNKNOWN;
    const struct ncref_codec *codec;
    struct ncref_error ignored;
    for (size_t i = 0; i < ncref_pipeline_length(array->pipeline); i++)
        if (ncref_codec_find(ncref_pipeline_name(array->pipeline, i), &codec, &ignored) != NC_NOERR)
            return false;
    return true;
}

static bool can_be_referenced(const struct ncref_stored_form *form)
{
    const struct ncref_layout *array = form->segment->node->array;
    enum ncref_kind kind = array->dtype.kind;
    if (kind == NCREF_KIND_STRUCT || kind == NCREF_KIND_RAW || kind == NCREF_KIND_UNKNOWN)
        return false;
    if ((kind == NCREF_KIND_DATETIME || kind == NCREF_KIND_TIMEDELTA) &&
        !ncref_dtype_is_plain(&array->dtype))
        return false;
    bool is_unpacked = form->segment->translation && form->segment->translation->is_packed;
    return (!array->is_transposed || is_order_f(form->segment->node)) && has_v2_codecs(array) &&
           (form->type == form->holding->var->type || is_unpacked);
}

static bool copy_unless_null(const struct ncref_item *metadata, const char *name,
                             struct ncref_item **copy)
{
    const struct ncref_item *member = ncref_json_member(metadata, name);
    if (!member || ncref_json_is_null(member))
        return true;
    *copy = ncref_json_copy(member);
    return *copy != NULL;
}

static int describe_encoding(struct ncref_stored_form *form, struct ncref_error *err)
{
    const struct ncref_node *node = form->segment->node;
    const struct ncref_layout *array = node->array;
    char dtype[32];
    spell_dtype(&array->dtype, dtype, sizeof dtype);
    form->dtype = *dtype ? ncref_json_new_string(dtype) : NULL;
    form->is_order_f = is_order_f(node);
    ncref_buf_printf(&form->encoding, "%d %s %d %d", form->type, dtype,
                     array->dtype.big_endian && array->dtype.size > 1, form->is_order_f);

    struct ncref_item *decoding =
        array->unreadable ? ncref_json_new_array() : decoding_codecs(array->pipeline);
    bool ok = decoding && (form->dtype || !*dtype);
    if (ok)
        ncref_json_print(decoding, &form->encoding);
    if (array->zarr_format == 3) {
        form->codecs = decoding;
    } else {
        ncref_json_free(decoding);
        ok = ok && copy_unless_null(node->metadata, "filters", &form->codecs) &&
             copy_unless_null(node->metadata, "compressor", &form->compressor);
    }
    if (ok && array->unreadable && form->codecs)
        ncref_json_print(form->codecs, &form->encoding);
    if (ok && array->unreadable && form->compressor)
        ncref_json_print(form->compressor, &form->encoding);
    return ok && !form->encoding.failed ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

struct census {
    uint64_t count;
    bool has_targets;
    bool is_uncertain;
};

static int count_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    (void)chunk;
    (void)err;
    struct census *census = context;
    census->count++;
    census->has_targets |= ref->kind != NCREF_REF_INLINE;
    census->is_uncertain |= ref->may_be_absent;
    return NC_NOERR;
}

static void copy_extents(struct ncref_stored_form *form)
{
    const struct ncref_holding *holding = form->holding;
    const struct ncref_var *var = holding->var;
    form->shape[0] = form->chunk[0] = 1; /* a scalar's one chunk */
    for (int axis = 0, own = 0; axis < var->rank + holding->adds_axis; axis++) {
        bool is_added = holding->adds_axis && axis == holding->axis;
        uint64_t skipped = own == var->segment_axis ? form->skipped : 0;
        form->shape[axis] = is_added ? 1 : form->segment->shape[own] + skipped;
        form->chunk[axis] = is_added ? 1 : form->segment->chunk[own] + skipped;
        own += !is_added;
    }
}

int ncref_stored_form_init(struct ncref_stored_form *form, const struct ncref_holding *holding,
                           const struct ncref_segment *segment, struct ncref_error *err)
{
    const struct ncref_translation *how = segment->translation;
    const struct ncref_layout *array = segment->node->array;
    bool is_unpacked = how && how->is_packed;
    *form =
        (struct ncref_stored_form){.holding = holding,
                                   .segment = segment,
                                   .type = ncref_dtype_shown_as(&array->dtype),
                                   .skipped = how ? how->skipped : 0,
                                   .absent = is_unpacked ? how->stored_absent : segment->absent};
    copy_extents(form);
    form->can_be_referenced = can_be_referenced(form);
    if (!form->can_be_referenced)
        return NC_NOERR;
    NCREF_TRY(describe_encoding(form, err));
    if (is_unpacked)
        form->packing = how->packing;
    else if (holding->joined->conversion == NCREF_UNPACKED)
        NCREF_TRY(ncref_holding_packing(holding, &form->packing, err));

    struct census census = {0};
    NCREF_TRY(ncref_index_each_ref(&segment->node->index, count_ref, &census, err));
    form->has_targets = census.has_targets;
    form->has_absent = census.count < array->chunk_count || census.is_uncertain;
    if (form->has_absent && !is_unpacked)
        return ncref_segment_absent(holding->var, segment, &form->absent, err);
    return NC_NOERR;
}

void ncref_stored_form_reset(struct ncref_stored_form *form)
{
    ncref_json_free(form->dtype);
    ncref_json_free(form->codecs);
    ncref_json_free(form->compressor);
    ncref_buf_reset(&form->encoding);
    *form = (struct ncref_stored_form){0};
}

bool ncref_stored_form_splits(const struct ncref_stored_form *form, int axis)
{
    const struct ncref_layout *array = form->segment->node->array;
    for (int earlier = 0; earlier < axis; earlier++)
        if (form->chunk[earlier] != 1)
            return false;
    return !array->unreadable && !array->is_transposed &&
           ncref_pipeline_length(array->pipeline) == 0;
}

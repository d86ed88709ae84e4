/* Each put_X stands above the take_X that reads it. Numbers are varints. */
#include "sources/scan/wire.h"

#include "base/bytes.h"
#include "base/varint.h"
#include "model/build.h"
#include "model/fingerprint.h"
#include "model/types.h"
#include "sources/scan/scan.h"

#include <stdlib.h>
#include <string.h>

/* A damaged file may have corrupted the helper's memory, so nothing is taken on trust. */
struct reader {
    const uint8_t *at;
    const uint8_t *end;
    bool is_broken; /* stays set, so a run of takes is checked once */
    struct ncref_dataset *dataset;
    struct ncref_error *err;
};

static int check(const struct reader *in)
{
    if (in->is_broken)
        return NCREF_FAIL(in->err, NC_EHDFERR, "its scan gave nonsense; the file may be damaged");
    return NC_NOERR;
}

static uint64_t take_number(struct reader *in)
{
    uint64_t number = 0;
    in->is_broken |= !ncref_varint_take(&in->at, in->end, &number);
    return in->is_broken ? 0 : number;
}

static size_t take_below(struct reader *in, size_t limit)
{
    uint64_t number = take_number(in);
    in->is_broken |= number >= limit;
    return in->is_broken ? 0 : number;
}

/* Each thing that is counted takes a byte or more. */
static size_t take_count(struct reader *in)
{
    return take_below(in, (size_t)(in->end - in->at));
}

static nc_type take_type(struct reader *in)
{
    nc_type type = (nc_type)take_below(in, NC_STRING + 1);
    in->is_broken |= type == NC_NAT;
    return in->is_broken ? NC_BYTE : type;
}

/* A NUL follows, so that text can be used where it lies. */
static void put_bytes(struct ncref_buf *out, const void *bytes, size_t size)
{
    ncref_varint_append(out, size);
    ncref_buf_append(out, size > 0 ? bytes : "", size);
    ncref_buf_append(out, "", 1);
}

static const char *take_bytes(struct reader *in, size_t *size)
{
    *size = take_count(in);
    in->is_broken = in->is_broken || *size >= (size_t)(in->end - in->at) || in->at[*size] != '\0';
    if (in->is_broken) {
        *size = 0;
        return "";
    }
    const char *bytes = (const char *)in->at;
    in->at += *size + 1;
    return bytes;
}

static void put_text(struct ncref_buf *out, const char *text)
{
    ncref_varint_append(out, text != NULL);
    if (text != NULL)
        put_bytes(out, text, strlen(text));
}

static const char *take_text_or_null(struct reader *in)
{
    return take_number(in) ? take_bytes(in, &(size_t){0}) : NULL;
}

static const char *take_text(struct reader *in)
{
    const char *text = take_text_or_null(in);
    return text != NULL ? text : "";
}

static void put_attrs(struct ncref_buf *out, const struct ncref_attrs *attrs)
{
    ncref_varint_append(out, attrs->count);
    for (size_t i = 0; i < attrs->count; i++) {
        const struct ncref_attr *attr = &attrs->items[i];
        put_text(out, attr->name);
        ncref_varint_append(out, (uint64_t)attr->type);
        if (attr->type != NC_STRING) {
            put_bytes(out, attr->values, attr->length * ncref_type_size(attr->type));
            continue;
        }
        ncref_varint_append(out, attr->length);
        for (size_t j = 0; j < attr->length; j++)
            put_text(out, ((char **)attr->values)[j]);
    }
}

static int take_strings(struct reader *in, struct ncref_attrs *attrs, const char *name)
{
    size_t length = take_count(in);
    const char **strings = calloc(length + 1, sizeof *strings);
    if (strings == NULL)
        return NCREF_FAIL_MEMORY(in->err);
    for (size_t i = 0; i < length; i++)
        strings[i] = take_text_or_null(in);
    int status = ncref_attrs_put(attrs, name, NC_STRING, length, strings, in->err);
    free(strings);
    return status;
}

static int take_attrs(struct reader *in, struct ncref_attrs *attrs)
{
    for (size_t left = take_count(in); left > 0; left--) {
        const char *name = take_text(in);
        nc_type type = take_type(in);
        if (type == NC_STRING) {
            NCREF_TRY(take_strings(in, attrs, name));
            continue;
        }
        size_t size = 0;
        const char *values = take_bytes(in, &size);
        NCREF_TRY(
            ncref_attrs_put(attrs, name, type, size / ncref_type_size(type), values, in->err));
    }
    return check(in);
}

static int put_ref(void *out, uint64_t chunk, const struct ncref_ref *ref, struct ncref_error *err)
{
    (void)err;
    ncref_varint_append(out, ref->kind);
    ncref_varint_append(out, chunk);
    if (ref->kind == NCREF_REF_INLINE) {
        put_bytes(out, ref->bytes, ref->length);
    } else {
        ncref_varint_append(out, ref->offset);
        ncref_varint_append(out, ref->length);
    }
    return NC_NOERR;
}

/* The list ends with NCREF_REF_ABSENT. */
static int take_refs(struct reader *in, struct ncref_chunk_index *index)
{
    struct ncref_ref ref = {.target = in->dataset->location};
    while ((ref.kind = (enum ncref_ref_kind)take_below(in, NCREF_REF_RANGE + 1)) !=
           NCREF_REF_ABSENT) {
        uint64_t chunk = take_number(in);
        if (ref.kind == NCREF_REF_INLINE) {
            size_t size = 0;
            ref.bytes = (const uint8_t *)take_bytes(in, &size);
            ref.length = size;
        } else {
            ref.offset = take_number(in);
            ref.length = take_number(in);
        }
        NCREF_TRY(ncref_index_put(index, chunk, &ref, in->err));
    }
    return check(in);
}

static void put_layout(struct ncref_buf *out, const struct ncref_layout *layout)
{
    for (int axis = 0; axis < layout->rank; axis++)
        ncref_varint_append(out, layout->chunk[axis]);
    ncref_varint_append(out, layout->dtype.kind);
    ncref_varint_append(out, layout->dtype.size);
    ncref_varint_append(out, layout->dtype.big_endian);
    struct ncref_buf codecs = {0};
    ncref_json_print(layout->codecs, &codecs);
    put_bytes(out, codecs.data, codecs.size);
    out->failed |= codecs.failed;
    ncref_buf_reset(&codecs);
    put_text(out, layout->unreadable != NULL ? layout->unreadable->text : NULL);
}

static int take_layout(struct reader *in, const struct ncref_var *var, struct ncref_layout **layout)
{
    uint64_t chunk[NCREF_MAX_RANK];
    struct ncref_layout_spec spec = {.rank = var->rank, .shape = var->shape, .chunk = chunk};
    for (int axis = 0; axis < var->rank; axis++)
        chunk[axis] = take_number(in);
    spec.dtype.kind = (enum ncref_kind)take_below(in, NCREF_KIND_STRUCT);
    spec.dtype.size = take_number(in);
    spec.dtype.big_endian = take_number(in);
    size_t size = 0;
    const char *text = take_bytes(in, &size);
    const char *unreadable = take_text_or_null(in);
    struct ncref_item *codecs = NULL;
    NCREF_TRY(check(in));
    NCREF_TRY(ncref_json_parse(text, size, &codecs, in->err));
    spec.codecs = codecs;
    int status = ncref_layout_new(&spec, layout, in->err);
    ncref_json_free(codecs);
    if (status == NC_NOERR && unreadable != NULL && (*layout)->unreadable == NULL)
        status = ncref_layout_finish(*layout, NCREF_FAIL(in->err, NC_EBADTYPE, "%s", unreadable),
                                     in->err);
    if (status != NC_NOERR)
        ncref_layout_free(*layout);
    return status;
}

static int put_var(struct ncref_buf *out, const struct ncref_var *var, struct ncref_error *err)
{
    put_text(out, var->name);
    ncref_varint_append(out, (uint64_t)var->group->id);
    ncref_varint_append(out, (uint64_t)var->type);
    ncref_varint_append(out, (uint64_t)var->rank);
    for (int axis = 0; axis < var->rank; axis++)
        ncref_varint_append(out, (uint64_t)var->dims[axis]->id);
    put_attrs(out, &var->attrs);
    ncref_varint_append(out, var->is_chunked);
    ncref_varint_append(out, var->is_compact);
    ncref_varint_append(out, var->has_no_fill);

    const struct ncref_segment *segment = var->segments;
    if (var->type == NC_STRING)
        put_text(out, segment->absent.text);
    else
        ncref_varint_append(out, ncref_load_le(segment->absent.bytes, sizeof(uint64_t)));
    put_layout(out, segment->layout);
    NCREF_TRY(ncref_index_each_ref(segment->index, put_ref, out, err));
    ncref_varint_append(out, NCREF_REF_ABSENT);
    return NC_NOERR;
}

static struct ncref_group *take_group_id(struct reader *in)
{
    return in->dataset->groups[take_below(in, in->dataset->group_count)];
}

static int take_var(struct reader *in, const char *name)
{
    struct ncref_group *group = take_group_id(in);
    nc_type type = take_type(in);
    int rank = (int)take_below(in, NCREF_MAX_RANK + 1);
    struct ncref_dim *dims[NCREF_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        size_t id = take_below(in, in->dataset->dim_count);
        NCREF_TRY(check(in));
        dims[axis] = in->dataset->dims[id];
    }
    struct ncref_var *var = NULL;
    NCREF_TRY(ncref_dataset_add_var(in->dataset, group, name, type, rank, dims, &var, in->err));
    NCREF_TRY(take_attrs(in, &var->attrs));
    var->is_chunked = take_number(in);
    var->is_compact = take_number(in);
    var->has_no_fill = take_number(in);

    union ncref_value absent = {0};
    if (type == NC_STRING)
        absent.text = (char *)take_text_or_null(in);
    else
        ncref_store_le(absent.bytes, take_number(in), sizeof(uint64_t));
    struct ncref_layout *layout = NULL;
    struct ncref_chunk_index *index = NULL;
    struct ncref_placement placement = {.absent = &absent};
    NCREF_TRY(take_layout(in, var, &layout));
    NCREF_TRY(ncref_var_add_array(in->dataset, var, layout, &placement, &index, in->err));
    return take_refs(in, index);
}

static void put_groups_and_dims(struct ncref_buf *out, const struct ncref_dataset *dataset)
{
    put_attrs(out, &dataset->groups[0]->attrs);
    ncref_varint_append(out, dataset->group_count - 1);
    for (size_t i = 1; i < dataset->group_count; i++) {
        put_text(out, dataset->groups[i]->name);
        ncref_varint_append(out, (uint64_t)dataset->groups[i]->parent->id);
        put_attrs(out, &dataset->groups[i]->attrs);
    }
    ncref_varint_append(out, dataset->dim_count);
    for (size_t i = 0; i < dataset->dim_count; i++) {
        put_text(out, dataset->dims[i]->name);
        ncref_varint_append(out, (uint64_t)dataset->dims[i]->group->id);
        ncref_varint_append(out, dataset->dims[i]->length);
        ncref_varint_append(out, dataset->dims[i]->is_unlimited);
    }
}

static int take_groups_and_dims(struct reader *in)
{
    NCREF_TRY(take_attrs(in, &in->dataset->groups[0]->attrs));
    for (size_t left = take_count(in); left > 0; left--) {
        const char *name = take_text(in);
        struct ncref_group *group = NULL;
        NCREF_TRY(ncref_dataset_add_group(in->dataset, take_group_id(in), name, &group, in->err));
        NCREF_TRY(take_attrs(in, &group->attrs));
    }
    for (size_t left = take_count(in); left > 0; left--) {
        const char *name = take_text(in);
        struct ncref_group *group = take_group_id(in);
        uint64_t length = take_number(in);
        struct ncref_dim *dim = NULL;
        NCREF_TRY(ncref_dataset_add_dim(in->dataset, group, name, length, take_number(in), &dim,
                                        in->err));
    }
    return NC_NOERR;
}

int ncref_wire_pack(const struct ncref_dataset *dataset, struct ncref_buf *bytes,
                    struct ncref_error *err)
{
    put_groups_and_dims(bytes, dataset);
    for (size_t i = 0; i < dataset->var_count; i++)
        if (dataset->vars[i]->segment_count > 0)
            NCREF_TRY(put_var(bytes, dataset->vars[i], err));
    put_text(bytes, NULL); /* in place of another variable's name */
    put_text(bytes, dataset->dropped.data);
    put_text(bytes, dataset->notes.data);
    ncref_varint_append(bytes, (uint64_t)dataset->format);
    ncref_varint_append(bytes, dataset->differs_from_netcdf);
    put_bytes(bytes, dataset->places.data, dataset->places.size);
    put_text(bytes, ncref_map_get(&dataset->fingerprints, dataset->location));
    return bytes->failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

static int take_dataset(struct reader *in)
{
    struct ncref_dataset *dataset = in->dataset;
    NCREF_TRY(take_groups_and_dims(in));
    for (const char *name; (name = take_text_or_null(in)) != NULL;)
        NCREF_TRY(take_var(in, name));
    ncref_dataset_seal(dataset);
    ncref_buf_puts(&dataset->dropped, take_text(in));
    ncref_buf_puts(&dataset->notes, take_text(in));
    dataset->format = (int)take_below(in, NC_FORMAT_CDF5 + 1);
    dataset->differs_from_netcdf = take_number(in);
    size_t size = 0;
    const char *places = take_bytes(in, &size);
    ncref_buf_append(&dataset->places, places, size);
    if (dataset->dropped.failed || dataset->notes.failed || dataset->places.failed)
        return NCREF_FAIL_MEMORY(in->err);
    const char *fingerprint = take_text_or_null(in);
    if (fingerprint != NULL)
        NCREF_TRY(ncref_dataset_put_fingerprint(dataset, dataset->location, fingerprint, in->err));
    return check(in);
}

int ncref_wire_unpack(const void *bytes, size_t size, const char *location,
                      const struct ncref_settings *settings, struct ncref_dataset **dataset,
                      struct ncref_error *err)
{
    struct reader in = {.at = bytes, .end = (const uint8_t *)bytes + size, .err = err};
    int status = ncref_scan_new_dataset(location, settings, &in.dataset, err);
    if (status == NC_NOERR)
        status = take_dataset(&in);
    if (status == NC_NOERR)
        *dataset = in.dataset;
    else
        ncref_dataset_free(in.dataset);
    return status;
}

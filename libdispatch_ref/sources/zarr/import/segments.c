/* Segments: which arrays hold a variable's values, and what their absent chunks read as. */
#include "sources/zarr/import/importer.h"

#include "model/elements.h"
#include "model/numbers.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct ncref_dtype *dtype_at(const struct ncref_array_use *place)
{
    return place->field ? &place->field->dtype : &place->node->array->dtype;
}

int ncref_import_fill_value(const struct ncref_array_use *place, bool *has_value,
                            union ncref_value *value, struct ncref_buf *text,
                            struct ncref_error *err)
{
    const struct ncref_layout *array = place->node->array;
    const struct ncref_dtype *dtype = dtype_at(place);
    *value = (union ncref_value){0};
    *has_value = array->has_fill && dtype->kind != NCREF_KIND_UNKNOWN &&
                 array->fill.size >= array->dtype.size;
    if (!*has_value)
        return NC_NOERR;
    const uint8_t *element =
        array->fill.data ? (const uint8_t *)array->fill.data : (const uint8_t *)"";
    element += place->field ? place->field->offset : 0;
    if (dtype->kind == NCREF_KIND_RAW) {
        value->bytes[0] = element[0];
        return NC_NOERR;
    }
    if (ncref_dtype_shown_as(dtype) != NC_STRING)
        return ncref_elements_to_numbers(dtype, element, 1, value, err);
    if (dtype->kind == NCREF_KIND_VLEN)
        ncref_buf_append(text, element, array->fill.size + 1);
    else
        ncref_element_to_text(dtype, element, text);
    value->text = text->data;
    return text->failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

/* The annotation has it where fill_value had to say something else, for xarray's sake. */
static int read_annotated_absent(const struct ncref_array_use *place, nc_type type, bool *has_value,
                                 union ncref_value *value, struct ncref_error *err)
{
    const struct ncref_item *annotated =
        ncref_json_member(ncref_annotation(place->node, NCREF_NCZARR_ARRAY), "absent");
    *value = (union ncref_value){0};
    *has_value = annotated && place->field; /* a struct's can only be zeros */
    if (!annotated || place->field)
        return NC_NOERR;
    if (type == NC_STRING) {
        value->text = ncref_json_text(annotated);
        *has_value = value->text != NULL;
        return NC_NOERR;
    }
    struct ncref_numbers numbers = {0};
    nc_type numeric = type == NC_CHAR ? NC_UBYTE : type;
    *has_value = ncref_numbers_read(annotated, true, &numbers) && numbers.count == 1 &&
                 ncref_number_convert(numbers.values[0], numeric, true, value);
    int status = numbers.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    ncref_numbers_reset(&numbers);
    return status;
}

/* Kerchunk writes two kinds of small arrays through Zarr, which leaves a chunk of zeros out: those
 * of a netCDF-3 file, with Blosc, and the coordinates that it combines. */
static bool is_written_by_zarr(const struct ncref_node *node, const struct ncref_var *var)
{
    const struct ncref_layout *array = node->array;
    const char *compressor =
        ncref_json_member_text(ncref_json_member(node->metadata, "compressor"), "id");
    bool is_classic = compressor && strcmp(compressor, "blosc") == 0 &&
                      (array->dtype.big_endian || array->dtype.size == 1);
    return array->chunk_count == 1 && (is_classic || ncref_var_is_coordinate(var));
}

static enum ncref_absence absence_of(const struct ncref_node *node, const struct ncref_var *var)
{
    if (is_written_by_zarr(node, var))
        return NCREF_LEFT_OUT;
    return node->absence != NCREF_ABSENCE_UNKNOWN ? node->absence : node->store->absence;
}

/* `stored` stands for the array as a variable of its own, before any unpacking. `may_be_zero` is
 * written only for a Parquet set: a JSON set's indexes may be shared with an earlier open, whose
 * threads read them. */
static int find_absent(const struct ncref_array_use *place, const struct ncref_var *stored,
                       union ncref_value *value, bool *may_be_zero, struct ncref_buf *text,
                       struct ncref_error *err)
{
    bool has_value;
    NCREF_TRY(read_annotated_absent(place, stored->type, &has_value, value, err));
    if (has_value)
        return NC_NOERR;
    NCREF_TRY(ncref_import_fill_value(place, &has_value, value, text, err));
    if (has_value && stored->type != ncref_dtype_shown_as(dtype_at(place))) {
        ncref_element_to_text(dtype_at(place), value->bytes, text);
        value->text = text->data;
    }
    if (!has_value && stored->type != NC_STRING) {
        enum ncref_absence absence = absence_of(place->node, stored);
        /* A join wrote the parts that unpack, and recorded what their absent chunks read as. */
        if (absence == NCREF_ABSENCE_UNKNOWN && !place->unpacks)
            *may_be_zero = true;
        has_value = absence == NCREF_LEFT_OUT;
    }
    if (!has_value)
        *value = ncref_var_fill(stored);
    return text->failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

static int add_stored(struct ncref_importer *in, struct ncref_var *var,
                      const struct ncref_array_use *place)
{
    struct ncref_chunk_index *index = (struct ncref_chunk_index *)&place->node->index;
    struct ncref_var packed = {.type = ncref_dtype_shown_as(dtype_at(place))};
    union ncref_value absent;
    struct ncref_buf text = {0};
    int status = place->unpacks
                     ? ncref_import_attrs(place->node, packed.type, &packed.attrs, in->err)
                     : NC_NOERR;
    if (status == NC_NOERR)
        status = find_absent(place, place->unpacks ? &packed : var, &absent,
                             &index->absent_may_be_zero, &text, in->err);
    struct ncref_placement placement = {.field = place->field,
                                        .skipped = place->skipped,
                                        .packed_attrs = place->unpacks ? &packed.attrs : NULL,
                                        .absent = &absent};
    if (status == NC_NOERR)
        status = ncref_var_add_stored(var, index, &placement, in->err);
    ncref_attrs_reset(&packed.attrs);
    ncref_buf_reset(&text);
    return status;
}

int ncref_import_array(struct ncref_importer *in, struct ncref_var *var,
                       const struct ncref_array_use *place)
{
    uint64_t missing = 0;
    for (int axis = 0; axis < ncref_import_rank(place->node); axis++) {
        if (place->node->array->shape[axis] < var->shape[axis]) {
            var->segment_axis = axis;
            missing = var->shape[axis] - place->node->array->shape[axis];
        }
    }
    NCREF_TRY(add_stored(in, var, place));
    if (missing == 0)
        return NC_NOERR;
    struct ncref_segment stored = var->segments[0];
    if (missing == var->shape[var->segment_axis]) { /* segments are never empty */
        var->segments[0].shape[var->segment_axis] = missing;
        var->segments[0].layout = NULL;
        var->segments[0].index = NULL;
        union ncref_value fill = ncref_var_fill(var);
        return ncref_segment_set_absent(var->segments, var->type, &fill, in->err);
    }
    return ncref_var_add_gap(var, stored.chunk, missing, in->err);
}

static bool suits(const struct ncref_var *var, const struct ncref_array_use *place, uint64_t room)
{
    const struct ncref_layout *array = place->node->array;
    if (!array || array->rectilinear || array->rank != var->rank ||
        ncref_import_rank(place->node) != var->rank || array->dtype.kind == NCREF_KIND_STRUCT ||
        array->dtype.kind == NCREF_KIND_RAW)
        return false;
    for (int axis = 0; axis < var->rank; axis++)
        if (axis != var->segment_axis && array->shape[axis] != var->shape[axis])
            return false;
    uint64_t length = array->shape[var->segment_axis];
    if (place->skipped >= length || length - place->skipped > room ||
        (place->skipped > 0 && length > array->chunk[var->segment_axis]))
        return false;
    nc_type type = ncref_dtype_shown_as(&array->dtype);
    if (place->unpacks)
        return ncref_type_is_number(type) && (var->type == NC_FLOAT || var->type == NC_DOUBLE);
    return type == var->type || array->unreadable;
}

static int add_part(struct ncref_importer *in, struct ncref_var *var,
                    const struct ncref_imported_array *array, const struct ncref_item *part,
                    uint64_t room)
{
    uint64_t gap;
    if (ncref_json_to_uint64(ncref_json_member(part, "gap"), &gap) && gap > 0 && gap <= room)
        return ncref_var_add_gap(var, array->node.array->chunk, gap, in->err);

    struct ncref_node *node = NULL;
    NCREF_TRY(ncref_node_find_child(array->folder, ncref_json_member_text(part, "array"), &node,
                                    in->err));
    struct ncref_array_use place = {
        .node = node, .unpacks = ncref_json_is_true(ncref_json_member(array->segments, "unpack"))};
    const struct ncref_item *skip = ncref_json_member(part, "skip");
    if (!place.node || (skip && !ncref_json_to_uint64(skip, &place.skipped)) ||
        !suits(var, &place, room))
        return NCREF_FAIL(in->err, NCREF_EBROKEN, "segment %zu in %s is missing or does not fit",
                          var->segment_count, array->folder->path);
    return add_stored(in, var, &place);
}

int ncref_import_parts(struct ncref_importer *in, struct ncref_var *var,
                       const struct ncref_imported_array *array)
{
    uint64_t axis;
    if (!ncref_json_to_uint64(ncref_json_member(array->segments, "axis"), &axis) ||
        axis >= (uint64_t)var->rank || var->rank != array->node.array->rank)
        return NCREF_FAIL(in->err, NCREF_EBROKEN, "its segments have no valid axis");
    var->segment_axis = (int)axis;

    uint64_t covered = 0;
    const struct ncref_item *parts = ncref_json_member(array->segments, "parts");
    const struct ncref_item *part;
    NCREF_JSON_EACH (part, parts) {
        NCREF_TRY(add_part(in, var, array, part, var->shape[axis] - covered));
        covered += var->segments[var->segment_count - 1].shape[axis];
    }
    if (covered == 0 || covered != var->shape[axis])
        return NCREF_FAIL(in->err, NCREF_EBROKEN,
                          "its segments cover %" PRIu64 " of %" PRIu64 " steps", covered,
                          var->shape[axis]);
    return NC_NOERR;
}

#include "write/set/export.h"

#include "model/elements.h"
#include "model/names.h"
#include "sources/zarr/annotations.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct exporter {
    ncref_node_visitor *visit;
    void *context;
    struct ncref_error *err;

    /* For the group in hand: the group that holds the parts of its segmented variables, a data set
     * that owns that one, and the attribute that orders the parts. */
    struct ncref_group *folder;
    struct ncref_dataset *parts;
    struct ncref_item *segmented;
};

static bool is_packed(const struct ncref_segment *segment)
{
    return segment->translation && segment->translation->is_packed;
}

static uint64_t skipped_in(const struct ncref_segment *segment)
{
    return segment->translation ? segment->translation->skipped : 0;
}

static bool is_segmented(const struct ncref_var *var)
{
    return var->segment_count > 1 ||
           (var->segment_count == 1 && (is_packed(var->segments) || skipped_in(var->segments) > 0));
}

/* The dtype where it is not the netCDF type's own, else "". */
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

static int count_chunk(void *context, uint64_t chunk, const struct ncref_ref *ref,
                       struct ncref_error *err)
{
    (void)chunk;
    (void)err;
    *(uint64_t *)context += !ref->may_be_absent;
    return NC_NOERR;
}

/* `described` stands for the stored array of a segment of `var`. */
static int describe_array(const struct ncref_var *described, const struct ncref_var *var,
                          const struct ncref_segment *segment, struct ncref_documents *documents,
                          struct ncref_error *err)
{
    const struct ncref_layout *layout = segment->layout;
    union ncref_value absent =
        is_packed(segment) ? segment->translation->stored_absent : segment->absent;
    struct ncref_zarr_layout zarr = {
        .zarr_format = 2, .chunk = layout ? layout->chunk : segment->chunk, .absent = &absent};
    if (!layout)
        return ncref_export_var(described, &zarr, documents, err);
    if (!ncref_layout_can_be_referenced(layout))
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "a reference set cannot describe the chunks of %s",
                          segment->index->name);
    uint64_t stored_chunks = 0;
    NCREF_TRY(ncref_index_each_ref(segment->index, count_chunk, &stored_chunks, err));
    if (stored_chunks == layout->chunk_count)
        zarr.absent = NULL;
    else if (!is_packed(segment))
        NCREF_TRY(ncref_segment_absent(var, segment, &absent, err));

    char spelling[32];
    spell_dtype(&layout->dtype, spelling, sizeof spelling);
    struct ncref_item *dtype = *spelling ? ncref_json_new_string(spelling) : NULL;
    struct ncref_item *filters = ncref_json_copy(layout->codecs);
    struct ncref_item *compressor =
        layout->has_compressor ? ncref_json_take_at(filters, ncref_json_count(filters) - 1) : NULL;
    zarr.big_endian = layout->dtype.big_endian;
    zarr.dtype = dtype;
    zarr.codecs = filters;
    zarr.compressor = compressor;
    zarr.is_order_f = ncref_layout_is_order_f(layout);
    int status = filters && (dtype || !*spelling)
                     ? ncref_export_var(described, &zarr, documents, err)
                     : NCREF_FAIL_MEMORY(err);
    ncref_json_free(dtype);
    ncref_json_free(filters);
    ncref_json_free(compressor);
    return status;
}

static int export_array(struct exporter *out, const struct ncref_var *described,
                        const struct ncref_var *var, const struct ncref_segment *segment)
{
    struct ncref_documents documents = {0};
    int status = describe_array(described, var, segment, &documents, out->err);
    if (status == NC_NOERR)
        status = out->visit(out->context, &documents, segment->index, out->err);
    ncref_documents_reset(&documents);
    return status;
}

/* A part has a dimension of its own, named for the steps that it shows: time_365_730. */
static int find_part_dim(struct exporter *out, const struct ncref_var *var,
                         const struct ncref_segment *segment, struct ncref_dim **dim)
{
    int axis = var->segment_axis;
    struct ncref_name name = ncref_name_numbered(var->dims[axis]->name, segment->start);
    name = ncref_name_numbered(name.text, segment->start + segment->shape[axis]);
    if (skipped_in(segment) > 0)
        name = ncref_name_numbered(name.text, skipped_in(segment));
    *dim = ncref_map_get(&out->folder->dims, name.text);
    if (*dim && (*dim)->length == segment->layout->shape[axis])
        return NC_NOERR;
    return ncref_dataset_add_dim(out->parts, out->folder,
                                 ncref_name_unused(&name, &out->folder->dims).text,
                                 segment->layout->shape[axis], false, dim, out->err);
}

/* The parts of an unpacked variable say for themselves how they are packed. */
static int export_part(struct exporter *out, const struct ncref_var *var,
                       const struct ncref_segment *segment, struct ncref_var **part)
{
    struct ncref_dim *dims[NCREF_MAX_RANK];
    memcpy(dims, var->dims, sizeof dims);
    NCREF_TRY(find_part_dim(out, var, segment, &dims[var->segment_axis]));
    struct ncref_name name = ncref_name_numbered(var->name, (uint64_t)(segment - var->segments));
    NCREF_TRY(ncref_dataset_add_var(
        out->parts, out->folder, ncref_name_unused(&name, &out->folder->vars).text,
        ncref_dtype_shown_as(&segment->layout->dtype), var->rank, dims, part, out->err));
    struct ncref_var described = **part;
    described.attrs = is_packed(segment) ? segment->translation->packed_attrs : var->attrs;
    return export_array(out, &described, var, segment);
}

static int export_parts(struct exporter *out, const struct ncref_var *var, struct ncref_item *list)
{
    for (size_t i = 0; i < var->segment_count; i++) {
        const struct ncref_segment *segment = &var->segments[i];
        struct ncref_var *part = NULL;
        if (segment->index)
            NCREF_TRY(export_part(out, var, segment, &part));
        struct ncref_item *item =
            part ? ncref_json_pair("array", ncref_json_new_string(part->name))
                 : ncref_json_pair("gap", ncref_json_new_uint64(segment->shape[var->segment_axis]));
        if (skipped_in(segment) > 0)
            item = ncref_json_with(item, "skip", ncref_json_new_uint64(skipped_in(segment)));
        if (!ncref_json_push(list, item))
            return NCREF_FAIL_MEMORY(out->err);
    }
    return NC_NOERR;
}

static int export_segmented(struct exporter *out, const struct ncref_var *var)
{
    const struct ncref_segment *first = var->segments;
    while (!first->layout && first < &var->segments[var->segment_count - 1])
        first++;
    struct ncref_zarr_layout zarr = {.zarr_format = 2,
                                     .chunk = first->layout ? first->layout->chunk : first->chunk};
    struct ncref_documents whole = {0};
    int status = ncref_export_var(var, &zarr, &whole, out->err);
    struct ncref_item *item =
        ncref_json_with(ncref_json_pair("array", whole.metadata), "attributes", whole.attributes);
    free(whole.path);
    item = ncref_json_with(item, "axis", ncref_json_new_int64(var->segment_axis));
    item = ncref_json_with(item, "unpack", ncref_json_new_bool(is_packed(first)));
    struct ncref_item *list = ncref_json_put_array(item, "parts");
    if (!(ncref_json_put(out->segmented, var->name, item) && list) && status == NC_NOERR)
        return NCREF_FAIL_MEMORY(out->err);
    return status == NC_NOERR ? export_parts(out, var, list) : status;
}

static int export_group(struct exporter *out, const struct ncref_group *group)
{
    struct ncref_documents documents = {0};
    int status = ncref_export_group(group, 2, &documents, out->err);
    bool ok = true;
    if (group == out->folder) {
        ok = ncref_json_put(documents.attributes, NCREF_SEGMENTS, out->segmented);
        out->segmented = NULL;
    } else if (out->folder) {
        struct ncref_item *note = ncref_json_member(documents.attributes, NCREF_GROUP_NOTE);
        ok = ncref_json_put_string(ncref_json_member(note, "groups"), NULL, NCREF_SEGMENTS);
    }
    if (status == NC_NOERR)
        status =
            ok ? out->visit(out->context, &documents, NULL, out->err) : NCREF_FAIL_MEMORY(out->err);
    ncref_documents_reset(&documents);
    return status;
}

/* The folder must not be entered in the real group, so it hangs below a stand-in for that. */
static int make_folder(struct exporter *out, const struct ncref_var *var,
                       struct ncref_group *stand_in)
{
    if (ncref_map_get(&var->group->groups, NCREF_SEGMENTS))
        return NCREF_FAIL(
            out->err, NC_EINVAL,
            "%s needs segments, but a source has a group of its own named " NCREF_SEGMENTS,
            var->name);
    out->segmented = ncref_json_new_object();
    NCREF_TRY(ncref_dataset_new(&out->parts, out->err));
    return ncref_dataset_add_group(out->parts, stand_in, NCREF_SEGMENTS, &out->folder, out->err);
}

static int export_members(struct exporter *out, const struct ncref_group *group,
                          struct ncref_group *stand_in)
{
    for (size_t i = 0; i < group->vars.count && !out->folder; i++)
        if (is_segmented(group->vars.entries[i].value))
            NCREF_TRY(make_folder(out, group->vars.entries[i].value, stand_in));
    NCREF_TRY(export_group(out, group));
    for (size_t i = 0; i < group->vars.count; i++) {
        const struct ncref_var *var = group->vars.entries[i].value;
        if (is_segmented(var))
            NCREF_TRY(export_segmented(out, var));
        else if (var->segment_count > 0)
            NCREF_TRY(export_array(out, var, var, var->segments));
    }
    return out->folder ? export_group(out, out->folder) : NC_NOERR;
}

int ncref_export_set(const struct ncref_dataset *dataset, ncref_node_visitor *visit, void *context,
                     struct ncref_error *err)
{
    int status = NC_NOERR;
    for (size_t i = 0; i < dataset->group_count && status == NC_NOERR; i++) {
        const struct ncref_group *group = dataset->groups[i];
        struct ncref_group stand_in = {.path = group->path, .parent = group->parent};
        struct exporter out = {.visit = visit, .context = context, .err = err};
        status = export_members(&out, group, &stand_in);
        ncref_map_reset(&stand_in.groups, NULL);
        ncref_dataset_free(out.parts);
        ncref_json_free(out.segmented);
    }
    return status;
}

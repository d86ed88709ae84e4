/* A data set as the Zarr v2 groups and arrays that a reference set holds. A variable of several
 * segments becomes an array for each, in a group beside it (docs/reference/mapping.md). */
#include "write/set/contents.h"

#include "model/elements.h"
#include "model/names.h"
#include "sources/zarr/annotations.h"
#include "write/zarr/documents.h"

#include <stdlib.h>
#include <string.h>

struct exporter {
    struct ncref_set_contents *contents;
    struct ncref_error *err;

    /* For the group in hand: the group that holds the parts of its segmented variables, a data set
     * that owns that one, and the attribute that orders the parts. */
    struct ncref_group *folder;
    struct ncref_dataset *parts;
    struct ncref_item *segmented;
    /* The folder must not be entered in the real group, so it hangs below this. */
    struct ncref_group stand_in;
};

static bool is_packed(const struct ncref_segment *segment)
{
    return segment->translation && segment->translation->is_packed;
}

static uint64_t skipped_in(const struct ncref_segment *segment)
{
    return segment->translation ? segment->translation->skipped : 0;
}

/* Adds a node unless `status` is a failure, and resets its documents. */
static int add_node(struct exporter *out, struct ncref_documents *documents, int status)
{
    struct ncref_item **all = &out->contents->documents;
    if (status == NC_NOERR && !(*all = ncref_with_documents(*all, documents)))
        status = NCREF_FAIL_MEMORY(out->err);
    ncref_documents_reset(documents);
    return status;
}

struct tally {
    uint64_t chunks;
    bool takes_pieces;
};

static int count_chunk(void *context, uint64_t chunk, const struct ncref_ref *ref,
                       struct ncref_error *err)
{
    (void)chunk;
    struct tally *tally = context;
    if (ref->kind == NCREF_REF_PIECES && !tally->takes_pieces)
        return NCREF_FAIL(err, NCREF_EUNKNOWN,
                          "a chunk lies in several pieces, which a reference set cannot describe; "
                          "leave the variable out with --drop, or give the sources to ncref link "
                          "or ncref copy");
    tally->chunks += !ref->may_be_absent;
    return NC_NOERR;
}

/* `described` stands for the stored array of a segment of `var`. */
static int describe_array(const struct ncref_var *described, const struct ncref_var *var,
                          const struct ncref_segment *segment, bool takes_pieces,
                          struct ncref_documents *documents, struct ncref_error *err)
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
    struct tally tally = {
        ncref_index_counted_refs(segment->index->kept_from, segment->index->kept_count),
        takes_pieces};
    if (ncref_index_each_ref(segment->index, count_chunk, &tally, err) != NC_NOERR) {
        ncref_error_prefix(err, "%s", var->name);
        return err->code;
    }
    if (tally.chunks == layout->chunk_count)
        zarr.absent = NULL;
    else if (!is_packed(segment))
        NCREF_TRY(ncref_segment_absent(var, segment, &absent, err));

    /* A set spells any other dtype as that of the netCDF type that shows it. */
    const struct ncref_dtype *dtype = &layout->dtype;
    if (ncref_dtype_shown_as(dtype) == NC_STRING ||
        (dtype->kind == NCREF_KIND_FLOAT && dtype->size == 2))
        zarr.dtype = dtype;
    zarr.big_endian = dtype->big_endian;
    zarr.codecs = layout->codecs;
    zarr.has_compressor = layout->has_compressor;
    zarr.is_order_f = ncref_layout_is_order_f(layout);
    return ncref_export_var(described, &zarr, documents, err);
}

static int export_array(struct exporter *out, const struct ncref_var *described,
                        const struct ncref_var *var, const struct ncref_segment *segment)
{
    struct ncref_documents documents = {0};
    int status = describe_array(described, var, segment, out->contents->options->is_private,
                                &documents, out->err);
    if (status == NC_NOERR && segment->index)
        status = ncref_map_put(&out->contents->arrays, documents.path, segment->index, out->err);
    return add_node(out, &documents, status);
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

/* Adds a segment to the `list` of parts. Those of an unpacked variable say how they are packed. */
static int export_part(struct exporter *out, const struct ncref_var *var,
                       const struct ncref_segment *segment, struct ncref_item *list)
{
    if (!segment->index) {
        struct ncref_item *gap =
            ncref_json_pair("gap", ncref_json_new_uint64(segment->shape[var->segment_axis]));
        return ncref_json_push(list, gap) ? NC_NOERR : NCREF_FAIL_MEMORY(out->err);
    }
    struct ncref_var *part = NULL;
    struct ncref_dim *dims[NCREF_MAX_RANK];
    memcpy(dims, var->dims, sizeof dims);
    NCREF_TRY(find_part_dim(out, var, segment, &dims[var->segment_axis]));
    struct ncref_name name = ncref_name_numbered(var->name, (uint64_t)(segment - var->segments));
    NCREF_TRY(ncref_dataset_add_var(
        out->parts, out->folder, ncref_name_unused(&name, &out->folder->vars).text,
        ncref_dtype_shown_as(&segment->layout->dtype), var->rank, dims, &part, out->err));
    struct ncref_item *item = ncref_json_pair("array", ncref_json_new_string(part->name));
    if (skipped_in(segment) > 0)
        item = ncref_json_with(item, "skip", ncref_json_new_uint64(skipped_in(segment)));
    if (!ncref_json_push(list, item))
        return NCREF_FAIL_MEMORY(out->err);
    struct ncref_var described = *part;
    described.attrs = is_packed(segment) ? segment->translation->packed_attrs : var->attrs;
    return export_array(out, &described, var, segment);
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
    for (size_t i = 0; i < var->segment_count && status == NC_NOERR; i++)
        status = export_part(out, var, &var->segments[i], list);
    return status;
}

static bool put_record(struct ncref_item *attributes, const char *name,
                       const struct ncref_item *record)
{
    return record == NULL || ncref_json_put(attributes, name, ncref_json_copy(record));
}

/* Gives the root what a join has recorded, and the fingerprints. Two targets may get one name, and
 * then the later line counts. */
static int put_records(struct ncref_set_contents *contents, struct ncref_item *attributes,
                       struct ncref_error *err)
{
    const struct ncref_join_records *join = &contents->dataset->join;
    const struct ncref_item *options = contents->options->remembered;
    if (!put_record(attributes, NCREF_OPTIONS_ATTR, options && options->first ? options : NULL) ||
        !put_record(attributes, NCREF_DIGESTS_ATTR, join->digests) ||
        !put_record(attributes, NCREF_STEPS_ATTR, join->steps) ||
        !put_record(attributes, NCREF_OWNERS_ATTR, join->owners) ||
        !put_record(attributes, NCREF_ORIGINS_ATTR, join->origins) ||
        !put_record(attributes, NCREF_OVERLAPS_ATTR, join->overlaps) ||
        !put_record(attributes, NCREF_EDITS_ATTR, join->edits))
        return NCREF_FAIL_MEMORY(err);
    const struct ncref_map *own = &contents->dataset->fingerprints;
    struct ncref_map renamed = {0};
    int status = NC_NOERR;
    for (size_t i = 0; status == NC_NOERR && i < own->count; i++) {
        struct ncref_ref ref = {.kind = NCREF_REF_OBJECT, .target = own->entries[i].key};
        const char *target = NULL;
        status = ncref_set_contents_target(contents, &ref, &target, err);
        if (status == NC_NOERR)
            status = ncref_map_put(&renamed, target, own->entries[i].value, err);
    }
    struct ncref_item *lines =
        renamed.count > 0 ? ncref_json_put_object(attributes, NCREF_FINGERPRINTS) : NULL;
    for (size_t i = 0; status == NC_NOERR && i < renamed.count; i++)
        if (!ncref_json_put_string(lines, renamed.entries[i].key, renamed.entries[i].value))
            status = NCREF_FAIL_MEMORY(err);
    ncref_map_reset(&renamed, NULL);
    return status;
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
        struct ncref_item *note = ncref_json_member(documents.attributes, NCREF_NCZARR_GROUP);
        ok = ncref_json_put_string(ncref_json_member(note, "groups"), NULL, NCREF_SEGMENTS);
    }
    if (status == NC_NOERR && !ok)
        status = NCREF_FAIL_MEMORY(out->err);
    if (status == NC_NOERR && !group->parent)
        status = put_records(out->contents, documents.attributes, out->err);
    return add_node(out, &documents, status);
}

static int make_folder(struct exporter *out, const struct ncref_var *var)
{
    if (ncref_map_get(&var->group->groups, NCREF_SEGMENTS))
        return NCREF_FAIL(
            out->err, NC_EINVAL,
            "%s needs segments, but a source has a group of its own named " NCREF_SEGMENTS,
            var->name);
    out->segmented = ncref_json_new_object();
    NCREF_TRY(ncref_dataset_new(&out->parts, out->err));
    return ncref_dataset_add_group(out->parts, &out->stand_in, NCREF_SEGMENTS, &out->folder,
                                   out->err);
}

static int export_members(struct exporter *out, const struct ncref_group *group)
{
    for (size_t i = 0; i < group->vars.count && !out->folder; i++)
        if (ncref_var_is_segmented(group->vars.entries[i].value))
            NCREF_TRY(make_folder(out, group->vars.entries[i].value));
    NCREF_TRY(export_group(out, group));
    for (size_t i = 0; i < group->vars.count; i++) {
        const struct ncref_var *var = group->vars.entries[i].value;
        if (ncref_var_is_segmented(var))
            NCREF_TRY(export_segmented(out, var));
        else if (var->segment_count > 0)
            NCREF_TRY(export_array(out, var, var, var->segments));
    }
    return out->folder ? export_group(out, out->folder) : NC_NOERR;
}

int ncref_set_export(struct ncref_set_contents *contents, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = contents->dataset;
    contents->documents = ncref_json_new_object();
    int status = NC_NOERR;
    for (size_t i = 0; i < dataset->group_count && status == NC_NOERR; i++) {
        const struct ncref_group *group = dataset->groups[i];
        struct exporter out = {.contents = contents,
                               .err = err,
                               .stand_in = {.path = group->path, .parent = group->parent}};
        status = export_members(&out, group);
        ncref_map_reset(&out.stand_in.groups, NULL);
        ncref_dataset_free(out.parts);
        ncref_json_free(out.segmented);
    }
    return status;
}

void ncref_set_contents_reset(struct ncref_set_contents *contents)
{
    ncref_json_free(contents->documents);
    ncref_map_reset(&contents->arrays, NULL);
    ncref_map_reset(&contents->targets, free);
}

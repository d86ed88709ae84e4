/* Fills the result's store: inlined values, arrays, and the parts of segmented variables. */
#include "join/arrangement.h"

#include "base/json_tree.h"
#include "model/names.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"
#include "sources/zarr/import/importer.h"
#include "write/zarr/inline.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct writer {
    struct ncref_plan *plan;
    struct ncref_item *
        *segmented; /* by the id of a variable's group, its attribute NCREF_SEGMENTS */
};

static int write_part(struct ncref_plan *plan, const struct ncref_var *var, struct ncref_part *part)
{
    const struct ncref_stored_form *form = part->form;
    struct ncref_zarr_layout layout = {.zarr_format = 2,
                                       .chunk = part->chunk,
                                       .big_endian = form->segment->node->array->dtype.big_endian,
                                       .dtype = form->dtype,
                                       .codecs = form->codecs,
                                       .compressor = form->compressor,
                                       .is_order_f = form->is_order_f,
                                       .absent = part->has_absent ? &part->absent : NULL};
    struct ncref_documents documents = {0};
    int status = ncref_export_var(var, &layout, &documents, plan->err);
    if (status == NC_NOERR)
        status = ncref_documents_store(&documents, plan->store, &part->node, plan->err);
    ncref_documents_reset(&documents);
    return status;
}

/* An unpacked variable's parts say for themselves how they are packed. */
static int describe_part(const struct ncref_joined_var *joined, const struct ncref_part *part,
                         struct ncref_var *var, struct ncref_error *err)
{
    const struct ncref_segment *segment = part->form->segment;
    if (segment->translation && segment->translation->is_packed)
        return ncref_import_attrs(segment->node, var->type, &var->attrs, err);
    const struct ncref_var *model =
        joined->conversion == NCREF_UNPACKED ? part->form->holding->var : joined->var;
    for (size_t i = 0; i < model->attrs.count; i++) {
        const struct ncref_attr *attr = &model->attrs.items[i];
        NCREF_TRY(
            ncref_attrs_put(&var->attrs, attr->name, attr->type, attr->length, attr->values, err));
    }
    return NC_NOERR;
}

/* A part has a dimension of its own, named for the steps that it shows: time_365_730. */
static int define_part(struct ncref_plan *plan, const struct ncref_joined_var *joined,
                       size_t number, uint64_t start, struct ncref_var **var)
{
    const struct ncref_part *part = &joined->arrangement->parts[number];
    int axis = joined->arrangement->part_axis;
    struct ncref_group *folder = ncref_map_get(&joined->group->groups, NCREF_SEGMENTS);
    if (!folder)
        NCREF_TRY(ncref_dataset_add_group(plan->result, joined->group, NCREF_SEGMENTS, &folder,
                                          plan->err));

    struct ncref_dim *dims[NCREF_MAX_RANK];
    memcpy(dims, joined->dims, sizeof dims);
    struct ncref_name name = ncref_name_numbered(dims[axis]->name, start);
    name = ncref_name_numbered(name.text, start + part->shape[axis] - part->skipped);
    if (part->skipped > 0)
        name = ncref_name_numbered(name.text, part->skipped);
    dims[axis] = ncref_map_get(&folder->dims, name.text);
    if (!dims[axis] || dims[axis]->length != part->shape[axis])
        NCREF_TRY(ncref_dataset_add_dim(plan->result, folder,
                                        ncref_name_unused(&name, &folder->dims).text,
                                        part->shape[axis], false, &dims[axis], plan->err));

    name = ncref_name_numbered(joined->var->name, number);
    NCREF_TRY(ncref_dataset_add_var(plan->result, folder,
                                    ncref_name_unused(&name, &folder->vars).text, part->form->type,
                                    joined->rank, dims, var, plan->err));
    return describe_part(joined, part, *var, plan->err);
}

static int write_parts(struct ncref_plan *plan, const struct ncref_joined_var *joined,
                       struct ncref_item *list)
{
    const struct ncref_arrangement *arrangement = joined->arrangement;
    uint64_t start = 0;
    for (size_t i = 0; i < arrangement->part_count; i++) {
        struct ncref_part *part = &arrangement->parts[i];
        uint64_t length = part->shape[arrangement->part_axis] - part->skipped;
        struct ncref_var *var = NULL;
        if (part->form) {
            NCREF_TRY(define_part(plan, joined, i, start, &var));
            NCREF_TRY(write_part(plan, var, part));
        }
        struct ncref_item *item = var ? ncref_json_pair("array", ncref_json_new_string(var->name))
                                      : ncref_json_pair("gap", ncref_json_new_uint64(length));
        if (part->skipped > 0)
            item = ncref_json_with(item, "skip", ncref_json_new_uint64(part->skipped));
        if (!ncref_json_push(list, item))
            return NCREF_FAIL_MEMORY(plan->err);
        start += length;
    }
    return NC_NOERR;
}

static int write_segmented(struct writer *writer, const struct ncref_joined_var *joined)
{
    struct ncref_plan *plan = writer->plan;
    const struct ncref_arrangement *arrangement = joined->arrangement;
    if (!writer->segmented[joined->group->id] &&
        ncref_map_get(&joined->group->groups, NCREF_SEGMENTS))
        return NCREF_FAIL(
            plan->err, NCREF_ECLASH,
            "%s needs segments, but a source has a group of its own named " NCREF_SEGMENTS,
            ncref_joined_name(joined));
    const struct ncref_part *stored = arrangement->parts;
    while (!stored->form)
        stored++;
    struct ncref_documents whole = {0};
    int status = ncref_export_var(
        joined->var, &(struct ncref_zarr_layout){.zarr_format = 2, .chunk = stored->chunk}, &whole,
        plan->err);
    struct ncref_item *item =
        ncref_json_with(ncref_json_pair("array", whole.metadata), "attributes", whole.attributes);
    free(whole.path);
    item = ncref_json_with(item, "axis", ncref_json_new_int64(arrangement->part_axis));
    item =
        ncref_json_with(item, "unpack", ncref_json_new_bool(joined->conversion == NCREF_UNPACKED));
    struct ncref_item *list = ncref_json_put_array(item, "parts");

    struct ncref_item **all = &writer->segmented[joined->group->id];
    *all = ncref_json_with(*all ? *all : ncref_json_new_object(), joined->var->name, item);
    if (status == NC_NOERR && (!*all || !list))
        status = NCREF_FAIL_MEMORY(plan->err);
    return status == NC_NOERR ? write_parts(plan, joined, list) : status;
}

static int write_var(struct writer *writer, const struct ncref_joined_var *joined)
{
    struct ncref_plan *plan = writer->plan;
    struct ncref_arrangement *arrangement = joined->arrangement;
    if (!arrangement)
        return ncref_export_values(joined->var, joined->gathered, plan->store, plan->err);
    NCREF_TRY(arrangement->is_segmented ? write_segmented(writer, joined)
                                        : write_part(plan, joined->var, arrangement->parts));
    return ncref_arrangement_write(arrangement, plan->store, plan->err);
}

static int write_group(struct writer *writer, const struct ncref_group *group, size_t own_groups)
{
    struct ncref_plan *plan = writer->plan;
    struct ncref_documents documents = {0};
    int status = ncref_export_group(group, 2, &documents, plan->err);
    if (status == NC_NOERR && !group->parent)
        status = ncref_digests_write(plan, documents.attributes);
    if (status == NC_NOERR && !group->parent)
        status = ncref_origins_write(plan, documents.attributes);
    else if (status == NC_NOERR && (size_t)group->id >= own_groups) {
        struct ncref_item **segmented = &writer->segmented[group->parent->id];
        if (!ncref_json_put(documents.attributes, NCREF_SEGMENTS, *segmented))
            status = NCREF_FAIL_MEMORY(plan->err);
        *segmented = NULL;
    }
    if (status == NC_NOERR)
        status = ncref_documents_store(&documents, plan->store, NULL, plan->err);
    ncref_documents_reset(&documents);
    return status;
}

/* True if the label is exactly how the number prints. */
static bool read_number(const char *label, int32_t *number)
{
    char printed[16];
    *number = (int32_t)strtol(label, NULL, 10);
    snprintf(printed, sizeof printed, "%" PRId32, *number);
    return strcmp(printed, label) == 0;
}

static int write_labels(struct ncref_plan *plan)
{
    size_t count = plan->labels.count;
    int32_t *numbers = calloc(count, sizeof *numbers);
    const char **texts = calloc(count, sizeof *texts);
    int status = numbers && texts ? NC_NOERR : NCREF_FAIL_MEMORY(plan->err);
    bool are_numbers = true;
    for (size_t i = 0; i < count && status == NC_NOERR; i++) {
        texts[i] = plan->labels.entries[i].key;
        are_numbers &= read_number(texts[i], &numbers[i]);
    }
    struct ncref_var *var;
    if (status == NC_NOERR)
        status =
            ncref_dataset_add_var(plan->result, plan->dim->group, plan->dim_name,
                                  are_numbers ? NC_INT : NC_STRING, 1, &plan->dim, &var, plan->err);
    if (status == NC_NOERR)
        status =
            ncref_export_values(var, are_numbers ? (void *)numbers : texts, plan->store, plan->err);
    free(numbers);
    free(texts);
    return status;
}

static int write_all(struct writer *writer, size_t own_groups)
{
    struct ncref_plan *plan = writer->plan;
    for (size_t i = 0; i < plan->vars.count; i++)
        NCREF_TRY(write_var(writer, ncref_plan_var_at(plan, i)));
    if (plan->labels.count > 0)
        NCREF_TRY(write_labels(plan));
    for (size_t i = 0; i < plan->result->group_count; i++)
        NCREF_TRY(write_group(writer, plan->result->groups[i], own_groups));
    return NC_NOERR;
}

int ncref_plan_write(struct ncref_plan *plan)
{
    size_t own_groups = plan->result->group_count; /* those that follow hold parts */
    struct writer writer = {.plan = plan,
                            .segmented = calloc(own_groups, sizeof(struct ncref_item *))};
    if (!writer.segmented)
        return NCREF_FAIL_MEMORY(plan->err);
    int status = write_all(&writer, own_groups);
    for (size_t i = 0; i < own_groups; i++)
        ncref_json_free(writer.segmented[i]);
    free(writer.segmented);
    return status;
}

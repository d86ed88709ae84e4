
/* Consolidated metadata that no longer says what the arrays' own documents say. */
#include "sources/zarr/version.h"

#include <math.h>
#include <string.h>

/* Consolidating prints each document again, so 1e-05 may come back as 1e-5. */
static bool means_the_same(const struct ncref_item *a, const struct ncref_item *b)
{
    double x;
    double y;
    if (ncref_json_is_integer(a) && ncref_json_is_integer(b))
        return ncref_json_equal(a, b);
    if (ncref_json_to_double(a, &x) && ncref_json_to_double(b, &y))
        return x == y || (isnan(x) && isnan(y));
    if (!ncref_json_is_array(a) || !ncref_json_is_array(b)) {
        /* A writer that keeps to standard JSON has to put NaN and the infinities in quotes. */
        bool are_texts = a && b && a->text && b->text;
        return a == b || (are_texts ? strcmp(a->text, b->text) == 0 : ncref_json_equal(a, b));
    }
    for (a = a->first, b = b->first; a && b; a = a->next, b = b->next)
        if (!means_the_same(a, b))
            return false;
    return a == b;
}

static bool gives_meaning(const char *attribute)
{
    static const char *const parts[] = {
        "scale", "offset", "slope",    "intercept", "fill",     "missing",          "valid_",
        "flag_", "units",  "calendar", "dtype",     "unsigned", "_ARRAY_DIMENSIONS"};
    for (size_t i = 0; i < NCREF_COUNT_OF(parts); i++)
        if (strcasestr(attribute, parts[i]))
            return true;
    return false;
}

static const char *changed_attribute(const struct ncref_item *a, const struct ncref_item *b)
{
    const struct ncref_item *const sides[] = {a, b};
    const struct ncref_item *member;
    for (size_t side = 0; side < 2; side++)
        NCREF_JSON_EACH (member, sides[side])
            if (member->name && gives_meaning(member->name) &&
                !means_the_same(member, ncref_json_member(sides[1 - side], member->name)))
                return member->name;
    return NULL;
}

/* Consolidating also spells out defaults, so only parameters that both have are compared. */
static bool decodes_alike(const struct ncref_pipeline *a, const struct ncref_pipeline *b)
{
    if (ncref_pipeline_length(a) != ncref_pipeline_length(b))
        return false;
    for (size_t i = 0; i < ncref_pipeline_length(a); i++) {
        if (strcmp(ncref_pipeline_name(a, i), ncref_pipeline_name(b, i)) != 0)
            return false;
        const struct ncref_item *parameters = ncref_pipeline_parameters(a, i);
        const struct ncref_item *parameter;
        NCREF_JSON_EACH (parameter, parameters) {
            const struct ncref_item *other =
                parameter->name
                    ? ncref_json_member(ncref_pipeline_parameters(b, i), parameter->name)
                    : NULL;
            if (other && other->kind == parameter->kind && !means_the_same(parameter, other))
                return false;
        }
    }
    return true;
}

static bool has_same_type(const struct ncref_dtype *a, const struct ncref_dtype *b)
{
    if (a->kind != b->kind || a->size != b->size || a->field_count != b->field_count ||
        (a->size > 1 && a->big_endian != b->big_endian) || a->time_scale != b->time_scale ||
        strcmp(a->time_unit, b->time_unit) != 0)
        return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (strcmp(a->fields[i].name, b->fields[i].name) != 0 ||
            !has_same_type(&a->fields[i].dtype, &b->fields[i].dtype))
            return false;
    return true;
}

static bool has_same_chunks(const struct ncref_layout *a, const struct ncref_layout *b)
{
    if (a->key_separator != b->key_separator || a->key_has_c != b->key_has_c ||
        a->is_transposed != b->is_transposed || !a->sharding != !b->sharding ||
        !ncref_rectilinear_equals(a->rectilinear, b->rectilinear) ||
        (a->sharding &&
         (a->sharding->index_at_start != b->sharding->index_at_start ||
          !ncref_rectilinear_equals(a->sharding->rectilinear, b->sharding->rectilinear))))
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->chunk[axis] != b->chunk[axis] ||
            (a->is_transposed && a->stored_axes[axis] != b->stored_axes[axis]) ||
            (a->sharding &&
             a->sharding->chunks_per_shard[axis] != b->sharding->chunks_per_shard[axis]))
            return false;
    return true;
}

static bool has_same_fill(const struct ncref_layout *a, const struct ncref_layout *b)
{
    return a->dtype.kind == NCREF_KIND_VLEN ||
           (a->fill.size == b->fill.size &&
            (a->fill.size == 0 || memcmp(a->fill.data, b->fill.data, a->fill.size) == 0));
}

/* What it is that makes the older description give wrong values, or null. */
static const char *changed_layout(const struct ncref_layout *old, const struct ncref_layout *now,
                                  bool may_have_grown)
{
    if (old->rank != now->rank)
        return "shape";
    for (int axis = 0; axis < old->rank; axis++)
        if (may_have_grown ? old->shape[axis] > now->shape[axis]
                           : old->shape[axis] != now->shape[axis])
            return "shape";
    if (!has_same_type(&old->dtype, &now->dtype))
        return "type";
    if (old->unreadable || now->unreadable)
        return old->unreadable ? NULL : "encoding";
    if (!has_same_chunks(old, now))
        return "layout of chunks";
    if (!decodes_alike(old->pipeline, now->pipeline))
        return "encoding";
    return has_same_fill(old, now) ? NULL : "fill_value";
}

static int fail_as_stale(const struct ncref_node *node, const char *what, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EBROKEN,
                      "the store's consolidated metadata is stale: \"%.200s\" now has another "
                      "%.200s; if the store is being written, open it again afterwards; else "
                      "consolidate it again, or read a set of it that ncref scan made",
                      node->path, what);
}

static int check_metadata(const struct ncref_node *node, const struct ncref_item *own,
                          bool may_have_grown, struct ncref_error *err)
{
    const struct ncref_item *consolidated = node->consolidated;
    if (ncref_json_equal(consolidated, own))
        return NC_NOERR;
    if (!means_the_same(ncref_json_member(consolidated, "dimension_names"),
                        ncref_json_member(own, "dimension_names")) &&
        ncref_json_is_array(ncref_json_member(consolidated, "dimension_names")) &&
        node->array->rank > 0)
        return fail_as_stale(node, "list of dimensions", err);
    struct ncref_layout *old = NULL;
    struct ncref_layout *now = NULL;
    int status = ncref_array_parse(consolidated, &old, err);
    if (status == NC_NOERR)
        status = ncref_array_parse(own, &now, err);
    const char *change = status == NC_NOERR ? changed_layout(old, now, may_have_grown) : NULL;
    ncref_layout_free(old);
    ncref_layout_free(now);
    return change ? fail_as_stale(node, change, err) : status;
}

int ncref_stale_check_replies(const struct ncref_node *node, const struct ncref_request *replies,
                              size_t count, bool may_have_grown, struct ncref_error *err)
{
    struct ncref_item *own[NCREF_ARRAY_DOCUMENTS] = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < count && status == NC_NOERR; i++)
        if (replies[i].outcome == NCREF_GOT_BYTES)
            status = ncref_json_parse(replies[i].body.data, replies[i].body.size, &own[i], err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "the metadata of \"%.200s\"", node->path);
    if (node->array->zarr_format == 3)
        own[1] = ncref_json_take_member(own[0], "attributes");
    if (status == NC_NOERR)
        status = check_metadata(node, own[0], may_have_grown, err);
    const char *attribute = status == NC_NOERR ? changed_attribute(node->attributes, own[1]) : NULL;
    if (attribute)
        status = fail_as_stale(node, attribute, err);
    ncref_json_free(own[0]);
    ncref_json_free(own[1]);
    return status;
}

static bool is_stale(const struct ncref_node *old, const struct ncref_node *now)
{
    return !old || !old->array || old->array->chunk_count != now->array->chunk_count ||
           changed_layout(old->array, now->array, false) ||
           changed_layout(now->array, old->array, false) ||
           changed_attribute(old->attributes, now->attributes);
}

int ncref_stale_survey(struct ncref_store *own, const struct ncref_store *consolidated,
                       struct ncref_error *err)
{
    for (size_t i = 0; i < own->nodes.count; i++) {
        const struct ncref_node *now = ncref_store_node_at(own, i);
        const struct ncref_node *old = ncref_map_get(&consolidated->nodes, now->path);
        if (!now->array || !is_stale(old, now))
            continue;
        NCREF_TRY(ncref_map_put(&own->stale, now->path, NULL, err));
        bool lacks_file = old && now->array->zarr_format == 2 && !now->attributes;
        const char *attribute = lacks_file ? changed_attribute(old->attributes, NULL) : NULL;
        if (!attribute || now->array->unreadable)
            continue;
        ncref_error_set(err, NCREF_EBROKEN,
                        "its .zattrs is missing, though the consolidated metadata gives it the "
                        "attribute %.200s; restore that file, or consolidate the store again",
                        attribute);
        NCREF_TRY(ncref_node_refuse(now, err));
    }
    for (size_t i = 0; i < consolidated->nodes.count; i++) {
        const struct ncref_node *old = ncref_store_node_at(consolidated, i);
        if (old->array && !ncref_map_get(&own->nodes, old->path))
            NCREF_TRY(ncref_map_put(&own->lost, old->path, NULL, err));
    }
    return NC_NOERR;
}

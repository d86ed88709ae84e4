/* The plan for a Zarr store that netCDF had no part in. Paths, types and attributes stay as they
 * are; only what the two Zarr formats keep in different places moves. */
#include "copy/plan/planner.h"

#include "base/base64.h"
#include "base/json_tree.h"
#include "copy/plan/view.h"
#include "model/names.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"
#include "sources/zarr/import/importer.h"
#include "write/zarr/attrs.h"

#include <stdlib.h>

#define FILL_ATTR "_FillValue"

struct mirror {
    struct ncref_planner *planner;
    struct ncref_map shown;  /* each array's path to the variable that shows it, chosen or not */
    struct ncref_map needed; /* the paths of the chosen arrays, and of the groups above them */
};

static int index_vars(struct mirror *mirror)
{
    const struct ncref_dataset *source = mirror->planner->plan->source;
    bool ok = true;
    for (size_t i = 0; ok && i < source->var_count; i++) {
        const struct ncref_node *node = source->vars[i]->segments->node;
        if (!node)
            continue;
        size_t size = strlen(node->path);
        struct ncref_map_entry *entry = ncref_map_add(&mirror->shown, node->path, size);
        ok = entry != NULL;
        if (ok)
            entry->value = source->vars[i];
        for (size_t end = 0; ok && mirror->planner->is_chosen[i] && end <= size; end++)
            if (end == 0 || end == size || node->path[end] == '/')
                ok = ncref_map_add(&mirror->needed, node->path, end) != NULL;
    }
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(mirror->planner->err);
}

static bool is_needed(const struct mirror *mirror, const struct ncref_node *node)
{
    return ncref_map_find(&mirror->needed, node->path, strlen(node->path)) ||
           (!mirror->planner->is_subset && !ncref_map_get(&mirror->shown, node->path));
}

static bool take_path_and_attributes(const struct ncref_node *node,
                                     struct ncref_documents *documents)
{
    free(documents->path);
    ncref_json_free(documents->attributes);
    documents->path = strdup(node->path);
    documents->attributes = ncref_json_is_object(node->attributes)
                                ? ncref_json_copy(node->attributes)
                                : ncref_json_new_object();
    return documents->path && documents->attributes;
}

static int add_group(struct ncref_planner *planner, const struct ncref_node *node)
{
    struct ncref_copy_plan *plan = planner->plan;
    struct ncref_documents *documents = &plan->groups[plan->group_count++];
    char root[] = "/";
    NCREF_TRY(ncref_export_group(&(struct ncref_group){.name = root, .path = root},
                                 plan->zarr_format, documents, planner->err));
    return take_path_and_attributes(node, documents) ? NC_NOERR : NCREF_FAIL_MEMORY(planner->err);
}

/* v2 has them in an attribute, which cannot leave an axis out. */
static bool move_dim_names(const struct ncref_node *node, int zarr_format,
                           struct ncref_documents *documents)
{
    const struct ncref_item *names = ncref_json_member(node->metadata, "dimension_names");
    if (node->array->zarr_format == 2)
        names = ncref_json_member(node->attributes, NCREF_DIMENSION_NAMES);
    int rank = node->array->rank;
    bool has_names = ncref_json_is_array(names) && ncref_json_count(names) == rank;
    ncref_json_remove_member(documents->metadata, "dimension_names");
    if (zarr_format == 3) {
        if (has_names && node->array->zarr_format == 2)
            ncref_json_remove_member(documents->attributes, NCREF_DIMENSION_NAMES);
        return !has_names ||
               ncref_json_put(documents->metadata, "dimension_names", ncref_json_copy(names));
    }
    if (node->array->zarr_format == 2 || (!has_names && rank > 0))
        return true;
    struct ncref_item *list = ncref_json_new_array();
    for (int axis = 0; axis < rank; axis++) {
        const char *name = ncref_json_text(ncref_json_at(names, axis));
        struct ncref_name made_up =
            ncref_name_numbered(NCREF_ANONYMOUS_DIM, node->array->shape[axis]);
        list = ncref_json_pushed(list, ncref_json_new_string(name ? name : made_up.text));
    }
    return ncref_json_set(documents->attributes, NCREF_DIMENSION_NAMES, list);
}

static bool set_mask(const struct ncref_var *shown, const struct ncref_attr *mask,
                     struct ncref_item *attributes)
{
    struct ncref_attr only = *mask;
    struct ncref_item *all = ncref_json_new_object();
    bool ok = ncref_export_attrs(&(struct ncref_attrs){.items = &only, .count = 1}, shown, 3, all);
    struct ncref_item *spelled = ncref_json_take_member(all, FILL_ATTR);
    ncref_json_free(all);
    if (spelled)
        return ncref_json_set(attributes, FILL_ATTR, spelled);
    ncref_json_remove_member(attributes, FILL_ATTR);
    return ok;
}

/* xarray spells each part of a complex mask as the bytes of a double, in base64. */
static struct ncref_item *encode_complex_mask(const struct ncref_item *fill)
{
    struct ncref_item *mask = ncref_json_new_array();
    const struct ncref_item *part;
    NCREF_JSON_EACH (part, fill) {
        double value = ncref_strtod(part->text, NULL);
        mask = ncref_json_pushed(mask, ncref_export_base64(&value, sizeof value));
    }
    return mask;
}

static bool decode_complex_mask(const struct ncref_item *mask, double parts[2])
{
    bool ok = ncref_json_is_array(mask) && ncref_json_count(mask) == 2;
    for (int i = 0; ok && i < 2; i++) {
        const char *text = ncref_json_text(ncref_json_at(mask, i));
        struct ncref_buf bytes = {0};
        ok = text && ncref_base64_decode(text, strlen(text), &bytes) && bytes.size == sizeof *parts;
        if (ok)
            memcpy(&parts[i], bytes.data, bytes.size);
        ncref_buf_reset(&bytes);
    }
    return ok;
}

/* The value that marks data as missing is the fill_value in v2, and an attribute in v3. The only
 * records that change format are complex numbers. */
static bool move_mask_to_v3(const struct ncref_node *node, const struct ncref_var *shown,
                            const struct ncref_attr *mask, struct ncref_documents *documents)
{
    if (mask)
        return set_mask(shown, mask, documents->attributes);
    if (node->array->dtype.kind != NCREF_KIND_STRUCT || !node->array->has_fill ||
        !ncref_json_member(node->attributes, NCREF_DIMENSION_NAMES))
        return true;
    const struct ncref_item *fill = ncref_json_member(documents->metadata, "fill_value");
    return ncref_json_set(documents->attributes, FILL_ATTR, encode_complex_mask(fill));
}

static bool move_mask_to_v2(const struct ncref_node *node, const struct ncref_attr *mask,
                            struct ncref_documents *documents)
{
    struct ncref_item *fill = NULL;
    double parts[2];
    if (mask) {
        fill = ncref_export_number(mask->type, mask->values, true);
    } else if (node->array->dtype.kind == NCREF_KIND_STRUCT &&
               decode_complex_mask(ncref_json_member(node->attributes, FILL_ATTR), parts)) {
        fill = ncref_json_new_array();
        for (int i = 0; i < 2; i++)
            fill = ncref_json_pushed(fill, ncref_export_number(NC_DOUBLE, &parts[i], true));
    } else {
        bool is_for_xarray =
            ncref_json_member(documents->attributes, NCREF_DIMENSION_NAMES) != NULL;
        return !is_for_xarray ||
               ncref_json_set(documents->metadata, "fill_value", ncref_json_new_null());
    }
    ncref_json_remove_member(documents->attributes, FILL_ATTR);
    return ncref_json_set(documents->metadata, "fill_value", fill);
}

static bool move_mask(const struct ncref_node *node, const struct ncref_var *shown,
                      struct ncref_documents *documents)
{
    enum ncref_kind kind = node->array->dtype.kind;
    bool is_number = kind == NCREF_KIND_INT || kind == NCREF_KIND_UINT || kind == NCREF_KIND_FLOAT;
    const struct ncref_attr *mask =
        shown && is_number ? ncref_attrs_find(&shown->attrs, FILL_ATTR) : NULL;
    return node->array->zarr_format == 2 ? move_mask_to_v3(node, shown, mask, documents)
                                         : move_mask_to_v2(node, mask, documents);
}

/* The exported documents have the right shape, grid and codecs. All else is the source's. */
static int restore(const struct ncref_node *node, const struct ncref_var *shown, int zarr_format,
                   struct ncref_documents *documents, struct ncref_error *err)
{
    struct ncref_item *type = NULL;
    NCREF_TRY(ncref_view_spell_type(node, zarr_format, &type, err));
    struct ncref_item *metadata = documents->metadata;
    bool ok = ncref_json_set(metadata, zarr_format == 2 ? "dtype" : "data_type", type) &&
              ncref_json_set(metadata, "fill_value", ncref_view_spell_fill(node, zarr_format)) &&
              take_path_and_attributes(node, documents) &&
              move_dim_names(node, zarr_format, documents) &&
              (node->array->zarr_format == zarr_format || move_mask(node, shown, documents));
    /* OME-Zarr 0.4 prescribes the separator. */
    if (ok && zarr_format == 2 && node->array->zarr_format == 2 &&
        node->array->key_separator == '/')
        ok = ncref_json_put(metadata, "dimension_separator", ncref_json_new_string("/"));
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* Whether the variable has the array's own shape and elements. */
static bool shows_as_stored(const struct ncref_var *shown, const struct ncref_layout *array)
{
    enum ncref_kind kind = array->dtype.kind;
    if (!shown || shown->rank != array->rank)
        return false;
    return kind == NCREF_KIND_VLEN || kind == NCREF_KIND_INT || kind == NCREF_KIND_UINT ||
           (kind == NCREF_KIND_FLOAT && array->dtype.size >= sizeof(float));
}

static int set_source(struct ncref_planner *planner, const struct ncref_node *node,
                      const struct ncref_var *shown, struct ncref_copy_array *array,
                      bool *knows_fill)
{
    const struct ncref_layout *stored = node->array;
    if (stored->unreadable)
        return NCREF_FAIL(planner->err, stored->unreadable->code, "%s; leave it out with --drop",
                          stored->unreadable->text);
    *array = (struct ncref_copy_array){.var = shown,
                                       .shown = shown,
                                       .rank = stored->rank,
                                       .is_view = !shows_as_stored(shown, stored)};
    for (int axis = 0; axis < array->rank; axis++) {
        array->dim_names[axis] = ncref_import_dim_name(node, axis);
        NCREF_TRY(ncref_plan_slice(planner, array->dim_names[axis], axis, stored->shape[axis],
                                   &array->taken.first[axis], &array->taken.end[axis]));
    }
    array->element_size = array->is_view ? stored->dtype.size : ncref_type_size(shown->type);
    if (!array->is_view)
        return NC_NOERR;
    return ncref_view_add(planner->plan->source, node, &array->var, knows_fill, planner->err);
}

static int add_array(struct mirror *mirror, const struct ncref_node *node)
{
    struct ncref_planner *planner = mirror->planner;
    struct ncref_copy_plan *plan = planner->plan;
    struct ncref_copy_array *array = &plan->arrays[plan->array_count++];
    const struct ncref_var *shown = ncref_map_get(&mirror->shown, node->path);
    bool knows_fill = true;
    NCREF_TRY(set_source(planner, node, shown, array, &knows_fill));

    char name[] = "array";
    struct ncref_var described = {.name = name,
                                  .group = plan->source->groups[0],
                                  .type = array->var->type,
                                  .rank = array->rank};
    for (int axis = 0; axis < array->rank; axis++) {
        described.dims[axis] = array->var->dims[axis];
        described.shape[axis] = array->taken.end[axis] - array->taken.first[axis];
    }
    NCREF_TRY(ncref_plan_storage(planner, array, &described, true));
    if (!knows_fill && !array->passes[0])
        return NCREF_FAIL(planner->err, NCREF_EUNKNOWN,
                          "with this type and fill_value, its chunks can be copied only as they "
                          "are; keep their shape and codec, or leave it out with --drop");
    return restore(node, shown, plan->zarr_format, &array->documents, planner->err);
}

static int add_nodes(struct mirror *mirror)
{
    struct ncref_planner *planner = mirror->planner;
    const struct ncref_store *store = planner->plan->source->store;
    NCREF_TRY(index_vars(mirror));
    for (size_t i = 0; i < store->nodes.count; i++) {
        const struct ncref_node *node = ncref_store_node_at(store, i);
        if (i > 0 && !is_needed(mirror, node))
            continue;
        int status = node->array ? add_array(mirror, node) : add_group(planner, node);
        if (status != NC_NOERR) {
            ncref_error_prefix(planner->err, "array /%s", node->path);
            return status;
        }
    }
    return NC_NOERR;
}

int ncref_plan_mirrored(struct ncref_planner *planner)
{
    struct mirror mirror = {.planner = planner};
    int status = add_nodes(&mirror);
    ncref_map_reset(&mirror.shown, NULL);
    ncref_map_reset(&mirror.needed, NULL);
    return status;
}

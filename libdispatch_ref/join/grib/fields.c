#include "join/grib/fields.h"

#include "base/grid.h"
#include "model/grib_ids.h"
#include "sources/grib/axes.h"
#include "sources/grib/define.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct reading {
    struct ncref_grib_fields *fields;
    const struct ncref_join_input *input;
    double **values; /* of those of its variables that were read */
    struct ncref_error *err;
};

/* A variable of fields, and its coordinates. Any of those may be null. */
struct field_var {
    struct reading *in;
    const struct ncref_var *var;
    const struct ncref_var *along[NCREF_GRIB_AXES], *bounds, *starts, *latitude, *longitude;
    int outer_rank;
    struct ncref_grib_entry like; /* what all its fields share */
};

static const char *text_of(const struct ncref_var *var, const char *attribute)
{
    return var ? ncref_attrs_text(&var->attrs, attribute) : NULL;
}

static const struct ncref_var *var_named(const struct ncref_var *beside, const char *name)
{
    return name ? ncref_map_get(&beside->group->vars, name) : NULL;
}

static struct ncref_slice word_of(const struct ncref_var *var, int number)
{
    struct ncref_slice rest = ncref_slice_of(text_of(var, NCREF_GRIB_ID));
    while (number-- > 0)
        (void)ncref_slice_take(&rest, ' ');
    return ncref_slice_take(&rest, ' ');
}

static int fail_altered(const struct reading *in, const struct ncref_var *var)
{
    return NCREF_FAIL(in->err, NCREF_ECLASH,
                      "%s: %s is not as a scan of GRIB makes it: name the GRIB files themselves",
                      in->input->name, var->name);
}

static int read_values(struct reading *in, const struct ncref_var *var)
{
    if (!var || in->values[var->index])
        return NC_NOERR;
    uint64_t volume = ncref_volume(var->rank, var->shape, 1);
    if (volume == 0 || volume > NCREF_GRIB_MOST_TIMES)
        return fail_altered(in, var);
    size_t start[NCREF_MAX_RANK] = {0};
    size_t count[NCREF_MAX_RANK];
    for (int axis = 0; axis < var->rank; axis++)
        count[axis] = var->shape[axis];
    if (!(in->values[var->index] = malloc(volume * sizeof(double))))
        return NCREF_FAIL_MEMORY(in->err);
    return ncref_read(in->input->reader, var, &(struct ncref_slab){start, .count = count},
                      NC_DOUBLE, in->values[var->index], in->err);
}

/* A coordinate's value for the field at a position. `end` counts along a dimension of bounds. */
static double value_at(const struct field_var *from, const struct ncref_var *coordinate,
                       const uint64_t *position, uint64_t end)
{
    uint64_t offset = 0;
    for (int axis = 0; axis < coordinate->rank; axis++) {
        uint64_t at = ncref_min(end, coordinate->shape[axis] - 1);
        for (int own = 0; own < from->outer_rank; own++)
            at = from->var->dims[own] == coordinate->dims[axis] ? position[own] : at;
        offset = offset * coordinate->shape[axis] + at;
    }
    return from->in->values[coordinate->index][offset];
}

static int add_field(void *context, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    const struct field_var *from = context;
    struct reading *in = from->in;
    struct ncref_grib_entry field = from->like;
    struct ncref_grib_point *along = field.place.along;
    uint64_t position[NCREF_MAX_RANK];
    ncref_chunk_start(from->var->segments->layout, chunk, position);
    double sum = 0;
    for (int axis = 0; axis < NCREF_GRIB_AXES; axis++) {
        along[axis] = (struct ncref_grib_point){NCREF_GRIB_NOWHERE, NCREF_GRIB_NOWHERE};
        if (from->along[axis])
            sum += along[axis].value = value_at(from, from->along[axis], position, 0);
    }
    if (from->bounds && value_at(from, from->bounds, position, 1) != along[NCREF_GRIB_LEVEL].value)
        sum += along[NCREF_GRIB_LEVEL].bottom = value_at(from, from->bounds, position, 1);
    double step = along[NCREF_GRIB_STEP].value;
    field.place.start = from->starts ? value_at(from, from->starts, position, 0) : step;
    field.run = along[NCREF_GRIB_TIME].value;
    if (ref->kind != NCREF_REF_RANGE || !isfinite(sum + field.place.start + field.run + step))
        return fail_altered(in, from->var);
    if (in->fields->is_by_valid_time) {
        along[NCREF_GRIB_TIME].value += round(step * 3600);
        along[NCREF_GRIB_STEP].value = NCREF_GRIB_NOWHERE;
        field.place.start = round((field.place.start - step) * 3600) / 3600;
    }
    char *location = NULL;
    NCREF_TRY(ncref_target_location(in->input->dataset, ref, &location, err));
    struct ncref_map_entry *known =
        ncref_map_add(&in->fields->locations, location, strlen(location));
    free(location);
    if (!known)
        return NCREF_FAIL_MEMORY(err);
    field.target = known->key;
    field.chunk = (struct ncref_range){ref->offset, ref->length};
    return ncref_grib_inventory_add(&in->fields->inventory, &field, err);
}

static int find_coordinates(struct field_var *from)
{
    const struct ncref_var *var = from->var;
    const char *const names[NCREF_GRIB_AXES] = {
        "number",          "time",           "step", text_of(var, "GRIB_typeOfLevel"),
        "directionNumber", "frequencyNumber"};
    for (struct ncref_slice rest = ncref_slice_of(text_of(var, "coordinates")); rest.size > 0;) {
        struct ncref_slice word = ncref_slice_take(&rest, ' ');
        const struct ncref_map_entry *entry =
            ncref_map_find(&var->group->vars, word.start, word.size);
        const struct ncref_var *found = entry ? entry->value : NULL;
        word = text_of(found, NCREF_GRIB_ID) ? word_of(found, 0) : word;
        from->latitude = ncref_slice_is(word, "latitude") ? found : from->latitude;
        from->longitude = ncref_slice_is(word, "longitude") ? found : from->longitude;
        for (int axis = 0; axis < NCREF_GRIB_AXES; axis++) {
            if (!names[axis] || !ncref_slice_is(word, names[axis]))
                continue;
            if (!found || found->rank > 1 ||
                (found->rank == 1 && (from->outer_rank == var->rank ||
                                      found->dims[0] != var->dims[from->outer_rank++])))
                return fail_altered(from->in, var);
            NCREF_TRY(read_values(from->in, from->along[axis] = found));
        }
    }
    from->bounds = var_named(var, text_of(from->along[NCREF_GRIB_LEVEL], "bounds"));
    from->starts = var_named(var, text_of(var, "ancillary_variables"));
    NCREF_TRY(read_values(from->in, from->bounds));
    return read_values(from->in, from->starts);
}

static int put_ref(void *index, uint64_t chunk, const struct ncref_ref *ref,
                   struct ncref_error *err)
{
    if (ref->kind != NCREF_REF_INLINE)
        return NCREF_FAIL(err, NCREF_ECLASH, "a set of GRIB files does not hold its coordinates");
    return ncref_index_put(index, chunk, ref, err);
}

/* Copies a coordinate or a grid mapping, unless another grid has brought it. */
static int copy_var(struct reading *in, const struct ncref_var *var, struct ncref_dim *const *dims,
                    const struct ncref_var **copy)
{
    if (!var)
        return NC_NOERR;
    const struct ncref_layout *old = var->segments->layout;
    struct ncref_grib_coordinate wanted = {text_of(var, NCREF_GRIB_ID), var->type, var->rank, dims,
                                           var->shape[0]};
    if (!wanted.id || var->rank > 2 || ncref_var_is_segmented(var) || !old || !old->codecs)
        return fail_altered(in, var);
    struct ncref_var *made = NULL;
    NCREF_TRY(ncref_grib_obtain(in->fields->merged, wanted, &made, in->err));
    *copy = made;
    if (made->rank != var->rank ||
        memcmp(made->shape, var->shape, (size_t)var->rank * sizeof *var->shape) != 0)
        return fail_altered(in, var);
    if (made->segment_count > 0)
        return NC_NOERR;
    struct ncref_layout_spec spec = {var->rank, var->shape, old->chunk, old->dtype,
                                     .codecs = old->codecs};
    struct ncref_layout *layout = NULL;
    struct ncref_chunk_index *index = NULL;
    NCREF_TRY(ncref_attrs_put_all(&made->attrs, &var->attrs, in->err));
    NCREF_TRY(ncref_layout_new(&spec, &layout, in->err));
    NCREF_TRY(ncref_var_add_array(in->fields->merged, made, layout, NULL, &index, in->err));
    return ncref_index_each_ref(var->segments->index, put_ref, index, in->err);
}

static int copy_grid(const struct field_var *from, struct ncref_grib_grid *grid)
{
    struct reading *in = from->in;
    const struct ncref_var *var = from->var;
    grid->rank = var->rank - from->outer_rank;
    for (int axis = 0; axis < grid->rank; axis++) {
        const struct ncref_dim *dim = var->dims[from->outer_rank + axis];
        const struct ncref_var *own = var_named(var, dim->name);
        const struct ncref_var *copy = NULL;
        NCREF_TRY(copy_var(in, own && ncref_var_is_coordinate(own) ? own : NULL, NULL, &copy));
        const char *name = grid->rank == 1 ? "values" : *dim->name == 'y' ? "y" : "x";
        if (copy)
            grid->dims[axis] = copy->dims[0];
        else
            NCREF_TRY(ncref_grib_obtain_dim(in->fields->merged, name, dim->length,
                                            &grid->dims[axis], in->err));
    }
    const struct ncref_var *others[] = {from->latitude, from->longitude,
                                        var_named(var, text_of(var, "grid_mapping"))};
    const struct ncref_var **copies[] = {&grid->latitude, &grid->longitude, &grid->mapping};
    for (size_t i = 0; i < NCREF_COUNT_OF(others); i++)
        NCREF_TRY(others[i] && others[i]->rank > grid->rank
                      ? fail_altered(in, others[i])
                      : copy_var(in, others[i], grid->dims, copies[i]));
    return NC_NOERR;
}

/* The variable's id has all that told its fields from others. */
static int find_kind(struct field_var *from)
{
    struct ncref_grib_inventory *inventory = &from->in->fields->inventory;
    const struct ncref_var *var = from->var;
    const char *id = text_of(var, NCREF_GRIB_ID);
    const char *level_type = text_of(var, "GRIB_typeOfLevel");
    struct ncref_slice copy = word_of(var, NCREF_GRIB_ID_COPY);
    struct ncref_slice grid_word = word_of(var, NCREF_GRIB_ID_GRID);
    struct ncref_slice last = word_of(var, NCREF_GRIB_ID_CHECKSUM);
    if (last.size < NCREF_GRIB_ID_CHECKSUM_SIZE || !level_type)
        return fail_altered(from->in, var);
    struct ncref_grib_product *product =
        ncref_map_obtain(&inventory->products.by_question, id, strlen(id), sizeof *product);
    struct ncref_grib_grid *grid =
        ncref_map_obtain(&inventory->grids, grid_word.start, grid_word.size, sizeof *grid);
    if (!product || !grid)
        return NCREF_FAIL_MEMORY(from->in->err);
    (void)snprintf(product->words, sizeof product->words, "%.*s", (int)(copy.start - 1 - id), id);
    (void)snprintf(product->level_type, sizeof product->level_type, "%s", level_type);
    (void)snprintf(product->step_type, sizeof product->step_type, "%s",
                   text_of(var, "GRIB_stepType"));
    product->checksum = (uint32_t)strtoul(last.start + 1, NULL, 16);
    product->edition = last.start[NCREF_GRIB_ID_CHECKSUM_SIZE - 1] - '0';
    product->attrs = product->attrs ? product->attrs : &var->attrs;

    const struct ncref_item *codec = ncref_grib_codec_of(var);
    from->like =
        (struct ncref_grib_entry){.product = product,
                                  .question = {""},
                                  .grid = grid,
                                  .source = from->in->input->position,
                                  .copy = *copy.start == '-' ? 0 : strtoul(copy.start, NULL, 10),
                                  .is_whole = !ncref_json_member(codec, "grid")};
    grid->field_codec = from->like.is_whole ? grid->field_codec : codec;
    (void)snprintf(grid->word, sizeof grid->word, "%.*s", NCREF_SLICE_ARGS(grid_word));
    return grid->rank > 0 ? NC_NOERR : copy_grid(from, grid);
}

static int add_variable(struct reading *in, const struct ncref_var *var)
{
    struct field_var from = {in, .var = var};
    NCREF_TRY(find_coordinates(&from));
    int grid_rank = var->rank - from.outer_rank;
    if (!ncref_grib_codec_of(var) || ncref_var_is_segmented(var) || grid_rank < 1 ||
        grid_rank > 2 ||
        var->segments->layout->chunk_count != ncref_volume(from.outer_rank, var->shape, 1))
        return fail_altered(in, var);
    NCREF_TRY(find_kind(&from));
    return ncref_index_each_ref(var->segments->index, add_field, &from, in->err);
}

int ncref_grib_fields_add(struct ncref_grib_fields *fields, const struct ncref_join_input *input,
                          struct ncref_error *err)
{
    const struct ncref_dataset *dataset = input->dataset;
    struct reading in = {fields, input, calloc(dataset->var_count, sizeof *in.values), err};
    if (!in.values)
        return NCREF_FAIL_MEMORY(err);
    int status = NC_NOERR;
    for (size_t i = 0; i < dataset->var_count && status == NC_NOERR; i++)
        if (text_of(dataset->vars[i], "GRIB_stepType"))
            status = add_variable(&in, dataset->vars[i]);
    for (size_t i = 0; i < dataset->var_count; i++)
        free(in.values[i]);
    free(in.values);
    return status;
}

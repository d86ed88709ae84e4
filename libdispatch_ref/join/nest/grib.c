/* An archive of GRIB files. Their fields go back into one inventory, so the archive shows what one
 * file with all those fields would, however they are spread over the files. */
#include "join/nest/nest.h"

#include "base/grid.h"
#include "join/attrs/edits.h"
#include "join/provenance/fingerprints.h"
#include "model/grib_ids.h"
#include "sources/grib/axes.h"
#include "sources/grib/define.h"
#include "sources/grib/inventory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OWN_NAMES "number,time,step,valid_time"

struct archive {
    struct ncref_join_options options;
    bool is_by_valid_time;
    struct ncref_join_inputs inputs;
    struct ncref_grib_inventory inventory;
    struct ncref_map targets;   /* as provenance/fingerprints.h has them */
    struct ncref_map locations; /* only keys, which the fields point to */
    struct ncref_dataset *merged;
    struct ncref_error *err;

    const struct ncref_join_input *input; /* the one in hand */
    double **values;                      /* of those of its variables that were read */
};

/* A variable of the input in hand, and its coordinates. Any of those may be null. */
struct origin {
    struct archive *archive;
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

static int fail_altered(const struct archive *archive, const struct ncref_var *var)
{
    return NCREF_FAIL(archive->err, NCREF_ECLASH,
                      "%s: %s is not as a scan of GRIB makes it: name the GRIB files themselves",
                      archive->input->name, var->name);
}

static int read_values(struct archive *archive, const struct ncref_var *var)
{
    if (!var || archive->values[var->index])
        return NC_NOERR;
    uint64_t volume = ncref_volume(var->rank, var->shape, 1);
    if (volume == 0 || volume > NCREF_GRIB_MOST_TIMES)
        return fail_altered(archive, var);
    size_t start[NCREF_MAX_RANK] = {0};
    size_t count[NCREF_MAX_RANK];
    for (int axis = 0; axis < var->rank; axis++)
        count[axis] = var->shape[axis];
    if (!(archive->values[var->index] = malloc(volume * sizeof(double))))
        return NCREF_FAIL_MEMORY(archive->err);
    return ncref_read(archive->input->reader, var, &(struct ncref_slab){start, .count = count},
                      NC_DOUBLE, archive->values[var->index], archive->err);
}

/* A coordinate's value for the field at a position. `end` counts along a dimension of bounds. */
static double value_at(const struct origin *from, const struct ncref_var *coordinate,
                       const uint64_t *position, uint64_t end)
{
    uint64_t offset = 0;
    for (int axis = 0; axis < coordinate->rank; axis++) {
        uint64_t at = ncref_min(end, coordinate->shape[axis] - 1);
        for (int own = 0; own < from->outer_rank; own++)
            at = from->var->dims[own] == coordinate->dims[axis] ? position[own] : at;
        offset = offset * coordinate->shape[axis] + at;
    }
    return from->archive->values[coordinate->index][offset];
}

static int add_field(void *context, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    const struct origin *from = context;
    struct archive *archive = from->archive;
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
        return fail_altered(archive, from->var);
    if (archive->is_by_valid_time) {
        along[NCREF_GRIB_TIME].value += round(step * 3600);
        along[NCREF_GRIB_STEP].value = NCREF_GRIB_NOWHERE;
        field.place.start = round((field.place.start - step) * 3600) / 3600;
    }
    char *location = NULL;
    NCREF_TRY(ncref_target_location(archive->input->dataset, ref, &location, err));
    struct ncref_map_entry *known = ncref_map_add(&archive->locations, location, strlen(location));
    free(location);
    if (!known)
        return NCREF_FAIL_MEMORY(err);
    field.target = known->key;
    field.chunk = (struct ncref_range){ref->offset, ref->length};
    return ncref_grib_inventory_add(&archive->inventory, &field, err);
}

static int find_coordinates(struct origin *from)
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
                return fail_altered(from->archive, var);
            NCREF_TRY(read_values(from->archive, from->along[axis] = found));
        }
    }
    from->bounds = var_named(var, text_of(from->along[NCREF_GRIB_LEVEL], "bounds"));
    from->starts = var_named(var, text_of(var, "ancillary_variables"));
    NCREF_TRY(read_values(from->archive, from->bounds));
    return read_values(from->archive, from->starts);
}

static int put_ref(void *index, uint64_t chunk, const struct ncref_ref *ref,
                   struct ncref_error *err)
{
    if (ref->kind != NCREF_REF_INLINE)
        return NCREF_FAIL(err, NCREF_ECLASH, "a set of GRIB files does not hold its coordinates");
    return ncref_index_put(index, chunk, ref, err);
}

/* Copies a coordinate or a grid mapping, unless another grid has brought it. */
static int copy_var(struct archive *archive, const struct ncref_var *var,
                    struct ncref_dim *const *dims, const struct ncref_var **copy)
{
    if (!var)
        return NC_NOERR;
    const struct ncref_layout *old = var->segments->layout;
    struct ncref_grib_coordinate wanted = {text_of(var, NCREF_GRIB_ID), var->type, var->rank, dims,
                                           var->shape[0]};
    if (!wanted.id || var->rank > 2 || ncref_var_is_segmented(var) || !old || !old->codecs)
        return fail_altered(archive, var);
    struct ncref_var *made = NULL;
    NCREF_TRY(ncref_grib_obtain(archive->merged, wanted, &made, archive->err));
    *copy = made;
    if (made->rank != var->rank ||
        memcmp(made->shape, var->shape, (size_t)var->rank * sizeof *var->shape) != 0)
        return fail_altered(archive, var);
    if (made->segment_count > 0)
        return NC_NOERR;
    struct ncref_layout_spec spec = {var->rank, var->shape, old->chunk, old->dtype,
                                     .codecs = old->codecs};
    struct ncref_layout *layout = NULL;
    struct ncref_chunk_index *index = NULL;
    NCREF_TRY(ncref_attrs_put_all(&made->attrs, &var->attrs, archive->err));
    NCREF_TRY(ncref_layout_new(&spec, &layout, archive->err));
    NCREF_TRY(ncref_var_add_array(archive->merged, made, layout, NULL, &index, archive->err));
    return ncref_index_each_ref(var->segments->index, put_ref, index, archive->err);
}

static int copy_grid(const struct origin *from, struct ncref_grib_grid *grid)
{
    struct archive *archive = from->archive;
    const struct ncref_var *var = from->var;
    grid->rank = var->rank - from->outer_rank;
    for (int axis = 0; axis < grid->rank; axis++) {
        const struct ncref_dim *dim = var->dims[from->outer_rank + axis];
        const struct ncref_var *own = var_named(var, dim->name);
        const struct ncref_var *copy = NULL;
        NCREF_TRY(copy_var(archive, own && ncref_var_is_coordinate(own) ? own : NULL, NULL, &copy));
        const char *name = grid->rank == 1 ? "values" : *dim->name == 'y' ? "y" : "x";
        if (copy)
            grid->dims[axis] = copy->dims[0];
        else
            NCREF_TRY(ncref_grib_obtain_dim(archive->merged, name, dim->length, &grid->dims[axis],
                                            archive->err));
    }
    const struct ncref_var *others[] = {from->latitude, from->longitude,
                                        var_named(var, text_of(var, "grid_mapping"))};
    const struct ncref_var **copies[] = {&grid->latitude, &grid->longitude, &grid->mapping};
    for (size_t i = 0; i < NCREF_COUNT_OF(others); i++)
        NCREF_TRY(others[i] && others[i]->rank > grid->rank
                      ? fail_altered(archive, others[i])
                      : copy_var(archive, others[i], grid->dims, copies[i]));
    return NC_NOERR;
}

/* The variable's id has all that told its fields from others. */
static int find_kind(struct origin *from)
{
    struct ncref_grib_inventory *inventory = &from->archive->inventory;
    const struct ncref_var *var = from->var;
    const char *id = text_of(var, NCREF_GRIB_ID);
    const char *level_type = text_of(var, "GRIB_typeOfLevel");
    struct ncref_slice copy = word_of(var, NCREF_GRIB_ID_COPY);
    struct ncref_slice grid_word = word_of(var, NCREF_GRIB_ID_GRID);
    struct ncref_slice last = word_of(var, NCREF_GRIB_ID_CHECKSUM);
    if (last.size < NCREF_GRIB_ID_CHECKSUM_SIZE || !level_type)
        return fail_altered(from->archive, var);
    struct ncref_grib_product *product =
        ncref_map_obtain(&inventory->products.by_question, id, strlen(id), sizeof *product);
    struct ncref_grib_grid *grid =
        ncref_map_obtain(&inventory->grids, grid_word.start, grid_word.size, sizeof *grid);
    if (!product || !grid)
        return NCREF_FAIL_MEMORY(from->archive->err);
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
                                  .source = from->archive->input->position,
                                  .copy = *copy.start == '-' ? 0 : strtoul(copy.start, NULL, 10),
                                  .is_whole = !ncref_json_member(codec, "grid")};
    grid->field_codec = from->like.is_whole ? grid->field_codec : codec;
    (void)snprintf(grid->word, sizeof grid->word, "%.*s", NCREF_SLICE_ARGS(grid_word));
    return grid->rank > 0 ? NC_NOERR : copy_grid(from, grid);
}

static int add_variable(struct archive *archive, const struct ncref_var *var)
{
    struct origin from = {archive, .var = var};
    NCREF_TRY(find_coordinates(&from));
    int grid_rank = var->rank - from.outer_rank;
    if (!ncref_grib_codec_of(var) || ncref_var_is_segmented(var) || grid_rank < 1 ||
        grid_rank > 2 ||
        var->segments->layout->chunk_count != ncref_volume(from.outer_rank, var->shape, 1))
        return fail_altered(archive, var);
    NCREF_TRY(find_kind(&from));
    return ncref_index_each_ref(var->segments->index, add_field, &from, archive->err);
}

static int add_input(struct archive *archive, const struct ncref_join_input *input)
{
    const struct ncref_dataset *dataset = input->dataset;
    archive->input = input;
    archive->values = calloc(dataset->var_count, sizeof *archive->values);
    if (!archive->values)
        return NCREF_FAIL_MEMORY(archive->err);
    int status = NC_NOERR;
    for (size_t i = 0; i < dataset->var_count && status == NC_NOERR; i++)
        if (text_of(dataset->vars[i], "GRIB_stepType"))
            status = add_variable(archive, dataset->vars[i]);
    for (size_t i = 0; i < dataset->var_count; i++)
        free(archive->values[i]);
    free(archive->values);
    return status;
}

static int refuse_overlap(const struct archive *archive, const struct ncref_grib_entry *first,
                          const struct ncref_grib_entry *last)
{
    const char *words = first->product->words;
    int size = (int)strcspn(words, " ");
    const char *names[] = {archive->inputs.items[first->source].name,
                           archive->inputs.items[last->source].name};
    if (first->run != last->run)
        return NCREF_FAIL(archive->err, NCREF_ECLASH,
                          "two runs have %.*s at one valid time, in %s and %s: --overlap last "
                          "keeps the newest run",
                          size, words, names[0], names[1]);
    return NCREF_FAIL(archive->err, NCREF_ECLASH,
                      "%s and %s both have %.*s for one run, step, member and level: keep one with "
                      "--overlap first or --overlap last, or both with --join model=LABEL,...",
                      names[0], names[1], size, words);
}

/* A file may have several fields in one place, which become variables. Two files may not. */
static int settle_overlaps(struct archive *archive)
{
    struct ncref_grib_entry *fields = archive->inventory.fields;
    size_t count = archive->inventory.field_count;
    size_t kept = 0;
    ncref_grib_inventory_sort(&archive->inventory);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && ncref_grib_compare_intervals(&fields[first], &fields[end]) == 0)
            end++;
        const struct ncref_grib_entry *last = &fields[end - 1];
        struct ncref_grib_entry winner =
            archive->options.overlap == NCREF_OVERLAP_LAST ? *last : fields[first];
        /* A file may also be named both by itself and through a set. */
        if (archive->options.overlap == NCREF_OVERLAP_REFUSE &&
            (winner.run != last->run || winner.target != last->target))
            return refuse_overlap(archive, &winner, last);
        for (size_t i = first; i < end; i++)
            if (fields[i].source == winner.source && fields[i].run == winner.run)
                fields[kept++] = fields[i];
    }
    archive->inventory.field_count = kept;
    if (archive->options.overlap != NCREF_OVERLAP_REFUSE)
        ncref_observer_note(archive->options.observer, "--overlap left out %zu of the %zu fields",
                            count - kept, count);
    return NC_NOERR;
}

/* Only now do the variables have the names that --drop goes by. */
static void report(const struct archive *archive)
{
    const struct ncref_observer *observer = archive->options.observer;
    const struct ncref_dataset *merged = archive->merged;
    for (struct ncref_slice rest = ncref_slice_of(archive->options.drop); rest.size > 0;) {
        struct ncref_slice word = ncref_slice_trimmed(ncref_slice_take(&rest, ','));
        if (word.size > 0 && !ncref_scan_has_dropped(merged, word) &&
            !ncref_map_find(&merged->groups[0]->vars, word.start, word.size))
            ncref_observer_note(observer, "--drop: no source that was read has a variable \"%.*s\"",
                                NCREF_SLICE_ARGS(word));
    }
    ncref_buf_puts(&archive->inputs.items->dataset->dropped,
                   merged->dropped.data ? merged->dropped.data : "");
    if (archive->inputs.count > 1)
        ncref_observer_note(observer, "joined the %zu fields of %zu sources",
                            archive->inventory.field_count, archive->inputs.count);
}

static int merge(struct archive *archive, const struct ncref_join_source *sources, size_t count,
                 const char *location)
{
    struct ncref_error *err = archive->err;
    NCREF_TRY(ncref_inputs_open(sources, count, NULL, &archive->inputs, err));
    NCREF_TRY(ncref_fingerprints_collect(&archive->inputs, &archive->targets, err));
    NCREF_TRY(ncref_dataset_new(&archive->merged, err));
    struct ncref_dataset *merged = archive->merged;
    NCREF_TRY(ncref_dataset_set_source(merged, location, "join", archive->options.settings, err));
    NCREF_TRY(
        ncref_attrs_put_all(&merged->groups[0]->attrs, &sources->dataset->groups[0]->attrs, err));
    for (size_t i = 0; i < count; i++)
        NCREF_TRY(add_input(archive, &archive->inputs.items[i]));
    if (archive->inventory.field_count == 0)
        return NCREF_FAIL(err, NCREF_ECLASH, "the sources have no fields");
    NCREF_TRY(settle_overlaps(archive));
    struct ncref_scan scan = {&(struct ncref_scan_options){.drop = archive->options.drop},
                              .dataset = merged};
    NCREF_TRY(ncref_grib_inventory_define(&archive->inventory, &scan, err));
    ncref_dataset_seal(merged);
    report(archive);
    return ncref_fingerprints_finish(&(struct ncref_var_plans){0}, &archive->targets, merged, err);
}

int ncref_grib_archive_join(const struct ncref_join_source *sources, size_t count,
                            const struct ncref_join_options *options, bool is_by_valid_time,
                            const char *location, struct ncref_dataset **joined,
                            struct ncref_error *err)
{
    struct archive archive = {*options, is_by_valid_time, .err = err};
    int status = merge(&archive, sources, count, location);
    ncref_grib_inventory_reset(&archive.inventory);
    ncref_map_reset(&archive.locations, NULL);
    ncref_fingerprints_reset(&archive.targets);
    ncref_inputs_reset(&archive.inputs);

    struct ncref_join_source whole = {sources->name, archive.merged};
    archive.options.along = NULL;
    archive.options.overlap = NCREF_OVERLAP_REFUSE;
    if (status == NC_NOERR)
        status = ncref_attr_options_apply(options, &whole, 1, NULL, &(bool){false}, err);
    if (status == NC_NOERR)
        status = ncref_join_growing(&whole, 1, &archive.options,
                                    (struct ncref_nesting){.is_quiet = true}, NULL, location,
                                    joined, err);
    ncref_dataset_free(archive.merged);
    return status;
}

static bool ends_with(const char *name, const char *ending)
{
    const char *last = strrchr(name, '_');
    return last && strcmp(last, ending) == 0;
}

/* A set may have labels, other files' variables, or valid times in the place of runs and steps. */
static bool is_plain(const struct ncref_dataset *dataset)
{
    for (size_t i = 0; i < dataset->var_count; i++) {
        const char *name = dataset->vars[i]->name;
        if (!text_of(dataset->vars[i], NCREF_GRIB_ID) && !ends_with(name, NCREF_GRIB_BOUNDS) &&
            !ends_with(name, NCREF_GRIB_START) &&
            !ncref_slice_is_among(ncref_slice_of(name), OWN_NAMES))
            return false;
    }
    return dataset->group_count == 1 && ncref_dataset_is_grib(dataset) &&
           ncref_map_get(&dataset->groups[0]->vars, "step");
}

static bool is_axis(struct ncref_slice name, const struct ncref_dataset *dataset)
{
    bool is_found = ncref_slice_is_among(name, OWN_NAMES);
    for (size_t i = 0; i < dataset->var_count && !is_found; i++)
        is_found = ncref_slices_are_same(
            name, ncref_slice_of(text_of(dataset->vars[i], "GRIB_typeOfLevel")));
    return is_found;
}

enum ncref_grib_join ncref_grib_archive_plan(const struct ncref_join_source *sources, size_t count,
                                             const char *along, struct ncref_buf *others)
{
    for (size_t i = 0; i < count; i++)
        if (!is_plain(sources[i].dataset))
            return NCREF_NO_GRIB_JOIN;
    enum ncref_grib_join plan =
        count > 1 || sources->dataset->is_scanned ? NCREF_GRIB_BY_RUN : NCREF_NO_GRIB_JOIN;
    for (struct ncref_slice rest = ncref_slice_of(along); rest.size > 0;) {
        struct ncref_slice value = ncref_slice_take(&rest, '\n');
        if (ncref_slice_is(value, "valid_time"))
            plan = NCREF_GRIB_BY_VALID_TIME;
        else if (!is_axis(value, sources->dataset))
            ncref_buf_printf(others, "%s%.*s", others->size > 0 ? "\n" : "",
                             NCREF_SLICE_ARGS(value));
    }
    return plan;
}

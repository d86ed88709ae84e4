/* Dimensions that grow side by side: the two resolutions of a swath, a ragged array's instances and
 * samples, or the time axes of several groups. Each gets a join of its own variables, whose result
 * is carried into the next as one more source. The main dimension comes last. */
#include "join/nest/nest.h"

#include "join/provenance/steps.h"
#include "model/coordinates.h"
#include "model/names.h"
#include "model/types.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct growth {
    const struct ncref_join_source *sources;
    size_t count;
    const struct ncref_join_options *options;
    struct ncref_map dims; /* see struct ncref_nesting */
    struct ncref_map free; /* the paths of those that a coordinate of their own orders */
    struct ncref_error *err;
};

static int join_once(const struct ncref_join_source *sources, size_t count,
                     const struct ncref_join_options *options, struct ncref_nesting nesting,
                     const char *location, struct ncref_dataset **joined, struct ncref_error *err)
{
    struct ncref_join join = {.options = options, .inputs.nesting = nesting};
    int status = ncref_join_open(&join, sources, count, err);
    if (status == NC_NOERR)
        status = ncref_join_read_keys(&join, err);
    if (nesting.own)
        join.axis.name = nesting.own->key; /* two groups may use one name */
    if (status == NC_NOERR)
        status = ncref_join_build(&join, location, err);
    if (status == NC_NOERR)
        status = ncref_join_finish(&join, joined, err);
    ncref_join_reset(&join);
    return status;
}

/* A failure counts as no difference. The join then compares the values, and says what is wrong. */
bool ncref_coordinate_differs(const struct ncref_join_source *sources, size_t count,
                              const struct ncref_join_options *options, const struct ncref_dim *dim)
{
    struct ncref_error unused;
    struct ncref_join_options along = *options;
    along.along = dim->name;
    struct ncref_map_entry own = {.value = (void *)dim};
    struct ncref_join join = {.options = &along, .inputs.nesting.own = &own};
    bool differs = false;
    if (ncref_join_open(&join, sources, count, &unused) == NC_NOERR &&
        ncref_join_read_keys(&join, &unused) == NC_NOERR && join.axis.key_name) {
        const struct ncref_input_steps *first = NULL;
        for (const struct ncref_input_steps *of = join.axis.inputs; of < join.axis.inputs + count;
             of++) {
            first = first || of->count == 0 ? first : of;
            differs |= of->count > 0 && !ncref_have_same_span(&join.axis, first, of);
        }
    }
    ncref_join_reset(&join);
    return differs;
}

static bool grows(const struct growth *in, const struct ncref_dim *dim)
{
    return ncref_growing_entry(&in->dims, dim) != NULL;
}

static int add_dim(struct growth *in, const struct ncref_dim *dim, bool is_free)
{
    if (grows(in, dim))
        return NC_NOERR;
    char *path = ncref_member_path(dim->group, dim->name);
    int status = path ? ncref_map_put(&in->dims, path, dim, in->err) : NCREF_FAIL_MEMORY(in->err);
    if (status == NC_NOERR && is_free)
        status = ncref_map_put(&in->free, path, dim, in->err);
    free(path);
    return status;
}

static int add_companions(struct growth *in, const struct ncref_dataset *dataset, const char *names)
{
    for (size_t size; names && *names; names += size + (names[size] == ',')) {
        size = strcspn(names, ",");
        char *name = strndup(names, size);
        int status = name ? NC_NOERR : NCREF_FAIL_MEMORY(in->err);
        bool is_found = false;
        for (size_t i = 0; i < dataset->dim_count && status == NC_NOERR; i++) {
            if (!ncref_names_list(name, dataset->dims[i]->group->path, dataset->dims[i]->name))
                continue;
            is_found = true;
            status = add_dim(in, dataset->dims[i], false);
        }
        if (status == NC_NOERR && !is_found)
            status = NCREF_FAIL(in->err, NCREF_ECLASH,
                                "--join: the sources have no dimension \"%s\"", name);
        free(name);
        NCREF_TRY(status);
    }
    return NC_NOERR;
}

/* Another group's axis of the same kind grows if the sources cover different parts of it. */
static int add_group_axes(struct growth *in, const struct ncref_dim *main)
{
    const struct ncref_dataset *dataset = main->group->dataset;
    for (size_t i = 0; i < dataset->dim_count; i++) {
        const struct ncref_dim *dim = dataset->dims[i];
        bool has_same_name = strcmp(dim->name, main->name) == 0;
        if (dim->group == main->group ||
            !(has_same_name || (ncref_dim_is_time(dim) && ncref_dim_is_time(main))))
            continue;
        bool has_coordinate = ncref_map_get(&dim->group->vars, dim->name) != NULL;
        if (has_coordinate ? ncref_coordinate_differs(in->sources, in->count, in->options, dim)
                           : has_same_name && dim->is_unlimited)
            NCREF_TRY(add_dim(in, dim, has_coordinate));
    }
    return NC_NOERR;
}

/* The dimension that the counts or the indexes of a ragged array refer to, or null. */
static const struct ncref_dim *linked_dim(const struct ncref_var *var, const char *attribute)
{
    const char *name = var->rank == 1 ? ncref_attrs_text(&var->attrs, attribute) : NULL;
    return name ? ncref_group_find_dim(var->group, name) : NULL;
}

/* Counts tie instances and samples together. Indexes let samples grow alone, but not instances. */
static int add_ragged(struct growth *in, const struct ncref_dataset *dataset)
{
    for (size_t known = 0; known < in->dims.count;) {
        known = in->dims.count;
        for (size_t i = 0; i < dataset->var_count; i++) {
            const struct ncref_var *var = dataset->vars[i];
            if (ncref_names_list(in->options->drop, var->group->path, var->name))
                continue;
            const struct ncref_dim *samples = linked_dim(var, "sample_dimension");
            const struct ncref_dim *linked =
                samples ? samples : linked_dim(var, "instance_dimension");
            if (linked && grows(in, linked))
                NCREF_TRY(add_dim(in, var->dims[0], false));
            if (samples && grows(in, var->dims[0]))
                NCREF_TRY(add_dim(in, samples, false));
        }
    }
    return NC_NOERR;
}

static int find_dims(struct growth *in, const char *companions)
{
    struct ncref_join join = {.options = in->options};
    int status = ncref_join_open(&join, in->sources, in->count, in->err);
    const struct ncref_dim *main = NULL;
    for (size_t i = 0; i < in->count && status == NC_NOERR && !main; i++)
        main = join.inputs.items[i].dim;
    ncref_join_reset(&join);
    if (!main)
        return status;
    NCREF_TRY(add_dim(in, main, true));
    NCREF_TRY(add_companions(in, main->group->dataset, companions));
    NCREF_TRY(add_group_axes(in, main));
    return add_ragged(in, main->group->dataset);
}

/* Samples that no count covers would pass to the next source's first instance. */
static int check_counts(const struct growth *in, const struct ncref_input_var *from)
{
    const struct ncref_dim *samples = linked_dim(from->var, "sample_dimension");
    if (!samples || from->is_dropped || !grows(in, samples) ||
        !ncref_type_is_number(from->var->type))
        return NC_NOERR;
    void *values;
    const char *units = ncref_input_var_text(from, "units");
    NCREF_TRY(
        ncref_range_read(&(struct ncref_step_range){.from = from, .count = from->var->shape[0]},
                         units ? units : "", &values, in->err));
    long double total = 0;
    for (const long double *count = values; count < (long double *)values + from->var->shape[0];
         count++)
        total += *count == NCREF_MISSING ? 0 : *count;
    free(values);
    if (total == (long double)samples->length)
        return NC_NOERR;
    return NCREF_FAIL(in->err, NCREF_ECLASH,
                      "%s: %s counts %.0Lf samples, but %s has %" PRIu64
                      ", so those of the next source would be misplaced",
                      from->input->name, from->path + 1, total, samples->name, samples->length);
}

/* A dimension without an order of its own takes the sources whole, in the order of the main one. */
static int order_sources(const struct growth *in, struct ncref_join *join,
                         struct ncref_join_source *ordered)
{
    struct ncref_join_options quiet = *in->options;
    quiet.observer = NULL;
    NCREF_TRY(ncref_join_open(join, in->sources, in->count, in->err));
    NCREF_TRY(ncref_join_read_keys(join, in->err));
    NCREF_TRY(ncref_axis_place(&join->axis, &quiet, in->err));
    NCREF_TRY(ncref_obstacles_check(&join->obstacles, in->err));
    uint64_t place = 0;
    for (size_t i = 0; i < in->count; i++) {
        const struct ncref_input_steps *of = join->axis.ordered[i];
        ordered[i] = in->sources[of->input->position];
        for (uint64_t step = 0; step < of->count; step++)
            if (of->places[step] != place++)
                return NCREF_FAIL(
                    in->err, NCREF_ECLASH,
                    "%s shares steps of %s with another source, so it is unclear what "
                    "to take of the dimensions that grow with it: leave one out, or "
                    "first merge the files of each period",
                    of->input->name, join->axis.name);
        for (size_t v = 0; i + 1 < in->count && v < of->input->dataset->var_count; v++)
            NCREF_TRY(check_counts(in, &of->input->vars[v]));
    }
    return NC_NOERR;
}

/* `sources` has room for one more, which is where each result is carried. */
static int join_each(const struct growth *in, struct ncref_join_source *sources,
                     struct ncref_nesting nesting, const char *location,
                     struct ncref_dataset **joined)
{
    struct ncref_join_options options = *in->options;
    nesting.growing = &in->dims;
    for (size_t i = 1; i <= in->dims.count; i++) {
        struct ncref_dataset *carried = *joined;
        *joined = NULL;
        nesting.own = &in->dims.entries[i % in->dims.count];
        nesting.is_counted = !ncref_map_get(&in->free, nesting.own->key);
        nesting.carries = carried != NULL;
        options.along = ((struct ncref_dim *)nesting.own->value)->name;
        sources[in->count] = (struct ncref_join_source){"the other dimensions' variables", carried};
        int status = join_once(sources, in->count + nesting.carries, &options, nesting, location,
                               joined, in->err);
        if (status == NC_NOERR && carried)
            status = ncref_steps_add_all(carried, *joined, in->err);
        ncref_dataset_free(carried);
        NCREF_TRY(status);
    }
    return NC_NOERR;
}

static int join_all(const struct growth *in, struct ncref_nesting nesting, const char *location,
                    struct ncref_dataset **joined)
{
    struct ncref_join_source *ordered = calloc(in->count + 1, sizeof *ordered);
    if (!ordered)
        return NCREF_FAIL_MEMORY(in->err);
    memcpy(ordered, in->sources, in->count * sizeof *ordered);
    struct ncref_join join = {.options = in->options};
    int status = in->free.count < in->dims.count ? order_sources(in, &join, ordered) : NC_NOERR;
    ncref_join_reset(&join);
    if (status == NC_NOERR)
        status = join_each(in, ordered, nesting, location, joined);
    free(ordered);
    return status;
}

int ncref_join_growing(const struct ncref_join_source *sources, size_t count,
                       const struct ncref_join_options *options, struct ncref_nesting nesting,
                       const char *companions, const char *location, struct ncref_dataset **joined,
                       struct ncref_error *err)
{
    struct growth in = {sources, count, options, .err = err};
    int status = nesting.labels || count == 1 ? NC_NOERR : find_dims(&in, companions);
    if (status == NC_NOERR)
        status = in.dims.count > 1
                     ? join_all(&in, nesting, location, joined)
                     : join_once(sources, count, options, nesting, location, joined, err);
    ncref_map_reset(&in.dims, NULL);
    ncref_map_reset(&in.free, NULL);
    return status;
}

int ncref_check_one_dimension(const struct ncref_join_source *sources, size_t count,
                              const struct ncref_join_options *options, struct ncref_error *err)
{
    struct growth in = {sources, count, options, .err = err};
    int status = count > 1 ? find_dims(&in, NULL) : NC_NOERR;
    if (status == NC_NOERR && in.dims.count > 1)
        status =
            NCREF_FAIL(err, NCREF_ECLASH,
                       "--append cannot grow both %s and %s: scan all the files again without it",
                       in.dims.entries[0].key, in.dims.entries[1].key);
    ncref_map_reset(&in.dims, NULL);
    ncref_map_reset(&in.free, NULL);
    return status;
}

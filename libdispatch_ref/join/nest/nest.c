#include "join/nest/nest.h"

#include "join/attrs/edits.h"
#include "join/grib/archive.h"
#include "join/provenance/steps.h"
#include "model/coordinates.h"

#include <stdlib.h>
#include <string.h>

struct command {
    const struct ncref_join_source *sources;
    const struct ncref_join_options *options;
    const char *location;
    struct ncref_levels levels;
    enum ncref_grib_join grib;
    struct ncref_error *err;
};

/* A source of the command, and its place along the level in hand. */
struct member {
    size_t number;                         /* among the command's sources */
    const char *label;                     /* or null */
    const struct ncref_input_steps *steps; /* if it has no label */
    size_t rank;                           /* of its label as typed */
    bool starts_group;
    bool is_alone; /* no inner level joins it */
};

/* What one level joins: sources, and the results for groups of them. */
struct parts {
    struct ncref_join_source *items;
    const char **labels;
    bool *is_owned;
    size_t count;
};

static int join_level(const struct command *in, size_t depth, struct member *members, size_t count,
                      bool is_quiet, struct ncref_dataset **joined);

/* Past the last level comes the record dimension. */
static const struct ncref_level *level_at(const struct command *in, size_t depth)
{
    static const struct ncref_level record = {.kind = NCREF_LEVEL_ORDERED};
    return depth < in->levels.count ? &in->levels.items[depth] : &record;
}

static int by_place(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    int order = NCREF_ORDER(a->rank, b->rank);
    if (order == 0 && a->label)
        order = strverscmp(a->label, b->label); /* r2 comes before r10 */
    if (order == 0 && !a->label)
        order = NCREF_ORDER(a->steps->count, b->steps->count);
    if (order == 0 && !a->label && a->steps->count > 0)
        order = NCREF_ORDER(a->steps->keys[0], b->steps->keys[0]);
    return order != 0 ? order : NCREF_ORDER(a->number, b->number);
}

static int by_number(const void *left, const void *right)
{
    return NCREF_ORDER(((const struct member *)left)->number,
                       ((const struct member *)right)->number);
}

static int place_by_labels(const struct command *in, const struct ncref_level *level,
                           struct member *members, size_t count)
{
    struct ncref_map ranks = {0};
    int status = NC_NOERR;
    for (size_t i = 0; level->keeps_order && i < in->levels.source_count && status == NC_NOERR; i++)
        status = ncref_map_put(&ranks, level->labels[i], NULL, in->err);
    for (struct member *member = members; member < members + count; member++) {
        const char *label = level->labels[member->number];
        const struct ncref_map_entry *rank = ncref_map_find(&ranks, label, strlen(label));
        *member = (struct member){member->number, label,
                                  .rank = rank ? (size_t)(rank - ranks.entries) : 0};
    }
    ncref_map_reset(&ranks, NULL);
    return status;
}

/* `probe` holds the keys afterwards. */
static int place_by_keys(const struct command *in, struct member *members, size_t count,
                         struct ncref_join_source *sources, struct ncref_join *probe)
{
    for (size_t i = 0; i < count; i++)
        sources[i] = in->sources[members[i].number];
    NCREF_TRY(ncref_join_open(probe, sources, count, in->err));
    NCREF_TRY(ncref_join_read_keys(probe, in->err));
    if (!probe->axis.key_name)
        return NCREF_FAIL(
            in->err, NCREF_ECLASH,
            "%s has no coordinate of numbers that tells which sources belong together: "
            "join it in a command of its own",
            probe->axis.name);
    for (size_t i = 0; i < count; i++)
        members[i] = (struct member){members[i].number, .steps = &probe->axis.inputs[i]};
    return NC_NOERR;
}

/* Whether the sources that share a place along a level must first be joined among themselves. Those
 * of one label or one run may follow each other in time, also without a --join that says so. */
static bool has_inner_level(const struct command *in, size_t depth, const struct member *members,
                            size_t count)
{
    if (in->grib)
        return true;
    if (depth + 1 != in->levels.count)
        return depth + 1 < in->levels.count;
    enum ncref_level_kind kind = level_at(in, depth)->kind;
    for (size_t i = 0; i < count; i++) {
        const struct ncref_dataset *dataset = in->sources[members[i].number].dataset;
        if (kind == NCREF_LEVEL_DATES && ncref_find_time_axis(dataset))
            return true;
        for (size_t d = 0; kind == NCREF_LEVEL_LABELS && d < dataset->dim_count; d++)
            if (dataset->dims[d]->is_unlimited || ncref_dim_is_time(dataset->dims[d]))
                return true;
    }
    return false;
}

static void add_source(const struct command *in, const struct member *member, struct parts *parts)
{
    parts->labels[parts->count] = member->label;
    parts->items[parts->count++] = in->sources[member->number];
}

/* Joins a group by the levels inside this one. */
static int add_group(const struct command *in, size_t depth, struct member *group, size_t count,
                     bool is_quiet, struct parts *parts)
{
    struct ncref_join_source *part = &parts->items[parts->count];
    parts->labels[parts->count] = group->label;
    parts->is_owned[parts->count++] = true;
    qsort(group, count, sizeof *group, by_number);
    const char *first = in->sources[group->number].name;
    *part = (struct ncref_join_source){
        count > 1 ? ncref_format("%s (with %zu more)", first, count - 1) : strdup(first), NULL};
    if (!part->name)
        return NCREF_FAIL_MEMORY(in->err);
    return join_level(in, depth + 1, group, count, is_quiet, &part->dataset);
}

static int make_parts(const struct command *in, size_t depth, struct member *members, size_t count,
                      bool is_quiet, struct parts *parts)
{
    const struct ncref_level *level = level_at(in, depth);
    bool has_labels = level->kind == NCREF_LEVEL_LABELS;
    bool has_groups = has_inner_level(in, depth, members, count);
    struct ncref_join_options options = *in->options;
    options.along = level->name;
    struct ncref_join probe = {.options = &options};
    int status = has_labels   ? place_by_labels(in, level, members, count)
                 : has_groups ? place_by_keys(in, members, count, parts->items, &probe)
                              : NC_NOERR;
    if (status == NC_NOERR && (has_labels || has_groups))
        qsort(members, count, sizeof *members, by_place);
    /* The probe's readers are let go before the inner levels make their own. */
    for (size_t i = 0; i < count && status == NC_NOERR; i++) {
        struct member *member = &members[i];
        bool continues =
            has_groups && i > 0 &&
            (has_labels ? strcmp(member->label, member[-1].label) == 0
                        : member->steps->count > 0 &&
                              ncref_have_same_span(&probe.axis, member->steps, member[-1].steps));
        member->starts_group = !continues;
        member->is_alone = !has_groups || (!has_labels && member->steps->count == 0);
        member->label = has_labels ? member->label : NULL;
    }
    ncref_join_reset(&probe);
    for (size_t first = 0, end; first < count && status == NC_NOERR; first = end) {
        for (end = first + 1; end < count && !members[end].starts_group;)
            end++;
        if (members[first].is_alone ||
            (end - first == 1 && depth + 1 == in->levels.count && !in->grib)) {
            add_source(in, &members[first], parts);
            continue;
        }
        status = add_group(in, depth, members + first, end - first, is_quiet, parts);
        is_quiet = true;
    }
    return status;
}

static int join_parts(const struct command *in, size_t depth, const struct parts *parts,
                      bool is_quiet, struct ncref_dataset **joined)
{
    const struct ncref_level *level = level_at(in, depth);
    struct ncref_join_options options = *in->options;
    options.along = level->name;
    if (level->kind == NCREF_LEVEL_DATES)
        NCREF_TRY(
            ncref_runs_make_steps(parts->items, parts->count, level->name, &options, in->err));
    struct ncref_buf later = {0};
    for (size_t i = 0; i < depth; i++)
        ncref_buf_printf(&later, "%s,", in->levels.items[i].name);
    bool has_labels = level->kind == NCREF_LEVEL_LABELS;
    struct ncref_nesting nesting = {
        .labels = has_labels ? parts->labels : NULL,
        .sorts_labels = has_labels && !level->keeps_order,
        .is_fixed = has_labels || (level->kind == NCREF_LEVEL_SCALAR && in->levels.count > 1),
        .later = later.data,
        .is_quiet = is_quiet};
    int status = later.failed
                     ? NCREF_FAIL_MEMORY(in->err)
                     : ncref_join_growing(parts->items, parts->count, &options, nesting,
                                          level->companions, in->location, joined, in->err);
    ncref_buf_reset(&later);
    /* A group's files share its steps along this level, and keep their own along the inner ones. */
    for (size_t i = 0; i < parts->count && status == NC_NOERR; i++)
        if (parts->is_owned[i])
            status = ncref_steps_add_all(parts->items[i].dataset, *joined, in->err);
    return status;
}

/* Only the whole archive decides the names that --attr goes by. */
static int join_grib(const struct command *in, const struct parts *parts,
                     struct ncref_dataset **joined)
{
    struct ncref_join_source whole = {parts->items->name, NULL};
    int status = ncref_grib_archive_merge(parts->items, parts->count, in->options, in->grib,
                                          in->location, &whole.dataset, in->err);
    struct ncref_join_options options = *in->options;
    options.along = NULL;
    options.overlap = NCREF_OVERLAP_REFUSE;
    if (status == NC_NOERR)
        status = ncref_attr_options_apply(&options, &whole, 1, NULL, &(bool){false}, in->err);
    if (status == NC_NOERR)
        status = ncref_join_growing(&whole, 1, &options, (struct ncref_nesting){.is_quiet = true},
                                    NULL, in->location, joined, in->err);
    ncref_dataset_free(whole.dataset);
    return status;
}

/* The caller frees the result also after a failure. */
static int join_level(const struct command *in, size_t depth, struct member *members, size_t count,
                      bool is_quiet, struct ncref_dataset **joined)
{
    struct parts parts = {calloc(count + 1, sizeof *parts.items),
                          calloc(count + 1, sizeof *parts.labels), calloc(count + 1, sizeof(bool)),
                          0};
    int status =
        parts.items && parts.labels && parts.is_owned ? NC_NOERR : NCREF_FAIL_MEMORY(in->err);
    if (status == NC_NOERR && in->grib && depth == in->levels.count) {
        for (size_t i = 0; i < count; i++)
            add_source(in, &members[i], &parts);
        status = join_grib(in, &parts, joined);
    } else if (status == NC_NOERR) {
        status = make_parts(in, depth, members, count, is_quiet, &parts);
        if (status == NC_NOERR)
            status = join_parts(in, depth, &parts, is_quiet, joined);
    }
    for (size_t i = 0; i < parts.count; i++) {
        if (!parts.is_owned[i])
            continue;
        free((char *)parts.items[i].name);
        ncref_dataset_free(parts.items[i].dataset);
    }
    free(parts.items);
    free(parts.labels);
    free(parts.is_owned);
    return status;
}

static int join_all(struct command *in, size_t count, struct ncref_dataset **joined)
{
    if (!in->grib)
        NCREF_TRY(ncref_scalars_separate(in->sources, count, in->options, in->err));
    NCREF_TRY(ncref_levels_read(in->options->along, in->sources, count, &in->levels, in->err));
    for (size_t i = 0; in->grib && i < in->levels.count; i++)
        if (in->levels.items[i].kind == NCREF_LEVEL_DATES)
            return NCREF_FAIL(in->err, NCREF_EUSAGE,
                              "GRIB files state their own runs, so they take no dates from --join");
    ncref_levels_report(&in->levels, in->sources, in->options->observer);
    struct member *members = calloc(count + 1, sizeof *members);
    if (!members)
        return NCREF_FAIL_MEMORY(in->err);
    for (size_t i = 0; i < count; i++)
        members[i].number = i;
    int status = join_level(in, 0, members, count, false, joined);
    free(members);
    return status;
}

int ncref_join(const struct ncref_join_source *sources, size_t count,
               const struct ncref_join_options *options, const char *location,
               struct ncref_dataset **joined, struct ncref_error *err)
{
    *joined = NULL;
    struct ncref_buf along = {0};
    enum ncref_grib_join grib = ncref_grib_archive_plan(sources, count, options->along, &along);
    int status = along.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    if (status == NC_NOERR && !grib)
        status = ncref_attr_options_apply(options, sources, count, NULL, &(bool){false}, err);
    /* What an inner join has done is no news if an outer one then fails. */
    struct ncref_buf notes = {0};
    struct ncref_join_options holding = *options;
    holding.obstacle_observer = options->observer;
    struct ncref_observer holder = ncref_notes_hold(&notes);
    holding.observer = options->observer ? &holder : NULL;
    holding.along = grib ? along.data : options->along;
    struct command in = {sources, &holding, location, .grib = grib, .err = err};
    if (status == NC_NOERR)
        status = join_all(&in, count, joined);
    if (status == NC_NOERR && notes.failed)
        status = NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR) {
        ncref_notes_pass_on(&notes, options->observer);
    } else {
        ncref_dataset_free(*joined);
        *joined = NULL;
    }
    ncref_levels_reset(&in.levels);
    ncref_buf_reset(&along);
    ncref_buf_reset(&notes);
    return status;
}

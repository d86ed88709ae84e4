/* The unchanged files that an append has to scan again. The set lacks the steps that a file lost
 * to another, and all but one file's copy of a fixed variable. */
#include "join/append/state.h"

#include "io/location.h"
#include "join/attrs/edits.h"
#include "join/provenance/overlaps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct reach {
    struct ncref_key_span span;
    bool is_known;
};

struct survey {
    const struct ncref_input_steps *set;
    struct ncref_map files; /* by id, to struct reach */
    bool has_failed;
};

static void note_steps(void *context, const struct ncref_file_steps *file)
{
    struct survey *survey = context;
    if (file->count == 0)
        return;
    struct reach *reach =
        ncref_map_obtain(&survey->files, file->id, strlen(file->id), sizeof *reach);
    survey->has_failed |= !reach;
    if (!reach)
        return;
    struct ncref_key_span run = {survey->set->keys[file->first],
                                 survey->set->keys[file->first + file->count - 1]};
    if (reach->is_known)
        run = (struct ncref_key_span){fminl(run.low, reach->span.low),
                                      fmaxl(run.high, reach->span.high)};
    *reach = (struct reach){run, true};
}

static int add_disturbed(struct ncref_changes *changes, struct ncref_key_span span,
                         long double tolerance, struct ncref_error *err)
{
    if (!NCREF_RESERVE(changes->disturbed, changes->disturbed_capacity,
                       changes->disturbed_count + 1))
        return NCREF_FAIL_MEMORY(err);
    changes->disturbed[changes->disturbed_count++] =
        (struct ncref_key_span){span.low - tolerance, span.high + tolerance};
    return NC_NOERR;
}

/* Finds where files were that have changed or gone, and where the new and changed ones are. */
static int find_disturbed(struct ncref_changes *changes, const struct ncref_axis *axis,
                          const struct ncref_map *files, struct ncref_error *err)
{
    for (size_t i = 0; i < files->count; i++) {
        const struct ncref_join_source *source =
            ncref_map_get(&changes->ids, files->entries[i].key);
        const struct reach *reach = files->entries[i].value;
        if (source && !changes->is_rescanned[source - changes->sources])
            NCREF_TRY(add_disturbed(changes, reach->span, axis->tolerance, err));
    }
    for (size_t i = 1; i < axis->count; i++) {
        const struct ncref_input_steps *own = &axis->inputs[i];
        if (own->count > 0 && !changes->is_rescanned[i])
            NCREF_TRY(add_disturbed(
                changes, (struct ncref_key_span){own->keys[0], own->keys[own->count - 1]},
                axis->tolerance, err));
    }
    /* A file that is not at hand may win or lose steps there, once an append names it. */
    for (size_t i = 0; i < files->count; i++) {
        const struct reach *reach = files->entries[i].value;
        if (!ncref_map_get(&changes->ids, files->entries[i].key) &&
            ncref_changes_disturb(changes, reach->span))
            NCREF_TRY(ncref_map_put(&changes->due, files->entries[i].key, NULL, err));
    }
    return NC_NOERR;
}

/* The user hears of each thing once, from the join itself. */
static struct ncref_join_options without_notes(const struct ncref_append *append)
{
    struct ncref_join_options quiet = *append->how.join;
    quiet.observer = NULL;
    return quiet;
}

static bool is_skipped(const struct ncref_named_file *file)
{
    return file->state == NCREF_FILE_SAME && !file->source.dataset;
}

/* Picks the files that overlap what has changed. */
static int pick_overlapping(const struct ncref_append *append, struct ncref_changes *changes,
                            const struct ncref_join_inputs *inputs, bool *is_picked,
                            struct ncref_error *err)
{
    struct ncref_axis axis = {0};
    struct ncref_join_options quiet = without_notes(append);
    int status = ncref_axis_read_keys(inputs, &quiet, &axis, err);
    struct survey survey = {.set = axis.inputs};
    if (status == NC_NOERR)
        status = ncref_steps_each_file(inputs->items, NULL, axis.name, note_steps, &survey, err);
    if (status == NC_NOERR)
        status = ncref_overlaps_each_span(inputs->items, axis.name, note_steps, &survey, err);
    if (status == NC_NOERR)
        status = survey.has_failed ? NCREF_FAIL_MEMORY(err)
                                   : find_disturbed(changes, &axis, &survey.files, err);
    for (size_t i = 0; i < append->file_count && status == NC_NOERR; i++) {
        const struct ncref_named_file *file = &append->files[i];
        const struct reach *reach =
            is_skipped(file) ? ncref_map_get(&survey.files, ncref_file_id_of(file->line).text)
                             : NULL;
        is_picked[i] = reach && ncref_changes_disturb(changes, reach->span);
    }
    ncref_map_reset(&survey.files, free);
    ncref_axis_reset(&axis);
    return status;
}

/* Nothing tells which other files have a fixed variable, so each round tries as many as all before.
 */
static void pick_for_fixed(const struct ncref_append *append, bool *is_picked)
{
    size_t wanted = 1;
    for (size_t i = 0; i < append->file_count; i++)
        wanted += append->files[i].state == NCREF_FILE_SAME && !is_skipped(&append->files[i]);
    for (size_t i = 0; i < append->file_count && wanted > 0; i++) {
        is_picked[i] |= is_skipped(&append->files[i]);
        wanted -= is_picked[i];
    }
}

void ncref_named_file_drop_source(struct ncref_named_file *file)
{
    if (file->owns_source) {
        free((char *)file->source.name);
        ncref_dataset_free(file->source.dataset);
    }
}

static int scan_picked(struct ncref_append *append, const bool *is_picked, bool *has_scanned,
                       struct ncref_error *err)
{
    char **locations = calloc(append->file_count + 1, sizeof *locations);
    struct ncref_dataset **datasets = calloc(append->file_count + 1, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; locations && datasets && i < append->file_count; i++)
        if (is_picked[i])
            locations[count++] = append->files[i].location;
    int status = locations && datasets ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    struct ncref_join_options quiet = without_notes(append);
    if (count > 0)
        status = append->how.open_many(locations, count, append->how.open,
                                       append->how.join->observer, datasets, err);
    for (size_t i = 0, at = 0; at < count; i++) {
        if (!is_picked[i])
            continue;
        struct ncref_join_source *source = &append->files[i].source;
        ncref_named_file_drop_source(&append->files[i]);
        append->files[i].owns_source = true;
        source->name = strdup(ncref_location_shown(locations[at]).text);
        source->dataset = datasets[at++];
        if (status == NC_NOERR)
            status = source->name
                         ? ncref_attr_options_apply(&quiet, source, 1, NULL, &(bool){false}, err)
                         : NCREF_FAIL_MEMORY(err);
    }
    *has_scanned = count > 0;
    free(locations);
    free(datasets);
    return status;
}

int ncref_append_rescan(struct ncref_append *append, struct ncref_changes *changes,
                        const struct ncref_join_inputs *inputs, bool *has_scanned,
                        struct ncref_error *err)
{
    bool *is_picked = calloc(append->file_count + 1, sizeof *is_picked);
    int status = is_picked ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR && changes->settles_afresh && inputs->items->key)
        status = pick_overlapping(append, changes, inputs, is_picked, err);
    if (status == NC_NOERR && ncref_changes_lack_fixed_var(changes, inputs))
        pick_for_fixed(append, is_picked);
    if (status == NC_NOERR)
        status = scan_picked(append, is_picked, has_scanned, err);
    free(is_picked);
    return status;
}

int ncref_append_rescan_all(struct ncref_append *append, bool repeats, struct ncref_error *err)
{
    bool *is_picked = calloc(append->file_count + 1, sizeof *is_picked);
    if (!is_picked)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < append->file_count; i++) {
        is_picked[i] =
            is_skipped(&append->files[i]) || (repeats && append->files[i].source.dataset);
        append->files[i].is_in_set = false;
    }
    int status = scan_picked(append, is_picked, &(bool){false}, err);
    free(is_picked);
    return status;
}

#include "join/grib/archive.h"

#include "join/grib/fields.h"
#include "join/provenance/fingerprints.h"
#include "model/grib_ids.h"
#include "sources/grib/define.h"

#include <string.h>

#define OWN_NAMES "number,time,step,valid_time"

struct archive {
    const struct ncref_join_options *options;
    struct ncref_join_inputs inputs;
    struct ncref_map targets; /* as provenance/fingerprints.h has them */
    struct ncref_grib_fields fields;
    struct ncref_error *err;
};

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
    struct ncref_grib_entry *fields = archive->fields.inventory.fields;
    size_t count = archive->fields.inventory.field_count;
    size_t kept = 0;
    ncref_grib_inventory_sort(&archive->fields.inventory);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && ncref_grib_compare_intervals(&fields[first], &fields[end]) == 0)
            end++;
        const struct ncref_grib_entry *last = &fields[end - 1];
        struct ncref_grib_entry winner =
            archive->options->overlap == NCREF_OVERLAP_LAST ? *last : fields[first];
        /* A file may also be named both by itself and through a set. */
        if (archive->options->overlap == NCREF_OVERLAP_REFUSE &&
            (winner.run != last->run || winner.target != last->target))
            return refuse_overlap(archive, &winner, last);
        for (size_t i = first; i < end; i++)
            if (fields[i].source == winner.source && fields[i].run == winner.run)
                fields[kept++] = fields[i];
    }
    archive->fields.inventory.field_count = kept;
    if (archive->options->overlap != NCREF_OVERLAP_REFUSE)
        ncref_observer_note(archive->options->observer, "--overlap left out %zu of the %zu fields",
                            count - kept, count);
    return NC_NOERR;
}

/* Only now do the variables have the names that --drop goes by. */
static void report(const struct archive *archive)
{
    const struct ncref_observer *observer = archive->options->observer;
    const struct ncref_dataset *merged = archive->fields.merged;
    for (struct ncref_slice rest = ncref_slice_of(archive->options->drop); rest.size > 0;) {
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
                            archive->fields.inventory.field_count, archive->inputs.count);
}

static int merge(struct archive *archive, const struct ncref_join_source *sources, size_t count,
                 const char *location)
{
    struct ncref_error *err = archive->err;
    NCREF_TRY(ncref_inputs_open(sources, count, NULL, &archive->inputs, err));
    NCREF_TRY(ncref_fingerprints_collect(&archive->inputs, &archive->targets, err));
    NCREF_TRY(ncref_dataset_new(&archive->fields.merged, err));
    struct ncref_dataset *merged = archive->fields.merged;
    NCREF_TRY(ncref_dataset_set_source(merged, location, "join", archive->options->settings, err));
    NCREF_TRY(
        ncref_attrs_put_all(&merged->groups[0]->attrs, &sources->dataset->groups[0]->attrs, err));
    for (struct ncref_join_input *input = archive->inputs.items;
         input < archive->inputs.items + count; input++) {
        NCREF_TRY(ncref_grib_fields_add(&archive->fields, input, err));
        ncref_reader_free(input->reader); /* thousands of them would hold much memory */
        input->reader = NULL;
    }
    if (archive->fields.inventory.field_count == 0)
        return NCREF_FAIL(err, NCREF_ECLASH, "the sources have no fields");
    NCREF_TRY(settle_overlaps(archive));
    struct ncref_scan scan = {&(struct ncref_scan_options){.drop = archive->options->drop},
                              .dataset = merged};
    NCREF_TRY(ncref_grib_inventory_define(&archive->fields.inventory, &scan, err));
    ncref_dataset_seal(merged);
    report(archive);
    return ncref_fingerprints_finish(&(struct ncref_var_plans){0}, &archive->targets, merged, err);
}

int ncref_grib_archive_merge(const struct ncref_join_source *sources, size_t count,
                             const struct ncref_join_options *options, enum ncref_grib_join plan,
                             const char *location, struct ncref_dataset **merged,
                             struct ncref_error *err)
{
    struct archive archive = {options, .fields.is_by_valid_time = plan == NCREF_GRIB_BY_VALID_TIME,
                              .err = err};
    int status = merge(&archive, sources, count, location);
    *merged = archive.fields.merged;
    ncref_grib_inventory_reset(&archive.fields.inventory);
    ncref_map_reset(&archive.fields.locations, NULL);
    ncref_fingerprints_reset(&archive.targets);
    ncref_inputs_reset(&archive.inputs);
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
        if (!ncref_attrs_text(&dataset->vars[i]->attrs, NCREF_GRIB_ID) &&
            !ends_with(name, NCREF_GRIB_BOUNDS) && !ends_with(name, NCREF_GRIB_START) &&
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
            name, ncref_slice_of(ncref_attrs_text(&dataset->vars[i]->attrs, "GRIB_typeOfLevel")));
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

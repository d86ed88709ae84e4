/* ncref copy: a netCDF file, a set or a Zarr store becomes a Zarr store.
 *
 *   plan/         what is to be written, from the source and the options
 *   destination/  making it this copy's own: locking it, and refusing, replacing or resuming it
 *   write/        the chunks and shards, and then the metadata */
#include "cli/verb.h"

#include "copy/destination/checkpoint.h"
#include "copy/destination/claim.h"
#include "copy/destination/overlap.h"
#include "copy/destination/parents.h"
#include "copy/write/publish.h"
#include "copy/write/record.h"
#include "copy/write/transfer.h"
#include "io/location.h"
#include "io/write.h"
#include "ranks/ranks.h"
#include "scan/sources.h"
#include "sources/zarr/import.h"

#include <stdio.h>
#include <stdlib.h>

struct copy {
    struct ncref_scan_options scan_options;
    struct ncref_scanner *scanner;
    struct ncref_copy_options options;
    struct ncref_sources sources;
    struct ncref_dataset *source;
    char *destination;
    struct ncref_copy_plan plan;
    struct ncref_survey survey;
    struct ncref_trial trial;
    struct ncref_claim claim;
};

/* Whoever types such a name expects that format, and other programs would go by it too. */
static int check_suffix(const char *destination, struct ncref_error *err)
{
    static const struct {
        const char *suffixes;
        const char *hint;
    } formats[] = {
        {".nc.nc3.nc4.cdf.h5.hdf5.", "for a netCDF file, use: ncref run nccopy SOURCE DESTINATION"},
        {".json.parq.parquet.gz.zst.",
         "for a reference set, use: ncref scan SOURCE -o DESTINATION"},
        {".zip.", "it writes a folder, which zip can pack"},
    };
    const char *suffix = strrchr(destination, '.');
    char word[16];
    if (!suffix || snprintf(word, sizeof word, "%s.", suffix) >= (int)sizeof word)
        return NC_NOERR;
    for (size_t i = 0; i < NCREF_COUNT_OF(formats); i++)
        if (strcasestr(formats[i].suffixes, word))
            return NCREF_FAIL(err, NCREF_EUSAGE, "%s: copy writes only Zarr, not %s; %s",
                              ncref_location_shown(destination).text, suffix, formats[i].hint);
    return NC_NOERR;
}

static int find_destination(const char *name, char **destination, struct ncref_error *err)
{
    NCREF_TRY(ncref_location_from_user(name, destination, err));
    for (size_t size = strlen(*destination); size > 1 && (*destination)[size - 1] == '/'; size--)
        (*destination)[size - 1] = '\0';
    NCREF_TRY(check_suffix(*destination, err));
    return ncref_io_check_writable(*destination, err);
}

static int make_plan(const struct ncref_args *args, struct copy *copy, struct ncref_error *err)
{
    NCREF_TRY(ncref_copy_options_parse(args, &copy->options, err));
    NCREF_TRY(find_destination(args->operands[1], &copy->destination, err));
    NCREF_TRY(ncref_sources_add(&copy->sources, args->operands[0], err));
    NCREF_TRY(ncref_sources_load(copy->sources.items, 1, copy->scanner, false, err));
    NCREF_TRY(ncref_dataset_import(copy->sources.items->store, &copy->source, err));
    return ncref_copy_plan_make(copy->source, &copy->options, &copy->plan, err);
}

static int prepare_destination(const char *typed, struct copy *copy, struct ncref_error *err)
{
    NCREF_TRY(ncref_overlap_check_source(copy->source->store, copy->destination, err));
    NCREF_TRY(ncref_parents_check(copy->destination, copy->plan.zarr_format, err));
    NCREF_TRY(ncref_parents_check_link(typed, copy->plan.zarr_format, err));
    copy->survey.is_thorough = !ncref_location_is_local(copy->destination);
    NCREF_TRY(ncref_survey_make(&copy->plan, &copy->survey, &copy->trial, err));
    return ncref_claim_take(&copy->claim, err);
}

static int write_share(struct copy *copy, struct ncref_error *err)
{
    struct ncref_claim *claim = &copy->claim;
    struct ncref_copy_limits limits;
    ncref_record_share(&copy->plan);
    NCREF_TRY(ncref_copy_limits_set(copy->source->store, copy->survey.is_source_local,
                                    ncref_location_is_local(claim->folder), &limits, err));
    struct ncref_checkpoints *checkpoints = NULL;
    int status = ncref_checkpoints_start(claim->folder, &checkpoints, err);
    if (status == NC_NOERR)
        status = ncref_copy_transfer(claim, &limits, err);
    if (status == NCREF_EFETCH)
        ncref_error_prefix(err, "the copy stopped, and the same command resumes it");
    NCREF_TRY(ncref_checkpoints_end(checkpoints, status, err));
    return ncref_rank() == 0 ? NC_NOERR : ncref_lock_release(&claim->lock, NULL, err);
}

static int finish_destination(struct copy *copy, struct ncref_error *err)
{
    NCREF_TRY(ncref_claim_confirm(&copy->claim, err));
    NCREF_TRY(ncref_record_add(&copy->plan, err));
    NCREF_TRY(ncref_copy_publish(&copy->plan, copy->claim.folder, err));
    return ncref_claim_commit(&copy->claim, err);
}

/* A rank that fails in its share does not wait for the others to finish theirs. */
static int run_steps(const struct ncref_args *args, struct copy *copy, struct ncref_error *err)
{
    NCREF_TRY(ncref_scanner_new(&copy->scan_options, &copy->scanner, err));
    NCREF_TRY(ncref_ranks_start(err));
    bool leads = ncref_rank() == 0;
    NCREF_TRY(ncref_ranks_agree(make_plan(args, copy, err)));
    copy->claim = (struct ncref_claim){.destination = copy->destination,
                                       .plan = &copy->plan,
                                       .survey = &copy->survey,
                                       .trial = &copy->trial,
                                       .overwrites = copy->options.overwrite};
    NCREF_TRY(
        ncref_ranks_agree(leads ? prepare_destination(args->operands[1], copy, err) : NC_NOERR));
    ncref_ranks_broadcast(&copy->survey, sizeof copy->survey);
    NCREF_TRY(ncref_ranks_agree(ncref_claim_share(&copy->claim, err)));
    NCREF_TRY(write_share(copy, err));
    NCREF_TRY(ncref_ranks_agree(NC_NOERR));
    ncref_record_share(&copy->plan);
    return ncref_ranks_agree(leads ? finish_destination(copy, err) : NC_NOERR);
}

static int run(const struct ncref_args *args, struct ncref_error *err)
{
    struct copy copy = {.scan_options.drop = ncref_args_value(args, "drop")};
    int status = run_steps(args, &copy, err);
    ncref_claim_reset(&copy.claim);
    ncref_trial_reset(&copy.trial);
    ncref_copy_plan_reset(&copy.plan);
    ncref_dataset_free(copy.source);
    ncref_sources_reset(&copy.sources);
    ncref_scanner_free(copy.scanner);
    ncref_copy_options_reset(&copy.options);
    free(copy.destination);
    return status;
}

static const struct ncref_option options[] = {
    {"zarr", 0, "2|3", "the format to write; 3 by default", false},
    {"chunks", 0, "DIM=N,...", "chunk lengths; other dimensions keep the source's", false},
    {"shards", 0, "DIM=N,...", "shard lengths, rounded up to whole chunks", false},
    {"codec", 0, "NAME[:LEVEL[:SHUFFLE]]", "such as zstd:3, blosc-zstd:3:bitshuffle or none",
     false},
    {"vars", 0, "VAR,...", "copy only these variables and their coordinates", false},
    {"drop", 0, "VAR,...", "leave these variables out", false},
    {"slice", 0, "DIM=FIRST:END,...", "copy only these positions, from 0 and without END", false},
    {"overwrite", 0, NULL, "replace DESTINATION if it is a Zarr store", false},
    {0},
};

const struct ncref_verb ncref_verb_copy = {
    .name = "copy",
    .synopsis = "SOURCE DESTINATION",
    .summary = "write Zarr, to a directory or a bucket",
    .options = options,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};

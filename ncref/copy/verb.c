/* ncref copy: a netCDF file, a set or a Zarr store becomes a Zarr store. The work is
 * write/copy.h's, and this puts the ranks' collective calls between its steps. */
#include "cli/verb.h"

#include "base/block.h"
#include "cli/progress.h"
#include "copy/signals.h"
#include "io/location.h"
#include "open/joined.h"
#include "open/many.h"
#include "open/revision.h"
#include "ranks/ranks.h"
#include "sources/scan/scan.h"
#include "write/copy.h"

#include <stdio.h>
#include <stdlib.h>

struct run {
    char *location;
    struct ncref_dataset *source;
    struct ncref_copy *copy;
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
    size_t size = suffix ? strcspn(suffix, "/") : 0;
    if (!suffix || suffix[size + strspn(suffix + size, "/")] != '\0' ||
        snprintf(word, sizeof word, "%.*s.", (int)size, suffix) >= (int)sizeof word)
        return NC_NOERR;
    for (size_t i = 0; i < NCREF_COUNT_OF(formats); i++)
        if (strcasestr(formats[i].suffixes, word))
            return NCREF_FAIL(err, NCREF_EUSAGE, "%s: copy writes only Zarr, not %.*s; %s",
                              ncref_location_shown(destination).text, (int)size, suffix,
                              formats[i].hint);
    return NC_NOERR;
}

static int make_plan(const struct ncref_args *args, struct run *run, struct ncref_error *err)
{
    const char *format = ncref_args_value(args, "zarr");
    if (format && strcmp(format, "2") != 0 && strcmp(format, "3") != 0)
        return NCREF_FAIL(err, NCREF_EUSAGE, "--zarr must be 2 or 3, not %s", format);
    struct ncref_copy_options options = {.zarr_format = format ? *format - '0' : 3,
                                         .chunks = ncref_args_value(args, "chunks"),
                                         .shards = ncref_args_value(args, "shards"),
                                         .slices = ncref_args_value(args, "slice"),
                                         .codec = ncref_args_value(args, "codec"),
                                         .vars = ncref_args_value(args, "vars"),
                                         .drop = ncref_args_value(args, "drop"),
                                         .overwrites = ncref_args_value(args, "overwrite") != NULL};
    NCREF_TRY(check_suffix(args->operands[1], err));
    NCREF_TRY(ncref_copy_new(args->operands[1], &options,
                             ncref_rank() == 0 ? &ncref_terminal : NULL, &run->copy, err));
    struct ncref_scan_options scan = {.drop = options.drop};
    struct ncref_open_options how = {args->settings, &scan, .skips_consolidated = true};
    NCREF_TRY(ncref_source_from_user(args->operands[0], &run->location, err));
    NCREF_TRY(ncref_open_pattern(args->operands[0], &how, &ncref_terminal, &run->source, err));
    NCREF_TRY(ncref_open_many(&run->location, 1, &how, &ncref_terminal, &run->source, err));
    return ncref_copy_plan(run->copy, run->source, err);
}

/* Rank 0 takes the step, and the others follow. */
static int lead(__typeof__(ncref_copy_start) *step, struct ncref_copy *copy,
                struct ncref_error *err)
{
    size_t rank = ncref_rank();
    struct ncref_copy_state state = {0};
    NCREF_TRY(ncref_ranks_agree(rank == 0 ? step(copy, &state, err) : NC_NOERR));
    ncref_ranks_broadcast(&state, sizeof state);
    return ncref_ranks_agree(rank > 0 ? ncref_copy_join(copy, &state, rank, err) : NC_NOERR);
}

static int run_steps(const struct ncref_args *args, struct run *run, struct ncref_error *err)
{
    NCREF_TRY(ncref_ranks_start(err));
    size_t rank = ncref_rank();
    NCREF_TRY(ncref_ranks_agree(make_plan(args, run, err)));
    struct ncref_copy *copy = run->copy;

    NCREF_TRY(lead(ncref_copy_start, copy, err));
    NCREF_TRY(lead(ncref_copy_prepare, copy, err));

    size_t size = 0;
    void *written = ncref_copy_written(copy, &size);
    ncref_ranks_unite(written, size);
    struct ncref_copy_share share = {.index = rank, .count = ncref_rank_count()};
    share.memory_bytes = ncref_ranks_reduce(ncref_memory_budget(), NCREF_REDUCE_MIN);
    share.threads = ncref_ranks_reduce(ncref_pool_threads(), NCREF_REDUCE_MIN);
    share.stop_signal = ncref_signals_defer();
    int status = ncref_copy_transfer(copy, share, err);
    /* A rank that fails in its share does not wait for the others to finish theirs. At a signal it
     * waits for them to abort their uploads, since a launcher kills all ranks once one has ended.
     */
    if (status != NC_NOERR && *share.stop_signal == 0)
        return status;
    NCREF_TRY(ncref_ranks_agree(status));
    ncref_signals_deliver();
    ncref_ranks_unite(written, size);
    return ncref_ranks_agree(rank == 0 ? ncref_copy_finish(copy, err) : NC_NOERR);
}

static int run_copy(const struct ncref_args *args, struct ncref_error *err)
{
    struct run run = {0};
    int status = run_steps(args, &run, err);
    ncref_copy_free(run.copy);
    ncref_signals_deliver();
    ncref_dataset_free(run.source);
    free(run.location);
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
    .run = run_copy,
};

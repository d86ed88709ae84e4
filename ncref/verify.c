/* ncref verify: prints what verify/ finds, and a verdict for each set. */
#include "cli/verb.h"

#include "base/checked.h"
#include "base/json_tree.h"
#include "cli/progress.h"
#include "io/location.h"
#include "ranks/ranks.h"
#include "verify/verify.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* The context is the set's name. */
static void print_line(void *context, const char *line)
{
    const char *name = context;
    size_t size = strlen(name);
    ncref_observer_end(&ncref_terminal); /* erases the bar until its next advance */
    /* A failure to open the set names it already. */
    if (strncmp(line, name, size) != 0 || line[size] != ':')
        printf("%s: ", name);
    for (; *line; line++)
        putchar((unsigned char)*line < ' ' ? '?' : *line);
    putchar('\n');
    (void)fflush(stdout);
}

static void print_verdict(const char *name, const struct ncref_verify_counts *counts, bool is_deep)
{
    if (counts->problems == 0)
        printf("%s: ok", name);
    else
        printf("%s: %" PRIu64 " problem%s", name, counts->problems,
               counts->problems > 1 ? "s" : "");
    printf("; targets: %" PRIu64 " checked, %" PRIu64 " of them against a fingerprint",
           counts->targets, counts->fingerprinted_targets);
    if (is_deep)
        printf("; chunks: %" PRIu64 " decoded, %" PRIu64 " of them compared with netCDF-C",
               counts->decoded_chunks, counts->compared_chunks);
    if (counts->compared_inlined_values > 0)
        printf("; inlined values: %" PRIu64 " compared", counts->compared_inlined_values);
    putchar('\n');
    (void)fflush(stdout);
}

static void add_up_ranks(struct ncref_verify_counts *counts)
{
    uint64_t *each[] = {
        &counts->problems,       &counts->targets,         &counts->fingerprinted_targets,
        &counts->decoded_chunks, &counts->compared_chunks, &counts->compared_inlined_values};
    for (size_t i = 0; i < NCREF_COUNT_OF(each); i++)
        *each[i] = ncref_ranks_reduce(*each[i], NCREF_REDUCE_SUM);
}

/* True if the set has no problems. */
static bool verify_set(const char *name, struct ncref_verify_options options)
{
    struct ncref_shown shown = ncref_location_shown(name);
    struct ncref_verify_counts counts = {0};
    struct ncref_error err = {0};
    options.context = shown.text;
    int status = ncref_ranks_agree(ncref_verify(name, &options, &counts, &err));
    if (status != NC_NOERR && status != NCREF_EREPORTED)
        print_line(shown.text, err.text);
    add_up_ranks(&counts);
    if (status == NC_NOERR && ncref_rank() == 0)
        print_verdict(shown.text, &counts, options.sample > 0);
    return status == NC_NOERR && counts.problems == 0;
}

/* A sample starts at a random place, so that nightly runs come to cover the whole. */
static int parse_sample(const char *text, struct ncref_verify_options *options,
                        struct ncref_error *err)
{
    char *end = NULL;
    double percent = ncref_strtod(text, &end);
    if (end == text || end[*end == '%'] != '\0' || !(percent > 0 && percent <= 100))
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "--sample takes a percentage above 0 and up to 100, not \"%s\"", text);
    uint32_t chance = 0;
    options->sample = percent / 100;
    if (percent < 100 && getrandom(&chance, sizeof chance, 0) == sizeof chance)
        options->sample_start = chance / (UINT32_MAX + 1.0);
    return NC_NOERR;
}

static int run(const struct ncref_args *args, struct ncref_error *err)
{
    const char *folder = getenv("TMPDIR");
    struct ncref_verify_options options = {.settings = args->settings,
                                           .observer = &ncref_terminal,
                                           .report = print_line,
                                           .download_folder = folder && *folder ? folder : "/tmp",
                                           .sample = ncref_args_value(args, "deep") ? 1 : 0};
    const char *sample = ncref_args_value(args, "sample");
    if (sample)
        NCREF_TRY(parse_sample(sample, &options, err));
    NCREF_TRY(ncref_ranks_start(err));
    options.share = ncref_rank();
    options.share_count = ncref_rank_count();
    bool are_ok = true;
    for (size_t i = 0; i < args->operand_count; i++)
        are_ok &= verify_set(args->operands[i], options);
    return ncref_ranks_agree(are_ok ? NC_NOERR : NCREF_EREPORTED);
}

static const struct ncref_option verb_options[] = {
    {"deep", 0, NULL, "decode every chunk, and compare it with what netCDF-C reads", false},
    {"sample", 0, "PERCENT", "do that for only a share of the chunks", false},
    {0},
};

const struct ncref_verb ncref_verb_verify = {
    .name = "verify",
    .synopsis = "SET...",
    .summary = "check that every target of a set is there and unchanged",
    .options = verb_options,
    .min_operands = 1,
    .max_operands = NCREF_ANY_NUMBER,
    .run = run,
};

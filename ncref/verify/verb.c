/* ncref verify: every target is there and unchanged, and its values are those of the sources. */
#include "cli/verb.h"

#include "base/settings.h"
#include "io/location.h"
#include "ranks/ranks.h"
#include "sources/open.h"
#include "sources/zarr/folder.h"
#include "sources/zarr/import.h"
#include "verify/verification.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

__attribute__((format(printf, 2, 0))) static void
print_line(struct ncref_verification *verification, const char *format, va_list arguments)
{
    if (verification->is_muted)
        return;
    char line[2 * sizeof(struct ncref_error)];
    (void)vsnprintf(line, sizeof line, format, arguments);
    for (char *at = line; *at != '\0'; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';
    ncref_progress_clear(&verification->progress);
    /* A failure to open the set names it already. */
    size_t size = strlen(verification->name);
    bool is_named = strncmp(line, verification->name, size) == 0 && line[size] == ':';
    printf("%s%s%s\n", is_named ? "" : verification->name, is_named ? "" : ": ", line);
    (void)fflush(stdout);
}

void ncref_verification_fault(struct ncref_verification *verification, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(verification, format, arguments);
    va_end(arguments);
    verification->problems += !verification->is_muted;
}

void ncref_verification_remark(struct ncref_verification *verification, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(verification, format, arguments);
    va_end(arguments);
}

static void print_verdict(struct ncref_verification *verification)
{
    struct ncref_buf verdict = {0};
    if (verification->problems == 0)
        ncref_buf_puts(&verdict, "ok");
    else
        ncref_buf_printf(&verdict, "%zu problem%s", verification->problems,
                         verification->problems > 1 ? "s" : "");
    ncref_buf_printf(&verdict, "; targets: %zu checked, %zu of them against a fingerprint",
                     verification->checked_targets, verification->fingerprinted_targets);
    if (verification->scanner != NULL)
        ncref_buf_printf(
            &verdict, "; chunks: %" PRIu64 " decoded, %" PRIu64 " of them compared with netCDF-C",
            verification->decoded_chunks, verification->compared_chunks);
    if (verification->compared_inlined_values > 0)
        ncref_buf_printf(&verdict, "; inlined values: %" PRIu64 " compared",
                         verification->compared_inlined_values);
    ncref_verification_remark(verification, "%s", verdict.failed ? "done" : verdict.data);
    ncref_buf_reset(&verdict);
}

static int run_steps(struct ncref_verification *verification, struct ncref_error *err)
{
    verification->is_muted = ncref_rank() > 0;
    int status = ncref_verify_references(verification, err);
    verification->is_muted = false;
    NCREF_TRY(status);
    NCREF_TRY(ncref_verify_targets(verification, err));
    return verification->scanner != NULL ? ncref_verify_values(verification, err) : NC_NOERR;
}

static void add_up_ranks(struct ncref_verification *verification)
{
    verification->problems = ncref_ranks_sum(verification->problems);
    verification->decoded_chunks = ncref_ranks_sum(verification->decoded_chunks);
    verification->compared_chunks = ncref_ranks_sum(verification->compared_chunks);
    verification->compared_inlined_values = ncref_ranks_sum(verification->compared_inlined_values);
}

static int open_set(const char *name, struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_store *store = NULL;
    NCREF_TRY(ncref_store_open(name, &store, err));
    int status = ncref_folder_read_own_documents(&store, err);
    if (status == NC_NOERR)
        status = ncref_dataset_import(store, dataset, err);
    ncref_store_release(store);
    return status;
}

/* `verification` has what all sets share. True if the set has no problems. */
static bool verify_set(const char *name, struct ncref_verification verification)
{
    struct ncref_shown shown = ncref_location_shown(name);
    struct ncref_dataset *dataset = NULL;
    struct ncref_error err = {0};
    verification.name = shown.text;
    int status = open_set(name, &dataset, &err);
    verification.dataset = dataset;
    if (status == NC_NOERR)
        status = run_steps(&verification, &err);
    status = ncref_ranks_agree(status);
    if (status != NC_NOERR && status != NCREF_EREPORTED)
        ncref_verification_fault(&verification, "%s", err.text);
    add_up_ranks(&verification);
    if (status == NC_NOERR && ncref_rank() == 0)
        print_verdict(&verification);
    ncref_buf_reset(&verification.absent.text);
    free(verification.is_sound);
    ncref_target_uses_reset(&verification.targets);
    ncref_dataset_free(dataset);
    return verification.problems == 0;
}

/* A sample starts at a random place, so that nightly runs come to cover the whole. */
static int parse_sample(const char *text, struct ncref_verification *verification,
                        struct ncref_error *err)
{
    char *end = NULL;
    double percent = ncref_strtod(text, &end);
    if (end == text || end[*end == '%'] != '\0' || !(percent > 0 && percent <= 100))
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "--sample takes a percentage above 0 and up to 100, not \"%s\"", text);
    uint32_t chance = 0;
    verification->share = percent / 100;
    if (getrandom(&chance, sizeof chance, 0) == sizeof chance)
        verification->owed = chance / (UINT32_MAX + 1.0);
    return NC_NOERR;
}

/* The file after a rank's last is another rank's. */
static int start_ranks(struct ncref_error *err)
{
    NCREF_TRY(ncref_ranks_start(err));
    if (ncref_rank_count() == 1 || ncref_settings_current()->readahead != NCREF_READAHEAD_ALL)
        return NC_NOERR;
    struct ncref_settings changed = *ncref_settings_current();
    changed.readahead = NCREF_READAHEAD_FILE;
    const struct ncref_settings *settings;
    return ncref_settings_keep(changed, &settings, err);
}

static int run(const struct ncref_args *args, struct ncref_error *err)
{
    static const struct ncref_scan_options scan_options = {.only_locate = true};
    struct ncref_verification verification = {.share = 1,
                                              .strict = ncref_settings_current()->strict};
    struct ncref_settings changed = *args->settings;
    changed.strict = NCREF_STRICT_OFF;
    const struct ncref_settings *settings;
    NCREF_TRY(ncref_settings_keep(changed, &settings, err));
    const char *sample = ncref_args_value(args, "sample");
    if (sample != NULL)
        NCREF_TRY(parse_sample(sample, &verification, err));
    if (sample != NULL || ncref_args_value(args, "deep") != NULL)
        NCREF_TRY(ncref_scanner_new(&scan_options, &verification.scanner, err));
    int status = start_ranks(err);
    bool are_sound = true;
    for (size_t i = 0; status == NC_NOERR && i < args->operand_count; i++)
        are_sound &= verify_set(args->operands[i], verification);
    ncref_scanner_free(verification.scanner);
    NCREF_TRY(status);
    return ncref_ranks_agree(are_sound ? NC_NOERR : NCREF_EREPORTED);
}

static const struct ncref_option options[] = {
    {"deep", 0, NULL, "decode every chunk, and compare it with what netCDF-C reads", false},
    {"sample", 0, "PERCENT", "do that for only a share of the chunks", false},
    {0},
};

const struct ncref_verb ncref_verb_verify = {
    .name = "verify",
    .synopsis = "SET...",
    .summary = "check that every target of a set is there and unchanged",
    .options = options,
    .min_operands = 1,
    .max_operands = NCREF_ANY_NUMBER,
    .run = run,
};

#include "open/open.h"
#include "sources/scan/scan.h"
#include "verify/verification.h"

#include <stdlib.h>

static int open_set(const char *name, const struct ncref_verify_options *options,
                    struct ncref_dataset **dataset, struct ncref_error *err)
{
    /* Absent chunks are judged here, so that none of them ends the work. */
    struct ncref_settings changed = *options->settings;
    changed.cache_disk_bytes = 0; /* it is the targets that are to be checked */
    changed.strict = NCREF_STRICT_OFF;
    /* The target after the last of a share is someone else's. */
    if (options->share_count > 1 && changed.readahead == NCREF_READAHEAD_ALL)
        changed.readahead = NCREF_READAHEAD_FILE;
    struct ncref_open_options open = {.skips_consolidated = true,
                                      .plain = &(struct ncref_scan_options){.keeps_unfit = true}};
    NCREF_TRY(ncref_settings_keep(changed, &open.settings, err));
    return ncref_open(name, &open, dataset, err);
}

/* A source may check a variable against its target before the first read, as DMR++ does. */
static int load_variables(struct ncref_verification *verification, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = verification->dataset;
    for (size_t i = 0; !verification->is_silent && i < dataset->var_count; i++) {
        const struct ncref_var *var = dataset->vars[i];
        int status = var->load ? var->load(&var, err) : NC_NOERR;
        if (status == NC_ENOMEM)
            return status;
        if (status != NC_NOERR)
            ncref_report(verification, NCREF_PROBLEM, "%s", err->text);
    }
    return NC_NOERR;
}

static int run_steps(struct ncref_verification *verification, struct ncref_error *err)
{
    verification->is_silent = verification->options->share > 0;
    NCREF_TRY(ncref_verify_references(verification, err));
    NCREF_TRY(load_variables(verification, err));
    verification->is_silent = false;
    NCREF_TRY(ncref_list_targets(verification, err));
    int status = verification->options->sample > 0 ? ncref_verify_values(verification, err)
                                                   : ncref_verify_targets(verification, err);
    ncref_report_absent(verification);
    return status;
}

int ncref_verify(const char *name, const struct ncref_verify_options *options,
                 struct ncref_verify_counts *counts, struct ncref_error *err)
{
    struct ncref_dataset *dataset = NULL;
    NCREF_TRY(open_set(name, options, &dataset, err));
    struct ncref_verification verification = {.options = options,
                                              .counts = counts,
                                              .dataset = dataset,
                                              .references.lists_chunks = options->sample > 0};
    int status = run_steps(&verification, err);
    for (size_t i = 0; i < verification.target_count; i++) {
        free(verification.targets[i].message);
        free(verification.targets[i].parts);
    }
    free(verification.targets);
    ncref_target_list_reset(&verification.references);
    ncref_buf_reset(&verification.absent_names);
    ncref_dataset_free(dataset);
    return status;
}

/* ncref info: what a person wants to know of a set before reading it. */
#include "cli/verb.h"

#include "base/settings.h"
#include "info/summary.h"
#include "open/open.h"
#include "sources/scan/scan.h"

static int print(const struct ncref_item *summary, bool as_json, struct ncref_error *err)
{
    struct ncref_buf text = {0};
    if (as_json) {
        ncref_json_print(summary, &text);
        ncref_buf_puts(&text, "\n");
    } else {
        ncref_summary_print(summary, &text);
    }
    int status = text.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    if (status == NC_NOERR)
        (void)fwrite(text.data, 1, text.size, stdout);
    ncref_buf_reset(&text);
    return status;
}

static int run(const struct ncref_args *args, struct ncref_error *err)
{
    struct ncref_dataset *dataset = NULL;
    /* It leaves the judging of absent chunks to verify, and contacts no target's host. */
    struct ncref_settings changed = *args->settings;
    changed.strict = NCREF_STRICT_OFF;
    changed.readahead = NCREF_READAHEAD_OFF;
    struct ncref_open_options open = {.plain = &(struct ncref_scan_options){.keeps_unfit = true}};
    NCREF_TRY(ncref_settings_keep(changed, &open.settings, err));
    NCREF_TRY(ncref_open(args->operands[0], &open, &dataset, err));
    struct ncref_item *summary = NULL;
    int status = ncref_summary_make(dataset, &summary, err);
    if (status == NC_NOERR)
        status = print(summary, ncref_args_value(args, "json") != NULL, err);
    ncref_json_free(summary);
    ncref_dataset_free(dataset);
    return status;
}

static const struct ncref_option options[] = {
    {"json", 0, NULL, "print it as JSON, with every segment and target", false},
    {0},
};

const struct ncref_verb ncref_verb_info = {
    .name = "info",
    .synopsis = "SET",
    .summary = "show a set's variables, chunks, codecs, targets and sizes",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};

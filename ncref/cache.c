/* ncref cache: what the disk cache holds. */
#include "cli/verb.h"

#include "base/amount.h"
#include "io/disk/folder.h"

static int run(const struct ncref_args *args, struct ncref_error *err)
{
    static const char *const names[NCREF_DISK_KINDS] = {
        [NCREF_DISK_SCANS] = "scans", [NCREF_DISK_CHUNKS] = "chunks"};
    const struct ncref_settings *settings = args->settings;
    bool clears = ncref_args_value(args, "clear") != NULL;
    if (!settings->cache_dir) {
        puts("there is no disk cache; NCREF_CACHE_DIR can name a folder for one");
        return NC_NOERR;
    }
    uint64_t bytes[NCREF_DISK_KINDS];
    for (int kind = 0; kind < NCREF_DISK_KINDS; kind++)
        NCREF_TRY(ncref_disk_files_measure(settings, kind, clears, &bytes[kind], err));

    printf("folder  %s\n", settings->cache_dir);
    for (int kind = 0; kind < NCREF_DISK_KINDS; kind++) {
        uint64_t limit = ncref_disk_limit(settings, kind);
        printf("%-7s %s", names[kind], ncref_amount_shown((double)bytes[kind], NULL).text);
        if (clears)
            puts(" deleted");
        else if (limit > 0)
            printf(" of %s\n", ncref_amount_shown((double)limit, NULL).text);
        else
            puts("; none are kept or used without NCREF_CACHE_DISK");
    }
    return NC_NOERR;
}

static const struct ncref_option options[] = {
    {"clear", 0, NULL, "delete all that it holds", false},
    {0},
};

const struct ncref_verb ncref_verb_cache = {
    .name = "cache",
    .synopsis = "[--clear]",
    .summary = "show what the disk cache holds, or empty it",
    .options = options,
    .run = run,
};

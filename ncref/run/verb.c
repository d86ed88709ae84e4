/* ncref run: becomes a program, with the loader preloaded. */
#include "cli/verb.h"
#include "cli/installed.h"
#include "run/cdo.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* After what is there already, because sanitizers and profilers insist on being first. */
static int preload(const char *loader, struct ncref_error *err)
{
    const char *others = getenv("LD_PRELOAD");
    if (!others)
        others = "";
    char *list;
    if (asprintf(&list, "%s%s%s", others, *others ? ":" : "", loader) < 0)
        return NCREF_FAIL_MEMORY(err);
    int failed = setenv("LD_PRELOAD", list, 1);
    free(list);
    return failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

static int become(char **words, struct ncref_error *err)
{
    execvp(words[0], words);
    return NCREF_FAIL(err, NCREF_EMISSING, "cannot run %s: %s", words[0], strerror(errno));
}

static int run(const struct ncref_args *args, struct ncref_error *err)
{
    char loader[PATH_MAX];
    NCREF_TRY(ncref_preload_path(loader, err));
    NCREF_TRY(preload(loader, err));
    if (strcmp(basename(args->operands[0]), "cdo") != 0)
        return become(args->operands, err);

    struct ncref_words words = {0};
    int status = ncref_cdo_words(args->operands, &words, err);
    if (status == NC_NOERR)
        status = become(words.items, err);
    ncref_words_reset(&words);
    return status;
}

const struct ncref_verb ncref_verb_run = {
    .name = "run",
    .synopsis = "PROGRAM [ARG...]",
    .summary = "run a program with the driver active",
    .min_operands = 1,
    .max_operands = NCREF_ANY_NUMBER,
    .options_come_first = true,
    .ignores_settings = true,
    .run = run,
};

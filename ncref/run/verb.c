/* ncref run: becomes a program, with the loader preloaded. */
#include "cli/verb.h"
#include "run/cdo.h"

#include <argz.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* After what is there already, because sanitizers and profilers insist on being first. */
static int preload(const char *loader, struct ncref_error *err)
{
    const char *others = getenv("LD_PRELOAD");
    char *list = others && *others ? ncref_format("%s:%s", others, loader) : strdup(loader);
    bool failed = !list || setenv("LD_PRELOAD", list, 1) != 0;
    free(list);
    return failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

static int exec_program(char **words, struct ncref_error *err)
{
    execvp(words[0], words);
    return NCREF_FAIL(err, NCREF_EMISSING, "cannot run %s: %s", words[0], strerror(errno));
}

static int exec_cdo(char **given, struct ncref_error *err)
{
    struct ncref_buf text = {0};
    ncref_buf_append(&text, given[0], strlen(given[0]) + 1);
    for (size_t i = 1; given[i]; i++)
        ncref_cdo_add_argument(&text, given[i]);
    char **words = text.failed ? NULL : calloc(argz_count(text.data, text.size) + 1, sizeof *words);
    if (words)
        argz_extract(text.data, text.size, words);
    int status = words ? exec_program(words, err) : NCREF_FAIL_MEMORY(err);
    free((void *)words);
    ncref_buf_reset(&text);
    return status;
}

static int run(const struct ncref_args *args, struct ncref_error *err)
{
    char loader[PATH_MAX];
    NCREF_TRY(ncref_preload_path(loader, err));
    NCREF_TRY(preload(loader, err));
    return strcmp(basename(args->operands[0]), "cdo") == 0 ? exec_cdo(args->operands, err)
                                                           : exec_program(args->operands, err);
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

/* bin/ncref. It links libc only, so that `ncref run` adds nothing to a program's start, and leaves
 * the other verbs, whose libraries take tens of milliseconds to load, to lib/ncref/ncref. */
#include "base/installed.h"
#include "cli/verb.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

extern const struct ncref_verb ncref_verb_run;
extern const struct ncref_verb ncref_verb_env;

static int exec_whole_command(char **argv, struct ncref_error *err)
{
    char path[PATH_MAX];
    NCREF_TRY(ncref_installed_path("ncref/ncref", path, err));
    execv(path, argv);
    return NCREF_FAIL(err, NCREF_EMISSING, "cannot run %s: %s", path, strerror(errno));
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], ncref_verb_run.name) == 0)
        return ncref_verb_main(&ncref_verb_run, NULL, argc - 1, argv + 1);
    if (argc > 1 && strcmp(argv[1], ncref_verb_env.name) == 0)
        return ncref_verb_main(&ncref_verb_env, NULL, argc - 1, argv + 1);
    struct ncref_error err;
    return ncref_exit_status(NULL, exec_whole_command(argv, &err), &err);
}

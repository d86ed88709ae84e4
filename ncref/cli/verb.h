/* What a verb of the command is.
 *
 * The verb NAME is `const struct ncref_verb ncref_verb_NAME`, defined in ncref/NAME.c or
 * ncref/NAME/verb.c, where the build finds it. A verb writes its results to stdout, leaves failures
 * to its caller, and sees to it that its outputs appear whole or not at all. */
#ifndef NCREF_CLI_VERB_H
#define NCREF_CLI_VERB_H

#include "base/settings.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* A failure that the verb has already described. */
#define NCREF_EREPORTED (NCREF_EUSAGE + 1)

#define NCREF_ANY_NUMBER INT_MAX

struct ncref_option {
    const char *name;  /* without its dashes */
    char letter;       /* or 0 */
    const char *value; /* the value's name in the help, or null if it takes none */
    const char *help;
    bool repeats; /* otherwise giving it twice is wrong usage */
};

struct ncref_given_option {
    const struct ncref_option *option;
    const char *value; /* "" if it takes none */
};

/* A parsed command line. The strings last as long as the process. */
struct ncref_args {
    struct ncref_given_option *options; /* in the order given */
    size_t option_count;
    char **operands; /* ends with a null */
    size_t operand_count;
    const struct ncref_settings *settings; /* as they were when the command started */
};

struct ncref_verb {
    const char *name;
    const char *synopsis; /* what follows the name: "SOURCE... -o SET" */
    const char *summary;
    const struct ncref_option *options; /* ends with a null name; may be null */
    int min_operands;
    int max_operands;
    bool options_come_first; /* all that follows the first operand is an operand */
    bool ignores_settings;   /* they are for the program that it starts, which reports on them */
    /* Returns a netCDF status, NCREF_EUSAGE or NCREF_EREPORTED. */
    int (*run)(const struct ncref_args *args, struct ncref_error *err);
};

/* The value of an option, or null if it was not given. */
const char *ncref_args_value(const struct ncref_args *args, const char *name);
/* Each value of an option that repeats, then null. *position starts at 0. */
const char *ncref_args_next(const struct ncref_args *args, const char *name, size_t *position);

/* Parses a command line that starts with the verb's name, runs the verb, prints its failure, and
 * returns the exit status. */
int ncref_verb_main(const struct ncref_verb *verb, const struct ncref_settings *settings, int argc,
                    char **argv);

/* Prints the failure, if any, and returns the exit status: 0 done, 1 failed, 2 wrong usage. Output
 * that could not be written is a failure. `verb` may be null. */
int ncref_exit_status(const struct ncref_verb *verb, int status, const struct ncref_error *err);

/* For the verbs that preload the loader: its path, checked to be one that LD_PRELOAD can hold. */
int ncref_preload_path(char path[PATH_MAX], struct ncref_error *err);

#endif

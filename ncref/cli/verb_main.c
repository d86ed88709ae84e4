#include "cli/verb.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };
enum { MAX_OPTIONS = 32, FIRST_LONG_CODE = 256, HELP_COLUMN = 28 };

static size_t count_options(const struct ncref_verb *verb)
{
    size_t count = 0;
    while (verb->options && count < MAX_OPTIONS && verb->options[count].name)
        count++;
    return count;
}

static int code_of(const struct ncref_verb *verb, size_t i)
{
    return verb->options[i].letter ? verb->options[i].letter : FIRST_LONG_CODE + (int)i;
}

static const struct ncref_option *option_with_code(const struct ncref_verb *verb, int code)
{
    for (size_t i = 0; i < count_options(verb); i++)
        if (code_of(verb, i) == code)
            return &verb->options[i];
    return NULL;
}

/* The options as getopt_long wants them. Both tables start zeroed. */
static void fill_tables(const struct ncref_verb *verb, struct option *longs, char *letters)
{
    char *letter = stpcpy(letters, verb->options_come_first ? "+:h" : ":h");
    longs[0] = (struct option){.name = "help", .val = 'h'};
    for (size_t i = 0; i < count_options(verb); i++) {
        const struct ncref_option *option = &verb->options[i];
        longs[i + 1] = (struct option){
            .name = option->name,
            .has_arg = option->value ? required_argument : no_argument,
            .val = code_of(verb, i),
        };
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && option->value)
            *letter++ = ':';
    }
}

static int refuse_option(const struct ncref_verb *verb, const char *word, struct ncref_error *err)
{
    const struct ncref_option *option = option_with_code(verb, optopt);
    if (option)
        return NCREF_FAIL(err, NCREF_EUSAGE, "--%s %s", option->name,
                          option->value ? "needs a value" : "takes no value");
    if (optopt && optopt != 'h')
        return NCREF_FAIL(err, NCREF_EUSAGE, "unknown option -%c", optopt);
    return NCREF_FAIL(err, NCREF_EUSAGE, "unknown option %s", word);
}

static int take_operands(const struct ncref_verb *verb, int count, char **operands,
                         struct ncref_args *args, struct ncref_error *err)
{
    if (count < verb->min_operands)
        return NCREF_FAIL(err, NCREF_EUSAGE, "%s needs %s", verb->name, verb->synopsis);
    if (count > verb->max_operands)
        return NCREF_FAIL(err, NCREF_EUSAGE, "unexpected argument %s%s",
                          operands[verb->max_operands],
                          verb->max_operands > 0
                              ? "; several files need a pattern in quotes, or a set from ncref scan"
                              : "");
    args->operands = operands;
    args->operand_count = (size_t)count;
    return NC_NOERR;
}

static int add_option(struct ncref_args *args, const struct ncref_option *option,
                      struct ncref_error *err)
{
    if (!option->repeats && ncref_args_value(args, option->name))
        return NCREF_FAIL(err, NCREF_EUSAGE, "--%s is given twice", option->name);
    struct ncref_given_option *grown =
        reallocarray(args->options, args->option_count + 1, sizeof *grown);
    if (!grown)
        return NCREF_FAIL_MEMORY(err);
    grown[args->option_count++] = (struct ncref_given_option){option, option->value ? optarg : ""};
    args->options = grown;
    return NC_NOERR;
}

/* Leaves args->operands null if help was asked for. */
static int parse(const struct ncref_verb *verb, int argc, char **argv, struct ncref_args *args,
                 struct ncref_error *err)
{
    struct option longs[MAX_OPTIONS + 2] = {0};
    char letters[2 * MAX_OPTIONS + 4] = "";
    fill_tables(verb, longs, letters);
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        if (code == 'h')
            return NC_NOERR;
        const struct ncref_option *option = option_with_code(verb, code);
        if (!option)
            return refuse_option(verb, argv[optind - 1], err);
        NCREF_TRY(add_option(args, option, err));
    }
    return take_operands(verb, argc - optind, argv + optind, args, err);
}

static void print_option(const struct ncref_option *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("  ");
    width += printf("--%s %s", option->name, option->value ? option->value : "");
    if (width >= HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

static void print_help(const struct ncref_verb *verb)
{
    printf("Usage: ncref %s %s\n\n%c%s.\n", verb->name, verb->synopsis,
           toupper((unsigned char)verb->summary[0]), verb->summary + 1);
    if (count_options(verb) > 0)
        puts("\nOptions:");
    for (size_t i = 0; i < count_options(verb); i++)
        print_option(&verb->options[i]);
}

const char *ncref_args_next(const struct ncref_args *args, const char *name, size_t *position)
{
    while (*position < args->option_count) {
        const struct ncref_given_option *given = &args->options[(*position)++];
        if (strcmp(given->option->name, name) == 0)
            return given->value;
    }
    return NULL;
}

const char *ncref_args_value(const struct ncref_args *args, const char *name)
{
    size_t position = 0;
    return ncref_args_next(args, name, &position);
}

/* Not through the log, which the LOG setting can silence. */
static void print_failure(const struct ncref_error *err)
{
    struct ncref_error shown = *err;
    for (char *c = shown.text; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = '?';
    fprintf(stderr, "ncref: %s\n", shown.text);
}

int ncref_exit_status(const struct ncref_verb *verb, int status, const struct ncref_error *err)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "ncref: cannot write the output: %s\n", strerror(errno));
        if (status == NC_NOERR)
            return EXIT_FAILURE;
    }
    if (status == NC_NOERR)
        return EXIT_SUCCESS;
    if (status != NCREF_EREPORTED)
        print_failure(err);
    if (status != NCREF_EUSAGE)
        return EXIT_FAILURE;
    fprintf(stderr, "Try 'ncref %s%s--help'.\n", verb ? verb->name : "", verb ? " " : "");
    return EXIT_USAGE;
}

int ncref_verb_main(const struct ncref_verb *verb, const struct ncref_settings *settings, int argc,
                    char **argv)
{
    struct ncref_error err = {0};
    struct ncref_args args = {.settings = settings};
    int status = parse(verb, argc, argv, &args, &err);
    if (status == NC_NOERR && args.operands)
        status = verb->run(&args, &err);
    else if (status == NC_NOERR)
        print_help(verb);
    free(args.options);
    return ncref_exit_status(verb, status, &err);
}

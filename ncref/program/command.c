#include "program/command.h"

#include "settings/capture.h"

#include <string.h>

enum { SUMMARY_COLUMN = 26 };

static void print_verbs(void)
{
    for (const struct ncref_verb *const *verb = ncref_verbs; *verb; verb++) {
        int width = printf("  %s %s ", (*verb)->name, (*verb)->synopsis);
        printf("%*s%s\n", width < SUMMARY_COLUMN ? SUMMARY_COLUMN - width : 0, "",
               (*verb)->summary);
    }
}

static void print_settings(void)
{
    const struct ncref_setting_help *help;
    for (size_t i = 0; (help = ncref_setting_help(i)); i++) {
        printf("  %-17s%s\n", help->name, help->meaning);
        if (help->default_text && *help->default_text)
            printf("  %-17sDefault: %s\n", "", help->default_text);
    }
}

static void print_help(void)
{
    puts("Usage: ncref VERB [ARG...]\n"
         "       ncref VERB --help | --help | --version\n\n"
         "Kerchunk reference sets and Zarr stores as netCDF data sets.\n\n"
         "Verbs:");
    print_verbs();
    puts("\nSettings, each NCREF_X in the environment or NCREF.X in .ncrc:");
    print_settings();
    puts("\nExit status: 0 done, 1 failed, 2 wrong usage.");
}

static int run_without_verb(const char *word, struct ncref_error *err)
{
    if (!word)
        return NCREF_FAIL(err, NCREF_EUSAGE, "no verb given");
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        print_help();
    else if (strcmp(word, "--version") == 0)
        puts("ncref " NCREF_VERSION);
    else if (*word == '-')
        return NCREF_FAIL(err, NCREF_EUSAGE, "unknown option %s", word);
    else
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "unknown verb %s; a program is started with 'ncref run %s'", word, word);
    return NC_NOERR;
}

int ncref_command_main(int argc, char **argv)
{
    struct ncref_error err;
    if (argc == 3 && strcmp(argv[1], "help") == 0) {
        argv[1] = argv[2];
        argv[2] = (char *)"--help";
    }
    const char *word = argc > 1 ? argv[1] : NULL;
    for (const struct ncref_verb *const *verb = ncref_verbs; word && *verb; verb++) {
        if (strcmp(word, (*verb)->name) != 0)
            continue;
        const struct ncref_settings *settings = NULL;
        int status = (*verb)->ignores_settings ? NC_NOERR : ncref_settings_capture(&settings, &err);
        return status == NC_NOERR ? ncref_verb_main(*verb, settings, argc - 1, argv + 1)
                                  : ncref_exit_status(NULL, status, &err);
    }
    return ncref_exit_status(NULL, run_without_verb(word, &err), &err);
}

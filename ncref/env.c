/* ncref env: prints what turns the driver on for a whole shell, or in .ncrc. */
#include "base/installed.h"
#include "cli/verb.h"

static void print_shell_quoted(const char *text)
{
    putchar('\'');
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\'", stdout);
        putchar(*text);
    }
    putchar('\'');
}

static int print_shell_lines(struct ncref_error *err)
{
    char loader[PATH_MAX];
    NCREF_TRY(ncref_preload_path(loader, err));
    fputs("export LD_PRELOAD=\"${LD_PRELOAD:+$LD_PRELOAD:}\"", stdout);
    print_shell_quoted(loader);
    putchar('\n');
    return NC_NOERR;
}

/* Slot 2 exists wherever these lines are read, and programs that pick a slot pick 0 or 1. */
static int print_ncrc_lines(struct ncref_error *err)
{
    char loader[PATH_MAX];
    NCREF_TRY(ncref_installed_path("libncref.so", loader, err));
    printf("NETCDF.UDF2.LIBRARY=%s\n"
           "NETCDF.UDF2.INIT=ncref_udf_init\n"
           "NETCDF.UDF2.MAGIC={\n",
           loader);
    return NC_NOERR;
}

static int run(const struct ncref_args *args, struct ncref_error *err)
{
    return ncref_args_value(args, "ncrc") ? print_ncrc_lines(err) : print_shell_lines(err);
}

static const struct ncref_option options[] = {
    {.name = "ncrc", .help = "print lines for .ncrc instead (netCDF-C 4.10 and later)"},
    {0},
};

const struct ncref_verb ncref_verb_env = {
    .name = "env",
    .synopsis = "[--ncrc]",
    .summary = "print the line that makes the driver active in a whole shell",
    .options = options,
    .ignores_settings = true,
    .run = run,
};

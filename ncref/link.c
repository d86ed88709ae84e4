/* ncref link: writes a small netCDF-4 file that stands for other sources. */
#include "cli/verb.h"

#include "cli/progress.h"
#include "io/location.h"
#include "io/secrets.h"
#include "io/url.h"
#include "io/write.h"
#include "open/link/file.h"
#include "open/link/link.h"
#include "open/link/names.h"
#include "open/open.h"
#include "open/output.h"
#include "open/revision.h"
#include "scan/sources.h"
#include "write/set/set.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct command {
    char *path;
    struct ncref_locations sources;
    struct ncref_item *contents;
    struct ncref_dataset *dataset;
    char *notice;
    struct ncref_buf file;
};

/* The size of a location without the revision at its end. */
static size_t size_before_revision(const char *location)
{
    const char *revision = ncref_revision_fragment(location);
    return revision ? (size_t)(revision - location) : strlen(location);
}

/* Of its name's fragment, a location keeps only a revision. "#mode=" can be done without. */
static int add_operand(struct ncref_locations *sources, const char *name, struct ncref_error *err)
{
    NCREF_TRY(ncref_locations_add(sources, name, err));
    const char *location = sources->items[sources->count - 1];
    if (ncref_location_is_local(location))
        return NC_NOERR;
    for (const char *item = name + size_before_revision(location); item && *item;
         item = strchr(item + 1, '&'))
        if (strncmp(item + 1, "mode=", strlen("mode=")) != 0 && !ncref_revision_kind(item + 1))
            return NCREF_FAIL(err, NCREF_EUSAGE,
                              "%s: a link cannot keep what follows #; choose a profile in .ncrc, "
                              "as [s3://BUCKET]AWS.PROFILE=NAME",
                              ncref_location_shown(location).text);
    return NC_NOERR;
}

static int check_no_secret(const char *location, const char *allowed, struct ncref_error *err)
{
    char *public = ncref_location_without_secrets(location);
    if (!public)
        return NCREF_FAIL_MEMORY(err);
    bool has_secret = strncmp(public, location, size_before_revision(location)) != 0;
    free(public);
    if (has_secret)
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "%s: a link holds no password, key, token or signature; name the source "
                          "without it, and give it in ~/.netrc, .ncrc or the cloud's variables",
                          ncref_location_shown(location).text);
    return ncref_location_check_query(location, allowed, err);
}

/* What lies in the link's folder moves with it, and anything else stays. Null without memory. */
static char *name_in_link(const char *link_path, const char *location, bool is_all_relative)
{
    if (!ncref_location_is_local(location))
        return strdup(location);
    char *real = ncref_path_resolved(location);
    if (!real)
        return NULL;
    size_t folder = (size_t)(strrchr(link_path, '/') - link_path);
    bool is_inside = strncmp(real, link_path, folder) == 0 && strchr("/", real[folder]);
    struct ncref_set_options outside = {.relative = is_all_relative};
    char *name = is_inside ? ncref_format(".%s", real + folder)
                           : ncref_set_target(link_path, &outside, real);
    free(real);
    return name;
}

/* Once "a[1].nc" is gone, "a1.nc" must not take its place. */
static bool put_source(struct ncref_item *sources, const char *name, bool is_exact)
{
    if (is_exact && strpbrk(name, NCREF_WILDCARDS))
        return ncref_json_put_string(ncref_json_put_object(sources, NULL), "file", name);
    return ncref_json_put_string(sources, NULL, name);
}

static int make_contents(const struct ncref_args *args, struct command *command,
                         struct ncref_error *err)
{
    command->contents = ncref_json_new_object();
    struct ncref_item *sources = ncref_json_put_array(command->contents, "sources");
    struct ncref_item *options = ncref_json_put_array(command->contents, "options");
    bool is_relative = ncref_args_value(args, "relative") != NULL;
    bool ok = sources && options;
    for (size_t i = 0; ok && i < command->sources.count; i++) {
        const char *location = command->sources.items[i];
        NCREF_TRY(check_no_secret(location, ncref_args_value(args, "keep-query"), err));
        bool is_from_list = i >= args->operand_count;
        bool is_exact =
            is_from_list || (ncref_location_is_local(location) && access(location, F_OK) == 0);
        char *name = name_in_link(command->path, location, is_relative);
        ok = name && put_source(sources, name, is_exact);
        free(name);
    }
    for (size_t i = 0; ok && i < args->option_count; i++) {
        const char *name = args->options[i].option->name;
        if (ncref_slice_is_among(ncref_slice_of(name), "output,from,relative,keep-query"))
            continue;
        struct ncref_item *pair = ncref_json_put_array(options, NULL);
        ok = ncref_json_put_string(pair, NULL, name) &&
             ncref_json_put_string(pair, NULL, args->options[i].value);
    }
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* A copy that netCDF-C makes without ncref has this attribute too, and nothing else. */
static char *notice_for(const struct ncref_item *contents)
{
    const struct ncref_item *first = ncref_json_member(contents, "sources")->first;
    return ncref_format("This file is a link that stands for %s%s. It shows that data only through "
                        "netCDF-C under ncref, as in: ncref run ncdump -h FILE. If that shows this "
                        "text too, a program without ncref has copied or changed the file; delete "
                        "it and run ncref link again.",
                        ncref_location_shown(ncref_link_source_name(first)).text,
                        first->next ? " and other sources" : "");
}

static int find_path(const struct ncref_args *args, struct command *command,
                     struct ncref_error *err)
{
    free(command->path);
    return ncref_output_path(args->settings, ncref_args_value(args, "output"), NCREF_OUTPUT_LINK,
                             &command->path, err);
}

static int make_link(const struct ncref_args *args, struct command *command,
                     struct ncref_error *err)
{
    const char *list = ncref_args_value(args, "from");
    if (!ncref_args_value(args, "output"))
        return NCREF_FAIL(err, NCREF_EUSAGE, "name the link to write with -o");
    for (size_t i = 0; i < args->operand_count; i++)
        NCREF_TRY(add_operand(&command->sources, args->operands[i], err));
    if (list)
        NCREF_TRY(ncref_scan_sources_add_list(&command->sources, list, err));
    if (command->sources.count == 0)
        return NCREF_FAIL(err, NCREF_EUSAGE, "name at least one source, or a list with --from");
    NCREF_TRY(find_path(args, command, err));
    NCREF_TRY(make_contents(args, command, err));

    /* A mistake should show now, and not in the first program that reads the link. */
    struct ncref_open_options options = {.settings = args->settings};
    NCREF_TRY(ncref_link_follow(command->path, command->contents, &options, &ncref_terminal,
                                &command->dataset, err));
    command->notice = notice_for(command->contents);
    if (!command->notice)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_link_encode(command->contents, command->notice, &command->file, err));
    NCREF_TRY(find_path(args, command, err)); /* a file may have appeared during a long scan */
    return ncref_io_put(args->settings, command->path, command->file.data, command->file.size,
                        NCREF_WRITE_DURABLE | NCREF_WRITE_KEEP_ACCESS, err);
}

static int run(const struct ncref_args *args, struct ncref_error *err)
{
    struct command command = {0};
    int status = make_link(args, &command, err);
    ncref_buf_reset(&command.file);
    free(command.notice);
    ncref_dataset_free(command.dataset);
    ncref_json_free(command.contents);
    ncref_locations_reset(&command.sources);
    free(command.path);
    return status;
}

static const struct ncref_option options[] = {
    {"output", 'o', "LINK", "the link to write, such as NAME.nc", false},
    NCREF_SOURCE_OPTIONS,
    {"relative", 0, NULL, "name all local sources relative to the link", false},
    {0},
};

const struct ncref_verb ncref_verb_link = {
    .name = "link",
    .synopsis = "SOURCE... -o LINK",
    .summary = "write a small netCDF-4 file that stands for the sources",
    .options = options,
    .max_operands = NCREF_ANY_NUMBER,
    .run = run,
};

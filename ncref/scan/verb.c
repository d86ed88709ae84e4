/* ncref scan: files and sets become one reference set. */
#include "cli/verb.h"

#include "base/log.h"
#include "base/settings.h"
#include "cli/progress.h"
#include "io/location.h"
#include "join/append/append.h"
#include "open/joined.h"
#include "open/many.h"
#include "open/open.h"
#include "open/output.h"
#include "ranks/ranks.h"
#include "scan/python.h"
#include "scan/recall.h"
#include "scan/sources.h"
#include "sources/scan/scan.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct command {
    const struct ncref_args *args;
    struct ncref_item *remembered; /* the options that the set is to remember */
    struct ncref_join_options join_options;
    struct ncref_set_options set_options;
    struct ncref_scan_options scan;
    char *path;

    struct ncref_scan_sources sources;
    struct ncref_append *append;
    struct ncref_dataset *joined;
};

/* Sources have absolute paths with their links resolved, so a local prefix needs the same. */
static int resolve_prefix(char **prefix, struct ncref_error *err)
{
    char *real = realpath(*prefix, NULL);
    if (real == NULL)
        return NC_NOERR;
    bool needs_slash = (*prefix)[strlen(*prefix) - 1] == '/' && strcmp(real, "/") != 0;
    free(*prefix);
    *prefix = ncref_format("%s%s", real, needs_slash ? "/" : "");
    free(real);
    return *prefix != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int parse_remap(const char *text, struct ncref_remap *remap, struct ncref_error *err)
{
    if (ncref_remap_parse(text, remap, err) != NC_NOERR) {
        ncref_error_prefix(err, "--remap");
        return err->code = NCREF_EUSAGE;
    }
    for (size_t i = 0; i < remap->count; i++)
        NCREF_TRY(resolve_prefix(&remap->rules[i].old, err));
    return remap->count > 0 ? NC_NOERR : NCREF_FAIL(err, NCREF_EUSAGE, "--remap takes OLD=NEW");
}

static int parse_options(const struct ncref_args *args, struct command *command,
                         struct ncref_error *err)
{
    command->join_options.settings = args->settings;
    command->join_options.observer = &ncref_terminal;
    for (size_t i = 0; i < args->option_count; i++) {
        const struct ncref_given_option *given = &args->options[i];
        int status =
            ncref_join_options_add(&command->join_options, given->option->name, given->value, err);
        if (status != NC_NOERR && status != NCREF_EUNKNOWN)
            return status;
    }
    if (ncref_args_value(args, "output") == NULL)
        return NCREF_FAIL(err, NCREF_EUSAGE, "name the set to write with -o");
    if (args->operand_count == 0 && ncref_args_value(args, "from") == NULL)
        return NCREF_FAIL(err, NCREF_EUSAGE, "name at least one source, or a list with --from");
    command->set_options.relative = ncref_args_value(args, "relative") != NULL;
    command->set_options.kept_query = ncref_args_value(args, "keep-query");
    const char *remap = ncref_args_value(args, "remap");
    return remap != NULL ? parse_remap(remap, &command->set_options.remap, err) : NC_NOERR;
}

static int list_sources(const struct ncref_args *args, struct ncref_locations *locations,
                        struct ncref_error *err)
{
    for (size_t i = 0; i < args->operand_count; i++)
        NCREF_TRY(ncref_rank() == 0 ? ncref_locations_add_pattern(locations, args->operands[i],
                                                                  args->settings, err)
                                    : ncref_locations_add(locations, args->operands[i], err));
    const char *list = ncref_args_value(args, "from");
    if (list != NULL)
        NCREF_TRY(ncref_scan_sources_add_list(locations, list, err));
    if (locations->count == 0)
        return NCREF_FAIL(err, NC_EINVAL, "%s names no sources", list);
    return NC_NOERR;
}

/* Adds the typed options to those of a set, which may be null. */
static int remember_options(struct command *command, const struct ncref_dataset *set,
                            struct ncref_error *err)
{
    command->set_options.remembered = command->remembered = ncref_scan_options_merge(
        set != NULL ? set->join.options : NULL, command->args, &command->set_options.remap);
    return command->remembered != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* An append goes by the remembered options. Typed labels were for the sources of an earlier run. */
static int recall_options(struct command *command, struct ncref_error *err)
{
    struct ncref_join_options *join = &command->join_options;
    ncref_join_options_reset(join);
    *join = (struct ncref_join_options){command->args->settings, .observer = &ncref_terminal};
    const struct ncref_item *pair;
    NCREF_JSON_EACH (pair, command->remembered) {
        const char *name = ncref_json_text(ncref_json_at(pair, 0));
        const char *value = ncref_json_text(ncref_json_at(pair, 1));
        if (name == NULL || value == NULL)
            return NCREF_FAIL(err, NCREF_EBROKEN, "the set's _ncref_options is malformed");
        bool has_old_labels = strcmp(name, "join") == 0 && strchr(value, '=') != NULL &&
                              strstr(value, "=@") == NULL && strstr(value, "%Y") == NULL &&
                              ncref_args_value(command->args, "join") == NULL;
        if (strcmp(name, "checksums") == 0)
            command->scan.with_checksums = true;
        else if (strcmp(name, "keep-query") == 0)
            command->set_options.kept_query = value;
        else if (strcmp(name, "remap") != 0 && !has_old_labels)
            NCREF_TRY(ncref_join_options_add(join, name, value, err));
    }
    command->scan.drop = join->drop;
    return NC_NOERR;
}

static int keep_new_sources(struct command *command, bool prunes, struct ncref_error *err)
{
    struct ncref_locations *locations = &command->sources.locations;
    struct ncref_append_options how = {.path = command->path,
                                       .prunes = prunes,
                                       .join = &command->join_options,
                                       .set = &command->set_options,
                                       .open = &command->sources.how,
                                       .open_set = ncref_open,
                                       .open_many = ncref_scan_sources_open_again};
    NCREF_TRY(ncref_append_begin(&how, &command->append, err));
    NCREF_TRY(remember_options(command, ncref_append_set(command->append), err));
    NCREF_TRY(recall_options(command, err));
    bool *is_wanted = calloc(locations->count, sizeof *is_wanted);
    if (is_wanted == NULL)
        return NCREF_FAIL_MEMORY(err);
    int status = ncref_append_select(command->append, (const char *const *)locations->items,
                                     locations->count, is_wanted, err);
    size_t kept = 0;
    for (size_t i = 0; i < locations->count; i++) {
        if (is_wanted[i])
            locations->items[kept++] = locations->items[i];
        else
            free(locations->items[i]);
    }
    locations->count = kept;
    free(is_wanted);
    return status;
}

/* Adds the rule to `moves` if it tells where the targets of sets have already moved to. */
static int check_rule(const struct ncref_remap_rule *rule, const struct ncref_scan_sources *sources,
                      struct ncref_buf *moves, struct ncref_error *err)
{
    bool has_sets = false;
    for (size_t i = 0; i < sources->locations.count; i++) {
        bool is_file = sources->datasets[i]->is_scanned;
        has_sets |= !is_file;
        if (is_file && ncref_remap_match(rule, sources->locations.items[i]) != NULL)
            return NC_NOERR;
    }
    if (!has_sets)
        return NCREF_FAIL(err, NCREF_EUSAGE, "--remap: no source starts with %s",
                          ncref_location_shown(rule->old).text);
    if (access(rule->old, F_OK) != 0)
        ncref_buf_printf(moves, "%.*s,", NCREF_SLICE_ARGS(rule->text));
    return moves->failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

/* Which sources are sets is known only once they are open, so their settings are replaced. */
static int read_sets_with(const char *remap, struct command *command, struct ncref_error *err)
{
    struct ncref_settings changed = *command->join_options.settings;
    changed.remap = remap;
    changed.working_folder = NULL;
    for (size_t i = 0; i < command->sources.locations.count; i++)
        if (!command->sources.datasets[i]->is_scanned)
            NCREF_TRY(ncref_settings_keep(changed, &command->sources.datasets[i]->settings, err));
    return NC_NOERR;
}

/* Files are read where they are and written as they will be. Where OLD is not here and starts no
 * file's name, the targets of the sets have already moved, so they are read at the new place too.
 */
static int apply_remap(struct command *command, struct ncref_error *err)
{
    const struct ncref_remap *remap = &command->set_options.remap;
    struct ncref_buf moves = {0};
    int status = NC_NOERR;
    for (size_t i = 0; status == NC_NOERR && i < remap->count; i++)
        status = check_rule(&remap->rules[i], &command->sources, &moves, err);
    if (status == NC_NOERR && moves.size > 0)
        status = read_sets_with(moves.data, command, err);
    ncref_buf_reset(&moves);
    return status;
}

static int find_sources(const struct ncref_args *args, struct command *command,
                        struct ncref_error *err)
{
    NCREF_TRY(parse_options(args, command, err));
    /* Only rank 0 has standard input. The others read the names for the settings in them. */
    const char *list = ncref_args_value(args, "from");
    if (ncref_rank() == 0 || list == NULL || strcmp(list, "-") != 0)
        NCREF_TRY(list_sources(args, &command->sources.locations, err));
    if (ncref_rank() > 0)
        return NC_NOERR;
    NCREF_TRY(ncref_output_path(args->settings, ncref_args_value(args, "output"), NCREF_OUTPUT_SET,
                                &command->path, err));
    bool prunes = ncref_args_value(args, "prune") != NULL;
    if (ncref_args_value(args, "append") != NULL)
        return keep_new_sources(command, prunes, err);
    return prunes ? NCREF_FAIL(err, NCREF_EUSAGE, "--prune goes with --append") : NC_NOERR;
}

static int write_set(struct command *command, struct ncref_error *err)
{
    if (command->sources.locations.count > 0) {
        NCREF_TRY(apply_remap(command, err));
        NCREF_TRY(ncref_check_drop(command->sources.datasets, command->sources.locations.count,
                                   ncref_args_value(command->args, "drop"), err));
    }
    /* A set that is only converted stays one that can be appended to in the same way. */
    bool has_one = command->sources.locations.count == 1;
    if (command->append == NULL)
        NCREF_TRY(remember_options(command, has_one ? command->sources.datasets[0] : NULL, err));
    NCREF_TRY(ncref_join_opened(&command->sources.locations, command->sources.datasets,
                                &command->join_options, command->append,
                                ncref_set_join_location(command->path), &command->joined, err));
    if (command->joined == NULL) {
        ncref_log(NCREF_LOG_ERROR, "%s is up to date", command->path);
        return NC_NOERR;
    }
    ncref_scan_warn_about_python(command->joined);
    const char *suffix = strrchr(command->path, '.');
    if (suffix != NULL && strcmp(suffix, ".zarr") == 0)
        ncref_log(NCREF_LOG_ERROR, "%s will be a JSON set of references; ncref copy writes Zarr",
                  command->path);
    if (suffix != NULL && strcmp(suffix, ".nc") == 0)
        ncref_log(NCREF_LOG_ERROR,
                  "%s will be a JSON set of references; ncref link writes a netCDF file that "
                  "stands for the sources",
                  command->path);
    return ncref_set_write(command->joined, command->path, &command->set_options, err);
}

static int make_set(const struct ncref_args *args, struct command *command, struct ncref_error *err)
{
    command->scan =
        (struct ncref_scan_options){.drop = ncref_args_value(args, "drop"),
                                    .with_checksums = ncref_args_value(args, "checksums") != NULL};
    command->sources.how =
        (struct ncref_open_options){args->settings, &command->scan, .skips_consolidated = true};
    NCREF_TRY(ncref_ranks_start(err));
    NCREF_TRY(ncref_ranks_agree(find_sources(args, command, err)));
    if (ncref_args_value(args, "append") != NULL) {
        NCREF_TRY(ncref_scan_options_share(&command->remembered, err));
        NCREF_TRY(ncref_rank() > 0 ? recall_options(command, err) : NC_NOERR);
    }
    NCREF_TRY(ncref_scan_sources_open(&command->sources, err));
    return ncref_ranks_agree(ncref_rank() == 0 ? write_set(command, err) : NC_NOERR);
}

static int run(const struct ncref_args *args, struct ncref_error *err)
{
    struct command command = {.args = args};
    int status = make_set(args, &command, err);
    ncref_append_end(command.append);
    ncref_dataset_free(command.joined);
    ncref_scan_sources_reset(&command.sources);
    ncref_join_options_reset(&command.join_options);
    ncref_json_free(command.remembered);
    free(command.path);
    ncref_remap_reset(&command.set_options.remap);
    return status;
}

static const struct ncref_option options[] = {
    {"output", 'o', "SET", "the set to write: .gz, .zst, .parq, else plain JSON", false},
    NCREF_SOURCE_OPTIONS,
    {"remap", 0, "OLD=NEW,...", "write targets that start with OLD as starting with NEW", false},
    {"relative", 0, NULL, "write local targets relative to the set", false},
    {"checksums", 0, NULL, "read every chunk, and record a checksum that reads will verify", false},
    {"append", 0, NULL, "bring SET up to date: scan only new and changed sources", false},
    {"prune", 0, NULL, "with --append: drop the steps of files that are gone", false},
    {0},
};

const struct ncref_verb ncref_verb_scan = {
    .name = "scan",
    .synopsis = "SOURCE... -o SET",
    .summary = "write references to netCDF, HDF5 or GRIB files, joined if several",
    .options = options,
    .max_operands = NCREF_ANY_NUMBER,
    .run = run,
};

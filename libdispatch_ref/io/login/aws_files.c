/* The map's keys are "KIND NAME" for a section, and "KIND NAME\nKEY" for a setting. */
#include "base/checked.h"
#include "io/login/aws.h"
#include "io/user.h"

#include <stdlib.h>
#include <string.h>

/* Each key repeats its section's name and its parent's, so one that no profile has is cut short. */
#define MOST_NAME_BYTES 512

static void store(struct ncref_aws_files *files, const char *name, struct ncref_slice value)
{
    struct ncref_map_entry *entry = name ? ncref_map_add(&files->values, name, strlen(name)) : NULL;
    if (entry) {
        free(entry->value);
        entry->value = strndup(value.start, value.size);
    }
    files->failed |= !entry || !entry->value;
}

static char *section_name(struct ncref_slice line, bool is_config)
{
    struct ncref_slice rest = {line.start + 1, ncref_min(line.size - 1, MOST_NAME_BYTES)};
    struct ncref_slice name = ncref_slice_trimmed(ncref_slice_take(&rest, ']'));
    struct ncref_slice kind = ncref_slice_of("profile");
    if (is_config && memchr(name.start, ' ', name.size))
        kind = ncref_slice_take(&name, ' ');
    name = ncref_slice_trimmed(name);
    if (name.size >= 2 && (name.start[0] == '"' || name.start[0] == '\''))
        name = (struct ncref_slice){name.start + 1, name.size - 2};
    return ncref_format("%.*s %.*s", NCREF_SLICE_ARGS(kind), NCREF_SLICE_ARGS(name));
}

static void add_setting(struct ncref_aws_files *files, const char *section, bool is_config,
                        struct ncref_slice parent, struct ncref_slice key, struct ncref_slice value)
{
    bool ranks_apart = is_config && !parent.size && ncref_slice_starts_with(key, "aws_");
    char *name =
        ncref_format("%s%s\n%.*s%s%.*s", ranks_apart ? "config " : "", section,
                     NCREF_SLICE_ARGS(parent), parent.size ? "." : "", NCREF_SLICE_ARGS(key));
    for (char *c = name ? strchr(name, '\n') : NULL; c && *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    store(files, name, value);
    free(name);
}

/* The first '=' or ':' ends the key. */
static struct ncref_slice take_key(struct ncref_slice *line)
{
    struct ncref_slice rest = *line;
    struct ncref_slice start = ncref_slice_take(&rest, '=');
    char separator = memchr(start.start, ':', start.size) ? ':' : '=';
    return ncref_slice_trimmed(ncref_slice_take(line, separator));
}

static void parse(struct ncref_aws_files *files, struct ncref_slice text, bool is_config)
{
    const struct ncref_slice nothing = ncref_slice_of("");
    struct ncref_slice parent = nothing;
    ptrdiff_t parent_indent = 0;
    char *section = NULL;
    while (text.size > 0) {
        struct ncref_slice raw = ncref_slice_take(&text, '\n');
        struct ncref_slice line = ncref_slice_trimmed(raw);
        if (line.size == 0 || line.start[0] == '#' || line.start[0] == ';')
            continue;
        ptrdiff_t indent = line.start - raw.start;
        if (indent <= parent_indent || line.start[0] == '[')
            parent = nothing;
        if (line.start[0] == '[') {
            free(section);
            section = section_name(line, is_config);
            store(files, section, nothing);
        } else if (section) {
            struct ncref_slice key = take_key(&line);
            struct ncref_slice value = ncref_slice_trimmed(line);
            if (value.size > 0) {
                add_setting(files, section, is_config, parent, key, value);
            } else if (parent.size == 0) {
                parent = (struct ncref_slice){key.start, ncref_min(key.size, MOST_NAME_BYTES)};
                parent_indent = indent;
            }
        }
    }
    free(section);
}

static void add_file(struct ncref_aws_files *files, const char *variable, const char *usual,
                     bool is_config)
{
    struct ncref_buf text = {0};
    if (ncref_read_user_file(ncref_env(variable), usual, &text))
        parse(files, (struct ncref_slice){text.data, text.size}, is_config);
    files->failed |= text.failed;
    ncref_buf_reset(&text);
}

void ncref_aws_files_load(struct ncref_aws_files *files)
{
    add_file(files, "AWS_CONFIG_FILE", ".aws/config", true);
    add_file(files, "AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials", false);
}

const char *ncref_aws_files_get(struct ncref_aws_files *files, const char *kind,
                                const char *section, const char *key)
{
    char *name = ncref_format("%s %s%s%s", kind, section, key ? "\n" : "", key ? key : "");
    const char *value = name ? ncref_map_get(&files->values, name) : NULL;
    files->failed |= !name;
    free(name);
    return value;
}

void ncref_aws_files_reset(struct ncref_aws_files *files)
{
    ncref_map_reset(&files->values, free);
}

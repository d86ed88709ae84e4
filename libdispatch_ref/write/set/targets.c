/* How a set writes the locations of its targets. */
#include "write/set/contents.h"

#include "base/crc32c.h"
#include "io/location.h"
#include "io/secrets.h"
#include "io/url.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Whether both are local, or in one bucket. */
static bool share_root(const char *set_path, const char *location)
{
    size_t root = (size_t)(ncref_url_split(set_path).path.start - set_path);
    return strncmp(set_path, location, root + 1) == 0;
}

static char *relative_path(const char *set_path, const char *location)
{
    size_t shared = 0;
    for (size_t i = 0; set_path[i] != '\0' && set_path[i] == location[i]; i++)
        if (set_path[i] == '/')
            shared = i + 1;
    struct ncref_buf path = {0};
    for (const char *rest = set_path + shared; (rest = strchr(rest, '/')) != NULL; rest++)
        ncref_buf_puts(&path, "../");
    ncref_buf_puts(&path, location + shared);
    if (path.failed)
        ncref_buf_reset(&path);
    return path.data;
}

/* What a remembered rule has in place of OLD. */
struct prefix_key {
    char text[32];
};

static struct prefix_key key_of(const char *prefix, size_t size)
{
    struct prefix_key key;
    (void)snprintf(key.text, sizeof key.text, "%zu:%08" PRIx32 "=", size,
                   ncref_crc32c(0, prefix, size));
    return key;
}

char *ncref_set_rule_text(const struct ncref_remap_rule *rule)
{
    char *old = ncref_location_without_secrets(rule->old);
    char *new = ncref_location_without_secrets(rule->new);
    char *text = old && new ? ncref_format("%s%s", key_of(old, strlen(old)).text, new) : NULL;
    free(old);
    free(new);
    return text;
}

const char *ncref_set_remembered_rule(const struct ncref_item *pair)
{
    const char *name = ncref_json_text(ncref_json_at(pair, 0));
    return name && strcmp(name, "remap") == 0 ? ncref_json_text(ncref_json_at(pair, 1)) : NULL;
}

/* Replaces the first `size` bytes. What a rule has already been applied to, as in a set that grows,
 * stays as it is. */
static char *replaced(const char *location, size_t size, const char *new)
{
    bool is_done = strlen(new) >= size && starts_with(location, new);
    return is_done ? strdup(location) : ncref_format("%s%s", new, location + size);
}

/* Applies the remembered rule with the longest OLD. */
static char *remapped_as_before(const struct ncref_item *remembered, const char *location)
{
    char *public = ncref_location_without_secrets(location);
    const char *new = "";
    size_t longest = 0;
    const struct ncref_item *pair;
    NCREF_JSON_EACH (pair, public ? remembered : NULL) {
        const char *rule = ncref_set_remembered_rule(pair);
        size_t size = rule ? strtoull(rule, NULL, 10) : 0;
        if (size > longest && size <= strlen(public) &&
            starts_with(rule, key_of(public, size).text)) {
            longest = size;
            new = strchr(rule, '=') + 1;
        }
    }
    char *moved = public ? replaced(longest > 0 ? public : location, longest, new) : NULL;
    free(public);
    return moved;
}

static char *remapped(const struct ncref_set_options *options, const char *location)
{
    const char *rest = NULL;
    const struct ncref_remap_rule *rule = ncref_remap_find(&options->remap, location, &rest);
    if (rule == NULL)
        return remapped_as_before(options->remembered, location);
    return replaced(location, (size_t)(rest - location), rule->new);
}

char *ncref_set_target(const char *set_path, const struct ncref_set_options *options,
                       const char *location)
{
    char *moved = remapped(options, location);
    if (moved == NULL || options->is_private)
        return moved;
    char *target = options->relative && share_root(set_path, moved)
                       ? relative_path(set_path, moved)
                       : ncref_location_without_secrets(moved);
    free(moved);
    return target;
}

int ncref_set_contents_target(struct ncref_set_contents *contents, const struct ncref_ref *ref,
                              const char **target, struct ncref_error *err)
{
    /* A store's own keys hardly repeat, so they share one entry. */
    const char *key = ref->is_key ? "" : ref->target;
    struct ncref_map_entry *entry = ncref_map_add(&contents->targets, key, strlen(key));
    if (entry == NULL)
        return NCREF_FAIL_MEMORY(err);
    if (entry->value == NULL || ref->is_key) {
        char *location = NULL;
        NCREF_TRY(ncref_target_location(contents->dataset, ref, &location, err));
        free(entry->value);
        entry->value = ncref_set_target(contents->path, contents->options, location);
        free(location);
        if (entry->value != NULL && !contents->options->is_private)
            NCREF_TRY(ncref_location_check_query(entry->value, contents->options->kept_query, err));
        if (entry->value != NULL && ncref_location_is_local(entry->value) &&
            !ncref_location_is_local(contents->path))
            return NCREF_FAIL(err, NCREF_EBARRED,
                              "%s would name the local file %s, which no reader could follow: give "
                              "its URL with --remap FOLDER/=URL/",
                              contents->path, (const char *)entry->value);
    }
    *target = entry->value;
    return *target != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* How a set writes the locations of its targets. */
#include "write/set/contents.h"

#include "io/location.h"

#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Both are absolute paths. */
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

/* What a rule has already been applied to, as in a set that grows, stays as it is. */
static char *remapped(const struct ncref_remap *remap, const char *location)
{
    const char *rest = NULL;
    const struct ncref_remap_rule *rule = ncref_remap_find(remap, location, &rest);
    if (rule == NULL || (starts_with(rule->new, rule->old) && starts_with(location, rule->new)))
        return strdup(location);
    return ncref_format("%s%s", rule->new, rest);
}

char *ncref_set_target(const char *set_path, const struct ncref_set_options *options,
                       const char *location)
{
    char *moved = remapped(&options->remap, location);
    if (moved == NULL || options->keeps_secrets)
        return moved;
    char *target = options->relative && ncref_location_is_local(moved)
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
    }
    *target = entry->value;
    return *target != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

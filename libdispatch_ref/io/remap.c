#include "io/remap.h"

#include "io/url.h"

#include <stdlib.h>
#include <string.h>

static bool starts_path_or_url(const char *text)
{
    text += strspn(text, " ");
    size_t dots = strspn(text, ".");
    if (dots <= 2 && text[dots] == '/')
        return true;
    return ncref_url_split(text).scheme != NCREF_SCHEME_NONE;
}

/* A comma may also be part of a name. It ends a rule if a path, a URL or a rule follows it. */
static size_t rule_size(const char *text)
{
    for (const char *comma = strchr(text, ','); comma; comma = strchr(comma + 1, ',')) {
        const char *next = comma + 1 + strspn(comma + 1, " ");
        if (*next == '\0' || *next == ',' || starts_path_or_url(next) ||
            (memchr(text, '=', (size_t)(comma - text)) && memchr(next, '=', strcspn(next, ","))))
            return (size_t)(comma - text);
    }
    return strlen(text);
}

/* The '=' between OLD and NEW, or null. Folders may be named "year=2020", so of several it is the
 * one in front of a path or URL, else the one after a folder, after "(null)" or after nothing. */
static const char *find_divider(struct ncref_slice rule)
{
    const char *last = NULL;
    const char *after_whole_name = NULL;
    size_t count = 0;
    for (const char *at = rule.start; at < rule.start + rule.size; at++) {
        if (*at != '=')
            continue;
        if (starts_path_or_url(at + 1))
            return at;
        if (!after_whole_name && (at == rule.start || at[-1] == '/' || at[-1] == ')'))
            after_whole_name = at;
        last = at;
        count++;
    }
    return count == 1 ? last : after_whole_name;
}

static char *trimmed_copy(const char *start, const char *end)
{
    struct ncref_slice text =
        ncref_slice_trimmed((struct ncref_slice){start, (size_t)(end - start)});
    return strndup(text.start, text.size);
}

static int add_rule(struct ncref_slice text, struct ncref_remap *remap, struct ncref_error *err)
{
    const char *divider = find_divider(text);
    if (!divider)
        return NCREF_FAIL(err, NC_EINVAL, "rule %zu %s", remap->count + 1,
                          memchr(text.start, '=', text.size)
                              ? "has several '=' that could end OLD; start NEW with / or ./"
                              : "is not OLD=NEW; commas separate the rules");
    if (!NCREF_RESERVE(remap->rules, remap->capacity, remap->count + 1))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_remap_rule *rule = &remap->rules[remap->count++];
    *rule = (struct ncref_remap_rule){text, trimmed_copy(text.start, divider),
                                      trimmed_copy(divider + 1, text.start + text.size)};
    return rule->old && rule->new ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_remap_parse(const char *text, struct ncref_remap *remap, struct ncref_error *err)
{
    for (size_t size; *(text += strspn(text, ", ")); text += size) {
        size = rule_size(text);
        NCREF_TRY(add_rule((struct ncref_slice){text, size}, remap, err));
    }
    return NC_NOERR;
}

void ncref_remap_reset(struct ncref_remap *remap)
{
    for (size_t i = 0; i < remap->count; i++) {
        free(remap->rules[i].old);
        free(remap->rules[i].new);
    }
    free(remap->rules);
    *remap = (struct ncref_remap){0};
}

const char *ncref_remap_match(const struct ncref_remap_rule *rule, const char *target)
{
    struct ncref_url url = ncref_url_split(target);
    size_t size = strlen(rule->old);
    if (size == 0)
        return url.scheme == NCREF_SCHEME_NONE && target[0] != '/' ? target : NULL;
    if (url.scheme == NCREF_SCHEME_FILE && rule->old[0] == '/')
        target = url.path.start;
    return strncmp(target, rule->old, size) == 0 ? target + size : NULL;
}

const struct ncref_remap_rule *ncref_remap_find(const struct ncref_remap *remap, const char *target,
                                                const char **rest)
{
    const struct ncref_remap_rule *best = NULL;
    for (size_t i = 0; i < remap->count; i++) {
        const char *after = ncref_remap_match(&remap->rules[i], target);
        if (after && (!best || after > *rest)) {
            best = &remap->rules[i];
            *rest = after;
        }
    }
    return best;
}

/* The REMAP setting's rules. */
#include "io/location.h"
#include "io/url.h"

#include <string.h>

struct rule {
    struct ncref_slice old;
    struct ncref_slice new;
};

/* Folders may be named "year=2020", so the '=' in front of a path or URL is preferred. */
static struct rule split_rule(struct ncref_slice text)
{
    const char *end = text.start + text.size;
    const char *split = memchr(text.start, '=', text.size);
    for (const char *c = split; c < end; c++) {
        if (*c == '=' && (c[1] == '/' || ncref_url_split(c + 1).scheme != NCREF_SCHEME_NONE)) {
            split = c;
            break;
        }
    }
    return (struct rule){
        ncref_slice_trimmed((struct ncref_slice){text.start, (size_t)(split - text.start)}),
        ncref_slice_trimmed((struct ncref_slice){split + 1, (size_t)(end - split - 1)})};
}

/* What follows the rule's prefix in the target, or null. */
static const char *match(const struct rule *rule, const char *target)
{
    struct ncref_url url = ncref_url_split(target);
    if (rule->old.size == 0)
        return url.scheme == NCREF_SCHEME_NONE && target[0] != '/' ? target : NULL;
    if (url.scheme == NCREF_SCHEME_FILE && rule->old.start[0] == '/')
        target = url.path.start;
    return strncmp(target, rule->old.start, rule->old.size) == 0 ? target + rule->old.size : NULL;
}

int ncref_remap(const char *rules, const char *target, char **remapped, struct ncref_error *err)
{
    struct rule best = {0};
    const char *best_rest = NULL;
    *remapped = NULL;
    for (struct ncref_slice list = ncref_slice_of(rules); list.size > 0;) {
        struct ncref_slice text = ncref_slice_trimmed(ncref_slice_take(&list, ','));
        if (text.size == 0)
            continue;
        if (!memchr(text.start, '=', text.size))
            return NCREF_FAIL(err, NC_EINVAL, "REMAP must be OLD=NEW, with commas between rules");
        struct rule rule = split_rule(text);
        const char *rest = match(&rule, target);
        if (rest && (!best_rest || rest > best_rest)) {
            best = rule;
            best_rest = rest;
        }
    }
    if (!best_rest)
        return NC_NOERR;
    *remapped = ncref_format("%.*s%s", NCREF_SLICE_ARGS(best.new), best_rest);
    return *remapped ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

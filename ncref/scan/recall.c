#include "scan/recall.h"

#include "ranks/ranks.h"

#include <stdlib.h>
#include <string.h>

/* These are about one run, but for --relative, which the targets show. */
#define FORGOTTEN "output,from,append,prune,relative"

/* Both take `pairs` over, and give null without memory. */
static struct ncref_item *with_pair(struct ncref_item *pairs, const char *name, const char *value)
{
    struct ncref_item *pair =
        ncref_json_pushed(ncref_json_new_array(), ncref_json_new_string(name));
    return ncref_json_pushed(pairs,
                             ncref_json_pushed(pair, value ? ncref_json_new_string(value) : NULL));
}

static struct ncref_item *with_own_value(struct ncref_item *pairs, const char *name, char *value)
{
    pairs = with_pair(pairs, name, value);
    free(value);
    return pairs;
}

/* An option replaces earlier ones of its name. One that may be repeated, or a rule of --remap,
 * replaces only those that are the same up to the '='. */
static bool is_replaced(const struct ncref_item *typed, const char *name, const char *value)
{
    bool has_key = ncref_slice_is_among(ncref_slice_of(name), "attr,remap");
    const struct ncref_item *pair;
    NCREF_JSON_EACH (pair, typed)
        if (strcmp(pair->first->text, name) == 0 &&
            (!has_key || strncmp(pair->first->next->text, value, strcspn(value, "=") + 1) == 0))
            return true;
    return false;
}

/* What an earlier --drop left out stays out. */
static char *merge_names(const struct ncref_item *earlier, const char *typed)
{
    struct ncref_buf list = {0};
    ncref_buf_puts(&list, typed);
    const struct ncref_item *pair;
    NCREF_JSON_EACH (pair, earlier) {
        const char *name = ncref_json_text(ncref_json_at(pair, 0));
        const char *value = ncref_json_text(ncref_json_at(pair, 1));
        if (!name || !value || strcmp(name, "drop") != 0)
            continue;
        for (struct ncref_slice rest = ncref_slice_of(value); rest.size > 0;) {
            struct ncref_slice word = ncref_slice_take(&rest, ',');
            if (!ncref_slice_is_among(word, typed))
                ncref_buf_printf(&list, ",%.*s", NCREF_SLICE_ARGS(word));
        }
    }
    if (list.failed)
        ncref_buf_reset(&list);
    return list.data;
}

static struct ncref_item *list_typed(const struct ncref_item *earlier,
                                     const struct ncref_args *args, const struct ncref_remap *remap)
{
    struct ncref_item *pairs = ncref_json_new_array();
    for (size_t i = 0; i < args->option_count; i++) {
        const char *name = args->options[i].option->name;
        if (strcmp(name, "drop") == 0)
            pairs = with_own_value(pairs, name, merge_names(earlier, args->options[i].value));
        else if (!ncref_slice_is_among(ncref_slice_of(name), FORGOTTEN ",remap"))
            pairs = with_pair(pairs, name, args->options[i].value);
    }
    for (size_t i = 0; i < remap->count; i++)
        pairs = with_own_value(pairs, "remap", ncref_set_rule_text(&remap->rules[i]));
    return pairs;
}

/* An earlier rule leads to where the set's targets were, so it follows them if they move. */
static char *move_rule(const char *rule, const struct ncref_remap *remap)
{
    size_t size = strcspn(rule, "=");
    size += rule[size] == '=';
    char *moved = ncref_set_target("/", &(struct ncref_set_options){.remap = *remap}, rule + size);
    char *text = moved ? ncref_format("%.*s%s", (int)size, rule, moved) : NULL;
    free(moved);
    return text;
}

struct ncref_item *ncref_scan_options_merge(const struct ncref_item *earlier,
                                            const struct ncref_args *args,
                                            const struct ncref_remap *remap)
{
    struct ncref_item *typed = list_typed(earlier, args, remap);
    struct ncref_item *pairs = typed ? ncref_json_new_array() : NULL;
    const struct ncref_item *pair;
    NCREF_JSON_EACH (pair, earlier) {
        const char *name = ncref_json_text(ncref_json_at(pair, 0));
        const char *value = ncref_json_text(ncref_json_at(pair, 1));
        if (!name || !value) /* whoever applies the pairs reports it */
            pairs = ncref_json_pushed(pairs, ncref_json_copy(pair));
        else if (!is_replaced(typed, name, value))
            pairs = strcmp(name, "remap") == 0
                        ? with_own_value(pairs, name, move_rule(value, remap))
                        : with_pair(pairs, name, value);
    }
    while (typed && typed->first)
        pairs = ncref_json_pushed(pairs, ncref_json_take(typed, typed->first));
    ncref_json_free(typed);
    return pairs;
}

int ncref_scan_options_share(struct ncref_item **pairs, struct ncref_error *err)
{
    struct ncref_buf text = {0};
    if (ncref_rank() == 0)
        ncref_json_print(*pairs, &text);
    int status = ncref_ranks_broadcast_text(&text, err);
    if (status == NC_NOERR && ncref_rank() > 0)
        status = ncref_json_parse(text.data, text.size, pairs, err);
    ncref_buf_reset(&text);
    return status;
}

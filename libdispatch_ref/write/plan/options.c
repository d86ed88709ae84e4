#include "write/plan/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static char *trimmed(char *text)
{
    text += strspn(text, " ");
    for (size_t size = strlen(text); size > 0 && text[size - 1] == ' '; size--)
        text[size - 1] = '\0';
    return text;
}

char *ncref_next_item(char **list)
{
    while (*list) {
        char *item = trimmed(strsep(list, ","));
        if (*item)
            return item;
    }
    return NULL;
}

static bool parse_number(const char *text, uint64_t *number)
{
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return *text && text[strspn(text, "0123456789")] == '\0' && errno == 0 && *number <= INT64_MAX;
}

/* dask and xarray write -1 for a whole axis. */
static bool parse_length(char *text, struct ncref_axis_option *item)
{
    item->value = NCREF_WHOLE_AXIS;
    return strcmp(text, "all") == 0 || strcmp(text, "-1") == 0 ||
           (parse_number(text, &item->value) && item->value > 0);
}

static bool parse_range(char *text, struct ncref_axis_option *item)
{
    const char *first = strsep(&text, ":");
    item->value = NCREF_WHOLE_AXIS;
    return item->dim && text && (!*first || parse_number(first, &item->first)) &&
           (!*text || parse_number(text, &item->value)) && item->first < item->value;
}

static int check_against_earlier(const struct ncref_axis_options *options,
                                 const struct ncref_axis_option *item, struct ncref_error *err)
{
    for (const struct ncref_axis_option *other = options->items; other < item; other++) {
        if (!other->dim != !item->dim)
            return NCREF_FAIL(err, NCREF_EUSAGE, "--%s: name a dimension in every item or in none",
                              options->option);
        if (other->dim && strcmp(other->dim, item->dim) == 0)
            return NCREF_FAIL(err, NCREF_EUSAGE, "--%s names %s twice", options->option, item->dim);
    }
    return NC_NOERR;
}

static int parse_axes(const char *given, const char *option, bool are_ranges,
                      struct ncref_axis_options *options, struct ncref_error *err)
{
    options->option = option;
    if (!given)
        return NC_NOERR;
    char *rest = options->text = strdup(given);
    options->items = calloc(strlen(given) + 1, sizeof *options->items);
    if (!rest || !options->items)
        return NCREF_FAIL_MEMORY(err);
    bool is_valid = false;
    for (char *word; (word = ncref_next_item(&rest));) {
        struct ncref_axis_option *item = &options->items[options->count++];
        char *equals = strrchr(word, '=');
        if (equals) {
            *equals = '\0';
            item->dim = trimmed(word);
        }
        is_valid =
            (are_ranges ? parse_range : parse_length)(trimmed(equals ? equals + 1 : word), item);
        if (!is_valid)
            break;
        NCREF_TRY(check_against_earlier(options, item, err));
    }
    if (!is_valid)
        return NCREF_FAIL(err, NCREF_EUSAGE, "--%s %s: expected %s", option, given,
                          are_ranges
                              ? "DIM=FIRST:END,... where FIRST counts from 0 and lies before END"
                              : "DIM=N,... where N is above 0, or \"all\"");
    return NC_NOERR;
}

int ncref_plan_options_parse(const struct ncref_copy_options *given,
                             struct ncref_plan_options *options, struct ncref_error *err)
{
    options->zarr_format = given->zarr_format == 2 ? 2 : 3;
    options->vars = given->vars;
    options->drop = given->drop;
    NCREF_TRY(parse_axes(given->chunks, "chunks", false, &options->chunks, err));
    NCREF_TRY(parse_axes(given->shards, "shards", false, &options->shards, err));
    NCREF_TRY(parse_axes(given->slices, "slice", true, &options->slices, err));
    if (options->shards.count > 0 && options->zarr_format == 2)
        return NCREF_FAIL(err, NCREF_EUSAGE, "--shards needs Zarr v3");
    return given->codec ? ncref_copy_codec_parse(given->codec, &options->codec, err) : NC_NOERR;
}

static void reset_axes(struct ncref_axis_options *options)
{
    free(options->text);
    free(options->items);
}

void ncref_plan_options_reset(struct ncref_plan_options *options)
{
    reset_axes(&options->chunks);
    reset_axes(&options->shards);
    reset_axes(&options->slices);
}

const struct ncref_axis_option *ncref_axis_options_find(struct ncref_axis_options *options,
                                                        const char *name, int axis, int rank)
{
    for (size_t i = 0; i < options->count; i++) {
        struct ncref_axis_option *item = &options->items[i];
        uint64_t position = 0;
        bool matches = !item->dim ? options->count == (size_t)rank && i == (size_t)axis
                       : name     ? strcmp(item->dim, name) == 0
                              : parse_number(item->dim, &position) && position == (uint64_t)axis;
        item->is_used |= matches;
        if (matches)
            return item;
    }
    return NULL;
}

static int check_used(const struct ncref_axis_options *options, struct ncref_error *err)
{
    for (size_t i = 0; i < options->count; i++) {
        const struct ncref_axis_option *item = &options->items[i];
        uint64_t position = 0;
        if (item->is_used)
            continue;
        if (!item->dim)
            return NCREF_FAIL(err, NC_EBADDIM, "--%s: nothing that is copied has %zu dimensions",
                              options->option, options->count);
        return NCREF_FAIL(
            err, NC_EBADDIM, "--%s: nothing that is copied has a dimension %s%s", options->option,
            parse_number(item->dim, &position) ? "without a name at position " : "", item->dim);
    }
    return NC_NOERR;
}

int ncref_plan_options_check_used(const struct ncref_plan_options *options, struct ncref_error *err)
{
    NCREF_TRY(check_used(&options->slices, err));
    NCREF_TRY(check_used(&options->chunks, err));
    return check_used(&options->shards, err);
}

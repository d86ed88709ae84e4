/* The values of --join, and the label that each gives a source. */
#include "join/nest/nest.h"

#include "join/attrs/values.h"
#include "model/calendar.h"
#include "model/names.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AND_ATTRIBUTE "+@"

static char *trimmed(const char *text, size_t size)
{
    while (size > 0 && *text == ' ')
        text++, size--;
    while (size > 0 && text[size - 1] == ' ')
        size--;
    return strndup(text, size);
}

static int read_typed(struct ncref_level *level, const char *text, size_t count,
                      struct ncref_error *err)
{
    size_t found = 0;
    for (bool more = true; more; found++) {
        size_t size = strcspn(text, ",");
        if (strspn(text, " ") >= size)
            return NCREF_FAIL(err, NCREF_EUSAGE, "--join has an empty label");
        if (found < count && !(level->labels[found] = trimmed(text, size)))
            return NCREF_FAIL_MEMORY(err);
        more = text[size] == ',';
        text += size + more;
    }
    level->keeps_order = true;
    if (found == count)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EUSAGE,
                      "--join has %zu labels for %zu sources: give one for each, or take them from "
                      "the sources with --join %s=@ATTRIBUTE",
                      found, count, level->name);
}

/* The values of "A+@B" get a point between them. */
static int read_attributes(const struct ncref_join_source *source, const char *names, char **label,
                           struct ncref_error *err)
{
    struct ncref_buf text = {0};
    int status = NC_NOERR;
    while (names && status == NC_NOERR) {
        const char *end = strstr(names, AND_ATTRIBUTE);
        char name[NC_MAX_NAME + 2];
        snprintf(name, sizeof name, "%.*s", end ? (int)(end - names) : INT_MAX, names);
        const struct ncref_attr *attr = ncref_attrs_find(&source->dataset->groups[0]->attrs, name);
        if (ncref_attr_is_blank(attr))
            status = NCREF_FAIL(err, NCREF_ECLASH,
                                "%s has no global attribute \"%s\" to take its label from: name "
                                "another, or type a label for each source",
                                source->name, name);
        else
            ncref_attr_print(attr, &text);
        ncref_buf_truncate(&text, text.data ? strlen(text.data) : 0);
        ncref_buf_puts(&text, end ? "." : "");
        names = end ? end + strlen(AND_ATTRIBUTE) : NULL;
    }
    *label = text.failed || !text.data ? NULL : trimmed(text.data, text.size);
    ncref_buf_reset(&text);
    return *label || status != NC_NOERR ? status : NCREF_FAIL_MEMORY(err);
}

/* The innermost kind that any source makes of the name. */
static enum ncref_level_kind kind_of(const char *name, const struct ncref_join_source *sources,
                                     size_t count)
{
    enum ncref_level_kind kind = NCREF_LEVEL_LABELS;
    for (size_t i = 0; i < count; i++) {
        for (size_t g = 0; g < sources[i].dataset->group_count; g++) {
            const struct ncref_group *group = sources[i].dataset->groups[g];
            const struct ncref_var *var = ncref_map_get(&group->vars, name);
            if (ncref_map_get(&group->dims, name))
                return var ? NCREF_LEVEL_ORDERED : NCREF_LEVEL_COUNTED;
            if (var && var->rank == 0)
                kind = ncref_units_are_time(ncref_attrs_text(&var->attrs, "units"))
                           ? NCREF_LEVEL_DATES
                           : NCREF_LEVEL_SCALAR;
        }
    }
    return kind;
}

static int read_labels(struct ncref_level *level, const char *text,
                       const struct ncref_join_source *sources, size_t count,
                       struct ncref_error *err)
{
    bool is_format = strstr(text, "%Y") != NULL;
    if (level->kind >= NCREF_LEVEL_ORDERED)
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "the sources have a dimension \"%s\" already, so it takes no labels: use "
                          "--join %s, or name a new dimension, as in --join '%s=%s'",
                          level->name, level->name, is_format ? "run" : "member", text);
    if (strcmp(ncref_name_legal(level->name).text, level->name) != 0)
        return NCREF_FAIL(err, NCREF_EUSAGE, "\"%s\" cannot name a dimension", level->name);
    level->labels = calloc(count + 1, sizeof *level->labels);
    if (!level->labels)
        return NCREF_FAIL_MEMORY(err);
    bool is_attribute = *text == '@' && !strchr(text, ',');
    level->attributes = is_attribute ? text : NULL;
    if (!is_attribute && !is_format)
        NCREF_TRY(read_typed(level, text, count, err));
    bool are_dates = true;
    for (size_t i = 0; i < count; i++) {
        if (is_attribute)
            NCREF_TRY(read_attributes(&sources[i], text + 1, &level->labels[i], err));
        else if (is_format)
            NCREF_TRY(ncref_date_from_name(text, sources[i].name, &level->labels[i], err));
        are_dates &= ncref_label_is_date(level->labels[i]);
    }
    level->kind = are_dates ? NCREF_LEVEL_DATES : NCREF_LEVEL_LABELS;
    for (size_t i = 0; are_dates && i < count; i++)
        NCREF_TRY(ncref_source_add_date(&sources[i], level->name, level->labels[i], err));
    return NC_NOERR;
}

/* The level's name is a copy of the whole value, which is cut into its parts. */
static int read_level(struct ncref_level *level, const struct ncref_join_source *sources,
                      size_t count, struct ncref_error *err)
{
    char *labels = strchr(level->name, '=');
    if (labels)
        *labels++ = '\0';
    char *comma = labels ? NULL : strchr(level->name, ',');
    if (comma && kind_of(level->name, sources, count) == NCREF_LEVEL_LABELS) {
        *comma = '\0';
        level->companions = comma + 1;
    }
    level->kind = kind_of(level->name, sources, count);
    if (labels)
        return read_labels(level, labels, sources, count, err);
    if (level->kind == NCREF_LEVEL_LABELS) /* no source has it, which its join will report */
        level->kind = NCREF_LEVEL_ORDERED;
    if (level->companions && level->kind < NCREF_LEVEL_ORDERED)
        return NCREF_FAIL(err, NCREF_EUSAGE,
                          "%s is a scalar, so nothing grows with it: give each dimension its own "
                          "--join",
                          level->name);
    return NC_NOERR;
}

/* Counts the different lists of labels that the sources have on some levels. */
static int count_labels(const struct ncref_level *first, const struct ncref_level *end,
                        size_t source_count, size_t *count, struct ncref_error *err)
{
    struct ncref_map seen = {0};
    struct ncref_buf key = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < source_count && status == NC_NOERR; i++) {
        ncref_buf_truncate(&key, 0);
        for (const struct ncref_level *level = first; level < end; level++)
            ncref_buf_append(&key, level->labels[i], strlen(level->labels[i]) + 1);
        if (key.failed || !ncref_map_add(&seen, key.data, key.size))
            status = NCREF_FAIL_MEMORY(err);
    }
    *count = seen.count;
    ncref_buf_reset(&key);
    ncref_map_reset(&seen, NULL);
    return status;
}

/* Each model must have every member. Otherwise one dimension can list the pairs that exist. */
static int check_grid(const struct ncref_levels *levels, struct ncref_error *err)
{
    const struct ncref_level *first = levels->items;
    const struct ncref_level *end = first;
    double wanted = 1;
    size_t count = 1;
    bool are_attributes = true;
    for (; end < first + levels->count && end->kind == NCREF_LEVEL_LABELS; end++) {
        NCREF_TRY(count_labels(end, end + 1, levels->source_count, &count, err));
        wanted *= (double)count;
        are_attributes &= end->attributes != NULL;
    }
    if (end - first > 1)
        NCREF_TRY(count_labels(first, end, levels->source_count, &count, err));
    if ((double)count == wanted)
        return NC_NOERR;
    struct ncref_buf labels = {0};
    for (const struct ncref_level *level = first; are_attributes && level < end; level++)
        ncref_buf_printf(&labels, "%s%s", level > first ? "+" : "", level->attributes);
    ncref_error_set(err, NCREF_ECLASH,
                    "not every %s has every %s (the sources fill %zu of %.0f places): add the "
                    "missing files, or list them along one dimension, with --join %s=%s in place "
                    "of those",
                    first->name, end[-1].name, count, wanted, end[-1].name,
                    labels.data ? labels.data : "LABEL,...");
    ncref_buf_reset(&labels);
    return NCREF_ECLASH;
}

int ncref_levels_read(const char *along, const struct ncref_join_source *sources, size_t count,
                      struct ncref_levels *levels, struct ncref_error *err)
{
    levels->source_count = count;
    for (size_t capacity = 0; along;) {
        if (!NCREF_RESERVE(levels->items, capacity, levels->count + 1))
            return NCREF_FAIL_MEMORY(err);
        size_t size = strcspn(along, "\n");
        struct ncref_level *level = &levels->items[levels->count++];
        *level = (struct ncref_level){.name = strndup(along, size)};
        along = along[size] != '\0' ? along + size + 1 : NULL;
        NCREF_TRY(level->name ? read_level(level, sources, count, err) : NCREF_FAIL_MEMORY(err));
        for (const struct ncref_level *other = levels->items; other < level; other++)
            if (strcmp(other->name, level->name) == 0)
                return NCREF_FAIL(err, NCREF_EUSAGE, "--join names %s twice", level->name);
        for (; level > levels->items && level[-1].kind > level->kind; level--) {
            struct ncref_level inner = level[-1];
            level[-1] = *level;
            *level = inner;
        }
    }
    return levels->count > 1 ? check_grid(levels, err) : NC_NOERR;
}

/* The sources that have one label. */
struct pairing {
    const char *first, *last;
    size_t count;
};

/* The last name leaves out the folders that it shares with the first. */
static void report_pairing(const char *name, const char *label, const struct pairing *pairing,
                           const struct ncref_observer *observer)
{
    const char *last = pairing->last;
    for (size_t i = 0; pairing->first[i] && pairing->first[i] == pairing->last[i]; i++)
        last = pairing->last[i] == '/' ? pairing->last + i + 1 : last;
    if (pairing->count == 1)
        ncref_observer_note(observer, "%s %s: %s", name, label, pairing->first);
    else
        ncref_observer_note(observer, "%s %s: %zu sources, from %s to %s", name, label,
                            pairing->count, pairing->first, last);
}

static void report_level(const struct ncref_level *level, const struct ncref_join_source *sources,
                         size_t count, const struct ncref_observer *observer)
{
    struct ncref_map pairings = {0};
    for (size_t i = 0; i < count; i++) {
        const char *label = level->labels[i];
        struct pairing *pairing =
            ncref_map_obtain(&pairings, label, strlen(label), sizeof *pairing);
        if (pairing)
            *pairing = (struct pairing){pairing->first ? pairing->first : sources[i].name,
                                        sources[i].name, pairing->count + 1};
    }
    for (size_t i = 0; i < pairings.count; i++)
        if (pairings.entries[i].value)
            report_pairing(level->name, pairings.entries[i].key, pairings.entries[i].value,
                           observer);
    ncref_map_reset(&pairings, free);
}

void ncref_levels_report(const struct ncref_levels *levels, const struct ncref_join_source *sources,
                         const struct ncref_observer *observer)
{
    for (size_t i = 0; i < levels->count; i++)
        if (levels->items[i].labels)
            report_level(&levels->items[i], sources, levels->source_count, observer);
}

void ncref_levels_reset(struct ncref_levels *levels)
{
    for (struct ncref_level *level = levels->items; levels->count-- > 0; level++) {
        for (size_t i = 0; level->labels && i < levels->source_count; i++)
            free(level->labels[i]);
        free(level->labels);
        free(level->name);
    }
    free(levels->items);
}

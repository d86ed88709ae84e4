#include "join/attrs/edits.h"

#include "join/attrs/meanings.h"
#include "join/attrs/values.h"
#include "model/names.h"
#include "model/numbers.h"
#include "model/types.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MOST_PRINTED_BYTES 120

struct edit {
    const char *typed;
    const char *value; /* empty to remove */
    /* The type that the first source gives the attribute, so that all get the same; or NC_NAT. */
    nc_type known_type;
    const struct ncref_join_source *template;
    bool has_owner;
    bool has_changed;
    bool is_withheld; /* from the template */
    struct ncref_error *err;
};

/* The type that CF asks of an attribute, or NC_NAT. */
static nc_type conventional_type(const struct ncref_var *var, const char *name)
{
    static const char *const as_variable[] = {"_FillValue",  "missing_value", "valid_min",
                                              "valid_max",   "valid_range",   "actual_range",
                                              "flag_values", "flag_masks",    NULL};
    static const char *const text[] = {
        "units",   "long_name", "standard_name", "comment",      "title", "flag_meanings",
        "history", "source",    "version",       "GeoTransform", "id",    NULL};
    bool is_scale = strcmp(name, "scale_factor") == 0;
    if (var && (is_scale || strcmp(name, "add_offset") == 0)) {
        const struct ncref_attr *partner =
            ncref_attrs_find(&var->attrs, is_scale ? "add_offset" : "scale_factor");
        return (partner ? partner->type : var->type) == NC_FLOAT ? NC_FLOAT : NC_DOUBLE;
    }
    if (var && ncref_is_one_of(name, as_variable))
        return var->type;
    return ncref_is_one_of(name, text) ? NC_CHAR : NC_NAT;
}

/* Reads numbers as ncdump prints them. Only where `is_expected` is "3s" a number too. */
static bool read_numbers(const char *value, bool is_expected, struct ncref_numbers *numbers,
                         bool *are_floats)
{
    struct ncref_buf bare = {0};
    while (*value) {
        char *end;
        ncref_strtod(value, &end);
        size_t size = (size_t)(end - value);
        size_t mark = size > 0 ? strspn(end, is_expected ? "fbsLU" : "f") : 0;
        *are_floats |= mark > 0 && *end == 'f';
        size += size == 0;
        ncref_buf_append(&bare, value, size);
        value += size + mark;
    }
    struct ncref_item *item = bare.failed ? NULL : ncref_json_new_string(bare.data);
    numbers->failed = !item;
    bool are_numbers = item && ncref_numbers_read(item, true, numbers);
    ncref_json_free(item);
    ncref_buf_reset(&bare);
    return are_numbers;
}

static int put_text(const char *text, size_t size, nc_type type, const char *name,
                    struct ncref_attrs *attrs, struct ncref_error *err)
{
    if (type != NC_STRING)
        return ncref_attrs_put(attrs, name, NC_CHAR, size, text, err);
    char *string = strndup(text, size);
    int status =
        string ? ncref_attrs_put(attrs, name, NC_STRING, 1, &string, err) : NCREF_FAIL_MEMORY(err);
    free(string);
    return status;
}

static int put_numbers(const struct edit *edit, const struct ncref_var *var, const char *name,
                       nc_type type, struct ncref_attrs *attrs)
{
    struct ncref_numbers numbers = {0};
    bool are_floats = false;
    bool are_numbers = read_numbers(edit->value, type != NC_NAT, &numbers, &are_floats);
    bool fits = are_numbers && type != NC_NAT && ncref_numbers_fit(&numbers, type, true);
    int status;
    if (numbers.failed)
        status = NCREF_FAIL_MEMORY(edit->err);
    else if (var && strcmp(name, "_FillValue") == 0 && (!fits || numbers.count > 1))
        status = NCREF_FAIL(edit->err, NCREF_EUSAGE, "--attr %s: the value must be one %s",
                            edit->typed, ncref_type_name(type));
    else if (!are_numbers && ncref_type_is_number(conventional_type(var, name)))
        status =
            NCREF_FAIL(edit->err, NCREF_EUSAGE, "--attr %s: %s takes numbers", edit->typed, name);
    else if (!are_numbers)
        status = put_text(edit->value, strlen(edit->value), NC_CHAR, name, attrs, edit->err);
    else
        status = ncref_numbers_put(&numbers,
                                   fits         ? type
                                   : are_floats ? NC_FLOAT
                                                : ncref_numbers_type(&numbers),
                                   name, attrs, edit->err);
    ncref_numbers_reset(&numbers);
    return status;
}

/* An attribute keeps its type, unless it is text where CF asks for numbers, or the reverse. */
static int put_value(const struct edit *edit, const struct ncref_var *var, const char *name,
                     struct ncref_attrs *attrs)
{
    nc_type type = conventional_type(var, name);
    bool is_fill = var && strcmp(name, "_FillValue") == 0;
    if (edit->known_type != NC_NAT && !is_fill &&
        (type == NC_NAT || ncref_type_is_number(type) == ncref_type_is_number(edit->known_type)))
        type = edit->known_type;
    size_t size = strlen(edit->value);
    if (size >= 2 && edit->value[0] == '"' && edit->value[size - 1] == '"')
        return put_text(edit->value + 1, size - 2, type, name, attrs, edit->err);
    if (type == NC_CHAR || type == NC_STRING)
        return put_text(edit->value, size, type, name, attrs, edit->err);
    return put_numbers(edit, var, name, type, attrs);
}

static int edit_attrs(struct edit *edit, const struct ncref_var *var, const char *name,
                      struct ncref_attrs *attrs)
{
    const struct ncref_attr *old = ncref_attrs_find(attrs, name);
    if (!*edit->value) {
        edit->has_changed |= old != NULL;
        ncref_attrs_remove(attrs, name);
        return NC_NOERR;
    }
    struct ncref_attrs made = {0};
    int status = put_value(edit, var, name, &made);
    if (status == NC_NOERR && !ncref_attr_equals(old, made.items)) {
        edit->has_changed = true;
        status = ncref_attrs_put(attrs, name, made.items->type, made.items->length,
                                 made.items->values, edit->err);
    }
    ncref_attrs_reset(&made);
    return status;
}

/* The rest of `key` if it starts with the variable's name or path and a colon, else null. Both
 * names may hold colons of their own, so the key is not split beforehand. */
static const char *name_after_var(const char *key, const struct ncref_var *var)
{
    const char *folder = var->group->path + 1;
    size_t size = strlen(folder);
    const char *path = key + (*key == '/');
    if (size == 0)
        key = path;
    else if (strncmp(path, folder, size) == 0 && path[size] == '/')
        key = path + size + 1;
    size = strlen(var->name);
    return strncmp(key, var->name, size) == 0 && key[size] == ':' ? key + size + 1 : NULL;
}

typedef int owner_visitor(struct edit *edit, const struct ncref_join_source *source,
                          const struct ncref_var *var, const char *name, struct ncref_attrs *attrs);

static int note_type(struct edit *edit, const struct ncref_join_source *source,
                     const struct ncref_var *var, const char *name, struct ncref_attrs *attrs)
{
    (void)source;
    (void)var;
    const struct ncref_attr *attr = ncref_attrs_find(attrs, name);
    bool is_free = strcmp(ncref_name_legal(name).text, name) == 0 &&
                   !ncref_attr_name_is_reserved(name) && strncasecmp(name, "_nczarr_", 8) != 0 &&
                   strncmp(name, "_ncref_", 7) != 0 && strcmp(name, "_ARRAY_DIMENSIONS") != 0;
    if (!attr && !is_free)
        return NCREF_FAIL(edit->err, NCREF_EUSAGE, "--attr: \"%s\" cannot name an attribute", name);
    edit->has_owner = true;
    if (attr && edit->known_type == NC_NAT)
        edit->known_type = attr->type;
    return NC_NOERR;
}

static int edit_owner(struct edit *edit, const struct ncref_join_source *source,
                      const struct ncref_var *var, const char *name, struct ncref_attrs *attrs)
{
    if (!var || !ncref_is_packing_name(name))
        return edit_attrs(edit, var, name, attrs);
    /* The set may hold these values unpacked, and they must not be scaled a second time. It then
     * has a _FillValue of its own, and none of the other attributes. */
    if (source == edit->template &&
        (strcmp(name, "_FillValue") == 0 || !ncref_attrs_find(attrs, name))) {
        edit->is_withheld = true;
        return NC_NOERR;
    }
    if (ncref_var_is_unpacked(var))
        return NCREF_FAIL(edit->err, NCREF_ECLASH,
                          "--attr %s: %s shows %s unpacked, so scan its files instead", edit->typed,
                          source->name, var->name);
    return edit_attrs(edit, var, name, attrs);
}

static int each_owner(struct edit *edit, const char *key, const struct ncref_join_source *sources,
                      size_t count, owner_visitor *visit)
{
    bool is_global = *key == ':' || !strchr(key, ':');
    for (const struct ncref_join_source *source = sources; source < sources + count; source++) {
        const struct ncref_dataset *dataset = source->dataset;
        if (is_global)
            NCREF_TRY(visit(edit, source, NULL, key + (*key == ':'), &dataset->groups[0]->attrs));
        for (size_t i = 0; !is_global && i < dataset->var_count; i++) {
            const char *name = name_after_var(key, dataset->vars[i]);
            if (name)
                NCREF_TRY(visit(edit, source, dataset->vars[i], name, &dataset->vars[i]->attrs));
        }
    }
    return NC_NOERR;
}

/* Why an edit had no effect, or null. */
static const char *why_idle(const struct edit *edit, bool has_sources)
{
    if (!edit->has_owner)
        return "no source that was read has that variable";
    if (has_sources && !*edit->value && edit->known_type == NC_NAT)
        return "no source that was read has that attribute";
    if (!has_sources && edit->is_withheld)
        return "an append sets that only in new sources, and there are none";
    return NULL;
}

int ncref_attr_option_check(const char *typed, struct ncref_error *err)
{
    const char *equals = strchr(typed, '=');
    if (!equals || equals == typed || equals[-1] == ':')
        return NCREF_FAIL(err, NCREF_EUSAGE, "--attr takes [VAR:]NAME=VALUE, not \"%s\"", typed);
    return NC_NOERR;
}

int ncref_attr_options_apply(const struct ncref_join_options *options,
                             const struct ncref_join_source *sources, size_t count,
                             const struct ncref_join_source *template, bool *has_changed,
                             struct ncref_error *err)
{
    for (size_t i = 0; i < options->attr_count; i++) {
        const char *typed = options->attrs[i];
        size_t size = strcspn(typed, "=");
        struct edit edit = {typed, .value = typed + size + 1, .template = template, .err = err};
        char *key = strndup(typed, size);
        int status =
            key ? each_owner(&edit, key, sources, count, note_type) : NCREF_FAIL_MEMORY(err);
        if (status == NC_NOERR)
            status = each_owner(&edit, key, sources, count, edit_owner);
        const char *reason = why_idle(&edit, count > 1 || !template);
        if (status == NC_NOERR && reason)
            ncref_observer_note(options->observer, "--attr %s: %s", key, reason);
        free(key);
        NCREF_TRY(status);
        *has_changed |= edit.has_changed;
    }
    return NC_NOERR;
}

static bool is_units_name(const char *name)
{
    return strcmp(name, "units") == 0;
}

/* The record's members are named VAR:NAME, as typed. False if memory ran out. */
static bool record_edit(struct ncref_item *record, const char *key)
{
    const char *colon = key ? strrchr(key, ':') : NULL;
    return !colon || !(is_units_name(colon + 1) || ncref_is_packing_name(colon + 1)) ||
           ncref_json_set(record, key, ncref_json_new_bool(true));
}

int ncref_attr_options_record(const struct ncref_join_options *options,
                              const struct ncref_join_inputs *inputs, struct ncref_dataset *result,
                              struct ncref_error *err)
{
    struct ncref_item *record = ncref_json_new_object();
    NCREF_TRY(ncref_dataset_keep_record(result, record, &result->join.edits, err));
    bool ok = true;
    const struct ncref_item *edit;
    for (size_t i = 0; i < inputs->count; i++)
        NCREF_JSON_EACH (edit, inputs->items[i].dataset->join.edits)
            ok &= record_edit(record, edit->name);
    for (size_t i = 0; i < options->attr_count; i++) {
        char *key = strndup(options->attrs[i], strcspn(options->attrs[i], "="));
        ok &= key && record_edit(record, key);
        free(key);
    }
    result->join.edits = record->first ? record : NULL;
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static bool has_edit(const struct ncref_var *var, bool (*is_wanted)(const char *name))
{
    const struct ncref_item *edit;
    NCREF_JSON_EACH (edit, var->group->dataset->join.edits) {
        const char *name = edit->name ? name_after_var(edit->name, var) : NULL;
        if (name && is_wanted(name))
            return true;
    }
    return false;
}

bool ncref_has_edited_units(const struct ncref_var *var)
{
    return has_edit(var, is_units_name);
}

bool ncref_has_edited_packing(const struct ncref_var *var)
{
    return has_edit(var, ncref_is_packing_name);
}

static void print_for_shell(const char *word, struct ncref_buf *text)
{
    bool is_plain = true;
    for (const char *c = word; *c; c++)
        is_plain &= isalnum((unsigned char)*c) || strchr("_-+.,:=/", *c);
    ncref_buf_puts(text, is_plain ? "" : "'");
    for (const char *c = word; *c; c++)
        ncref_buf_printf(text, *c == '\'' ? "'\\%c'" : "%c", *c);
    ncref_buf_puts(text, is_plain ? "" : "'");
}

void ncref_attr_option_print(const struct ncref_var *var, const char *name,
                             const struct ncref_attr *value, struct ncref_buf *text)
{
    struct ncref_buf word = {0};
    const struct ncref_group *group = var->group;
    /* A bare name would match in every group. */
    ncref_buf_printf(&word, "%s%s%s:%s=", group->parent ? group->path + 1 : "",
                     group->parent || group->groups.count > 0 ? "/" : "", var->name, name);
    size_t key_size = word.size;
    if (value) {
        /* Under its own name, text that CF wants as a number stays text only in quotes. */
        bool is_quoted = !ncref_type_is_number(value->type) && strcmp(name, value->name) == 0 &&
                         ncref_type_is_number(conventional_type(var, name));
        ncref_buf_puts(&word, is_quoted ? "\"" : "");
        ncref_attr_print(value, &word);
        ncref_buf_puts(&word, is_quoted ? "\"" : "");
    }
    for (size_t i = key_size; i < word.size; i++)
        if (iscntrl((unsigned char)word.data[i]) || i - key_size > MOST_PRINTED_BYTES)
            ncref_buf_truncate(&word, key_size);
    ncref_buf_puts(text, " --attr ");
    print_for_shell(word.failed ? "" : word.data, text);
    text->failed |= word.failed;
    ncref_buf_reset(&word);
}

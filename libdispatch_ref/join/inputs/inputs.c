#include "join/inputs/inputs.h"

#include "model/coordinates.h"
#include "model/names.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

static void *member_named(const struct ncref_map *members, const char *name, size_t size)
{
    const struct ncref_map_entry *entry = ncref_map_find(members, name, size);
    return entry ? entry->value : NULL;
}

/* CF names a variable by an absolute or a relative path, or else means the nearest above. */
static const struct ncref_var *var_named(const struct ncref_group *group, const char *name,
                                         size_t size)
{
    const char *end = name + size;
    const struct ncref_var *var = NULL;
    if (!memchr(name, '/', size)) {
        for (; group && !var; group = group->parent)
            var = member_named(&group->vars, name, size);
        return var;
    }
    while (*name == '/' && group->parent)
        group = group->parent;
    for (const char *slash; group && (slash = memchr(name, '/', (size_t)(end - name)));
         name = slash + 1) {
        if (strncmp(name, "../", 3) == 0)
            group = group->parent;
        else if (slash > name && strncmp(name, "./", 2) != 0)
            group = member_named(&group->groups, name, (size_t)(slash - name));
    }
    return group ? member_named(&group->vars, name, (size_t)(end - name)) : NULL;
}

/* CF's attributes that name other variables. */
static const struct naming {
    const char *attribute;
    bool names_bounds;
    int most_rank; /* above it a formula's term is data, as surface pressure is */
} namings[] = {{"bounds", true, NCREF_MAX_RANK},
               {"climatology", true, NCREF_MAX_RANK},
               {"coordinates", false, NCREF_MAX_RANK},
               {"grid_mapping", false, NCREF_MAX_RANK},
               {"cell_measures", false, 2},
               {"formula_terms", false, 2}};

/* Whether `var` has all dimensions of a coordinate. Not so a ragged array, or a finer swath. */
static bool spans(const struct ncref_var *var, const struct ncref_var *coordinate)
{
    int shared = 0;
    int rank = coordinate->rank - (coordinate->type == NC_CHAR && coordinate->rank > 0);
    for (int axis = 0; axis < rank; axis++)
        for (int own = 0; own < var->rank; own++)
            shared += var->dims[own] == coordinate->dims[axis];
    return shared >= rank;
}

static void mark_named(struct ncref_join_input *input, const struct ncref_var *var,
                       const struct naming *naming)
{
    const char *text = ncref_attrs_text(&var->attrs, naming->attribute);
    bool names_mapping = strcmp(naming->attribute, "grid_mapping") == 0;
    const char *colon = text ? strchr(text, ':') : NULL;
    while (text && *(text += strspn(text, BLANKS))) {
        size_t size = strcspn(text, BLANKS);
        /* In "crs: x y" the word before the colon is a variable too. Elsewhere it is a term. */
        bool has_colon = text[size - 1] == ':' && names_mapping;
        const struct ncref_var *found = var_named(var->group, text, size - has_colon);
        if (found && found != var && found->rank <= naming->most_rank) {
            struct ncref_input_var *named = &input->vars[found->index];
            named->is_auxiliary = true;
            named->bounded = naming->names_bounds ? var : named->bounded;
            if (strcmp(naming->attribute, "coordinates") == 0 && spans(var, found) &&
                (!named->described || named->described->rank < var->rank))
                named->described = var;
            named->is_grid_mapping |= names_mapping && (has_colon || !colon);
            if (names_mapping && (!colon || (has_colon && colon == strrchr(colon, ':'))))
                input->vars[var->index].grid_mapping = found;
        }
        text += size;
    }
}

static bool is_wrf_times(const struct ncref_var *var)
{
    return strcmp(var->name, "Times") == 0 &&
           (var->type == NC_CHAR ? var->rank == 2 : var->type == NC_STRING && var->rank == 1);
}

char *ncref_var_path(const struct ncref_var *var)
{
    return ncref_format("%s/%s", var->group->parent ? var->group->path : "", var->name);
}

uint64_t ncref_hash_text(const char *text)
{
    uint64_t hash = 0xCBF29CE484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001B3;
    return (hash ^ '/') * 0x100000001B3;
}

static int list_vars(struct ncref_join_input *input, const char *drop, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = input->dataset;
    struct ncref_map small = {0};
    int status = ncref_coordinates_find(dataset, &small, err);
    for (size_t i = 0; i < dataset->var_count; i++) {
        const struct ncref_var *var = dataset->vars[i];
        bool is_replaced = ncref_map_get(&var->group->vars, var->name) != var;
        input->vars[i] = (struct ncref_input_var){
            .input = input,
            .var = var,
            .path = ncref_var_path(var),
            .is_dropped = var->segment_count == 0 || is_replaced ||
                          ncref_names_list(drop, var->group->path, var->name),
            .is_auxiliary = ncref_var_is_coordinate(var) || is_wrf_times(var),
            .is_small_coordinate = ncref_coordinates_have(&small, var),
            .holds_dates = is_wrf_times(var),
            .axis = -1};
        if (!input->vars[i].path)
            status = NCREF_FAIL_MEMORY(err);
    }
    ncref_map_reset(&small, NULL);
    for (size_t i = 0; i < dataset->var_count; i++)
        for (size_t n = 0; n < NCREF_COUNT_OF(namings); n++)
            mark_named(input, dataset->vars[i], &namings[n]);
    return status;
}

int ncref_inputs_open(const struct ncref_join_source *sources, size_t count, const char *drop,
                      struct ncref_join_inputs *inputs, struct ncref_error *err)
{
    inputs->items = calloc(count, sizeof *inputs->items);
    if (!inputs->items)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++) {
        struct ncref_join_input *input = &inputs->items[inputs->count++];
        *input = (struct ncref_join_input){
            .name = sources[i].name,
            .dataset = sources[i].dataset,
            .vars = calloc(sources[i].dataset->var_count + 1, sizeof *input->vars),
            .position = i,
            .is_carried = inputs->nesting.carries && i + 1 == count,
            .rules = {.start = NCREF_NOWHERE}};
        if (!input->vars)
            return NCREF_FAIL_MEMORY(err);
        NCREF_TRY(ncref_reader_new(input->dataset, &input->reader, err));
        NCREF_TRY(list_vars(input, drop, err));
    }
    return NC_NOERR;
}

void ncref_inputs_reset(struct ncref_join_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        struct ncref_join_input *input = &inputs->items[i];
        for (size_t v = 0; input->vars && v < input->dataset->var_count; v++) {
            free(input->vars[v].path);
            free(input->vars[v].rules.priorities);
        }
        free(input->vars);
        ncref_reader_free(input->reader);
    }
    free(inputs->items);
    free(inputs->dim_name);
    ncref_map_reset(&inputs->labels, NULL);
}

int ncref_input_locate(const struct ncref_join_input *input, const struct ncref_ref *ref,
                       struct ncref_map *locations, const char **location, struct ncref_error *err)
{
    struct ncref_map_entry *entry = ncref_map_add(locations, ref->target, strlen(ref->target));
    if (!entry)
        return NCREF_FAIL_MEMORY(err);
    char *found = entry->value;
    if (!found)
        NCREF_TRY(ncref_target_location(input->dataset, ref, &found, err));
    *location = entry->value = found;
    return NC_NOERR;
}

const char *ncref_input_var_text(const struct ncref_input_var *from, const char *name)
{
    const char *text = ncref_attrs_text(&from->var->attrs, name);
    return text || !from->bounded ? text : ncref_attrs_text(&from->bounded->attrs, name);
}

const char *ncref_input_var_calendar(const struct ncref_input_var *from)
{
    const char *name = ncref_input_var_text(from, "calendar");
    bool is_explicit = ncref_attrs_find(&from->var->attrs, "month_lengths") ||
                       (from->bounded && ncref_attrs_find(&from->bounded->attrs, "month_lengths"));
    return is_explicit && (!name || !*name) ? "month_lengths" : name;
}

int ncref_input_var_packing(const struct ncref_input_var *from, struct ncref_packing *packing,
                            struct ncref_error *err)
{
    int status = ncref_packing_read(&from->var->attrs, from->var->type, packing, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s: %s", from->input->name, from->var->name);
    return status;
}

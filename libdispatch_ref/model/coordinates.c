#include "model/coordinates.h"

#include "model/calendar.h"

#include "base/grid.h"
#include "model/types.h"

#include <string.h>
#include <strings.h>

/* A year of hourly bounds, or a global axis in steps of a kilometre. */
#define MOST_BYTES (512 * NCREF_KIB)

static bool is_small(const struct ncref_var *var)
{
    return ncref_volume(var->rank, var->shape, ncref_type_size(var->type)) <= MOST_BYTES;
}

static bool add(struct ncref_map *coordinates, const struct ncref_var *var)
{
    return !is_small(var) ||
           ncref_map_add(coordinates, (const char *)&var->index, sizeof var->index) != NULL;
}

bool ncref_coordinates_have(const struct ncref_map *coordinates, const struct ncref_var *var)
{
    return ncref_map_find(coordinates, (const char *)&var->index, sizeof var->index) != NULL;
}

/* Adds the variables of at most `rank` dimensions that one of `var`'s attributes lists. */
static bool add_listed(struct ncref_map *coordinates, const struct ncref_var *var,
                       const char *attribute, int rank)
{
    const char *text = ncref_attrs_text(&var->attrs, attribute);
    for (size_t size; text && *text; text += size + (text[size] == ' ')) {
        size = strcspn(text, " ");
        const struct ncref_map_entry *entry = ncref_map_find(&var->group->vars, text, size);
        const struct ncref_var *listed = entry != NULL ? entry->value : NULL;
        if (listed != NULL && listed->rank <= rank && !add(coordinates, listed))
            return false;
    }
    return true;
}

static bool is_coordinate(const struct ncref_var *var)
{
    int rank = var->rank - (var->type == NC_CHAR && var->rank == 2);
    return rank == 0 || (rank == 1 && (strcmp(var->name, var->dims[0]->name) == 0 ||
                                       strcmp(var->name, "Times") == 0));
}

int ncref_coordinates_find(const struct ncref_dataset *dataset, struct ncref_map *coordinates,
                           struct ncref_error *err)
{
    for (size_t i = 0; i < dataset->var_count; i++) {
        const struct ncref_var *var = dataset->vars[i];
        if ((is_coordinate(var) && !add(coordinates, var)) ||
            !add_listed(coordinates, var, "coordinates", 1) ||
            !add_listed(coordinates, var, "bounds", 2) ||
            !add_listed(coordinates, var, "climatology", 2))
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

static bool has_text(const struct ncref_var *var, const char *name, const char *text)
{
    const char *found = ncref_attrs_text(&var->attrs, name);
    return found && strcmp(found, text) == 0;
}

bool ncref_dim_is_time(const struct ncref_dim *dim)
{
    if (strcasecmp(dim->name, "time") == 0)
        return true;
    const struct ncref_var *var = ncref_map_get(&dim->group->vars, dim->name);
    if (!var || var->rank != 1 || var->dims[0] != dim)
        return false;
    const char *units = ncref_attrs_text(&var->attrs, "units");
    return ncref_units_are_time(units) || has_text(var, "axis", "T") ||
           has_text(var, "standard_name", "time");
}

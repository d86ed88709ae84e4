/* CDO cannot open a file with a coordinate of strings, so text is stored as characters, which
 * xarray and netCDF4-python turn back into strings by their `_Encoding`. */
#include "join/variables/labels.h"

#include "base/grid.h"
#include "model/build.h"
#include "model/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Widths are multiples of this, so that most ensembles have the same one. */
#define WIDTH_STEP 32

const char *ncref_find_word(const char *text, const char *name)
{
    size_t size = strlen(name);
    for (const char *at = text; at && (at = strstr(at, name)); at++)
        if ((at == text || isspace((unsigned char)at[-1])) &&
            (!at[size] || isspace((unsigned char)at[size])))
            return at;
    return NULL;
}

int ncref_var_name_coordinate(struct ncref_var *var, const char *name, struct ncref_error *err)
{
    const char *old = ncref_attrs_text(&var->attrs, "coordinates");
    if (ncref_find_word(old, name))
        return NC_NOERR;
    char *text = ncref_format("%s%s%s", old ? old : "", old && *old ? " " : "", name);
    int status = text
                     ? ncref_attrs_put(&var->attrs, "coordinates", NC_CHAR, strlen(text), text, err)
                     : NCREF_FAIL_MEMORY(err);
    free(text);
    return status;
}

/* True if the label is exactly how the number prints. */
static bool read_number(const char *label, int32_t *number)
{
    char printed[16];
    *number = (int32_t)strtol(label, NULL, 10);
    snprintf(printed, sizeof printed, "%" PRId32, *number);
    return strcmp(printed, label) == 0;
}

static struct ncref_name name_with(const char *name, const char *suffix,
                                   const struct ncref_map *taken)
{
    struct ncref_name made;
    snprintf(made.text, sizeof made.text, "%.200s%s", name, suffix);
    made = ncref_name_legal(made.text);
    return ncref_name_unused(&made, taken);
}

static int define_text(const struct ncref_map *labels, const char *name, struct ncref_dim *dim,
                       struct ncref_dataset *result, struct ncref_error *err)
{
    size_t width = 1;
    for (size_t i = 0; i < labels->count; i++)
        width = ncref_max(width, labels->entries[i].key_size);
    width = ncref_ceil_div(width, WIDTH_STEP) * WIDTH_STEP;
    struct ncref_dim *dims[2] = {dim};
    struct ncref_var *var;
    NCREF_TRY(ncref_dataset_add_dim(result, dim->group,
                                    name_with(dim->name, "_strlen", &dim->group->dims).text, width,
                                    false, &dims[1], err));
    NCREF_TRY(ncref_dataset_add_var(result, dim->group, name, NC_CHAR, 2, dims, &var, err));
    NCREF_TRY(ncref_attrs_put(&var->attrs, "_Encoding", NC_CHAR, strlen("utf-8"), "utf-8", err));
    char *text = calloc(labels->count + 1, width);
    if (!text)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < labels->count; i++)
        memcpy(text + i * width, labels->entries[i].key, labels->entries[i].key_size);
    int status = ncref_var_put_values(result, var, text, err);
    free(text);
    return status;
}

/* CDO shows the members as levels. It skips a variable that has a scalar level of its own, unless
 * that variable names labels of text too. */
static bool has_scalar_level(const struct ncref_dataset *result)
{
    for (size_t i = 0; i < result->var_count; i++) {
        const struct ncref_var *var = result->vars[i];
        const char *axis = ncref_attrs_text(&var->attrs, "axis");
        if (var->rank == 0 &&
            (ncref_attrs_find(&var->attrs, "positive") || (axis && strcmp(axis, "Z") == 0)))
            return true;
    }
    return false;
}

static int define_named_text(const struct ncref_map *labels, const char *name,
                             const struct ncref_catalog *catalog, struct ncref_dataset *result,
                             struct ncref_error *err)
{
    for (size_t i = 0; i < catalog->vars.count; i++) {
        const struct ncref_joined_var *joined = catalog->vars.entries[i].value;
        if (joined->axis >= 0 && !joined->inputs[0]->is_auxiliary && !strchr(name, ' '))
            NCREF_TRY(ncref_var_name_coordinate(result->vars[i], name, err));
    }
    return define_text(labels, name, catalog->dim, result, err);
}

int ncref_labels_define(const struct ncref_map *labels, const struct ncref_catalog *catalog,
                        struct ncref_dataset *result, struct ncref_error *err)
{
    struct ncref_dim *dim = catalog->dim;
    int32_t *numbers = calloc(labels->count, sizeof *numbers);
    if (!numbers)
        return NCREF_FAIL_MEMORY(err);
    bool are_numbers = true;
    for (size_t i = 0; i < labels->count; i++)
        are_numbers &= read_number(labels->entries[i].key, &numbers[i]);
    struct ncref_var *var;
    int status = are_numbers ? ncref_dataset_add_var(result, dim->group, dim->name, NC_INT, 1, &dim,
                                                     &var, err)
                             : define_named_text(labels, dim->name, catalog, result, err);
    if (status == NC_NOERR && are_numbers)
        status = ncref_var_put_values(result, var, numbers, err);
    free(numbers);
    if (status != NC_NOERR || !are_numbers || !has_scalar_level(result))
        return status;
    return define_named_text(labels, name_with(dim->name, "_label", &dim->group->vars).text,
                             catalog, result, err);
}

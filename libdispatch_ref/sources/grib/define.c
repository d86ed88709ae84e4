#include "sources/grib/define.h"

#include "model/grib_ids.h"
#include "model/names.h"

#include <stdio.h>
#include <string.h>

int ncref_grib_put_texts(struct ncref_attrs *attrs, const char *const *pairs,
                         struct ncref_error *err)
{
    for (; pairs[0]; pairs += 2)
        if (pairs[1] && *pairs[1])
            NCREF_TRY(ncref_attrs_put(attrs, pairs[0], NC_CHAR, strlen(pairs[1]), pairs[1], err));
    return NC_NOERR;
}

int ncref_grib_obtain(struct ncref_dataset *dataset, struct ncref_grib_coordinate wanted,
                      struct ncref_var **var, struct ncref_error *err)
{
    struct ncref_group *root = dataset->groups[0];
    struct ncref_name stem;
    (void)snprintf(stem.text, sizeof stem.text, "%.*s", (int)strcspn(wanted.id, " "), wanted.id);
    struct ncref_name name = stem = ncref_name_legal(stem.text);
    for (uint64_t number = 2;
         (*var = ncref_map_get(&root->vars, name.text)) || ncref_map_get(&root->dims, name.text);
         name = ncref_name_numbered(stem.text, number++)) {
        const char *id = *var ? ncref_attrs_text(&(*var)->attrs, NCREF_GRIB_ID) : NULL;
        if (id && strcmp(id, wanted.id) == 0)
            return NC_NOERR;
    }
    struct ncref_dim *own = NULL;
    if (wanted.rank == 1 && !wanted.dims)
        NCREF_TRY(ncref_dataset_add_dim(dataset, root, name.text, wanted.length, false, &own, err));
    NCREF_TRY(ncref_dataset_add_var(dataset, root, name.text, wanted.type, wanted.rank,
                                    own ? &own : wanted.dims, var, err));
    /* The run, the step and the member are alone of their kind, and differ from file to file. */
    bool is_shared = !strchr(wanted.id, ' ');
    return is_shared ? NC_NOERR
                     : NCREF_GRIB_PUT_TEXTS(&(*var)->attrs, err, NCREF_GRIB_ID, wanted.id);
}

int ncref_grib_obtain_dim(struct ncref_dataset *dataset, const char *name, uint64_t length,
                          struct ncref_dim **dim, struct ncref_error *err)
{
    struct ncref_group *root = dataset->groups[0];
    struct ncref_name tried = ncref_name_legal(name);
    for (uint64_t number = 2;; tried = ncref_name_numbered(name, number++)) {
        if (ncref_map_get(&root->vars, tried.text))
            continue;
        if (!(*dim = ncref_map_get(&root->dims, tried.text)))
            return ncref_dataset_add_dim(dataset, root, tried.text, length, false, dim, err);
        if ((*dim)->length == length)
            return NC_NOERR;
    }
}

int ncref_grib_add_array(struct ncref_var *var, int grid_rank, struct ncref_item *codec,
                         struct ncref_chunk_index **index, struct ncref_error *err)
{
    uint64_t chunk[NCREF_MAX_RANK];
    for (int axis = 0; axis < var->rank; axis++)
        chunk[axis] = axis < var->rank - grid_rank ? 1 : var->shape[axis];
    struct ncref_item *codecs = ncref_json_pushed(ncref_json_new_array(), codec);
    struct ncref_layout_spec spec = {var->rank, var->shape, chunk, ncref_dtype_of(var->type, false),
                                     .codecs = codecs};
    struct ncref_layout *layout = NULL;
    int status = codecs ? ncref_layout_new(&spec, &layout, err) : NCREF_FAIL_MEMORY(err);
    ncref_json_free(codecs);
    NCREF_TRY(status);
    return ncref_var_add_array(var->group->dataset, var, layout, NULL, index, err);
}

struct ncref_item *ncref_grib_message_codec(const char *var, nc_type type)
{
    struct ncref_item *codec = ncref_json_pair("id", ncref_json_new_string("grib"));
    codec = ncref_json_with(codec, "var", ncref_json_new_string(var));
    return ncref_json_with(codec, "dtype",
                           ncref_json_new_string(type == NC_FLOAT ? "float32" : "float64"));
}

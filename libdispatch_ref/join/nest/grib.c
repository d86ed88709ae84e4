/* An archive of GRIB files. Each file's variables were named without a view of the others, so they
 * first get the names that they would have in one file (model/grib_ids.h). */
#include "join/nest/nest.h"

#include "base/crc32c.h"
#include "io/slice.h"
#include "model/grib_ids.h"
#include "model/names.h"

#include <stdlib.h>
#include <string.h>

static const char *id_of(const struct ncref_var *var)
{
    return var->group->parent ? NULL : ncref_attrs_text(&var->attrs, NCREF_GRIB_ID);
}

static struct ncref_slice word_of(const char *id, int number)
{
    struct ncref_slice rest = ncref_slice_of(id);
    while (number-- > 0)
        (void)ncref_slice_take(&rest, ' ');
    return ncref_slice_take(&rest, ' ');
}

static bool is_joined(const char *along, struct ncref_slice name)
{
    for (struct ncref_slice rest = ncref_slice_of(along); rest.size > 0;)
        if (ncref_slices_are_same(ncref_slice_take(&rest, '\n'), name))
            return true;
    return false;
}

/* In a join along levels, other levels do not make another variable. */
static int forget_levels(struct ncref_var *var, const char *along, struct ncref_error *err)
{
    const char *id = id_of(var);
    int number = is_joined(along, word_of(id, 0))                          ? 1
                 : is_joined(along, word_of(id, NCREF_GRIB_ID_LEVEL_TYPE)) ? NCREF_GRIB_ID_LEVELS
                                                                           : 0;
    struct ncref_slice levels = word_of(id, number);
    if (number == 0 || levels.size == 0)
        return NC_NOERR;
    char *text = ncref_format("%.*s-%s", (int)(levels.start - id), id, levels.start + levels.size);
    int status = text ? ncref_var_put_text(var, NCREF_GRIB_ID, text, err) : NCREF_FAIL_MEMORY(err);
    free(text);
    return status;
}

/* Whether `key` has only ever had this value. */
static bool stays(struct ncref_map *seen, const char *key, const char *value, bool *has_failed)
{
    struct ncref_map_entry *entry = ncref_map_add(seen, key, strlen(key));
    *has_failed |= !entry;
    if (entry && !entry->value)
        entry->value = (char *)value;
    return !entry || strcmp(entry->value, value) == 0;
}

/* Fills `ids` with keys only, and tells whether names and ids go together in all the sources. */
static int list_ids(const struct ncref_join_source *sources, size_t count, const char *along,
                    struct ncref_map *ids, bool *agree, struct ncref_error *err)
{
    struct ncref_map names = {0};
    bool has_failed = false;
    for (size_t i = 0; i < count; i++) {
        for (size_t v = 0; v < sources[i].dataset->var_count && !has_failed; v++) {
            struct ncref_var *var = sources[i].dataset->vars[v];
            has_failed = id_of(var) && forget_levels(var, along, err) != NC_NOERR;
            if (!id_of(var) || has_failed)
                continue;
            *agree &= stays(ids, id_of(var), var->name, &has_failed);
            *agree &= stays(&names, var->name, id_of(var), &has_failed);
        }
    }
    for (size_t i = 0; i < ids->count; i++)
        ids->entries[i].value = NULL;
    ncref_map_reset(&names, NULL);
    return has_failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

/* Maps the old names of a variable, and of those that are named after it, to new ones. */
static int list_renames(const struct ncref_var *var, const char *name, struct ncref_map *renames,
                        struct ncref_error *err)
{
    const char *const olds[] = {var->name, ncref_attrs_text(&var->attrs, "bounds"),
                                ncref_attrs_text(&var->attrs, "ancillary_variables")};
    static const char *const endings[] = {"", NCREF_GRIB_BOUNDS, NCREF_GRIB_START};
    for (size_t i = 0; i < NCREF_COUNT_OF(olds); i++) {
        struct ncref_map_entry *entry =
            olds[i] ? ncref_map_add(renames, olds[i], strlen(olds[i])) : NULL;
        if (entry && !entry->value)
            entry->value = ncref_format("%s%s", name, endings[i]);
        if (olds[i] && !(entry && entry->value))
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

static int rename_words(struct ncref_var *var, const char *attribute,
                        const struct ncref_map *renames, struct ncref_error *err)
{
    struct ncref_buf text = {0};
    struct ncref_slice rest = ncref_slice_of(ncref_attrs_text(&var->attrs, attribute));
    while (rest.size > 0) {
        struct ncref_slice word = ncref_slice_take(&rest, ' ');
        const struct ncref_map_entry *entry = ncref_map_find(renames, word.start, word.size);
        word = entry ? ncref_slice_of(entry->value) : word;
        ncref_buf_printf(&text, "%.*s%s", NCREF_SLICE_ARGS(word), rest.size > 0 ? " " : "");
    }
    int status = text.failed ? NCREF_FAIL_MEMORY(err)
                 : text.data ? ncref_var_put_text(var, attribute, text.data, err)
                             : NC_NOERR;
    ncref_buf_reset(&text);
    return status;
}

/* All at once, since two may swap their names. Variables and dimensions start with theirs. */
static int rename_members(struct ncref_map *members, const struct ncref_map *renames,
                          struct ncref_error *err)
{
    struct ncref_map old = *members;
    *members = (struct ncref_map){0};
    int status = NC_NOERR;
    for (size_t i = 0; i < old.count && status == NC_NOERR; i++) {
        char **name = old.entries[i].value;
        const char *wanted = ncref_map_get(renames, *name);
        char *copy = strdup(wanted ? wanted : *name);
        if (!copy)
            status = NCREF_FAIL_MEMORY(err);
        else if (ncref_map_get(members, copy))
            status =
                NCREF_FAIL(err, NCREF_ECLASH,
                           "the name %s is needed twice: join the files of each grid apart", copy);
        else
            status = ncref_map_put(members, copy, name, err);
        free(status == NC_NOERR ? *name : copy);
        *name = status == NC_NOERR ? copy : *name;
    }
    ncref_map_reset(&old, NULL);
    return status;
}

static int rename_all(struct ncref_dataset *dataset, const struct ncref_map *ids,
                      struct ncref_error *err)
{
    static const char *const references[] = {"coordinates", "bounds", "grid_mapping",
                                             "ancillary_variables"};
    struct ncref_map renames = {0};
    int status = NC_NOERR;
    for (size_t v = 0; v < dataset->var_count && status == NC_NOERR; v++)
        if (id_of(dataset->vars[v]))
            status = list_renames(dataset->vars[v], ncref_map_get(ids, id_of(dataset->vars[v])),
                                  &renames, err);
    for (size_t v = 0; v < dataset->var_count; v++)
        for (size_t i = 0; i < NCREF_COUNT_OF(references) && status == NC_NOERR; i++)
            status = rename_words(dataset->vars[v], references[i], &renames, err);
    if (status == NC_NOERR)
        status = rename_members(&dataset->groups[0]->vars, &renames, err);
    if (status == NC_NOERR)
        status = rename_members(&dataset->groups[0]->dims, &renames, err);
    ncref_map_reset(&renames, free);
    return status;
}

static int agree_on_names(const struct ncref_join_source *sources, size_t count, const char *along,
                          struct ncref_error *err)
{
    struct ncref_map ids = {0};
    struct ncref_map taken = {0};
    bool agree = true;
    int status = list_ids(sources, count, along, &ids, &agree, err);
    if (status == NC_NOERR && !agree)
        status = ncref_grib_ids_name(&ids, &taken, err);
    for (size_t i = 0; i < count && status == NC_NOERR && !agree; i++)
        status = rename_all(sources[i].dataset, &ids, err);
    ncref_map_reset(&ids, free);
    ncref_map_reset(&taken, NULL);
    return status;
}

static int add_to_checksum(void *checksum, uint64_t chunk, const struct ncref_ref *ref,
                           struct ncref_error *err)
{
    (void)chunk, (void)err;
    if (ref->kind == NCREF_REF_INLINE)
        *(uint32_t *)checksum = ncref_crc32c(*(uint32_t *)checksum, ref->bytes, ref->length);
    return NC_NOERR;
}

/* A scan has inlined these coordinates, so their bytes tell without a reader. */
static int check_differs(const struct ncref_join_source *sources, size_t count, const char *name,
                         bool *differs, struct ncref_error *err)
{
    int64_t first = -1;
    for (size_t i = 0; i < count && !*differs; i++) {
        const struct ncref_var *var = ncref_map_get(&sources[i].dataset->groups[0]->vars, name);
        uint32_t checksum = 0;
        if (!var || !var->segments->index)
            continue;
        NCREF_TRY(ncref_index_each_ref(var->segments->index, add_to_checksum, &checksum, err));
        first = first < 0 ? checksum : first;
        *differs = checksum != first;
    }
    return NC_NOERR;
}

int ncref_grib_archive_prepare(const struct ncref_join_source *sources, size_t count,
                               struct ncref_join_options *options, struct ncref_buf *along,
                               struct ncref_error *err)
{
    static const char *const axes[] = {"time", "number", "step"};
    if (options->along) { /* without the empty values of an append (ncref/scan/verb.c) */
        size_t size = strlen(options->along);
        while (size > 0 && options->along[size - 1] == '\n')
            size--;
        if (options->along[size] != '\0') {
            ncref_buf_append(along, options->along, size);
            options->along = size > 0 ? along->data : NULL;
        }
    }
    if (along->failed)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        if (!ncref_dataset_is_grib(sources[i].dataset))
            return NC_NOERR;
    NCREF_TRY(agree_on_names(sources, count, options->along, err));
    options->allow_gaps = true; /* an analysis has no accumulations, and later steps are longer */
    for (size_t i = 0; !options->along && i < NCREF_COUNT_OF(axes); i++) {
        bool differs = false;
        NCREF_TRY(check_differs(sources, count, axes[i], &differs, err));
        if (differs)
            ncref_buf_printf(along, "%s%s", along->size > 0 ? "\n" : "", axes[i]);
    }
    options->along = along->size > 0 ? along->data : options->along;
    return along->failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

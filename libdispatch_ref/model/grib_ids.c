#include "model/grib_ids.h"

#include "base/buf.h"
#include "model/names.h"

#include <stdlib.h>
#include <string.h>

const struct ncref_item *ncref_grib_codec_of(const struct ncref_var *var)
{
    const struct ncref_layout *layout = var->segment_count > 0 ? var->segments->layout : NULL;
    const struct ncref_item *codec = layout ? ncref_json_at(layout->codecs, 0) : NULL;
    const char *name = ncref_json_member_text(codec, "id");
    bool is_grib = name && (strcmp(name, "grib") == 0 || strcmp(name, "grib_field") == 0);
    return is_grib && ncref_attrs_text(&var->attrs, NCREF_GRIB_ID) ? codec : NULL;
}

bool ncref_dataset_is_grib(const struct ncref_dataset *dataset)
{
    for (size_t i = 0; i < dataset->var_count; i++)
        if (ncref_grib_codec_of(dataset->vars[i]))
            return true;
    return false;
}

/* What follows some first words of an id. */
struct fork {
    const char *word;
    bool has_others;
};

static bool add_forks(struct ncref_map *forks, const char *id)
{
    for (const char *at = strchr(id, ' '); at; at = strchr(at + 1, ' ')) {
        struct fork *fork = ncref_map_obtain(forks, id, (size_t)(at - id), sizeof *fork);
        if (!fork)
            return false;
        size_t size = strcspn(at + 1, " ");
        fork->word = fork->word ? fork->word : at + 1;
        fork->has_others |=
            strcspn(fork->word, " ") != size || memcmp(fork->word, at + 1, size) != 0;
    }
    return true;
}

static int name_one(struct ncref_map_entry *entry, const struct ncref_map *forks,
                    struct ncref_map *taken, struct ncref_error *err)
{
    const char *id = entry->key;
    struct ncref_buf wanted = {0};
    ncref_buf_append(&wanted, id, strcspn(id, " "));
    for (const char *at = strchr(id, ' '); at; at = strchr(at + 1, ' ')) {
        const struct fork *fork = ncref_map_find(forks, id, (size_t)(at - id))->value;
        size_t size = strcspn(at + 1, " #");
        if (fork->has_others && size > 0 && !(size == 1 && at[1] == '-'))
            ncref_buf_printf(&wanted, "_%.*s", (int)size, at + 1);
    }
    struct ncref_name name = ncref_name_legal(wanted.data ? wanted.data : "");
    int status = wanted.failed ? NCREF_FAIL_MEMORY(err) : ncref_name_claim(&name, taken, err);
    ncref_buf_reset(&wanted);
    NCREF_TRY(status);
    return (entry->value = strdup(name.text)) ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* Downwards, so that the longest of several axes gets the name without a number. */
static int by_id(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)b, *(const char *const *)a);
}

int ncref_grib_ids_name(struct ncref_map *ids, struct ncref_map *taken, struct ncref_error *err)
{
    struct ncref_map forks = {0};
    const char **order = calloc(ids->count + 1, sizeof *order);
    int status = order ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; status == NC_NOERR && i < ids->count; i++)
        if (!add_forks(&forks, order[i] = ids->entries[i].key))
            status = NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        qsort(order, ids->count, sizeof *order, by_id);
    for (size_t i = 0; status == NC_NOERR && i < ids->count; i++)
        status = name_one(ncref_map_find(ids, order[i], strlen(order[i])), &forks, taken, err);
    ncref_map_reset(&forks, free);
    free(order);
    return status;
}

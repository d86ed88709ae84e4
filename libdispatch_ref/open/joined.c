/* A join is written as a JSON set in memory and opened from that text. So it shows exactly what the
 * set of a scan would, and the same whether or not the text came from the disk cache. */
#include "open/joined.h"

#include "base/log.h"
#include "io/location.h"
#include "join/append/append.h"
#include "model/grib_ids.h"
#include "open/many.h"
#include "open/open.h"
#include "open/revision.h"
#include "sources/kerchunk/parse.h"
#include "sources/scan/scan.h"

#include <stdlib.h>
#include <string.h>

/* Sources on their way to one data set. */
struct joining {
    const struct ncref_locations *sources;
    const struct ncref_join_options *options;
    const char *location;
    struct ncref_scan_cache cache;
    struct ncref_cache_entry entry; /* for the set */
    struct ncref_dataset **datasets;
    struct ncref_buf notes; /* of the scans; in the cache, they and a NUL come before the set */
    const char *own_drop;   /* without what a verb adds, which checks that itself */
};

static bool changes_one_source(const struct ncref_join_options *join)
{
    return join->along != NULL || join->attr_count > 0 || join->overlap != NCREF_OVERLAP_REFUSE;
}

int ncref_join_opened(const struct ncref_locations *sources, struct ncref_dataset **datasets,
                      const struct ncref_join_options *join, struct ncref_append *append,
                      const char *location, struct ncref_dataset **joined, struct ncref_error *err)
{
    size_t count = sources->count;
    if (count == 1 && datasets[0]->is_scanned && append == NULL && !changes_one_source(join) &&
        !(join->drop && ncref_dataset_is_grib(datasets[0]))) {
        *joined = datasets[0];
        datasets[0] = NULL;
        return NC_NOERR;
    }
    struct ncref_join_source *named = calloc(count + 1, sizeof *named);
    int status = named != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; status == NC_NOERR && i < count; i++) {
        named[i].name = strdup(ncref_location_shown(sources->items[i]).text);
        named[i].dataset = datasets[i];
        status = named[i].name != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    }
    if (status == NC_NOERR && append != NULL)
        status = ncref_append_join(append, named, count, joined, err);
    else if (status == NC_NOERR)
        status = ncref_join(named, count, join, location, joined, err);
    for (size_t i = 0; named != NULL && i < count; i++)
        free((char *)named[i].name);
    free(named);
    return status;
}

/* A scan has left the variable out already. A set comes whole, and the join leaves it out. For
 * GRIB files, only the join knows the names. */
static bool drops_from(const struct ncref_dataset *dataset, const char *word)
{
    if (dataset->is_scanned && ncref_dataset_is_grib(dataset))
        return true;
    for (size_t i = 0; !dataset->is_scanned && i < dataset->var_count; i++)
        if (ncref_names_list(word, dataset->vars[i]->group->path, dataset->vars[i]->name))
            return true;
    return ncref_scan_has_dropped(dataset, ncref_slice_of(word));
}

int ncref_check_drop(struct ncref_dataset *const *datasets, size_t count, const char *list,
                     struct ncref_error *err)
{
    while (list != NULL && *(list += strspn(list, ", ")) != '\0') {
        char *word = strndup(list, strcspn(list, ","));
        if (word == NULL)
            return NCREF_FAIL_MEMORY(err);
        bool is_found = false;
        for (size_t i = 0; i < count && !is_found; i++)
            is_found = drops_from(datasets[i], word);
        if (!is_found)
            ncref_log(NCREF_LOG_ERROR, "--drop: no source that was read has a variable \"%s\"",
                      word);
        list += strlen(word);
        free(word);
    }
    return NC_NOERR;
}

static int open_set(const struct joining *joining, const void *text, size_t size,
                    struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_json json;
    struct ncref_store *store = NULL;
    ncref_json_init_text(&json, text, size, err);
    int status =
        ncref_json_set_parse(joining->options->settings, &json, joining->location, true, &store);
    ncref_json_reset(&json);
    if (status == NC_NOERR)
        status = store ? ncref_dataset_import(store, dataset, err)
                       : NCREF_FAIL(err, NCREF_EBROKEN, "the join gave no set");
    ncref_store_release(store);
    if (status == NC_NOERR)
        (*dataset)->form = "joined sources";
    return status;
}

static bool open_cached_set(struct joining *joining, struct ncref_dataset **dataset)
{
    struct ncref_block kept = {0};
    struct ncref_error unused;
    const uint8_t *end = ncref_scan_cache_get(&joining->cache, &joining->entry, &kept)
                             ? memchr(kept.data, '\0', kept.size)
                             : NULL;
    size_t skipped = end ? (size_t)(end + 1 - kept.data) : 0;
    bool is_open =
        end && open_set(joining, end + 1, kept.size - skipped, dataset, &unused) == NC_NOERR;
    if (is_open && !ncref_scan_cache_is_current(&joining->cache, *dataset)) {
        ncref_dataset_free(*dataset);
        *dataset = NULL;
        is_open = false;
    }
    if (is_open && joining->notes.size == 0)
        ncref_buf_puts(&joining->notes, (const char *)kept.data);
    ncref_block_reset(&kept);
    return is_open;
}

static int make_set(const struct joining *joining, struct ncref_dataset **dataset,
                    struct ncref_error *err)
{
    struct ncref_dataset *joined = NULL;
    NCREF_TRY(ncref_join_opened(joining->sources, joining->datasets, joining->options, NULL,
                                joining->location, &joined, err));
    if (joined->is_scanned) {
        *dataset = joined;
        return NC_NOERR;
    }
    struct ncref_buf text = {0};
    ncref_buf_printf(&text, "%s%c", joining->notes.data ? joining->notes.data : "", '\0');
    size_t skipped = text.size;
    int status = ncref_set_print(joined, &text, err);
    if (status == NC_NOERR && ncref_scan_cache_covers(&joining->cache, joining->datasets))
        ncref_scan_cache_put(&joining->cache, &joining->entry, joined, &text);
    ncref_dataset_free(joined);
    if (status == NC_NOERR)
        status = open_set(joining, text.data + skipped, text.size - skipped, dataset, err);
    ncref_buf_reset(&text);
    for (size_t i = 0; status == NC_NOERR && i < joining->sources->count; i++) {
        const struct ncref_buf *dropped = &joining->datasets[i]->dropped;
        ncref_buf_puts(&(*dataset)->dropped, dropped->data ? dropped->data : "");
    }
    return status;
}

static int scan_and_join(struct joining *joining, const struct ncref_open_options *options,
                         struct ncref_dataset **dataset, struct ncref_error *err)
{
    /* A cached set lacks what the join has to tell an observer. */
    const struct ncref_observer *observer = joining->options->observer;
    if (observer == NULL && open_cached_set(joining, dataset))
        return NC_NOERR;
    struct ncref_scan_options scan = {.drop = joining->options->drop};
    struct ncref_open_options scanning = *options;
    scanning.scan = &scan;
    scanning.plain = NULL;
    scanning.skips_consolidated = true;
    NCREF_TRY(ncref_open_many_cached(&joining->cache, &scanning, observer, joining->datasets,
                                     &joining->notes, err));
    if (observer != NULL) {
        NCREF_TRY(
            ncref_check_drop(joining->datasets, joining->sources->count, joining->own_drop, err));
        return make_set(joining, dataset, err);
    }

    (void)ncref_scan_cache_claim(&joining->cache, &joining->entry, true);
    int status = open_cached_set(joining, dataset) ? NC_NOERR : make_set(joining, dataset, err);
    ncref_scan_cache_release(&joining->cache, &joining->entry);
    return status;
}

static int join_sources(const struct ncref_locations *sources,
                        const struct ncref_join_options *join,
                        const struct ncref_open_options *options, const char *location,
                        struct ncref_dataset **dataset, struct ncref_error *err)
{
    /* What a verb leaves out may be a variable that no scan can take. */
    struct ncref_join_options chosen = *join;
    if (chosen.drop == NULL && options->scan != NULL)
        chosen.drop = options->scan->drop;
    struct joining joining = {sources, &chosen, location, .own_drop = join->drop,
                              .datasets = calloc(sources->count, sizeof(struct ncref_dataset *))};
    if (joining.datasets == NULL)
        return NCREF_FAIL_MEMORY(err);
    int status = ncref_scan_cache_open(&joining.cache, sources, &chosen, &joining.entry, err);
    if (status == NC_NOERR)
        status = scan_and_join(&joining, options, dataset, err);
    if (status == NC_NOERR && join->observer == NULL)
        ncref_log_notes(NULL, &joining.notes);
    ncref_buf_reset(&joining.notes);
    ncref_scan_cache_close(&joining.cache);
    for (size_t i = 0; i < sources->count; i++)
        ncref_dataset_free(joining.datasets[i]);
    free(joining.datasets);
    return status;
}

int ncref_open_joined(const struct ncref_locations *sources, const struct ncref_join_options *join,
                      const struct ncref_open_options *options, const char *location,
                      struct ncref_dataset **dataset, struct ncref_error *err)
{
    *dataset = NULL;
    if (sources->count == 1 && join->drop == NULL && !changes_one_source(join))
        NCREF_TRY(ncref_open_location(sources->items[0], sources->items[0], options, dataset, err));
    return *dataset ? NC_NOERR : join_sources(sources, join, options, location, dataset, err);
}

/* Whether a name has matched only itself. A listing leaves out a slash at its end. */
static bool means_itself(const char *location, const struct ncref_locations *matches)
{
    size_t size = strlen(matches->items[0]);
    return matches->count == 1 && strncmp(location, matches->items[0], size) == 0 &&
           location[size + strspn(location + size, "/")] == '\0';
}

/* The scan and the join advise options, and a pattern has no place for them. */
static int explain_failure(const char *location, struct ncref_error *err)
{
    struct ncref_error cause = *err;
    if (strstr(cause.text, " --") != NULL)
        ncref_error_set(err, cause.code,
                        "%s; give the pattern and the option to ncref link or ncref scan, and open "
                        "what that writes",
                        cause.text);
    else if (cause.code == NC_ENOTNC && strchr(cause.text, ';') == NULL)
        ncref_error_set(err, cause.code, "%s; use a pattern that does not match it", cause.text);
    ncref_error_prefix(err, "%s", ncref_location_shown(location).text);
    return err->code = cause.code == NCREF_EMISSING ? NCREF_EFETCH : cause.code;
}

int ncref_open_pattern(const char *name, const struct ncref_open_options *options,
                       const struct ncref_observer *observer, struct ncref_dataset **dataset,
                       struct ncref_error *err)
{
    *dataset = NULL;
    if (strpbrk(name, NCREF_WILDCARDS) == NULL || ncref_revision_fragment(name))
        return NC_NOERR;
    char *location = NULL;
    NCREF_TRY(ncref_location_from_user(name, &location, err));
    struct ncref_locations matches = {0};
    int status = ncref_locations_add_pattern(&matches, name, options->settings, err);
    if (status == NC_NOERR && !means_itself(location, &matches)) {
        struct ncref_join_options join = {.settings = options->settings, .observer = observer};
        status = join_sources(&matches, &join, options, location, dataset, err);
        if (status != NC_NOERR)
            status = explain_failure(location, err);
    } else if (status == NCREF_EDENIED) { /* an object of that very name needs no listing */
        struct ncref_error unused;
        (void)ncref_open_location(location, name, options, dataset, &unused);
        status = *dataset ? NC_NOERR : status;
    }
    ncref_locations_reset(&matches);
    free(location);
    return status;
}

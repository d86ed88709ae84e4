#include "sources/dmrpp/granules.h"

#include "io/location.h"
#include "io/remap.h"
#include "io/url.h"
#include "model/fingerprint.h"
#include "sources/dmrpp/contents.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_GRANULES 64
/* The start of a granule that its fingerprint covers, besides what was read and samples of the
 * data. */
#define HEADER_BYTES (32 * NCREF_KIB)

/* A variable as its reads see it. */
struct ncref_checked_var {
    struct ncref_var var;
    struct ncref_segment segment;
};

struct ncref_granules {
    struct ncref_dataset *dataset;
    const struct ncref_scan_options *options; /* during the import */
    const char *href;                         /* during the import */
    char *own_name;                           /* what NASA's placeholder stands for */
    bool is_lazy;
    struct ncref_map by_target;
    struct ncref_granule *usual; /* the one that `href` names, once it is known */
    struct ncref_expectation
        *expectations; /* by the variables' indexes; zeroed for those without one */
    size_t expectation_count, expectation_capacity;
};

static void free_granule(void *pointer)
{
    struct ncref_granule *granule = pointer;
    if (!granule)
        return;
    ncref_input_reset(&granule->input);
    ncref_contents_free(granule->contents);
    free(granule->location);
    free(granule);
}

static void reset_expectation(struct ncref_expectation *expectation)
{
    free(expectation->path);
    free(expectation->chunks);
    free(expectation->checked);
}

static void free_granules(void *pointer)
{
    struct ncref_granules *granules = pointer;
    for (size_t i = 0; i < granules->expectation_count; i++)
        reset_expectation(&granules->expectations[i]);
    free(granules->expectations);
    ncref_map_reset(&granules->by_target, free_granule);
    free(granules->own_name);
    free(granules);
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The document's own name without its suffix, or else the name that it gives its granule. */
static char *own_name_of(const char *location, const char *given)
{
    struct ncref_url url = ncref_url_split(location);
    struct ncref_buf path = {0};
    if (ncref_url_is_web(&url))
        ncref_url_unescape(url.path, &path);
    else
        ncref_buf_append(&path, url.path.start, url.path.size);
    const char *name = last_part(path.data ? path.data : "");
    const char *dot = strrchr(name, '.');
    char *own = dot && ncref_is_named_as_dmrpp(location) ? strndup(name, (size_t)(dot - name))
                                                         : strdup(last_part(given ? given : ""));
    ncref_buf_reset(&path);
    return own;
}

int ncref_granules_new(struct ncref_scan *scan, const char *href, const char *name,
                       struct ncref_granules **granules, struct ncref_error *err)
{
    if (!(*granules = calloc(1, sizeof **granules)))
        return NCREF_FAIL_MEMORY(err);
    **granules = (struct ncref_granules){scan->dataset, scan->options, href,
                                         .is_lazy = scan->options->is_lazy,
                                         .own_name = own_name_of(scan->dataset->location, name)};
    NCREF_TRY(ncref_dataset_keep(scan->dataset, *granules, free_granules, err));
    return (*granules)->own_name ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* Whether a path leads somewhere as it stands: by a rule of REMAP, or from a local document. */
static bool leads_somewhere(const struct ncref_dataset *dataset, const char *path)
{
    struct ncref_error unused;
    struct ncref_remap remap = {0};
    const char *rest = NULL;
    bool is_found = ncref_remap_parse(dataset->settings->remap, &remap, &unused) == NC_NOERR &&
                    ncref_remap_find(&remap, path, &rest);
    ncref_remap_reset(&remap);
    char *location = NULL;
    if (!is_found && ncref_location_is_local(dataset->location) &&
        ncref_location_from_target(dataset->settings, dataset->location, path, &location,
                                   &unused) == NC_NOERR)
        is_found = access(location, F_OK) == 0;
    free(location);
    return is_found;
}

/* A bare path starts at the root of some server's data, which nobody else knows. So the file of
 * that name beside the document is meant. */
static char *target_of(const struct ncref_granules *granules, const char *href)
{
    if (!href || !*href || strcmp(href, "OPeNDAP_DMRpp_DATA_ACCESS_URL") == 0)
        return strdup(granules->own_name);
    if (strcmp(href, "OPeNDAP_DMRpp_SC_DATA_ACCESS_URL") == 0 ||
        strcmp(href, "OPeNDAP_DMRpp_MISSING_DATA_ACCESS_URL") == 0)
        return ncref_format("%s_mvs.h5", granules->own_name);
    bool is_url = ncref_url_split(href).scheme != NCREF_SCHEME_NONE;
    return strdup(is_url || leads_somewhere(granules->dataset, href) ? href : last_part(href));
}

int ncref_granules_find(struct ncref_granules *granules, const char *href,
                        struct ncref_granule **granule, struct ncref_error *err)
{
    if (!href && (*granule = granules->usual))
        return NC_NOERR;
    char *target = target_of(granules, href ? href : granules->href);
    struct ncref_map_entry *entry =
        target ? ncref_map_add(&granules->by_target, target, strlen(target)) : NULL;
    free(target);
    if (!entry || (!entry->value && !(entry->value = calloc(1, sizeof **granule))))
        return NCREF_FAIL_MEMORY(err);
    if (granules->by_target.count > MOST_GRANULES)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the document names more than %d files",
                          MOST_GRANULES);
    *granule = entry->value;
    (*granule)->target = entry->key;
    (*granule)->owner = granules;
    if (!href)
        granules->usual = *granule;
    return NC_NOERR;
}

/* The caller frees the location, once it has reset the input. */
static int open_input(const struct ncref_granule *granule, uint64_t head_bytes,
                      struct ncref_input *input, char **location, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = granule->owner->dataset;
    struct ncref_ref ref = {.kind = NCREF_REF_OBJECT, .target = granule->target};
    if (!*location)
        NCREF_TRY(ncref_target_location(dataset, &ref, location, err));
    return ncref_input_open(input, *location, dataset->settings, head_bytes, err);
}

static int open_for_import(struct ncref_granule *granule, struct ncref_error *err)
{
    const _Atomic bool *is_short = granule->owner->options->has_short_heads;
    if (granule->input.location)
        return NC_NOERR;
    int status = open_input(granule, is_short && *is_short ? NCREF_SHORT_HEAD_BYTES : 0,
                            &granule->input, &granule->location, err);
    if (status != NC_NOERR)
        ncref_input_reset(&granule->input);
    return status;
}

int ncref_granule_read(struct ncref_granule *granule, struct ncref_range range,
                       struct ncref_block *bytes, struct ncref_error *err)
{
    NCREF_TRY(open_for_import(granule, err));
    NCREF_TRY(ncref_input_require(&granule->input, range.offset, range.length, err));
    return ncref_input_copy(&granule->input, &(struct ncref_ranges){&range, 1, 1}, bytes, err);
}

int ncref_granules_add_expectation(struct ncref_granules *granules,
                                   struct ncref_expectation expectation, struct ncref_error *err)
{
    size_t index = expectation.var->index;
    if (!expectation.path || !expectation.chunks ||
        !NCREF_RESERVE(granules->expectations, granules->expectation_capacity, index + 1)) {
        reset_expectation(&expectation);
        return NCREF_FAIL_MEMORY(err);
    }
    while (granules->expectation_count <= index)
        granules->expectations[granules->expectation_count++] = (struct ncref_expectation){0};
    granules->expectations[index] = expectation;
    return NC_NOERR;
}

static int blame(const struct ncref_var *var, int status, struct ncref_error *err)
{
    if (status != NC_NOERR)
        ncref_error_prefix(err, "variable %s", var->segments->index->name);
    return status;
}

/* The fingerprint is taken of a data set that has only this granule's arrays. */
static int take_fingerprint(struct ncref_granules *granules, struct ncref_granule *granule,
                            struct ncref_error *err)
{
    struct ncref_input *input = &granule->input;
    struct ncref_dataset *part = NULL;
    NCREF_TRY(ncref_dataset_new(&part, err));
    int status =
        ncref_ranges_add(&input->seen, 0, ncref_min(input->identity.size, HEADER_BYTES), err);
    for (size_t i = 0; status == NC_NOERR && i < granules->expectation_count; i++)
        if (granules->expectations[i].granule == granule)
            status =
                ncref_dataset_add_index(part, granules->expectations[i].var->segments->index, err);
    if (status == NC_NOERR)
        status = ncref_scan_fingerprint(part, input, &(struct ncref_scan_options){0}, err);
    if (status == NC_NOERR)
        status =
            ncref_dataset_put_fingerprint(granules->dataset, granule->target,
                                          ncref_map_get(&part->fingerprints, input->location), err);
    ncref_dataset_free(part);
    return status;
}

static int check_granule(struct ncref_granules *granules, struct ncref_granule *granule,
                         struct ncref_error *err)
{
    struct ncref_contents *contents = NULL;
    NCREF_TRY(open_for_import(granule, err));
    NCREF_TRY(
        ncref_contents_read(&granule->input, false, granules->options->helpers, &contents, err));
    granule->contents = contents;
    if (granules->options->has_short_heads && ncref_input_outgrew_head(&granule->input))
        *granules->options->has_short_heads = false;
    for (size_t i = 0; i < granules->expectation_count; i++) {
        const struct ncref_expectation *expectation = &granules->expectations[i];
        if (expectation->granule != granule)
            continue;
        struct ncref_var *var = expectation->var;
        const union ncref_value *absent = NULL;
        NCREF_TRY(blame(var, ncref_contents_check(contents, expectation, &absent, err), err));
        if (absent)
            NCREF_TRY(ncref_segment_set_absent(var->segments, var->type, absent, err));
    }
    return take_fingerprint(granules, granule, err);
}

int ncref_granules_check_now(struct ncref_granules *granules, struct ncref_error *err)
{
    for (size_t i = 0; i < granules->by_target.count; i++) {
        struct ncref_granule *granule = granules->by_target.entries[i].value;
        NCREF_TRY(check_granule(granules, granule, err));
        ncref_input_reset(&granule->input);
        ncref_contents_free(atomic_exchange(&granule->contents, NULL));
    }
    return NC_NOERR;
}

/* Threads that come at once each read the contents, so that a fork never finds a lock held. */
static int share_contents(struct ncref_granule *granule, struct ncref_error *err)
{
    struct ncref_input input = {0};
    struct ncref_contents *contents = NULL;
    struct ncref_contents *none = NULL;
    char *location = NULL;
    int status = open_input(granule, 0, &input, &location, err);
    if (status == NC_NOERR)
        status = ncref_contents_read(&input, granule->owner->is_lazy, NULL, &contents, err);
    if (status == NC_NOERR && !atomic_compare_exchange_strong(&granule->contents, &none, contents))
        ncref_contents_free(contents);
    ncref_input_reset(&input);
    free(location);
    return status;
}

static int check(struct ncref_expectation *expectation, struct ncref_error *err)
{
    struct ncref_granule *granule = expectation->granule;
    const union ncref_value *absent = NULL;
    if (!granule->contents)
        NCREF_TRY(share_contents(granule, err));
    NCREF_TRY(ncref_contents_check(granule->contents, expectation, &absent, err));
    struct ncref_checked_var *checked = malloc(sizeof *checked);
    if (!checked)
        return NCREF_FAIL_MEMORY(err);
    *checked = (struct ncref_checked_var){*expectation->var, *expectation->var->segments};
    checked->var.segments = &checked->segment;
    checked->var.load = NULL;
    if (absent)
        checked->segment.absent = *absent;
    struct ncref_checked_var *none = NULL;
    if (!atomic_compare_exchange_strong(&expectation->checked, &none, checked))
        free(checked);
    return NC_NOERR;
}

static struct ncref_granules *granules_of(const struct ncref_dataset *dataset)
{
    const struct ncref_kept *kept = dataset->kept;
    while (kept->release != free_granules)
        kept++;
    return kept->object;
}

static const struct ncref_identity *loaded_version(const struct ncref_dataset *dataset,
                                                   const char *target)
{
    struct ncref_granule *granule = ncref_map_get(&granules_of(dataset)->by_target, target);
    return granule ? ncref_contents_version(granule->contents) : NULL;
}

static int load(const struct ncref_var **var, struct ncref_error *err)
{
    struct ncref_expectation *expectation =
        &granules_of((*var)->group->dataset)->expectations[(*var)->index];
    if (!expectation->checked)
        NCREF_TRY(blame(*var, check(expectation, err), err));
    *var = &expectation->checked->var;
    return NC_NOERR;
}

void ncref_granules_check_later(struct ncref_granules *granules)
{
    granules->dataset->loaded_version = loaded_version;
    for (size_t i = 0; i < granules->expectation_count; i++)
        if (granules->expectations[i].var)
            granules->expectations[i].var->load = load;
    for (size_t i = 0; i < granules->by_target.count; i++)
        ncref_input_reset(&((struct ncref_granule *)granules->by_target.entries[i].value)->input);
}

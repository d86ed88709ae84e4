#include "copy/target/overlap.h"

#include "io/location.h"
#include "io/url.h"
#include "refs/zarr/form.h"

#include <stdlib.h>
#include <string.h>

/* A local path without links, as far as it exists. */
static char *resolved(const char *path)
{
    char *real = realpath(path, NULL);
    const char *slash = strrchr(path, '/');
    if (real || !slash || slash == path)
        return real ? real : strdup(path);
    char *parent = strndup(path, (size_t)(slash - path));
    char *real_parent = parent ? resolved(parent) : NULL;
    real = real_parent ? ncref_format("%s%s", real_parent, slash) : NULL;
    free(parent);
    free(real_parent);
    return real;
}

/* The ways to write a location as a path that ends in a slash. A bucket has many URLs, so one that
 * could name it is taken to: its name is then the first part of the host, or of the path. */
struct spellings {
    char *paths[2];
};

static bool spell(const char *location, struct spellings *spellings)
{
    struct ncref_url url = ncref_url_split(location);
    struct ncref_buf path = {0};
    if (ncref_location_is_local(location)) {
        char *real = resolved(location);
        ncref_buf_puts(&path, real ? real : "");
        path.failed |= !real;
        free(real);
    } else if (ncref_url_is_web(&url)) {
        ncref_url_unescape(url.path, &path);
    } else {
        ncref_buf_append(&path, url.path.start, url.path.size);
    }
    ncref_buf_puts(&path, path.size > 0 && path.data[path.size - 1] == '/' ? "" : "/");
    if (path.failed) {
        ncref_buf_reset(&path);
        return false;
    }
    const char *service = memmem(url.host.start, url.host.size, ".s3", strlen(".s3"));
    if (!service)
        service = memmem(url.host.start, url.host.size, ".storage.", strlen(".storage."));
    size_t bucket_size =
        service && ncref_url_is_web(&url) ? (size_t)(service - url.host.start) : url.host.size;
    spellings->paths[0] =
        ncref_location_is_local(location)
            ? strdup(path.data)
            : ncref_format("/%.*s%s", (int)bucket_size, url.host.start, path.data);
    if (ncref_url_is_web(&url))
        spellings->paths[1] = path.data;
    else
        ncref_buf_reset(&path);
    return spellings->paths[0] != NULL;
}

static bool starts_with_any(const char *path, const struct spellings *folder)
{
    for (size_t i = 0; path && i < NCREF_COUNT_OF(folder->paths); i++)
        if (folder->paths[i] && strncmp(path, folder->paths[i], strlen(folder->paths[i])) == 0)
            return true;
    return false;
}

static int is_inside(const char *location, const char *folder, bool *result,
                     struct ncref_error *err)
{
    enum ncref_scheme scheme = ncref_url_split(location).scheme;
    enum ncref_scheme other = ncref_url_split(folder).scheme;
    *result = false;
    if (ncref_location_is_local(location) != ncref_location_is_local(folder) ||
        (scheme == NCREF_SCHEME_S3 && other == NCREF_SCHEME_GS) ||
        (scheme == NCREF_SCHEME_GS && other == NCREF_SCHEME_S3))
        return NC_NOERR;
    struct spellings inner = {0};
    struct spellings outer = {0};
    bool ok = spell(location, &inner) && spell(folder, &outer);
    for (size_t i = 0; i < NCREF_COUNT_OF(inner.paths); i++)
        *result |= starts_with_any(inner.paths[i], &outer);
    for (size_t i = 0; i < NCREF_COUNT_OF(inner.paths); i++) {
        free(inner.paths[i]);
        free(outer.paths[i]);
    }
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* A path may enter the folder and leave it again by a link, which goes when the folder does. */
static int leads_through(const char *location, const char *folder, bool *result,
                         struct ncref_error *err)
{
    NCREF_TRY(is_inside(location, folder, result, err));
    if (!ncref_location_is_local(location))
        return NC_NOERR;
    char *real = resolved(location);
    char *path = strdup(location);
    int status = real && path ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    bool has_links = status == NC_NOERR && strcmp(real, path) != 0;
    for (char *slash;
         has_links && status == NC_NOERR && !*result && (slash = strrchr(path, '/')) != path;) {
        *slash = '\0';
        status = is_inside(path, folder, result, err);
    }
    free(real);
    free(path);
    return status;
}

static int check_outside(const char *location, const char *target, struct ncref_error *err)
{
    bool is_in_target = false;
    NCREF_TRY(leads_through(location, target, &is_in_target, err));
    if (is_in_target)
        return NCREF_FAIL(err, NC_EPERM, "%s: the source reads from it (%s); choose another target",
                          ncref_location_shown(target).text, ncref_location_shown(location).text);
    return NC_NOERR;
}

int ncref_overlap_check_source(const struct ncref_store *source, const char *target,
                               struct ncref_error *err)
{
    NCREF_TRY(check_outside(source->location, target, err));
    bool is_in_source = false;
    NCREF_TRY(is_inside(target, source->location, &is_in_source, err));
    if (is_in_source)
        return NCREF_FAIL(err, NC_EPERM, "%s lies inside the source; choose another target",
                          ncref_location_shown(target).text);
    return NC_NOERR;
}

struct check {
    const struct ncref_store *source;
    const char *target;
    struct ncref_buf last; /* references to one file come in runs */
};

static int visit_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    (void)chunk;
    struct check *check = context;
    if (ref->kind == NCREF_REF_ABSENT || ref->kind == NCREF_REF_INLINE ||
        (check->last.size > 0 && strcmp(check->last.data, ref->target) == 0))
        return NC_NOERR;
    ncref_buf_truncate(&check->last, 0);
    ncref_buf_puts(&check->last, ref->target);
    char *location = NULL;
    NCREF_TRY(ncref_ref_location(check->source, ref, &location, err));
    int status = check_outside(location, check->target, err);
    free(location);
    return status;
}

/* A local Zarr store reads from elsewhere only through links, but any of its files may be one. */
int ncref_overlap_check_data(const struct ncref_store *source, const char *target,
                             struct ncref_error *err)
{
    bool is_zarr = ncref_store_is_zarr(source);
    if (is_zarr && !(ncref_location_is_local(source->location) && ncref_location_is_local(target)))
        return NC_NOERR;
    struct check check = {.source = source, .target = target};
    int status = NC_NOERR;
    for (size_t i = 0; i < source->nodes.count && status == NC_NOERR; i++) {
        const struct ncref_node *node = ncref_store_node_at(source, i);
        if (node->array && !(is_zarr && node->array->unreadable))
            status = source->form->each_ref(source, node, visit_ref, &check, err);
    }
    ncref_buf_reset(&check.last);
    return status;
}

/* Whether writing the destination would touch what the source reads. */
#include "write/checks/checks.h"

#include "io/location.h"
#include "io/url.h"
#include "model/batch.h"

#include <stdlib.h>

/* A location as a path that ends in a slash; null without memory. A bucket has many URLs, so one
 * that could name it is taken to: its name is the first part of the host, or if `is_path_style` of
 * the path. */
static char *as_path(const char *location, bool is_path_style)
{
    struct ncref_url url = ncref_url_split(location);
    struct ncref_buf path = {0};
    if (ncref_location_is_local(location)) {
        char *real = ncref_path_resolved(location);
        ncref_buf_puts(&path, real ? real : "");
        path.failed |= !real;
        free(real);
    } else if (ncref_url_is_web(&url)) {
        const char *service = memmem(url.host.start, url.host.size, ".s3", strlen(".s3"));
        if (!service)
            service = memmem(url.host.start, url.host.size, ".storage.", strlen(".storage."));
        size_t bucket_size = service ? (size_t)(service - url.host.start) : url.host.size;
        if (!is_path_style)
            ncref_buf_printf(&path, "/%.*s", (int)bucket_size, url.host.start);
        ncref_url_unescape(url.path, &path);
    } else {
        ncref_buf_printf(&path, "/%.*s%.*s", NCREF_SLICE_ARGS(url.host),
                         NCREF_SLICE_ARGS(url.path));
    }
    ncref_buf_puts(&path, path.size > 0 && path.data[path.size - 1] == '/' ? "" : "/");
    if (path.failed)
        ncref_buf_reset(&path);
    return path.data;
}

/* Sets *result if it is. At most one of the two is on the web, since a destination is not. */
static int is_inside(const char *location, const char *folder, bool *result,
                     struct ncref_error *err)
{
    enum ncref_scheme scheme = ncref_url_split(location).scheme;
    enum ncref_scheme other = ncref_url_split(folder).scheme;
    bool is_local = ncref_location_is_local(location);
    if (is_local != ncref_location_is_local(folder) ||
        (scheme == NCREF_SCHEME_S3 && other == NCREF_SCHEME_GS) ||
        (scheme == NCREF_SCHEME_GS && other == NCREF_SCHEME_S3))
        return NC_NOERR;
    bool ok = true;
    for (int is_path_style = 0; ok && is_path_style <= !is_local; is_path_style++) {
        char *inner = as_path(location, is_path_style);
        char *outer = as_path(folder, is_path_style);
        ok = inner && outer;
        *result |= ok && strncmp(inner, outer, strlen(outer)) == 0;
        free(inner);
        free(outer);
    }
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static int refuse(const char *location, const char *destination, struct ncref_error *err)
{
    return NCREF_FAIL(err, NC_EPERM,
                      "%s: the source reads from it (%s); choose another destination",
                      ncref_location_shown(destination).text, ncref_location_shown(location).text);
}

/* A path may enter the destination and leave it again by a link, which goes when that does. */
int ncref_overlap_check_outside(const char *location, const char *destination,
                                struct ncref_error *err)
{
    bool is_in = false;
    NCREF_TRY(is_inside(location, destination, &is_in, err));
    char *real =
        ncref_location_is_local(location) ? ncref_path_resolved(location) : strdup(location);
    char *path = strdup(location);
    int status = real && path ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    bool has_links = status == NC_NOERR && strcmp(real, path) != 0;
    for (char *slash;
         has_links && status == NC_NOERR && !is_in && (slash = strrchr(path, '/')) != path;) {
        *slash = '\0';
        status = is_inside(path, destination, &is_in, err);
    }
    free(real);
    free(path);
    return is_in ? refuse(location, destination, err) : status;
}

int ncref_overlap_check_source(const struct ncref_dataset *source, const char *destination,
                               struct ncref_error *err)
{
    NCREF_TRY(ncref_overlap_check_outside(source->location, destination, err));
    bool is_in_source = false;
    NCREF_TRY(is_inside(destination, source->location, &is_in_source, err));
    if (is_in_source)
        return NCREF_FAIL(err, NC_EPERM, "%s lies inside the source; choose another destination",
                          ncref_location_shown(destination).text);
    return NC_NOERR;
}

struct check {
    const struct ncref_dataset *source;
    const char *destination;
    const char *token;
    struct ncref_buf last;    /* references to one file come in runs */
    struct ncref_map folders; /* those that are to be asked for the token */
};

/* Adds the location and each folder above it, with its query, which may be a signature. */
static int add_folders(struct check *check, const char *location, bool is_folder,
                       struct ncref_error *err)
{
    struct ncref_url url = ncref_url_split(location);
    struct ncref_slice path =
        ncref_location_is_local(location) ? ncref_slice_of(location) : url.path;
    size_t known = SIZE_MAX;
    for (size_t size = path.size + 1; size-- > 0 && check->folders.count != known;) {
        const char *end = path.start + size;
        if (size == path.size ? !is_folder : *end != '/' || end == location)
            continue;
        known = check->folders.count;
        char *folder =
            ncref_format("%.*s%s", (int)(end - location), location, path.start + path.size);
        bool ok = folder && ncref_map_add(&check->folders, folder, strlen(folder));
        free(folder);
        if (!ok)
            return NCREF_FAIL_MEMORY(err);
    }
    return NC_NOERR;
}

/* Folders that are not the destination answer with all kinds of errors and pages. */
static int ask_folders(const struct check *check, size_t first, struct ncref_error *err)
{
    const struct ncref_map_entry *folders = check->folders.entries + first;
    const struct ncref_request request = {
        .span = NCREF_SPAN_WHOLE, .length = strlen(check->token), .flags = NCREF_MAY_BE_ABSENT};
    size_t count = ncref_min(check->folders.count - first, NCREF_PROBES_AT_ONCE);
    struct ncref_key_batch batch = {0};
    struct ncref_error ignored;
    int status = NC_NOERR;
    for (size_t i = 0; i < count && status == NC_NOERR; i++)
        status = ncref_key_batch_add(&batch, folders[i].key, check->token, &request, err);
    if (status == NC_NOERR)
        (void)ncref_io_run(check->source->settings, batch.requests, count, &ignored);
    for (size_t i = 0; i < count && status == NC_NOERR; i++) {
        const struct ncref_request *reply = &batch.requests[i];
        if (reply->outcome == NCREF_GOT_BYTES && reply->body.size == request.length &&
            memcmp(reply->body.data, check->token, request.length) == 0)
            status = refuse(folders[i].key, check->destination, err);
    }
    ncref_key_batch_reset(&batch);
    return status;
}

/* A store that holds any other file is not replaced anyway. */
static bool is_named_like_chunk(const char *location)
{
    struct ncref_slice path = ncref_url_split(location).path;
    char *name = strndup(path.start, path.size);
    bool is_like = !name || ncref_key_is_like_chunk(ncref_key_leaf(name));
    free(name);
    return is_like;
}

static int visit_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                     struct ncref_error *err)
{
    (void)chunk;
    struct check *check = context;
    if (ref->kind == NCREF_REF_INLINE ||
        (check->last.size > 0 && strcmp(check->last.data, ref->target) == 0))
        return NC_NOERR;
    ncref_buf_truncate(&check->last, 0);
    ncref_buf_puts(&check->last, ref->target);
    char *location = NULL;
    NCREF_TRY(ncref_target_location(check->source, ref, &location, err));
    int status = ncref_overlap_check_outside(location, check->destination, err);
    if (status == NC_NOERR && !ref->is_key && is_named_like_chunk(location))
        status = add_folders(check, location, false, err);
    free(location);
    return status;
}

/* The destination may be one of a store's own groups or arrays. */
static int add_array_folder(struct check *check, const char *name, struct ncref_error *err)
{
    char *folder = NULL;
    NCREF_TRY(ncref_location_join(check->source->location, name, &folder, err));
    int status = add_folders(check, folder, true, err);
    free(folder);
    return status;
}

/* A local Zarr store reads from elsewhere only through links, but any of its files may be one. */
static int check_all(struct check *check, struct ncref_error *err)
{
    const struct ncref_dataset *source = check->source;
    bool may_have_links =
        ncref_location_is_local(source->location) && ncref_location_is_local(check->destination);
    if (source->holds_chunks)
        NCREF_TRY(add_folders(check, source->location, true, err));
    for (size_t i = 0; i < source->index_count; i++) {
        const struct ncref_chunk_index *index = source->indexes[i];
        if (!source->holds_chunks || (may_have_links && !index->layout->unreadable))
            NCREF_TRY(ncref_each_ref_in(source, index, NULL, visit_ref, check, err));
        if (source->holds_chunks && *index->name)
            NCREF_TRY(add_array_folder(check, index->name, err));
    }
    for (size_t first = 0; first < check->folders.count; first += NCREF_PROBES_AT_ONCE)
        NCREF_TRY(ask_folders(check, first, err));
    return NC_NOERR;
}

int ncref_overlap_check_data(const struct ncref_dataset *source, const char *destination,
                             const char *token, struct ncref_error *err)
{
    struct check check = {.source = source, .destination = destination, .token = token};
    int status = check_all(&check, err);
    ncref_buf_reset(&check.last);
    ncref_map_reset(&check.folders, NULL);
    return status;
}

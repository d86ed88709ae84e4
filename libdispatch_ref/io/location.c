/* From what users type and sets write to locations. */
#include "io/location.h"

#include "io/remap.h"
#include "io/transfer.h"
#include "io/url.h"
#include "io/user.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int take_text(struct ncref_buf *buf, char **location, struct ncref_error *err)
{
    if (buf->failed) {
        ncref_buf_reset(buf);
        return NCREF_FAIL_MEMORY(err);
    }
    *location = buf->data;
    return NC_NOERR;
}

static bool is_local(const struct ncref_url *url)
{
    return url->scheme == NCREF_SCHEME_NONE || url->scheme == NCREF_SCHEME_FILE;
}

size_t ncref_location_size_before_query(const char *location)
{
    struct ncref_slice query = ncref_url_split(location).query;
    return query.size > 0 ? (size_t)(query.start - location) - 1 : strlen(location);
}

bool ncref_location_is_local(const char *location)
{
    return location[0] == '/';
}

bool ncref_has_constraint(const char *location)
{
    struct ncref_url url = ncref_url_split(location);
    if (!ncref_url_is_web(&url) || url.query.size == 0)
        return false;
    bool is_dap4 = ncref_query_find(url.query, "dap4.ce", NULL);
    struct ncref_slice first = ncref_slice_take(&url.query, '&');
    return is_dap4 || !memchr(first.start, '=', first.size);
}

bool ncref_is_named_as_dmrpp(const char *location)
{
    static const char suffix[] = ".dmrpp";
    size_t size = ncref_location_size_before_query(location);
    return size >= strlen(suffix) &&
           ncref_slice_starts_with(ncref_slice_of(location + size - strlen(suffix)), suffix);
}

char *ncref_path_resolved(const char *path)
{
    char *real = realpath(path, NULL);
    const char *slash = strrchr(path, '/');
    if (real || !slash || slash == path)
        return real ? real : strdup(path);
    char *parent = strndup(path, (size_t)(slash - path));
    char *real_parent = parent ? ncref_path_resolved(parent) : NULL;
    real = real_parent ? ncref_format("%s%s", real_parent, slash) : NULL;
    free(parent);
    free(real_parent);
    return real;
}

static const char *local_path(const struct ncref_url *url)
{
    bool names_host =
        url->scheme == NCREF_SCHEME_FILE && ncref_slice_starts_with(url->path, "localhost/");
    return url->path.start + (names_host ? strlen("localhost") : 0);
}

/* fsspec writes file URLs without escapes, and everything else with them. A relative path starts
 * at `folder`, or at the working folder if that is null. */
static int from_path(const char *folder, const char *text, char **location, struct ncref_error *err)
{
    struct ncref_url url = ncref_url_split(text);
    const char *path = local_path(&url);

    struct ncref_buf out = {0};
    if (path[0] != '/') {
        char *working = folder ? strdup(folder) : getcwd(NULL, 0);
        out.failed = folder && !working;
        ncref_buf_printf(&out, "%s/", working ? working : "/proc/self/cwd");
        free(working);
    }
    if (url.scheme == NCREF_SCHEME_FILE && strchr(path, '%') && access(path, F_OK) != 0)
        ncref_url_unescape(ncref_slice_of(path), &out);
    else
        ncref_buf_puts(&out, path);
    return take_text(&out, location, err);
}

static int from_url(const char *text, char **location, struct ncref_error *err)
{
    struct ncref_url url = ncref_url_split(text);
    if (url.scheme == NCREF_SCHEME_OTHER)
        return NCREF_FAIL(err, NC_EURL,
                          "%s: ncref reads http, https, s3, gs, az, abfs and local files, not %.*s",
                          ncref_location_shown(text).text, NCREF_SLICE_ARGS(url.prefix));
    if (!ncref_url_has_valid_host(&url))
        return NCREF_FAIL(err, NC_EURL, "%s: the URL has no valid host or bucket name",
                          ncref_location_shown(text).text);
    *location = strndup(text, ncref_url_is_web(&url) ? strcspn(text, "#") : strlen(text));
    return *location ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* Outside http, '#' may belong to a name, so only netCDF's "#key=value" is a fragment there. */
static const char *find_fragment(const char *text)
{
    struct ncref_url url = ncref_url_split(text);
    if (url.scheme == NCREF_SCHEME_NONE)
        return NULL;
    if (ncref_url_is_web(&url))
        return strchr(text, '#');
    const char *mark = strrchr(text, '#');
    return mark && strchr(mark, '=') && !strchr(mark, '/') ? mark : NULL;
}

int ncref_location_from_user(const char *text, char **location, struct ncref_error *err)
{
    *location = NULL;
    if (text[0] == '\0')
        return NCREF_FAIL(err, NCREF_EMISSING, "the path is empty");
    ncref_env_refresh();
    const char *fragment = find_fragment(text);
    char *bare = strndup(text, fragment ? (size_t)(fragment - text) : strlen(text));
    if (!bare)
        return NCREF_FAIL_MEMORY(err);

    struct ncref_url url = ncref_url_split(bare);
    int status;
    if (is_local(&url))
        status = from_path(NULL, bare, location, err);
    else if (!ncref_typed_add(&url, fragment ? fragment + 1 : ""))
        status = NCREF_FAIL_MEMORY(err);
    else
        status = from_url(bare, location, err);
    char *real = status == NC_NOERR && is_local(&url) ? realpath(*location, NULL) : NULL;
    if (real) {
        free(*location);
        *location = real;
    }
    free(bare);
    return status;
}

static void append_key(const struct ncref_url *base, struct ncref_slice key, struct ncref_buf *out)
{
    ncref_buf_puts(out, "/");
    if (ncref_url_is_web(base))
        ncref_url_escape(key, NCREF_ESCAPE_PATH, out);
    else
        ncref_buf_append(out, key.start, key.size);
}

/* Appends a location up to the end of its path, without trailing slashes. */
static void append_folder(const struct ncref_url *url, struct ncref_buf *out)
{
    size_t size = url->path.size;
    while (size > 0 && url->path.start[size - 1] == '/')
        size--;
    ncref_buf_append(out, url->prefix.start, (size_t)(url->path.start - url->prefix.start) + size);
}

static void drop_last_part(struct ncref_buf *out, size_t root_size)
{
    const char *slash =
        out->failed ? NULL : memrchr(out->data + root_size, '/', out->size - root_size);
    if (slash)
        ncref_buf_truncate(out, (size_t)(slash - out->data));
}

static int from_relative(const char *set_location, const char *target, char **location,
                         struct ncref_error *err)
{
    struct ncref_url set = ncref_url_split(set_location);
    size_t root_size = (size_t)(set.path.start - set_location);
    struct ncref_buf out = {0};
    append_folder(&set, &out);
    drop_last_part(&out, root_size);
    for (struct ncref_slice rest = ncref_slice_of(target); rest.size > 0;) {
        struct ncref_slice part = ncref_slice_take(&rest, '/');
        /* On disk, ".." after a symbolic link is the kernel's to resolve. */
        if (ncref_slice_is(part, "..") && !is_local(&set))
            drop_last_part(&out, root_size);
        else if (!ncref_slice_is(part, "."))
            append_key(&set, part, &out);
    }
    if (out.size == root_size)
        ncref_buf_puts(&out, "/");
    /* Of all queries, only Azure's signatures hold for an object's neighbours. */
    if (ncref_query_find(set.query, "sig", NULL))
        ncref_buf_printf(&out, "?%.*s", NCREF_SLICE_ARGS(set.query));
    return take_text(&out, location, err);
}

/* A rule's prefix may end anywhere in the target, so any part that ends in ".." counts. */
static bool may_climb(const char *target)
{
    return strstr(target, "../") || strcasestr(target, "%2e") || strcasestr(target, "..%2f");
}

/* The user chose the new prefix, but the set chose the rest, which must stay below it. */
static int from_remapped(const char *working_folder, const char *set_location, const char *target,
                         const char *remapped, char **location, struct ncref_error *err)
{
    struct ncref_url url = ncref_url_split(remapped);
    if (!is_local(&url))
        return from_url(remapped, location, err);
    if (!ncref_location_is_local(set_location) && may_climb(target))
        return NCREF_FAIL(err, NCREF_EBARRED,
                          "%s: a set from a URL cannot leave the folder that REMAP names",
                          ncref_location_shown(target).text);
    return from_path(working_folder, remapped, location, err);
}

/* *remapped is null if no rule matches. */
static int apply_remap(const struct ncref_settings *settings, const char *target, char **remapped,
                       struct ncref_error *err)
{
    struct ncref_remap remap = {0};
    const struct ncref_remap_rule *rule = NULL;
    const char *rest = NULL;
    int status = ncref_remap_parse(settings->remap, &remap, err);
    if (status == NC_NOERR)
        rule = ncref_remap_find(&remap, target, &rest);
    else
        ncref_error_prefix(err, "REMAP");
    *remapped = rule ? ncref_format("%s%s", rule->new, rest) : NULL;
    if (rule && !*remapped)
        status = NCREF_FAIL_MEMORY(err);
    ncref_remap_reset(&remap);
    return status;
}

int ncref_location_check_remap(const struct ncref_settings *settings, struct ncref_error *err)
{
    char *remapped;
    NCREF_TRY(apply_remap(settings, "", &remapped, err));
    free(remapped);
    return NC_NOERR;
}

int ncref_location_from_target(const struct ncref_settings *settings, const char *set_location,
                               const char *target, char **location, struct ncref_error *err)
{
    *location = NULL;
    if (target[0] == '\0')
        return NCREF_FAIL(err, NCREF_EBROKEN, "a reference has an empty target");
    char *remapped;
    NCREF_TRY(apply_remap(settings, target, &remapped, err));
    if (remapped) {
        int status =
            from_remapped(settings->working_folder, set_location, target, remapped, location, err);
        free(remapped);
        return status;
    }

    struct ncref_url url = ncref_url_split(target);
    if (!is_local(&url))
        return from_url(target, location, err);
    if (local_path(&url)[0] != '/')
        return from_relative(set_location, url.path.start, location, err);
    if (!ncref_location_is_local(set_location))
        return NCREF_FAIL(err, NCREF_EBARRED,
                          "%s: a set from a URL cannot name a local file; make the set with scan's "
                          "--relative or --remap, or " NCREF_TRY_REMAP,
                          ncref_location_shown(target).text);
    return from_path(NULL, target, location, err);
}

int ncref_location_join(const char *folder, const char *key, char **location,
                        struct ncref_error *err)
{
    *location = NULL;
    for (struct ncref_slice rest = ncref_slice_of(key); rest.size > 0;)
        if (ncref_slice_is(ncref_slice_take(&rest, '/'), ".."))
            return NCREF_FAIL(err, NCREF_EBROKEN, "the key \"%s\" leads out of its store", key);
    struct ncref_url url = ncref_url_split(folder);
    struct ncref_buf out = {0};
    append_folder(&url, &out);
    append_key(&url, ncref_slice_of(key), &out);
    if (url.query.size > 0)
        ncref_buf_printf(&out, "?%.*s", NCREF_SLICE_ARGS(url.query));
    return take_text(&out, location, err);
}

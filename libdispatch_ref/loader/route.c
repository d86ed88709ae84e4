#include "loader/route.h"

#include "open/link/signature.h"
#include "open/revision.h"

#include <ctype.h>
#include <netcdf.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* These ask for the host's own Zarr. */
static const char *const zarr_modes[] = {"zarr", "nczarr", "xarray", "noxarray", NULL};

/* Whether the `size` bytes at `word` are one of `words`, which ends with a null. */
static bool is_one_of(const char *word, size_t size, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == size && strncasecmp(word, *words, size) == 0)
            return true;
    return false;
}

/* The host takes "#mode=a,b", "#protocol=a" and a bare "#a" alike. */
static bool fragment_has(const char *url, const char *const *words)
{
    for (const char *at = strchr(url, '#'); at && *at;) {
        size_t size = strcspn(++at, "&=,");
        if (is_one_of(at, size, words))
            return true;
        at += size;
    }
    return false;
}

/* The length of a URL's scheme, or 0 for a path. */
static size_t scheme_size(const char *name)
{
    size_t size = 0;
    while (isalnum((unsigned char)name[size]))
        size++;
    return strncmp(name + size, "://", 3) == 0 || strncasecmp(name, "file:/", 6) == 0 ? size : 0;
}

/* netCDF-C 4.10 takes 45 ms to rule out HDF4 for a large file: longer than parsing most sets. */
static bool is_named_as_set(const char *path)
{
    static const char *const endings[] = {".json", ".json.gz", ".json.zst", ".dmrpp", NULL};
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.'))
        if (is_one_of(dot, strlen(dot), endings))
            return true;
    return false;
}

bool ncref_may_be_pattern(const char *path)
{
    struct stat about;
    return strpbrk(path, "*?[") && lstat(path, &about) != 0;
}

enum ncref_route ncref_route_of(const char *name, int mode)
{
    static const char *const dap_schemes[] = {"dods", "dap", "dap2", "dap4", NULL};
    static const char *const host_modes[] = {"dap2", "dap4", NULL};

    if (!name)
        return NCREF_ROUTE_HOST_ONLY;
    if (ncref_revision_fragment(name))
        return NCREF_ROUTE_DRIVER_FIRST;
    size_t scheme = scheme_size(name);
    if (scheme == 0) {
        /* "[log]http://..." is the old way to give OPeNDAP its options. */
        if (name[0] == '[' && strstr(name, "://"))
            return NCREF_ROUTE_HOST_ONLY;
        if (ncref_may_be_pattern(name))
            return NCREF_ROUTE_DRIVER_FIRST;
        struct stat about;
        bool is_likely_ours =
            stat(name, &about) == 0 &&
            (S_ISDIR(about.st_mode) || (S_ISREG(about.st_mode) && is_named_as_set(name)) ||
             ncref_link_is_at(name, &about));
        return is_likely_ours ? NCREF_ROUTE_DRIVER_FIRST : NCREF_ROUTE_HOST_FIRST;
    }
    if (is_one_of(name, scheme, dap_schemes) || fragment_has(name, host_modes) ||
        ((mode & NC_WRITE) && fragment_has(name, zarr_modes)))
        return NCREF_ROUTE_HOST_ONLY;
    return NCREF_ROUTE_DRIVER_FIRST;
}

bool ncref_ends_as_store(const char *name, size_t size)
{
    static const char ending[] = ".zarr";
    while (size > 0 && name[size - 1] == '/')
        size--;
    return size >= strlen(ending) &&
           memcmp(name + size - strlen(ending), ending, strlen(ending)) == 0;
}

/* Python's paths make "s3:/bucket" of "s3://bucket", and Iris puts the working folder in front. A
 * store there would be on disk, and would pass for one in the bucket. */
static bool is_url_turned_path(const char *path)
{
    for (const char *at = path; (at = strstr(at, ":/")); at++)
        if (at - path >= 2 && (at - path == 2 || at[-3] == '/') &&
            (strncmp(at - 2, "s3", 2) == 0 || strncmp(at - 2, "gs", 2) == 0))
            return true;
    return false;
}

bool ncref_names_new_store(const char *name)
{
    static const char *const schemes[] = {"s3", "gs", "file", NULL};
    if (!name)
        return false;
    size_t scheme = scheme_size(name);
    if (scheme == 0)
        return ncref_ends_as_store(name, strlen(name)) && !is_url_turned_path(name);
    return is_one_of(name, scheme, schemes) && !fragment_has(name, zarr_modes) &&
           ncref_ends_as_store(name, strcspn(name, "#"));
}

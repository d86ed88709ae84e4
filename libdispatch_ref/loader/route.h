/* Whose open or create it is, as far as a name tells. */
#ifndef NCREF_LOADER_ROUTE_H
#define NCREF_LOADER_ROUTE_H

#include <stdbool.h>
#include <stddef.h>

enum ncref_route {
    NCREF_ROUTE_HOST_ONLY,
    NCREF_ROUTE_HOST_FIRST,   /* a local file, so that ordinary ones never load the driver */
    NCREF_ROUTE_DRIVER_FIRST, /* a folder, .json, link or pattern, or a URL: OPeNDAP to the host */
};

/* `name` may be null. */
enum ncref_route ncref_route_of(const char *name, int mode);
/* Whether a create of `name`, which may be null, writes a store. */
bool ncref_names_new_store(const char *name);
/* Whether the first `size` bytes of `name` end in ".zarr", apart from slashes. */
bool ncref_ends_as_store(const char *name, size_t size);

/* Whether a path has wildcards, and is not the name of a file. */
bool ncref_may_be_pattern(const char *path);

#endif

/* Whose open it is, as far as a name tells. */
#ifndef NCREF_LOADER_ROUTE_H
#define NCREF_LOADER_ROUTE_H

enum ncref_route {
    NCREF_ROUTE_HOST_ONLY,
    NCREF_ROUTE_HOST_FIRST,   /* a local file, so that ordinary ones never load the driver */
    NCREF_ROUTE_DRIVER_FIRST, /* a folder, .json, link or pattern, or a URL: OPeNDAP to the host */
};

/* `name` may be null. */
enum ncref_route ncref_route_of(const char *name, int mode);

#endif

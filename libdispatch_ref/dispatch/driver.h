/* What the driver module offers the loader: one exported struct, `ncref_driver`. */
#ifndef NCREF_DISPATCH_DRIVER_H
#define NCREF_DISPATCH_DRIVER_H

#include "ncref.h"

#include <netcdf.h>
#include <netcdf_dispatch.h>
#include <stdbool.h>

struct ncref_file;

/* The three values of nc_set_chunk_cache and nc_set_var_chunk_cache. */
struct ncref_chunk_cache {
    size_t size_bytes;
    size_t slots;
    float preemption;
};

/* netCDF-C's own treatment of names. Either may be null. */
struct ncref_name_rules {
    int (*check)(const char *name);
    int (*normalize)(const unsigned char *name, unsigned char **normal);
};

/* What the program asked for. */
struct ncref_open_request {
    const char *name;
    bool for_writing;
    bool is_parallel;
    struct ncref_chunk_cache cache;
    bool cache_is_chosen; /* by the program, so that it is a limit */
    struct ncref_name_rules name_rules;
};

/* These report their own failures. */
struct ncref_driver {
    const char *version; /* stays first in every release */
    /* Every slot but `open` and `create`, which are the loader's. */
    const NC_Dispatch *table;

    /* The slow part of an open, which needs nothing of the host. If no source recognises
     * the name, it succeeds and leaves *file alone. */
    int (*open)(const struct ncref_open_request *request, struct ncref_file **file);
    /* Gives a file the ncid that the host chose. From then on the table's `close` frees it. */
    int (*attach)(struct ncref_file *file, int ncid);
    /* Frees a file that was never attached. */
    void (*discard)(struct ncref_file *file);

    /* Reports a failure of the loader's. */
    void (*report)(const char *message);
    /* The host has failed too. Says why the last name, if it looked like a plain file's URL, was
     * left to it. */
    void (*explain_leaving)(void);
    const char *(*last_error)(void);
    void (*inq_stats)(struct ncref_stats *stats);
    int (*set)(const char *name, const char *value);
};

#endif

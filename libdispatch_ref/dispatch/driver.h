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

/* netCDF-C's nc4_convert_type. Its versions quantize differently, so the host's own does it. */
typedef int ncref_host_converter(const void *from, void *to, nc_type from_type, nc_type to_type,
                                 size_t count, int *is_out_of_range, const void *fill,
                                 int is_classic, int quantize_mode, int digits);

struct ncref_create_request {
    struct ncref_open_request open;
    int mode;           /* nc_create's */
    int default_format; /* for a mode that names none */
    /* The program thinks that it writes a temporary file, and may still read what that replaces.
     * So the store takes the name only at a close. */
    bool is_temporary;
    ncref_host_converter *quantize; /* may be null */
};

#define NCREF_CANNOT_CHANGE                                                                        \
    "cannot be opened for writing; ncref only reads what exists. Copy it to a netCDF file with "   \
    "nccopy, change that, and copy it to a name in .zarr"

/* These report their own failures. */
struct ncref_driver {
    const char *version; /* stays first in every release */
    /* Every slot but `open` and `create`, which are the loader's. */
    const NC_Dispatch *table;

    /* The slow part of an open, which needs nothing of the host. If no source recognises
     * the name, it succeeds and leaves *file alone. */
    int (*open)(const struct ncref_open_request *request, struct ncref_file **file);
    int (*create)(const struct ncref_create_request *request, struct ncref_file **file);
    /* Fails if an open data set reads from the file or store that a create would overwrite. No
     * other thread may close a file meanwhile. */
    int (*check_overwrite)(const char *name);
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

/* Failures: a netCDF status and a message for a person.
 *
 * The layer that knows the cause writes the message, and higher layers put the variable or key in
 * front. Messages are one line and hold no secrets. */
#ifndef NCREF_BASE_ERROR_H
#define NCREF_BASE_ERROR_H

#include <limits.h>
#include <netcdf.h>

#define NCREF_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* nc_strerror knows only netCDF's own codes, so each kind of failure borrows the nearest. */
#define NCREF_EBROKEN NC_ENCZARR    /* a set or its metadata makes no sense, or passes a limit */
#define NCREF_EFETCH NC_EIO         /* bytes did not arrive, or are not the ones asked for */
#define NCREF_EDENIED NC_EAUTH      /* the server wants other credentials */
#define NCREF_EBARRED NC_EACCESS    /* a target that this set may not name */
#define NCREF_EMISSING NC_ENOTFOUND /* no such file or object */
#define NCREF_ECORRUPT NC_EFILTER   /* a chunk does not decode */
#define NCREF_EUNKNOWN NC_ENOFILTER /* a codec or type that ncref does not have */

/* The caller's options are wrong, not the data. The command exits with 2 on it. */
#define NCREF_EUSAGE INT_MIN

/* Fixed in size, so that reporting a failed allocation allocates nothing. */
struct ncref_error {
    int code;
    char text[1024];
};

void ncref_error_set(struct ncref_error *err, int code, const char *format, ...) NCREF_PRINTF(3);

/* Turns the message into "CONTEXT: message". */
void ncref_error_prefix(struct ncref_error *err, const char *format, ...) NCREF_PRINTF(2);

/* Repeats a failure that was kept, and returns its code. */
static inline int ncref_error_copy(struct ncref_error *err, const struct ncref_error *kept)
{
    *err = *kept;
    return kept->code;
}

/* Records a failure and yields its code. A macro, so that analysers see that the code is not 0. */
#define NCREF_FAIL(err, code, ...) (ncref_error_set((err), (code), __VA_ARGS__), (code))
#define NCREF_FAIL_MEMORY(err) NCREF_FAIL((err), NC_ENOMEM, "out of memory")

/* Returns early on failure, for functions that own nothing yet. */
#define NCREF_TRY(call)                                                                            \
    do {                                                                                           \
        int tried_status = (call);                                                                 \
        if (tried_status != NC_NOERR)                                                              \
            return tried_status;                                                                   \
    } while (0)

#endif

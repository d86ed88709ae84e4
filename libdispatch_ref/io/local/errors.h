/* From errno to a status and a message. */
#ifndef NCREF_IO_LOCAL_ERRORS_H
#define NCREF_IO_LOCAL_ERRORS_H

#include "io/location.h"

#include <errno.h>
#include <string.h>

/* Records "cannot ACTION: reason" for the current errno. */
static inline int ncref_fail_errno(struct ncref_error *err, const char *action)
{
    int number = errno;
    char text[128];
    int code = number == ENOENT || number == ENOTDIR ? NCREF_EMISSING
               : number == ENOMEM                    ? NC_ENOMEM
                                                     : NCREF_EFETCH;
    return NCREF_FAIL(err, code, "cannot %s: %s", action, strerror_r(number, text, sizeof text));
}

/* The same, with the path in front. */
static inline int ncref_fail_errno_at(struct ncref_error *err, const char *path, const char *action)
{
    int status = ncref_fail_errno(err, action);
    ncref_error_prefix(err, "%s", ncref_location_shown(path).text);
    return status;
}

#endif

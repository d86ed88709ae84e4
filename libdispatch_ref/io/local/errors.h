/* From errno to a status and a message. */
#ifndef NCREF_IO_LOCAL_ERRORS_H
#define NCREF_IO_LOCAL_ERRORS_H

#include "base/error.h"

#include <errno.h>
#include <string.h>

/* Records "cannot ACTION: reason" for the current errno. */
static inline int ncref_fail_errno(struct ncref_error *err, const char *action)
{
    int number = errno;
    char text[128];
    int code = number == ENOENT || number == ENOTDIR ? NCREF_EMISSING : NCREF_EFETCH;
    return NCREF_FAIL(err, code, "cannot %s: %s", action, strerror_r(number, text, sizeof text));
}

#endif

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void ncref_error_set(struct ncref_error *err, int code, const char *format, ...)
{
    /* Formatted apart, because an argument may be the old message. */
    char text[sizeof err->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    err->code = code;
    memcpy(err->text, text, strlen(text) + 1);
}

void ncref_error_prefix(struct ncref_error *err, const char *format, ...)
{
    char context[sizeof err->text / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    ncref_error_set(err, err->code, "%s: %s", context, err->text);
}

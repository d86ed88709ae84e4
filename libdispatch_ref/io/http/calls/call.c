#include "io/http/calls/call.h"

#include <stdarg.h>
#include <stdio.h>

void ncref_call_explain(struct ncref_call *call, const char *format, ...)
{
    size_t size = strlen(call->err->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(call->err->text + size, sizeof call->err->text - size, format, arguments);
    va_end(arguments);
}

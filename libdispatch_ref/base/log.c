#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static _Atomic enum ncref_log_level chosen_level = NCREF_LOG_ERROR;

void ncref_log_set_level(enum ncref_log_level level)
{
    chosen_level = level;
}

bool ncref_log_enabled(enum ncref_log_level level)
{
    return chosen_level >= level;
}

void ncref_log(enum ncref_log_level level, const char *format, ...)
{
    if (!ncref_log_enabled(level))
        return;
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    /* Names come from sets, and must not reach a terminal as escape sequences. */
    for (char *c = line; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    }
    fprintf(stderr, "ncref: %s\n", line);
}

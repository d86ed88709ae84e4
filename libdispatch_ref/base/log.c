#include "base/log.h"

#include "base/settings.h"

#include <stdarg.h>
#include <stdio.h>

bool ncref_log_enabled(enum ncref_log_level level)
{
    return ncref_setting(NCREF_SETTING_LOG) >= (uint64_t)level;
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

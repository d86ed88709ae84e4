/* Lines on stderr, filtered by the LOG setting. */
#ifndef NCREF_BASE_LOG_H
#define NCREF_BASE_LOG_H

#include "base/error.h"

#include <stdbool.h>

enum ncref_log_level { NCREF_LOG_OFF, NCREF_LOG_ERROR, NCREF_LOG_INFO, NCREF_LOG_DEBUG };

/* For the whole process. It starts as NCREF_LOG_ERROR. */
void ncref_log_set_level(enum ncref_log_level level);
bool ncref_log_enabled(enum ncref_log_level level);

/* Writes "ncref: MESSAGE" as one line in one call. Control characters become '?'. */
void ncref_log(enum ncref_log_level level, const char *format, ...) NCREF_PRINTF(2);

#endif

#include "dispatch/report.h"

#include "base/log.h"

#include <stdio.h>

static _Thread_local struct ncref_error last;

void ncref_report(const char *message)
{
    snprintf(last.text, sizeof last.text, "%s", message);
    ncref_log(NCREF_LOG_ERROR, "%s", message);
}

const char *ncref_last_report(void)
{
    return last.text;
}

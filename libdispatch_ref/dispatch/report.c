#include "dispatch/report.h"

#include "base/log.h"

#include <stdio.h>

static _Thread_local struct ncref_error last;
static _Thread_local struct ncref_error held;

void ncref_report(const char *message)
{
    snprintf(last.text, sizeof last.text, "%s", message);
    ncref_log(NCREF_LOG_ERROR, "%s", message);
}

void ncref_report_hold(const char *message)
{
    snprintf(held.text, sizeof held.text, "%s", message);
}

void ncref_report_held(void)
{
    if (held.text[0] != '\0')
        ncref_report(held.text);
}

const char *ncref_last_report(void)
{
    return last.text;
}

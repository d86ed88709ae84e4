#include "base/observer.h"

#include <stdarg.h>
#include <stdio.h>

void ncref_observer_note(const struct ncref_observer *observer, const char *format, ...)
{
    if (!observer || !observer->note)
        return;
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    observer->note(observer->context, line);
}

void ncref_observer_begin(const struct ncref_observer *observer, const char *label,
                          const char *unit, uint64_t total)
{
    if (observer && observer->begin)
        observer->begin(observer->context, label, unit, total);
}

void ncref_observer_advance(const struct ncref_observer *observer, uint64_t amount)
{
    if (observer && observer->advance)
        observer->advance(observer->context, amount);
}

void ncref_observer_skip(const struct ncref_observer *observer, uint64_t amount)
{
    if (observer && observer->skip)
        observer->skip(observer->context, amount);
}

void ncref_observer_end(const struct ncref_observer *observer)
{
    if (observer && observer->end)
        observer->end(observer->context);
}

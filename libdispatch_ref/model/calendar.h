/* CF's time units and calendars, as far as moving times to another origin needs them. */
#ifndef NCREF_MODEL_CALENDAR_H
#define NCREF_MODEL_CALENDAR_H

#include <stdbool.h>

/* Turns numbers in one unit into another: (number * factor + shift) / divisor. All three are whole
 * numbers as a rule, so that a result that is whole comes out exactly. */
struct ncref_rebase {
    long double factor;
    long double shift;
    long double divisor;
};

#define NCREF_SAME_UNITS ((struct ncref_rebase){1, 0, 1})

/* Whether units have the form "UNIT since DATE". Accepts null. */
bool ncref_units_are_time(const char *units);

/* Whether two values of the attribute `calendar`, either of which may be null, mean the same. */
bool ncref_calendars_agree(const char *a, const char *b);

/* Whether two different calendars give the same dates to the times around the origin of `units`,
 * which are those from `least` on and below `end`. The standard calendar and the proleptic
 * Gregorian do from 1582 on. Years of 365 or 366 days do with those two until February differs. */
bool ncref_calendars_agree_within(const char *a, const char *b, const char *units,
                                  long double *least, long double *end);

/* False if either is not understood, or they have no exact relation in this calendar. */
bool ncref_units_relate(const char *from, const char *to, const char *calendar,
                        struct ncref_rebase *rebase);

/* The seconds from some fixed day to a date such as WRF's "2024-01-31_06:00:00". */
bool ncref_date_seconds(const char *text, const char *calendar, long double *seconds);
/* The same for a number such as 20240131.25, which has the fraction of a day behind its point. */
bool ncref_packed_date_seconds(long double packed, const char *calendar, long double *seconds);

#endif

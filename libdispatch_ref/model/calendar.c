#include "model/calendar.h"

#include "base/checked.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum calendar { UNKNOWN, STANDARD, PROLEPTIC, TAI, JULIAN, NO_LEAP, ALL_LEAP, DAYS_360 };

#define BLANKS " \t"
#define DIGITS "0123456789"
#define SECOND_NS 1e9L
#define DAY_SECONDS 86400

struct date {
    long year;
    long month;
    long day;
    long double seconds; /* from midnight, UTC */
};

struct units {
    long double nanoseconds; /* or 0 */
    int months;              /* for months and years, whose length varies */
    struct date origin;
};

/* "utc" is left out: its leap seconds need a table that changes. */
static enum calendar calendar_named(const char *name)
{
    static const struct {
        const char *name;
        enum calendar calendar;
    } names[] = {{"standard", STANDARD},
                 {"gregorian", STANDARD},
                 {"proleptic_gregorian", PROLEPTIC},
                 {"julian", JULIAN},
                 {"noleap", NO_LEAP},
                 {"no_leap", NO_LEAP},
                 {"365_day", NO_LEAP},
                 {"all_leap", ALL_LEAP},
                 {"366_day", ALL_LEAP},
                 {"360_day", DAYS_360},
                 {"tai", TAI}};
    if (!name || !*name)
        return STANDARD;
    size_t size = strcspn(name, " ");
    for (size_t i = 0; i < NCREF_COUNT_OF(names); i++)
        if (size == strlen(names[i].name) && strncasecmp(name, names[i].name, size) == 0)
            return names[i].calendar;
    return UNKNOWN;
}

bool ncref_calendars_agree(const char *a, const char *b)
{
    enum calendar calendar = calendar_named(a);
    return calendar == calendar_named(b) && (calendar != UNKNOWN || strcasecmp(a, b) == 0);
}

static long floor_div(long a, long b)
{
    return a / b - (a % b < 0);
}

/* The days before a year. The real calendars share one count, so that they can be mixed. */
static long days_before(long year, enum calendar calendar)
{
    long past = year - 1;
    switch (calendar) {
    case NO_LEAP:
        return 365 * past;
    case ALL_LEAP:
        return 366 * past;
    case JULIAN:
        return 365 * past + floor_div(past, 4) - 2;
    default:
        return 365 * past + floor_div(past, 4) - floor_div(past, 100) + floor_div(past, 400);
    }
}

/* False for a date that the calendar does not have. */
static bool day_number(struct date date, enum calendar calendar, long *number)
{
    static const long before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (calendar == UNKNOWN || date.month < 1 || date.month > 12 || date.day < 1)
        return false;
    if (calendar == DAYS_360) {
        *number = 360 * date.year + 30 * (date.month - 1) + date.day;
        return date.day <= 30;
    }
    if (calendar == STANDARD || calendar == JULIAN) { /* these have no year 0 */
        if (date.year == 0)
            return false;
        date.year += date.year < 0;
    }
    if (calendar == STANDARD) {
        long packed = date.year * 10000 + date.month * 100 + date.day;
        if (packed > 15821004 && packed < 15821015)
            return false;
        calendar = packed <= 15821004 ? JULIAN : PROLEPTIC;
    }
    long start = days_before(date.year, calendar);
    long leap = days_before(date.year + 1, calendar) - start - 365;
    long in_year = before[date.month - 1] + (date.month > 2 ? leap : 0) + date.day;
    *number = start + in_year;
    return in_year <= before[date.month] + (date.month >= 2 ? leap : 0);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, BLANKS);
}

/* Reads a number of at most 7 digits after one of `leads`, if both are there. */
static bool read_field(const char **text, const char *leads, long *number)
{
    const char *digits = *text + (*leads != '\0');
    if (*leads && (!**text || !strchr(leads, **text)))
        return false;
    size_t count = strspn(digits, DIGITS);
    if (count == 0 || count > 7)
        return false;
    *number = strtol(digits, NULL, 10);
    *text = digits + count;
    return true;
}

static long double read_fraction(const char **text)
{
    if (**text != '.')
        return 0;
    long double fraction = 0;
    long double weight = 1;
    for (++*text; isdigit((unsigned char)**text); ++*text) {
        weight /= 10;
        fraction += (**text - '0') * weight;
    }
    return fraction;
}

/* "6", "06:30", "06:30:15.5", or without colons "0630" and "063015.5". */
static bool read_clock(const char **text, long double *total)
{
    const char *start = *text;
    long hours = 0;
    long minutes = 0;
    long seconds = 0;
    read_field(text, "", &hours);
    long digits = *text - start;
    bool has_seconds = digits == 6;
    if (digits == 4 || digits == 6) {
        long packed = has_seconds ? hours : hours * 100;
        hours = packed / 10000;
        minutes = packed / 100 % 100;
        seconds = packed % 100;
    } else if (digits > 2) {
        return false;
    } else if (digits > 0 && read_field(text, ":", &minutes)) {
        has_seconds = read_field(text, ":", &seconds);
    }
    long double fraction = read_fraction(text);
    *total = (long double)(hours * 3600 + minutes * 60 + seconds) + fraction;
    return has_seconds || fraction == 0;
}

/* "Z", "UTC", "+05:30", "-0600", "0:00" and the like, in seconds east. */
static long read_zone(const char **text)
{
    if (strncasecmp(*text, "UTC", 3) == 0 || strncasecmp(*text, "GMT", 3) == 0)
        *text += 3;
    else if (**text == 'Z' || **text == 'z')
        ++*text;
    long sign = **text == '-' ? -1 : 1;
    *text += **text == '-' || **text == '+';
    const char *start = *text;
    long hours = 0;
    long minutes = 0;
    if (read_field(text, "", &hours) && *text - start > 2)
        return sign * (hours / 100 * 3600 + hours % 100 * 60);
    read_field(text, ":", &minutes);
    return sign * (hours * 3600 + minutes * 60);
}

static bool read_date(const char *text, struct date *date)
{
    *date = (struct date){.month = 1, .day = 1};
    text = skip_spaces(text);
    bool is_negative = *text == '-';
    text += is_negative || *text == '+';
    if (!read_field(&text, "", &date->year))
        return false;
    date->year = is_negative ? -date->year : date->year;
    if (read_field(&text, "-", &date->month))
        read_field(&text, "-", &date->day);
    text = skip_spaces(text + (*text == 'T' || *text == '_'));
    bool has_clock = isdigit((unsigned char)*text);
    if (!read_clock(&text, &date->seconds))
        return false;
    text = skip_spaces(text);
    long zone = read_zone(&text);
    date->seconds -= (long double)zone;
    /* CF allows a zone only after a clock. In "2000-1-1+03:00", cftime takes it for the clock. */
    return *skip_spaces(text) == '\0' && (has_clock || zone == 0);
}

bool ncref_date_seconds(const char *text, const char *calendar, long double *seconds)
{
    struct date date;
    long day;
    if (!read_date(text, &date) || !day_number(date, calendar_named(calendar), &day))
        return false;
    *seconds = (long double)day * DAY_SECONDS + date.seconds;
    return true;
}

bool ncref_packed_date_seconds(long double packed, const char *calendar, long double *seconds)
{
    long whole = packed >= 0 && packed < 1e11L ? (long)packed : 0;
    struct date date = {whole / 10000, whole / 100 % 100, whole % 100, 0};
    long day;
    if (!day_number(date, calendar_named(calendar), &day))
        return false;
    *seconds = (long double)day * DAY_SECONDS + roundl((packed - (long double)whole) * DAY_SECONDS);
    return true;
}

static bool is_listed(const char *word, size_t size, const char *list)
{
    for (; *list; list = skip_spaces(list + strcspn(list, " ")))
        if (strcspn(list, " ") == size && strncasecmp(list, word, size) == 0)
            return true;
    return false;
}

/* What follows "since" or one of UDUNITS' other words for it; or null. */
static const char *find_origin(const char *units)
{
    for (const char *word = skip_spaces(units); *word;) {
        size_t size = strcspn(word, BLANKS);
        const char *next = skip_spaces(word + size);
        /* With the others, a mere number shifts any unit, as in "K @ 273.15". */
        bool has_date = *next && next[1 + strspn(next + 1, DIGITS)] == '-';
        if (is_listed(word, size, has_date ? "since after from ref @" : "since"))
            return next;
        word = next;
    }
    return NULL;
}

bool ncref_units_are_time(const char *units)
{
    return units && find_origin(units);
}

/* To UDUNITS, "200002" is a month and not a year. */
static bool is_packed_date(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits > 4 && text[digits] != '-';
}

static bool read_units(const char *text, enum calendar calendar, struct units *units)
{
    static const struct {
        const char *names;
        long double nanoseconds;
        int months;
    } known[] = {{"nanoseconds nanosecond ns", 1, 0},
                 {"microseconds microsecond microsecs microsec us", 1e3L, 0},
                 {"milliseconds millisecond millisecs millisec msecs msec ms", 1e6L, 0},
                 {"seconds second secs sec s", SECOND_NS, 0},
                 {"minutes minute mins min", 60 * SECOND_NS, 0},
                 {"hours hour hrs hr h", 3600 * SECOND_NS, 0},
                 {"days day d", DAY_SECONDS * SECOND_NS, 0},
                 {"weeks week", 7 * DAY_SECONDS * SECOND_NS, 0},
                 {"common_years common_year", 365 * DAY_SECONDS * SECOND_NS, 0},
                 {"months month", 0, 1},
                 {"years year yr", 0, 12}};
    text = skip_spaces(text);
    size_t size = strcspn(text, BLANKS);
    const char *since = skip_spaces(text + size);
    const char *origin = skip_spaces(since + strcspn(since, BLANKS));
    if (origin != find_origin(text) || is_packed_date(origin) || !read_date(origin, &units->origin))
        return false;
    for (size_t i = 0; i < NCREF_COUNT_OF(known); i++) {
        if (!is_listed(text, size, known[i].names))
            continue;
        int months = known[i].months;
        bool is_fixed = calendar == DAYS_360 && months > 0;
        units->months = is_fixed ? 0 : months;
        units->nanoseconds =
            is_fixed ? months * 30 * DAY_SECONDS * SECOND_NS : known[i].nanoseconds;
        return true;
    }
    return false;
}

bool ncref_units_relate(const char *from, const char *to, const char *calendar_name,
                        struct ncref_rebase *rebase)
{
    enum calendar calendar = calendar_named(calendar_name);
    struct units a;
    struct units b;
    if (!read_units(from, calendar, &a) || !read_units(to, calendar, &b))
        return false;
    long months = 12 * (a.origin.year - b.origin.year) + a.origin.month - b.origin.month;
    long double seconds = a.origin.seconds - b.origin.seconds;
    if (a.months > 0 || b.months > 0) {
        *rebase = (struct ncref_rebase){a.months, (long double)months, b.months};
        return a.months > 0 && b.months > 0 && a.origin.day == b.origin.day && seconds == 0;
    }
    long days[2] = {0, 0};
    if ((months != 0 || a.origin.day != b.origin.day) &&
        (!day_number(a.origin, calendar, &days[0]) || !day_number(b.origin, calendar, &days[1])))
        return false;
    long double shift =
        (long double)(days[0] - days[1]) * DAY_SECONDS * SECOND_NS + roundl(seconds * SECOND_NS);
    /* The smaller the three are, the more bits are left for the times. */
    long double common = fminl(a.nanoseconds, b.nanoseconds);
    if (fmodl(shift, common) != 0)
        common = fmodl(shift, SECOND_NS) == 0 && common > SECOND_NS ? SECOND_NS : 1;
    *rebase = (struct ncref_rebase){a.nanoseconds / common, shift / common, b.nanoseconds / common};
    return true;
}

static bool is_gregorian(enum calendar calendar)
{
    return calendar == STANDARD || calendar == PROLEPTIC;
}

static bool has_leap_day(long year, enum calendar calendar)
{
    return day_number((struct date){year, 2, 29, 0}, calendar, &(long){0});
}

/* The start of a day, in units whose origin is a date of the calendar. */
static long double time_of(struct date day, const struct units *units, enum calendar calendar)
{
    long days[2] = {0, 0};
    day_number(day, calendar, &days[0]);
    day_number(units->origin, calendar, &days[1]);
    long double seconds = (long double)(days[0] - days[1]) * DAY_SECONDS + day.seconds;
    return (seconds - units->origin.seconds) * SECOND_NS / units->nanoseconds;
}

bool ncref_calendars_agree_within(const char *a, const char *b, const char *units,
                                  long double *least, long double *end)
{
    static const struct date reform = {1582, 10, 15, 0};
    enum calendar real = calendar_named(a);
    enum calendar other = calendar_named(b);
    if (!is_gregorian(real)) {
        real = other;
        other = calendar_named(a);
    }
    struct units read;
    long origin;
    long first;
    if (!is_gregorian(real) || !(is_gregorian(other) || other == NO_LEAP || other == ALL_LEAP) ||
        !units || !read_units(units, real, &read) || !day_number(read.origin, other, &origin) ||
        !day_number(read.origin, real, &origin) || !day_number(reform, real, &first) ||
        origin < first)
        return false;
    *least = read.months > 0 ? 0 : time_of(reform, &read, real);
    *end = INFINITY;
    if (is_gregorian(other) || read.months > 0)
        return is_gregorian(other);
    long after = read.origin.year + (read.origin.month > 2);
    long before = after - 1;
    while (has_leap_day(after, real) == has_leap_day(after, other))
        after++;
    while (has_leap_day(before, real) == has_leap_day(before, other))
        before--;
    *least = fmaxl(*least, time_of((struct date){before, 3, 1, 0}, &read, real));
    *end = time_of((struct date){after, 2, 28, DAY_SECONDS}, &read, real);
    return true;
}

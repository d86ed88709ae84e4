#include "sources/grib/place.h"

#include "base/checked.h"
#include "sources/grib/answers.h"

#include <string.h>
#include <time.h>

#define HOUR_SECONDS 3600.0
#define SURFACE_BYTES 6   /* its type, a scale factor and a value */
#define INTERVAL_BYTES 12 /* for the end of the overall interval, and for each range in it */
#define DATE_AT 12        /* in edition 2's identification, and in edition 1's product */
enum { ISOBARIC = 100, HYBRID = 105, VORTICITY = 109, GENERAL_HEIGHT = 150, MISSING_BYTE = 255 };

/* Where keys lie in a product's section of edition 2, or 0. */
enum {
    PARAMETER,
    PROCESS,
    FORECAST,
    SURFACE,
    ENSEMBLE,
    MEMBER,
    MEMBERS,
    INTERVAL,
    CHANCE,
    WAVE,
    PITCH,
    KEYS
};
struct ncref_grib_template {
    size_t at[KEYS];
};

int ncref_grib_ask_template(const struct ncref_grib_field *field, struct ncref_buf *answer,
                            struct ncref_error *err)
{
    static const struct {
        const char *name;
        size_t bytes; /* that are used from there on */
    } names[KEYS] = {
        [PARAMETER] = {"parameterNumber", 1},
        [PROCESS] = {"typeOfGeneratingProcess", 1},
        [FORECAST] = {"forecastTime", 4},
        [SURFACE] = {"typeOfFirstFixedSurface", 2 * (size_t)SURFACE_BYTES},
        [ENSEMBLE] = {"typeOfEnsembleForecast", 1},
        [MEMBER] = {"perturbationNumber", 1},
        [MEMBERS] = {"numberOfForecastsInEnsemble", 1},
        [INTERVAL] = {"yearOfEndOfOverallTimeInterval", 2 * (size_t)INTERVAL_BYTES},
        [CHANCE] = {"forecastProbabilityNumber", 2},
        [WAVE] = {"waveDirectionNumber", 2},
        [PITCH] = {"waveFrequencyNumber", 2},
    };
    struct ncref_grib_key keys[KEYS];
    double positions[KEYS];
    for (size_t i = 0; i < KEYS; i++)
        keys[i] =
            (struct ncref_grib_key){names[i].name, NCREF_GRIB_POSITION, i * sizeof(double), 0};
    NCREF_TRY(ncref_grib_ask_header(field, keys, KEYS, positions, err));
    if (!(positions[PARAMETER] > 0))
        return ncref_grib_fail_template(field, NCREF_GRIB_PRODUCT, err);
    size_t start = NCREF_GRIB_INDICATOR_BYTES(2);
    for (int number = 1; number < NCREF_GRIB_PRODUCT; number++)
        start += field->sections[number].size;
    struct ncref_grib_template template = {0};
    for (size_t i = 0; i < KEYS; i++) {
        double at = positions[i] - (double)start;
        if (at >= 11 &&
            at + (double)names[i].bytes <= (double)field->sections[NCREF_GRIB_PRODUCT].size)
            template.at[i] = (size_t)at;
    }
    ncref_buf_append(answer, &template, sizeof template);
    return NC_NOERR;
}

/* GRIB has a sign bit in the place of two's complement. */
static double signed_at(const uint8_t *bytes, size_t size)
{
    uint64_t bits = ncref_load_be(bytes, size);
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    if (bits == 2 * sign - 1)
        return 0;
    return bits & sign ? 0 - (double)(bits - sign) : (double)bits;
}

double ncref_grib_scaled(double value, double factor)
{
    return factor > 0 ? value / pow(10, factor) : value * pow(10, -factor);
}

/* ecCodes would round a pressure to whole hPa, and so give two levels one value. */
static double level_at(const uint8_t *surface, const struct ncref_grib_product *product)
{
    uint64_t bits = ncref_load_be(surface + 2, 4);
    bool is_in_hpa = surface[0] == ISOBARIC && strcmp(product->level_type, "isobaricInPa") != 0;
    double value = bits == UINT32_MAX ? 0 : signed_at(surface + 2, 4);
    return ncref_grib_scaled(value, signed_at(surface + 1, 1) + (is_in_hpa ? 2 : 0));
}

/* How many bytes a key has: up to the next one, if that follows as closely as it should. */
static size_t width_of(const struct ncref_grib_template *template, int key, int next, size_t usual)
{
    size_t width = template->at[next] - template->at[key];
    return width >= 1 && width <= 4 ? width : usual;
}

static void blank(uint8_t *section, size_t at, size_t size)
{
    if (at > 0)
        memset(section + at, 0, size);
}

void ncref_grib_blank_edition_1(uint8_t *section)
{
    blank(section, DATE_AT, 8); /* with the steps and their unit */
    blank(section, 24, 1);      /* the century */
    blank(section, 26, 2);      /* the scale of the values */
}

void ncref_grib_blank_run(uint8_t *identification)
{
    blank(identification, DATE_AT, 7);
}

void ncref_grib_blank_unnamed(uint8_t *section, const struct ncref_grib_template *template)
{
    const size_t *at = template->at;
    if (at[FORECAST] > 0)
        blank(section, at[FORECAST] - 1, 1 + width_of(template, FORECAST, SURFACE, 4));
    blank(section, at[INTERVAL], 7);
    blank(section, at[MEMBER], width_of(template, MEMBER, MEMBERS, 1));

    /* No parameter is named after one pressure or model level. A fraction of a hPa has its own
     * type. */
    uint8_t *surface = section + at[SURFACE];
    if (at[SURFACE] == 0 || surface[SURFACE_BYTES] != MISSING_BYTE)
        return;
    double hpa = ncref_grib_scaled(signed_at(surface + 2, 4), signed_at(surface + 1, 1) + 2);
    if (surface[0] == HYBRID || surface[0] == GENERAL_HEIGHT ||
        (surface[0] == ISOBARIC && hpa >= 1 && hpa == floor(hpa)))
        memset(surface + 2, MISSING_BYTE - 1, 4);
}

static size_t count_ranges(const uint8_t *section, size_t size, size_t interval_at)
{
    return interval_at > 0
               ? ncref_min(section[interval_at + 7], (size - interval_at) / INTERVAL_BYTES - 1)
               : 0;
}

void ncref_grib_blank_place(uint8_t *section, size_t size,
                            const struct ncref_grib_template *template)
{
    const size_t *at = template->at;
    if (at[PROCESS] > 0) {
        /* An analysis, an initialization or a forecast, and not an error or a probability. */
        section[at[PROCESS]] =
            section[at[PROCESS]] <= 2 || section[at[PROCESS]] == 4 ? 0 : section[at[PROCESS]];
        if (at[FORECAST] == at[PROCESS] + 7)
            blank(section, at[PROCESS] + 1, 5);
    }
    if (at[SURFACE] > 0) {
        uint8_t second = section[at[SURFACE] + SURFACE_BYTES];
        blank(section, at[SURFACE] + 1, SURFACE_BYTES - 1);
        if (second == section[at[SURFACE]] || second == MISSING_BYTE)
            blank(section, at[SURFACE] + SURFACE_BYTES + 1, SURFACE_BYTES - 1);
    }
    for (size_t i = count_ranges(section, size, at[INTERVAL]); i > 0; i--)
        blank(section, at[INTERVAL] + i * INTERVAL_BYTES + 2, INTERVAL_BYTES - 2);
    if (at[INTERVAL] > 0)
        blank(section, at[INTERVAL] + 8, 4);
    blank(section, at[ENSEMBLE], 1);
    blank(section, at[MEMBERS], 1);
    blank(section, at[CHANCE], 2);
    blank(section, at[WAVE], 2);
    blank(section, at[PITCH], 2);
}

static int to_seconds(struct tm date, double *seconds, struct ncref_error *err)
{
    if (date.tm_mon < 0 || date.tm_mon > 11 || date.tm_mday < 1 || date.tm_mday > 31 ||
        date.tm_hour > 24 || date.tm_min > 59 || date.tm_sec > 60)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "its time, %d-%02d-%02d %02d:%02d, is no date",
                          date.tm_year + 1900, date.tm_mon + 1, date.tm_mday, date.tm_hour,
                          date.tm_min);
    *seconds = (double)timegm(&date);
    return NC_NOERR;
}

/* Adds so many of a unit of time, of which months and years go by the calendar. */
static int advance(double *seconds, double amount, uint8_t unit, int edition,
                   struct ncref_error *err)
{
    static const int months[] = {[3] = 1, 12, 120, 360, 1200};
    static const int lengths[] = {60, 3600, 86400, [10] = 10800, 21600, 43200, 900, 1800};
    if (amount == 0)
        return NC_NOERR;
    if (unit == (edition == 1 ? 254 : 13)) {
        *seconds += amount;
    } else if (unit < NCREF_COUNT_OF(lengths) && lengths[unit] > 0) {
        *seconds += amount * lengths[unit];
    } else {
        struct tm date;
        if (unit >= NCREF_COUNT_OF(months) || fabs(amount) > 1e5 ||
            !gmtime_r(&(time_t){(time_t)*seconds}, &date))
            return NCREF_FAIL(err, NCREF_ECORRUPT, "its step, %.0f in unit %d, makes no sense",
                              amount, unit);
        date.tm_mon += (int)amount * months[unit];
        *seconds = (double)timegm(&date);
    }
    return NC_NOERR;
}

static void set_times(struct ncref_grib_place *place, double time, double start, double end)
{
    place->along[NCREF_GRIB_TIME].value = time;
    place->along[NCREF_GRIB_STEP].value = (end - time) / HOUR_SECONDS;
    place->start = (start - time) / HOUR_SECONDS;
}

/* What P1 and P2 mean is in WMO's code table 5. */
static void read_steps(const uint8_t *section, const char *step_type, double steps[2])
{
    double p1 = section[18];
    double p2 = section[19];
    int kind = section[20];
    /* In these statistics, P2 is the distance between the runs or forecasts that went into them. */
    bool is_series = kind == 51 || (kind >= 113 && kind <= 117) || (kind >= 123 && kind <= 125);
    if (kind == 10)
        p1 = p2 = (double)ncref_load_be(section + 18, 2);
    else if (is_series || strcmp(step_type, "instant") == 0)
        p2 = p1;
    else if (kind == 0) /* ECMWF's totals since the start of the run */
        p2 = p1, p1 = strcmp(step_type, "accum") == 0 ? 0 : p1;
    steps[0] = kind == 6 || kind == 7 ? -p1 : p1;
    steps[1] = kind == 6 ? -p2 : p2;
}

static int place_edition_1(const uint8_t *section, const struct ncref_grib_product *product,
                           struct ncref_grib_place *place, struct ncref_error *err)
{
    const uint8_t *date = section + DATE_AT;
    /* A climatology has no year. */
    int year = date[0] == MISSING_BYTE ? 1 : (section[24] - 1) * 100 + date[0];
    double time = 0;
    NCREF_TRY(to_seconds((struct tm){.tm_year = year - 1900,
                                     .tm_mon = date[1] - 1,
                                     .tm_mday = date[2],
                                     .tm_hour = date[3],
                                     .tm_min = date[4]},
                         &time, err));
    double steps[2];
    read_steps(section, product->step_type, steps);
    double times[] = {time, time};
    for (int i = 0; i < 2; i++)
        NCREF_TRY(advance(&times[i], steps[i], section[17], 1, err));
    set_times(place, time, times[0], times[1]);
    if (product->bottom != product->top && !isnan(product->bottom))
        place->along[NCREF_GRIB_LEVEL].bottom = product->bottom;
    return NC_NOERR;
}

/* As in ecCodes, the range that counts is the first in which the forecast goes on. One that goes
 * over several runs ends where it starts. */
static const uint8_t *find_range(struct ncref_grib_section section, size_t interval_at)
{
    size_t count = count_ranges(section.bytes, section.size, interval_at);
    const uint8_t *ranges = section.bytes + interval_at + INTERVAL_BYTES;
    for (size_t i = 0; i < count; i++)
        if (ranges[i * INTERVAL_BYTES + 1] == 2)
            return ranges + i * INTERVAL_BYTES;
    return count > 0 && ranges[1] != 1 ? ranges : NULL;
}

static int place_edition_2(const struct ncref_grib_field *field,
                           const struct ncref_grib_template *template,
                           const struct ncref_grib_product *product, struct ncref_grib_place *place,
                           struct ncref_error *err)
{
    const uint8_t *date = field->sections[NCREF_GRIB_IDENTIFICATION].bytes + DATE_AT;
    const uint8_t *section = field->sections[NCREF_GRIB_PRODUCT].bytes;
    const size_t *at = template->at;
    double time = 0;
    NCREF_TRY(to_seconds((struct tm){.tm_year = (int)ncref_load_be(date, 2) - 1900,
                                     .tm_mon = date[2] - 1,
                                     .tm_mday = date[3],
                                     .tm_hour = date[4],
                                     .tm_min = date[5],
                                     .tm_sec = date[6] == MISSING_BYTE ? 0 : date[6]},
                         &time, err));
    double start = time;
    if (at[FORECAST] > 0)
        NCREF_TRY(advance(
            &start, signed_at(section + at[FORECAST], width_of(template, FORECAST, SURFACE, 4)),
            section[at[FORECAST] - 1], 2, err));
    double end = start;
    const uint8_t *range = find_range(field->sections[NCREF_GRIB_PRODUCT], at[INTERVAL]);
    if (range)
        NCREF_TRY(advance(&end, signed_at(range + 3, 4), range[2], 2, err));
    set_times(place, time, start, end);
    if (at[MEMBER] > 0)
        place->along[NCREF_GRIB_MEMBER].value =
            (double)ncref_load_be(section + at[MEMBER], width_of(template, MEMBER, MEMBERS, 1));
    const uint8_t *surface = section + at[SURFACE];
    if (at[SURFACE] > 0 && surface[0] != VORTICITY) /* for which ecCodes has units of its own */
        place->along[NCREF_GRIB_LEVEL].value = level_at(surface, product);
    if (at[SURFACE] > 0 && surface[SURFACE_BYTES] == surface[0] && surface[0] != MISSING_BYTE)
        place->along[NCREF_GRIB_LEVEL].bottom = level_at(surface + SURFACE_BYTES, product);
    return NC_NOERR;
}

int ncref_grib_place_read(const struct ncref_grib_field *field,
                          const struct ncref_grib_template *template,
                          const struct ncref_grib_product *product, struct ncref_grib_place *place,
                          struct ncref_error *err)
{
    const double told[NCREF_GRIB_AXES] = {
        product->member, 0, 0, product->level, product->direction, product->frequency};
    for (int axis = 0; axis < NCREF_GRIB_AXES; axis++)
        place->along[axis] = (struct ncref_grib_point){
            isnan(told[axis]) ? NCREF_GRIB_NOWHERE : told[axis], NCREF_GRIB_NOWHERE};
    return template
               ? place_edition_2(field, template, product, place, err)
               : place_edition_1(field->sections[NCREF_GRIB_PRODUCT].bytes, product, place, err);
}

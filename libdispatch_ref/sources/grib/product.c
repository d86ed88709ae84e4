/* ecCodes is asked once for each product, whatever its time and member. Those are read from the
 * bytes, at positions that ecCodes tells once for each template. */
#include "sources/grib/product.h"

#include "base/checked.h"
#include "base/crc32c.h"
#include "io/slice.h"
#include "plugins/grib/library.h"
#include "sources/grib/answers.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define HOUR_SECONDS 3600.0
#define SURFACE_BYTES 6   /* its type, a scale factor and a value */
#define INTERVAL_BYTES 12 /* for the end of the overall interval, and for each range in it */
#define DATE_AT 12        /* in edition 2's identification, and in edition 1's product */
enum { ISOBARIC = 100, HYBRID = 105, VORTICITY = 109, GENERAL_HEIGHT = 150, MISSING_BYTE = 255 };
enum { PROBABILITY, LOWER_LIMIT, UPPER_LIMIT, DERIVED };

const struct ncref_grib_trait ncref_grib_traits[NCREF_GRIB_TRAITS] = {
    [PROBABILITY] = {"probabilityType", NULL},
    [LOWER_LIMIT] = {"lowerLimit", NULL},
    [UPPER_LIMIT] = {"upperLimit", NULL},
    [DERIVED] = {"derivedForecast", NULL},
    {"percentileValue", "percentile"},
    {"constituentType", "constituent"},
    {"aerosolType", "aerosol"},
    {"clusterNumber", "cluster"},
    {"tileIndex", "tile"},
    {"channel", "channel"},
    {"systemNumber", "system"},
    {"methodNumber", "method"},
};

/* Where keys lie in a product's section of edition 2, or 0. */
enum { PROCESS, FORECAST, SURFACE, ENSEMBLE, MEMBER, MEMBERS, INTERVAL, CHANCE, WAVE, PITCH, KEYS };
struct template
{
    size_t at[KEYS];
};

static int ask(const struct ncref_grib_field *field, const struct ncref_grib_key *keys,
               size_t count, void *answers, struct ncref_error *err)
{
    struct ncref_block message = {0};
    int status = ncref_grib_header_message(field, &message, err);
    struct ncref_grib_query query = {.message = message.data,
                                     .size = message.size,
                                     .keys = keys,
                                     .key_count = count,
                                     .answers = answers};
    if (status == NC_NOERR)
        status = ncref_grib_ask(&query, err);
    ncref_block_reset(&message);
    return status;
}

static int ask_template(const struct ncref_grib_field *field, struct ncref_buf *answer,
                        struct ncref_error *err)
{
    static const struct {
        const char *name;
        size_t bytes; /* that are used from there on */
    } names[KEYS] = {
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
    NCREF_TRY(ask(field, keys, KEYS, positions, err));
    size_t start = NCREF_GRIB_INDICATOR_BYTES(2);
    for (int number = 1; number < NCREF_GRIB_PRODUCT; number++)
        start += field->sections[number].size;
    struct template template = {0};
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

static double scaled(double value, double factor)
{
    return factor > 0 ? value / pow(10, factor) : value * pow(10, -factor);
}

/* ecCodes would round a pressure to whole hPa, and so give two levels one value. */
static double level_at(const uint8_t *surface, const struct ncref_grib_product *product)
{
    uint64_t bits = ncref_load_be(surface + 2, 4);
    bool is_in_hpa = surface[0] == ISOBARIC && strcmp(product->level_type, "isobaricInPa") != 0;
    double value = bits == UINT32_MAX ? 0 : signed_at(surface + 2, 4);
    return scaled(value, signed_at(surface + 1, 1) + (is_in_hpa ? 2 : 0));
}

/* How many bytes a key has: up to the next one, if that follows as closely as it should. */
static size_t width_of(const struct template *template, int key, int next, size_t usual)
{
    size_t width = template->at[next] - template->at[key];
    return width >= 1 && width <= 4 ? width : usual;
}

static void blank(uint8_t *section, size_t at, size_t size)
{
    if (at > 0)
        memset(section + at, 0, size);
}

/* Clears what differs between the files of an archive, and has no bearing on names. */
static void blank_time_and_member(uint8_t *section, const struct template *template)
{
    const size_t *at = template->at;
    if (at[FORECAST] > 0)
        blank(section, at[FORECAST] - 1, 1 + width_of(template, FORECAST, SURFACE, 4));
    blank(section, at[INTERVAL], 7);
    blank(section, at[MEMBER], width_of(template, MEMBER, MEMBERS, 1));
}

/* No parameter is named after one pressure or model level. A fraction of a hPa has its own type. */
static void blank_common_level(uint8_t *section, const struct template *template)
{
    uint8_t *surface = section + template->at[SURFACE];
    if (template->at[SURFACE] == 0 || surface[SURFACE_BYTES] != MISSING_BYTE)
        return;
    double hpa = scaled(signed_at(surface + 2, 4), signed_at(surface + 1, 1) + 2);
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

/* Clears the rest of the place, and how the field was made. What stays says what it is of. */
static void blank_place(uint8_t *section, size_t size, const struct template *template)
{
    const size_t *at = template->at;
    blank_time_and_member(section, template);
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

static bool is_unknown(const char *text)
{
    return ncref_slice_is_among(ncref_slice_of(text), "unknown,undef,missing,~") || !*text;
}

static void print_traits(const struct ncref_grib_product *product, struct ncref_buf *words)
{
    static const char *const derived[] = {"mean",   "weightedMean", "stdev", "normalizedStdev",
                                          "spread", "anomalyIndex"};
    const double *traits = product->traits;
    double kind = traits[PROBABILITY];
    if (kind == 2)
        ncref_buf_printf(words, "_from%gto%g", traits[LOWER_LIMIT], traits[UPPER_LIMIT]);
    else if (kind == 0 || kind == 4)
        ncref_buf_printf(words, "_below%g", traits[kind == 0 ? LOWER_LIMIT : UPPER_LIMIT]);
    else if (kind == 1 || kind == 3)
        ncref_buf_printf(words, "_above%g", traits[kind == 3 ? LOWER_LIMIT : UPPER_LIMIT]);
    else if (!isnan(kind))
        ncref_buf_printf(words, "_probability%g", kind);
    if (traits[DERIVED] >= 0 && traits[DERIVED] <= 5)
        ncref_buf_printf(words, "_%s", derived[(size_t)traits[DERIVED]]);
    else if (!isnan(traits[DERIVED]))
        ncref_buf_printf(words, "_derived%g", traits[DERIVED]);
    for (size_t i = 0; i < NCREF_GRIB_TRAITS; i++)
        if (ncref_grib_traits[i].word && !isnan(traits[i]))
            ncref_buf_printf(words, "_%s%g", ncref_grib_traits[i].word, traits[i]);
    if (*product->quantile)
        ncref_buf_printf(words, "_quantile%s", product->quantile);
    /* An analysis goes on as a forecast, and a control run is one of the members. */
    if (words->size == 0 && !is_unknown(product->data_type) &&
        !ncref_slice_is_among(ncref_slice_of(product->data_type), "an,fc,af,cf,pf,cp"))
        ncref_buf_printf(words, "_%s", product->data_type);
}

/* Keeps what may stand in a name, and makes the text one word. A comma is the decimal point of the
 * host's locale. */
static void make_word(char *text)
{
    for (char *at = text; *at; at++)
        if (!strchr("._+-", *at) && !(*at >= '0' && *at <= '9') &&
            !((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z'))
            *at = *at == ',' ? '.' : '_';
    if (!*text)
        memcpy(text, "-", 2);
}

static int put_words(struct ncref_grib_product *product, const struct ncref_grib_field *field,
                     double level_code, struct ncref_error *err)
{
    const uint8_t *section = field->sections[NCREF_GRIB_PRODUCT].bytes;
    char code[16] = "-";
    if (is_unknown(product->name))
        memcpy(product->name, product->short_name, sizeof product->name);
    if (is_unknown(product->name)) {
        (void)snprintf(product->name, sizeof product->name, "unknown");
        if (field->edition == 1)
            (void)snprintf(code, sizeof code, "%d_%d", section[3], section[8]);
        else
            (void)snprintf(code, sizeof code, "%d_%d_%d", field->discipline, section[9],
                           section[10]);
    }
    if (is_unknown(product->level_type))
        (void)snprintf(product->level_type, sizeof product->level_type, "level%.0f",
                       isnan(level_code) ? MISSING_BYTE : level_code);
    struct ncref_buf traits = {0};
    print_traits(product, &traits);
    char *texts[] = {product->name, product->centre, product->level_type, product->step_type,
                     traits.data};
    for (size_t i = 0; i < NCREF_COUNT_OF(texts) && texts[i]; i++)
        make_word(texts[i]);
    (void)snprintf(product->words, sizeof product->words, "%s %s %s %s %s %.150s", product->name,
                   code, product->centre, product->level_type, product->step_type,
                   traits.data ? traits.data + 1 : "-");
    bool has_failed = traits.failed;
    ncref_buf_reset(&traits);
    return has_failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

static int ask_product(const struct ncref_grib_field *field, struct ncref_buf *answer,
                       struct ncref_error *err)
{
    struct answers {
        struct ncref_grib_product product;
        double level_code, limits[2][2];
    } got = {0};
#define TEXT(name, member) NCREF_GRIB_KEY(name, TEXT, struct answers, product.member)
#define NUMBER(name, member) NCREF_GRIB_KEY(name, NUMBER, struct answers, member)
    static const struct ncref_grib_key fixed[] = {
        TEXT("cfVarName", name),
        TEXT("shortName", short_name),
        TEXT("name", long_name),
        TEXT("cfName", standard_name),
        TEXT("units", units),
        TEXT("typeOfLevel", level_type),
        TEXT("stepType", step_type),
        TEXT("dataType", data_type),
        TEXT("quantile", quantile),
        TEXT("centre", centre),
        TEXT("centreDescription", institution),
        NUMBER("edition", product.edition),
        NUMBER("paramId", product.parameter),
        NUMBER("subCentre", product.subcentre),
        NUMBER("level", product.level),
        NUMBER("topLevel", product.top),
        NUMBER("bottomLevel", product.bottom),
        NUMBER("number", product.member),
        NUMBER("directionNumber", product.direction),
        NUMBER("frequencyNumber", product.frequency),
        NUMBER("levelType", level_code),
        NUMBER("scaledValueOfLowerLimit", limits[0][0]),
        NUMBER("scaleFactorOfLowerLimit", limits[0][1]),
        NUMBER("scaledValueOfUpperLimit", limits[1][0]),
        NUMBER("scaleFactorOfUpperLimit", limits[1][1]),
    };
    struct ncref_grib_key keys[NCREF_COUNT_OF(fixed) + NCREF_GRIB_TRAITS];
    memcpy(keys, fixed, sizeof fixed);
    for (size_t i = 0; i < NCREF_GRIB_TRAITS; i++)
        keys[NCREF_COUNT_OF(fixed) + i] = (struct ncref_grib_key){
            ncref_grib_traits[i].key, NCREF_GRIB_NUMBER,
            offsetof(struct answers, product.traits) + i * sizeof(double), 0};
    NCREF_TRY(ask(field, keys, NCREF_COUNT_OF(keys), &got, err));
    struct ncref_grib_product *product = &got.product;
    for (int i = 0; i < 2; i++)
        product->traits[LOWER_LIMIT + i] =
            scaled(got.limits[i][0], isnan(got.limits[i][1]) ? 0 : got.limits[i][1]);
    char *texts[] = {product->long_name, product->standard_name, product->units};
    for (size_t i = 0; i < NCREF_COUNT_OF(texts); i++)
        if (is_unknown(texts[i]))
            *texts[i] = '\0';
    if (field->edition == 2 && !isnan(product->traits[PROBABILITY])) {
        /* ecCodes gives those of the parameter whose chance this is. */
        memcpy(product->units, "%", 2);
        *product->standard_name = '\0';
    }
    const uint8_t *section = field->sections[NCREF_GRIB_PRODUCT].bytes;
    NCREF_TRY(put_words(product, field, field->edition == 1 ? section[9] : got.level_code, err));
    ncref_buf_append(answer, product, sizeof *product);
    return NC_NOERR;
}

/* The value of a file's own map for the question, which is asked if it is new. */
static int look_up(struct ncref_map *known, const struct ncref_buf *question,
                   ncref_grib_asker *asker, const struct ncref_grib_field *field,
                   struct ncref_map_entry **entry, bool *is_new, struct ncref_error *err)
{
    *entry = question->failed ? NULL : ncref_map_add(known, question->data, question->size);
    if (!*entry)
        return NCREF_FAIL_MEMORY(err);
    *is_new = !(*entry)->value;
    if (known->count > NCREF_GRIB_MOST_PRODUCTS)
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "the file has more than the limit of %d kinds of field; split it",
                          NCREF_GRIB_MOST_PRODUCTS);
    return *is_new ? ncref_grib_answer(question, asker, field, &(*entry)->value, err) : NC_NOERR;
}

/* Appends a section, and gives its copy. */
static uint8_t *add_section(struct ncref_buf *question, struct ncref_grib_section section)
{
    uint8_t *copy = (uint8_t *)ncref_buf_extend(question, section.size);
    return copy && section.size > 0 ? memcpy(copy, section.bytes, section.size) : copy;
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

static int place_edition_1(const uint8_t *section, const struct ncref_grib_product *product,
                           struct ncref_grib_place *place, struct ncref_error *err)
{
    const uint8_t *date = section + DATE_AT;
    double time = 0;
    NCREF_TRY(to_seconds((struct tm){.tm_year = (section[24] - 20) * 100 + date[0],
                                     .tm_mon = date[1] - 1,
                                     .tm_mday = date[2],
                                     .tm_hour = date[3],
                                     .tm_min = date[4]},
                         &time, err));
    double steps[] = {section[18], section[19]};
    if (section[20] == 10)
        steps[0] = steps[1] = (double)ncref_load_be(section + 18, 2);
    else if (strcmp(product->step_type, "instant") == 0)
        steps[1] = steps[0];
    else if (strcmp(product->step_type, "accum") == 0 && section[20] == 0)
        steps[1] = steps[0], steps[0] = 0;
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

static int place_edition_2(const struct ncref_grib_field *field, const struct template *template,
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

static int find_edition_1(struct ncref_grib_products *products,
                          const struct ncref_grib_field *field, struct ncref_map_entry **entry,
                          struct ncref_error *err)
{
    const uint8_t *section = field->sections[NCREF_GRIB_PRODUCT].bytes;
    uint8_t *copy = add_section(&products->question, field->sections[NCREF_GRIB_PRODUCT]);
    if (copy) {
        blank(copy, DATE_AT, 8); /* with the steps and their unit */
        blank(copy, 24, 4);      /* the century and the scale of the values, */
        copy[25] = section[25];  /* but not the subcentre */
    }
    bool is_new = false;
    NCREF_TRY(look_up(&products->by_question, &products->question, ask_product, field, entry,
                      &is_new, err));
    uint8_t identity[] = {section[3], section[8], section[9]};
    if (is_new)
        ((struct ncref_grib_product *)(*entry)->value)->checksum =
            ncref_crc32c(0, identity, sizeof identity);
    return NC_NOERR;
}

static int find_edition_2(struct ncref_grib_products *products,
                          const struct ncref_grib_field *field, struct ncref_map_entry **entry,
                          const struct template **template, struct ncref_error *err)
{
    struct ncref_grib_section section = field->sections[NCREF_GRIB_PRODUCT];
    struct ncref_buf *question = &products->question;
    bool is_new = false;
    /* The section's length, its count of coefficients and its template's number. */
    ncref_buf_append(question, section.bytes, 9);
    NCREF_TRY(look_up(&products->templates, question, ask_template, field, entry, &is_new, err));
    *template = (*entry)->value;

    ncref_buf_truncate(question, 1);
    ncref_buf_append(question, &field->discipline, 1);
    uint8_t *copy = add_section(question, field->sections[NCREF_GRIB_IDENTIFICATION]);
    if (copy)
        blank(copy, DATE_AT, 7);
    (void)add_section(question, field->sections[NCREF_GRIB_LOCAL]);
    if (!(copy = add_section(question, section)))
        return NCREF_FAIL_MEMORY(err);
    blank_time_and_member(copy, *template);
    blank_common_level(copy, *template);
    NCREF_TRY(look_up(&products->by_question, question, ask_product, field, entry, &is_new, err));
    if (is_new) {
        blank_place(copy, section.size, *template);
        ((struct ncref_grib_product *)(*entry)->value)->checksum =
            ncref_crc32c(field->discipline, copy, section.size);
    }
    return NC_NOERR;
}

int ncref_grib_products_find(struct ncref_grib_products *products,
                             const struct ncref_grib_field *field, struct ncref_map_entry *product,
                             struct ncref_grib_place *place, struct ncref_error *err)
{
    struct ncref_map_entry *entry = NULL;
    const struct template *template = NULL;
    ncref_buf_truncate(&products->question, 0);
    ncref_buf_append(&products->question, &(uint8_t){(uint8_t)field->edition}, 1);
    NCREF_TRY(field->edition == 1 ? find_edition_1(products, field, &entry, err)
                                  : find_edition_2(products, field, &entry, &template, err));
    *product = *entry;
    const struct ncref_grib_product *found = entry->value;
    const double told[NCREF_GRIB_AXES] = {found->member,   0, 0, found->level, found->direction,
                                          found->frequency};
    for (int axis = 0; axis < NCREF_GRIB_AXES; axis++)
        place->along[axis] = (struct ncref_grib_point){
            isnan(told[axis]) ? NCREF_GRIB_NOWHERE : told[axis], NCREF_GRIB_NOWHERE};
    return template ? place_edition_2(field, template, found, place, err)
                    : place_edition_1(field->sections[NCREF_GRIB_PRODUCT].bytes, found, place, err);
}

void ncref_grib_products_reset(struct ncref_grib_products *products)
{
    ncref_map_reset(&products->by_question, free);
    ncref_map_reset(&products->templates, free);
    ncref_buf_reset(&products->question);
}

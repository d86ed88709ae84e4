/* What a field is of. ecCodes is asked once for each product, whatever its time and member. */
#include "sources/grib/product.h"

#include "base/checked.h"
#include "base/crc32c.h"
#include "io/slice.h"
#include "sources/grib/answers.h"
#include "sources/grib/place.h"

#include <stdio.h>
#include <stdlib.h>

enum { MISSING_LEVEL_CODE = 255 };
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
                       isnan(level_code) ? MISSING_LEVEL_CODE : level_code);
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
    NCREF_TRY(ncref_grib_ask_header(field, keys, NCREF_COUNT_OF(keys), &got, err));
    struct ncref_grib_product *product = &got.product;
    for (int i = 0; i < 2; i++)
        product->traits[LOWER_LIMIT + i] =
            ncref_grib_scaled(got.limits[i][0], isnan(got.limits[i][1]) ? 0 : got.limits[i][1]);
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

static int find_edition_1(struct ncref_grib_products *products,
                          const struct ncref_grib_field *field, struct ncref_map_entry **entry,
                          struct ncref_error *err)
{
    const uint8_t *section = field->sections[NCREF_GRIB_PRODUCT].bytes;
    uint8_t *copy = add_section(&products->question, field->sections[NCREF_GRIB_PRODUCT]);
    if (copy)
        ncref_grib_blank_edition_1(copy);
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
                          const struct ncref_grib_template **template, struct ncref_error *err)
{
    struct ncref_grib_section section = field->sections[NCREF_GRIB_PRODUCT];
    struct ncref_buf *question = &products->question;
    bool is_new = false;
    /* The section's length, its count of coefficients and its template's number. */
    ncref_buf_append(question, section.bytes, 9);
    NCREF_TRY(look_up(&products->templates, question, ncref_grib_ask_template, field, entry,
                      &is_new, err));
    *template = (*entry)->value;

    ncref_buf_truncate(question, 1);
    ncref_buf_append(question, &field->discipline, 1);
    uint8_t *copy = add_section(question, field->sections[NCREF_GRIB_IDENTIFICATION]);
    if (copy)
        ncref_grib_blank_run(copy);
    (void)add_section(question, field->sections[NCREF_GRIB_LOCAL]);
    if (!(copy = add_section(question, section)))
        return NCREF_FAIL_MEMORY(err);
    ncref_grib_blank_unnamed(copy, *template);
    NCREF_TRY(look_up(&products->by_question, question, ask_product, field, entry, &is_new, err));
    if (is_new) {
        ncref_grib_blank_place(copy, section.size, *template);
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
    const struct ncref_grib_template *template = NULL;
    ncref_buf_truncate(&products->question, 0);
    ncref_buf_append(&products->question, &(uint8_t){(uint8_t)field->edition}, 1);
    NCREF_TRY(field->edition == 1 ? find_edition_1(products, field, &entry, err)
                                  : find_edition_2(products, field, &entry, &template, err));
    *product = *entry;
    return ncref_grib_place_read(field, template, entry->value, place, err);
}

void ncref_grib_products_reset(struct ncref_grib_products *products)
{
    ncref_map_reset(&products->by_question, free);
    ncref_map_reset(&products->templates, free);
    ncref_buf_reset(&products->question);
}

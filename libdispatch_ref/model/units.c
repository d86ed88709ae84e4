#include "model/units.h"

#include "base/checked.h"
#include "model/calendar.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define MOST_FACTORS 8

struct factor {
    const char *name;
    size_t size;
    long power;
};

/* Factors never cancel, since "kg kg-1" and "m3 m-3" are different measures. */
struct product {
    struct factor factors[MOST_FACTORS];
    size_t count;
};

/* The first word of each stands for the others. */
static const char *const synonyms[] = {
    "m meter meters metre metres",
    "km kilometer kilometers kilometre kilometres",
    "cm centimeter centimeters centimetre centimetres",
    "mm millimeter millimeters millimetre millimetres",
    "kg kilogram kilograms",
    "g gram grams",
    "s sec secs second seconds",
    "min minute minutes",
    "h hr hour hours",
    "d day days",
    "yr year years",
    "K kelvin kelvins degK deg_K degree_K degrees_K degreeK degreesK",
    "degC celsius deg_C degree_C degrees_C degreeC degreesC degree_celsius degrees_celsius",
    "Pa pascal pascals",
    "hPa hectopascal hectopascals mbar millibar millibars",
    "W watt watts",
    "J joule joules",
    "N newton newtons",
    "mol mole moles",
    "% percent",
    "rad radian radians",
    "degree degrees",
    "degrees_north degree_north degrees_N degree_N degreesN degreeN",
    "degrees_east degree_east degrees_E degree_E degreesE degreeE",
};

/* Case counts in symbols, as in "Mm" and "mm", but not in names. */
static struct factor factor_named(const char *name, size_t size)
{
    int (*compare)(const char *, const char *, size_t) = size > 4 ? strncasecmp : strncmp;
    for (size_t i = 0; i < NCREF_COUNT_OF(synonyms); i++)
        for (const char *word = synonyms[i]; *word; word += strspn(word, " ")) {
            size_t length = strcspn(word, " ");
            if (length == size && compare(word, name, size) == 0)
                return (struct factor){synonyms[i], strcspn(synonyms[i], " "), 1};
            word += length;
        }
    return (struct factor){name, size, 1};
}

/* Reads a name and its power, as in "m", "m2", "m^-2" or "m**-2". Returns the rest, or null. */
static const char *read_factor(const char *text, int sign, struct product *product)
{
    size_t size = 0;
    while (isalpha((unsigned char)text[size]) || text[size] == '_' || text[size] == '%')
        size++;
    if (size == 0 || product->count == MOST_FACTORS)
        return NULL;
    struct factor *factor = &product->factors[product->count++];
    *factor = factor_named(text, size);
    text += size;
    const char *power = text + (*text == '^' ? 1 : strncmp(text, "**", 2) == 0 ? 2 : 0);
    const char *digit = power + (*power == '-');
    if (isdigit((unsigned char)*digit)) {
        factor->power = *power == '-' ? '0' - *digit : *digit - '0';
        text = digit + 1;
    }
    factor->power *= sign;
    return strchr(" .*/)", *text) ? text : NULL;
}

static const char *read_factors(const char *text, int sign, struct product *product)
{
    do
        text = read_factor(text, sign, product);
    while (text && !strchr("/)", *(text += strspn(text, " .*"))));
    return text;
}

/* "W/m2 K" is not read: UDUNITS multiplies by the kelvin, and people mean to divide by it. */
static bool read_product(const char *text, struct product *product)
{
    text += strspn(text, " ");
    text = strncmp(text, "1/", 2) == 0 ? text + 1 : read_factors(text, 1, product);
    while (text && *(text += strspn(text, " ")) == '/') {
        text += 1 + strspn(text + 1, " ");
        if (*text == '(') {
            text = read_factors(text + 1, -1, product);
            text = text && *text == ')' ? text + 1 : NULL;
        } else {
            text = read_factor(text, -1, product);
        }
    }
    return text && !*text;
}

static size_t count_equal(const struct product *product, const struct factor *wanted)
{
    size_t count = 0;
    for (const struct factor *own = product->factors; own < product->factors + product->count;
         own++)
        count += own->power == wanted->power && own->size == wanted->size &&
                 memcmp(own->name, wanted->name, own->size) == 0;
    return count;
}

bool ncref_units_are_synonyms(const char *a, const char *b)
{
    struct product left = {0};
    struct product right = {0};
    if (ncref_units_are_time(a) || !read_product(a, &left) || !read_product(b, &right))
        return false;
    for (size_t i = 0; i < left.count; i++)
        if (count_equal(&left, &left.factors[i]) != count_equal(&right, &left.factors[i]))
            return false;
    return left.count == right.count;
}

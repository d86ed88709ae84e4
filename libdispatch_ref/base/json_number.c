/* The numbers in the trees of json_tree.h. */
#include "base/json_tree.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* It is a static object in glibc, so this allocates nothing and cannot fail. */
static locale_t get_c_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

double ncref_strtod(const char *text, char **end)
{
    return strtod_l(text, end, get_c_locale());
}

bool ncref_json_is_integer(const struct ncref_item *item)
{
    return ncref_json_is_number(item) && item->text[strspn(item->text, "-0123456789")] == '\0';
}

bool ncref_json_to_double(const struct ncref_item *item, double *value)
{
    if (!ncref_json_is_number(item))
        return false;
    *value = ncref_strtod(item->text, NULL);
    return true;
}

/* Splits a whole number of up to 64 bits into its sign and magnitude. */
static bool to_magnitude(const struct ncref_item *item, bool *is_negative, uint64_t *magnitude)
{
    if (ncref_json_is_integer(item)) {
        *is_negative = item->text[0] == '-';
        errno = 0;
        *magnitude = strtoull(item->text + *is_negative, NULL, 10);
        return errno == 0;
    }
    double value;
    if (!ncref_json_to_double(item, &value) || !(fabs(value) < 0x1p64) || value != floor(value))
        return false;
    *is_negative = value < 0;
    *magnitude = (uint64_t)fabs(value);
    return true;
}

bool ncref_json_to_int64(const struct ncref_item *item, int64_t *value)
{
    bool is_negative;
    uint64_t magnitude;
    if (!to_magnitude(item, &is_negative, &magnitude) ||
        magnitude > (uint64_t)INT64_MAX + is_negative)
        return false;
    *value = (int64_t)(is_negative ? 0 - magnitude : magnitude);
    return true;
}

bool ncref_json_to_uint64(const struct ncref_item *item, uint64_t *value)
{
    bool is_negative;
    uint64_t magnitude;
    if (!to_magnitude(item, &is_negative, &magnitude) || (is_negative && magnitude != 0))
        return false;
    *value = magnitude;
    return true;
}

static struct ncref_item *new_number(const char *literal)
{
    return ncref_json_new_literal(literal, strlen(literal));
}

struct ncref_item *ncref_json_new_int64(int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return new_number(text);
}

struct ncref_item *ncref_json_new_uint64(uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    return new_number(text);
}

struct ncref_item *ncref_json_new_double(double value)
{
    if (!isfinite(value))
        return new_number(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
    char text[32];
    int size = 0;
    locale_t hosts_locale = uselocale(get_c_locale());
    for (int digits = 15; digits <= 17; digits++) {
        size = snprintf(text, sizeof text, "%.*g", digits, value);
        if (ncref_strtod(text, NULL) == value)
            break;
    }
    uselocale(hosts_locale);
    if (!strpbrk(text, ".e"))
        snprintf(text + size, sizeof text - (size_t)size, ".0");
    return new_number(text);
}

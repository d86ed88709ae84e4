#include "base/json_tree.h"

#include "base/json.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define DEEPEST_NESTING 200

static locale_t c_locale;

static void make_c_locale(void)
{
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* static in glibc, so it cannot fail */
}

static locale_t get_c_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return c_locale;
}

double ncref_strtod(const char *text, char **end)
{
    return strtod_l(text, end, get_c_locale());
}

/* A string's `valueint` is its size, since it may hold NULs. */
static cJSON *new_item(int type, const char *text, size_t size)
{
    cJSON *item = size < INT_MAX ? cJSON_CreateNull() : NULL;
    char *copy = item ? cJSON_malloc(size + 1) : NULL;
    if (!copy) {
        cJSON_Delete(item);
        return NULL;
    }
    if (size > 0)
        memcpy(copy, text, size);
    copy[size] = '\0';
    item->type = type;
    item->valuestring = copy;
    item->valueint = type == cJSON_String && strlen(copy) < size ? (int)size : 0;
    return item;
}

cJSON *ncref_json_new_text(const char *text, size_t size)
{
    return new_item(cJSON_String, text, size);
}

static bool span_is(struct ncref_json_span span, const char *word)
{
    return span.size == strlen(word) && memcmp(span.text, word, span.size) == 0;
}

static bool is_number_literal(const char *text)
{
    const char *digits = text + (*text == '-');
    if (strcmp(text, "NaN") == 0 || strcmp(digits, "Infinity") == 0)
        return true;
    if (*digits < '0' || *digits > '9' || digits[strspn(digits, "0123456789.eE+-")] != '\0')
        return false;
    char *end;
    ncref_strtod(text, &end);
    return *end == '\0';
}

static cJSON *read_word(struct ncref_json *json)
{
    struct ncref_json_span word;
    if (!ncref_json_word(json, &word))
        return NULL;
    if (span_is(word, "null"))
        return cJSON_CreateNull();
    if (span_is(word, "true") || span_is(word, "false"))
        return cJSON_CreateBool(span_is(word, "true"));
    cJSON *number = new_item(cJSON_Raw, word.text, word.size);
    if (number && !is_number_literal(number->valuestring)) {
        json->at = word.text;
        ncref_json_expected(json, "a value");
    }
    return number;
}

static bool read_text(struct ncref_json *json, struct ncref_buf *text)
{
    struct ncref_json_span span;
    ncref_buf_truncate(text, 0);
    return ncref_json_string(json, &span) && ncref_json_unescape(json, span, text);
}

static bool read_name(struct ncref_json *json, struct ncref_buf *name)
{
    if (!read_text(json, name))
        return false;
    if (name->size == 0 || strlen(name->data) == name->size)
        return true;
    struct ncref_buf spelled = {0};
    for (size_t i = 0; i < name->size; i++) {
        if (name->data[i] == '\0')
            ncref_buf_puts(&spelled, NCREF_JSON_NUL_IN_NAME);
        else
            ncref_buf_append(&spelled, &name->data[i], 1);
    }
    ncref_buf_reset(name);
    *name = spelled;
    return !name->failed || ncref_json_check(json, NCREF_FAIL_MEMORY(json->err));
}

/* Takes `item` over. `name` is null for an array's. */
static bool add_child(cJSON *parent, const char *name, cJSON *item)
{
    if (name ? cJSON_AddItemToObject(parent, name, item) : cJSON_AddItemToArray(parent, item))
        return true;
    cJSON_Delete(item);
    return false;
}

static cJSON *read_value(struct ncref_json *json, int depth);

static cJSON *read_container(struct ncref_json *json, bool is_object, int depth)
{
    if (depth > DEEPEST_NESTING) {
        ncref_json_check(json, NCREF_FAIL(json->err, NCREF_EBROKEN,
                                          "the JSON nests deeper than %d levels", DEEPEST_NESTING));
        return NULL;
    }
    cJSON *container = is_object ? cJSON_CreateObject() : cJSON_CreateArray();
    struct ncref_buf name = {0};
    for (size_t i = 0; container && ncref_json_next(json, is_object ? '}' : ']', i); i++) {
        if (is_object && !(read_name(json, &name) && ncref_json_colon(json)))
            break;
        if (!add_child(container, name.data, read_value(json, depth))) {
            cJSON_Delete(container);
            container = NULL;
        }
    }
    ncref_buf_reset(&name);
    return container;
}

static cJSON *read_value(struct ncref_json *json, int depth)
{
    cJSON *item = NULL;
    if (ncref_json_accept(json, '{')) {
        item = read_container(json, true, depth + 1);
    } else if (ncref_json_accept(json, '[')) {
        item = read_container(json, false, depth + 1);
    } else if (ncref_json_peek(json) == '"') {
        struct ncref_buf text = {0};
        if (read_text(json, &text))
            item = ncref_json_new_text(text.data, text.size);
        ncref_buf_reset(&text);
    } else {
        item = read_word(json);
    }
    if (!item && json->status == NC_NOERR)
        ncref_json_check(json, NCREF_FAIL_MEMORY(json->err));
    if (json->status == NC_NOERR)
        return item;
    cJSON_Delete(item);
    return NULL;
}

cJSON *ncref_json_read_tree(struct ncref_json *json)
{
    return read_value(json, 0);
}

int ncref_json_parse(const void *text, size_t size, cJSON **tree, struct ncref_error *err)
{
    struct ncref_json json;
    ncref_json_init_text(&json, text, size, err);
    *tree = ncref_json_read_tree(&json);
    if (ncref_json_peek(&json) != NCREF_JSON_END) {
        ncref_json_expected(&json, "the end of the text");
        cJSON_Delete(*tree);
        *tree = NULL;
    }
    return json.status;
}

cJSON *ncref_json_copy(const cJSON *tree)
{
    if (cJSON_IsString(tree))
        return ncref_json_new_text(tree->valuestring, ncref_json_text_size(tree));
    cJSON *copy = cJSON_Duplicate(tree, false);
    const cJSON *child;
    cJSON_ArrayForEach (child, tree) {
        const char *name = cJSON_IsObject(tree) ? child->string : NULL;
        if (!add_child(copy, name, ncref_json_copy(child))) {
            cJSON_Delete(copy);
            return NULL;
        }
    }
    return copy;
}

const cJSON *ncref_json_member(const cJSON *object, const char *name)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
}

const char *ncref_json_member_text(const cJSON *object, const char *name)
{
    const cJSON *member = ncref_json_member(object, name);
    return cJSON_IsString(member) ? member->valuestring : NULL;
}

size_t ncref_json_text_size(const cJSON *string)
{
    if (!cJSON_IsString(string))
        return 0;
    return string->valueint > 0 ? (size_t)string->valueint : strlen(string->valuestring);
}

bool ncref_json_is_number(const cJSON *item)
{
    return cJSON_IsRaw(item);
}

bool ncref_json_is_integer(const cJSON *item)
{
    return cJSON_IsRaw(item) && item->valuestring[strspn(item->valuestring, "-0123456789")] == '\0';
}

bool ncref_json_to_double(const cJSON *item, double *value)
{
    if (!ncref_json_is_number(item))
        return false;
    *value = ncref_strtod(item->valuestring, NULL);
    return true;
}

/* Splits a whole number of up to 64 bits into its sign and magnitude. */
static bool to_magnitude(const cJSON *item, bool *is_negative, uint64_t *magnitude)
{
    if (ncref_json_is_integer(item)) {
        *is_negative = item->valuestring[0] == '-';
        errno = 0;
        *magnitude = strtoull(item->valuestring + *is_negative, NULL, 10);
        return errno == 0;
    }
    double value;
    if (!ncref_json_to_double(item, &value) || !(fabs(value) < 0x1p64) || value != floor(value))
        return false;
    *is_negative = value < 0;
    *magnitude = (uint64_t)fabs(value);
    return true;
}

bool ncref_json_to_int64(const cJSON *item, int64_t *value)
{
    bool is_negative;
    uint64_t magnitude;
    if (!to_magnitude(item, &is_negative, &magnitude) ||
        magnitude > (uint64_t)INT64_MAX + is_negative)
        return false;
    *value = (int64_t)(is_negative ? 0 - magnitude : magnitude);
    return true;
}

bool ncref_json_to_uint64(const cJSON *item, uint64_t *value)
{
    bool is_negative;
    uint64_t magnitude;
    if (!to_magnitude(item, &is_negative, &magnitude) || (is_negative && magnitude != 0))
        return false;
    *value = magnitude;
    return true;
}

cJSON *ncref_json_new_int64(int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return cJSON_CreateRaw(text);
}

cJSON *ncref_json_new_uint64(uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    return cJSON_CreateRaw(text);
}

cJSON *ncref_json_new_double(double value)
{
    if (!isfinite(value))
        return cJSON_CreateRaw(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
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
    return cJSON_CreateRaw(text);
}

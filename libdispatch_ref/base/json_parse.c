/* Reads the trees of json_tree.h. */
#include "base/json_tree.h"

#include "base/json.h"

#define DEEPEST_NESTING 200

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

static struct ncref_item *read_word(struct ncref_json *json)
{
    struct ncref_json_span word;
    if (!ncref_json_word(json, &word))
        return NULL;
    if (span_is(word, "null"))
        return ncref_json_new_null();
    if (span_is(word, "true") || span_is(word, "false"))
        return ncref_json_new_bool(span_is(word, "true"));
    struct ncref_item *number = ncref_json_new_literal(word.text, word.size);
    if (number && !is_number_literal(number->text)) {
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

static struct ncref_item *read_value(struct ncref_json *json, int depth);

static struct ncref_item *read_container(struct ncref_json *json, bool is_object, int depth)
{
    if (depth > DEEPEST_NESTING) {
        ncref_json_check(json, NCREF_FAIL(json->err, NCREF_EBROKEN,
                                          "the JSON nests deeper than %d levels", DEEPEST_NESTING));
        return NULL;
    }
    struct ncref_item *container = is_object ? ncref_json_new_object() : ncref_json_new_array();
    struct ncref_buf name = {0};
    for (size_t i = 0; container && ncref_json_next(json, is_object ? '}' : ']', i); i++) {
        if (is_object && !(read_name(json, &name) && ncref_json_colon(json)))
            break;
        if (!ncref_json_put(container, name.data, read_value(json, depth))) {
            ncref_json_free(container);
            container = NULL;
        }
    }
    ncref_buf_reset(&name);
    return container;
}

static struct ncref_item *read_value(struct ncref_json *json, int depth)
{
    struct ncref_item *item = NULL;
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
    ncref_json_free(item);
    return NULL;
}

struct ncref_item *ncref_json_read_tree(struct ncref_json *json)
{
    return read_value(json, 0);
}

int ncref_json_parse(const void *text, size_t size, struct ncref_item **tree,
                     struct ncref_error *err)
{
    struct ncref_json json;
    ncref_json_init_text(&json, text, size, err);
    *tree = ncref_json_read_tree(&json);
    if (ncref_json_peek(&json) != NCREF_JSON_END) {
        ncref_json_expected(&json, "the end of the text");
        ncref_json_free(*tree);
        *tree = NULL;
    }
    return json.status;
}

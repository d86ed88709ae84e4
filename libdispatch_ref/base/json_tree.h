/* JSON metadata as trees that lose nothing: a number keeps its literal (NaN and the infinities
 * too), and a string its NULs.
 *
 * Every function accepts null items, and those that make one return null if memory ran out. So a
 * chain of calls needs one check at its end. */
#ifndef NCREF_BASE_JSON_TREE_H
#define NCREF_BASE_JSON_TREE_H

#include "base/buf.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct ncref_json;

enum ncref_item_kind {
    NCREF_ITEM_NULL,
    NCREF_ITEM_FALSE,
    NCREF_ITEM_TRUE,
    NCREF_ITEM_NUMBER,
    NCREF_ITEM_STRING,
    NCREF_ITEM_ARRAY,
    NCREF_ITEM_OBJECT,
};

struct ncref_item {
    enum ncref_item_kind kind;
    char *name; /* of an object's member */
    char *text; /* a string, or a number's literal, with a NUL after `text_size` bytes */
    size_t text_size;
    struct ncref_item *first; /* of an array's or object's children */
    struct ncref_item *next;
    struct ncref_item *prev; /* of a first child, the last one */
};

/* A name ends at a NUL, so one inside it is held as this, which UTF-8 never has. */
#define NCREF_JSON_NUL_IN_NAME "\xc0\x80"

#define NCREF_JSON_EACH(item, parent)                                                              \
    for ((item) = (parent) ? (parent)->first : NULL; (item); (item) = (item)->next)

/* Parses a whole document, which may start with a byte order mark. */
int ncref_json_parse(const void *text, size_t size, struct ncref_item **tree,
                     struct ncref_error *err);
/* Parses the tokenizer's next value. Null if the tokenizer has failed. */
struct ncref_item *ncref_json_read_tree(struct ncref_json *json);
struct ncref_item *ncref_json_copy(const struct ncref_item *tree);
void ncref_json_free(struct ncref_item *tree);

static inline bool ncref_json_is_null(const struct ncref_item *item)
{
    return item && item->kind == NCREF_ITEM_NULL;
}

static inline bool ncref_json_is_false(const struct ncref_item *item)
{
    return item && item->kind == NCREF_ITEM_FALSE;
}

static inline bool ncref_json_is_true(const struct ncref_item *item)
{
    return item && item->kind == NCREF_ITEM_TRUE;
}

static inline bool ncref_json_is_number(const struct ncref_item *item)
{
    return item && item->kind == NCREF_ITEM_NUMBER;
}

static inline bool ncref_json_is_string(const struct ncref_item *item)
{
    return item && item->kind == NCREF_ITEM_STRING;
}

static inline bool ncref_json_is_array(const struct ncref_item *item)
{
    return item && item->kind == NCREF_ITEM_ARRAY;
}

static inline bool ncref_json_is_object(const struct ncref_item *item)
{
    return item && item->kind == NCREF_ITEM_OBJECT;
}

static inline bool ncref_json_is_bool(const struct ncref_item *item)
{
    return ncref_json_is_true(item) || ncref_json_is_false(item);
}

/* Whether two trees are the same but for the order of their members. */
bool ncref_json_equal(const struct ncref_item *a, const struct ncref_item *b);

/* Children. Each takes time in proportion to their number, and gives null if there is none. */
int ncref_json_count(const struct ncref_item *parent);
struct ncref_item *ncref_json_at(const struct ncref_item *parent, int position);
struct ncref_item *ncref_json_member(const struct ncref_item *object, const char *name);
struct ncref_item *ncref_json_member_in_any_case(const struct ncref_item *object, const char *name);

/* A string's text, or null. */
char *ncref_json_text(const struct ncref_item *string);
const char *ncref_json_member_text(const struct ncref_item *object, const char *name);
/* The bytes of a string, NULs inside it included. */
size_t ncref_json_text_size(const struct ncref_item *string);

/* True for a number written without a point or an exponent. */
bool ncref_json_is_integer(const struct ncref_item *item);
/* Each is true if the item is a number that the type holds exactly: 2.0 is an integer here. */
bool ncref_json_to_int64(const struct ncref_item *item, int64_t *value);
bool ncref_json_to_uint64(const struct ncref_item *item, uint64_t *value);
/* True for any number. */
bool ncref_json_to_double(const struct ncref_item *item, double *value);

struct ncref_item *ncref_json_new_null(void);
struct ncref_item *ncref_json_new_bool(bool value);
struct ncref_item *ncref_json_new_array(void);
struct ncref_item *ncref_json_new_object(void);
struct ncref_item *ncref_json_new_string(const char *text);
struct ncref_item *ncref_json_new_text(const char *text, size_t size);
/* Numbers print exactly. A double always shows a point or an exponent, or is a bare NaN, Infinity
 * or -Infinity as Python writes them. */
struct ncref_item *ncref_json_new_int64(int64_t value);
struct ncref_item *ncref_json_new_uint64(uint64_t value);
struct ncref_item *ncref_json_new_double(double value);
struct ncref_item *ncref_json_new_literal(const char *text, size_t size);

/* These take `item` over, also when they fail. `put` appends, with a null name to an array, and
 * returns the item; `set` replaces a member of that name in its place. */
struct ncref_item *ncref_json_put(struct ncref_item *parent, const char *name,
                                  struct ncref_item *item);
bool ncref_json_push(struct ncref_item *array, struct ncref_item *item);
bool ncref_json_set(struct ncref_item *object, const char *name, struct ncref_item *item);

/* These append a new member and return it. */
struct ncref_item *ncref_json_put_string(struct ncref_item *object, const char *name,
                                         const char *text);
struct ncref_item *ncref_json_put_array(struct ncref_item *object, const char *name);
struct ncref_item *ncref_json_put_object(struct ncref_item *object, const char *name);

/* These take both over, and return the array or object with the item appended. */
struct ncref_item *ncref_json_pushed(struct ncref_item *array, struct ncref_item *item);
struct ncref_item *ncref_json_with(struct ncref_item *object, const char *name,
                                   struct ncref_item *item);
/* An object of one member. */
struct ncref_item *ncref_json_pair(const char *name, struct ncref_item *item);

/* These hand a child to the caller. */
struct ncref_item *ncref_json_take(struct ncref_item *parent, struct ncref_item *child);
struct ncref_item *ncref_json_take_member(struct ncref_item *object, const char *name);
void ncref_json_remove_member(struct ncref_item *object, const char *name);

/* Appends `text` as a quoted JSON string. */
void ncref_json_quote(const char *text, size_t size, struct ncref_buf *out);
/* Appends the tree without white space. */
void ncref_json_print(const struct ncref_item *tree, struct ncref_buf *out);
/* The same with NaN and the infinities in quotes, for parsers that know only standard JSON. */
void ncref_json_print_strict(const struct ncref_item *tree, struct ncref_buf *out);

/* strtod, whatever locale the host program chose. */
double ncref_strtod(const char *text, char **end);

#endif

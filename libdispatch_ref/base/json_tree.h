/* Metadata as cJSON trees, parsed by ncref's tokenizer so that nothing is lost.
 *
 * A parsed number is a cJSON_Raw item that holds its literal (NaN and the infinities too), so it
 * prints as it was written. Read numbers only through the functions here. */
#ifndef NCREF_BASE_JSON_TREE_H
#define NCREF_BASE_JSON_TREE_H

#include "base/buf.h"
#include "base/error.h"

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

/* cJSON's own numbers are doubles, which lose digits. */
#pragma GCC poison cJSON_CreateNumber cJSON_AddNumberToObject

struct ncref_json;

/* cJSON's member names end at a NUL, so one inside them is held as this, which UTF-8 never has. */
#define NCREF_JSON_NUL_IN_NAME "\xc0\x80"

/* Parses a whole document, which may start with a byte order mark. */
int ncref_json_parse(const void *text, size_t size, cJSON **tree, struct ncref_error *err);
/* Parses the tokenizer's next value. Null if the tokenizer has failed. */
cJSON *ncref_json_read_tree(struct ncref_json *json);
/* A deep copy, or null. Use it and never cJSON_Duplicate, which cuts strings at a NUL. */
cJSON *ncref_json_copy(const cJSON *tree);

/* These accept a null item. */
const cJSON *ncref_json_member(const cJSON *object, const char *name);
/* A string member's text, or null. */
const char *ncref_json_member_text(const cJSON *object, const char *name);
/* The bytes of a string item, NULs inside it included. */
size_t ncref_json_text_size(const cJSON *string);
bool ncref_json_is_number(const cJSON *item);
/* True for a number written without a point or an exponent. */
bool ncref_json_is_integer(const cJSON *item);
/* Each is true if the item is a number that the type holds exactly: 2.0 is an integer here. */
bool ncref_json_to_int64(const cJSON *item, int64_t *value);
bool ncref_json_to_uint64(const cJSON *item, uint64_t *value);
/* True for any number. */
bool ncref_json_to_double(const cJSON *item, double *value);

/* Items that print exactly. A double always shows a point or an exponent, or is a bare NaN,
 * Infinity or -Infinity as Python writes them. Text may hold NULs. */
cJSON *ncref_json_new_int64(int64_t value);
cJSON *ncref_json_new_uint64(uint64_t value);
cJSON *ncref_json_new_double(double value);
cJSON *ncref_json_new_text(const char *text, size_t size);

/* Appends `text` as a quoted JSON string. */
void ncref_json_quote(const char *text, size_t size, struct ncref_buf *out);
/* Appends the tree without white space. Unlike cJSON_Print, it keeps NULs in strings. */
void ncref_json_print(const cJSON *tree, struct ncref_buf *out);

/* strtod, whatever locale the host program chose. */
double ncref_strtod(const char *text, char **end);

#endif

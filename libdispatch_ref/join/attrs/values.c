#include "join/attrs/values.h"

#include "base/json_tree.h"
#include "model/numbers.h"
#include "model/types.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS " \t\r\n,"
#define PRINTING_ERROR 1e-14L /* of a double that was printed with 15 digits */

/* A number, a word or a sign of punctuation. */
struct token {
    const char *word; /* null for a number */
    size_t size;
    long double number;
    bool is_float;
};

struct tokenizer {
    const struct ncref_attr *attr;
    size_t position;  /* of the next number or string */
    const char *rest; /* of the text in hand */
};

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static struct token read_token(const char *text)
{
    char *end;
    struct token token = {.number = ncref_strtod(text, &end)};
    token.is_float = end > text && *end == 'f';
    end += end > text && *end && strchr("fbs", *end); /* CDL's marks of a type */
    token.size = (size_t)(end - text);
    if (token.size > 0 && !is_in_word(*end))
        return token;
    token = (struct token){.word = text, .size = 1};
    while (is_in_word(*text) && is_in_word(text[token.size]))
        token.size++;
    return token;
}

static bool next_token(struct tokenizer *in, struct token *token)
{
    const struct ncref_attr *attr = in->attr;
    if (ncref_type_is_number(attr->type)) {
        if (in->position == attr->length)
            return false;
        *token = (struct token){.number = ncref_number_at(attr->type, attr->values, in->position++),
                                .is_float = attr->type == NC_FLOAT};
        return true;
    }
    while (!in->rest || !*(in->rest += strspn(in->rest, SEPARATORS))) {
        if (in->position == (attr->type == NC_CHAR ? 1 : attr->length))
            return false;
        in->rest = attr->type == NC_CHAR ? attr->values : ((char **)attr->values)[in->position];
        in->position++;
    }
    *token = read_token(in->rest);
    in->rest += token->size;
    return true;
}

/* A float that was widened to a double shows it by its digits, as in 0.009999999776482582. */
static bool was_float(const struct token *token)
{
    char text[32];
    snprintf(text, sizeof text, "%.9Lg", token->number);
    bool is_integer = token->number == floorl(token->number) && fabsl(token->number) <= 0x1p64L;
    return token->is_float || (!is_integer && (float)token->number == token->number &&
                               strtod(text, NULL) != token->number);
}

static bool numbers_agree(const struct token *a, const struct token *b, int period)
{
    long double left = a->number;
    long double right = b->number;
    if (left == right || !isfinite(left) || !isfinite(right))
        return left == right || (isnan(left) && isnan(right));
    long double distance = fabsl(period > 0 ? remainderl(left - right, period) : left - right);
    long double size = fmaxl(fabsl(left), fabsl(right));
    if (was_float(a) || was_float(b))
        return distance <= size * FLT_EPSILON / 2;
    bool are_whole = left == floorl(left) && right == floorl(right) && size <= 0x1p64L;
    return distance <= (are_whole ? 0 : size * PRINTING_ERROR);
}

bool ncref_attr_values_agree(const struct ncref_attr *a, const struct ncref_attr *b, int period)
{
    if (ncref_attr_equals(a, b))
        return true;
    struct tokenizer left = {.attr = a};
    struct tokenizer right = {.attr = b};
    struct token own;
    struct token other;
    while (next_token(&left, &own)) {
        if (!next_token(&right, &other) || !own.word != !other.word)
            return false;
        if (own.word ? own.size != other.size || strncasecmp(own.word, other.word, own.size) != 0
                     : !numbers_agree(&own, &other, period))
            return false;
    }
    return !next_token(&right, &other);
}

bool ncref_attr_is_blank(const struct ncref_attr *attr)
{
    return !attr || !next_token(&(struct tokenizer){.attr = attr}, &(struct token){0});
}

bool ncref_attr_spells_numbers(const struct ncref_attr *attr)
{
    struct tokenizer in = {.attr = attr};
    for (struct token token; attr && next_token(&in, &token);)
        if (token.word)
            return false;
    return !ncref_attr_is_blank(attr);
}

/* With the fewest digits that give the number back. */
static void print_number(long double number, nc_type type, struct ncref_buf *text)
{
    char printed[32];
    int digits = type == NC_FLOAT ? FLT_DIG : type == NC_DOUBLE ? DBL_DIG : 20;
    do
        snprintf(printed, sizeof printed, "%.*Lg", digits++, number);
    while (digits <= DBL_DECIMAL_DIG &&
           (type == NC_FLOAT ? strtof(printed, NULL) : strtod(printed, NULL)) != number);
    ncref_buf_puts(text, printed);
}

void ncref_attr_print(const struct ncref_attr *attr, struct ncref_buf *text)
{
    ncref_buf_puts(text, attr->type == NC_CHAR ? attr->values : "");
    for (size_t i = 0; attr->type != NC_CHAR && i < attr->length; i++) {
        ncref_buf_puts(text, i > 0 ? "," : "");
        if (attr->type != NC_STRING)
            print_number(ncref_number_at(attr->type, attr->values, i), attr->type, text);
        else if (((char **)attr->values)[i])
            ncref_buf_puts(text, ((char **)attr->values)[i]);
    }
}

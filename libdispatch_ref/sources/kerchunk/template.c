#include "sources/kerchunk/template.h"

#include "base/checked.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DEEPEST_NESTING 32
#define MOST_KEYWORDS 16
#define MOST_TOTAL_GIB 8
#define MOST_CALLS 1000
#define LONGEST_RESULT (64 * NCREF_KIB)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

struct renderer {
    const char *at;
    const struct ncref_template_scope *scope;
    struct ncref_buf *out;
    int depth;
    int calls;
    struct ncref_error *err;
};

static int render(struct renderer *renderer);
static int evaluate_sum(struct renderer *renderer, struct ncref_binding *value);

static bool accept(struct renderer *renderer, const char *token)
{
    renderer->at += strspn(renderer->at, " \t\r\n");
    if (strncmp(renderer->at, token, strlen(token)) != 0)
        return false;
    renderer->at += strlen(token);
    return true;
}

static int refuse(const struct renderer *renderer)
{
    return NCREF_FAIL(renderer->err, NCREF_EBROKEN,
                      "cannot evaluate the template at \"%.30s\": only names, integers, "
                      "+ - * // %% and calls with keywords are supported",
                      renderer->at);
}

static int expect(struct renderer *renderer, const char *token)
{
    return accept(renderer, token) ? NC_NOERR : refuse(renderer);
}

static void take_name(struct renderer *renderer, struct ncref_binding *binding)
{
    accept(renderer, "");
    binding->name = renderer->at;
    binding->name_size = strspn(renderer->at, NAME_CHARACTERS);
    renderer->at += binding->name_size;
}

/* Renders `text` straight into the output, so the call's value is empty text. */
static int call(struct renderer *renderer, const char *text)
{
    struct ncref_binding keywords[MOST_KEYWORDS] = {0};
    struct ncref_template_scope scope = {renderer->scope->templates, keywords, 0};
    while (!accept(renderer, ")")) {
        if (scope.binding_count == MOST_KEYWORDS)
            return refuse(renderer);
        struct ncref_binding name;
        struct ncref_binding *keyword = &keywords[scope.binding_count++];
        size_t rendered = renderer->out->size;
        take_name(renderer, &name);
        NCREF_TRY(expect(renderer, "="));
        NCREF_TRY(evaluate_sum(renderer, keyword));
        if (renderer->out->size != rendered) /* a call inside an argument */
            return refuse(renderer);
        keyword->name = name.name;
        keyword->name_size = name.name_size;
        accept(renderer, ",");
    }
    if (++renderer->calls > MOST_CALLS)
        return NCREF_FAIL(renderer->err, NCREF_EBROKEN, "a template makes more than %d calls",
                          MOST_CALLS);
    struct renderer inner = *renderer;
    inner.at = text;
    inner.scope = &scope;
    int status = render(&inner);
    renderer->calls = inner.calls;
    return status;
}

static int evaluate_name(struct renderer *renderer, struct ncref_binding *value)
{
    take_name(renderer, value);
    if (value->name_size == 0)
        return refuse(renderer);
    const struct ncref_template_scope *scope = renderer->scope;
    for (size_t i = 0; i < scope->binding_count; i++) {
        if (scope->bindings[i].name_size == value->name_size &&
            memcmp(scope->bindings[i].name, value->name, value->name_size) == 0) {
            *value = scope->bindings[i];
            return NC_NOERR;
        }
    }
    const struct ncref_map_entry *entry =
        ncref_map_find(scope->templates, value->name, value->name_size);
    if (!entry)
        return NCREF_FAIL(renderer->err, NCREF_EBROKEN, "there is no template \"%.*s\"",
                          (int)ncref_min(value->name_size, 100), value->name);
    value->text = entry->value;
    if (accept(renderer, "("))
        return call(renderer, value->text);
    value->text_size = strlen(value->text);
    return NC_NOERR;
}

/* Python's arithmetic, in which division rounds down. */
static int apply(const struct renderer *renderer, char operation, struct ncref_binding *left,
                 const struct ncref_binding *right)
{
    if (left->text || right->text)
        return NCREF_FAIL(renderer->err, NCREF_EBROKEN, "a template does arithmetic on text");
    int64_t a = left->number;
    int64_t b = right->number;
    bool fits;
    if (operation == '+') {
        fits = NCREF_ADD_FITS(a, b, &left->number);
    } else if (operation == '-') {
        fits = !__builtin_sub_overflow(a, b, &left->number);
    } else if (operation == '*') {
        fits = NCREF_MUL_FITS(a, b, &left->number);
    } else {
        fits = b != 0 && a != INT64_MIN;
        bool rounds = fits && a % b != 0 && (a < 0) != (b < 0);
        if (fits)
            left->number = operation == '/' ? a / b - rounds : a % b + (rounds ? b : 0);
    }
    if (!fits)
        return NCREF_FAIL(renderer->err, NCREF_EBROKEN, "a template overflows or divides by zero");
    return NC_NOERR;
}

static int evaluate_factor(struct renderer *renderer, struct ncref_binding *value);

static int evaluate_primary(struct renderer *renderer, struct ncref_binding *value)
{
    if (accept(renderer, "(")) {
        NCREF_TRY(evaluate_sum(renderer, value));
        return expect(renderer, ")");
    }
    if (accept(renderer, "-")) {
        struct ncref_binding negated;
        NCREF_TRY(evaluate_factor(renderer, &negated));
        return apply(renderer, '-', value, &negated);
    }
    if (accept(renderer, "'") || accept(renderer, "\"")) {
        const char quote[] = {renderer->at[-1], '\0'};
        value->text = renderer->at;
        value->text_size = strcspn(value->text, *quote == '"' ? "\"\\" : "'\\");
        renderer->at += value->text_size;
        return expect(renderer, quote);
    }
    size_t digits = strspn(renderer->at, "0123456789");
    if (digits == 0)
        return evaluate_name(renderer, value);
    if (digits > 18)
        return refuse(renderer);
    value->number = strtoll(renderer->at, NULL, 10);
    renderer->at += digits;
    return NC_NOERR;
}

static int evaluate_factor(struct renderer *renderer, struct ncref_binding *value)
{
    *value = (struct ncref_binding){0};
    if (++renderer->depth > DEEPEST_NESTING)
        return NCREF_FAIL(renderer->err, NCREF_EBROKEN, "a template nests deeper than %d levels",
                          DEEPEST_NESTING);
    int status = evaluate_primary(renderer, value);
    renderer->depth--;
    return status;
}

static int evaluate_product(struct renderer *renderer, struct ncref_binding *value)
{
    NCREF_TRY(evaluate_factor(renderer, value));
    while (accept(renderer, "*") || accept(renderer, "//") || accept(renderer, "%")) {
        char operation = renderer->at[-1];
        struct ncref_binding right;
        NCREF_TRY(evaluate_factor(renderer, &right));
        NCREF_TRY(apply(renderer, operation, value, &right));
    }
    return NC_NOERR;
}

static int evaluate_sum(struct renderer *renderer, struct ncref_binding *value)
{
    NCREF_TRY(evaluate_product(renderer, value));
    while (accept(renderer, "+") || accept(renderer, "-")) {
        char operation = renderer->at[-1];
        struct ncref_binding right;
        NCREF_TRY(evaluate_product(renderer, &right));
        NCREF_TRY(apply(renderer, operation, value, &right));
    }
    return NC_NOERR;
}

static int render(struct renderer *renderer)
{
    /* To Jinja, a minus straight after the braces strips white space and negates nothing. */
    if (strstr(renderer->at, "{%") || strstr(renderer->at, "{#") || strstr(renderer->at, "{{-"))
        return NCREF_FAIL(
            renderer->err, NCREF_EBROKEN,
            "templates with {%% statements %%}, {# comments #} or {{- are not supported");
    for (const char *open; (open = strstr(renderer->at, "{{"));) {
        ncref_buf_append(renderer->out, renderer->at, (size_t)(open - renderer->at));
        renderer->at = open + 2;
        struct ncref_binding value;
        NCREF_TRY(evaluate_sum(renderer, &value));
        NCREF_TRY(expect(renderer, "}}"));
        if (value.text)
            ncref_buf_append(renderer->out, value.text, value.text_size);
        else
            ncref_buf_printf(renderer->out, "%" PRId64, value.number);
        if (renderer->out->size > LONGEST_RESULT)
            return NCREF_FAIL(renderer->err, NCREF_EBROKEN, "a template gives more than 64 KiB");
    }
    ncref_buf_puts(renderer->out, renderer->at);
    return renderer->out->failed ? NCREF_FAIL_MEMORY(renderer->err) : NC_NOERR;
}

int ncref_template_render(const char *text, const struct ncref_template_scope *scope,
                          struct ncref_buf *out, struct ncref_error *err)
{
    return render(&(struct renderer){.at = text, .scope = scope, .out = out, .err = err});
}

int ncref_template_check_total(size_t size, uint64_t count, struct ncref_error *err)
{
    uint64_t total;
    if (NCREF_MUL_FITS(size, count, &total) && total <= MOST_TOTAL_GIB * NCREF_GIB)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EBROKEN, "the templates expand to more than the limit of %d GiB",
                      MOST_TOTAL_GIB);
}

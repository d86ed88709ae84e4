/* The part of Jinja that reference sets use. Between "{{" and "}}" stand names, integers, quoted
 * text, + - * // %, parentheses, and templates called with keywords: f(c='text'). */
#ifndef NCREF_SOURCES_KERCHUNK_TEMPLATE_H
#define NCREF_SOURCES_KERCHUNK_TEMPLATE_H

#include "base/map.h"
#include "model/index.h"

/* A name with an integer or text. */
struct ncref_binding {
    const char *name;
    size_t name_size;
    const char *text; /* null for an integer */
    size_t text_size;
    int64_t number;
};

struct ncref_template_scope {
    const struct ncref_map *templates; /* names to their text */
    const struct ncref_binding *bindings;
    size_t binding_count;
};

/* Appends `text` with its expressions replaced by their values. */
int ncref_template_render(const char *text, const struct ncref_template_scope *scope,
                          struct ncref_buf *out, struct ncref_error *err);

/* Fails if `count` results of this size would be more than a set may expand to. */
int ncref_template_check_total(size_t size, uint64_t count, struct ncref_error *err);

typedef int ncref_gen_visitor(void *context, const char *key, const struct ncref_ref *ref,
                              struct ncref_error *err);

/* gen.c: visits every reference that a set's "gen" describes. `templates` maps names to their text.
 */
int ncref_gen_expand(const struct ncref_item *entries, const struct ncref_map *templates,
                     ncref_gen_visitor *visit, void *context, struct ncref_error *err);

#endif

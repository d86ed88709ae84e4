/* The "gen" member of a version 1 set: references described by templates over a grid of numbers. */
#include "sources/kerchunk/template.h"

#include <stdlib.h>
#include <string.h>

#ifdef NCREF_FUZZ /* a fuzzer would take the honest work of millions for a hang */
#define MOST_GENERATED_REFS 5000
#else
#define MOST_GENERATED_REFS 50000000
#endif

/* One of an entry's "dimensions": a list, or a range as Python has it. */
struct axis {
    const struct ncref_item *list;
    const struct ncref_item *item; /* the list's current one */
    int64_t start;
    int64_t step;
    uint64_t count;
    uint64_t position;
};

struct generator {
    const struct ncref_item *entry;
    struct axis axes[NCREF_MAX_RANK];
    struct ncref_binding bindings[NCREF_MAX_RANK];
    struct ncref_template_scope scope;
    uint64_t count; /* of this entry's references */
    uint64_t total; /* of all entries' */
    struct ncref_buf key, url, number;
};

static bool read_bound(const struct ncref_item *range, const char *name, int64_t *bound)
{
    const struct ncref_item *member = ncref_json_member(range, name);
    return !member || ncref_json_to_int64(member, bound);
}

static bool read_axis(const struct ncref_item *description, struct axis *axis)
{
    *axis = (struct axis){.step = 1};
    if (ncref_json_is_array(description)) {
        axis->list = description;
        const struct ncref_item *item;
        NCREF_JSON_EACH (item, description) {
            if (!ncref_json_is_string(item) && !ncref_json_to_int64(item, &axis->start))
                return false;
            axis->count++;
        }
        return true;
    }
    int64_t stop;
    if (!ncref_json_to_int64(ncref_json_member(description, "stop"), &stop) ||
        !read_bound(description, "start", &axis->start) ||
        !read_bound(description, "step", &axis->step) || axis->step == 0)
        return false;
    uint64_t span = (uint64_t)stop - (uint64_t)axis->start;
    if (axis->step > 0 && stop > axis->start)
        axis->count = ncref_ceil_div(span, (uint64_t)axis->step);
    if (axis->step < 0 && stop < axis->start)
        axis->count = ncref_ceil_div(0 - span, 0 - (uint64_t)axis->step);
    return true;
}

static int prepare(struct generator *generator, const struct ncref_item *entry,
                   struct ncref_error *err)
{
    const struct ncref_item *dimensions = ncref_json_member(entry, "dimensions");
    if (!ncref_json_member_text(entry, "key") || !ncref_json_member_text(entry, "url") ||
        !ncref_json_is_object(dimensions))
        return NCREF_FAIL(err, NCREF_EBROKEN, "an entry needs \"key\", \"url\" and \"dimensions\"");
    if (!ncref_json_member(entry, "offset") != !ncref_json_member(entry, "length"))
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"offset\" and \"length\" must come together");
    generator->entry = entry;
    generator->count = 1;
    size_t rank = 0;
    const struct ncref_item *dimension;
    NCREF_JSON_EACH (dimension, dimensions) {
        if (rank == NCREF_MAX_RANK)
            return NCREF_FAIL(err, NCREF_EBROKEN, "more than %d dimensions", NCREF_MAX_RANK);
        if (!read_axis(dimension, &generator->axes[rank]))
            return NCREF_FAIL(err, NCREF_EBROKEN,
                              "dimension \"%s\" is neither a list of integers nor a range",
                              dimension->name);
        if (!NCREF_MUL_FITS(generator->count, generator->axes[rank].count, &generator->count))
            generator->count = UINT64_MAX;
        generator->bindings[rank++] = (struct ncref_binding){
            .name = dimension->name,
            .name_size = strlen(dimension->name),
        };
    }
    generator->scope.binding_count = rank;
    return NC_NOERR;
}

static void move_to(struct axis *axis, uint64_t position, struct ncref_binding *binding)
{
    axis->position = position;
    binding->number = (int64_t)((uint64_t)axis->start + position * (uint64_t)axis->step);
    if (!axis->list)
        return;
    axis->item = position == 0 ? axis->list->first : axis->item->next;
    binding->text = ncref_json_text(axis->item);
    binding->text_size = ncref_json_text_size(axis->item);
    ncref_json_to_int64(axis->item, &binding->number);
}

/* Moves to the next point of the grid, the last axis fastest, or to the first. */
static void advance(struct generator *generator, bool is_first)
{
    for (size_t i = generator->scope.binding_count; i-- > 0;) {
        struct axis *axis = &generator->axes[i];
        bool wraps = is_first || axis->position + 1 == axis->count;
        move_to(axis, wraps ? 0 : axis->position + 1, &generator->bindings[i]);
        if (!wraps)
            return;
    }
}

static int render_member(struct generator *generator, const char *name, struct ncref_buf *text,
                         struct ncref_error *err)
{
    const char *source = ncref_json_member_text(generator->entry, name);
    ncref_buf_truncate(text, 0);
    NCREF_TRY(ncref_template_render(source ? source : "", &generator->scope, text, err));
    return ncref_template_check_total(text->size, generator->total, err);
}

static int render_number(struct generator *generator, const char *name, uint64_t *number,
                         struct ncref_error *err)
{
    if (ncref_json_to_uint64(ncref_json_member(generator->entry, name), number))
        return NC_NOERR;
    NCREF_TRY(render_member(generator, name, &generator->number, err));
    const char *text = generator->number.data;
    if (!*text || text[strspn(text, "0123456789")])
        return NCREF_FAIL(err, NCREF_EBROKEN, "the %s of \"%s\" is \"%.40s\", not a count of bytes",
                          name, generator->key.data, text);
    *number = strtoull(text, NULL, 10);
    return NC_NOERR;
}

static int generate(struct generator *generator, ncref_gen_visitor *visit, void *context,
                    struct ncref_error *err)
{
    bool is_range = ncref_json_member(generator->entry, "offset") != NULL;
    for (uint64_t i = 0; i < generator->count; i++) {
        advance(generator, i == 0);
        NCREF_TRY(render_member(generator, "key", &generator->key, err));
        NCREF_TRY(render_member(generator, "url", &generator->url, err));
        struct ncref_ref ref = {
            .kind = is_range ? NCREF_REF_RANGE : NCREF_REF_OBJECT,
            .target = generator->url.data,
        };
        if (is_range) {
            NCREF_TRY(render_number(generator, "offset", &ref.offset, err));
            NCREF_TRY(render_number(generator, "length", &ref.length, err));
        }
        NCREF_TRY(visit(context, generator->key.data, &ref, err));
    }
    return NC_NOERR;
}

static int expand(struct generator *generator, const struct ncref_item *entries,
                  ncref_gen_visitor *visit, void *context, struct ncref_error *err)
{
    uint64_t total = 0;
    const struct ncref_item *entry;
    NCREF_JSON_EACH (entry, entries) {
        NCREF_TRY(prepare(generator, entry, err));
        if (!NCREF_ADD_FITS(total, generator->count, &total) || total > MOST_GENERATED_REFS)
            return NCREF_FAIL(err, NCREF_EBROKEN, "it makes more than the limit of %d references",
                              MOST_GENERATED_REFS);
    }
    generator->total = total;
    NCREF_JSON_EACH (entry, entries) {
        NCREF_TRY(prepare(generator, entry, err));
        NCREF_TRY(generate(generator, visit, context, err));
    }
    return NC_NOERR;
}

int ncref_gen_expand(const struct ncref_item *entries, const struct ncref_map *templates,
                     ncref_gen_visitor *visit, void *context, struct ncref_error *err)
{
    struct generator generator = {0};
    generator.scope = (struct ncref_template_scope){templates, generator.bindings, 0};
    int status = expand(&generator, entries, visit, context, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "key \"gen\"");
    ncref_buf_reset(&generator.key);
    ncref_buf_reset(&generator.url);
    ncref_buf_reset(&generator.number);
    return status;
}

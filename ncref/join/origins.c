/* Which file each step of a set came from. References tell that too, but not where all of a step is
 * inlined or absent, and an append must take out every step of a file that changed.
 *
 * A file is known here by a hash of its fingerprint, which stays the same when its target is
 * remapped. docs/joining.md describes the stored form. */
#include "join/plan.h"

#include "base/json_tree.h"
#include "refs/fingerprint.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define ORIGINS "_ncref_steps"

struct file_id {
    char text[17];
};

/* One run of an input's steps. */
typedef int origin_visitor(void *context, const char *id, uint64_t first, uint64_t count,
                           struct ncref_error *err);

uint64_t ncref_hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001B3;
    return (hash ^ '/') * 0x100000001B3;
}

static struct file_id id_of(const char *fingerprint)
{
    struct file_id id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64,
             ncref_hash_text(NCREF_HASH_START, fingerprint));
    return id;
}

const struct ncref_item *ncref_input_attribute(const struct ncref_input_set *input,
                                               const char *name)
{
    return ncref_json_member(ncref_store_node_at(input->dataset->store, 0)->attributes, name);
}

/* The scan of one file has no list. */
static int each_origin(const struct ncref_plan *plan, const struct ncref_input_set *input,
                       origin_visitor *visit, void *context)
{
    const struct ncref_item *origins = ncref_input_attribute(input, ORIGINS);
    const struct ncref_item *files = ncref_input_attribute(input, NCREF_FINGERPRINTS);
    if (!origins && files && files->first && !files->first->next &&
        ncref_json_is_string(files->first))
        return visit(context, id_of(files->first->text).text, 0, input->step_count, plan->err);

    const struct ncref_item *runs = ncref_json_member(origins, plan->dim_name);
    const struct ncref_item *run;
    NCREF_JSON_EACH (run, runs) {
        const char *id = ncref_json_text(ncref_json_at(run, 0));
        uint64_t first;
        uint64_t count;
        if (!id || !ncref_json_to_uint64(ncref_json_at(run, 1), &first) ||
            !ncref_json_to_uint64(ncref_json_at(run, 2), &count) || first > input->step_count ||
            count > input->step_count - first)
            return NCREF_FAIL(plan->err, NCREF_EBROKEN, "%s: " ORIGINS " does not fit %s",
                              input->name, plan->dim_name);
        NCREF_TRY(visit(context, id, first, count, plan->err));
    }
    return NC_NOERR;
}

static bool is_stale(const struct ncref_plan *plan, const char *id)
{
    return ncref_map_find(&plan->stale_ids, id, strlen(id)) != NULL;
}

struct marking {
    const struct ncref_plan *plan;
    uint8_t *evidence;
};

static int mark(void *context, const char *id, uint64_t first, uint64_t count,
                struct ncref_error *err)
{
    (void)err;
    const struct marking *marking = context;
    uint8_t found = is_stale(marking->plan, id) ? NCREF_FROM_STALE_FILE : NCREF_FROM_SOUND_FILE;
    for (uint64_t step = first; step < first + count; step++)
        marking->evidence[step] |= found;
    return NC_NOERR;
}

int ncref_origins_mark(struct ncref_plan *plan, struct ncref_input_set *base)
{
    for (size_t i = 0; i < plan->stale->count; i++) {
        struct file_id id = id_of(plan->stale->entries[i].value);
        if (!ncref_map_add(&plan->stale_ids, id.text, strlen(id.text)))
            return NCREF_FAIL_MEMORY(plan->err);
    }
    const struct ncref_item *files = ncref_input_attribute(base, NCREF_FINGERPRINTS);
    const struct ncref_item *file;
    NCREF_JSON_EACH (file, files)
        plan->keeps_files |= !ncref_json_is_string(file) || !is_stale(plan, id_of(file->text).text);
    return plan->dim_name ? each_origin(plan, base, mark, &(struct marking){plan, base->evidence})
                          : NC_NOERR;
}

struct listing {
    const struct ncref_plan *plan;
    const struct ncref_input_set *input;
    struct ncref_item *runs; /* null once memory has run out */
};

static int list(void *context, const char *id, uint64_t first, uint64_t count,
                struct ncref_error *err)
{
    struct listing *listing = context;
    const uint64_t *places = listing->input->places;
    if (listing->input->is_base && is_stale(listing->plan, id))
        return NC_NOERR;
    for (uint64_t start = first, end = first; start < first + count; start = end) {
        end = start + 1;
        if (places[start] == NCREF_NOWHERE)
            continue;
        while (end < first + count && places[end] == places[end - 1] + 1)
            end++;
        struct ncref_item *run =
            ncref_json_pushed(ncref_json_new_array(), ncref_json_new_string(id));
        run = ncref_json_pushed(run, ncref_json_new_uint64(places[start]));
        listing->runs = ncref_json_pushed(
            listing->runs, ncref_json_pushed(run, ncref_json_new_uint64(end - start)));
    }
    return listing->runs ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_origins_write(const struct ncref_plan *plan, struct ncref_item *root_attributes)
{
    if (!plan->dim_name) { /* no step has moved */
        const struct ncref_item *kept = ncref_input_attribute(plan->ordered[0], ORIGINS);
        return !kept || ncref_json_put(root_attributes, ORIGINS, ncref_json_copy(kept))
                   ? NC_NOERR
                   : NCREF_FAIL_MEMORY(plan->err);
    }
    struct listing listing = {.plan = plan, .runs = ncref_json_new_array()};
    int status = NC_NOERR;
    for (size_t i = 0; i < plan->input_count && status == NC_NOERR; i++) {
        listing.input = plan->ordered[i];
        status = each_origin(plan, listing.input, list, &listing);
    }
    if (!ncref_json_put(root_attributes, ORIGINS, ncref_json_pair(plan->dim_name, listing.runs)))
        return NCREF_FAIL_MEMORY(plan->err);
    return status;
}

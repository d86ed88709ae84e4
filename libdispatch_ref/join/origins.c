/* Which file each step of a set came from. References tell that too, but not where all of a step is
 * inlined or absent, and an append must take out every step of a file that changed. Where several
 * files have a step, or a variable lacks it, each variable also tells which of them it took.
 *
 * A file is known here by a hash of its fingerprint, which stays the same when its target is
 * remapped. docs/sets.md describes the stored form. */
#include "join/origins.h"

#include "base/json_tree.h"
#include "join/plan.h"
#include "model/fingerprint.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OWNERS "_ncref_owners"
#define NO_FILE ""

/* One run of an input's steps. */
typedef int origin_visitor(void *context, const char *id, uint64_t first, uint64_t count,
                           struct ncref_error *err);

uint64_t ncref_hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001B3;
    return (hash ^ '/') * 0x100000001B3;
}

struct ncref_file_id ncref_file_id_of(const char *fingerprint)
{
    struct ncref_file_id id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64,
             ncref_hash_text(NCREF_HASH_START, ncref_fingerprint_of_scan(fingerprint)));
    return id;
}

const struct ncref_item *ncref_input_attribute(const struct ncref_input_set *input,
                                               const char *name)
{
    return ncref_json_member(ncref_store_node_at(input->dataset->store, 0)->attributes, name);
}

int ncref_origins_own_runs(const struct ncref_store *store, const char *dim_name,
                           const struct ncref_var *var, const struct ncref_item **runs,
                           struct ncref_error *err)
{
    const struct ncref_item *owners =
        ncref_json_member(ncref_store_node_at(store, 0)->attributes, OWNERS);
    const struct ncref_item *lists = ncref_json_member(owners, dim_name);
    *runs = NULL;
    if (!lists)
        return NC_NOERR;
    char *path = ncref_joined_path(var);
    if (!path)
        return NCREF_FAIL_MEMORY(err);
    *runs = ncref_json_member(lists, path);
    if (ncref_json_is_string(*runs))
        *runs = ncref_json_member(lists, (*runs)->text);
    free(path);
    return NC_NOERR;
}

static int find_own_runs(const struct ncref_plan *plan, const struct ncref_holding *holding,
                         const struct ncref_item **runs)
{
    return ncref_origins_own_runs(holding->input->dataset->store, plan->dim_name, holding->var,
                                  runs, plan->err);
}

bool ncref_origins_read_run(const struct ncref_item *run, uint64_t step_count, const char **id,
                            uint64_t *first, uint64_t *count)
{
    *id = ncref_json_text(ncref_json_at(run, 0));
    return *id && ncref_json_to_uint64(ncref_json_at(run, 1), first) &&
           ncref_json_to_uint64(ncref_json_at(run, 2), count) && *first <= step_count &&
           *count <= step_count - *first;
}

/* Goes through `own_runs` or else the input's list. The scan of one file has no list. */
static int each_origin(const struct ncref_plan *plan, const struct ncref_input_set *input,
                       const struct ncref_item *own_runs, origin_visitor *visit, void *context)
{
    const struct ncref_item *origins = ncref_input_attribute(input, NCREF_STEPS);
    const struct ncref_item *files = ncref_input_attribute(input, NCREF_FINGERPRINTS);
    if (!origins && files && files->first && !files->first->next &&
        ncref_json_is_string(files->first))
        return visit(context, ncref_file_id_of(files->first->text).text, 0, input->step_count,
                     plan->err);

    const struct ncref_item *runs =
        own_runs ? own_runs : ncref_json_member(origins, plan->dim_name);
    const struct ncref_item *run;
    NCREF_JSON_EACH (run, runs) {
        const char *id;
        uint64_t first;
        uint64_t count;
        if (!ncref_origins_read_run(run, input->step_count, &id, &first, &count))
            return NCREF_FAIL(plan->err, NCREF_EBROKEN, "%s: %s does not fit %s", input->name,
                              own_runs ? OWNERS : NCREF_STEPS, plan->dim_name);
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
    if (strcmp(id, NO_FILE) == 0)
        found = NCREF_FROM_NO_FILE;
    for (uint64_t step = first; step < first + count; step++)
        marking->evidence[step] |= found | (step > first ? NCREF_AMID_FILE : 0);
    return NC_NOERR;
}

int ncref_origins_mark(struct ncref_plan *plan, struct ncref_input_set *base)
{
    for (size_t i = 0; i < plan->stale->count; i++) {
        const struct ncref_stale_file *stale = plan->stale->entries[i].value;
        struct ncref_file_id id = ncref_file_id_of(stale->fingerprint);
        struct ncref_map_entry *entry = ncref_map_add(&plan->stale_ids, id.text, strlen(id.text));
        if (!entry)
            return NCREF_FAIL_MEMORY(plan->err);
        entry->value = &plan->inputs[stale->successor];
    }
    const struct ncref_item *files = ncref_input_attribute(base, NCREF_FINGERPRINTS);
    const struct ncref_item *file;
    NCREF_JSON_EACH (file, files)
        plan->keeps_files |=
            !ncref_json_is_string(file) || !is_stale(plan, ncref_file_id_of(file->text).text);
    return plan->dim_name
               ? each_origin(plan, base, NULL, mark, &(struct marking){plan, base->evidence})
               : NC_NOERR;
}

int ncref_origins_mark_holding(const struct ncref_plan *plan, const struct ncref_holding *holding,
                               uint8_t *evidence)
{
    const struct ncref_item *runs;
    NCREF_TRY(find_own_runs(plan, holding, &runs));
    return each_origin(plan, holding->input, runs, mark, &(struct marking){plan, evidence});
}

struct bequest {
    const struct ncref_plan *plan;
    const struct ncref_input_set **heirs;
};

static int bequeath(void *context, const char *id, uint64_t first, uint64_t count,
                    struct ncref_error *err)
{
    (void)err;
    const struct bequest *bequest = context;
    const struct ncref_input_set *heir = ncref_map_get(&bequest->plan->stale_ids, id);
    for (uint64_t step = first; heir && step < first + count; step++)
        bequest->heirs[step] = bequest->heirs[step] ? bequest->heirs[step] : heir;
    return NC_NOERR;
}

int ncref_origins_find_heirs(const struct ncref_plan *plan, const struct ncref_holding *holding,
                             const struct ncref_input_set ***heirs)
{
    const struct ncref_input_set *base = &plan->inputs[0];
    const struct ncref_item *runs = NULL;
    *heirs = calloc(base->step_count + 1, sizeof(struct ncref_input_set *));
    if (!*heirs)
        return NCREF_FAIL_MEMORY(plan->err);
    if (holding)
        NCREF_TRY(find_own_runs(plan, holding, &runs));
    return each_origin(plan, base, runs, bequeath, &(struct bequest){plan, *heirs});
}

struct listing {
    const struct ncref_plan *plan;
    const struct ncref_input_set *input;
    uint64_t *const *places; /* by the inputs' `given`: where each of the steps to list goes */
    struct ncref_item *runs; /* null once memory has run out */
};

static void add_run(struct listing *listing, const char *id, uint64_t start, uint64_t count)
{
    struct ncref_item *run = ncref_json_pushed(ncref_json_new_array(), ncref_json_new_string(id));
    run = ncref_json_pushed(run, ncref_json_new_uint64(start));
    listing->runs =
        ncref_json_pushed(listing->runs, ncref_json_pushed(run, ncref_json_new_uint64(count)));
}

static int list(void *context, const char *id, uint64_t first, uint64_t count,
                struct ncref_error *err)
{
    struct listing *listing = context;
    const struct ncref_input_set *input = listing->input;
    const uint64_t *places = listing->places ? listing->places[input->given] : input->places;
    if (input->is_base && is_stale(listing->plan, id))
        return NC_NOERR;
    for (uint64_t start = first, end = first; start < first + count; start = end) {
        end = start + 1;
        if (places[start] == NCREF_NOWHERE)
            continue;
        while (end < first + count && places[end] == places[end - 1] + 1)
            end++;
        add_run(listing, id, places[start], end - start);
    }
    return listing->runs ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

static void take_places(uint64_t *const *places, const struct ncref_run *run)
{
    const struct ncref_input_set *input = run->holding->input;
    memcpy(places[input->given] + run->first, input->places + run->first,
           run->count * sizeof **places);
}

/* Files whose values proved equal own a step together. */
static int list_owners(struct listing *listing, const struct ncref_joined_var *joined)
{
    for (size_t i = 0; i < joined->holding_count; i++) {
        const struct ncref_input_set *input = joined->holdings[i]->input;
        for (uint64_t step = 0; step < input->step_count; step++)
            listing->places[input->given][step] = NCREF_NOWHERE;
    }
    for (const struct ncref_run *run = joined->runs; run < joined->runs + joined->run_count; run++)
        if (run->holding)
            take_places(listing->places, run);
        else
            add_run(listing, NO_FILE, run->start, run->count);
    for (size_t i = 0; i < joined->comparison_count; i++) {
        take_places(listing->places, &joined->comparisons[i].old);
        take_places(listing->places, &joined->comparisons[i].new);
    }
    for (size_t i = 0; i < joined->holding_count; i++) {
        const struct ncref_item *runs;
        listing->input = joined->holdings[i]->input;
        NCREF_TRY(find_own_runs(listing->plan, joined->holdings[i], &runs));
        NCREF_TRY(each_origin(listing->plan, listing->input, runs, list, listing));
    }
    return NC_NOERR;
}

/* Whether the variable took every step of every input, as it does in most archives. */
static bool takes_all(const struct ncref_joined_var *joined, uint64_t placed)
{
    for (size_t i = 0; i < joined->holding_count; i++)
        if (ncref_input_attribute(joined->holdings[i]->input, OWNERS))
            return false;
    for (size_t i = 0; i < joined->run_count; i++)
        placed -= joined->runs[i].holding ? joined->runs[i].count : 0;
    return placed == 0;
}

struct owners {
    uint64_t **places;
    uint64_t placed;        /* steps of all inputs */
    struct ncref_map known; /* printed lists to the first variable that has each, or to null */
    struct ncref_item *lists;
};

/* The entry of `known` for a list; null if memory ran out. */
static struct ncref_map_entry *know(struct owners *owners, const struct ncref_item *runs)
{
    struct ncref_buf text = {0};
    if (runs)
        ncref_json_print(runs, &text);
    struct ncref_map_entry *entry =
        runs && !text.failed ? ncref_map_add(&owners->known, text.data, text.size) : NULL;
    ncref_buf_reset(&text);
    return entry;
}

static int add_owners(const struct ncref_plan *plan, struct owners *owners,
                      struct ncref_joined_var *joined)
{
    struct listing listing = {
        .plan = plan, .places = owners->places, .runs = ncref_json_new_array()};
    int status = list_owners(&listing, joined);
    size_t known = owners->known.count;
    struct ncref_map_entry *entry = know(owners, listing.runs);
    bool ok = entry != NULL;
    if (ok && owners->known.count > known) {
        entry->value = joined;
        ok = ncref_json_put(owners->lists, joined->path, listing.runs);
    } else {
        const struct ncref_joined_var *like = ok ? entry->value : NULL;
        ok = ok && (!like || ncref_json_put_string(owners->lists, joined->path, like->path));
        ncref_json_free(listing.runs);
    }
    return status != NC_NOERR || ok ? status : NCREF_FAIL_MEMORY(plan->err);
}

static int list_all_owners(const struct ncref_plan *plan, struct owners *owners)
{
    for (size_t i = 0; i < plan->input_count; i++) {
        const struct ncref_input_set *input = &plan->inputs[i];
        owners->places[i] = calloc(input->step_count + 1, sizeof **owners->places);
        if (!owners->places[i])
            return NCREF_FAIL_MEMORY(plan->err);
        for (uint64_t step = 0; step < input->step_count; step++)
            owners->placed += input->places[step] != NCREF_NOWHERE;
    }
    for (size_t i = 0; i < plan->vars.count; i++) {
        struct ncref_joined_var *joined = ncref_plan_var_at(plan, i);
        if (joined->axis >= 0 && !takes_all(joined, owners->placed))
            NCREF_TRY(add_owners(plan, owners, joined));
    }
    return NC_NOERR;
}

/* Records the lists that differ from `all_runs`, each once. */
static int write_owners(const struct ncref_plan *plan, const struct ncref_item *all_runs,
                        struct ncref_item *root_attributes)
{
    struct owners owners = {.places = calloc(plan->input_count + 1, sizeof *owners.places),
                            .lists = ncref_json_new_object()};
    int status = owners.places && owners.lists && know(&owners, all_runs)
                     ? list_all_owners(plan, &owners)
                     : NCREF_FAIL_MEMORY(plan->err);
    if (status != NC_NOERR || !owners.lists->first)
        ncref_json_free(owners.lists);
    else if (!ncref_json_put(root_attributes, OWNERS,
                             ncref_json_pair(plan->dim_name, owners.lists)))
        status = NCREF_FAIL_MEMORY(plan->err);
    for (size_t i = 0; owners.places && i < plan->input_count; i++)
        free(owners.places[i]);
    free(owners.places);
    ncref_map_reset(&owners.known, NULL);
    return status;
}

static int keep(const struct ncref_plan *plan, const char *name, struct ncref_item *root_attributes)
{
    const struct ncref_item *kept = ncref_input_attribute(plan->ordered[0], name);
    return !kept || ncref_json_put(root_attributes, name, ncref_json_copy(kept))
               ? NC_NOERR
               : NCREF_FAIL_MEMORY(plan->err);
}

int ncref_origins_write(const struct ncref_plan *plan, struct ncref_item *root_attributes)
{
    if (!plan->dim_name) { /* no step has moved */
        NCREF_TRY(keep(plan, NCREF_STEPS, root_attributes));
        return keep(plan, OWNERS, root_attributes);
    }
    struct listing listing = {.plan = plan, .runs = ncref_json_new_array()};
    int status = NC_NOERR;
    for (size_t i = 0; i < plan->input_count && status == NC_NOERR; i++) {
        listing.input = plan->ordered[i];
        status = each_origin(plan, listing.input, NULL, list, &listing);
    }
    if (!ncref_json_put(root_attributes, NCREF_STEPS,
                        ncref_json_pair(plan->dim_name, listing.runs)))
        return NCREF_FAIL_MEMORY(plan->err);
    return status == NC_NOERR ? write_owners(plan, listing.runs, root_attributes) : status;
}

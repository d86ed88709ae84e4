/* Read-ahead across variables. A program that has read a few is often going through them all, and
 * would pay a round trip for each. */
#include "read/ahead/stream.h"

#include "model/types.h"

/* Two variables may be all that a program wants, so they get only a few guesses. */
#define GUESSES_AFTER_TWO 8
#define GUESSES_PER_VARIABLE 32
#define LARGEST_GUESS_BYTES (256 * NCREF_KIB)
#define LARGEST_GUESS_CELLS 64
/* All of such a data set takes about as long to come as one round trip. */
#define SMALL_DATASET_BYTES (8 * NCREF_MIB)
#define SMALL_DATASET_CELLS 256 /* in a variable of a file, or in all of a store */

/* The same runs along the dimensions that the two share, and all of the others. Without a model,
 * that is the whole variable. */
static bool select_alike(const struct ncref_var *var, const struct ncref_var *model,
                         const struct ncref_selection *models, struct ncref_selection *selection)
{
    selection->rank = var->rank;
    for (int axis = 0; axis < var->rank; axis++) {
        selection->runs[axis] = (struct ncref_run){0, var->shape[axis], 1};
        for (int i = 0; model && i < model->rank; i++) {
            if (model->dims[i] == var->dims[axis])
                selection->runs[axis] = models->runs[i];
        }
        if (var->shape[axis] == 0)
            return false;
    }
    return true;
}

/* The rest of a small variable is then likely to be in the set too. */
static bool begins_inlined(const struct ncref_var *var)
{
    const struct ncref_chunk_index *index = var->segment_count > 0 ? var->segments->index : NULL;
    struct ncref_ref ref = {0};
    struct ncref_error ignored;
    bool does = index && index->layout->chunk_count > 0 &&
                ncref_index_locate(index, 0, NULL, &ref, &ignored) == NC_NOERR &&
                ref.kind == NCREF_REF_INLINE && !ref.is_page;
    ncref_ref_reset(&ref);
    return does;
}

static bool is_within(const struct ncref_var_cache *cache, const struct ncref_selection *selection,
                      size_t most_cells, uint64_t most_bytes)
{
    struct ncref_walk walk;
    struct ncref_cell cell;
    uint64_t bytes = 0;
    ncref_walk_start(&walk, cache->grids, selection);
    for (size_t cells = 1; ncref_walk_next(&walk, &cell); cells++) {
        bytes += ncref_cell_bytes(&cell);
        if (cells > most_cells || bytes > most_bytes)
            return false;
    }
    return true;
}

/* A set is never small, since the program may want only some of its files. */
static bool is_small_dataset(const struct ncref_dataset *dataset)
{
    uint64_t bytes = SMALL_DATASET_BYTES;
    uint64_t objects = SMALL_DATASET_CELLS;
    for (size_t i = 0; i < dataset->var_count; i++) {
        const struct ncref_var *var = dataset->vars[i];
        const struct ncref_layout *layout = var->segment_count > 0 ? var->segments->layout : NULL;
        uint64_t own_bytes = ncref_volume(var->rank, var->shape, ncref_type_size(var->type));
        uint64_t own_objects = dataset->is_store && layout ? layout->chunk_count : 0;
        if (own_bytes > bytes || own_objects > objects)
            return false;
        bytes -= own_bytes;
        objects -= own_objects;
    }
    return dataset->is_store || dataset->version != NULL;
}

/* The read that the guesses follow. */
struct guess {
    struct ncref_ahead *ahead;
    const struct ncref_var *read;
    const struct ncref_selection *selection;
    struct ncref_batch batch;
};

static bool choose_part(const struct guess *guess, const struct ncref_var_cache *other,
                        struct ncref_selection *part)
{
    if (guess->ahead->is_dataset_small && select_alike(other->var, NULL, NULL, part) &&
        is_within(other, part, SMALL_DATASET_CELLS, SMALL_DATASET_BYTES))
        return true;
    return select_alike(other->var, guess->read, guess->selection, part) &&
           is_within(other, part, LARGEST_GUESS_CELLS, LARGEST_GUESS_BYTES);
}

static void request_if_small(struct guess *guess, const struct ncref_var *var)
{
    struct ncref_ahead *ahead = guess->ahead;
    struct ncref_cache *cache = ahead->fetcher->cache;
    if (var->load || ncref_cache_peek(cache, var) || begins_inlined(var))
        return;
    struct ncref_selection part;
    struct ncref_var_cache *other = ncref_cache_for(cache, var);
    struct ncref_stream *stream =
        other && choose_part(guess, other, &part) ? ncref_stream_for(ahead, other) : NULL;
    if (!stream)
        return;
    struct ncref_walk walk;
    struct ncref_cell cell;
    ncref_walk_start(&walk, other->grids, &part);
    while (ncref_walk_next(&walk, &cell) && ncref_stream_request(stream, &cell, &guess->batch))
        continue;
    /* Listed, so that a wrong guess gives way in time. */
    stream->seen_serial = ahead->serial;
    ncref_list_append(&ahead->recent, &stream->recent);
}

/* A program that has read two coordinates is likely to read them all, before any data. */
static void guess_coordinates(struct guess *guess)
{
    const struct ncref_var *read = guess->read;
    const struct ncref_map *vars = &read->group->vars;
    if (++guess->ahead->coordinates_read < 2 || guess->ahead->guessed_group == read->group)
        return;
    guess->ahead->guessed_group = read->group;
    for (size_t i = 0, guesses = 0; i < vars->count && guesses < GUESSES_AFTER_TWO; i++) {
        if (ncref_var_is_coordinate(vars->entries[i].value)) {
            request_if_small(guess, vars->entries[i].value);
            guesses++;
        }
    }
}

static void guess_next_variables(struct guess *guess)
{
    const struct ncref_var *read = guess->read;
    struct ncref_ahead *ahead = guess->ahead;
    const struct ncref_dataset *dataset = read->group->dataset;
    /* Variables that a program reads together tend to be defined together. */
    if (ahead->variables_read <= 3) {
        ahead->next_variable = read->index + 1;
        ahead->variables_guessed = 0;
        ahead->is_dataset_small = is_small_dataset(dataset);
    }
    size_t allowed = ahead->variables_read == 2 ? GUESSES_AFTER_TWO
                                                : ahead->variables_read * GUESSES_PER_VARIABLE;
    size_t end = ncref_min(allowed, dataset->var_count);
    for (; ahead->variables_guessed < end && ahead->cost < ncref_ahead_widest_window(ahead) / 2;
         ahead->variables_guessed++)
        request_if_small(guess, dataset->vars[ahead->next_variable++ % dataset->var_count]);
}

void ncref_guess_other_variables(struct ncref_ahead *ahead, const struct ncref_var *read,
                                 const struct ncref_selection *selection)
{
    struct guess guess = {
        ahead, read, selection, {.fetcher = ahead->fetcher, .priority = NCREF_AHEAD}};
    if (ncref_var_is_coordinate(read))
        guess_coordinates(&guess);
    else if (++ahead->variables_read >= 2)
        guess_next_variables(&guess);
    ncref_batch_submit(&guess.batch);
}

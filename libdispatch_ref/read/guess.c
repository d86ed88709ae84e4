#include "read/guess.h"

#include "read/stream.h"

#include <string.h>

/* Two variables may be all that a program wants, so they earn only a few guesses. */
#define GUESSES_AFTER_TWO 8
#define GUESSES_PER_VARIABLE 32
#define LARGEST_GUESS_BYTES (256 * NCREF_KIB)
#define LARGEST_GUESS_CELLS 64

/* The same runs along the dimensions that the two share, and all of the others. */
static bool select_alike(const struct ncref_var *var, const struct ncref_var *model,
                         const struct ncref_selection *models, struct ncref_selection *selection)
{
    selection->rank = var->rank;
    for (int axis = 0; axis < var->rank; axis++) {
        selection->runs[axis] = (struct ncref_run){0, var->shape[axis], 1};
        for (int i = 0; i < model->rank; i++) {
            if (model->dims[i] == var->dims[axis])
                selection->runs[axis] = models->runs[i];
        }
        if (var->shape[axis] == 0)
            return false;
    }
    return true;
}

static bool is_small(const struct ncref_cache *cache, const struct ncref_selection *selection)
{
    struct ncref_walk walk;
    struct ncref_cell cell;
    uint64_t bytes = 0;
    ncref_walk_start(&walk, cache->grids, selection);
    for (size_t cells = 1; ncref_walk_next(&walk, &cell); cells++) {
        bytes += cell.grid->cell_bytes;
        if (cells > LARGEST_GUESS_CELLS || bytes > LARGEST_GUESS_BYTES)
            return false;
    }
    return true;
}

static void guess(struct ncref_cache *cache, const struct ncref_selection *selection,
                  struct ncref_batch *batch)
{
    struct ncref_walk walk;
    struct ncref_cell cell;
    ncref_walk_start(&walk, cache->grids, selection);
    while (ncref_walk_next(&walk, &cell) && ncref_stream_request(cache, &cell, batch))
        continue;
    /* Listed, so that a wrong guess gives way in time. */
    cache->stream.seen_serial = cache->reader->now.serial;
    ncref_list_append(&cache->reader->now.recent, &cache->stream.recent);
}

void ncref_guess_other_variables(const struct ncref_cache *cache,
                                 const struct ncref_selection *selection)
{
    struct ncref_reader *reader = cache->reader;
    struct ncref_activity *now = &reader->now;
    if (ncref_var_is_coordinate(cache->var) || ++now->variables_read < 2)
        return;
    /* Variables that a program reads together tend to be defined together. */
    if (now->variables_read <= 3) {
        now->next_guess = cache->var->index + 1;
        now->variables_guessed = 0;
    }
    size_t count = reader->dataset->var_count;
    size_t earned =
        now->variables_read == 2 ? GUESSES_AFTER_TWO : now->variables_read * GUESSES_PER_VARIABLE;
    size_t end = ncref_min(earned, count);
    struct ncref_batch batch = {.priority = NCREF_AHEAD};
    for (; now->variables_guessed < end && now->ahead_cost < ncref_stream_widest_window(reader) / 2;
         now->variables_guessed++) {
        const struct ncref_var *var = reader->dataset->vars[now->next_guess++ % count];
        struct ncref_selection alike;
        if (reader->caches[var->index] || !select_alike(var, cache->var, selection, &alike))
            continue;
        struct ncref_cache *other = ncref_reader_cache_locked(reader, var);
        if (other && is_small(other, &alike))
            guess(other, &alike, &batch);
    }
    ncref_batch_submit(&batch);
}

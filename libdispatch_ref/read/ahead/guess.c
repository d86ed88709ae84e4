/* Read-ahead across variables. A program that has read a few is often going through them all, and
 * would pay a round trip for each. */
#include "read/ahead/stream.h"

/* Two variables may be all that a program wants, so they get only a few guesses. */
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

static bool is_small(const struct ncref_var_cache *cache, const struct ncref_selection *selection)
{
    struct ncref_walk walk;
    struct ncref_cell cell;
    uint64_t bytes = 0;
    ncref_walk_start(&walk, cache->grids, selection);
    for (size_t cells = 1; ncref_walk_next(&walk, &cell); cells++) {
        bytes += ncref_cell_bytes(&cell);
        if (cells > LARGEST_GUESS_CELLS || bytes > LARGEST_GUESS_BYTES)
            return false;
    }
    return true;
}

static void guess(struct ncref_stream *stream, const struct ncref_selection *selection,
                  struct ncref_batch *batch)
{
    struct ncref_walk walk;
    struct ncref_cell cell;
    ncref_walk_start(&walk, stream->var_cache->grids, selection);
    while (ncref_walk_next(&walk, &cell) && ncref_stream_request(stream, &cell, batch))
        continue;
    /* Listed, so that a wrong guess gives way in time. */
    stream->seen_serial = stream->ahead->serial;
    ncref_list_append(&stream->ahead->recent, &stream->recent);
}

void ncref_guess_other_variables(struct ncref_ahead *ahead, const struct ncref_var *read,
                                 const struct ncref_selection *selection)
{
    struct ncref_cache *cache = ahead->fetcher->cache;
    if (ncref_var_is_coordinate(read) || ++ahead->variables_read < 2)
        return;
    /* Variables that a program reads together tend to be defined together. */
    if (ahead->variables_read <= 3) {
        ahead->next_variable = read->index + 1;
        ahead->variables_guessed = 0;
    }
    size_t count = cache->dataset->var_count;
    size_t allowed = ahead->variables_read == 2 ? GUESSES_AFTER_TWO
                                                : ahead->variables_read * GUESSES_PER_VARIABLE;
    size_t end = ncref_min(allowed, count);
    struct ncref_batch batch = {.fetcher = ahead->fetcher, .priority = NCREF_AHEAD};
    for (; ahead->variables_guessed < end && ahead->cost < ncref_ahead_widest_window(ahead) / 2;
         ahead->variables_guessed++) {
        const struct ncref_var *var = cache->dataset->vars[ahead->next_variable++ % count];
        struct ncref_selection alike;
        if (var->load || ncref_cache_peek(cache, var) || begins_inlined(var) ||
            !select_alike(var, read, selection, &alike))
            continue;
        struct ncref_var_cache *other = ncref_cache_for(cache, var);
        struct ncref_stream *guessed =
            other && is_small(other, &alike) ? ncref_stream_for(ahead, other) : NULL;
        if (guessed)
            guess(guessed, &alike, &batch);
    }
    ncref_batch_submit(&batch);
}

#include "read/ahead/ahead.h"

#include "base/thread.h"

/* A first window has to last a round trip, or the ramp costs several. */
#define FIRST_READS 64
#define FIRST_CAPACITIES 4
#define LEAST_CAPACITY NCREF_MIB
#define LOCAL_CAPACITY (8 * NCREF_MIB)
/* On a narrow link, more would only be fetched for a program that may never come to it. */
#define MOST_CAPACITIES 32
/* A loop that starts in the middle is often one process's share of many, and may end soon. */
#define FIRST_READS_OF_A_PART 4
/* For a variable that has been read at random, or whose read-ahead went to waste. */
#define CAUTIOUS_READS 2
#define TOLERATED_MISPREDICTIONS 3

/* A program that takes longer over a quarter of the window will not wait for the next. */
#define FAST_READER_US 100000
/* A stream that is not read for so many turns of all the variables gives way to the others. */
#define MOST_IDLE_TURNS 16
/* A stencil may come back for cells a little behind the one that it has reached. */
#define SLACK_STEPS 2

static bool is_running(const struct ncref_stream *stream)
{
    return ncref_link_is_listed(&stream->running);
}

static struct ncref_stream *running_stream(struct ncref_link *running)
{
    return NCREF_CONTAINER_OF(running, struct ncref_stream, running);
}

/* The program reads from a target. */
static void note_target(struct ncref_ahead *ahead, const struct ncref_entry *entry,
                        struct ncref_target *target)
{
    if (!target || target->is_transient || target->was_read)
        return;
    target->was_read = true;
    ahead->last_target = target;
    struct ncref_stream *stream = ncref_stream_for(ahead, entry->var_cache);
    if (stream)
        stream->entered_target = true;
}

static bool may_fetch(void *context, const struct ncref_entry *entry, struct ncref_target *target,
                      bool is_file, enum ncref_priority priority)
{
    struct ncref_ahead *ahead = context;
    if (priority == NCREF_DEMAND)
        note_target(ahead, entry, target);
    /* The open of a plain file has read it, even if the program has needed no request since. */
    bool was_read = target->was_read || ahead->fetcher->cache->dataset->version != NULL;
    return priority == NCREF_DEMAND || was_read ||
           (ahead->mode == NCREF_READAHEAD_ALL && (ahead->may_cross || !is_file));
}

void ncref_ahead_init(struct ncref_ahead *ahead, enum ncref_readahead mode,
                      struct ncref_fetcher *fetcher)
{
    *ahead = (struct ncref_ahead){.mode = mode, .fetcher = fetcher};
    ncref_list_init(&ahead->recent);
    ncref_list_init(&ahead->running);
    fetcher->may_fetch = may_fetch;
    fetcher->context = ahead;
}

void ncref_ahead_note_use(struct ncref_ahead *ahead, struct ncref_entry *entry, bool is_new,
                          struct ncref_hit_counts *found)
{
    struct ncref_ahead_entry *queued = ncref_ahead_entry_of(entry);
    found->cells++;
    found->misses += is_new;
    note_target(ahead, entry, queued->fetched.target);
    if (!is_new && entry->state == NCREF_ENTRY_PENDING) {
        ahead->has_waited = true;
        ncref_fetch_promote(&queued->fetched);
    }
    if (!queued->stream)
        return;
    if (found->hits++ == 0 || queued->step < found->first_step)
        found->first_step = queued->step;
    ncref_stream_remove(queued, true);
}

/* Reading a season, or one rank's year, must not touch other files. So read-ahead opens new ones
 * only once the program has gone through one from its start and on into the next. */
static void count_crossing(struct ncref_ahead *ahead, struct ncref_stream *stream)
{
    if (!ncref_pattern_is_steady(&stream->seen))
        stream->crossings = 0;
    else if (stream->entered_target &&
             ++stream->crossings >= (stream->seen.began_at_edge ? 1U : 2U))
        ahead->may_cross = true;
    stream->entered_target = false;
}

static bool is_useful(const struct ncref_stream *stream)
{
    return stream->wasted <= stream->hits;
}

static void start(struct ncref_ahead *ahead, struct ncref_stream *stream,
                  const struct ncref_pattern *pattern)
{
    bool is_trusted = is_useful(stream) && (pattern->mispredictions <= TOLERATED_MISPREDICTIONS ||
                                            stream->hits > FIRST_READS);
    uint64_t trusted_reads = pattern->began_at_edge ? FIRST_READS : FIRST_READS_OF_A_PART;
    uint64_t depth = stream->read_cells * (is_trusted ? trusted_reads : CAUTIOUS_READS);
    if (!is_running(stream))
        ncref_list_append(&ahead->running, &stream->running);
    /* A program that has used much read-ahead is likely to use more. */
    stream->depth = is_trusted ? ncref_max(depth, 16 * stream->hits) : depth;
    stream->expected = *pattern;
    stream->walk.grid = NULL;
    stream->is_new = true;
    stream->is_cautious = !is_trusted;
    if (!is_trusted)
        stream->hits = stream->wasted = 0;
}

static int axis_of(const struct ncref_var *var, const struct ncref_dim *dim)
{
    for (int axis = 0; axis < var->rank; axis++) {
        if (var->dims[axis] == dim)
            return axis;
    }
    return -1;
}

/* Variables that were read at the same record since this one's last read are about to step too.
 * Starting them now saves a round trip each, and lets their neighbouring chunks share requests. */
static void start_siblings(struct ncref_ahead *ahead, const struct ncref_stream *stream,
                           uint64_t since_serial)
{
    const struct ncref_pattern *lead = &stream->seen;
    struct ncref_level level = lead->levels[0];
    const struct ncref_dim *dim = stream->var_cache->var->dims[level.axis];
    uint64_t was_at = lead->position.runs[level.axis].start - (uint64_t)level.step;
    struct ncref_link *recent = &ahead->recent;
    for (struct ncref_link *link = stream->recent.prev; link != recent; link = link->prev) {
        struct ncref_stream *other = NCREF_CONTAINER_OF(link, struct ncref_stream, recent);
        if (other->seen_serial < since_serial)
            return;
        struct ncref_pattern pattern = other->seen;
        level.axis = axis_of(other->var_cache->var, dim);
        if (is_running(other) || !pattern.has_position || level.axis < 0 ||
            pattern.level_count > 1 || pattern.position.runs[level.axis].start != was_at)
            continue;
        pattern.level_count = 1;
        pattern.levels[0] = level;
        pattern.began_at_edge = lead->began_at_edge;
        start(ahead, other, &pattern);
    }
}

/* Queues the rest of the next expected read. False if the stream can take no more for now. */
static bool extend(struct ncref_stream *stream, struct ncref_batch *batch, size_t window)
{
    if (!stream->walk.grid) {
        if (!ncref_pattern_advance(&stream->expected, stream->var_cache->grids)) {
            ncref_list_remove(&stream->running);
            return false;
        }
        ncref_walk_start(&stream->walk, stream->var_cache->grids, &stream->expected.position);
        stream->steps++;
    }
    struct ncref_cell cell;
    while (stream->walk.grid) {
        if (stream->quota == 0 || stream->ahead->cost >= window)
            return false;
        stream->quota--;
        ncref_walk_next(&stream->walk, &cell);
        if (!ncref_stream_request(stream, &cell, batch)) {
            ncref_list_remove(&stream->running);
            return false;
        }
    }
    return true;
}

static bool is_ramping_up(const struct ncref_stream *stream)
{
    return !stream->is_cautious && stream->depth < stream->read_cells * FIRST_READS;
}

static void deepen(struct ncref_stream *stream, size_t window)
{
    uint64_t most =
        stream->is_cautious ? stream->read_cells * CAUTIOUS_READS + stream->hits : window;
    uint64_t factor = is_ramping_up(stream) ? 4 : 2;
    stream->depth = ncref_max(stream->depth, ncref_min(stream->depth * factor, most));
}

/* Stops the streams that only take up room. They are at the start of the list. */
static void drop_idle(struct ncref_ahead *ahead)
{
    uint64_t idle_reads = MOST_IDLE_TURNS * (ahead->variables_read + 1);
    NCREF_LIST_EACH (link, &ahead->recent) {
        struct ncref_stream *stream = NCREF_CONTAINER_OF(link, struct ncref_stream, recent);
        bool is_idle = ahead->serial - stream->seen_serial > idle_reads;
        if (!is_idle ||
            (ahead->cost <= ahead->window / 2 && (is_running(stream) || stream->queued > 0)))
            return;
        ncref_list_remove(&stream->running);
        ncref_stream_retire(stream, UINT64_MAX);
        ncref_list_remove(link);
    }
}

/* Gives each running stream its quota. */
static void set_quotas(struct ncref_ahead *ahead, bool grows)
{
    NCREF_LIST_EACH (link, &ahead->running) {
        struct ncref_stream *stream = running_stream(link);
        if (grows && stream->seen_serial > ahead->refilled_serial)
            deepen(stream, ahead->window);
        uint64_t queued = stream->is_new ? 0 : stream->queued;
        stream->quota = stream->depth - ncref_min(stream->depth, queued);
        stream->is_new = false;
    }
    ahead->refilled_serial = ahead->serial;
}

/* What the link to the last target that the program read holds, which is the measure of a window.
 */
static uint64_t capacity_of(const struct ncref_ahead *ahead)
{
    const struct ncref_target *target = ahead->last_target;
    if (!target || target->is_local)
        return LOCAL_CAPACITY;
    return ncref_max(ncref_io_route(target->location).capacity, LEAST_CAPACITY);
}

/* Extends all the reader's streams in turn, so that variables read together are fetched together.
 */
static void refill(struct ncref_ahead *ahead, struct ncref_stream *stream, bool may_grow)
{
    uint64_t time_us = ncref_now_us();
    bool grows = may_grow && (ahead->has_waited || time_us - ahead->refilled_us < FAST_READER_US);
    ahead->refilled_us = time_us;
    ahead->has_waited = false;
    uint64_t read_bytes = stream->read_cells * stream->var_cache->grids->cell_bytes;
    uint64_t capacity = capacity_of(ahead);
    ahead->window = ncref_min(ahead->window << grows, MOST_CAPACITIES * capacity);
    ahead->window =
        ncref_max(ahead->window, ncref_max(FIRST_CAPACITIES * capacity, 2 * read_bytes));
    ahead->window = ncref_min(ahead->window, ncref_ahead_widest_window(ahead));
    drop_idle(ahead);
    set_quotas(ahead, grows);

    struct ncref_batch batch = {.fetcher = ahead->fetcher, .priority = NCREF_AHEAD};
    for (bool has_extended = true; has_extended;) {
        has_extended = false;
        NCREF_LIST_EACH (link, &ahead->running)
            has_extended |= extend(running_stream(link), &batch, ahead->window);
    }
    ncref_batch_submit(&batch);
    NCREF_LIST_EACH (link, &ahead->running) {
        struct ncref_stream *each = running_stream(link);
        each->refill_at = each->queued - ncref_ceil_div(each->queued, is_ramping_up(each) ? 2 : 4);
    }
}

/* What the new stream expects too is queued again, and the rest of the old queue is given up. */
static void restart(struct ncref_ahead *ahead, struct ncref_stream *stream, bool has_missed,
                    uint64_t previous_serial)
{
    uint64_t first_new_step = stream->steps + 1;
    ncref_list_remove(&stream->running);
    if (ncref_pattern_is_steady(&stream->seen)) {
        start(ahead, stream, &stream->seen);
        if (has_missed && stream->seen.level_count == 1)
            start_siblings(ahead, stream, previous_serial);
        refill(ahead, stream, false);
    }
    ncref_stream_retire(stream, first_new_step);
}

static bool takes_all(const struct ncref_var *var, const struct ncref_selection *selection)
{
    for (int axis = 0; axis < var->rank; axis++) {
        if (selection->runs[axis].count < var->shape[axis])
            return false;
    }
    return true;
}

void ncref_ahead_after_read(struct ncref_ahead *ahead, struct ncref_var_cache *var_cache,
                            const struct ncref_selection *selection,
                            const struct ncref_hit_counts *found)
{
    /* No loop follows such a read, and a join makes thousands of them. */
    if (!var_cache->stream && takes_all(var_cache->var, selection)) {
        if (ahead->mode != NCREF_READAHEAD_OFF && found->misses > 0)
            ncref_guess_other_variables(ahead, var_cache->var, selection);
        return;
    }
    struct ncref_stream *stream = ncref_stream_for(ahead, var_cache);
    if (!stream)
        return;
    bool is_first = !stream->seen.has_position;
    uint64_t previous_serial = stream->seen_serial;
    stream->seen_serial = ++ahead->serial;
    stream->read_cells = found->cells;
    ncref_list_remove(&stream->recent);
    ncref_list_append(&ahead->recent, &stream->recent);
    if (is_running(stream)) {
        ncref_list_remove(&stream->running);
        ncref_list_append(&ahead->running, &stream->running);
    }
    ncref_pattern_observe(&stream->seen, stream->var_cache->grids, selection);
    count_crossing(ahead, stream);

    if (is_first && found->misses + found->hits > 0)
        ncref_guess_other_variables(ahead, var_cache->var, selection);
    if (found->hits > 0 && found->first_step > SLACK_STEPS)
        ncref_stream_retire(stream, found->first_step - SLACK_STEPS);
    if (found->misses > 0 || (found->hits > 0 && !is_running(stream) && stream->queued == 0))
        restart(ahead, stream, found->misses > 0, previous_serial);
    else if (found->hits > 0 && is_running(stream) && !is_useful(stream))
        ncref_list_remove(&stream->running);
    else if (found->hits > 0 && is_running(stream) && stream->queued <= stream->refill_at)
        refill(ahead, stream, true);
    ncref_stream_decode_ahead(stream);
}

#include "read/ahead.h"

#include "base/thread.h"
#include "read/fetch.h"
#include "read/guess.h"
#include "read/stream.h"

#include <stdlib.h>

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
#define WARY_READS 2
#define TOLERATED_SURPRISES 3

/* A program that takes longer over a quarter of the window will not wait for the next. */
#define HURRIED_US 100000
/* A stream that is not read for so many turns of all the variables gives way to the others. */
#define MOST_IDLE_TURNS 16
/* A stencil may come back for cells a little behind the one that it has reached. */
#define SLACK_STEPS 2

/* A running stream's place in the loop that it expects. */
struct ncref_stream_cursor {
    struct ncref_pattern pattern;
    struct ncref_walk walk;
    bool is_new;
    bool is_wary;
    uint64_t depth;     /* the cells to keep queued */
    uint64_t refill_at; /* this many of them */
    uint64_t quota;     /* cells that this refill may still visit */
};

static struct ncref_cache *cache_of(struct ncref_link *recent)
{
    return NCREF_CONTAINER_OF(recent, struct ncref_cache, stream.recent);
}

static struct ncref_cache *running_cache_of(struct ncref_link *running)
{
    return NCREF_CONTAINER_OF(running, struct ncref_cache, stream.running);
}

void ncref_ahead_note_target(const struct ncref_entry *entry)
{
    if (!entry->target || entry->target->is_entered)
        return;
    entry->target->is_entered = true;
    entry->cache->reader->now.last_target = entry->target;
    entry->cache->stream.entered_target = true;
}

void ncref_ahead_note_use(struct ncref_entry *entry, bool is_new, struct ncref_visit *visit)
{
    visit->cells++;
    visit->misses += is_new;
    ncref_ahead_note_target(entry);
    if (!is_new && entry->state == NCREF_ENTRY_WANTED) {
        entry->cache->reader->now.has_waited = true;
        ncref_fetch_promote(entry);
    }
    if (entry->ahead_cost == 0)
        return;
    if (visit->hits++ == 0 || entry->ahead_step < visit->first_step)
        visit->first_step = entry->ahead_step;
    ncref_stream_consume(entry);
}

bool ncref_ahead_may_enter(const struct ncref_entry *entry, const struct ncref_target *target,
                           bool is_file)
{
    const struct ncref_reader *reader = entry->cache->reader;
    return target->is_entered ||
           (reader->readahead == NCREF_READAHEAD_ALL && (reader->now.may_cross || !is_file));
}

/* Reading a season, or one rank's year, must not touch other files. So read-ahead enters new ones
 * only once the program has gone through one from its start and on into the next. */
static void count_crossing(struct ncref_cache *cache)
{
    struct ncref_stream *stream = &cache->stream;
    if (!ncref_pattern_is_steady(&stream->seen))
        stream->crossings = 0;
    else if (stream->entered_target &&
             ++stream->crossings >= (stream->seen.began_at_edge ? 1U : 2U))
        cache->reader->now.may_cross = true;
    stream->entered_target = false;
}

static void stop(struct ncref_stream *stream)
{
    free(stream->cursor);
    stream->cursor = NULL;
    ncref_list_remove(&stream->running);
}

static bool is_paying(const struct ncref_stream *stream)
{
    return stream->wasted <= stream->hits;
}

static void start(struct ncref_cache *cache, const struct ncref_pattern *pattern)
{
    struct ncref_stream *stream = &cache->stream;
    bool is_trusted = is_paying(stream) &&
                      (pattern->surprises <= TOLERATED_SURPRISES || stream->hits > FIRST_READS);
    uint64_t trusted_reads = pattern->began_at_edge ? FIRST_READS : FIRST_READS_OF_A_PART;
    uint64_t depth = stream->read_cells * (is_trusted ? trusted_reads : WARY_READS);
    if (!stream->cursor && !(stream->cursor = malloc(sizeof *stream->cursor)))
        return;
    if (!ncref_link_is_listed(&stream->running))
        ncref_list_append(&cache->reader->now.running, &stream->running);
    /* What the program has already taken shows what it is good for. */
    depth = is_trusted ? ncref_max(depth, 16 * stream->hits) : depth;
    *stream->cursor = (struct ncref_stream_cursor){
        .pattern = *pattern, .is_new = true, .is_wary = !is_trusted, .depth = depth};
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
static void start_companions(const struct ncref_cache *cache, uint64_t since_serial)
{
    const struct ncref_pattern *lead = &cache->stream.seen;
    struct ncref_level level = lead->levels[0];
    const struct ncref_dim *dim = cache->var->dims[level.axis];
    uint64_t was_at = lead->position.runs[level.axis].start - (uint64_t)level.step;
    struct ncref_link *recent = &cache->reader->now.recent;
    for (struct ncref_link *link = cache->stream.recent.prev; link != recent; link = link->prev) {
        struct ncref_cache *other = cache_of(link);
        if (other->stream.seen_serial < since_serial)
            return;
        struct ncref_pattern pattern = other->stream.seen;
        level.axis = axis_of(other->var, dim);
        if (other->stream.cursor || !pattern.has_position || level.axis < 0 ||
            pattern.level_count > 1 || pattern.position.runs[level.axis].start != was_at)
            continue;
        pattern.level_count = 1;
        pattern.levels[0] = level;
        pattern.began_at_edge = lead->began_at_edge;
        start(other, &pattern);
    }
}

/* Queues the rest of the next expected read. False if the stream can take no more for now. */
static bool extend(struct ncref_cache *cache, struct ncref_batch *batch, size_t window)
{
    struct ncref_stream *stream = &cache->stream;
    struct ncref_stream_cursor *cursor = stream->cursor;
    if (!cursor->walk.grid) {
        if (!ncref_pattern_advance(&cursor->pattern, cache->grids)) {
            stop(stream);
            return false;
        }
        ncref_walk_start(&cursor->walk, cache->grids, &cursor->pattern.position);
        stream->steps++;
    }
    struct ncref_cell cell;
    while (cursor->walk.grid) {
        if (cursor->quota == 0 || cache->reader->now.ahead_cost >= window)
            return false;
        cursor->quota--;
        ncref_walk_next(&cursor->walk, &cell);
        if (!ncref_stream_request(cache, &cell, batch)) {
            stop(stream);
            return false;
        }
    }
    return true;
}

static bool is_young(const struct ncref_stream *stream)
{
    return !stream->cursor->is_wary && stream->cursor->depth < stream->read_cells * FIRST_READS;
}

static void deepen(struct ncref_stream *stream, size_t window)
{
    struct ncref_stream_cursor *cursor = stream->cursor;
    uint64_t most = cursor->is_wary ? stream->read_cells * WARY_READS + stream->hits : window;
    uint64_t factor = is_young(stream) ? 4 : 2;
    cursor->depth = ncref_max(cursor->depth, ncref_min(cursor->depth * factor, most));
}

/* Stops the streams that only take up room. They are at the start of the list. */
static void drop_idle(struct ncref_activity *now)
{
    uint64_t idle_reads = MOST_IDLE_TURNS * (now->variables_read + 1);
    NCREF_LIST_EACH (link, &now->recent) {
        struct ncref_stream *stream = &cache_of(link)->stream;
        bool is_idle = now->serial - stream->seen_serial > idle_reads;
        if (!is_idle ||
            (now->ahead_cost <= now->window / 2 && (stream->cursor || stream->queued > 0)))
            return;
        stop(stream);
        ncref_stream_retire(stream, UINT64_MAX);
        ncref_list_remove(link);
    }
}

/* Gives each running stream its quota. */
static void share_out(struct ncref_activity *now, bool grows)
{
    NCREF_LIST_EACH (link, &now->running) {
        struct ncref_stream *stream = &running_cache_of(link)->stream;
        struct ncref_stream_cursor *cursor = stream->cursor;
        if (grows && stream->seen_serial > now->refilled_serial)
            deepen(stream, now->window);
        uint64_t queued = cursor->is_new ? 0 : stream->queued;
        cursor->quota = cursor->depth - ncref_min(cursor->depth, queued);
        cursor->is_new = false;
    }
    now->refilled_serial = now->serial;
}

/* What the way to the last target that the program read holds, which is the measure of a window. */
static uint64_t capacity_of(const struct ncref_reader *reader)
{
    const struct ncref_target *target = reader->now.last_target;
    if (!target || target->is_local)
        return LOCAL_CAPACITY;
    return ncref_max(ncref_io_route(target->location).capacity, LEAST_CAPACITY);
}

/* Extends all the reader's streams in turn, so that variables read together are fetched together.
 */
static void refill(struct ncref_cache *cache, bool may_grow)
{
    struct ncref_activity *now = &cache->reader->now;
    uint64_t time_us = ncref_now_us();
    bool grows = may_grow && (now->has_waited || time_us - now->refilled_us < HURRIED_US);
    now->refilled_us = time_us;
    now->has_waited = false;
    uint64_t read_bytes = cache->stream.read_cells * cache->grids->cell_bytes;
    uint64_t capacity = capacity_of(cache->reader);
    now->window = ncref_min(now->window << grows, MOST_CAPACITIES * capacity);
    now->window = ncref_max(now->window, ncref_max(FIRST_CAPACITIES * capacity, 2 * read_bytes));
    now->window = ncref_min(now->window, ncref_stream_widest_window(cache->reader));
    drop_idle(now);
    share_out(now, grows);

    struct ncref_batch batch = {.priority = NCREF_AHEAD};
    for (bool has_extended = true; has_extended;) {
        has_extended = false;
        NCREF_LIST_EACH (link, &now->running)
            has_extended |= extend(running_cache_of(link), &batch, now->window);
    }
    ncref_batch_submit(&batch);
    NCREF_LIST_EACH (link, &now->running) {
        struct ncref_stream *stream = &running_cache_of(link)->stream;
        stream->cursor->refill_at =
            stream->queued - ncref_ceil_div(stream->queued, is_young(stream) ? 2 : 4);
    }
}

/* What the new stream expects too is queued again, and the rest of the old queue is given up. */
static void restart(struct ncref_cache *cache, bool has_missed, uint64_t previous_serial)
{
    struct ncref_stream *stream = &cache->stream;
    uint64_t first_new_step = stream->steps + 1;
    stop(stream);
    if (ncref_pattern_is_steady(&stream->seen)) {
        start(cache, &stream->seen);
        if (has_missed && stream->seen.level_count == 1)
            start_companions(cache, previous_serial);
        refill(cache, false);
    }
    ncref_stream_retire(stream, first_new_step);
}

void ncref_ahead_after_read(struct ncref_cache *cache, const struct ncref_selection *selection,
                            const struct ncref_visit *visit)
{
    struct ncref_activity *now = &cache->reader->now;
    struct ncref_stream *stream = &cache->stream;
    if (cache->reader->readahead == NCREF_READAHEAD_OFF)
        return;
    bool is_first = !stream->seen.has_position;
    uint64_t previous_serial = stream->seen_serial;
    stream->seen_serial = ++now->serial;
    stream->read_cells = visit->cells;
    ncref_list_remove(&stream->recent);
    ncref_list_append(&now->recent, &stream->recent);
    if (stream->cursor) {
        ncref_list_remove(&stream->running);
        ncref_list_append(&now->running, &stream->running);
    }
    ncref_pattern_observe(&stream->seen, cache->grids, selection);
    count_crossing(cache);

    if (is_first && visit->misses + visit->hits > 0)
        ncref_guess_other_variables(cache, selection);
    if (visit->hits > 0 && visit->first_step > SLACK_STEPS)
        ncref_stream_retire(stream, visit->first_step - SLACK_STEPS);
    if (visit->misses > 0 || (visit->hits > 0 && !stream->cursor && stream->queued == 0))
        restart(cache, visit->misses > 0, previous_serial);
    else if (visit->hits > 0 && stream->cursor && !is_paying(stream))
        stop(stream);
    else if (visit->hits > 0 && stream->cursor && stream->queued <= stream->cursor->refill_at)
        refill(cache, true);
    ncref_stream_decode_ahead(cache);
}

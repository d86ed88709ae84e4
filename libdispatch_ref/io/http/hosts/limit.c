#include "io/http/hosts/limit.h"

#include "base/checked.h"
#include "io/io.h"

/* Scattered failures leave the ceiling alone: it falls when they outweigh successes. */
#define THROTTLE_PRESSURE 3U
#define PRESSURE_LIMIT 6U
#define FIRST_HOLD_US 500000U
#define LONGEST_HOLD_US 16000000U
#define RAISE_INTERVAL_US 200000U
#define OUTAGE_PAUSE_US 50000U

void ncref_limit_init(struct ncref_limit *limit, size_t configured)
{
    *limit = (struct ncref_limit){
        .configured = configured, .ceiling = SIZE_MAX, .hold_us = FIRST_HOLD_US};
}

static size_t allowed_connections(const struct ncref_limit *limit)
{
    return ncref_min(limit->configured, ncref_io_connections());
}

size_t ncref_limit_connections(const struct ncref_limit *limit)
{
    return ncref_min(limit->ceiling, allowed_connections(limit));
}

void ncref_limit_pause(struct ncref_limit *limit, uint64_t until_us)
{
    limit->paused_until_us = ncref_max(limit->paused_until_us, until_us);
}

void ncref_limit_note_success(struct ncref_limit *limit, uint64_t now_us)
{
    limit->last_success_us = now_us;
    if (limit->pressure > 0)
        limit->pressure--;
    size_t ceiling = limit->ceiling;
    if (ceiling == SIZE_MAX || now_us < limit->next_raise_us)
        return;
    /* It doubles, until that has once been too much. */
    ceiling += limit->hold_us == FIRST_HOLD_US ? ceiling : 1 + ceiling / 8;
    limit->is_rising = ceiling < allowed_connections(limit);
    limit->ceiling = limit->is_rising ? ceiling : SIZE_MAX;
    limit->next_raise_us = now_us + RAISE_INTERVAL_US;
    if (!limit->is_rising)
        limit->hold_us = FIRST_HOLD_US;
}

bool ncref_limit_note_failure(struct ncref_limit *limit, bool is_throttled, size_t active,
                              uint64_t now_us)
{
    limit->pressure += is_throttled ? THROTTLE_PRESSURE : 1;
    if (limit->pressure <= PRESSURE_LIMIT)
        return false;
    limit->pressure = PRESSURE_LIMIT;
    if (active == 0)
        ncref_limit_pause(limit, now_us + OUTAGE_PAUSE_US);
    limit->ceiling = ncref_max(1, ncref_min(limit->ceiling, active));
    if (limit->is_rising)
        limit->hold_us = ncref_min(2 * limit->hold_us, LONGEST_HOLD_US);
    limit->is_rising = false;
    limit->next_raise_us = now_us + limit->hold_us;
    return true;
}

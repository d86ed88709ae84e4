/* How many connections a host bears, by the settings and by how it has pushed back. */
#ifndef NCREF_IO_HTTP_HOSTS_LIMIT_H
#define NCREF_IO_HTTP_HOSTS_LIMIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ncref_limit {
    size_t configured; /* for this host in .ncrc, else SIZE_MAX */
    size_t ceiling;    /* after it pushed back, else SIZE_MAX */
    unsigned pressure; /* rises with failures and falls with successes */
    bool is_rising;
    uint64_t hold_us; /* how long a lowered ceiling stays */
    uint64_t next_raise_us;
    uint64_t paused_until_us;
    uint64_t last_success_us; /* or 0 */
};

void ncref_limit_init(struct ncref_limit *limit, size_t configured);
size_t ncref_limit_connections(const struct ncref_limit *limit);
/* No request starts before then. */
void ncref_limit_pause(struct ncref_limit *limit, uint64_t until_us);

void ncref_limit_note_success(struct ncref_limit *limit, uint64_t now_us);
/* `active` attempts remain, which the host has not turned away. True if the ceiling was lowered. */
bool ncref_limit_note_failure(struct ncref_limit *limit, bool is_throttled, size_t active,
                              uint64_t now_us);

#endif

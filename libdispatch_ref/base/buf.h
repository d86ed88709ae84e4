/* Growing text, bytes and arrays. */
#ifndef NCREF_BASE_BUF_H
#define NCREF_BASE_BUF_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. Once anything was appended, `data` is a malloc block with a NUL after `size`
 * bytes. A failed allocation sticks in `failed`, so a run of appends is checked once. */
struct ncref_buf {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Adds `size` bytes for the caller to fill and returns them, or null. */
char *ncref_buf_extend(struct ncref_buf *buf, size_t size);
void ncref_buf_append(struct ncref_buf *buf, const void *bytes, size_t size);
void ncref_buf_puts(struct ncref_buf *buf, const char *text);
/* Much faster than printf, for keys and references by the million. */
void ncref_buf_put_decimal(struct ncref_buf *buf, uint64_t value);
void ncref_buf_printf(struct ncref_buf *buf, const char *format, ...) NCREF_PRINTF(2);
/* Shortens to `size` bytes and keeps the memory. */
void ncref_buf_truncate(struct ncref_buf *buf, size_t size);
void ncref_buf_reset(struct ncref_buf *buf);

/* A new malloc string, or null. */
char *ncref_format(const char *format, ...) NCREF_PRINTF(1);

/* Makes the malloc array at *items hold at least `count` items. New items are not initialised. */
bool ncref_reserve(void *items, size_t *capacity, size_t count, size_t item_size);
#define NCREF_RESERVE(items, capacity, count)                                                      \
    ((count) <= (capacity) ||                                                                      \
     ncref_reserve(&(items), &(capacity), (count), sizeof(__typeof__(*(items)))))

#endif

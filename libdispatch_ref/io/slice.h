/* Parts of strings. */
#ifndef NCREF_IO_SLICE_H
#define NCREF_IO_SLICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A part of someone else's string. */
struct ncref_slice {
    const char *start;
    size_t size;
};
#define NCREF_SLICE_ARGS(slice) (int)(slice).size, (slice).start /* for "%.*s" */

/* ctype.h follows the host program's locale, and protocols do not. */
static inline char ncref_ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Null gives an empty slice. */
struct ncref_slice ncref_slice_of(const char *text);
/* These four ignore case. The last takes a list with commas, such as "yes,on". */
bool ncref_slices_are_same(struct ncref_slice a, struct ncref_slice b);
bool ncref_slice_is(struct ncref_slice slice, const char *text);
bool ncref_slice_starts_with(struct ncref_slice slice, const char *text);
bool ncref_slice_is_among(struct ncref_slice slice, const char *list);
struct ncref_slice ncref_slice_trimmed(struct ncref_slice slice);
/* False unless it is 1 to 18 decimal digits. */
bool ncref_slice_to_number(struct ncref_slice text, uint64_t *number);
/* Removes and returns what comes before the first `separator`, or everything. */
struct ncref_slice ncref_slice_take(struct ncref_slice *rest, char separator);

#endif

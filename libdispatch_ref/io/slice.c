#include "io/slice.h"

#include <string.h>

struct ncref_slice ncref_slice_of(const char *text)
{
    return text ? (struct ncref_slice){text, strlen(text)} : (struct ncref_slice){"", 0};
}

bool ncref_slice_starts_with(struct ncref_slice slice, const char *text)
{
    for (size_t i = 0; text[i] != '\0'; i++)
        if (i == slice.size || ncref_ascii_lower(slice.start[i]) != ncref_ascii_lower(text[i]))
            return false;
    return true;
}

bool ncref_slice_is(struct ncref_slice slice, const char *text)
{
    return slice.size == strlen(text) && ncref_slice_starts_with(slice, text);
}

bool ncref_slices_are_same(struct ncref_slice a, struct ncref_slice b)
{
    for (size_t i = 0; i < a.size && i < b.size; i++)
        if (ncref_ascii_lower(a.start[i]) != ncref_ascii_lower(b.start[i]))
            return false;
    return a.size == b.size;
}

bool ncref_slice_is_among(struct ncref_slice slice, const char *list)
{
    for (struct ncref_slice rest = ncref_slice_of(list); slice.size > 0 && rest.size > 0;)
        if (ncref_slices_are_same(slice, ncref_slice_trimmed(ncref_slice_take(&rest, ','))))
            return true;
    return false;
}

struct ncref_slice ncref_slice_trimmed(struct ncref_slice slice)
{
    while (slice.size > 0 && (unsigned char)slice.start[0] <= ' ') {
        slice.start++;
        slice.size--;
    }
    while (slice.size > 0 && (unsigned char)slice.start[slice.size - 1] <= ' ')
        slice.size--;
    return slice;
}

bool ncref_slice_to_number(struct ncref_slice text, uint64_t *number)
{
    uint64_t value = 0;
    if (text.size == 0 || text.size > 18)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if (text.start[i] < '0' || text.start[i] > '9')
            return false;
        value = value * 10 + (uint64_t)(text.start[i] - '0');
    }
    *number = value;
    return true;
}

struct ncref_slice ncref_slice_take(struct ncref_slice *rest, char separator)
{
    const char *end = memchr(rest->start, separator, rest->size);
    struct ncref_slice taken = {rest->start, end ? (size_t)(end - rest->start) : rest->size};
    size_t used = taken.size + (end != NULL);
    rest->start += used;
    rest->size -= used;
    return taken;
}

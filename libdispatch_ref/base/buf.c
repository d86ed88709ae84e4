#include "base/buf.h"

#include "base/checked.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool ncref_reserve(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;
    size_t grown = ncref_max(count, ncref_max(*capacity + *capacity / 2, 8));
    size_t bytes;
    if (!NCREF_MUL_FITS(grown, item_size, &bytes))
        return false;
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = realloc(memory, bytes);
    if (!memory)
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return true;
}

char *ncref_buf_extend(struct ncref_buf *buf, size_t size)
{
    if (buf->failed || size >= SIZE_MAX - buf->size ||
        !NCREF_RESERVE(buf->data, buf->capacity, buf->size + size + 1)) {
        buf->failed = true;
        return NULL;
    }
    char *added = buf->data + buf->size;
    buf->size += size;
    added[size] = '\0';
    return added;
}

void ncref_buf_append(struct ncref_buf *buf, const void *bytes, size_t size)
{
    char *added = ncref_buf_extend(buf, size);
    if (added && size > 0)
        memcpy(added, bytes, size);
}

void ncref_buf_puts(struct ncref_buf *buf, const char *text)
{
    ncref_buf_append(buf, text, strlen(text));
}

void ncref_buf_put_decimal(struct ncref_buf *buf, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    ncref_buf_append(buf, digits + first, sizeof digits - first);
}

void ncref_buf_printf(struct ncref_buf *buf, const char *format, ...)
{
    char short_text[128];
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(short_text, sizeof short_text, format, arguments);
    va_end(arguments);
    if (size < sizeof short_text) {
        ncref_buf_append(buf, short_text, size);
        return;
    }
    char *added = ncref_buf_extend(buf, size);
    if (!added)
        return;
    va_start(arguments, format);
    vsnprintf(added, size + 1, format, arguments);
    va_end(arguments);
}

void ncref_buf_truncate(struct ncref_buf *buf, size_t size)
{
    if (size >= buf->size)
        return;
    buf->size = size;
    buf->data[size] = '\0';
}

void ncref_buf_reset(struct ncref_buf *buf)
{
    free(buf->data);
    *buf = (struct ncref_buf){0};
}

char *ncref_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return size < 0 ? NULL : text;
}

#include "io/http/wire/headers.h"

#include <string.h>

static void add_line(struct ncref_headers *headers, const char *name, const char *separator,
                     const char *value)
{
    for (const char *c = value; *c; c++)
        headers->is_invalid |= (unsigned char)*c < ' ';
    if (headers->count == NCREF_MAX_HEADERS) {
        headers->is_invalid = true;
        return;
    }
    headers->starts[headers->count++] = headers->text.size;
    ncref_buf_puts(&headers->text, name);
    ncref_buf_puts(&headers->text, separator);
    ncref_buf_append(&headers->text, value, strlen(value) + 1);
}

void ncref_headers_add(struct ncref_headers *headers, const char *name, const char *value)
{
    add_line(headers, name, ": ", value);
}

void ncref_headers_add_bearer(struct ncref_headers *headers, const char *token)
{
    add_line(headers, "authorization", ": Bearer ", token);
}

void ncref_headers_clear(struct ncref_headers *headers)
{
    if (headers->text.failed)
        ncref_buf_reset(&headers->text);
    ncref_buf_truncate(&headers->text, 0);
    headers->count = 0;
    headers->is_invalid = false;
}

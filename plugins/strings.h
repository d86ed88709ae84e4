/* A decoded chunk of strings: a count, then each item's length and bytes. */
#ifndef NCREF_PLUGINS_STRINGS_H
#define NCREF_PLUGINS_STRINGS_H

#include "base/buf.h"
#include "plugins/codec.h"

#define NCREF_MAX_STRINGS_BYTES (4 * NCREF_GIB)

/* Succeeds if the bytes are exactly `count` strings. */
int ncref_strings_check(const uint8_t *bytes, size_t size, uint64_t count, struct ncref_error *err);

/* As `absent` below, this is written as a lone NUL, which no other string can be. */
extern const char ncref_null_string[];

/* Appends `count` strings in that form. A null one is written as `absent`, or empty without that.
 */
void ncref_strings_pack(const char *const *strings, size_t count, const char *absent,
                        struct ncref_buf *out);

/* Build a pass's output. */
int ncref_strings_start(struct ncref_pass *pass, struct ncref_error *err);
int ncref_strings_append(struct ncref_pass *pass, const char *text, size_t size,
                         struct ncref_error *err);

#endif

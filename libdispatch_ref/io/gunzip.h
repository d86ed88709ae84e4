/* Inflating gzip members whose bytes arrive in pieces. */
#ifndef NCREF_IO_GUNZIP_H
#define NCREF_IO_GUNZIP_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Null without memory. */
struct ncref_gunzip *ncref_gunzip_new(void);
void ncref_gunzip_free(struct ncref_gunzip *gunzip);

/* Each size says what there is before the call, and what was used after it. A fault of the input is
 * NCREF_EBROKEN. */
int ncref_gunzip_step(struct ncref_gunzip *gunzip, const uint8_t *input, size_t *input_size,
                      void *output, size_t *output_size, struct ncref_error *err);

/* Whether a member has just ended, and all of it has been given out. */
bool ncref_gunzip_is_complete(const struct ncref_gunzip *gunzip);

#endif

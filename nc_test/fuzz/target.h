/* What each file in targets/ defines. */
#ifndef NCREF_FUZZ_TARGET_H
#define NCREF_FUZZ_TARGET_H

#include "base/settings.h"
#include "io/slice.h"

#include <stdint.h>
#include <stdlib.h>

/* As they were at the start of the process. */
extern const struct ncref_settings *fuzz_settings;

/* Any status will do, but a seed should get NC_NOERR, or it reaches less than it was made for. */
int fuzz_target(struct ncref_slice input, struct ncref_error *err);

/* For what must hold whatever the input. */
static inline void fuzz_require(bool holds)
{
    if (!holds)
        abort();
}

#endif

/* Floating-point traps, which Fortran programs often switch on. A trap inside ncref, as when it
 * parses a tiny attribute or decodes a chunk ahead of need, would end the program. */
#ifndef NCREF_BASE_TRAPS_H
#define NCREF_BASE_TRAPS_H

#include <fenv.h>
#include <stdbool.h>

struct ncref_traps {
    bool are_held;
    fenv_t callers;
};

/* Switches this thread's traps off. Threads that it starts meanwhile have none either. */
static inline void ncref_traps_hold(struct ncref_traps *traps)
{
    traps->are_held = fegetexcept() > 0 && feholdexcept(&traps->callers) == 0;
}

static inline void ncref_traps_restore(const struct ncref_traps *traps)
{
    if (traps->are_held)
        (void)fesetenv(&traps->callers);
}

#endif

/* What every helper program does around its library: it serves base/helper.h's channel, and says
 * there why it ends, also when that is a crash, a hang or a lack of memory. */
#ifndef NCREF_HELPERS_RUNTIME_H
#define NCREF_HELPERS_RUNTIME_H

#include "base/helper.h"

/* `serve` runs until something fails, which is how the end of the channel shows too. The library's
 * state is then in doubt, so the helper ends. */
_Noreturn void ncref_helper_main(int argc, char **argv, int (*serve)(struct ncref_error *err));

/* These go around a call of the library, and end the helper if that runs out of memory or takes
 * longer than `timeout_s`. A timeout of 0 has no limit. */
void ncref_helper_begin_call(int timeout_s);
void ncref_helper_end_call(void);

#endif

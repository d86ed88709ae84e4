#include "base/cpu.h"

#include <stdatomic.h>

static atomic_bool features_are_hidden;

bool ncref_cpu_has_avx2(void)
{
#ifdef NCREF_X86
    return !features_are_hidden && __builtin_cpu_supports("avx2") &&
           __builtin_cpu_supports("sse4.2");
#else
    return false;
#endif
}

void ncref_cpu_hide_features(bool hidden)
{
    features_are_hidden = hidden;
}

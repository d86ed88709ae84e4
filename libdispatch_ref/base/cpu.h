/* Instruction sets, chosen at run time. */
#ifndef NCREF_BASE_CPU_H
#define NCREF_BASE_CPU_H

#include <stdbool.h>

#if defined(__x86_64__)
#define NCREF_X86 1
#define NCREF_TARGET_AVX2 __attribute__((target("avx2,sse4.2")))
#endif

/* Whether functions marked NCREF_TARGET_AVX2 may run. */
bool ncref_cpu_has_avx2(void);

/* Lets tests compare each accelerated routine with its portable version. */
void ncref_cpu_hide_features(bool hidden);

#endif

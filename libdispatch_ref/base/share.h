/* This process's share of the machine: what its affinity mask and cgroup allow, divided among the
 * MPI or Slurm ranks on its node. */
#ifndef NCREF_BASE_SHARE_H
#define NCREF_BASE_SHARE_H

#include <stdint.h>

uint64_t ncref_share_cores(void);
uint64_t ncref_share_memory_bytes(void);
/* The ranks of the whole job, 1 outside one. */
uint64_t ncref_job_ranks(void);

#endif

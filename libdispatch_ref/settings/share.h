/* This process's share of the machine: what its affinity mask and cgroup allow, divided among the
 * MPI or Slurm ranks on its node. */
#ifndef NCREF_SETTINGS_SHARE_H
#define NCREF_SETTINGS_SHARE_H

#include <stdint.h>

uint64_t ncref_share_cores(void);
uint64_t ncref_share_memory_bytes(void);
/* The ranks of the whole job, and those on this node; 1 outside a job. */
uint64_t ncref_job_ranks(void);
uint64_t ncref_node_ranks(void);

#endif

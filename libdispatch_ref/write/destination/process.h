/* Telling whether the process that left a lock still runs. */
#ifndef NCREF_WRITE_DESTINATION_PROCESS_H
#define NCREF_WRITE_DESTINATION_PROCESS_H

#include <stdint.h>

struct ncref_process {
    uint64_t machine; /* the same where process ids mean the same; 0 if that is not known */
    uint64_t id;
    uint64_t start; /* in clock ticks since the boot, because ids are used again */
};

enum ncref_process_state { NCREF_PROCESS_RUNS, NCREF_PROCESS_ENDED, NCREF_PROCESS_UNKNOWN };

struct ncref_process ncref_process_self(void);
enum ncref_process_state ncref_process_state(const struct ncref_process *process);

/* Changes when the machine starts again. Empty if it is not known. */
struct ncref_boot_id {
    char text[40];
};
struct ncref_boot_id ncref_boot_id(void);

#endif

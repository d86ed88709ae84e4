#include "write/destination/process.h"

#include "base/crc32c.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct ncref_boot_id ncref_boot_id(void)
{
    struct ncref_boot_id id = {{0}};
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && fscanf(file, "%39s", id.text) != 1)
        id.text[0] = '\0';
    if (file)
        fclose(file);
    return id;
}

/* The process's name comes first in this file, and may hold blanks and brackets. */
static bool read_stat(uint64_t id, char *state, uint64_t *start)
{
    enum { STATE_FIELD = 3, START_FIELD = 22 };
    char text[1024];
    snprintf(text, sizeof text, "/proc/%" PRIu64 "/stat", id);
    FILE *file = fopen(text, "re");
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *blank = strrchr(text, ')');
    for (int field = STATE_FIELD; field <= START_FIELD; field++) {
        blank = blank ? strchr(blank + 1, ' ') : NULL;
        if (!blank)
            return false;
        if (field == STATE_FIELD)
            *state = blank[1];
    }
    *start = strtoull(blank, NULL, 10);
    return true;
}

/* Containers on one machine share its boot id, but not their namespace of process ids. */
struct ncref_process ncref_process_self(void)
{
    struct ncref_process self = {.id = (uint64_t)getpid()};
    struct ncref_boot_id boot = ncref_boot_id();
    struct stat namespace;
    char state = 0;
    if (boot.text[0] && stat("/proc/self/ns/pid", &namespace) == 0 &&
        read_stat(self.id, &state, &self.start))
        self.machine = (uint64_t)ncref_crc32c(0, (const uint8_t *)boot.text, strlen(boot.text))
                           << 32 |
                       (uint32_t) namespace.st_ino;
    return self;
}

enum ncref_process_state ncref_process_state(const struct ncref_process *process)
{
    if (process->machine == 0 || process->machine != ncref_process_self().machine)
        return NCREF_PROCESS_UNKNOWN;
    char state = 0;
    uint64_t start = 0;
    if (read_stat(process->id, &state, &start))
        return start == process->start && state != 'Z' ? NCREF_PROCESS_RUNS : NCREF_PROCESS_ENDED;
    /* /proc may hide the processes of other users. */
    bool is_gone = kill((pid_t)process->id, 0) != 0 && errno == ESRCH;
    return is_gone ? NCREF_PROCESS_ENDED : NCREF_PROCESS_UNKNOWN;
}

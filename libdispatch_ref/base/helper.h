/* Helper processes, which run libhdf5 and netCDF-C. Neither library lets threads work side by side,
 * and a damaged file can crash or hang them.
 *
 * A helper is a program of its own, installed beside the driver and built from ncref/helpers/. Any
 * thread of any host may start one, and talks to it over base/channel.h. */
#ifndef NCREF_BASE_HELPER_H
#define NCREF_BASE_HELPER_H

#include "base/channel.h"

#include <sys/types.h>

/* The library crashed or hung on a file. */
#define NCREF_ECRASHED NC_EHDFERR
#define NCREF_CRASHED_FORMAT "%s crashed on it; the file may be damaged"

/* A helper has its end of the channel as its standard input. */
#define NCREF_HELPER_CHANNEL 0

struct ncref_helper {
    const char *library; /* for messages */
    pid_t pid;           /* 0 unless it was started */
    int channel;
    struct ncref_keeper *keeper; /* or null, if the helper is a child of this process */
};

/* From now on, helpers send this process no SIGCHLD, and its `wait` does not see them. */
void ncref_helpers_hide_from_host(void);

/* Starts `program`, which is a name like "ncref/hdf5-helper" in the library folder. It does not
 * wait for the program to load, and messages may be sent at once. */
int ncref_helper_start(const char *program, const char *library, struct ncref_helper *helper,
                       struct ncref_error *err);

/* Ends a helper, if it was started. `status` is that of its last job. If that is NCREF_ECHANNEL,
 * the way that the helper died replaces `err`. Returns the status to go on with. */
int ncref_helper_end(struct ncref_helper *helper, int status, struct ncref_error *err);

/* Describes a lack of processes, memory or descriptors, whose errno was `cause`. */
int ncref_helper_fail_start(int cause, struct ncref_error *err);

#endif

/* The netCDF-C that a caller was linked to. The loader names none of its symbols at link time, so
 * one build serves every version. */
#ifndef NCREF_LOADER_HOST_H
#define NCREF_LOADER_HOST_H

#include <stdbool.h>

#define NCREF_EXPORT __attribute__((visibility("default")))

struct ncref_host {
    void *scope; /* for dlsym */
};

/* Finds the host of the code at `caller`. A process may hold several: Python wheels bring their
 * own. If there is none, says so. */
bool ncref_host_find(const void *caller, struct ncref_host *host);
/* For an exported function: the host of whoever called it. */
#define NCREF_FIND_HOST(host) ncref_host_find(__builtin_return_address(0), (host))

/* Null if the host does not have it. */
void *ncref_host_symbol(const struct ncref_host *host, const char *name);
/* The host's own function, with the type that its declaration has. */
#define NCREF_HOST(host, function) ((__typeof__(function) *)ncref_host_symbol((host), #function))

/* netCDF-C's list of open files has no lock, so opens and closes take turns. These nest. */
void ncref_host_enter(void);
void ncref_host_leave(void);
/* Whether this thread is between the two, so that a call comes from the host itself. */
bool ncref_host_is_entered(void);

#endif

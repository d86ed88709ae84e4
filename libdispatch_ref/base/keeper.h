/* Running a program without becoming its parent.
 *
 * A host may count its SIGCHLDs, or `wait` until it has no children. A child that sends no signal
 * when it ends is seen by neither, but exec makes any child an ordinary one. So a *keeper* stands
 * in between: a silent child that shares the host's memory, starts the program and waits for it.
 * An orphan would do too, but stays a zombie in a container whose first process collects none. */
#ifndef NCREF_BASE_KEEPER_H
#define NCREF_BASE_KEEPER_H

#include <stdbool.h>
#include <sys/types.h>

struct ncref_keeper;

/* Calls `spawn` in a new keeper, and returns its errno. Where the system allows no keeper, it is
 * called here and *keeper stays null. */
int ncref_keeper_start(int (*spawn)(void *context, pid_t *pid), void *context, pid_t *pid,
                       struct ncref_keeper **keeper);
/* Whether the program has not been collected, so that its process id is still its own. */
bool ncref_keeper_is_waiting(const struct ncref_keeper *keeper);
/* Waits for the program, frees the keeper, and returns the program's wait status. */
int ncref_keeper_end(struct ncref_keeper *keeper);

#endif

/* What an earlier run of the same copy left in the destination. */
#ifndef NCREF_WRITE_DESTINATION_RESUME_H
#define NCREF_WRITE_DESTINATION_RESUME_H

#include "base/observer.h"
#include "io/cloud/abandoned.h"
#include "write/output/output.h"

/* Marks the objects that are in place as written, and deletes what may be partial. */
int ncref_resume(const struct ncref_settings *settings, const struct ncref_output *output,
                 const char *folder, const struct ncref_observer *observer,
                 struct ncref_error *err);

/* Aborts a bucket's unfinished uploads. A copy is right without this, so a failure is only noted.
 */
void ncref_abort_uploads(const struct ncref_settings *settings, const char *folder,
                         ncref_key_filter *is_own, const void *context,
                         const struct ncref_observer *observer);

#endif

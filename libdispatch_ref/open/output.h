/* The name that a reference set or a link is to be written under. What is there now has to be
 * opened, since only one of the same kind may be replaced. */
#ifndef NCREF_OPEN_OUTPUT_H
#define NCREF_OPEN_OUTPUT_H

#include "base/settings.h"

enum ncref_output_kind { NCREF_OUTPUT_SET, NCREF_OUTPUT_LINK };

/* The absolute path for a name as the user typed it, or a set's location in a bucket. Fails unless
 * that kind can be written there. It clears away what killed runs left beside it. The caller frees
 * it. */
int ncref_output_path(const struct ncref_settings *settings, const char *name,
                      enum ncref_output_kind kind, char **path, struct ncref_error *err);

#endif

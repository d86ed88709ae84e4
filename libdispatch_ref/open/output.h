/* The name that a reference set is to be written under. What is there now has to be opened, since
 * only a set may be replaced. */
#ifndef NCREF_OPEN_OUTPUT_H
#define NCREF_OPEN_OUTPUT_H

#include "base/settings.h"

/* The absolute path for a set's name as the user typed it. Fails unless a set can be written there.
 * The caller frees it. */
int ncref_set_output_path(const struct ncref_settings *settings, const char *name, char **path,
                          struct ncref_error *err);

#endif

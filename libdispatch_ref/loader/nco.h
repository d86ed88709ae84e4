/* NCO writes its output as NAME.pid123.ncks.tmp, and then has the shell move that to NAME. A store
 * cannot be moved like that: `mv` puts a folder inside the old one, and knows no buckets. So the
 * store is written under its real name, appears at the close, and the move is skipped. */
#ifndef NCREF_LOADER_NCO_H
#define NCREF_LOADER_NCO_H

#include <stdbool.h>
#include <stddef.h>

/* The size of NAME if `name` is such a temporary name of this process, and otherwise 0. */
size_t ncref_nco_output_size(const char *name);
/* Says that a store was created in place of a temporary file, so that its move is skipped. */
void ncref_nco_note_store(int ncid);
/* ncap2 opens its temporary file again, to read what it has written. It gets the same ncid, and
 * only the last close counts. Each of these is true if it has dealt with the call. */
bool ncref_nco_reopen(const char *name, int *ncid);
bool ncref_nco_close_reopened(int ncid);
/* Fails, with a report, if `output` is a store or set that NCO's move would leave as it is. */
int ncref_nco_check_output(const char *output);
/* The host could not open `name` for writing. Says why, if NCO was appending to a store. */
void ncref_nco_explain_append(const char *name);

#endif

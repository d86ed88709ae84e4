/* netCDF-C's .ncrc, .daprc and .dodsrc files. ncref reads them itself, because nc_rc_get does not
 * see entries that name a URL. */
#ifndef NCREF_BASE_RCFILE_H
#define NCREF_BASE_RCFILE_H

#include <stdbool.h>

/* The value of `key` for `url`, or null. An entry for the URL's host and port (and path, if the
 * entry has one) beats a general one; a null `url` sees general entries only. The files are read
 * once, and the string lives as long as the process. */
const char *ncref_rc_get(const char *key, const char *url);

/* The same from only those entries that name the URL's origin, scheme included, and nothing more.
 */
const char *ncref_rc_get_for_origin(const char *key, const char *url);
/* Whether an entry's URL is an http or https origin. */
bool ncref_rc_is_origin(const char *url);

/* Why NCREF.`name` has no effect, or null if it has. `url` is null for a general entry. */
typedef const char *ncref_rc_checker(const char *name, const char *url, const char *value);

/* Logs each line that looks as if it were meant for ncref, and has no effect. */
void ncref_rc_report_ignored(ncref_rc_checker *check);

#endif

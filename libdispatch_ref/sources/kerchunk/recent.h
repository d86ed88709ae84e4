/* The last large set that was parsed, kept because NCO and others open one file again and again.
 * It is used only after its file or server says that it is unchanged, and only under the settings
 * that it was opened with. */
#ifndef NCREF_SOURCES_KERCHUNK_RECENT_H
#define NCREF_SOURCES_KERCHUNK_RECENT_H

#include "io/io.h"
#include "sources/zarr/store.h"

/* The set at `location`, retained, and the version that it was parsed from. Or null. */
struct ncref_store *ncref_recent_set_find(const struct ncref_settings *settings,
                                          const char *location, struct ncref_identity *identity);

/* Whether a set is worth keeping and a change to it would show. Ask before parsing it. */
bool ncref_recent_set_qualifies(const struct ncref_identity *identity);

/* Retains `store` in place of the one before. */
void ncref_recent_set_keep(struct ncref_store *store, const struct ncref_identity *identity);

#endif

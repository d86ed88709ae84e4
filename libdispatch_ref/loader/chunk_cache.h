/* The program's wish for the chunk cache of the files that it opens next. The host tells no slot of
 * nc_set_chunk_cache, so the loader listens in. */
#ifndef NCREF_LOADER_CHUNK_CACHE_H
#define NCREF_LOADER_CHUNK_CACHE_H

#include "dispatch/driver.h"
#include "loader/host.h"

struct ncref_chunk_cache ncref_host_chunk_cache(const struct ncref_host *host);
/* Whether those values are the program's, as far as the loader has heard. */
bool ncref_chunk_cache_is_chosen(void);

#endif

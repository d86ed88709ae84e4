/* The chunk cache that the program has chosen for the files that it opens next. No slot hears of
 * nc_set_chunk_cache, so the loader stands in for it. */
#ifndef NCREF_LOADER_CHUNK_CACHE_H
#define NCREF_LOADER_CHUNK_CACHE_H

#include "dispatch/driver.h"
#include "loader/host.h"

struct ncref_chunk_cache ncref_host_chunk_cache(const struct ncref_host *host);
/* Whether those values are the program's, as far as the loader has heard. */
bool ncref_chunk_cache_is_chosen(void);

#endif

/* ncref: Kerchunk reference sets and Zarr stores as netCDF data sets.
 *
 * Programs read sets through the ordinary netCDF calls. This header is for the few that want to
 * change a setting or look behind an error code. Every function may be called from any thread. */
#ifndef NCREF_H
#define NCREF_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Totals for the whole process. */
struct ncref_stats {
    uint64_t requests;         /* HTTP requests and local reads, retries included */
    uint64_t retries;          /* requests that repeated a failed one */
    uint64_t bytes_fetched;    /* bytes that arrived, the sets themselves included */
    uint64_t chunks_fetched;   /* chunks asked of their targets, ahead of need or not */
    uint64_t chunks_ahead;     /* those of them that read-ahead asked for */
    uint64_t chunks_decoded;   /* times that a chunk's bytes became values */
    uint64_t chunks_evicted;   /* chunks dropped to stay within a limit */
    uint64_t cache_bytes;      /* memory now counted against CACHE_TOTAL */
    uint64_t cache_peak_bytes; /* the most that it has been */
};

/* Loads the driver and registers it with netCDF-C, which the first open of a set does by itself.
 * Returns a netCDF status. */
int ncref_register(void);

/* The version of ncref, such as "1.2.3". */
const char *ncref_version(void);

/* The message for this thread's last failure in ncref, or "". Valid until its next failure. */
const char *ncref_last_error(void);

/* Fills `stats`. Returns a netCDF status. */
int ncref_inq_stats(struct ncref_stats *stats);

/* Sets a setting such as "CACHE_TOTAL", above the environment and .ncrc. A null value takes that
 * back. Returns NC_EINVAL for an unknown name or a bad value. */
int ncref_set(const char *name, const char *value);

#ifdef __cplusplus
}
#endif

#endif

/* Refuses the chunks of a Zarr array once the array has been replaced or moved.
 *
 * Where a chunk's own time proves nothing (model/version.h), a watch asks for the array's documents
 * again, behind the requests for its chunks, so that the check costs no round trip of its own.
 * Only an absent or suspicious chunk waits for a check that starts after its reply. */
#ifndef NCREF_READ_VALIDATE_WATCH_H
#define NCREF_READ_VALIDATE_WATCH_H

#include "read/validate/target.h"

/* The watch of an array in a remote folder store. Null if memory ran out. */
struct ncref_watch *ncref_watch_array(struct ncref_validator *validator,
                                      const struct ncref_chunk_index *index);
/* The same for an array that a set refers to. Its documents are the first of the samples. */
struct ncref_watch *ncref_watch_sample(struct ncref_validator *validator,
                                       const struct ncref_samples *samples);

/* The request of a waiter has been submitted. ncref_watches_flush follows the last of a batch. */
void ncref_watch_expect(struct ncref_watch *watch, enum ncref_priority priority,
                        struct ncref_waiter *waiter);
void ncref_watches_flush(struct ncref_validator *validator);

/* Its reply has come, with bytes or as absent. Resumes the waiter, at once or later. */
void ncref_watch_await(struct ncref_watch *watch, const struct ncref_request *reply,
                       struct ncref_waiter *waiter);

#endif

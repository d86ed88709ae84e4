#include "model/batch.h"

#include "base/buf.h"
#include "io/location.h"

#include <stdlib.h>
#include <string.h>

/* Takes `location` over, which is null if memory ran out. */
static int append(struct ncref_key_batch *batch, char *location,
                  const struct ncref_request *request, struct ncref_error *err)
{
    if (!location || !NCREF_RESERVE(batch->requests, batch->capacity, batch->count + 1)) {
        free(location);
        return NCREF_FAIL_MEMORY(err);
    }
    batch->requests[batch->count] = *request;
    batch->requests[batch->count++].location = location;
    return NC_NOERR;
}

int ncref_key_batch_add(struct ncref_key_batch *batch, const char *folder, const char *key,
                        const struct ncref_request *request, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_location_join(folder, key, &location, err));
    return append(batch, location, request, err);
}

int ncref_key_batch_add_location(struct ncref_key_batch *batch, const char *location,
                                 const struct ncref_request *request, struct ncref_error *err)
{
    return append(batch, strdup(location), request, err);
}

void ncref_key_batch_reset(struct ncref_key_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        free((char *)batch->requests[i].location);
        ncref_block_reset(&batch->requests[i].body);
    }
    free(batch->requests);
    *batch = (struct ncref_key_batch){0};
}

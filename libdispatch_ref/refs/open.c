#include "refs/open.h"

#include "io/location.h"
#include "refs/json/open.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Whether the last part of a location's path ends in `suffix`, perhaps before .gz or .zst. */
static bool name_says(const char *location, const char *suffix)
{
    static const char *const tails[] = {"", "/", ".gz", ".zst", ".zstd"};
    size_t size = ncref_location_is_local(location) ? strlen(location) : strcspn(location, "?");
    for (size_t i = 0; i < NCREF_COUNT_OF(tails); i++) {
        size_t tail_size = strlen(tails[i]);
        size_t ending = strlen(suffix) + tail_size;
        if (size >= ending && strncasecmp(location + size - ending, suffix, strlen(suffix)) == 0 &&
            strncasecmp(location + size - tail_size, tails[i], tail_size) == 0)
            return true;
    }
    return false;
}

int ncref_store_open(const char *name, struct ncref_store **store, struct ncref_error *err)
{
    char *location;
    if (ncref_location_from_user(name, &location, err) != NC_NOERR)
        return err->code = NC_ENOTNC;
    int status = ncref_json_set_open(location, !name_says(location, ".json"), store, err);
    free(location);
    return status;
}

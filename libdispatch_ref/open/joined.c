#include "open/joined.h"

#include "io/location.h"
#include "join/join.h"
#include "open/many.h"
#include "sources/scan/scan.h"

#include <stdlib.h>

static int join_opened(const struct ncref_locations *sources, struct ncref_dataset **opened,
                       const struct ncref_join_options *join, const char *location,
                       struct ncref_dataset **dataset, struct ncref_error *err)
{
    if (sources->count == 1 && !join->along && !join->drop && join->attr_count == 0) {
        *dataset = opened[0];
        opened[0] = NULL;
        return NC_NOERR;
    }
    struct ncref_shown *names = calloc(sources->count, sizeof *names);
    struct ncref_join_source *named = calloc(sources->count, sizeof *named);
    for (size_t i = 0; names && named && i < sources->count; i++) {
        names[i] = ncref_location_shown(sources->items[i]);
        named[i] = (struct ncref_join_source){names[i].text, opened[i]};
    }
    int status = names && named ? ncref_join(named, sources->count, join, location, dataset, err)
                                : NCREF_FAIL_MEMORY(err);
    free(named);
    free(names);
    return status;
}

int ncref_open_joined(const struct ncref_locations *sources, const struct ncref_join_options *join,
                      const struct ncref_open_options *options, const char *location,
                      struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_scan_options scan = {.drop = join->drop};
    if (!scan.drop && options->scan)
        scan.drop = options->scan->drop;
    struct ncref_open_options scanning = *options;
    scanning.scan = &scan;
    struct ncref_dataset **opened = calloc(sources->count, sizeof(struct ncref_dataset *));
    if (!opened)
        return NCREF_FAIL_MEMORY(err);
    int status =
        ncref_open_many(sources->items, sources->count, &scanning, join->observer, opened, err);
    if (status == NC_NOERR)
        status = join_opened(sources, opened, join, location, dataset, err);
    for (size_t i = 0; i < sources->count; i++)
        ncref_dataset_free(opened[i]);
    free(opened);
    return status;
}

/* A scan's sources, divided among the ranks. */
#include "scan/sources.h"

#include "cli/progress.h"
#include "open/many.h"
#include "ranks/ranks.h"
#include "sources/scan/wire.h"

#include <stdlib.h>
#include <string.h>

/* `names` gets each location with its NUL. */
static int broadcast_list(struct ncref_locations *locations, struct ncref_buf *names,
                          struct ncref_error *err)
{
    bool leads = ncref_rank() == 0;
    for (size_t i = 0; leads && i < locations->count; i++)
        ncref_buf_append(names, locations->items[i], strlen(locations->items[i]) + 1);
    NCREF_TRY(ncref_ranks_broadcast_text(names, err));
    if (leads)
        return NC_NOERR;
    ncref_locations_reset(locations);
    for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
        NCREF_TRY(ncref_locations_take(locations, strdup(names->data + at), err));
    return NC_NOERR;
}

/* A set or a store is sent as nothing, since rank 0 opens it as fast as it would receive it. */
static int send_share(struct ncref_dataset *const *share, size_t count, struct ncref_buf *message,
                      struct ncref_error *err)
{
    for (size_t i = 0; i < count; i++) {
        ncref_buf_truncate(message, 0);
        if (share[i]->is_scanned)
            NCREF_TRY(ncref_wire_pack(share[i], message, err));
        ncref_ranks_send(message->data, message->size);
    }
    return NC_NOERR;
}

static int receive_shares(struct ncref_scan_sources *sources, const struct ncref_settings *settings,
                          struct ncref_buf *message, struct ncref_error *err)
{
    size_t total = sources->locations.count;
    for (size_t rank = 1; rank < ncref_rank_count(); rank++) {
        size_t end = ncref_ranks_share_start(total, rank + 1);
        for (size_t i = ncref_ranks_share_start(total, rank); i < end; i++) {
            NCREF_TRY(ncref_ranks_receive(rank, message, err));
            if (message->size > 0)
                NCREF_TRY(ncref_wire_unpack(message->data, message->size,
                                            sources->locations.items[i], settings,
                                            &sources->datasets[i], err));
        }
    }
    return NC_NOERR;
}

static int open_in_shares(struct ncref_scan_sources *sources, struct ncref_buf *message,
                          struct ncref_error *err)
{
    NCREF_TRY(broadcast_list(&sources->locations, message, err));
    const struct ncref_open_options *options = &sources->how;
    char *const *locations = sources->locations.items;
    size_t total = sources->locations.count;
    size_t first = ncref_ranks_share_start(total, ncref_rank());
    size_t count = ncref_ranks_share_start(total, ncref_rank() + 1) - first;
    if (total == 0)
        return NC_NOERR;
    sources->datasets = calloc(total, sizeof(struct ncref_dataset *));
    if (sources->datasets == NULL)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_dataset **share = sources->datasets + first;
    NCREF_TRY(ncref_open_many(locations + first, count, options, &ncref_terminal, share, err));
    if (ncref_rank() > 0)
        return send_share(share, count, message, err);
    if (count == total)
        return NC_NOERR;
    NCREF_TRY(receive_shares(sources, options->settings, message, err));
    return ncref_open_many(locations, total, options, &ncref_terminal, sources->datasets, err);
}

int ncref_scan_sources_open(struct ncref_scan_sources *sources, struct ncref_error *err)
{
    struct ncref_buf message = {0};
    int status = open_in_shares(sources, &message, err);
    ncref_buf_reset(&message);
    return status;
}

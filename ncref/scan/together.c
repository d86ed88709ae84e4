#include "scan/together.h"

#include "base/json.h"
#include "ranks/ranks.h"
#include "sources/kerchunk/parse.h"
#include "write/set/json.h"

#include <stdlib.h>
#include <string.h>

/* `names` has each location with its NUL. */
static int broadcast_list(struct ncref_sources *sources, struct ncref_buf *names,
                          struct ncref_error *err)
{
    bool leads = ncref_rank() == 0;
    for (size_t i = 0; leads && i < sources->count; i++)
        ncref_buf_append(names, sources->items[i].location, strlen(sources->items[i].location) + 1);
    size_t size = names->size;
    ncref_ranks_broadcast(&size, sizeof size);
    (void)ncref_buf_extend(names, size - names->size);
    if (names->failed)
        return NCREF_FAIL_MEMORY(err);
    ncref_ranks_broadcast(names->data, size);
    if (leads)
        return NC_NOERR;
    ncref_sources_reset(sources);
    for (size_t at = 0; at < size; at += strlen(names->data + at) + 1)
        NCREF_TRY(ncref_sources_add(sources, names->data + at, err));
    return NC_NOERR;
}

/* A source that was a set already is sent as nothing: rank 0 opens it as fast as it would parse it.
 */
static int send_share(const struct ncref_source *share, size_t count, struct ncref_buf *text,
                      struct ncref_error *err)
{
    for (size_t i = 0; i < count; i++) {
        ncref_buf_truncate(text, 0);
        if (!share[i].is_set)
            NCREF_TRY(ncref_json_set_print(share[i].store, text, err));
        ncref_ranks_send(text->data, text->size);
    }
    return NC_NOERR;
}

static int receive_source(size_t rank, struct ncref_source *source, struct ncref_buf *text,
                          struct ncref_error *err)
{
    NCREF_TRY(ncref_ranks_receive(rank, text, err));
    if (text->size == 0)
        return NC_NOERR;
    struct ncref_json json;
    ncref_json_init_text(&json, text->data, text->size, err);
    int status = ncref_json_set_parse(&json, source->location, &source->store, NULL);
    ncref_json_reset(&json);
    return status;
}

static int receive_shares(struct ncref_sources *sources, struct ncref_buf *text,
                          struct ncref_error *err)
{
    for (size_t rank = 1; rank < ncref_rank_count(); rank++) {
        size_t end = ncref_ranks_share_start(sources->count, rank + 1);
        for (size_t i = ncref_ranks_share_start(sources->count, rank); i < end; i++)
            NCREF_TRY(receive_source(rank, &sources->items[i], text, err));
    }
    return NC_NOERR;
}

static int load_missing(struct ncref_sources *sources, struct ncref_scanner *scanner,
                        bool with_checksums, struct ncref_error *err)
{
    for (size_t first = 0, end = 0; first < sources->count; first = ++end) {
        while (end < sources->count && sources->items[end].store == NULL)
            end++;
        if (end > first)
            NCREF_TRY(ncref_sources_load(&sources->items[first], end - first, scanner,
                                         with_checksums, err));
    }
    return NC_NOERR;
}

static int exchange_shares(struct ncref_sources *sources, struct ncref_scanner *scanner,
                           bool with_checksums, struct ncref_buf *text, struct ncref_error *err)
{
    NCREF_TRY(broadcast_list(sources, text, err));
    size_t first = ncref_ranks_share_start(sources->count, ncref_rank());
    size_t count = ncref_ranks_share_start(sources->count, ncref_rank() + 1) - first;
    if (count == 0)
        return NC_NOERR;
    NCREF_TRY(ncref_sources_load(&sources->items[first], count, scanner, with_checksums, err));
    if (ncref_rank() > 0)
        return send_share(&sources->items[first], count, text, err);
    NCREF_TRY(receive_shares(sources, text, err));
    return load_missing(sources, scanner, with_checksums, err);
}

int ncref_sources_load_together(struct ncref_sources *sources, struct ncref_scanner *scanner,
                                bool with_checksums, struct ncref_error *err)
{
    struct ncref_buf text = {0};
    int status = exchange_shares(sources, scanner, with_checksums, &text, err);
    ncref_buf_reset(&text);
    return status;
}

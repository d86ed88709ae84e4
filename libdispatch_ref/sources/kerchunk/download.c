#include "sources/kerchunk/download.h"

#include "base/checked.h"
#include "io/location.h"

#include <stdatomic.h>
#include <stdlib.h>

#define LOCAL_PART_BYTES (512 * NCREF_KIB)
#define LOCAL_PARTS 3
#define REMOTE_PART_BYTES NCREF_MIB
#define REMOTE_PARTS 24
#define LARGEST_UNSIZED_BYTES (16 * NCREF_GIB)

struct part {
    struct ncref_request request;
    atomic_bool has_ended;
};

/* The parts in flight are a ring, from `taken` up to `asked`. */
struct ncref_download {
    const struct ncref_settings *settings;
    const char *location;
    struct ncref_pin pin;
    struct ncref_block current;
    bool current_was_given;
    uint64_t size;
    uint64_t next_offset;
    size_t taken;
    size_t asked;
    struct part parts[REMOTE_PARTS];
};

static void on_part(struct ncref_request *request)
{
    NCREF_CONTAINER_OF(request, struct part, request)->has_ended = true;
    ncref_pool_notify();
}

static bool part_has_ended(const void *part)
{
    return ((const struct part *)part)->has_ended;
}

static void ask_ahead(struct ncref_download *download)
{
    bool is_local = ncref_location_is_local(download->location);
    while (download->next_offset < download->size &&
           download->asked - download->taken < (is_local ? LOCAL_PARTS : REMOTE_PARTS)) {
        struct part *part = &download->parts[download->asked++ % REMOTE_PARTS];
        part->has_ended = false;
        part->request = (struct ncref_request){
            .location = download->location,
            .offset = download->next_offset,
            .length = ncref_min(download->size - download->next_offset,
                                is_local ? LOCAL_PART_BYTES : REMOTE_PART_BYTES),
            .flags = NCREF_ANY_CODING,
            .pin = &download->pin,
            .done = on_part,
        };
        download->next_offset += part->request.length;
        ncref_io_submit(download->settings, &part->request);
    }
}

/* For a server that sent a range without saying of how much. */
static int fetch_whole(const struct ncref_settings *settings, struct ncref_request *first,
                       struct ncref_error *err)
{
    ncref_block_reset(&first->body);
    *first = (struct ncref_request){
        .location = first->location,
        .span = NCREF_SPAN_WHOLE,
        .length = LARGEST_UNSIZED_BYTES,
        .flags = NCREF_ANY_CODING,
    };
    NCREF_TRY(ncref_io_run(settings, first, 1, err));
    first->identity.size = first->body.size;
    return NC_NOERR;
}

int ncref_download_start(const struct ncref_settings *settings, struct ncref_request *first,
                         struct ncref_download **download, struct ncref_error *err)
{
    if (first->identity.size == NCREF_SIZE_UNKNOWN)
        NCREF_TRY(fetch_whole(settings, first, err));
    struct ncref_download *made = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    made->settings = settings;
    made->location = first->location;
    made->pin = (struct ncref_pin){.is_set = true, .identity = first->identity};
    made->size = first->identity.size;
    made->next_offset = first->body.size;
    made->current = first->body;
    first->body = (struct ncref_block){0};
    ask_ahead(made);
    *download = made;
    return NC_NOERR;
}

/* Waits for the oldest part and makes its bytes the current ones. */
static struct ncref_request *take_part(struct ncref_download *download)
{
    struct part *part = &download->parts[download->taken++ % REMOTE_PARTS];
    ncref_block_reset(&download->current);
    ncref_pool_help_until(part_has_ended, part);
    download->current = part->request.body;
    return &part->request;
}

int ncref_download_next(struct ncref_download *download, const uint8_t **bytes, size_t *size,
                        struct ncref_error *err)
{
    *size = 0;
    if (download->current_was_given) {
        if (download->taken == download->asked)
            return NC_NOERR;
        const struct ncref_request *request = take_part(download);
        if (request->outcome != NCREF_GOT_BYTES) {
            *err = request->error;
            return err->code;
        }
        ask_ahead(download);
    }
    download->current_was_given = true;
    *bytes = download->current.data;
    *size = download->current.size;
    return NC_NOERR;
}

void ncref_download_free(struct ncref_download *download)
{
    if (!download)
        return;
    for (size_t i = download->taken; i < download->asked; i++)
        ncref_io_cancel(&download->parts[i % REMOTE_PARTS].request);
    while (download->taken < download->asked)
        take_part(download);
    ncref_block_reset(&download->current);
    free(download);
}

/* A set's text as a stream for the parser. It is fetched in parts that run ahead of the parser, so
 * that a large set is never in memory whole and a remote one arrives over many connections. gzip
 * and zstd are inflated on the way. */
#include "sources/kerchunk/parse.h"

#include "io/gunzip.h"
#include "io/location.h"
#include "sources/kerchunk/recent.h"

#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* A compressed set may inflate to this size, or beyond it by this factor. */
#define ALWAYS_ALLOWED_BYTES NCREF_GIB
#define LARGEST_RATIO 500

#define LOCAL_PART_BYTES (512 * NCREF_KIB)
#define LOCAL_PARTS 3
#define REMOTE_PART_BYTES NCREF_MIB
#define REMOTE_PARTS 24
#define LARGEST_UNSIZED_BYTES (16 * NCREF_GIB)

struct part {
    struct ncref_request request;
    atomic_bool has_ended;
};

struct stream {
    const struct ncref_settings *settings;
    const char *location;
    struct ncref_pin pin;
    uint64_t size;
    uint64_t next_offset;
    struct part parts[REMOTE_PARTS]; /* a ring; those from `taken` up to `asked` are in flight */
    size_t taken;
    size_t asked;

    struct ncref_block current; /* the part in hand, */
    const uint8_t *input;       /* and what is left of it */
    size_t input_size;
    uint64_t total_in;
    uint64_t total_out;

    struct ncref_gunzip *gzip;
    ZSTD_DStream *zstd;
    bool is_inside_frame;
};

static bool is_gzip(const uint8_t *start, size_t size)
{
    return size >= 2 && memcmp(start, "\x1f\x8b", 2) == 0;
}

/* pzstd starts with a skippable frame. */
static bool is_zstd(const uint8_t *start, size_t size)
{
    return size >= 4 &&
           (memcmp(start, "\x28\xb5\x2f\xfd", 4) == 0 || memcmp(start, "\x50\x2a\x4d\x18", 4) == 0);
}

bool ncref_set_text_is_compressed(const uint8_t *start, size_t size)
{
    return is_gzip(start, size) || is_zstd(start, size);
}

static void on_part(struct ncref_request *request)
{
    NCREF_CONTAINER_OF(request, struct part, request)->has_ended = true;
    ncref_pool_notify();
}

static bool part_has_ended(const void *part)
{
    return ((const struct part *)part)->has_ended;
}

static void ask_ahead(struct stream *stream)
{
    bool is_local = ncref_location_is_local(stream->location);
    while (stream->next_offset < stream->size &&
           stream->asked - stream->taken < (is_local ? LOCAL_PARTS : REMOTE_PARTS)) {
        struct part *part = &stream->parts[stream->asked++ % REMOTE_PARTS];
        part->has_ended = false;
        part->request = (struct ncref_request){
            .location = stream->location,
            .offset = stream->next_offset,
            .length = ncref_min(stream->size - stream->next_offset,
                                is_local ? LOCAL_PART_BYTES : REMOTE_PART_BYTES),
            .flags = NCREF_ANY_CODING,
            .pin = &stream->pin,
            .done = on_part,
        };
        stream->next_offset += part->request.length;
        ncref_io_submit(stream->settings, &part->request);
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

/* Makes a finished request's bytes the part in hand. */
static void hold(struct stream *stream, struct ncref_request *request)
{
    ncref_block_reset(&stream->current);
    stream->current = request->body;
    request->body = (struct ncref_block){0};
    stream->input = stream->current.data;
    stream->input_size = stream->current.size;
}

/* Waits for the oldest part in flight. */
static struct ncref_request *take_part(struct stream *stream)
{
    struct part *part = &stream->parts[stream->taken++ % REMOTE_PARTS];
    ncref_pool_help_until(part_has_ended, part);
    hold(stream, &part->request);
    return &part->request;
}

static void consume(struct stream *stream, size_t size)
{
    stream->input += size;
    stream->input_size -= size;
    stream->total_in += size;
}

static int step_gzip(struct stream *stream, char *to, size_t room, size_t *size,
                     struct ncref_error *err)
{
    size_t used = stream->input_size;
    *size = room;
    int status = ncref_gunzip_step(stream->gzip, stream->input, &used, to, size, err);
    consume(stream, used);
    stream->is_inside_frame = !ncref_gunzip_is_complete(stream->gzip);
    return status;
}

static int step_zstd(struct stream *stream, void *to, size_t room, size_t *size,
                     struct ncref_error *err)
{
    ZSTD_inBuffer in = {stream->input, stream->input_size, 0};
    ZSTD_outBuffer out = {to, room, 0};
    size_t result = ZSTD_decompressStream(stream->zstd, &out, &in);
    consume(stream, in.pos);
    *size = out.pos;
    stream->is_inside_frame = result != 0;
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return NCREF_FAIL_MEMORY(err);
    return ZSTD_isError(result) ? NCREF_FAIL(err, NCREF_EBROKEN, "%s", ZSTD_getErrorName(result))
                                : NC_NOERR;
}

static int step(struct stream *stream, char *to, size_t room, size_t *size, struct ncref_error *err)
{
    if (stream->gzip)
        return step_gzip(stream, to, room, size, err);
    if (stream->zstd)
        return step_zstd(stream, to, room, size, err);
    *size = ncref_min(room, stream->input_size);
    memcpy(to, stream->input, *size);
    consume(stream, *size);
    return NC_NOERR;
}

static int read_text(void *context, char *to, size_t room, size_t *size, struct ncref_error *err)
{
    struct stream *stream = context;
    for (*size = 0; *size == 0;) {
        if (stream->input_size == 0 && stream->taken < stream->asked) {
            const struct ncref_request *request = take_part(stream);
            if (request->outcome != NCREF_GOT_BYTES)
                return ncref_error_copy(err, &request->error);
            ask_ahead(stream);
        }
        bool has_ended = stream->input_size == 0;
        if (has_ended && !stream->is_inside_frame)
            return NC_NOERR;
        int status = step(stream, to, room, size, err);
        if (status == NC_NOERR && has_ended && *size == 0 && stream->is_inside_frame)
            status = NCREF_FAIL(err, NCREF_EBROKEN, "it is cut short");
        if (status == NCREF_EBROKEN)
            ncref_error_prefix(err, "the %s stream is damaged", stream->gzip ? "gzip" : "zstd");
        NCREF_TRY(status);
    }
    stream->total_out += *size;
    if (stream->total_out > ncref_max(ALWAYS_ALLOWED_BYTES, stream->total_in * LARGEST_RATIO))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "the set inflates past the limit: 1 GiB and %d times its size",
                          LARGEST_RATIO);
    return NC_NOERR;
}

static int start(struct stream *stream, struct ncref_request *head, struct ncref_error *err)
{
    if (head->identity.size == NCREF_SIZE_UNKNOWN)
        NCREF_TRY(fetch_whole(stream->settings, head, err));
    stream->location = head->location;
    stream->pin = (struct ncref_pin){.is_set = true, .identity = head->identity};
    stream->size = head->identity.size;
    stream->next_offset = head->body.size;
    hold(stream, head);
    if ((is_gzip(stream->input, stream->input_size) && !(stream->gzip = ncref_gunzip_new())) ||
        (is_zstd(stream->input, stream->input_size) && !(stream->zstd = ZSTD_createDStream())))
        return NCREF_FAIL_MEMORY(err);
    ask_ahead(stream);
    return NC_NOERR;
}

int ncref_set_text_parse(const struct ncref_settings *settings, struct ncref_request *head,
                         struct ncref_store **store, struct ncref_error *err)
{
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return NCREF_FAIL_MEMORY(err);
    stream->settings = settings;
    int status = start(stream, head, err);
    if (status == NC_NOERR) {
        bool may_keep = ncref_recent_set_qualifies(&head->identity);
        struct ncref_json json;
        ncref_json_init_source(&json, read_text, stream, err);
        status = ncref_json_set_parse(settings, &json, head->location, false, store);
        ncref_json_reset(&json);
        if (may_keep && *store && !(*store)->has_linked_metadata)
            ncref_recent_set_keep(*store, &head->identity);
    }
    for (size_t i = stream->taken; i < stream->asked; i++)
        ncref_io_cancel(&stream->parts[i % REMOTE_PARTS].request);
    while (stream->taken < stream->asked)
        take_part(stream);
    ncref_block_reset(&stream->current);
    ncref_gunzip_free(stream->gzip);
    ZSTD_freeDStream(stream->zstd);
    free(stream);
    return status;
}

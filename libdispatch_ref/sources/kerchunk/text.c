#include "sources/kerchunk/text.h"

#include "base/checked.h"
#include "io/gunzip.h"
#include "sources/kerchunk/download.h"

#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* A compressed set may inflate to this size, or beyond it by this factor. */
#define ALWAYS_ALLOWED_BYTES NCREF_GIB
#define LARGEST_RATIO 500

struct ncref_set_text {
    struct ncref_download *download;
    const uint8_t *input;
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

int ncref_set_text_open(const struct ncref_settings *settings, struct ncref_request *first,
                        struct ncref_set_text **text, struct ncref_error *err)
{
    struct ncref_set_text *made = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    bool is_ready = true;
    if (is_gzip(first->body.data, first->body.size))
        is_ready = (made->gzip = ncref_gunzip_new()) != NULL;
    if (is_zstd(first->body.data, first->body.size))
        is_ready = (made->zstd = ZSTD_createDStream()) != NULL;
    int status = is_ready ? ncref_download_start(settings, first, &made->download, err)
                          : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        *text = made;
    else
        ncref_set_text_free(made);
    return status;
}

static void consume(struct ncref_set_text *text, size_t size)
{
    text->input += size;
    text->input_size -= size;
    text->total_in += size;
}

static int step_gzip(struct ncref_set_text *text, char *to, size_t room, size_t *size,
                     struct ncref_error *err)
{
    size_t used = text->input_size;
    *size = room;
    int status = ncref_gunzip_step(text->gzip, text->input, &used, to, size, err);
    consume(text, used);
    text->is_inside_frame = !ncref_gunzip_is_complete(text->gzip);
    return status;
}

static int step_zstd(struct ncref_set_text *text, void *to, size_t room, size_t *size,
                     struct ncref_error *err)
{
    ZSTD_inBuffer in = {text->input, text->input_size, 0};
    ZSTD_outBuffer out = {to, room, 0};
    size_t result = ZSTD_decompressStream(text->zstd, &out, &in);
    consume(text, in.pos);
    *size = out.pos;
    text->is_inside_frame = result != 0;
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return NCREF_FAIL_MEMORY(err);
    return ZSTD_isError(result) ? NCREF_FAIL(err, NCREF_EBROKEN, "%s", ZSTD_getErrorName(result))
                                : NC_NOERR;
}

static int step(struct ncref_set_text *text, char *to, size_t room, size_t *size,
                struct ncref_error *err)
{
    if (text->gzip)
        return step_gzip(text, to, room, size, err);
    if (text->zstd)
        return step_zstd(text, to, room, size, err);
    *size = ncref_min(room, text->input_size);
    memcpy(to, text->input, *size);
    consume(text, *size);
    return NC_NOERR;
}

int ncref_set_text_read(void *context, char *to, size_t room, size_t *size, struct ncref_error *err)
{
    struct ncref_set_text *text = context;
    for (*size = 0; *size == 0;) {
        if (text->input_size == 0)
            NCREF_TRY(ncref_download_next(text->download, &text->input, &text->input_size, err));
        bool has_ended = text->input_size == 0;
        if (has_ended && !text->is_inside_frame)
            return NC_NOERR;
        int status = step(text, to, room, size, err);
        if (status == NC_NOERR && has_ended && *size == 0 && text->is_inside_frame)
            status = NCREF_FAIL(err, NCREF_EBROKEN, "it is cut short");
        if (status == NCREF_EBROKEN)
            ncref_error_prefix(err, "the %s stream is damaged", text->gzip ? "gzip" : "zstd");
        NCREF_TRY(status);
    }
    text->total_out += *size;
    if (text->total_out > ncref_max(ALWAYS_ALLOWED_BYTES, text->total_in * LARGEST_RATIO))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "the set inflates past the limit: 1 GiB and %d times its size",
                          LARGEST_RATIO);
    return NC_NOERR;
}

void ncref_set_text_free(struct ncref_set_text *text)
{
    if (!text)
        return;
    ncref_gunzip_free(text->gzip);
    ZSTD_freeDStream(text->zstd);
    ncref_download_free(text->download);
    free(text);
}

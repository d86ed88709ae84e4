/* Picks a set's form by its name, and puts JSON into a file, compressed if need be. */
#include "write/set/contents.h"

#include "io/location.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define GZIP_LEVEL 4
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

struct file {
    struct ncref_buf text; /* what is not yet written */
    bool ends;             /* and nothing follows it */
    /* A local file is written as it is made. For a bucket it is gathered, since only a single
     * request can be conditional everywhere, and leaves nothing behind if it is cut off. */
    struct ncref_writer *writer;
    struct ncref_buf whole;
    bool is_gzip;
    z_stream gzip;
    ZSTD_CCtx *zstd; /* or null */
    uint8_t coded[64 * NCREF_KIB];
};

static int put_bytes(struct file *file, const void *bytes, size_t size, struct ncref_error *err)
{
    if (file->writer)
        return ncref_writer_append(file->writer, bytes, size, err);
    ncref_buf_append(&file->whole, bytes, size);
    return file->whole.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

static int put_gzip(struct file *file, struct ncref_error *err)
{
    z_stream *stream = &file->gzip;
    size_t size = file->text.size;
    stream->next_in = (const uint8_t *)file->text.data;
    do {
        uInt offered = (uInt)ncref_min(size, NCREF_GIB);
        stream->avail_in = offered;
        stream->next_out = file->coded;
        stream->avail_out = sizeof file->coded;
        if (deflate(stream, file->ends ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR)
            return NCREF_FAIL(err, NC_EIO, "zlib failed");
        size -= offered - stream->avail_in;
        NCREF_TRY(put_bytes(file, file->coded, sizeof file->coded - stream->avail_out, err));
    } while (size > 0 || stream->avail_out == 0);
    return NC_NOERR;
}

static int put_zstd(struct file *file, struct ncref_error *err)
{
    ZSTD_inBuffer in = {file->text.data, file->text.size, 0};
    size_t pending = 0;
    do {
        ZSTD_outBuffer out = {file->coded, sizeof file->coded, 0};
        pending =
            ZSTD_compressStream2(file->zstd, &out, &in, file->ends ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(pending))
            return NCREF_FAIL(err, NC_EIO, "zstd: %s", ZSTD_getErrorName(pending));
        NCREF_TRY(put_bytes(file, file->coded, out.pos, err));
    } while (file->ends ? pending > 0 : in.pos < in.size);
    return NC_NOERR;
}

static int flush(struct ncref_buf *text, struct ncref_error *err)
{
    struct file *file = NCREF_CONTAINER_OF(text, struct file, text);
    int status = file->is_gzip ? put_gzip(file, err)
                 : file->zstd  ? put_zstd(file, err)
                               : put_bytes(file, text->data, text->size, err);
    ncref_buf_truncate(text, 0);
    return status;
}

static bool ends_with(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot != NULL && strcasecmp(dot, suffix) == 0;
}

static int fill_file(struct ncref_set_contents *contents, struct file *file,
                     struct ncref_error *err)
{
    file->is_gzip = ends_with(contents->path, ".gz");
    if (file->is_gzip && deflateInit2(&file->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS,
                                      GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return NCREF_FAIL_MEMORY(err);
    if (ends_with(contents->path, ".zst")) {
        file->zstd = ZSTD_createCCtx();
        if (file->zstd == NULL)
            return NCREF_FAIL_MEMORY(err);
        (void)ZSTD_CCtx_setParameter(file->zstd, ZSTD_c_checksumFlag, 1);
    }
    NCREF_TRY(ncref_set_to_json(contents, &file->text, flush, err));
    NCREF_TRY(flush(&file->text, err));
    file->ends = true;
    return flush(&file->text, err);
}

static int upload(const struct ncref_set_contents *contents, const struct ncref_buf *whole,
                  struct ncref_error *err)
{
    const struct ncref_settings *settings = contents->dataset->settings;
    const struct ncref_object_version *old = contents->options->replaced;
    return old ? ncref_bucket_replace(settings, contents->path, whole->data, whole->size, old, err)
               : ncref_io_put(settings, contents->path, whole->data, whole->size, 0, err);
}

static int write_file(struct ncref_set_contents *contents, struct ncref_error *err)
{
    struct ncref_writer_options options = {.flags = NCREF_WRITE_DURABLE | NCREF_WRITE_KEEP_ACCESS |
                                                    NCREF_WRITE_OWNED};
    struct file file = {0};
    if (ncref_location_is_local(contents->path))
        NCREF_TRY(ncref_writer_open(contents->dataset->settings, contents->path, &options,
                                    &file.writer, err));
    int status = fill_file(contents, &file, err);
    ncref_buf_reset(&file.text);
    (void)deflateEnd(&file.gzip);
    (void)ZSTD_freeCCtx(file.zstd);
    if (status == NC_NOERR)
        status = file.writer ? ncref_writer_commit(file.writer, err)
                             : upload(contents, &file.whole, err);
    else
        ncref_writer_abort(file.writer);
    ncref_buf_reset(&file.whole);
    return status;
}

bool ncref_set_name_is_parquet(const char *path)
{
    return ends_with(path, ".parq") || ends_with(path, ".parquet");
}

const char *ncref_set_join_location(const char *path)
{
    return ncref_location_is_local(path) ? path : "/";
}

int ncref_set_write(const struct ncref_dataset *dataset, const char *path,
                    const struct ncref_set_options *options, struct ncref_error *err)
{
    struct stat old;
    bool is_parquet =
        ncref_set_name_is_parquet(path) ||
        (ncref_location_is_local(path) && stat(path, &old) == 0 && S_ISDIR(old.st_mode));
    struct ncref_set_contents contents = {.dataset = dataset, .path = path, .options = options};
    int status = ncref_set_export(&contents, err);
    if (status == NC_NOERR)
        status = is_parquet ? ncref_set_to_parquet(&contents, err) : write_file(&contents, err);
    ncref_set_contents_reset(&contents);
    return status;
}

int ncref_set_print(const struct ncref_dataset *dataset, struct ncref_buf *text,
                    struct ncref_error *err)
{
    struct ncref_set_options options = {.is_private = true};
    struct ncref_set_contents contents = {
        .dataset = dataset, .path = dataset->location, .options = &options};
    int status = ncref_set_export(&contents, err);
    if (status == NC_NOERR)
        status = ncref_set_to_json(&contents, text, NULL, err);
    ncref_set_contents_reset(&contents);
    return status;
}

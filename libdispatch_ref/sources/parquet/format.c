#include "sources/parquet/format.h"

#include "plugins/pipeline.h"

#include <inttypes.h>

const char *const ncref_column_names[NCREF_COLUMNS] = {"path", "offset", "size", "raw"};

int ncref_parquet_run_codec(uint64_t compression, bool is_encoding, const void *bytes, size_t size,
                            size_t plain_size, struct ncref_block *result, struct ncref_error *err)
{
    static const struct ncref_dtype octet = {.kind = NCREF_KIND_UINT, .size = 1};
    /* The ratios are the most that each format can reach. */
    static const struct {
        const char *name;
        size_t ratio;
    } codecs[] = {[COMPRESSION_SNAPPY] = {"imagecodecs_snappy", 22},
                  [COMPRESSION_GZIP] = {"gzip", 1032},
                  [COMPRESSION_ZSTD] = {"zstd", 32768}};
    if (compression >= NCREF_COUNT_OF(codecs) || !codecs[compression].name)
        return NCREF_FAIL(err, NCREF_EUNKNOWN,
                          "Parquet compression %" PRIu64 " is none of zstd, snappy and gzip",
                          compression);
    if (plain_size / codecs[compression].ratio > size)
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "a page of %zu bytes cannot hold the %zu that it claims", size,
                          plain_size);
    struct ncref_pipeline *pipeline = NULL;
    NCREF_TRY(ncref_pipeline_new(&octet, plain_size, &pipeline, err));
    int status = ncref_pipeline_add(pipeline, codecs[compression].name, NULL, err);
    if (status == NC_NOERR && is_encoding)
        status = ncref_pipeline_encode(pipeline, bytes, size, result, err);
    else if (status == NC_NOERR)
        status = ncref_pipeline_decode(pipeline, bytes, size, result, err);
    ncref_pipeline_free(pipeline);
    return status;
}

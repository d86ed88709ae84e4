#include "refs/parquet/format.h"

#include "plugins/pipeline.h"

#include <inttypes.h>

const char *const ncref_column_names[NCREF_COLUMNS] = {"path", "offset", "size", "raw"};

int ncref_parquet_run_codec(uint64_t compression, bool is_encoding, const void *bytes, size_t size,
                            size_t plain_size, struct ncref_block *result, struct ncref_error *err)
{
    static const struct ncref_dtype octet = {.kind = NCREF_KIND_UINT, .size = 1};
    static const char *const codecs[] = {[COMPRESSION_SNAPPY] = "imagecodecs_snappy",
                                         [COMPRESSION_GZIP] = "gzip",
                                         [COMPRESSION_ZSTD] = "zstd"};
    if (compression >= NCREF_COUNT_OF(codecs) || !codecs[compression])
        return NCREF_FAIL(err, NCREF_EUNKNOWN,
                          "Parquet compression %" PRIu64 " is none of zstd, snappy and gzip",
                          compression);
    struct ncref_pipeline *pipeline = NULL;
    NCREF_TRY(ncref_pipeline_new(&octet, plain_size, &pipeline, err));
    int status = ncref_pipeline_add(pipeline, codecs[compression], NULL, err);
    if (status == NC_NOERR && is_encoding)
        status = ncref_pipeline_encode(pipeline, bytes, size, result, err);
    else if (status == NC_NOERR)
        status = ncref_pipeline_decode(pipeline, bytes, size, result, err);
    ncref_pipeline_free(pipeline);
    return status;
}

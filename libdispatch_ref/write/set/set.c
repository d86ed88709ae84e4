#include "write/set/set.h"

#include "io/write.h"
#include "write/set/json.h"
#include "write/set/parquet.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool ends_with(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot != NULL && strcasecmp(dot, suffix) == 0;
}

static int write_json(struct ncref_set_contents *contents, struct ncref_writer *file,
                      struct ncref_error *err)
{
    enum ncref_set_coding coding = NCREF_SET_PLAIN;
    if (ends_with(contents->path, ".gz"))
        coding = NCREF_SET_GZIP;
    else if (ends_with(contents->path, ".zst"))
        coding = NCREF_SET_ZSTD;
    struct ncref_set_sink *sink = NULL;
    int status = ncref_set_sink_new(file, coding, &sink, err);
    if (status == NC_NOERR)
        status = ncref_json_set_write(contents, sink, err);
    if (status == NC_NOERR)
        status = ncref_set_sink_write(sink, NULL, 0, err);
    ncref_set_sink_free(sink);
    return status;
}

static int write_file(struct ncref_set_contents *contents, struct ncref_error *err)
{
    struct ncref_writer_options options = {.flags = NCREF_WRITE_DURABLE | NCREF_WRITE_KEEP_ACCESS};
    struct ncref_writer *file = NULL;
    NCREF_TRY(ncref_writer_open(ncref_settings_current(), contents->path, &options, &file, err));
    int status = write_json(contents, file, err);
    if (status == NC_NOERR)
        return ncref_writer_commit(file, err);
    ncref_writer_abort(file);
    return status;
}

static bool is_parquet(const char *path)
{
    struct stat old;
    return ends_with(path, ".parq") || ends_with(path, ".parquet") ||
           (stat(path, &old) == 0 && S_ISDIR(old.st_mode));
}

int ncref_set_write(const struct ncref_dataset *dataset, const char *path,
                    const struct ncref_set_options *options, struct ncref_error *err)
{
    struct ncref_set_contents contents = {.dataset = dataset, .path = path, .options = options};
    int status =
        is_parquet(path) ? ncref_parquet_set_write(&contents, err) : write_file(&contents, err);
    ncref_set_contents_reset(&contents);
    return status;
}

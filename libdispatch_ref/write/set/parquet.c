/* Writes a Parquet reference store that fsspec reads. */
#include "write/set/contents.h"

#include "base/crc32c.h"
#include "io/local/draft.h"
#include "io/write.h"
#include "sources/parquet/partition.h"
#include "write/output/keys.h"
#include "write/set/parquet_rows.h"
#include "write/zarr/spelling.h"

#include <fnmatch.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define RECORD_SIZE 10000 /* fsspec's default */
#define OPEN_FOLDERS 16

struct writer {
    struct ncref_set_contents *contents;
    struct ncref_folder folder;

    const char *array;          /* the path of the one in hand */
    struct ncref_item *written; /* the number and checksum of each of its partitions */
    uint64_t partition;
    struct ncref_parquet_rows rows;
};

static int end_partition(struct writer *writer, struct ncref_error *err)
{
    if (writer->rows.count == 0)
        return NC_NOERR;
    const char *path = writer->array;
    char *key =
        ncref_format("%s%s" NCREF_PARTITION_NAME, path, *path ? "/" : "", writer->partition);
    struct ncref_buf file = {0};
    ncref_parquet_rows_pad(&writer->rows, RECORD_SIZE);
    int status =
        key ? ncref_parquet_rows_finish(&writer->rows, &file, err) : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = ncref_key_put(writer->folder, key, file.data, file.size, NCREF_WRITE_DURABLE, err);
    const uint64_t entry[] = {writer->partition, ncref_crc32c(0, file.data, file.size)};
    writer->written = ncref_json_pushed(writer->written, ncref_export_lengths(entry, 2, 0));
    ncref_parquet_rows_reset(&writer->rows);
    ncref_buf_reset(&file);
    free(key);
    return status;
}

static int add_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                   struct ncref_error *err)
{
    struct writer *writer = context;
    if (chunk / RECORD_SIZE != writer->partition)
        NCREF_TRY(end_partition(writer, err));
    writer->partition = chunk / RECORD_SIZE;
    /* Parquet's form would take that for the whole object. */
    if (ref->kind == NCREF_REF_RANGE && ref->length == 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "chunk %" PRIu64 " of \"%s\" has no bytes", chunk,
                          writer->array);
    const char *target = NULL;
    if (ref->kind != NCREF_REF_INLINE)
        NCREF_TRY(ncref_set_contents_target(writer->contents, ref, &target, err));
    ncref_parquet_rows_pad(&writer->rows, chunk % RECORD_SIZE);
    ncref_parquet_rows_add(&writer->rows, ref, target);
    return NC_NOERR;
}

static int fill_folder(struct writer *writer, struct ncref_error *err)
{
    struct ncref_set_contents *contents = writer->contents;
    struct ncref_item *partitions = ncref_json_new_object();
    int status = NC_NOERR;
    for (size_t i = 0; i < contents->arrays.count && status == NC_NOERR; i++) {
        writer->array = contents->arrays.entries[i].key;
        writer->written = ncref_json_new_array();
        status = ncref_index_each_ref(contents->arrays.entries[i].value, add_ref, writer, err);
        if (status == NC_NOERR)
            status = end_partition(writer, err);
        partitions =
            ncref_json_with(partitions, writer->array, ncref_json_pair("written", writer->written));
    }
    if (status != NC_NOERR) {
        ncref_json_free(partitions);
        return status;
    }
    struct ncref_item *root = ncref_json_pair("metadata", contents->documents);
    contents->documents = NULL;
    root = ncref_json_with(root, "record_size", ncref_json_new_int64(RECORD_SIZE));
    root = ncref_json_with(root, NCREF_PARTITIONS, partitions);
    return ncref_key_put_json(writer->folder, ".zmetadata", root, err);
}

int ncref_set_to_parquet(struct ncref_set_contents *contents, struct ncref_error *err)
{
    char *draft = NULL;
    NCREF_TRY(ncref_folder_draft_open(contents->path, &draft, err));
    struct writer writer = {.contents = contents, .folder = {draft, contents->dataset->settings}};
    int status = fill_folder(&writer, err);
    if (status == NC_NOERR)
        status = ncref_folder_draft_commit(draft, contents->path, err);
    ncref_folder_draft_free(draft);
    ncref_parquet_rows_reset(&writer.rows);
    return status;
}

static int is_foreign(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about;
    const char *name = path + place->base;
    if (kind == FTW_D)
        return false;
    return kind != FTW_F ||
           (strcmp(name, ".zmetadata") != 0 && fnmatch("refs.*.parq", name, 0) != 0);
}

bool ncref_parquet_folder_is_pure(const char *path)
{
    return nftw(path, is_foreign, OPEN_FOLDERS, FTW_PHYS) == 0;
}

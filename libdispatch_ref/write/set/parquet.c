#include "write/set/parquet.h"

#include "base/crc32c.h"
#include "io/local/folder_draft.h"
#include "io/location.h"
#include "io/write.h"
#include "sources/parquet/partition.h"
#include "write/set/parquet_rows.h"

#include <fnmatch.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define RECORD_SIZE 10000 /* fsspec's default */
#define OPEN_FOLDERS 16

struct writer {
    struct ncref_set_contents *contents;
    const char *folder;
    struct ncref_buf zmetadata;
    const char *separator; /* before the next item of .zmetadata */

    const char *array; /* the path of the one in hand */
    uint64_t partition;
    struct ncref_parquet_rows rows;
};

static int save(const struct writer *writer, const char *key, const struct ncref_buf *content,
                struct ncref_error *err)
{
    if (!key || content->failed)
        return NCREF_FAIL_MEMORY(err);
    char *path = NULL;
    NCREF_TRY(ncref_location_join(writer->folder, key, &path, err));
    int status = ncref_io_put(ncref_settings_current(), path, content->data, content->size,
                              NCREF_WRITE_DURABLE, err);
    free(path);
    return status;
}

static void start_item(struct writer *writer)
{
    ncref_buf_puts(&writer->zmetadata, writer->separator);
    writer->separator = ",";
}

static void start_member(struct writer *writer, const char *name)
{
    start_item(writer);
    ncref_json_quote(name, strlen(name), &writer->zmetadata);
    ncref_buf_puts(&writer->zmetadata, ":");
}

static void open_container(struct writer *writer, const char *opening)
{
    ncref_buf_puts(&writer->zmetadata, opening);
    writer->separator = "";
}

static int add_document(void *context, const char *key, const struct ncref_item *document,
                        struct ncref_error *err)
{
    (void)err;
    struct writer *writer = context;
    start_member(writer, key);
    ncref_json_print(document, &writer->zmetadata);
    return NC_NOERR;
}

static int end_partition(struct writer *writer, struct ncref_error *err)
{
    if (writer->rows.count == 0)
        return NC_NOERR;
    const char *path = writer->array;
    char *key =
        ncref_format("%s%s" NCREF_PARTITION_NAME, path, *path ? "/" : "", writer->partition);
    struct ncref_buf file = {0};
    ncref_parquet_rows_pad(&writer->rows, RECORD_SIZE);
    int status = ncref_parquet_rows_finish(&writer->rows, &file, err);
    if (status == NC_NOERR)
        status = save(writer, key, &file, err);
    start_item(writer);
    ncref_buf_printf(&writer->zmetadata, "[%" PRIu64 ",%" PRIu32 "]", writer->partition,
                     ncref_crc32c(0, file.data, file.size));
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

static int write_array(struct writer *writer, const char *path,
                       const struct ncref_chunk_index *index, struct ncref_error *err)
{
    writer->array = path;
    start_member(writer, path);
    open_container(writer, "{\"written\":[");
    NCREF_TRY(ncref_index_each_ref(index, add_ref, writer, err));
    NCREF_TRY(end_partition(writer, err));
    ncref_buf_puts(&writer->zmetadata, "]}");
    writer->separator = ",";
    return NC_NOERR;
}

static int fill_folder(struct writer *writer, struct ncref_error *err)
{
    const struct ncref_map *arrays = &writer->contents->arrays;
    open_container(writer, "{\"metadata\":{");
    NCREF_TRY(ncref_set_contents_documents(writer->contents, add_document, writer, err));
    ncref_buf_printf(&writer->zmetadata, "},\"record_size\":%d,", RECORD_SIZE);
    open_container(writer, "\"" NCREF_PARTITIONS "\":{");
    for (size_t i = 0; i < arrays->count; i++)
        NCREF_TRY(write_array(writer, arrays->entries[i].key, arrays->entries[i].value, err));
    ncref_buf_puts(&writer->zmetadata, "}}\n");
    return save(writer, ".zmetadata", &writer->zmetadata, err);
}

int ncref_parquet_set_write(struct ncref_set_contents *contents, struct ncref_error *err)
{
    char *draft = NULL;
    NCREF_TRY(ncref_folder_draft_open(contents->path, &draft, err));
    struct writer writer = {.contents = contents, .folder = draft};
    int status = fill_folder(&writer, err);
    if (status == NC_NOERR)
        status = ncref_folder_draft_commit(draft, contents->path, err);
    ncref_folder_draft_free(draft);
    ncref_parquet_rows_reset(&writer.rows);
    ncref_buf_reset(&writer.zmetadata);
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

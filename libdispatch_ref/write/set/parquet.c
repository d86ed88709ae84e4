/* Writes a Parquet reference store that fsspec reads. */
#include "write/set/contents.h"

#include "base/crc32c.h"
#include "io/io.h"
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
#include <unistd.h>

#define OPEN_FOLDERS 16

struct writer {
    struct ncref_set_contents *contents;
    struct ncref_folder folder;

    const char *array;          /* the path of the one in hand */
    struct ncref_item *written; /* the number and checksum of each of its partitions */
    uint64_t partition;
    struct ncref_parquet_rows rows;
    uint64_t ref_count;      /* in the rows */
    bool lacks_fingerprints; /* for one of their targets */
};

static char *partition_key(const char *array, uint64_t number)
{
    return ncref_format("%s%s" NCREF_PARTITION_NAME, array, *array ? "/" : "", number);
}

static void list_partition(struct writer *writer, const struct ncref_counted_page *page)
{
    const uint64_t entry[] = {page->number, page->checksum, page->ref_count};
    writer->written = ncref_json_pushed(
        writer->written, ncref_export_lengths(entry, page->ref_count > 0 ? 3 : 2, 0));
}

/* The draft gets a second name for the old set's file, or a copy where that fails, as it does for
 * the first of an array, which has no folder yet. The old set stays whole either way. */
static int keep_file(const struct writer *writer, const char *old, const char *key,
                     uint64_t checksum, struct ncref_error *err)
{
    char *new = ncref_format("%s/%s", writer->folder.location, key);
    bool is_linked = new &&link(old, new) == 0;
    struct ncref_request file = {.location = is_linked ? new : old,
                                 .span = NCREF_SPAN_WHOLE,
                                 .length = NCREF_MAX_PAGE_BYTES};
    int status = ncref_io_run(writer->folder.settings, &file, 1, err);
    if (status == NC_NOERR && ncref_crc32c(0, file.body.data, file.body.size) != checksum)
        status = NCREF_FAIL(err, NCREF_EFETCH,
                            "%s is damaged, or the set was replaced during the append", old);
    if (status == NC_NOERR && !is_linked)
        status = ncref_key_put(writer->folder, key, file.body.data, file.body.size,
                               NCREF_WRITE_DURABLE, err);
    ncref_block_reset(&file.body);
    free(new);
    return status;
}

static int keep_partitions(struct writer *writer, const struct ncref_chunk_index *index,
                           struct ncref_error *err)
{
    int status = NC_NOERR;
    for (size_t i = 0; i < index->kept_count && status == NC_NOERR; i++) {
        const struct ncref_counted_page *page = &index->kept_from->counted[i];
        char *old_key = partition_key(index->kept_from->name, page->number);
        char *old = old_key ? ncref_format("%s/%s", writer->contents->path, old_key) : NULL;
        char *key = partition_key(writer->array, page->number);
        status =
            old && key ? keep_file(writer, old, key, page->checksum, err) : NCREF_FAIL_MEMORY(err);
        list_partition(writer, page);
        free(key);
        free(old);
        free(old_key);
    }
    return status;
}

static int end_partition(struct writer *writer, struct ncref_error *err)
{
    if (writer->rows.count == 0)
        return NC_NOERR;
    char *key = partition_key(writer->array, writer->partition);
    bool is_counted = writer->rows.paths.count > 0 && !writer->lacks_fingerprints;
    struct ncref_buf file = {0};
    ncref_parquet_rows_pad(&writer->rows, NCREF_RECORD_SIZE);
    int status =
        key ? ncref_parquet_rows_finish(&writer->rows, &file, err) : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = ncref_key_put(writer->folder, key, file.data, file.size, NCREF_WRITE_DURABLE, err);
    list_partition(writer, &(struct ncref_counted_page){writer->partition,
                                                        ncref_crc32c(0, file.data, file.size),
                                                        is_counted ? writer->ref_count : 0});
    writer->ref_count = 0;
    writer->lacks_fingerprints = false;
    ncref_parquet_rows_reset(&writer->rows);
    ncref_buf_reset(&file);
    free(key);
    return status;
}

static int add_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                   struct ncref_error *err)
{
    struct writer *writer = context;
    if (chunk / NCREF_RECORD_SIZE != writer->partition)
        NCREF_TRY(end_partition(writer, err));
    writer->partition = chunk / NCREF_RECORD_SIZE;
    /* Parquet's form would take that for the whole object. */
    if (ref->kind == NCREF_REF_RANGE && ref->length == 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "chunk %" PRIu64 " of \"%s\" has no bytes", chunk,
                          writer->array);
    const char *target = NULL;
    if (ref->kind != NCREF_REF_INLINE)
        NCREF_TRY(ncref_set_contents_target(writer->contents, ref, &target, err));
    ncref_parquet_rows_pad(&writer->rows, chunk % NCREF_RECORD_SIZE);
    size_t known = writer->rows.paths.count;
    ncref_parquet_rows_add(&writer->rows, ref, target);
    writer->ref_count++;
    if (writer->rows.paths.count > known)
        writer->lacks_fingerprints |=
            ref->is_key || !ncref_map_get(&writer->contents->dataset->fingerprints, ref->target);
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
        const struct ncref_chunk_index *index = contents->arrays.entries[i].value;
        status = keep_partitions(writer, index, err);
        if (status == NC_NOERR)
            status = ncref_index_each_ref(index, add_ref, writer, err);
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
    root = ncref_json_with(root, "record_size", ncref_json_new_int64(NCREF_RECORD_SIZE));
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

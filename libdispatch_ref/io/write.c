/* Hands writes to the local or the bucket backend. */
#include "io/write.h"

#include "base/checked.h"
#include "io/cloud/bucket.h"
#include "io/local/draft.h"
#include "io/local/folder.h"
#include "io/location.h"

#include <stdlib.h>
#include <string.h>

struct ncref_writer {
    struct ncref_draft draft;       /* of a local file */
    struct ncref_multipart *upload; /* null unless it is in a bucket */
    char location[];
};

int ncref_io_check_writable(const char *location, struct ncref_error *err)
{
    enum ncref_scheme scheme = ncref_url_split(location).scheme;
    if (ncref_location_is_local(location) || scheme == NCREF_SCHEME_S3 || scheme == NCREF_SCHEME_GS)
        return NC_NOERR;
    return NCREF_FAIL(err, NC_EPERM, "%s: ncref writes to local paths, s3:// and gs:// only",
                      ncref_location_shown(location).text);
}

/* Without a name, a PUT or DELETE would be about the bucket itself. */
static int check_object(const char *location, struct ncref_error *err)
{
    NCREF_TRY(ncref_io_check_writable(location, err));
    struct ncref_slice path = ncref_url_split(location).path;
    if (path.size == 0 || path.start[path.size - 1] == '/')
        return NCREF_FAIL(err, NC_EINVAL, "%s: cannot write: this names a folder, not a file",
                          ncref_location_shown(location).text);
    return NC_NOERR;
}

int ncref_io_put(const struct ncref_settings *settings, const char *location, const void *bytes,
                 size_t size, unsigned flags, struct ncref_error *err)
{
    NCREF_TRY(check_object(location, err));
    if (!ncref_location_is_local(location))
        return ncref_upload_run(settings, location, bytes, size, err);
    struct ncref_draft draft = {0};
    NCREF_TRY(ncref_draft_open(&draft, location, flags, err));
    int status = ncref_draft_append(&draft, bytes, size, err);
    if (status == NC_NOERR)
        status = ncref_draft_commit(&draft, err);
    ncref_draft_reset(&draft);
    return status;
}

static void run_put(struct ncref_job *job)
{
    struct ncref_put *put = NCREF_CONTAINER_OF(job, struct ncref_put, job);
    put->error.code =
        ncref_io_put(put->settings, put->location, put->bytes, put->size, put->flags, &put->error);
    put->done(put);
}

void ncref_put_submit(const struct ncref_settings *settings, struct ncref_put *put)
{
    put->settings = settings;
    put->error.code = NC_NOERR;
    put->job.run = run_put;
    if (!ncref_location_is_local(put->location) &&
        check_object(put->location, &put->error) == NC_NOERR)
        ncref_upload_submit(put);
    else
        ncref_pool_submit(&put->job, NCREF_DEMAND);
}

int ncref_writer_open(const struct ncref_settings *settings, const char *location,
                      const struct ncref_writer_options *options, struct ncref_writer **writer,
                      struct ncref_error *err)
{
    static const struct ncref_writer_options defaults;
    options = options ? options : &defaults;
    *writer = NULL;
    NCREF_TRY(check_object(location, err));
    size_t size = strlen(location) + 1;
    struct ncref_writer *opened = calloc(1, sizeof *opened + size);
    if (!opened)
        return NCREF_FAIL_MEMORY(err);
    memcpy(opened->location, location, size);
    int status = NC_NOERR;
    if (ncref_location_is_local(location))
        status = ncref_draft_open(&opened->draft, opened->location, options->flags, err);
    else if (!(opened->upload = ncref_multipart_new(settings, opened->location, options)))
        status = NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        *writer = opened;
    else
        free(opened);
    return status;
}

int ncref_writer_append(struct ncref_writer *writer, const void *bytes, size_t size,
                        struct ncref_error *err)
{
    return writer->upload ? ncref_multipart_append(writer->upload, bytes, size, err)
                          : ncref_draft_append(&writer->draft, bytes, size, err);
}

int ncref_writer_commit(struct ncref_writer *writer, struct ncref_error *err)
{
    int status = writer->upload ? ncref_multipart_commit(writer->upload, err)
                                : ncref_draft_commit(&writer->draft, err);
    ncref_writer_abort(writer);
    return status;
}

void ncref_writer_abort(struct ncref_writer *writer)
{
    if (!writer)
        return;
    ncref_draft_reset(&writer->draft);
    if (writer->upload)
        ncref_multipart_free(writer->upload);
    free(writer);
}

int ncref_io_delete(const struct ncref_settings *settings, const char *folder,
                    const char *const *keys, size_t count, struct ncref_error *err)
{
    NCREF_TRY(ncref_io_check_writable(folder, err));
    for (size_t i = 0; i < count; i++)
        if (keys[i][0] == '\0')
            return NCREF_FAIL(err, NC_EINVAL, "%s: cannot delete a key without a name",
                              ncref_location_shown(folder).text);
    return ncref_location_is_local(folder)
               ? ncref_folder_delete(folder, keys, count, err)
               : ncref_bucket_delete(settings, folder, keys, count, err);
}

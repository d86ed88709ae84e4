#include "write/output/uploads.h"

#include "io/countdown.h"
#include "io/location.h"

#include <stdlib.h>

/* Also bounds the number of tiny objects in flight. */
#define BYTES_PER_REQUEST (16 * NCREF_KIB)
#define MOST_SINGLE_REQUEST_BYTES (64 * NCREF_MIB)

/* Each upload in flight takes a connection. A new one costs both ends a handshake, and its first
 * object crawls through TCP's slow start. So no more start than fill a usual link, and further
 * connections are earned by what has arrived. */
#define FIRST_CONNECTIONS 32
#define FIRST_BYTES (8 * NCREF_MIB)
#define BYTES_PER_CONNECTION (4 * NCREF_MIB)

struct upload {
    struct ncref_job in_line;
    struct ncref_put put;
    struct ncref_block bytes;
    char *location;
};

void ncref_uploads_note(struct ncref_uploads *uploads, int status, const struct ncref_error *err)
{
    if (status == NC_NOERR || atomic_exchange(&uploads->has_failed, true))
        return;
    uploads->error = *err;
    uploads->error.code = status;
    ncref_pool_notify();
}

/* A waiter sleeps until a quarter of the room is free, and is not woken for each small object. */
static size_t mark_of(size_t limit_bytes)
{
    return limit_bytes - limit_bytes / 4;
}

static bool has_room(const void *argument)
{
    const struct ncref_uploads *uploads = argument;
    return uploads->bytes <= mark_of(uploads->limit_bytes);
}

static size_t cost_of(const struct upload *upload)
{
    return upload->bytes.capacity + BYTES_PER_REQUEST;
}

static void free_upload(struct upload *upload)
{
    ncref_block_reset(&upload->bytes);
    free(upload->location);
    free(upload);
}

static bool may_start_locked(const struct ncref_uploads *uploads)
{
    return uploads->flying_bytes < FIRST_BYTES ||
           uploads->flying < FIRST_CONNECTIONS + uploads->arrived_bytes / BYTES_PER_CONNECTION;
}

static void start_next_locked(struct ncref_uploads *uploads)
{
    while (uploads->line.count > 0 && may_start_locked(uploads)) {
        struct upload *upload =
            NCREF_CONTAINER_OF(ncref_jobs_pop(&uploads->line), struct upload, in_line);
        uploads->flying++;
        uploads->flying_bytes += upload->put.size;
        ncref_put_submit(uploads->folder.settings, &upload->put);
    }
}

static void on_done(struct ncref_put *put)
{
    struct upload *upload = NCREF_CONTAINER_OF(put, struct upload, put);
    struct ncref_uploads *uploads = put->context;
    size_t cost = cost_of(upload);
    ncref_uploads_note(uploads, put->error.code, &put->error);
    pthread_mutex_lock(&uploads->lock);
    uploads->flying--;
    uploads->flying_bytes -= put->size;
    uploads->arrived_bytes += put->size;
    start_next_locked(uploads);
    pthread_mutex_unlock(&uploads->lock);
    free_upload(upload);
    /* Whoever drains may be gone, and `uploads` with it, as soon as `bytes` has fallen. */
    size_t limit = uploads->limit_bytes;
    size_t before = atomic_fetch_sub(&uploads->bytes, cost);
    if (before == cost || (before > mark_of(limit) && before - cost <= mark_of(limit)))
        ncref_pool_notify();
}

static int write_in_parts(const struct ncref_uploads *uploads, const struct upload *upload,
                          struct ncref_error *err)
{
    struct ncref_writer_options options = {.expected_bytes = upload->bytes.size,
                                           .memory_bytes = uploads->limit_bytes};
    struct ncref_writer *writer = NULL;
    NCREF_TRY(
        ncref_writer_open(uploads->folder.settings, upload->location, &options, &writer, err));
    int status = ncref_writer_append(writer, upload->bytes.data, upload->bytes.size, err);
    if (status == NC_NOERR)
        return ncref_writer_commit(writer, err);
    ncref_writer_abort(writer);
    return status;
}

static void submit(struct ncref_uploads *uploads, struct upload *upload)
{
    size_t cost = cost_of(upload);
    pthread_mutex_lock(&uploads->waiting);
    if (uploads->bytes + cost > uploads->limit_bytes)
        ncref_pool_help_until(has_room, uploads);
    uploads->bytes += cost;
    pthread_mutex_unlock(&uploads->waiting);
    upload->put = (struct ncref_put){.location = upload->location,
                                     .bytes = upload->bytes.data,
                                     .size = upload->bytes.size,
                                     .done = on_done,
                                     .context = uploads};
    pthread_mutex_lock(&uploads->lock);
    ncref_jobs_push(&uploads->line, &upload->in_line);
    start_next_locked(uploads);
    pthread_mutex_unlock(&uploads->lock);
}

int ncref_uploads_add(struct ncref_uploads *uploads, const char *key, struct ncref_block *bytes,
                      struct ncref_error *err)
{
    struct upload *upload = calloc(1, sizeof *upload);
    if (!upload) {
        ncref_block_reset(bytes);
        return NCREF_FAIL_MEMORY(err);
    }
    upload->bytes = *bytes;
    *bytes = (struct ncref_block){0};
    int status = ncref_location_join(uploads->folder.location, key, &upload->location, err);
    if (status == NC_NOERR && upload->bytes.size <= MOST_SINGLE_REQUEST_BYTES) {
        submit(uploads, upload);
        return NC_NOERR;
    }
    if (status == NC_NOERR)
        status = write_in_parts(uploads, upload, err);
    free_upload(upload);
    return status;
}

int ncref_uploads_drain(struct ncref_uploads *uploads, struct ncref_error *err)
{
    ncref_countdown_wait(&uploads->bytes);
    if (uploads->has_failed)
        *err = uploads->error;
    return uploads->error.code;
}

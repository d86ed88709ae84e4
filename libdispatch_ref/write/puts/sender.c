#include "write/puts/sender.h"

#include "base/thread.h"
#include "io/countdown.h"

#include <fenv.h>

static bool has_bytes(const struct ncref_put_chunk *chunk)
{
    return chunk && (chunk->bytes.data || chunk->spooled.length > 0);
}

static int write_chunk(struct ncref_sender *sender, struct ncref_put_chunk *chunk,
                       struct ncref_error *err)
{
    const struct ncref_put_object *object = chunk->object;
    if (chunk->bytes.data && !object->is_lent)
        return ncref_uploads_add(&sender->uploads, object->key, &chunk->bytes, err);
    struct ncref_block copy = {0};
    int status = chunk->bytes.data ? ncref_block_resize(&copy, chunk->bytes.size, err)
                                   : ncref_spool_read(&sender->spool, chunk->spooled, &copy, err);
    if (status == NC_NOERR && chunk->bytes.data)
        memcpy(copy.data, chunk->bytes.data, copy.size);
    if (status == NC_NOERR)
        status = ncref_uploads_add(&sender->uploads, object->key, &copy, err);
    ncref_block_reset(&copy);
    return status;
}

static int write_shard(struct ncref_sender *sender, const struct ncref_put_object *object,
                       uint64_t size, struct ncref_error *err)
{
    const struct ncref_sharding *sharding = object->array->output->stored->sharding;
    size_t limit = sender->uploads.limit_bytes;
    struct ncref_writer_options options = {.expected_bytes = size + sharding->index_bytes,
                                           .memory_bytes = limit};
    struct ncref_shard_draft draft = {0};
    struct ncref_block read = {0};
    int status = ncref_shard_draft_open(&draft, sharding, &sender->uploads, object->key,
                                        size <= limit / 2 ? size : 0, &options, err);
    for (size_t slot = 0; status == NC_NOERR && slot < object->slot_count; slot++) {
        const struct ncref_put_chunk *chunk = object->chunks[slot];
        if (!has_bytes(chunk))
            continue;
        if (!chunk->bytes.data)
            status = ncref_spool_read(&sender->spool, chunk->spooled, &read, err);
        if (status == NC_NOERR)
            status =
                ncref_shard_draft_add(&draft, slot, chunk->bytes.data ? &chunk->bytes : &read, err);
    }
    if (status == NC_NOERR)
        status = ncref_shard_draft_commit(&draft, err);
    ncref_shard_draft_reset(&draft);
    ncref_block_reset(&read);
    return status;
}

/* An empty local folder goes with its last file, so no other may be on its way there. */
static int delete_object(struct ncref_sender *sender, const struct ncref_put_object *object,
                         struct ncref_error *err)
{
    struct ncref_folder folder = sender->uploads.folder;
    ncref_countdown_wait(&sender->uploads.bytes);
    object->row->exists &= ~object->bit;
    return ncref_io_delete(folder.settings, folder.location, &(const char *){object->key}, 1, err);
}

static int write_object(struct ncref_sender *sender, const struct ncref_put_object *object,
                        struct ncref_error *err)
{
    uint64_t size = 0;
    struct ncref_put_chunk *chunk = NULL;
    for (size_t slot = 0; slot < object->slot_count; slot++) {
        if (!object->chunks[slot])
            continue;
        chunk = object->chunks[slot];
        ncref_put_chunk_await(chunk);
        size += chunk->bytes.data ? chunk->bytes.size : chunk->spooled.length;
    }
    if (sender->uploads.has_failed)
        return NC_NOERR;
    NCREF_TRY(ncref_lock_check(sender->destination->lock, err));
    if (size == 0)
        return object->row->exists & object->bit ? delete_object(sender, object, err) : NC_NOERR;
    object->row->exists |= object->bit;
    return object->array->output->stored->sharding ? write_shard(sender, object, size, err)
                                                   : write_chunk(sender, chunk, err);
}

/* Null once the sender is stopped. */
static struct ncref_put_object *take_object(struct ncref_sender *sender)
{
    while (sem_wait(&sender->wake) != 0)
        continue;
    struct ncref_put_object *object = NULL;
    pthread_mutex_lock(&sender->lock);
    if (!ncref_list_is_empty(&sender->queue)) {
        object = NCREF_CONTAINER_OF(sender->queue.next, struct ncref_put_object, in_queue);
        ncref_list_remove(&object->in_queue);
    }
    pthread_mutex_unlock(&sender->lock);
    return object;
}

static void *run(void *argument)
{
    struct ncref_sender *sender = argument;
    fesetenv(FE_DFL_ENV); /* it runs the pool's jobs */
    for (struct ncref_put_object *object; (object = take_object(sender));) {
        struct ncref_error err;
        ncref_uploads_note(&sender->uploads, write_object(sender, object, &err), &err);
        size_t cost = object->cost;
        if (!object->is_lent)
            ncref_put_object_free(object, &sender->spool);
        sender->queued_bytes -= cost;
        ncref_pool_notify();
    }
    return NULL;
}

int ncref_sender_start(struct ncref_sender *sender, struct ncref_destination *destination,
                       struct ncref_error *err)
{
    *sender = (struct ncref_sender){.destination = destination,
                                    .uploads = NCREF_UPLOADS_INIT(destination->folder, 0),
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .queue = NCREF_LIST_INIT(sender->queue)};
    sem_init(&sender->wake, 0, 0);
    sender->runs = ncref_thread_start(&sender->thread, run, sender);
    return sender->runs ? NC_NOERR : NCREF_FAIL(err, NC_ENOMEM, "cannot start a thread to write");
}

void ncref_sender_stop(struct ncref_sender *sender)
{
    if (!sender->runs)
        return;
    sem_post(&sender->wake);
    pthread_join(sender->thread, NULL);
    sem_destroy(&sender->wake);
    ncref_spool_reset(&sender->spool);
    sender->runs = false;
}

static bool has_room(const void *argument)
{
    const struct ncref_sender *sender = argument;
    return sender->queued_bytes <= sender->mark_bytes;
}

void ncref_sender_send(struct ncref_sender *sender, struct ncref_put_object *object,
                       size_t limit_bytes)
{
    struct ncref_put_row *row = object->row;
    row->sent |= object->bit;
    row->on_the_way = (row->round == sender->round ? row->on_the_way : 0) | object->bit;
    row->round = sender->round;
    size_t cost = object->cost;
    sender->queued_bytes += cost;
    pthread_mutex_lock(&sender->lock);
    ncref_list_append(&sender->queue, &object->in_queue);
    pthread_mutex_unlock(&sender->lock);
    sem_post(&sender->wake);
    /* It waits for a quarter of the room, and so is not woken for each small object. */
    sender->mark_bytes = ncref_max(limit_bytes - limit_bytes / 4, cost);
    if (sender->queued_bytes > limit_bytes)
        ncref_pool_help_until(has_room, sender);
}

int ncref_sender_drain(struct ncref_sender *sender, struct ncref_error *err)
{
    ncref_countdown_wait(&sender->queued_bytes);
    sender->round++;
    return ncref_uploads_drain(&sender->uploads, err);
}

int ncref_sender_await(struct ncref_sender *sender, const struct ncref_put_object *object,
                       struct ncref_error *err)
{
    const struct ncref_put_row *row = object->row;
    bool is_on_the_way = row->round == sender->round && (row->on_the_way & object->bit);
    return is_on_the_way ? ncref_sender_drain(sender, err) : NC_NOERR;
}

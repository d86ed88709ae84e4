#include "scan/scanner.h"

#include "base/pool.h"
#include "io/location.h"
#include "refs/json/parse.h"
#include "scan/hdf5_protocol.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HDF5_SIGNATURE "\x89HDF\r\n\x1a\n"
#define FIRST_USER_BLOCK_BYTES 512

struct ncref_scanner {
    const struct ncref_scan_options *options;
    /* A worker runs only with a core, and gives it up while it waits for the network. So there are
     * as many workers as cores, and more only while round trips leave cores idle. */
    sem_t cores;

    pthread_mutex_t lock;
    struct ncref_helper *idle; /* those without a job */
    size_t idle_count;
    size_t idle_capacity;
};

int ncref_scanner_new(const struct ncref_scan_options *options, struct ncref_scanner **scanner,
                      struct ncref_error *err)
{
    struct ncref_scanner *made = calloc(1, sizeof *made);
    if (made == NULL)
        return NCREF_FAIL_MEMORY(err);
    made->options = options;
    sem_init(&made->cores, 0, (unsigned)ncref_pool_threads());
    pthread_mutex_init(&made->lock, NULL);
    *scanner = made;
    return NC_NOERR;
}

void ncref_scanner_free(struct ncref_scanner *scanner)
{
    if (scanner == NULL)
        return;
    for (size_t i = 0; i < scanner->idle_count; i++)
        (void)ncref_helper_end(&scanner->idle[i], NC_NOERR, NULL);
    sem_destroy(&scanner->cores);
    pthread_mutex_destroy(&scanner->lock);
    free(scanner->idle);
    free(scanner);
}

static void take_core(struct ncref_scanner *scanner)
{
    (void)TEMP_FAILURE_RETRY(sem_wait(&scanner->cores));
}

static int acquire_worker(struct ncref_scanner *scanner, struct ncref_helper *worker,
                          struct ncref_error *err)
{
    pthread_mutex_lock(&scanner->lock);
    bool has_idle = scanner->idle_count > 0;
    if (has_idle)
        *worker = scanner->idle[--scanner->idle_count];
    pthread_mutex_unlock(&scanner->lock);
    return has_idle ? NC_NOERR : ncref_helper_start("ncref/hdf5-helper", "libhdf5", worker, err);
}

/* Takes the status of its job, and returns the one to go on with. */
static int release_worker(struct ncref_scanner *scanner, struct ncref_helper worker, int status,
                          struct ncref_error *err)
{
    pthread_mutex_lock(&scanner->lock);
    bool is_kept = status == NC_NOERR &&
                   NCREF_RESERVE(scanner->idle, scanner->idle_capacity, scanner->idle_count + 1);
    if (is_kept)
        scanner->idle[scanner->idle_count++] = worker;
    pthread_mutex_unlock(&scanner->lock);
    return is_kept ? NC_NOERR : ncref_helper_end(&worker, status, err);
}

static int serve_ranges(struct ncref_scanner *scanner, int channel, struct ncref_origin *origin,
                        const struct ncref_block *message, struct ncref_error *err)
{
    struct ncref_ranges ranges = {.items = (struct ncref_range *)(void *)message->data,
                                  .count = message->size / sizeof *ranges.items};
    struct ncref_block *bodies = calloc(ranges.count, sizeof *bodies);
    if (bodies == NULL)
        return NCREF_FAIL_MEMORY(err);
    bool waits = ncref_origin_must_travel(origin, &ranges);
    if (waits)
        sem_post(&scanner->cores);
    int status = ncref_origin_fetch(origin, &ranges, bodies, err);
    if (waits)
        take_core(scanner);
    for (size_t i = 0; i < ranges.count; i++) {
        if (status == NC_NOERR)
            status =
                ncref_channel_send(channel, NCREF_HDF5_BYTES, bodies[i].data, bodies[i].size, err);
        ncref_block_reset(&bodies[i]);
    }
    free(bodies);
    return status;
}

static int send_job(int channel, const struct ncref_scan_options *options,
                    const struct ncref_origin *origin, struct ncref_error *err)
{
    struct ncref_buf job = {0};
    struct ncref_hdf5_job start = {origin->identity, options->only_locate};
    ncref_buf_append(&job, &start, sizeof start);
    ncref_buf_append(&job, origin->location, strlen(origin->location) + 1);
    ncref_buf_puts(&job, options->drop != NULL ? options->drop : "");
    int status = job.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : ncref_channel_send(channel, NCREF_HDF5_JOB, job.data, job.size + 1, err);
    ncref_buf_reset(&job);
    return status;
}

/* Leaves the set's text in `message`. */
static int attend_worker(struct ncref_scanner *scanner, int channel, struct ncref_origin *origin,
                         struct ncref_block *message, struct ncref_buf *notes,
                         struct ncref_error *err)
{
    NCREF_TRY(send_job(channel, scanner->options, origin, err));
    for (int kind = NCREF_HDF5_JOB; kind != NCREF_HDF5_SET;) {
        NCREF_TRY(ncref_channel_receive(channel, &kind, message, err));
        if (kind == NCREF_HDF5_RANGES)
            NCREF_TRY(serve_ranges(scanner, channel, origin, message, err));
        if (kind == NCREF_HDF5_NOTES)
            ncref_buf_append(notes, message->data, message->size);
    }
    return NC_NOERR;
}

static int scan_hdf5(struct ncref_scanner *scanner, struct ncref_origin *origin,
                     struct ncref_store **store, struct ncref_buf *notes, struct ncref_error *err)
{
    struct ncref_block text = {0};
    struct ncref_helper worker;
    take_core(scanner);
    int status = acquire_worker(scanner, &worker, err);
    if (status == NC_NOERR)
        status = attend_worker(scanner, worker.channel, origin, &text, notes, err);
    status = release_worker(scanner, worker, status, err);
    sem_post(&scanner->cores);
    if (status == NC_NOERR) {
        struct ncref_json json;
        ncref_json_init_text(&json, text.data, text.size, err);
        status = ncref_json_set_parse(&json, origin->location, store, NULL);
        ncref_json_reset(&json);
    }
    ncref_block_reset(&text);
    return status;
}

static bool holds(const struct ncref_block *head, size_t offset, const char *magic)
{
    return offset + strlen(magic) <= head->size &&
           memcmp(head->data + offset, magic, strlen(magic)) == 0;
}

static bool is_classic(const struct ncref_block *head)
{
    return holds(head, 0, "CDF\1") || holds(head, 0, "CDF\2") || holds(head, 0, "CDF\5");
}

/* The signature is at the start, or after a user block of 512 bytes times a power of two. */
static int find_hdf5(struct ncref_origin *origin, bool *is_hdf5, struct ncref_error *err)
{
    struct ncref_range places[64];
    struct ncref_ranges ranges = {.items = places};
    size_t size = strlen(HDF5_SIGNATURE);
    *is_hdf5 = holds(&origin->head, 0, HDF5_SIGNATURE);
    for (uint64_t at = FIRST_USER_BLOCK_BYTES;
         !*is_hdf5 && at + size <= origin->identity.size && at != 0; at *= 2)
        places[ranges.count++] = (struct ncref_range){at, size};
    struct ncref_block bodies[NCREF_COUNT_OF(places)] = {0};
    int status = *is_hdf5 ? NC_NOERR : ncref_origin_fetch(origin, &ranges, bodies, err);
    for (size_t i = 0; i < ranges.count; i++) {
        *is_hdf5 |= holds(&bodies[i], 0, HDF5_SIGNATURE);
        ncref_block_reset(&bodies[i]);
    }
    return status;
}

static const char *describe_foreign(const struct ncref_block *head)
{
    static const char *const kinds[][2] = {
        {"GRIB", "it is GRIB, not netCDF or HDF5"},
        {"\x0e\x03\x13\x01", "it is HDF4, not netCDF or HDF5"},
        {"\x1f\x8b", "it is compressed with gzip; unpack it first"},
        {"version https://git-lfs", "it is a Git LFS pointer, not the file itself"},
        {"<", "it is a web page or XML, not netCDF or HDF5"},
    };
    for (size_t i = 0; i < NCREF_COUNT_OF(kinds); i++)
        if (holds(head, 0, kinds[i][0]))
            return kinds[i][1];
    return head->size == 0 ? "it is empty" : "it is not netCDF, HDF5 or a reference set";
}

static int scan_by_format(struct ncref_scanner *scanner, struct ncref_origin *origin,
                          struct ncref_store **store, struct ncref_buf *notes,
                          struct ncref_error *err)
{
    if (is_classic(&origin->head)) {
        struct ncref_input input = ncref_input_from(origin);
        int status =
            ncref_scan_file(ncref_scan_classic, &input, scanner->options, store, notes, err);
        ncref_input_reset(&input);
        return status;
    }
    bool is_hdf5 = false;
    NCREF_TRY(find_hdf5(origin, &is_hdf5, err));
    if (!is_hdf5)
        return NCREF_FAIL(err, NC_ENOTNC, "%s", describe_foreign(&origin->head));
    return scan_hdf5(scanner, origin, store, notes, err);
}

int ncref_scanner_scan(struct ncref_scanner *scanner, struct ncref_origin *origin,
                       struct ncref_store **store, struct ncref_buf *notes, struct ncref_error *err)
{
    int status = scan_by_format(scanner, origin, store, notes, err);
    struct ncref_shown shown = ncref_location_shown(origin->location);
    if (status == NC_ENOMEM || status == NCREF_ECHANNEL) /* the file is not to blame */
        ncref_error_prefix(err, "while scanning %s", shown.text);
    else if (status != NC_NOERR && strstr(err->text, shown.text) == NULL)
        ncref_error_prefix(err, "%s", shown.text);
    return status;
}

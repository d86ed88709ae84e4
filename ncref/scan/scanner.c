#include "scan/scanner.h"

#include "base/pool.h"
#include "io/location.h"
#include "scan/hdf5_protocol.h"
#include "scan/sample.h"
#include "sources/kerchunk/parse.h"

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

static struct ncref_ranges ranges_in(struct ncref_block *message)
{
    struct ncref_ranges ranges = {.items = (struct ncref_range *)(void *)message->data,
                                  .count = message->size / sizeof *ranges.items};
    ncref_ranges_merge(&ranges, 0);
    return ranges;
}

/* The bytes are kept on this side too, for the fingerprint. */
static int serve_ranges(struct ncref_scanner *scanner, int channel, struct ncref_input *input,
                        struct ncref_block *message, struct ncref_error *err)
{
    struct ncref_ranges ranges = ranges_in(message);
    struct ncref_block bytes = {0};
    bool waits = false;
    ncref_input_trim(input);
    for (size_t i = 0; i < ranges.count; i++)
        waits |= !ncref_input_is_at_hand(input, ranges.items[i]);
    if (waits)
        sem_post(&scanner->cores);
    int status = ncref_input_load(input, &ranges, err);
    if (waits)
        take_core(scanner);
    if (status == NC_NOERR)
        status = ncref_input_copy(input, &ranges, &bytes, err);
    if (status == NC_NOERR)
        status = ncref_channel_send(channel, NCREF_HDF5_BYTES, bytes.data, bytes.size, err);
    ncref_block_reset(&bytes);
    return status;
}

static int send_job(int channel, const struct ncref_scan_options *options,
                    const struct ncref_input *input, struct ncref_error *err)
{
    struct ncref_buf job = {0};
    struct ncref_hdf5_job start = {input->identity, options->only_locate};
    ncref_buf_append(&job, &start, sizeof start);
    ncref_buf_append(&job, input->location, strlen(input->location) + 1);
    ncref_buf_puts(&job, options->drop != NULL ? options->drop : "");
    int status = job.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : ncref_channel_send(channel, NCREF_HDF5_JOB, job.data, job.size + 1, err);
    ncref_buf_reset(&job);
    NCREF_TRY(status);
    size_t most =
        ncref_location_is_local(input->location) ? NCREF_LOCAL_HEAD_BYTES : NCREF_REMOTE_HEAD_BYTES;
    return ncref_channel_send(channel, NCREF_HDF5_BYTES, input->head.data,
                              ncref_min(input->head.size, most), err);
}

/* Leaves the set's text in `message`. */
static int attend_worker(struct ncref_scanner *scanner, int channel, struct ncref_input *input,
                         struct ncref_block *message, struct ncref_buf *notes,
                         struct ncref_error *err)
{
    NCREF_TRY(send_job(channel, scanner->options, input, err));
    for (int kind = NCREF_HDF5_JOB; kind != NCREF_HDF5_SET;) {
        NCREF_TRY(ncref_channel_receive(channel, &kind, message, err));
        if (kind == NCREF_HDF5_RANGES)
            NCREF_TRY(serve_ranges(scanner, channel, input, message, err));
        if (kind == NCREF_HDF5_NOTES)
            ncref_buf_append(notes, message->data, message->size);
        if (kind == NCREF_HDF5_SEEN) {
            struct ncref_ranges seen = ranges_in(message);
            NCREF_TRY(ncref_ranges_add_all(&input->seen, &seen, err));
        }
    }
    return NC_NOERR;
}

static int scan_hdf5(struct ncref_scanner *scanner, struct ncref_input *input,
                     struct ncref_store **store, struct ncref_buf *notes, struct ncref_error *err)
{
    struct ncref_block text = {0};
    struct ncref_helper worker;
    take_core(scanner);
    int status = acquire_worker(scanner, &worker, err);
    if (status == NC_NOERR)
        status = attend_worker(scanner, worker.channel, input, &text, notes, err);
    status = release_worker(scanner, worker, status, err);
    sem_post(&scanner->cores);
    if (status == NC_NOERR) {
        struct ncref_json json;
        ncref_json_init_text(&json, text.data, text.size, err);
        status = ncref_json_set_parse(&json, input->location, store, NULL);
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
static int find_hdf5(struct ncref_input *input, bool *is_hdf5, struct ncref_error *err)
{
    struct ncref_range places[64];
    struct ncref_ranges ranges = {.items = places};
    size_t size = strlen(HDF5_SIGNATURE);
    *is_hdf5 = holds(&input->head, 0, HDF5_SIGNATURE);
    for (uint64_t at = FIRST_USER_BLOCK_BYTES;
         !*is_hdf5 && at + size <= input->identity.size && at != 0; at *= 2)
        places[ranges.count++] = (struct ncref_range){at, size};
    struct ncref_block found = {0};
    int status = ncref_input_copy(input, &ranges, &found, err);
    for (size_t i = 0; status == NC_NOERR && i < ranges.count; i++)
        *is_hdf5 |= holds(&found, i * size, HDF5_SIGNATURE);
    ncref_block_reset(&found);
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

static int scan_by_format(struct ncref_scanner *scanner, struct ncref_input *input,
                          struct ncref_store **store, struct ncref_buf *notes,
                          struct ncref_error *err)
{
    if (is_classic(&input->head))
        return ncref_scan_file(ncref_scan_classic, input, scanner->options, store, notes, err);
    bool is_hdf5 = false;
    NCREF_TRY(find_hdf5(input, &is_hdf5, err));
    if (!is_hdf5)
        return NCREF_FAIL(err, NC_ENOTNC, "%s", describe_foreign(&input->head));
    return scan_hdf5(scanner, input, store, notes, err);
}

int ncref_scanner_scan(struct ncref_scanner *scanner, struct ncref_input *input,
                       struct ncref_store **store, struct ncref_buf *notes, struct ncref_error *err)
{
    int status = scan_by_format(scanner, input, store, notes, err);
    if (status == NC_NOERR && !scanner->options->only_locate)
        status = ncref_scan_fingerprint(*store, input, err);
    struct ncref_shown shown = ncref_location_shown(input->location);
    if (status == NC_ENOMEM || status == NCREF_ECHANNEL) /* the file is not to blame */
        ncref_error_prefix(err, "while scanning %s", shown.text);
    else if (status != NC_NOERR && strstr(err->text, shown.text) == NULL)
        ncref_error_prefix(err, "%s", shown.text);
    return status;
}

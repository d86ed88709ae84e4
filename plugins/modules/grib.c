/* GRIB messages through ecCodes. */
#include "plugins/modules/grib.h"

#include "base/bytes.h"

#include <eccodes.h>
#include <eccodes_config.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* ecCodes' own mark is 9999, which is also a likely height or pressure. */
#define MISSING FLT_MAX
#define INDICATOR_BYTES 16
#define DECODES_IN_PARALLEL (GRIB_PTHREADS || GRIB_OMP_THREADS)

struct job {
    const uint8_t *message;
    size_t size;
    enum ncref_grib_part part;
    double *values;
    size_t count;
    jmp_buf escape;
    bool holds_lock;
};

/* Guards the parsing of definitions, and everything if ecCodes was built without threads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_given_up;
static _Thread_local struct job *running;

/* ecCodes would abort on a damaged message. Outside ncref's calls, it still does. */
static void on_assertion(const char *text)
{
    if (running)
        longjmp(running->escape, 1);
    fprintf(stderr, "%s\n", text);
    abort();
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void start(void)
{
    codes_set_codes_assertion_failed_proc(on_assertion);
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* Edition 1 has a length that large messages cannot hold, so there the end alone counts. */
static bool is_whole_message(const uint8_t *message, size_t size)
{
    if (size < INDICATOR_BYTES || memcmp(message, "GRIB", 4) != 0)
        return false;
    bool is_edition_1 = message[7] == 1;
    uint64_t length = is_edition_1 ? ncref_load_be(message + 4, 3) : ncref_load_be(message + 8, 8);
    if (is_edition_1 && length >> 23)
        length = size;
    return length >= INDICATOR_BYTES && length <= size &&
           memcmp(message + length - 4, "7777", 4) == 0;
}

/* Some grids store every second row backwards, which their coordinates do not show. */
static void straighten_rows(const codes_handle *handle, double *values, size_t count)
{
    long alternates = 0;
    long by_column = 0;
    long width = 0;
    codes_get_long(handle, "alternativeRowScanning", &alternates);
    codes_get_long(handle, "jPointsAreConsecutive", &by_column);
    if (!alternates || codes_get_long(handle, by_column ? "Ny" : "Nx", &width) != 0 || width <= 0)
        return;
    for (size_t row = (size_t)width; row + (size_t)width <= count; row += 2 * (size_t)width) {
        for (size_t left = row, right = row + (size_t)width - 1; left < right; left++, right--) {
            double value = values[left];
            values[left] = values[right];
            values[right] = value;
        }
    }
}

static const char *read_part(codes_handle *handle, const struct job *job)
{
    static const char *const keys[] = {"values", "latitudes", "longitudes"};
    size_t count = 0;
    int status = codes_get_size(handle, "values", &count);
    if (status == 0 && count != job->count)
        return "the message has another number of points than the chunk";
    if (status == 0)
        status = codes_set_double(handle, "missingValue", MISSING);
    if (status == 0)
        status = codes_get_double_array(handle, keys[job->part], job->values, &count);
    if (status != 0)
        return codes_get_error_message(status);
    if (count != job->count)
        return "the message has fewer values than points";
    if (job->part != NCREF_GRIB_VALUES)
        return NULL;
    for (size_t i = 0; i < count; i++)
        job->values[i] = job->values[i] == MISSING ? NAN : job->values[i];
    straighten_rows(handle, job->values, count);
    return NULL;
}

static const char *run(struct job *job)
{
    /* The jump may leave a lock of ecCodes' own held, so nothing calls it again. */
    if (setjmp(job->escape))
        has_given_up = true;
    if (has_given_up)
        return "a damaged message has stopped ecCodes in this process";
    codes_handle *handle = codes_handle_new_from_message(NULL, job->message, job->size);
    if (!handle)
        return "ecCodes cannot read the message";
    if (DECODES_IN_PARALLEL) {
        job->holds_lock = false;
        drop_lock();
    }
    const char *failure = read_part(handle, job);
    codes_handle_delete(handle);
    return failure;
}

const char *ncref_grib_decode(const uint8_t *message, size_t size, enum ncref_grib_part part,
                              double *values, size_t count)
{
    if (!is_whole_message(message, size))
        return "the bytes are not a whole GRIB message";
    struct job job = {.message = message,
                      .size = size,
                      .part = part,
                      .values = values,
                      .count = count,
                      .holds_lock = true};
    take_lock();
    running = &job;
    const char *failure = run(&job);
    running = NULL;
    if (job.holds_lock)
        drop_lock();
    return failure;
}

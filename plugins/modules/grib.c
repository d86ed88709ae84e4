/* GRIB messages through ecCodes. */
#include "plugins/modules/grib.h"

#include <eccodes.h>
#include <eccodes_config.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ecCodes' own mark is 9999, which is also a likely height or pressure. */
#define MISSING FLT_MAX
#define MOST_GAUSSIAN_ORDER 8000
#define DECODES_IN_PARALLEL (GRIB_PTHREADS || GRIB_OMP_THREADS)

struct job {
    struct ncref_grib_query *query;
    codes_handle *handle;
    jmp_buf escape;
    bool holds_lock;
    bool is_unpacking;
};

/* Guards the parsing of definitions, and everything if ecCodes was built without threads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_given_up;
/* To the thread's job. LeakSanitizer can crash on a loaded module's thread-local variables. */
static pthread_key_t running_key;
static bool has_key;

/* The first cause is the most particular. */
static bool fail(struct ncref_grib_query *query, const char *cause)
{
    if (query->failure[0] == '\0')
        snprintf(query->failure, sizeof query->failure, "%.*s", (int)strcspn(cause, "\n"), cause);
    return false;
}

/* ecCodes would abort on a damaged message. Outside ncref's calls, it still does. */
static void on_assertion(const char *text)
{
    struct job *running = pthread_getspecific(running_key);
    if (running) {
        fail(running->query, text);
        longjmp(running->escape, 1);
    }
    fprintf(stderr, "%s\n", text);
    abort();
}

/* In the place of ecCodes' own, which prints. That one also ends the process after a fatal error.
 */
static void on_log(const codes_context *context, int level, const char *text)
{
    (void)context;
    struct job *running = pthread_getspecific(running_key);
    if (level == CODES_LOG_FATAL)
        on_assertion(text);
    else if (!running)
        fprintf(stderr, "ECCODES: %s\n", text);
    else if (level == CODES_LOG_ERROR)
        fail(running->query, text);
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
    has_key = pthread_key_create(&running_key, NULL) == 0;
    if (!has_key)
        return;
    codes_set_codes_assertion_failed_proc(on_assertion);
    codes_context_set_logging_proc(codes_context_get_default(), on_log);
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static void read_text(const codes_handle *handle, const char *name, char *answer, size_t size)
{
    char text[1024];
    if (codes_get_string(handle, name, text, &(size_t){sizeof text}) != 0)
        text[0] = '\0';
    *(char *)mempcpy(answer, text, strnlen(text, size - 1)) = '\0';
}

static double read_number(const codes_handle *handle, const struct ncref_grib_key *key)
{
    size_t position = 0;
    double number = 0;
    if (key->kind == NCREF_GRIB_POSITION) /* 2.28 declares codes_get_offset, and lacks it */
        return grib_get_offset(handle, key->name, &position) == 0 ? (double)position : NAN;
    bool is_there = codes_get_double(handle, key->name, &number) == 0 &&
                    number != CODES_MISSING_DOUBLE && number != CODES_MISSING_LONG;
    return is_there ? number : NAN;
}

static void read_keys(const codes_handle *handle, const struct ncref_grib_query *query)
{
    for (const struct ncref_grib_key *key = query->keys; key < query->keys + query->key_count;
         key++) {
        void *answer = (char *)query->answers + key->offset;
        if (key->kind == NCREF_GRIB_TEXT)
            read_text(handle, key->name, answer, key->size);
        else
            *(double *)answer = read_number(handle, key);
    }
}

/* ecCodes works out a position for each point of each row, however few the message counts. */
static bool have_rows_of(const codes_handle *handle, size_t count)
{
    long nx = 0;
    long ny = 0;
    size_t rows = 0;
    if (codes_get_size(handle, "pl", &rows) == 0 && rows > 0)
        return codes_get_long(handle, "Ny", &ny) == 0 && (size_t)ny == rows;
    if (codes_get_long(handle, "Nx", &nx) != 0 || codes_get_long(handle, "Ny", &ny) != 0)
        return true;
    return (double)nx * (double)ny == (double)count;
}

static bool have_rows_within(const codes_handle *handle, long most_points)
{
    size_t rows = 0;
    if (codes_get_size(handle, "pl", &rows) != 0 || rows == 0)
        return true;
    long *lengths = calloc(rows, sizeof *lengths);
    bool fit = lengths && codes_get_long_array(handle, "pl", lengths, &rows) == 0;
    for (size_t i = 0; fit && i < rows; i++)
        fit = lengths[i] <= most_points;
    free(lengths);
    return fit;
}

/* ecCodes seeks the first row among the Gaussian latitudes, also past their ends. */
static bool is_sound_if_gaussian(const codes_handle *handle)
{
    char type[40];
    long order = 0;
    long ny = 0;
    double first = 0;
    read_text(handle, "gridType", type, sizeof type);
    if (!strstr(type, "_gg"))
        return true;
    if (codes_get_long(handle, "N", &order) != 0 || codes_get_long(handle, "Ny", &ny) != 0 ||
        codes_get_double(handle, "latitudeOfFirstGridPointInDegrees", &first) != 0)
        return false;
    /* From the first zero of Bessel's function, which is right to a thousandth of a degree. */
    double outermost = 90 - 137.786 / (2 * (double)order + 0.5);
    return order >= 1 && order <= MOST_GAUSSIAN_ORDER && ny <= 2 * order &&
           fabs(first) <= outermost + 0.001 + 2 / pow((double)order, 3) &&
           have_rows_within(handle, 8 * order + 64);
}

static bool read_part(struct job *job)
{
    static const char *const keys[] = {"values", "latitudes", "longitudes"};
    struct ncref_grib_query *query = job->query;
    size_t count = 0;
    int status = codes_get_size(job->handle, "values", &count);
    if (status == 0 && count != query->count)
        return fail(query, "the message has another number of points than the chunk");
    if (query->part != NCREF_GRIB_VALUES &&
        !(have_rows_of(job->handle, count) && is_sound_if_gaussian(job->handle)))
        return fail(query, "the message is damaged: its grid makes no sense");
    if (status == 0)
        status = codes_set_double(job->handle, "missingValue", MISSING);
    job->is_unpacking = true;
    if (status == 0)
        status = codes_get_double_array(job->handle, keys[query->part], query->values, &count);
    if (status != 0)
        return fail(query, codes_get_error_message(status));
    if (count != query->count)
        return fail(query, "the message has fewer values than points");
    for (double *value = query->values, *end = value + count; value < end; value++)
        *value = *value == MISSING ? NAN : *value;
    return true;
}

static bool run(struct job *job)
{
    struct ncref_grib_query *query = job->query;
    if (has_given_up)
        return fail(query, "a damaged message has stopped ecCodes in this process");
    /* While ecCodes parses, the jump may leave one of its own locks held. So nothing calls it
     * again. It holds none while it unpacks. */
    if (setjmp(job->escape)) {
        if (!job->is_unpacking) {
            has_given_up = true;
            job->handle = NULL;
        }
        return false;
    }
    job->handle = codes_handle_new_from_message(NULL, query->message, query->size);
    if (!job->handle)
        return fail(query, "the message is damaged");
    read_keys(job->handle, query);
    if (DECODES_IN_PARALLEL) {
        job->holds_lock = false;
        drop_lock();
    }
    query->failure[0] = '\0'; /* of keys that the message need not have */
    return !query->values || read_part(job);
}

bool ncref_grib_read(struct ncref_grib_query *query)
{
    struct job job = {.query = query, .holds_lock = true};
    query->failure[0] = '\0';
    if (!has_key || pthread_setspecific(running_key, &job) != 0)
        return fail(query, "out of memory");
    take_lock();
    bool is_read = run(&job);
    pthread_setspecific(running_key, NULL);
    if (job.handle)
        codes_handle_delete(job.handle);
    if (job.holds_lock)
        drop_lock();
    return is_read;
}

void ncref_grib_describe(char *text, size_t size)
{
    snprintf(text, size, "%ld %s", codes_get_api_version(), codes_definition_path(NULL));
}

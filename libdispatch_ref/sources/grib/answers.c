#include "sources/grib/answers.h"

#include "base/checked.h"
#include "base/map.h"
#include "plugins/grib/library.h"

#include <pthread.h>
#include <stdlib.h>

#define MOST_BYTES (16 * NCREF_MIB)

/* It is held during a question, so the threads that scan an archive do not all ask the same. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;
static struct ncref_map answers; /* to struct ncref_buf */
static size_t kept_bytes;

/* Another thread may have been in the middle of a change. */
static void start_again_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    answers = (struct ncref_map){0};
    kept_bytes = 0;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_again_in_child);
}

static void free_answer(void *answer)
{
    if (answer)
        ncref_buf_reset(answer);
    free(answer);
}

static int answer_locked(const struct ncref_buf *question, ncref_grib_asker *ask,
                         const struct ncref_grib_field *field, void **answer,
                         struct ncref_error *err)
{
    if (kept_bytes > MOST_BYTES) {
        ncref_map_reset(&answers, free_answer);
        kept_bytes = 0;
    }
    struct ncref_buf *known = question->failed ? NULL
                                               : ncref_map_obtain(&answers, question->data,
                                                                  question->size, sizeof *known);
    if (!known)
        return NCREF_FAIL_MEMORY(err);
    if (known->size == 0) {
        int status = ask(field, known, err);
        status = status == NC_NOERR && known->failed ? NCREF_FAIL_MEMORY(err) : status;
        if (status != NC_NOERR)
            ncref_buf_reset(known);
        kept_bytes += question->size + known->capacity;
        NCREF_TRY(status);
    }
    if (!(*answer = malloc(known->size)))
        return NCREF_FAIL_MEMORY(err);
    memcpy(*answer, known->data, known->size);
    return NC_NOERR;
}

int ncref_grib_answer(const struct ncref_buf *question, ncref_grib_asker *ask,
                      const struct ncref_grib_field *field, void **answer, struct ncref_error *err)
{
    pthread_once(&fork_once, watch_forks);
    pthread_mutex_lock(&lock);
    int status = answer_locked(question, ask, field, answer, err);
    pthread_mutex_unlock(&lock);
    return status;
}

int ncref_grib_ask_header(const struct ncref_grib_field *field, const struct ncref_grib_key *keys,
                          size_t count, void *values, struct ncref_error *err)
{
    struct ncref_block message = {0};
    int status = ncref_grib_header_message(field, &message, err);
    struct ncref_grib_query query = {.message = message.data,
                                     .size = message.size,
                                     .keys = keys,
                                     .key_count = count,
                                     .answers = values};
    if (status == NC_NOERR)
        status = ncref_grib_ask(&query, err);
    ncref_block_reset(&message);
    return status;
}

int ncref_grib_fail_template(const struct ncref_grib_field *field, int section,
                             struct ncref_error *err)
{
    const uint8_t *number = field->sections[section].bytes + (section == NCREF_GRIB_GRID ? 12 : 7);
    return NCREF_FAIL(err, NCREF_EUNKNOWN,
                      "this ecCodes does not know its template %d.%d; build ncref with a newer "
                      "one, or set ECCODES_EXTRA_DEFINITION_PATH to its centre's definitions",
                      section, (int)ncref_load_be(number, 2));
}

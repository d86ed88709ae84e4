/* Drives io/ for the tests of spans, listing and writing. Results go to stdout, and a failure is
 * one line on stderr with status 1.
 *
 *   run_io range LOCATION OFFSET LENGTH      run_io whole|suffix|start LOCATION LENGTH
 *   run_io children|descendants FOLDER       run_io delete FOLDER KEY...
 *   run_io put FOLDER FILE KEY...            run_io stream|abandon LOCATION FILE
 *   run_io burst LOCATION COUNT              reads COUNT ranges of 16 bytes at once
 *   run_io overtake LOCATION COUNT           reads the first two of them past the others
 *   run_io fork LOCATION FILE                starts a read; once FILE exists, a child reads too
 */
#include "base/checked.h"
#include "io/countdown.h"
#include "io/io.h"
#include "io/list.h"
#include "io/location.h"
#include "io/write.h"
#include "nc_test/unit/check.h"
#include "settings/capture.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#define BURST_RANGE_BYTES 16
#define APPEND_BYTES 1000003

static const struct ncref_settings *settings;

static uint64_t number(const char *text)
{
    return strtoull(text, NULL, 10);
}

static int read_span(struct ncref_request request, struct ncref_error *err)
{
    request.flags = NCREF_MAY_BE_ABSENT;
    NCREF_TRY(ncref_io_run(settings, &request, 1, err));
    if (request.outcome == NCREF_GOT_ABSENT)
        printf("absent");
    else
        fwrite(request.body.data, 1, request.body.size, stdout);
    ncref_block_reset(&request.body);
    return NC_NOERR;
}

static struct ncref_request *new_burst(const char *location, size_t count)
{
    static struct ncref_pin pin;
    struct ncref_request *requests = calloc(count, sizeof *requests);
    REQUIRE(requests);
    for (size_t i = 0; i < count; i++)
        requests[i] = (struct ncref_request){.location = location,
                                             .offset = i * BURST_RANGE_BYTES,
                                             .length = BURST_RANGE_BYTES,
                                             .pin = &pin};
    return requests;
}

static void count_request_down(struct ncref_request *request)
{
    ncref_count_down(request->context);
}

/* All go in as read-ahead, the last first. One is then promoted, and the rest are cancelled. */
static int overtake(const char *location, size_t count, struct ncref_error *err)
{
    struct ncref_request *requests = new_burst(location, count);
    atomic_size_t promoted = 1;
    atomic_size_t others = count - 2;
    for (size_t i = count - 1; i > 0; i--) {
        requests[i].priority = NCREF_AHEAD;
        requests[i].done = count_request_down;
        requests[i].context = i == 1 ? &promoted : &others;
        ncref_io_submit(settings, &requests[i]);
    }
    int status = ncref_io_run(settings, requests, 1, err);
    ncref_io_promote(&requests[1]);
    ncref_countdown_wait(&promoted);
    for (size_t i = 0; i < count; i++)
        ncref_io_cancel(&requests[i]);
    ncref_countdown_wait(&others);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(requests[i].outcome == (i < 2 ? NCREF_GOT_BYTES : NCREF_GOT_CANCELLED));
        ncref_block_reset(&requests[i].body);
    }
    free(requests);
    return status;
}

static int read_burst(const char *location, size_t count, struct ncref_error *err)
{
    struct ncref_request *requests = new_burst(location, count);
    int status = ncref_io_run(settings, requests, count, err);
    for (size_t i = 0; i < count; i++) {
        if (status == NC_NOERR)
            fwrite(requests[i].body.data, 1, requests[i].body.size, stdout);
        ncref_block_reset(&requests[i].body);
    }
    free(requests);
    return status;
}

static int read_in_child(const char *location, const char *sign, struct ncref_error *err)
{
    struct ncref_request *request = new_burst(location, 1);
    atomic_size_t remaining = 1;
    request->done = count_request_down;
    request->context = &remaining;
    ncref_io_submit(settings, request);
    while (access(sign, F_OK) != 0)
        usleep(1000);
    pid_t child = fork();
    if (child == 0) {
        int status = read_burst(location, 1, err);
        _exit(fflush(stdout) == 0 && status == NC_NOERR ? 0 : 1);
    }
    int status = 1;
    REQUIRE(waitpid(child, &status, 0) == child);
    ncref_io_cancel(request);
    ncref_countdown_wait(&remaining);
    REQUIRE(request->outcome == NCREF_GOT_CANCELLED);
    free(request);
    return status == 0 ? NC_NOERR : NCREF_FAIL(err, NC_EIO, "the child failed");
}

static int print_entry(void *context, const struct ncref_folder_entry *entry,
                       struct ncref_error *err)
{
    (void)context;
    (void)err;
    printf("%s%s\t%" PRIu64 "\n", entry->name, entry->is_folder ? "/" : "", entry->size);
    return NC_NOERR;
}

static struct ncref_block load(const char *path, struct ncref_error *err)
{
    struct ncref_request request = {.location = path, .span = NCREF_SPAN_WHOLE, .length = SIZE_MAX};
    REQUIRE(ncref_io_run(settings, &request, 1, err) == NC_NOERR);
    return request.body;
}

static size_t count_of(char **arguments)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    return count;
}

static void count_down(struct ncref_put *put)
{
    ncref_count_down(put->context);
}

static int put_all(const char *folder, const char *path, char **keys, struct ncref_error *err)
{
    struct ncref_block bytes = load(path, err);
    size_t count = count_of(keys);
    atomic_size_t remaining = count;
    struct ncref_put *puts = calloc(count + 1, sizeof *puts);
    REQUIRE(puts);
    for (size_t i = 0; i < count; i++) {
        char *location;
        REQUIRE(ncref_location_join(folder, keys[i], &location, err) == NC_NOERR);
        puts[i] = (struct ncref_put){.location = location,
                                     .bytes = bytes.data,
                                     .size = bytes.size,
                                     .done = count_down,
                                     .context = &remaining};
        ncref_put_submit(settings, &puts[i]);
    }
    ncref_countdown_wait(&remaining);
    err->code = NC_NOERR;
    for (size_t i = 0; i < count; i++) {
        if (puts[i].error.code != NC_NOERR)
            *err = puts[i].error;
        free((char *)puts[i].location);
    }
    free(puts);
    ncref_block_reset(&bytes);
    return err->code;
}

static int stream(const char *location, const char *path, bool commits, struct ncref_error *err)
{
    struct ncref_writer *writer;
    NCREF_TRY(ncref_writer_open(settings, location, NULL, &writer, err));
    struct ncref_block bytes = load(path, err);
    int status = NC_NOERR;
    for (size_t done = 0; done < bytes.size && status == NC_NOERR; done += APPEND_BYTES)
        status = ncref_writer_append(writer, bytes.data + done,
                                     ncref_min(bytes.size - done, APPEND_BYTES), err);
    ncref_block_reset(&bytes);
    if (status == NC_NOERR && commits)
        return ncref_writer_commit(writer, err);
    ncref_writer_abort(writer);
    return status;
}

static int run(const char *verb, const char *location, char **arguments, struct ncref_error *err)
{
    static const char *const spans[] = {[NCREF_SPAN_RANGE] = "range",
                                        [NCREF_SPAN_WHOLE] = "whole",
                                        [NCREF_SPAN_SUFFIX] = "suffix",
                                        [NCREF_SPAN_START] = "start"};
    for (size_t span = 0; span < NCREF_COUNT_OF(spans); span++) {
        bool is_range = span == NCREF_SPAN_RANGE;
        if (strcmp(verb, spans[span]) == 0)
            return read_span((struct ncref_request){.location = location,
                                                    .span = (enum ncref_span)span,
                                                    .offset = is_range ? number(arguments[0]) : 0,
                                                    .length = number(arguments[is_range])},
                             err);
    }
    if (strcmp(verb, "overtake") == 0)
        return overtake(location, number(arguments[0]), err);
    if (strcmp(verb, "fork") == 0)
        return read_in_child(location, arguments[0], err);
    if (strcmp(verb, "burst") == 0)
        return read_burst(location, number(arguments[0]), err);
    if (strcmp(verb, "children") == 0 || strcmp(verb, "descendants") == 0)
        return ncref_io_list(settings, location, "",
                             verb[0] == 'c' ? NCREF_CHILDREN : NCREF_DESCENDANTS, print_entry, NULL,
                             err);
    if (strcmp(verb, "put") == 0)
        return put_all(location, arguments[0], arguments + 1, err);
    if (strcmp(verb, "stream") == 0 || strcmp(verb, "abandon") == 0)
        return stream(location, arguments[0], verb[0] == 's', err);
    if (strcmp(verb, "delete") == 0)
        return ncref_io_delete(settings, location, (const char *const *)arguments,
                               count_of(arguments), err);
    return NCREF_FAIL(err, NC_EINVAL, "unknown verb %s", verb);
}

int main(int argc, char **argv)
{
    struct ncref_error err = {.text = "usage: run_io VERB LOCATION ARGUMENT..."};
    char *location = NULL;
    bool is_done = argc >= 3 && ncref_settings_capture(&settings, &err) == NC_NOERR &&
                   ncref_location_from_user(argv[2], &location, &err) == NC_NOERR &&
                   run(argv[1], location, argv + 3, &err) == NC_NOERR;
    if (!is_done)
        fprintf(stderr, "%s\n", err.text);
    free(location);
    return is_done ? 0 : 1;
}

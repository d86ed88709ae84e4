/* rough_host SCENARIO SET: uses a set as an unruly program would. The set's variable "v" holds the
 * ints 0, 1, 2... in ROWS rows. Writes its process id to the file "pid", and exits with 0 if
 * every value was right. */
#include "nc_test/unit/check.h"

#include <fenv.h>
#include <netcdf.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROWS = 48, COLUMNS = 500, THREADS = 4 };

static const char *set;
static int shared_ncid;

static int open_set(void)
{
    int ncid;
    REQUIRE(nc_open(set, NC_NOWRITE, &ncid) == NC_NOERR);
    return ncid;
}

static void read_rows(int ncid, size_t first, size_t end)
{
    int varid;
    REQUIRE(nc_inq_varid(ncid, "v", &varid) == NC_NOERR);
    for (size_t row = first; row < end; row++) {
        int values[COLUMNS];
        int expected[COLUMNS];
        for (int i = 0; i < COLUMNS; i++)
            expected[i] = (int)row * COLUMNS + i;
        if (CHECK_INT(
                nc_get_vara_int(ncid, varid, (size_t[]){row, 0}, (size_t[]){1, COLUMNS}, values),
                NC_NOERR))
            CHECK_BYTES(values, expected, sizeof values);
    }
}

static void *open_read_and_close(void *unused)
{
    for (size_t round = 0; round < 8; round++) {
        int ncid = open_set();
        read_rows(ncid, round, round + 4);
        CHECK_INT(nc_close(ncid), NC_NOERR);
    }
    return unused;
}

static void *read_shared(void *unused)
{
    read_rows(shared_ncid, 0, ROWS);
    return unused;
}

static void start_threads(pthread_t *threads, void *(*work)(void *))
{
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work, NULL) == 0);
}

static void join_threads(const pthread_t *threads)
{
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void threads_open(void)
{
    pthread_t threads[THREADS];
    start_threads(threads, open_read_and_close);
    join_threads(threads);
}

static void threads_share(void)
{
    pthread_t threads[THREADS];
    shared_ncid = open_set();
    start_threads(threads, read_shared);
    join_threads(threads);
    CHECK_INT(nc_close(shared_ncid), NC_NOERR);
}

/* The child reads through the inherited ncid and through one of its own. */
static void read_in_child(int ncid)
{
    pid_t child = fork();
    if (child == 0) {
        read_rows(ncid, 0, ROWS);
        CHECK_INT(nc_close(ncid), NC_NOERR);
        read_rows(open_set(), ROWS - 2, ROWS);
        _exit(check_summary());
    }
    int status = -1;
    CHECK_INT(waitpid(child, &status, 0), child);
    CHECK_INT(status, 0);
}

static void fork_after_open(void)
{
    int ncid = open_set();
    read_in_child(ncid);
    read_rows(ncid, 0, 6); /* read-ahead is now in flight */
    read_in_child(ncid);
    read_rows(ncid, 6, ROWS);
    CHECK_INT(nc_close(ncid), NC_NOERR);
}

static void fork_among_threads(void)
{
    pthread_t threads[THREADS];
    shared_ncid = open_set();
    start_threads(threads, read_shared);
    for (int i = 0; i < 3; i++)
        read_in_child(shared_ncid);
    join_threads(threads);
    CHECK_INT(nc_close(shared_ncid), NC_NOERR);
}

/* The server answers only for the first half of the rows, so read-ahead is left waiting. */
static void exit_in_flight(void)
{
    shared_ncid = open_set();
    read_rows(shared_ncid, 0, ROWS / 2);
}

static void close_in_flight(void)
{
    exit_in_flight();
    CHECK_INT(nc_close(shared_ncid), NC_NOERR);
}

static void close_shared(void)
{
    read_rows(shared_ncid, ROWS - 2, ROWS);
    CHECK_INT(nc_close(shared_ncid), NC_NOERR);
    if (check_summary() != EXIT_SUCCESS)
        _exit(EXIT_FAILURE);
}

/* Registered before the driver is loaded, so it runs after any handler of the driver's libraries.
 */
static void read_at_exit(void)
{
    REQUIRE(atexit(close_shared) == 0);
    shared_ncid = open_set();
    read_rows(shared_ncid, 0, 1);
}

static pthread_t main_thread;
static atomic_int handled_here;
static atomic_int handled_elsewhere;

static void note_signal(int number)
{
    (void)number;
    if (pthread_equal(pthread_self(), main_thread))
        handled_here++;
    else
        handled_elsewhere++;
}

/* The server signals the program before each reply. Without SA_RESTART, that interrupts waits. */
static void own_handlers(void)
{
    main_thread = pthread_self();
    struct sigaction action = {.sa_handler = note_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGPIPE, &action, NULL);
    int ncid = open_set();
    read_rows(ncid, 0, ROWS);
    CHECK_INT(nc_close(ncid), NC_NOERR);
    CHECK(handled_here > 0);
    CHECK_INT(handled_elsewhere, 0);
    sigaction(SIGPIPE, NULL, &action);
    CHECK(action.sa_handler == note_signal);
}

/* As gfortran's -ffpe-trap does. Few processors besides x86 can trap. */
static void float_traps(void)
{
    (void)feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW);
    int traps = fegetexcept();
    int ncid = open_set();
    read_rows(ncid, 0, ROWS);
    CHECK_INT(nc_close(ncid), NC_NOERR);
    CHECK_INT(fegetexcept(), traps);
}

/* The server has no connection for the child until the parent gives its own up. */
static void fork_while_idle(void)
{
    int ncid = open_set();
    read_rows(ncid, 0, 1);
    pid_t child = fork();
    read_rows(ncid, 0, 1);
    if (child == 0)
        _exit(check_summary());
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    CHECK_INT(status, 0);
    read_rows(ncid, ROWS - 1, ROWS);
}

static void read_all(void)
{
    signal(SIGINT, SIG_DFL); /* a background job inherits it ignored */
    read_rows(open_set(), 0, ROWS);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"threads_open", threads_open},
        {"threads_share", threads_share},
        {"fork_after_open", fork_after_open},
        {"fork_among_threads", fork_among_threads},
        {"exit_in_flight", exit_in_flight},
        {"close_in_flight", close_in_flight},
        {"read_at_exit", read_at_exit},
        {"own_handlers", own_handlers},
        {"float_traps", float_traps},
        {"fork_while_idle", fork_while_idle},
        {"read_all", read_all},
    };
    REQUIRE(argc == 3);
    FILE *pid_file = fopen("pid", "w");
    REQUIRE(pid_file && fprintf(pid_file, "%d", getpid()) > 0 && fclose(pid_file) == 0);
    set = argv[2];
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            scenarios[i].run();
    return check_summary();
}

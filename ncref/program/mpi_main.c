/* bin/ncref-mpi: the command's verbs that can divide their work, over MPI. */
#include "base/checked.h"
#include "program/command.h"
#include "ranks/ranks.h"
#include "settings/share.h"

#include <inttypes.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_MESSAGE_BYTES NCREF_GIB /* MPI counts with an int */

enum { FIRST_SLEEP_US = 20, LONGEST_SLEEP_US = 10000 };

static bool is_started;

static int start(size_t *rank, size_t *count, struct ncref_error *err)
{
    int provided = 0;
    int own = 0;
    int size = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    *rank = (size_t)own;
    *count = (size_t)size;
    is_started = true;
    if (provided < MPI_THREAD_FUNNELED)
        return NCREF_FAIL(err, NC_EINVAL, "this MPI library allows no threads, which ncref needs");
    /* Under a launcher that it does not know, MPI gives each process a world of its own. */
    if (size == 1 && ncref_job_ranks() > 1)
        return NCREF_FAIL(err, NC_EINVAL,
                          "%" PRIu64
                          " processes were started, but MPI does not connect them, so each "
                          "would do all the work; use the mpiexec of ncref-mpi's own MPI, or srun "
                          "with --mpi=pmix or --mpi=pmi2",
                          ncref_job_ranks());
    return NC_NOERR;
}

/* MPI's own waiting spins, on cores that the ranks still at work could use. */
static void sleep_until_complete(MPI_Request request)
{
    for (uint64_t sleep_us = FIRST_SLEEP_US;;
         sleep_us = ncref_min(2 * sleep_us, LONGEST_SLEEP_US)) {
        int is_complete = 0;
        MPI_Request_get_status(request, &is_complete, MPI_STATUS_IGNORE);
        if (is_complete)
            return;
        usleep((useconds_t)sleep_us);
    }
}

static uint64_t reduce(uint64_t value, enum ncref_reduction reduction)
{
    const MPI_Op operations[] = {MPI_MIN, MPI_MAX, MPI_SUM};
    uint64_t result = 0;
    MPI_Request request;
    MPI_Iallreduce(&value, &result, 1, MPI_UINT64_T, operations[reduction], MPI_COMM_WORLD,
                   &request);
    sleep_until_complete(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return result;
}

static int piece_size(size_t size, size_t done)
{
    return (int)ncref_min(size - done, MOST_MESSAGE_BYTES);
}

static void broadcast(void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += MOST_MESSAGE_BYTES)
        MPI_Bcast((char *)bytes + done, piece_size(size, done), MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void unite(void *bits, size_t size)
{
    for (size_t done = 0; done < size; done += MOST_MESSAGE_BYTES)
        MPI_Allreduce(MPI_IN_PLACE, (char *)bits + done, piece_size(size, done), MPI_BYTE, MPI_BOR,
                      MPI_COMM_WORLD);
}

static void transfer(void *bytes, size_t size, size_t from, size_t to)
{
    for (size_t done = 0; done < size; done += MOST_MESSAGE_BYTES) {
        char *piece = (char *)bytes + done;
        int count = piece_size(size, done);
        MPI_Request request;
        if (ncref_rank() == from)
            MPI_Isend(piece, count, MPI_BYTE, (int)to, 0, MPI_COMM_WORLD, &request);
        else
            MPI_Irecv(piece, count, MPI_BYTE, (int)from, 0, MPI_COMM_WORLD, &request);
        sleep_until_complete(request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static bool divides_its_work(const char *word)
{
    return strcmp(word, "copy") == 0 || strcmp(word, "scan") == 0 || strcmp(word, "verify") == 0;
}

int main(int argc, char **argv)
{
    static const struct ncref_transport mpi = {.start = start,
                                               .broadcast = broadcast,
                                               .unite = unite,
                                               .reduce = reduce,
                                               .transfer = transfer};
    if (argc > 1 && argv[1][0] != '-' && !divides_its_work(argv[1])) {
        struct ncref_error err;
        int status = NCREF_FAIL(&err, NCREF_EUSAGE, "ncref-mpi runs copy, scan and verify only");
        return ncref_exit_status(NULL, status, &err);
    }
    ncref_ranks_use(&mpi);
    int exit_status = ncref_command_main(argc, argv);
    if (!is_started)
        return exit_status;
    if (exit_status != EXIT_SUCCESS && !ncref_ranks_fail_together() && ncref_rank_count() > 1)
        MPI_Abort(MPI_COMM_WORLD, exit_status);
    /* A launcher reports whichever rank ends first, so all take the highest status. */
    exit_status = (int)reduce((uint64_t)exit_status, NCREF_REDUCE_MAX);
    MPI_Finalize();
    return exit_status;
}

/* own_year open|open_par SET: each rank sums its own year of `tas`, a day at a time. */
#include <mpi.h>
#include <netcdf.h>
#include <netcdf_par.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { YEAR_DAYS = 365, ROWS = 3, COLUMNS = 4 };

#define MUST(call) ((call) == NC_NOERR ? 0 : (puts(#call " failed"), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char **argv)
{
    int rank = 0, ncid = 0, varid = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int is_parallel = strcmp(argv[1], "open_par") == 0;
    MUST(is_parallel ? nc_open_par(argv[2], NC_NOWRITE, MPI_COMM_WORLD, MPI_INFO_NULL, &ncid)
                     : nc_open(argv[2], NC_NOWRITE, &ncid));
    MUST(nc_inq_varid(ncid, "tas", &varid));
    if (is_parallel)
        MUST(nc_var_par_access(ncid, varid, NC_COLLECTIVE));
    double sum = 0;
    for (size_t day = 0; day < YEAR_DAYS; day++) {
        double values[ROWS * COLUMNS];
        const size_t start[] = {(size_t)rank * YEAR_DAYS + day, 0, 0};
        MUST(nc_get_vara_double(ncid, varid, start, (size_t[]){1, ROWS, COLUMNS}, values));
        for (int i = 0; i < ROWS * COLUMNS; i++)
            sum += values[i];
    }
    MUST(nc_close(ncid));
    printf("%d %.4f\n", rank, sum);
    MPI_Finalize();
    return EXIT_SUCCESS;
}

/* Prints the lowest and highest value of each winter, December to February, of a daily
 * (time, y, x) variable whose years have 365 days and start on 1 January.
 *
 * It is an ordinary MPI and netCDF program. With yearly files joined into one set, a winter is a
 * plain range of days, and each rank touches only the two files of each of its winters:
 *     mpicc winter_extremes.c -o winter_extremes -lnetcdf -lm
 *     ncref scan tas_*.nc -o tas.json
 *     mpiexec -n 55 ncref run ./winter_extremes tas.json tas */
#include <math.h>
#include <mpi.h>
#include <netcdf.h>
#include <stdio.h>
#include <stdlib.h>

enum { YEAR_DAYS = 365, DECEMBER_DAYS = 31, JANUARY_AND_FEBRUARY_DAYS = 59 };

struct field {
    int ncid, varid;
    size_t shape[3];
    double missing;
};

static void check(int status)
{
    if (status != NC_NOERR) {
        fprintf(stderr, "winter_extremes: %s\n", nc_strerror(status));
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
}

static struct field open_field(const char *path, const char *name)
{
    struct field field = {.missing = NC_FILL_DOUBLE};
    int rank, dimids[3];
    check(nc_open(path, NC_NOWRITE, &field.ncid));
    check(nc_inq_varid(field.ncid, name, &field.varid));
    check(nc_inq_varndims(field.ncid, field.varid, &rank));
    check(rank == 3 ? nc_inq_vardimid(field.ncid, field.varid, dimids) : NC_EINVAL);
    for (int i = 0; i < 3; i++)
        check(nc_inq_dimlen(field.ncid, dimids[i], &field.shape[i]));
    int status = nc_get_att_double(field.ncid, field.varid, "_FillValue", &field.missing);
    check(status == NC_ENOTATT ? NC_NOERR : status);
    return field;
}

/* The first winter has no December. */
static void find_extremes(const struct field *field, size_t year, double *lowest, double *highest)
{
    size_t first = year > 0 ? year * YEAR_DAYS - DECEMBER_DAYS : 0;
    size_t start[] = {first, 0, 0};
    size_t count[] = {year * YEAR_DAYS + JANUARY_AND_FEBRUARY_DAYS - first, field->shape[1],
                      field->shape[2]};
    size_t total = count[0] * count[1] * count[2];
    double *values = calloc(total, sizeof *values);
    check(values ? nc_get_vara_double(field->ncid, field->varid, start, count, values) : NC_ENOMEM);
    for (size_t i = 0; i < total; i++) {
        if (values[i] != field->missing) {
            *lowest = fmin(*lowest, values[i]);
            *highest = fmax(*highest, values[i]);
        }
    }
    free(values);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc != 3) {
        fprintf(stderr, "usage: winter_extremes FILE VARIABLE\n");
        MPI_Finalize();
        return 2;
    }
    struct field field = open_field(argv[1], argv[2]);
    int years = (int)(field.shape[0] / YEAR_DAYS);
    double *lowest = calloc(2 * (size_t)years + 1, sizeof *lowest);
    check(lowest ? NC_NOERR : NC_ENOMEM);
    double *highest = lowest + years;
    for (int year = 0; year < years; year++) {
        lowest[year] = INFINITY;
        highest[year] = -INFINITY;
    }
    for (int year = years * rank / ranks; year < years * (rank + 1) / ranks; year++)
        find_extremes(&field, (size_t)year, &lowest[year], &highest[year]);
    check(nc_close(field.ncid));

    MPI_Allreduce(MPI_IN_PLACE, lowest, years, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, highest, years, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    for (int year = 0; rank == 0 && year < years; year++)
        printf("winter %d: %.4f to %.4f\n", year, lowest[year], highest[year]);
    free(lowest);
    MPI_Finalize();
    return EXIT_SUCCESS;
}

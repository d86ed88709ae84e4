/* Prints the mean of a (time, y, x) variable at each time step.
 *
 * It is an ordinary netCDF program and knows nothing of ncref:
 *     cc step_means.c -o step_means -lnetcdf
 *     ncref run ./step_means weather.json temperature */
#include <netcdf.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status)
{
    if (status != NC_NOERR) {
        fprintf(stderr, "step_means: %s\n", nc_strerror(status));
        exit(EXIT_FAILURE);
    }
}

static void find_shape(int ncid, int varid, size_t shape[3])
{
    int rank, dimids[3];
    check(nc_inq_varndims(ncid, varid, &rank));
    check(rank == 3 ? nc_inq_vardimid(ncid, varid, dimids) : NC_EINVAL);
    for (int i = 0; i < 3; i++)
        check(nc_inq_dimlen(ncid, dimids[i], &shape[i]));
}

static double mean(const double *values, size_t count, double missing)
{
    double sum = 0, present = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i] != missing) {
            sum += values[i];
            present++;
        }
    }
    return sum / present;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: step_means FILE VARIABLE\n");
        return 2;
    }
    int ncid, varid;
    size_t shape[3];
    check(nc_open(argv[1], NC_NOWRITE, &ncid));
    check(nc_inq_varid(ncid, argv[2], &varid));
    find_shape(ncid, varid, shape);

    double missing = NC_FILL_DOUBLE;
    int status = nc_get_att_double(ncid, varid, "_FillValue", &missing);
    check(status == NC_ENOTATT ? NC_NOERR : status);

    size_t points = shape[1] * shape[2];
    double *field = calloc(points, sizeof *field);
    check(field ? NC_NOERR : NC_ENOMEM);
    for (size_t step = 0; step < shape[0]; step++) {
        size_t start[] = {step, 0, 0};
        size_t count[] = {1, shape[1], shape[2]};
        check(nc_get_vara_double(ncid, varid, start, count, field));
        printf("step %zu: mean %.2f\n", step, mean(field, points, missing));
    }
    free(field);
    check(nc_close(ncid));
    return EXIT_SUCCESS;
}

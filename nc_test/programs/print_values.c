/* print_values FILE VARIABLE...: prints numeric variables of the root group, one value a line,
 * reading one index of the first dimension a call. print_values_fortran prints the same values. */
#include <netcdf.h>
#include <stdio.h>
#include <stdlib.h>

#include "nc_test/programs/must.h"

static void print_variable(int ncid, const char *name)
{
    int varid, rank, dimids[NC_MAX_VAR_DIMS];
    MUST(nc_inq_varid(ncid, name, &varid));
    MUST(nc_inq_var(ncid, varid, NULL, NULL, &rank, dimids, NULL));

    size_t start[NC_MAX_VAR_DIMS] = {0};
    size_t count[NC_MAX_VAR_DIMS] = {1};
    size_t records = 1, record_size = 1;
    for (int dim = 0; dim < rank; dim++) {
        MUST(nc_inq_dimlen(ncid, dimids[dim], dim == 0 ? &records : &count[dim]));
        record_size *= count[dim];
    }

    double *values = must_allocate(record_size, sizeof *values);
    for (; start[0] < records; start[0]++) {
        MUST(nc_get_vara_double(ncid, varid, start, count, values));
        for (size_t i = 0; i < record_size; i++)
            printf("%.17g\n", values[i]);
    }
    free(values);
}

int main(int argc, char **argv)
{
    int ncid;
    MUST(argc < 3 ? NC_EINVAL : nc_open(argv[1], NC_NOWRITE, &ncid));
    for (int i = 2; i < argc; i++)
        print_variable(ncid, argv[i]);
    MUST(nc_close(ncid));
    return EXIT_SUCCESS;
}

/* For client programs: calls whose failure ends the program with a message. */
#ifndef NCREF_TEST_MUST_H
#define NCREF_TEST_MUST_H

#include <netcdf.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) must_succeed((call), #call)

static inline void must_succeed(int status, const char *call)
{
    if (status != NC_NOERR) {
        fprintf(stderr, "%s: %s\n", call, nc_strerror(status));
        exit(EXIT_FAILURE);
    }
}

/* Zeroed, and not null even for no items. */
static inline void *must_allocate(size_t count, size_t item_size)
{
    void *memory = calloc(count ? count : 1, item_size);
    must_succeed(memory ? NC_NOERR : NC_ENOMEM, "calloc");
    return memory;
}

#endif

/* Conversion between types, against netCDF-C reading the same numbers from a netCDF-4 file. */
#include "check.h"

#include "model/types.h"

#include <float.h>
#include <math.h>

static const long double edges[] = {0,           0.75L,       1,       127,         128,
                                    255,         256,         32767,   32768,       65535,
                                    65536,       0x1p31L - 1, 0x1p31L, 0x1p32L - 1, 0x1p32L,
                                    0x1p53L + 1, 0x1p63L - 1, 0x1p63L, 0x1p64L - 1, 0x1p64L,
                                    1e30L,       FLT_MAX,     1e39L,   INFINITY,    NAN};
enum { EDGES = sizeof edges / sizeof *edges, COUNT = 4 * EDGES };

/* Each edge, its negative, and their neighbours, as far as `type` reaches. */
static void make_values(nc_type type, char *values)
{
    size_t size = ncref_type_size(type);
    for (size_t i = 0; i < COUNT; i++) {
        long double value = (i % 2 ? -1 : 1) * (edges[i / 4] + (i % 4 / 2 ? 1 : 0));
        float narrow = (float)value;
        double wide = (double)value;
        uint64_t whole = fabsl(value) < 0x1p64L ? (uint64_t)fabsl(value) : 7;
        whole = value < 0 ? -whole : whole;
        const void *from = type == NC_FLOAT    ? (void *)&narrow
                           : type == NC_DOUBLE ? (void *)&wide
                                               : &whole;
        memcpy(values + i * size, from, size);
    }
}

static int host_read(int ncid, int varid, size_t at, nc_type type, void *value)
{
    switch (type) {
    case NC_BYTE:
        return nc_get_var1_schar(ncid, varid, &at, value);
    case NC_UBYTE:
        return nc_get_var1_uchar(ncid, varid, &at, value);
    case NC_SHORT:
        return nc_get_var1_short(ncid, varid, &at, value);
    case NC_USHORT:
        return nc_get_var1_ushort(ncid, varid, &at, value);
    case NC_INT:
        return nc_get_var1_int(ncid, varid, &at, value);
    case NC_UINT:
        return nc_get_var1_uint(ncid, varid, &at, value);
    case NC_INT64:
        return nc_get_var1_longlong(ncid, varid, &at, value);
    case NC_UINT64:
        return nc_get_var1_ulonglong(ncid, varid, &at, value);
    case NC_FLOAT:
        return nc_get_var1_float(ncid, varid, &at, value);
    default:
        return nc_get_var1_double(ncid, varid, &at, value);
    }
}

/* What a real number becomes in an integer that it does not fit is up to the host's compiler. */
static bool is_specified(int ncid, int varid, size_t at, nc_type to, int status)
{
    nc_type from;
    double value;
    REQUIRE(nc_inq_vartype(ncid, varid, &from) == NC_NOERR);
    REQUIRE(host_read(ncid, varid, at, NC_DOUBLE, &value) == NC_NOERR);
    if ((from != NC_FLOAT && from != NC_DOUBLE) || to == NC_FLOAT || to == NC_DOUBLE)
        return true;
#ifdef __x86_64__
    (void)status;
    return to != NC_UINT64 || value < 0x1p64;
#else
    return status == NC_NOERR && fabs(value) < 0x1p32;
#endif
}

static void check_pair(int ncid, int varid, nc_type to, nc_type from, const char *values)
{
    ncref_converter *convert = ncref_converter_for(to, from);
    size_t size = ncref_type_size(to);
    char singly[COUNT * 8];
    int worst = NC_NOERR;
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t expected = 0;
        int wanted = host_read(ncid, varid, i, to, &expected);
        int status = convert(singly + i * size, 1, values + i * ncref_type_size(from), 1, 1);
        bool ok = CHECK_INT(status, wanted);
        if (is_specified(ncid, varid, i, to, wanted))
            ok &= CHECK_BYTES(singly + i * size, &expected, size);
        if (!ok)
            fprintf(stderr, "  value %zu, %s to %s\n", i, ncref_type_name(from),
                    ncref_type_name(to));
        worst = status != NC_NOERR ? status : worst;
    }

    char together[2 * COUNT * 8 + 1];
    char *unaligned = together + 1;
    CHECK_INT(convert(unaligned, 1, values, 1, COUNT), worst);
    CHECK_BYTES(unaligned, singly, COUNT * size);
    CHECK_INT(convert(unaligned, 2, values + (COUNT - 1) * ncref_type_size(from), -1, COUNT),
              worst);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_BYTES(unaligned + 2 * i * size, singly + (COUNT - 1 - i) * size, size);
}

static void check_numbers(void)
{
    int ncid;
    int dimid;
    REQUIRE(nc_create("tst_types.nc", NC_NETCDF4 | NC_DISKLESS, &ncid) == NC_NOERR);
    REQUIRE(nc_def_dim(ncid, "n", COUNT, &dimid) == NC_NOERR);
    for (nc_type from = NC_BYTE; from <= NC_UINT64; from++) {
        if (from == NC_CHAR)
            continue;
        _Alignas(8) char values[COUNT * 8];
        int varid;
        make_values(from, values);
        REQUIRE(nc_def_var(ncid, ncref_type_name(from), from, 1, &dimid, &varid) == NC_NOERR);
        REQUIRE(nc_put_var(ncid, varid, values) == NC_NOERR);
        uint64_t fill = 0;
        CHECK_INT(nc_inq_var_fill(ncid, varid, NULL, &fill), NC_NOERR);
        CHECK_BYTES(ncref_type_default_fill(from), &fill, ncref_type_size(from));
        for (nc_type to = NC_BYTE; to <= NC_UINT64; to++)
            if (to != NC_CHAR)
                check_pair(ncid, varid, to, from, values);
    }
    CHECK_INT(nc_abort(ncid), NC_NOERR);
}

static void check_strings(void)
{
    const char *text = "fill";
    char *copies[2];
    CHECK_INT(ncref_converter_for(NC_STRING, NC_STRING)(copies, 1, &text, 0, 2), NC_NOERR);
    CHECK(copies[0] != copies[1] && copies[0] != text);
    for (int i = 0; i < 2; i++) {
        CHECK_STR(copies[i], text);
        free(copies[i]);
    }
}

int main(void)
{
    check_numbers();
    check_strings();
    return check_summary();
}

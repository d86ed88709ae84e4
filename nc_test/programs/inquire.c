/* inquire FILE [change]: puts every inquiry to a file, with sound and bad arguments, and prints
 * each answer and status. Ids are printed as names, so two files that differ only in their order of
 * definition give the same lines. With "change" it also tries every change. */
#include <netcdf.h>
#include <netcdf_filter.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 64, NO_ID = 9999, UNTOUCHED = 77 };

static char subject[3 * NC_MAX_NAME];

struct name {
    char text[NC_MAX_NAME + 1];
};

__attribute__((format(printf, 3, 4))) static void say(const char *call, int status,
                                                      const char *format, ...)
{
    printf("%s | %s = %d ", subject, call, status);
    va_list arguments;
    va_start(arguments, format);
    if (status == NC_NOERR || status == NC_ERANGE)
        vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

/* The call is made before its outputs are read. */
#define ASK(call, ...)                                                                             \
    do {                                                                                           \
        int asked_status = (call);                                                                 \
        say(#call, asked_status, __VA_ARGS__);                                                     \
    } while (0)
#define TRY(call) ASK(call, "-")
#define CHANGE(call) printf("change %s = %d\n", #call, (call))

static struct name dim_name(int ncid, int dimid)
{
    struct name name = {"(none)"};
    nc_inq_dimname(ncid, dimid, name.text);
    return name;
}

static struct name group_path(int ncid)
{
    struct name name = {"(none)"};
    nc_inq_grpname_full(ncid, NULL, name.text);
    return name;
}

static void print_values(const char *call, int status, nc_type type, void *values, size_t count)
{
    char text[1024] = "";
    size_t size = 0;
    nc_inq_type(0, type, NULL, &size);
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    for (size_t i = 0; status == NC_NOERR && type == NC_STRING && i < count; i++) {
        fprintf(out, "'%s'", ((char **)values)[i]);
        free(((char **)values)[i]);
    }
    /* What a value out of range turns into depends on the compiler. */
    for (size_t i = 0; status == NC_NOERR && type != NC_STRING && i < count * size; i++)
        fprintf(out, "%02x", ((unsigned char *)values)[i]);
    fclose(out);
    say(call, status, "%s", text);
}

static void ask_attribute(int ncid, int varid, int number)
{
    char name[NC_MAX_NAME + 1] = "";
    nc_type type = NC_NAT;
    size_t length = 0;
    int found = -1;
    TRY(nc_inq_attname(ncid, varid, number, name));
    ASK(nc_inq_att(ncid, varid, name, &type, &length), "%s %d %zu", name, type, length);
    ASK(nc_inq_attid(ncid, varid, name, &found), "%s %d", name, found == number);
    TRY(nc_inq_att(ncid, varid, name, NULL, NULL));

    double values[MOST];
    float floats[MOST];
    signed char bytes[MOST];
    char text[MOST];
    char *strings[MOST];
    print_values(name, nc_get_att(ncid, varid, name, values), type, values, length);
    print_values(name, nc_get_att_double(ncid, varid, name, values), NC_DOUBLE, values, length);
    print_values(name, nc_get_att_float(ncid, varid, name, floats), NC_FLOAT, floats, length);
    print_values(name, nc_get_att_schar(ncid, varid, name, bytes), NC_BYTE, bytes, length);
    print_values(name, nc_get_att_text(ncid, varid, name, text), NC_CHAR, text, length);
    print_values(name, nc_get_att_string(ncid, varid, name, strings), NC_STRING, strings, length);
}

static void ask_attributes(int ncid, int varid)
{
    int count = 0;
    int number;
    char name[NC_MAX_NAME + 1];
    ASK(nc_inq_varnatts(ncid, varid, &count), "%d", count);
    for (int i = 0; i < count; i++)
        ask_attribute(ncid, varid, i);
    TRY(nc_inq_attname(ncid, varid, count, name));
    TRY(nc_inq_attname(ncid, varid, -1, name));
    TRY(nc_inq_att(ncid, varid, "absent", NULL, NULL));
    if (varid != NC_GLOBAL) /* where 4.9.2 claims to have every reserved name */
        TRY(nc_inq_att(ncid, varid, "_ARRAY_DIMENSIONS", NULL, NULL));
    TRY(nc_inq_att(ncid, varid, NULL, NULL, NULL));
    TRY(nc_inq_attid(ncid, varid, "absent", &number));
    TRY(nc_get_att(ncid, varid, "absent", name));
}

static void ask_filters(int ncid, int varid)
{
    int a = UNTOUCHED, b = UNTOUCHED, c = UNTOUCHED;
    size_t count = UNTOUCHED;
    unsigned numbers[MOST] = {0};
    ASK(nc_inq_var_deflate(ncid, varid, &a, &b, &c), "%d %d %d", a, b, c);
    ASK(nc_inq_var_fletcher32(ncid, varid, &a), "%d", a);
    ASK(nc_inq_var_szip(ncid, varid, &a, &b), "%d %d", a, b);
    ASK(nc_inq_var_quantize(ncid, varid, &a, &b), "%d %d", a, b);
    ASK(nc_inq_var_filter_info(ncid, varid, 1, &count, numbers), "%zu %u", count, numbers[0]);
    TRY(nc_inq_var_filter_info(ncid, varid, 2, NULL, NULL));
    TRY(nc_inq_var_filter_info(ncid, varid, 32015, &count, numbers));
    /* The HDF5 backend lists fletcher32 as well, which tools ask for separately. */
    if (nc_inq_var_fletcher32(ncid, varid, &a) != NC_NOERR || !a)
        ASK(nc_inq_var_filter_ids(ncid, varid, &count, numbers), "%zu %u %u", count, numbers[0],
            numbers[1]);
}

static void ask_storage(int ncid, int varid, nc_type type)
{
    int number = UNTOUCHED;
    size_t chunk[MOST] = {UNTOUCHED, UNTOUCHED, UNTOUCHED};
    ASK(nc_inq_var_chunking(ncid, varid, &number, chunk), "%d %zu %zu %zu", number, chunk[0],
        chunk[1], chunk[2]);
    ASK(nc_inq_var_endian(ncid, varid, &number), "%d", number);
    ASK(nc_inq_var_fill(ncid, varid, &number, NULL), "%d", number);
    double fill;
    print_values("fill", nc_inq_var_fill(ncid, varid, NULL, &fill), type, &fill, 1);

    size_t size = 0, slots = 0;
    float preemption = 0;
    /* Without chunks, the HDF5 backend shows HDF5's defaults in place of its own. */
    if (chunk[0] != UNTOUCHED)
        ASK(nc_get_var_chunk_cache(ncid, varid, NULL, &slots, &preemption), "%zu %g", slots,
            preemption);
    TRY(nc_set_var_chunk_cache(ncid, varid, 1000, 7, 1.5F));
    TRY(nc_set_var_chunk_cache(ncid, varid, 1000, 7, 0.5F));
    ASK(nc_get_var_chunk_cache(ncid, varid, &size, &slots, &preemption), "%zu %zu %g", size, slots,
        preemption);
}

static void ask_variable(int ncid, int varid)
{
    char name[NC_MAX_NAME + 1] = "(none)";
    nc_type type = NC_INT;
    int rank = 0, found = -1;
    int dimids[MOST];
    int status = nc_inq_var(ncid, varid, name, &type, &rank, dimids, NULL);
    snprintf(subject, sizeof subject, "%s %s", group_path(ncid).text, name);
    say("nc_inq_var", status, "%d %d", type, rank);
    for (int axis = 0; axis < rank; axis++)
        say("axis", NC_NOERR, "%d %s", axis, dim_name(ncid, dimids[axis]).text);
    ASK(nc_inq_varid(ncid, name, &found), "%d", found == varid);
    TRY(nc_inq_var(ncid, varid, NULL, NULL, NULL, NULL, NULL));
    ask_attributes(ncid, varid);
    ask_filters(ncid, varid);
    ask_storage(ncid, varid, type);
}

static void ask_dimensions(int ncid)
{
    int ids[MOST];
    int count = 0, found = -1;
    size_t length = 0;
    for (int with_ancestors = 0; with_ancestors < 2; with_ancestors++) {
        ASK(nc_inq_dimids(ncid, &count, ids, with_ancestors), "%d %d", with_ancestors, count);
        for (int i = 0; i < count; i++) {
            struct name name = dim_name(ncid, ids[i]);
            ASK(nc_inq_dimlen(ncid, ids[i], &length), "%s %zu", name.text, length);
            ASK(nc_inq_dimid(ncid, name.text, &found), "%s %d", name.text, found == ids[i]);
            say("ascending", NC_NOERR, "%d", i == 0 || ids[i - 1] < ids[i]);
        }
    }
    ASK(nc_inq_unlimdim(ncid, &found), "%s", dim_name(ncid, found).text);
    ids[0] = -1;
    ASK(nc_inq_unlimdims(ncid, &count, ids), "%d %s", count, dim_name(ncid, ids[0]).text);
    TRY(nc_inq_dim(ncid, NO_ID, NULL, &length));
    TRY(nc_inq_dim(ncid, -1, NULL, &length));
}

static void ask_names(int ncid)
{
    char too_long[NC_MAX_NAME + 2] = "";
    memset(too_long, 'a', NC_MAX_NAME + 1);
    const char *const names[] = {"absent", "",          " x",         "a/b",        "\xff",  "sub",
                                 "x",      "caf\u00e9", "cafe\u0301", "/sub/inner", too_long};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        int id = -1;
        snprintf(subject, sizeof subject, "%s name %zu", group_path(ncid).text, i);
        TRY(nc_inq_varid(ncid, names[i], &id));
        ASK(nc_inq_dimid(ncid, names[i], &id), "%s", dim_name(ncid, id).text);
        TRY(nc_inq_att(ncid, NC_GLOBAL, names[i], NULL, NULL));
        ASK(nc_inq_ncid(ncid, names[i], &id), "%s", group_path(id).text);
    }
    const char *const paths[] = {"/", "", "sub", "/sub/deep", "sub//deep/", "deep", "/sub/no"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        int id = -1;
        snprintf(subject, sizeof subject, "%s path %s", group_path(ncid).text, paths[i]);
        ASK(nc_inq_grp_full_ncid(ncid, paths[i], &id), "%s", group_path(id).text);
    }
}

static void ask_group(int ncid)
{
    int dims = 0, vars = 0, attrs = 0, id = -1, count = 0;
    int ids[MOST];
    char name[NC_MAX_NAME + 1];
    size_t length = 0;
    snprintf(subject, sizeof subject, "%s", group_path(ncid).text);
    ASK(nc_inq(ncid, &dims, &vars, &attrs, &id), "%d %d %d %s", dims, vars, attrs,
        dim_name(ncid, id).text);
    ASK(nc_inq_grpname(ncid, name), "%s", name);
    ASK(nc_inq_grpname_len(ncid, &length), "%zu", length);
    ASK(nc_inq_grp_parent(ncid, &id), "%s", group_path(id).text);
    ASK(nc_inq_ncid(ncid, NULL, &id), "%s", group_path(id).text);
    ASK(nc_inq_typeids(ncid, &count, NULL), "%d", count);
    ASK(nc_inq_varids(ncid, &count, ids), "%d %d", count, count > 0 ? ids[count - 1] : 0);
    ask_attributes(ncid, NC_GLOBAL);
    ask_dimensions(ncid);
    ask_names(ncid);
    for (int varid = 0; varid <= vars; varid++)
        ask_variable(ncid, varid);

    ASK(nc_inq_grps(ncid, &count, ids), "%d", count);
    for (int i = 0; i < count; i++) {
        ask_group(ids[i]);
        snprintf(subject, sizeof subject, "%s", group_path(ids[i]).text);
        TRY(nc_close(ids[i]));
    }
}

static void ask_types(int ncid)
{
    nc_type type = NC_NAT;
    int number = UNTOUCHED;
    char name[NC_MAX_NAME + 1];
    for (nc_type atomic = NC_BYTE; atomic <= NC_STRING; atomic++) {
        size_t size = 0;
        ASK(nc_inq_type(ncid, atomic, name, &size), "%s %zu", name, size);
        ASK(nc_inq_typeid(ncid, name, &type), "%s %d", name, type);
        ASK(nc_inq_type_equal(ncid, atomic, ncid, NC_INT, &number), "%s %d", name, number);
    }
    TRY(nc_inq_typeid(ncid, "absent", &type));
    TRY(nc_inq_type(ncid, NC_FIRSTUSERTYPEID, name, NULL));
    TRY(nc_inq_type_equal(ncid, NC_NAT, ncid, NC_INT, &number));
    TRY(nc_inq_user_type(ncid, NC_FIRSTUSERTYPEID, name, NULL, NULL, NULL, NULL));
    TRY(nc_inq_compound_field(ncid, NC_FIRSTUSERTYPEID, 0, name, NULL, NULL, NULL, NULL));
    TRY(nc_inq_compound_fieldindex(ncid, NC_FIRSTUSERTYPEID, "a", &number));
    TRY(nc_inq_enum_member(ncid, NC_FIRSTUSERTYPEID, 0, name, NULL));
    TRY(nc_inq_enum_ident(ncid, NC_FIRSTUSERTYPEID, 0, name));
}

static void ask_file(int ncid)
{
    int format = 0;
    snprintf(subject, sizeof subject, "file");
    ASK(nc_inq_format(ncid, &format), "%d", format);
    ASK(nc_inq_format_extended(ncid, &format, NULL), "%d", format);
    TRY(nc_sync(ncid));
    TRY(nc_enddef(ncid));
    TRY(nc_inq_filter_avail(ncid, 1));
    TRY(nc_inq_filter_avail(ncid, 2));
    TRY(nc_inq_filter_avail(ncid, NO_ID));
    TRY(nc_inq(ncid + NO_ID, NULL, NULL, NULL, NULL));
    TRY(nc_inq_varid(ncid + NO_ID, "x", &format));
    TRY(nc_inq_vartype(ncid, NC_GLOBAL, &format));
    TRY(nc_get_var_int(ncid, NC_GLOBAL, &format));
    ask_types(ncid);
}

static void try_changes(int ncid)
{
    int id = 0;
    double value = 0;
    size_t zeros[MOST] = {0};
    ptrdiff_t ones[MOST] = {1, 1, 1};
    CHANGE(nc_redef(ncid));
    CHANGE(nc_set_fill(ncid, NC_NOFILL, &id));
    CHANGE(nc_def_dim(ncid, "new", 1, &id));
    CHANGE(nc_def_var(ncid, "new", NC_INT, 0, NULL, &id));
    CHANGE(nc_def_grp(ncid, "new", &id));
    CHANGE(nc_rename_dim(ncid, 0, "new"));
    CHANGE(nc_rename_var(ncid, 0, "new"));
    CHANGE(nc_rename_grp(ncid, "new"));
    CHANGE(nc_rename_att(ncid, NC_GLOBAL, "title", "new"));
    CHANGE(nc_del_att(ncid, NC_GLOBAL, "title"));
    CHANGE(nc_put_att_text(ncid, NC_GLOBAL, "title", 1, "a"));
    CHANGE(nc_put_var1_double(ncid, 0, zeros, &value));
    CHANGE(nc_put_vars_double(ncid, 0, zeros, zeros, ones, &value));
    CHANGE(nc_put_varm_double(ncid, 0, zeros, zeros, ones, ones, &value));
    CHANGE(nc_def_var_fill(ncid, 0, 1, NULL));
    CHANGE(nc_def_var_deflate(ncid, 0, 1, 1, 1));
    CHANGE(nc_def_var_fletcher32(ncid, 0, 1));
    CHANGE(nc_def_var_chunking(ncid, 0, NC_CONTIGUOUS, NULL));
    CHANGE(nc_def_var_endian(ncid, 0, NC_ENDIAN_BIG));
    CHANGE(nc_def_var_filter(ncid, 0, 2, 0, NULL));
    CHANGE(nc_def_var_quantize(ncid, 0, NC_QUANTIZE_BITGROOM, 1));
    CHANGE(nc_def_compound(ncid, 4, "new", &id));
    CHANGE(nc_insert_compound(ncid, NC_FIRSTUSERTYPEID, "new", 0, NC_INT));
    CHANGE(nc_insert_array_compound(ncid, NC_FIRSTUSERTYPEID, "new", 0, NC_INT, 1, &id));
    CHANGE(nc_def_vlen(ncid, "new", NC_INT, &id));
    CHANGE(nc_def_enum(ncid, NC_INT, "new", &id));
    CHANGE(nc_insert_enum(ncid, NC_FIRSTUSERTYPEID, "new", &id));
    CHANGE(nc_def_opaque(ncid, 4, "new", &id));
}

int main(int argc, char **argv)
{
    int ncid;
    if (argc < 2 || nc_open(argv[1], NC_NOWRITE, &ncid) != NC_NOERR)
        return EXIT_FAILURE;
    ask_file(ncid);
    ask_group(ncid);
    if (argc > 2)
        try_changes(ncid);
    snprintf(subject, sizeof subject, "closed");
    TRY(nc_close(ncid));
    TRY(nc_inq(ncid, NULL, NULL, NULL, NULL));
    return EXIT_SUCCESS;
}

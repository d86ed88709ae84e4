/* compare_reads SOURCE SET SEED ROUNDS: makes the same random calls, good and bad, on a netCDF-4
 * file and on its set, and fails at the first that gives another status or other bytes.
 * On success it prints how many calls ended with each status. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define IGNORE_LEAKS(is_on) ((is_on) ? __lsan_disable() : __lsan_enable())
#else
#define IGNORE_LEAKS(is_on) ((void)0)
#endif

#include "nc_test/programs/any_read.h"
#include "nc_test/programs/must.h"

enum { SOURCE, SET, SIDES };
enum { MAX_VARIABLES = 64, STATUSES = 200, SPARE_ELEMENTS = 16 };

struct variable {
    char name[NC_MAX_NAME + 1];
    int ids[SIDES];
    nc_type type;
    size_t type_size;
    int rank;
    size_t shape[MAX_RANK];
    size_t chunks[MAX_RANK];
    size_t elements;
};

static int ncids[SIDES];
static struct variable variables[MAX_VARIABLES];
static int variable_count;
static size_t status_counts[STATUSES];
static unsigned short generator[3];

static size_t below(size_t limit)
{
    return (size_t)nrand48(generator) % (limit ? limit : 1);
}

static bool one_in(size_t chances)
{
    return below(chances) == 0;
}

static void describe_variables(void)
{
    MUST(nc_inq_nvars(ncids[SOURCE], &variable_count));
    MUST(variable_count > MAX_VARIABLES ? NC_EMAXVARS : NC_NOERR);
    for (int id = 0; id < variable_count; id++) {
        struct variable *var = &variables[id];
        int dimids[NC_MAX_VAR_DIMS], storage;
        MUST(nc_inq_var(ncids[SOURCE], id, var->name, &var->type, &var->rank, dimids, NULL));
        MUST(var->rank > MAX_RANK ? NC_EMAXDIMS : NC_NOERR);
        MUST(nc_inq_type(ncids[SOURCE], var->type, NULL, &var->type_size));
        MUST(nc_inq_var_chunking(ncids[SOURCE], id, &storage, var->chunks));
        MUST(nc_inq_varid(ncids[SET], var->name, &var->ids[SET]));
        var->ids[SOURCE] = id;
        var->elements = 1;
        for (int dim = 0; dim < var->rank; dim++) {
            MUST(nc_inq_dimlen(ncids[SOURCE], dimids[dim], &var->shape[dim]));
            var->elements *= var->shape[dim];
            if (storage != NC_CHUNKED)
                var->chunks[dim] = var->shape[dim];
        }
    }
}

/* ---- Comparing one call ---- */

_Noreturn static void fail(const struct variable *var, const struct call *call)
{
    fprintf(stderr, "\n  variable %s, ", var->name);
    print_call(stderr, call, var->rank);
    fputc('\n', stderr);
    _Exit(EXIT_FAILURE);
}

/* Room for what the call may write, and a little more to show what it must not. */
static size_t capacity(const struct variable *var, const struct call *call, bool is_valid)
{
    size_t elements = 1;
    for (int dim = 0; dim < var->rank; dim++)
        elements *= call->count[dim];
    if (!is_valid || call->form == VAR || call->nulls & NULL_COUNT)
        elements = var->elements;
    return 2 * elements + SPARE_ELEMENTS; /* a map may leave every other element out */
}

static void compare_strings(const struct variable *var, const struct call *call,
                            void *values[SIDES], size_t elements)
{
    char **expected = values[SOURCE], **actual = values[SET];
    for (size_t i = 0; i < elements; i++) {
        bool are_both_set = expected[i] && actual[i];
        if (are_both_set ? strcmp(expected[i], actual[i]) != 0 : expected[i] != actual[i]) {
            fprintf(stderr, "string %zu differs", i);
            fail(var, call);
        }
    }
}

/* Whether C leaves the conversion of this element undefined, so that any result is right. */
static bool is_undefined(const struct variable *var, const struct call *call, double **originals,
                         size_t index, size_t elements)
{
    bool is_real = var->type == NC_FLOAT || var->type == NC_DOUBLE;
    if (!is_real || call->type->high >= FLT_MAX)
        return false;
    if (!*originals) {
        *originals = must_allocate(elements, sizeof **originals);
        MUST(any_read_double(ncids[SOURCE], var->ids[SOURCE], call, *originals));
    }
    double value = (*originals)[index];
    return isnan(value) || value < call->type->low || value > call->type->high;
}

static void compare_numbers(const struct variable *var, const struct call *call,
                            void *values[SIDES], size_t elements, size_t size)
{
    double *originals = NULL;
    for (size_t i = 0; i < elements; i++) {
        uint64_t bits[SIDES] = {0};
        for (int side = 0; side < SIDES; side++)
            memcpy(&bits[side], (char *)values[side] + i * size, size);
        if (bits[SET] != bits[SOURCE] && !is_undefined(var, call, &originals, i, elements)) {
            fprintf(stderr, "element %zu is %#jx, expected %#jx", i, (uintmax_t)bits[SET],
                    (uintmax_t)bits[SOURCE]);
            fail(var, call);
        }
    }
    free(originals);
}

static void compare(const struct variable *var, const struct call *call, bool is_valid)
{
    size_t elements = capacity(var, call, is_valid);
    size_t size = call->type->size ? call->type->size : var->type_size;
    bool has_strings = var->type == NC_STRING && size == sizeof(char *);
    void *values[SIDES];
    int status[SIDES];
    for (int side = 0; side < SIDES; side++) {
        values[side] = must_allocate(elements, size);
        memset(values[side], has_strings ? 0 : 0xa5, elements * size);
    }
    IGNORE_LEAKS(true); /* netCDF-C loses the strings that it refuses to convert */
    status[SOURCE] = call->type->read(ncids[SOURCE], var->ids[SOURCE], call, values[SOURCE]);
    IGNORE_LEAKS(false);
    status[SET] = call->type->read(ncids[SET], var->ids[SET], call, values[SET]);
    if (status[SET] != status[SOURCE]) {
        fprintf(stderr, "status is %d, expected %d", status[SET], status[SOURCE]);
        fail(var, call);
    }
    status_counts[abs(status[SOURCE]) % STATUSES]++;

    if (status[SOURCE] == NC_NOERR && has_strings)
        compare_strings(var, call, values, elements);
    else if (status[SOURCE] == NC_NOERR || status[SOURCE] == NC_ERANGE)
        compare_numbers(var, call, values, elements, size);
    for (int side = 0; side < SIDES; side++) {
        if (has_strings)
            nc_free_string(elements, values[side]);
        free(values[side]);
    }
}

/* ---- Making calls ---- */

static const struct variable *any_variable(void)
{
    return &variables[below((size_t)variable_count)];
}

/* The dimensions in any order, packed or with a gap after each element. */
static void choose_map(struct call *call, int rank)
{
    int order[MAX_RANK] = {0};
    for (int dim = 0; dim < rank; dim++) {
        size_t place = below((size_t)dim + 1);
        order[dim] = order[place];
        order[place] = dim;
    }
    ptrdiff_t step = one_in(3) ? 2 : 1;
    for (int i = 0; i < rank; i++) {
        call->map[order[i]] = step;
        step *= (ptrdiff_t)call->count[order[i]];
    }
}

static size_t whole_chunks(size_t length, size_t chunk)
{
    return chunk ? length - length % chunk : length;
}

static void choose_extent(struct call *call, const struct variable *var, int dim)
{
    size_t length = var->shape[dim], chunk = var->chunks[dim];
    bool is_strided = call->form >= VARS && one_in(2);
    size_t stride = is_strided ? 1 + below(one_in(3) ? length + 1 : 3) : 1;
    size_t start = one_in(3) ? 0 : below(length);
    if (one_in(4))
        start = whole_chunks(start, chunk);
    size_t most = (length - start + stride - 1) / stride;
    size_t count = one_in(3) ? most : 1 + below(most);
    if (one_in(4) && count > chunk)
        count = whole_chunks(count, chunk);
    call->start[dim] = start;
    call->stride[dim] = (ptrdiff_t)stride;
    /* netCDF-C serves a mapped read an element at a time, so those stay small. */
    call->count[dim] = call->form == VAR1 ? 1 : call->form == VARM && count > 3 ? 3 : count;
}

static struct call valid_call(const struct variable *var, enum form form)
{
    struct call call = {.form = form};
    call.type = &memory_types[one_in(2) ? AS_STORED : below(MEMORY_TYPES)];
    for (int dim = 0; dim < var->rank; dim++)
        choose_extent(&call, var, dim);
    choose_map(&call, var->rank);
    return call;
}

/* Puts one argument at or beyond the limit of what is allowed. */
static void bend(struct call *call, struct variable *var)
{
    size_t dim = below((size_t)var->rank);
    size_t length = var->shape[dim];
    switch (below(9)) {
    case 0:
        call->start[dim] = length + below(2);
        call->count[dim] = below(2);
        break;
    case 1:
        call->start[dim] = length + 1 + below(1U << 30);
        break;
    case 2:
        call->count[dim] = length - call->start[dim] + 1 + below(3);
        break;
    case 3:
        call->count[dim] = 0;
        break;
    case 4:
        call->stride[dim] = -(ptrdiff_t)below(3);
        break;
    case 5:
        call->stride[dim] += (ptrdiff_t)below(length + 1);
        break;
    case 6:
        var->ids[SOURCE] = var->ids[SET] = one_in(2) ? NC_GLOBAL : variable_count;
        break;
    default:
        /* A null count with a map would write beyond what the map was chosen for. */
        call->nulls = 1U << below(4);
        call->nulls |= call->nulls == NULL_COUNT ? NULL_MAP : 0;
    }
}

static void read_at_random(void)
{
    for (int i = 0; i < 12; i++) {
        struct variable var = *any_variable();
        struct call call = valid_call(&var, (enum form)below(FORMS));
        bool is_bent = one_in(2);
        if (is_bent)
            bend(&call, &var);
        compare(&var, &call, !is_bent);
    }
}

/* A loop of equal reads, as read-ahead expects them: along one dimension, or on through those
 * before it, forwards or backwards, with or without gaps. */
struct walk {
    const struct variable *var;
    struct call call;
    int dim;
    size_t step[MAX_RANK];
    bool is_backward;
    bool is_over;
};

static struct walk begin_walk(void)
{
    struct walk walk = {.var = any_variable(), .is_backward = one_in(3)};
    const struct variable *var = walk.var;
    walk.call = valid_call(var, one_in(4) ? VARS : VARA);
    walk.dim = one_in(2) ? 0 : (int)below((size_t)var->rank);
    bool by_chunks = one_in(3);
    for (int dim = 0; dim <= walk.dim && dim < var->rank; dim++) {
        size_t count = by_chunks && var->chunks[dim] <= var->shape[dim] ? var->chunks[dim] : 1;
        walk.call.start[dim] = walk.is_backward ? var->shape[dim] - count : 0;
        walk.call.count[dim] = count;
        walk.call.stride[dim] = 1;
        walk.step[dim] = count * (one_in(3) ? 2 + below(3) : 1);
    }
    return walk;
}

static bool advance(struct walk *walk)
{
    for (int dim = walk->var->rank ? walk->dim : -1; dim >= 0; dim--) {
        size_t *start = &walk->call.start[dim];
        size_t last = walk->var->shape[dim] - walk->call.count[dim];
        if (walk->is_backward ? *start >= walk->step[dim] : *start + walk->step[dim] <= last) {
            *start = walk->is_backward ? *start - walk->step[dim] : *start + walk->step[dim];
            return true;
        }
        *start = walk->is_backward ? last : 0;
    }
    return false;
}

/* Two walks in turn. They may stop early, leaving reads ahead in flight. */
static void read_in_loops(void)
{
    struct walk walks[] = {begin_walk(), begin_walk()};
    for (size_t steps = 2 * below(60); steps > 0; steps--) {
        struct walk *walk = &walks[steps % 2];
        if (!walk->is_over) {
            compare(walk->var, &walk->call, true);
            walk->is_over = !advance(walk);
        }
    }
}

static void resize_a_cache(void)
{
    static const size_t sizes[] = {0, 100, 5000, 1 << 20};
    MUST(nc_set_var_chunk_cache(ncids[SET], any_variable()->ids[SET], sizes[below(4)], 7, 0.5F));
}

int main(int argc, char **argv)
{
    MUST(argc == 5 ? nc_open(argv[1], NC_NOWRITE, &ncids[SOURCE]) : NC_EINVAL);
    generator[2] = (unsigned short)strtoul(argv[3], NULL, 10);
    for (unsigned long rounds = strtoul(argv[4], NULL, 10); rounds > 0; rounds--) {
        MUST(nc_open(argv[2], NC_NOWRITE, &ncids[SET]));
        describe_variables();
        for (int i = 0; i < 8; i++) {
            if (one_in(3))
                resize_a_cache();
            if (one_in(2))
                read_in_loops();
            else
                read_at_random();
        }
        MUST(nc_close(ncids[SET]));
    }
    MUST(nc_close(ncids[SOURCE]));
    for (int status = 0; status < STATUSES; status++) {
        if (status_counts[status])
            printf("%d %zu\n", -status, status_counts[status]);
    }
    return EXIT_SUCCESS;
}

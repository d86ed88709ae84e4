/* The slots that read and write values. They check their arguments in the HDF5 backend's order, so
 * that a call with two faults gets the same code. */
#include "dispatch/draft.h"
#include "dispatch/slots.h"
#include "model/types.h"

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

/* A checked slab's status when it selects nothing. Not a netCDF status. */
enum { NOTHING_SELECTED = 1 };

/* A start beyond this is a mistake, such as Fortran's index 0. */
#define MAX_RECORDS ((uint64_t)1 << 48)

/* Also drops strides that are all ones, which spares the reader a division on each axis. */
static int check_strides(int rank, struct ncref_slab *slab)
{
    bool are_ones = true;
    for (int axis = 0; slab->stride && axis < rank; axis++) {
        if (slab->stride[axis] <= 0)
            return NC_ESTRIDE;
        are_ones &= slab->stride[axis] == 1;
    }
    if (are_ones)
        slab->stride = NULL;
    return NC_NOERR;
}

static int check_axis(uint64_t length, size_t start, size_t count, size_t stride)
{
    size_t span;
    if (start < length && count > 0)
        return NCREF_MUL_FITS(count - 1, stride, &span) && span < length - start ? NC_NOERR
                                                                                 : NC_EEDGE;
    return start > length || count > 0 ? NC_EINVALCOORDS : NOTHING_SELECTED;
}

/* A call that moves values. */
struct access {
    struct ncref_subject subject;
    struct ncref_slab slab;
    nc_type type;
    bool is_mapped;
    bool is_put;
};

static uint64_t limit_of(const struct access *call, int axis)
{
    const struct ncref_dim *dim = call->subject.var->dims[axis];
    return call->is_put && dim->is_unlimited ? MAX_RECORDS : dim->length;
}

static int check_bounds(const struct access *call)
{
    const struct ncref_slab *slab = &call->slab;
    int rank = call->subject.var->rank;
    bool is_empty = false;
    for (int axis = 0; axis < rank; axis++)
        is_empty |= slab->count[axis] == 0;
    for (int axis = 0; axis < rank; axis++) {
        int status = check_axis(limit_of(call, axis), slab->start[axis], slab->count[axis],
                                slab->stride ? (size_t)slab->stride[axis] : 1);
        if (status < NC_NOERR && !(status == NC_EEDGE && is_empty && call->is_put))
            return status;
    }
    return is_empty ? NOTHING_SELECTED : NC_NOERR;
}

/* The host's own mapped calls first look at the axes without their strides, a get from the last.
 * They then go piece by piece, so a stride that passes the end shows as a bad start. */
static int check_mapped_bounds(const struct access *call)
{
    const struct ncref_slab *slab = &call->slab;
    int rank = call->subject.var->rank;
    int outcome = NC_NOERR;
    for (int i = 0; i < rank && outcome >= NC_NOERR; i++) {
        int axis = call->is_put ? i : rank - 1 - i;
        int status = check_axis(limit_of(call, axis), slab->start[axis], slab->count[axis], 1);
        if (status != NC_NOERR)
            outcome = status;
    }
    return outcome == NC_NOERR && check_bounds(call) != NC_NOERR ? NC_EINVALCOORDS : outcome;
}

/* Also finds the subject, and settles the type and the strides. */
static int check(int ncid, int varid, struct access *call)
{
    NCREF_TRY((call->is_put ? ncref_find_draft_var : ncref_find_var)(ncid, varid, &call->subject));
    const struct ncref_var *var = call->subject.var;
    if (call->type == NC_NAT)
        call->type = var->type;
    bool converts = call->type != var->type;
    if (converts && (call->type == NC_CHAR || var->type == NC_CHAR))
        return NC_ECHAR;
    if (call->subject.file->draft)
        NCREF_TRY(ncref_draft_need_data_mode(call->subject.file));

    NCREF_TRY(check_strides(var->rank, &call->slab));
    bool is_mapped = call->is_mapped && (call->slab.map || call->slab.stride);
    int status = is_mapped ? check_mapped_bounds(call) : check_bounds(call);
    /* The host converts even an empty selection, unless it is mapped. */
    if (status < NC_NOERR || (is_mapped && status == NOTHING_SELECTED))
        return status;
    if (converts && !(ncref_type_is_number(call->type) && ncref_type_is_number(var->type)))
        return NC_EBADTYPE;
    return status;
}

ALWAYS_INLINE int read_checked(const struct ncref_subject *subject, const struct ncref_slab *slab,
                               void *values, nc_type type)
{
    struct ncref_error err; /* left unset: clearing it would cost more than a cached read */
    int status = ncref_read(subject->file->reader, subject->var, slab, type, values, &err);
    if (status != NC_NOERR && status != NC_ERANGE)
        ncref_file_fail(subject->file, &err);
    return status;
}

__attribute__((noinline)) static int get(int ncid, int varid, const struct ncref_slab *slab,
                                         bool is_mapped, void *values, nc_type type)
{
    struct access call = {.slab = *slab, .type = type, .is_mapped = is_mapped};
    int status = check(ncid, varid, &call);
    if (status != NC_NOERR)
        return status == NOTHING_SELECTED ? NC_NOERR : status;
    if (!values)
        return NC_EINVAL;
    return call.subject.file->draft ? ncref_draft_get(&call.subject, &call.slab, values, call.type)
                                    : read_checked(&call.subject, &call.slab, values, call.type);
}

static int put(int ncid, int varid, const struct ncref_slab *slab, bool is_mapped,
               const void *values, nc_type type)
{
    struct access call = {.slab = *slab, .type = type, .is_mapped = is_mapped, .is_put = true};
    int status = check(ncid, varid, &call);
    if (status != NC_NOERR)
        return status == NOTHING_SELECTED ? NC_NOERR : status;
    return values ? ncref_draft_put(&call.subject, &call.slab, values, call.type) : NC_EINVAL;
}

/* Whether a call has unit strides, selects something and has no fault to name. */
static inline bool is_plain(const struct ncref_var *var, const size_t *start, const size_t *count,
                            const ptrdiff_t *stride, nc_type type)
{
    for (int axis = 0; axis < var->rank; axis++)
        if (start[axis] >= var->shape[axis] || count[axis] - 1 >= var->shape[axis] - start[axis] ||
            (stride && stride[axis] != 1))
            return false;
    return type == var->type || (ncref_type_is_number(type) && ncref_type_is_number(var->type));
}

/* Programs make these calls once for each element, so plain ones get a way round `get`. */
ALWAYS_INLINE int get_unmapped(int ncid, int varid, const size_t *start, const size_t *count,
                               const ptrdiff_t *stride, void *values, nc_type type)
{
    struct ncref_slab slab = {.start = start, .count = count};
    struct ncref_subject subject;
    if (ncref_find_var(ncid, varid, &subject) == NC_NOERR && values && subject.file->reader &&
        is_plain(subject.var, start, count, stride, type))
        return read_checked(&subject, &slab, values, type);
    slab.stride = stride;
    return get(ncid, varid, &slab, false, values, type);
}

int ncref_slot_get_vara(int ncid, int varid, const size_t *start, const size_t *count, void *values,
                        nc_type type)
{
    return get_unmapped(ncid, varid, start, count, NULL, values, type);
}

int ncref_slot_get_vars(int ncid, int varid, const size_t *start, const size_t *count,
                        const ptrdiff_t *stride, void *values, nc_type type)
{
    return get_unmapped(ncid, varid, start, count, stride, values, type);
}

int ncref_slot_get_varm(int ncid, int varid, const size_t *start, const size_t *count,
                        const ptrdiff_t *stride, const ptrdiff_t *map, void *values, nc_type type)
{
    return get(ncid, varid, &(struct ncref_slab){start, count, stride, map}, true, values, type);
}

int ncref_slot_put_vara(int ncid, int varid, const size_t *start, const size_t *count,
                        const void *values, nc_type type)
{
    return ncref_slot_put_vars(ncid, varid, start, count, NULL, values, type);
}

int ncref_slot_put_vars(int ncid, int varid, const size_t *start, const size_t *count,
                        const ptrdiff_t *stride, const void *values, nc_type type)
{
    return put(ncid, varid, &(struct ncref_slab){start, count, stride, NULL}, false, values, type);
}

int ncref_slot_put_varm(int ncid, int varid, const size_t *start, const size_t *count,
                        const ptrdiff_t *stride, const ptrdiff_t *map, const void *values,
                        nc_type type)
{
    return put(ncid, varid, &(struct ncref_slab){start, count, stride, map}, true, values, type);
}

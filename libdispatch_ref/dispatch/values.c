/* The slots that read values. They check their arguments in the HDF5 backend's order, so that a
 * call with two faults gets the same code. */
#include "dispatch/file.h"
#include "dispatch/slots.h"
#include "model/types.h"

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

/* A checked slab's status when it selects nothing. Not a netCDF status. */
enum { NOTHING_SELECTED = 1 };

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

static int check_bounds(const struct ncref_var *var, const struct ncref_slab *slab)
{
    int outcome = NC_NOERR;
    for (int axis = 0; axis < var->rank; axis++) {
        int status = check_axis(var->shape[axis], slab->start[axis], slab->count[axis],
                                slab->stride ? (size_t)slab->stride[axis] : 1);
        if (status == NOTHING_SELECTED)
            outcome = status;
        else if (status != NC_NOERR)
            return status;
    }
    return outcome;
}

/* The host's own nc_get_varm first looks at the axes from the last, and without their strides.
 * It then reads piece by piece, so a stride that passes the end shows as a bad start. */
static int check_mapped_bounds(const struct ncref_var *var, const struct ncref_slab *slab)
{
    int outcome = NC_NOERR;
    for (int axis = var->rank - 1; axis >= 0 && outcome >= NC_NOERR; axis--) {
        int status = check_axis(var->shape[axis], slab->start[axis], slab->count[axis], 1);
        if (status != NC_NOERR)
            outcome = status;
    }
    return outcome == NC_NOERR && check_bounds(var, slab) != NC_NOERR ? NC_EINVALCOORDS : outcome;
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

__attribute__((noinline)) static int get(int ncid, int varid, struct ncref_slab *slab,
                                         bool is_mapped, void *values, nc_type type)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    const struct ncref_var *var = subject.var;
    if (type == NC_NAT)
        type = var->type;
    bool converts = type != var->type;
    if (converts && (type == NC_CHAR || var->type == NC_CHAR))
        return NC_ECHAR;

    NCREF_TRY(check_strides(var->rank, slab));
    is_mapped = is_mapped && (slab->map || slab->stride);
    int status = is_mapped ? check_mapped_bounds(var, slab) : check_bounds(var, slab);
    if (status < NC_NOERR)
        return status;
    /* The host converts even an empty selection, unless it is mapped. */
    if (converts && !(is_mapped && status == NOTHING_SELECTED) &&
        !(ncref_type_is_number(type) && ncref_type_is_number(var->type)))
        return NC_EBADTYPE;
    if (status == NOTHING_SELECTED)
        return NC_NOERR;
    return values ? read_checked(&subject, slab, values, type) : NC_EINVAL;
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
    if (ncref_find_var(ncid, varid, &subject) == NC_NOERR && values &&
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

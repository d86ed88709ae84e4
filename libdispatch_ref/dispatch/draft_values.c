/* A draft's puts and gets. The writer takes only boxes of the variable's own type in C order, so
 * this converts, quantizes, follows maps, and cuts strided slabs into boxes. */
#include "base/traps.h"
#include "dispatch/draft.h"
#include "model/types.h"
#include "write/create.h"

#include <stdlib.h>

/* A slab's values as the writer has them. */
struct packed {
    char *values;
    size_t count;
};

static int make_room(const struct ncref_var *var, const struct ncref_slab *slab,
                     struct packed *packed, struct ncref_error *err)
{
    packed->count = 1;
    for (int axis = 0; axis < var->rank; axis++)
        if (!NCREF_MUL_FITS(packed->count, slab->count[axis], &packed->count))
            return NCREF_FAIL_MEMORY(err);
    packed->values = var->type == NC_STRING
                         ? calloc(packed->count, sizeof(char *))
                         : reallocarray(NULL, packed->count, ncref_type_size(var->type));
    return packed->values ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* Converts between the caller's values and packed ones, in the direction of a put or a get. */
static int convert(const struct ncref_subject *subject, const struct ncref_slab *slab, nc_type type,
                   bool is_put, void *to, const void *from)
{
    const struct ncref_var *var = subject->var;
    nc_type to_type = is_put ? var->type : type;
    nc_type from_type = is_put ? type : var->type;
    struct ncref_strided copy;
    ncref_strided_init(&copy, ncref_type_size(to_type), ncref_type_size(from_type));
    ptrdiff_t step = 1;
    for (int axis = var->rank - 1; axis >= 0; axis--) {
        ptrdiff_t callers = slab->map ? slab->map[axis] : step;
        ncref_strided_add(&copy, slab->count[axis], is_put ? step : callers,
                          is_put ? callers : step);
        step *= (ptrdiff_t)slab->count[axis];
    }
    int status = ncref_strided_convert(&copy, ncref_converter_for(to_type, from_type), to, from);
    return ncref_draft_excuse_bytes(subject->file, to_type, from_type, status);
}

/* Puts `from`, or else gets into `to`. A box spans the last axes, as far as they have no stride. */
static int move_boxes(const struct ncref_subject *subject, const struct ncref_slab *slab, char *to,
                      const char *from, struct ncref_error *err)
{
    const struct ncref_var *var = subject->var;
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
    size_t box_bytes = ncref_type_size(var->type);
    int outer = var->rank;
    while (outer > 0 &&
           (!slab->stride || slab->stride[outer - 1] == 1 || slab->count[outer - 1] == 1)) {
        outer--;
        start[outer] = slab->start[outer];
        count[outer] = slab->count[outer];
        box_bytes *= count[outer];
    }
    uint64_t at[NCREF_MAX_RANK];
    uint64_t limit[NCREF_MAX_RANK];
    for (int axis = 0; axis < outer; axis++) {
        at[axis] = 0;
        limit[axis] = slab->count[axis];
        count[axis] = 1;
    }

    struct ncref_create *writer = subject->file->draft->writer;
    size_t offset = 0;
    do {
        for (int axis = 0; axis < outer; axis++)
            start[axis] = slab->start[axis] + at[axis] * (size_t)slab->stride[axis];
        NCREF_TRY(from ? ncref_create_put(writer, var, start, count, from + offset, err)
                       : ncref_create_get(writer, var, start, count, to + offset, err));
        offset += box_bytes;
    } while (outer > 0 && ncref_index_next(at, limit, outer));
    return NC_NOERR;
}

static void lengthen_dims(const struct ncref_var *var, const struct ncref_slab *slab)
{
    for (int axis = 0; axis < var->rank; axis++) {
        size_t stride = slab->stride ? (size_t)slab->stride[axis] : 1;
        uint64_t end = slab->start[axis] + (slab->count[axis] - 1) * stride + 1;
        var->dims[axis]->length = ncref_max(var->dims[axis]->length, end);
    }
}

static void quantize(const struct ncref_subject *subject, const struct packed *packed)
{
    const struct ncref_draft_var *state = ncref_draft_var_of(subject);
    union ncref_value fill = ncref_var_fill(subject->var);
    nc_type type = subject->var->type;
    int is_out_of_range;
    subject->file->draft->quantize(packed->values, packed->values, type, type, packed->count,
                                   &is_out_of_range, &fill, 0, state->quantize_mode,
                                   state->quantize_digits);
}

/* Both of these leave in `conversion` the status of that, which may be NC_ERANGE. */
static int put(const struct ncref_subject *subject, const struct ncref_slab *slab,
               const void *values, nc_type type, struct packed *packed, int *conversion,
               struct ncref_error *err)
{
    bool quantizes = ncref_draft_var_of(subject)->quantize_mode != NC_NOQUANTIZE;
    if (type != subject->var->type || slab->map || quantizes) {
        NCREF_TRY(make_room(subject->var, slab, packed, err));
        *conversion = convert(subject, slab, type, true, packed->values, values);
        if (*conversion == NC_ENOMEM)
            return NCREF_FAIL_MEMORY(err);
        if (quantizes)
            quantize(subject, packed);
        values = packed->values;
    }
    ncref_draft_var_of(subject)->has_fixed_fill = true;
    lengthen_dims(subject->var, slab);
    return move_boxes(subject, slab, NULL, values, err);
}

static int get(const struct ncref_subject *subject, const struct ncref_slab *slab, void *values,
               nc_type type, struct packed *packed, int *conversion, struct ncref_error *err)
{
    if (type == subject->var->type && !slab->map)
        return move_boxes(subject, slab, values, NULL, err);
    NCREF_TRY(make_room(subject->var, slab, packed, err));
    NCREF_TRY(move_boxes(subject, slab, packed->values, NULL, err));
    *conversion = convert(subject, slab, type, false, values, packed->values);
    return NC_NOERR;
}

/* Puts `from`, or else gets into `to`. */
static int move_locked(const struct ncref_subject *subject, const struct ncref_slab *slab, void *to,
                       const void *from, nc_type type)
{
    NCREF_TRY(ncref_draft_check_open(subject->file));
    struct packed packed = {0};
    int conversion = NC_NOERR;
    struct ncref_error err;
    struct ncref_traps traps;
    ncref_traps_hold(&traps);
    int status = from ? put(subject, slab, from, type, &packed, &conversion, &err)
                      : get(subject, slab, to, type, &packed, &conversion, &err);
    ncref_traps_restore(&traps);
    ncref_values_free(packed.values, subject->var->type, packed.count);
    return status == NC_NOERR ? conversion : ncref_file_fail(subject->file, &err);
}

static int move(const struct ncref_subject *subject, const struct ncref_slab *slab, void *to,
                const void *from, nc_type type)
{
    pthread_mutex_lock(&subject->file->draft->writer_lock);
    int status = move_locked(subject, slab, to, from, type);
    pthread_mutex_unlock(&subject->file->draft->writer_lock);
    return status;
}

int ncref_draft_put(const struct ncref_subject *subject, const struct ncref_slab *slab,
                    const void *values, nc_type type)
{
    return move(subject, slab, NULL, values, type);
}

int ncref_draft_get(const struct ncref_subject *subject, const struct ncref_slab *slab,
                    void *values, nc_type type)
{
    return move(subject, slab, values, NULL, type);
}

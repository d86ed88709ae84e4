/* A draft's puts and gets. The writer takes only boxes of the variable's own type in C order, so
 * this converts, quantizes, follows maps, and cuts strided slabs into boxes. */
#include "base/block.h"
#include "base/traps.h"
#include "dispatch/draft.h"
#include "model/types.h"
#include "write/create.h"

#include <stdlib.h>

/* A conversion takes at most this share of the memory budget at a time, or else the floor. */
#define PART_SHARE 16
#define LEAST_PART_BYTES NCREF_MIB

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

/* A put or a get that is under way. */
struct move {
    const struct ncref_subject *subject;
    nc_type type;      /* of the caller's values */
    size_t done_count; /* of values */
    int conversion;    /* its status, which may be NC_ERANGE */
};

/* BitGroom treats every second value of a put alike, so a part may have to begin with the spare
 * value that lies before it. */
static void quantize(const struct move *move, char *values, size_t count)
{
    const struct ncref_draft_var *state = ncref_draft_var_of(move->subject);
    union ncref_value fill = ncref_var_fill(move->subject->var);
    nc_type type = move->subject->var->type;
    size_t spare = move->done_count % 2;
    values -= spare * ncref_type_size(type);
    int is_out_of_range;
    move->subject->file->draft->quantize(values, values, type, type, count + spare,
                                         &is_out_of_range, &fill, 0, state->quantize_mode,
                                         state->quantize_digits);
}

static bool quantizes(const struct ncref_subject *subject)
{
    return ncref_draft_var_of(subject)->quantize_mode != NC_NOQUANTIZE;
}

/* Goes through a copy of the slab's `count` values as the writer has them. */
static int move_part(struct move *move, const struct ncref_slab *slab, size_t count, char *to,
                     const char *from, struct ncref_error *err)
{
    const struct ncref_subject *subject = move->subject;
    size_t size = ncref_type_size(subject->var->type);
    char *room = calloc(1 + count, size);
    if (!room)
        return NCREF_FAIL_MEMORY(err);
    char *packed = room + size;
    int status = from ? NC_NOERR : move_boxes(subject, slab, packed, NULL, err);
    if (status == NC_NOERR) {
        int conversion = convert(subject, slab, move->type, from != NULL, from ? packed : to,
                                 from ? from : packed);
        if (conversion == NC_ENOMEM)
            status = NCREF_FAIL_MEMORY(err);
        else if (conversion != NC_NOERR)
            move->conversion = conversion;
    }
    if (status == NC_NOERR && from) {
        if (quantizes(subject))
            quantize(move, packed, count);
        status = move_boxes(subject, slab, NULL, packed, err);
    }
    ncref_values_free(room, subject->var->type, 1 + count);
    move->done_count += count;
    return status;
}

/* Halves the slab along its slowest axis until a part is small enough. */
static int move_in_parts(struct move *move, const struct ncref_slab *slab, char *to,
                         const char *from, struct ncref_error *err)
{
    const struct ncref_var *var = move->subject->var;
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
    size_t total = 1;
    int slowest = -1;
    for (int axis = var->rank - 1; axis >= 0; axis--) {
        start[axis] = slab->start[axis];
        count[axis] = slab->count[axis];
        slowest = count[axis] > 1 ? axis : slowest;
        if (!NCREF_MUL_FITS(total, count[axis], &total))
            return NCREF_FAIL_MEMORY(err);
    }
    size_t most_bytes = ncref_max(ncref_memory_budget() / PART_SHARE, LEAST_PART_BYTES);
    if (slowest < 0 || total <= most_bytes / ncref_type_size(var->type))
        return move_part(move, slab, total, to, from, err);

    struct ncref_slab half = {start, count, slab->stride, slab->map};
    size_t length = count[slowest];
    count[slowest] = length / 2;
    NCREF_TRY(move_in_parts(move, &half, to, from, err));
    ptrdiff_t step = slab->map ? slab->map[slowest] : (ptrdiff_t)(total / length);
    ptrdiff_t offset = step * (ptrdiff_t)(length / 2 * ncref_type_size(move->type));
    start[slowest] += length / 2 * (slab->stride ? (size_t)slab->stride[slowest] : 1);
    count[slowest] = length - length / 2;
    return move_in_parts(move, &half, to ? to + offset : NULL, from ? from + offset : NULL, err);
}

/* Puts `from`, or else gets into `to`. */
static int move_locked(const struct ncref_subject *subject, const struct ncref_slab *slab, void *to,
                       const void *from, nc_type type)
{
    NCREF_TRY(ncref_draft_check_open(subject->file));
    if (from) {
        ncref_draft_var_of(subject)->has_fixed_fill = true;
        lengthen_dims(subject->var, slab);
    }
    struct move move = {.subject = subject, .type = type};
    struct ncref_error err;
    struct ncref_traps traps;
    ncref_traps_hold(&traps);
    int status = type != subject->var->type || slab->map || (from && quantizes(subject))
                     ? move_in_parts(&move, slab, to, from, &err)
                     : move_boxes(subject, slab, to, from, &err);
    ncref_traps_restore(&traps);
    return status == NC_NOERR ? move.conversion : ncref_file_fail(subject->file, &err);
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

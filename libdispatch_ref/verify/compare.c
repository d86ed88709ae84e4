#include "verify/compare.h"

#include "base/grid.h"
#include "model/elements.h"
#include "model/types.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SLAB_ELEMENTS (NCREF_NETCDF_BATCH_BYTES / sizeof(double))
/* A batch is worth its round trip to the helper, and still fits the processor's cache. */
#define BATCH_BYTES NCREF_MIB
#define BATCH_SLABS 256

/* A contiguous variable is one chunk of any size, so chunks are read in slabs. */
struct ncref_queued_slab {
    struct ncref_shown_chunk chunk;
    bool ends_chunk;
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
    size_t elements;
    nc_type type;             /* that it is read as */
    size_t offset;            /* of its values, both in ours and in netCDF-C's */
    bool is_asked;            /* of netCDF-C */
    bool has_inner_unlimited; /* dimensions, in the target */
    struct ncref_their_numbers conversion;
    char *failure; /* of our read, or null */
};

/* As in the helper, so that strings can be compared as numbers. */
static void digest_strings(uint8_t *values, size_t count)
{
    /* From the end, since a digest may be larger than a pointer. */
    for (size_t i = count; i-- > 0;) {
        char *text = NULL;
        memcpy((void *)&text, values + i * sizeof text, sizeof text);
        uint64_t digest = ncref_string_digest(text);
        memcpy(values + i * sizeof digest, &digest, sizeof digest);
        free(text);
    }
}

static size_t value_size(nc_type type)
{
    return type == NC_STRING ? sizeof(uint64_t) : ncref_type_size(type);
}

static int read_ours(struct ncref_comparer *comparer, struct ncref_queued_slab *slab,
                     struct ncref_error *err)
{
    uint8_t *values = comparer->ours.data + slab->offset;
    struct ncref_slab where = {.start = slab->start, .count = slab->count};
    int status = ncref_read(comparer->reader, slab->chunk.var, &where, slab->type, values, err);
    if (status == NC_NOERR && slab->type == NC_STRING)
        digest_strings(values, slab->elements);
    if (status == NC_NOERR || status == NC_ENOMEM)
        return status;
    slab->failure = strdup(err->text);
    return slab->failure != NULL ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* A scan turns a null string into the fill value, and netCDF-C into an empty one. */
static int compare_strings(const struct ncref_var *var, const uint64_t *ours,
                           const uint64_t *theirs, size_t count, struct ncref_error *err)
{
    uint64_t fill = ncref_string_digest(ncref_var_fill(var).text);
    for (size_t i = 0; i < count; i++)
        if (ours[i] != theirs[i] && (theirs[i] != 0 || ours[i] != fill))
            return NCREF_FAIL(err, NCREF_EBROKEN, "a string is not the one that netCDF-C reads");
    return NC_NOERR;
}

static int compare_numbers(nc_type type, const uint8_t *ours, const uint8_t *theirs, size_t count,
                           struct ncref_error *err)
{
    size_t size = ncref_type_size(type);
    if (memcmp(ours, theirs, count * size) == 0)
        return NC_NOERR;
    ncref_converter *convert = ncref_converter_for(NC_DOUBLE, type == NC_CHAR ? NC_UBYTE : type);
    for (size_t at = 0; at < count * size; at += size) {
        if (memcmp(ours + at, theirs + at, size) == 0)
            continue;
        double numbers[2];
        (void)convert(&numbers[0], 1, ours + at, 1, 1);
        (void)convert(&numbers[1], 1, theirs + at, 1, 1);
        if (!isnan(numbers[0]) || !isnan(numbers[1]))
            return NCREF_FAIL(err, NCREF_EBROKEN, "a value reads as %.*g, but netCDF-C reads %.*g",
                              size < 8 ? 10 : 17, numbers[0], size < 8 ? 10 : 17, numbers[1]);
    }
    return NC_NOERR;
}

/* A variable may end before its unlimited dimensions do. netCDF-C fills in the rest rightly only
 * along the first axis, so a difference then proves nothing. */
static bool may_have_misplaced_fill(const struct ncref_queued_slab *slab, const uint8_t *ours)
{
    union ncref_value fill = ncref_var_fill(slab->chunk.var);
    uint64_t digest = slab->type == NC_STRING ? ncref_string_digest(fill.text) : 0;
    size_t size = value_size(slab->type);
    return slab->has_inner_unlimited && slab->type == slab->chunk.var->type &&
           memcmp(ours + (slab->elements - 1) * size,
                  slab->type == NC_STRING ? (void *)&digest : fill.bytes, size) == 0;
}

/* Puts the target's times into the set's units. A time that is missing in the target, or that
 * differs from ours only by rounding, becomes ours. */
static void rebase_times(const struct ncref_queued_slab *slab, const double *ours, double *theirs)
{
    const struct ncref_rebase *rebase = &slab->conversion.rebase;
    bool has_floats = slab->conversion.packing.type == NC_FLOAT;
    for (size_t i = 0; i < slab->elements; i++) {
        long double scaled = theirs[i] * rebase->factor / rebase->divisor;
        long double time = scaled + rebase->shift / rebase->divisor;
        long double slack = slab->conversion.tolerance + 4 * DBL_EPSILON * fabsl(time) +
                            (has_floats ? FLT_EPSILON / 2 : 4 * DBL_EPSILON) * fabsl(scaled);
        theirs[i] = isnan(time) || fabsl(time - ours[i]) <= slack ? ours[i] : (double)time;
    }
}

static int compare_slab(struct ncref_comparer *comparer, const struct ncref_queued_slab *slab,
                        struct ncref_error *err)
{
    const void *ours = comparer->ours.data + slab->offset;
    const void *theirs = comparer->netcdf.values + slab->offset;
    if (slab->conversion.unpacks) {
        NCREF_TRY(
            ncref_block_resize(&comparer->unpacked, slab->elements * value_size(slab->type), err));
        ncref_unpack(&slab->conversion.packing, theirs, slab->elements, slab->type,
                     slab->conversion.fill, comparer->unpacked.data);
        theirs = comparer->unpacked.data;
    }
    if (slab->conversion.rebases)
        rebase_times(slab, ours, (void *)comparer->unpacked.data);
    struct ncref_comparison *outcome = &comparer->outcome;
    int status =
        slab->type == NC_STRING
            ? compare_strings(slab->chunk.var, ours, theirs, slab->elements, &outcome->problem)
            : compare_numbers(slab->type, ours, theirs, slab->elements, &outcome->problem);
    if (status == NC_NOERR) {
        outcome->equal_values += slab->elements;
    } else if (may_have_misplaced_fill(slab, ours)) {
        outcome->problem.code = NC_NOERR;
        outcome->is_partial = true;
    } else if (slab->conversion.rebases) {
        ncref_error_prefix(&outcome->problem, "with the file's times in the set's units");
    }
    return NC_NOERR;
}

static void conclude(struct ncref_comparer *comparer, const struct ncref_shown_chunk *chunk)
{
    struct ncref_comparison *outcome = &comparer->outcome;
    comparer->take_outcome(comparer->context, chunk, outcome);
    outcome->problem.code = NC_NOERR;
    outcome->is_partial = false;
    outcome->equal_values = 0;
}

static int compare_batch(struct ncref_comparer *comparer, struct ncref_error *err)
{
    struct ncref_comparison *outcome = &comparer->outcome;
    const uint8_t *answer = comparer->netcdf.answers.data;
    for (size_t i = 0; i < comparer->slab_count; i++) {
        const struct ncref_queued_slab *slab = &comparer->slabs[i];
        bool has_theirs = slab->is_asked && comparer->netcdf.is_open && *answer++;
        bool has_both = has_theirs && slab->failure == NULL;
        outcome->is_partial |= !has_both;
        /* An inlined chunk that does not decode is reported once, and not for each of its parts. */
        if (outcome->problem.code == NC_NOERR && slab->failure != NULL && !slab->chunk.is_part)
            ncref_error_set(&outcome->problem, NCREF_ECORRUPT, "%s", slab->failure);
        if (outcome->problem.code == NC_NOERR && has_both)
            NCREF_TRY(compare_slab(comparer, slab, err));
        if (slab->ends_chunk)
            conclude(comparer, &slab->chunk);
    }
    return NC_NOERR;
}

int ncref_comparer_keep_crash(struct ncref_comparer *comparer, int status,
                              const struct ncref_error *err)
{
    if (status != NCREF_ECRASHED)
        return status;
    comparer->crash = *err;
    return NC_NOERR;
}

static int run_batch(struct ncref_comparer *comparer, struct ncref_error *err)
{
    struct ncref_netcdf *netcdf = &comparer->netcdf;
    NCREF_TRY(ncref_block_resize(&comparer->ours, comparer->queued_bytes, err));
    bool asks = netcdf->batch.size > 0 || netcdf->batch.failed;
    if (asks)
        NCREF_TRY(ncref_comparer_keep_crash(comparer, ncref_netcdf_start_batch(netcdf, err), err));
    for (size_t i = 0; i < comparer->slab_count; i++)
        NCREF_TRY(read_ours(comparer, &comparer->slabs[i], err));
    if (asks && netcdf->is_open)
        NCREF_TRY(ncref_comparer_keep_crash(comparer, ncref_netcdf_finish_batch(netcdf, err), err));
    return compare_batch(comparer, err);
}

int ncref_comparer_flush(struct ncref_comparer *comparer, struct ncref_error *err)
{
    int status = comparer->slab_count > 0 ? run_batch(comparer, err) : NC_NOERR;
    for (size_t i = 0; i < comparer->slab_count; i++)
        free(comparer->slabs[i].failure);
    comparer->slab_count = 0;
    comparer->queued_bytes = 0;
    return status;
}

static void ask_netcdf(struct ncref_comparer *comparer, struct ncref_pairing *pairing,
                       const struct ncref_queued_slab *slab)
{
    struct ncref_netcdf_read *read = &pairing->read;
    for (int axis = 0; axis < read->rank; axis++) {
        read->start[axis] = pairing->theirs.start[axis];
        read->count[axis] = 1;
    }
    for (int axis = 0; axis < pairing->ours.var->rank; axis++) {
        int theirs = pairing->their_axes[axis];
        if (theirs != NCREF_NO_AXIS) {
            read->start[theirs] += slab->start[axis] - pairing->ours.start[axis];
            read->count[theirs] = slab->count[axis];
        }
    }
    read->as_type = slab->conversion.unpacks ? read->type : slab->type;
    read->offset = slab->offset;
    ncref_netcdf_add(&comparer->netcdf, pairing->theirs.var, read);
}

/* `slab` has its place in the variable. */
static int queue_slab(struct ncref_comparer *comparer, struct ncref_pairing *pairing,
                      struct ncref_queued_slab *slab, struct ncref_error *err)
{
    slab->elements = ncref_volume(pairing->ours.var->rank, slab->count, 1);
    size_t size = ncref_max(value_size(slab->type),
                            slab->conversion.unpacks ? value_size(pairing->read.type) : 0);
    size_t bytes = ncref_ceil_div(slab->elements * size, sizeof(double)) * sizeof(double);
    if (comparer->slab_count == BATCH_SLABS || comparer->queued_bytes + bytes > BATCH_BYTES)
        NCREF_TRY(ncref_comparer_flush(comparer, err));
    if (!NCREF_RESERVE(comparer->slabs, comparer->slab_capacity, comparer->slab_count + 1))
        return NCREF_FAIL_MEMORY(err);
    slab->offset = comparer->queued_bytes;
    slab->is_asked = pairing->original != NULL && comparer->netcdf.is_open;
    if (slab->is_asked)
        ask_netcdf(comparer, pairing, slab);
    comparer->queued_bytes += bytes;
    comparer->slabs[comparer->slab_count++] = *slab;
    return NC_NOERR;
}

static int queue_slabs(struct ncref_comparer *comparer, struct ncref_pairing *pairing,
                       struct ncref_error *err)
{
    const struct ncref_var_box *box = &pairing->ours;
    const struct ncref_var *var = box->var;
    bool as_doubles = pairing->conversion.rebases ||
                      (pairing->original != NULL && var->type != pairing->read.type &&
                       !pairing->conversion.unpacks && var->type != NC_CHAR);
    struct ncref_queued_slab slab = {.chunk = *pairing->chunk,
                                     .type = as_doubles ? NC_DOUBLE : var->type,
                                     .conversion = pairing->conversion};
    for (int axis = 1; pairing->original != NULL && axis < pairing->theirs.var->rank; axis++)
        slab.has_inner_unlimited |= pairing->theirs.var->dims[axis]->is_unlimited;
    uint64_t step[NCREF_MAX_RANK];
    uint64_t steps[NCREF_MAX_RANK] = {0};
    uint64_t index[NCREF_MAX_RANK] = {0};
    uint64_t room = SLAB_ELEMENTS;
    for (int axis = var->rank - 1; axis >= 0; axis--) {
        step[axis] = ncref_max(ncref_min(box->count[axis], room), 1);
        steps[axis] = ncref_ceil_div(box->count[axis], step[axis]);
        room /= step[axis];
    }
    for (bool has_more = true; has_more;) {
        for (int axis = 0; axis < var->rank; axis++) {
            slab.start[axis] = box->start[axis] + index[axis] * step[axis];
            slab.count[axis] = ncref_min(step[axis], box->count[axis] - index[axis] * step[axis]);
        }
        has_more = ncref_index_next(index, steps, var->rank);
        slab.ends_chunk = !has_more && !slab.chunk.has_more_views;
        NCREF_TRY(queue_slab(comparer, pairing, &slab, err));
    }
    return NC_NOERR;
}

int ncref_compare_chunk(struct ncref_comparer *comparer, const struct ncref_shown_chunk *chunk,
                        const struct ncref_original *original, struct ncref_error *err)
{
    struct ncref_pairing pairing;
    struct ncref_error problem;
    if (ncref_pair_chunk(chunk, original, &pairing, &problem) == NC_NOERR)
        return chunk->is_part && pairing.original == NULL ? NC_NOERR
                                                          : queue_slabs(comparer, &pairing, err);
    NCREF_TRY(ncref_comparer_flush(comparer, err));
    comparer->outcome.problem = problem;
    conclude(comparer, chunk);
    return NC_NOERR;
}

void ncref_comparer_reset(struct ncref_comparer *comparer)
{
    ncref_netcdf_reset(&comparer->netcdf);
    free(comparer->slabs);
    ncref_block_reset(&comparer->ours);
    ncref_block_reset(&comparer->unpacked);
}

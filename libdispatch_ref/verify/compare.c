#include "verify/compare.h"

#include "base/grid.h"
#include "base/parallel.h"
#include "io/location.h"
#include "model/types.h"
#include "read/reader.h"
#include "verify/pairing.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SLAB_ELEMENTS (NCREF_NETCDF_BATCH_BYTES / sizeof(double))
/* A batch is worth its round trip to the helper, and still fits the processor's cache. */
#define BATCH_BYTES NCREF_MIB
#define BATCH_SLABS 256
/* Slabs that are read side by side need room for many chunks instead. */
#define CONCURRENT_BATCH_BYTES (64 * NCREF_MIB)
/* Of one array in one target; more are only counted. */
#define MOST_PROBLEMS_SHOWN 3

/* A contiguous variable is one chunk of any size, so chunks are read in slabs. */
struct slab {
    struct ncref_pairing pairing; /* narrowed to the slab; its `offset` holds for our values too */
    const struct ncref_ref *target;
    bool ends_chunk;
    bool is_absent;
    size_t elements;
    struct ncref_error problem; /* its code is NC_NOERR if there is none */
};

struct ncref_comparer {
    struct ncref_verification *verification;
    struct ncref_reader *reader;
    struct ncref_netcdf netcdf;
    const struct ncref_ref *target;       /* of the next chunks */
    const struct ncref_target_file *file; /* that `netcdf` opened, or null */

    /* Of the slabs that were last reported on. */
    const struct ncref_ref *array_target;
    const struct ncref_chunk_index *array;
    size_t array_problems;
    bool chunk_has_problem;
    bool chunk_is_partial; /* some or all of it was only decoded */

    struct ncref_block ours;
    struct ncref_block unpacked;
    size_t queued_bytes;
    size_t slab_count;
    struct slab slabs[BATCH_SLABS];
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

static int read_slab(void *context, size_t index, struct ncref_error *err)
{
    struct ncref_comparer *comparer = context;
    struct slab *slab = &comparer->slabs[index];
    const struct ncref_pairing *pairing = &slab->pairing;
    uint8_t *values = comparer->ours.data + pairing->read.offset;
    struct ncref_slab where = {.start = pairing->ours.start, .count = pairing->ours.count};
    uint64_t absent_reads = ncref_reader_absent_reads(comparer->reader);
    int status =
        ncref_read(comparer->reader, pairing->ours.var, &where, pairing->type, values, err);
    slab->is_absent = ncref_reader_absent_reads(comparer->reader) > absent_reads;
    slab->problem.code = NC_NOERR;
    if (status == NC_NOERR && pairing->type == NC_STRING)
        digest_strings(values, slab->elements);
    if (status == NC_NOERR || status == NC_ENOMEM)
        return status;
    ncref_error_set(&slab->problem, NCREF_ECORRUPT, "%s", err->text);
    return NC_NOERR;
}

/* Read-ahead cannot foresee a sample, so each remote chunk would cost a round trip. */
static bool reads_concurrently(const struct ncref_comparer *comparer)
{
    const struct ncref_verification *verification = comparer->verification;
    return verification->options->sample < 1 && verification->has_remote_targets && !comparer->file;
}

static int read_ours(struct ncref_comparer *comparer, struct ncref_error *err)
{
    if (reads_concurrently(comparer)) {
        uint64_t absent_reads = ncref_reader_absent_reads(comparer->reader);
        NCREF_TRY(ncref_parallel_for(comparer->slab_count, ncref_io_threads(true), read_slab,
                                     comparer, err));
        /* Otherwise a chunk has gone since its check, and only single reads tell which. */
        if (ncref_reader_absent_reads(comparer->reader) == absent_reads)
            return NC_NOERR;
    }
    for (size_t i = 0; i < comparer->slab_count; i++)
        NCREF_TRY(read_slab(comparer, i, err));
    return NC_NOERR;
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
static bool may_have_misplaced_fill(const struct slab *slab, const uint8_t *ours)
{
    const struct ncref_pairing *pairing = &slab->pairing;
    bool has_inner_unlimited = false;
    for (int axis = 1; axis < pairing->theirs->rank; axis++)
        has_inner_unlimited |= pairing->theirs->dims[axis]->is_unlimited;
    union ncref_value fill = ncref_var_fill(pairing->ours.var);
    uint64_t digest = pairing->type == NC_STRING ? ncref_string_digest(fill.text) : 0;
    size_t size = value_size(pairing->type);
    return has_inner_unlimited && pairing->type == pairing->ours.var->type &&
           memcmp(ours + (slab->elements - 1) * size,
                  pairing->type == NC_STRING ? (void *)&digest : fill.bytes, size) == 0;
}

/* Puts the target's times into the set's units. A time that is missing in the target, or that
 * differs from ours only by rounding, becomes ours. */
static void rebase_times(const struct ncref_number_conversion *conversion, const double *ours,
                         double *theirs, size_t count)
{
    const struct ncref_rebase *rebase = &conversion->rebase;
    bool has_floats = conversion->packing.type == NC_FLOAT;
    for (size_t i = 0; i < count; i++) {
        long double scaled = theirs[i] * rebase->factor / rebase->divisor;
        long double time = scaled + rebase->shift / rebase->divisor;
        long double slack = conversion->tolerance + 4 * DBL_EPSILON * fabsl(time) +
                            (has_floats ? FLT_EPSILON / 2 : 4 * DBL_EPSILON) * fabsl(scaled);
        theirs[i] = isnan(time) || fabsl(time - ours[i]) <= slack ? ours[i] : (double)time;
    }
}

/* Returns whether that told anything: that the values are equal, or a problem. */
static bool compare_slab(struct ncref_comparer *comparer, struct slab *slab)
{
    const struct ncref_pairing *pairing = &slab->pairing;
    const struct ncref_number_conversion *conversion = &pairing->conversion;
    const void *ours = comparer->ours.data + pairing->read.offset;
    void *theirs = comparer->netcdf.values + pairing->read.offset;
    if (conversion->unpacks) {
        ncref_unpack(&conversion->packing, theirs, slab->elements, pairing->type, conversion->fill,
                     comparer->unpacked.data);
        theirs = comparer->unpacked.data;
    }
    if (conversion->rebases)
        rebase_times(conversion, ours, theirs, slab->elements);
    int status =
        pairing->type == NC_STRING
            ? compare_strings(pairing->ours.var, ours, theirs, slab->elements, &slab->problem)
            : compare_numbers(pairing->type, ours, theirs, slab->elements, &slab->problem);
    if (status != NC_NOERR && may_have_misplaced_fill(slab, ours)) {
        slab->problem.code = NC_NOERR;
        return false;
    }
    if (status != NC_NOERR && conversion->rebases)
        ncref_error_prefix(&slab->problem, "with the file's times in the set's units");
    return true;
}

static void report_hidden_problems(struct ncref_comparer *comparer)
{
    if (comparer->array_problems > MOST_PROBLEMS_SHOWN)
        ncref_report(comparer->verification, NCREF_NOTE, "%s in %s: %zu more chunks have problems",
                     comparer->array->name,
                     ncref_location_shown(comparer->array_target->target).text,
                     comparer->array_problems - MOST_PROBLEMS_SHOWN);
    comparer->array_problems = 0;
}

/* Only a chunk's first problem counts. */
static void report_problem(struct ncref_comparer *comparer, const struct ncref_ref *target,
                           const struct ncref_stored_chunk *chunk, const char *problem)
{
    if (comparer->chunk_has_problem)
        return;
    comparer->chunk_has_problem = true;
    if (chunk->index != comparer->array || target != comparer->array_target)
        report_hidden_problems(comparer);
    comparer->array_target = target;
    comparer->array = chunk->index;
    if (++comparer->array_problems > MOST_PROBLEMS_SHOWN) {
        comparer->verification->counts->problems++;
        return;
    }
    struct ncref_buf key = {0};
    ncref_chunk_key(chunk->index->layout, chunk->number, &key);
    ncref_report(comparer->verification, NCREF_PROBLEM, "%s/%s in %s: %s", chunk->index->name,
                 key.failed ? "?" : key.data, ncref_location_shown(target->target).text, problem);
    ncref_buf_reset(&key);
}

static void finish_slab(struct ncref_comparer *comparer, struct slab *slab, bool has_theirs)
{
    const struct ncref_var_chunk *chunk = &slab->pairing.chunk;
    struct ncref_verify_counts *counts = comparer->verification->counts;
    bool is_decoded = slab->problem.code != NCREF_ECORRUPT;
    bool is_compared = has_theirs && is_decoded && compare_slab(comparer, slab);
    comparer->chunk_is_partial |= !is_compared;
    /* An inlined chunk that does not decode is reported once, and not for each of its parts. */
    if (slab->problem.code != NC_NOERR && (is_decoded || !chunk->is_part))
        report_problem(comparer, slab->target, chunk->stored, slab->problem.text);
    if (!comparer->chunk_has_problem && chunk->is_part && is_compared)
        counts->compared_inlined_values += slab->elements;
    if (!slab->ends_chunk)
        return;
    if (slab->is_absent) {
        ncref_note_absent(comparer->verification, slab->target->target, 1,
                          slab->target->is_expected);
    } else if (!comparer->chunk_has_problem && !chunk->is_part) {
        counts->decoded_chunks++;
        counts->compared_chunks += !comparer->chunk_is_partial;
    }
    comparer->chunk_has_problem = comparer->chunk_is_partial = false;
}

static int run_batch(struct ncref_comparer *comparer, struct ncref_error *err)
{
    struct ncref_netcdf *netcdf = &comparer->netcdf;
    if (comparer->slab_count == 0)
        return NC_NOERR;
    NCREF_TRY(ncref_block_resize(&comparer->ours, comparer->queued_bytes, err));
    NCREF_TRY(ncref_netcdf_start_batch(netcdf, err));
    NCREF_TRY(read_ours(comparer, err));
    NCREF_TRY(ncref_netcdf_finish_batch(netcdf, err));
    const uint8_t *answer = netcdf->answers.data;
    for (struct slab *slab = comparer->slabs; slab < comparer->slabs + comparer->slab_count; slab++)
        finish_slab(comparer, slab, slab->pairing.theirs != NULL && netcdf->is_open && *answer++);
    comparer->slab_count = comparer->queued_bytes = 0;
    return NC_NOERR;
}

/* Queues the part of a chunk that has this `count` and begins at `start` within it. */
static int queue_slab(struct ncref_comparer *comparer, const struct ncref_pairing *whole,
                      const uint64_t *start, const uint64_t *count, bool ends_chunk,
                      struct ncref_error *err)
{
    int rank = whole->ours.var->rank;
    bool unpacks = whole->conversion.unpacks;
    size_t elements = ncref_volume(rank, count, 1);
    size_t size = ncref_max(value_size(whole->type), unpacks ? value_size(whole->read.type) : 0);
    size_t bytes = ncref_ceil_div(elements * size, sizeof(double)) * sizeof(double);
    size_t most_bytes = reads_concurrently(comparer) ? CONCURRENT_BATCH_BYTES : BATCH_BYTES;
    if (comparer->slab_count == BATCH_SLABS || comparer->queued_bytes + bytes > most_bytes)
        NCREF_TRY(run_batch(comparer, err));
    if (unpacks && comparer->unpacked.size < bytes)
        NCREF_TRY(ncref_block_resize(&comparer->unpacked, bytes, err));

    struct slab *slab = &comparer->slabs[comparer->slab_count++];
    slab->pairing = *whole;
    slab->target = comparer->target;
    slab->ends_chunk = ends_chunk;
    slab->elements = elements;
    struct ncref_netcdf_read *read = &slab->pairing.read;
    read->offset = comparer->queued_bytes;
    comparer->queued_bytes += bytes;
    for (int axis = 0; axis < read->rank; axis++)
        read->count[axis] = 1;
    for (int axis = 0; axis < rank; axis++) {
        slab->pairing.ours.start[axis] += start[axis];
        slab->pairing.ours.count[axis] = count[axis];
        if (whole->their_axes[axis] != NCREF_NO_AXIS) {
            read->start[whole->their_axes[axis]] += start[axis];
            read->count[whole->their_axes[axis]] = count[axis];
        }
    }
    if (whole->theirs != NULL)
        ncref_netcdf_add(&comparer->netcdf, whole->theirs, read);
    return NC_NOERR;
}

static int queue_slabs(struct ncref_comparer *comparer, const struct ncref_pairing *pairing,
                       struct ncref_error *err)
{
    const struct ncref_var_box *box = &pairing->ours;
    int rank = box->var->rank;
    uint64_t shape[NCREF_MAX_RANK];
    uint64_t grid[NCREF_MAX_RANK] = {0};
    uint64_t index[NCREF_MAX_RANK] = {0};
    uint64_t room = SLAB_ELEMENTS;
    for (int axis = rank - 1; axis >= 0; axis--) {
        shape[axis] = ncref_max(ncref_min(box->count[axis], room), 1);
        grid[axis] = ncref_ceil_div(box->count[axis], shape[axis]);
        room /= shape[axis];
    }
    for (bool has_more = true; has_more;) {
        uint64_t start[NCREF_MAX_RANK];
        uint64_t count[NCREF_MAX_RANK];
        for (int axis = 0; axis < rank; axis++) {
            start[axis] = index[axis] * shape[axis];
            count[axis] = ncref_min(shape[axis], box->count[axis] - start[axis]);
        }
        has_more = ncref_index_next(index, grid, rank);
        NCREF_TRY(queue_slab(comparer, pairing, start, count,
                             !has_more && pairing->chunk.next_member == NULL, err));
    }
    return NC_NOERR;
}

int ncref_compare_chunk(struct ncref_comparer *comparer, const struct ncref_var_chunk *chunk,
                        struct ncref_error *err)
{
    struct ncref_pairing pairing;
    struct ncref_error problem;
    if (ncref_pair_chunk(chunk, comparer->file, &pairing, &problem) == NC_NOERR)
        return chunk->is_part && pairing.theirs == NULL ? NC_NOERR
                                                        : queue_slabs(comparer, &pairing, err);
    NCREF_TRY(run_batch(comparer, err)); /* so that the lines come in the order of the chunks */
    report_problem(comparer, comparer->target, chunk->stored, problem.text);
    comparer->chunk_has_problem = false;
    return NC_NOERR;
}

int ncref_comparer_begin(struct ncref_comparer *comparer, const struct ncref_ref *target,
                         struct ncref_target_file *file, struct ncref_error *err)
{
    comparer->target = target;
    if (file != NULL)
        NCREF_TRY(ncref_target_file_open(file, comparer->verification, &comparer->netcdf, err));
    comparer->file = comparer->netcdf.is_open ? file : NULL;
    return NC_NOERR;
}

int ncref_comparer_flush(struct ncref_comparer *comparer, struct ncref_error *err)
{
    NCREF_TRY(run_batch(comparer, err));
    NCREF_TRY(ncref_netcdf_close(&comparer->netcdf, err));
    report_hidden_problems(comparer);
    if (comparer->netcdf.crash.code != NC_NOERR)
        ncref_report(comparer->verification, NCREF_PROBLEM, "%s was not compared in full: %s",
                     ncref_location_shown(comparer->target->target).text,
                     comparer->netcdf.crash.text);
    comparer->netcdf.crash.code = NC_NOERR;
    return NC_NOERR;
}

int ncref_comparer_new(struct ncref_verification *verification, struct ncref_comparer **comparer,
                       struct ncref_error *err)
{
    *comparer = calloc(1, sizeof **comparer);
    if (*comparer == NULL)
        return NCREF_FAIL_MEMORY(err);
    (*comparer)->verification = verification;
    return ncref_reader_new(verification->dataset, &(*comparer)->reader, err);
}

void ncref_comparer_free(struct ncref_comparer *comparer)
{
    if (comparer == NULL)
        return;
    ncref_reader_free(comparer->reader);
    ncref_netcdf_reset(&comparer->netcdf);
    ncref_block_reset(&comparer->ours);
    ncref_block_reset(&comparer->unpacked);
    free(comparer);
}

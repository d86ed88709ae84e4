/* The slots that describe variables. */
#include "dispatch/names.h"
#include "dispatch/slots.h"
#include "dispatch/storage.h"
#include "model/types.h"

#include <string.h>

/* HDF5's numbers. */
enum { FILTER_DEFLATE = 1, FILTER_SHUFFLE = 2 };
/* netcdf_par.h's, which only parallel builds install. */
enum { ACCESS_INDEPENDENT = 0, ACCESS_COLLECTIVE = 1 };

int ncref_slot_inq_varid(int ncid, const char *name, int *varid)
{
    if (!name)
        return NC_EINVAL;
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    const void *var;
    NCREF_TRY(ncref_name_find(subject.file, ncref_name_in_map, &subject.group->vars, name,
                              NC_ENOTVAR, &var));
    NCREF_ANSWER(varid, ((const struct ncref_var *)var)->id);
    return NC_NOERR;
}

int ncref_slot_inq_varids(int ncid, int *count, int *varids)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    NCREF_ANSWER(count, (int)subject.group->vars.count);
    for (size_t i = 0; varids && i < subject.group->vars.count; i++)
        varids[i] = (int)i;
    return NC_NOERR;
}

/* The outputs of inq_var_all that take some work. */
struct storage_outputs {
    int *shuffle, *deflate, *deflate_level, *fletcher32, *layout, *endianness;
    size_t *chunk;
    void *fill;
};

/* Kept apart, because the host asks for a variable's type or rank before many a read. */
__attribute__((noinline)) static int answer_storage(const struct ncref_var *var,
                                                    const struct storage_outputs *out)
{
    struct ncref_reported_storage storage = ncref_reported_storage_of(var);
    NCREF_ANSWER(out->shuffle, storage.has_shuffle);
    NCREF_ANSWER(out->deflate, storage.has_deflate);
    NCREF_ANSWER(out->deflate_level, (int)storage.deflate_level);
    NCREF_ANSWER(out->fletcher32, storage.has_fletcher32);
    NCREF_ANSWER(out->layout, storage.layout);
    NCREF_ANSWER(out->endianness, storage.endianness);
    if (out->chunk && storage.layout == NC_CHUNKED)
        memcpy(out->chunk, storage.chunk, (size_t)var->rank * sizeof *out->chunk);
    if (!out->fill)
        return NC_NOERR;
    union ncref_value fill = ncref_var_fill(var);
    return ncref_converter_for(var->type, var->type)(out->fill, 1, &fill, 1, 1);
}

int ncref_slot_inq_var_all(int ncid, int varid, char *name, nc_type *type, int *rank, int *dimids,
                           int *attr_count, int *shuffle, int *deflate, int *deflate_level,
                           int *fletcher32, int *layout, size_t *chunk, int *no_fill, void *fill,
                           int *endianness, unsigned *filter, size_t *parameter_count,
                           unsigned *parameters)
{
    (void)filter; /* these three have slots of their own */
    (void)parameter_count;
    (void)parameters;
    if (varid == NC_GLOBAL && attr_count)
        return ncref_slot_inq(ncid, NULL, NULL, attr_count, NULL);
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    const struct ncref_var *var = subject.var;

    NCREF_ANSWER(type, var->type);
    NCREF_ANSWER(rank, var->rank);
    NCREF_ANSWER(attr_count, (int)var->attrs.count);
    NCREF_ANSWER(no_fill, var->has_no_fill);
    for (int axis = 0; dimids && axis < var->rank; axis++)
        dimids[axis] = var->dims[axis]->id;
    if (name)
        ncref_name_answer(name, var->name);
    if (!(shuffle || deflate || deflate_level || fletcher32 || layout || endianness || chunk ||
          fill))
        return NC_NOERR;
    return answer_storage(var,
                          &(struct storage_outputs){shuffle, deflate, deflate_level, fletcher32,
                                                    layout, endianness, chunk, fill});
}

int ncref_slot_inq_var_filter_ids(int ncid, int varid, size_t *count, unsigned *filters)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    struct ncref_reported_storage storage = ncref_reported_storage_of(subject.var);
    if (filters && storage.has_shuffle)
        *filters++ = FILTER_SHUFFLE;
    if (filters && storage.has_deflate)
        *filters = FILTER_DEFLATE;
    NCREF_ANSWER(count, (size_t)storage.has_shuffle + storage.has_deflate);
    return NC_NOERR;
}

int ncref_slot_inq_var_filter_info(int ncid, int varid, unsigned filter, size_t *count,
                                   unsigned *parameters)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    struct ncref_reported_storage storage = ncref_reported_storage_of(subject.var);
    if (filter == FILTER_SHUFFLE && storage.has_shuffle) {
        NCREF_ANSWER(count, 0);
        return NC_NOERR;
    }
    if (filter != FILTER_DEFLATE || !storage.has_deflate)
        return NC_ENOFILTER;
    NCREF_ANSWER(count, 1);
    NCREF_ANSWER(parameters, storage.deflate_level);
    return NC_NOERR;
}

int ncref_slot_inq_filter_avail(int ncid, unsigned filter)
{
    (void)ncid;
    return filter == FILTER_DEFLATE || filter == FILTER_SHUFFLE ? NC_NOERR : NC_ENOFILTER;
}

int ncref_slot_inq_var_quantize(int ncid, int varid, int *mode, int *digits)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    NCREF_ANSWER(mode, NC_NOQUANTIZE);
    NCREF_ANSWER(digits, 0);
    return NC_NOERR;
}

/* Each rank reads alone, so the two kinds of access are the same. */
int ncref_slot_var_par_access(int ncid, int varid, int access)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    if (!subject.file->is_parallel)
        return NC_ENOPAR;
    if (access != ACCESS_INDEPENDENT && access != ACCESS_COLLECTIVE)
        return NC_EINVAL;
    return varid == NC_GLOBAL ? NC_NOERR : ncref_find_var(ncid, varid, &subject);
}

int ncref_slot_set_var_chunk_cache(int ncid, int varid, size_t size_bytes, size_t slots,
                                   float preemption)
{
    if (preemption < 0 || preemption > 1)
        return NC_EINVAL;
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    ncref_reader_limit_cache(subject.file->reader, subject.var, size_bytes);
    struct ncref_cache_hints *hints = &subject.file->cache_hints[subject.var->index];
    hints->slots = slots;
    hints->preemption = preemption;
    return NC_NOERR;
}

int ncref_slot_get_var_chunk_cache(int ncid, int varid, size_t *size_bytes, size_t *slots,
                                   float *preemption)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    struct ncref_cache_hints *hints = &subject.file->cache_hints[subject.var->index];
    NCREF_ANSWER(size_bytes, ncref_reader_cache_size(subject.file->reader, subject.var));
    NCREF_ANSWER(slots, hints->slots);
    NCREF_ANSWER(preemption, hints->preemption);
    return NC_NOERR;
}

/* The slots that describe variables. */
#include "dispatch/draft.h"
#include "dispatch/names.h"
#include "dispatch/slots.h"
#include "dispatch/storage.h"
#include "model/types.h"

#include <string.h>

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
__attribute__((noinline)) static int answer_storage(const struct ncref_subject *subject,
                                                    const struct storage_outputs *out)
{
    const struct ncref_var *var = subject->var;
    struct ncref_reported_storage storage = ncref_reported_storage_of(subject);
    const struct ncref_reported_filter *deflate =
        ncref_storage_filter(&storage, NCREF_HDF5_DEFLATE);
    NCREF_ANSWER(out->shuffle, ncref_storage_filter(&storage, NCREF_HDF5_SHUFFLE) != NULL);
    NCREF_ANSWER(out->deflate, deflate != NULL);
    NCREF_ANSWER(out->deflate_level, deflate ? (int)deflate->parameters[0] : 0);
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
    return answer_storage(&subject,
                          &(struct storage_outputs){shuffle, deflate, deflate_level, fletcher32,
                                                    layout, endianness, chunk, fill});
}

int ncref_slot_inq_var_filter_ids(int ncid, int varid, size_t *count, unsigned *filters)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    struct ncref_reported_storage storage = ncref_reported_storage_of(&subject);
    for (size_t i = 0; filters && i < storage.filter_count; i++)
        filters[i] = storage.filters[i].id;
    NCREF_ANSWER(count, storage.filter_count);
    return NC_NOERR;
}

int ncref_slot_inq_var_filter_info(int ncid, int varid, unsigned filter, size_t *count,
                                   unsigned *parameters)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    struct ncref_reported_storage storage = ncref_reported_storage_of(&subject);
    const struct ncref_reported_filter *found = ncref_storage_filter(&storage, filter);
    if (!found)
        return NC_ENOFILTER;
    NCREF_ANSWER(count, found->parameter_count);
    if (parameters)
        memcpy(parameters, found->parameters, found->parameter_count * sizeof *parameters);
    return NC_NOERR;
}

/* A draft takes any lossless filter, as a wish for compression. Its store has codecs of its own. */
int ncref_slot_inq_filter_avail(int ncid, unsigned filter)
{
    const struct ncref_file *file = ncref_file_of(ncid);
    switch (filter) {
    case NCREF_HDF5_DEFLATE:
    case NCREF_HDF5_SHUFFLE:
        return NC_NOERR;
    case NCREF_HDF5_FLETCHER32:
    case NCREF_HDF5_SZIP:
    case NCREF_HDF5_BZIP2:
    case NCREF_HDF5_BLOSC:
    case NCREF_HDF5_LZ4:
    case NCREF_HDF5_ZSTD:
        return file && file->draft ? NC_NOERR : NC_ENOFILTER;
    default:
        return NC_ENOFILTER;
    }
}

int ncref_slot_inq_var_quantize(int ncid, int varid, int *mode, int *digits)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    const struct ncref_draft_var *drafted =
        subject.file->draft ? ncref_draft_var_of(&subject) : NULL;
    NCREF_ANSWER(mode, drafted ? drafted->quantize_mode : NC_NOQUANTIZE);
    NCREF_ANSWER(digits, drafted ? drafted->quantize_digits : 0);
    if (drafted || ncref_file_is_netcdf3(subject.file))
        return NC_NOERR;
    for (int each = NC_QUANTIZE_BITGROOM; each <= NC_QUANTIZE_BITROUND; each++) {
        const struct ncref_attr *attr =
            ncref_attrs_find(&subject.var->attrs, ncref_quantize_attr_name(each));
        if (attr && attr->length == 1 && ncref_type_is_number(attr->type)) {
            NCREF_ANSWER(mode, each);
            return digits ? ncref_converter_for(NC_INT, attr->type)(digits, 1, attr->values, 1, 1)
                          : NC_NOERR;
        }
    }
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
    if (subject.file->reader)
        ncref_reader_limit_cache(subject.file->reader, subject.var, size_bytes);
    struct ncref_cache_hints *hints = &subject.file->cache_hints[subject.var->index];
    hints->size_bytes = size_bytes;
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
    struct ncref_reader *reader = subject.file->reader;
    NCREF_ANSWER(size_bytes,
                 reader ? ncref_reader_cache_size(reader, subject.var) : hints->size_bytes);
    NCREF_ANSWER(slots, hints->slots);
    NCREF_ANSWER(preemption, hints->preemption);
    return NC_NOERR;
}

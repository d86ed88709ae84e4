/* The slots that say how a new variable is to be filled, chunked, filtered and quantized. */
#include "dispatch/draft.h"
#include "dispatch/slots.h"
#include "model/types.h"

#include <string.h>

enum { MAX_COMPACT_BYTES = 65536, SZIP_MAX_PIXELS = 32 };

/* Finds a variable whose storage is still open to change. */
static int find_new_var(int ncid, int varid, struct ncref_subject *subject)
{
    NCREF_TRY(ncref_find_draft(ncid, subject));
    if (ncref_file_is_netcdf3(subject->file))
        return NC_ENOTNC4;
    NCREF_TRY(ncref_find_var(ncid, varid, subject));
    return subject->var->index < subject->file->draft->settled_count ? NC_ELATEDEF : NC_NOERR;
}

/* What was never put reads as fill in either mode, so the mode is only remembered. */
int ncref_slot_set_fill(int ncid, int mode, int *old_mode)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    if (mode != NC_FILL && mode != NC_NOFILL)
        return NC_EINVAL;
    NCREF_ANSWER(old_mode, subject.file->draft->fill_mode);
    subject.file->draft->fill_mode = mode;
    for (size_t i = 0; ncref_file_is_netcdf3(subject.file) && i < subject.group->vars.count; i++)
        subject.file->dataset->vars[i]->has_no_fill = mode == NC_NOFILL;
    return NC_NOERR;
}

int ncref_slot_def_var_fill(int ncid, int varid, int no_fill, const void *fill)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    bool is_netcdf3 = ncref_file_is_netcdf3(subject.file);
    if (is_netcdf3)
        NCREF_TRY(ncref_draft_need_define_mode(subject.file));
    NCREF_TRY((is_netcdf3 ? ncref_find_var : find_new_var)(ncid, varid, &subject));
    if (no_fill && subject.var->type == NC_STRING)
        return NC_EINVAL;
    subject.var->has_no_fill = no_fill != 0;
    if (no_fill ? !is_netcdf3 : fill != NULL)
        ncref_attrs_remove(&subject.var->attrs, "_FillValue");
    if (no_fill || !fill)
        return NC_NOERR;
    nc_type type = subject.var->type;
    return ncref_slot_put_att(ncid, varid, "_FillValue", type, 1, fill, type);
}

static int check_chunk(const struct ncref_var *var, const size_t *chunk)
{
    for (int axis = 0; axis < var->rank; axis++)
        if (!var->dims[axis]->is_unlimited && chunk[axis] > var->dims[axis]->length)
            return NC_EBADCHUNK;
    return ncref_chunk_fits_hdf5(var, chunk) ? NC_NOERR : NC_EBADCHUNK;
}

int ncref_slot_def_var_chunking(int ncid, int varid, int layout, const size_t *chunk)
{
    struct ncref_subject subject;
    NCREF_TRY(find_new_var(ncid, varid, &subject));
    const struct ncref_var *var = subject.var;
    struct ncref_reported_storage *storage = &ncref_draft_var_of(&subject)->storage;
    if (layout == NC_CHUNKED) {
        if (var->rank == 0)
            return NC_EINVAL;
        storage->layout = NC_CHUNKED;
        NCREF_TRY(chunk ? check_chunk(var, chunk) : NC_NOERR);
        /* A length of 0 asks for the default. */
        for (int axis = 0; chunk && axis < var->rank; axis++)
            storage->chunk[axis] = chunk[axis] > 0 ? chunk[axis] : storage->chunk[axis];
        return NC_NOERR;
    }

    for (int axis = 0; axis < var->rank; axis++)
        if (storage->filter_count > 0 || var->dims[axis]->is_unlimited)
            return NC_EINVAL;
    if (layout == NC_COMPACT &&
        ncref_volume(var->rank, var->shape, ncref_type_size(var->type)) > MAX_COMPACT_BYTES)
        return NC_EVARSIZE;
    if (layout == NC_COMPACT || layout == NC_CONTIGUOUS)
        storage->layout = layout;
    return NC_NOERR;
}

static int check_filter(const struct ncref_reported_storage *storage, unsigned id, size_t count,
                        const unsigned *parameters)
{
    if (count > NCREF_MAX_FILTER_PARAMETERS || (count > 0 && !parameters))
        return NC_EINVAL;
    if (id != NCREF_HDF5_DEFLATE && id != NCREF_HDF5_SZIP)
        return NC_NOERR;
    bool is_szip = id == NCREF_HDF5_SZIP;
    if (count != (is_szip ? 2 : 1))
        return NC_EFILTER;
    bool is_sound = is_szip ? parameters[1] % 2 == 0 && parameters[1] <= SZIP_MAX_PIXELS
                            : parameters[0] <= NC_MAX_DEFLATE_LEVEL;
    unsigned rival = is_szip ? NCREF_HDF5_DEFLATE : NCREF_HDF5_SZIP;
    return is_sound && !ncref_storage_filter(storage, rival) ? NC_NOERR : NC_EINVAL;
}

/* The checksum is listed first, then the shuffle, and the rest as they came. */
static int precedence_of(unsigned id)
{
    return id == NCREF_HDF5_FLETCHER32 ? 2 : id == NCREF_HDF5_SHUFFLE;
}

/* Each filter is listed once, and the list has room for all that are available. */
static struct ncref_reported_filter *place_filter(struct ncref_reported_storage *storage,
                                                  unsigned id)
{
    const struct ncref_reported_filter *old = ncref_storage_filter(storage, id);
    if (old)
        return &storage->filters[old - storage->filters];
    size_t place = storage->filter_count++;
    for (; place > 0 && precedence_of(storage->filters[place - 1].id) < precedence_of(id); place--)
        storage->filters[place] = storage->filters[place - 1];
    return &storage->filters[place];
}

int ncref_slot_def_var_filter(int ncid, int varid, unsigned id, size_t count,
                              const unsigned *parameters)
{
    struct ncref_subject subject;
    int status = find_new_var(ncid, varid, &subject);
    if (status != NC_ELATEDEF)
        NCREF_TRY(status);
    if (!subject.file->draft->is_defining)
        return NC_EINDEFINE; /* as netCDF-4 has it */
    NCREF_TRY(subject.var->rank == 0 ? NC_EINVAL : status);
    NCREF_TRY(ncref_slot_inq_filter_avail(ncid, id));
    struct ncref_reported_storage *storage = &ncref_draft_var_of(&subject)->storage;
    NCREF_TRY(check_filter(storage, id, count, parameters));

    struct ncref_reported_filter *filter = place_filter(storage, id);
    *filter = (struct ncref_reported_filter){.id = id, .parameter_count = (unsigned)count};
    if (count > 0)
        memcpy(filter->parameters, parameters, count * sizeof *parameters);
    storage->has_fletcher32 |= id == NCREF_HDF5_FLETCHER32;
    storage->layout = NC_CHUNKED;
    return NC_NOERR;
}

int ncref_slot_def_var_deflate(int ncid, int varid, int shuffle, int deflate, int level)
{
    struct ncref_subject subject;
    NCREF_TRY(find_new_var(ncid, varid, &subject));
    if (shuffle)
        NCREF_TRY(ncref_slot_def_var_filter(ncid, varid, NCREF_HDF5_SHUFFLE, 0, NULL));
    if (!deflate || level == 0)
        return NC_NOERR;
    return ncref_slot_def_var_filter(ncid, varid, NCREF_HDF5_DEFLATE, 1,
                                     &(unsigned){(unsigned)level});
}

int ncref_slot_def_var_fletcher32(int ncid, int varid, int is_on)
{
    struct ncref_subject subject;
    NCREF_TRY(find_new_var(ncid, varid, &subject));
    return is_on ? ncref_slot_def_var_filter(ncid, varid, NCREF_HDF5_FLETCHER32, 0, NULL)
                 : NC_NOERR;
}

int ncref_slot_def_var_endian(int ncid, int varid, int endianness)
{
    struct ncref_subject subject;
    NCREF_TRY(find_new_var(ncid, varid, &subject));
    if (!ncref_type_is_number(subject.var->type))
        return NC_EINVAL;
    ncref_draft_var_of(&subject)->storage.endianness = endianness;
    return NC_NOERR;
}

static int most_digits(nc_type type, int mode)
{
    if (type != NC_FLOAT && type != NC_DOUBLE)
        return 0;
    if (mode == NC_QUANTIZE_BITROUND)
        return type == NC_FLOAT ? NC_QUANTIZE_MAX_FLOAT_NSB : NC_QUANTIZE_MAX_DOUBLE_NSB;
    if (mode == NC_QUANTIZE_BITGROOM || mode == NC_QUANTIZE_GRANULARBR)
        return type == NC_FLOAT ? NC_QUANTIZE_MAX_FLOAT_NSD : NC_QUANTIZE_MAX_DOUBLE_NSD;
    return 0;
}

int ncref_slot_def_var_quantize(int ncid, int varid, int mode, int digits)
{
    struct ncref_subject subject;
    NCREF_TRY(find_new_var(ncid, varid, &subject));
    if (mode == NC_NOQUANTIZE)
        digits = 0;
    else if (digits <= 0 || digits > most_digits(subject.var->type, mode))
        return NC_EINVAL;
    else if (!subject.file->draft->quantize)
        return NC_ENOTBUILT;
    ncref_draft_var_of(&subject)->quantize_mode = mode;
    ncref_draft_var_of(&subject)->quantize_digits = digits;
    return NC_NOERR;
}

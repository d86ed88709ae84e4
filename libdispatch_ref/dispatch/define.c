/* The slots that add and rename groups, dimensions and variables. */
#include "dispatch/draft.h"
#include "dispatch/names.h"
#include "dispatch/slots.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"

#include <math.h>
#include <string.h>

/* netCDF-4's default chunks: of one unlimited dimension, and of all other shapes. */
#define SERIES_CHUNK_BYTES 4096.0
#define CHUNK_BYTES (16.0 * NCREF_MIB)

/* Variables and groups share their names. One that a store cannot have is refused now, because it
 * would fail the close and so cost all that was put. */
static int admit_member(const struct ncref_file *file, const struct ncref_group *group,
                        const char *wanted, struct ncref_name *name)
{
    NCREF_TRY(ncref_name_admit(file, wanted, name));
    if (!ncref_name_fits_key(name->text) || strchr(name->text, '\\')) {
        struct ncref_error err;
        ncref_error_set(&err, NC_EBADNAME,
                        "Zarr's readers cannot open a variable or group \"%s\"; name it otherwise",
                        name->text);
        return ncref_file_fail(file, &err);
    }
    bool is_taken =
        ncref_map_get(&group->vars, name->text) || ncref_map_get(&group->groups, name->text);
    return is_taken ? NC_ENAMEINUSE : NC_NOERR;
}

int ncref_slot_def_grp(int ncid, const char *wanted, int *child_ncid)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    if (ncref_file_is_netcdf3(subject.file))
        return NC_ENOTNC4;
    struct ncref_name name;
    NCREF_TRY(admit_member(subject.file, subject.group, wanted, &name));
    if (ncref_draft_is_classic(subject.file))
        return NC_ESTRICTNC3;
    NCREF_TRY(ncref_draft_need_define_mode(subject.file));

    struct ncref_group *child;
    struct ncref_error err;
    if (ncref_dataset_add_group(subject.file->dataset, subject.group, name.text, &child, &err) !=
        NC_NOERR)
        return ncref_file_fail(subject.file, &err);
    NCREF_ANSWER(child_ncid, ncref_ncid_of(ncid, child));
    return NC_NOERR;
}

int ncref_slot_def_dim(int ncid, const char *wanted, size_t length, int *dimid)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    struct ncref_file *file = subject.file;
    if (ncref_draft_is_classic(file)) {
        int unlimited_count = 0;
        NCREF_TRY(ncref_slot_inq_unlimdims(ncid, &unlimited_count, NULL));
        if (length == NC_UNLIMITED && unlimited_count > 0)
            return NC_EUNLIMIT;
        NCREF_TRY(ncref_draft_need_define_mode(file));
    }
    struct ncref_name name;
    NCREF_TRY(ncref_name_admit(file, wanted, &name));
    bool is_narrow = ncref_draft_is_classic(file) && file->dataset->format != NC_FORMAT_CDF5;
    if (length > (is_narrow ? UINT32_MAX : (size_t)INT64_MAX))
        return NC_EDIMSIZE;
    if (ncref_map_get(&subject.group->dims, name.text))
        return NC_ENAMEINUSE;
    NCREF_TRY(ncref_draft_need_define_mode(file));

    struct ncref_dim *dim;
    struct ncref_error err;
    if (ncref_dataset_add_dim(file->dataset, subject.group, name.text, length,
                              length == NC_UNLIMITED, &dim, &err) != NC_NOERR)
        return ncref_file_fail(file, &err);
    NCREF_ANSWER(dimid, dim->id);
    return NC_NOERR;
}

/* A record is one chunk deep. The fixed axes shrink alike until the chunk is small enough, and are
 * then cut into even parts. */
static void choose_chunk(const struct ncref_var *var, size_t *chunk)
{
    double size = (double)ncref_type_size(var->type);
    double record_bytes = size;
    int fixed_count = 0;
    for (int axis = 0; axis < var->rank; axis++) {
        if (!var->dims[axis]->is_unlimited) {
            record_bytes *= (double)var->dims[axis]->length;
            fixed_count++;
        }
    }
    for (int axis = 0; axis < var->rank; axis++) {
        uint64_t length = var->dims[axis]->length;
        if (fixed_count == 0) {
            chunk[axis] = (size_t)(var->rank == 1 ? SERIES_CHUNK_BYTES / size
                                                  : pow(CHUNK_BYTES / size, 1.0 / var->rank));
        } else if (var->dims[axis]->is_unlimited) {
            chunk[axis] = 1;
        } else {
            double share = pow(CHUNK_BYTES / record_bytes, 1.0 / fixed_count);
            double most = fmax(1, fmin(share * (double)length - 0.5, (double)length));
            chunk[axis] = ncref_ceil_div(length, ncref_ceil_div(length, (uint64_t)most));
        }
    }
}

static int add_var(struct ncref_subject *subject, const char *name, nc_type type, int rank,
                   struct ncref_dim *const *dims, struct ncref_error *err)
{
    struct ncref_draft *draft = subject->file->draft;
    struct ncref_dataset *dataset = subject->file->dataset;
    if (!NCREF_RESERVE(draft->vars, draft->var_capacity, dataset->var_count + 1) ||
        !ncref_file_add_hints(subject->file, dataset->var_count, &draft->cache))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_draft_var *state = &draft->vars[dataset->var_count];
    *state = (struct ncref_draft_var){.storage.layout = NC_CONTIGUOUS};
    NCREF_TRY(
        ncref_dataset_add_var(dataset, subject->group, name, type, rank, dims, &subject->var, err));

    subject->var->has_no_fill = draft->fill_mode == NC_NOFILL && type != NC_STRING;
    choose_chunk(subject->var, state->storage.chunk);
    for (int axis = 0; axis < rank; axis++)
        if (dims[axis]->is_unlimited)
            state->storage.layout = NC_CHUNKED;
    return NC_NOERR;
}

int ncref_slot_def_var(int ncid, const char *wanted, nc_type type, int rank, const int *dimids,
                       int *varid)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    struct ncref_file *file = subject.file;
    if (rank > NCREF_MAX_RANK)
        return NC_EMAXDIMS;
    NCREF_TRY(ncref_draft_need_define_mode(file));
    struct ncref_name name;
    int name_status = admit_member(file, subject.group, wanted, &name);
    if (name_status != NC_ENAMEINUSE)
        NCREF_TRY(name_status);
    NCREF_TRY(ncref_draft_check_type(file, type));
    NCREF_TRY(rank < 0 ? NC_EINVAL : name_status);
    if (rank > 0 && !dimids)
        return NC_EINVAL;

    struct ncref_dim *dims[NCREF_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        if ((size_t)dimids[axis] >= file->dataset->dim_count)
            return NC_EBADDIM;
        dims[axis] = file->dataset->dims[dimids[axis]];
        if (axis > 0 && dims[axis]->is_unlimited && ncref_file_is_netcdf3(file))
            return NC_EUNLIMPOS;
    }
    struct ncref_error err;
    if (add_var(&subject, name.text, type, rank, dims, &err) != NC_NOERR)
        return ncref_file_fail(file, &err);
    NCREF_ANSWER(varid, subject.var->id);
    return NC_NOERR;
}

int ncref_slot_rename_grp(int ncid, const char *wanted)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    if (!subject.group->parent)
        return ncref_file_is_netcdf3(subject.file) ? NC_ENOTNC4 : NC_EBADGRPID;
    struct ncref_name name;
    NCREF_TRY(admit_member(subject.file, subject.group->parent, wanted, &name));
    NCREF_TRY(ncref_draft_need_define_mode(subject.file));
    struct ncref_error err;
    return ncref_group_rename(subject.group, name.text, &err);
}

int ncref_slot_rename_dim(int ncid, int dimid, const char *wanted)
{
    struct ncref_subject subject;
    struct ncref_name name;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    NCREF_TRY(ncref_name_admit(subject.file, wanted, &name));
    if ((size_t)dimid >= subject.file->dataset->dim_count)
        return NC_EBADDIM;
    struct ncref_dim *dim = subject.file->dataset->dims[dimid];
    if (ncref_map_get(&dim->group->dims, name.text))
        return NC_ENAMEINUSE;
    if (ncref_file_is_netcdf3(subject.file))
        NCREF_TRY(ncref_draft_check_rename(subject.file, dim->name, name.text));
    struct ncref_error err;
    return ncref_member_rename(&dim->group->dims, &dim->name, name.text, &err);
}

int ncref_slot_rename_var(int ncid, int varid, const char *wanted)
{
    struct ncref_subject subject;
    struct ncref_name name;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    int name_status = admit_member(subject.file, subject.group, wanted, &name);
    if (name_status != NC_ENAMEINUSE)
        NCREF_TRY(name_status);
    NCREF_TRY(ncref_find_var(ncid, varid, &subject));
    NCREF_TRY(name_status);
    NCREF_TRY(ncref_draft_check_rename(subject.file, subject.var->name, name.text));
    struct ncref_error err;
    return ncref_member_rename(&subject.group->vars, &subject.var->name, name.text, &err);
}

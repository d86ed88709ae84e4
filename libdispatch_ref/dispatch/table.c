#include "dispatch/draft.h"
#include "dispatch/slots.h"

static int refuse_new_type(int ncid)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    if (ncref_draft_is_classic(subject.file))
        return ncref_file_is_netcdf3(subject.file) ? NC_ENOTNC4 : NC_ESTRICTNC3;
    struct ncref_error err;
    ncref_error_set(&err, NC_EBADTYPE,
                    "a store cannot hold compound, enum, opaque or variable-length types; leave "
                    "such variables out, or write a netCDF file");
    return ncref_file_fail(subject.file, &err);
}

static int refuse_user_type(void)
{
    return NC_EBADTYPE;
}

static int refuse_compound_id(void)
{
    return NC_EBADTYPID;
}

/* A refusal reads at most the ncid, and in C's calling conventions the caller removes the
 * arguments, so one function serves slots of any signature. */
#define REFUSE(slot, refusal) .slot = (NCREF_SLOT(slot) *)(void (*)(void))(refusal)

const NC_Dispatch ncref_dispatch_table = {
    .model = NC_FORMATX_UDF0,
    .dispatch_version = NC_DISPATCH_VERSION,

    .redef = ncref_slot_redef,
    ._enddef = ncref_slot_enddef,
    .sync = ncref_slot_sync,
    .show_metadata = ncref_slot_do_nothing,
    .abort = ncref_slot_abort,
    .close = ncref_slot_close,
    .inq_format = ncref_slot_inq_format,
    .inq_format_extended = ncref_slot_inq_format_extended,

    .inq = ncref_slot_inq,
    .inq_ncid = ncref_slot_inq_ncid,
    .inq_grps = ncref_slot_inq_grps,
    .inq_grpname = ncref_slot_inq_grpname,
    .inq_grpname_full = ncref_slot_inq_grpname_full,
    .inq_grp_parent = ncref_slot_inq_grp_parent,
    .inq_grp_full_ncid = ncref_slot_inq_grp_full_ncid,

    .inq_dimid = ncref_slot_inq_dimid,
    .inq_dim = ncref_slot_inq_dim,
    .inq_dimids = ncref_slot_inq_dimids,
    .inq_unlimdim = ncref_slot_inq_unlimdim,
    .inq_unlimdims = ncref_slot_inq_unlimdims,

    .inq_att = ncref_slot_inq_att,
    .inq_attid = ncref_slot_inq_attid,
    .inq_attname = ncref_slot_inq_attname,
    .get_att = ncref_slot_get_att,
    .put_att = ncref_slot_put_att,
    .rename_att = ncref_slot_rename_att,
    .del_att = ncref_slot_del_att,

    .inq_typeid = ncref_slot_inq_typeid,
    .inq_typeids = ncref_slot_inq_typeids,
    .inq_type_equal = ncref_slot_inq_type_equal,

    .inq_varid = ncref_slot_inq_varid,
    .inq_varids = ncref_slot_inq_varids,
    .inq_var_all = ncref_slot_inq_var_all,
    .inq_var_filter_ids = ncref_slot_inq_var_filter_ids,
    .inq_var_filter_info = ncref_slot_inq_var_filter_info,
    .inq_filter_avail = ncref_slot_inq_filter_avail,
    .inq_var_quantize = ncref_slot_inq_var_quantize,
    .var_par_access = ncref_slot_var_par_access,
    .set_var_chunk_cache = ncref_slot_set_var_chunk_cache,
    .get_var_chunk_cache = ncref_slot_get_var_chunk_cache,

    .get_vara = ncref_slot_get_vara,
    .get_vars = ncref_slot_get_vars,
    .get_varm = ncref_slot_get_varm,
    .put_vara = ncref_slot_put_vara,
    .put_vars = ncref_slot_put_vars,
    .put_varm = ncref_slot_put_varm,

    .def_grp = ncref_slot_def_grp,
    .def_dim = ncref_slot_def_dim,
    .def_var = ncref_slot_def_var,
    .rename_grp = ncref_slot_rename_grp,
    .rename_dim = ncref_slot_rename_dim,
    .rename_var = ncref_slot_rename_var,

    .set_fill = ncref_slot_set_fill,
    .def_var_fill = ncref_slot_def_var_fill,
    .def_var_chunking = ncref_slot_def_var_chunking,
    .def_var_filter = ncref_slot_def_var_filter,
    .def_var_deflate = ncref_slot_def_var_deflate,
    .def_var_fletcher32 = ncref_slot_def_var_fletcher32,
    .def_var_endian = ncref_slot_def_var_endian,
    .def_var_quantize = ncref_slot_def_var_quantize,

    REFUSE(inq_type, refuse_user_type),
    REFUSE(inq_user_type, refuse_user_type),
    REFUSE(inq_compound_field, refuse_user_type),
    REFUSE(inq_compound_fieldindex, refuse_compound_id),
    REFUSE(get_vlen_element, refuse_user_type),
    REFUSE(inq_enum_member, refuse_user_type),
    REFUSE(inq_enum_ident, refuse_user_type),

    REFUSE(def_compound, refuse_new_type),
    REFUSE(insert_compound, refuse_new_type),
    REFUSE(insert_array_compound, refuse_new_type),
    REFUSE(def_vlen, refuse_new_type),
    REFUSE(put_vlen_element, refuse_new_type),
    REFUSE(def_enum, refuse_new_type),
    REFUSE(insert_enum, refuse_new_type),
    REFUSE(def_opaque, refuse_new_type),
};

#include "dispatch/slots.h"

static int refuse_change(void)
{
    return NC_EPERM;
}

static int refuse_user_type(void)
{
    return NC_EBADTYPE;
}

static int refuse_compound_id(void)
{
    return NC_EBADTYPID;
}

static int refuse_enddef(void)
{
    return NC_ENOTINDEFINE;
}

/* A refusal reads no argument, and in C's calling conventions the caller removes them, so one
 * function serves slots of any signature. */
#define REFUSE(slot, refusal) .slot = (NCREF_SLOT(slot) *)(void (*)(void))(refusal)

const NC_Dispatch ncref_dispatch_table = {
    .model = NC_FORMATX_UDF0,
    .dispatch_version = NC_DISPATCH_VERSION,

    .sync = ncref_slot_do_nothing,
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

    REFUSE(_enddef, refuse_enddef),

    REFUSE(inq_type, refuse_user_type),
    REFUSE(inq_user_type, refuse_user_type),
    REFUSE(inq_compound_field, refuse_user_type),
    REFUSE(inq_compound_fieldindex, refuse_compound_id),
    REFUSE(get_vlen_element, refuse_user_type),
    REFUSE(inq_enum_member, refuse_user_type),
    REFUSE(inq_enum_ident, refuse_user_type),

    REFUSE(redef, refuse_change),
    REFUSE(set_fill, refuse_change),
    REFUSE(def_dim, refuse_change),
    REFUSE(rename_dim, refuse_change),
    REFUSE(rename_att, refuse_change),
    REFUSE(del_att, refuse_change),
    REFUSE(put_att, refuse_change),
    REFUSE(def_var, refuse_change),
    REFUSE(rename_var, refuse_change),
    REFUSE(put_vara, refuse_change),
    REFUSE(put_vars, refuse_change),
    REFUSE(put_varm, refuse_change),
    REFUSE(def_var_fill, refuse_change),
    REFUSE(def_grp, refuse_change),
    REFUSE(rename_grp, refuse_change),
    REFUSE(def_compound, refuse_change),
    REFUSE(insert_compound, refuse_change),
    REFUSE(insert_array_compound, refuse_change),
    REFUSE(def_vlen, refuse_change),
    REFUSE(put_vlen_element, refuse_change),
    REFUSE(def_enum, refuse_change),
    REFUSE(insert_enum, refuse_change),
    REFUSE(def_opaque, refuse_change),
    REFUSE(def_var_deflate, refuse_change),
    REFUSE(def_var_fletcher32, refuse_change),
    REFUSE(def_var_chunking, refuse_change),
    REFUSE(def_var_endian, refuse_change),
    REFUSE(def_var_filter, refuse_change),
    REFUSE(def_var_quantize, refuse_change),
};

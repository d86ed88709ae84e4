/* The dispatch table, and the function behind each slot that does more than refuse. They answer as
 * netCDF-C's HDF5 backend does, and any of their outputs may be null. */
#ifndef NCREF_DISPATCH_SLOTS_H
#define NCREF_DISPATCH_SLOTS_H

#include "dispatch/driver.h"

extern const NC_Dispatch ncref_dispatch_table;

/* The type of the function in a slot. */
#define NCREF_SLOT(slot) __typeof__(*ncref_dispatch_table.slot)

/* Checks the ncid. */
int ncref_slot_do_nothing(int ncid);

/* file.c */
NCREF_SLOT(abort) ncref_slot_abort;
NCREF_SLOT(close) ncref_slot_close;
NCREF_SLOT(inq_format) ncref_slot_inq_format;
NCREF_SLOT(inq_format_extended) ncref_slot_inq_format_extended;

/* groups.c */
NCREF_SLOT(inq) ncref_slot_inq;
NCREF_SLOT(inq_ncid) ncref_slot_inq_ncid;
NCREF_SLOT(inq_grps) ncref_slot_inq_grps;
NCREF_SLOT(inq_grpname) ncref_slot_inq_grpname;
NCREF_SLOT(inq_grpname_full) ncref_slot_inq_grpname_full;
NCREF_SLOT(inq_grp_parent) ncref_slot_inq_grp_parent;
NCREF_SLOT(inq_grp_full_ncid) ncref_slot_inq_grp_full_ncid;

/* dims.c */
NCREF_SLOT(inq_dimid) ncref_slot_inq_dimid;
NCREF_SLOT(inq_dim) ncref_slot_inq_dim;
NCREF_SLOT(inq_dimids) ncref_slot_inq_dimids;
NCREF_SLOT(inq_unlimdim) ncref_slot_inq_unlimdim;
NCREF_SLOT(inq_unlimdims) ncref_slot_inq_unlimdims;

/* attrs.c */
NCREF_SLOT(inq_att) ncref_slot_inq_att;
NCREF_SLOT(inq_attid) ncref_slot_inq_attid;
NCREF_SLOT(inq_attname) ncref_slot_inq_attname;
NCREF_SLOT(get_att) ncref_slot_get_att;
NCREF_SLOT(put_att) ncref_slot_put_att;
NCREF_SLOT(rename_att) ncref_slot_rename_att;
NCREF_SLOT(del_att) ncref_slot_del_att;

/* types.c */
NCREF_SLOT(inq_typeid) ncref_slot_inq_typeid;
NCREF_SLOT(inq_typeids) ncref_slot_inq_typeids;
NCREF_SLOT(inq_type_equal) ncref_slot_inq_type_equal;

/* vars.c */
NCREF_SLOT(inq_varid) ncref_slot_inq_varid;
NCREF_SLOT(inq_varids) ncref_slot_inq_varids;
NCREF_SLOT(inq_var_all) ncref_slot_inq_var_all;
NCREF_SLOT(inq_var_filter_ids) ncref_slot_inq_var_filter_ids;
NCREF_SLOT(inq_var_filter_info) ncref_slot_inq_var_filter_info;
NCREF_SLOT(inq_filter_avail) ncref_slot_inq_filter_avail;
NCREF_SLOT(inq_var_quantize) ncref_slot_inq_var_quantize;
NCREF_SLOT(var_par_access) ncref_slot_var_par_access;
NCREF_SLOT(set_var_chunk_cache) ncref_slot_set_var_chunk_cache;
NCREF_SLOT(get_var_chunk_cache) ncref_slot_get_var_chunk_cache;

/* values.c */
NCREF_SLOT(get_vara) ncref_slot_get_vara;
NCREF_SLOT(get_vars) ncref_slot_get_vars;
NCREF_SLOT(get_varm) ncref_slot_get_varm;
NCREF_SLOT(put_vara) ncref_slot_put_vara;
NCREF_SLOT(put_vars) ncref_slot_put_vars;
NCREF_SLOT(put_varm) ncref_slot_put_varm;

/* draft.c */
NCREF_SLOT(redef) ncref_slot_redef;
NCREF_SLOT(_enddef) ncref_slot_enddef;
NCREF_SLOT(sync) ncref_slot_sync;

/* define.c */
NCREF_SLOT(def_grp) ncref_slot_def_grp;
NCREF_SLOT(def_dim) ncref_slot_def_dim;
NCREF_SLOT(def_var) ncref_slot_def_var;
NCREF_SLOT(rename_grp) ncref_slot_rename_grp;
NCREF_SLOT(rename_dim) ncref_slot_rename_dim;
NCREF_SLOT(rename_var) ncref_slot_rename_var;

/* define_storage.c */
NCREF_SLOT(set_fill) ncref_slot_set_fill;
NCREF_SLOT(def_var_fill) ncref_slot_def_var_fill;
NCREF_SLOT(def_var_chunking) ncref_slot_def_var_chunking;
NCREF_SLOT(def_var_filter) ncref_slot_def_var_filter;
NCREF_SLOT(def_var_deflate) ncref_slot_def_var_deflate;
NCREF_SLOT(def_var_fletcher32) ncref_slot_def_var_fletcher32;
NCREF_SLOT(def_var_endian) ncref_slot_def_var_endian;
NCREF_SLOT(def_var_quantize) ncref_slot_def_var_quantize;

#endif

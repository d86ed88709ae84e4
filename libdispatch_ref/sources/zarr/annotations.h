/* NCZarr's annotations, in every layout that netCDF-C has written, and ncref's additions to them.
 * docs/reference/mapping.md describes the stored form. */
#ifndef NCREF_SOURCES_ZARR_ANNOTATIONS_H
#define NCREF_SOURCES_ZARR_ANNOTATIONS_H

#include "sources/zarr/store.h"

#define NCREF_NCZARR_GROUP "_nczarr_group"
#define NCREF_NCZARR_ARRAY "_nczarr_array"
#define NCREF_NCZARR_ATTR "_nczarr_attr"
#define NCREF_NCZARR_SUPERBLOCK "_nczarr_superblock"
/* True in the superblock of a store that a program has synced and not closed. The arrays' own
 * documents may be halfway to the next sync, so the consolidated metadata decides. */
#define NCREF_UNCLOSED "ncref_unclosed"
#define NCREF_DIMENSION_NAMES "_ARRAY_DIMENSIONS"
/* xarray would show the annotations on a v3 array, and then fail to write them to netCDF. So the
 * group keeps them, in this attribute, by the arrays' names. */
#define NCREF_MEMBER_ANNOTATIONS "_ncref_arrays"
/* In v3, the name of a _FillValue that xarray would refuse or misread, such as that of text. */
#define NCREF_HIDDEN_FILL "_ncref_FillValue"
/* The group that holds the parts of segmented variables, and its attribute that orders them. */
#define NCREF_SEGMENTS "_ncref_segments"
/* The version of ncref's additions. The first one is told by its absence. */
#define NCREF_FORM_VERSION "_ncref_version"

/* The root's attributes that hold the data set's records. */
#define NCREF_FINGERPRINTS "_ncref_targets"
#define NCREF_DIGESTS_ATTR "_ncref_fixed"
#define NCREF_STEPS_ATTR "_ncref_steps"
#define NCREF_OWNERS_ATTR "_ncref_owners"
#define NCREF_ORIGINS_ATTR "_ncref_origins"
#define NCREF_OVERLAPS_ATTR "_ncref_overlaps"
#define NCREF_OPTIONS_ATTR "_ncref_options"
#define NCREF_EDITS_ATTR "_ncref_edited"

/* An array's record of which chunks or shards ncref wrote (docs/reference/sets.md). A v3 group
 * keeps its arrays' records in the second attribute, as it does their annotations. */
#define NCREF_WRITTEN "_ncref_written"
#define NCREF_MEMBERS_WRITTEN "_ncref_arrays_written"

/* The record of an array with this metadata that was written whole. Null without memory. */
struct ncref_item *ncref_written_new_record(const struct ncref_item *metadata);
/* Whether the array has a record that says that this chunk or shard was written. */
bool ncref_was_written(const struct ncref_layout *array, uint64_t object);

/* One of NCZarr's three annotations, or null. netCDF-C 4.9.2 has them in .zgroup and .zarray. */
const struct ncref_item *ncref_annotation(const struct ncref_node *node, const char *name);
/* An annotation's member under its present name, or the one that it had up to netCDF-C 4.9.2. */
const struct ncref_item *ncref_annotation_member(const struct ncref_item *annotation,
                                                 const char *name, const char *former_name);

/* How `types` spells an atomic type, and the reverse; NC_NAT for an unknown spelling. */
const char *ncref_nczarr_type_name(nc_type type);
nc_type ncref_nczarr_type(const char *spelling);

/* Whether a name can be one part of a Zarr key. */
bool ncref_name_fits_key(const char *name);

/* Whether an attribute of this name belongs to the form, so that no program is shown it. */
bool ncref_attr_name_is_annotation(const char *name);

#endif

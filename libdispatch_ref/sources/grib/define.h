/* Steps that every variable of a GRIB file's data set takes. All lie in its root group. */
#ifndef NCREF_SOURCES_GRIB_DEFINE_H
#define NCREF_SOURCES_GRIB_DEFINE_H

#include "model/build.h"

/* Takes pairs of a name and a text, up to a null name. An empty or null text is left out. */
int ncref_grib_put_texts(struct ncref_attrs *attrs, const char *const *pairs,
                         struct ncref_error *err);
#define NCREF_GRIB_PUT_TEXTS(attrs, err, ...)                                                      \
    ncref_grib_put_texts(attrs, (const char *const[]){__VA_ARGS__, NULL}, err)

/* Finds the coordinate with this id (model/grib_ids.h), or adds it under the id's first word or
 * the like. Then it has no segment yet. With a `rank` of 1 and no `dims`, it gets a dimension of
 * its own of this `length`. */
struct ncref_grib_coordinate {
    const char *id;
    nc_type type;
    int rank;
    struct ncref_dim *const *dims;
    uint64_t length;
};
int ncref_grib_obtain(struct ncref_dataset *dataset, struct ncref_grib_coordinate wanted,
                      struct ncref_var **var, struct ncref_error *err);

/* A dimension without a coordinate, named `name` or the like. */
int ncref_grib_obtain_dim(struct ncref_dataset *dataset, const char *name, uint64_t length,
                          struct ncref_dim **dim, struct ncref_error *err);

/* Gives a variable an array whose chunks are fields: its last `grid_rank` dimensions whole. It
 * takes `codec` over, which is null if memory ran out. */
int ncref_grib_add_array(struct ncref_var *var, int grid_rank, struct ncref_item *codec,
                         struct ncref_chunk_index **index, struct ncref_error *err);
/* The settings of Kerchunk's codec, so that Python reads such a set too. */
struct ncref_item *ncref_grib_message_codec(const char *var, nc_type type);

#endif

/* A draft is a file that nc_create has made and nc_close has not ended. It has a data set like any
 * other, which the inquiry slots read and the defining slots change. Its values are the writer's.
 *
 * As in netCDF-C, one thread at a time defines a draft. */
#ifndef NCREF_DISPATCH_DRAFT_H
#define NCREF_DISPATCH_DRAFT_H

#include "dispatch/file.h"
#include "dispatch/storage.h"

#include <pthread.h>

struct ncref_draft_var {
    struct ncref_reported_storage storage;
    int quantize_mode;
    int quantize_digits;
    bool has_fixed_fill;
    struct ncref_attrs own_attrs; /* set aside while the metadata is written */
};

struct ncref_draft {
    char *name;
    struct ncref_create *writer; /* null once it is closed */
    pthread_mutex_t writer_lock; /* ncap2's threads get while one puts, and any thread may exit */
    int close_status;
    bool is_temporary; /* see struct ncref_create_request */
    ncref_host_converter *quantize;
    struct ncref_chunk_cache cache; /* what a new variable starts with */

    bool is_defining;
    bool has_been_defined; /* it has left define mode once */
    int fill_mode;
    struct ncref_draft_var *vars; /* by a variable's index */
    size_t var_capacity;
    size_t settled_count; /* of the first variables, whose storage can no longer change */
};

/* See struct ncref_driver. */
int ncref_draft_create(const struct ncref_create_request *request, struct ncref_file **file);
/* Completes the store. After an abort, a draft that never left define mode leaves none. */
int ncref_draft_close(struct ncref_file *file, bool is_abort);
/* Accepts null. */
void ncref_draft_free(struct ncref_draft *draft);

/* Finds the group of a call that would change it. A file that is no draft gives NC_EPERM. */
int ncref_find_draft(int ncid, struct ncref_subject *subject);
int ncref_find_draft_var(int ncid, int varid, struct ncref_subject *subject);

/* These enter and leave define mode, as netCDF-4 does by itself. The classic model refuses. */
int ncref_draft_need_define_mode(struct ncref_file *file);
int ncref_draft_need_data_mode(struct ncref_file *file);

/* Whether the file's format has the type, for a variable or an attribute. */
int ncref_draft_check_type(const struct ncref_file *file, nc_type type);
/* The classic model needs define mode for a name to grow. */
int ncref_draft_check_rename(const struct ncref_file *file, const char *old_name, const char *name);
/* Of a put's or a get's status, or an attribute's: the classic model lets bytes wrap around. */
int ncref_draft_excuse_bytes(const struct ncref_file *file, nc_type a, nc_type b, int status);

/* These take a checked slab, and report their failures. */
int ncref_draft_put(const struct ncref_subject *subject, const struct ncref_slab *slab,
                    const void *values, nc_type type);
int ncref_draft_get(const struct ncref_subject *subject, const struct ncref_slab *slab,
                    void *values, nc_type type);
/* Fails if the program's exit has closed the writer. */
int ncref_draft_check_open(const struct ncref_file *file);

static inline struct ncref_draft_var *ncref_draft_var_of(const struct ncref_subject *subject)
{
    return &subject->file->draft->vars[subject->var->index];
}

/* The attribute in which netCDF-4 records a mode of quantization, other than NC_NOQUANTIZE. */
static inline const char *ncref_quantize_attr_name(int mode)
{
    return mode == NC_QUANTIZE_BITGROOM     ? NC_QUANTIZE_BITGROOM_ATT_NAME
           : mode == NC_QUANTIZE_GRANULARBR ? NC_QUANTIZE_GRANULARBR_ATT_NAME
                                            : NC_QUANTIZE_BITROUND_ATT_NAME;
}

/* All formats but plain netCDF-4 have the classic model's rules. */
static inline bool ncref_draft_is_classic(const struct ncref_file *file)
{
    return file->dataset->format != NC_FORMAT_NETCDF4;
}

#endif

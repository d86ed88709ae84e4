/* Open files, and the way from an ncid to them.
 *
 * An ncid is `file << 16 | group`: the host picks the high half, and the low one is the group's id.
 * Nothing here takes a lock, so a fork or a signal never finds one held. */
#ifndef NCREF_DISPATCH_FILE_H
#define NCREF_DISPATCH_FILE_H

#include "dispatch/driver.h"
#include "model/targets.h"
#include "read/reader.h"

#include <stdatomic.h>

enum { NCREF_GROUP_BITS = 16, NCREF_GROUP_MASK = 0xffff, NCREF_MAX_FILES = 0x10000 };

/* Values of the chunk cache calls that mean nothing to ncref's cache, kept to be given back. */
struct ncref_cache_hints {
    _Atomic size_t size_bytes; /* only a draft's; a reader keeps its own */
    _Atomic size_t slots;
    _Atomic float preemption;
};

/* It has a reader or a draft. The first kind is fixed once open, apart from the hints. */
struct ncref_file {
    struct ncref_dataset *dataset;
    struct ncref_reader *reader;
    struct ncref_draft *draft;
    struct ncref_cache_hints *cache_hints; /* by a variable's index */
    size_t cache_hint_capacity;
    struct ncref_name_rules name_rules;
    bool is_parallel;
    struct ncref_stats stats_at_open;
    /* Of the data set's first indexes. Only overwrite.c fills these, when it needs them. */
    struct ncref_target_list targets;
    size_t walked_count;
};

extern
    __attribute__((visibility("hidden"))) struct ncref_file *_Atomic ncref_files[NCREF_MAX_FILES];

/* A file with no data set yet. Null, with a report, if memory ran out. */
struct ncref_file *ncref_file_new(const struct ncref_open_request *request);
/* Gives the variable of that index its first hints. False if memory ran out. */
bool ncref_file_add_hints(struct ncref_file *file, size_t index,
                          const struct ncref_chunk_cache *cache);

/* See struct ncref_driver. */
int ncref_file_open(const struct ncref_open_request *request, struct ncref_file **file);
int ncref_file_attach(struct ncref_file *file, int ncid);
void ncref_file_free(struct ncref_file *file);

/* Reports a failure under the set's name, and returns its code. */
int ncref_file_fail(const struct ncref_file *file, struct ncref_error *err);

/* The file of any of its groups' ncids, or null. */
static inline struct ncref_file *ncref_file_of(int ncid)
{
    return atomic_load_explicit(&ncref_files[(unsigned)ncid >> NCREF_GROUP_BITS],
                                memory_order_acquire);
}

static inline int ncref_ncid_of(int any_ncid, const struct ncref_group *group)
{
    return (any_ncid & ~NCREF_GROUP_MASK) | group->id;
}

/* What a call's ids stand for. */
struct ncref_subject {
    struct ncref_file *file;
    struct ncref_group *group;
    struct ncref_var *var;
};

static inline int ncref_find_group(int ncid, struct ncref_subject *subject)
{
    size_t id = (unsigned)ncid & NCREF_GROUP_MASK;
    subject->file = ncref_file_of(ncid);
    if (!subject->file || id >= subject->file->dataset->group_count)
        return NC_EBADID;
    subject->group = subject->file->dataset->groups[id];
    return NC_NOERR;
}

static inline int ncref_find_var(int ncid, int varid, struct ncref_subject *subject)
{
    NCREF_TRY(ncref_find_group(ncid, subject));
    if ((size_t)varid >= subject->group->vars.count)
        return NC_ENOTVAR;
    subject->var = subject->group->vars.entries[varid].value;
    return NC_NOERR;
}

static inline bool ncref_file_is_netcdf3(const struct ncref_file *file)
{
    int format = file->dataset->format;
    return format != 0 && format != NC_FORMAT_NETCDF4 && format != NC_FORMAT_NETCDF4_CLASSIC;
}

/* Any output of a slot may be null. */
#define NCREF_ANSWER(output, value)                                                                \
    do {                                                                                           \
        if (output)                                                                                \
            *(output) = (value);                                                                   \
    } while (0)

#endif

#include "dispatch/overwrite.h"

#include "dispatch/file.h"
#include "dispatch/report.h"
#include "io/location.h"
#include "model/targets.h"
#include "write/checks/checks.h"

#include <stdlib.h>
#include <sys/stat.h>

struct victim {
    char *location;
    struct stat file; /* zeroed in a bucket */
};

/* A file is known by its inode, since it is overwritten in place. */
static bool is_part_of(const char *location, const struct victim *victim)
{
    struct ncref_error ignored;
    struct stat file;
    if (!S_ISREG(victim->file.st_mode))
        return ncref_overlap_check_outside(location, victim->location, &ignored) == NC_EPERM;
    return ncref_location_is_local(location) && stat(location, &file) == 0 &&
           file.st_ino == victim->file.st_ino && file.st_dev == victim->file.st_dev;
}

/* The keys are targets. One that has no location is never read. */
static bool has_target_in(const struct ncref_dataset *dataset, const struct ncref_map *targets,
                          const struct victim *victim)
{
    bool has = false;
    for (size_t i = 0; i < targets->count && !has; i++) {
        struct ncref_error ignored;
        struct ncref_ref ref = {.target = targets->entries[i].key};
        char *location = NULL;
        has = ncref_target_location(dataset, &ref, &location, &ignored) == NC_NOERR &&
              is_part_of(location, victim);
        free(location);
    }
    return has;
}

static bool reads_from(struct ncref_file *file, const struct victim *victim)
{
    const struct ncref_dataset *dataset = file->dataset;
    if (is_part_of(dataset->location, victim))
        return true;
    if (dataset->holds_chunks || dataset->version)
        return false;
    if (dataset->fingerprints.count > 0)
        return has_target_in(dataset, &dataset->fingerprints, victim);

    /* Other sets must be walked, which is worth it only where they can name the victim. */
    bool may_name_it = victim->file.st_mode != 0 &&
                       (ncref_location_is_local(dataset->location) || *dataset->settings->remap);
    for (; may_name_it && file->walked_count < dataset->index_count; file->walked_count++) {
        struct ncref_error ignored; /* what cannot be walked cannot be read */
        (void)ncref_target_list_gather(&file->targets, dataset->indexes[file->walked_count], NULL,
                                       NULL, &ignored);
    }
    return has_target_in(dataset, &file->targets.by_name, victim);
}

int ncref_overwrite_check(const char *name)
{
    struct ncref_error err;
    struct victim victim = {0};
    if (ncref_location_from_user(name, &victim.location, &err) != NC_NOERR)
        return NC_NOERR; /* the create says what is wrong with the name */
    bool may_exist =
        !ncref_location_is_local(victim.location) || stat(victim.location, &victim.file) == 0;
    int status = NC_NOERR;
    for (size_t i = 0; may_exist && i < NCREF_MAX_FILES && status == NC_NOERR; i++) {
        struct ncref_file *file = ncref_files[i];
        if (file && file->reader && reads_from(file, &victim))
            status = NCREF_FAIL(&err, NC_EPERM,
                                "%s: cannot be overwritten, since this program has %s open and "
                                "reads it from there; choose another output",
                                ncref_location_shown(name).text,
                                ncref_location_shown(file->dataset->location).text);
    }
    if (status != NC_NOERR)
        ncref_report(err.text);
    free(victim.location);
    return status;
}

/* Which of the named files are new, which have changed, and which of the set's are gone. */
#include "join/append/state.h"

#include "io/disk/disk.h"
#include "io/location.h"
#include "join/provenance/overlaps.h"
#include "model/fingerprint.h"

#include <stdlib.h>
#include <string.h>

/* Gives the file its line, and lists it in `named` under the location that the set has for it. */
static int look_up(struct ncref_append *append, struct ncref_named_file *file,
                   struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_append_name_in_set(append, file->location, &location, err));
    file->line = ncref_map_get(&append->lines, location);
    int status = ncref_map_put(&append->named, location, file, err);
    if (status == NC_NOERR && !file->line &&
        ((file->line = ncref_overlaps_hidden_line(append->set, file->location)) ||
         (file->line = ncref_overlaps_hidden_line(append->set, location))))
        status = ncref_map_put(&append->lines, location, file->line, err);
    free(location);
    return status;
}

/* One byte of each named file that the set knows, and with --prune of its other targets too. */
struct inquiry {
    const struct ncref_append *append;
    struct ncref_request *requests;
    size_t *numbers; /* for each of them, its place among the append's `lines` */
    size_t count;
    struct ncref_disk disk;
};

/* A local file can be rewritten and keep its size and time, so it gets the check that a read would
 * make. No program can set back the time of its last change of status, though. The disk cache notes
 * that of a file which has passed, and so spares the next append the reading. */
static bool passes_check(const struct ncref_disk *disk, const char *line,
                         const struct ncref_fingerprint *fingerprint,
                         const struct ncref_request *reply)
{
    struct ncref_disk_hash key = {0};
    struct ncref_disk_hash version = {0};
    struct ncref_block nothing = {0};
    ncref_disk_hash_add(&key, line, strlen(line));
    bool is_settled = ncref_disk_hash_add_location(&key, reply->location) &&
                      ncref_disk_hash_add_version(&key, &reply->identity);
    bool has_passed = is_settled && ncref_disk_get(disk, &key, &version, &nothing);
    ncref_block_reset(&nothing);
    if (has_passed)
        return true;
    struct ncref_error difference;
    if (ncref_fingerprint_check(fingerprint, NCREF_CHECK_REQUESTS, false, reply, &difference) !=
        NC_NOERR)
        return false;
    if (is_settled)
        ncref_disk_put(disk, &key, &version, "", 1);
    return true;
}

static int find_state(void *context, size_t number, struct ncref_error *err)
{
    const struct inquiry *inquiry = context;
    const struct ncref_append *append = inquiry->append;
    const struct ncref_request *reply = &inquiry->requests[number];
    struct ncref_named_file *file =
        ncref_map_get(&append->named, append->lines.entries[inquiry->numbers[number]].key);
    if (!file)
        return NC_NOERR;
    file->state = reply->outcome == NCREF_GOT_ABSENT ? NCREF_FILE_GONE : NCREF_FILE_CHANGED;
    if (file->state == NCREF_FILE_GONE || !*file->line ||
        ncref_overlaps_is_due(append->set, ncref_file_id_of(file->line).text))
        return NC_NOERR;
    struct ncref_fingerprint fingerprint = {0};
    struct ncref_error difference;
    int status = ncref_fingerprint_parse(file->line, &fingerprint, err);
    if (status == NC_NOERR && ncref_fingerprint_matches(&fingerprint, &reply->identity)) {
        if (!ncref_location_is_local(reply->location) ||
            passes_check(&inquiry->disk, file->line, &fingerprint, reply))
            file->state = NCREF_FILE_SAME;
    } else if (status == NC_NOERR && append->how.join->overlap != NCREF_OVERLAP_REFUSE) {
        /* Only --overlap treats a touched file otherwise than a changed one. */
        if (ncref_fingerprint_check(&fingerprint, NCREF_CHECK_REQUESTS, true, reply, &difference) ==
            NC_NOERR)
            file->state = NCREF_FILE_TOUCHED;
    }
    ncref_fingerprint_reset(&fingerprint);
    return status;
}

/* Only a definite "no such file" counts as gone. */
static int ask_known(struct ncref_append *append, struct inquiry *inquiry, struct ncref_error *err)
{
    for (size_t i = 0; i < append->file_count; i++)
        NCREF_TRY(look_up(append, &append->files[i], err));
    const struct ncref_map *lines = &append->lines;
    inquiry->requests = calloc(lines->count + 1, sizeof *inquiry->requests);
    inquiry->numbers = calloc(lines->count + 1, sizeof *inquiry->numbers);
    if (!inquiry->requests || !inquiry->numbers)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < lines->count; i++) {
        const struct ncref_named_file *file = ncref_map_get(&append->named, lines->entries[i].key);
        if (!file && !append->how.prunes)
            continue;
        inquiry->numbers[inquiry->count] = i;
        inquiry->requests[inquiry->count++] =
            (struct ncref_request){.location = file ? file->location : lines->entries[i].key,
                                   .span = NCREF_SPAN_START,
                                   .length = 1,
                                   .flags = (append->how.prunes ? NCREF_MAY_BE_ABSENT : 0) |
                                            (file ? 0 : NCREF_ANY_CODING)};
    }
    NCREF_TRY(ncref_io_run(append->how.join->settings, inquiry->requests, inquiry->count, err));
    bool are_remote = false;
    const struct ncref_request *reply = inquiry->requests;
    for (size_t i = 0; i < inquiry->count; i++, reply++) {
        const struct ncref_map_entry *known = &lines->entries[inquiry->numbers[i]];
        are_remote |= !ncref_location_is_local(reply->location);
        if (reply->outcome == NCREF_GOT_ABSENT)
            NCREF_TRY(ncref_map_put(&append->gone, known->key, known->value, err));
    }
    return ncref_parallel_for(inquiry->count, ncref_io_threads(are_remote), find_state, inquiry,
                              err);
}

static int find_states(struct ncref_append *append, struct ncref_error *err)
{
    struct inquiry inquiry = {.append = append};
    (void)ncref_disk_open(&inquiry.disk, append->how.join->settings, NCREF_DISK_SCANS);
    int status = ask_known(append, &inquiry, err);
    ncref_disk_close(&inquiry.disk);
    for (size_t i = 0; i < inquiry.count; i++)
        ncref_block_reset(&inquiry.requests[i].body);
    free(inquiry.requests);
    free(inquiry.numbers);
    return status;
}

int ncref_append_select(struct ncref_append *append, const char *const *locations, size_t count,
                        bool *is_wanted, struct ncref_error *err)
{
    append->files = calloc(count + 1, sizeof *append->files);
    if (!append->files)
        return NCREF_FAIL_MEMORY(err);
    for (; append->file_count < count; append->file_count++)
        if (!(append->files[append->file_count].location = strdup(locations[append->file_count])))
            return NCREF_FAIL_MEMORY(err);
    if (append->set && append->how.prunes)
        NCREF_TRY(ncref_append_list_targets(append, err));
    if (append->set)
        NCREF_TRY(find_states(append, err));
    for (size_t i = 0; i < count; i++)
        is_wanted[i] = append->files[i].state < NCREF_FILE_SAME;
    return NC_NOERR;
}

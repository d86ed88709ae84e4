/* In a large remote file, each variable's header, attributes and chunk index lie beside its data,
 * and libhdf5 would ask for them one round trip at a time.
 *
 * So a group is first read in dry runs: each member is followed up to the first bytes that are not
 * here yet, those are fetched for all members together, and so on. A dry run makes the library's
 * calls fail midway, so it happens in a child process, whose state is thrown away. */
#include "helpers/hdf5/objects.h"

#include "base/checked.h"
#include "base/helper.h"
#include "io/location.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAST_FILE_BYTES (2 * NCREF_MIB)
#define LEAST_MEMBERS 4
#define SAMPLED_MEMBERS 16
#define WINDOW_BYTES (16 * NCREF_KIB)
#define MOST_MISSES 2048
#define MOST_ROUNDS 12
/* More would push the first of it out of the input's cache. */
#define MOST_BYTES (16 * NCREF_MIB)
#define MOST_SECONDS 10

/* Shared with the child. */
struct misses {
    size_t count;
    struct ncref_range ranges[MOST_MISSES];
};

/* A dry run follows every `step`-th member. */
struct run {
    const struct ncref_scan *scan;
    size_t step;
    size_t seen;
};

static int note_misses(void *context, const struct ncref_ranges *ranges, struct ncref_block *bytes,
                       struct ncref_error *err)
{
    (void)bytes;
    struct misses *misses = context;
    for (size_t i = 0; i < ranges->count && misses->count < MOST_MISSES; i++)
        misses->ranges[misses->count++] = ranges->items[i];
    return NCREF_FAIL(err, NCREF_EFETCH, "not fetched yet");
}

struct members {
    const struct ncref_input *input;
    size_t count;
    size_t at_hand; /* those whose headers start in bytes that are here */
};

static herr_t count_link(hid_t group, const char *name, const H5L_info_t *info, void *context)
{
    (void)group;
    (void)name;
    struct members *members = context;
    /* An address, or from HDF5 1.12 on a token that starts with it. It serves only as a hint. */
    uint64_t address = 0;
    memcpy(&address, &info->u, sizeof address);
    members->count++;
    members->at_hand += ncref_input_has_ready(members->input, (struct ncref_range){address, 1});
    return H5_ITER_CONT;
}

static struct members count_links(const struct ncref_input *input, hid_t group)
{
    struct members members = {.input = input};
    (void)H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, count_link, &members);
    return members;
}

static herr_t skip_attribute(hid_t object, const char *name, const H5A_info_t *info, void *context)
{
    (void)object;
    (void)name;
    (void)info;
    (void)context;
    return H5_ITER_CONT;
}

static herr_t touch_member(hid_t group, const char *name, const H5L_info_t *info, void *context)
{
    struct run *run = context;
    if (run->seen++ % run->step != 0)
        return H5_ITER_CONT;
    hid_t object =
        info->type == H5L_TYPE_HARD ? H5Oopen(group, name, H5P_DEFAULT) : H5I_INVALID_HID;
    if (object >= 0)
        (void)H5Aiterate2(object, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, skip_attribute, NULL);
    ncref_hdf5_clear_read_failure();
    if (H5Iget_type(object) == H5I_GROUP)
        (void)count_links(run->scan->input, object);
    if (H5Iget_type(object) == H5I_DATASET && !run->scan->options->is_lazy) {
        hid_t space = H5Dget_space(object);
        struct ncref_error ignored;
        uint64_t count = 0;
        NCREF_SCOPED_ID properties = H5Dget_create_plist(object);
        if (H5Pget_layout(properties) == H5D_CHUNKED)
            (void)ncref_hdf5_count_chunks(object, space, H5Sget_simple_extent_ndims(space), &count,
                                          &ignored);
    }
    ncref_hdf5_clear_read_failure();
    return H5_ITER_CONT;
}

static void dry_run(const struct ncref_scan *scan, hid_t group, size_t step, struct misses *misses)
{
    struct ncref_input *input = scan->input;
    misses->count = 0;
    pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGALRM, SIG_DFL);
        close(NCREF_HELPER_CHANNEL); /* so that its crash is not reported as the helper's */
        alarm(MOST_SECONDS);
        input->fetch = note_misses;
        input->context = misses;
        input->window_bytes = WINDOW_BYTES;
        (void)H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, touch_member,
                         &(struct run){scan, step, 0});
        _exit(0);
    }
    if (child > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

static int fetch_in_rounds(const struct ncref_scan *scan, hid_t group, struct misses *misses,
                           struct ncref_error *err)
{
    uint64_t bytes = 0;
    for (int round = 0; round < MOST_ROUNDS && bytes < MOST_BYTES; round++) {
        dry_run(scan, group, 1, misses);
        struct ncref_ranges ranges = {.items = misses->ranges, .count = misses->count};
        if (ranges.count == 0)
            break;
        ncref_ranges_merge(&ranges, 0);
        for (size_t i = 0; i < ranges.count; i++)
            bytes += ranges.items[i].length;
        NCREF_TRY(ncref_input_prefetch(scan->input, ranges.items, ranges.count, err));
    }
    return NC_NOERR;
}

int ncref_hdf5_prefetch_members(const struct ncref_scan *scan, hid_t group, struct ncref_error *err)
{
    const struct ncref_input *input = scan->input;
    if (ncref_location_is_local(input->location) || input->identity.size < LEAST_FILE_BYTES)
        return NC_NOERR;
    struct members members = count_links(input, group);
    /* A dry run takes several times as long as the scan of a few variables that are at hand. */
    if (members.count < LEAST_MEMBERS ||
        (members.count <= SAMPLED_MEMBERS && members.at_hand == members.count))
        return NC_NOERR;
    struct misses *misses =
        mmap(NULL, sizeof *misses, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (misses == MAP_FAILED)
        return NCREF_FAIL_MEMORY(err);
    /* Where many variables were defined at once, a sample shows that their headers are all here. */
    size_t step = scan->options->is_lazy ? members.count / SAMPLED_MEMBERS : 0;
    if (step > 1)
        dry_run(scan, group, step, misses);
    int status =
        step > 1 && misses->count == 0 ? NC_NOERR : fetch_in_rounds(scan, group, misses, err);
    (void)munmap(misses, sizeof *misses);
    return status;
}

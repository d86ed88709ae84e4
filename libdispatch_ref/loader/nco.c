#include "loader/nco.h"

#include "base/checked.h"
#include "loader/host.h"
#include "loader/module.h"
#include "loader/route.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOVE "/bin/mv -f "
#define COPY "/bin/cp "
#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

/* An operator has one output. */
static atomic_int store_ncid; /* 0 if that is no store */
static atomic_int open_count;

/* Where ".pid123." starts in `text`, with this process's id, or null. */
static const char *find_pid(const char *text)
{
    if (!strstr(text, ".pid"))
        return NULL;
    char mark[32];
    snprintf(mark, sizeof mark, ".pid%ld.", (long)getpid());
    return strstr(text, mark);
}

size_t ncref_nco_output_size(const char *name)
{
    const char *mark = name ? find_pid(name) : NULL;
    if (!mark || strchr(mark, '/') || strcmp(strrchr(mark, '.'), ".tmp") != 0)
        return 0;
    return (size_t)(mark - name);
}

void ncref_nco_note_store(int ncid)
{
    store_ncid = ncid;
    open_count = 1;
}

bool ncref_nco_reopen(const char *name, int *ncid)
{
    if (open_count == 0 || !ncref_ends_as_store(name, ncref_nco_output_size(name)))
        return false;
    open_count++;
    *ncid = store_ncid;
    return true;
}

bool ncref_nco_close_reopened(int ncid)
{
    return open_count > 0 && ncid == store_ncid && --open_count > 0;
}

int ncref_nco_check_output(const char *output)
{
    /* The last is Icechunk's. */
    static const char *const roots[] = {"zarr.json", ".zgroup", ".zarray", ".zmetadata",
                                        "snapshots"};
    for (size_t i = 0; i < NCREF_COUNT_OF(roots); i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", output, roots[i]) < PATH_MAX &&
            access(path, F_OK) == 0) {
            ncref_loader_report("%s: NCO would move a netCDF file into this folder and leave its "
                                "data as they are; name another output, which ends in .zarr if "
                                "it is to be a store",
                                output);
            return NC_EEXIST;
        }
    }
    return NC_NOERR;
}

void ncref_nco_explain_append(const char *name)
{
    size_t size = ncref_nco_output_size(name);
    if (ncref_ends_as_store(name, size))
        ncref_loader_report("%.*s: %s", (int)size, name, NCREF_CANNOT_CHANGE);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* libnco asks for the block size of its output's folder, and exits if that is in a bucket. */
NCREF_EXPORT size_t nco_fl_blocksize(const char *output);
size_t nco_fl_blocksize(const char *output)
{
    __typeof__(nco_fl_blocksize) *own = NEXT(nco_fl_blocksize);
    bool is_url = strstr(output, "://") && ncref_names_new_store(output);
    return own ? own(is_url ? "." : output) : BUFSIZ;
}

/* libnco looks for each input on disk, and exits if that is a pattern or in a bucket. It gets a
 * name that it finds instead, and so fills in its other results itself. It frees the name that it
 * is given. */
NCREF_EXPORT char *nco_fl_mk_lcl(char *input, const char *folder, uintptr_t tries_tape,
                                 void *is_fetched);
char *nco_fl_mk_lcl(char *input, const char *folder, uintptr_t tries_tape, void *is_fetched)
{
    __typeof__(nco_fl_mk_lcl) *own = NEXT(nco_fl_mk_lcl);
    if (!own)
        return input;
    bool is_in_bucket = starts_with(input, "s3://") || starts_with(input, "gs://");
    bool is_local_pattern = !strstr(input, "://") && ncref_may_be_pattern(input);
    char *found = is_in_bucket || is_local_pattern ? strdup("/dev/null") : NULL;
    if (!found)
        return own(input, folder, tries_tape, is_fetched);
    free(own(found, folder, tries_tape, is_fetched));
    return input;
}

static bool is_move_of_store(const char *command)
{
    const char *mark = store_ncid != 0 && starts_with(command, MOVE) ? find_pid(command) : NULL;
    return mark && ncref_ends_as_store(command, (size_t)(mark - command));
}

/* Whether a command's next argument, as NCO escapes it, names a file. */
static bool starts_with_file(const char *arguments)
{
    char path[PATH_MAX];
    size_t size = 0;
    for (const char *at = arguments; *at && *at != ' ' && size + 1 < sizeof path; at++) {
        at += at[0] == '\\' && at[1];
        path[size++] = *at;
    }
    path[size] = '\0';
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

/* These two copy their input with the shell and edit the copy. "-r" is for the host's own Zarr.
 * A file's copy would be no store, or would land inside one. A store cannot be copied, and NCO
 * would then edit whatever had the output's name before. */
static bool is_copy_of_or_to_store(const char *command)
{
    const char *program = program_invocation_short_name;
    return (strcmp(program, "ncatted") == 0 || strcmp(program, "ncrename") == 0) &&
           starts_with(command, COPY) && !starts_with(command, COPY "-r ") &&
           (ncref_ends_as_store(command, strlen(command)) ||
            !starts_with_file(command + strlen(COPY)));
}

/* NCO heeds only a positive status of a move, and only -1 of a copy. */
NCREF_EXPORT int system(const char *command)
{
    if (command && is_move_of_store(command))
        return open_count == 0 ? 0 : 1; /* a store that is still open would be dropped at exit */
    if (!command || !is_copy_of_or_to_store(command))
        return NEXT(system)(command);
    ncref_loader_report("%s can only copy and edit a netCDF file. For a store, copy it to a file "
                        "with nccopy, edit that, and copy it back",
                        program_invocation_short_name);
    return -1;
}

#include "io/local/folder.h"

#include "base/buf.h"
#include "io/io.h"
#include "io/local/errors.h"
#include "io/location.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FOLDERS 16

struct walk {
    struct ncref_buf path; /* of the entry at hand; PATH_MAX bounds the depth */
    size_t root_size;
    enum ncref_depth depth;
    ncref_folder_visitor *visit;
    void *context;
    struct ncref_error *err;
};

static int walk_folder(struct walk *walk);

static int walk_entry(struct walk *walk, DIR *folder, const char *name)
{
    struct stat info;
    if (fstatat(dirfd(folder), name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? NC_NOERR
                               : ncref_fail_errno_at(walk->err, walk->path.data, "examine");
    if (S_ISDIR(info.st_mode) && walk->depth == NCREF_DESCENDANTS)
        return walk_folder(walk);
    if (S_ISLNK(info.st_mode) && fstatat(dirfd(folder), name, &info, 0) != 0)
        info.st_size = 0;
    struct ncref_folder_entry entry = {.name = walk->path.data + walk->root_size + 1,
                                       .size = S_ISDIR(info.st_mode) ? 0 : (uint64_t)info.st_size,
                                       .modified_ns = ncref_nanoseconds(info.st_mtim),
                                       .etag = "",
                                       .is_folder =
                                           S_ISDIR(info.st_mode) && walk->depth == NCREF_CHILDREN};
    return walk->visit(walk->context, &entry, walk->err);
}

static int walk_folder(struct walk *walk)
{
    DIR *folder = opendir(walk->path.data);
    if (!folder)
        return errno == ENOENT ? NC_NOERR : ncref_fail_errno_at(walk->err, walk->path.data, "list");
    size_t size = walk->path.size;
    int status = NC_NOERR;
    while (status == NC_NOERR) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            status = errno ? ncref_fail_errno_at(walk->err, walk->path.data, "list") : NC_NOERR;
            break;
        }
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        ncref_buf_printf(&walk->path, "/%s", entry->d_name);
        status = walk->path.failed ? NCREF_FAIL_MEMORY(walk->err)
                                   : walk_entry(walk, folder, entry->d_name);
        ncref_buf_truncate(&walk->path, size);
    }
    closedir(folder);
    return status;
}

int ncref_folder_list(const char *folder, enum ncref_depth depth, ncref_folder_visitor *visit,
                      void *context, struct ncref_error *err)
{
    struct walk walk = {.root_size = strlen(folder),
                        .depth = depth,
                        .visit = visit,
                        .context = context,
                        .err = err};
    ncref_buf_puts(&walk.path, folder);
    int status = walk.path.failed ? NCREF_FAIL_MEMORY(err) : walk_folder(&walk);
    ncref_buf_reset(&walk.path);
    return status;
}

int ncref_folder_delete(const char *folder, const char *const *keys, size_t count,
                        struct ncref_error *err)
{
    for (size_t i = 0; i < count; i++) {
        char *path;
        NCREF_TRY(ncref_location_join(folder, keys[i], &path, err));
        int status = unlink(path) == 0 || errno == ENOENT
                         ? NC_NOERR
                         : ncref_fail_errno_at(err, path, "delete");
        const char *key = path + strlen(path) - strlen(keys[i]);
        for (char *slash; status == NC_NOERR && (slash = strrchr(key, '/'));) {
            *slash = '\0';
            if (rmdir(path) != 0)
                break;
        }
        free(path);
        NCREF_TRY(status);
    }
    return NC_NOERR;
}

static int remove_if_empty(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about;
    if (kind == FTW_DP && place->level > 0)
        (void)rmdir(path);
    return 0;
}

void ncref_folder_prune(const char *folder)
{
    (void)nftw(folder, remove_if_empty, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

void ncref_remove_tree(const char *path)
{
    (void)nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* Works upwards, because nearly always only the last is missing. */
bool ncref_make_parents(char *path, mode_t mode)
{
    char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return false;
    *slash = '\0';
    bool is_there = mkdir(path, mode) == 0 || errno == EEXIST;
    if (!is_there && errno == ENOENT && ncref_make_parents(path, mode))
        is_there = mkdir(path, mode) == 0 || errno == EEXIST;
    *slash = '/';
    return is_there;
}

#include "io/local/folder.h"

#include "base/buf.h"
#include "io/local/errors.h"
#include "io/location.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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
    struct ncref_folder_entry entry = {
        .name = walk->path.data + walk->root_size + 1,
        .size = S_ISDIR(info.st_mode) ? 0 : (uint64_t)info.st_size,
        .modified_ns = info.st_mtim.tv_sec * INT64_C(1000000000) + info.st_mtim.tv_nsec,
        .etag = "",
        .is_folder = S_ISDIR(info.st_mode) && walk->depth == NCREF_CHILDREN};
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
    enum { OPEN_FOLDERS = 16 };
    (void)nftw(folder, remove_if_empty, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* The names of drafts. Some tell their process, so that a later one can remove what it left. */
#include "io/local/draft.h"

#include "base/buf.h"
#include "base/crc32c.h"
#include "io/local/folder.h"
#include "io/write.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define TEMPORARY_PREFIX ".ncref-"
#define TEMPORARY_DIGITS 16
#define PART "????????" /* for fnmatch */
#define OWNED_NAME TEMPORARY_PREFIX PART PART "-" PART "-" PART "-" PART
#define ABANDONED_S (24 * 60 * 60)

/* Where its parts start: the hashes of the final name and of the machine, and the process id. */
enum { NAME_AT = 24, MACHINE_AT = 33, PROCESS_AT = 42, NAME_BYTES = 50 };

static unsigned hash_name(const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    return ncref_crc32c(0, name, strlen(name));
}

/* Equal for processes that see each other's ids, so containers count as machines. */
static unsigned hash_machine(void)
{
    char host[256] = "";
    struct stat space = {0};
    (void)gethostname(host, sizeof host - 1);
    (void)stat("/proc/self/ns/pid", &space);
    return ncref_crc32c((uint32_t)space.st_ino, host, strlen(host));
}

char *ncref_temporary_path(const char *path, bool is_owned)
{
    unsigned long long chance = 0;
    if (getrandom(&chance, sizeof chance, 0) < 0)
        return NULL;
    char owner[NAME_BYTES] = "";
    if (is_owned)
        (void)snprintf(owner, sizeof owner, "-%08x-%08x-%08x", hash_name(path), hash_machine(),
                       (unsigned)getpid());
    return ncref_format("%.*s/" TEMPORARY_PREFIX "%0*llx%s", (int)(strrchr(path, '/') - path), path,
                        TEMPORARY_DIGITS, chance, owner);
}

bool ncref_name_is_temporary(const char *name)
{
    const char *slash = strrchr(name, '/');
    name = slash ? slash + 1 : name;
    if (strncmp(name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) != 0)
        return false;
    name += strlen(TEMPORARY_PREFIX);
    return strspn(name, "0123456789abcdef") == TEMPORARY_DIGITS && name[TEMPORARY_DIGITS] == '\0';
}

static unsigned part_at(const char *name, size_t start)
{
    return (unsigned)strtoul(name + start, NULL, 16);
}

static bool is_abandoned(const char *draft, const char *name)
{
    pid_t process = (pid_t)part_at(name, PROCESS_AT);
    if (part_at(name, MACHINE_AT) == hash_machine() && process > 0 && kill(process, 0) != 0 &&
        errno == ESRCH)
        return true;
    struct stat about;
    return lstat(draft, &about) == 0 && time(NULL) - about.st_mtime > ABANDONED_S;
}

/* What was set aside may be the only copy of the folder that it belongs to. */
static void settle(const char *path, const char *draft, const char *name)
{
    bool is_aside = name[NAME_BYTES] != '\0';
    bool is_ours = part_at(name, NAME_AT) == hash_name(path);
    if (is_aside && is_ours && access(path, F_OK) != 0)
        (void)rename(draft, path);
    else if (!is_aside || is_ours)
        ncref_remove_tree(draft);
}

void ncref_drafts_sweep(const char *path)
{
    char *folder = strndup(path, (size_t)(strrchr(path, '/') - path) + 1);
    DIR *listing = folder ? opendir(folder) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (fnmatch(OWNED_NAME, name, 0) != 0 &&
            fnmatch(OWNED_NAME NCREF_ASIDE_SUFFIX, name, 0) != 0)
            continue;
        char *draft = ncref_format("%s%s", folder, name);
        if (draft && is_abandoned(draft, name))
            settle(path, draft, name);
        free(draft);
    }
    if (listing)
        closedir(listing);
    free(folder);
}

/* Loads the driver, and serves the calls of ncref.h that need no host. */
#include "loader/module.h"

#include "loader/host.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_BYTES = 512 };

static const struct ncref_driver *_Atomic driver;
static char why_not_loaded[MESSAGE_BYTES];
static _Thread_local char last_message[MESSAGE_BYTES];

/* The loader's name may be relative to a working directory that has since changed, which the
 * dynamic linker's record of its folder is not. It may also be a link to the real file. */
static bool find_own_folder(char path[PATH_MAX])
{
    Dl_info self;
    void *library = NULL;
    char folder[PATH_MAX];
    char name[PATH_MAX];
    if (!dladdr1(why_not_loaded, &self, &library, RTLD_DL_LINKMAP) ||
        dlinfo(library, RTLD_DI_ORIGIN, folder) != 0 ||
        snprintf(name, sizeof name, "%s/%s", folder, basename(self.dli_fname)) >= PATH_MAX ||
        !realpath(name, path))
        return false;
    *strrchr(path, '/') = '\0';
    return true;
}

/* Returns what went wrong, or null. */
static const char *try_loading(void)
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    if (!find_own_folder(folder) ||
        snprintf(path, sizeof path, "%s/ncref/driver.so", folder) >= PATH_MAX)
        return "libncref.so is no longer where it was loaded from";
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct ncref_driver *found = module ? dlsym(module, "ncref_driver") : NULL;
    if (!found)
        return dlerror();
    if (strcmp(found->version, NCREF_VERSION) != 0)
        return "it is of another version than libncref.so";
    driver = found;
    return NULL;
}

static void load_once(void)
{
    const char *cause = try_loading();
    if (cause)
        snprintf(why_not_loaded, sizeof why_not_loaded, "%s", cause);
}

const struct ncref_driver *ncref_driver_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (!driver)
        ncref_loader_report("cannot load the driver, so sets cannot be opened: %s", why_not_loaded);
    return driver;
}

const struct ncref_driver *ncref_driver_if_loaded(void)
{
    return driver;
}

void ncref_loader_report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_message, sizeof last_message, format, arguments);
    va_end(arguments);
    if (driver)
        driver->report(last_message);
    else
        fprintf(stderr, "ncref: %s\n", last_message);
}

NCREF_EXPORT const char *ncref_version(void)
{
    return NCREF_VERSION;
}

NCREF_EXPORT const char *ncref_last_error(void)
{
    return driver && *driver->last_error() ? driver->last_error() : last_message;
}

NCREF_EXPORT int ncref_inq_stats(struct ncref_stats *stats)
{
    if (!stats)
        return NC_EINVAL;
    *stats = (struct ncref_stats){0};
    if (driver)
        driver->inq_stats(stats);
    return NC_NOERR;
}

NCREF_EXPORT int ncref_set(const char *name, const char *value)
{
    return ncref_driver_load() ? driver->set(name, value) : NC_ENOTBUILT;
}

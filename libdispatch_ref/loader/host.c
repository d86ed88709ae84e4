#include "loader/host.h"

#include "base/checked.h"
#include "loader/module.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

/* Every host has it, and the loader does not. */
#define HOST_MARK "nc_def_user_format"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local unsigned depth;

static void *find_symbol(void *scope, const char *name)
{
    void *symbol = dlsym(scope, name);
    if (!symbol)
        dlerror(); /* or the program's next look would find this failure */
    return symbol;
}

static void *open_library(const char *name, int flags)
{
    void *library = dlopen(name, RTLD_LAZY | flags);
    if (!library)
        dlerror();
    return library;
}

static void *library_holding(const void *address)
{
    Dl_info place;
    return address && dladdr(address, &place) ? open_library(place.dli_fname, RTLD_NOLOAD) : NULL;
}

/* Python loads its extension modules, and netCDF-C with them, outside the global scope. */
static void *host_among_dependencies(const void *caller)
{
    void *library = library_holding(caller);
    if (!library)
        return NULL;
    void *mark = find_symbol(library, HOST_MARK);
    dlclose(library);
    return library_holding(mark);
}

static int note_host_name(struct dl_phdr_info *library, size_t size, void *found)
{
    (void)size;
    const char *name = basename(library->dlpi_name);
    size_t stem = strlen("libnetcdf");
    if (strncmp(name, "libnetcdf", stem) != 0 || strcspn(name, ".-_") != stem ||
        strstr(name, "c++"))
        return 0;
    *(const char **)found = library->dlpi_name;
    return 1;
}

/* A tail call or a foreign function interface hides the caller. */
static void *host_by_name(void)
{
    const char *name = NULL;
    dl_iterate_phdr(note_host_name, &name);
    return name ? open_library(name, RTLD_NOLOAD) : NULL;
}

/* The linker drops netCDF-C from a program that calls only what the loader has too. */
static void *host_not_yet_loaded(void)
{
    static const char *const names[] = {"libnetcdf.so", "libnetcdf.so.22", "libnetcdf.so.19"};
    void *library = NULL;
    for (size_t i = 0; !library && i < NCREF_COUNT_OF(names); i++)
        library = open_library(names[i], RTLD_LOCAL);
    return library;
}

bool ncref_host_find(const void *caller, struct ncref_host *host)
{
    host->scope = RTLD_NEXT;
    if (find_symbol(RTLD_NEXT, HOST_MARK))
        return true;
    host->scope = host_among_dependencies(caller);
    if (!host->scope)
        host->scope = host_by_name();
    if (!host->scope)
        host->scope = host_not_yet_loaded();
    if (host->scope && find_symbol(host->scope, HOST_MARK))
        return true;
    ncref_loader_report("cannot find netCDF-C as a shared library in this program");
    return false;
}

void *ncref_host_symbol(const struct ncref_host *host, const char *name)
{
    return find_symbol(host->scope, name);
}

void ncref_host_enter(void)
{
    if (depth++ == 0)
        pthread_mutex_lock(&turn);
}

void ncref_host_leave(void)
{
    if (--depth == 0)
        pthread_mutex_unlock(&turn);
}

bool ncref_host_is_entered(void)
{
    return depth > 0;
}

/* fork does not wait for its turn: another thread's open may be a slow one over OPeNDAP. */
static void forget_other_threads(void)
{
    if (depth == 0)
        pthread_mutex_init(&turn, NULL);
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_other_threads);
}

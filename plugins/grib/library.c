#include "plugins/grib/library.h"

#include "base/installed.h"

#include <dlfcn.h>
#include <pthread.h>

#define MODULE "ncref/grib.so"

static pthread_once_t module_once = PTHREAD_ONCE_INIT;
static ncref_grib_reader *reader;
static ncref_grib_describer *describer;
static struct ncref_error module_error;

static void load_module(void)
{
    char path[PATH_MAX];
    bool is_installed = ncref_installed_path(MODULE, path, &module_error) == NC_NOERR;
    void *module = is_installed ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (module) {
        *(void **)&reader = dlsym(module, "ncref_grib_read");
        *(void **)&describer = dlsym(module, "ncref_grib_describe");
    }
    if (!reader)
        ncref_error_set(&module_error, NCREF_EUNKNOWN, "GRIB needs ncref built with ecCodes (%s)",
                        is_installed ? dlerror() : MODULE " cannot be found");
}

int ncref_grib_ask(struct ncref_grib_query *query, struct ncref_error *err)
{
    pthread_once(&module_once, load_module);
    if (!reader)
        return ncref_error_copy(err, &module_error);
    return reader(query) ? NC_NOERR
                         : NCREF_FAIL(err, NCREF_ECORRUPT, "ecCodes: %s", query->failure);
}

void ncref_grib_describe_library(char *text, size_t size)
{
    pthread_once(&module_once, load_module);
    *text = '\0';
    if (describer)
        describer(text, size);
}

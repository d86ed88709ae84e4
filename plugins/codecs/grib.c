/* Kerchunk's grib: a GRIB message, which yields its values or its grid. ecCodes is large, so it
 * lives in a module that the first such chunk loads. */
#include "plugins/modules/grib.h"
#include "base/installed.h"
#include "plugins/registry.h"
#include "plugins/workspace.h"

#include <dlfcn.h>
#include <pthread.h>

#define MODULE "ncref/grib.so"

struct grib {
    enum ncref_grib_part part;
    struct ncref_dtype dtype;
};

static pthread_once_t module_once = PTHREAD_ONCE_INIT;
static ncref_grib_decoder *decoder;
static struct ncref_error module_error;

static void load_module(void)
{
    char path[PATH_MAX];
    bool is_installed = ncref_installed_path(MODULE, path, &module_error) == NC_NOERR;
    void *module = is_installed ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (module)
        *(void **)&decoder = dlsym(module, "ncref_grib_decode");
    if (!decoder)
        ncref_error_set(&module_error, NCREF_EUNKNOWN, "it needs ncref built with ecCodes (%s)",
                        is_installed ? dlerror() : MODULE " cannot be found");
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct grib *grib = config;
    const char *var = ncref_json_member_text(setup->parameters, "var");
    if (var && strcmp(var, "latitude") == 0)
        grib->part = NCREF_GRIB_LATITUDES;
    if (var && strcmp(var, "longitude") == 0)
        grib->part = NCREF_GRIB_LONGITUDES;
    if (!ncref_dtype_is_number(setup->dtype) ||
        setup->flow.size != setup->element_count * setup->dtype->size || !setup->flow.is_exact)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "it must come first, in an array of numbers");
    grib->dtype = *setup->dtype;
    ncref_setup_compresses(setup);
    /* A message can be larger than its values as this type. */
    setup->flow.size += 2 * setup->element_count * sizeof(double);
    return NC_NOERR;
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct grib *grib = pass->config;
    pthread_once(&module_once, load_module);
    if (!decoder) {
        *err = module_error;
        return NCREF_EUNKNOWN;
    }
    size_t count = pass->expected.size / grib->dtype.size;
    NCREF_TRY(ncref_pass_reserve(pass, pass->expected.size, err));
    struct ncref_block values = ncref_workspace_borrow();
    int status = ncref_block_resize(&values, count * sizeof(double), err);
    if (status == NC_NOERR) {
        const char *failure =
            decoder(pass->in, pass->in_size, grib->part, (void *)values.data, count);
        if (failure)
            status = NCREF_FAIL(err, NCREF_ECORRUPT, "%s", failure);
        else
            ncref_numbers_cast(pass->out, &grib->dtype, values.data, &ncref_float64, count);
    }
    ncref_workspace_return(&values);
    return status;
}

const struct ncref_codec ncref_codec_grib = {
    .name = "grib",
    .config_size = sizeof(struct grib),
    .configure = configure,
    .decode = decode,
};

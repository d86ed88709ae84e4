#include "scan/python.h"

#include "base/log.h"
#include "model/elements.h"

#include <string.h>

#define MOST_NAMED 8

static const char *codec_obstacle(const struct ncref_layout *layout)
{
    bool has_checksum = false;
    for (size_t i = 0; !layout->unreadable && i < ncref_pipeline_length(layout->pipeline); i++) {
        const char *name = ncref_pipeline_name(layout->pipeline, i);
        /* numcodecs has none of these: HDF5's rarer filters, and v3's own codecs. */
        if (strstr(name, "imagecodecs_") || strstr(name, "hdf5_") ||
            strcmp(name, "grib_field") == 0 || strcmp(name, "bytes") == 0 ||
            strcmp(name, "scale_offset") == 0 || strcmp(name, "cast_value") == 0)
            return name;
        /* numcodecs shuffles only whole elements, and the checksum adds four bytes. */
        if (has_checksum && strcmp(name, "shuffle") == 0 && layout->dtype.size > 0 &&
            4 % layout->dtype.size != 0)
            return "fletcher32 before shuffle";
        has_checksum |= strcmp(name, "fletcher32") == 0;
    }
    return NULL;
}

static const char *find_obstacle(const struct ncref_var *var)
{
    if (ncref_var_is_segmented(var))
        return "segments: chunks or packing do not line up";
    return var->segment_count > 0 && var->segments->layout ? codec_obstacle(var->segments->layout)
                                                           : NULL;
}

void ncref_scan_warn_about_python(const struct ncref_dataset *dataset)
{
    struct ncref_buf list = {0};
    size_t count = 0;
    for (size_t i = 0; i < dataset->var_count; i++) {
        const struct ncref_var *var = dataset->vars[i];
        const char *obstacle = find_obstacle(var);
        if (obstacle && count++ < MOST_NAMED)
            ncref_buf_printf(&list, "%s%s%s%s (%s)", count > 1 ? ", " : "", var->group->path + 1,
                             var->group->parent ? "/" : "", var->name, obstacle);
    }
    if (count > MOST_NAMED)
        ncref_buf_printf(&list, " and %zu more", count - MOST_NAMED);
    if (list.data)
        ncref_log(NCREF_LOG_ERROR,
                  "Python's Zarr readers cannot read %s; netCDF programs can, and ncref copy makes "
                  "a store for both",
                  list.data);
    ncref_buf_reset(&list);
}

/* Codecs whose chunk is a GRIB field, and which yield its values or its grid:
 * - Kerchunk's `grib` and Zarr's `gribberish` take the first field of a whole message.
 * - ncref's `grib_field` takes the last field in a run of a message's sections. */
#include "base/base64.h"
#include "plugins/grib/field.h"
#include "plugins/grib/library.h"
#include "plugins/registry.h"
#include "plugins/workspace.h"

#include <math.h>

struct grib {
    enum ncref_grib_part part;
    struct ncref_dtype dtype;
    bool is_north_up;
    bool starts_at_date_line;
    bool is_gribberish;
    struct ncref_buf grid; /* the section, for a run that lacks it */
};

/* The order of a field's points. */
struct scanning {
    double nx, ny;
    double alternates, by_column, goes_west, goes_north;
    double first_longitude, increment; /* in the edition's unit */
    double edition, template;
};

#define KEY(name, member) NCREF_GRIB_KEY(name, NUMBER, struct scanning, member)
static const struct ncref_grib_key scanning_keys[] = {
    KEY("Nx", nx),
    KEY("Ny", ny),
    KEY("alternativeRowScanning", alternates),
    KEY("jPointsAreConsecutive", by_column),
    KEY("iScansNegatively", goes_west),
    KEY("jScansPositively", goes_north),
    KEY("longitudeOfFirstGridPoint", first_longitude),
    KEY("iDirectionIncrement", increment),
    KEY("edition", edition),
    KEY("gridDefinitionTemplateNumber", template),
};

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

static int configure_field(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct ncref_buf *grid = &((struct grib *)config)->grid;
    const char *text = ncref_json_member_text(setup->parameters, "grid");
    if (!text || !ncref_base64_decode(text, strlen(text), grid) ||
        grid->size < ncref_grib_least_bytes(2, NCREF_GRIB_GRID) ||
        ncref_load_be(grid->data, 4) != grid->size)
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"grid\" must be a grid section in base64");
    return configure(config, setup, err);
}

static void release_field(void *config)
{
    ncref_buf_reset(&((struct grib *)config)->grid);
}

/* An option that is not known might move the values. */
static int configure_gribberish(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct grib *grib = config;
    const struct ncref_item *option;
    NCREF_JSON_EACH (option, setup->parameters) {
        const char *name = option->name ? option->name : "";
        if (strcmp(name, "north_up") == 0 && ncref_json_is_bool(option))
            grib->is_north_up = ncref_json_is_true(option);
        else if (strcmp(name, "adjust_longitude_range") == 0 && ncref_json_is_bool(option))
            grib->starts_at_date_line = ncref_json_is_true(option);
        else if (strcmp(name, "var") != 0 && strcmp(name, "id") != 0)
            return NCREF_FAIL(err, NCREF_EUNKNOWN, "this \"%.60s\" is not supported", name);
    }
    grib->is_gribberish = true;
    return configure(config, setup, err);
}

static void swap(double *a, double *b)
{
    double value = *a;
    *a = *b;
    *b = value;
}

static void reverse(double *values, size_t count)
{
    for (size_t i = 0; i < count / 2; i++)
        swap(&values[i], &values[count - 1 - i]);
}

static bool is_regular(const struct scanning *scanning)
{
    return scanning->template == 0 || scanning->template == 40;
}

/* As gribberish has it. A store's coordinates come from there, and a rounded increment can move the
 * date line by a column. */
static double longitude_of(const struct scanning *scanning, size_t column)
{
    bool is_old = scanning->edition == 1;
    double first = is_old ? scanning->first_longitude / 1000 : scanning->first_longitude * 1e-6;
    double step = is_old ? scanning->increment / 1000 : scanning->increment * 1e-6;
    double offset = (scanning->goes_west == 1 ? -step : step) * (double)column;
    double longitude = first + offset;
    return longitude + (longitude >= 360 ? -360 : longitude < 0 && first >= 0 ? 360 : 0);
}

static double from_date_line(double longitude)
{
    return longitude >= 180 ? longitude - 360 : longitude;
}

/* The column of a global grid that lies on or just east of the date line. False for other grids. */
static bool find_date_line(const struct scanning *scanning, size_t *column)
{
    double step = longitude_of(scanning, 1) - longitude_of(scanning, 0);
    if (!is_regular(scanning) || !(fabs(step * scanning->nx - 360) < step / 4))
        return false;
    for (size_t i = 1; i < (size_t)scanning->nx; i++)
        if (from_date_line(longitude_of(scanning, i)) <
            from_date_line(longitude_of(scanning, *column)))
            *column = i;
    return true;
}

static int orient(const struct grib *grib, const struct scanning *scanning, double *values,
                  size_t count, struct ncref_error *err)
{
    bool is_moved = grib->is_north_up || grib->starts_at_date_line;
    if (!(scanning->nx >= 1) || scanning->nx * scanning->ny != (double)count)
        return NC_NOERR;
    if (is_moved && scanning->by_column == 1)
        return NCREF_FAIL(err, NCREF_EUNKNOWN, "a grid that is stored by column cannot be turned");
    size_t width = (size_t)(scanning->by_column == 1 ? scanning->ny : scanning->nx);
    size_t rows = count / width;
    for (size_t i = 0; grib->is_gribberish && grib->part == NCREF_GRIB_LONGITUDES && i < count; i++)
        if (!is_regular(scanning))
            values[i] = from_date_line(values[i]);
        else if (scanning->by_column != 1 && !isnan(scanning->increment))
            values[i] = longitude_of(scanning, i % width);
    /* Some grids store every second row backwards, which their coordinates do not show. */
    for (size_t row = 1; scanning->alternates == 1 && grib->part == NCREF_GRIB_VALUES && row < rows;
         row += 2)
        reverse(values + row * width, width);
    for (size_t row = 0; grib->is_north_up && scanning->goes_north == 1 && row < rows / 2; row++)
        for (size_t i = 0; i < width; i++)
            swap(&values[row * width + i], &values[(rows - 1 - row) * width + i]);
    size_t column = 0;
    if (!grib->starts_at_date_line || !find_date_line(scanning, &column))
        return NC_NOERR;
    for (double *row = values; column > 0 && row < values + count; row += width) {
        reverse(row, column);
        reverse(row + column, width - column);
        reverse(row, width);
    }
    for (size_t i = 0; grib->part == NCREF_GRIB_LONGITUDES && i < count; i++)
        values[i] = from_date_line(values[i]);
    return NC_NOERR;
}

/* Leaves the `count` latitudes or longitudes of a regular grid at the start of `values`. */
static int keep_axis(enum ncref_grib_part part, const struct scanning *scanning, double *values,
                     size_t count, size_t points, struct ncref_error *err)
{
    bool is_latitude = part == NCREF_GRIB_LATITUDES;
    if (!is_regular(scanning) || scanning->by_column == 1 ||
        scanning->nx * scanning->ny != (double)points ||
        (is_latitude ? scanning->ny : scanning->nx) != (double)count)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "the message has another grid than the chunk");
    for (size_t i = 0; is_latitude && i < count; i++)
        values[i] = values[i * (points / count)];
    return NC_NOERR;
}

/* Floats are the usual case, and a loop of their own is several times faster. */
static void cast(uint8_t *to, const struct ncref_dtype *dtype, const double *values, size_t count)
{
    if (dtype->kind != NCREF_KIND_FLOAT || dtype->size != sizeof(float) || dtype->big_endian) {
        ncref_numbers_cast(to, dtype, values, &ncref_float64, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * sizeof(float), &(float){(float)values[i]}, sizeof(float));
}

static int decode_with(struct ncref_pass *pass, const struct ncref_grib_field *field,
                       struct ncref_block *message, struct ncref_block *values,
                       struct ncref_error *err)
{
    const struct grib *grib = pass->config;
    size_t count = pass->expected.size / grib->dtype.size;
    size_t points = count;
    /* Its chunk of coordinates may be just one column or row. */
    if (grib->is_gribberish && grib->part != NCREF_GRIB_VALUES && field->edition == 2)
        points = ncref_min(ncref_load_be(field->sections[NCREF_GRIB_GRID].bytes + 6, 4),
                           NCREF_GRIB_MOST_POINTS);
    NCREF_TRY(grib->part == NCREF_GRIB_VALUES
                  ? ncref_grib_values_message(field, points, message, err)
                  : ncref_grib_grid_message(field, message, err));
    NCREF_TRY(ncref_block_resize(values, points * sizeof(double), err));
    struct scanning scanning = {0};
    struct ncref_grib_query query = {.message = message->data,
                                     .size = message->size,
                                     .keys = scanning_keys,
                                     .key_count = NCREF_COUNT_OF(scanning_keys),
                                     .answers = &scanning,
                                     .part = grib->part,
                                     .values = (void *)values->data,
                                     .count = points};
    NCREF_TRY(ncref_grib_ask(&query, err));
    if (points > 0)
        NCREF_TRY(orient(grib, &scanning, query.values, points, err));
    if (points != count)
        NCREF_TRY(keep_axis(grib->part, &scanning, query.values, count, points, err));
    NCREF_TRY(ncref_pass_reserve(pass, pass->expected.size, err));
    cast(pass->out, &grib->dtype, query.values, count);
    return NC_NOERR;
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct ncref_buf *grid = &((const struct grib *)pass->config)->grid;
    struct ncref_grib_field field = {
        .sections[NCREF_GRIB_GRID] = {(const uint8_t *)grid->data, grid->size}};
    NCREF_TRY((grid->size > 0 ? ncref_grib_last_field
                              : ncref_grib_first_field)(pass->in, pass->in_size, &field, err));
    struct ncref_block values = ncref_workspace_borrow();
    struct ncref_block message = ncref_workspace_borrow();
    int status = decode_with(pass, &field, &message, &values, err);
    ncref_workspace_return(&message);
    ncref_workspace_return(&values);
    return status;
}

const struct ncref_codec ncref_codec_grib = {
    .name = "grib",
    .config_size = sizeof(struct grib),
    .configure = configure,
    .decode = decode,
};

const struct ncref_codec ncref_codec_grib_field = {
    .name = "grib_field",
    .config_size = sizeof(struct grib),
    .configure = configure_field,
    .release = release_field,
    .decode = decode,
};

const struct ncref_codec ncref_codec_gribberish = {
    .name = "gribberish",
    .config_size = sizeof(struct grib),
    .configure = configure_gribberish,
    .decode = decode,
};

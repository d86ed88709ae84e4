/* The scanner for netCDF-3: CDF-1, CDF-2 and CDF-5. netCDF-C does not tell where a variable
 * starts, so this parses the header itself. */
#include "base/bytes.h"
#include "model/coordinates.h"
#include "model/types.h"
#include "sources/scan/lazy.h"
#include "sources/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC_BYTES 4

enum list_tag { DIMENSION_LIST = 10, VARIABLE_LIST = 11, ATTRIBUTE_LIST = 12 };

/* Where a variable's bytes lie. */
struct placement {
    struct ncref_var *var; /* null if it is dropped */
    uint64_t begin;
    uint64_t bytes; /* of one record, or of all of a fixed variable */
    bool has_records;
};

/* The first failure sticks in `status`, and from then on all that is taken is zero. */
struct header {
    struct ncref_scan *scan;
    struct ncref_error *err;
    int status;
    uint64_t position;
    size_t count_bytes;
    size_t offset_bytes;
    uint64_t record_count;
    uint64_t record_bytes; /* from one record to the next */
    struct ncref_dim *record_dim;
    struct placement *placements;
    size_t placement_count;
    size_t placement_capacity;
};

/* Fails with `fault` unless the condition holds. Returns the status. */
static int require(struct header *header, bool condition, const char *fault)
{
    if (!condition && header->status == NC_NOERR)
        header->status = NCREF_FAIL(header->err, NCREF_EBROKEN,
                                    "its netCDF header is damaged before byte %" PRIu64 ": %s",
                                    header->position, fault);
    return header->status;
}

static uint64_t padded(uint64_t bytes)
{
    return ncref_ceil_div(bytes, 4) * 4;
}

static int take(struct header *header, void *bytes, size_t size)
{
    if (header->status == NC_NOERR)
        header->status =
            ncref_input_read(header->scan->input, header->position, size, bytes, header->err);
    header->position += size;
    return header->status;
}

static uint64_t take_number(struct header *header, size_t size)
{
    uint8_t stored[sizeof(uint64_t)];
    return take(header, stored, size) == NC_NOERR ? ncref_load_be(stored, size) : 0;
}

static uint64_t take_count(struct header *header)
{
    return take_number(header, header->count_bytes);
}

static struct ncref_name take_name(struct header *header)
{
    struct ncref_name name = {0};
    uint64_t length = take_count(header);
    require(header, length <= NC_MAX_NAME, "a name is too long");
    if (take(header, name.text, padded(length)) == NC_NOERR)
        name.text[length] = '\0';
    return name;
}

static nc_type take_type(struct header *header)
{
    uint64_t number = take_number(header, 4);
    require(header, number >= NC_BYTE && number <= NC_UINT64, "a type is unknown");
    return header->status == NC_NOERR ? (nc_type)number : NC_BYTE;
}

/* Gives the list's length. */
static uint64_t take_list(struct header *header, enum list_tag tag)
{
    uint64_t found = take_number(header, 4);
    uint64_t count = take_count(header);
    require(header, found == tag || (found == 0 && count == 0), "a list has the wrong tag");
    return header->status == NC_NOERR ? count : 0;
}

static int take_dimension(struct header *header)
{
    struct ncref_name name = take_name(header);
    uint64_t length = take_count(header);
    NCREF_TRY(require(header, length > 0 || !header->record_dim, "two dimensions are unlimited"));
    struct ncref_dataset *dataset = header->scan->dataset;
    struct ncref_dim *dim = NULL;
    name = ncref_scan_name(header->scan, dataset->groups[0], name.text, true);
    return ncref_dataset_add_dim(dataset, dataset->groups[0], name.text, length, length == 0,
                                 length == 0 ? &header->record_dim : &dim, header->err);
}

static int take_attribute(struct header *header, struct ncref_attrs *attrs)
{
    struct ncref_name name = take_name(header);
    nc_type type = take_type(header);
    uint64_t length = take_count(header);
    NCREF_TRY(require(header, length <= INT64_MAX / sizeof(double), "an attribute is too long"));
    size_t element = ncref_type_size(type);
    size_t size = padded(length * element);
    NCREF_TRY(ncref_input_require(header->scan->input, header->position, size, header->err));
    void *values = malloc(size + 1);
    if (values == NULL)
        return NCREF_FAIL_MEMORY(header->err);
    int status = take(header, values, size);
    if (status == NC_NOERR && element > 1)
        ncref_swap_bytes(values, values, length, element);
    if (status == NC_NOERR)
        status =
            ncref_scan_put_attr(header->scan, attrs, name.text, type, length, values, header->err);
    free(values);
    return status;
}

static int take_attributes(struct header *header, struct ncref_attrs *attrs)
{
    for (uint64_t left = take_list(header, ATTRIBUTE_LIST); left > 0; left--)
        NCREF_TRY(take_attribute(header, attrs));
    return header->status;
}

/* The header's own vsize saturates at 4 GiB, so sizes come from the dimensions. */
static int grow(struct header *header, struct placement *placement, uint64_t factor)
{
    bool fits = NCREF_MUL_FITS(placement->bytes, factor, &placement->bytes);
    return require(header, fits && placement->bytes <= INT64_MAX, "a variable is too large");
}

static int take_shape(struct header *header, uint64_t rank, struct ncref_dim **dims,
                      struct placement *placement)
{
    const struct ncref_dataset *dataset = header->scan->dataset;
    for (uint64_t axis = 0; axis < rank; axis++) {
        uint64_t id = take_count(header);
        NCREF_TRY(require(header, id < dataset->dim_count,
                          "a variable names a dimension that is not there"));
        struct ncref_dim *dim = dataset->dims[id];
        if (axis < NCREF_MAX_RANK)
            dims[axis] = dim;
        placement->has_records |= dim == header->record_dim;
        NCREF_TRY(
            dim == header->record_dim
                ? require(header, axis == 0, "the unlimited dimension is not a variable's first")
                : grow(header, placement, dim->length));
    }
    return NC_NOERR;
}

/* Leaves in `attrs` what the caller has to free. */
static int take_variable(struct header *header, struct ncref_attrs *attrs)
{
    if (!NCREF_RESERVE(header->placements, header->placement_capacity, header->placement_count + 1))
        return NCREF_FAIL_MEMORY(header->err);
    struct placement *placement = &header->placements[header->placement_count++];
    *placement = (struct placement){.bytes = 1};
    struct ncref_dim *dims[NCREF_MAX_RANK];
    struct ncref_name name = take_name(header);
    uint64_t rank = take_count(header);
    NCREF_TRY(take_shape(header, rank, dims, placement));
    NCREF_TRY(take_attributes(header, attrs));
    nc_type type = take_type(header);
    grow(header, placement, ncref_type_size(type));
    take_count(header); /* vsize */
    placement->begin = take_number(header, header->offset_bytes);

    struct ncref_scan *scan = header->scan;
    struct ncref_group *root = scan->dataset->groups[0];
    if (header->status != NC_NOERR || ncref_scan_drops(scan, root, name.text))
        return header->status;
    int status = rank > NCREF_MAX_RANK
                     ? NCREF_FAIL(header->err, NCREF_EUNFIT, "it has more than %d dimensions",
                                  NCREF_MAX_RANK)
                     : ncref_dataset_add_var(scan->dataset, root,
                                             ncref_scan_name(scan, root, name.text, false).text,
                                             type, (int)rank, dims, &placement->var, header->err);
    if (status == NC_NOERR) {
        placement->var->attrs = *attrs;
        *attrs = (struct ncref_attrs){0};
    }
    return ncref_scan_refuse(scan, root, name.text, status, header->err);
}

static int take_header(struct header *header)
{
    uint8_t version = (uint8_t)take_number(header, MAGIC_BYTES);
    if (header->scan->options->is_lazy)
        header->scan->dataset->format = version == 5 ? NC_FORMAT_CDF5 : version;
    header->count_bytes = version == 5 ? 8 : 4;
    header->offset_bytes = version == 1 ? 4 : 8;
    header->record_count = take_count(header);
    /* The fingerprint leaves the record count out, so that the file may gain records. */
    ncref_ranges_reset(&header->scan->input->seen);
    NCREF_TRY(ncref_ranges_add(&header->scan->input->seen, 0, MAGIC_BYTES, header->err));

    for (uint64_t left = take_list(header, DIMENSION_LIST); left > 0; left--)
        NCREF_TRY(take_dimension(header));
    NCREF_TRY(take_attributes(header, &header->scan->dataset->groups[0]->attrs));
    for (uint64_t left = take_list(header, VARIABLE_LIST); left > 0; left--) {
        struct ncref_attrs attrs = {0};
        int status = take_variable(header, &attrs);
        ncref_attrs_reset(&attrs);
        NCREF_TRY(status);
    }
    return header->status;
}

/* Variables follow one another in the header's order, those with records last. netCDF-C refuses a
 * file where they overlap, since at least one of them would show another's bytes. */
static int check_overlaps(struct header *header)
{
    uint64_t end = 0;
    for (int has_records = 0; has_records <= 1; has_records++) {
        for (size_t i = 0; i < header->placement_count; i++) {
            const struct placement *next = &header->placements[i];
            if (next->has_records == has_records)
                require(header,
                        next->begin >= end &&
                            NCREF_ADD_FITS(next->begin, padded(next->bytes), &end),
                        "two variables overlap");
        }
    }
    return header->status;
}

/* Finds the distance between records, and their number if the header leaves that open. */
static int measure_records(struct header *header)
{
    const struct placement *first = NULL;
    uint64_t stride = 0;
    for (size_t i = 0; i < header->placement_count; i++) {
        const struct placement *next = &header->placements[i];
        if (!next->has_records)
            continue;
        /* A record is padded only where it has several variables. */
        bool fits =
            NCREF_ADD_FITS(padded(stride), first ? padded(next->bytes) : next->bytes, &stride);
        NCREF_TRY(require(header, fits && stride <= INT64_MAX, "a record is too large"));
        first = first ? first : next;
    }
    header->record_bytes = stride;
    uint64_t size = header->scan->input->identity.size;
    if (header->record_count == (header->count_bytes == 4 ? UINT32_MAX : UINT64_MAX))
        header->record_count =
            stride > 0 && size > first->begin ? (size - first->begin) / stride : 0;
    return NC_NOERR;
}

/* Appends the range of each record, or the one of a fixed variable. A lazy scan only checks them,
 * and leaves it to a read to find that the file is truncated. */
static int list_chunks(struct header *header, const struct placement *placement,
                       struct ncref_ranges *ranges)
{
    uint64_t count = placement->has_records ? header->record_count : 1;
    uint64_t last = 0;
    if (count == 0)
        return NC_NOERR;
    NCREF_TRY(require(header,
                      placement->begin >= header->position &&
                          NCREF_MUL_FITS(count - 1, header->record_bytes, &last) &&
                          NCREF_ADD_FITS(last, placement->begin, &last),
                      "the variable lies outside the data"));
    if (header->scan->options->is_lazy)
        return NC_NOERR;
    NCREF_TRY(ncref_input_require(header->scan->input, last, placement->bytes, header->err));
    for (uint64_t i = 0; i < count; i++)
        NCREF_TRY(ncref_ranges_add(ranges, placement->begin + i * header->record_bytes,
                                   placement->bytes, header->err));
    return NC_NOERR;
}

static int put_variable(struct header *header, const struct placement *placement,
                        struct ncref_ranges *ranges)
{
    struct ncref_var *var = placement->var;
    struct ncref_file_var stored;
    ncref_file_var_init(&stored, var);
    stored.dtype = ncref_dtype_of(var->type, true);
    if (placement->has_records)
        stored.chunk[0] = 1;
    ranges->count = 0;
    int status = list_chunks(header, placement, ranges);
    for (size_t i = 0; status == NC_NOERR && i < ranges->count; i++)
        status = ncref_file_var_add(&stored, (struct ncref_file_chunk){i, ranges->items[i], 0},
                                    header->err);
    struct ncref_place place = {NCREF_PLACE_RECORDS, placement->begin, placement->bytes,
                                .step = header->record_bytes};
    if (status == NC_NOERR)
        status = header->scan->options->is_lazy
                     ? ncref_lazy_put(&stored, place, header->scan, header->err)
                     : ncref_file_var_put(&stored, header->scan, header->err);
    status = ncref_scan_keep_unfit(header->scan, var, status, header->err);
    ncref_file_var_reset(&stored);
    return ncref_scan_refuse(header->scan, var->group, var->name, status, header->err);
}

/* The coordinates that have records are spread over the whole file. Fetching them all at once lets
 * neighbours share a request, and the requests go out together. */
static int load_coordinates(struct header *header, struct ncref_ranges *ranges)
{
    for (size_t i = 0; i < header->placement_count; i++) {
        const struct ncref_var *var = header->placements[i].var;
        if (var != NULL && ncref_coordinates_have(&header->scan->coordinates, var))
            NCREF_TRY(ncref_scan_refuse(header->scan, var->group, var->name,
                                        list_chunks(header, &header->placements[i], ranges),
                                        header->err));
    }
    ncref_ranges_merge(ranges, 0);
    return ncref_input_load(header->scan->input, ranges, header->err);
}

static int scan_header(struct header *header, struct ncref_ranges *ranges)
{
    NCREF_TRY(take_header(header));
    NCREF_TRY(check_overlaps(header));
    NCREF_TRY(measure_records(header));
    if (header->record_dim != NULL)
        header->record_dim->length = header->record_count;
    for (size_t i = 0; i < header->placement_count; i++)
        if (header->placements[i].var != NULL && header->placements[i].has_records)
            header->placements[i].var->shape[0] = header->record_count;
    NCREF_TRY(ncref_scan_described(header->scan, header->err));
    NCREF_TRY(load_coordinates(header, ranges));
    for (size_t i = 0; i < header->placement_count; i++)
        if (header->placements[i].var != NULL)
            NCREF_TRY(put_variable(header, &header->placements[i], ranges));
    return NC_NOERR;
}

static int scan_file(struct ncref_scan *scan, struct ncref_error *err)
{
    struct header header = {.scan = scan, .err = err};
    struct ncref_ranges ranges = {0};
    int status = scan_header(&header, &ranges);
    ncref_ranges_reset(&ranges);
    free(header.placements);
    return status;
}

static bool is_classic(const uint8_t *start, size_t size)
{
    return size >= MAGIC_BYTES && memcmp(start, "CDF", 3) == 0 &&
           (start[3] == 1 || start[3] == 2 || start[3] == 5);
}

static int scan_if_classic(struct ncref_input *input, const struct ncref_scan_options *options,
                           struct ncref_dataset **dataset, struct ncref_error *err)
{
    if (!is_classic(input->head.data, input->head.size))
        return NC_NOERR;
    NCREF_TRY(ncref_scan_run(scan_file, input, options, dataset, err));
    return options->is_lazy ? ncref_lazy_attach(*dataset, input, NULL, err) : NC_NOERR;
}

const struct ncref_source ncref_source_netcdf3 = {.has_signature = is_classic,
                                                  .scan = scan_if_classic};

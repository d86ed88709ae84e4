/* The scanner for netCDF-3: CDF-1, CDF-2 and CDF-5. netCDF-C does not tell where a variable
 * starts, so this parses the header itself. */
#include "base/bytes.h"
#include "model/coordinates.h"
#include "model/types.h"
#include "sources/scan/storage.h"
#include "sources/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum list_tag { DIMENSION_LIST = 10, VARIABLE_LIST = 11, ATTRIBUTE_LIST = 12 };

struct placement {
    struct ncref_var *var; /* null if it is dropped */
    uint64_t begin;
    uint64_t bytes; /* of one record, or of all of a fixed variable */
    bool has_records;
};

struct header {
    struct ncref_scan *scan;
    uint64_t position;
    size_t count_bytes;
    size_t offset_bytes;
    uint64_t record_count;
    struct ncref_dim *record_dim;
    struct placement *placements;
    size_t placement_count;
    size_t placement_capacity;
};

static int broken(const struct header *header, const char *what, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EBROKEN,
                      "its netCDF header is damaged before byte %" PRIu64 ": %s", header->position,
                      what);
}

static uint64_t padded(uint64_t bytes)
{
    return ncref_ceil_div(bytes, 4) * 4;
}

static int take(struct header *header, void *bytes, size_t size, struct ncref_error *err)
{
    header->position += size;
    return ncref_input_read(header->scan->input, header->position - size, size, bytes, err);
}

static int take_number(struct header *header, size_t size, uint64_t *number,
                       struct ncref_error *err)
{
    uint8_t stored[sizeof *number];
    NCREF_TRY(take(header, stored, size, err));
    *number = ncref_load_be(stored, size);
    return NC_NOERR;
}

static int take_count(struct header *header, uint64_t *count, struct ncref_error *err)
{
    return take_number(header, header->count_bytes, count, err);
}

static int take_name(struct header *header, char name[NC_MAX_NAME + 1], struct ncref_error *err)
{
    uint64_t length = 0;
    NCREF_TRY(take_count(header, &length, err));
    if (length > NC_MAX_NAME)
        return broken(header, "a name is too long", err);
    NCREF_TRY(take(header, name, padded(length), err));
    name[length] = '\0';
    return NC_NOERR;
}

static int take_type(struct header *header, nc_type *type, struct ncref_error *err)
{
    uint64_t number = 0;
    NCREF_TRY(take_number(header, 4, &number, err));
    if (number < NC_BYTE || number > NC_UINT64)
        return broken(header, "a type is unknown", err);
    *type = (nc_type)number;
    return NC_NOERR;
}

static int take_list(struct header *header, enum list_tag tag, uint64_t *count,
                     struct ncref_error *err)
{
    uint64_t found = 0;
    NCREF_TRY(take_number(header, 4, &found, err));
    NCREF_TRY(take_count(header, count, err));
    if (found != tag && (found != 0 || *count != 0))
        return broken(header, "a list has the wrong tag", err);
    return NC_NOERR;
}

static int take_dimension(struct header *header, struct ncref_error *err)
{
    char name[NC_MAX_NAME + 1];
    uint64_t length = 0;
    NCREF_TRY(take_name(header, name, err));
    NCREF_TRY(take_count(header, &length, err));
    if (length == 0 && header->record_dim != NULL)
        return broken(header, "two dimensions are unlimited", err);
    struct ncref_dataset *dataset = header->scan->dataset;
    struct ncref_dim *dim = NULL;
    struct ncref_name held = ncref_scan_name(header->scan, dataset->groups[0], name, true);
    NCREF_TRY(ncref_dataset_add_dim(dataset, dataset->groups[0], held.text, length, length == 0,
                                    &dim, err));
    if (length == 0)
        header->record_dim = dim;
    return NC_NOERR;
}

static int take_attribute(struct header *header, struct ncref_attrs *attrs, struct ncref_error *err)
{
    char name[NC_MAX_NAME + 1];
    nc_type type = NC_NAT;
    uint64_t length = 0;
    NCREF_TRY(take_name(header, name, err));
    NCREF_TRY(take_type(header, &type, err));
    NCREF_TRY(take_count(header, &length, err));
    if (length > INT64_MAX / sizeof(double))
        return broken(header, "an attribute is too long", err);
    size_t element = ncref_type_size(type);
    size_t size = padded(length * element);
    NCREF_TRY(ncref_input_require(header->scan->input, header->position, size, err));
    void *values = malloc(size + 1);
    if (values == NULL)
        return NCREF_FAIL_MEMORY(err);
    int status = take(header, values, size, err);
    if (status == NC_NOERR && element > 1 && BYTE_ORDER == LITTLE_ENDIAN)
        ncref_swap_bytes(values, values, length, element);
    if (status == NC_NOERR)
        status = ncref_scan_put_attr(attrs, name, type, length, values, err);
    free(values);
    return status;
}

static int take_attributes(struct header *header, struct ncref_attrs *attrs,
                           struct ncref_error *err)
{
    uint64_t count = 0;
    NCREF_TRY(take_list(header, ATTRIBUTE_LIST, &count, err));
    for (uint64_t i = 0; i < count; i++)
        NCREF_TRY(take_attribute(header, attrs, err));
    return NC_NOERR;
}

/* A variable's entry in the header. */
struct entry {
    char name[NC_MAX_NAME + 1];
    uint64_t rank;
    struct ncref_dim *dims[NCREF_MAX_RANK];
    struct ncref_attrs attrs;
    nc_type type;
    struct placement placement;
};

/* The header's own vsize saturates at 4 GiB, so sizes come from the dimensions. */
static int grow(const struct header *header, struct placement *placement, uint64_t factor,
                struct ncref_error *err)
{
    if (!NCREF_MUL_FITS(placement->bytes, factor, &placement->bytes) ||
        placement->bytes > INT64_MAX)
        return broken(header, "a variable is too large", err);
    return NC_NOERR;
}

static int take_shape(struct header *header, struct entry *entry, struct ncref_error *err)
{
    const struct ncref_dataset *dataset = header->scan->dataset;
    NCREF_TRY(take_count(header, &entry->rank, err));
    for (uint64_t axis = 0; axis < entry->rank; axis++) {
        uint64_t id = 0;
        NCREF_TRY(take_count(header, &id, err));
        if (id >= dataset->dim_count)
            return broken(header, "a variable names a dimension that is not there", err);
        struct ncref_dim *dim = dataset->dims[id];
        if (axis < NCREF_MAX_RANK)
            entry->dims[axis] = dim;
        if (dim != header->record_dim)
            NCREF_TRY(grow(header, &entry->placement, dim->length, err));
        else if (axis == 0)
            entry->placement.has_records = true;
        else
            return broken(header, "the unlimited dimension is not a variable's first", err);
    }
    return NC_NOERR;
}

static int add_variable(struct ncref_scan *scan, struct entry *entry, struct ncref_error *err)
{
    if (entry->rank > NCREF_MAX_RANK)
        return NCREF_FAIL(err, NCREF_EUNFIT, "it has more than %d dimensions", NCREF_MAX_RANK);
    struct ncref_group *root = scan->dataset->groups[0];
    struct ncref_name name = ncref_scan_name(scan, root, entry->name, false);
    NCREF_TRY(ncref_dataset_add_var(scan->dataset, root, name.text, entry->type, (int)entry->rank,
                                    entry->dims, &entry->placement.var, err));
    entry->placement.var->attrs = entry->attrs;
    entry->attrs = (struct ncref_attrs){0};
    return NC_NOERR;
}

static int take_variable(struct header *header, struct entry *entry, struct ncref_error *err)
{
    struct ncref_scan *scan = header->scan;
    const struct ncref_group *root = scan->dataset->groups[0];
    uint64_t vsize = 0;
    NCREF_TRY(take_name(header, entry->name, err));
    NCREF_TRY(take_shape(header, entry, err));
    NCREF_TRY(take_attributes(header, &entry->attrs, err));
    NCREF_TRY(take_type(header, &entry->type, err));
    NCREF_TRY(grow(header, &entry->placement, ncref_type_size(entry->type), err));
    NCREF_TRY(take_count(header, &vsize, err));
    NCREF_TRY(take_number(header, header->offset_bytes, &entry->placement.begin, err));
    if (!ncref_scan_drops(scan, root, entry->name))
        NCREF_TRY(ncref_scan_refuse(scan, root, entry->name, add_variable(scan, entry, err), err));
    if (!NCREF_RESERVE(header->placements, header->placement_capacity, header->placement_count + 1))
        return NCREF_FAIL_MEMORY(err);
    header->placements[header->placement_count++] = entry->placement;
    return NC_NOERR;
}

static int take_header(struct header *header, struct ncref_error *err)
{
    uint8_t magic[4];
    NCREF_TRY(take(header, magic, sizeof magic, err));
    header->count_bytes = magic[3] == 5 ? 8 : 4;
    header->offset_bytes = magic[3] == 1 ? 4 : 8;
    NCREF_TRY(take_count(header, &header->record_count, err));
    /* The fingerprint leaves the record count out, so that the file may gain records. */
    ncref_ranges_reset(&header->scan->input->seen);
    NCREF_TRY(ncref_ranges_add(&header->scan->input->seen, 0, sizeof magic, err));

    uint64_t count = 0;
    NCREF_TRY(take_list(header, DIMENSION_LIST, &count, err));
    for (uint64_t i = 0; i < count; i++)
        NCREF_TRY(take_dimension(header, err));
    NCREF_TRY(take_attributes(header, &header->scan->dataset->groups[0]->attrs, err));
    NCREF_TRY(take_list(header, VARIABLE_LIST, &count, err));
    for (uint64_t i = 0; i < count; i++) {
        struct entry entry = {.placement.bytes = 1};
        int status = take_variable(header, &entry, err);
        ncref_attrs_reset(&entry.attrs);
        NCREF_TRY(status);
    }
    return NC_NOERR;
}

/* Finds the distance between records, and their number if the header leaves that open. */
static int measure_records(struct header *header, uint64_t *stride, struct ncref_error *err)
{
    const struct placement *first = NULL;
    for (size_t i = 0; i < header->placement_count; i++) {
        const struct placement *placement = &header->placements[i];
        if (!placement->has_records)
            continue;
        /* A record is padded only where it has several variables. */
        if (first == NULL) {
            first = placement;
            *stride = placement->bytes;
        } else if (!NCREF_ADD_FITS(padded(*stride), padded(placement->bytes), stride) ||
                   *stride > INT64_MAX) {
            return broken(header, "a record is too large", err);
        }
    }
    uint64_t size = header->scan->input->identity.size;
    if (header->record_count == (header->count_bytes == 4 ? UINT32_MAX : UINT64_MAX))
        header->record_count =
            *stride > 0 && size > first->begin ? (size - first->begin) / *stride : 0;
    return NC_NOERR;
}

/* Variables follow one another in the header's order, those with records last. netCDF-C refuses a
 * file where they overlap, since at least one of them would show another's bytes. */
static int check_overlaps(const struct header *header, struct ncref_error *err)
{
    uint64_t end = 0;
    for (int has_records = 0; has_records <= 1; has_records++) {
        for (size_t i = 0; i < header->placement_count; i++) {
            const struct placement *placement = &header->placements[i];
            if (placement->has_records != has_records)
                continue;
            if (placement->begin < end ||
                !NCREF_ADD_FITS(placement->begin, padded(placement->bytes), &end))
                return broken(header, "two variables overlap", err);
        }
    }
    return NC_NOERR;
}

static int list_chunks(const struct header *header, const struct placement *placement,
                       uint64_t stride, struct ncref_storage *storage, struct ncref_error *err)
{
    uint64_t count = placement->has_records ? header->record_count : 1;
    uint64_t last = 0;
    if (count == 0)
        return NC_NOERR;
    if (placement->begin < header->position || !NCREF_MUL_FITS(count - 1, stride, &last) ||
        !NCREF_ADD_FITS(last, placement->begin, &last))
        return broken(header, "the variable lies outside the data", err);
    NCREF_TRY(ncref_input_require(header->scan->input, last, placement->bytes, err));
    for (uint64_t i = 0; i < count; i++) {
        struct ncref_stored_chunk chunk = {i, {placement->begin + i * stride, placement->bytes}, 0};
        NCREF_TRY(ncref_storage_add(storage, chunk, err));
    }
    return NC_NOERR;
}

static int put_variable(const struct header *header, const struct placement *placement,
                        uint64_t stride, struct ncref_error *err)
{
    struct ncref_var *var = placement->var;
    struct ncref_storage storage;
    ncref_storage_init(&storage, var);
    storage.dtype = ncref_dtype_of(var->type, true);
    if (placement->has_records)
        storage.chunk[0] = 1;
    int status = list_chunks(header, placement, stride, &storage, err);
    if (status == NC_NOERR)
        status = ncref_storage_put(&storage, header->scan, err);
    ncref_storage_reset(&storage);
    return ncref_scan_refuse(header->scan, var->group, var->name, status, err);
}

/* Inlined coordinates with records are strewn over the whole file. Each record's values of all of
 * them share a request, and all the requests go out together. */
static int load_coordinates(const struct header *header, uint64_t stride, struct ncref_error *err)
{
    struct ncref_ranges ranges = {0};
    int status = NC_NOERR;
    for (size_t i = 0; status == NC_NOERR && i < header->placement_count; i++) {
        const struct placement *placement = &header->placements[i];
        if (placement->var == NULL ||
            !ncref_coordinates_have(&header->scan->coordinates, placement->var))
            continue;
        struct ncref_storage storage = {0};
        status = list_chunks(header, placement, stride, &storage, err);
        for (size_t j = 0; status == NC_NOERR && j < storage.chunk_count; j++)
            status =
                ncref_ranges_add(&ranges, storage.chunks[j].range.offset, placement->bytes, err);
        ncref_storage_reset(&storage);
        status = ncref_scan_refuse(header->scan, placement->var->group, placement->var->name,
                                   status, err);
    }
    ncref_ranges_merge(&ranges, 0);
    if (status == NC_NOERR)
        status = ncref_input_load(header->scan->input, &ranges, err);
    ncref_ranges_reset(&ranges);
    return status;
}

static int scan_header(struct header *header, struct ncref_error *err)
{
    uint64_t stride = 0;
    NCREF_TRY(take_header(header, err));
    NCREF_TRY(check_overlaps(header, err));
    NCREF_TRY(measure_records(header, &stride, err));
    if (header->record_dim != NULL)
        header->record_dim->length = header->record_count;
    for (size_t i = 0; i < header->placement_count; i++)
        if (header->placements[i].var != NULL && header->placements[i].has_records)
            header->placements[i].var->shape[0] = header->record_count;
    NCREF_TRY(ncref_scan_described(header->scan, err));
    NCREF_TRY(load_coordinates(header, stride, err));
    for (size_t i = 0; i < header->placement_count; i++)
        if (header->placements[i].var != NULL)
            NCREF_TRY(put_variable(header, &header->placements[i], stride, err));
    return NC_NOERR;
}

static int scan_file(struct ncref_scan *scan, struct ncref_error *err)
{
    struct header header = {.scan = scan};
    int status = scan_header(&header, err);
    free(header.placements);
    return status;
}

static int scan_if_classic(struct ncref_input *input, const struct ncref_scan_options *options,
                           struct ncref_dataset **dataset, struct ncref_error *err)
{
    const uint8_t *magic = input->head.data;
    bool is_classic = input->head.size >= 4 && memcmp(magic, "CDF", 3) == 0 &&
                      (magic[3] == 1 || magic[3] == 2 || magic[3] == 5);
    return is_classic ? ncref_scan_run(scan_file, input, options, dataset, err) : NC_NOERR;
}

const struct ncref_source ncref_source_netcdf3 = {.scan = scan_if_classic};

#include "sources/dmrpp/contents.h"

#include "io/location.h"
#include "model/calendar.h"
#include "sources/dmrpp/hdf4.h"
#include "sources/source.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NODE_WINDOW_BYTES (4 * NCREF_KIB)
#define PACKING_TOLERANCE 1e-5 /* the document may have only six digits */
/* A finding, whose message says how the granule differs. */
#define DIFFERS NC_ECANTREAD

extern const struct ncref_source ncref_source_hdf5;

struct ncref_contents {
    char *location;
    const struct ncref_settings *settings;
    struct ncref_identity version;
    struct ncref_hdf4_elements elements;
    struct ncref_dataset *lazy; /* null for HDF4 */
    /* A scan that lists all chunks, once a variable is met whose index a lazy scan cannot read. */
    struct ncref_dataset *_Atomic listed;
};

void ncref_contents_free(struct ncref_contents *contents)
{
    if (!contents)
        return;
    ncref_dataset_free(contents->lazy);
    ncref_dataset_free(contents->listed);
    free(contents->elements.items);
    free(contents->location);
    free(contents);
}

/* A lazy scan takes the input's head, which the caller still needs. */
static int scan_lazily(struct ncref_input *input, struct ncref_hdf5_helpers *helpers,
                       struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_scan_options options = ncref_scan_for_reading;
    options.helpers = helpers;
    struct ncref_block head = {0};
    NCREF_TRY(ncref_block_resize(&head, input->head.size, err));
    if (head.size > 0)
        memcpy(head.data, input->head.data, head.size);
    int status = ncref_source_hdf5.scan(input, &options, dataset, err);
    ncref_block_reset(&input->head);
    input->head = head;
    if (status == NC_NOERR && !*dataset)
        return NCREF_FAIL(err, NCREF_EFETCH, "it is neither HDF5 nor HDF4, so it is no granule");
    return status;
}

int ncref_contents_read(struct ncref_input *input, struct ncref_hdf5_helpers *helpers,
                        struct ncref_contents **contents, struct ncref_error *err)
{
    struct ncref_contents *made = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    made->location = strdup(input->location);
    made->settings = input->settings;
    made->version = input->identity;
    int status = made->location ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = ncref_hdf4_has_signature(&input->head)
                     ? ncref_hdf4_list_elements(input, &made->elements, err)
                     : scan_lazily(input, helpers, &made->lazy, err);
    if (status == NC_NOERR) {
        *contents = made;
        return NC_NOERR;
    }
    ncref_contents_free(made);
    ncref_error_prefix(err, "%s", ncref_location_shown(input->location).text);
    return status;
}

static struct ncref_input input_of(const struct ncref_contents *contents)
{
    return (struct ncref_input){.location = contents->location,
                                .settings = contents->settings,
                                .identity = contents->version,
                                .pin = {true, contents->version}};
}

static int list_all_chunks(struct ncref_contents *contents, struct ncref_error *err)
{
    if (contents->listed)
        return NC_NOERR;
    struct ncref_input input = {0};
    struct ncref_dataset *listed = NULL;
    struct ncref_dataset *none = NULL;
    int status = ncref_input_open(&input, contents->location, contents->settings, 0, err);
    if (status == NC_NOERR)
        status = ncref_identity_check(&contents->version, &input.identity, err);
    if (status == NC_NOERR)
        status = ncref_source_hdf5.scan(&input, &(struct ncref_scan_options){.only_locate = true},
                                        &listed, err);
    ncref_input_reset(&input);
    if (status != NC_NOERR || !atomic_compare_exchange_strong(&contents->listed, &none, listed))
        ncref_dataset_free(listed);
    return status;
}

static const struct ncref_var *var_at(const struct ncref_dataset *dataset, const char *path)
{
    const struct ncref_group *group = dataset ? dataset->groups[0] : NULL;
    struct ncref_slice rest = ncref_slice_of(path + (*path == '/'));
    while (group) {
        struct ncref_slice name = ncref_slice_take(&rest, '/');
        const struct ncref_map_entry *entry =
            ncref_map_find(rest.size > 0 ? &group->groups : &group->vars, name.start, name.size);
        if (rest.size == 0)
            return entry ? entry->value : NULL;
        group = entry ? entry->value : NULL;
    }
    return NULL;
}

/* The server may put groups before a name, and '_' for all but letters and digits. */
static bool may_be_renamed_to(const char *name, const char *path)
{
    size_t size = strlen(name);
    if (strlen(path) <= size)
        return false;
    path += strlen(path) - size;
    for (size_t i = 0; i < size; i++)
        if (name[i] != path[i] && (path[i] != '_' || isalnum((unsigned char)name[i])))
            return false;
    return path[-1] == '/' || path[-1] == '_';
}

static int compare_meaning(const struct ncref_var *ours, const struct ncref_var *theirs,
                           struct ncref_error *err)
{
    if (ncref_volume(ours->rank, ours->shape, 1) != ncref_volume(theirs->rank, theirs->shape, 1) ||
        (ours->rank == theirs->rank &&
         memcmp(ours->shape, theirs->shape, (size_t)ours->rank * sizeof *ours->shape) != 0))
        return NCREF_FAIL(err, DIFFERS, "has another shape");
    static const char *const packing[] = {"scale_factor", "add_offset"};
    for (size_t i = 0; i < NCREF_COUNT_OF(packing); i++) {
        double a = 0;
        double b = 0;
        if (ncref_attr_number(ncref_attrs_find(&ours->attrs, packing[i]), 0, &a) &&
            ncref_attr_number(ncref_attrs_find(&theirs->attrs, packing[i]), 0, &b) &&
            fabs(a - b) > PACKING_TOLERANCE * fabs(b))
            return NCREF_FAIL(err, DIFFERS, "has another %s", packing[i]);
    }
    const char *a = ncref_attrs_text(&ours->attrs, "units");
    const char *b = ncref_attrs_text(&theirs->attrs, "units");
    if (ncref_units_are_time(a) && ncref_units_are_time(b) && strcmp(a, b) != 0)
        return NCREF_FAIL(err, DIFFERS, "has other units");
    return NC_NOERR;
}

static bool have_same_codecs(const struct ncref_pipeline *a, const struct ncref_pipeline *b)
{
    if (ncref_pipeline_length(a) != ncref_pipeline_length(b))
        return false;
    for (size_t i = 0; i < ncref_pipeline_length(a); i++) {
        const char *name = ncref_pipeline_name(a, i);
        if (strcmp(name, ncref_pipeline_name(b, i)) != 0 ||
            (strcmp(name, "record_member") == 0 &&
             !ncref_json_equal(ncref_pipeline_parameters(a, i), ncref_pipeline_parameters(b, i))))
            return false;
    }
    return true;
}

/* Old documents lack the byte order, and the server has called characters bytes. */
static int compare_layouts(const struct ncref_layout *ours, const struct ncref_layout *theirs,
                           struct ncref_error *err)
{
    struct ncref_dtype a = ours->dtype;
    struct ncref_dtype b = theirs->dtype;
    if (a.size != b.size || a.big_endian != b.big_endian ||
        (a.kind != b.kind && (a.size > 1 || b.kind != NCREF_KIND_BYTES)))
        return NCREF_FAIL(err, DIFFERS, "has another type or byte order");
    if (ours->chunk_elements != theirs->chunk_elements ||
        (ours->rank == theirs->rank &&
         memcmp(ours->chunk, theirs->chunk, (size_t)ours->rank * sizeof *ours->chunk) != 0))
        return NCREF_FAIL(err, DIFFERS, "has chunks of another shape");
    if (!have_same_codecs(ours->pipeline, theirs->pipeline))
        return NCREF_FAIL(err, DIFFERS, "has other filters");
    return NC_NOERR;
}

static int fetch_page(struct ncref_input *input, const struct ncref_chunk_index *index,
                      const struct ncref_ref *ref, struct ncref_block *page,
                      struct ncref_error *err)
{
    struct ncref_block bytes = {0};
    int status = ncref_block_resize(&bytes, ref->length, err);
    if (status == NC_NOERR && ref->kind == NCREF_REF_INLINE)
        memcpy(bytes.data, ref->bytes, bytes.size);
    else if (status == NC_NOERR)
        status = ncref_input_read(input, ref->offset, bytes.size, bytes.data, err);
    if (status == NC_NOERR)
        status = index->ops->parse_page(index, ref->page, bytes.data, bytes.size, page, err);
    ncref_block_reset(&bytes);
    return status;
}

/* A lazy scan's reference keeps its range, also where it is inline or skips a filter. */
static int find_sample(struct ncref_input *input, const struct ncref_chunk_index *index,
                       const struct ncref_file_chunk *sample, struct ncref_error *err)
{
    struct ncref_block page = {0};
    int status = NC_NOERR;
    for (bool is_found = false; status == NC_NOERR && !is_found;) {
        struct ncref_ref ref = {0};
        status = ncref_index_locate(index, sample->number, page.size ? &page : NULL, &ref, err);
        is_found = ref.offset == sample->range.offset && ref.length == sample->range.length;
        if (status == NC_NOERR && !is_found)
            status = ref.is_page ? fetch_page(input, index, &ref, &page, err)
                                 : NCREF_FAIL(err, DIFFERS, "lies at other offsets");
        ncref_ref_reset(&ref);
    }
    ncref_block_reset(&page);
    return status;
}

static int compare_vars(struct ncref_contents *contents,
                        const struct ncref_expectation *expectation, const struct ncref_var *theirs,
                        bool checks_places, struct ncref_error *err)
{
    NCREF_TRY(compare_meaning(expectation->var, theirs, err));
    if (theirs->load && !checks_places)
        return NC_NOERR;
    if (theirs->load) {
        NCREF_TRY(list_all_chunks(contents, err));
        theirs = var_at(contents->listed, theirs->segments->index->name);
    }
    const struct ncref_segment *stored = theirs && theirs->segment_count ? theirs->segments : NULL;
    if (!stored || stored->layout->unreadable)
        return NCREF_FAIL(err, DIFFERS, "has a type or storage that cannot be referenced");
    NCREF_TRY(compare_layouts(expectation->var->segments->layout, stored->layout, err));

    struct ncref_input input = input_of(contents);
    input.window_bytes = NODE_WINDOW_BYTES;
    int status = NC_NOERR;
    for (size_t i = 0; checks_places && status == NC_NOERR && i < NCREF_EXPECTED_SAMPLES; i++)
        status = find_sample(&input, stored->index, &expectation->samples[i], err);
    ncref_input_reset(&input);
    return status;
}

static int check_hdf5(struct ncref_contents *contents, const struct ncref_expectation *expectation,
                      bool checks_places, struct ncref_error *err)
{
    const struct ncref_dataset *lazy = contents->lazy;
    const struct ncref_var *theirs = var_at(lazy, expectation->path);
    if (theirs)
        return compare_vars(contents, expectation, theirs, checks_places, err);
    int status = NCREF_FAIL(err, DIFFERS, "does not exist");
    for (size_t i = 0; status == DIFFERS && i < lazy->var_count; i++)
        if (may_be_renamed_to(lazy->vars[i]->name, expectation->path) ||
            may_be_renamed_to(expectation->var->name, lazy->vars[i]->segments->index->name))
            status = compare_vars(contents, expectation, lazy->vars[i], checks_places, err);
    return status;
}

static int check_hdf4(const struct ncref_contents *contents,
                      const struct ncref_expectation *expectation, struct ncref_error *err)
{
    for (size_t i = 0; i < NCREF_EXPECTED_SAMPLES; i++)
        if (!ncref_hdf4_has_values_at(&contents->elements, expectation->samples[i].range))
            return NCREF_FAIL(err, DIFFERS, "lies at other offsets");
    return NC_NOERR;
}

int ncref_contents_check(struct ncref_contents *contents,
                         const struct ncref_expectation *expectation, bool checks_places,
                         struct ncref_error *err)
{
    int status = contents->lazy ? check_hdf5(contents, expectation, checks_places, err)
                                : check_hdf4(contents, expectation, err);
    if (status == NC_NOERR && expectation->end > contents->version.size)
        status = NCREF_FAIL(err, DIFFERS, "would lie past the end");
    if (status != DIFFERS)
        return status;
    struct ncref_error how = *err;
    return NCREF_FAIL(err, NCREF_EFETCH,
                      "the DMR++ document is stale or wrong: in %s, the variable %s; open that "
                      "file itself, or make the document again",
                      ncref_location_shown(contents->location).text, how.text);
}

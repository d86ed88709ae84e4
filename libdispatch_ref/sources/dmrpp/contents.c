#include "sources/dmrpp/contents.h"

#include "io/location.h"
#include "model/calendar.h"
#include "model/types.h"
#include "sources/dmrpp/hdf4.h"
#include "sources/source.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL_TOLERANCE 1e-6 /* a double may have become a float */
/* A finding, whose message says how the granule differs. */
#define DIFFERS NC_ECANTREAD

extern const struct ncref_source ncref_source_hdf5;

struct ncref_contents {
    char *location;
    const struct ncref_settings *settings;
    struct ncref_identity version;
    struct ncref_hdf4_elements elements;
    struct ncref_dataset *scanned; /* null for HDF4 */
    /* A scan that lists all chunks, once a variable is met whose index a lazy scan cannot read. */
    struct ncref_dataset *_Atomic listed;
};

void ncref_contents_free(struct ncref_contents *contents)
{
    if (!contents)
        return;
    ncref_dataset_free(contents->scanned);
    ncref_dataset_free(contents->listed);
    free(contents->elements.items);
    free(contents->location);
    free(contents);
}

static int scan(struct ncref_input *input, bool is_lazy, struct ncref_hdf5_helpers *helpers,
                struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_scan_options options =
        is_lazy ? ncref_scan_for_reading : (struct ncref_scan_options){.only_locate = true};
    options.helpers = helpers;
    NCREF_TRY(ncref_source_hdf5.scan(input, &options, dataset, err));
    return *dataset
               ? NC_NOERR
               : NCREF_FAIL(err, NCREF_EFETCH, "it is neither HDF5 nor HDF4, so it is no granule");
}

int ncref_contents_read(struct ncref_input *input, bool is_lazy, struct ncref_hdf5_helpers *helpers,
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
                     : scan(input, is_lazy, helpers, &made->scanned, err);
    if (status == NC_NOERR) {
        *contents = made;
        return NC_NOERR;
    }
    ncref_contents_free(made);
    ncref_error_prefix(err, "%s", ncref_location_shown(input->location).text);
    return status;
}

const struct ncref_identity *ncref_contents_version(const struct ncref_contents *contents)
{
    return contents ? &contents->version : NULL;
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
        status = scan(&input, false, NULL, &listed, err);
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

/* The server shows a variable that ends before its unlimited dimension with its own length. */
static bool have_same_shape(const struct ncref_var *ours, const struct ncref_var *theirs)
{
    if (ours->rank != theirs->rank)
        return ncref_volume(ours->rank, ours->shape, 1) ==
               ncref_volume(theirs->rank, theirs->shape, 1);
    for (int axis = 0; axis < ours->rank; axis++)
        if (ours->shape[axis] != theirs->shape[axis] &&
            (axis > 0 || !theirs->dims[0]->is_unlimited || ours->shape[0] > theirs->shape[0]))
            return false;
    return true;
}

/* An old document has only six digits. */
static bool is_written_as(double theirs, double ours, nc_type type)
{
    if (ours == theirs || (isnan(ours) && isnan(theirs)))
        return true;
    char text[32];
    (void)snprintf(text, sizeof text, "%g", theirs);
    return (type == NC_FLOAT || type == NC_DOUBLE) &&
           (fabs(ours - theirs) <= REAL_TOLERANCE * fabs(ours) ||
            fabs(ours - strtod(text, NULL)) <= FLT_EPSILON * fabs(ours));
}

/* The server escapes some characters, in ways that have changed. So only letters, digits and signs
 * of ASCII count, up to the first other one that is no blank. */
static bool have_same_text(const char *ours, const char *theirs)
{
    for (;; ours++, theirs++) {
        ours += strspn(ours, " \t\r\n");
        theirs += strspn(theirs, " \t\r\n");
        if (*theirs && ((unsigned char)*theirs > '~' || *theirs < ' ' || strchr("\\\"", *theirs)))
            return true;
        if (*ours != *theirs || !*ours)
            return *ours == *theirs;
    }
}

/* An attribute that says what a variable's numbers mean. */
struct meaning {
    const char *name;
    const char *eos_name; /* HDF-EOS's, which the server replaces; only packing has one */
};

static bool agree_on(struct meaning meaning, const struct ncref_expectation *expectation,
                     const struct ncref_var *theirs)
{
    const struct ncref_attr *a = ncref_attrs_find(&expectation->var->attrs, meaning.name);
    const struct ncref_attr *b = ncref_attrs_find(&theirs->attrs, meaning.name);
    bool is_packing = meaning.eos_name != NULL;
    bool may_be_edited = expectation->may_be_edited;
    if (a && !b && is_packing)
        b = ncref_attrs_find(&theirs->attrs, meaning.eos_name);
    if (!b)
        return !a || !is_packing || may_be_edited;
    if (!a)
        return !ncref_type_is_number(b->type) || (may_be_edited && !is_packing);
    double ours = 0;
    double number = 0;
    if (ncref_attr_number(a, 0, &ours) && ncref_attr_number(b, 0, &number))
        return is_written_as(number, ours, a->type) ||
               (may_be_edited && !is_packing && a->type != b->type);
    const char *our_text = ncref_attrs_text(&expectation->var->attrs, meaning.name);
    const char *text = ncref_attrs_text(&theirs->attrs, meaning.name);
    return !our_text || !text || !ncref_type_is_number(theirs->type) ||
           (may_be_edited && !ncref_units_are_time(text)) || have_same_text(our_text, text);
}

/* The right numbers are still wrong under the attributes of another run. */
static int compare_meaning(const struct ncref_expectation *expectation,
                           const struct ncref_var *theirs, struct ncref_error *err)
{
    static const struct meaning meanings[] = {
        {"scale_factor", "ScaleFactor"}, {"add_offset", "Offset"}, {"_FillValue", NULL},
        {"missing_value", NULL},         {"units", NULL},          {"calendar", NULL}};
    if (!have_same_shape(expectation->var, theirs))
        return NCREF_FAIL(err, DIFFERS, "has another shape");
    for (size_t i = 0; i < NCREF_COUNT_OF(meanings); i++)
        if (!agree_on(meanings[i], expectation, theirs))
            return NCREF_FAIL(err, DIFFERS, "differs in its attribute %s", meanings[i].name);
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

/* The expected chunks that a walk over the granule's has yet to meet. */
struct awaited {
    const struct ncref_file_chunk *next, *end;
};

static int fail_moved(struct ncref_error *err)
{
    return NCREF_FAIL(err, DIFFERS, "lies at other offsets");
}

static int meet_chunk(void *context, uint64_t chunk, const struct ncref_ref *ref,
                      struct ncref_error *err)
{
    struct awaited *awaited = context;
    if (ref->kind != NCREF_REF_RANGE)
        return NC_NOERR;
    if (awaited->next == awaited->end || chunk < awaited->next->number)
        return NCREF_FAIL(err, DIFFERS, "has chunks that the document lacks");
    const struct ncref_file_chunk *ours = awaited->next++;
    return chunk == ours->number && ref->offset == ours->range.offset &&
                   ref->length == ours->range.length
               ? NC_NOERR
               : fail_moved(err);
}

static int compare_vars(struct ncref_contents *contents,
                        const struct ncref_expectation *expectation, const struct ncref_var *theirs,
                        const union ncref_value **absent, struct ncref_error *err)
{
    NCREF_TRY(compare_meaning(expectation, theirs, err));
    if (theirs->load) {
        NCREF_TRY(list_all_chunks(contents, err));
        theirs = var_at(contents->listed, theirs->segments->index->name);
    }
    const struct ncref_segment *stored = theirs && theirs->segment_count ? theirs->segments : NULL;
    bool has_chunks = expectation->chunk_count > 0;
    if (!stored || stored->layout->unreadable)
        return has_chunks
                   ? NCREF_FAIL(err, DIFFERS, "has a type or storage that cannot be referenced")
                   : NC_NOERR;
    if (has_chunks)
        NCREF_TRY(compare_layouts(expectation->var->segments->layout, stored->layout, err));
    struct awaited awaited = {expectation->chunks, expectation->chunks + expectation->chunk_count};
    NCREF_TRY(ncref_index_each_ref(stored->index, meet_chunk, &awaited, err));
    if (awaited.next < awaited.end)
        return fail_moved(err);
    if (theirs->type == expectation->var->type && ncref_type_is_number(theirs->type))
        *absent = &stored->absent;
    return NC_NOERR;
}

/* The server makes up some variables, which have no chunks. */
static int check_hdf5(struct ncref_contents *contents, const struct ncref_expectation *expectation,
                      const union ncref_value **absent, struct ncref_error *err)
{
    const struct ncref_dataset *scanned = contents->scanned;
    const struct ncref_var *theirs = var_at(scanned, expectation->path);
    if (theirs || expectation->chunk_count == 0)
        return theirs ? compare_vars(contents, expectation, theirs, absent, err) : NC_NOERR;
    int status = NCREF_FAIL(err, DIFFERS, "does not exist");
    for (size_t i = 0; status == DIFFERS && i < scanned->var_count; i++) {
        theirs = scanned->vars[i];
        if (theirs->segment_count > 0 &&
            (may_be_renamed_to(theirs->name, expectation->path) ||
             may_be_renamed_to(expectation->var->name, theirs->segments->index->name)))
            status = compare_vars(contents, expectation, theirs, absent, err);
    }
    return status;
}

int ncref_contents_check(struct ncref_contents *contents,
                         const struct ncref_expectation *expectation,
                         const union ncref_value **absent, struct ncref_error *err)
{
    int status = contents->scanned ? check_hdf5(contents, expectation, absent, err) : NC_NOERR;
    for (size_t i = 0; status == NC_NOERR && i < expectation->chunk_count; i++) {
        struct ncref_range range = expectation->chunks[i].range;
        if (!contents->scanned && !ncref_hdf4_has_values_at(&contents->elements, range))
            status = fail_moved(err);
        else if (ncref_range_end(range) > contents->version.size)
            status = NCREF_FAIL(err, DIFFERS, "would lie past the end");
    }
    if (status != DIFFERS)
        return status;
    struct ncref_error how = *err;
    return NCREF_FAIL(err, NCREF_EFETCH,
                      "the DMR++ document is stale or wrong: in %s, the variable %s; open that "
                      "file itself, or make the document again",
                      ncref_location_shown(contents->location).text, how.text);
}

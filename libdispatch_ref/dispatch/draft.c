/* A draft's life: its creation, its modes, its syncs and its end. */
#include "dispatch/draft.h"

#include "base/log.h"
#include "base/traps.h"
#include "dispatch/report.h"
#include "dispatch/slots.h"
#include "io/location.h"
#include "io/url.h"
#include "model/types.h"
#include "settings/capture.h"
#include "write/create.h"

#include <stdlib.h>
#include <string.h>

static int end_writer(struct ncref_file *file, bool completes);

static void log_note(void *context, const char *line)
{
    (void)context;
    ncref_log(NCREF_LOG_INFO, "%s", line);
}

static const struct ncref_observer observer = {.note = log_note};

/* 0 if the mode names several. */
static int format_of(const struct ncref_create_request *request)
{
    switch (request->mode & (NC_NETCDF4 | NC_64BIT_OFFSET | NC_64BIT_DATA)) {
    case NC_NETCDF4:
        return request->mode & NC_CLASSIC_MODEL ? NC_FORMAT_NETCDF4_CLASSIC : NC_FORMAT_NETCDF4;
    case NC_64BIT_OFFSET:
        return NC_FORMAT_64BIT_OFFSET;
    case NC_64BIT_DATA:
        return NC_FORMAT_CDF5;
    case 0:
        return request->default_format == NC_FORMAT_NETCDF4 && (request->mode & NC_CLASSIC_MODEL)
                   ? NC_FORMAT_NETCDF4_CLASSIC
                   : request->default_format;
    default:
        return 0;
    }
}

/* libhdf5 too saves what a program has left open. But one that has failed must not show fill for
 * what it never came to put, least of all in place of an old store. NCO's output is whole only if
 * NCO closed it. A draft that is in use, by another thread or below a signal handler, is left as a
 * kill would leave it. */
static void end_drafts_at_exit(int exit_status, void *context)
{
    (void)context;
    for (size_t i = 0; i < NCREF_MAX_FILES; i++) {
        struct ncref_file *file = ncref_files[i];
        struct ncref_draft *draft = file ? file->draft : NULL;
        if (!draft || pthread_mutex_trylock(&draft->writer_lock) != 0)
            continue;
        end_writer(file, exit_status == 0 && !draft->is_temporary);
        pthread_mutex_unlock(&draft->writer_lock);
    }
}

/* Handlers run in reverse order, and this one needs the TLS library, which the first remote store
 * may have started. */
static void watch_exit(bool is_remote)
{
    static atomic_bool is_watched[2];
    if (!atomic_exchange(&is_watched[is_remote], true) && on_exit(end_drafts_at_exit, NULL) != 0)
        is_watched[is_remote] = false;
}

static int open_writer(struct ncref_file *file, int mode, struct ncref_error *err)
{
    struct ncref_draft *draft = file->draft;
    const struct ncref_settings *settings;
    NCREF_TRY(ncref_settings_capture(&settings, err));
    struct ncref_url url = ncref_url_split(draft->name);
    bool is_remote = url.scheme != NCREF_SCHEME_NONE && url.scheme != NCREF_SCHEME_FILE;

    /* An old store on disk stays readable until the close. One in a bucket would be deleted at
     * once, and NCO may yet open it as an input. */
    bool clobbers = !(mode & NC_NOCLOBBER) && !(draft->is_temporary && is_remote);
    int status = ncref_create_open(draft->name, clobbers, settings, file->dataset, &observer,
                                   &draft->writer, err);
    if (status == NC_EEXIST && draft->is_temporary && (mode & NC_NOCLOBBER))
        return NCREF_FAIL(
            err, status,
            "%s exists, and NCO cannot append to a store; name a new one, or replace it with -O",
            ncref_location_shown(draft->name).text);
    if (status == NC_EEXIST && draft->is_temporary && is_remote)
        return NCREF_FAIL(err, status,
                          "%s exists, and a bucket has no room for NCO's "
                          "temporary file; name a new store, or add -O --no_tmp_fl if the old one "
                          "is no input",
                          ncref_location_shown(draft->name).text);
    if (status == NC_NOERR)
        watch_exit(is_remote);
    return status;
}

int ncref_draft_create(const struct ncref_create_request *request, struct ncref_file **file)
{
    int format = format_of(request);
    if (format == 0)
        return NC_EINVAL;
    struct ncref_error err;
    struct ncref_file *made = ncref_file_new(&request->open);
    if (!made)
        return NC_ENOMEM;
    made->draft = malloc(sizeof *made->draft);
    if (made->draft)
        *made->draft = (struct ncref_draft){.name = strdup(request->open.name),
                                            .writer_lock = PTHREAD_MUTEX_INITIALIZER,
                                            .is_temporary = request->is_temporary,
                                            .quantize = request->quantize,
                                            .cache = request->open.cache,
                                            .is_defining = true};
    int status =
        made->draft && made->draft->name ? ncref_dataset_new(&made->dataset, &err) : NC_ENOMEM;
    if (status == NC_NOERR) {
        made->dataset->format = format;
        struct ncref_traps traps;
        ncref_traps_hold(&traps);
        status = open_writer(made, request->mode, &err);
        ncref_traps_restore(&traps);
        if (status != NC_NOERR)
            ncref_report(err.text);
    }
    if (status == NC_NOERR)
        *file = made;
    else
        ncref_file_free(made);
    return status;
}

void ncref_draft_free(struct ncref_draft *draft)
{
    if (!draft)
        return;
    ncref_create_abort(draft->writer);
    free(draft->vars);
    free(draft->name);
    free(draft);
}

int ncref_find_draft(int ncid, struct ncref_subject *subject)
{
    const struct ncref_file *file = ncref_file_of(ncid);
    return file && !file->draft ? NC_EPERM : ncref_find_group(ncid, subject);
}

int ncref_find_draft_var(int ncid, int varid, struct ncref_subject *subject)
{
    NCREF_TRY(ncref_find_draft(ncid, subject));
    return ncref_find_var(ncid, varid, subject);
}

int ncref_draft_check_open(const struct ncref_file *file)
{
    if (file->draft->writer)
        return NC_NOERR;
    struct ncref_error err;
    ncref_error_set(&err, NC_EPERM,
                    "was closed when the program began to exit; write and close it before that");
    return ncref_file_fail(file, &err);
}

int ncref_draft_check_type(const struct ncref_file *file, nc_type type)
{
    int format = file->dataset->format;
    if (format == NC_FORMAT_NETCDF4_CLASSIC && type > NC_DOUBLE)
        return NC_ESTRICTNC3;
    nc_type last = format == NC_FORMAT_NETCDF4 ? NC_STRING
                   : format == NC_FORMAT_CDF5  ? NC_UINT64
                                               : NC_DOUBLE;
    return type >= NC_BYTE && type <= last ? NC_NOERR : NC_EBADTYPE;
}

int ncref_draft_check_rename(const struct ncref_file *file, const char *old_name, const char *name)
{
    bool is_barred = ncref_draft_is_classic(file) && !file->draft->is_defining;
    return is_barred && strlen(name) > strlen(old_name) ? NC_ENOTINDEFINE : NC_NOERR;
}

int ncref_draft_excuse_bytes(const struct ncref_file *file, nc_type a, nc_type b, int status)
{
    bool wraps = ncref_draft_is_classic(file) && file->dataset->format != NC_FORMAT_CDF5;
    bool are_bytes = ncref_type_size(a) == 1 && ncref_type_size(b) == 1;
    return status == NC_ERANGE && wraps && are_bytes ? NC_NOERR : status;
}

/* The classic formats fill a fixed variable when its definition ends. */
static bool cannot_be_filled(const struct ncref_file *file, const struct ncref_var *var)
{
    const struct ncref_attr *fill = ncref_attrs_find(&var->attrs, "_FillValue");
    return ncref_file_is_netcdf3(file) && !var->has_no_fill &&
           !(var->rank > 0 && var->dims[0]->is_unlimited) && fill &&
           (fill->type != var->type || fill->length != 1);
}

static int leave_define_mode(struct ncref_file *file)
{
    NCREF_TRY(ncref_draft_check_open(file));
    struct ncref_draft *draft = file->draft;
    for (; draft->settled_count < file->dataset->var_count; draft->settled_count++) {
        const struct ncref_var *var = file->dataset->vars[draft->settled_count];
        if (cannot_be_filled(file, var))
            return NC_EBADTYPE;
        const struct ncref_reported_storage *storage = &draft->vars[var->index].storage;
        uint64_t chunk[NCREF_MAX_RANK];
        for (int axis = 0; axis < var->rank; axis++)
            chunk[axis] = storage->chunk[axis];
        struct ncref_error err;
        if (ncref_create_set_storage(draft->writer, var,
                                     storage->layout == NC_CHUNKED ? chunk : NULL,
                                     storage->filter_count > 0, &err) != NC_NOERR)
            return ncref_file_fail(file, &err);
    }
    draft->is_defining = false;
    draft->has_been_defined = true;
    return NC_NOERR;
}

int ncref_draft_need_define_mode(struct ncref_file *file)
{
    if (!file->draft->is_defining && ncref_draft_is_classic(file))
        return NC_ENOTINDEFINE;
    file->draft->is_defining = true;
    return NC_NOERR;
}

int ncref_draft_need_data_mode(struct ncref_file *file)
{
    if (!file->draft->is_defining)
        return NC_NOERR;
    return ncref_draft_is_classic(file) ? NC_EINDEFINE : leave_define_mode(file);
}

int ncref_slot_redef(int ncid)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_draft(ncid, &subject));
    if (subject.file->draft->is_defining && ncref_draft_is_classic(subject.file))
        return NC_EINDEFINE;
    subject.file->draft->is_defining = true;
    return NC_NOERR;
}

/* As in netCDF-4, it fixes the fill values of the call's own group only. */
int ncref_slot_enddef(int ncid, size_t header_room, size_t fixed_alignment, size_t fixed_room,
                      size_t record_alignment)
{
    (void)header_room, (void)fixed_alignment, (void)fixed_room, (void)record_alignment;
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    if (!subject.file->draft)
        return NC_ENOTINDEFINE;
    for (size_t i = 0; i < subject.group->vars.count; i++) {
        subject.var = subject.group->vars.entries[i].value;
        ncref_draft_var_of(&subject)->has_fixed_fill = true;
    }
    return subject.file->draft->is_defining ? leave_define_mode(subject.file) : NC_ENOTINDEFINE;
}

/* netCDF-4 records quantization in a first attribute, which only those who open the file see. */
static int add_quantize_attr(struct ncref_var *var, struct ncref_draft_var *state,
                             struct ncref_error *err)
{
    state->own_attrs = var->attrs;
    var->attrs = (struct ncref_attrs){0};
    NCREF_TRY(ncref_attrs_put(&var->attrs, ncref_quantize_attr_name(state->quantize_mode), NC_INT,
                              1, &state->quantize_digits, err));
    return ncref_attrs_put_all(&var->attrs, &state->own_attrs, err);
}

static int publish(struct ncref_file *file, bool is_last)
{
    struct ncref_draft *draft = file->draft;
    struct ncref_var **vars = file->dataset->vars;
    struct ncref_error err;
    int status = NC_NOERR;
    size_t count = 0;
    for (; count < file->dataset->var_count && status == NC_NOERR; count++)
        if (draft->vars[count].quantize_mode != NC_NOQUANTIZE)
            status = add_quantize_attr(vars[count], &draft->vars[count], &err);

    if (status == NC_NOERR) {
        struct ncref_traps traps;
        ncref_traps_hold(&traps);
        status = (is_last ? ncref_create_close : ncref_create_sync)(draft->writer, &err);
        ncref_traps_restore(&traps);
        draft->writer = is_last ? NULL : draft->writer;
    }

    for (size_t i = 0; i < count; i++) {
        if (draft->vars[i].quantize_mode != NC_NOQUANTIZE) {
            ncref_attrs_reset(&vars[i]->attrs);
            vars[i]->attrs = draft->vars[i].own_attrs;
        }
    }
    return status == NC_NOERR ? NC_NOERR : ncref_file_fail(file, &err);
}

static int sync_locked(int ncid, struct ncref_file *file)
{
    const struct ncref_draft *draft = file->draft;
    if (!draft->writer)
        return draft->close_status;
    if (draft->is_defining)
        NCREF_TRY(ncref_draft_is_classic(file) ? NC_EINDEFINE
                                               : ncref_slot_enddef(ncid, 0, 0, 0, 0));
    return draft->is_temporary ? NC_NOERR : publish(file, false);
}

int ncref_slot_sync(int ncid)
{
    struct ncref_subject subject;
    NCREF_TRY(ncref_find_group(ncid, &subject));
    struct ncref_draft *draft = subject.file->draft;
    if (!draft)
        return NC_NOERR;
    pthread_mutex_lock(&draft->writer_lock);
    int status = sync_locked(ncid, subject.file);
    pthread_mutex_unlock(&draft->writer_lock);
    return status;
}

static int end_writer(struct ncref_file *file, bool completes)
{
    struct ncref_draft *draft = file->draft;
    if (!draft->writer || ncref_create_is_inherited(draft->writer))
        return draft->close_status;
    if (completes) {
        draft->close_status = leave_define_mode(file);
        if (draft->close_status == NC_NOERR)
            draft->close_status = publish(file, true);
    }
    ncref_create_abort(draft->writer);
    draft->writer = NULL;
    return draft->close_status;
}

int ncref_draft_close(struct ncref_file *file, bool is_abort)
{
    const struct ncref_draft *draft = file->draft;
    return end_writer(file, !is_abort || (draft->has_been_defined && !draft->is_temporary));
}

/* The host picks a format by a file's first bytes, and takes any URL for OPeNDAP. So a set is
 * opened first, and the host is then asked to open a few bytes of memory that hold a private magic
 * number, which makes it call the `open` slot with a new ncid. */
#include "loader/format.h"

#include "base/checked.h"
#include "loader/chunk_cache.h"
#include "loader/module.h"

#include <netcdf_mem.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOT_UDF2 = 0x10000 }; /* from netCDF-C 4.10 */
enum { MAGIC_BYTES = 16 };    /* hosts refuse a file of 8 or fewer */

/* From 4.9.3 on, the host has libhdf5 look at the file that a piece of memory is named after. If
 * that cannot be read, libhdf5 prints its error stack, in every thread but the one that set the
 * host up. */
#define MEMORY_LABEL "/dev/null"

/* netCDF-C 4.10's, the first to read NETCDF.UDF keys in .ncrc. */
#define AUTOLOADING_HOST_CACHE_BYTES (64 * NCREF_MIB)

/* The start of the host's struct NC, which no installed header has. */
struct host_file {
    int ncid;
    int inner_ncid;
    const NC_Dispatch *table;
    void *format_data;
    char *path;
};

/* Exported by the host, but declared in no installed header. */
int NC_check_id(int ncid, struct host_file **file);
int NC_check_name(const char *name);
int nc_utf8_normalize(const unsigned char *name, unsigned char **normal);
int nc_get_default_format(void);
ncref_host_converter nc4_convert_type;

/* A set on its way through the host to the `open` slot. */
struct arrival {
    const struct ncref_host *host;
    const char *name;
    struct ncref_file *file; /* null once the slot has taken it */
};

static _Thread_local struct arrival *arrival;

static __typeof__(*((NC_Dispatch *)0)->open) open_slot;
static __typeof__(*((NC_Dispatch *)0)->create) create_slot;

/* The other slots are copied from the driver before any file can reach them. That way a program
 * that gets ncref through .ncrc loads the driver only when it opens a set. */
static NC_Dispatch table = {
    .model = NC_FORMATX_UDF0,
    .dispatch_version = NC_DISPATCH_VERSION,
    .create = create_slot,
    .open = open_slot,
};

static void complete_table(void)
{
    size_t first = offsetof(NC_Dispatch, redef);
    memcpy((char *)&table + first, (const char *)ncref_driver_if_loaded()->table + first,
           sizeof table - first);
}

static const struct ncref_driver *ready_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct ncref_driver *driver = ncref_driver_load();
    if (driver)
        pthread_once(&once, complete_table);
    return driver;
}

static struct ncref_open_request make_request(const struct ncref_host *host, const char *name,
                                              int mode, bool is_parallel)
{
    ncref_host_enter();
    struct ncref_open_request request = {
        .name = name,
        .for_writing = (mode & NC_WRITE) != 0,
        .is_parallel = is_parallel,
        .cache = ncref_host_chunk_cache(host),
        .cache_is_chosen = ncref_chunk_cache_is_chosen(),
        .name_rules = {NCREF_HOST(host, NC_check_name), NCREF_HOST(host, nc_utf8_normalize)},
    };
    ncref_host_leave();
    return request;
}

/* Makes nc_inq_path, which has no slot, answer with the program's name for the set. The host's
 * record is touched only if it is laid out as expected. */
static void rename_in_host(const struct arrival *set, int ncid, const char *path_in_host)
{
    __typeof__(NC_check_id) *find = NCREF_HOST(set->host, NC_check_id);
    struct host_file *record;
    if (!find || find(ncid, &record) != NC_NOERR || record->path != path_in_host)
        return;
    char *name = strdup(set->name);
    if (!name)
        return;
    free(record->path);
    record->path = name;
}

static int receive(struct arrival *set, int ncid, const char *path_in_host)
{
    NCREF_TRY(ncref_driver_if_loaded()->attach(set->file, ncid));
    set->file = NULL;
    rename_in_host(set, ncid, path_in_host);
    return NC_NOERR;
}

/* The host chose the format by itself: through .ncrc's magic number, or a mode. */
static int open_for_host(const struct ncref_host *host, const char *path, int mode,
                         bool is_parallel, int ncid)
{
    const struct ncref_driver *driver = ready_driver();
    if (!driver)
        return NC_ENOTNC;
    struct ncref_open_request request = make_request(host, path, mode, is_parallel);
    /* Loaded through .ncrc, the loader does not hear nc_set_chunk_cache. */
    if (NCREF_HOST(host, nc_inq_user_format)(SLOT_UDF2, NULL, NULL) == NC_NOERR)
        request.cache_is_chosen |= request.cache.size_bytes != AUTOLOADING_HOST_CACHE_BYTES;

    struct ncref_file *file = NULL;
    NCREF_TRY(driver->open(&request, &file));
    if (!file)
        return NC_ENOTNC;
    int status = driver->attach(file, ncid);
    if (status != NC_NOERR)
        driver->discard(file);
    return status;
}

static int open_slot(const char *path, int mode, int base, size_t *block_hint, void *parameters,
                     const NC_Dispatch *own_table, int ncid)
{
    (void)base, (void)block_hint, (void)own_table;
    if (arrival)
        return receive(arrival, ncid, path);
    /* With nc_open_mem, `path` is only a label. */
    struct ncref_host host;
    if ((mode & NC_INMEMORY) || !NCREF_FIND_HOST(&host))
        return NC_ENOTNC;
    return open_for_host(&host, path, mode, parameters != NULL, ncid);
}

static int create_slot(const char *path, int mode, size_t size, int base, size_t *block_hint,
                       void *parameters, const NC_Dispatch *own_table, int ncid)
{
    (void)path, (void)mode, (void)size, (void)base, (void)block_hint, (void)parameters;
    (void)own_table, (void)ncid;
    return NC_EPERM;
}

/* Finds the slot that holds the table, or takes a free one, and gives its magic number. Looks anew
 * each time, because the program may have put its own format there since. */
static int register_locked(const struct ncref_host *host, char magic[MAGIC_BYTES])
{
    /* A program with a format of its own most likely wants the first slot. */
    static const int slots[] = {NC_UDF1, NC_UDF0, SLOT_UDF2};

    /* This fills the slots that .ncrc names. */
    NCREF_TRY(NCREF_HOST(host, nc_initialize)());
    for (size_t i = 0; i < NCREF_COUNT_OF(slots); i++) {
        NC_Dispatch *holder = NULL;
        memset(magic, 0, MAGIC_BYTES);
        if (NCREF_HOST(host, nc_inq_user_format)(slots[i], &holder, magic) != NC_NOERR)
            continue;
        if (holder == &table && *magic)
            return NC_NOERR;
        if (holder && holder != &table)
            continue;
        /* One for each slot, because a slot that is taken over may keep its old magic number. */
        snprintf(magic, MAGIC_BYTES, "\211NCREF%d", (int)i);
        int status = NCREF_HOST(host, nc_def_user_format)(slots[i], &table, magic);
        if (status != NC_NOERR)
            ncref_loader_report("this netCDF-C refuses the driver; ncref needs 4.9.0 to 4.10");
        return status;
    }
    ncref_loader_report("this program leaves no slot for a user-defined format free");
    return NC_ENOTBUILT;
}

/* Takes the file over. */
static int give_ncid(struct arrival *set, int *ncid)
{
    char magic[MAGIC_BYTES];
    ncref_host_enter();
    int status = register_locked(set->host, magic);
    if (status == NC_NOERR) {
        arrival = set;
        status =
            NCREF_HOST(set->host, nc_open_mem)(MEMORY_LABEL, NC_NOWRITE, sizeof magic, magic, ncid);
        arrival = NULL;
    }
    ncref_host_leave();
    if (set->file)
        ncref_driver_if_loaded()->discard(set->file);
    return status;
}

bool ncref_format_open(const struct ncref_host *host, const char *name, int mode, bool is_parallel,
                       int *ncid, int *status)
{
    const struct ncref_driver *driver = ready_driver();
    if (!driver)
        return false;
    struct ncref_open_request request = make_request(host, name, mode, is_parallel);
    struct arrival set = {.host = host, .name = name};
    *status = driver->open(&request, &set.file);
    if (!set.file)
        return *status != NC_NOERR;
    *status = give_ncid(&set, ncid);
    return true;
}

int ncref_format_create(const struct ncref_host *host, const char *name, int mode,
                        bool is_temporary, int *ncid)
{
    const struct ncref_driver *driver = ready_driver();
    if (!driver)
        return NC_ENOTBUILT;
    __typeof__(nc_get_default_format) *default_format = NCREF_HOST(host, nc_get_default_format);
    struct ncref_create_request request = {
        .open = make_request(host, name, NC_WRITE, false),
        .mode = mode,
        .default_format = default_format ? default_format() : NC_FORMAT_CLASSIC,
        .is_temporary = is_temporary,
        .quantize = NCREF_HOST(host, nc4_convert_type),
    };
    struct arrival store = {.host = host, .name = name};
    NCREF_TRY(driver->create(&request, &store.file));
    return give_ncid(&store, ncid);
}

const NC_Dispatch *ncref_format_table_of(const struct ncref_host *host, int ncid)
{
    __typeof__(NC_check_id) *find = ncref_driver_if_loaded() ? NCREF_HOST(host, NC_check_id) : NULL;
    struct host_file *record;
    return find && find(ncid, &record) == NC_NOERR && record->table == &table ? &table : NULL;
}

NCREF_EXPORT int ncref_register(void)
{
    struct ncref_host host;
    if (!NCREF_FIND_HOST(&host) || !ready_driver())
        return NC_ENOTBUILT;
    char magic[MAGIC_BYTES];
    ncref_host_enter();
    int status = register_locked(&host, magic);
    ncref_host_leave();
    return status;
}

/* What NETCDF.UDFn.INIT names in .ncrc. */
NCREF_EXPORT NC_Dispatch *ncref_udf_init(void);
NC_Dispatch *ncref_udf_init(void)
{
    return &table;
}

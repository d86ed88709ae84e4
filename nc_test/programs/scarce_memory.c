/* scarce_memory NAME ORIGINAL PASS...: opens NAME and reads all of it again and again, while the
 * first allocation fails, then the second, and so on to the last. In the pass "lasting" all later
 * ones fail too. In the pass "single" they do not, and a second read must succeed. The first pass
 * also meets what a process sets up only once. Each run prints a line:
 *
 *     PASS ALLOCATION STATUS DIGEST MESSAGE
 *
 * The digest covers the names, dimensions and attributes. The values are compared here with those
 * that netCDF-C reads from ORIGINAL. Leaks are for LeakSanitizer to find. */
#include <dlfcn.h>
#include <errno.h>
#include <netcdf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nc_test/programs/must.h"

/* The dynamic linker calls the allocator before a sanitizer is ready. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))
#define REPLACEMENT __attribute__((visibility("default"))) EARLY

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int tried = (call);                                                                        \
        if (tried != NC_NOERR)                                                                     \
            return tried;                                                                          \
    } while (0)

enum { MOST_VARS = 16, MOST_BYTES = 1 << 18, HANG_SECONDS = 30 };

static atomic_bool is_armed;
static atomic_bool stays_scarce; /* every later allocation fails too */
static atomic_long countdown;
static atomic_bool has_failed;
static _Thread_local bool is_thread_starting;

/* Some libraries do not survive a failed allocation, which ncref can do nothing about. */
static bool is_spared(const void *caller)
{
    static const char *const libraries[] = {"/ld-",       "/libnetcdf", "/libhdf5",
                                            "/libcrypto", "/libssl",    "/libcurl"};
    Dl_info found;
    if (!dladdr(caller, &found))
        return true;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        if (strstr(found.dli_fname, libraries[i]))
            return true;
    return false;
}

/* The same with a cache, since dladdr is slow. A slot holds twice the address, plus the answer. */
static bool is_known_as_spared(const void *caller)
{
    static atomic_uintptr_t slots[4093];
    uintptr_t address = (uintptr_t)caller;
    atomic_uintptr_t *slot = &slots[address % (sizeof slots / sizeof *slots)];
    uintptr_t known = *slot;
    if (known / 2 != address)
        *slot = known = 2 * address + is_spared(caller);
    return known % 2;
}

EARLY static bool must_fail(const void *caller)
{
    if (!is_armed || is_thread_starting || is_known_as_spared(caller))
        return false;
    long left = countdown--;
    if (left > 0 || (left < 0 && !stays_scarce))
        return false;
    has_failed = true;
    errno = ENOMEM;
    return true;
}

/* The body of a replacement: it returns `failure`, or calls the function that it replaces. */
#define FAIL_OR_CALL(failure, name, ...)                                                           \
    static __typeof__(name) *_Atomic next;                                                         \
    if (!next)                                                                                     \
        next = __extension__(__typeof__(name) *) dlsym(RTLD_NEXT, #name);                          \
    return must_fail(__builtin_return_address(0)) ? (failure) : next(__VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
REPLACEMENT void *malloc(size_t size)
{
    FAIL_OR_CALL(NULL, malloc, size);
}

REPLACEMENT void *calloc(size_t count, size_t size)
{
    FAIL_OR_CALL(NULL, calloc, count, size);
}

REPLACEMENT void *realloc(void *memory, size_t size)
{
    FAIL_OR_CALL(NULL, realloc, memory, size);
}

REPLACEMENT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t at)
{
    FAIL_OR_CALL(MAP_FAILED, mmap, address, size, protection, flags, file, at);
}

/* A sanitizer calls this in each new thread, and ends the process if it fails. */
REPLACEMENT int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    is_thread_starting = true;
    int status = (__extension__(__typeof__(pthread_getattr_np) *)
                      dlsym(RTLD_NEXT, "pthread_getattr_np"))(thread, attributes);
    is_thread_starting = false;
    return status;
}

/* Through malloc, so that it shows who the caller is. */
static char *copy_text(const void *caller, const char *text, size_t size)
{
    static void *(*_Atomic next)(size_t);
    if (!next)
        next = __extension__(void *(*)(size_t)) dlsym(RTLD_NEXT, "malloc");
    char *copy = must_fail(caller) ? NULL : next(size + 1);
    if (copy)
        *(char *)mempcpy(copy, text, size) = '\0';
    return copy;
}

REPLACEMENT char *strdup(const char *text)
{
    return copy_text(__builtin_return_address(0), text, strlen(text));
}

REPLACEMENT char *strndup(const char *text, size_t most)
{
    return copy_text(__builtin_return_address(0), text, strnlen(text, most));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* LeakSanitizer passes over the dynamic linker's own memory, but not behind these replacements. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
REPLACEMENT const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:/ld-linux";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

struct variable {
    char name[NC_MAX_NAME + 1];
    nc_type type;
    size_t count;
    size_t bytes;
    void *values;
};

static struct variable originals[MOST_VARS];
static int original_count;
static _Alignas(char *) char scratch[MOST_BYTES];
static uint64_t digest;

static void read_originals(const char *path)
{
    int ncid, rank, dimids[NC_MAX_VAR_DIMS];
    MUST(nc_open(path, NC_NOWRITE, &ncid));
    MUST(nc_inq_nvars(ncid, &original_count));
    MUST(original_count <= MOST_VARS ? NC_NOERR : NC_EMAXVARS);
    for (int varid = 0; varid < original_count; varid++) {
        struct variable *var = &originals[varid];
        MUST(nc_inq_var(ncid, varid, var->name, &var->type, &rank, dimids, NULL));
        var->count = 1;
        for (size_t length; rank-- > 0; var->count *= length)
            MUST(nc_inq_dimlen(ncid, dimids[rank], &length));
        MUST(nc_inq_type(ncid, var->type, NULL, &var->bytes));
        var->bytes *= var->count;
        MUST(var->bytes <= MOST_BYTES ? NC_NOERR : NC_EVARSIZE);
        var->values = must_allocate(var->bytes, 1);
        MUST(nc_get_var(ncid, varid, var->values));
    }
    MUST(nc_close(ncid));
}

static void add_to_digest(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ ((const uint8_t *)bytes)[i]) * 1099511628211U;
}

static int digest_attribute(int ncid, int varid, int number)
{
    char name[NC_MAX_NAME + 1];
    nc_type type;
    size_t length, size;
    TRY(nc_inq_attname(ncid, varid, number, name));
    TRY(nc_inq_att(ncid, varid, name, &type, &length));
    TRY(nc_inq_type(ncid, type, NULL, &size));
    TRY(nc_get_att(ncid, varid, name, scratch));
    add_to_digest(name, strlen(name));
    add_to_digest(&type, sizeof type);
    if (type != NC_STRING) {
        add_to_digest(scratch, length * size);
        return NC_NOERR;
    }
    char **texts = (char **)scratch;
    for (size_t i = 0; i < length; i++)
        add_to_digest(texts[i], strlen(texts[i]));
    return nc_free_string(length, texts);
}

static int digest_header(int ncid)
{
    int dim_count, var_count, attribute_count, unlimited, rank, dimids[NC_MAX_VAR_DIMS];
    char name[NC_MAX_NAME + 1];
    TRY(nc_inq(ncid, &dim_count, &var_count, &attribute_count, &unlimited));
    add_to_digest(&unlimited, sizeof unlimited);
    for (int dimid = 0; dimid < dim_count; dimid++) {
        size_t length;
        TRY(nc_inq_dim(ncid, dimid, name, &length));
        add_to_digest(name, strlen(name));
        add_to_digest(&length, sizeof length);
    }
    for (int varid = NC_GLOBAL; varid < var_count; varid++) {
        if (varid != NC_GLOBAL) {
            TRY(nc_inq_var(ncid, varid, name, NULL, &rank, dimids, &attribute_count));
            add_to_digest(name, strlen(name));
            add_to_digest(dimids, (size_t)rank * sizeof *dimids);
        }
        for (int number = 0; number < attribute_count; number++)
            TRY(digest_attribute(ncid, varid, number));
    }
    return NC_NOERR;
}

static bool are_original_strings(const struct variable *original, char **texts)
{
    bool are_equal = true;
    for (size_t i = 0; i < original->count; i++)
        are_equal &= strcmp(texts[i], ((char **)original->values)[i]) == 0;
    nc_free_string(original->count, texts);
    return are_equal;
}

static int check_values(int ncid)
{
    for (const struct variable *var = originals; var < originals + original_count; var++) {
        int varid;
        memset(scratch, 0, var->bytes);
        TRY(nc_inq_varid(ncid, var->name, &varid));
        TRY(nc_get_var(ncid, varid, scratch));
        if (var->type == NC_STRING ? !are_original_strings(var, (char **)scratch)
                                   : memcmp(scratch, var->values, var->bytes) != 0) {
            fprintf(stderr, "%s has wrong values\n", var->name);
            _exit(EXIT_FAILURE);
        }
    }
    return NC_NOERR;
}

/* True if the run came as far as that allocation. */
static bool run(const char *pass, const char *name, long allocation)
{
    const char *(*last_error)(void) =
        __extension__(const char *(*)(void)) dlsym(RTLD_DEFAULT, "ncref_last_error");
    printf("%s %ld ", pass, allocation);
    fflush(stdout);
    alarm(HANG_SECONDS);
    digest = 0;
    countdown = allocation;
    has_failed = false;
    is_armed = true;
    int ncid;
    int status = nc_open(name, NC_NOWRITE, &ncid);
    bool is_open = status == NC_NOERR;
    if (is_open)
        status = digest_header(ncid);
    if (status == NC_NOERR)
        status = check_values(ncid);
    if (is_open && !stays_scarce) {
        is_armed = false;
        MUST(check_values(ncid));
    }
    if (is_open)
        MUST(nc_close(ncid));
    is_armed = false;
    printf("%d %lx %s\n", status, (unsigned long)digest, status == NC_NOERR ? "" : last_error());
    return has_failed;
}

int main(int argc, char **argv)
{
    MUST(argc > 3 ? NC_NOERR : NC_EINVAL);
    read_originals(argv[2]);
    for (char **pass = argv + 3; *pass; pass++) {
        stays_scarce = strcmp(*pass, "lasting") == 0;
        for (long allocation = 0; run(*pass, argv[1], allocation);)
            allocation++;
    }
    return EXIT_SUCCESS;
}

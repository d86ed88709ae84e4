#include "nc_test/fuzz/sandbox.h"

#include "base/checked.h"
#include "base/helper.h"
#include "io/list.h"
#include "io/login/aws.h"
#include "io/transfer.h"
#include "io/user.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATOR "\n@@"
#define MOST_FILES 128

/* Declares the function that the linker calls in the place of `name`. */
#define STAND_IN(name) __typeof__(name) sandbox_##name __asm__("__wrap_" #name)
STAND_IN(ncref_local_submit);
STAND_IN(ncref_http_submit);
STAND_IN(ncref_io_list);
STAND_IN(ncref_io_route);
STAND_IN(ncref_read_user_file);
STAND_IN(ncref_aws_keys_from_process);
STAND_IN(ncref_aws_keys_from_role);
STAND_IN(ncref_aws_keys_from_container);
STAND_IN(ncref_helper_start);

static struct file {
    char location[256];
    struct ncref_slice bytes;
} files[MOST_FILES];
static size_t file_count;

void fuzz_sandbox_fill(const char *first_name, struct ncref_slice input)
{
    struct ncref_slice name = ncref_slice_of(first_name);
    for (file_count = 0; file_count < MOST_FILES;) {
        struct file *file = &files[file_count++];
        const char *end = memmem(input.start, input.size, SEPARATOR, strlen(SEPARATOR));
        snprintf(file->location, sizeof file->location, FUZZ_FOLDER "/%.*s",
                 NCREF_SLICE_ARGS(name));
        file->bytes = (struct ncref_slice){input.start, input.size};
        if (!end)
            return;
        file->bytes.size = (size_t)(end - input.start);
        input.start = end + strlen(SEPARATOR);
        input.size -= file->bytes.size + strlen(SEPARATOR);
        name = ncref_slice_take(&input, '\n');
    }
}

static const struct file *find(const char *location)
{
    for (size_t i = 0; i < file_count; i++)
        if (strcmp(strchr(files[i].location, ':'), strchrnul(location, ':')) == 0)
            return &files[i];
    return NULL;
}

static enum ncref_outcome answer(struct ncref_request *request)
{
    const struct file *file = find(request->location);
    if (!file) {
        ncref_error_set(&request->error, NCREF_EMISSING, "no such file");
        return request->flags & NCREF_MAY_BE_ABSENT ? NCREF_GOT_ABSENT : NCREF_GOT_ERROR;
    }
    request->identity.size = file->bytes.size;
    size_t size = ncref_min(request->length, file->bytes.size);
    if (ncref_request_check_size(request, file->bytes.size, &request->error) != NC_NOERR ||
        ncref_block_resize(&request->body, size, &request->error) != NC_NOERR)
        return NCREF_GOT_ERROR;
    size_t offset = request->span == NCREF_SPAN_RANGE ? request->offset : 0;
    if (request->span == NCREF_SPAN_SUFFIX)
        offset = file->bytes.size - size;
    memcpy(request->body.data, file->bytes.start + offset, size);
    if (request->accepts && !request->accepts(request, ncref_min(size, 512)))
        return NCREF_GOT_DECLINED;
    return NCREF_GOT_BYTES;
}

/* It answers at once, because a job for read-ahead may outlive the input. */
int sandbox_ncref_http_submit(struct ncref_request *request, const struct ncref_service *service)
{
    (void)service;
    ncref_pool_submit(ncref_request_end_job(request, answer(request)), NCREF_DEMAND);
    return NC_NOERR;
}

int sandbox_ncref_local_submit(struct ncref_request *request)
{
    (void)request;
    abort(); /* a set that came from a URL must not name a local file */
}

/* Whether an earlier file's location has the same first `size` bytes. */
static bool is_listed(size_t position, size_t size)
{
    for (size_t i = 0; i < position; i++)
        if (strncmp(files[i].location, files[position].location, size) == 0)
            return true;
    return false;
}

int sandbox_ncref_io_list(const struct ncref_settings *settings, const char *folder,
                          const char *name_start, enum ncref_depth depth,
                          ncref_folder_visitor *visit, void *context, struct ncref_error *err)
{
    (void)settings, (void)name_start;
    size_t start = strlen(folder) + (folder[strlen(folder) - 1] != '/');
    int status = NC_NOERR;
    for (size_t i = 0; i < file_count && status == NC_NOERR; i++) {
        struct file file = files[i];
        if (strncmp(file.location, folder, start - 1) != 0 || file.location[start - 1] != '/')
            continue;
        char *name = file.location + start;
        size_t size = depth == NCREF_CHILDREN ? strcspn(name, "/") : strlen(name);
        struct ncref_folder_entry entry = {
            .name = name, .size = file.bytes.size, .is_folder = name[size] == '/', .etag = ""};
        name[size] = '\0';
        if (size > 0 && !is_listed(i, start + size + 1))
            status = visit(context, &entry, err);
    }
    return status == NCREF_STOP_LISTING ? NC_NOERR : status;
}

struct ncref_route sandbox_ncref_io_route(const char *location)
{
    (void)location;
    return (struct ncref_route){.connections = 4, .capacity = NCREF_MIB};
}

bool sandbox_ncref_read_user_file(const char *path, const char *home_path, struct ncref_buf *out)
{
    (void)path;
    (void)home_path;
    ncref_buf_append(out, files[0].bytes.start, files[0].bytes.size);
    return !out->failed;
}

int sandbox_ncref_aws_keys_from_process(const struct ncref_settings *settings, const char *command,
                                        struct ncref_credentials *keys, struct ncref_error *err)
{
    (void)settings;
    (void)keys;
    return NCREF_FAIL(err, NCREF_EDENIED, "the sandbox does not run \"%s\"", command);
}

int sandbox_ncref_aws_keys_from_role(const struct ncref_settings *settings,
                                     const struct ncref_aws_role *role,
                                     const struct ncref_credentials *source,
                                     struct ncref_credentials *keys, struct ncref_error *err)
{
    (void)settings;
    (void)source;
    return ncref_credentials_set_keys(keys, role->arn, "secret", role->session_name, err);
}

int sandbox_ncref_aws_keys_from_container(const struct ncref_settings *settings,
                                          struct ncref_credentials *keys, struct ncref_error *err)
{
    (void)settings;
    (void)keys;
    return NCREF_FAIL(err, NCREF_EDENIED, "the sandbox is no container");
}

int sandbox_ncref_helper_start(const char *program, const char *library,
                               struct ncref_helper *helper, struct ncref_error *err)
{
    *helper = (struct ncref_helper){.library = library};
    return NCREF_FAIL(err, NCREF_EDENIED, "the sandbox does not run %s", program);
}

void fuzz_forbidden(void)
{
    abort();
}

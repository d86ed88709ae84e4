/* Usage: play_puts DESTINATION clobber|keep
 * Writes a store through write/create.h, by commands on stdin. support/puts.py drives it. Each
 * command, and the start, gets the line "0" or "CODE MESSAGE". Things go by their numbers.
 *
 *   group PARENT NAME          dim GROUP NAME LENGTH          rename var|group NUMBER NAME
 *   var GROUP NAME TYPE HAS_FILTERS RANK DIM... CHUNK...      chunk lengths of 0 for none
 *   fill VAR, put VAR START... COUNT...     the values follow the line, raw or a string to a line
 *   get VAR START... COUNT...               the values follow the reply
 *   sync, close, abort, fork                the child tries to sync, and closes */
#include "base/checked.h"
#include "model/types.h"
#include "settings/capture.h"
#include "write/create.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct ncref_dataset *dataset;
static struct ncref_create *create;
static struct ncref_error err;
static char *rest; /* of the command */

static const char *word(void)
{
    return strsep(&rest, " \n");
}

static size_t number(void)
{
    return strtoull(word(), NULL, 10);
}

static void reply(int status)
{
    printf(status == NC_NOERR ? "0\n" : "%d %s\n", status, err.text);
}

static void *read_values(nc_type type, size_t count)
{
    void *values = calloc(count + 1, ncref_type_size(type));
    if (!values ||
        (type != NC_STRING && fread(values, ncref_type_size(type), count, stdin) != count))
        abort();
    for (char **text = values; type == NC_STRING && count-- > 0; text++) {
        ssize_t size = getline(text, &(size_t){0}, stdin);
        if (size <= 0)
            abort();
        (*text)[size - 1] = '\0';
    }
    return values;
}

static void free_values(nc_type type, void *values, size_t count)
{
    for (size_t i = 0; type == NC_STRING && i < count; i++)
        free(((char **)values)[i]);
    free(values);
}

static int define_var(void)
{
    struct ncref_group *group = dataset->groups[number()];
    const char *name = word();
    nc_type type = (nc_type)number();
    bool has_filters = number();
    int rank = (int)number();
    struct ncref_dim *dims[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        dims[axis] = dataset->dims[number()];
    for (int axis = 0; axis < rank; axis++)
        chunk[axis] = number();
    struct ncref_var *var = NULL;
    NCREF_TRY(ncref_dataset_add_var(dataset, group, name, type, rank, dims, &var, &err));
    return ncref_create_set_storage(create, var, chunk[0] ? chunk : NULL, has_filters, &err);
}

static int set_fill(void)
{
    struct ncref_var *var = dataset->vars[number()];
    void *value = read_values(var->type, 1);
    int status = ncref_attrs_put(&var->attrs, "_FillValue", var->type, 1, value, &err);
    free_values(var->type, value, 1);
    return status;
}

static void transfer(bool is_put)
{
    struct ncref_var *var = dataset->vars[number()];
    size_t start[NCREF_MAX_RANK] = {0};
    size_t count[NCREF_MAX_RANK] = {0};
    size_t total = 1;
    for (int axis = 0; axis < var->rank; axis++)
        start[axis] = number();
    for (int axis = 0; axis < var->rank; axis++) {
        total *= count[axis] = number();
        var->dims[axis]->length = ncref_max(var->dims[axis]->length, start[axis] + count[axis]);
    }
    void *values = is_put ? read_values(var->type, total) : calloc(total + 1, sizeof(double));
    int status = is_put ? ncref_create_put(create, var, start, count, values, &err)
                        : ncref_create_get(create, var, start, count, values, &err);
    reply(status);
    if (!is_put && status == NC_NOERR && var->type != NC_STRING)
        fwrite(values, ncref_type_size(var->type), total, stdout);
    for (size_t i = 0; !is_put && status == NC_NOERR && var->type == NC_STRING && i < total; i++)
        puts(((char **)values)[i]);
    free_values(var->type, values, total);
}

static int rename_member(void)
{
    bool is_var = strcmp(word(), "var") == 0;
    size_t index = number();
    char **name = is_var ? &dataset->vars[index]->name : &dataset->groups[index]->name;
    struct ncref_map *members =
        is_var ? &dataset->vars[index]->group->vars : &dataset->groups[index]->parent->groups;
    char *renamed = strdup(word());
    struct ncref_map old = *members;
    *members = (struct ncref_map){0};
    for (const struct ncref_map_entry *each = old.entries; each < old.entries + old.count; each++)
        if (ncref_map_put(members, strcmp(each->key, *name) ? each->key : renamed, each->value,
                          &err))
            abort();
    ncref_map_reset(&old, NULL);
    free(*name);
    *name = renamed;
    for (size_t i = 1; i < dataset->group_count; i++) {
        struct ncref_group *group = dataset->groups[i];
        free(group->path);
        group->path =
            ncref_format("%s/%s", group->parent->id ? group->parent->path : "", group->name);
    }
    return NC_NOERR;
}

static int try_in_child(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(ncref_create_sync(create, &err) == NC_NOERR || ncref_create_close(create, &err));
    int status = 0;
    waitpid(child, &status, 0);
    return status == 0 ? NC_NOERR : NCREF_FAIL(&err, NC_EINVAL, "the child ended with %d", status);
}

static int run(const char *command)
{
    if (strcmp(command, "group") == 0 || strcmp(command, "dim") == 0) {
        struct ncref_group *group = dataset->groups[number()];
        const char *name = word();
        if (*command == 'g')
            return ncref_dataset_add_group(dataset, group, name, &group, &err);
        size_t length = number();
        struct ncref_dim *dim = NULL;
        return ncref_dataset_add_dim(dataset, group, name, length, length == 0, &dim, &err);
    }
    if (strcmp(command, "var") == 0)
        return define_var();
    if (strcmp(command, "fill") == 0)
        return set_fill();
    if (strcmp(command, "rename") == 0)
        return rename_member();
    if (strcmp(command, "sync") == 0)
        return ncref_create_sync(create, &err);
    if (strcmp(command, "fork") == 0)
        return try_in_child();
    int status = NC_NOERR;
    if (strcmp(command, "close") == 0)
        status = ncref_create_close(create, &err);
    else
        ncref_create_abort(create);
    create = NULL;
    return status;
}

int main(int argc, char **argv)
{
    const struct ncref_settings *settings = NULL;
    if (argc != 3 || ncref_settings_capture(&settings, &err) || ncref_dataset_new(&dataset, &err))
        return 1;
    reply(ncref_create_open(argv[1], strcmp(argv[2], "clobber") == 0, settings, dataset, NULL,
                            &create, &err));
    char *line = NULL;
    for (size_t room = 0; fflush(stdout) == 0 && create && getline(&line, &room, stdin) > 0;) {
        rest = line;
        const char *command = word();
        if (strcmp(command, "put") == 0 || strcmp(command, "get") == 0)
            transfer(*command == 'p');
        else
            reply(run(command));
    }
    free(line);
    ncref_create_abort(create);
    ncref_dataset_free(dataset);
    return 0;
}

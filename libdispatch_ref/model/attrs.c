/* Lists of attributes. */
#include "model/dataset.h"

#include "model/types.h"

#include <stdlib.h>
#include <string.h>

/* Up to here a search by name beats a hash table, and saves its memory. */
#define SHORT_LIST 32

static void free_values(const struct ncref_attr *attr)
{
    ncref_values_free(attr->values, attr->type, attr->length);
}

void ncref_attrs_reset(struct ncref_attrs *attrs)
{
    for (size_t i = 0; i < attrs->count; i++) {
        free(attrs->items[i].name);
        free_values(&attrs->items[i]);
    }
    free(attrs->items);
    ncref_map_reset(&attrs->positions, NULL);
    *attrs = (struct ncref_attrs){0};
}

/* The attribute's position, or the count. An entry of `positions` lies at its attribute's. */
static size_t position_of(const struct ncref_attrs *attrs, const char *name)
{
    const struct ncref_map *positions = &attrs->positions;
    const struct ncref_map_entry *entry =
        positions->count > 0 ? ncref_map_find(positions, name, strlen(name)) : NULL;
    if (entry)
        return (size_t)(entry - positions->entries);
    size_t i = positions->count;
    while (i < attrs->count && strcmp(attrs->items[i].name, name) != 0)
        i++;
    return i;
}

/* Takes the values over only on success. */
static int append(struct ncref_attrs *attrs, const char *name, struct ncref_attr attr,
                  struct ncref_error *err)
{
    while (attrs->count >= SHORT_LIST && attrs->positions.count < attrs->count)
        NCREF_TRY(
            ncref_map_put(&attrs->positions, attrs->items[attrs->positions.count].name, NULL, err));
    if (!NCREF_RESERVE(attrs->items, attrs->capacity, attrs->count + 1) ||
        !(attr.name = strdup(name)))
        return NCREF_FAIL_MEMORY(err);
    attrs->items[attrs->count++] = attr;
    return NC_NOERR;
}

int ncref_attrs_put(struct ncref_attrs *attrs, const char *name, nc_type type, size_t length,
                    const void *values, struct ncref_error *err)
{
    struct ncref_attr attr = {.type = type, .length = length};
    attr.values = length < SIZE_MAX ? calloc(length + 1, ncref_type_size(type)) : NULL;
    if (!attr.values)
        return NCREF_FAIL_MEMORY(err);

    if (ncref_converter_for(type, type)(attr.values, 1, values, 1, length) == NC_NOERR) {
        size_t position = position_of(attrs, name);
        if (position < attrs->count) {
            attr.name = attrs->items[position].name;
            free_values(&attrs->items[position]);
            attrs->items[position] = attr;
            return NC_NOERR;
        }
        if (append(attrs, name, attr, err) == NC_NOERR)
            return NC_NOERR;
    }
    free_values(&attr);
    return NCREF_FAIL_MEMORY(err);
}

int ncref_attrs_rename(struct ncref_attrs *attrs, const char *old_name, const char *name,
                       struct ncref_error *err)
{
    struct ncref_attr *attr = &attrs->items[position_of(attrs, old_name)];
    char *copy = strdup(name);
    if (!copy)
        return NCREF_FAIL_MEMORY(err);
    free(attr->name);
    attr->name = copy;
    ncref_map_reset(&attrs->positions, NULL); /* the next append lists them again */
    return NC_NOERR;
}

void ncref_attrs_remove(struct ncref_attrs *attrs, const char *name)
{
    size_t position = position_of(attrs, name);
    if (position == attrs->count)
        return;
    struct ncref_attr *attr = &attrs->items[position];
    free(attr->name);
    free_values(attr);
    memmove(attr, attr + 1, (--attrs->count - position) * sizeof *attr);
    ncref_map_reset(&attrs->positions, NULL); /* the next append lists them again */
}

const struct ncref_attr *ncref_attrs_find(const struct ncref_attrs *attrs, const char *name)
{
    size_t position = position_of(attrs, name);
    return position < attrs->count ? &attrs->items[position] : NULL;
}

const char *ncref_attrs_text(const struct ncref_attrs *attrs, const char *name)
{
    const struct ncref_attr *attr = ncref_attrs_find(attrs, name);
    if (attr && attr->type == NC_STRING && attr->length == 1)
        return *(char **)attr->values;
    return attr && attr->type == NC_CHAR ? attr->values : NULL;
}

bool ncref_attr_number(const struct ncref_attr *attr, size_t position, double *number)
{
    if (!attr || !ncref_type_is_number(attr->type) || position >= attr->length)
        return false;
    const char *value = (const char *)attr->values + position * ncref_type_size(attr->type);
    ncref_converter_for(NC_DOUBLE, attr->type)(number, 1, value, 1, 1);
    return true;
}

bool ncref_value_equals(nc_type type, const void *a, const void *b)
{
    if (type != NC_STRING)
        return memcmp(a, b, ncref_type_size(type)) == 0;
    const char *left = *(const char *const *)a;
    const char *right = *(const char *const *)b;
    return left && right ? strcmp(left, right) == 0 : left == right;
}

bool ncref_attr_equals(const struct ncref_attr *a, const struct ncref_attr *b)
{
    if (!a || !b || a->type != b->type || a->length != b->length)
        return a == b;
    if (a->type != NC_STRING)
        return memcmp(a->values, b->values, a->length * ncref_type_size(a->type)) == 0;
    for (size_t i = 0; i < a->length; i++)
        if (!ncref_value_equals(NC_STRING, (char **)a->values + i, (char **)b->values + i))
            return false;
    return true;
}

int ncref_attrs_put_all(struct ncref_attrs *attrs, const struct ncref_attrs *more,
                        struct ncref_error *err)
{
    for (size_t i = 0; i < more->count; i++) {
        const struct ncref_attr *attr = &more->items[i];
        NCREF_TRY(ncref_attrs_put(attrs, attr->name, attr->type, attr->length, attr->values, err));
    }
    return NC_NOERR;
}

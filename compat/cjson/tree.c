#include "cJSON.h"

#include <string.h>
#include <strings.h>

bool cJSON_IsNull(const cJSON *item)
{
    return item && item->type == cJSON_NULL;
}

bool cJSON_IsFalse(const cJSON *item)
{
    return item && item->type == cJSON_False;
}

bool cJSON_IsTrue(const cJSON *item)
{
    return item && item->type == cJSON_True;
}

bool cJSON_IsRaw(const cJSON *item)
{
    return item && item->type == cJSON_Raw;
}

bool cJSON_IsString(const cJSON *item)
{
    return item && item->type == cJSON_String;
}

bool cJSON_IsArray(const cJSON *item)
{
    return item && item->type == cJSON_Array;
}

bool cJSON_IsObject(const cJSON *item)
{
    return item && item->type == cJSON_Object;
}

bool cJSON_IsBool(const cJSON *item)
{
    return cJSON_IsTrue(item) || cJSON_IsFalse(item);
}

char *cJSON_GetStringValue(const cJSON *item)
{
    return cJSON_IsString(item) ? item->valuestring : NULL;
}

int cJSON_GetArraySize(const cJSON *array)
{
    int count = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, array)
        count++;
    return count;
}

cJSON *cJSON_GetArrayItem(const cJSON *array, int position)
{
    cJSON *item;
    cJSON_ArrayForEach (item, array)
        if (position-- == 0)
            break;
    return item;
}

static cJSON *find(const cJSON *object, const char *name,
                   int (*compare)(const char *, const char *))
{
    cJSON *item;
    cJSON_ArrayForEach (item, object)
        if (name && item->string && compare(item->string, name) == 0)
            break;
    return item;
}

cJSON *cJSON_GetObjectItem(const cJSON *object, const char *name)
{
    return find(object, name, strcasecmp);
}

cJSON *cJSON_GetObjectItemCaseSensitive(const cJSON *object, const char *name)
{
    return find(object, name, strcmp);
}

bool cJSON_Compare(const cJSON *a, const cJSON *b, bool is_case_sensitive)
{
    if (!a || !b || a->type != b->type || cJSON_GetArraySize(a) != cJSON_GetArraySize(b))
        return false;
    const cJSON *other = b->child;
    for (const cJSON *item = a->child; item && other; item = item->next, other = other->next) {
        const cJSON *match = cJSON_IsArray(a)
                                 ? other
                                 : find(b, item->string, is_case_sensitive ? strcmp : strcasecmp);
        if (!cJSON_Compare(item, match, is_case_sensitive))
            return false;
    }
    return !a->valuestring || strcmp(a->valuestring, b->valuestring) == 0;
}

static cJSON *create(int type, const char *text)
{
    cJSON *item = calloc(1, sizeof *item);
    if (!item || (text && !(item->valuestring = strdup(text)))) {
        free(item);
        return NULL;
    }
    item->type = type;
    return item;
}

cJSON *cJSON_CreateNull(void)
{
    return create(cJSON_NULL, NULL);
}

cJSON *cJSON_CreateBool(bool value)
{
    return create(value ? cJSON_True : cJSON_False, NULL);
}

cJSON *cJSON_CreateRaw(const char *text)
{
    return text ? create(cJSON_Raw, text) : NULL;
}

cJSON *cJSON_CreateString(const char *text)
{
    return text ? create(cJSON_String, text) : NULL;
}

cJSON *cJSON_CreateArray(void)
{
    return create(cJSON_Array, NULL);
}

cJSON *cJSON_CreateObject(void)
{
    return create(cJSON_Object, NULL);
}

/* Returns `item`, or deletes it if it cannot be added. `name` is null in an array. */
static cJSON *adopt(cJSON *parent, const char *name, cJSON *item)
{
    if (name ? cJSON_AddItemToObject(parent, name, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    return NULL;
}

cJSON *cJSON_CreateStringArray(const char *const *texts, int count)
{
    cJSON *array = cJSON_CreateArray();
    for (int i = 0; i < count; i++) {
        if (!adopt(array, NULL, cJSON_CreateString(texts[i]))) {
            cJSON_Delete(array);
            return NULL;
        }
    }
    return array;
}

cJSON *cJSON_Duplicate(const cJSON *item, bool with_children)
{
    cJSON *copy = item ? create(item->type, item->valuestring) : NULL;
    if (!copy)
        return NULL;
    bool is_whole = !item->string || (copy->string = strdup(item->string));
    for (const cJSON *child = item->child; with_children && is_whole && child; child = child->next)
        is_whole = adopt(copy, NULL, cJSON_Duplicate(child, true));
    if (is_whole)
        return copy;
    cJSON_Delete(copy);
    return NULL;
}

void cJSON_Delete(cJSON *item)
{
    while (item) {
        cJSON *next = item->next;
        if (!item->is_reference) {
            cJSON_Delete(item->child);
            free(item->valuestring);
        }
        free(item->string);
        free(item);
        item = next;
    }
}

bool cJSON_AddItemToArray(cJSON *array, cJSON *item)
{
    if (!array || !item)
        return false;
    if (array->child) {
        item->prev = array->child->prev;
        item->prev->next = item;
    } else {
        array->child = item;
    }
    array->child->prev = item;
    return true;
}

bool cJSON_AddItemToObject(cJSON *object, const char *name, cJSON *item)
{
    char *copy = object && name && item ? strdup(name) : NULL;
    if (!copy)
        return false;
    free(item->string);
    item->string = copy;
    return cJSON_AddItemToArray(object, item);
}

bool cJSON_AddItemReferenceToObject(cJSON *object, const char *name, cJSON *item)
{
    cJSON *reference = item ? create(item->type, NULL) : NULL;
    if (reference) {
        reference->child = item->child;
        reference->valueint = item->valueint;
        reference->valuestring = item->valuestring;
        reference->is_reference = true;
    }
    return adopt(object, name, reference);
}

cJSON *cJSON_AddStringToObject(cJSON *object, const char *name, const char *text)
{
    return adopt(object, name, cJSON_CreateString(text));
}

cJSON *cJSON_AddBoolToObject(cJSON *object, const char *name, bool value)
{
    return adopt(object, name, cJSON_CreateBool(value));
}

cJSON *cJSON_AddArrayToObject(cJSON *object, const char *name)
{
    return adopt(object, name, cJSON_CreateArray());
}

cJSON *cJSON_AddObjectToObject(cJSON *object, const char *name)
{
    return adopt(object, name, cJSON_CreateObject());
}

cJSON *cJSON_DetachItemViaPointer(cJSON *parent, cJSON *item)
{
    if (!parent || !item)
        return NULL;
    (item->next ? item->next : parent->child)->prev = item->prev;
    if (item == parent->child)
        parent->child = item->next;
    else
        item->prev->next = item->next;
    item->next = item->prev = NULL;
    return item;
}

cJSON *cJSON_DetachItemFromArray(cJSON *array, int position)
{
    return cJSON_DetachItemViaPointer(array, cJSON_GetArrayItem(array, position));
}

cJSON *cJSON_DetachItemFromObjectCaseSensitive(cJSON *object, const char *name)
{
    return cJSON_DetachItemViaPointer(object, cJSON_GetObjectItemCaseSensitive(object, name));
}

void cJSON_DeleteItemFromObjectCaseSensitive(cJSON *object, const char *name)
{
    cJSON_Delete(cJSON_DetachItemFromObjectCaseSensitive(object, name));
}

bool cJSON_ReplaceItemInObjectCaseSensitive(cJSON *object, const char *name, cJSON *item)
{
    cJSON *old = cJSON_GetObjectItemCaseSensitive(object, name);
    char *copy = old && item ? strdup(name) : NULL;
    if (!copy)
        return false;
    free(item->string);
    item->string = copy;
    item->prev = old;
    item->next = old->next;
    (old->next ? old->next : object->child)->prev = item;
    old->next = item;
    cJSON_Delete(cJSON_DetachItemViaPointer(object, old));
    return true;
}

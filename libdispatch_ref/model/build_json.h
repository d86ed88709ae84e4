/* Building cJSON trees so that one check at the end finds any failed allocation, and none leaks. */
#ifndef NCREF_MODEL_BUILD_JSON_H
#define NCREF_MODEL_BUILD_JSON_H

#include "base/json_tree.h"

/* Takes `item` over. False if either is null. */
static inline bool ncref_json_put(cJSON *object, const char *name, cJSON *item)
{
    if (object && item && cJSON_AddItemToObject(object, name, item))
        return true;
    cJSON_Delete(item);
    return false;
}

/* These take both over, and return the list or object, or null if either is null. */
static inline cJSON *ncref_json_pushed(cJSON *list, cJSON *item)
{
    if (list && item && cJSON_AddItemToArray(list, item))
        return list;
    cJSON_Delete(item);
    cJSON_Delete(list);
    return NULL;
}

static inline cJSON *ncref_json_with(cJSON *object, const char *name, cJSON *item)
{
    if (ncref_json_put(object, name, item))
        return object;
    cJSON_Delete(object);
    return NULL;
}

/* An object of one member. */
static inline cJSON *ncref_json_pair(const char *name, cJSON *item)
{
    return ncref_json_with(cJSON_CreateObject(), name, item);
}

#endif

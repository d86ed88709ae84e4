#include "join/inputs/obstacles.h"

int ncref_obstacles_add(struct ncref_obstacles *obstacles, int status, struct ncref_error *err)
{
    return obstacles && status == NCREF_ECLASH
               ? ncref_map_put(&obstacles->messages, err->text, NULL, err)
               : status;
}

int ncref_obstacles_check(const struct ncref_obstacles *obstacles, struct ncref_error *err)
{
    const struct ncref_map *messages = &obstacles->messages;
    if (messages->count == 0)
        return NC_NOERR;
    for (size_t i = 0; i + 1 < messages->count; i++)
        ncref_observer_note(obstacles->observer, "%s", messages->entries[i].key);
    return NCREF_FAIL(err, NCREF_ECLASH, "%s", messages->entries[messages->count - 1].key);
}

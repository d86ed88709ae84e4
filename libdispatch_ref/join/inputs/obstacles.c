#include "join/inputs/obstacles.h"

#include <string.h>

/* Of an error's text, which leaves room for what callers add. */
#define MOST_LISTED_BYTES 700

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
    if (obstacles->observer) {
        for (size_t i = 0; i + 1 < messages->count; i++)
            ncref_observer_note(obstacles->observer, "%s", messages->entries[i].key);
        return NCREF_FAIL(err, NCREF_ECLASH, "%s", messages->entries[messages->count - 1].key);
    }
    ncref_error_set(err, NCREF_ECLASH, "%s", messages->entries->key);
    for (size_t i = 1; i < messages->count; i++) {
        struct ncref_error earlier = *err;
        if (strlen(earlier.text) + messages->entries[i].key_size > MOST_LISTED_BYTES)
            return NCREF_FAIL(err, NCREF_ECLASH, "%s; and %zu more, which ncref scan lists",
                              earlier.text, messages->count - i);
        ncref_error_set(err, NCREF_ECLASH, "%s; also, %s", earlier.text, messages->entries[i].key);
    }
    return NCREF_ECLASH;
}

static void hold_note(void *notes, const char *line)
{
    ncref_buf_append(notes, line, strlen(line) + 1);
}

struct ncref_observer ncref_notes_hold(struct ncref_buf *notes)
{
    return (struct ncref_observer){.note = hold_note, .context = notes};
}

void ncref_notes_pass_on(const struct ncref_buf *notes, const struct ncref_observer *observer)
{
    for (size_t at = 0; at < notes->size; at += strlen(notes->data + at) + 1)
        ncref_observer_note(observer, "%s", notes->data + at);
}

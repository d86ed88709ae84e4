#include "base/json_tree.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static struct ncref_item *new_item(enum ncref_item_kind kind)
{
    struct ncref_item *item = calloc(1, sizeof *item);
    if (item)
        item->kind = kind;
    return item;
}

static struct ncref_item *new_with_text(enum ncref_item_kind kind, const char *text, size_t size)
{
    struct ncref_item *item = new_item(kind);
    if (!item || !(item->text = malloc(size + 1))) {
        free(item);
        return NULL;
    }
    if (size > 0)
        memcpy(item->text, text, size);
    item->text[size] = '\0';
    item->text_size = size;
    return item;
}

struct ncref_item *ncref_json_new_null(void)
{
    return new_item(NCREF_ITEM_NULL);
}

struct ncref_item *ncref_json_new_bool(bool value)
{
    return new_item(value ? NCREF_ITEM_TRUE : NCREF_ITEM_FALSE);
}

struct ncref_item *ncref_json_new_array(void)
{
    return new_item(NCREF_ITEM_ARRAY);
}

struct ncref_item *ncref_json_new_object(void)
{
    return new_item(NCREF_ITEM_OBJECT);
}

struct ncref_item *ncref_json_new_string(const char *text)
{
    return text ? ncref_json_new_text(text, strlen(text)) : NULL;
}

struct ncref_item *ncref_json_new_text(const char *text, size_t size)
{
    return new_with_text(NCREF_ITEM_STRING, text, size);
}

struct ncref_item *ncref_json_new_literal(const char *text, size_t size)
{
    return new_with_text(NCREF_ITEM_NUMBER, text, size);
}

struct ncref_item *ncref_json_copy(const struct ncref_item *tree)
{
    if (!tree)
        return NULL;
    struct ncref_item *copy =
        tree->text ? new_with_text(tree->kind, tree->text, tree->text_size) : new_item(tree->kind);
    for (const struct ncref_item *child = tree->first; copy && child; child = child->next)
        copy = ncref_json_with(copy, child->name, ncref_json_copy(child));
    return copy;
}

void ncref_json_free(struct ncref_item *tree)
{
    while (tree) {
        struct ncref_item *next = tree->next;
        ncref_json_free(tree->first);
        free(tree->text);
        free(tree->name);
        free(tree);
        tree = next;
    }
}

bool ncref_json_equal(const struct ncref_item *a, const struct ncref_item *b)
{
    if (!a || !b || a->kind != b->kind || a->text_size != b->text_size ||
        ncref_json_count(a) != ncref_json_count(b))
        return false;
    const struct ncref_item *other = b->first;
    for (const struct ncref_item *item = a->first; item && other;
         item = item->next, other = other->next) {
        if (!ncref_json_equal(item, item->name ? ncref_json_member(b, item->name) : other))
            return false;
    }
    return a->text_size == 0 || memcmp(a->text, b->text, a->text_size) == 0;
}

int ncref_json_count(const struct ncref_item *parent)
{
    int count = 0;
    const struct ncref_item *item;
    NCREF_JSON_EACH (item, parent)
        count++;
    return count;
}

struct ncref_item *ncref_json_at(const struct ncref_item *parent, int position)
{
    struct ncref_item *item;
    NCREF_JSON_EACH (item, parent) {
        if (position-- == 0)
            break;
    }
    return item;
}

static struct ncref_item *find(const struct ncref_item *object, const char *name,
                               int (*compare)(const char *, const char *))
{
    struct ncref_item *item = name && ncref_json_is_object(object) ? object->first : NULL;
    while (item && compare(item->name, name) != 0)
        item = item->next;
    return item;
}

struct ncref_item *ncref_json_member(const struct ncref_item *object, const char *name)
{
    return find(object, name, strcmp);
}

struct ncref_item *ncref_json_member_in_any_case(const struct ncref_item *object, const char *name)
{
    return find(object, name, strcasecmp);
}

char *ncref_json_text(const struct ncref_item *string)
{
    return ncref_json_is_string(string) ? string->text : NULL;
}

const char *ncref_json_member_text(const struct ncref_item *object, const char *name)
{
    return ncref_json_text(ncref_json_member(object, name));
}

size_t ncref_json_text_size(const struct ncref_item *string)
{
    return ncref_json_is_string(string) ? string->text_size : 0;
}

/* Links the item in after `before`, which is null only in an empty parent. */
static struct ncref_item *insert(struct ncref_item *parent, struct ncref_item *before,
                                 const char *name, struct ncref_item *item)
{
    bool is_member = ncref_json_is_object(parent);
    char *copy = is_member && name && item ? strdup(name) : NULL;
    if (!item || !(is_member ? copy != NULL : ncref_json_is_array(parent))) {
        ncref_json_free(item);
        return NULL;
    }
    free(item->name);
    item->name = copy;
    item->prev = before;
    item->next = before ? before->next : NULL;
    *(before ? &before->next : &parent->first) = item;
    (item->next ? item->next : parent->first)->prev = item;
    return item;
}

struct ncref_item *ncref_json_put(struct ncref_item *parent, const char *name,
                                  struct ncref_item *item)
{
    return insert(parent, parent && parent->first ? parent->first->prev : NULL, name, item);
}

bool ncref_json_push(struct ncref_item *array, struct ncref_item *item)
{
    return ncref_json_put(array, NULL, item);
}

bool ncref_json_set(struct ncref_item *object, const char *name, struct ncref_item *item)
{
    struct ncref_item *old = ncref_json_member(object, name);
    if (!old)
        return ncref_json_put(object, name, item);
    if (!insert(object, old, name, item))
        return false;
    ncref_json_free(ncref_json_take(object, old));
    return true;
}

struct ncref_item *ncref_json_put_string(struct ncref_item *object, const char *name,
                                         const char *text)
{
    return ncref_json_put(object, name, ncref_json_new_string(text));
}

struct ncref_item *ncref_json_put_array(struct ncref_item *object, const char *name)
{
    return ncref_json_put(object, name, ncref_json_new_array());
}

struct ncref_item *ncref_json_put_object(struct ncref_item *object, const char *name)
{
    return ncref_json_put(object, name, ncref_json_new_object());
}

struct ncref_item *ncref_json_with(struct ncref_item *object, const char *name,
                                   struct ncref_item *item)
{
    if (ncref_json_put(object, name, item))
        return object;
    ncref_json_free(object);
    return NULL;
}

struct ncref_item *ncref_json_pushed(struct ncref_item *array, struct ncref_item *item)
{
    return ncref_json_with(array, NULL, item);
}

struct ncref_item *ncref_json_pair(const char *name, struct ncref_item *item)
{
    return ncref_json_with(ncref_json_new_object(), name, item);
}

struct ncref_item *ncref_json_take(struct ncref_item *parent, struct ncref_item *child)
{
    if (!parent || !child)
        return NULL;
    (child->next ? child->next : parent->first)->prev = child->prev;
    *(child == parent->first ? &parent->first : &child->prev->next) = child->next;
    child->next = child->prev = NULL;
    return child;
}

struct ncref_item *ncref_json_take_member(struct ncref_item *object, const char *name)
{
    return ncref_json_take(object, ncref_json_member(object, name));
}

void ncref_json_remove_member(struct ncref_item *object, const char *name)
{
    ncref_json_free(ncref_json_take_member(object, name));
}

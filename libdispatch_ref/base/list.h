/* Circular doubly linked lists whose links live inside their items. */
#ifndef NCREF_BASE_LIST_H
#define NCREF_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* A list's head, which needs ncref_list_init, or an item's link, which is zero while unlisted. */
struct ncref_link {
    struct ncref_link *prev;
    struct ncref_link *next;
};

#define NCREF_LIST_INIT(head)                                                                      \
    {                                                                                              \
        &(head), &(head)                                                                           \
    }

/* The loop's body may remove `link`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `link` */
#define NCREF_LIST_EACH(link, head)                                                                \
    for (struct ncref_link *link = (head)->next, *link##_next = link->next; link != (head);        \
         link = link##_next, link##_next = link->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void ncref_list_init(struct ncref_link *head)
{
    head->prev = head;
    head->next = head;
}

static inline bool ncref_list_is_empty(const struct ncref_link *head)
{
    return head->next == head;
}

static inline bool ncref_link_is_listed(const struct ncref_link *link)
{
    return link->next != NULL;
}

static inline void ncref_list_append(struct ncref_link *head, struct ncref_link *link)
{
    link->prev = head->prev;
    link->next = head;
    head->prev->next = link;
    head->prev = link;
}

/* Does nothing to a link that is in no list. */
static inline void ncref_list_remove(struct ncref_link *link)
{
    if (!ncref_link_is_listed(link))
        return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    link->next = NULL;
}

/* Makes `to` a new list of all the items, and leaves `from` empty. */
static inline void ncref_list_move_all(struct ncref_link *from, struct ncref_link *to)
{
    ncref_list_append(from, to);
    ncref_list_remove(from);
    ncref_list_init(from);
}

#endif

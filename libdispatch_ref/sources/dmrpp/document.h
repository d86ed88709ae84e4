/* A DMR++ document as a tree of its elements. Chunks, of which there may be millions, are no nodes
 * but a packed list on their variable. */
#ifndef NCREF_SOURCES_DMRPP_DOCUMENT_H
#define NCREF_SOURCES_DMRPP_DOCUMENT_H

#include "sources/scan/input.h"

/* Limits both the text and what repeats and structures expand it to. */
#ifdef NCREF_FUZZ /* a fuzzer would take the honest work on a gigabyte for a fault */
#define NCREF_DMRPP_MOST_BYTES (4 * NCREF_MIB)
#else
#define NCREF_DMRPP_MOST_BYTES NCREF_GIB
#endif

/* A `chunk` or a `block`. */
struct ncref_dmrpp_chunk {
    struct ncref_range range;
    uint32_t skipped; /* `fm`: bit i is set if filter i was not applied */
    uint32_t piece;   /* its place among the ranges that make up one chunk */
};

struct ncref_dmrpp_chunks {
    struct ncref_dmrpp_chunk *items;
    size_t count, capacity;
    uint64_t *starts; /* `rank` numbers for each */
    size_t start_capacity;
    int rank;
    char *href;        /* of them all, or null for the document's */
    const char *fault; /* why they cannot be used, or null */
};

struct ncref_dmrpp_node {
    struct ncref_dmrpp_node *parent, *first, *next;
    struct ncref_dmrpp_chunks *chunks; /* or null */
    char *text;                        /* of an element without children, or null */
    size_t bytes;                      /* that it takes in the document */
    /* Its name, then each XML attribute's name and value, then an empty string. Each ends in a NUL,
     * and names lack their prefixes. */
    char tag[];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `child` */
#define NCREF_DMRPP_EACH(child, node)                                                              \
    for (const struct ncref_dmrpp_node *child = (node)->first; child; child = child->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Gives the `Dataset` element, which the caller frees also after a failure. It is null if the
 * document has another root. */
int ncref_dmrpp_parse(struct ncref_input *input, struct ncref_dmrpp_node **root,
                      struct ncref_error *err);
void ncref_dmrpp_free(struct ncref_dmrpp_node *root);

bool ncref_dmrpp_is(const struct ncref_dmrpp_node *node, const char *tag);
/* These take a null node, and give null if there is none. */
const char *ncref_dmrpp_get(const struct ncref_dmrpp_node *node, const char *xml_attribute);
const struct ncref_dmrpp_node *ncref_dmrpp_child(const struct ncref_dmrpp_node *node,
                                                 const char *tag);
/* These give "" if there is none. */
const char *ncref_dmrpp_name(const struct ncref_dmrpp_node *node);
const char *ncref_dmrpp_text(const struct ncref_dmrpp_node *node);

/* Reads a list such as "2 3" or "[0,50]", or null. Returns how many sizes it has, or -1 if it holds
 * anything else or more than `most`. */
int ncref_dmrpp_sizes(const char *text, uint64_t *sizes, int most);

#endif

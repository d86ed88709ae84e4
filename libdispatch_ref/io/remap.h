/* Rules that replace the start of a target, as REMAP and scan's --remap give them. */
#ifndef NCREF_IO_REMAP_H
#define NCREF_IO_REMAP_H

#include "base/error.h"
#include "io/slice.h"

struct ncref_remap_rule {
    struct ncref_slice text; /* as it was typed */
    char *old;               /* if empty, it matches what is neither a URL nor an absolute path */
    char *new;
};

/* Starts zeroed. */
struct ncref_remap {
    struct ncref_remap_rule *rules;
    size_t count;
    size_t capacity;
};

/* Parses "OLD=NEW,OLD=NEW". `text` is borrowed. Reset `remap` after a failure too. */
int ncref_remap_parse(const char *text, struct ncref_remap *remap, struct ncref_error *err);
void ncref_remap_reset(struct ncref_remap *remap);

/* What follows the rule's prefix in the target, or null. */
const char *ncref_remap_match(const struct ncref_remap_rule *rule, const char *target);
/* The matching rule with the longest prefix, or null. `rest` gets what follows that prefix. */
const struct ncref_remap_rule *ncref_remap_find(const struct ncref_remap *remap, const char *target,
                                                const char **rest);

#endif

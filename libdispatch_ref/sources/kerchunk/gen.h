/* The "gen" member of a version 1 set: references described by templates over a grid of numbers. */
#ifndef NCREF_SOURCES_KERCHUNK_GEN_H
#define NCREF_SOURCES_KERCHUNK_GEN_H

#include "sources/zarr/store.h"

#ifdef NCREF_FUZZ /* a fuzzer would take the honest work of millions for a hang */
#define NCREF_MOST_GENERATED_REFS 5000
#else
#define NCREF_MOST_GENERATED_REFS 50000000
#endif

typedef int ncref_gen_visitor(void *context, const char *key, const struct ncref_ref *ref,
                              struct ncref_error *err);

/* Visits every reference of every entry. `templates` maps names to their text. */
int ncref_gen_expand(const struct ncref_item *entries, const struct ncref_map *templates,
                     ncref_gen_visitor *visit, void *context, struct ncref_error *err);

#endif

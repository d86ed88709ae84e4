/* What ncref info knows of a set, as the JSON document that --json prints
 * (docs/reference/commands.md). */
#ifndef NCREF_INFO_SUMMARY_H
#define NCREF_INFO_SUMMARY_H

#include "model/dataset.h"

/* Reads the set's references but none of its targets. */
int ncref_summary_make(const struct ncref_dataset *dataset, struct ncref_item **summary,
                       struct ncref_error *err);

/* Appends it as text for people. */
void ncref_summary_print(const struct ncref_item *summary, struct ncref_buf *text);

#endif

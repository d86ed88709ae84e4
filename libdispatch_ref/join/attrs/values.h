/* Attribute values as people write them: whether two say the same, and how one is spelled. */
#ifndef NCREF_JOIN_ATTRS_VALUES_H
#define NCREF_JOIN_ATTRS_VALUES_H

#include "model/dataset.h"

/* Whether both hold the same words and numbers. Case, spacing and the way that a number is stored
 * or spelled do not count. Numbers that lie whole `period`s apart are the same; 0 is for none. */
bool ncref_attr_values_agree(const struct ncref_attr *a, const struct ncref_attr *b, int period);

/* True for null, and for text without a word. */
bool ncref_attr_is_blank(const struct ncref_attr *attr);
/* Whether it holds numbers and nothing else, also as text. */
bool ncref_attr_spells_numbers(const struct ncref_attr *attr);

/* Appends text as it is, and numbers with commas between them. */
void ncref_attr_print(const struct ncref_attr *attr, struct ncref_buf *text);

#endif

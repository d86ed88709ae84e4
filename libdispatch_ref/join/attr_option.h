/* --attr [VAR:]NAME=VALUE: applying it to the inputs, and spelling it for a message. */
#ifndef NCREF_JOIN_ATTR_OPTION_H
#define NCREF_JOIN_ATTR_OPTION_H

#include "join/plan.h"

/* Edits the inputs' data sets, and prints a line for each option that matches nothing. */
int ncref_attr_options_apply(const struct ncref_join_options *options,
                             struct ncref_input_set *inputs, size_t count, bool *has_changed,
                             struct ncref_error *err);

/* Notes in the result which variables were given other units or packing than their files have, by
 * these options or in a set among the inputs. */
int ncref_attr_options_record(struct ncref_plan *plan);
/* Reads those notes, for a variable of `set`. */
bool ncref_has_edited_units(const struct ncref_store *set, const struct ncref_var *var);
bool ncref_has_edited_packing(const struct ncref_store *set, const struct ncref_var *var);

/* Appends " --attr VAR:NAME=VALUE", quoted for a shell. It removes the attribute if `value` is null
 * or does not fit on a line. */
void ncref_attr_option_print(const struct ncref_var *var, const char *name,
                             const struct ncref_attr *value, struct ncref_buf *text);

#endif

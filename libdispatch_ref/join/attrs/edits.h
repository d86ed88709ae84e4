/* --attr [VAR:]NAME=VALUE: applying it to the sources, and spelling it for a message. */
#ifndef NCREF_JOIN_ATTRS_EDITS_H
#define NCREF_JOIN_ATTRS_EDITS_H

#include "join/inputs/inputs.h"

/* NCREF_EUSAGE unless it has the form [VAR:]NAME=VALUE. */
int ncref_attr_option_check(const char *typed, struct ncref_error *err);

/* Edits the sources' data sets, and passes on a note for each option that matches nothing.
 * `template` is the source that is appended to, or null. */
int ncref_attr_options_apply(const struct ncref_join_options *options,
                             const struct ncref_join_source *sources, size_t count,
                             const struct ncref_join_source *template, bool *has_changed,
                             struct ncref_error *err);

/* Records in the result which variables were given other units or packing than their files have, by
 * these options or in a set among the inputs. */
int ncref_attr_options_record(const struct ncref_join_options *options,
                              const struct ncref_join_inputs *inputs, struct ncref_dataset *result,
                              struct ncref_error *err);
/* These read that record, for a variable of a set. */
bool ncref_has_edited_units(const struct ncref_var *var);
bool ncref_has_edited_packing(const struct ncref_var *var);

/* Appends " --attr VAR:NAME=VALUE", quoted for a shell. It removes the attribute if `value` is null
 * or does not fit on a line. */
void ncref_attr_option_print(const struct ncref_var *var, const char *name,
                             const struct ncref_attr *value, struct ncref_buf *text);

#endif

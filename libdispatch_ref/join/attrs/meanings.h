/* Which attributes give a variable's values their meaning, and whether two inputs agree on one. */
#ifndef NCREF_JOIN_ATTRS_MEANINGS_H
#define NCREF_JOIN_ATTRS_MEANINGS_H

#include "join/inputs/inputs.h"

/* An attribute of one input's variable, and the other input's variable that it is compared with. */
struct ncref_attr_pair {
    const struct ncref_input_var *from;
    const struct ncref_attr *attr;
    const struct ncref_input_var *other;
};

/* Null also for an attribute that is blank. */
const struct ncref_attr *ncref_input_var_attr(const struct ncref_input_var *from, const char *name);

/* Whether the same number means different things in the two, by this attribute. */
bool ncref_attr_changes_meaning(const struct ncref_attr_pair *pair);
/* Whether it differs at all. Where it states a meaning, case and spacing do not count. */
bool ncref_attr_differs(const struct ncref_attr_pair *pair);

/* `names` ends with null. */
bool ncref_is_one_of(const char *name, const char *const *names);
/* Whether it is one of CF's attributes that scale or mask values. */
bool ncref_is_packing_name(const char *name);
/* Whether all of those are equal, and the types too. */
bool ncref_vars_have_same_packing_attrs(const struct ncref_var *var, const struct ncref_var *other);
/* For an attribute such as `Slope`, which a join cannot apply, the CF attribute whose work it does.
 * Null for any other. */
const char *ncref_attr_stands_for(const struct ncref_var *var, const struct ncref_attr *attr);
/* Whether such an attribute only says again what the variable's CF attributes say. */
bool ncref_attr_repeats_packing(const struct ncref_var *var, const struct ncref_attr *attr);
/* Whether it has a scale or an offset that changes its numbers. */
bool ncref_var_is_scaled(const struct ncref_var *var);
/* Whether an earlier join gave it segments that are unpacked as they are read. */
bool ncref_var_is_unpacked(const struct ncref_var *var);

#endif

/* --vars and --drop. A chosen variable brings along those that say where and when its values are.
 */
#ifndef NCREF_WRITE_PLAN_SELECTION_H
#define NCREF_WRITE_PLAN_SELECTION_H

#include "base/observer.h"
#include "io/slice.h"
#include "model/dataset.h"
#include "write/plan/options.h"

/* Sets `is_chosen` for each of the source's variables. */
int ncref_select_vars(const struct ncref_dataset *source, const struct ncref_plan_options *options,
                      const struct ncref_observer *observer, bool *is_chosen,
                      struct ncref_error *err);

#endif

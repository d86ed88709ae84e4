#include "dispatch/driver.h"

#include "base/stats.h"
#include "dispatch/draft.h"
#include "dispatch/overwrite.h"
#include "dispatch/report.h"
#include "dispatch/slots.h"
#include "settings/capture.h"

static int set(const char *name, const char *value)
{
    struct ncref_error err;
    int status = name ? ncref_settings_override(name, value, &err)
                      : NCREF_FAIL(&err, NC_EINVAL, "ncref_set needs a setting's name");
    if (status != NC_NOERR)
        ncref_report(err.text);
    return status;
}

__attribute__((visibility("default"))) const struct ncref_driver ncref_driver = {
    .version = NCREF_VERSION,
    .table = &ncref_dispatch_table,
    .open = ncref_file_open,
    .create = ncref_draft_create,
    .check_overwrite = ncref_overwrite_check,
    .attach = ncref_file_attach,
    .discard = ncref_file_free,
    .report = ncref_report,
    .explain_leaving = ncref_report_held,
    .last_error = ncref_last_report,
    .inq_stats = ncref_stats_get,
    .set = set,
};

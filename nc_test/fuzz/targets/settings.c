/* A .ncrc file, and the settings in it. */
#include "io/location.h"
#include "nc_test/fuzz/target.h"

#include <stdio.h>

/* The library reads these files once in a process and keeps each value for ever, so the target
 * reaches inside to start afresh. */
static struct ncref_slice rc_text;
#define fopen(path, mode) fmemopen((void *)rc_text.start, rc_text.size, "r")
#include "base/rcfile.c"      // NOLINT(bugprone-suspicious-include)
#include "base/settings.c"    // NOLINT(bugprone-suspicious-include)
#include "settings/capture.c" // NOLINT(bugprone-suspicious-include)

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    clearenv(); /* which would win over the file */
    rc_text = input;
    read_file(".ncrc");
    (void)ncref_rc_get("HTTP.SSL.CAINFO", "https://user@[::1]:8080/a/b?c#d");
    (void)ncref_rc_get("HTTP.SSL.CAINFO", "https://example.org/a");
    const struct ncref_settings *settings;
    int status = ncref_settings_capture(&settings, err);
    char *remapped = NULL;
    if (status == NC_NOERR)
        status = ncref_location_from_target(settings, "/set.json", "/old/a.nc", &remapped, err);
    free(remapped);
    for (; entry_count > 0; entry_count--) {
        free(entries[entry_count - 1].line);
        free(entries[entry_count - 1].place);
    }
    ncref_map_reset(&kept_settings, free);
    ncref_map_reset(&kept_texts, NULL);
    return status;
}

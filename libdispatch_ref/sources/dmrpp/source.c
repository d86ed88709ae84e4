/* DMR++ documents. They are only recognised, since people take them for reference sets. */
#include "sources/source.h"

static bool is_dmrpp(const struct ncref_probe *probe)
{
    return ncref_probe_starts_with(probe, "<") &&
           memmem(probe->start.start, probe->start.size, "dmrpp", strlen("dmrpp"));
}

static int refuse(struct ncref_probe *probe, struct ncref_dataset **dataset,
                  struct ncref_error *err)
{
    (void)probe, (void)dataset;
    return NCREF_FAIL(
        err, NCREF_EBROKEN,
        "this is a DMR++ document, not a Kerchunk set; run ncref scan on its data file");
}

const struct ncref_source ncref_source_dmrpp = {.sniff = is_dmrpp, .open = refuse};

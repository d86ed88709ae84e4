/* The narrowest gap that the range merger bridges. Making rules sends no request. */
#include "check.h"
#include "io/merge.h"

/* The requests for `pairs` distant pairs of bytes, each pair with a gap between its two. */
static size_t count_requests(const char *location, uint64_t gap_budget, size_t pairs, uint64_t gap)
{
    struct ncref_error err;
    struct ncref_ranges ranges = {0};
    for (uint64_t at = 0; at < pairs << 24; at += 1 << 24) {
        CHECK_OK(ncref_ranges_add(&ranges, at, 1, &err), &err);
        CHECK_OK(ncref_ranges_add(&ranges, at + 1 + gap, 1, &err), &err);
    }
    struct ncref_merge_list list = ncref_merge_list_of(&ranges);
    struct ncref_merge_rules rules = ncref_merge_rules_for(&list, location, gap_budget);
    struct ncref_range request;
    size_t requests = 0;
    for (size_t i = 0; i < list.count; i += ncref_merge_next(&list, i, &rules, &request))
        requests++;
    ncref_ranges_reset(&ranges);
    return requests;
}

int main(void)
{
    /* A user of the library need not say how many connections there may be, or may say none. */
    CHECK_UINT(count_requests("http://127.0.0.1:1/x.nc", 1 << 27, 3, 4096), 3);
    ncref_io_set_connections(0);
    CHECK_UINT(count_requests("http://127.0.0.1:1/x.nc", 1 << 27, 3, 4096), 3);

    ncref_io_set_connections(32);
    const char *locations[] = {NULL, "http://127.0.0.1:1/x.nc"};
    for (size_t i = 0; i < 2; i++) {
        /* A thousand pairs would queue for the connections, which changes the rules. */
        for (size_t pairs = 1; pairs <= 1000; pairs *= 1000) {
            CHECK_UINT(count_requests(locations[i], 1 << 27, pairs, 4096), pairs);
            CHECK_UINT(count_requests(locations[i], 0, pairs, 4096), pairs);
            CHECK_UINT(count_requests(locations[i], 1 << 27, pairs, 4097), 2 * pairs);
        }
    }
    return check_summary();
}

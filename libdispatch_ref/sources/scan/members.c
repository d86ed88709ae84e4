#include "sources/scan/members.h"

#include <inttypes.h>
#include <stdio.h>

int ncref_member_add_dims(struct ncref_group *group, const char *var_name, int rank,
                          const uint64_t *shape, struct ncref_dim **dims, struct ncref_error *err)
{
    char stem[NC_MAX_NAME + sizeof "_dim"];
    (void)snprintf(stem, sizeof stem, "%s_dim", var_name);
    for (int axis = 0; axis < rank; axis++) {
        struct ncref_name name = ncref_name_numbered(stem, (uint64_t)axis);
        name = ncref_name_unused(&name, &group->dims);
        NCREF_TRY(ncref_dataset_add_dim(group->dataset, group, name.text, shape[axis], false,
                                        &dims[axis], err));
    }
    return NC_NOERR;
}

struct ncref_item *ncref_member_codec(uint64_t offset, uint64_t size, uint64_t record_size)
{
    char dtype[3 * sizeof "|V18446744073709551615,"] = "";
    const uint64_t parts[] = {offset, size, record_size - offset - size};
    for (size_t i = 0, used = 0; i < NCREF_COUNT_OF(parts); i++)
        if (parts[i] > 0)
            used += (size_t)snprintf(dtype + used, sizeof dtype - used, "|V%" PRIu64 ",", parts[i]);
    struct ncref_item *codec = ncref_json_pair("id", ncref_json_new_string("record_member"));
    codec = ncref_json_with(codec, "member", ncref_json_new_string(offset > 0 ? "f1" : "f0"));
    return ncref_json_with(codec, "dtype", ncref_json_new_string(dtype));
}

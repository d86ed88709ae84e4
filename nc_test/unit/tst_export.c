/* Importing the export of a data set gives that data set back, through the text of its JSON. */
#include "check.h"

#include "model/types.h"
#include "sources/zarr/store.h"
#include "write/zarr/documents.h"

static struct ncref_error err;
static uint64_t seed = 20240229;

static uint64_t below(uint64_t limit)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (seed >> 24) % limit;
}

#define PICK(list) ((list)[below(sizeof(list) / sizeof *(list))])

static const char *const texts[] = {"",        "123",          "NaN",
                                    "[1, 2]",  "a\"b\\\n",     "caf\xC3\xA9",
                                    "caf\xE9", "\xED\xA0\x80", "AAAAAAAAIsA="};

/* Random bits reach NaNs with payloads and subnormals; the listed ones, each type's extremes. */
static void make_values(nc_type type, size_t count, char *values)
{
    static const uint64_t patterns[] = {
        0,          UINT64_MAX, 0x8000000000000000, 0x7FF0000000000000, 0x7FF8000000000000,
        0xFF800000, 0x7FC00000, 0x80000000,         0x7F7FFFFF};
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = below(2) ? PICK(patterns) : below(1ULL << 32) << 32 | below(1ULL << 32);
        const char *text = PICK(texts);
        memcpy(values + i * ncref_type_size(type), type == NC_STRING ? (void *)&text : &bits,
               ncref_type_size(type));
    }
}

static nc_type any_type(void)
{
    return NC_BYTE + (nc_type)below(NC_STRING);
}

static void add_attrs(struct ncref_attrs *attrs)
{
    static const char *const names[] = {
        "z",  "units", "scale_factor", "valid_range", "missing_value", "NAME", "\xC3\xA9t\xC3\xA9",
        "a b"};
    _Alignas(8) char values[5 * 8];
    for (uint64_t left = below(6); left > 0; left--) {
        nc_type type = any_type();
        size_t length = below(5);
        make_values(type, length, values);
        REQUIRE(ncref_attrs_put(attrs, PICK(names), type, length, values, &err) == NC_NOERR);
    }
}

static void add_var(struct ncref_dataset *dataset, struct ncref_group *group, const char *name)
{
    struct ncref_dim *dims[3];
    int rank = 0;
    for (uint64_t tries = below(4); tries > 0 && dataset->dim_count > 0; tries--) {
        struct ncref_dim *dim = dataset->dims[below(dataset->dim_count)];
        for (const struct ncref_group *above = group; above; above = above->parent)
            if (above == dim->group)
                dims[rank++] = dim;
    }
    struct ncref_var *var;
    nc_type type = any_type();
    REQUIRE(ncref_dataset_add_var(dataset, group, name, type, rank, dims, &var, &err) == NC_NOERR);
    add_attrs(&var->attrs);
    union ncref_value fill;
    make_values(type, 1, (char *)&fill);
    if (below(2))
        REQUIRE(ncref_attrs_put(&var->attrs, "_FillValue", type, 1, &fill, &err) == NC_NOERR);
    add_attrs(&var->attrs);
}

static void fill_group(struct ncref_dataset *dataset, struct ncref_group *group, int depth)
{
    static const char *const names[] = {"time", "x", "b", "a", "0", "phony_dim_0"};
    add_attrs(&group->attrs);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        struct ncref_dim *dim;
        uint64_t length = below(4);
        if (below(3) == 0)
            REQUIRE(ncref_dataset_add_dim(dataset, group, names[i], length,
                                          length == 0 || below(3) == 0, &dim, &err) == NC_NOERR);
    }
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (below(2))
            add_var(dataset, group, names[i]);
    for (uint64_t left = depth < 2 ? below(3) : 0; left > 0; left--) {
        struct ncref_group *child;
        REQUIRE(ncref_dataset_add_group(dataset, group, left == 1 ? "g" : "h", &child, &err) ==
                NC_NOERR);
        fill_group(dataset, child, depth + 1);
    }
}

static void store_as_text(struct ncref_documents *documents, struct ncref_store *store)
{
    struct ncref_item *all = ncref_with_documents(ncref_json_new_object(), documents);
    REQUIRE(all != NULL);
    const struct ncref_item *document;
    NCREF_JSON_EACH (document, all) {
        struct ncref_buf text = {0};
        struct ncref_item *parsed = NULL;
        ncref_json_print(document, &text);
        REQUIRE(CHECK_OK(ncref_json_parse(text.data, text.size, &parsed, &err), &err));
        REQUIRE(CHECK_OK(ncref_store_add_metadata(store, document->name, parsed, &err), &err));
        ncref_buf_reset(&text);
    }
    ncref_json_free(all);
    ncref_documents_reset(documents);
}

/* Finite, since JSON's one NaN is all that fill_value keeps. */
static union ncref_value absent_of(const struct ncref_var *var)
{
    static char text[] = "none";
    union ncref_value absent = {.bytes = {(uint8_t)(var->index % 3)}};
    if (var->type == NC_STRING)
        absent.text = text + var->index % 2 * 4;
    return absent;
}

/* Backwards, so that only the annotations can give the order. */
static struct ncref_store *export(const struct ncref_dataset *dataset, int zarr_format)
{
    static const struct ncref_settings settings = {.remap = "", .record_dim = ""};
    struct ncref_store *store;
    struct ncref_documents documents = {0};
    REQUIRE(ncref_store_new(&settings, "/set.json", &store, &err) == NC_NOERR);
    for (size_t i = dataset->var_count; i-- > 0;) {
        union ncref_value absent = absent_of(dataset->vars[i]);
        struct ncref_zarr_layout layout = {
            .zarr_format = zarr_format, .big_endian = below(2), .absent = &absent};
        REQUIRE(CHECK_OK(ncref_export_var(dataset->vars[i], &layout, &documents, &err), &err));
        store_as_text(&documents, store);
    }
    for (size_t i = dataset->group_count; i-- > 0;) {
        REQUIRE(
            CHECK_OK(ncref_export_group(dataset->groups[i], zarr_format, &documents, &err), &err));
        store_as_text(&documents, store);
    }
    REQUIRE(ncref_store_seal(store, &err) == NC_NOERR);
    return store;
}

static void check_attrs(const struct ncref_attrs *actual, const struct ncref_attrs *expected)
{
    REQUIRE(CHECK_UINT(actual->count, expected->count));
    for (size_t i = 0; i < expected->count; i++) {
        CHECK_STR(actual->items[i].name, expected->items[i].name);
        CHECK_INT(actual->items[i].type, expected->items[i].type);
        CHECK(ncref_attr_equals(&actual->items[i], &expected->items[i]));
    }
}

static void check_var(const struct ncref_var *actual, const struct ncref_var *expected)
{
    CHECK_STR(actual->name, expected->name);
    CHECK_INT(actual->group->id, expected->group->id);
    REQUIRE(CHECK_INT(actual->type, expected->type) && CHECK_INT(actual->rank, expected->rank));
    for (int axis = 0; axis < expected->rank; axis++)
        CHECK_INT(actual->dims[axis]->id, expected->dims[axis]->id);
    check_attrs(&actual->attrs, &expected->attrs);
    union ncref_value absent = absent_of(expected);
    CHECK(ncref_value_equals(actual->type, &actual->segments[0].absent, &absent));
    const struct ncref_error *unreadable = actual->segments[0].layout->unreadable;
    CHECK_STR(unreadable ? unreadable->text : NULL, NULL);
}

static void check_dataset(const struct ncref_dataset *actual, const struct ncref_dataset *expected)
{
    REQUIRE(CHECK_UINT(actual->group_count, expected->group_count) &&
            CHECK_UINT(actual->dim_count, expected->dim_count) &&
            CHECK_UINT(actual->var_count, expected->var_count));
    for (size_t i = 0; i < expected->group_count; i++) {
        CHECK_STR(actual->groups[i]->path, expected->groups[i]->path);
        check_attrs(&actual->groups[i]->attrs, &expected->groups[i]->attrs);
    }
    for (size_t i = 0; i < expected->dim_count; i++) {
        CHECK_STR(actual->dims[i]->name, expected->dims[i]->name);
        CHECK_UINT(actual->dims[i]->length, expected->dims[i]->length);
        CHECK_INT(actual->dims[i]->is_unlimited, expected->dims[i]->is_unlimited);
        CHECK_INT(actual->dims[i]->group->id, expected->dims[i]->group->id);
    }
    for (size_t i = 0; i < expected->var_count; i++)
        check_var(actual->vars[i], expected->vars[i]);
}

static void check_long_attribute_list(void)
{
    struct ncref_attrs attrs = {0};
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 1000; i++) {
            char name[16];
            snprintf(name, sizeof name, "a%d", i);
            CHECK_OK(ncref_attrs_put(&attrs, name, NC_INT, 1, &(int){i + round}, &err), &err);
            CHECK(ncref_attrs_find(&attrs, name) == &attrs.items[i]);
        }
    }
    CHECK_UINT(attrs.count, 1000);
    CHECK_INT(*(int *)attrs.items[999].values, 1000);
    ncref_attrs_reset(&attrs);
}

int main(void)
{
    for (int round = 0; round < 300; round++) {
        struct ncref_dataset *original;
        struct ncref_dataset *imported;
        REQUIRE(ncref_dataset_new(&original, &err) == NC_NOERR);
        fill_group(original, original->groups[0], 0);
        struct ncref_store *store = export(original, 2 + round % 2);
        REQUIRE(CHECK_OK(ncref_dataset_import(store, &imported, &err), &err));
        check_dataset(imported, original);
        ncref_dataset_free(imported);
        ncref_dataset_free(original);
        ncref_store_release(store);
    }
    check_long_attribute_list();
    return check_summary();
}

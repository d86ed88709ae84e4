#include "sources/grib/inventory.h"

#include "base/crc32c.h"
#include "sources/grib/messages.h"

#include <stdio.h>
#include <stdlib.h>

/* What the fields of a kind have in common. It is zeroed first, since it is a map's key. */
struct kind {
    const struct ncref_grib_grid *grid;
    uint32_t checksum;
    unsigned axes;
    char words[sizeof((struct ncref_grib_product *)0)->words];
};

static unsigned axes_of(const struct ncref_grib_entry *field)
{
    unsigned bits = 0;
    for (int axis = 0; axis < NCREF_GRIB_AXES; axis++)
        bits |= (unsigned)(field->place.along[axis].value != NCREF_GRIB_NOWHERE) << axis;
    return bits;
}

int ncref_grib_inventory_add(struct ncref_grib_inventory *inventory, struct ncref_grib_entry *field,
                             struct ncref_error *err)
{
    struct kind kind;
    memset(&kind, 0, sizeof kind);
    kind.grid = field->grid;
    kind.checksum = field->product->checksum;
    kind.axes = axes_of(field);
    size_t size = (size_t)(stpcpy(kind.words, field->product->words) - (char *)&kind);
    const struct ncref_map_entry *known = ncref_map_add(&inventory->kinds, (char *)&kind, size);
    if (!known ||
        !NCREF_RESERVE(inventory->fields, inventory->field_capacity, inventory->field_count + 1))
        return NCREF_FAIL_MEMORY(err);
    field->kind = (size_t)(known - inventory->kinds.entries);
    inventory->fields[inventory->field_count++] = *field;
    return NC_NOERR;
}

static int add_field(void *context, const struct ncref_grib_found *found, struct ncref_error *err)
{
    struct ncref_grib_inventory *inventory = context;
    struct ncref_grib_entry entry = {.chunk = found->chunk, .is_whole = found->is_whole};
    struct ncref_map_entry product;
    NCREF_TRY(ncref_grib_grids_find(&inventory->grids, &found->header, &entry.grid, err));
    NCREF_TRY(ncref_grib_products_find(&inventory->products, &found->header, &product, &entry.place,
                                       err));
    entry.product = product.value;
    entry.question = (struct ncref_slice){product.key, product.key_size};
    return ncref_grib_inventory_add(inventory, &entry, err);
}

static int by_point(const void *left, const void *right)
{
    const struct ncref_grib_point *a = left;
    const struct ncref_grib_point *b = right;
    int order = NCREF_ORDER(a->value, b->value);
    return order != 0 ? order : NCREF_ORDER(a->bottom, b->bottom);
}

static int compare_places(const struct ncref_grib_entry *a, const struct ncref_grib_entry *b)
{
    int order = NCREF_ORDER(a->kind, b->kind);
    for (int axis = 0; order == 0 && axis < NCREF_GRIB_AXES; axis++)
        order = by_point(&a->place.along[axis], &b->place.along[axis]);
    return order;
}

int ncref_grib_compare_intervals(const struct ncref_grib_entry *a, const struct ncref_grib_entry *b)
{
    int order = compare_places(a, b);
    return order != 0 ? order : NCREF_ORDER(b->place.start, a->place.start);
}

/* Of the fields in one place, the one with the shortest interval comes first, and then their bytes
 * decide. So each gets the same copy in every file, in whatever order the file has them. */
static int by_place(const void *left, const void *right)
{
    const struct ncref_grib_entry *a = left;
    const struct ncref_grib_entry *b = right;
    int order = ncref_grib_compare_intervals(a, b);
    order = order != 0 ? order : NCREF_ORDER(a->run, b->run);
    order = order != 0 ? order : NCREF_ORDER(a->source, b->source);
    order = order != 0 ? order : NCREF_ORDER(a->copy, b->copy);
    if (order == 0)
        order = memcmp(a->question.start, b->question.start,
                       ncref_min(a->question.size, b->question.size));
    return order != 0 ? order : NCREF_ORDER(ncref_range_end(a->chunk), ncref_range_end(b->chunk));
}

void ncref_grib_inventory_sort(struct ncref_grib_inventory *inventory)
{
    qsort(inventory->fields, inventory->field_count, sizeof *inventory->fields, by_place);
}

static int by_variable(const void *left, const void *right)
{
    const struct ncref_grib_entry *a = left;
    const struct ncref_grib_entry *b = right;
    int order = NCREF_ORDER(a->kind, b->kind);
    order = order != 0 ? order : NCREF_ORDER(a->copy, b->copy);
    return order != 0 ? order : compare_places(a, b);
}

static int list_points(const struct ncref_grib_entry *fields, size_t count, int axis,
                       struct ncref_grib_points *points, struct ncref_error *err)
{
    struct ncref_grib_point *items = points->items = malloc((count + 1) * sizeof *items);
    if (!items)
        return NCREF_FAIL_MEMORY(err);
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (fields[i].place.along[axis].value != NCREF_GRIB_NOWHERE)
            items[found++] = fields[i].place.along[axis];
    qsort(items, found, sizeof *items, by_point);
    for (size_t i = 0; i < found; i++)
        if (i == 0 || by_point(&items[i], &items[points->count - 1]) != 0)
            items[points->count++] = items[i];
    items = realloc(items, (points->count + 1) * sizeof *items);
    points->items = items ? items : points->items;
    return NC_NOERR;
}

size_t ncref_grib_points_find(const struct ncref_grib_points *points, struct ncref_grib_point point)
{
    const struct ncref_grib_point *found =
        bsearch(&point, points->items, points->count, sizeof point, by_point);
    return (size_t)(found - points->items);
}

struct ncref_name ncref_grib_points_word(const struct ncref_grib_points *points)
{
    struct ncref_name word = {"-"};
    uint32_t checksum = ncref_crc32c(0, points->items, points->count * sizeof *points->items);
    if (points->count == 1)
        (void)snprintf(word.text, sizeof word.text, "%g#%08x", points->items->value, checksum);
    if (points->count > 1)
        (void)snprintf(word.text, sizeof word.text, "%gto%g#%08x", points->items->value,
                       points->items[points->count - 1].value, checksum);
    for (char *comma; (comma = strchr(word.text, ','));) /* the host's locale has put it there */
        *comma = '.';
    return word;
}

static int describe_variable(struct ncref_grib_variable *variable, struct ncref_error *err)
{
    const struct ncref_grib_entry *first = variable->fields;
    const struct ncref_grib_product *product = first->product;
    for (int axis = NCREF_GRIB_LEVEL; axis < NCREF_GRIB_AXES; axis++)
        NCREF_TRY(list_points(first, variable->field_count, axis, &variable->own[axis], err));
    char copy[24] = "-";
    if (first->copy > 0)
        (void)snprintf(copy, sizeof copy, "%zu", first->copy + 1);
    variable->id = ncref_format("%s %s %s #%08x-%d-%x", product->words, copy, first->grid->word,
                                product->checksum, product->edition == 1 ? 1 : 2, axes_of(first));
    return variable->id ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

int ncref_grib_inventory_group(struct ncref_grib_inventory *inventory, struct ncref_error *err)
{
    struct ncref_grib_entry *fields = inventory->fields;
    size_t count = inventory->field_count;
    for (size_t i = 0; i < count; i++)
        fields[i].copy =
            i > 0 && compare_places(&fields[i - 1], &fields[i]) == 0 ? fields[i - 1].copy + 1 : 0;
    qsort(fields, count, sizeof *fields, by_variable);
    for (size_t first = 0, end = 0, capacity = 0; first < count; first = end) {
        while (end < count && fields[end].kind == fields[first].kind &&
               fields[end].copy == fields[first].copy)
            end++;
        if (inventory->variable_count == NCREF_GRIB_MOST_VARIABLES)
            return NCREF_FAIL(err, NCREF_EBROKEN,
                              "its fields make more than the limit of %d variables; split it",
                              NCREF_GRIB_MOST_VARIABLES);
        if (!NCREF_RESERVE(inventory->variables, capacity, inventory->variable_count + 1))
            return NCREF_FAIL_MEMORY(err);
        struct ncref_grib_variable *variable = &inventory->variables[inventory->variable_count++];
        *variable = (struct ncref_grib_variable){fields + first, .field_count = end - first};
        NCREF_TRY(describe_variable(variable, err));
    }
    for (int axis = 0; axis < NCREF_GRIB_LEVEL; axis++)
        NCREF_TRY(list_points(fields, count, axis, &inventory->shared[axis], err));
    return NC_NOERR;
}

int ncref_grib_inventory_read(struct ncref_grib_inventory *inventory, struct ncref_input *input,
                              struct ncref_error *err)
{
    NCREF_TRY(ncref_grib_walk(input, add_field, inventory, err));
    for (size_t i = 0; i < inventory->field_count; i++)
        inventory->fields[i].target = input->location;
    ncref_grib_inventory_sort(inventory);
    return NC_NOERR;
}

void ncref_grib_inventory_reset(struct ncref_grib_inventory *inventory)
{
    for (size_t i = 0; i < inventory->variable_count; i++) {
        for (int axis = 0; axis < NCREF_GRIB_AXES; axis++)
            free(inventory->variables[i].own[axis].items);
        free(inventory->variables[i].id);
    }
    for (int axis = 0; axis < NCREF_GRIB_LEVEL; axis++)
        free(inventory->shared[axis].items);
    free(inventory->variables);
    free(inventory->fields);
    ncref_map_reset(&inventory->kinds, NULL);
    ncref_grib_grids_reset(&inventory->grids);
    ncref_grib_products_reset(&inventory->products);
}

/* All the fields of a GRIB file or archive, and the variables that they fall into. */
#ifndef NCREF_SOURCES_GRIB_INVENTORY_H
#define NCREF_SOURCES_GRIB_INVENTORY_H

#include "sources/grib/grid.h"
#include "sources/grib/product.h"
#include "sources/scan/scan.h"

#define NCREF_GRIB_MOST_VARIABLES 8000

struct ncref_grib_entry {
    struct ncref_grib_place place;
    const char *target;
    struct ncref_range chunk;
    const struct ncref_grib_product *product;
    struct ncref_slice question; /* the bytes that the product was found by */
    struct ncref_grib_grid *grid;
    size_t kind; /* the same for the fields that differ at most in their place */
    size_t copy; /* how many of them have this very place, and come first */
    bool is_whole;
    /* In a join, these tell apart the fields in one place. */
    double run;
    size_t source;
};

/* The sorted places that some fields have along one axis. */
struct ncref_grib_points {
    struct ncref_grib_point *items;
    size_t count;
    struct ncref_var *var; /* once it is defined */
};

/* The fields of one kind and copy, of which no two have the same place. */
struct ncref_grib_variable {
    const struct ncref_grib_entry *fields;
    size_t field_count;
    struct ncref_grib_points own[NCREF_GRIB_AXES]; /* from NCREF_GRIB_LEVEL on */
    char *id;                                      /* see model/grib_ids.h */
};

/* Starts zeroed. */
struct ncref_grib_inventory {
    struct ncref_grib_products products;
    struct ncref_map grids;
    struct ncref_map kinds;
    struct ncref_grib_entry *fields;
    size_t field_count, field_capacity;

    struct ncref_grib_points shared[NCREF_GRIB_LEVEL];
    struct ncref_grib_variable *variables;
    size_t variable_count;
};

int ncref_grib_inventory_read(struct ncref_grib_inventory *inventory, struct ncref_input *input,
                              struct ncref_error *err);
/* Sets the field's kind, and adds a copy of it. */
int ncref_grib_inventory_add(struct ncref_grib_inventory *inventory, struct ncref_grib_entry *field,
                             struct ncref_error *err);
/* Orders the fields by this comparison of their kind, place and start, and then by run and source.
 */
int ncref_grib_compare_intervals(const struct ncref_grib_entry *a,
                                 const struct ncref_grib_entry *b);
void ncref_grib_inventory_sort(struct ncref_grib_inventory *inventory);
/* Makes the variables and the shared axes of the sorted fields. */
int ncref_grib_inventory_group(struct ncref_grib_inventory *inventory, struct ncref_error *err);
void ncref_grib_inventory_reset(struct ncref_grib_inventory *inventory);

/* The position of a point that is among them. */
size_t ncref_grib_points_find(const struct ncref_grib_points *points,
                              struct ncref_grib_point point);
/* A word for an id, such as "1000to100#0a1b2c3d". */
struct ncref_name ncref_grib_points_word(const struct ncref_grib_points *points);

/* variables.c: groups the sorted fields, and makes the scan's data set of them. */
int ncref_grib_inventory_define(struct ncref_grib_inventory *inventory, struct ncref_scan *scan,
                                struct ncref_error *err);

#endif

/* The attributes by which CF names other variables. */
#ifndef NCREF_WRITE_PLAN_LINKS_H
#define NCREF_WRITE_PLAN_LINKS_H

#include "io/slice.h"
#include "model/dataset.h"

enum ncref_link_form {
    NCREF_LINK_NAMES,    /* "lat lon" */
    NCREF_LINK_ROLES,    /* "area: cell_area volume: cell_volume" */
    NCREF_LINK_FORMULA,  /* the same, but readers take a missing term for zero */
    NCREF_LINK_MAPPINGS, /* "crs", or "osgb: x y wgs84: lat lon", where the labels are variables too
                          */
};

struct ncref_link_attr {
    const char *name;
    enum ncref_link_form form;
    bool locates; /* the variables say where and when values are */
};

/* Ends with a null name. */
extern const struct ncref_link_attr ncref_link_attrs[];

/* Cuts the next word out of *text; empty at the end. A label comes without its colon. */
struct ncref_slice ncref_link_next_word(const char **text, bool *is_label);

/* The variable that a name or a path stands for as seen from `group`, or null. */
const struct ncref_var *ncref_link_follow(const struct ncref_group *group, struct ncref_slice name);

#endif

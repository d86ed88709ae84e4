/* One command's joins. Each --join is a level: the sources are grouped by their place along the
 * outermost level, each group is joined by the levels inside it, and then the results are joined.
 * A join along one dimension (stages.h) knows of the others only by its struct ncref_nesting. */
#ifndef NCREF_JOIN_NEST_NEST_H
#define NCREF_JOIN_NEST_NEST_H

#include "join/join.h"
#include "join/stages.h"

#define NCREF_EPOCH_SECONDS "seconds since 1970-01-01 00:00:00"

/* From the outermost to the innermost. */
enum ncref_level_kind {
    NCREF_LEVEL_LABELS,
    NCREF_LEVEL_DATES,   /* a scalar time, which the sources have or are given */
    NCREF_LEVEL_SCALAR,  /* any other scalar */
    NCREF_LEVEL_ORDERED, /* a dimension with a coordinate */
    NCREF_LEVEL_COUNTED, /* one without */
};

/* One value of --join. */
struct ncref_level {
    enum ncref_level_kind kind;
    char *name;             /* of its dimension */
    char *companions;       /* DIM,... that grow with it, or null */
    char **labels;          /* or dates, for each source of the command; or null */
    const char *attributes; /* "@NAME" if they come from there, or null */
    bool keeps_order;       /* the labels were typed, so they are not sorted */
};

struct ncref_levels {
    struct ncref_level *items; /* the outermost first */
    size_t count;
    size_t source_count;
};

/* levels.c: fills zeroed levels from the options' `along`. The caller resets them also after a
 * failure. Dates become a scalar of each source. */
int ncref_levels_read(const char *along, const struct ncref_join_source *sources, size_t count,
                      struct ncref_levels *levels, struct ncref_error *err);
/* Tells which sources got each label. */
void ncref_levels_report(const struct ncref_levels *levels, const struct ncref_join_source *sources,
                         const struct ncref_observer *observer);
void ncref_levels_reset(struct ncref_levels *levels);

/* dates.c: the date that a name has in a format such as %Y%m%d, for the caller to free. */
int ncref_date_from_name(const char *format, const char *name, char **date,
                         struct ncref_error *err);
/* Whether a label starts as 2024-01-31 does, and is a date in some calendar. */
bool ncref_label_is_date(const char *label);
/* Gives a source the date as a scalar time, in place of any variable of that name. */
int ncref_source_add_date(const struct ncref_join_source *source, const char *name,
                          const char *date, struct ncref_error *err);
/* The first coordinate variable that holds times, or null. */
struct ncref_var *ncref_find_time_axis(const struct ncref_dataset *dataset);
/* Where forecasts each have their own times, it turns that axis into lead times from the scalar
 * `run`. The times stay as an auxiliary coordinate. */
int ncref_runs_make_steps(const struct ncref_join_source *sources, size_t count, const char *run,
                          const struct ncref_join_options *options, struct ncref_error *err);

/* scalars.c: gives a scalar coordinate a name for each value that different variables have. */
int ncref_scalars_separate(const struct ncref_join_source *sources, size_t count,
                           const struct ncref_join_options *options, struct ncref_error *err);

/* growing.c: joins along the options' one dimension, and along those that grow with it. */
int ncref_join_growing(const struct ncref_join_source *sources, size_t count,
                       const struct ncref_join_options *options, struct ncref_nesting nesting,
                       const char *companions, const char *location, struct ncref_dataset **joined,
                       struct ncref_error *err);
/* Whether the sources' coordinates of a dimension cover different spans. */
bool ncref_coordinate_differs(const struct ncref_join_source *sources, size_t count,
                              const struct ncref_join_options *options,
                              const struct ncref_dim *dim);
/* Refuses sources that need a join along more than one dimension, which an append cannot make. */
int ncref_check_one_dimension(const struct ncref_join_source *sources, size_t count,
                              const struct ncref_join_options *options, struct ncref_error *err);

/* edits.c: changes to a data set that is only ever joined afterwards. */
int ncref_rename(struct ncref_map *members, char **name, const char *new_name,
                 struct ncref_error *err);
/* Takes a name out of a group's variables or dimensions. A join leaves such a variable out. */
int ncref_unlist(struct ncref_map *members, const char *name, struct ncref_error *err);
int ncref_var_put_text(struct ncref_var *var, const char *name, const char *text,
                       struct ncref_error *err);

#endif

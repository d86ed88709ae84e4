/* A repository's virtual chunk containers, which say where the locations of virtual chunks lead. */
#ifndef NCREF_SOURCES_ICECHUNK_CONTAINERS_H
#define NCREF_SOURCES_ICECHUNK_CONTAINERS_H

#include "base/buf.h"
#include "base/settings.h"
#include "io/remap.h"

/* What the configuration says of one container. A text that it lacks is empty. */
struct ncref_container_config {
    struct ncref_slice name;
    struct ncref_slice url_prefix;
    struct ncref_slice store; /* its kind, such as "s3_compatible" */
    struct ncref_slice endpoint_url;
    struct ncref_slice account;
    bool force_path_style;
};

/* Starts zeroed. */
struct ncref_containers {
    struct ncref_container *items;
    size_t count;
    size_t capacity;
    struct ncref_remap remap; /* the user's */
};

int ncref_containers_use_remap(struct ncref_containers *containers,
                               const struct ncref_settings *settings, struct ncref_error *err);
int ncref_containers_add(struct ncref_containers *containers,
                         const struct ncref_container_config *config, struct ncref_error *err);
void ncref_containers_reset(struct ncref_containers *containers);

/* config.c: these add the containers in spec 1's config.yaml, and in spec 2's FlexBuffers. */
int ncref_containers_read_yaml(struct ncref_containers *containers, struct ncref_slice text,
                               struct ncref_error *err);
int ncref_containers_read_flex(struct ncref_containers *containers, struct ncref_slice bytes,
                               struct ncref_error *err);

/* Appends the target that a set would write for a virtual chunk's location. The rules for a set's
 * targets then apply to it (io/location.h). */
int ncref_containers_target(const struct ncref_containers *containers, struct ncref_slice location,
                            struct ncref_buf *target, struct ncref_error *err);

#endif

/* The URLs of a cloud's services, from what the user has configured. */
#ifndef NCREF_IO_LOGIN_ENDPOINT_H
#define NCREF_IO_LOGIN_ENDPOINT_H

#include "io/http/calls/call.h"

/* Appends a configured endpoint without trailing slashes. One without a scheme gets `prefix`. */
int ncref_cloud_append_endpoint(struct ncref_slice endpoint, const char *prefix,
                                struct ncref_buf *out, struct ncref_error *err);
/* Appends the object's name, escaped, and the query. `bucket` is empty if the host has it. */
void ncref_cloud_append_path(const struct ncref_call *call, struct ncref_slice bucket,
                             struct ncref_buf *out);

#define NCREF_AWS_USUAL_REGION "us-east-1"
/* A region becomes part of a host's name. */
int ncref_aws_check_region(const char *region, struct ncref_error *err);
const char *ncref_aws_domain(const char *region);

#endif

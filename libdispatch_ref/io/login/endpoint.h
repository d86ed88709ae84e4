/* The URLs of a cloud's services, from what the user has configured. */
#ifndef NCREF_IO_LOGIN_ENDPOINT_H
#define NCREF_IO_LOGIN_ENDPOINT_H

#include "base/buf.h"
#include "base/error.h"

/* Appends a configured endpoint without trailing slashes. One without a scheme gets `prefix`. */
int ncref_cloud_append_endpoint(const char *endpoint, const char *prefix, struct ncref_buf *out,
                                struct ncref_error *err);

#define NCREF_AWS_USUAL_REGION "us-east-1"
/* A region becomes part of a host's name. */
int ncref_aws_check_region(const char *region, struct ncref_error *err);
const char *ncref_aws_domain(const char *region);

#endif

/* The settings in ~/.aws/config and ~/.aws/credentials. */
#ifndef NCREF_IO_LOGIN_AWS_FILES_H
#define NCREF_IO_LOGIN_AWS_FILES_H

#include "base/map.h"

#include <stdbool.h>

/* Starts zeroed. */
struct ncref_aws_files {
    struct ncref_map values;
    bool failed; /* memory ran out, at any time since */
};

void ncref_aws_files_load(struct ncref_aws_files *files);
/* `kind` is "profile" or "services". An indented key under "s3 =" is "s3.KEY". The config file's
 * "aws_..." are of the kind "config profile", since those of the credentials file rank higher. A
 * null `key` gives "" if the section is there. */
const char *ncref_aws_files_get(struct ncref_aws_files *files, const char *kind,
                                const char *section, const char *key);
void ncref_aws_files_reset(struct ncref_aws_files *files);

#endif

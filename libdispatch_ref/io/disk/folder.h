/* The files of the disk cache: where they are, and that they are the user's alone. */
#ifndef NCREF_IO_DISK_FOLDER_H
#define NCREF_IO_DISK_FOLDER_H

#include "base/settings.h"

#include <stdbool.h>

/* Each kind of entry has its own size and its own files. */
enum ncref_disk_kind { NCREF_DISK_SCANS, NCREF_DISK_CHUNKS, NCREF_DISK_KINDS };
enum ncref_disk_file { NCREF_DISK_INDEX, NCREF_DISK_DATA, NCREF_DISK_FILES };

/* What the files of a kind may take together. It is 0 if such entries are not kept. */
uint64_t ncref_disk_limit(const struct ncref_settings *settings, enum ncref_disk_kind kind);

/* Opens the files of a kind, and makes them and the folder if need be. Files that cannot be written
 * are opened for reading. */
int ncref_disk_files_open(const struct ncref_settings *settings, enum ncref_disk_kind kind,
                          int fds[NCREF_DISK_FILES], struct ncref_error *err);

/* Gives the bytes that the files of a kind take, and then deletes them if `clears` is set. */
int ncref_disk_files_measure(const struct ncref_settings *settings, enum ncref_disk_kind kind,
                             bool clears, uint64_t *bytes, struct ncref_error *err);

/* Opens a regular file that only this user can reach, or gives -1 and sets errno. */
int ncref_open_private(int folder, const char *name, int flags);

/* The process is killed if it writes beyond this offset of any file. */
uint64_t ncref_largest_file_bytes(void);

#endif

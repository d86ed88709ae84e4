/* Operations on a local folder, behind io/list.h and io/write.h. */
#ifndef NCREF_IO_LOCAL_FOLDER_H
#define NCREF_IO_LOCAL_FOLDER_H

#include "io/list.h"

#include <stddef.h>
#include <sys/types.h>

int ncref_folder_list(const char *folder, enum ncref_depth depth, ncref_folder_visitor *visit,
                      void *context, struct ncref_error *err);
int ncref_folder_delete(const char *folder, const char *const *keys, size_t count,
                        struct ncref_error *err);
/* Deletes the folders below `folder` that hold no file, as far as it may. */
void ncref_folder_prune(const char *folder);
void ncref_remove_tree(const char *path);
/* Makes the folders that lead to `path`, which it changes meanwhile. */
bool ncref_make_parents(char *path, mode_t mode);

#endif

/* From the CACHE_DIR setting to a folder. */
#ifndef NCREF_SETTINGS_CACHE_DIR_H
#define NCREF_SETTINGS_CACHE_DIR_H

/* The absolute path that `text` stands for, which is the default if that is empty. Null if there is
 * to be no disk cache, or no place for one. The caller frees it. */
char *ncref_cache_dir_of(const char *text);

#endif

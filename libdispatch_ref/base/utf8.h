/* Single characters in UTF-8. */
#ifndef NCREF_BASE_UTF8_H
#define NCREF_BASE_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* Writes 1 to 4 bytes and returns their number. What is no character becomes U+FFFD. */
size_t ncref_utf8_put(char *to, uint32_t code_point);

/* The size of the UTF-8 character at the start of `size` > 0 bytes, or 0 if there is none. */
size_t ncref_utf8_size(const char *text, size_t size);

#endif

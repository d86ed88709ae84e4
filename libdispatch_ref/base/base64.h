/* Base64, through libcrypto. */
#ifndef NCREF_BASE_BASE64_H
#define NCREF_BASE_BASE64_H

#include "base/buf.h"

/* Appends the bytes that `text` stands for. False if it is not base64 or `out` failed. */
bool ncref_base64_decode(const char *text, size_t size, struct ncref_buf *out);
/* Appends the text for `bytes`. */
void ncref_base64_encode(const void *bytes, size_t size, struct ncref_buf *out);

#endif

#include "base/base64.h"

#include "base/checked.h"

#include <openssl/evp.h>
#include <string.h>

/* libcrypto counts in int, so long input goes in runs of whole groups. */
#define GROUPS_PER_RUN NCREF_MIB

bool ncref_base64_decode(const char *text, size_t size, struct ncref_buf *out)
{
    if (size % 4 != 0)
        return false;
    /* EVP_DecodeBlock reads '=' as zero bits wherever it stands. */
    const char *padding = size > 0 ? memchr(text, '=', size) : NULL;
    size_t padding_size = padding ? (size_t)(text + size - padding) : 0;
    if (padding_size > 2 || (padding && text[size - 1] != '='))
        return false;
    unsigned char *bytes = (unsigned char *)ncref_buf_extend(out, size / 4 * 3);
    if (!bytes)
        return false;
    for (size_t done = 0; done < size; done += 4 * GROUPS_PER_RUN) {
        int run = (int)ncref_min(size - done, 4 * GROUPS_PER_RUN);
        if (EVP_DecodeBlock(bytes + done / 4 * 3, (const unsigned char *)text + done, run) !=
            run / 4 * 3)
            return false;
    }
    ncref_buf_truncate(out, out->size - padding_size);
    return true;
}

void ncref_base64_encode(const void *bytes, size_t size, struct ncref_buf *out)
{
    unsigned char *text = (unsigned char *)ncref_buf_extend(out, ncref_ceil_div(size, 3) * 4);
    for (size_t done = 0; text && done < size; done += 3 * GROUPS_PER_RUN) {
        int run = (int)ncref_min(size - done, 3 * GROUPS_PER_RUN);
        EVP_EncodeBlock(text + done / 3 * 4, (const unsigned char *)bytes + done, run);
    }
}

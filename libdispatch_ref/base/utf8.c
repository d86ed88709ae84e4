#include "base/utf8.h"

size_t ncref_utf8_put(char *to, uint32_t code_point)
{
    static const unsigned char lead_bits[] = {0, 0, 0xc0, 0xe0, 0xf0};
    if ((code_point >= 0xd800 && code_point < 0xe000) || code_point > 0x10ffff)
        code_point = 0xfffd;
    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
        to[i] = (char)(0x80 | (code_point & 0x3f));
    to[0] = (char)(lead_bits[size] | code_point);
    return size;
}

size_t ncref_utf8_size(const char *text, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)text;
    unsigned lead = bytes[0];
    if (lead < 0x80)
        return 1;
    size_t wanted = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC2 || lead > 0xF4 || wanted > size)
        return 0;
    /* The second byte's range rules out long forms, surrogates and what lies past U+10FFFF. */
    unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (bytes[1] < low || bytes[1] > high)
        return 0;
    for (size_t i = 2; i < wanted; i++)
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
    return wanted;
}

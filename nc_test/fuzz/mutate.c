/* Changing single bytes seldom turns a number in text into one at the edge of a type, or into
 * another kind of JSON value, and that is where parsers break. libFuzzer calls this to mutate. */
#include "base/checked.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room) __attribute__((weak));
__attribute__((visibility("default"))) size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size,
                                                                      size_t room, unsigned seed);

static const char *const values[] = {
    "0",
    "1",
    "2",
    "3",
    "-1",
    "-0",
    "0.5",
    "255",
    "65536",
    "1000000",
    "100000000",
    "2147483647",
    "2147483648",
    "-2147483648",
    "4294967295",
    "4294967296",
    "1099511627776",
    "2305843009213693952",
    "4611686018427387903",
    "4611686018427387904",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775808",
    "18446744073709551615",
    "18446744073709551616",
    "1e39",
    "1e308",
    "1e999",
    "1e-320",
    "NaN",
    "-Infinity",
    "null",
    "true",
    "[]",
    "{}",
    "\"\"",
    "[[1]]",
    "1,1",
};

static size_t replace_number(uint8_t *bytes, size_t size, size_t room, unsigned *seed)
{
    size_t start = (size_t)rand_r(seed) % size;
    while (start < size && !isdigit(bytes[start]))
        start++;
    size_t end = start;
    while (end < size && isdigit(bytes[end]))
        end++;
    const char *value = values[(size_t)rand_r(seed) % NCREF_COUNT_OF(values)];
    size_t value_size = strlen(value);
    if (start == end || size - (end - start) + value_size > room)
        return LLVMFuzzerMutate(bytes, size, room);
    memmove(bytes + start + value_size, bytes + end, size - end);
    memcpy(bytes + start, value, value_size); // NOLINT(bugprone-not-null-terminated-result)
    return size - (end - start) + value_size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    if (size > 0 && rand_r(&seed) % 2 == 0)
        return replace_number(bytes, size, room, &seed);
    return LLVMFuzzerMutate(bytes, size, room);
}

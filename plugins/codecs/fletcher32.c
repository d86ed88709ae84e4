/* fletcher32 as HDF5 computes it: two sums modulo 65535 over big-endian 16-bit words.
 *
 * Swapping a word's bytes multiplies it by 256 in that arithmetic, so the words are summed as they
 * lie in memory and only the results are swapped. */
#include "base/cpu.h"
#include "plugins/checksum.h"
#include "plugins/registry.h"

#define MODULUS 65535U
#define ROW_WORDS 16
#define ROW_BYTES 32
#define MAX_ROWS 256 /* before a lane's second sum could pass 32 bits */

typedef uint32_t lanes __attribute__((vector_size(ROW_BYTES)));

struct sums {
    uint64_t first;
    uint64_t second;
};

/* HDF5 adds carries back in, so only a sum of zeros is 0. */
static uint64_t fold(uint64_t sum)
{
    return sum == 0 ? 0 : (sum - 1) % MODULUS + 1;
}

/* Each column of words has sums of its own, which are then weighted by the column's place. */
static inline __attribute__((always_inline)) void add_rows(struct sums *sums, const uint8_t *bytes,
                                                           size_t rows)
{
    lanes even = {0}, odd = {0}, even_second = {0}, odd_second = {0};
    for (size_t row = 0; row < rows; row++) {
        lanes words;
        memcpy(&words, bytes + row * ROW_BYTES, ROW_BYTES);
        even += words & MODULUS;
        odd += words >> 16;
        even_second += even;
        odd_second += odd;
    }
    sums->second += rows * ROW_WORDS * sums->first;
    for (size_t lane = 0; lane < ROW_WORDS / 2; lane++) {
        sums->first += (uint64_t)even[lane] + odd[lane];
        sums->second += ROW_WORDS * ((uint64_t)even_second[lane] + odd_second[lane]) -
                        2 * lane * even[lane] - (2 * lane + 1) * odd[lane];
    }
    *sums = (struct sums){fold(sums->first), fold(sums->second)};
}

#ifdef NCREF_X86
NCREF_TARGET_AVX2 static void add_rows_avx2(struct sums *sums, const uint8_t *bytes, size_t rows)
{
    add_rows(sums, bytes, rows);
}
#endif

static void add_rows_fastest(struct sums *sums, const uint8_t *bytes, size_t rows)
{
#ifdef NCREF_X86
    if (ncref_cpu_has_avx2()) {
        add_rows_avx2(sums, bytes, rows);
        return;
    }
#endif
    add_rows(sums, bytes, rows);
}

static uint32_t fletcher32(const uint8_t *bytes, size_t size)
{
    struct sums sums = {0};
    size_t done = 0;
    while (size - done >= ROW_BYTES) {
        size_t rows = ncref_min((size - done) / ROW_BYTES, MAX_ROWS);
        add_rows_fastest(&sums, bytes + done, rows);
        done += rows * ROW_BYTES;
    }
    for (; done < size; done += 2) {
        sums.first += bytes[done] + (done + 1 < size ? 256U * bytes[done + 1] : 0);
        sums.second += sums.first;
    }
    return (uint32_t)__builtin_bswap16((uint16_t)fold(sums.second)) << 16 |
           __builtin_bswap16((uint16_t)fold(sums.first));
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    return ncref_checksum_configure(config, (struct ncref_checksum){fletcher32, false}, setup, err);
}

const struct ncref_codec ncref_codec_fletcher32 = NCREF_CHECKSUM_CODEC("fletcher32", configure);

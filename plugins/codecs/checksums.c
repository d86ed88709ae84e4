/* Codecs that put a little-endian 32-bit checksum before or after the data. */
#include "base/cpu.h"
#include "base/crc32c.h"
#include "plugins/registry.h"

#include <libdeflate.h>

#define SUM_BYTES sizeof(uint32_t)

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

/* Fletcher's checksum as HDF5 computes it: two sums modulo 65535 over big-endian 16-bit words.
 * Swapping a word's bytes multiplies it by 256 in that arithmetic, so the words are summed as they
 * lie in memory and only the results are swapped. */
static uint32_t fletcher32(uint32_t start, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    struct sums sums = {.first = start};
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

struct checksum {
    uint32_t (*update)(uint32_t start, const void *bytes, size_t size);
    uint32_t start;
    bool is_in_front; /* the parameter "location" can change this */
};

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct checksum *checksum = config;
    const char *location = ncref_json_member_text(setup->parameters, "location");
    if (location) {
        checksum->is_in_front = strcmp(location, "start") == 0;
        if (!checksum->is_in_front && strcmp(location, "end") != 0)
            return NCREF_FAIL(err, NCREF_EBROKEN, "\"location\" must be \"start\" or \"end\"");
    }
    setup->flow.size += SUM_BYTES;
    return NC_NOERR;
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct checksum *checksum = pass->config;
    if (pass->in_size < SUM_BYTES)
        return NCREF_FAIL_DAMAGED(err);
    size_t size = pass->out_size = pass->in_size - SUM_BYTES;
    pass->forwarded = pass->in + (checksum->is_in_front ? SUM_BYTES : 0);
    uint64_t stored = ncref_load_le(pass->in + (checksum->is_in_front ? 0 : size), SUM_BYTES);
    if (stored != checksum->update(checksum->start, pass->forwarded, size))
        return NCREF_FAIL(err, NCREF_ECORRUPT, "the checksum does not match the data");
    return NC_NOERR;
}

static int encode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct checksum *checksum = pass->config;
    NCREF_TRY(ncref_pass_reserve(pass, pass->in_size + SUM_BYTES, err));
    memcpy(pass->out + (checksum->is_in_front ? SUM_BYTES : 0), pass->in, pass->in_size);
    ncref_store_le(pass->out + (checksum->is_in_front ? 0 : pass->in_size),
                   checksum->update(checksum->start, pass->in, pass->in_size), SUM_BYTES);
    return NC_NOERR;
}

#define CHECKSUM_CODEC(id, ...)                                                                    \
    {                                                                                              \
        .name = (id), .config_size = sizeof(struct checksum),                                      \
        .defaults = &(const struct checksum){__VA_ARGS__}, .configure = configure,                 \
        .decode = decode, .encode = encode, .is_checksum = true                                    \
    }

const struct ncref_codec ncref_codec_adler32 =
    CHECKSUM_CODEC("adler32", libdeflate_adler32, 1, true);
const struct ncref_codec ncref_codec_crc32 = CHECKSUM_CODEC("crc32", libdeflate_crc32, 0, true);
const struct ncref_codec ncref_codec_crc32c = CHECKSUM_CODEC("crc32c", ncref_crc32c, 0, false);
const struct ncref_codec ncref_codec_fletcher32 =
    CHECKSUM_CODEC("fletcher32", fletcher32, 0, false);

/* One version of a file, as a scanner reads it. A scanner makes many small reads and learns from
 * each where the next lies, so a miss fetches a whole window, and the bytes are kept for a while.
 * The input notes which bytes were read, because the file's fingerprint covers just those. */
#ifndef NCREF_SOURCES_SCAN_INPUT_H
#define NCREF_SOURCES_SCAN_INPUT_H

#include "base/ranges.h"
#include "io/io.h"

/* The first bytes of a file hold most or all of its metadata. Half a megabyte takes an object store
 * a fraction of the time of one more round trip. */
#define NCREF_REMOTE_HEAD_BYTES (512 * NCREF_KIB)
/* Over many files the bytes add up, and one file shows what the others will need. */
#define NCREF_SHORT_HEAD_BYTES (64 * NCREF_KIB)
#define NCREF_LOCAL_HEAD_BYTES (32 * NCREF_KIB)

/* Puts the bytes of the ranges into `bytes`, end to end. */
typedef int ncref_input_fetcher(void *context, const struct ncref_ranges *ranges,
                                struct ncref_block *bytes, struct ncref_error *err);

/* Starts zeroed. */
struct ncref_input {
    const char *location; /* borrowed */
    const struct ncref_settings *settings;
    struct ncref_identity identity;
    struct ncref_pin pin;
    struct ncref_block head; /* the file's first bytes */
    struct ncref_ranges seen;
    /* Set by a scanner whose `seen` lie inside the chunks and say what each is, as GRIB's headers
     * do. Each range then gets a checksum, which every read of its chunk checks. */
    bool has_seen_chunk_headers;

    /* The helper process sets these, since it makes no requests of its own. */
    ncref_input_fetcher *fetch;
    void *context;
    uint64_t window_bytes; /* what a miss fetches; 0 to suit the location */

    /* What was fetched after the head: sorted parts of the file, whose bytes lie in `blocks`. */
    struct ncref_input_part *parts;
    struct ncref_block *blocks;
    size_t part_count, part_capacity;
    size_t block_count, block_capacity;
    uint64_t kept_bytes;
};

/* The size of head that suits a scan. */
uint64_t ncref_input_head_bytes(const char *location);
/* Starts from a finished request for the head, and takes its body. */
int ncref_input_start(struct ncref_input *input, struct ncref_request *head,
                      const struct ncref_settings *settings, struct ncref_error *err);
/* The same, and makes that request. With `head_bytes` of 0, it has the size above. */
int ncref_input_open(struct ncref_input *input, const char *location,
                     const struct ncref_settings *settings, uint64_t head_bytes,
                     struct ncref_error *err);
void ncref_input_reset(struct ncref_input *input);

/* Fails, saying that the file is cut short, unless it holds these bytes. */
int ncref_input_require(const struct ncref_input *input, uint64_t offset, uint64_t length,
                        struct ncref_error *err);

/* Reads bytes, and adds them to `seen`. */
int ncref_input_read(struct ncref_input *input, uint64_t offset, size_t length, void *bytes,
                     struct ncref_error *err);

/* Whether reading these bytes takes no round trip. */
bool ncref_input_has_ready(const struct ncref_input *input, struct ncref_range range);

/* Whether it has had to fetch bytes that a head of the usual size would have held. */
bool ncref_input_outgrew_head(const struct ncref_input *input);

/* Fetches together the first few megabytes of what will soon be read, in any order. It takes whole
 * pages, since what lies beside these ranges is often wanted too. */
int ncref_input_prefetch(struct ncref_input *input, const struct ncref_range *ranges, size_t count,
                         struct ncref_error *err);

/* Forgets what was fetched, once that has grown large. Reads and prefetches do so themselves. */
void ncref_input_trim(struct ncref_input *input);

/* These take ranges that ascend without overlap, and fetch all that is missing of them at once. */

/* Keeps exactly these bytes for later. */
int ncref_input_load(struct ncref_input *input, const struct ncref_ranges *ranges,
                     struct ncref_error *err);
/* Puts them into `bytes`, end to end. */
int ncref_input_copy(struct ncref_input *input, const struct ncref_ranges *ranges,
                     struct ncref_block *bytes, struct ncref_error *err);
/* Gives their CRC-32C, or with `of_each` one for each range. */
int ncref_input_checksum(struct ncref_input *input, const struct ncref_ranges *ranges, bool of_each,
                         uint32_t *checksums, struct ncref_error *err);

#endif

#include "model/fingerprint.h"

#include "base/base64.h"
#include "io/location.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MOST_RANGES ((size_t)1 << 22)
#define FOLDER_MARK '@'

/* Each of these takes one word and the space after it. */
static bool take_integer(const char **line, int base, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtoll(*line, &end, base);
    if (errno != 0 || end == *line || *end != ' ')
        return false;
    *line = end + 1;
    return true;
}

static bool take_bytes(const char **line, char separator, struct ncref_buf *bytes)
{
    const char *word = *line;
    const char *end = strchr(word, separator);
    if (end == NULL)
        return false;
    *line = end + 1;
    return word[0] == '-' || ncref_base64_decode(word, (size_t)(end - word), bytes);
}

const char *ncref_fingerprint_of_scan(const char *line)
{
    for (size_t size; line[size = strcspn(line, " ")] == ' '; line += size + 1)
        if (line[0] != FOLDER_MARK && memchr(line, ':', size) == NULL)
            break;
    return line;
}

unsigned ncref_fingerprint_folder_depth(const char *line)
{
    return line[0] == FOLDER_MARK ? (unsigned)strtoul(line + 1, NULL, 10) : 0;
}

struct ncref_range_digest *ncref_fingerprint_add_digest(struct ncref_fingerprint *fingerprint)
{
    if (!NCREF_RESERVE(fingerprint->digests, fingerprint->digest_capacity,
                       fingerprint->digest_count + 1))
        return NULL;
    struct ncref_range_digest *digest = &fingerprint->digests[fingerprint->digest_count++];
    *digest = (struct ncref_range_digest){0};
    return digest;
}

static int unpack_digest(const struct ncref_buf *ranges, int64_t checksum,
                         struct ncref_fingerprint *fingerprint, struct ncref_error *err)
{
    if (fingerprint->digest_count == NCREF_MOST_DIGESTS)
        return NCREF_FAIL(err, NCREF_EBROKEN, "it has more than the limit of %d digests",
                          NCREF_MOST_DIGESTS);
    size_t room = MOST_RANGES;
    for (size_t i = 0; i < fingerprint->digest_count; i++)
        room -= fingerprint->digests[i].ranges.count;
    struct ncref_range_digest *digest = ncref_fingerprint_add_digest(fingerprint);
    if (digest == NULL)
        return NCREF_FAIL_MEMORY(err);
    digest->checksum = (uint32_t)checksum;
    return ncref_ranges_unpack(ranges, room, fingerprint->identity.size, &digest->ranges, err);
}

/* The words in front of the scan's own part, which starts at `end`. */
static int parse_additions(const char *line, const char *end, struct ncref_fingerprint *fingerprint,
                           struct ncref_error *err)
{
    fingerprint->folder_depth = ncref_fingerprint_folder_depth(line);
    if (fingerprint->folder_depth > 0 && line < end)
        line = strchr(line, ' ') + 1;
    int status = NC_NOERR;
    while (status == NC_NOERR && line < end) {
        struct ncref_buf ranges = {0};
        int64_t checksum = 0;
        status = take_bytes(&line, ':', &ranges) && take_integer(&line, 16, &checksum)
                     ? unpack_digest(&ranges, checksum, fingerprint, err)
                 : ranges.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : NCREF_FAIL(err, NCREF_EBROKEN, "a digest is not RANGES:CHECKSUM");
        ncref_buf_reset(&ranges);
    }
    return status;
}

static int parse_blocks(const struct ncref_buf *blocks, size_t count,
                        struct ncref_fingerprint *fingerprint, struct ncref_error *err)
{
    NCREF_TRY(
        ncref_ranges_unpack(blocks, count, fingerprint->identity.size, &fingerprint->blocks, err));
    if (fingerprint->blocks.count != count)
        return NCREF_FAIL(err, NCREF_EBROKEN, "it has more checksums than blocks");
    return NC_NOERR;
}

int ncref_fingerprint_parse(const char *line, struct ncref_fingerprint *fingerprint,
                            struct ncref_error *err)
{
    const char *additions = line;
    const char *additions_end = line = ncref_fingerprint_of_scan(line);
    struct ncref_identity *identity = &fingerprint->identity;
    struct ncref_buf scanned = {0};
    struct ncref_buf blocks = {0};
    struct ncref_buf checksums = {0};
    int64_t size = 0;
    int64_t checksum = 0;
    int status = NC_NOERR;
    if (take_integer(&line, 10, &size) && size >= 0 &&
        take_integer(&line, 10, &identity->modified_ns) && take_integer(&line, 16, &checksum) &&
        take_bytes(&line, ' ', &scanned) && take_bytes(&line, ' ', &blocks) &&
        take_bytes(&line, ' ', &checksums) && strlen(line) < sizeof identity->etag) {
        identity->size = (uint64_t)size;
        if (strcmp(line, "-") != 0)
            memcpy(identity->etag, line, strlen(line) + 1);
        status = unpack_digest(&scanned, checksum, fingerprint, err);
    } else {
        status = scanned.failed || blocks.failed || checksums.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : NCREF_FAIL(err, NCREF_EBROKEN, "it does not have the seven fields");
    }
    if (status == NC_NOERR)
        status = parse_additions(additions, additions_end, fingerprint, err);
    if (status == NC_NOERR)
        status = parse_blocks(&blocks, checksums.size / sizeof(uint32_t), fingerprint, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "the fingerprint in _ncref_targets");
    ncref_buf_reset(&scanned);
    ncref_buf_reset(&blocks);
    fingerprint->block_checksums = (void *)checksums.data;
    return status;
}

/* Prints `bytes` as one word and a separator, and resets them. */
static void print_bytes(struct ncref_buf *bytes, const char *separator, struct ncref_buf *line)
{
    if (bytes->size == 0)
        ncref_buf_puts(line, "-");
    else
        ncref_base64_encode(bytes->data, bytes->size, line);
    ncref_buf_puts(line, separator);
    line->failed |= bytes->failed;
    ncref_buf_reset(bytes);
}

static void print_ranges(const struct ncref_ranges *ranges, const char *separator,
                         struct ncref_buf *line)
{
    struct ncref_buf bytes = {0};
    ncref_ranges_pack(ranges, &bytes);
    print_bytes(&bytes, separator, line);
}

static void print_line(const struct ncref_fingerprint *fingerprint, struct ncref_buf *line)
{
    if (fingerprint->folder_depth > 0)
        ncref_buf_printf(line, "%c%u ", FOLDER_MARK, fingerprint->folder_depth);
    for (size_t i = 1; i < fingerprint->digest_count; i++) {
        print_ranges(&fingerprint->digests[i].ranges, ":", line);
        ncref_buf_printf(line, "%08" PRIx32 " ", fingerprint->digests[i].checksum);
    }
    const struct ncref_identity *identity = &fingerprint->identity;
    const struct ncref_range_digest *scanned =
        fingerprint->digest_count > 0 ? fingerprint->digests : &(struct ncref_range_digest){0};
    ncref_buf_printf(line, "%" PRIu64 " %" PRId64 " %08" PRIx32 " ", identity->size,
                     identity->modified_ns, scanned->checksum);
    print_ranges(&scanned->ranges, " ", line);
    print_ranges(&fingerprint->blocks, " ", line);
    struct ncref_buf bytes = {0};
    ncref_buf_append(&bytes, fingerprint->block_checksums,
                     fingerprint->blocks.count * sizeof(uint32_t));
    print_bytes(&bytes, " ", line);
    ncref_buf_puts(line, identity->etag[0] != '\0' ? identity->etag : "-");
}

void ncref_fingerprint_reset(struct ncref_fingerprint *fingerprint)
{
    for (size_t i = 0; i < fingerprint->digest_count; i++)
        ncref_ranges_reset(&fingerprint->digests[i].ranges);
    free(fingerprint->digests);
    ncref_ranges_reset(&fingerprint->blocks);
    free(fingerprint->block_checksums);
    *fingerprint = (struct ncref_fingerprint){0};
}

bool ncref_fingerprint_matches(const struct ncref_fingerprint *fingerprint,
                               const struct ncref_identity *now)
{
    const struct ncref_identity *then = &fingerprint->identity;
    if (then->size != now->size)
        return false;
    if (then->etag[0] != '\0' || now->etag[0] != '\0')
        return strcmp(then->etag, now->etag) == 0;
    return then->modified_ns != 0 && then->modified_ns == now->modified_ns;
}

#define RESCAN_ADVICE "scan it again, or open its pattern or link again"

int ncref_fingerprint_check_size(const struct ncref_fingerprint *fingerprint, const char *location,
                                 const struct ncref_identity *now, struct ncref_error *err)
{
    if (now->size >= fingerprint->identity.size)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EFETCH,
                      "%s has changed since it was scanned: it has %" PRIu64 " bytes, not %" PRIu64
                      "; " RESCAN_ADVICE,
                      ncref_location_shown(location).text, now->size, fingerprint->identity.size);
}

int ncref_fingerprint_compare(const struct ncref_fingerprint *fingerprint, uint64_t chosen,
                              const uint32_t *checksums, const char *location,
                              struct ncref_error *err)
{
    for (size_t i = 0; i < fingerprint->digest_count; i++)
        if ((chosen >> i & 1) && checksums[i] != fingerprint->digests[i].checksum)
            return NCREF_FAIL(err, NCREF_EFETCH,
                              "%s has changed since it was scanned: its metadata or values "
                              "differ; " RESCAN_ADVICE,
                              ncref_location_shown(location).text);
    return NC_NOERR;
}

uint64_t ncref_fingerprint_choose(const struct ncref_fingerprint *fingerprint, size_t budget,
                                  bool must_check)
{
    size_t costs[NCREF_MOST_DIGESTS];
    for (size_t i = 0; i < fingerprint->digest_count; i++)
        costs[i] = ncref_ranges_count_requests(&fingerprint->digests[i].ranges);
    uint64_t chosen = 0;
    for (size_t round = 0, spent = 0; round < fingerprint->digest_count; round++) {
        size_t next = SIZE_MAX;
        for (size_t i = 0; i < fingerprint->digest_count; i++)
            if (!(chosen >> i & 1) && (next == SIZE_MAX || costs[i] < costs[next]))
                next = i;
        if (spent + costs[next] > budget && (spent > 0 || !must_check))
            break;
        chosen |= UINT64_C(1) << next;
        spent += costs[next];
    }
    return chosen;
}

int ncref_fingerprint_check(const struct ncref_fingerprint *fingerprint, size_t budget,
                            bool must_check, const struct ncref_request *first,
                            struct ncref_error *err)
{
    NCREF_TRY(ncref_fingerprint_check_size(fingerprint, first->location, &first->identity, err));
    uint64_t chosen = ncref_fingerprint_choose(fingerprint, budget, must_check);
    uint32_t checksums[NCREF_MOST_DIGESTS];
    NCREF_TRY(ncref_digests_fetch(fingerprint->digests, fingerprint->digest_count, chosen, first,
                                  checksums, err));
    return ncref_fingerprint_compare(fingerprint, chosen, checksums, first->location, err);
}

int ncref_dataset_put_fingerprint(struct ncref_dataset *dataset, const char *target,
                                  const char *line, struct ncref_error *err)
{
    char *copy = strdup(line);
    struct ncref_map_entry *entry =
        copy ? ncref_map_add(&dataset->fingerprints, target, strlen(target)) : NULL;
    free(entry ? entry->value : copy);
    if (entry == NULL)
        return NCREF_FAIL_MEMORY(err);
    entry->value = copy;
    return NC_NOERR;
}

int ncref_dataset_record_fingerprint(struct ncref_dataset *dataset, const char *target,
                                     const struct ncref_fingerprint *fingerprint,
                                     struct ncref_error *err)
{
    struct ncref_buf line = {0};
    print_line(fingerprint, &line);
    int status = line.failed ? NCREF_FAIL_MEMORY(err)
                             : ncref_dataset_put_fingerprint(dataset, target, line.data, err);
    ncref_buf_reset(&line);
    return status;
}

int ncref_dataset_fingerprints_by_location(const struct ncref_dataset *dataset,
                                           struct ncref_map *lines, struct ncref_error *err)
{
    for (size_t i = 0; i < dataset->fingerprints.count; i++) {
        const struct ncref_map_entry *own = &dataset->fingerprints.entries[i];
        char *location = NULL;
        int status = ncref_location_from_target(dataset->settings, dataset->location, own->key,
                                                &location, err);
        if (status == NC_NOERR)
            status = ncref_map_put(lines, location, own->value, err);
        free(location);
        if (status == NC_ENOMEM) /* a target that no reference may name needs no fingerprint */
            return status;
    }
    return NC_NOERR;
}

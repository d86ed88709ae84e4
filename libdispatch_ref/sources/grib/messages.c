#include "sources/grib/messages.h"

#include "base/checked.h"
#include "io/location.h"
#include "sources/grib/index.h"

#include <inttypes.h>

#define INDICATOR_BYTES NCREF_GRIB_INDICATOR_BYTES(2)
/* Most headers fit in this. */
#define HEADER_BYTES 512
/* Before a message, this reaches over its padding to the end of the one before. */
#define LEAD_BYTES 128
/* The values of messages this small take less time than a request for each header. */
#define SMALL_MESSAGE_BYTES (16 * NCREF_KIB)
#define WINDOW_BYTES NCREF_MIB
#define BATCH_MESSAGES 2048
/* Each further field of a message, and each bitmap, shows only in another round of requests. */
#define MOST_ROUNDS 8
/* Fortran's record marks are a few such bytes. A message that has lost its start has many. */
#define MOST_BINARY_GAP_BYTES 16
/* Not a failure: a trial needs bytes that have not been fetched. */
#define NOT_READY NC_ECANTREAD

struct walk {
    struct ncref_input *input;
    ncref_grib_visitor *visit;
    void *context;
    struct ncref_error *err;
    struct ncref_block sections[NCREF_GRIB_PACKING];
    struct ncref_ranges headers;
    size_t field_count;
    uint64_t header_bytes;  /* what to fetch for a header */
    uint64_t message_bytes; /* of the last message */

    bool has_sought_index;
    struct ncref_ranges marks;
    size_t next_mark;
    /* If set, this is a trial of a message that the index names. It visits and fetches nothing, and
     * adds to these the first bytes that it lacks. */
    struct ncref_ranges *wanted;
};

static bool is_text(uint8_t byte)
{
    return byte < 0x7F && (byte >= ' ' || byte == 0 || strchr("\1\3\t\n\r", byte));
}

static bool starts_message(const uint8_t *bytes, size_t size)
{
    return size >= 8 && memcmp(bytes, "GRIB", 4) == 0 && bytes[7] >= 1 && bytes[7] <= 3;
}

bool ncref_grib_has_signature(const uint8_t *start, size_t size)
{
    size_t at = 0;
    size = ncref_min(size, NCREF_SNIFFED_BYTES);
    while (at < size && !starts_message(start + at, size - at) && is_text(start[at]))
        at++;
    return starts_message(start + at, size - at);
}

bool ncref_grib_occurs_in(const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++)
        if (starts_message(bytes + at, size - at))
            return true;
    return false;
}

/* Adds as much of a range as the file has. */
static int want(const struct walk *walk, struct ncref_ranges *ranges, uint64_t at, uint64_t size)
{
    return ncref_ranges_add(ranges, at, ncref_min(size, walk->input->identity.size - at),
                            walk->err);
}

static int load(struct walk *walk, struct ncref_ranges *ranges)
{
    ncref_ranges_merge(ranges, 0);
    int status = ncref_input_load(walk->input, ranges, walk->err);
    ncref_ranges_reset(ranges);
    return status;
}

static int read_bytes(struct walk *walk, uint64_t at, size_t size, void *bytes)
{
    struct ncref_input *input = walk->input;
    NCREF_TRY(ncref_input_require(input, at, size, walk->err));
    if (!ncref_input_has_ready(input, (struct ncref_range){at, size})) {
        if (walk->wanted) {
            NCREF_TRY(want(walk, walk->wanted, at, size + walk->header_bytes));
            return NOT_READY;
        }
        bool is_dense = walk->message_bytes > 0 && walk->message_bytes < SMALL_MESSAGE_BYTES;
        struct ncref_ranges window = {0};
        ncref_input_trim(input);
        NCREF_TRY(want(walk, &window, at,
                       size + (is_dense ? WINDOW_BYTES : LEAD_BYTES + walk->header_bytes)));
        NCREF_TRY(load(walk, &window));
    }
    input->seen.count = 0;
    return ncref_input_read(input, at, size, bytes, walk->err);
}

static int note_header(struct walk *walk, uint64_t at, uint64_t size)
{
    return walk->wanted ? NC_NOERR : ncref_ranges_extend(&walk->headers, at, size, walk->err);
}

static int fail_damaged(const struct walk *walk, const char *cause)
{
    return NCREF_FAIL(walk->err, NCREF_ECORRUPT, "it is damaged: %s", cause);
}

/* Reads a section that describes a field, or the first bytes of any other. */
static int read_section(struct walk *walk, int number, struct ncref_range section,
                        struct ncref_grib_field *header)
{
    uint8_t start[64];
    if (number >= NCREF_GRIB_PACKING) {
        size_t size = number == NCREF_GRIB_PACKING
                          ? ncref_min(section.length, sizeof start)
                          : ncref_grib_least_bytes(header->edition, number);
        NCREF_TRY(read_bytes(walk, section.offset, size, start));
        return note_header(walk, section.offset, size);
    }
    if (section.length > NCREF_GRIB_MOST_SECTION_BYTES)
        return NCREF_FAIL(walk->err, NCREF_EBROKEN,
                          "its section %d has more than the limit of 1 MiB", number);
    struct ncref_block *block = &walk->sections[number];
    NCREF_TRY(ncref_block_resize(block, section.length, walk->err));
    NCREF_TRY(read_bytes(walk, section.offset, section.length, block->data));
    header->sections[number] = (struct ncref_grib_section){block->data, block->size};
    return note_header(walk, section.offset, section.length);
}

static int visit_field(struct walk *walk, const struct ncref_grib_found *field)
{
    if (walk->wanted)
        return NC_NOERR;
    if (++walk->field_count > NCREF_GRIB_MOST_FIELDS)
        return NCREF_FAIL(walk->err, NCREF_EBROKEN,
                          "the file has more than the limit of %d fields; split it",
                          NCREF_GRIB_MOST_FIELDS);
    return walk->visit(walk->context, field, walk->err);
}

static int read_edition_1(struct walk *walk, struct ncref_range *message)
{
    static const int order[] = {NCREF_GRIB_PRODUCT, NCREF_GRIB_GRID, NCREF_GRIB_BITMAP,
                                NCREF_GRIB_DATA};
    static const uint8_t flags[] = {0, NCREF_GRIB_HAS_GRID, NCREF_GRIB_HAS_BITMAP, 0};
    struct ncref_grib_found field = {.header.edition = 1, .is_whole = true};
    uint64_t at = message->offset + NCREF_GRIB_INDICATOR_BYTES(1);
    for (size_t i = 0; i < NCREF_COUNT_OF(order); i++) {
        if (flags[i] && !(walk->sections[NCREF_GRIB_PRODUCT].data[7] & flags[i]))
            continue;
        uint8_t start[3];
        NCREF_TRY(read_bytes(walk, at, sizeof start, start));
        struct ncref_range section = {at, ncref_load_be(start, 3)};
        if (order[i] == NCREF_GRIB_DATA) {
            message->length = ncref_grib_1_length(message->length, section.length);
            section.length = ncref_max(section.length, ncref_grib_least_bytes(1, order[i]));
        }
        if (section.length < ncref_grib_least_bytes(1, order[i]))
            return fail_damaged(walk, "a section is too short");
        NCREF_TRY(read_section(walk, order[i], section, &field.header));
        at += section.length;
    }
    if (at - message->offset + NCREF_GRIB_END_BYTES > message->length)
        return fail_damaged(walk, "its sections are longer than it is");
    NCREF_TRY(ncref_input_require(walk->input, message->offset, message->length, walk->err));
    field.chunk = *message;
    return visit_field(walk, &field);
}

/* After a field's data, a message may go on with any of the sections 2 to 4. */
static bool may_follow(int last, int number)
{
    return last == NCREF_GRIB_DATA ? number >= NCREF_GRIB_LOCAL && number <= NCREF_GRIB_PRODUCT
                                   : number == last + 1 || (last == NCREF_GRIB_IDENTIFICATION &&
                                                            number == NCREF_GRIB_GRID);
}

static int read_edition_2(struct walk *walk, struct ncref_range message, uint8_t discipline)
{
    NCREF_TRY(ncref_input_require(walk->input, message.offset, message.length, walk->err));
    struct ncref_grib_found field = {.header = {2, discipline}, .chunk.offset = message.offset};
    uint64_t bitmap_at = 0;
    int last = 0;
    uint64_t at = message.offset + INDICATOR_BYTES;
    while (at + NCREF_GRIB_END_BYTES < ncref_range_end(message)) {
        uint8_t start[6];
        NCREF_TRY(read_bytes(walk, at, sizeof start, start));
        struct ncref_range section = {at, ncref_load_be(start, 4)};
        int number = start[4];
        at += section.length;
        if (!may_follow(last, number) || section.length < ncref_grib_least_bytes(2, number) ||
            at + NCREF_GRIB_END_BYTES > ncref_range_end(message))
            return fail_damaged(walk, "a section is out of place, or has a wrong length");
        NCREF_TRY(read_section(walk, number, section, &field.header));
        last = number;
        if (number == NCREF_GRIB_BITMAP && start[5] == NCREF_GRIB_BITMAP_HERE)
            bitmap_at = section.offset;
        if (number == NCREF_GRIB_BITMAP && start[5] == NCREF_GRIB_BITMAP_EARLIER) {
            if (bitmap_at == 0)
                return fail_damaged(walk, "a field refers to an earlier bitmap, and there is none");
            field.chunk.offset = bitmap_at;
        }
        if (number != NCREF_GRIB_DATA)
            continue;
        field.is_whole = field.chunk.offset == message.offset &&
                         at + NCREF_GRIB_END_BYTES == ncref_range_end(message);
        field.chunk.length = field.is_whole ? message.length : at - field.chunk.offset;
        NCREF_TRY(visit_field(walk, &field));
        field.chunk.offset = at;
    }
    return last == NCREF_GRIB_DATA ? NC_NOERR : fail_damaged(walk, "it ends before its data");
}

/* Reads all but the message's last bytes, and sets its length. */
static int read_message(struct walk *walk, struct ncref_range *message)
{
    uint8_t start[INDICATOR_BYTES];
    NCREF_TRY(read_bytes(walk, message->offset, sizeof start, start));
    if (!starts_message(start, sizeof start) || start[7] > 2)
        return NCREF_FAIL(walk->err, NCREF_EUNKNOWN,
                          "it is of edition %d, and only 1 and 2 are supported", start[7]);
    NCREF_TRY(note_header(walk, message->offset, NCREF_GRIB_INDICATOR_BYTES(start[7])));
    message->length = start[7] == 1 ? ncref_load_be(start + 4, 3) : ncref_load_be(start + 8, 8);
    return start[7] == 1 ? read_edition_1(walk, message) : read_edition_2(walk, *message, start[6]);
}

/* Fetches the headers of the next messages that the index names, a round for each step. */
static int fetch_batch(struct walk *walk, const struct ncref_range *marks, size_t count)
{
    struct ncref_ranges wanted = {0};
    int status = NC_NOERR;
    ncref_input_trim(walk->input);
    for (size_t i = 0; status == NC_NOERR && i < count; i++) {
        uint64_t lead = ncref_min(marks[i].offset, LEAD_BYTES);
        status = want(walk, &wanted, marks[i].offset - lead, lead + walk->header_bytes);
    }
    for (int round = 0; status == NC_NOERR && wanted.count > 0 && round < MOST_ROUNDS; round++) {
        status = load(walk, &wanted);
        walk->wanted = &wanted;
        for (size_t i = 0; status == NC_NOERR && i < count; i++)
            if (read_message(walk, &(struct ncref_range){.offset = marks[i].offset}) == NC_ENOMEM)
                status = NC_ENOMEM;
        walk->wanted = NULL;
    }
    ncref_ranges_reset(&wanted);
    return status;
}

/* The index is used for as long as it names the place that the walk has come to. */
static int use_index(struct walk *walk, uint64_t at)
{
    struct ncref_input *input = walk->input;
    struct ncref_ranges *marks = &walk->marks;
    uint64_t left = input->identity.size - at;
    if (left <= SMALL_MESSAGE_BYTES ||
        ncref_input_has_ready(input, (struct ncref_range){at, INDICATOR_BYTES}))
        return NC_NOERR;
    if (!walk->has_sought_index) {
        walk->has_sought_index = true;
        NCREF_TRY(ncref_grib_index_fetch(input, marks, walk->err));
        if (marks->count > 0)
            NCREF_TRY(ncref_ranges_add(marks, input->identity.size, 1, walk->err));
    }
    size_t first = ncref_ranges_seek(marks, at);
    if (first < walk->next_mark || first == marks->count ||
        marks->items[first].offset > at + LEAD_BYTES)
        return NC_NOERR;
    walk->next_mark = ncref_min(first + BATCH_MESSAGES, marks->count);
    return fetch_batch(walk, marks->items + first, walk->next_mark - first);
}

/* Moves over padding and bulletins' headings, to the next message or the end of the file. */
static int skip_gap(struct walk *walk, uint64_t *at)
{
    uint64_t start = *at;
    size_t binary_bytes = 0;
    while (*at < walk->input->identity.size) {
        uint8_t bytes[LEAD_BYTES];
        size_t size = ncref_min(sizeof bytes, walk->input->identity.size - *at);
        NCREF_TRY(read_bytes(walk, *at, size, bytes));
        for (size_t i = 0; i < (size == sizeof bytes ? size - 3 : size); i++, ++*at) {
            if (size - i >= 4 && memcmp(bytes + i, "GRIB", 4) == 0)
                return NC_NOERR;
            binary_bytes += !is_text(bytes[i]);
        }
        if (binary_bytes > MOST_BINARY_GAP_BYTES)
            return NCREF_FAIL(
                walk->err, NCREF_ECORRUPT,
                "what follows byte %" PRIu64 " is neither a GRIB message nor "
                "padding; fetch the file again, or save its whole messages with grib_copy",
                start);
        if (*at - start > NCREF_GRIB_MOST_GAP_BYTES)
            return NCREF_FAIL(walk->err, NCREF_EBROKEN,
                              "more than the limit of 1 MiB of padding follows byte %" PRIu64,
                              start);
        walk->message_bytes = *at - start > HEADER_BYTES ? 1 : walk->message_bytes;
    }
    return NC_NOERR;
}

static int take_message(struct walk *walk, struct ncref_range *message)
{
    size_t first = walk->headers.count;
    NCREF_TRY(read_message(walk, message));
    if (walk->message_bytes == 0) /* the others are likely to have as long a header */
        walk->header_bytes += walk->headers.items[first].length / HEADER_BYTES * HEADER_BYTES;
    walk->message_bytes = message->length;
    NCREF_TRY(use_index(walk, ncref_range_end(*message)));
    char end[NCREF_GRIB_END_BYTES];
    NCREF_TRY(read_bytes(walk, ncref_range_end(*message) - sizeof end, sizeof end, end));
    return memcmp(end, NCREF_GRIB_END, sizeof end) == 0
               ? NC_NOERR
               : fail_damaged(walk, "it does not end where its length says");
}

static int walk_file(struct walk *walk)
{
    for (uint64_t at = 0;;) {
        NCREF_TRY(skip_gap(walk, &at));
        if (at == walk->input->identity.size)
            return NC_NOERR;
        struct ncref_range message = {.offset = at};
        int status = take_message(walk, &message);
        if (status != NC_NOERR) {
            ncref_error_prefix(walk->err, "the GRIB message at byte %" PRIu64, at);
            return status;
        }
        at += message.length;
    }
}

int ncref_grib_walk(struct ncref_input *input, ncref_grib_visitor *visit, void *context,
                    struct ncref_error *err)
{
    struct walk walk = {input, visit, context, err, .header_bytes = HEADER_BYTES};
    int status = walk_file(&walk);
    ncref_ranges_reset(&input->seen);
    input->seen = walk.headers;
    ncref_ranges_reset(&walk.marks);
    for (size_t i = 0; i < NCREF_COUNT_OF(walk.sections); i++)
        ncref_block_reset(&walk.sections[i]);
    return status;
}

#include "sources/kerchunk/chunk_keys.h"

#include "base/varint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MOST_DIGITS 19

static bool is_separator(char c)
{
    return c == '.' || c == '/';
}

/* Reads numbers, spelled as Zarr spells them, with separators between. Returns where they end, or
 * null if there are none or they are misspelled. */
static const char *parse_numbers(const char *at, const char *end, struct ncref_chunk_key *key)
{
    key->slashes = 0;
    for (int count = 0; count < NCREF_MOST_KEY_NUMBERS; count++) {
        const char *start = at;
        uint64_t number = 0;
        for (unsigned digit; at < end && (digit = (unsigned char)*at - (unsigned)'0') < 10; at++)
            number = number * 10 + digit;
        if (at == start || at - start > MOST_DIGITS || (*start == '0' && at - start > 1))
            return NULL;
        key->numbers[count] = number;
        if (at == end || !is_separator(*at)) {
            key->count = count + 1;
            return at;
        }
        key->slashes |= (uint64_t)(*at++ == '/') << count;
    }
    return NULL;
}

/* The size of the key's head. Fills in the numbers after it. */
static size_t find_head(const char *text, size_t size, struct ncref_chunk_key *key)
{
    for (size_t head = 0; head < size; head++) {
        if ((head == 0 || is_separator(text[head - 1])) &&
            parse_numbers(text + head, text + size, key) == text + size)
            return head;
    }
    key->count = 0;
    key->slashes = 0;
    return size;
}

/* A scalar's key can lack a number: "v/", or "v/c" in Zarr v3. */
static bool could_be_scalar(const char *text, size_t size)
{
    size -= size > 0 && text[size - 1] == 'c';
    return size > 0 && text[size - 1] == '/';
}

int ncref_chunk_keys_split(struct ncref_chunk_keys *keys, const char *text, size_t size,
                           struct ncref_chunk_key *key, bool *is_chunk, struct ncref_error *err)
{
    size_t head_size = find_head(text, size, key);
    *is_chunk = key->count > 0 || could_be_scalar(text, size);
    if (!*is_chunk)
        return NC_NOERR;
    if (!NCREF_RESERVE(keys->counts, keys->count_capacity, keys->heads.count + 1))
        return NCREF_FAIL_MEMORY(err);
    keys->counts[keys->heads.count] = 0;
    const struct ncref_map_entry *head = ncref_map_add(&keys->heads, text, head_size);
    if (!head)
        return NCREF_FAIL_MEMORY(err);
    key->head = (uint32_t)(head - keys->heads.entries);
    return NC_NOERR;
}

void ncref_chunk_keys_expect(struct ncref_chunk_keys *keys, const struct ncref_chunk_key *key,
                             struct ncref_json_span spelling, size_t size)
{
    size_t numbers_size = size - keys->heads.entries[key->head].key_size;
    struct ncref_buf *start = &keys->expected_start;
    ncref_buf_truncate(start, 0);
    size_t head_size = spelling.size - numbers_size;
    /* An escape among the numbers would make that size wrong. */
    if (key->count == 0 || (spelling.has_escapes && key->slashes != 0) ||
        memmem(spelling.text, spelling.size, "\\u", 2))
        return;
    ncref_buf_puts(start, "\"");
    ncref_buf_append(start, spelling.text, head_size);
    keys->expected_head = key->head;
}

bool ncref_chunk_keys_accept(const struct ncref_chunk_keys *keys, struct ncref_json *json,
                             struct ncref_chunk_key *key)
{
    const struct ncref_buf *start = &keys->expected_start;
    ncref_json_peek(json);
    const char *before = json->at;
    if (start->size == 0 || start->failed ||
        !ncref_json_accept_text(json, start->data, start->size))
        return false;
    const char *end = parse_numbers(json->at, json->end, key);
    bool is_whole = end && end < json->end && *end == '"';
    json->at = is_whole ? end + 1 : before;
    key->head = keys->expected_head;
    return is_whole;
}

static void spell_number(const struct ncref_chunk_key *key, int i, struct ncref_buf *text)
{
    const char *separator = key->slashes >> i & 1 ? "/" : i + 1 < key->count ? "." : "";
    ncref_buf_printf(text, "%" PRIu64 "%s", key->numbers[i], separator);
}

void ncref_chunk_keys_spell(const struct ncref_chunk_keys *keys, const struct ncref_chunk_key *key,
                            struct ncref_buf *text)
{
    ncref_buf_puts(text, keys->heads.entries[key->head].key);
    for (int i = 0; i < key->count; i++)
        spell_number(key, i, text);
}

int ncref_chunk_keys_add(struct ncref_chunk_keys *keys, const struct ncref_chunk_key *key,
                         struct ncref_error *err)
{
    size_t most = ((size_t)key->count + 2) * NCREF_MOST_VARINT_BYTES;
    if (!NCREF_RESERVE(keys->packed, keys->capacity, keys->size + most))
        return NCREF_FAIL_MEMORY(err);
    uint8_t *at = ncref_varint_put(keys->packed + keys->size, key->head);
    at = ncref_varint_put(at, key->slashes | (uint64_t)1 << key->count);
    for (int i = 0; i < key->count; i++)
        at = ncref_varint_put(at, key->numbers[i]);
    keys->size = (size_t)(at - keys->packed);
    keys->counts[key->head]++;
    return NC_NOERR;
}

/* False at the end of the packed keys. */
static bool take_key(const uint8_t **at, const uint8_t *end, struct ncref_chunk_key *key)
{
    uint64_t head;
    uint64_t marked_slashes;
    if (!ncref_varint_take(at, end, &head) || !ncref_varint_take(at, end, &marked_slashes))
        return false;
    key->head = (uint32_t)head;
    key->count = 63 - __builtin_clzll(marked_slashes);
    key->slashes = marked_slashes ^ (uint64_t)1 << key->count;
    for (int i = 0; i < key->count; i++)
        ncref_varint_take(at, end, &key->numbers[i]);
    return true;
}

struct owner {
    struct ncref_node *node;
    bool has_chunks;
    bool has_other_separator; /* some key would fit but for its separator */
};

struct assignment {
    const struct ncref_chunk_keys *keys;
    struct ncref_map owners; /* by what their keys start with */
    struct ncref_buf text;
    uint32_t head; /* whose owner is remembered */
    struct owner *head_owner;
};

static bool add_owner(struct assignment *assignment, struct ncref_node *node)
{
    struct ncref_buf *start = &assignment->text;
    ncref_buf_truncate(start, 0);
    ncref_buf_printf(start, "%s%s", node->path, *node->path ? "/" : "");
    if (node->array->key_has_c)
        ncref_buf_printf(start, "c%.*s", node->array->rank > 0, &node->array->key_separator);
    struct owner *owner = start->failed ? NULL
                                        : ncref_map_obtain(&assignment->owners, start->data,
                                                           start->size, sizeof *owner);
    if (owner)
        owner->node = node;
    return owner != NULL;
}

/* The array that a key lies under, or null. `first` gets the first number that is not its path's.
 */
static struct owner *find_owner(struct assignment *assignment, const struct ncref_chunk_key *key,
                                int *first)
{
    const char *head = assignment->keys->heads.entries[key->head].key;
    if (key->head != assignment->head) {
        assignment->head = key->head;
        assignment->head_owner = ncref_map_get(&assignment->owners, head);
    }
    *first = 0;
    struct owner *owner = assignment->head_owner;
    if (owner || key->slashes == 0)
        return owner;
    ncref_buf_truncate(&assignment->text, 0);
    ncref_buf_puts(&assignment->text, head);
    while (!owner && *first < key->count && key->slashes >> *first != 0) {
        spell_number(key, (*first)++, &assignment->text);
        if (!assignment->text.failed)
            owner = ncref_map_get(&assignment->owners, assignment->text.data);
    }
    return owner;
}

static bool find_chunk(struct owner *owner, const struct ncref_chunk_key *key, int first,
                       uint64_t *chunk)
{
    const struct ncref_layout *array = owner->node->array;
    int count = key->count - first;
    *chunk = 0;
    if (array->rank == 0)
        return count == 0 || (count == 1 && key->numbers[first] == 0);
    if (count != array->rank)
        return false;
    for (int i = 0; i < count; i++) {
        if (key->numbers[first + i] >= array->grid[i])
            return false;
        *chunk = *chunk * array->grid[i] + key->numbers[first + i];
    }
    uint64_t slashes = array->key_separator == '/' ? ((uint64_t)1 << (count - 1)) - 1 : 0;
    owner->has_other_separator |= key->slashes >> first != slashes;
    return key->slashes >> first == slashes;
}

static bool assign_all(struct assignment *assignment)
{
    const struct ncref_chunk_keys *keys = assignment->keys;
    const uint8_t *at = keys->packed;
    struct ncref_chunk_key key;
    for (uint32_t place = 0; at && take_key(&at, keys->packed + keys->size, &key); place++) {
        int first;
        uint64_t chunk;
        struct owner *owner = find_owner(assignment, &key, &first);
        if (!owner || !find_chunk(owner, &key, first, &chunk))
            continue;
        struct ncref_memory_index *table = &owner->node->memory;
        bool is_first = !owner->has_chunks;
        owner->has_chunks = true;
        if ((is_first && first == 0 && !ncref_memory_index_expect(table, keys->counts[key.head])) ||
            !ncref_memory_index_put(table, chunk, place))
            return false;
    }
    return !assignment->text.failed;
}

/* Fails an array that would otherwise read as something that its keys did not mean. */
static int refuse_misleading(const struct owner *owner, struct ncref_error *err)
{
    struct ncref_layout *array = owner->node->array;
    bool keys_are_misspelled = owner->has_other_separator && !owner->has_chunks;
    if (array->unreadable || !(keys_are_misspelled || array->sharding))
        return NC_NOERR;
    ncref_json_free(array->codecs); /* so that no other set refers to these chunks either */
    array->codecs = NULL;
    if (array->sharding)
        ncref_error_set(err, NCREF_EUNKNOWN,
                        "shards are read in Zarr stores, not in reference sets");
    else
        ncref_error_set(err, NCREF_EBROKEN,
                        "its chunk keys do not use the dimension_separator \"%c\"",
                        array->key_separator);
    return ncref_node_refuse(owner->node, err);
}

int ncref_chunk_keys_assign(const struct ncref_chunk_keys *keys, struct ncref_store *store,
                            struct ncref_error *err)
{
    struct assignment assignment = {.keys = keys, .head = UINT32_MAX};
    bool ok = true;
    for (size_t i = 0; ok && i < store->nodes.count; i++) {
        struct ncref_node *node = ncref_store_node_at(store, i);
        ok = !node->array || add_owner(&assignment, node);
    }
    ok = ok && assign_all(&assignment);
    for (size_t i = 0; ok && i < assignment.owners.count; i++)
        ok = refuse_misleading(assignment.owners.entries[i].value, err) == NC_NOERR;
    ncref_map_reset(&assignment.owners, free);
    ncref_buf_reset(&assignment.text);
    return ok ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

void ncref_chunk_keys_reset(struct ncref_chunk_keys *keys)
{
    ncref_map_reset(&keys->heads, NULL);
    ncref_buf_reset(&keys->expected_start);
    free(keys->counts);
    free(keys->packed);
    *keys = (struct ncref_chunk_keys){0};
}

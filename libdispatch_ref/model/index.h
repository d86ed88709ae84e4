/* A chunk index says where the chunks of one stored array are.
 *
 * An index is fixed once its data set is open, so threads share it. Locating a chunk never blocks.
 * Where the answer lies in a *page*, such as a Parquet partition or the table at the end of a
 * shard, the index says where that page is. The caller fetches it, has it parsed, keeps it as long
 * as it likes, and asks again. The answer may name a further page, as a tree's nodes do. */
#ifndef NCREF_MODEL_INDEX_H
#define NCREF_MODEL_INDEX_H

#include "base/checked.h"
#include "base/ranges.h"
#include "model/layout.h"

enum ncref_ref_kind {
    NCREF_REF_ABSENT,
    NCREF_REF_INLINE, /* `bytes` and `length` */
    NCREF_REF_RANGE,  /* `length` bytes at `offset` of `target` */
    NCREF_REF_OBJECT, /* all of `target` */
    NCREF_REF_SUFFIX, /* the last `length` bytes of `target`; only a page lies so */
    NCREF_REF_PIECES, /* the `pieces` of `target`, joined in order; only a chunk lies so */
};

/* Stands for the null that a JSON set has where it leaves the target to its reader. */
#define NCREF_NULL_TARGET "(null)"

#define NCREF_MAX_PAGE_BYTES (4 * NCREF_GIB)
#define NCREF_MOST_PIECES 65536

/* Where some bytes are. Starts zeroed, may be filled again and again, and is then reset. Its
 * pointers last until then, and no longer than the data set or the page that they came from. */
struct ncref_ref {
    enum ncref_ref_kind kind;
    const char *target; /* as the source writes it; see ncref_target_location */
    uint64_t offset;
    uint64_t length;
    const uint8_t *bytes;
    /* The size that `target` needs for all references to it, as far as the index knows. */
    uint64_t least_size;
    bool is_key;        /* `target` is a name inside the data set's own folder */
    bool may_be_absent; /* "no such key" means that there is no such chunk or page */
    bool is_expected;   /* but the source says that there should be */

    /* The ranges of NCREF_REF_PIECES, such as HDF4's linked blocks. They may lie in any order, and
     * `length` is their sum. A source hands them to ncref_index_put (build.h), which needs no
     * `length`. Any other index must keep them as long as the data set, so not in a page. */
    const struct ncref_range *pieces;
    size_t piece_count;

    /* The version that `target` must be, in an index with `has_conditions`. A source only sets
     * these. Every reader of the target checks them through condition.h. */
    const char *etag;     /* with or without quotes; or null */
    uint32_t latest_time; /* it was not modified after this second since 1970; or 0 */

    bool reads_as_zero; /* the answer of `locate_absent` */

    bool is_page;  /* this is not the chunk but the page to fetch first, */
    uint64_t page; /* which has this number within the index */
    /* When `locate` is given a page, `page` is still that page's number, and this is the page whose
     * answer named it, or null, with its number. */
    const struct ncref_block *parent;
    uint64_t parent_page;

    struct ncref_buf scratch; /* for an index that has to make `target` up */
};

static inline void ncref_ref_reset(struct ncref_ref *ref)
{
    ncref_buf_reset(&ref->scratch);
    *ref = (struct ncref_ref){0};
}

/* Where the last byte of a range or of pieces lies, plus one. 0 for any other kind. */
static inline uint64_t ncref_ref_end(const struct ncref_ref *ref)
{
    uint64_t end = ref->kind == NCREF_REF_RANGE ? ref->offset + ref->length : 0;
    for (size_t i = 0; ref->kind == NCREF_REF_PIECES && i < ref->piece_count; i++)
        end = ncref_max(end, ncref_range_end(ref->pieces[i]));
    return end;
}

/* Called in ascending order of `chunk`. Any status but NC_NOERR ends the walk. */
typedef int ncref_ref_visitor(void *context, uint64_t chunk, const struct ncref_ref *ref,
                              struct ncref_error *err);

/* A page that ncref wrote, and whose targets all have fingerprints in the set. */
struct ncref_counted_page {
    uint64_t number;
    uint64_t checksum;
    uint64_t ref_count; /* of which at least one is not inline */
};

struct ncref_chunk_index;

struct ncref_index_ops {
    /* `page` is null, or what parse_page made of the page that an earlier answer named. */
    int (*locate)(const struct ncref_chunk_index *index, uint64_t chunk,
                  const struct ncref_block *page, struct ncref_ref *ref, struct ncref_error *err);
    /* Turns a fetched page into one flat block. Null in an index without pages. The chunks of a
     * page that is absent are all absent. */
    int (*parse_page)(const struct ncref_chunk_index *index, uint64_t number, const uint8_t *bytes,
                      size_t size, struct ncref_block *page, struct ncref_error *err);
    /* Visits every chunk that is not known to be absent. May fetch, and so block. */
    int (*each_ref)(const struct ncref_chunk_index *index, ncref_ref_visitor *visit, void *context,
                    struct ncref_error *err);

    /* These two are for an index with `absent_may_be_zero`. The first is asked once a chunk has
     * proved absent. It answers with `reads_as_zero`, or names a page of any array. That page goes
     * to parse_page, or to the second if it is absent, and then the question is asked again. */
    int (*locate_absent)(const struct ncref_chunk_index *index, struct ncref_ref *ref,
                         struct ncref_error *err);
    void (*note_absent_page)(const struct ncref_chunk_index *index, uint64_t number);

    /* For an index with `counted` pages: each_ref, but not in the first `skipped` of those. */
    int (*each_ref_after)(const struct ncref_chunk_index *index, size_t skipped,
                          ncref_ref_visitor *visit, void *context, struct ncref_error *err);
};

/* A source embeds this in a struct of its own. */
struct ncref_chunk_index {
    const struct ncref_index_ops *ops;
    const char *name; /* of the stored array, for messages: "a/b" */
    const struct ncref_layout *layout;
    /* Page n describes the chunks from n * page_chunks on. 0 if there are no such pages. */
    uint64_t page_chunks;
    /* The open could not tell without a fetch whether absent numbers read as their segment says, or
     * as zero. See `locate_absent`, and ncref_segment_absent. */
    bool absent_may_be_zero;
    bool has_conditions; /* its references may have an `etag` or a `latest_time` */
    /* Set if its chunks or pages lie in a folder that can change while it is open. */
    const struct ncref_version_ops *version;

    /* Its first pages, as far as an append can do without reading them. */
    const struct ncref_counted_page *counted;
    size_t counted_count;
    /* In the result of an append: it also has the chunks in so many counted pages of the old set's
     * array. Only the writer of a Parquet set sees those; `ops` do not. */
    const struct ncref_chunk_index *kept_from;
    size_t kept_count;
};

static inline int ncref_index_locate(const struct ncref_chunk_index *index, uint64_t chunk,
                                     const struct ncref_block *page, struct ncref_ref *ref,
                                     struct ncref_error *err)
{
    return index->ops->locate(index, chunk, page, ref, err);
}

static inline int ncref_index_each_ref(const struct ncref_chunk_index *index,
                                       ncref_ref_visitor *visit, void *context,
                                       struct ncref_error *err)
{
    return index->ops->each_ref(index, visit, context, err);
}

static inline int ncref_index_each_ref_after(const struct ncref_chunk_index *index, size_t skipped,
                                             ncref_ref_visitor *visit, void *context,
                                             struct ncref_error *err)
{
    return skipped > 0 ? index->ops->each_ref_after(index, skipped, visit, context, err)
                       : ncref_index_each_ref(index, visit, context, err);
}

/* The references in the first `count` counted pages. */
static inline uint64_t ncref_index_counted_refs(const struct ncref_chunk_index *index, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += index->counted[i].ref_count;
    return total;
}

#endif

/* Branches and tags. Spec 2 keeps them all in the file "repo", and spec 1 has a folder for each. */
#include "sources/icechunk/repository.h"

#include "io/list.h"
#include "io/location.h"
#include "sources/zarr/root.h"

#include <stdlib.h>
#include <string.h>

#define MAX_REF_FILE_BYTES (64 * NCREF_KIB)

/* The slots of the tables in "repo". */
enum { REPO_SPEC, REPO_TAGS, REPO_BRANCHES, REPO_SNAPSHOTS = 4, REPO_STATUS, REPO_CONFIG = 9 };
enum { REF_NAME, REF_SNAPSHOT };
enum { SNAPSHOT_ID };
enum { STATUS_AVAILABILITY, STATUS_REASON = 2 };
enum { OFFLINE = 2 };

/* The requests of the one round trip. The last two are only for another ref than main. */
enum { REPO_FILE, MAIN_REF, OTHER_REF, DELETION_MARK };

static const struct ncref_revision main_branch = {"branch", "main"};

static bool is_kind(struct ncref_revision revision, const char *kind)
{
    return strcmp(revision.kind, kind) == 0;
}

static int fail_no_such(struct ncref_revision revision, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EMISSING,
                      "the repository has no %s \"%s\"; ncref info lists its branches and tags",
                      revision.kind, revision.name);
}

static struct ncref_flat flat_of(const struct ncref_repository *repository)
{
    return (struct ncref_flat){repository->repo_file.data, repository->repo_file.size, false};
}

static int find_in_repo_file(struct ncref_repository *repository, struct ncref_revision revision,
                             struct ncref_error *err)
{
    struct ncref_flat flat = flat_of(repository);
    size_t root = ncref_flat_root(&flat);
    struct ncref_flat_vector snapshots = ncref_flat_tables(&flat, root, REPO_SNAPSHOTS);
    struct ncref_flat_vector refs =
        ncref_flat_tables(&flat, root, is_kind(revision, "tag") ? REPO_TAGS : REPO_BRANCHES);
    size_t size = strlen(revision.name);
    for (size_t i = 0; i < refs.count; i++) {
        size_t ref = ncref_flat_table_at(&flat, refs, i);
        struct ncref_slice name = ncref_flat_bytes(&flat, ref, REF_NAME);
        if (!name.start || name.size != size || memcmp(name.start, revision.name, size) != 0)
            continue;
        size_t number = ncref_flat_number(&flat, ref, REF_SNAPSHOT, sizeof(uint32_t));
        repository->snapshot =
            ncref_icechunk_id_in(&flat, ncref_flat_table_at(&flat, snapshots, number), SNAPSHOT_ID);
        return ncref_icechunk_check(&flat, err);
    }
    NCREF_TRY(ncref_icechunk_check(&flat, err));
    return fail_no_such(revision, err);
}

static int read_repo_file(struct ncref_repository *repository, const struct ncref_block *file,
                          struct ncref_error *err)
{
    NCREF_TRY(ncref_icechunk_unpack(file->data, file->size, NCREF_ICECHUNK_REPO, NULL,
                                    &repository->repo_file, err));
    struct ncref_flat flat = flat_of(repository);
    size_t root = ncref_flat_root(&flat);
    NCREF_TRY(ncref_icechunk_check_spec((int)ncref_flat_number(&flat, root, REPO_SPEC, 1), err));
    size_t status = ncref_flat_table(&flat, root, REPO_STATUS);
    struct ncref_slice reason = ncref_flat_bytes(&flat, status, STATUS_REASON);
    if (ncref_flat_number(&flat, status, STATUS_AVAILABILITY, 1) == OFFLINE)
        return NCREF_FAIL(err, NCREF_EBARRED, "its owner has taken the repository offline: %.*s",
                          NCREF_SLICE_ARGS(reason.start ? reason : ncref_slice_of("no reason")));
    struct ncref_slice config = ncref_flat_bytes(&flat, root, REPO_CONFIG);
    NCREF_TRY(ncref_icechunk_check(&flat, err));
    return ncref_containers_read_flex(&repository->containers, config, err);
}

static bool read_ref_file(const struct ncref_request *reply, struct ncref_icechunk_id *snapshot)
{
    struct ncref_item *ref = NULL;
    struct ncref_error unused;
    if (reply->outcome == NCREF_GOT_BYTES)
        (void)ncref_json_parse(reply->body.data, reply->body.size, &ref, &unused);
    const char *id = ncref_json_member_text(ref, "snapshot");
    bool is_ref = id && ncref_icechunk_id_parse(id, snapshot);
    ncref_json_free(ref);
    return is_ref;
}

static bool has_failed(const struct ncref_request *reply)
{
    return reply->outcome == NCREF_GOT_ERROR && !ncref_may_lack_document(reply);
}

/* A deleted tag keeps its file, and gets a mark beside it. */
static int find_in_ref_files(struct ncref_repository *repository, struct ncref_revision revision,
                             const struct ncref_key_batch *batch, struct ncref_error *err)
{
    const struct ncref_request *reply =
        &batch->requests[batch->count > OTHER_REF ? OTHER_REF : MAIN_REF];
    for (size_t i = OTHER_REF; i < batch->count; i++)
        if (has_failed(&batch->requests[i]))
            return ncref_error_copy(err, &batch->requests[i].error);
    if (reply->outcome != NCREF_GOT_BYTES ||
        (batch->count > DELETION_MARK && batch->requests[DELETION_MARK].outcome == NCREF_GOT_BYTES))
        return fail_no_such(revision, err);
    return read_ref_file(reply, &repository->snapshot)
               ? NC_NOERR
               : NCREF_FAIL(err, NCREF_EBROKEN, "the ref.json of the %s \"%s\" names no snapshot",
                            revision.kind, revision.name);
}

static bool starts_like_repo_file(const struct ncref_request *request, size_t size)
{
    return ncref_icechunk_has_magic(request->body.data, size);
}

static int ask_for_ref(struct ncref_key_batch *batch, const char *folder,
                       struct ncref_revision revision, const char *ending, unsigned flags,
                       struct ncref_error *err)
{
    const struct ncref_request request = {.span = NCREF_SPAN_WHOLE,
                                          .length = MAX_REF_FILE_BYTES,
                                          .flags = flags,
                                          .accepts = *ending ? NULL : ncref_starts_like_document};
    char *key = ncref_format("refs/%s.%s/ref.json%s", revision.kind, revision.name, ending);
    int status =
        key ? ncref_key_batch_add(batch, folder, key, &request, err) : NCREF_FAIL_MEMORY(err);
    free(key);
    return status;
}

/* Each request keeps its own failure. */
static int fetch_refs(const struct ncref_store *store, struct ncref_revision revision,
                      bool is_guess, struct ncref_key_batch *batch, struct ncref_error *err)
{
    unsigned flags = NCREF_MAY_BE_ABSENT | (is_guess ? NCREF_PROBE : 0);
    const struct ncref_request repo_file = {.span = NCREF_SPAN_WHOLE,
                                            .length = NCREF_ICECHUNK_MAX_FILE_BYTES,
                                            .flags = flags,
                                            .accepts = starts_like_repo_file};
    bool is_main = is_kind(revision, "branch") && strcmp(revision.name, main_branch.name) == 0;
    NCREF_TRY(ncref_key_batch_add(batch, store->location, "repo", &repo_file, err));
    NCREF_TRY(ask_for_ref(batch, store->location, main_branch, "", flags, err));
    if (!is_main && !is_kind(revision, "snapshot"))
        NCREF_TRY(ask_for_ref(batch, store->location, revision, "", flags, err));
    if (is_kind(revision, "tag"))
        NCREF_TRY(ask_for_ref(batch, store->location, revision, ".deleted", flags, err));
    (void)ncref_io_run(store->settings, batch->requests, batch->count, err);
    return NC_NOERR;
}

static int find_snapshot(struct ncref_repository *repository, struct ncref_revision revision,
                         bool is_guess, struct ncref_key_batch *batch, bool *is_found,
                         struct ncref_error *err)
{
    struct ncref_icechunk_id tip;
    NCREF_TRY(fetch_refs(repository->store, revision, is_guess, batch, err));
    bool has_ref_files = read_ref_file(&batch->requests[MAIN_REF], &tip);
    /* "repo" takes precedence, so a passing failure must not hide it. */
    if (is_guess && has_ref_files && has_failed(&batch->requests[REPO_FILE])) {
        ncref_key_batch_reset(batch);
        NCREF_TRY(fetch_refs(repository->store, revision, is_guess = false, batch, err));
    }
    const struct ncref_request *repo_file = &batch->requests[REPO_FILE];
    bool has_repo_file = repo_file->outcome == NCREF_GOT_BYTES &&
                         starts_like_repo_file(repo_file, repo_file->body.size);
    *is_found = has_repo_file || has_ref_files;
    for (size_t i = REPO_FILE; !has_repo_file && i <= MAIN_REF; i++)
        if (has_failed(&batch->requests[i]) && (!is_guess || batch->requests[i].is_in_bucket))
            return ncref_error_copy(err, &batch->requests[i].error);
    if (!*is_found)
        return NC_NOERR;
    if (has_repo_file && read_repo_file(repository, &repo_file->body, err) != NC_NOERR) {
        ncref_error_prefix(err, "key \"repo\"");
        return err->code;
    }
    if (!is_kind(revision, "snapshot"))
        return has_repo_file ? find_in_repo_file(repository, revision, err)
                             : find_in_ref_files(repository, revision, batch, err);
    return ncref_icechunk_id_parse(revision.name, &repository->snapshot)
               ? NC_NOERR
               : NCREF_FAIL(err, NC_EURL,
                            "a snapshot's ID has 20 letters and digits, unlike \"%s\"",
                            revision.name);
}

int ncref_repository_find(struct ncref_repository *repository, struct ncref_revision revision,
                          bool is_guess, bool *is_found, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    int status = find_snapshot(repository, revision.kind ? revision : main_branch, is_guess, &batch,
                               is_found, err);
    /* Whoever names a revision expects a repository, so a denial is the thing to tell. */
    if (status == NC_NOERR && !*is_found && revision.kind &&
        batch.requests[REPO_FILE].error.code == NCREF_EDENIED)
        status = ncref_error_copy(err, &batch.requests[REPO_FILE].error);
    ncref_key_batch_reset(&batch);
    return status;
}

static int add_name(struct ncref_item *names, struct ncref_slice name, struct ncref_error *err)
{
    return ncref_json_push(names, ncref_json_new_text(name.start, name.size))
               ? NC_NOERR
               : NCREF_FAIL_MEMORY(err);
}

static int list_in_repo_file(const struct ncref_repository *repository, int slot,
                             struct ncref_item *names, struct ncref_error *err)
{
    struct ncref_flat flat = flat_of(repository);
    struct ncref_flat_vector refs = ncref_flat_tables(&flat, ncref_flat_root(&flat), slot);
    for (size_t i = 0, total = 0; i < refs.count && !flat.is_damaged; i++) {
        struct ncref_slice name =
            ncref_flat_bytes(&flat, ncref_flat_table_at(&flat, refs, i), REF_NAME);
        total += name.size;
        flat.is_damaged |= !name.start || total > flat.size; /* they do not share their bytes */
        if (!flat.is_damaged)
            NCREF_TRY(add_name(names, name, err));
    }
    return ncref_icechunk_check(&flat, err);
}

static int note_file(void *files, const struct ncref_folder_entry *entry, struct ncref_error *err)
{
    return ncref_map_put(files, entry->name, files, err);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* `file` is a path below refs/, such as "tag.NAME/ref.json". */
static int list_ref_file(const struct ncref_map *files, const char *file, struct ncref_item *object,
                         struct ncref_error *err)
{
    struct ncref_slice rest = ncref_slice_of(file);
    struct ncref_slice kind = ncref_slice_take(&rest, '.');
    struct ncref_slice name = ncref_slice_take(&rest, '/');
    if (!ncref_slice_is(rest, "ref.json") || !ncref_slice_is_among(kind, "branch,tag"))
        return NC_NOERR;
    char *mark = ncref_format("%s.deleted", file);
    if (!mark)
        return NCREF_FAIL_MEMORY(err);
    bool is_deleted = ncref_map_get(files, mark) != NULL;
    free(mark);
    const char *list = ncref_slice_is(kind, "tag") ? "tags" : "branches";
    return is_deleted ? NC_NOERR : add_name(ncref_json_member(object, list), name, err);
}

static int list_ref_files(const struct ncref_map *files, struct ncref_item *object,
                          struct ncref_error *err)
{
    const char **sorted = calloc(files->count + 1, sizeof *sorted);
    if (!sorted)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < files->count; i++)
        sorted[i] = files->entries[i].key;
    qsort(sorted, files->count, sizeof *sorted, by_text);
    int status = NC_NOERR;
    for (size_t i = 0; i < files->count && status == NC_NOERR; i++)
        status = list_ref_file(files, sorted[i], object, err);
    free(sorted);
    return status;
}

static int find_ref_files(const struct ncref_store *store, struct ncref_map *files,
                          struct ncref_error *err)
{
    if (!ncref_io_can_list(store->location))
        return NCREF_FAIL(err, NCREF_EDENIED, "a web server lists no files");
    char *folder = NULL;
    NCREF_TRY(ncref_location_join(store->location, "refs", &folder, err));
    int status =
        ncref_io_list(store->settings, folder, "", NCREF_DESCENDANTS, note_file, files, err);
    free(folder);
    return status;
}

int ncref_repository_list(const struct ncref_repository *repository, struct ncref_item *object,
                          struct ncref_error *err)
{
    if (repository->repo_file.data) {
        NCREF_TRY(list_in_repo_file(repository, REPO_BRANCHES,
                                    ncref_json_put_array(object, "branches"), err));
        return list_in_repo_file(repository, REPO_TAGS, ncref_json_put_array(object, "tags"), err);
    }
    struct ncref_map files = {0};
    int status = find_ref_files(repository->store, &files, err);
    if (status == NC_NOERR) {
        ncref_json_put_array(object, "branches");
        ncref_json_put_array(object, "tags");
        status = list_ref_files(&files, object, err);
    }
    ncref_map_reset(&files, NULL);
    return status;
}

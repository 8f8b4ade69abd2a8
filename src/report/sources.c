#include "report/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"

enum {
    CONTEXT_LINES = 6,
    MAX_FILE_BYTES = 16 << 20,
    MAX_LINE_BYTES = 400,
    /* Of all excerpts together. Files that come after that are left out. */
    MAX_EMBEDDED_BYTES = 8 << 20,
};

struct place {
    uint32_t file, line, site;
};

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line) ?: COMPARE(a->site, b->site);
}

/* A profile may name anything, such as a pipe or a device, which even opening would disturb. */
static int open_regular(int folder, const char *path, struct stat *ret)
{
    if (fstatat(folder, path, ret, 0) || !S_ISREG(ret->st_mode) || ret->st_size > MAX_FILE_BYTES)
        return -1;
    return openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* Under the folder it tries a/b/c.c, b/c.c and c.c, since the tree may have been built elsewhere.
 */
static int open_source(int folder, const char *path, struct stat *ret)
{
    for (const char *rest = path; folder >= 0 && *rest; rest += strcspn(rest, "/")) {
        rest += strspn(rest, "/");
        int fd = open_regular(folder, rest, ret);
        if (fd >= 0)
            return fd;
    }
    return open_regular(AT_FDCWD, path, ret);
}

/* Writes the lines that are near any of the places, and gives their size. */
static size_t write_excerpts(const struct buffer *text, const struct place *place,
                             const struct place *end, struct json_writer *json)
{
    size_t written = 0;
    json_begin_array(json, "lines");
    for (size_t at = 0, line = 1, size; at < text->size && place < end; at += size + 1, line++) {
        const char *start = text->data + at, *newline = memchr(start, '\n', text->size - at);
        size = newline ? (size_t)(newline - start) : text->size - at;
        while (place < end && (size_t)place->line + CONTEXT_LINES < line)
            place++;
        if (place == end || line + CONTEXT_LINES < place->line)
            continue;
        size_t shown = MIN(size - (size && start[size - 1] == '\r'), MAX_LINE_BYTES);
        json_begin_array(json, NULL);
        json_put_integer(json, NULL, (int64_t)line);
        json_put_text(json, NULL, start, shown);
        json_end_array(json);
        written += shown;
    }
    json_end_array(json);
    return written;
}

static bool is_newer(const struct stat *status, const struct run_info *run)
{
    __int128 changed_ns =
        (__int128)status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
    return run->has_wall_clock && changed_ns > (__int128)run->end_ns + run->wall_offset_ns;
}

struct embedder {
    struct report_writer *writer;
    int folder;
    struct buffer text;
    size_t embedded_bytes;
    struct source_counts *counts;
};

static void embedder_deinit(struct embedder *embedder)
{
    close_cleanup(&embedder->folder);
    buffer_deinit(&embedder->text);
}

static struct error *write_file(struct embedder *embedder, const struct place *first,
                                const struct place *end)
{
    const struct profile *profile = &embedder->writer->query->profile;
    struct json_writer *json = &embedder->writer->json;
    struct stat status;
    embedder->counts->named++;
    AUTO_CLOSE int fd =
        open_source(embedder->folder, profile_string(profile, first->file), &status);
    if (fd < 0 || embedder->embedded_bytes > MAX_EMBEDDED_BYTES)
        return NULL;
    embedder->text.size = 0;
    TRY_ALLOC(buffer_reserve(&embedder->text, status.st_size + 1));
    ssize_t size = read(fd, embedder->text.data, status.st_size);
    if (size <= 0)
        return NULL;
    embedder->text.size = size;
    embedder->counts->found++;

    json_begin_object(json, NULL);
    report_put_string(embedder->writer, "path", first->file);
    json_put_bool(json, "is_newer", is_newer(&status, &profile->run));
    embedder->embedded_bytes += write_excerpts(&embedder->text, first, end, json);
    json_begin_array(json, "sites");
    for (const struct place *place = first; place < end; place++) {
        json_begin_array(json, NULL);
        report_put_site(embedder->writer, NULL, place->site);
        json_put_integer(json, NULL, place->line);
        json_end_array(json);
    }
    json_end_array(json);
    json_end_object(json);
    return NULL;
}

struct error *report_write_sources(struct report_writer *writer, const char *folder,
                                   struct source_counts *ret)
{
    const struct profile *profile = &writer->query->profile;
    CLEANUP(embedder_deinit) struct embedder embedder = {writer, -1, .counts = ret};
    if (folder && (embedder.folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_errno(errno, "cannot look for source files in %s", folder);
    CLEANUP(vec_deinit) VEC(struct place) places = {0};
    VEC_FOREACH (site, &writer->used_sites) {
        const struct frame *frame = profile_frame(profile, *site);
        struct place place = {profile_function(profile, frame->function)->file, frame->line, *site};
        TRY_ALLOC(!place.file || !place.line || vec_push(&places, place));
    }
    vec_sort(&places, compare_places);

    json_begin_array(&writer->json, "sources");
    for (size_t first = 0, end = 0; first < places.count; first = end) {
        while (end < places.count && places.items[end].file == places.items[first].file)
            end++;
        TRY(write_file(&embedder, &places.items[first], &places.items[end]));
    }
    json_end_array(&writer->json);
    return NULL;
}

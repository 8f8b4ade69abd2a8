#include "symbol/debug_file.h"

#include <libdeflate.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "base/text.h"
#include "os/proc.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

enum {
    MAX_MINI_BYTES = 256 << 20
};

struct search {
    const struct build_id *id;
    /* The name and checksum from .gnu_debuglink; the latter counts only without a build id. */
    const char *link;
    uint32_t checksum;
    /* The folder of the file whose debug file is sought. */
    const char *path;
    int folder_length;
    /* Whose file that is. */
    uint32_t owner;
    struct elf_image *found;
};

static bool has_debug_data(const struct elf_image *image)
{
    return elf_section(image, ".debug_info") || elf_section(image, ".debug_str") ||
           elf_section(image, ".symtab");
}

/* Takes `descriptor` over. */
static struct error *try_descriptor(struct search *search, int descriptor)
{
    AUTO_CLOSE int fd = descriptor;
    AUTO(elf_image_destroy) struct elf_image *image = NULL;
    struct error *error = fd < 0 ? NULL : elf_image_map(fd, &image);
    if (error == &error_no_memory)
        return error;
    error_free(error);
    if (image && has_debug_data(image) &&
        (search->id->size ? build_id_equal(search->id, &image->build_id)
                          : libdeflate_crc32(0, image->bytes, image->size) == search->checksum))
        search->found = STEAL(image);
    return NULL;
}

/* Another user's file may lead only to what that user could read. */
static bool may_lead_to(const struct search *search, const char *path)
{
    struct stat status;
    return !search->owner || search->owner == geteuid() ||
           (!stat(path, &status) && (status.st_uid == search->owner || status.st_mode & S_IROTH));
}

static PRINTF_LIKE(2) struct error *try_path(struct search *search, const char *format, ...)
{
    if (search->found)
        return NULL;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    return length < PATH_MAX && may_lead_to(search, path)
               ? try_descriptor(search, open_regular_file(path))
               : NULL;
}

static struct error *try_debug_folder(struct search *search, const char *folder, int length)
{
    char id[2 * MAX_BUILD_ID_BYTES + 1];
    build_id_format(search->id, id);
    if (*id)
        TRY(try_path(search, "%.*s/.build-id/%.2s/%s.debug", length, folder, id, id + 2));
    if (!*search->link)
        return NULL;
    TRY(try_path(search, "%.*s%.*s%s", length, folder, search->folder_length, search->path,
                 search->link));
    return try_path(search, "%.*s/%s", length, folder, path_base(search->link));
}

static struct error *run_search(struct search *search, struct debuginfod *debuginfod)
{
    search->folder_length = (int)(path_base(search->path) - search->path);
    for (const char *folder = getenv("STACKHEAT_DEBUG_DIRS"); folder && *folder;) {
        int length = (int)strcspn(folder, ":");
        TRY(try_debug_folder(search, folder, length));
        folder += length + (folder[length] == ':');
    }
    TRY(try_debug_folder(search, SYSTEM_DEBUG_FOLDER, strlen(SYSTEM_DEBUG_FOLDER)));
    if (*search->link == '/') {
        TRY(try_path(search, "%s", search->link));
    } else if (*search->link) {
        TRY(try_path(search, "%.*s.debug/%s", search->folder_length, search->path, search->link));
        TRY(try_path(search, "%.*s%s", search->folder_length, search->path, search->link));
    }
    return search->found ? NULL : try_descriptor(search, debuginfod_fetch(debuginfod, search->id));
}

struct error *debug_file_find(const struct elf_image *image, const char *path,
                              struct debuginfod *debuginfod, struct elf_image **ret)
{
    struct cursor link = elf_section_bytes(image, elf_section(image, ".gnu_debuglink"));
    struct search search = {&image->build_id, cursor_string(&link), .path = path,
                            .owner = image->owner};
    cursor_bytes(&link, -(strlen(search.link) + 1) % 4);
    search.checksum = cursor_u32(&link);
    struct error *error = run_search(&search, debuginfod);
    *ret = search.found;
    return error;
}

struct error *debug_file_find_shared(const struct elf_image *debug, const char *path,
                                     struct debuginfod *debuginfod, struct elf_image **ret)
{
    struct cursor link = elf_section_bytes(debug, elf_section(debug, ".gnu_debugaltlink"));
    struct build_id id;
    struct search search = {&id, cursor_string(&link), .path = path, .owner = debug->owner};
    id.size = MIN(cursor_left(&link), MAX_BUILD_ID_BYTES);
    cursor_copy(&link, id.size, id.bytes);
    struct error *error = id.size ? run_search(&search, debuginfod) : NULL;
    *ret = search.found;
    return error;
}

struct error *debug_file_unpack_mini(const struct elf_image *image, struct elf_image **ret)
{
    *ret = NULL;
    struct cursor packed = elf_section_bytes(image, elf_section(image, ".gnu_debugdata"));
    if (!cursor_left(&packed))
        return NULL;
    CLEANUP(lzma_end) lzma_stream stream = {.next_in = packed.at, .avail_in = cursor_left(&packed)};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    lzma_ret status = lzma_stream_decoder(&stream, MAX_MINI_BYTES, 0);
    while (status == LZMA_OK && bytes.size < MAX_MINI_BYTES) {
        TRY_ALLOC(buffer_reserve(&bytes, 1 << 16));
        stream.next_out = (uint8_t *)bytes.data + bytes.size;
        stream.avail_out = bytes.capacity - bytes.size;
        status = lzma_code(&stream, LZMA_FINISH);
        bytes.size = stream.total_out;
    }
    if (status == LZMA_STREAM_END)
        error_free(elf_image_copy(bytes.data, bytes.size, ret));
    return NULL;
}

#include "import/perf_data_origin.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "os/proc.h"

#define KERNEL_NAME "[kernel.kallsyms]"

/* perf's build-id cache has a folder for each id. In older versions that is the file itself. */
static bool find_cached(const struct build_id *id, const char *member, char ret[PATH_MAX])
{
    const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (!id->size || !(folder || home))
        return false;
    char hex[2 * MAX_BUILD_ID_BYTES + 1];
    build_id_format(id, hex);
    struct stat status;
    int length = snprintf(ret, PATH_MAX, "%s%s/.build-id/%.2s/%s", folder ?: home,
                          folder ? "" : "/.debug", hex, hex + 2);
    if (length >= PATH_MAX || stat(ret, &status))
        return false;
    if (S_ISDIR(status.st_mode))
        snprintf(ret + length, PATH_MAX - length, "/%s", member);
    return !stat(ret, &status) && S_ISREG(status.st_mode);
}

static bool has_this_release(const struct perf_header_info *header)
{
    struct utsname system;
    return header->release && !uname(&system) && !strcmp(header->release, system.release);
}

void perf_origin_identify(const struct perf_header_info *header, struct mapped_file *file,
                          char copy_path[PATH_MAX])
{
    if (!file->build_id.size)
        file->build_id = perf_header_build_id(header, file->path);
    bool is_vdso = !strcmp(file->path, MODULE_VDSO);
    if (find_cached(&file->build_id, is_vdso ? "vdso" : "elf", copy_path))
        file->copy_path = copy_path;
    file->is_foreign = !has_this_release(header);
}

void perf_origin_note_kernel(struct kernel_origin *kernel, const struct mapped_file *file)
{
    /* The anchor follows the name, and its address stands in for the offset. */
    if (!starts_with(file->path, KERNEL_NAME))
        return;
    snprintf(kernel->anchor, sizeof(kernel->anchor), "%s", file->path + strlen(KERNEL_NAME));
    kernel->address = file->offset;
    kernel->build_id = file->build_id;
}

static bool is_running_kernel(const struct perf_header_info *header, const struct build_id *id)
{
    CLEANUP(buffer_deinit) struct buffer notes = {0};
    struct build_id running = {0};
    error_free(read_whole_file("/sys/kernel/notes", &notes));
    elf_find_build_id(cursor_over(notes.data, notes.size), 4, &running);
    return id->size && running.size ? build_id_equal(id, &running) : has_this_release(header);
}

/* Leaves `ret` empty if the list does not have the anchor. The kernel moves as a whole from boot to
 * boot, and its modules each by themselves, so they are kept only from this boot's list. */
static struct error *load_list(const char *path, bool is_current,
                               const struct kernel_origin *kernel, struct kernel_symbols *ret)
{
    TRY(kernel_symbols_load(path, ret));
    struct kernel_symbol *symbols = ret->symbols.items;
    size_t count = ret->symbols.count, at = 0;
    while (at < count && !(symbols[at].name && !strcmp(symbols[at].name, kernel->anchor)))
        at++;
    if (at == count) {
        ret->symbols.count = 0;
        return NULL;
    }
    uint64_t shift = kernel->address - symbols[at].start;
    if (is_current && !shift)
        return NULL;
    for (ret->symbols.count = 0; at < count; at++) {
        symbols[at].start += shift;
        symbols[ret->symbols.count++] = symbols[at];
        if (!symbols[at].name)
            break;
    }
    return NULL;
}

static struct build_id kernel_id(const struct kernel_origin *kernel,
                                 const struct perf_header_info *header)
{
    return kernel->build_id.size ? kernel->build_id : perf_header_build_id(header, KERNEL_NAME);
}

static struct error *load_running(struct kernel_origin *kernel,
                                  const struct perf_header_info *header, struct run_info *run,
                                  struct kernel_symbols *symbols)
{
    struct build_id id = kernel_id(kernel, header);
    bool is_running = is_running_kernel(header, &id);
    CLEANUP(kernel_symbols_deinit) struct kernel_symbols list = {0};
    if (kernel->address && is_running)
        TRY(load_list(KERNEL_SYMBOLS_PATH, true, kernel, &list));
    if (list.symbols.count) {
        kernel->retired = symbols->text;
        vec_deinit(&symbols->symbols);
        *symbols = list;
        list = (struct kernel_symbols){0};
    }
    if (symbols->symbols.count)
        return NULL;

    const char *reason = "it was recorded under another kernel. Run `perf archive` there, and "
                         "unpack its result into ~/.debug";
    if (!kernel->address)
        reason = "perf was not allowed to see the kernel's address. Record with sudo";
    else if (is_running)
        reason = KERNEL_SYMBOLS_PATH " hides its addresses from this user. Run with sudo";
    else if (!id.size && !header->release)
        reason = "it does not say which kernel it was recorded under";
    return run_info_warn(run, "%s: kernel frames have no names: %s", header->name, reason);
}

static bool covers(const struct kernel_symbols *symbols, const struct raw_stack *stack)
{
    const struct kernel_symbol *all = symbols->symbols.items;
    size_t count = symbols->symbols.count;
    for (size_t i = 0; i < stack->kernel_depth; i++) {
        if (!count || stack->kernel[i] < all[0].start || stack->kernel[i] >= all[count - 1].start)
            return false;
    }
    return true;
}

/* The kernel takes about 0.1 s to write its list, so perf's copy serves for as long as it can. */
struct error *perf_origin_name_kernel(struct kernel_origin *kernel,
                                      const struct perf_header_info *header,
                                      const struct raw_stack *stack, struct run_info *run,
                                      struct kernel_symbols *symbols)
{
    if (!stack->kernel_depth || kernel->tried_running)
        return NULL;
    if (!kernel->tried_cache) {
        kernel->tried_cache = true;
        struct build_id id = kernel_id(kernel, header);
        char path[PATH_MAX];
        if (kernel->address && find_cached(&id, "kallsyms", path))
            TRY(load_list(path, false, kernel, symbols));
    }
    kernel->tried_running = !covers(symbols, stack);
    return kernel->tried_running ? load_running(kernel, header, run, symbols) : NULL;
}

void kernel_origin_deinit(struct kernel_origin *kernel)
{
    buffer_deinit(&kernel->retired);
}

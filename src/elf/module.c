#include "elf/module.h"

struct error *module_create(uint32_t id, const char *path, struct elf_image *image,
                            const char *problem, struct module **ret)
{
    struct module *module = malloc(sizeof(*module));
    if (!module) {
        elf_image_destroy(image);
        return &error_no_memory;
    }
    *module = (struct module){
        .id = id,
        .path = strdup(path),
        .image = image,
        .problem = problem ? strdup(problem) : NULL,
        .frames_lock = PTHREAD_MUTEX_INITIALIZER,
        .symbols_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (!module->path || (problem && !module->problem)) {
        module_destroy(module);
        return &error_no_memory;
    }
    go_table_init(&module->go, image);
    *ret = module;
    return NULL;
}

void module_unload(struct module *module)
{
    frame_table_deinit(&module->frames);
    symbol_table_deinit(&module->symbols);
    elf_image_destroy(STEAL(module->image));
    module->frames = (struct frame_table){0};
    module->symbols = (struct symbol_table){0};
}

void module_destroy(struct module *module)
{
    module_unload(module);
    free(module->path);
    free(module->problem);
    free(module);
}

struct error *module_frames(struct module *module, const struct frame_table **ret)
{
    pthread_mutex_lock(&module->frames_lock);
    struct error *error =
        module->has_frames ? NULL : frame_table_init(&module->frames, module->image);
    module->has_frames = true;
    pthread_mutex_unlock(&module->frames_lock);
    *ret = &module->frames;
    return error;
}

static struct error *load_symbols(struct module *module)
{
    if (module->image)
        TRY(symbol_table_add(&module->symbols, module->image));
    return symbol_table_sort(&module->symbols);
}

struct error *module_symbols(struct module *module, const struct symbol_table **ret)
{
    pthread_mutex_lock(&module->symbols_lock);
    struct error *error = module->has_symbols ? NULL : load_symbols(module);
    module->has_symbols = true;
    pthread_mutex_unlock(&module->symbols_lock);
    *ret = &module->symbols;
    return error;
}

struct error *module_function_symbol(struct module *module, const struct symbol_table *symbols,
                                     uint64_t address, const struct symbol **ret)
{
    const struct symbol *symbol = *ret = symbol_table_find(symbols, address);
    if (!symbol || symbol->size)
        return NULL;

    /* A symbol without a size reaches as far as its unwind entry. Lacking that too, it reaches to
     * the next function, which only a complete table can show. */
    const struct frame_table *frames;
    TRY(module_frames(module, &frames));
    struct frame_entry entry;
    bool has_entry = frame_table_floor(frames, address, &entry);
    bool reaches;
    if (has_entry && address < entry.end)
        reaches = entry.start <= symbol->start;
    else
        reaches =
            symbols->complete && !(has_entry && entry.end > symbol->start) &&
            elf_section_at(module->image, address) == elf_section_at(module->image, symbol->start);
    if (!reaches)
        *ret = NULL;
    return NULL;
}

/* A file of code that some process has mapped. Its tables are built on first use, by any thread. */
#pragma once

#include <pthread.h>

#include "elf/frame_table.h"
#include "elf/go_table.h"
#include "elf/symbols.h"

#define MODULE_VDSO "[vdso]"
/* Code that has no file, as a JIT compiler makes. */
#define MODULE_ANONYMOUS "[anon]"

struct module {
    /* Dense, so that others can keep what they know of a module in an array. */
    uint32_t id;
    char *path;
    /* NULL if the file cannot be read; addresses are then offsets into it. */
    struct elf_image *image;
    /* Why the image is missing or incomplete, or NULL. */
    char *problem;
    /* It is our own library, whose frames are not the program's. */
    bool is_ours;
    /* The cache's: when it was last seen mapped, or 0 if that has been since the last sweep. */
    int64_t used_ns;

    /* Private. */
    struct go_table go;
    pthread_mutex_t frames_lock, symbols_lock;
    bool has_frames, has_symbols;
    struct frame_table frames;
    struct symbol_table symbols;
};

/* An instruction, in terms that are the same in every process. */
struct code_address {
    /* NULL only for a frame of an interpreter (symbol/namer.h). */
    struct module *module;
    uint64_t address;
};

/* Takes `image` over, also on failure. `image` and `problem` may be NULL. */
MUST_USE struct error *module_create(uint32_t id, const char *path, struct elf_image *image,
                                     const char *problem, struct module **ret);
void module_destroy(struct module *module);
/* Frees its image and tables, once no thread will use them. Its id and its address stay taken, so
 * that nothing which is keyed by them can be mistaken for another module's. */
void module_unload(struct module *module);

typedef VEC(struct module *) module_list;

MUST_USE struct error *module_frames(struct module *module, const struct frame_table **ret);

/* The symbols in the file itself. */
MUST_USE struct error *module_symbols(struct module *module, const struct symbol_table **ret);

static inline const struct go_table *module_go_table(const struct module *module)
{
    return &module->go;
}

/* The symbol of the function at `address`, or NULL: never that of a neighbour. `symbols` are the
 * module's own, or those of its debug file. */
MUST_USE struct error *module_function_symbol(struct module *module,
                                              const struct symbol_table *symbols, uint64_t address,
                                              const struct symbol **ret);

/* Finds the symbols and debug information that were taken out of a file. Each function sets `*ret`
 * to NULL if there is none, and never returns a file that belongs to another build. */
#pragma once

#include "elf/image.h"
#include "symbol/debuginfod.h"

/* By build id, by .gnu_debuglink, then from debuginfod. STACKHEAT_DEBUG_DIRS, a list with colons,
 * names folders to search before /usr/lib/debug. */
MUST_USE struct error *debug_file_find(const struct elf_image *image, const char *path,
                                       struct debuginfod *debuginfod, struct elf_image **ret);

/* The file that dwz made for what several debug files share, named by .gnu_debugaltlink. */
MUST_USE struct error *debug_file_find_shared(const struct elf_image *debug, const char *path,
                                              struct debuginfod *debuginfod,
                                              struct elf_image **ret);

/* MiniDebugInfo: a symbol table packed into the .gnu_debugdata section. */
MUST_USE struct error *debug_file_unpack_mini(const struct elf_image *image,
                                              struct elf_image **ret);

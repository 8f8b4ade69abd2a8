/* Rebuilds an ELF file from a process that has it mapped, for when the file itself is gone. That
 * gives its code, unwind tables and exported names, but no sections. */
#pragma once

#include "os/proc.h"
#include "unwind/module_cache.h"

/* The largest file that is rebuilt. */
#define MAX_MEMORY_IMAGE_BYTES (256 << 20)

MUST_USE struct error *memory_image_read(uint32_t pid, const struct proc_maps *maps,
                                         const struct mapped_file *file, struct elf_image **ret);

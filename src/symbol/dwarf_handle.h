/* Opens an image's DWARF with libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/image.h"

/* A zeroed one is closed. */
struct dwarf_handle {
    /* NULL if the image has no DWARF that can be read. */
    Dwarf *dwarf;
    Elf *elf;
    void *unpacked;
};

/* `image` must outlive `handle`. Close it also after a failure. */
MUST_USE struct error *dwarf_handle_open(struct dwarf_handle *handle,
                                         const struct elf_image *image);
void dwarf_handle_close(struct dwarf_handle *handle);

/* The code that one process has mapped. A zeroed one is empty. */
#pragma once

#include "elf/module.h"

struct mapping {
    uint64_t start, end;
    /* An address in the process, less this, is the address in the module. */
    uint64_t bias;
    struct module *module;
};

struct address_space {
    /* Sorted, and none overlaps another. */
    VEC(struct mapping) mappings;
};

/* Replaces whatever was mapped there. */
MUST_USE struct error *address_space_map(struct address_space *space, struct mapping mapping);

MUST_USE struct error *address_space_copy(const struct address_space *space,
                                          struct address_space *ret);
void address_space_deinit(struct address_space *space);

/* NULL if nothing is mapped there. Valid until the next change. */
static inline const struct mapping *address_space_find(const struct address_space *space,
                                                       uint64_t address)
{
    const struct mapping *mapping = vec_floor(&space->mappings, address);
    return mapping && address < mapping->end ? mapping : NULL;
}

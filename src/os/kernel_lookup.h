/* Asks the running kernel for the name at one address. Listing all of /proc/kallsyms takes it about
 * 80 ms; this takes microseconds, but needs privileges and Linux 5.14. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    KERNEL_NAME_BYTES = 256
};

/* A descriptor for kernel_lookup(), or -1. Nothing stays in the kernel once it is closed. */
int kernel_lookup_open(void);

/* False if the address has no name. That of a function in a module ends in " [MODULE]". */
bool kernel_lookup(int fd, uint64_t address, char ret[KERNEL_NAME_BYTES]);

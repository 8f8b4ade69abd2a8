/* Each thread gets an alternate stack for our handler, since a signal's frame takes kilobytes that
 * the thread's own stack may not have. The program does not see it. */
#pragma once

#include <stdbool.h>

/* Gives memory that the caller may use until it installs it, or NULL. */
void *signal_stack_create(void);
void signal_stack_destroy(void *stack);

/* For the calling thread, which takes `stack` over. */
void signal_stack_install(void *stack);
void signal_stack_remove(void);

bool signal_stack_installed(void);

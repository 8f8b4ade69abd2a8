/* The variables that load the library into a program. They are added to the environment at each
 * exec, and the library takes them out before main(), so that the program never sees them.
 *
 * The program's own variables stay as they are, in their order. Where it has one of the same name,
 * ours includes its value and stands where it wins: the loader reads the last LD_PRELOAD, and
 * AddressSanitizer the first ASAN_OPTIONS. Nothing here allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LIBRARY_VARIABLE "STACKHEAT_LIBRARY="
#define CHANNEL_VARIABLE "STACKHEAT_CHANNEL="

/* Room for "/proc/PID/fd/N". */
enum {
    PRELOAD_PATH_BYTES = 40
};

struct preload_paths {
    char library[PRELOAD_PATH_BYTES], channel[PRELOAD_PATH_BYTES];
    /* The library goes before the user's own in LD_PRELOAD, since one of them may be an allocator.
     */
    bool comes_first;
};

/* The value of the last variable that begins with `prefix` ("NAME="), or NULL. */
const char *environment_find(char *const *environment, const char *prefix);

/* How much storage environment_add() needs. `environment` may be NULL. */
size_t environment_storage_size(char *const *environment);

/* Returns `environment` with our variables, built in `storage`. */
char **environment_add(char *const *environment, const struct preload_paths *paths, void *storage);

/* Takes our variables out, in place. False if they are not there. */
bool environment_remove(char **environment, struct preload_paths *ret);

#include "wire/environment.h"

#include <elf.h>
#include <stdint.h>
#include <string.h>

#define PRELOAD_VARIABLE "LD_PRELOAD="
#define ASAN_VARIABLE "ASAN_OPTIONS="
/* Without it, a sanitized program refuses to start after a preloaded library. */
#define OUR_ASAN_OPTIONS ASAN_VARIABLE "verify_asan_link_order=0::"

enum {
    ADDED_VARIABLES = 4,
    /* The names and separators of those. */
    ADDED_TEXT_BYTES = 128 + 3 * PRELOAD_PATH_BYTES,
};

static bool has_prefix(const char *text, const char *prefix)
{
    return *text == *prefix && !strncmp(text, prefix, strlen(prefix));
}

static size_t count_variables(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

static char **find_last(char *const *environment, const char *prefix)
{
    for (size_t i = count_variables(environment); i-- > 0;) {
        if (has_prefix(environment[i], prefix))
            return (char **)&environment[i];
    }
    return NULL;
}

const char *environment_find(char *const *environment, const char *prefix)
{
    char **found = find_last(environment, prefix);
    return found ? *found + strlen(prefix) : NULL;
}

static const char *value_or_empty(char *const *environment, const char *prefix)
{
    const char *value = environment_find(environment, prefix);
    return value ? value : "";
}

size_t environment_storage_size(char *const *environment)
{
    return (count_variables(environment) + ADDED_VARIABLES + 1) * sizeof(char *) +
           ADDED_TEXT_BYTES + strlen(value_or_empty(environment, PRELOAD_VARIABLE)) +
           strlen(value_or_empty(environment, ASAN_VARIABLE));
}

static char *join(char **text, const char *const *parts)
{
    char *start = *text;
    for (; *parts; parts++)
        *text = stpcpy(*text, *parts);
    ++*text;
    return start;
}
#define JOIN(text, ...) join(text, (const char *const[]){__VA_ARGS__, NULL})

char **environment_add(char *const *environment, const struct preload_paths *paths, void *storage)
{
    size_t count = count_variables(environment);
    char **next = storage;
    char *text = (char *)(next + count + ADDED_VARIABLES + 1);
    const char *preload = value_or_empty(environment, PRELOAD_VARIABLE);

    *next++ = JOIN(&text, OUR_ASAN_OPTIONS, value_or_empty(environment, ASAN_VARIABLE));
    for (size_t i = 0; i < count; i++)
        *next++ = environment[i];
    *next++ = JOIN(&text, PRELOAD_VARIABLE, paths->comes_first ? paths->library : preload,
                   *preload ? ":" : "", paths->comes_first ? preload : paths->library);
    *next++ = JOIN(&text, LIBRARY_VARIABLE, paths->library);
    *next++ = JOIN(&text, CHANNEL_VARIABLE, paths->channel);
    *next = NULL;
    return storage;
}

static void drop(char **variable)
{
    for (; variable && *variable; variable++)
        variable[0] = variable[1];
}

/* A program between two of ours that does not load the library may have merged our LD_PRELOAD with
 * the user's; the user's part then stays. */
static void remove_preload(char **environment, const char *library)
{
    char **variable = find_last(environment, PRELOAD_VARIABLE);
    char *ours = variable ? strstr(*variable, library) : NULL;
    char *after = ours ? ours + strlen(library) : NULL;
    bool is_first = ours && ours[-1] == '=' && *after == ':';
    if (!ours || (*after && !is_first))
        return;
    char *merged = *variable;
    *variable = NULL;
    bool keep = (is_first || ours[-1] == ':') && !find_last(environment, PRELOAD_VARIABLE);
    *variable = merged;
    if (keep && is_first)
        memmove(ours, after + 1, strlen(after));
    else if (keep)
        ours[-1] = '\0';
    else
        drop(variable);
}

bool environment_remove(char **environment, struct preload_paths *ret)
{
    const char *library = environment_find(environment, LIBRARY_VARIABLE);
    const char *channel = environment_find(environment, CHANNEL_VARIABLE);
    if (!library || !channel || strlen(library) >= PRELOAD_PATH_BYTES ||
        strlen(channel) >= PRELOAD_PATH_BYTES)
        return false;
    memcpy(ret->library, library, strlen(library) + 1);
    memcpy(ret->channel, channel, strlen(channel) + 1);

    size_t before = count_variables(environment);
    remove_preload(environment, ret->library);
    drop(find_last(environment, LIBRARY_VARIABLE));
    drop(find_last(environment, CHANNEL_VARIABLE));
    drop(find_last(environment, OUR_ASAN_OPTIONS));

    /* Some runtimes find the auxiliary vector by walking past the environment's end. */
    size_t after = count_variables(environment);
    for (size_t i = after + 1; (before - after) % 2 == 0 && i <= before; i++)
        environment[i] = (char *)(uintptr_t)AT_IGNORE;
    return true;
}

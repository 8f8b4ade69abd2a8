/* system() and popen() start their shell inside libc, with `environ`, which other threads may be
 * reading. So that shell is told to replace itself by one that has our variables. */
#include <string.h>

#include "next.h"
#include "successor.h"

#define SHELL "/bin/sh"

enum {
    /* The kernel's limit on one argument. */
    MAX_COMMAND_BYTES = 128 << 10
};

static char *append_quoted(char *to, const char *text)
{
    *to++ = '\'';
    for (; *text; text++) {
        if (*text == '\'')
            to = stpcpy(to, "'\\'");
        *to++ = *text;
    }
    return stpcpy(to, "' ");
}

/* NULL leaves the command as it is. Both callers may allocate, as libc's own versions do. */
static char *wrap(const char *command)
{
    KEEP_ERRNO;
    if (!command || !successor_inspect(SHELL, false, environ).gets_library)
        return NULL;
    /* The library takes the two parts of LD_PRELOAD apart again. */
    const char *preload = environment_find(environ, "LD_PRELOAD=");
    if (!preload)
        preload = "";
    char *wrapped = malloc(4 * (strlen(command) + strlen(preload)) + 8 * PRELOAD_PATH_BYTES);
    if (!wrapped)
        return NULL;
    char *end = stpcpy(wrapped, "LD_PRELOAD=");
    bool ours_first = library.paths.comes_first;
    if (*preload)
        end = stpcpy(append_quoted(end, ours_first ? library.paths.library : preload) - 1, ":");
    end = append_quoted(end, *preload && ours_first ? preload : library.paths.library);
    end = append_quoted(stpcpy(end, LIBRARY_VARIABLE), library.paths.library);
    end = append_quoted(stpcpy(end, CHANNEL_VARIABLE), library.paths.channel);
    end = append_quoted(stpcpy(end, "exec " SHELL " -c -- "), command);
    if (stpcpy(end, "sh") - wrapped < MAX_COMMAND_BYTES)
        return wrapped;
    free(wrapped);
    return NULL;
}

static void release(char **wrapped)
{
    KEEP_ERRNO;
    free(*wrapped);
}

EXPORT int system(const char *command)
{
    __attribute__((cleanup(release))) char *wrapped = wrap(command);
    return NEXT(system)(wrapped ? wrapped : command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    __attribute__((cleanup(release))) char *wrapped = wrap(command);
    return NEXT(popen)(wrapped ? wrapped : command, mode);
}

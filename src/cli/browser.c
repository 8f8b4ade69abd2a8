#include "cli/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/vec.h"

enum {
    /* An opener that fails does so at once. One that is still running has become the browser. */
    PATIENCE_MS = 1000,
    POLL_MS = 10,
};

/* In a session of its own, so that neither its chatter nor a Ctrl-C is shared with the terminal. */
static int spawn_apart(char *const *arguments, pid_t *ret)
{
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int failure = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && !failure; fd++)
        failure = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    return failure ?: posix_spawnp(ret, arguments[0], &actions, &attributes, arguments, environ);
}

struct error *browser_open(const char *path)
{
    /* An absolute path cannot be taken for an option or an address. */
    AUTO_FREE char *file = realpath(path, NULL);
    if (!file)
        return error_errno(errno, "cannot find it");
    const char *wanted = getenv("BROWSER") ?: "";
    wanted += strspn(wanted, ": ");
    AUTO_FREE char *command = *wanted ? strndup(wanted, strcspn(wanted, ":")) : strdup("xdg-open");
    TRY_ALLOC(command);
    CLEANUP(vec_deinit) VEC(char *) arguments = {0};
    for (char *rest = command, *word; (word = strsep(&rest, " "));)
        TRY_ALLOC(!*word || !strcmp(word, "%s") || vec_push(&arguments, word));
    TRY_ALLOC(vec_push(&arguments, file) && vec_push(&arguments, NULL));

    pid_t pid;
    int status = 0, failure = spawn_apart(arguments.items, &pid);
    if (failure)
        return error_errno(failure, "set BROWSER to a program that runs; %s", command);
    for (int ms = 0; ms < PATIENCE_MS && !waitpid(pid, &status, WNOHANG); ms += POLL_MS)
        usleep(POLL_MS * 1000);
    return status ? error_new("%s failed; set BROWSER to another program", command) : NULL;
}

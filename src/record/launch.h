/* Starts the profiled command, in two steps so that an engine can get ready in between, and waits
 * for it and its orphans. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "os/proc.h"

/* A shell's statuses for a command that cannot be run, and for one that is not there. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* Searches PATH as execvp() does. The error's errno is ENOENT if there is no such command. */
MUST_USE struct error *launch_find(const char *command, char ret[PATH_MAX]);

/* Returns `error`, which is one of launch_find() or launch_exec() or NULL, and sets the status that
 * a shell would give for it. */
MUST_USE struct error *launch_blame(struct error *error, int *ret_status);

/* For an attach: appends the process of each of `ids`, which may be those of threads. */
MUST_USE struct error *launch_find_processes(const id_list *ids, id_list *ret);

struct launch {
    /* 0 before the fork, and once the child has been waited for. */
    uint32_t pid;
    /* Private: the child waits on it, and answers on it if its exec fails. */
    int socket;
    const char *path;
    /* Children that this process had before, as from a shell's process substitution. */
    id_list strangers;
    /* If it is set, it is shown each child that has ended while /proc still has its figures. */
    void (*before_reaping)(void *context, uint32_t pid);
    void *context;
};

/* Forks a child that waits. It has our signal settings and limits as they are now. `path` must
 * outlive `ret`, which starts out zeroed. */
MUST_USE struct error *launch_fork(const char *path, char *const *arguments,
                                   char *const *environment, struct launch *ret);

/* Lets the child run the program. Errors are as of launch_find(). */
MUST_USE struct error *launch_exec(struct launch *launch);

struct ended_child {
    uint32_t pid;
    int exit_status;
    /* With the children that it has waited for. */
    int64_t cpu_ns;
};

/* False if neither the command nor an orphan of it has ended; it does not block. */
bool launch_reap(struct launch *launch, struct ended_child *ret, bool *ret_any_left);

/* A wait status as a shell gives it. */
int shell_status(int wait_status);

/* Ends a child that is still waiting; one that runs the program is left alone. */
void launch_deinit(struct launch *launch);

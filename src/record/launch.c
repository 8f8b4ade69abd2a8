#include "record/launch.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"

static int check_program(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return errno == ENOTDIR ? ENOENT : errno;
    return S_ISDIR(status.st_mode) ? EISDIR : eaccess(path, X_OK) ? errno : 0;
}

struct error *launch_find(const char *command, char ret[PATH_MAX])
{
    if (strchr(command, '/')) {
        int errnum =
            snprintf(ret, PATH_MAX, "%s", command) < PATH_MAX ? check_program(ret) : ENAMETOOLONG;
        return errnum ? error_errno(errnum, "cannot run %s", command) : NULL;
    }
    const char *folders = getenv("PATH");
    int refusal = 0;
    for (folders = folders ? folders : "/bin:/usr/bin"; *command; folders++) {
        int length = (int)strcspn(folders, ":");
        if (snprintf(ret, PATH_MAX, "%.*s/%s", length ? length : 1, length ? folders : ".",
                     command) < PATH_MAX) {
            int errnum = check_program(ret);
            if (!errnum)
                return NULL;
            if (errnum == EACCES && !access(ret, F_OK))
                refusal = errnum;
        }
        if (!*(folders += length))
            break;
    }
    if (refusal)
        return error_errno(refusal, "cannot run %s", command);
    struct error *error =
        *command && !check_program(command)
            ? error_new("%s: command not found; did you mean ./%s?", command, command)
            : error_new("%s: command not found", command);
    if (error != &error_no_memory)
        error->errnum = ENOENT;
    return error;
}

struct error *launch_blame(struct error *error, int *ret_status)
{
    if (error && error != &error_no_memory)
        *ret_status = error->errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return error;
}

struct error *launch_find_processes(const id_list *ids, id_list *ret)
{
    VEC_FOREACH (id, ids) {
        struct proc_status status;
        if (!proc_read_status(*id, &status))
            return error_new("cannot attach to %u: there is no such process", *id);
        if (status.zombie)
            return error_new("cannot attach to %u: the process has ended", *id);
        TRY_ALLOC(vec_push(ret, status.pid));
    }
    return NULL;
}

static _Noreturn void run_child(int socket, const char *path, char *const *arguments,
                                char *const *environment)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(socket, &go, 1)) == 1) {
        /* Unlike execve(), this gives a script without a "#!" line to the shell. */
        execvpe(path, arguments, environment);
        int errnum = errno;
        send(socket, &errnum, sizeof(errnum), MSG_NOSIGNAL);
    }
    _exit(EXIT_CANNOT_RUN);
}

struct error *launch_fork(const char *path, char *const *arguments, char *const *environment,
                          struct launch *ret)
{
    /* Orphans then come to us, with what they have used. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    siginfo_t any;
    if (!waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT))
        TRY(proc_list_children(getpid(), &ret->strangers));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_errno(errno, "cannot create a socket");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(errno, "cannot start a process");
    if (!pid) {
        close(ours);
        run_child(theirs, path, arguments, environment);
    }
    ret->pid = pid;
    ret->socket = steal_fd(&ours);
    ret->path = path;
    return NULL;
}

struct error *launch_exec(struct launch *launch)
{
    int errnum;
    send(launch->socket, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(launch->socket, &errnum, sizeof(errnum))) != sizeof(errnum)) {
        close_cleanup(&launch->socket);
        return NULL;
    }
    return errnum == ENOENT ? error_errno(errnum, "cannot run the interpreter of %s", launch->path)
                            : error_errno(errnum, "cannot run %s", launch->path);
}

int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static bool is_stranger(const struct launch *launch, uint32_t pid)
{
    VEC_FOREACH (stranger, &launch->strangers) {
        if (*stranger == pid)
            return true;
    }
    return false;
}

static bool has_own_child(const struct launch *launch)
{
    CLEANUP(vec_deinit) id_list children = {0};
    error_free(proc_list_children(getpid(), &children));
    VEC_FOREACH (child, &children) {
        siginfo_t info;
        if (!is_stranger(launch, *child) &&
            !waitid(P_PID, *child, &info, WEXITED | WNOHANG | WNOWAIT))
            return true;
    }
    return false;
}

/* As wait4() for any child, without blocking. */
static pid_t reap_any(const struct launch *launch, int *ret_status, struct rusage *ret_usage)
{
    if (!launch->before_reaping)
        return wait4(-1, ret_status, WNOHANG, ret_usage);
    siginfo_t ended = {0};
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT))
        return -1;
    if (!ended.si_pid)
        return 0;
    launch->before_reaping(launch->context, ended.si_pid);
    return wait4(ended.si_pid, ret_status, WNOHANG, ret_usage);
}

bool launch_reap(struct launch *launch, struct ended_child *ret, bool *ret_any_left)
{
    struct rusage usage;
    int status;
    pid_t pid;
    do
        pid = reap_any(launch, &status, &usage);
    while (pid > 0 && is_stranger(launch, pid));
    if (pid <= 0) {
        *ret_any_left = !pid && (launch->pid || !launch->strangers.count || has_own_child(launch));
        return false;
    }
    if ((uint32_t)pid == launch->pid)
        launch->pid = 0;
    *ret = (struct ended_child){pid, shell_status(status),
                                (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_SECOND +
                                    (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US};
    return true;
}

void launch_deinit(struct launch *launch)
{
    vec_deinit(&launch->strangers);
    if (!launch->pid || launch->socket < 0)
        return;
    shutdown(launch->socket, SHUT_RDWR);
    close_cleanup(&launch->socket);
    TEMP_FAILURE_RETRY(waitpid((pid_t)launch->pid, NULL, 0));
    launch->pid = 0;
}

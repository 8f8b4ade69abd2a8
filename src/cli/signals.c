#include "cli/signals.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "os/proc.h"

/* `timeout` signals its child and then its group; the two count as one. */
enum {
    SETTLE_US = 10000
};

/* A signal does not say whether it was sent to us or to our group. It stays pending in the witness,
 * which has it blocked like us, only in the second case. The witness ends without SIGCHLD, so a
 * plain wait() does not see it. */
static void start_witness(struct signals *signals)
{
    pid_t parent = getpid(), pid = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    signals->witness = MAX(pid, 0);
    if (pid)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "signal-witness");
    /* It must not keep the command's socket, or a pipe of the user's, open. */
    if (syscall(SYS_close_range, 0, ~0U, 0)) {
        for (int fd = 0; fd < 1024; fd++)
            close(fd);
    }
    while (getppid() == parent)
        pause();
    syscall(SYS_exit_group, 0);
}

static void stop_witness(struct signals *signals)
{
    if (signals->witness && !kill(signals->witness, SIGKILL))
        waitpid(signals->witness, NULL, __WCLONE);
    signals->witness = 0;
}

struct error *signals_init(struct signals *signals, bool with_witness)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
    sigemptyset(&signals->taken);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        sigaddset(&signals->taken, numbers[i]);
    struct sigaction hangup;
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN)
        sigdelset(&signals->taken, SIGHUP); /* nohup */
    sigprocmask(SIG_BLOCK, &signals->taken, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    signals->witness = 0;
    if (with_witness)
        start_witness(signals);
    signals->fd = signalfd(-1, &signals->taken, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->fd < 0 ? error_errno(errno, "cannot watch for signals") : NULL;
}

void signals_deinit(struct signals *signals)
{
    stop_witness(signals);
    close_cleanup(&signals->fd);
}

static bool reached_witness(struct signals *signals, int number)
{
    usleep(SETTLE_US);
    struct proc_status status;
    if (!proc_read_status(signals->witness, &status) ||
        !(status.pending_signals >> (number - 1) & 1))
        return false;
    sigset_t same;
    sigemptyset(&same);
    sigaddset(&same, number);
    sigtimedwait(&same, NULL, &(struct timespec){0});
    stop_witness(signals);
    start_witness(signals);
    return true;
}

struct received_signal signals_wait(struct signals *signals, int other_fd, int timeout_ms)
{
    struct pollfd watched[] = {{signals->fd, POLLIN}, {other_fd, POLLIN}};
    struct signalfd_siginfo info;
    if (poll(watched, ARRAY_SIZE(watched), timeout_ms) <= 0 || !watched[0].revents ||
        read(signals->fd, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCHLD)
        return (struct received_signal){0};
    int number = (int)info.ssi_signo;
    return (struct received_signal){number, signals->witness && reached_witness(signals, number)};
}

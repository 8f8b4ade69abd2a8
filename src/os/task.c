#include "os/task.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/macros.h"

static int open_file(struct task task, const char *name)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%u/task/%u/%s", task.pid, task.tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Returns the length of the text, or -1 with errno. */
static ssize_t read_text(int fd, size_t room, char *ret)
{
    ssize_t size = fd < 0 ? -1 : pread(fd, ret, room - 1, 0);
    ret[MAX(size, 0)] = '\0';
    return size;
}

static ssize_t read_file(struct task task, const char *name, size_t room, char *ret)
{
    AUTO_CLOSE int fd = open_file(task, name);
    return read_text(fd, room, ret);
}

int task_open_times(struct task task)
{
    return open_file(task, "schedstat");
}

bool task_read_times(int fd, struct task_times *ret)
{
    char text[96], *at = text;
    if (read_text(fd, sizeof(text), text) <= 0)
        return false;
    ret->run_ns = strtoll(at, &at, 10);
    ret->wait_ns = strtoll(at, &at, 10);
    ret->runs = strtoull(at, &at, 10);
    return true;
}

static enum task_activity read_state(struct task task)
{
    char text[128];
    read_file(task, "stat", sizeof(text), text);
    const char *end = strrchr(text, ')');
    char state = end && end[1] ? end[2] : 'X';
    return state == 'X' || state == 'Z' ? TASK_GONE
           : state == 'R'               ? TASK_AWAKE
                                        : TASK_ASLEEP_HIDDEN;
}

/* "running", "-1 SP PC", or "NUMBER", six arguments, "SP PC". */
enum task_activity task_read_wait(struct task task, struct task_wait *ret)
{
    static const uint8_t arguments[] = SYSCALL_ARGUMENT_REGISTERS;
    char text[192], *at = text;
    if (read_file(task, "syscall", sizeof(text), text) <= 0)
        return read_state(task);
    if (*text == 'r')
        return TASK_AWAKE;
    *ret = (struct task_wait){.syscall = strtol(at, &at, 10)};
    for (size_t i = 0; ret->syscall >= 0 && i < ARRAY_SIZE(arguments); i++)
        register_set(&ret->registers, arguments[i], strtoull(at, &at, 16));
    register_set(&ret->registers, REGISTER_SP, strtoull(at, &at, 16));
    register_set(&ret->registers, REGISTER_PC, strtoull(at, &at, 16));
    /* A zombie has no registers, and neither has a thread that the kernel runs for io_uring. */
    return ret->registers.value[REGISTER_SP] ? TASK_ASLEEP : read_state(task);
}

size_t task_read_memory(struct task task, uint64_t address, size_t size, void *ret)
{
    struct iovec local = {ret, size}, remote = {(void *)address, size};
    ssize_t got = process_vm_readv((pid_t)task.tid, &local, 1, &remote, 1, 0);
    /* Some containers filter that call out. */
    if (got < 0 && (errno == EPERM || errno == ENOSYS)) {
        AUTO_CLOSE int fd = open_file(task, "mem");
        got = fd < 0 ? -1 : pread(fd, ret, size, (off_t)address);
    }
    return MAX(got, 0);
}

int64_t task_count_sleeps(struct task task)
{
    static const char label[] = "\nvoluntary_ctxt_switches:";
    /* The line is near the end, after lists of groups and CPUs. */
    char text[16384];
    read_file(task, "status", sizeof(text), text);
    const char *found = strstr(text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : -1;
}

void task_read_name(struct task task, char ret[NAME_BYTES])
{
    char text[NAME_BYTES + 1] = "";
    ssize_t size = read_file(task, "comm", sizeof(text), text);
    if (size <= 0)
        return;
    text[size - 1] = '\0';
    memcpy(ret, text, NAME_BYTES);
}

const char *syscall_name(long number, char room[32])
{
    static const char *const names[] = {
#include "syscall_names.h"
    };
    if (number >= 0 && (size_t)number < ARRAY_SIZE(names) && names[number])
        return names[number];
    snprintf(room, 32, "syscall_%ld", number);
    return room;
}
